"""Ranking metrics of each class, and their averages, for one or many sets of classes."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from streammetrics.counting.histogram.bins import Bins
from streammetrics.inputs.arrays import Array
from streammetrics.inputs.labels.columns import Label
from streammetrics.results import crowding
from streammetrics.results.base import MOST_LISTED, ratio
from streammetrics.results.metrics.names import logger_keys
from streammetrics.results.roc import ranking
from streammetrics.results.roc.segments import Segments


class Scalar(NamedTuple):
    part: str | int  # "macro", "weighted" or the index of a class
    metric: str


def scalars_of(labels: Sequence[Label]) -> dict[str, Scalar]:
    """What each key of `scalars()` stands for. Micro is left out: it costs a sort of all bins."""
    listed = labels if len(labels) <= MOST_LISTED else ()
    named = [(f"{a}_{m}", Scalar(a, m)) for a in ("macro", "weighted") for m in ranking.METRICS]
    for index, label in enumerate(listed):
        named += [(f"{metric}_{label}", Scalar(index, metric)) for metric in ranking.METRICS]
    keys = logger_keys((name, 0) for name, _ in named)
    return {key: scalar for key, (_, scalar) in zip(keys, named, strict=True)}


class ClassRanking:
    """From a histogram for each class of the first slot, then of the second, and so on."""

    def __init__(
        self, bins: Bins, slots: int, labels: Sequence[Label], ignore: Sequence[Label]
    ) -> None:
        ranking.require_finite(bins)
        self.bins = bins if len(bins.rows) else Bins.empty(slots * len(labels))
        self.averaged = np.array([label not in ignore for label in labels], bool)
        self.slots = Segments(np.arange(slots + 1) * len(labels))
        self._counted = np.tile(self.averaged, slots)
        self._known: dict[str, Array] = {}

    def of_classes(self, name: str) -> Array:
        """An attribute of `Ranking`, for every histogram."""
        if name not in self._known:
            self._known[name] = ranking.blockwise(self.bins, name)
        return self._known[name]

    def values(self, scalar: Scalar) -> Array:
        """One for each slot."""
        return self._of_part(scalar.part, self.of_classes(scalar.metric))

    def bounds(self, scalar: Scalar) -> Array:
        """A row of lows and a row of highs."""
        ends = self.of_classes(f"{scalar.metric}_bounds")
        return np.array([self._of_part(scalar.part, values) for values in ends])

    def _of_part(self, part: str | int, values: Array) -> Array:
        if isinstance(part, int):
            return values[part :: len(self.averaged)].copy()
        counted = self._counted & ~np.isnan(values)
        weights = counted.astype(np.float64)
        if part == "weighted":
            weights *= self.of_classes("support")
            # Scaling by a power of two rounds nothing, and keeps the sums in range.
            weights = np.ldexp(weights, self.slots.spread(-np.frexp(self.slots.max(weights))[1]))
        terms = np.where(counted, values, 0) * weights
        mean: Array = ratio(self.slots.sum(terms), self.slots.sum(weights))
        return mean


def class_roc_column(
    bins: Bins, slots: int, labels: Sequence[Label], ignore: Sequence[Label], metric: str
) -> Array | None:
    """A scalar, or the `support` or `crowded` bins of all classes, for each slot; else None.

    An end of a range, such as `macro_auc_low`, is NaN for a slot that is not crowded.
    """
    classes, scalars = ClassRanking(bins, slots, labels, ignore), scalars_of(labels)
    if metric in scalars:
        return classes.values(scalars[metric])
    if metric == "support":
        return classes.slots.sum(classes.of_classes("support").astype(np.float64))
    key, _, end = metric.rpartition("_")
    if metric != "crowded" and (key not in scalars or end not in crowding.ENDS):
        return None
    crowded = classes.slots.sum(ranking.crowded_counts(classes.bins))
    if metric == "crowded":
        return crowded
    if not crowded.any():
        return np.full(slots, np.nan)
    return np.where(crowded, classes.bounds(scalars[key])[crowding.ENDS.index(end)], np.nan)
