"""Short columns of data frames that hold plain numbers, as arrays, for the price of a view."""

from typing import Any

import numpy as np

from streammetrics.inputs.arrays.convert import library_of
from streammetrics.inputs.arrays.scans import CHUNK

_WHOLE = [f"{sign}Int{bits}" for sign in ("", "U") for bits in (8, 16, 32, 64)]
_POLARS_TYPES = {*_WHOLE, "Float32", "Float64", "Boolean"}
_ARROW_ARRAYS = {f"{name}Array" for name in (*_WHOLE, "Float", "Double")}


def as_plain_arrays(columns: tuple[Any, ...]) -> tuple[Any, ...]:
    """Arrays that mean just what the columns do; or (), if that needs a closer look.

    A column that may have missing values becomes something else, which no screen passes.
    """
    arrays, index = list[Any](), None
    for column in columns:
        kind, library = type(column).__name__, library_of(column)
        if type(column) is np.ndarray:
            arrays.append(column)
        elif not library or (kind != "Series" and kind not in _ARROW_ARRAYS) or len(column) > CHUNK:
            return ()
        elif library == "pandas" and (index is None or index.equals(column.index)):
            index = column.index
            arrays.append(_pandas_values(column))
        elif library == "polars" and type(column.dtype).__name__ in _POLARS_TYPES:
            arrays.append(None if column.null_count() else column.to_numpy())
        elif library == "pyarrow":
            arrays.append(None if column.null_count else column.to_numpy())
        else:
            return ()
    return tuple(arrays)


def _pandas_values(column: Any) -> Any:
    dtype = column.dtype
    plain = getattr(dtype, "numpy_dtype", dtype)  # of a type that may hold missing values
    if getattr(plain, "kind", "O") not in "iufb":
        return None
    values = column.values
    if plain is dtype:
        return values
    return None if np.count_nonzero(values.isna()) else values.to_numpy(plain)
