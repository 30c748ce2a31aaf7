"""What names, or classes left out, do to one result with labels, and to its metrics' names."""

from abc import ABC, abstractmethod
from collections import Counter
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import Any, TypeAlias

from streammetrics.inputs.labels.columns import Label, as_label
from streammetrics.inputs.settings import one_label, shown
from streammetrics.results.base import PerLabel
from streammetrics.results.caching import cached_property
from streammetrics.results.crowding import ENDS
from streammetrics.results.metrics.names import (
    excluding,
    label_keys,
    split_excluded,
    split_label_key,
)
from streammetrics.results.spans import SpanResult

Names: TypeAlias = Mapping[Any, str] | Sequence[str]
Labelled: TypeAlias = PerLabel[Any]


class Change(ABC):
    @abstractmethod
    def applied(self, result: Labelled) -> Labelled:
        """A changed copy, which shares the counts."""

    @abstractmethod
    def column_name(self, result: Labelled, metric: str) -> str | None:
        """By which name the columns of `result` give a metric of its changed copy, if by any."""


@dataclass(frozen=True)
class LeavingOut(Change):
    labels: tuple[Label, ...]

    def applied(self, result: Labelled) -> Labelled:
        own = tuple(label for label in self.labels if label in result)
        return _copy(result, _ignore=(*result._ignore, *own))

    def column_name(self, result: Labelled, metric: str) -> str:
        metric, earlier = split_excluded(metric)
        return excluding(metric, [*earlier, *map(str, self.labels)])


class Naming(Change):
    """Labels go by their text, since JSON turns the keys of a mapping into strings."""

    def __init__(self, names: Any) -> None:
        self._is_sequence = not hasattr(names, "items")
        given: dict[str, str] = {}
        for key, value in _pairs(names):
            name = as_label(value)
            if not isinstance(name, str):
                raise ValueError(
                    f"names has {shown(value)} for {shown(key)}, but a name is a string; "
                    "pass the names by label, as in id2label and not label2id"
                )
            if given.setdefault(str(one_label("each key of names", key)), name) != name:
                raise ValueError(f"names has two names for the label {key}")
        uses = Counter(given.values())
        self._names = {x: name if uses[name] == 1 else f"{name}_{x}" for x, name in given.items()}
        _require_distinct(list(self._names), list(self._names.values()))
        self._labels = {name: label for label, name in self._names.items()}

    def _named(self, labels: Sequence[Label]) -> tuple[Label, ...]:
        return tuple(self._names.get(str(label), label) for label in labels)

    def applied(self, result: Labelled) -> Labelled:
        labels = self._named(result.labels)
        _require_distinct(result.labels, labels)
        if self._is_sequence and not isinstance(result, SpanResult):  # whose types are never ids
            self._require_name_for_each(result)
        ignore = self._named([label for label in result._ignore if label in result])
        return _copy(
            result,
            labels=labels,
            _ignore=ignore,
            _counted_labels=result.labels,
            _names=self._labels,
        )

    def _require_name_for_each(self, result: Labelled) -> None:
        """A sequence that falls short most likely starts at another label than 0."""
        for label in result.labels:
            text = str(label)
            if not (text in self._names or text in self._labels or label in result._ignore):
                raise ValueError(
                    f"names is a sequence, so it names the labels 0 to {len(self._names) - 1}, "
                    f"but the result has the label {shown(label)}; pass a mapping by label"
                )

    def column_name(self, result: Labelled, metric: str) -> str | None:
        metric, excluded = split_excluded(metric)
        unnamed = self._unnamed_metric(result, metric)
        labels = [
            self._labels.get(x, x) for x in excluded if x in self._labels or x not in self._names
        ]
        return None if unnamed is None else excluding(unnamed, labels)

    def _unnamed_metric(self, result: Labelled, metric: str) -> str | None:
        if metric.startswith("classes."):
            name, _, quantity = metric.removeprefix("classes.").rpartition(".")
            return f"classes.{self._labels[name]}.{quantity}" if name in self._labels else None
        if not metric.startswith(tuple(f"{name}_" for name in result._label_metrics)):
            return metric
        labels = self._named(result.labels)
        for end in ("", *(f"_{end}" for end in ENDS)):
            if found := split_label_key(metric.removesuffix(end), result._label_metrics, labels):
                return label_keys(found[0], result.labels)[found[1]] + end
        return None


def _pairs(names: Any) -> list[tuple[Any, Any]]:
    if hasattr(names, "items"):  # a pandas Series goes by its index too
        pairs = list(names.items())
    else:
        values = names.tolist() if hasattr(names, "tolist") else names
        is_listed = isinstance(values, Sequence) and not isinstance(values, str | bytes)
        pairs = list(enumerate(values)) if is_listed else []
    if not pairs:
        raise ValueError(
            f"names must map labels to names, or list the names of 0, 1, ..., got {shown(names)}"
        )
    return pairs


def _require_distinct(labels: Sequence[Label], names: Sequence[Label]) -> None:
    first: dict[str, Label] = {}
    for label, name in zip(labels, map(str, names), strict=True):
        if first.setdefault(name, label) != label:
            raise ValueError(
                f"with these names, the labels {shown(first[name])} and {shown(label)} would both "
                f"be called {shown(name)}; give each a name of its own"
            )


def _copy(result: Labelled, **fields: Any) -> Labelled:
    """Without what was cached, which may depend on the fields."""
    kind = type(result)
    kept = {
        name: value
        for name, value in vars(result).items()
        if not isinstance(getattr(kind, name, None), cached_property)
    }
    copy = object.__new__(kind)
    copy._set(**kept | fields)
    return copy
