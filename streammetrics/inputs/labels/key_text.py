"""The one spelling of a group's key. Dates, periods and bands are text, which any state holds."""

from datetime import date, datetime
from typing import Any

import numpy as np

from streammetrics.inputs.arrays import is_missing, library_of
from streammetrics.inputs.labels.columns import Coded, Label, as_label, factorize


def without_loss(column: Any) -> Any:
    """A column of keys, in another form if its library's Python values would misstate them."""
    library = library_of(column)
    if library == "polars" and getattr(getattr(column, "dtype", None), "time_unit", "") == "ns":
        instants = column.to_numpy()  # in UTC, and with the nanoseconds that a datetime lacks
        if instants.dtype.kind == "M":
            coded, zoned = factorize(instants), column.dtype.time_zone is not None
            return Coded(coded.codes, [_time_text(each, zoned=zoned) for each in coded.values])
    if library == "pyarrow" and "extension<pandas." in str(getattr(column, "type", "")):
        return _as_pandas(column)
    return column


def _as_pandas(column: Any) -> Any:
    """Arrow holds pandas' periods as numbers, and its bands as pairs."""
    kind = getattr(column.type, "value_type", column.type)
    if kind is not column.type:  # categories
        column = column.combine_chunks() if hasattr(column, "combine_chunks") else column
        column = column.dictionary_decode()
    values = kind.to_pandas_dtype().__from_arrow__(column)
    if not column.null_count:
        return values
    objects = np.array(values, object)
    objects[np.asarray(column.is_null())] = None  # pandas would make up a band for a null
    return objects


def as_key(value: Any) -> Label | None:
    """The key that equal values share whatever their type, or None if this cannot be a key."""
    if type(value) is int or type(value) is str:
        return value
    if is_missing(value):
        return None
    if isinstance(value, datetime):
        return _datetime_text(value)
    if isinstance(value, date | np.datetime64):
        return _time_text(np.datetime64(value))
    if library_of(value) == "pandas":
        if type(value).__name__ == "Period":
            return str(value)
        if type(value).__name__ == "Interval":
            return _band_text(value)
    return as_label(value)


def _datetime_text(moment: datetime) -> str | None:
    offset = moment.utcoffset()
    if hasattr(moment, "to_datetime64"):  # pandas has nanoseconds, and gives them in UTC
        instant = moment.to_datetime64()
    else:
        instant = np.datetime64(moment.replace(tzinfo=None)) - np.timedelta64(offset or 0, "us")
    return _time_text(instant, zoned=offset is not None)


def _time_text(instant: np.datetime64, *, zoned: bool = False) -> str | None:
    if np.isnat(instant):
        return None
    if np.datetime_data(instant.dtype)[0] in ("Y", "M", "W", "D", "h", "m"):
        instant = instant.astype("datetime64[s]")
    spelled = str(instant)
    if "." in spelled:
        spelled = spelled.rstrip("0").removesuffix(".")
    return f"{spelled}Z" if zoned else spelled.removesuffix("T00:00:00")


def _band_text(band: Any) -> str | None:
    left, right = _edge_text(band.left), _edge_text(band.right)
    if left is None or right is None:
        return None
    return f"{'[' if band.closed_left else '('}{left}, {right}{']' if band.closed_right else ')'}"


def _edge_text(edge: Any) -> Label | None:
    key = as_key(edge)
    return repr(float(edge)) if key is None and isinstance(edge, float | np.floating) else key
