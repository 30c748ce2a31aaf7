"""Sums over consecutive runs of an array, with no loop over the runs."""

import numpy as np

from streammetrics.counting.runs import lengths_of
from streammetrics.inputs.arrays import Array


class Segments:
    """Segment i is `starts[i]:starts[i + 1]`, and may be empty. None affects another's result."""

    def __init__(self, starts: Array) -> None:
        self.starts = starts
        self._sizes = lengths_of(starts)
        self._all_filled = np.count_nonzero(self._sizes) == len(self._sizes)

    def sum(self, values: Array) -> Array:
        """The total of each segment: int64 for whole numbers and booleans."""
        return self._reduce(np.add, values)

    def max(self, values: Array) -> Array:
        """The highest value of each segment, or 0 if it is empty."""
        return self._reduce(np.maximum, values)

    def spread(self, values: Array) -> Array:
        """Each segment's value for each of its members, or an array that broadcasts to that."""
        return values if len(values) == 1 else values.repeat(self._sizes)

    def _reduce(self, operation: np.ufunc, values: Array) -> Array:
        dtype = np.float64 if values.dtype.kind == "f" else np.int64
        if self._all_filled:
            return operation.reduceat(values, self.starts[:-1], dtype=dtype)
        # For an empty segment, reduceat would give the first value of the next.
        filled, results = self._sizes.nonzero()[0], np.zeros(len(self._sizes), dtype)
        results[filled] = operation.reduceat(values, self.starts.take(filled), dtype=dtype)
        return results
