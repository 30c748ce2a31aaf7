"""State: an accumulator's parts, with the number of rows behind them."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass
from functools import reduce
from typing import Any, TypeAlias

import numpy as np

from streammetrics.counting.runs import summed_counts
from streammetrics.counting.tally import counts_from_fields, counts_to_fields
from streammetrics.inputs.arrays import Array
from streammetrics.inputs.arrays.ops import ops, to_host
from streammetrics.inputs.rows import Rows
from streammetrics.parts.part import USUAL_WAITING_BYTES, Draft, Layout, Part
from streammetrics.state_format import read_array, require

Count: TypeAlias = Callable[[Rows, Mapping[str, Any]], None]
FIRST_SLOT = np.zeros(1, np.intp)
_NO_ROWS, _NO_FRACTIONS = np.zeros(1, np.int64), np.zeros(1, bool)


class Nest(Part):
    """A part that holds whole states, and so knows its own rows."""

    rows: Array  # of each slot


@dataclass(slots=True)
class State(Nest):
    """What an accumulator has counted. `state[name]` is one of its parts.

    Attributes:
        rows: The number of rows in each slot.
        has_fractions: For each slot, whether any weight was fractional.
        parts: The parts, under the names that `Accumulator.start` gave them.

    Examples:
        >>> import streammetrics as sm
        >>> state = sm.MeanAccumulator().update([1, 2]).state()
        >>> state.n, float(state["sum"])
        (2, 3.0)
    """

    rows: Array
    has_fractions: Array  # for each slot, whether any weight was fractional
    parts: dict[str, Part]

    @staticmethod
    def of(parts: Mapping[str, Part]) -> "State":
        """Internal: the state of no rows."""
        return State(_NO_ROWS, _NO_FRACTIONS, dict(parts))

    @staticmethod
    def nesting(members: Mapping[str, "State"]) -> "State":
        """Internal: the state of a collection, from those of its members."""
        return State(_most_rows(members), _NO_FRACTIONS, dict(members))

    def __getitem__(self, name: str) -> Any:
        return self.parts[name]

    @property
    def n(self) -> int:
        """The number of rows in all the slots."""
        return int(self.rows.item() if len(self.rows) == 1 else self.rows.sum())

    @property
    def fractional(self) -> bool:
        """Whether any weight was fractional."""
        return bool(self.has_fractions.any())

    @property
    def is_nested(self) -> bool:
        """Internal: whether its parts are whole states, as in a container."""
        return isinstance(next(iter(self.parts.values()), None), Nest)

    @property
    def nbytes(self) -> int:
        return self.rows.nbytes + sum(part.nbytes for part in self.parts.values())

    @property
    def waiting_bytes(self) -> int:
        return max(
            (part.waiting_bytes for part in self.parts.values()), default=USUAL_WAITING_BYTES
        )

    def draft(self, layout: Layout) -> "StateDraft":
        raise TypeError("only a Pattern knows how to count rows")

    def take(self, slots: Array) -> "State":
        parts = {name: part.take(slots) for name, part in self.parts.items()}
        return State(self.rows.take(slots), self.has_fractions.take(slots), parts)

    def fields(self) -> dict[str, Any]:
        # A list, since the names are the user's and a dict could pass for an array's description.
        parts = [[name, self.parts[name]] for name in sorted(self.parts)]
        if self.is_nested:
            return {"parts": parts}
        rows, fractional = counts_to_fields(self.rows), np.flatnonzero(self.has_fractions)
        return {"rows": rows, "fractional": fractional, "parts": parts}

    def read(self, fields: dict[str, Any], occupied: Array) -> "State":
        """Internal: as `Part.read`, but `occupied` only gives the number of slots."""
        saved, has_fractions = dict(fields["parts"]), np.zeros(len(occupied), bool)
        require(saved.keys() == self.parts.keys(), "its parts are not those of its kind")
        if not self.is_nested:
            rows = counts_from_fields(fields["rows"], len(occupied))
            occupied = rows > 0
            has_fractions[read_array(fields["fractional"], np.int64)] = True
            require(occupied[has_fractions].all(), "weights do not match the rows")
        parts = {name: part.read(saved[name], occupied) for name, part in self.parts.items()}
        rows = _most_rows(parts) if self.is_nested else rows
        return State(rows, has_fractions, parts)


@dataclass(slots=True)
class Pattern(State):
    """An accumulator's empty state with its `count`, from which every later state is drafted."""

    count: Count

    @staticmethod
    def counting(parts: Mapping[str, Part], count: Count) -> "Pattern":
        return Pattern(_NO_ROWS, _NO_FRACTIONS, dict(parts), count)

    def draft(self, layout: Layout) -> "StateDraft":
        return StateDraft(self, layout)


def _most_rows(parts: Mapping[str, Any]) -> Array:
    most: Array = reduce(np.maximum, (part.rows for part in parts.values()))
    return most


class StateDraft(Draft):
    def __init__(self, start: Pattern, layout: Layout) -> None:
        self._start = start
        self._slots = layout.slots
        self._drafts = {name: part.draft(layout) for name, part in start.parts.items()}
        self._rows: list[tuple[Array, Array]] = []
        self._new_rows = np.zeros(layout.slots, np.int64)
        self._has_fractions = np.zeros(layout.slots, bool)

    def add(self, rows: Rows) -> None:
        self._new_rows = self._new_rows + rows.per_slot(self._slots)
        self._start.count(rows, self._drafts)
        if self._start.is_nested:
            return
        if rows.weights is not None and not self._has_fractions.all():
            fractional = rows.weights != ops(rows.weights).floor(rows.weights)
            if fractional.any():
                self._has_fractions[
                    0 if rows.slots is None else to_host(rows.slots[fractional])
                ] = 1

    def absorb(self, part: State, targets: Array) -> None:
        if not part.n:
            return
        self._rows.append((targets, part.rows))
        self._has_fractions[targets[part.has_fractions]] = True
        for name, draft in self._drafts.items():
            draft.absorb(part.parts[name], targets)

    def finish(self) -> State:
        parts = {name: draft.finish() for name, draft in self._drafts.items()}
        nested = self._start.is_nested
        rows = (
            _most_rows(parts)
            if nested
            else summed_counts(self._slots, [*self._rows, (slice(None), self._new_rows)])
        )
        return State(rows, self._has_fractions, parts)
