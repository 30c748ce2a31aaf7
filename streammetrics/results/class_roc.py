"""The result of a MulticlassROCAccumulator or a MultilabelROCAccumulator."""

from collections.abc import Sequence
from functools import cached_property
from typing import Any

import numpy as np

from streammetrics.counting.bins import Bins
from streammetrics.inputs.labels import Label
from streammetrics.results import text
from streammetrics.results.base import MOST_LISTED, Frozen, PerLabel, logger_keys
from streammetrics.results.rates import AVERAGES, weighted_mean
from streammetrics.results.roc import ESTIMATE_FIELDS, ROCResult, bounds_text

_METRICS = ("auc", "average_precision")


def _joined(parts: list[Bins]) -> Bins:
    return Bins.join(parts or [Bins.empty()], sum(len(part.low) for part in parts))


class AverageROC(Frozen):
    """AUC and average precision, averaged over the classes for which they are defined."""

    _classes: Sequence[ROCResult]
    _by_support: bool

    def __init__(self, classes: Sequence[ROCResult], *, by_support: bool) -> None:
        self._set(_classes=classes, _by_support=by_support)

    def _mean(self, name: str, end: int | None = None) -> float:
        values = np.array([getattr(result, name) for result in self._classes], np.float64)
        values = values if end is None else values.reshape(-1, 2)[:, end]
        weights = np.array([r.support if self._by_support else 1 for r in self._classes], float)
        defined = ~np.isnan(values)
        return weighted_mean(values[defined], weights[defined])

    @property
    def auc(self) -> float:
        return self._mean("auc")

    @property
    def auc_bounds(self) -> tuple[float, float]:
        return self._mean("auc_bounds", 0), self._mean("auc_bounds", 1)

    @property
    def average_precision(self) -> float:
        return self._mean("average_precision")

    @property
    def average_precision_bounds(self) -> tuple[float, float]:
        return self._mean("average_precision_bounds", 0), self._mean("average_precision_bounds", 1)

    def __repr__(self) -> str:
        return f"AverageROC(auc={self.auc:.4f}, average_precision={self.average_precision:.4f})"


class ClassROCResult(PerLabel[ROCResult]):
    """`result[label]` is that class against the rest; `macro`, `weighted`, `micro` sum them up."""

    _label_metrics = _METRICS
    exact: bool  # whether every class's result is
    _classes: list[ROCResult]
    _averaged: list[ROCResult]

    def __init__(
        self, n: int, labels: tuple[Label, ...], bins: Sequence[Bins], ignore: Sequence[Label]
    ) -> None:
        classes = [ROCResult(part) for part in bins or [Bins.empty()] * len(labels)]
        pairs = zip(labels, classes, strict=True)
        self._set(n=n, labels=labels, exact=all(part.exact for part in classes), _classes=classes)
        self._set(_averaged=[part for label, part in pairs if label not in ignore])

    def _part(self, index: int) -> ROCResult:
        return self._classes[index]

    @cached_property
    def macro(self) -> AverageROC:
        """Each class counts equally."""
        return AverageROC(self._averaged, by_support=False)

    @cached_property
    def weighted(self) -> AverageROC:
        """Each class counts by its positive rows."""
        return AverageROC(self._averaged, by_support=True)

    @cached_property
    def micro(self) -> ROCResult:
        """Every score of every class in one ranking."""
        return ROCResult(_joined([part._bins for part in self._averaged]).pooled())

    def headline(self) -> dict[str, float]:
        return {f"macro_{name}": getattr(self.macro, name) for name in _METRICS}

    def scalars(self) -> dict[str, float]:
        averages = [
            (f"{average}_{name}", getattr(getattr(self, average), name))
            for average in ("macro", "weighted")  # micro would cost a sort of all the bins
            for name in _METRICS
        ]
        return logger_keys([("n", self.n), *averages, *self._label_scalars(_METRICS)])

    def _fields(self) -> dict[str, Any]:
        averages = {
            average: {name: getattr(getattr(self, average), name) for name in ESTIMATE_FIELDS}
            for average in AVERAGES
        }
        classes = [{"label": label, **self[label]._fields()} for label in self.labels]
        return {
            "n": self.n,
            "labels": self.labels,
            "exact": self.exact,
            **averages,
            "classes": classes,
        }

    def __str__(self) -> str:
        def line(name: str, part: Any, support: str) -> list[str]:
            return [name, text.metric(part.auc), text.metric(part.average_precision), support]

        listed = self.labels if len(self.labels) <= MOST_LISTED else ()
        lines = [["", "auc", "average_precision", "support"]]
        for label in listed:
            lines.append(line(text.printable(label), self[label], text.count(self[label].support)))
        lines += [line(f"{name} avg", getattr(self, name), "") for name in AVERAGES]
        bounds = (
            f"{a} auc {bounds_text(*getattr(self, a).auc_bounds)}" for a in ("macro", "micro")
        )
        note = "exact" if self.exact else ", ".join(bounds)
        return f"{text.grid(lines)}\n{self.n:,} rows, {len(self.labels):,} classes; {note}"
