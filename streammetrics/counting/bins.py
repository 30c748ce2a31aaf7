"""Sorted score bins with their negative and positive totals."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np

from streammetrics.counting.levels import bin_starts, gaps, widened
from streammetrics.counting.tally import Tally
from streammetrics.inputs.arrays import Array, run_lengths
from streammetrics.state_format import read_array, read_count, require


@dataclass(slots=True)
class Bins:
    """Never changed. Bin i holds scores `low[i]` to `high[i]`; its totals are cells 2i and 2i+1."""

    n: int
    level: int
    low: Array
    high: Array
    tally: Tally

    @classmethod
    def empty(cls) -> "Bins":
        return cls(0, 0, np.empty(0), np.empty(0), Tally(0))

    @classmethod
    def of_rows(
        cls, scores: Array, positive: Array, weights: Array | None, level: int, max_bins: int
    ) -> "Bins":
        """Bins for one or more rows, at `level` or above."""
        if weights is None:
            ordered = np.sort(scores)
        else:
            order = scores.argsort()
            ordered = scores.take(order)
        starts, level = bin_starts(ordered, level, max_bins)
        low, sizes = ordered.take(starts), run_lengths(starts, len(scores))
        if weights is None:
            tally = Tally(2 * len(starts), {0: _counts(scores, positive, low, sizes)})
        else:
            tally, cells = Tally(2 * len(starts)), np.arange(0, 2 * len(starts), 2)
            tally.add(cells.repeat(sizes) + positive.take(order), weights.take(order))
            tally = tally.carried()
        low = widened(low)
        high = widened(ordered.take(starts + sizes - 1)) if level else low
        return cls(len(scores), level, low, high, tally)

    @classmethod
    def sum(cls, parts: Sequence["Bins"], max_bins: int | None) -> "Bins":
        """The bins of all the parts' rows.

        Without `max_bins`, only bins that overlap are joined. Such bins can be read, not added to.
        """
        if not any(part.n for part in parts):
            return cls.empty()
        low, level = np.concatenate([p.low for p in parts]), max(part.level for part in parts)
        order = low.argsort(kind="stable" if len(parts) <= 4 else None)  # stable merges runs
        low = low.take(order)
        if max_bins is None:
            reach = np.maximum.accumulate(np.concatenate([p.high for p in parts]).take(order))
            starts = np.append(0, np.flatnonzero(low[1:] > reach[:-1]) + 1)
        else:
            starts, level = bin_starts(low, level, max_bins)
        first = np.zeros(len(low), np.intp)
        first[starts[1:]] = 1
        targets = np.empty_like(order)
        targets[order] = first.cumsum()
        low = high = low.take(starts)
        if level:
            high = low.copy()
            np.maximum.at(high, targets, np.concatenate([part.high for part in parts]))
        tally = Tally.join([part.tally for part in parts]).regroup(paired(targets), 2 * len(low))
        return cls(sum(part.n for part in parts), level, low, high, tally)

    def fields(self) -> dict[str, Any]:
        return {"n": self.n, "low": self.low, "high": self.high, "tally": self.tally}

    @classmethod
    def from_fields(cls, fields: dict[str, Any], max_bins: int) -> "Bins":
        n = read_count(fields["n"])
        low = read_array(fields["low"], np.float64)
        high = read_array(fields["high"], np.float64, len(low))
        require(len(low) <= min(n, max_bins) and (len(low) or not n), "bins do not match the rows")
        require((low <= high).all() and (high[:-1] < low[1:]).all(), "bins are out of order")
        require(not any(np.signbit(edge[edge == 0]).any() for edge in (low, high)), "a bin is -0.0")
        # The level last rose to close some gap, so the widest bin gives it away.
        level = int(gaps(low, high).max(initial=0))
        require((gaps(high[:-1], low[1:]) > level).all(), "bins are at different levels")
        tally = Tally.from_fields(fields["tally"], 2 * len(low))
        occupied = tally.occupied()
        require((occupied[::2] | occupied[1::2]).all(), "a bin is empty")
        return cls(n, level, low, high, tally)


def paired(bins: Array) -> Array:
    """The negative and the positive cell of each bin."""
    cells = np.empty(2 * len(bins), np.intp)
    np.add(bins, bins, out=cells[::2])
    np.add(cells[::2], 1, out=cells[1::2])
    return cells


def _counts(scores: Array, positive: Array, low: Array, sizes: Array) -> Array:
    """Negatives and positives per bin, interleaved. Only the rarer outcome is sorted again."""
    rare = int(2 * np.count_nonzero(positive) <= len(positive))
    chosen = scores.compress(positive if rare else ~positive)
    chosen.sort()
    counts = np.zeros(2 * len(low), np.int64)
    if len(chosen) < len(low):
        np.add.at(counts, 2 * low.searchsorted(chosen, "right") - (2 - rare), 1)
    else:
        counts[rare::2] = run_lengths(chosen.searchsorted(low), len(chosen))
    np.subtract(sizes, counts[rare::2], out=counts[1 - rare :: 2])
    return counts
