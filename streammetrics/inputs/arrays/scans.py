"""Quick passes over flat arrays and tensors."""

from typing import Any

import numpy as np

from streammetrics.inputs.arrays.convert import Array, is_tensor

# Rows per pass over a large batch: a few 8-byte temporaries of this length fit the L2 cache.
CHUNK = 1 << 15

_INT64, _UINT64 = np.dtype(np.int64), np.dtype(np.uint64)
# Read as unsigned, a negative value is huge, so one pass checks both ends of a range. uint64 is
# left out, because NumPy mixes it with other integers as float64.
_UNSIGNED = {
    np.dtype(code): np.dtype(f"u{np.dtype(code).itemsize}")
    for code in ("?", "i1", "i2", "i4", "i8", "u1", "u2", "u4")
}


def largest(array: Array) -> Any:
    """The maximum, or NaN if there is one. On small arrays this is far cheaper than max().

    An argmax first copies an array that is strided or read-only, so a large one of those is spared.
    """
    is_cheap = type(array) is np.ndarray and (array.flags.carray or array.size <= CHUNK)
    return array.item(array.argmax()) if is_cheap else array.max().item()


def smallest(array: Array) -> Any:
    """The minimum, or NaN if there is one."""
    is_cheap = type(array) is np.ndarray and (array.flags.carray or array.size <= CHUNK)
    return array.item(array.argmin()) if is_cheap else array.min().item()


def as_codes(array: Array, limit: int) -> Array | None:
    """A flat array of integers in 0..limit-1, in a form quick to count; None for any other."""
    unsigned = _UINT64 if array.dtype is _INT64 else _UNSIGNED.get(array.dtype)
    if unsigned is None:
        if not is_tensor(array) or not all_below(array, limit):
            return None
        tensor: Any = array  # a binary one is narrowed further by its caller
        return tensor.short() if tensor.itemsize > 2 and 2 < limit <= 1 << 15 else array
    if len(array) >= 2048 and array.itemsize > 2:
        return _narrowed(array, limit)
    view = array.view(unsigned)
    top = view.item(view.argmax())
    return array if top < limit and (top < 128 or all_below(array, limit)) else None


def _narrowed(integers: Array, limit: int) -> Array | None:
    """Checked and shrunk while in cache, so that a large batch is read from memory only once."""
    narrow = np.uint8 if limit <= 1 << 8 else np.uint16 if limit <= 1 << 16 else np.uint32
    if len(integers) <= CHUNK:
        codes = integers.astype(narrow)
        return codes if all_below(integers, limit) else None
    codes = np.empty(len(integers), narrow)
    for part in chunks(len(integers)):
        codes[part] = integers[part]
        if not all_below(integers[part], limit):
            return None
    return codes


def all_below(integers: Array, limit: int) -> bool:
    """Whether every value of an integer or boolean array is in 0..limit-1."""
    if not isinstance(integers, np.ndarray):
        least, most = integers.aminmax()
        return bool(least.item() >= 0 and most.item() < limit)
    if integers.itemsize <= 2 or integers.dtype not in _UNSIGNED:
        return bool(largest(integers) < limit and smallest(integers) >= 0)
    view = integers.view(_UNSIGNED[integers.dtype])
    return bool(view.item(view.argmax()) < limit)


def run_starts(ordered: Array) -> Array:
    """A mask of the values that differ from the one before."""
    first = np.empty(len(ordered), bool)
    first[:1] = True
    np.not_equal(ordered[1:], ordered[:-1], out=first[1:])
    return first


def run_lengths(starts: Array, length: int) -> Array:
    lengths = -starts
    lengths[:-1] += starts[1:]
    lengths[-1] += length
    return lengths


def distinct(integers: Array) -> Array:
    """np.unique, by sorting, which is faster than its hashing."""
    if not isinstance(integers, np.ndarray):
        return integers.unique()
    ordered = np.sort(integers)
    return ordered.compress(run_starts(ordered))


def chunks(length: int, size: int = CHUNK) -> list[slice]:
    """Slices that cover `length` rows, `size` at a time."""
    size = max(size, 1)
    return [slice(start, start + size) for start in range(0, length, size)]
