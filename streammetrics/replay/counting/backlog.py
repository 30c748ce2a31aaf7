"""Keeping the memory of a sliced replay down."""

from typing import Any

from streammetrics.accumulators.base import Accumulator

_FEWEST_ROWS = 1_200_000
_BYTES_PER_ROW = 600  # of the state, for each row that may wait


class Backlog:
    """Groups would let millions of rows wait, for speed, and then need room to sort them all."""

    def __init__(self) -> None:
        self._rows = self._state_bytes = 0

    def is_due_after(self, rows: int) -> bool:
        """Note more waiting rows, and say if they are now worth rebuilding the whole state."""
        self._rows += rows
        return self._rows >= max(_FEWEST_ROWS, self._state_bytes // _BYTES_PER_ROW)

    def clear(self, accumulator: Accumulator[Any]) -> None:
        """Count the waiting rows now, which asking for the state does."""
        self._rows, self._state_bytes = 0, accumulator.state().nbytes
