"""A square table of totals whose memory follows the cells that occur."""

from collections.abc import Callable
from typing import Any, TypeAlias

import numpy as np

from streammetrics.counting.sparse import KeyCounter
from streammetrics.counting.tally import Tally
from streammetrics.inputs.arrays import Array
from streammetrics.inputs.arrays.ops import scaled

# Sums an array that has an entry for each class: to one number, or to one for each matrix.
Total: TypeAlias = Callable[[Array], Any]

_MOST_LATER = 256  # batches from `plus` that may wait to join the cells


class Cells:
    """The occupied cells, never changed. `keys` is row * side + column, ascending.

    Rows that `plus` adds join the cells only when those are read, as most metrics need only the
    outcomes.
    """

    __slots__ = ("_outcomes", "_table", "side")

    def __init__(self, side: int, keys: Array, tally: Tally) -> None:
        self.side = side
        self._table: tuple[Array, Tally, tuple[tuple[Array, Array], ...]] = keys, tally, ()
        self._outcomes: Tally | None = None

    @property
    def keys(self) -> Array:
        return self._joined()[0]

    @property
    def tally(self) -> Tally:
        return self._joined()[1]

    def _joined(self) -> tuple[Array, Tally]:
        keys, tally, later = self._table
        if later:
            rows, columns = map(np.concatenate, zip(*later, strict=True))
            counter = KeyCounter(self.side**2)
            counter.add(scaled(rows, self.side) + columns, None)
            counter.absorb(keys, tally)
            total = counter.total()
            self._table = keys, tally, _ = (
                total.keys,
                total.tally.with_fractional(tally.fractional),
                (),
            )
        return keys, tally

    def coordinates(self) -> tuple[Array, Array]:
        rows = self.keys // max(self.side, 1)
        return rows, self.keys - rows * self.side

    def outcomes(self) -> Tally:
        """The tp of each class, then the fp, the fn and the tn."""
        if self._outcomes is None:
            self._outcomes = outcome_tallies(self.tally, *self.coordinates(), self.side, np.sum)
        return self._outcomes

    def plus(self, rows: Array, columns: Array) -> "Cells":
        """New cells with 1 added at each (row, column). The occupied cells are not copied."""
        if len(self._table[2]) >= _MOST_LATER:
            self._joined()
        keys, tally, later = self._table
        grown = Cells(self.side, keys, tally)
        grown._table = keys, tally, (*later, (rows, columns))
        added = _outcomes(None, rows, columns, self.side, lambda _: len(rows))
        grown._outcomes = self.outcomes().plus_counts(added)
        return grown

    def spread(self, places: Array, side: int) -> "Cells":
        """The same cells in a larger table, where index i moves to `places[i]` (ascending)."""
        rows, columns = self.coordinates()
        places = places.astype(np.int64)
        return Cells(side, places.take(rows) * side + places.take(columns), self.tally)


def outcome_tallies(tally: Tally, rows: Array, columns: Array, size: int, total: Total) -> Tally:
    """The tp of each of `size` classes, then the fp, the fn and the tn.

    Here `total` must give each class the total of its own matrix.
    """
    return tally.apply(lambda counts: _outcomes(counts, rows, columns, size, total), 4 * size)


def _outcomes(counts: Array | None, rows: Array, columns: Array, size: int, total: Total) -> Array:
    right = rows == columns
    tp = _sums(rows.compress(right), None if counts is None else counts.compress(right), size)
    true, fp = _sums(rows, counts, size), _sums(columns, counts, size) - tp
    return np.concatenate([tp, fp, true - tp, total(true) - true - fp])


def _sums(places: Array, counts: Array | None, size: int) -> Array:
    if counts is None:
        return np.bincount(places, minlength=size)
    sums = np.zeros(size, np.int64)
    np.add.at(sums, places, counts)
    return sums
