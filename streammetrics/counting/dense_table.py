"""A square table with a total for every cell, which is the fastest way to count many rows."""

from collections.abc import Iterator

import numpy as np

from streammetrics.counting.tally import Tally
from streammetrics.inputs.arrays import CHUNK, Array, chunks

_ONE = np.uint32(1)


def cell_keys(rows: Array, columns: Array, side: int) -> Array:
    """row * side + column, in the narrowest type that holds it."""
    narrow = np.min_scalar_type(side * side) if side < 1 << 16 else np.dtype(np.int64)
    keys = rows.astype(narrow)
    keys *= side
    keys += columns.astype(narrow, copy=False)
    return keys


class DenseTable:
    __slots__ = ("_counts", "_rows", "_weights", "side")

    def __init__(self, side: int) -> None:
        self.side = side
        self._counts = np.zeros(side * side, np.uint32)  # narrow, so that more of it stays in cache
        self._rows = 0
        self._weights = Tally(side * side)

    def has_room(self, side: int, rows: int) -> bool:
        return side <= self.side and self._rows + rows < 1 << 32

    def add(self, rows: Array, columns: Array, weights: Array | None) -> None:
        self._rows += len(rows)
        if weights is None and self.side == 2:
            self._add_binary(rows, columns)
        elif weights is None and self.side < 16 and len(rows) > 2 * CHUNK:
            self._add_in_twos(cell_keys(rows, columns, self.side))
        else:
            for part in chunks(len(rows), 2 * CHUNK):
                keys = cell_keys(rows[part], columns[part], self.side).astype(np.intp)
                if weights is None:
                    np.add.at(self._counts, keys, _ONE)
                else:
                    self._weights.add(keys, weights[part])

    def _add_binary(self, rows: Array, columns: Array) -> None:
        """Three sums over bytes beat a scatter."""
        rows, columns = rows.astype(np.uint8, copy=False), columns.astype(np.uint8, copy=False)
        row, column, both = map(np.count_nonzero, (rows, columns, rows & columns))
        counts = len(rows) - row - column + both, column - both, row - both, both
        self._counts += np.array(counts, np.uint32)

    def _add_in_twos(self, keys: Array) -> None:
        """Two one-byte keys make one index, which halves the scatter."""
        cells, odd = len(self._counts), len(keys) % 2
        self._counts[keys[:odd]] += _ONE
        twos, counts = keys[odd:].view(np.uint16), np.zeros((cells, 256), np.uint32)
        for part in chunks(len(twos), 2 * CHUNK):
            np.add.at(counts.ravel(), twos[part].astype(np.intp), _ONE)
        self._counts += counts.sum(1, np.uint32) + counts[:, :cells].sum(0, np.uint32)

    def occupied(self) -> Iterator[tuple[Array, Tally]]:
        """The keys and totals of the cells in use: those counted, then those weighed."""
        keys = (self._counts != 0).nonzero()[0]
        if len(keys):
            yield keys, Tally(len(keys), {0: self._counts.take(keys).astype(np.int64)})
        if self._weights.limbs:
            yield self._weights.sparse()
