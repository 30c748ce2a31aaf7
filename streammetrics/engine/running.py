"""A result that follows the batches as they come, for a loop that reads after each of them.

A fold costs about as much as the state is large. So the rows go on waiting, and the last read is
brought up to date with only the new ones.
"""

from abc import ABC, abstractmethod
from typing import Any, NamedTuple

from streammetrics.engine.folding import Contract, checked
from streammetrics.inputs.batch import Batch
from streammetrics.inputs.rows import Rows
from streammetrics.parts.state import State

# With more new rows in a table, or more new tables, a fold is cheaper.
_MOST_ROWS, _MOST_TABLES = 1 << 14, 16


class Running(ABC):
    """The counts behind an accumulator's result, in a form that is cheap to add rows to."""

    @abstractmethod
    def plus(self, rows: Rows) -> "Running | None":
        """The same with more checked rows; or None if it takes a fold to count them."""

    @abstractmethod
    def result(self, zero_division: float) -> Any: ...


class LastRead(NamedTuple):
    """`running` has counted `state`, and the batches in the ledger's linked list `waiting`."""

    running: Running
    state: State
    waiting: Any

    def advanced(self, owner: Contract, waiting: Any, memory: Any) -> "LastRead | None":
        """Add the batches that have come since. Return None if it takes a fold to count them."""
        running: Running | None = self.running
        seen, linked = self.waiting, waiting
        for _ in range(_MOST_TABLES):
            if linked is seen or linked is None or running is None:
                break
            (item, linked), tables = linked, list[Rows]()
            if type(item) is tuple:
                (tray, stop), start = item, 0
                # The last read saw this tray's first rows. What lies behind the tray must be the
                # same too, as joining small tables can move later ones there.
                if seen and type(seen[0]) is tuple and seen[0][0] is tray and seen[1] is linked:
                    start, linked = seen[0][1], seen
                if stop - start <= _MOST_ROWS:
                    tables = checked(owner, Batch(tray.columns(start, stop)), memory)
            elif type(item) is Rows and item.count <= _MOST_ROWS:
                tables = [item]
            running = running.plus(tables[0]) if len(tables) == 1 else None
        return LastRead(running, self.state, waiting) if running and linked is seen else None
