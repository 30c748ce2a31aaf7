"""Bins for a tensor of scores, from how often each occurs, which beats sorting its rows."""

from dataclasses import replace
from typing import Any

import numpy as np

from streammetrics.counting.histogram.bins import Bins
from streammetrics.counting.histogram.cuts import Limits
from streammetrics.counting.sorting import sort_scores
from streammetrics.inputs.arrays import Array, all_below
from streammetrics.inputs.arrays.ops import ops, to_host

_BITS_OF_TWO = 1 << 30  # as a float32


def bins_of(
    scores: Any, positive: Any, earlier: Bins | None, limits: Limits
) -> tuple[Bins, bool] | None:
    """The bins, and whether they have taken in the earlier ones; or None for other scores."""
    if scores.itemsize == 2:
        return _of_16_bit_scores(scores, positive, limits), False
    if not _are_probabilities(scores):
        return None
    joins = earlier is not None and _holds_probabilities(earlier)
    return _of_probabilities(scores, positive, earlier if joins else None, limits), joins


def _of_16_bit_scores(scores: Any, positive: Any, limits: Limits) -> Bins:
    """16-bit scores have so few values that each can have a counter."""
    xp = ops(scores)
    patterns = xp.astype(scores.view(xp.int16), xp.int32).bitwise_and_(0xFFFF)
    cells, lanes = xp.add(positive, patterns, alpha=2), min(1 + (len(scores) >> 18), 128)
    # Threads queue up at a popular count, so neighbouring rows use different copies of it.
    neighbours = cells[: len(cells) // lanes * lanes].view(-1, lanes)
    neighbours += xp.arange(0, lanes << 17, 1 << 17)
    counts = cells.bincount(minlength=lanes << 17).view(lanes, -1).sum(0)
    cells = xp.flatnonzero(counts)
    values = to_host(xp.astype(cells >> 1, xp.int16).view(scores.dtype).float())
    values, order = sort_scores(None, values)
    outcomes, repeats = to_host(cells).take(order) % 2, to_host(counts[cells]).take(order)
    return _bins(values, outcomes, repeats, len(scores), limits)


def _are_probabilities(scores: Any) -> bool:
    """Whether they are float32 from 0 up to 2, whose bits leave room for an outcome."""
    xp = ops(scores)
    return scores.dtype == xp.float32 and all_below(scores.view(xp.int32), _BITS_OF_TWO)


def _holds_probabilities(bins: Bins) -> bool:
    """Whether one histogram could have been made of such scores, with plain counts."""
    is_plain = bins.tally.limbs.keys() == {0} and bins.n < 1 << 61
    if not is_plain or bins.low[0] < 0 or bins.high[-1] >= 2:
        return False
    return all(np.array_equal(edges.astype(np.float32), edges) for edges in (bins.low, bins.high))


def _of_probabilities(scores: Any, positive: Any, earlier: Bins | None, limits: Limits) -> Bins:
    """Earlier bins join the rows on their device, which spares the host a merge."""
    xp, rows = ops(scores), len(scores)
    keys = xp.add(positive, scores.view(xp.int32), alpha=2)
    if earlier is None:
        keys, repeats = keys.unique(return_counts=True)
    else:
        # A bin stands as its negatives and positives at its lowest score, and none at its highest.
        low, high = (x.astype(np.float32).view(np.int32) * 2 for x in (earlier.low, earlier.high))
        edges = xp.asarray(np.concatenate([low, low + 1, high]))
        totals = xp.asarray(earlier.tally.values()).view(-1, 2).T.ravel()
        keys, repeats = xp.concatenate([keys, edges]).unique(return_counts=True)
        extra = xp.concatenate([totals, totals.new_zeros(len(high))]) - 1
        repeats.index_add_(0, xp.searchsorted(keys, edges), extra)
        rows += earlier.n
    return _bins((keys >> 1).view(scores.dtype), keys.bitwise_and_(1), repeats, rows, limits)


def _bins(scores: Array, outcomes: Array, repeats: Array, rows: int, limits: Limits) -> Bins:
    bins = Bins.of_ordered(scores, np.array([0, len(scores)]), outcomes, None, limits, repeats)
    return replace(bins, rows=np.array([rows]))
