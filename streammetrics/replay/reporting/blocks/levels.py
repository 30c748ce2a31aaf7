"""The groups of a replay's state, a level at a time."""

from collections.abc import Iterator
from typing import Any

import numpy as np

from streammetrics.accumulators.base import Accumulator
from streammetrics.accumulators.calibration import CalibrationAccumulator
from streammetrics.accumulators.class_roc import MulticlassROCAccumulator, MultilabelROCAccumulator
from streammetrics.accumulators.collection import Collection
from streammetrics.accumulators.confusion import ConfusionAccumulator
from streammetrics.accumulators.grouped import Grouped
from streammetrics.accumulators.multilabel_confusion import MultilabelConfusionAccumulator
from streammetrics.accumulators.roc import ROCAccumulator
from streammetrics.accumulators.top_k import TopKAccumulator
from streammetrics.accumulators.window import Window
from streammetrics.parts import State
from streammetrics.replay.counting.slices import rank
from streammetrics.replay.reporting.blocks.confusion import MOST_CLASSES, confusion_dicts
from streammetrics.replay.reporting.blocks.scores import calibration_dicts, roc_dicts
from streammetrics.results.containers.keys import GroupKeys, Key

_BLOCK_SLOTS = 512
# Types are matched exactly, since a subclass may have another state or other metrics.
_USUAL_MEMBERS: dict[str, tuple[type, ...]] = {
    "confusion": (ConfusionAccumulator, MultilabelConfusionAccumulator),
    "top_k": (TopKAccumulator,),
    "roc": (ROCAccumulator, MulticlassROCAccumulator, MultilabelROCAccumulator),
    "calibration": (CalibrationAccumulator,),
}


class StateLevel:
    """The groups that a `Grouped` has in all the slots of its state.

    Attributes:
        key_count: How many keys are crossed.
        is_time: Whether the groups are periods.
        inner: The next level, if each group has groups of its own.
    """

    def __init__(self, grouped: Accumulator[Any], state: State, *, is_binary: bool) -> None:
        self._groups, self._is_binary = state["groups"], is_binary
        self._keys = GroupKeys(tuple(column.expanded() for column in self._groups.keys))
        self._template, self._state = grouped.settings["template"], self._groups.inner
        self.key_count = len(self._groups.keys)
        self.is_time = grouped.settings["key"] == "time"
        self.inner: StateLevel | None = None
        if type(self._template) is Grouped:
            self.inner = StateLevel(self._template, self._state, is_binary=is_binary)
            self._template = self._template.settings["template"]
            self._state = self._state["groups"].whole()
        self._block: tuple[int, list[dict[str, Any]]] = -1, []

    @classmethod
    def of(
        cls,
        accumulator: Accumulator[Any],
        state: State,
        slicing: str,
        *,
        is_binary: bool,
        pooled: bool,
    ) -> "StateLevel | None":
        """A slicing's outermost level, if its groups hold only a replay's usual members.

        If it is `pooled`, that is the next level, over all the rows.
        """
        if type(accumulator) is Window:
            accumulator, state = accumulator.settings["template"], state["steps"].pooled()
        if slicing and type(accumulator) is Collection:
            accumulator, state = accumulator.settings[slicing], state[slicing]
        if type(accumulator) is not Grouped:
            return None
        if pooled:
            accumulator, state = accumulator.settings["template"], state["groups"].whole()
        level = cls(accumulator, state, is_binary=is_binary)
        return level if level._is_usual() else None

    def _is_usual(self) -> bool:
        members, state = self._template.settings, self._state
        if type(self._template) is not Collection or not members.keys() <= {*_USUAL_MEMBERS}:
            return False
        return all(
            type(member) in _USUAL_MEMBERS[name] and np.array_equal(state[name].rows, state.rows)
            for name, member in members.items()
        ) and (
            "confusion" not in members
            or type(members["confusion"]) is not ConfusionAccumulator
            or (
                len(state["confusion"]["pairs"].labels) <= MOST_CLASSES
                and not state["confusion"]["columns"].marked
            )
        )

    def slots_in(self, parent: int) -> Iterator[tuple[Key, int]]:
        """The key and the slot of each group in one slot of the level above."""
        start, stop = self._groups.parents.searchsorted([parent, parent + 1]).tolist()
        for first in range(start, stop, _BLOCK_SLOTS):
            slots = range(first, min(first + _BLOCK_SLOTS, stop))
            yield from zip(self._keys.take(slice(slots.start, slots.stop)), slots, strict=True)

    def entries_at(self, slot: int) -> dict[str, Any]:
        """A group's rows, and each member's `to_dict()`. It is quick for slots in order."""
        number, place = divmod(slot, _BLOCK_SLOTS)
        if number != self._block[0]:
            start = number * _BLOCK_SLOTS
            block = self._state.take(
                np.arange(start, min(start + _BLOCK_SLOTS, len(self._state.rows)))
            )
            names = sorted(self._template.settings, key=rank)
            columns = [self._dicts(self._template.settings[x], block[x]) for x in names]
            rows = zip(block.rows.tolist(), *columns, strict=True)
            self._block = number, [dict(zip(("rows", *names), row, strict=True)) for row in rows]
        return self._block[1][place]

    def _dicts(self, member: Accumulator[Any], state: State) -> list[Any]:
        if type(member) is ConfusionAccumulator:
            return confusion_dicts(state, member.settings["ignore"], is_binary=self._is_binary)
        if type(member) is CalibrationAccumulator:
            return calibration_dicts(member, state)
        found = roc_dicts(state) if type(member) is ROCAccumulator else [None] * len(state.rows)
        return [
            ready or member.result(state.take(np.array([slot])), 0.0).to_dict()
            for slot, ready in enumerate(found)
        ]
