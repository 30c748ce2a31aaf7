"""Flat arrays that hold many short lists end to end, each marked by where it starts."""

from collections.abc import Iterable, Iterator
from typing import Any

import numpy as np

from streammetrics.inputs.arrays import Array
from streammetrics.inputs.arrays.ops import ops

_INT64_ROOM = 1 << 62


def offsets(lengths: Array) -> Array:
    """Where each run starts, and where the last one ends."""
    starts = np.zeros(len(lengths) + 1, np.int64)
    lengths.cumsum(out=starts[1:])
    return starts


def lengths_of(starts: Array) -> Array:
    lengths: Array = starts[1:] - starts[:-1]
    return lengths


def ranges(first: Array, lengths: Array) -> Array:
    """The indices `first[i]`, `first[i] + 1`, ... of each run in turn."""
    xp = ops(first)
    shifts = xp.repeat(first - lengths.cumsum(0) + lengths, lengths)
    indices: Array = shifts + xp.arange(len(shifts))
    return indices


def run_sums(values: Array, starts: Array) -> Array:
    """The sum of a mask, or of int64 counts, from each start, the first being 0, to the next."""
    xp = ops(values)
    if values.dtype == xp.int64:
        running = values.cumsum(0)
    else:
        running = xp.astype(values, xp.int32 if len(values) < 1 << 31 else xp.int64)
        xp.cumsum(running, 0, out=running)
    sums: Array = xp.concatenate([running.take(starts[1:] - 1), running[-1:]])
    sums[1:] = sums[1:] - sums[:-1]
    return sums


def blocks(starts: Array, size: int) -> Iterator[tuple[int, int]]:
    """Spans of runs that hold at most `size` values together; a longer run stands alone."""
    first, runs = 0, len(starts) - 1
    while first < runs:
        last = max(int(starts.searchsorted(starts[first] + size, "right")) - 1, first + 1)
        yield first, last
        first = last


def summed_counts(size: int, parts: Iterable[tuple[Array | slice, Array]]) -> Array:
    """Each part's counts added at its targets. Past int64 they become Python integers."""
    parts = list(parts)
    total = sum([int(counts.item() if len(counts) == 1 else counts.sum()) for _, counts in parts])
    dtype: Any = np.int64 if total < _INT64_ROOM else object
    if size == 1:
        return np.array([total], dtype)
    totals = np.zeros(size, dtype)
    for targets, counts in parts:
        if isinstance(targets, slice):
            totals[targets] += counts.astype(dtype, copy=False)
        else:
            np.add.at(totals, targets, counts.astype(dtype, copy=False))
    return totals
