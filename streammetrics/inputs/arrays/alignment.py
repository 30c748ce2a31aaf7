"""Rows and columns go by position, so refuse data frames whose names say that they should not."""

import re
from collections.abc import Iterator, Mapping, Sequence
from itertools import combinations
from typing import Any

import numpy as np

from streammetrics.inputs.arrays import is_frame_or_series, is_lazy_frame, library_of
from streammetrics.inputs.errors import shorten
from streammetrics.inputs.labels.columns import as_label


def frame_columns(table: Any) -> list[Any] | None:
    """The names along the last axis of a data frame or a Polars struct; else None."""
    if not is_frame_or_series(table) or is_lazy_frame(table):
        return None
    # Asked of the type, since a pandas Series answers for any name in its index.
    for attribute in ("column_names", "columns"):
        if hasattr(type(table), attribute):
            return list(getattr(table, attribute))
    fields = getattr(getattr(table, "dtype", None), "fields", None)
    return [field.name for field in fields] if fields else None


def require_column_order(table: Any, name: str, expected: Sequence[Any] | None) -> None:
    """`expected` is the order that the columns are read in, or None for 0..K-1."""
    if is_list_of_series(table):
        for row in filter(_is_series, table):
            _require_order(list(row.index), name, expected)
    elif (names := frame_columns(table)) is not None:
        _require_order(names, name, expected)


def column_marks(declared: Sequence[Any] | None, *tables: Any) -> tuple[tuple[str, ...], ...]:
    """The names that later batches must repeat: none, or those of the first table that has some."""
    for table in tables if declared is None else ():
        if type(table) is not np.ndarray and (names := frame_columns(table)):
            texts = _without_prefix(names)
            return () if texts == _as_text(range(len(names))) else (tuple(texts),)
    return ()


def is_list_of_series(table: Any) -> bool:
    """Whether it is a list of pandas rows, which name their columns in their indexes."""
    return type(table) in (list, tuple) and len(table) > 0 and _is_series(table[0])


def _is_series(row: Any) -> bool:
    return library_of(row) == "pandas" and hasattr(row, "iloc") and row.ndim == 1


def _require_order(names: list[Any], name: str, expected: Sequence[Any] | None) -> None:
    expected = range(len(names)) if expected is None else expected
    if len(names) == len(expected) and _misplaced(names, expected):
        raise ValueError(
            f"{name} has the columns {shorten(repr(names))}; "
            f"put them in the order {shorten(repr(list(expected)))}, "
            "or pass an array if their names mean nothing"
        )


def _misplaced(names: Sequence[Any], expected: Sequence[Any]) -> bool:
    for spell in (_as_text, _without_prefix):
        given, wanted = spell(names), spell(expected)
        if given == wanted:
            return False
        known = set(wanted)
        moved = [a for a, b in zip(given, wanted, strict=True) if a != b and a in known]
        # Numbers that only overlap may be positions in the wider table that these came from.
        if set(given) == known or not all(name.isdecimal() for name in moved):
            return True
    return False


def _as_text(names: Sequence[Any]) -> list[str]:
    """Polars and Arrow can name the column of class 1 only as "1"."""
    return [str(name if (label := as_label(name)) is None else label) for name in names]


def _without_prefix(names: Sequence[Any]) -> list[str]:
    """The columns p_cat and p_dog are those of cat and dog."""
    texts = _as_text(names)
    parts = [re.split(r"[_.: ]", text, maxsplit=1) for text in texts]
    if len(parts) > 1 and all(len(part) == 2 and part[0] == parts[0][0] for part in parts):
        return _without_prefix([part[1] for part in parts])
    return texts


def require_row_order(columns: Mapping[str, Any]) -> None:
    """Refuse pandas columns that have one index in different orders.

    Unrelated indexes pass: a test split keeps its old index while its predictions get a new one.
    """
    for (name, index), (other_name, other) in combinations(_indexes(columns), 2):
        if len(index) != len(other) or index.nlevels != other.nlevels or index.equals(other):
            continue
        if index.isin(other).all() and other.isin(index).all():
            raise ValueError(
                f"{name} and {other_name} have one index in different orders, and rows are paired "
                "by position; align them, as with b.reindex(a.index), "
                "or pass .to_numpy() if their positions already match"
            )


def _indexes(columns: Mapping[str, Any]) -> Iterator[tuple[str, Any]]:
    for name, column in columns.items():
        if library_of(column) == "pandas":
            if hasattr(column, "iloc"):
                yield name, column.index
        elif name == "by" and isinstance(column, Mapping):
            yield from _indexes({f"by[{key!r}]": keys for key, keys in column.items()})
