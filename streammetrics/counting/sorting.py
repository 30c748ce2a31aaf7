"""Sorting by two keys at once.

NumPy sorts plain integers several times faster than it finds an order. So the group, the top bits
of the value and the row's index are packed into one integer, and those are sorted.
"""

from collections.abc import Sequence

import numpy as np

from streammetrics.counting.runs import offsets, ranges
from streammetrics.counting.threads import side_by_side, threads_for
from streammetrics.inputs.arrays import Array, chunks, distinct, largest, run_starts, smallest

_INDEX_TYPES = (np.dtype(np.int32), np.dtype(np.int64))
_SIGN = np.uint64(1 << 63)


def sort_scores(groups: Array | None, scores: Array) -> tuple[Array, Array]:
    """The scores by group and then by value, and the order that gives them."""
    if not isinstance(scores, np.ndarray):
        ordered, order = scores.sort()
        if groups is None:
            return ordered, order
        by_group = groups[order].sort(stable=True).indices
        return ordered[by_group], order[by_group]
    keys = in_order(scores).astype(np.int64, copy=False).view(np.uint64)
    keys <<= np.uint64(64 - 8 * scores.itemsize)
    keys ^= _SIGN
    order = _order(groups, keys, 8 * scores.itemsize)
    return scores.take(order), order


def sort_lines(scores: Array, marks: Array) -> tuple[Array, Array] | None:
    """Each line of a table sorted, with its boolean marks; or None if that would be slow."""
    if not isinstance(scores, np.ndarray):
        ordered, order = scores.sort()
        return ordered, marks.gather(1, order)
    for step in (1, -1) if len(scores) == 1 else ():  # as ranked outputs and sorted files come
        line = scores[0, ::step]
        if _rises(line[:: len(line) // 64 + 1]) and _rises(line):
            return line[None], marks[:, ::step]
    if smallest(scores) < 0:
        return None
    # The sign bit is free, which leaves room for the mark.
    keys = scores.view(f"u{scores.itemsize}") << 1
    keys |= marks
    _sort_in_place(keys)
    marks = (keys.astype(np.uint8) & 1).view(bool)
    keys >>= 1
    return keys.view(scores.dtype), marks


def _sort_in_place(lines: Array) -> None:
    """A lone long line is parted at its median, so that two threads can sort it."""
    if len(lines) > 1 or threads_for(lines.size) == 1:
        lines.sort()
        return
    line, middle = lines[0], lines.size // 2
    line.partition(middle)
    list(side_by_side([line[:middle].sort, line[middle:].sort], lines.size))


def _rises(values: Array) -> bool:
    return not np.count_nonzero(values[1:] < values[:-1])


def in_order(floats: Array) -> Array:
    """Floats as integers that have their order: negative ones get their other bits flipped.

    Given those integers, it gives the bits of the floats.
    """
    bits = floats.view(f"i{floats.itemsize}")
    flips: Array = bits >> 8 * bits.itemsize - 1
    flips &= (1 << 8 * bits.itemsize - 1) - 1
    flips ^= bits
    return flips


def tied_runs(prefixes: Array, chosen: Array) -> tuple[Array, Array]:
    """The places in the runs of sorted prefixes that a mask points into, and their run numbers."""
    found = distinct(prefixes.take(np.flatnonzero(chosen)))
    first = prefixes.searchsorted(found)
    lengths = prefixes.searchsorted(found, "right") - first
    return ranges(first, lengths), np.arange(len(first)).repeat(lengths)


def order_of(integers: Array) -> Array:
    """A stable argsort of integers."""
    if not isinstance(integers, np.ndarray):
        return integers.argsort(stable=True)
    if len(integers) < 2048:
        return integers.argsort(kind="stable")
    low = smallest(integers)
    bits = (largest(integers) - low).bit_length()
    index_bits = len(integers).bit_length()
    if bits + index_bits <= 32:
        packed: Array = np.left_shift(integers - low, index_bits, dtype=np.uint32, casting="unsafe")
        packed |= np.arange(len(packed), dtype=np.uint32)
        packed.sort()
        packed &= (1 << index_bits) - 1
        return packed
    return _order(
        None,
        (integers.astype(np.int64, copy=False) - low).view(np.uint64) << np.uint64(64 - bits),
        bits,
    )


def _order(groups: Array | None, keys: Array, key_bits: int) -> Array:
    """The order by group and then by key, of which only the top `key_bits` are in use."""
    index_bits = len(keys).bit_length()
    group_bits = 0 if groups is None else max(int(largest(groups)).bit_length(), 1)
    room = 64 - group_bits - index_bits
    packed = keys >> np.uint64(64 - room)
    packed <<= np.uint64(index_bits)
    packed |= np.arange(len(keys), dtype=np.uint64)
    if groups is not None:
        packed |= groups.astype(np.uint64) << np.uint64(64 - group_bits)
    packed.sort()
    order: Array = (packed & np.uint64((1 << index_bits) - 1)).view(np.int64)
    if key_bits <= room:
        return order
    packed >>= np.uint64(index_bits)
    wrong = packed[1:] == packed[:-1]
    tied = np.flatnonzero(wrong)
    wrong[tied] = keys.take(order.take(tied)) > keys.take(order.take(tied + 1))
    places, runs = tied_runs(packed, wrong)
    if len(places):  # these differ only in bits that found no room
        rows = order.take(places)
        order[places] = rows.take(_order(runs, keys.take(rows) << np.uint64(room), key_bits - room))
    return order


def ranks(integers: Array) -> tuple[Array, Array]:
    """The distinct values as rising int64, and the place of each value among them."""
    if not isinstance(integers, np.ndarray):
        found: tuple[Array, Array] = integers.long().unique(return_inverse=True)
        return found
    values, (places,) = joint_ranks([integers])
    return values, places


def joint_ranks(columns: Sequence[Array]) -> tuple[Array, list[Array]]:
    """The same over several NumPy columns. A column that is its own places keeps its type."""
    filled = [column for column in columns if len(column)]
    if not filled:
        return np.empty(0, np.int64), list(columns)
    low = min(map(smallest, filled))
    span = max(map(largest, filled)) - low + 1
    if span <= 4 * sum(map(len, filled)) + 256:
        shifted = [
            x if not low and x.dtype in _INDEX_TYPES else x.astype(np.int64) - low for x in columns
        ]
        occurs = np.zeros(span, bool)
        for column in shifted:
            for part in chunks(len(column)):
                occurs[column[part]] = True
        values = np.flatnonzero(occurs) + low
        if len(values) == span:
            return values, shifted
        places = occurs.cumsum(dtype=np.int32 if span < 1 << 31 else np.int64) - 1
        return values, [places.take(column) for column in shifted]
    integers = np.concatenate(columns, dtype=np.int64)
    order = order_of(integers).astype(np.intp, copy=False)
    ordered, places = integers.take(order), integers
    first = run_starts(ordered)
    places[order] = first.cumsum() - 1
    return ordered.compress(first), np.split(
        places, offsets(np.array(list(map(len, columns))))[1:-1]
    )
