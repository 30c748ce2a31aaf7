"""Columns of group keys, and the numbering of their distinct combinations."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np

from streammetrics.counting.sorting import ranks
from streammetrics.inputs.arrays import Array
from streammetrics.inputs.keys import key_array, sort_keys
from streammetrics.inputs.labels import Coded
from streammetrics.inputs.ops import lookup, ops, to_host
from streammetrics.state_format import read_array, require


@dataclass(slots=True)
class KeyColumn:
    """Key i is `values[codes[i]]`. The values are sorted and all in use; int64 if they can be."""

    values: Array
    codes: Array

    @classmethod
    def empty(cls) -> "KeyColumn":
        return cls(np.empty(0, np.int64), np.empty(0, np.int64))

    def expanded(self) -> Array:
        return self.values.take(self.codes)

    def take(self, places: Array) -> "KeyColumn":
        used, codes = ranks(self.codes.take(places))
        values = self.values.take(used)
        return KeyColumn(key_array(values.tolist()) if values.dtype == object else values, codes)

    def fields(self) -> dict[str, Any]:
        values = self.values.tolist() if self.values.dtype == object else self.values
        return {"values": values, "codes": self.codes.astype(np.uint32)}

    @classmethod
    def from_fields(cls, fields: dict[str, Any]) -> "KeyColumn":
        values, codes = fields["values"], read_array(fields["codes"], np.uint32).astype(np.int64)
        if type(values) is list:
            in_order = set(map(type, values)) <= {int, str} and values == sort_keys(set(values))
            values = key_array(values) if in_order else values
        else:
            values = read_array(values, np.int64)
            in_order = (values[1:] > values[:-1]).all()
        require(in_order, "keys are invalid or out of order")
        require(np.array_equal(ranks(codes)[0], np.arange(len(values))), "a key is unused")
        return cls(values, codes)


def numbered(
    parent_slots: int, sources: Sequence[tuple[Array | None, Sequence[Any]]]
) -> tuple[Array, tuple[KeyColumn, ...], list[Array]]:
    """A slot for each distinct parent and keys, in sorted order.

    Each source is the parent of some entries and their key columns. The answer is each slot's
    parent and keys, and the slot of every entry of each source.
    """
    slots: list[Any] = [parents for parents, _ in sources]
    parents, keys = np.arange(parent_slots), []
    for columns in zip(*(columns for _, columns in sources), strict=True):
        values, codes = unified(columns)
        if len(parents) == 1:
            earlier, own, slots = np.zeros(len(values), np.int64), np.arange(len(values)), codes
        else:
            pairs = [slot * len(values) + code for slot, code in zip(slots, codes, strict=True)]
            found, slots = unified(pairs)
            earlier, own = np.divmod(found, max(len(values), 1))
        keys = [KeyColumn(column.values, column.codes.take(earlier)) for column in keys]
        keys.append(KeyColumn(values, own))
        parents = parents.take(earlier)
    return parents, tuple(keys), slots


def unified(columns: Sequence[KeyColumn | Coded | Array]) -> tuple[Array, list[Array]]:
    """The sorted keys of all the columns, and each column as places among them."""
    coded = [_coded(column) for column in columns]
    if len(coded) == 1 and not isinstance(columns[0], Coded):
        return coded[0][0], [coded[0][1]]
    if all(values.dtype != object for values, _ in coded):
        union, places = ranks(np.concatenate([values for values, _ in coded]))
    else:
        listed = [key for values, _ in coded for key in values.tolist()]
        ordered = sort_keys(set(listed))
        place = dict(zip(ordered, range(len(ordered)), strict=True))
        union, places = key_array(ordered), np.fromiter(map(place.get, listed), np.int64)
    tables = np.split(places, np.cumsum([len(values) for values, _ in coded[:-1]], dtype=np.intp))
    return union, [_moved(codes, table) for (_, codes), table in zip(coded, tables, strict=True)]


def _moved(codes: Array, places: Array) -> Array:
    xp = ops(codes)
    stays = (places == np.arange(len(places))).all()
    return xp.astype(codes, xp.int64, copy=False) if stays else lookup(places, codes)


def _coded(column: KeyColumn | Coded | Array) -> tuple[Array, Array]:
    if isinstance(column, KeyColumn):
        return column.values, column.codes
    if isinstance(column, Coded):
        column = column.compacted()  # a window may have dropped some rows
        return key_array(column.values), column.codes
    values, codes = ranks(ops(column).astype(column, ops(column).int64, copy=False))
    return to_host(values), codes
