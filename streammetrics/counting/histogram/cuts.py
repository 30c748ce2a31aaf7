"""Where sorted scores are cut into bins.

A histogram keeps the cuts above its level, which is the lowest that leaves at most `max_bins`
bins. It also keeps each cut that has fewer than `reach` higher cuts between itself and an *end*:
the lowest score, the highest, or either side of a `focus`. That keeps bins fine wherever scores
saturate. More rows can only add higher cuts, so a dropped cut never returns.
"""

from math import isqrt
from typing import Any, NamedTuple

import numpy as np

from streammetrics.counting.histogram.levels import (
    LEVELS_PER_HEIGHT,
    TOP_LEVEL,
    cuts_from,
    gaps,
    rare_cuts_from,
)
from streammetrics.counting.runs import lengths_of, offsets, ranges, run_sums
from streammetrics.inputs.arrays import Array, distinct
from streammetrics.inputs.arrays.ops import ops, to_host

_SAMPLED_FROM = 1 << 16  # scores
_LEAST_STEP = 6  # for a look at every so many scores to save time
_TABLE_CELLS = 1 << 17
_GAP_BITS = TOP_LEVEL.bit_length()


class Limits(NamedTuple):
    """What bounds the bins. Each array has an entry for every histogram."""

    max_bins: Array
    levels: Array  # the lowest allowed
    reach: Array
    focus: tuple[float, ...]


def bin_starts(scores: Array, starts: Array, limits: Limits) -> tuple[Array, Array]:
    """Where each bin starts, and each histogram's level.

    Histogram i has the sorted scores from `starts[i]` up to `starts[i + 1]`.
    """
    xp, lengths = ops(scores), lengths_of(starts)
    firsts = xp.asarray(starts[:-1].compress(lengths > 0))
    guess = _guess_height(scores, lengths, limits.max_bins)
    if not guess and not limits.levels.any():  # perhaps every distinct score has room
        differs = xp.empty(len(scores), xp.bool)
        differs[1:] = scores[1:] != scores[:-1]
        differs[firsts] = True
        if (lengths <= limits.max_bins).all() or xp.count_nonzero(differs) <= limits.max_bins.min():
            return xp.flatnonzero(differs), limits.levels
    # Low cuts are many and rarely kept, so skip those below a guessed height. That is exact if
    # the levels end above the guess.
    used = lengths > 0
    floor = max(int(limits.levels[used].min()) // LEVELS_PER_HEIGHT, 1)
    step = isqrt(len(scores) // (2 * int(limits.max_bins[0]))) if len(lengths) == 1 else 0
    for height in (guess, floor) if guess > floor else (floor,):
        if step >= _LEAST_STEP and height >= guess > 0:
            cuts, found = rare_cuts_from(scores, height, step)
        else:
            cuts, found = cuts_from(scores, height)
        cuts, found, counts = _inside_histograms(cuts, found, starts)
        levels = np.maximum(limits.levels, _kth_largest(found, counts, limits.max_bins))
        if levels[used].min() >= height * LEVELS_PER_HEIGHT:
            break
    own_level = xp.repeat(xp.asarray(levels), xp.asarray(counts)) if len(levels) > 1 else levels[0]
    kept = [firsts, xp.compress(found > own_level, cuts)]
    coarse = np.flatnonzero((levels > 0) & (limits.reach > 0) & used)
    if len(coarse):
        higher = xp.compress(found > (own_level | LEVELS_PER_HEIGHT - 1), cuts)
        kept.append(_cuts_near_ends(scores, starts, coarse, to_host(higher), limits))
    every = xp.concatenate(kept)
    if 4 * len(every) < len(scores):
        return distinct(every), levels
    is_kept = xp.zeros(len(scores), xp.bool)  # with so many, marking beats sorting
    is_kept[every] = True
    return xp.flatnonzero(is_kept), levels


def _guess_height(scores: Array, lengths: Array, max_bins: Array) -> int:
    """From a sample of neighbours, the height that leaves half as many bins again as fit."""
    if len(scores) < _SAMPLED_FROM or (lengths < 2 * max_bins).any():
        return 0
    step = len(scores) // 2048 | 1
    sample = np.sort(gaps(to_host(scores[:-1:step]), to_host(scores[1::step])))
    wanted = 3 * int(max_bins.sum()) // (2 * step) + 8
    return int(sample[-min(wanted, len(sample))]) // LEVELS_PER_HEIGHT


def _inside_histograms(cuts: Array, found: Array, starts: Array) -> tuple[Array, Array, Array]:
    """The cuts and gaps less those between two histograms, and how many each histogram has."""
    if len(starts) == 2:
        return cuts, found, np.array([len(cuts)])
    xp = ops(cuts)
    edges = xp.asarray(starts)
    before, after = xp.searchsorted(cuts, edges), xp.searchsorted(cuts, edges, "right")
    inside = xp.ones(len(cuts), xp.bool)
    inside[xp.compress(after > before, before)] = False
    counts = to_host(before[1:] - after[:-1]).clip(0)
    return xp.compress(inside, cuts), xp.compress(inside, found), counts


def _kth_largest(found: Array, counts: Array, k: Array) -> Array:
    """The kth largest of each histogram's gaps; 0 if it has fewer than k."""
    xp, enough = ops(found), counts >= k
    levels = np.zeros(len(counts), np.int32)
    if enough.any():
        if len(counts) > 1:
            narrow = np.int32 if len(counts) < 1 << 31 - _GAP_BITS else np.int64
            owners: Array = (np.arange(len(counts)) << _GAP_BITS).astype(narrow)
            found = xp.repeat(xp.asarray(owners), xp.asarray(counts)) | found
        places = xp.asarray((counts.cumsum() - k).compress(enough))
        levels[enough] = to_host(xp.sort(found).take(places)) & (1 << _GAP_BITS) - 1
    return levels


def _cuts_near_ends(
    scores: Array, starts: Array, histograms: Array, higher: Array, limits: Limits
) -> Array:
    """The cuts that the ends keep. `higher` has the cuts above every height that a level drops."""
    xp = ops(scores)
    # Cut i lies just before score i. From each end, a walk goes up or down the cuts.
    first, stop = starts[histograms] + 1, starts[histograms + 1]
    splits = [_first_cut_above(scores, starts, histograms, score) for score in limits.focus]
    ends = len(splits) + 1
    up_from, down_from = np.concatenate([first, *splits]), np.concatenate([stop, *splits])
    first, stop, reach = (np.tile(x, ends) for x in (first, stop, limits.reach[histograms]))
    # No walk needs to pass `reach` of the higher cuts.
    marks = np.concatenate([[0], higher, [len(scores)]])
    ups = (
        np.minimum(marks.take(marks.searchsorted(up_from) + reach - 1, mode="clip"), stop) - up_from
    )
    behind = marks.take(marks.searchsorted(down_from) - reach, mode="clip")
    downs = down_from - np.maximum(behind + 1, first)
    lengths = np.concatenate([ups, downs]).clip(0)
    # Counting up from a negative index walks down.
    origins = np.concatenate([up_from, 1 - down_from])
    cuts: Any = abs(ranges(xp.asarray(origins), xp.asarray(lengths)))
    lower, upper = scores.take(cuts - 1), scores.take(cuts)
    real: Any = xp.flatnonzero(lower != upper)
    gap = gaps(to_host(lower.take(real)), to_host(upper.take(real)))
    heights, walks = (
        (gap // LEVELS_PER_HEIGHT).astype(np.int8),
        to_host(real).searchsorted(offsets(lengths)),
    )
    kept = _within_reach(heights, walks[:-1], walks[1:], np.tile(reach, 2))
    near_ends: Array = cuts.take(real.take(xp.asarray(kept)))
    return near_ends


def _first_cut_above(scores: Array, starts: Array, histograms: Array, focus: float) -> Array:
    xp, used = ops(scores), np.flatnonzero(lengths_of(starts))
    below = np.zeros(len(starts) - 1, np.int64)
    wide = xp.astype(scores, xp.float64, copy=False)
    below[used] = to_host(run_sums(wide < focus, xp.asarray(starts[used])))
    first, stop = starts[histograms] + 1, starts[histograms + 1]
    cuts = (first - 1 + below[histograms]).clip(first, stop)
    lower, upper = (to_host(wide.take(xp.asarray(x))) for x in (cuts - 1, cuts.clip(max=stop - 1)))
    # The cut that spans the focus is below it if the focus is on the upper score's side.
    spans = (lower < focus) & (focus <= upper)
    heights = [gaps(x, upper) // LEVELS_PER_HEIGHT for x in (np.full(len(cuts), focus), lower)]
    above: Array = cuts + (spans & (heights[0] < heights[1]))
    return above


def _within_reach(heights: Array, begin: Array, end: Array, reach: Array) -> Array:
    """The places that have fewer than `reach` greater heights before them in their walk."""
    places, kept = np.arange(len(heights)), []
    todo = np.flatnonzero(np.bincount(heights)).astype(np.int8)
    # From the top, each height shortens the walks, until what is left fits one table.
    while len(heights) * len(todo) > _TABLE_CELLS:
        height, todo = todo[-1], todo[:-1]
        greater = np.append(np.flatnonzero(heights > height), len(heights))
        end = np.minimum(end, greater.take(greater.searchsorted(begin) + reach - 1, mode="clip"))
        equal = np.flatnonzero(heights == height)
        first = equal.searchsorted(begin)
        kept.append(places.take(equal.take(ranges(first, equal.searchsorted(end) - first))))
        if 4 * (end - begin).sum() < 3 * len(heights):
            left, walks = ranges(begin, end - begin), offsets(end - begin)
            heights, places = heights.take(left), places.take(left)
            begin, end = walks[:-1], walks[1:]
    if len(todo):
        greater_before = np.zeros((len(todo), len(heights) + 1), np.int32)
        (heights > todo[:, None]).cumsum(1, out=greater_before[:, 1:])
        left, lengths = ranges(begin, end - begin), end - begin
        line = todo.searchsorted(heights.take(left)).clip(max=len(todo) - 1)
        passed = greater_before[line, left] - greater_before[line, begin.repeat(lengths)]
        kept.append(places.take(left.compress(passed < reach.repeat(lengths))))
    return np.concatenate([places[:0], *kept])
