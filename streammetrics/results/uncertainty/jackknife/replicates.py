"""The replicates of a jackknife: the template's state without each bucket in turn.

Numbers past the last bucket name *halves*, which leave out half of the buckets and count the others
twice. A half has the sample's own noise once more, which shows whether noise raises a metric.
"""

import re
from collections.abc import Callable, Iterator
from dataclasses import replace
from functools import partial

import numpy as np

from streammetrics.inputs.arrays import Array, chunks
from streammetrics.parts import Layout, State
from streammetrics.parts.buckets import Buckets
from streammetrics.parts.leaving_out import without_each
from streammetrics.results.base import Result
from streammetrics.results.caching import cached_property
from streammetrics.results.roc import ROCResult, roc_column
from streammetrics.results.uncertainty.samples import Samples

_BYTES_AT_A_TIME = 32 << 20  # and kept, if all the replicates fit
_FINER = 4  # times the bins of a bucket; while the buckets are exact, replicates can use them
_HALVES = 32  # each is followed by its complement


def halves(buckets: int) -> range:
    """Their numbers, in a jackknife of so many buckets."""
    return range(buckets, buckets + _HALVES)


def replicate_of(metric: str, bucket: int) -> str:
    """The name by which `Accumulator.column` gives a metric of the rows outside one bucket."""
    return f"{metric} without {bucket}"


def split_replicate(metric: str) -> tuple[str, int | None]:
    found = re.fullmatch(r"(.*) without (\d+)", metric, re.DOTALL)
    return (found[1], int(found[2])) if found else (metric, None)


def _curve(state: State) -> Result:
    return ROCResult(state["scores"].to_bins(state.fractional))


def _curve_column(state: State, metric: str) -> Array | None:
    return roc_column(state["scores"].to_bins(state.fractional), metric)


class Replicates:
    """One for each slot of `buckets.inner`. `result` and `column` are the template's."""

    def __init__(
        self,
        buckets: Buckets,
        result: Callable[[State], Result],
        column: Callable[[State, str], Array | None],
    ) -> None:
        self.buckets, self.result, self._column = buckets, result, column
        self._columns: dict[str, tuple[Array, Array] | None] = {}

    def __reduce__(self) -> tuple[type, tuple[object, ...]]:
        return Replicates, (self.buckets, self.result, self._column)

    @cached_property
    def pooled(self) -> State:
        """All the buckets of each slot, on the cuts that its replicates share."""
        if not self.buckets.has_histograms:
            return self.buckets.pooled()
        draft = self.buckets.coarse(_FINER).draft(Layout.apart(self.buckets.slots))
        draft.absorb(self.buckets.inner, self.buckets.parents)
        return draft.finish()

    @cached_property
    def coarse(self) -> Result:
        """The result of one slot's buckets together."""
        return self.result(self.pooled)

    def blocks(self) -> Iterator[Samples]:
        if self._kept is not None:
            return iter([self._kept])
        places = np.arange(len(self.buckets.parents))
        return (self._samples(places[part]) for part in chunks(len(places), self._at_a_time))

    def without(self, bucket: int) -> Result:
        """The result of one slot's other buckets."""
        if bucket >= self.buckets.count:
            return self.result(self._half(bucket))
        place = np.flatnonzero(self._numbers == bucket)
        if not len(place):
            return self.coarse
        if self._kept is None:
            return self._samples(place).result_at(0)
        return self._kept.result_at(place[0])

    def of_class(self, index: int) -> "Replicates":
        """Those of one class's curve, where the part "scores" has a histogram for each class."""
        buckets, scores = self.buckets, self.buckets.inner["scores"]
        bins = scores.bins.take(np.arange(len(buckets.parents)) * scores.width + index)
        inner = replace(buckets.inner, parts={"scores": replace(scores, width=1, bins=bins)})
        start = replace(buckets.start, parts={"scores": buckets.start["scores"]})
        return Replicates(replace(buckets, start=start, inner=inner), _curve, _curve_column)

    def of_every_slot(self, metric: str, bucket: int) -> Array | None:
        """A metric of each slot's rows outside a bucket; or None, if there is no fast way."""
        if bucket >= self.buckets.count:
            return self._column(self._half(bucket), metric)
        if metric not in self._columns:
            whole = self._column(self.pooled, metric)
            self._columns[metric] = None if whole is None else (whole, self._of_all(metric))
        if (found := self._columns[metric]) is None:
            return None
        values, places = found[0].astype(np.float64), np.flatnonzero(self._numbers == bucket)
        values[self.buckets.parents.take(places)] = found[1].take(places)
        return values

    def _half(self, number: int) -> State:
        buckets, (pair, side) = self.buckets, divmod(number - self.buckets.count, 2)
        sides = np.random.default_rng(pair).permutation(buckets.count) % 2
        places = np.flatnonzero(sides.take(self._numbers) == side)
        draft = buckets.coarse(_FINER).draft(Layout.apart(buckets.slots))
        if len(places):
            half, parents = buckets.inner.take(places), buckets.parents.take(places)
            draft.absorb(half, parents)
            draft.absorb(half, parents)
        return draft.finish()

    def _of_all(self, metric: str) -> Array:
        columns = ((samples.size, samples.column(metric)) for samples in self.blocks())
        # Replicates that all have no rows have no column.
        return np.concatenate([np.full(size, np.nan) if x is None else x for size, x in columns])

    @cached_property
    def _numbers(self) -> Array:
        return self.buckets.numbers

    @property
    def _at_a_time(self) -> int:
        return max(_BYTES_AT_A_TIME * self.buckets.slots // self.pooled.nbytes, 1)

    @cached_property
    def _kept(self) -> Samples | None:
        count = len(self.buckets.parents)
        return self._samples(np.arange(count)) if count <= self._at_a_time else None

    def _samples(self, places: Array) -> Samples:
        state = without_each(self.buckets.inner, self.buckets.parents, self.pooled, places)
        result = self.result
        return Samples(
            len(places), partial(self._column, state), lambda i: result(state.take(np.array([i])))
        )
