"""From a state and all that waits to the next state. Nothing here changes what it is given."""

from abc import ABC, abstractmethod
from collections.abc import Iterable, Mapping, Sequence
from typing import Any

import numpy as np

from streammetrics.engine import device
from streammetrics.engine.device import Unread
from streammetrics.engine.screen import Screen
from streammetrics.engine.settings import is_ours
from streammetrics.inputs.arguments import Signature, reads_predictions
from streammetrics.inputs.batch import Batch
from streammetrics.inputs.errors import BadValueError, left_out
from streammetrics.inputs.rows import Rows
from streammetrics.parts.part import Layout, Part
from streammetrics.parts.state import FIRST_SLOT, Pattern, State

# Stands for a memory that must be made again from the state, as after a refusal or an interrupt.
FORGOTTEN: Any = object()
_ONE_SLOT = Layout.apart(1)
# A very large table is counted in steps of about these sizes.
_HOST_BYTES, _HOST_ROWS, _DEVICE_BYTES = 32 << 20, 1 << 14, 160 << 20


class Contract(Signature, ABC):
    """What the engine calls. `Accumulator` describes each."""

    works_on_device: bool

    @abstractmethod
    def start(self) -> Mapping[str, Part]: ...
    @abstractmethod
    def check(self, batch: Batch) -> Any: ...
    @abstractmethod
    def count(self, rows: Rows, state: Mapping[str, Any]) -> None: ...
    @abstractmethod
    def result(self, state: State, zero_division: float) -> Any: ...
    @abstractmethod
    def memory(self) -> Any: ...
    @abstractmethod
    def admit(self, state: State, memory: Any) -> None: ...
    @abstractmethod
    def screen(self, memory: Any) -> Screen | None: ...
    @abstractmethod
    def running(self, state: State) -> Any: ...
    @abstractmethod
    def _is_built_in(self) -> bool: ...


def checked(accumulator: Contract, batch: Batch, memory: Any) -> list[Rows]:
    """The tables of rows that an accumulator makes of a batch. Each has some rows."""
    if batch.device:
        with_scores = reads_predictions(accumulator)
        if not accumulator.works_on_device:
            batch = batch.on_host(with_scores=with_scores)
        elif batch.preview and not is_ours(accumulator.check):
            # Large class scores may be reduced before they wait, but a user's check needs them all.
            batch.preview.needs_scores |= with_scores
    batch.memory = memory
    found = accumulator.check(batch)
    if type(found) is Rows:
        return [found] if found.count else []
    return [rows for rows in found or () if rows.count]


def room_for(state: State) -> int:
    """How many bytes of rows may wait. A fold costs about the state's size, so that sets it."""
    size = state.nbytes
    return max(state.waiting_bytes, min(4 * size, 44 << 20), size // 4)


def compacted(tables: Iterable[Rows], room: int) -> list[Rows]:
    """The same rows in a few tables. Large ones are not copied again."""
    large, small = [], dict[Any, list[Rows]]()
    for rows in tables:
        if rows.nbytes * 16 >= room:
            large.append(rows)
        else:
            small.setdefault(rows.form, []).append(rows)
    return large + [Rows.join(alike) for alike in small.values()]


class Fold:
    """Counts the waiting batches. After `run`, read the new `state`, `memory` and `refused`."""

    def __init__(
        self, owner: Contract, start: Mapping[str, Part], state: State, memory: Any
    ) -> None:
        self._owner = owner
        self._pattern = Pattern.counting(start, owner.count)
        self.state = state
        self.memory = memory
        self.refused: dict[int, ValueError] = {}
        self._tables: list[Rows] = []
        self._states: list[State] = []

    def run(self, items: Sequence[Any]) -> None:
        trays, on_devices = [], []
        for item in items:
            if type(item) is Unread:
                on_devices.append(item)
            elif type(item) is tuple:
                trays.append(item)
            else:
                (self._tables if type(item) is Rows else self._states).append(item)
        for tray, filled in trays:
            tables = checked(self._owner, Batch(tray.columns(0, filled)), self.recalled())
            self._tables += tables
        for batches in device.joinable(on_devices):
            self._check_unread(batches)
        self._count()

    def recalled(self) -> Any:
        """The memory of the checks, rebuilt from the state if it was forgotten."""
        if self.memory is FORGOTTEN:
            self._count()
            memory = self._owner.memory()
            if self.state.n:
                self._owner.admit(self.state, memory)
            self.memory = memory
        return self.memory

    def _check_unread(self, batches: Sequence[Unread]) -> None:
        """Check device batches together. If that fails, halve them to find those to blame."""
        is_fresh = self.memory is FORGOTTEN
        memory = self.recalled()
        try:
            self._tables += checked(self._owner, device.batch_of(batches), memory)
            return
        except ValueError as error:
            self.memory = FORGOTTEN
            if len(batches) == 1 and is_fresh:
                self.refused[batches[0].number] = _blaming(batches[0].number, error)
                return
        half = len(batches) // 2
        for part in filter(None, (batches[:half], batches[half:])):
            self._check_unread(part)

    def _count(self) -> None:
        if not self._tables and not self._states:
            return
        step: list[Rows] = []
        for rows in self._tables:
            *pieces, last = rows.chunks(self._rows_at_a_time(rows))
            for piece in pieces:
                self._step([*step, piece])
                step = []
            step.append(last)
        self._step(step)
        self._tables = []

    def _rows_at_a_time(self, rows: Rows) -> int:
        """How many rows to count in one step, which bounds the working memory."""
        if rows.is_on_host and rows.count <= _HOST_ROWS:
            return _HOST_ROWS
        room = max(room_for(self.state), _HOST_BYTES) if rows.is_on_host else _DEVICE_BYTES
        return max(
            room * rows.count // max(rows.measure(), 1), _HOST_ROWS if rows.is_on_host else 1
        )

    @np.errstate(all="ignore")  # whatever the caller has set, an underflow must not stop a count
    def _step(self, tables: Sequence[Rows]) -> None:
        draft = self._pattern.draft(_ONE_SLOT)
        for state in (self.state, *self._states):
            draft.absorb(state, FIRST_SLOT)
        for rows in tables:
            draft.add(rows)
        self.state, self._states = draft.finish(), []


def _blaming(batch: int, error: ValueError) -> ValueError:
    """A new error, so that the old one's frames do not keep tensors alive."""
    if not isinstance(error, BadValueError):
        return ValueError(left_out(batch, str(error)))
    blamed = BadValueError(*error.args)
    blamed.batch = batch
    return blamed
