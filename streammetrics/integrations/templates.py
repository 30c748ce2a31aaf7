"""What the adapters need to know about a template, however deeply it is nested."""

from collections.abc import Callable, Mapping
from typing import Any, TypeVar

from streammetrics import (
    CalibrationAccumulator,
    ConfusionAccumulator,
    Grouped,
    MeanAccumulator,
    MulticlassROCAccumulator,
    MultilabelConfusionAccumulator,
    MultilabelROCAccumulator,
    ROCAccumulator,
    TopKAccumulator,
)
from streammetrics.accumulators.base import Accumulator
from streammetrics.accumulators.support.nesting import leaves, wrapped_in
from streammetrics.inputs.arguments import TRUTH_AND_PREDICTIONS, column_names
from streammetrics.inputs.labels.columns import Label
from streammetrics.results.base import Result
from streammetrics.results.labelling import Names
from streammetrics.results.labelling.changes import Naming
from streammetrics.results.metrics.names import logger_keys

A = TypeVar("A", bound=Accumulator[Any])
R = TypeVar("R", bound=Result)

Scalars = Callable[[R], Mapping[str, float]]

# Nothing is assumed of any other kind: not its settings, and not which columns it reads.
_MULTILABEL = MultilabelConfusionAccumulator, MultilabelROCAccumulator
_SINGLE_LABEL = (
    CalibrationAccumulator,
    ConfusionAccumulator,
    MulticlassROCAccumulator,
    ROCAccumulator,
    TopKAccumulator,
)
_CLASSIFIERS = _SINGLE_LABEL + _MULTILABEL
_USUAL_COLUMNS = {*TRUTH_AND_PREDICTIONS, "y_pred", "y_score", "sample_weight"}


def checked_template(template: A) -> A:
    """A private, empty copy."""
    if not isinstance(template, Accumulator):
        raise ValueError(
            f"template must be an accumulator, such as ConfusionAccumulator(), got {template!r}"
        )
    return template.empty()


def checked_names(names: Names | None) -> Names | None:
    """Refuse bad names now, and not at the end of the first epoch."""
    if names is not None:
        Naming(names)
    return names


def key_names(template: Accumulator[Any]) -> set[str]:
    """The names in every `Grouped(key=...)`."""
    key = template.settings["key"] if isinstance(template, Grouped) else None
    own = set([key] if isinstance(key, str) else key or ())
    return own.union(*map(key_names, wrapped_in(template)))


def other_columns(template: Accumulator[Any]) -> list[str]:
    """The columns that it reads by name, besides truth, predictions and weights."""
    return sorted({*template.positional, *template.columns_needed} - _USUAL_COLUMNS)


def needs_predictions(template: Accumulator[Any]) -> bool:
    return any(isinstance(leaf, _CLASSIFIERS) for leaf in leaves(template))


def is_multilabel(template: Accumulator[Any]) -> bool:
    return any(isinstance(leaf, _MULTILABEL) for leaf in leaves(template))


def is_binary(template: Accumulator[Any]) -> bool:
    """Whether some leaf takes one score per row, and never class scores."""
    return any(map(_takes_one_score, leaves(template)))


def _takes_one_score(leaf: Accumulator[Any]) -> bool:
    if isinstance(leaf, ConfusionAccumulator):
        return leaf.settings.get("threshold") is not None
    if isinstance(leaf, CalibrationAccumulator):
        return leaf.settings.get("pos_label") is not None
    return isinstance(leaf, ROCAccumulator)


def class_axis(template: Accumulator[Any]) -> int:
    """The `class_axis` that some leaf sets, or else the last axis."""
    known = [leaf for leaf in leaves(template) if isinstance(leaf, _CLASSIFIERS)]
    axes = (leaf.settings.get("class_axis", -1) for leaf in known)
    return next((axis for axis in axes if axis != -1), -1)


def ranks_by_margin(template: Accumulator[Any]) -> bool:
    """Whether it has a binary ROC, and nothing that would misread a margin as its score."""
    parts = leaves(template)
    has_roc = any(isinstance(leaf, ROCAccumulator) for leaf in parts)
    return has_roc and all(map(_accepts_margin, parts))


def _accepts_margin(leaf: Accumulator[Any]) -> bool:
    settings = leaf.settings
    if isinstance(leaf, MeanAccumulator):
        return "y_score" not in leaf.columns_needed
    if isinstance(leaf, ConfusionAccumulator):
        return settings.get("threshold") is None  # then it reads y_pred
    one_logit = isinstance(leaf, CalibrationAccumulator) and settings.get("scale") == "logit"
    reads_one_score = one_logit or isinstance(leaf, ROCAccumulator)
    return reads_one_score and settings.get("pos_label") in (None, 1)


def can_ignore(template: Accumulator[Any]) -> bool:
    """Whether `also_ignoring` reaches every leaf. A subclass may take other arguments."""
    return all(type(leaf) in _CLASSIFIERS for leaf in leaves(template))


def also_ignoring(template: A, label: Label) -> A:
    """An empty template in which each leaf that can do so ignores `label` too.

    A mask would not do: it drops whole rows, and multilabel truth is ignored entry by entry.
    """
    settings = template.settings
    members = {name: value for name, value in settings.items() if isinstance(value, Accumulator)}
    if members:
        settings |= {name: also_ignoring(member, label) for name, member in members.items()}
    elif can_ignore(template):
        settings["ignore"] += (label,)
    else:
        return template.empty()
    return type(template)(**settings)


def named_columns(template: Accumulator[Any], batch: Any) -> Any:
    """Positional columns as the mapping that they stand for, and any other batch as it is."""
    names = template.positional
    if hasattr(batch, "_asdict") and names[0] in batch._fields:
        return batch._asdict()
    if len(names) == 1:
        return batch if batch is None or column_names(batch) is not None else {names[0]: batch}
    if not (isinstance(batch, tuple | list) and len(batch) - len(names) in (0, 1)):
        return batch
    columns = dict(zip((*names, "sample_weight"), batch, strict=False))
    if names == TRUTH_AND_PREDICTIONS:
        columns["y_pred"] = columns["y_score"] = columns.pop(names[1])
    return columns


def add_batch(accumulator: Accumulator[Any], batch: Any, step: int = 0) -> None:
    """Update. A `Window` takes the batch's own "step" entry if it has one, and else `step`."""
    if "step" in accumulator.keys_needed and not (isinstance(batch, Mapping) and "step" in batch):
        accumulator.update(batch, step=step)
    else:
        accumulator.update(batch)


def to_log(result: R, scalars: Scalars[R] | None, prefix: str = "") -> dict[str, float]:
    """The user's choice of numbers, or else all the result's, under keys that loggers keep."""
    chosen = result.scalars() if scalars is None else scalars(result)
    if not isinstance(chosen, Mapping):
        raise ValueError(
            f"scalars returned a {type(chosen).__name__}; it must return a dict of numbers, "
            'as in scalars=lambda result: {"auc": result.auc}'
        )
    return logger_keys((f"{prefix}{key}", value) for key, value in chosen.items())
