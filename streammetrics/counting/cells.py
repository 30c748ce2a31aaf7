"""A square table of totals whose memory follows the cells that occur."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np

from streammetrics.counting.dense_table import DenseTable, cell_keys
from streammetrics.counting.tally import Tally
from streammetrics.inputs.arrays import Array, chunks, distinct, run_lengths, run_starts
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
            keys = np.sort(keys)
            starts = run_starts(keys).nonzero()[0]
            tally = Tally(len(starts), {0: run_lengths(starts, len(keys))})
            return cls(side, keys.take(starts).astype(np.int64), tally)
        found, inverse = np.unique(keys, return_inverse=True)
        tally = Tally(len(found))
        tally.add(inverse, weights)
        return cls(side, found.astype(np.int64), tally.carried())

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
            return cls(side, *tally.regroup(keys, side * side).sparse())
        order = keys.argsort(kind="stable" if len(parts) <= 8 else None)  # stable merges runs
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
        if not np.count_nonzero(old != new):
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

    __slots__ = ("_dense", "_parts", "_rows", "_unsummed")

    def __init__(self) -> None:
        self._parts: list[Cells] = []
        self._unsummed = 0
        self._rows = 0
        self._dense: DenseTable | None = None

    def add(self, rows: Array, columns: Array, weights: Array | None, side: int) -> None:
        """Count pairs of indices below `side`."""
        for part in chunks(len(rows), 1 << 20):
            pairs = rows[part], columns[part], None if weights is None else weights[part]
            self._rows += len(pairs[0])
            if not (self._dense and self._dense.has_room(side, len(pairs[0]))):
                self._close_dense()
                if side <= _MAX_DENSE_SIDE and side * side <= 16 * self._rows + 1024:
                    self._dense = DenseTable(side)
            if self._dense:
                self._dense.add(*pairs)
            else:
                self.absorb(Cells.of_keys(side, cell_keys(*pairs[:2], side), pairs[2]))

    def absorb(self, cells: Cells) -> None:
        if self._parts:
            self._unsummed += len(cells.keys) + 64
        self._parts.append(cells)
        # Summing only when the backlog outgrows the table keeps the total time linear.
        if self._unsummed > max(4 * len(self._parts[0].keys), 1 << 14):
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
            dense, self._dense = self._dense, None
            for keys, tally in dense.occupied():
                self.absorb(Cells(dense.side, keys, tally))
