"""Sorting by two keys at once.

NumPy sorts plain integers several times faster than it finds an order. So the group, the top bits
of the value and the row's index are packed into one integer, and those are sorted.
"""

import numpy as np

from streammetrics.counting.runs import ranges
from streammetrics.inputs.arrays import Array, distinct, largest, run_starts, smallest
from streammetrics.inputs.ops import ops

_SIGN = np.uint64(1 << 63)


def sort_scores(groups: Array | None, scores: Array) -> tuple[Array, Array]:
    """The scores by group and then by value, and the order that gives them."""
    if not isinstance(scores, np.ndarray):
        ordered, order = scores.sort()
        if groups is None:
            return ordered, order
        by_group = groups[order].sort(stable=True).indices
        return ordered[by_group], order[by_group]
    bits = scores.view(f"i{scores.itemsize}")
    # Flipping the other bits of negative floats makes them order as integers do.
    keys = bits ^ ((bits >> 8 * scores.itemsize - 1) & np.iinfo(bits.dtype).max)
    keys = keys.astype(np.int64, copy=False).view(np.uint64)
    keys <<= np.uint64(64 - 8 * scores.itemsize)
    keys ^= _SIGN
    order = _order(groups, keys, 8 * scores.itemsize)
    return scores.take(order), order


def order_of(integers: Array) -> Array:
    """A stable argsort of integers."""
    if not isinstance(integers, np.ndarray):
        return integers.argsort(stable=True)
    if len(integers) < 2048 or integers.itemsize == 1:  # NumPy sorts bytes by radix
        return integers.argsort(kind="stable")
    integers = integers.astype(np.int64, copy=False)
    low = smallest(integers)
    bits = (largest(integers) - low).bit_length()
    if bits <= 8:
        return order_of((integers - low).astype(np.uint8))
    return _order(None, (integers - low).view(np.uint64) << np.uint64(64 - bits), bits)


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
    tied = np.flatnonzero(packed[1:] == packed[:-1])
    wrong = tied.compress(keys.take(order.take(tied)) > keys.take(order.take(tied + 1)))
    if len(wrong):  # these runs differ only in bits that found no room
        prefixes = distinct(packed.take(wrong))
        first = packed.searchsorted(prefixes)
        lengths = packed.searchsorted(prefixes, "right") - first
        places = ranges(first, lengths)
        rows, runs = order.take(places), np.arange(len(first)).repeat(lengths)
        order[places] = rows.take(_order(runs, keys.take(rows) << np.uint64(room), key_bits - room))
    return order


def ranks(integers: Array) -> tuple[Array, Array]:
    """The distinct int64 values, rising, and the place of each value among them."""
    if not isinstance(integers, np.ndarray):
        found: tuple[Array, Array] = ops(integers).unique(integers, return_inverse=True)
        return found
    if not len(integers):
        return integers, integers
    low = smallest(integers)
    span = largest(integers) - low + 1
    if span <= 4 * len(integers) + 256:
        shifted = integers - low if low else integers
        occurs = np.zeros(span, bool)
        occurs[shifted] = True
        values = np.flatnonzero(occurs)
        return values + low, shifted if len(values) == span else (occurs.cumsum() - 1).take(shifted)
    order = order_of(integers)
    ordered = integers.take(order)
    first = run_starts(ordered)
    places = np.empty_like(order)
    places[order] = first.cumsum() - 1
    return ordered.compress(first), places
