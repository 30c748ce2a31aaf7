"""Ranking metrics of each class, and their averages, for one or many sets of classes."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from streammetrics.counting.histogram.bins import Bins
from streammetrics.inputs.arrays import Array
from streammetrics.inputs.labels.columns import Label
from streammetrics.results import crowding
from streammetrics.results.base import MOST_LISTED, ratio
from streammetrics.results.caching import cached_property
from streammetrics.results.metrics.names import logger_keys, split_unaveraged
from streammetrics.results.roc.areas import ranking
from streammetrics.results.roc.areas.pair_ranking import PairRanking
from streammetrics.results.roc.areas.segments import Segments

PAIR_AVERAGES = ("ovo_macro", "ovo_weighted")


class Scalar(NamedTuple):
    part: str | int  # "macro", "weighted", one of PAIR_AVERAGES, or the index of a class
    metric: str


def scalars_of(labels: Sequence[Label], has_pairs: bool) -> dict[str, Scalar]:
    """What each key of `scalars()` stands for. Micro is left out: it costs a sort of all bins."""
    listed = labels if len(labels) <= MOST_LISTED else ()
    named = [(f"{a}_{m}", Scalar(a, m)) for a in ("macro", "weighted") for m in ranking.METRICS]
    named += [(f"{a}_auc", Scalar(a, "auc")) for a in PAIR_AVERAGES if has_pairs]
    for index, label in enumerate(listed):
        named += [(f"{metric}_{label}", Scalar(index, metric)) for metric in ranking.METRICS]
    keys = logger_keys((name, 0) for name, _ in named)
    return {key: scalar for key, (_, scalar) in zip(keys, named, strict=True)}


class ClassRanking:
    """From a histogram for each class of the first slot, then of the second, and so on.

    With the bins `by_class` of a `ClassHistograms`, it also ranks the `pairs` of classes.
    """

    def __init__(
        self,
        bins: Bins,
        slots: int,
        labels: Sequence[Label],
        ignore: Sequence[Label],
        by_class: Bins | None,
    ) -> None:
        ranking.require_finite(bins)
        self.pairs = None if by_class is None else PairRanking(by_class, slots, len(labels))
        self._labels = labels
        self.bins = bins if len(bins.rows) else Bins.empty(slots * len(labels))
        self.averaged = np.array([label not in ignore for label in labels], bool)
        self.slots = Segments(np.arange(slots + 1) * len(labels))
        self._counted = np.tile(self.averaged, slots)
        self._known: dict[str, Array] = {}

    @cached_property
    def scalars(self) -> dict[str, Scalar]:
        return scalars_of(self._labels, self.pairs is not None)

    def of_classes(self, name: str) -> Array:
        """An attribute of `Ranking`, for every histogram."""
        if name not in self._known:
            self._known[name] = ranking.blockwise(self.bins, name)
        return self._known[name]

    def values(self, scalar: Scalar) -> Array:
        """One for each slot."""
        return self._of_part(scalar.part, self._of_each(scalar.part, scalar.metric))

    def bounds(self, scalar: Scalar) -> Array:
        """A row of lows and a row of highs."""
        ends = self._of_each(scalar.part, f"{scalar.metric}_bounds")
        return np.array([self._of_part(scalar.part, values) for values in ends])

    def crowding(self, name: str) -> Array:
        """An attribute of `Ranking` that describes the crowded bins, for classes and pairs."""
        of_pairs = [] if self.pairs is None or self.pairs.exact else [self.pairs.of_pairs(name)]
        return np.concatenate([self.of_classes(name), *of_pairs], axis=-1)

    def crowded_counts(self) -> Array:
        """How many crowded bins each slot has."""
        counts = self.slots.sum(ranking.crowded_counts(self.bins))
        if self.pairs is not None and not self.pairs.exact:
            counts += self.pairs.slots.sum(self.pairs.of_pairs("crowded"))
        return counts

    def _of_each(self, part: str | int, name: str) -> Array:
        if self.pairs is not None and part in PAIR_AVERAGES:
            return self.pairs.of_pairs(name)
        return self.of_classes(name)

    def _of_part(self, part: str | int, values: Array) -> Array:
        if isinstance(part, int):
            return values[part :: len(self.averaged)].copy()
        weights = self.of_classes("support") if part.endswith("weighted") else self._counted
        weights, counted = weights.astype(np.float64), self._counted
        if self.pairs is None or part not in PAIR_AVERAGES:
            return _mean(self.slots, values, weights * counted)
        first, second = self.pairs.first, self.pairs.second
        weights = (weights[first] + weights[second]) * (counted[first] & counted[second])
        return _mean(self.pairs.slots, values, weights)


def _mean(slots: Segments, values: Array, weights: Array) -> Array:
    """For each slot, over the values that are defined."""
    weights = np.where(np.isnan(values), 0, weights)
    # Scaling by a power of two rounds nothing, and keeps the sums in range.
    weights = np.ldexp(weights, slots.spread(-np.frexp(slots.max(weights))[1]))
    mean: Array = ratio(slots.sum(np.nan_to_num(values) * weights), slots.sum(weights))
    return mean


def _column_of_path(classes: ClassRanking, labels: Sequence[Label], path: str) -> Array | None:
    """For a path such as `macro.auc`, `classes.cat.support` or `macro_auc_bounds.0`."""
    name, is_bound, end = path.partition("_bounds.")
    if is_bound and end not in ("0", "1"):
        return None
    part, _, metric = name.rpartition(".")
    values = None
    if part.startswith("classes."):
        label, names = part.removeprefix("classes."), list(map(str, labels))
        if label in names and (metric in ranking.METRICS or (metric == "support" and not is_bound)):
            own = np.arange(names.index(label), len(classes.bins.rows), len(labels))
            values = ranking.blockwise(classes.bins.take(own), metric + "_bounds" * bool(is_bound))
    elif part or is_bound:
        scalar = classes.scalars.get(f"{part}_{metric}" if part else name)
        if scalar and part in ("", scalar.part):
            values = classes.bounds(scalar) if is_bound else classes.values(scalar)
    return values[int(end)] if is_bound and values is not None else values


def class_roc_column(
    bins: Bins,
    slots: int,
    labels: Sequence[Label],
    ignore: Sequence[Label],
    metric: str,
    by_class: Bins | None = None,
) -> Array | None:
    """A scalar, or the `support` or `crowded` bins of all classes, for each slot; else None.

    An end of a range, such as `macro_auc_low`, is NaN for a slot that is not crowded.
    """
    metric, ignore = split_unaveraged(metric, labels, ignore)
    classes = ClassRanking(bins, slots, labels, ignore, by_class)
    if (column := _column_of_path(classes, labels, metric)) is not None:
        return column
    scalars = classes.scalars
    if metric in scalars:
        return classes.values(scalars[metric])
    if metric == "support":
        return classes.slots.sum(classes.of_classes("support").astype(np.float64))
    key, _, end = metric.rpartition("_")
    if metric != "crowded" and (key not in scalars or end not in crowding.ENDS):
        return None
    crowded = classes.crowded_counts()
    if metric == "crowded":
        return crowded
    if not crowded.any():
        return np.full(slots, np.nan)
    return np.where(crowded, classes.bounds(scalars[key])[crowding.ENDS.index(end)], np.nan)
