"""A column of sequences from any library, as all their items end to end and the length of each."""

from collections.abc import Iterable, Mapping, Set
from functools import reduce
from operator import iconcat
from typing import Any

import numpy as np

from streammetrics.inputs.arrays import Array, is_missing, library_of, to_array
from streammetrics.inputs.errors import BadValueError, ShapeError
from streammetrics.inputs.labels.columns import Coded, to_coded_or_array

MISSING = -1  # the length of a sequence that is null
ONE_SEQUENCE = "each row must be a sequence; to pass a single one, put it in a list"
_PLAIN = {list, tuple}
_FEW_FOR_POLARS = 300  # sequences; its queries take longer to start than these take as lists


def unnested(column: Any, name: str) -> tuple[Any, Array] | None:
    """The items, as a list, an array or codes, and the lengths. None for a padded array."""
    if type(column) in _PLAIN:
        return _from_lists(column, name)
    library = library_of(column)
    if library == "pandas" and column.ndim == 1:
        column = getattr(column, "values", column)
        if hasattr(column.dtype, "pyarrow_dtype"):
            column, library = column.__arrow_array__(), "pyarrow"
    if library == "pyarrow" and hasattr(column, "null_count"):
        return _from_arrow(column, name)
    if library == "polars" and hasattr(column, "to_list"):
        return _from_polars(column, name)
    if library in ("numpy", "pandas") and column.ndim == 1 and column.dtype == object:
        return _from_lists(column.tolist(), name)
    is_array = library or hasattr(column, "shape")
    return _from_lists(list(column), name) if not is_array and _is_sequence(column) else None


def _is_sequence(value: Any) -> bool:
    ordered = isinstance(value, Iterable) and not isinstance(value, str | bytes | Mapping | Set)
    return ordered and hasattr(value, "__len__") and getattr(value, "ndim", 1) > 0


def _from_lists(rows: Any, name: str) -> tuple[Any, Array]:
    kinds = set(map(type, rows))
    if kinds <= _PLAIN:
        return reduce(iconcat, rows, []), np.fromiter(map(len, rows), np.intp, len(rows))
    if kinds == {np.ndarray} and all(row.ndim for row in rows):
        lengths = np.fromiter(map(len, rows), np.intp, len(rows))
        return _joined(rows, name), lengths
    for index, row in enumerate(rows):
        if not (_is_sequence(row) or is_missing(row)):
            raise BadValueError(name, (index,), row, ONE_SEQUENCE)
    lengths = np.array([MISSING if is_missing(row) else len(row) for row in rows], np.intp)
    rows = [row for row in rows if not is_missing(row)]
    if kinds.isdisjoint(_PLAIN):
        return _joined([to_array(row, name) for row in rows], name), lengths
    lists = (row if type(row) in _PLAIN else to_array(row, name).tolist() for row in rows)
    return reduce(iconcat, lists, []), lengths


def _joined(arrays: list[Array], name: str) -> Any:
    arrays = [array for array in arrays if len(array)]  # an empty one may have any type
    if len({array.shape[1:] for array in arrays}) > 1:
        raise ShapeError(f"the sequences of {name} have items of different shapes")
    is_mixed = len({array.dtype.kind == "U" for array in arrays}) > 1  # numbers would become text
    items = np.concatenate(arrays, dtype=object if is_mixed else None) if arrays else np.empty(0)
    return items.tolist() if items.dtype == object else items


def _from_arrow(column: Any, name: str) -> tuple[Coded | Array, Array] | None:
    if not hasattr(column.type, "value_field"):
        return None
    column = column.combine_chunks() if hasattr(column, "chunks") else column
    lengths = column.value_lengths()
    lengths = lengths.fill_null(MISSING) if column.null_count else lengths
    return to_coded_or_array(column.flatten(), name), lengths.to_numpy().astype(np.intp)


def _from_polars(column: Any, name: str) -> tuple[Any, Array] | None:
    if not hasattr(column.dtype, "inner"):
        return None
    if len(column) <= _FEW_FOR_POLARS:
        return _from_lists(column.to_list(), name)
    column = column.arr.to_list() if hasattr(column.dtype, "size") else column
    lengths = np.nan_to_num(column.list.len().to_numpy(), nan=MISSING).astype(np.intp)
    if not (lengths > 0).all():  # each of those would become one null
        column = column.filter(lengths > 0)
    return to_coded_or_array(column.explode(), name), lengths
