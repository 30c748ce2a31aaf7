"""Any supported array type as a NumPy array, without importing its library."""

import sys
from collections.abc import Callable, Iterable
from decimal import Decimal
from functools import cache
from itertools import chain
from numbers import Real
from typing import TYPE_CHECKING, Any, TypeAlias

import numpy as np

if TYPE_CHECKING:
    from numpy.typing import NDArray

    Array: TypeAlias = NDArray[Any]
else:
    Array = np.ndarray  # which help() shows in a word

EXACT_INTEGERS = 2.0**53  # float64 holds every integer below this
SCORE_TYPES = {np.dtype(np.float32), np.dtype(np.float64)}
_MOST_WIDENED = 1 << 24  # 16-bit floats; more of them are widened in blocks, if NumPy can hold them


def library_of(values: object) -> str:
    """The array library that a value's type, or a type that it extends, comes from; else ''."""
    kind: type = type(values)
    return _library_of_type(kind)


@cache
def _library_of_type(kind: type) -> str:
    for base in kind.__mro__:
        name = base.__module__.partition(".")[0]
        if name in ("numpy", "torch", "pandas", "polars", "pyarrow", "jax", "jaxlib", "scipy"):
            return name
    return ""


class _UnreadableError(ValueError):
    """An object has no values that an array could hold."""


def to_array(values: Any, name: str) -> Array:
    """`values` as an array, sharing memory where it can. Its values are not yet checked."""
    if type(values) is np.ndarray and values.dtype.kind in "fiub":
        return values
    kind: type = type(values)
    try:
        return _converter(kind)(values)
    except _UnreadableError as error:
        raise ValueError(f"{name} cannot be read: {error}") from None
    except (ValueError, TypeError) as error:
        raise ValueError(f"{name} is not an array with one shape: {error}") from error


def in_place(values: Any, name: str) -> Array:
    """As `to_array`, but a tensor stays one, as those still in a batch are on a device."""
    return (
        values if type(values) is not np.ndarray and is_tensor(values) else to_array(values, name)
    )


def is_tensor(values: Any) -> bool:
    kind: type = type(values)
    return _converter(kind) is from_tensor


def is_frame_or_series(values: Any) -> bool:
    kind: type = type(values)
    return _is_frame_or_series(kind)


@cache
def _is_frame_or_series(kind: type) -> bool:
    return _library_of_type(kind) in ("pandas", "polars", "pyarrow") or hasattr(kind, "columns")


def is_lazy_frame(values: Any) -> bool:
    return hasattr(type(values), "collect")


def is_jax_array(values: Any) -> bool:
    """Whether it is a dense JAX array that has values, unlike a tracer."""
    kind: type = type(values)
    return _library_of_type(kind) in ("jax", "jaxlib") and _converter(kind) is _from_array_like


@cache
def _converter(kind: type) -> Callable[[Any], Array]:
    library = _library_of_type(kind)
    if library == "torch":
        return from_tensor
    if "numpy.ma" in sys.modules and issubclass(kind, np.ma.MaskedArray):  # it is slow to import
        return _from_masked
    if library == "jax" and issubclass(kind, sys.modules["jax"].core.Tracer):
        return _refuse_tracer
    if library in ("scipy", "jax") and hasattr(kind, "todense"):
        return lambda sparse: _from_array_like(sparse.todense())
    if library == "pyarrow":
        return _from_arrow
    if library in ("pandas", "polars"):
        return _from_frame_or_series
    return _from_sequence if issubclass(kind, list | tuple) else _from_array_like


def from_tensor(tensor: Any) -> Array:
    try:
        if tensor.itemsize == 2 and tensor.is_floating_point() and tensor.numel() <= _MOST_WIDENED:
            tensor = tensor.detach().cpu().float()  # NumPy is slow at float16, and lacks bfloat16
        array: Array = tensor.numpy(force=True)
    except (TypeError, RuntimeError):
        return _from_unusual_tensor(tensor)
    return array


def _from_unusual_tensor(tensor: Any) -> Array:
    if hasattr(tensor, "get_mask"):
        data, present = from_tensor(tensor.get_data()), from_tensor(tensor.get_mask())
        return _from_masked(np.ma.array(data, mask=~present))
    if tensor.is_nested:
        raise _UnreadableError("a nested tensor has rows of many lengths; join them with torch.cat")
    tensor = tensor.detach().cpu()
    tensor = tensor.dequantize() if tensor.is_quantized else tensor.to_dense()
    # bfloat16 and float8 have no NumPy type; float32 holds them exactly.
    narrow = tensor.is_floating_point() and tensor.element_size() < 4
    array: Array = (tensor.float() if narrow else tensor).numpy()
    return array


def _from_masked(masked: Any) -> Array:
    """A masked entry is a missing value."""
    data = _from_array_like(masked.data)
    return np.where(masked.mask, np.array(None), data) if masked.mask.any() else data


def _refuse_tracer(tracer: Any) -> Array:
    raise _UnreadableError(
        "a JAX tracer has no values yet; return the arrays from the function under jit, vmap "
        "or grad, and call update outside it"
    )


def _from_arrow(values: Any) -> Array:
    if hasattr(values, "column_names"):
        columns = [_from_arrow(column) for column in values.columns]
        mixed = len({column.dtype for column in columns}) > 1
        table = np.stack(columns, axis=1)
        if mixed and _may_be_rounded(table):
            return np.stack(columns, axis=1, dtype=object)
        return table
    pyarrow = sys.modules["pyarrow"]
    if isinstance(values, pyarrow.Scalar):
        return _from_array_like(values.as_py())
    if not hasattr(values, "null_count"):
        return _from_array_like(values)
    if pyarrow.types.is_dictionary(values.type):
        # Converted as they are, chunks give some value of the dictionary for each null.
        values = values.cast(values.type.value_type)
    array = _from_array_like(values)
    if not pyarrow.types.is_floating(values.type) and _may_be_rounded(array):
        return _from_sequence(values.to_pylist())
    return array


def _from_frame_or_series(values: Any) -> Array:
    if is_lazy_frame(values):
        raise _UnreadableError("a lazy frame has no values yet; call collect()")
    own = values.dtype if hasattr(type(values), "dtype") else None
    if isinstance(own, np.dtype) and own.kind in "fiub":  # a pandas column that is an array already
        return np.asarray(values.values)
    dtype = str(own).lower()
    if dtype.endswith("int128"):  # NumPy has no such type
        return _from_sequence(values.to_list())
    array = _from_array_like(values)
    if "float" in dtype or not _may_be_rounded(array):
        return array
    if library_of(values) == "pandas":
        return _from_array_like(values.astype(object))
    return _from_sequence(values.rows() if hasattr(values, "rows") else values.to_list())


def _may_be_rounded(array: Array) -> bool:
    """Whether floats, made to hold integers beside nulls or fractions, may have changed them."""
    if array.dtype != np.float64:
        return False
    large = abs(array) >= EXACT_INTEGERS
    return bool(large.any() and np.isfinite(array[large]).any())


def _from_sequence(values: Any) -> Array:
    if _holds_foreign_arrays(values):
        values = [to_array(item, "an item") for item in values]
        values = [item[()] if item.ndim == 0 else item for item in values]
    if values and isinstance(values[0], str):
        return np.array(values, dtype=object)
    array = _from_array_like(values)
    # Left to itself NumPy turns [3, "a"] into text and rounds [2**53 + 1, 1.0].
    if array.dtype.kind in "US" or _may_be_rounded(array):
        return np.array(values, dtype=object)
    return array


def _holds_foreign_arrays(values: Any) -> bool:
    """Whether nested lists hold something that NumPy would misread, such as a masked array."""
    kinds = set(map(type, values))
    while kinds and all(issubclass(kind, list | tuple) for kind in kinds):
        values = list(chain.from_iterable(values))
        kinds = set(map(type, values))
    return any(_converter(kind) not in (_from_array_like, _from_sequence) for kind in kinds)


def _from_array_like(values: Any) -> Array:
    array = np.asarray(values)
    if array.dtype.kind == "O" and array.ndim == 1 and len(array):
        return _stack_nested(array)
    if array.dtype.kind == "O" and array.ndim == 0 and _is_opaque_collection(array.item()):
        raise _UnreadableError(f"a {type(values).__name__} is not an array; pass a list or array")
    if array.dtype.kind == "V" and array.dtype.names is None:  # JAX's bfloat16 and float8
        return array.astype(np.float32)
    return array


def _is_opaque_collection(item: Any) -> bool:
    """NumPy takes a generator, set or dict for a single value."""
    return isinstance(item, Iterable) and not isinstance(item, str | bytes)


def _stack_nested(column: Array) -> Array:
    """A column of lists as a table, where a missing list is a row of missing values."""
    first = next((item for item in column if not is_missing(item)), None)
    if not isinstance(first, list | tuple | np.ndarray):
        return column
    blank = np.full(np.shape(first), np.nan)
    return _from_sequence([blank if is_missing(item) else item for item in column])


def is_missing(item: Any) -> bool:
    if isinstance(item, float | np.floating | np.datetime64):
        return bool(item != item)
    return item is None or type(item).__name__ in ("NAType", "NaTType")


def as_numbers(array: Array) -> Array:
    """A real-valued array that float64 holds exactly or has rounded; NaN for each non-number."""
    if array.dtype in SCORE_TYPES:
        return array
    if not isinstance(array, np.ndarray):
        return array if array.is_floating_point() else array.double()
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
