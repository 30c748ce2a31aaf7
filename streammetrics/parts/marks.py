"""Marks: facts about the rows, such as how many score columns they had."""

from collections.abc import Hashable
from dataclasses import dataclass, field
from typing import Any

import numpy as np

from streammetrics.inputs.arrays import Array
from streammetrics.inputs.rows import Rows
from streammetrics.parts.part import Draft, Layout, Part
from streammetrics.state_format import read_array, require


@dataclass(slots=True)
class Marks(Part):
    """A few facts about the rows, as integers, strings or tuples of them.

    In `count`, `add(rows, value)` marks a value. In `result`, iterate over the part.

    Args:
        marked: For each value, a mask of the slots that have it, which the engine sets.

    Examples:
        >>> from streammetrics import Rows
        >>> from streammetrics.parts import Layout, Marks
        >>> draft = Marks().draft(Layout.apart(1))
        >>> draft.add(Rows(3, {}, None), "has_logits")
        >>> list(draft.finish())
        ['has_logits']
    """

    marked: dict[Any, Array] = field(default_factory=dict)  # for each value, a mask of the slots

    def __iter__(self) -> Any:
        return iter(self.marked)

    def draft(self, layout: Layout) -> "MarksDraft":
        return MarksDraft(layout.slots)

    def take(self, slots: Array) -> "Marks":
        taken = {value: mask.take(slots) for value, mask in self.marked.items()}
        return Marks({value: mask for value, mask in taken.items() if mask.any()})

    def fields(self) -> dict[str, Any]:
        values = sorted(self.marked, key=ascii)
        return {"values": values, "slots": [np.flatnonzero(self.marked[x]) for x in values]}

    def read(self, fields: dict[str, Any], occupied: Array) -> "Marks":
        marked = {}
        for value, saved in zip(fields["values"], fields["slots"], strict=True):
            items = value if type(value) is list else [value]
            require(all(type(item) in (int, str) for item in items), "a mark is invalid")
            mask, slots = np.zeros(len(occupied), bool), read_array(saved, np.int64)
            require(len(slots) and occupied[slots].all(), "a mark has no rows")
            mask[slots] = True
            marked[tuple(value) if type(value) is list else value] = mask
        return Marks(marked)


class MarksDraft(Draft):
    def __init__(self, slots: int) -> None:
        self._slots = slots
        self._marked: dict[Any, Array] = {}

    def add(self, rows: Rows, *values: Hashable, where: Array | None = None) -> None:
        """Mark values: for all the rows, or for those in a mask that has at least one."""
        slots: Any = 0
        if rows.slots is not None:
            slots = (rows if where is None else rows.in_slots(rows.slots[where])).per_slot(
                self._slots
            ) > 0
        for value in values:
            self._mark(value, slots)

    def absorb(self, part: Marks, targets: Array) -> None:
        for value, mask in part.marked.items():
            self._mark(value, targets[mask])

    def _mark(self, value: Hashable, slots: Any) -> None:
        if value not in self._marked:
            self._marked[value] = np.zeros(self._slots, bool)
        self._marked[value][slots] = True

    def finish(self) -> Marks:
        return Marks(self._marked)
