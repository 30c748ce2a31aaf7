"""A row as one fixed-size record: its id, its place, and a digest of what it says."""

from collections.abc import Sequence
from functools import lru_cache
from typing import Any

import numpy as np

from streammetrics.counting.sorting import order_of
from streammetrics.inputs.arrays import Array
from streammetrics.inputs.labels.columns import Coded
from streammetrics.replay.query.parsed import Columns
from streammetrics.replay.spelling import label_named

KEY = [("high", np.uint64), ("low", np.uint64)]
PLACE = [("chunk", np.int32), ("row", np.int32)]
ROW = [*KEY, ("digest", np.uint64), *PLACE]

_MOST_VALUES = 1_000_000
_MIXER = np.uint64(0xD6E8FEB86659FD93)


def digests(columns: Columns, rows: int) -> Array:
    """Equal for rows that count alike: `1` and `1.0` agree, as do two times in one period."""
    total = np.zeros(rows, np.uint64)
    for (kind, _), column in sorted(columns.items()):
        if isinstance(column, Coded):
            digest = _of_label if kind == "label" else _of_value
            words = np.array(list(map(digest, column.values)), np.int64).take(column.codes)
        elif column.dtype == np.int64:
            words = column
        else:
            words = np.add(column, 0.0, dtype=np.float64)  # -0.0 is 0.0
        for word in words.view(np.uint64).reshape(rows, -1).T if rows else ():
            total ^= word
            total ^= total >> np.uint64(32)
            total *= _MIXER
    return total


def _of_value(value: object) -> int:
    return hash(repr(value))


@lru_cache(1 << 18)
def _of_label(text: str) -> int:
    return _of_value(label_named(text))


class Cargo:
    """The columns of the truth files as fields of a record, with one set of codes for all files."""

    def __init__(self, columns: Columns) -> None:
        self._keys = sorted(columns)
        self._codes: dict[tuple[str, str], dict[Any, int]] = {}
        self.fields: list[tuple[str, Any, tuple[int, ...]]] = []
        for number, key in enumerate(self._keys):
            column = columns[key]
            if isinstance(column, Coded):
                self._codes[key] = {}
                type_: Any = np.int32
            else:
                type_ = np.float64 if column.dtype.kind == "f" else column.dtype
            self.fields.append((f"field {number}", type_, column.shape[1:]))

    def load(self, records: Array, columns: Columns) -> None:
        for key, (field, _, _) in zip(self._keys, self.fields, strict=True):
            # A truth file that lacks the likely id leaves it 0.
            column = columns.get(key, 0)
            if key in self._codes:
                column = self._recoded(self._codes[key], column.values).take(column.codes)
            records[field] = column

    @staticmethod
    def _recoded(codes: dict[Any, int], values: Sequence[Any]) -> Array:
        recoded = [codes.setdefault(value, len(codes)) for value in values]
        if len(codes) > _MOST_VALUES:
            raise ValueError(
                f"a column of --truth has more than {_MOST_VALUES:,} distinct values; "
                "is that a column of row ids or scores?"
            )
        return np.array(recoded, np.int32)

    def unload(self, records: Array) -> Columns:
        columns: Columns = {}
        for key, (field, _, _) in zip(self._keys, self.fields, strict=True):
            columns[key] = np.ascontiguousarray(records[field])
            if key in self._codes:
                columns[key] = Coded(columns[key], list(self._codes[key]), mixed=key[0] == "key")
        return columns


def number_ids(parts: Sequence[Array]) -> tuple[list[Array], int]:
    """For each array of records, a number from 0 for each one's id; and how many ids there are."""
    high, low = (np.concatenate([part[half] for part in parts]) for half, _ in KEY)
    order = order_of(high.view(np.int64))
    is_new = _changes(high.take(order))
    if low.any() and (_changes(low.take(order)) > is_new).any():  # ids that share half a key
        order = np.lexsort((low, high))
        is_new |= _changes(low.take(order))
    numbers = np.empty(len(order), np.intp)
    numbers[order] = is_new.cumsum()
    ends = np.cumsum([len(part) for part in parts])
    return np.split(numbers, ends[:-1]), int(np.count_nonzero(is_new)) + 1


def _changes(values: Array) -> Array:
    changes = np.zeros(len(values), bool)
    np.not_equal(values[1:], values[:-1], out=changes[1:])
    return changes
