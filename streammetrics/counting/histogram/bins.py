"""Histograms of scores, end to end, with the negative and positive totals of each bin."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np

from streammetrics.counting.histogram.cuts import Limits, bin_starts
from streammetrics.counting.histogram.levels import TOP_LEVEL, gaps, widened
from streammetrics.counting.runs import lengths_of, offsets, ranges, run_sums, summed_counts
from streammetrics.counting.sorting import sort_lines, sort_scores
from streammetrics.counting.tally import Tally, counts_from_fields, counts_to_fields, digit_type
from streammetrics.inputs.arrays import Array, run_lengths
from streammetrics.inputs.arrays.ops import ops, to_host
from streammetrics.state_format import read_array, require


@dataclass(slots=True)
class Bins:
    """Never changed. Histogram h has the bins from `starts[h]` up to `starts[h + 1]`.

    Bin i holds the scores from `low[i]` to `high[i]`, and its totals are cells 2i and 2i + 1.
    """

    starts: Array
    low: Array
    high: Array  # the very same array as `low` if no level is above 0
    tally: Tally
    rows: Array  # of each histogram, as are the next two
    levels: Array
    reach: Array  # how many cuts each end keeps; 0 while the level is 0
    focus: tuple[float, ...] = ()

    @classmethod
    def empty(cls, histograms: int = 1, focus: tuple[float, ...] = ()) -> "Bins":
        edges, counts = np.empty(0), np.zeros(histograms + 1, np.int64)
        zeros = np.zeros(histograms, np.int32)
        return cls(counts, edges, edges, Tally(0), counts[1:], zeros, zeros, focus)

    @property
    def n(self) -> int:
        return int(self.rows.sum())

    @property
    def exact(self) -> bool:
        """Whether each distinct score has its own bin."""
        return self.high is self.low or np.array_equal(self.low, self.high)

    @property
    def nbytes(self) -> int:
        return self.low.nbytes * (1 + (self.high is not self.low)) + self.tally.nbytes

    @classmethod
    def of_table(cls, scores: Array, positive: Array, limits: Limits) -> "Bins":
        """A histogram for each line of a table."""
        starts = np.arange(len(scores) + 1) * scores.shape[1]
        if (found := sort_lines(scores, positive)) is not None:
            return cls.of_ordered(found[0].ravel(), starts, found[1].ravel(), None, limits)
        ordered = np.sort(scores).ravel()
        firsts, levels = bin_starts(ordered, starts, limits)
        low, bounds = ordered.take(firsts), firsts.searchsorted(starts).tolist()
        # Only the rarer outcome is sorted again.
        rare = int(2 * np.count_nonzero(positive) <= positive.size)
        counts = np.zeros((len(firsts), 2), np.int64)
        for line, chosen in enumerate(positive if rare else ~positive):
            own = slice(bounds[line], bounds[line + 1])
            _count_in_bins(scores[line].compress(chosen), low[own], counts[own, rare])
        np.subtract(run_lengths(firsts, len(ordered)), counts[:, rare], out=counts[:, 1 - rare])
        tally = Tally(counts.size, {0: counts.ravel()})
        return cls._cut_at(ordered, starts, firsts, levels, tally, limits)

    @classmethod
    def of_rows(
        cls, owners: Array | None, scores: Array, positive: Array, weights: Any, limits: Limits
    ) -> "Bins":
        """Bins for one or more rows. `owners` has each row's histogram, unless there is one."""
        xp, histograms = ops(scores), len(limits.levels)
        ordered, order = sort_scores(owners, scores)
        sizes = [len(scores)] if owners is None else xp.bincount(owners, minlength=histograms)
        starts = offsets(to_host(xp.asarray(sizes)))
        weights = None if weights is None else weights.take(order)
        return cls.of_ordered(ordered, starts, positive.take(order), weights, limits)

    @classmethod
    def of_ordered(
        cls,
        scores: Array,
        starts: Array,
        positive: Array,
        weights: Any,
        limits: Limits,
        repeats: Array | None = None,
    ) -> "Bins":
        """The same for rows that are sorted, where histogram h has those from `starts[h]`.

        Without weights, a row may stand for a number of `repeats`.
        """
        xp, (firsts, levels) = ops(scores), bin_starts(scores, starts, limits)
        sizes = run_lengths(firsts, len(scores))
        if repeats is not None:
            positives = run_sums(repeats * positive, firsts)
            counts = xp.stack([run_sums(repeats, firsts) - positives, positives], 1)
            tally = Tally(2 * len(firsts), {0: to_host(counts).ravel()}).carried()
        elif weights is None:
            narrow = len(scores) < 1 << 31
            counts = xp.empty((len(firsts), 2), xp.int32 if narrow else xp.int64)
            counts[:, 1] = positive if len(firsts) == len(scores) else run_sums(positive, firsts)
            counts[:, 0] = sizes - counts[:, 1]
            tally = Tally(
                2 * len(firsts), {0: to_host(counts).ravel().view("u4" if narrow else "i8")}
            )
        else:
            tally, cells = Tally(2 * len(firsts)), xp.arange(0, 2 * len(firsts), 2)
            tally.add(xp.repeat(cells, sizes) + positive, weights)
            tally = tally.carried()
        return cls._cut_at(scores, starts, firsts, levels, tally, limits)

    @classmethod
    def _cut_at(
        cls,
        scores: Array,
        starts: Array,
        firsts: Array,
        levels: Array,
        tally: Tally,
        limits: Limits,
    ) -> "Bins":
        xp = ops(scores)
        low = high = to_host(widened(scores if len(firsts) == len(scores) else scores.take(firsts)))
        if levels.any():
            high = to_host(widened(scores.take(firsts + run_lengths(firsts, len(scores)) - 1)))
        bounds = to_host(xp.searchsorted(firsts, xp.asarray(starts)))
        reach = limits.reach * (levels > 0)
        return cls(bounds, low, high, tally, lengths_of(starts), levels, reach, limits.focus)

    @classmethod
    def sum(cls, parts: Sequence[tuple["Bins", Array]], limits: Limits) -> "Bins":
        """The bins of all the parts' rows. Each part comes with the targets of its histograms."""
        histograms = len(limits.levels)
        sizes = [(targets, lengths_of(bins.starts)) for bins, targets in parts]
        starts = offsets(summed_counts(histograms, sizes))
        if not starts[-1]:
            return cls.empty(histograms, limits.focus)
        low = np.concatenate([bins.low for bins, _ in parts])
        if histograms == 1 and len(parts) <= 4:
            order = low.argsort(kind="stable")  # which merges sorted runs
            low = low.take(order)
        else:
            low, order = sort_scores(np.concatenate([t.repeat(size) for t, size in sizes]), low)
        firsts, levels = bin_starts(low, starts, limits)
        targets = np.empty_like(order)
        targets[order] = _run_numbers(firsts, len(order))
        low = high = low if len(firsts) == len(low) else low.take(firsts)
        if levels.any():
            high = low.copy()
            np.maximum.at(high, targets, np.concatenate([bins.high for bins, _ in parts]))
        tally = Tally.join([bins.tally for bins, _ in parts]).regroup(paired(targets), 2 * len(low))
        rows = summed_counts(histograms, [(targets, bins.rows) for bins, targets in parts])
        reach = limits.reach * (levels > 0)
        return cls(firsts.searchsorted(starts), low, high, tally, rows, levels, reach, limits.focus)

    @classmethod
    def join(cls, parts: Iterable["Bins"], most_bins: int) -> "Bins":
        """The parts' histograms end to end. Each part is let go before the next one is made."""
        low = high = np.empty(most_bins)  # pages that are never written take no memory
        limbs: dict[int, Array] = {}
        histograms, used, fractional = [], 0, False
        for part in parts:
            own = slice(used, used + len(part.low))
            low[own] = part.low
            if high is low and part.high is not part.low:
                high = np.empty(most_bins)
                high[:used] = low[:used]
            if high is not low:
                high[own] = part.high
            for place, digits in part.tally.limbs.items():
                if place not in limbs:
                    limbs[place] = np.zeros(2 * most_bins, digit_type(digits))
                elif limbs[place].itemsize < 4 and digit_type(digits) > limbs[place].dtype:
                    narrow, limbs[place] = limbs[place], np.zeros(2 * most_bins, digit_type(digits))
                    limbs[place][: 2 * used] = narrow[: 2 * used]
                    del narrow
                limbs[place][2 * own.start : 2 * own.stop] = digits
            histograms.append((lengths_of(part.starts), part.rows, part.levels, part.reach))
            used, fractional = own.stop, fractional or part.tally.fractional
        for array in (low, high):
            array.resize(used, refcheck=False)
        for array in limbs.values():
            array.resize(2 * used, refcheck=False)
        sizes, rows, levels, reach = map(np.concatenate, zip(*histograms, strict=True))
        tally = Tally(2 * used, limbs, fractional)
        return cls(offsets(sizes), low, high, tally, rows, levels, reach, part.focus)

    def between(self, first: int, last: int) -> "Bins":
        """Histograms `first` up to `last`, sharing memory."""
        if (first, last) == (0, len(self.rows)):
            return self
        start, stop = self.starts[first], self.starts[last]
        starts, tally = (
            self.starts[first : last + 1] - start,
            self.tally.between(2 * start, 2 * stop),
        )
        return self._part(slice(first, last), slice(start, stop), starts, tally)

    def take(self, histograms: Array) -> "Bins":
        histograms = np.asarray(histograms, np.intp)
        if len(histograms) and (lengths_of(histograms) == 1).all():
            return self.between(histograms[0], histograms[-1] + 1)
        first = self.starts.take(histograms)
        sizes = self.starts.take(histograms + 1) - first
        bins = ranges(first, sizes)
        return self._part(histograms, bins, offsets(sizes), self.tally.take(paired(bins)))

    def _part(self, histograms: Any, bins: Any, starts: Array, tally: Tally) -> "Bins":
        low, levels = self.low[bins], self.levels[histograms]
        high = self.high[bins] if levels.any() else low
        rows, reach = self.rows[histograms], self.reach[histograms]
        return Bins(starts, low, high, tally, rows, levels, reach, self.focus)

    def pooled(self) -> "Bins":
        """One histogram of all the rows, in which only overlapping bins are joined. For reading."""
        if not len(self.low):
            return Bins.empty(1, self.focus)
        low, order = sort_scores(None, self.low)
        highest = np.maximum.accumulate(self.high.take(order))
        firsts = np.append(0, np.flatnonzero(low[1:] > highest[:-1]) + 1)
        targets = np.empty_like(order)
        targets[order] = _run_numbers(firsts, len(order))
        low, tally = low.take(firsts), self.tally.regroup(paired(targets), 2 * len(firsts))
        high = low if self.exact else highest.take(np.append(firsts[1:], len(order)) - 1)
        rows = summed_counts(1, [(np.zeros(len(self.rows), np.intp), self.rows)])
        levels, reach = self.levels.max(keepdims=True), self.reach.min(keepdims=True)
        return Bins(np.array([0, len(low)]), low, high, tally, rows, levels, reach, self.focus)

    def fields(self) -> dict[str, Any]:
        return {
            "sizes": lengths_of(self.starts).astype(np.uint32),
            "low": self.low,
            "high": self.high if self.levels.any() else None,
            "tally": self.tally,
            "rows": counts_to_fields(self.rows),
            "levels": self.levels.astype(np.uint32),
            "reach": self.reach.astype(np.uint32),
        }

    @classmethod
    def from_fields(cls, fields: dict[str, Any], count: int, focus: tuple[float, ...]) -> "Bins":
        sizes, levels, reach = (
            read_array(fields[name], np.uint32, count) for name in ("sizes", "levels", "reach")
        )
        starts, rows = offsets(sizes), counts_from_fields(fields["rows"], count)
        low = high = read_array(fields["low"], np.float64, starts[-1])
        if levels.any():
            high = read_array(fields["high"], np.float64, len(low))
        require(((sizes <= rows) & ((sizes > 0) | (rows == 0))).all(), "bins do not match the rows")
        valid = (levels <= TOP_LEVEL * (sizes > 0)) & (reach <= (1 << 30) * (levels > 0))
        require(valid.all(), "a level is invalid")
        require(not any(np.signbit(edge[edge == 0]).any() for edge in (low, high)), "a bin is -0.0")
        inside = np.ones(len(low) + 1, bool)
        inside[starts] = False
        in_order = (low <= high).all() and (high[:-1] < low[1:])[inside[1:-1]].all()
        require(in_order, "bins are out of order")
        if high is not low:
            widths = gaps(low, high)
            nested = gaps(high[:-1], low[1:]) >= np.maximum(widths[:-1], widths[1:])
            fits = nested[inside[1:-1]].all() and (widths <= levels.repeat(sizes)).all()
            require(fits, "bins do not match their level")
        tally = Tally.from_fields(fields["tally"], 2 * len(low))
        occupied = tally.occupied()
        require((occupied[::2] | occupied[1::2]).all(), "a bin is empty")
        levels, reach = levels.astype(np.int32), reach.astype(np.int32)
        return cls(starts, low, high, tally, rows, levels, reach, focus)


def paired(bins: Array) -> Array:
    """The negative and the positive cell of each bin."""
    cells = np.empty(2 * len(bins), np.intp)
    np.add(bins, bins, out=cells[::2])
    np.add(cells[::2], 1, out=cells[1::2])
    return cells


def _run_numbers(firsts: Array, length: int) -> Array:
    if len(firsts) == length:
        return firsts
    is_first = np.zeros(length, np.intp)
    is_first[firsts[1:]] = 1
    return is_first.cumsum(out=is_first)


def _count_in_bins(scores: Array, low: Array, counts: Array) -> None:
    scores.sort()
    if len(scores) < len(low):
        np.add.at(counts, low.searchsorted(scores, "right") - 1, 1)
    else:
        counts[:] = run_lengths(scores.searchsorted(low), len(scores))
