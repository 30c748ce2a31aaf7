"""The rows of a tensor as its distinct pairs of score and outcome, which beats sorting them."""

from typing import Any

import numpy as np

from streammetrics.counting.sorting import sort_scores
from streammetrics.inputs.arrays import Array, all_below
from streammetrics.inputs.arrays.ops import ops, to_host

_BITS_OF_TWO = 1 << 30  # as a float32


def distinct_rows(scores: Any, positive: Any) -> tuple[Array, Array, Array] | None:
    """The scores in order, their outcomes, and how many rows have each pair; or None."""
    if isinstance(scores, np.ndarray) or scores.itemsize == 8 or len(scores) >= 1 << 31:
        return None
    if scores.itemsize == 2:
        return _by_counting(scores, positive)
    xp = ops(scores)
    if not all_below(bits := scores.view(xp.int32), _BITS_OF_TWO):
        return None
    # Probabilities leave a bit free for the outcome, and a sort of bare keys moves fewer bytes.
    keys, repeats = xp.add(positive, bits, alpha=2).unique(return_counts=True)
    return (keys >> 1).view(scores.dtype), keys.bitwise_and_(1), xp.astype(repeats, xp.int32)


def _by_counting(scores: Any, positive: Any) -> tuple[Array, Array, Array]:
    """16-bit scores have so few values that each can have a counter. The answer is on the host."""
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
    return values, to_host(cells).take(order) % 2, to_host(counts[cells]).take(order)
