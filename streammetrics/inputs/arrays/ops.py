"""One spelling for NumPy arrays and PyTorch tensors, so that counting is written once.

Code that serves both asks for `xp = ops(array)` and calls NumPy's functions on it.
"""

from functools import cache
from typing import Any

import numpy as np

from streammetrics.inputs.arrays import CHUNK, Array, from_tensor

# A device wants few, long passes. A float64 temporary of this length takes 128 MB.
DEVICE_CHUNK = 1 << 24


def ops(array: Any) -> Any:
    """NumPy, or its spellings for tensors on the device of `array`."""
    return np if isinstance(array, np.ndarray) else device_ops(array.device)


@cache
def device_ops(device: Any) -> Any:
    from streammetrics.inputs.arrays.torch_ops import TorchOps

    return TorchOps(device)


def to_host(array: Any) -> Array:
    return array if isinstance(array, np.ndarray) else from_tensor(array)


def pass_length(array: Any) -> int:
    """How many values to work on at a time."""
    return CHUNK if isinstance(array, np.ndarray) else DEVICE_CHUNK


def beside(array: Any, other: Any) -> Array:
    """`array` where `other` is: on the host, or on its device."""
    return to_host(array) if isinstance(other, np.ndarray) else ops(other).asarray(array)


def lookup(table: Array, codes: Array) -> Array:
    """`table[codes]`, for a table on the host and codes anywhere."""
    if isinstance(codes, np.ndarray):
        return table.take(codes)
    return ops(codes).asarray(table).take(codes.long())


def equals(column: Any, number: int) -> Array:
    """Which values are `number`, even if it is past the range of their type."""
    xp = ops(column)
    column = column.view(xp.uint8) if column.dtype == xp.bool else column
    limits = None if xp is np or column.is_floating_point() else xp.iinfo(column.dtype)
    wraps = limits is not None and not limits.min <= number <= limits.max  # in PyTorch
    same: Array = xp.zeros_like(column, dtype=xp.bool) if wraps else column == number
    return same


def scaled(indices: Array, factor: int) -> Array:
    """Their products with a factor, as int64 whatever their own type."""
    wide: Array = ops(indices).astype(indices, ops(indices).int64)
    wide *= factor
    return wide
