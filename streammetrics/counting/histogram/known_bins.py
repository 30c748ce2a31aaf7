"""Counting rows into bins that already exist, which spares a long stream nearly all its sorting."""

from dataclasses import replace
from functools import partial, reduce
from math import inf
from operator import add

import numpy as np

from streammetrics.counting.histogram.bins import Bins
from streammetrics.counting.histogram.levels import LEVELS_PER_HEIGHT, MANTISSA_BITS, fold
from streammetrics.counting.runs import lengths_of, summed_counts
from streammetrics.counting.tally import Tally
from streammetrics.counting.threads import WORTH_THREADS, side_by_side
from streammetrics.inputs.arrays import Array, chunks

_QUARTER_BITS = 18  # of the table, which has a quarter for each sign on each side of the fold
_USUAL_BINS = range(1 << 12, 1 << _QUARTER_BITS)
_ROWS_AT_A_TIME = 1 << 17  # in shorter passes, two threads mostly wait for the interpreter's lock
_FIRST = np.zeros(1, np.intp)


def is_worth_a_table(bins: Bins, scores: Array) -> bool:
    """Whether new (rows, histograms) scores are many, and mostly lie in bins that exist."""
    sizes = lengths_of(bins.starts)
    usual = (sizes >= _USUAL_BINS.start) & (sizes < _USUAL_BINS.stop) & (bins.levels > 0)
    if not usual.all() or len(scores) < 2 * sizes.max():
        return False
    sample, low, high = (
        scores[:: len(scores) // 256, 0],
        bins.low[: sizes[0]],
        bins.high[: sizes[0]],
    )
    inside = low.searchsorted(sample, "right") > high.searchsorted(sample)
    return bool(inside.mean() > 0.5)


def rows_that_fill(max_bins: int, *, weighted: bool) -> float:
    """How many rows to sort before trying a table. Weighted ones cost more to sort."""
    return (6 if weighted else 16) * max_bins if max_bins in _USUAL_BINS else inf


class KnownBins:
    """One histogram. A table guesses each row's bin, and only a row inside that bin counts."""

    def __init__(self, bins: Bins, dtype: np.dtype) -> None:
        self._bins = bins
        self._counted = 0
        # A last bin that holds no score stands for no bin.
        self._tally = Tally(bins.tally.size + 2)
        self._low, self._high = np.append(bins.low, np.inf), np.append(bins.high, -np.inf)
        if all((edges.astype(dtype) == edges).all() for edges in (bins.low, bins.high)):
            self._low, self._high = self._low.astype(dtype), self._high.astype(dtype)
        height = int(bins.levels[0]) // LEVELS_PER_HEIGHT
        self._shift = max(height - 1 - MANTISSA_BITS + int(np.finfo(self._low.dtype).nmant), 0)
        self._table = np.zeros(4 << _QUARTER_BITS, np.int32)
        for edges in (self._low, self._high):
            self._table[self._places(edges[:-1])] = np.arange(len(bins.low))

    def _places(self, scores: Array) -> Array:
        keys, sides = fold(scores)
        quarters = (keys < 0).view(np.uint8) * np.uint8(2) + sides.view(np.uint8)
        places: Array = keys >> self._shift
        places &= (1 << _QUARTER_BITS) - 1
        places |= np.left_shift(quarters, _QUARTER_BITS, dtype=places.dtype)
        return places

    def add(self, scores: Array, positive: Array, weights: Array | None) -> Array:
        """Count the rows that lie in a bin, and give the indices of the others."""
        halves = chunks(len(scores), max(-(-len(scores) // 2), WORTH_THREADS // 2))
        columns = scores, positive, weights
        tasks = (partial(self._counted_apart, half, *columns) for half in halves)
        tallies, missed = zip(*side_by_side(tasks, len(scores)), strict=True)
        others = np.concatenate(missed)
        self._tally = reduce(add, tallies, self._tally)
        self._counted += len(scores) - len(others)
        return others

    def _counted_apart(
        self, span: slice, scores: Array, positive: Array, weights: Array | None
    ) -> tuple[Tally, Array]:
        tally, missed = Tally(self._tally.size), []
        scores, positive = scores[span], positive[span]
        for part in chunks(len(scores), _ROWS_AT_A_TIME):
            own = np.ascontiguousarray(scores[part], self._low.dtype)
            cells = self._table.take(self._places(own)).astype(np.intp)
            outside = own < self._low.take(cells)
            outside |= own > self._high.take(cells)
            others = outside.nonzero()[0]
            cells[others] = len(self._bins.low)
            cells += cells
            cells += positive[part].view(np.uint8)
            tally.add(cells, None if weights is None else weights[span][part])
            missed.append(others + (span.start + part.start))
        return tally, np.concatenate(missed)

    def bins(self) -> Bins:
        tally = self._bins.tally + self._tally.between(0, self._bins.tally.size)
        counts = [(_FIRST, self._bins.rows), (_FIRST, np.array([self._counted]))]
        return replace(self._bins, tally=tally, rows=summed_counts(1, counts))
