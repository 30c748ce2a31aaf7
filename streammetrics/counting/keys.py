"""Columns of group keys, and the numbering of their distinct combinations."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np

from streammetrics.counting.sorting import joint_ranks, ranks
from streammetrics.inputs.arrays import Array
from streammetrics.inputs.arrays.ops import lookup, scaled, to_host
from streammetrics.inputs.labels.columns import Coded
from streammetrics.inputs.labels.keys import key_array, sort_keys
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
            in_order = bool((values[1:] > values[:-1]).all())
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
    parents, keys = np.arange(parent_slots), list[KeyColumn]()
    for columns in zip(*(columns for _, columns in sources), strict=True):
        values, codes = unified(columns)
        if len(parents) == 1:
            earlier, own, slots = np.zeros(len(values), np.int64), np.arange(len(values)), codes
        else:
            pairs = [
                scaled(slot, len(values)) + code for slot, code in zip(slots, codes, strict=True)
            ]
            found, slots = unified(pairs)
            earlier, own = np.divmod(found, max(len(values), 1))
        keys = [KeyColumn(column.values, column.codes.take(earlier)) for column in keys]
        keys.append(KeyColumn(values, own))
        parents = parents.take(earlier)
    return parents, tuple(keys), slots


def unified(columns: Sequence[KeyColumn | Coded | Array]) -> tuple[Array, list[Array]]:
    """The sorted keys of all the columns, and each column as places among them."""
    values, codes = zip(*map(_coded, columns), strict=True)
    if len(columns) == 1 and isinstance(columns[0], KeyColumn):
        return values[0], list(codes)
    if all(own.dtype != object for own in values):
        union, tables = joint_ranks(values)
    else:
        listed = [own.tolist() for own in values]
        ordered = sort_keys(set().union(*listed))
        place = dict(zip(ordered, range(len(ordered)), strict=True))
        union, tables = (
            key_array(ordered),
            [np.fromiter(map(place.get, x), np.int64) for x in listed],
        )
    pairs = zip(tables, codes, strict=True)
    return union, [table if own is None else lookup(table, own) for table, own in pairs]


def _coded(column: KeyColumn | Coded | Array) -> tuple[Array, Any]:
    """Values on the host, and the codes that expand them to the column, if any."""
    if isinstance(column, KeyColumn):
        return column.values, column.codes
    if isinstance(column, Coded):
        column = column.compacted()  # a window may have dropped some rows
        return key_array(column.values), column.codes
    if isinstance(column, np.ndarray):
        return column, None
    values, codes = ranks(column)
    return to_host(values), codes
