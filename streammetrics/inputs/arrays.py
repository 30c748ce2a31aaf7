"""Any supported array type as a NumPy array, without importing its library."""

from collections.abc import Callable
from decimal import Decimal
from functools import cache
from numbers import Real
from typing import Any, TypeAlias

import numpy as np
from numpy.typing import NDArray

Array: TypeAlias = NDArray[Any]

# Rows per pass over a large batch: a few 8-byte temporaries of this length fit the L2 cache.
CHUNK = 1 << 15

SCORE_TYPES = {np.dtype(np.float32), np.dtype(np.float64)}
_INT64, _UINT64 = np.dtype(np.int64), np.dtype(np.uint64)
# Read as unsigned, a negative value is huge, so one pass checks both ends of a range. uint64 is
# left out, because NumPy mixes it with other integers as float64.
_UNSIGNED = {
    np.dtype(code): np.dtype(f"u{np.dtype(code).itemsize}")
    for code in ("?", "i1", "i2", "i4", "i8", "u1", "u2", "u4")
}


def library_of(values: object) -> str:
    """The array library that a value's type, or a type that it extends, comes from; else ''."""
    kind: type = type(values)
    return _library_of_type(kind)


@cache
def _library_of_type(kind: type) -> str:
    for base in kind.__mro__:
        name = base.__module__.partition(".")[0]
        if name in ("numpy", "torch", "pandas", "polars", "pyarrow", "jax", "jaxlib"):
            return name
    return ""


def to_array(values: Any, name: str) -> Array:
    """`values` as an array, sharing memory where it can. Its values are not yet checked."""
    if type(values) is np.ndarray and values.dtype.kind in "fiub":
        return values
    kind: type = type(values)
    try:
        return _converter(kind)(values)
    except (ValueError, TypeError) as error:
        raise ValueError(f"{name} is not an array with one shape: {error}") from error


def is_tensor(values: Any) -> bool:
    kind: type = type(values)
    return _converter(kind) is from_tensor


@cache
def _converter(kind: type) -> Callable[[Any], Array]:
    if _library_of_type(kind) == "torch":
        return from_tensor
    if issubclass(kind, np.ma.MaskedArray if _library_of_type(kind) == "numpy" else ()):
        return lambda masked: np.where(masked.mask, np.array(None), masked.data)
    return _from_sequence if issubclass(kind, list | tuple) else _from_array_like


def from_tensor(tensor: Any) -> Array:
    try:
        array: Array = tensor.numpy(force=True)
    except TypeError:  # bfloat16 and float8 have no NumPy type; float32 holds them exactly
        array = tensor.detach().cpu().float().numpy()
    return array


def _from_sequence(values: Any) -> Array:
    if values and _holds_tensors(values):
        values = [to_array(item, "an item") for item in values]
    if values and isinstance(values[0], str):
        return np.array(values, dtype=object)
    array = _from_array_like(values)
    # Left to itself NumPy turns [3, "a"] into text and rounds [2**53 + 1, 1.0].
    kind = array.dtype.kind
    if kind in "US" or (kind == "f" and array.size and abs(array).max() >= 2.0**53):
        return np.array(values, dtype=object)
    return array


def _holds_tensors(values: Any) -> bool:
    while isinstance(values, list | tuple) and values:
        values = values[0]
    return library_of(values) == "torch"


def _from_array_like(values: Any) -> Array:
    array = np.asarray(values)
    if array.dtype.kind == "O" and array.ndim == 1 and len(array):
        return _stack_nested(array)
    if array.dtype.kind == "V" and array.dtype.names is None:  # JAX's bfloat16 and float8
        return array.astype(np.float32)
    return array


def _stack_nested(column: Array) -> Array:
    """A column of lists as a table, where a missing list is a row of missing values."""
    first = next((item for item in column if not is_missing(item)), None)
    if not isinstance(first, list | tuple | np.ndarray):
        return column
    blank = np.full(np.shape(first), np.nan)
    return _from_sequence([blank if is_missing(item) else item for item in column])


def is_missing(item: Any) -> bool:
    if isinstance(item, float | np.floating):
        return bool(item != item)
    return item is None or type(item).__name__ in ("NAType", "NaTType")


def as_numbers(array: Array) -> Array:
    """A real-valued array that float64 holds exactly or has rounded; NaN for each non-number."""
    if array.dtype in SCORE_TYPES:
        return array
    kind, size = array.dtype.kind, array.dtype.itemsize
    if kind in "fiub":
        return array.astype(np.float32 if size <= 2 else np.float64)
    if kind != "O":
        return np.full(array.shape, np.nan)
    numbers = [_as_number(item) for item in array.ravel().tolist()]
    return np.array(numbers, dtype=np.float64).reshape(array.shape)


def _as_number(item: Any) -> float:
    try:
        return float(item) if isinstance(item, float | int | Real | Decimal | np.bool_) else np.nan
    except OverflowError:
        return np.nan


def largest(array: Array) -> Any:
    """The maximum, or NaN if there is one. On small arrays this is far cheaper than max()."""
    return array.item(array.argmax()) if array.flags.c_contiguous else array.max().item()


def smallest(array: Array) -> Any:
    """The minimum, or NaN if there is one."""
    return array.item(array.argmin()) if array.flags.c_contiguous else array.min().item()


def as_codes(array: Array, limit: int) -> Array | None:
    """A flat array of integers in 0..limit-1, in a form quick to count; None for any other."""
    unsigned = _UINT64 if array.dtype is _INT64 else _UNSIGNED.get(array.dtype)
    if unsigned is None:
        return None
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
    lengths = np.empty(len(starts), np.int64)
    lengths[-1] = length - starts[-1]
    np.subtract(starts[1:], starts[:-1], out=lengths[:-1])
    return lengths


def distinct(integers: Array) -> Array:
    """np.unique, by sorting, which is faster than its hashing."""
    ordered = np.sort(integers)
    return ordered.compress(run_starts(ordered))


def chunks(length: int, size: int = CHUNK) -> list[slice]:
    """Slices that cover `length` rows, `size` at a time."""
    size = max(size, 1)
    return [slice(start, start + size) for start in range(0, length, size)]
