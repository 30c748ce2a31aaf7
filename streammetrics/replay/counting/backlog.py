"""Keeping the memory of a sliced replay down."""

import ctypes
import sys
from typing import Any

from streammetrics.accumulators.base import Accumulator

_FEWEST_ROWS = 500_000
_BYTES_PER_ROW = 600  # of the state, for each row that may wait
_LARGE_BYTES = 64 << 20
_COUNTS_PER_GIVING_BACK = (
    8  # while the state is small, as memory that is given back must be cleared
)


class Backlog:
    """Groups would let millions of rows wait, for speed, and then need room to sort them all."""

    def __init__(self) -> None:
        self._rows = self._counts = self._state_bytes = 0

    def note(self, rows: int, accumulator: Accumulator[Any]) -> None:
        """Have what waits counted, once it is enough. That costs about the size of the state."""
        self._rows += rows
        if self._rows >= max(_FEWEST_ROWS, self._state_bytes // _BYTES_PER_ROW):
            self.clear(accumulator)

    def clear(self, accumulator: Accumulator[Any]) -> None:
        """Counting builds the new state beside the old, so it needs all the room that there is."""
        self._counts += 1
        is_large = self._state_bytes > _LARGE_BYTES
        if self._rows and (is_large or not self._counts % _COUNTS_PER_GIVING_BACK):
            _give_back_free_memory()
        self._rows, self._state_bytes = 0, accumulator.state().nbytes
        if is_large:
            _give_back_free_memory()


def _give_back_free_memory() -> None:
    """The GNU allocator keeps freed blocks, but does not make a large array out of them."""
    if sys.platform == "linux" and (trim := getattr(ctypes.CDLL(None), "malloc_trim", None)):
        trim(0)
