"""Exact totals under integer keys, in memory that follows the keys that occur."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np

from streammetrics.counting.runs import ranges
from streammetrics.counting.sorting import ranks
from streammetrics.counting.tally import Tally
from streammetrics.inputs.arrays import CHUNK, Array, chunks, run_lengths, run_starts
from streammetrics.inputs.arrays.ops import to_host
from streammetrics.state_format import read_array, require

_MOST_DENSE = 1 << 23
_MOST_COMPARED = 16  # cells; a pass over bytes for each is then faster than one scatter
_ONE = np.uint32(1)


@dataclass(slots=True)
class Sparse:
    """Ascending keys, each with a total above zero. It is never changed."""

    keys: Array
    tally: Tally

    @classmethod
    def empty(cls) -> "Sparse":
        return cls(np.empty(0, np.int64), Tally(0))

    @property
    def nbytes(self) -> int:
        return self.keys.nbytes + self.tally.nbytes

    @classmethod
    def of_rows(cls, keys: Array, weights: Array | None) -> "Sparse":
        if weights is None and isinstance(keys, np.ndarray):
            keys = np.sort(keys)
            starts = run_starts(keys).nonzero()[0]
            tally = Tally(len(starts), {0: run_lengths(starts, len(keys))})
            return cls(keys.take(starts).astype(np.int64), tally)
        found, places = ranks(keys)
        tally = Tally(len(found))
        tally.add(places, weights)
        used, tally = tally.sparse()
        return cls(to_host(found).take(used), tally)

    def take(self, slots: Array, stride: int) -> "Sparse":
        """Where each slot has `stride` keys in a row: those of the given slots, renumbered."""
        first = self.keys.searchsorted(slots * stride)
        lengths = self.keys.searchsorted((slots + 1) * stride) - first
        taken = ranges(first, lengths)
        shifts = ((np.arange(len(slots)) - slots) * stride).repeat(lengths)
        return Sparse(self.keys.take(taken) + shifts, self.tally.take(taken))

    def dense(self, size: int) -> Tally:
        return self.tally.regroup(self.keys, size)

    def fields(self) -> dict[str, Any]:
        return {"keys": self.keys, "tally": self.tally}

    @classmethod
    def from_fields(cls, fields: dict[str, Any], size: int) -> "Sparse":
        keys = read_array(fields["keys"], np.int64)
        require((keys[1:] > keys[:-1]).all(), "cells are out of order")
        require(not len(keys) or (keys[0] >= 0 and int(keys[-1]) < size), "a cell is out of range")
        tally = Tally.from_fields(fields["tally"], len(keys))
        require(tally.occupied().all(), "a cell is empty")
        return cls(keys, tally)


def summed(parts: Sequence[tuple[Array, Tally]], size: int) -> Sparse:
    """The sum of totals whose keys, all below `size`, may repeat and come in any order."""
    if not parts:
        return Sparse.empty()
    keys = np.concatenate([keys for keys, _ in parts])
    tally = Tally.join([tally for _, tally in parts])
    if size <= 4 * len(keys) + 1024:
        return Sparse(*tally.regroup(keys, size).sparse())
    found, places = ranks(keys)
    return Sparse(found, tally.regroup(places, len(found)))


class KeyCounter:
    """Counts keys below `size`: by sorting, and in a dense table once enough rows pay for one."""

    def __init__(self, size: int) -> None:
        self._size = size
        self._rows = 0
        self._parts: list[tuple[Array, Tally]] = []
        self._counts: Array | None = None  # narrow, so that more of it stays in cache
        self._totals = Tally(size)

    def add(self, keys: Array, weights: Array | None) -> None:
        self._rows += len(keys)
        if self._size > min(16 * self._rows + 1024, _MOST_DENSE):
            part = Sparse.of_rows(keys, weights)
            self.absorb(part.keys, part.tally)
        elif not isinstance(keys, np.ndarray):
            self._totals.add(keys, weights)
        elif weights is not None or self._rows >= 1 << 32:
            self._totals.add(keys.astype(np.intp, copy=False), weights)
        elif keys.dtype == np.uint8 and self._size <= min(_MOST_COMPARED, len(keys) >> 11):
            table = self._table()
            table += np.array([np.count_nonzero(keys == x) for x in range(self._size)], np.uint32)
        elif keys.dtype == np.uint8 and len(keys) > 2 * CHUNK:
            self._add_in_twos(keys)
        else:
            for span in chunks(len(keys), 2 * CHUNK):
                np.add.at(self._table(), keys[span].astype(np.intp, copy=False), _ONE)

    def add_sum(self, key: int, weights: Array) -> None:
        self._totals.add_sum(key, weights)

    def absorb(self, keys: Array, tally: Tally) -> None:
        self._parts.append((keys, tally))

    def _table(self) -> Array:
        if self._counts is None:
            self._counts = np.zeros(self._size, np.uint32)
        return self._counts

    def _add_in_twos(self, keys: Array) -> None:
        """Two one-byte keys make one index, which halves the scatter."""
        table, odd = self._table(), len(keys) % 2
        table[keys[:odd]] += _ONE
        twos, counts = keys[odd:].view(np.uint16), np.zeros((self._size, 256), np.uint32)
        for part in chunks(len(twos), 2 * CHUNK):
            np.add.at(counts.ravel(), twos[part].astype(np.intp), _ONE)
        table += counts.sum(1, np.uint32) + counts[:, : self._size].sum(0, np.uint32)

    def total(self) -> Sparse:
        """The totals of all keys. This frees the counter's tables, so call it only once."""
        parts, self._parts = self._parts, []
        if self._counts is None and not self._totals.limbs:
            in_order = len(parts) == 1 and (parts[0][0][1:] > parts[0][0][:-1]).all()
            total = Sparse(*parts[0]) if in_order else summed(parts, self._size)
            return Sparse(total.keys, total.tally.narrowed())
        if self._counts is not None:
            self._totals.absorb(slice(None), Tally(self._size, {0: self._counts}))
            self._counts = None
        while parts:
            self._totals.absorb(*parts.pop())
        return Sparse(*self._totals.drained())
