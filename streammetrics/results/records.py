"""The numbers of a result as records, and many records as one long table."""

import math
from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Any, NamedTuple, TypeAlias

import numpy as np

from streammetrics.inputs.arrays import Array
from streammetrics.inputs.labels.columns import Label
from streammetrics.results import text

# The names of the collections' members that lead to a result, outermost first.
Member: TypeAlias = tuple[str, ...]

_NAME_COLUMNS = ("member", "metric", "label")
_NUMBER_COLUMNS = ("value", "low", "high")


class Reading(NamedTuple):
    """A value and, only where crowded bins leave it in doubt, the range of the exact value."""

    value: float
    low: float = math.nan
    high: float = math.nan

    @property
    def is_range(self) -> bool:
        return self.low < self.high

    def shown(self, digits: int = 4, undefined: str = "nan") -> str:
        """The range if there is one, so that a doubtful value never appears bare."""
        if self.is_range:
            return text.span(self.low, self.high, digits)
        return undefined if math.isnan(self.value) else text.metric(self.value, digits)


UNDEFINED = Reading(math.nan)


class UndefinedError(ValueError):
    """The request is sound, but these rows have no answer. In a column of groups that is NaN."""


class Record(NamedTuple):
    """One number of a result, before the keys of any groups around it."""

    member: Member
    metric: str
    label: Label | None
    reading: Reading

    @property
    def name(self) -> str:
        """The parts that its key in `scalars()` is made of."""
        label = () if self.label is None else (str(self.label),)
        return "_".join((*self.member, self.metric, *label))


@dataclass(frozen=True)
class LongTable:
    """Records as columns, so that millions of them need no Python objects."""

    keys: dict[str, Any]  # masked arrays, masked in the rows that span all keys of that column
    names: Array  # of objects: each row's member, metric and label
    numbers: Array  # of floats: each row's value, low and high

    @classmethod
    def of(cls, records: Sequence[Record]) -> "LongTable":
        names = [(".".join(r.member) if r.member else None, r.metric, r.label) for r in records]
        numbers = np.array([record.reading for record in records], np.float64)
        return cls({}, np.array(names, object).reshape(-1, 3), numbers.reshape(-1, 3))

    @classmethod
    def join(cls, parts: Sequence["LongTable"]) -> "LongTable":
        """The rows of all the parts, with the key columns of any."""
        keys = {
            name: _joined([part.keys.get(name, _no_keys(len(part))) for part in parts])
            for name in dict.fromkeys(name for part in parts for name in part.keys)
        }
        names = np.concatenate([part.names for part in parts])
        return cls(keys, names, np.concatenate([part.numbers for part in parts]))

    def __len__(self) -> int:
        return len(self.numbers)

    def in_member(self, member: str) -> "LongTable":
        names = self.names.copy()
        inner = names[:, 0].tolist()
        paths = {path: member if path is None else f"{member}.{path}" for path in set(inner)}
        names[:, 0] = np.fromiter(map(paths.__getitem__, inner), object, len(inner))
        return replace(self, names=names)

    def in_groups(self, names: Sequence[str], columns: Sequence[Array]) -> "LongTable":
        """With new key columns in front. They cover the last rows; the rest are overall."""
        overall = _no_keys(len(self) - len(columns[0]))
        outer = [_joined([overall, column]) for column in columns]
        keys: dict[str, Any] = {}
        for name, column in [*zip(names, outer, strict=True), *self.keys.items()]:
            while name in (*keys, *_NAME_COLUMNS, *_NUMBER_COLUMNS):
                name += "_key"
            keys[name] = column
        return replace(self, keys=keys)

    def _columns(self) -> dict[str, Any]:
        columns = (*self.names.T, *self.numbers.T)
        return self.keys | dict(zip(_NAME_COLUMNS + _NUMBER_COLUMNS, columns, strict=True))

    def rows(self) -> list[dict[str, Any]]:
        columns = self._columns()
        rows = zip(*(column.tolist() for column in columns.values()), strict=True)
        return [dict(zip(columns, row, strict=True)) for row in rows]

    def frame(self) -> Any:
        pandas = import_pandas()
        columns = self._columns()
        for name, column in self.keys.items():
            values, missing = column.data, np.ma.getmaskarray(column)
            if values.dtype == object:
                columns[name] = np.where(missing, np.array(None), values)
            else:  # with NaN for the overall rows, large integers would be rounded
                columns[name] = pandas.arrays.IntegerArray(values, missing)
        return pandas.DataFrame(columns)


def import_pandas() -> Any:
    try:
        import pandas  # type: ignore[import-untyped, unused-ignore]
    except ModuleNotFoundError as error:
        raise ModuleNotFoundError(
            "to_frame() needs pandas: pip install pandas. records() has the same rows",
            name=error.name,
        ) from error
    return pandas


def _joined(columns: list[Any]) -> Any:
    masks = [np.ma.getmaskarray(column) for column in columns]
    return np.ma.masked_array(np.concatenate(list(map(np.asarray, columns))), np.concatenate(masks))


def _no_keys(rows: int) -> Any:
    return np.ma.masked_array(np.zeros(rows, np.int64), np.ones(rows, bool))
