"""A square table of totals whose memory follows the cells that occur."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np

from streammetrics.counting.tally import Tally
from streammetrics.inputs.arrays import CHUNK, Array, chunks, distinct, run_starts
from streammetrics.state_format import read_array, require

_MAX_DENSE_SIDE = 2048


@dataclass(slots=True)
class Cells:
    """The occupied cells, never changed. `keys` is row * side + column, ascending."""

    side: int
    keys: Array
    tally: Tally

    @classmethod
    def of_keys(cls, side: int, keys: Array, weights: Array | None) -> "Cells":
        if weights is None:
            found, counts = np.unique(keys, return_counts=True)
            return cls(side, found, Tally(len(found), {0: counts.astype(np.int64)}))
        found, inverse = np.unique(keys, return_inverse=True)
        tally = Tally(len(found))
        tally.add(inverse, weights)
        return cls(side, found, tally.carried())

    @classmethod
    def of_dense(cls, side: int, tally: Tally) -> "Cells":
        keys = np.flatnonzero(tally.occupied())
        return cls(side, keys, tally.take(keys))

    @classmethod
    def sum(cls, parts: Sequence["Cells"]) -> "Cells":
        if len(parts) == 1:
            return parts[0]
        if not parts:
            return cls(0, np.empty(0, np.int64), Tally(0))
        side = max(part.side for part in parts)
        keys = np.concatenate([part._keys_at(side) for part in parts])
        tally = Tally.join([part.tally for part in parts])
        if side * side <= 4 * len(keys) + 1024:
            return cls.of_dense(side, tally.regroup(keys, side * side))
        order = keys.argsort(kind="stable")  # quick on runs that are already sorted
        keys = keys.take(order)
        first = run_starts(keys)
        targets = np.empty_like(order)
        targets[order] = first.cumsum() - 1
        keys = keys.compress(first)
        return cls(side, keys, tally.regroup(targets, len(keys)))

    def _keys_at(self, side: int) -> Array:
        if side == self.side or not len(self.keys):
            return self.keys
        keys: Array = self.keys + self.keys // self.side * (side - self.side)
        return keys

    def coordinates(self) -> tuple[Array, Array]:
        rows = self.keys // max(self.side, 1)
        return rows, self.keys - rows * self.side

    def indices_in_use(self) -> Array:
        """The indices that occur as a row or a column, ascending."""
        if len(self.keys) > 4 * self.side:
            row_starts = self.keys.searchsorted(np.arange(self.side + 1) * self.side)
            used = row_starts[1:] > row_starts[:-1]
            if not used.all():
                used[self.coordinates()[1]] = True
            return np.flatnonzero(used)
        return distinct(np.concatenate(self.coordinates()))

    def renumbered(self, old: Array, new: Array, side: int) -> "Cells":
        """The table with index `old[i]` (ascending, and all that are in use) moved to `new[i]`."""
        if (old == new).all():
            return Cells(side, self._keys_at(side), self.tally)
        moved = np.empty(max(self.side, old[-1] + 1), np.int64)
        moved[old] = new
        rows, columns = self.coordinates()
        keys = moved.take(rows) * side + moved.take(columns)
        order = keys.argsort()
        return Cells(side, keys.take(order), self.tally.take(order))

    def fields(self) -> dict[str, Any]:
        return {"keys": self.keys.astype(np.int64, copy=False), "tally": self.tally}

    @classmethod
    def from_fields(cls, fields: dict[str, Any], side: int) -> "Cells":
        keys = read_array(fields["keys"], np.int64)
        require((keys[1:] > keys[:-1]).all(), "cells are out of order")
        require(not len(keys) or (keys[0] >= 0 and keys[-1] < side * side), "a cell has no label")
        tally = Tally.from_fields(fields["tally"], len(keys))
        require(tally.occupied().all(), "a cell is empty")
        return cls(side, keys, tally)


class CellCounter:
    """Counts in a dense table once enough rows have come to pay for one, and by sorting before."""

    __slots__ = ("_dense", "_dense_side", "_parts", "_rows", "_unsummed")

    def __init__(self) -> None:
        self._parts: list[Cells] = []
        self._unsummed = 0
        self._rows = 0
        self._dense: Tally | None = None
        self._dense_side = 0

    def add(self, rows: Array, columns: Array, weights: Array | None, side: int) -> None:
        """Count pairs of indices below `side`."""
        self._rows += len(rows)
        if side > self._dense_side:
            self._close_dense()
            if side <= _MAX_DENSE_SIDE and side * side <= 16 * self._rows:
                self._dense, self._dense_side = Tally(side * side), side
        dense = self._dense
        for part in chunks(len(rows), CHUNK if dense else 8 * CHUNK):
            part_weights = None if weights is None else weights[part]
            if dense:
                _count(dense, self._dense_side, rows[part], columns[part], part_weights)
            else:
                keys = _keys(rows[part], columns[part], side)
                self.absorb(Cells.of_keys(side, keys, part_weights))

    def absorb(self, cells: Cells) -> None:
        if self._parts:
            self._unsummed += len(cells.keys) + 256
        self._parts.append(cells)
        # Summing only when the backlog matches the table keeps the total time linear.
        if self._unsummed > max(len(self._parts[0].keys), 8192):
            self._sum()

    def cells(self) -> Cells:
        self._close_dense()
        self._rows = 0
        return self._sum()

    def _sum(self) -> Cells:
        self._parts, self._unsummed = [Cells.sum(self._parts)], 0
        return self._parts[0]

    def _close_dense(self) -> None:
        if self._dense:
            self.absorb(Cells.of_dense(self._dense_side, self._dense))
        self._dense, self._dense_side = None, 0


def _keys(rows: Array, columns: Array, side: int) -> Array:
    keys: Array = np.multiply(rows, side, dtype=np.int64)
    keys += columns
    return keys


def _count(dense: Tally, side: int, rows: Array, columns: Array, weights: Array | None) -> None:
    if side == 2 and weights is None:  # three sums over bytes beat a scatter
        rows, columns = rows.astype(np.uint8), columns.astype(np.uint8)
        row, column = np.count_nonzero(rows), np.count_nonzero(columns)
        both = np.count_nonzero(rows & columns)
        dense.add_counts(
            np.array([len(rows) - row - column + both, column - both, row - both, both])
        )
    else:
        dense.add(_keys(rows, columns, side), weights)
