"""What is counted and logged for each loader, and how a step's output becomes a batch."""

from collections.abc import Callable, Mapping, Sequence
from typing import Any, Generic, TypeAlias, TypeVar

from streammetrics.accumulators.base import Accumulator
from streammetrics.inputs.settings import shown
from streammetrics.integrations import templates
from streammetrics.integrations.outputs import with_margin
from streammetrics.results.base import Result
from streammetrics.results.labelling import Names

R = TypeVar("R", bound=Result)
T = TypeVar("T")

# One for all loaders; or one for each, in their order or by name, with None for none.
ForLoaders: TypeAlias = T | Sequence[T | None] | Mapping[Any, T | None]
Extract: TypeAlias = Callable[[Any, Any], Any]
Figures: TypeAlias = bool | Callable[[R], Mapping[str, Any]]

_STEPS = {"train": "training_step", "val": "validation_step", "test": "test_step"}


class LoaderTask(Generic[R]):
    """One template, with the callback's arguments that go with it."""

    def __init__(
        self,
        template: Accumulator[R],
        extract: Extract | None,
        scalars: templates.Scalars[R] | None,
        names: Names | None,
        figures: Figures[R] | None,
    ) -> None:
        for argument, function in (("extract", extract), ("scalars", scalars)):
            if not (function is None or callable(function)):
                raise ValueError(f"{argument} must be a function, got {shown(function)}")
        if not (isinstance(figures, bool | None) or callable(figures)):
            raise ValueError(f"figures must be True, False or a function, got {shown(figures)}")
        self.template = templates.checked_template(template)
        self.scalars = scalars
        self.names = templates.checked_names(names)
        self.figures = figures
        self._extract = extract
        self._needs_predictions = templates.needs_predictions(template)
        self._ranks_by_margin = templates.ranks_by_margin(template)
        self._class_axis = templates.class_axis(template)

    def columns(self, outputs: Any, batch: Any, stage: str) -> Mapping[str, Any]:
        source = stage
        if self._extract is not None:
            source = "extract"
            outputs = templates.named_columns(self.template, self._extract(outputs, batch))
        if type(outputs) is not dict and not isinstance(outputs, Mapping):
            got = "None" if outputs is None else f"a {type(outputs).__name__}"
            raise no_predictions(source, got)
        has_predictions = "y_true" in outputs and ("y_pred" in outputs or "y_score" in outputs)
        if self._needs_predictions and not has_predictions:
            raise no_predictions(source, f"the keys {list(outputs)}")
        return with_margin(outputs, self._class_axis) if self._ranks_by_margin else outputs


class LoaderTasks(Generic[R]):
    """One task for all loaders, or one for each."""

    def __init__(self, template: ForLoaders[Accumulator[R]], **options: Any) -> None:
        self._is_listed = isinstance(template, list | tuple)
        self._by_key: dict[str, LoaderTask[R] | None] = {}
        self._for_all: LoaderTask[R] | None = None
        by_key = _by_key(template)
        split = {name: _by_key(value) for name, value in options.items() if _is_split(value)}
        for name, values in split.items():
            if unknown := [key for key in values if key not in by_key]:
                raise ValueError(
                    f"{name} has an entry for the loader {unknown[0]!r}, but template has none"
                )
        if not by_key:
            self._for_all = LoaderTask(template, **options)  # type: ignore[arg-type]
        for key, own in by_key.items():
            chosen = options | {name: values.get(key) for name, values in split.items()}
            self._by_key[key] = None if own is None else LoaderTask(own, **chosen)
        if not self.all():
            raise ValueError("every template is None, so there is nothing to log")

    def all(self) -> list[LoaderTask[R]]:
        return [task for task in (self._for_all, *self._by_key.values()) if task is not None]

    def describe(self) -> str:
        """The same text for the same templates."""
        return ", ".join(repr(task.template) for task in self.all())

    def of_training(self) -> LoaderTask[R]:
        task = self._for_all or self._by_key.get("train")
        if task is None:
            raise ValueError(
                "the training metrics have no template; pass the templates as a dict, "
                'with one under "train"'
            )
        return task

    def of_loaders(self, stage: str, names: Sequence[str]) -> list[LoaderTask[R] | None]:
        if self._for_all is not None:
            return [self._for_all] * len(names)
        if not self._is_listed:
            return [self._named(stage, name, len(names) > 1) for name in names]
        if len(self._by_key) != len(names):
            raise ValueError(
                f"there are {len(self._by_key)} templates, but {_STEPS[stage]} reads from "
                f"{len(names)} loaders; pass a dict of templates under the keys "
                f"{[f'{stage}_{name}' for name in names] if names[1:] else [stage]}"
            )
        return list(self._by_key.values())

    def _named(self, stage: str, name: str, is_one_of_several: bool) -> LoaderTask[R] | None:
        keys = [f"{stage}_{name}", name, stage]
        for key in keys if is_one_of_several or name != "0" else [stage, *keys]:
            if key in self._by_key:
                return self._by_key[key]
        raise ValueError(
            f"the loader {name!r} of {_STEPS[stage]} has no template among {list(self._by_key)}; "
            f"add one under one of {keys}, or None to leave that loader out"
        )


def _by_key(value: Any) -> dict[str, Any]:
    """The entries of a list or dict, with their keys as text. Anything else has none."""
    if isinstance(value, Mapping):
        return {str(key): entry for key, entry in value.items()}
    return _by_key(dict(enumerate(value))) if isinstance(value, list | tuple) else {}


def _is_split(option: Any) -> bool:
    """Whether it has an entry for each loader. One loader's `names` are a list or dict too."""
    entries = _by_key(option).values()
    return bool(entries) and all(
        isinstance(entry, bool | None)
        or callable(entry)
        or (hasattr(entry, "__len__") and not isinstance(entry, str | bytes))
        for entry in entries
    )


def no_predictions(source: str, got: str) -> ValueError:
    """`source` is a stage, or "extract"."""
    loss = '"loss": loss, ' * (source == "train")
    return ValueError(
        f"MetricsCallback needs predictions, but {_STEPS.get(source, source)} returned {got}. "
        f'End it with\n    return {{{loss}"y_true": labels, "y_score": scores}}\n'
        'or with "y_pred" for predicted labels'
        + ", or pass MetricsCallback(template, extract=lambda output, batch: (y_true, y_score))"
        * (source != "extract")
    )
