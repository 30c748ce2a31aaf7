"""A hash table in NumPy, which remembers the codes of negative and large integer labels."""

import numpy as np

from streammetrics.inputs.arrays import CHUNK, Array, chunks

_BITS = 14
_GOLDEN_RATIO = np.uint64(0x9E3779B97F4A7C15)


class IntegerCache:
    """Each label has one slot, and evicts whatever was there."""

    def __init__(self) -> None:
        self._labels = self._codes = np.empty(0, np.int64)

    def get(self, column: Array) -> Array | None:
        """The code of every label in the column, or None unless all are here."""
        if not len(self._labels) or column.dtype.kind != "i":
            return None
        codes = np.empty(len(column), np.intp)
        for part in chunks(len(column)):
            slots = _slots(column[part])
            if np.count_nonzero(self._labels.take(slots) != column[part]):
                return None
            codes[part] = self._codes.take(slots)
        return codes

    def put(self, column: Array, codes: Array) -> None:
        if column.dtype.kind != "i":
            return
        if not len(self._labels):
            # An empty slot must match nothing, so it holds a label that hashes elsewhere.
            # That is 0, except in the first slot, where 0 belongs.
            self._labels, self._codes = np.zeros((2, 1 << _BITS), np.int64)
            self._labels[0] = 1
        slots = _slots(column[:CHUNK])
        rows = np.empty(1 << _BITS, np.intp)
        rows[slots] = np.arange(len(slots))  # one row per slot, so that label and code agree
        rows = rows.take(slots)
        self._labels[slots], self._codes[slots] = column.take(rows), codes.take(rows)


def _slots(labels: Array) -> Array:
    hashes = labels.astype(np.int64, copy=False).view(np.uint64) * _GOLDEN_RATIO
    hashes >>= 64 - _BITS
    slots: Array = hashes.view(np.int64)
    return slots
