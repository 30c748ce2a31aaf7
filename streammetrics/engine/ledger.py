"""The one place where an accumulator changes.

All that it holds is one tuple of values that never change, and every change is one assignment of
a new tuple. So an interrupt, a failed allocation or a fork at any moment leaves whole batches.
The exception is the memory of the checks, which is marked as forgotten while it is in use.

Batches wait until they fill their room or are read, and a *fold* then counts them into the state.
A signal handler may read, and so fold, between any two lines. So each new tuple is made from one
reading of the old.
"""

import os
import threading
from collections.abc import Callable, Mapping, Sequence
from math import inf
from typing import Any, NamedTuple, TypeVar
from weakref import WeakSet

from streammetrics.engine import device
from streammetrics.engine.device import Unread
from streammetrics.engine.folding import FORGOTTEN, Contract, Fold, checked, compacted, room_for
from streammetrics.engine.running import LastRead, Running
from streammetrics.engine.screen import tests_for
from streammetrics.engine.tray import Tray
from streammetrics.inputs.arguments import TRUTH_AND_PREDICTIONS
from streammetrics.inputs.batch import Batch
from streammetrics.inputs.rows import Columns, Rows
from streammetrics.parts.part import Part
from streammetrics.parts.state import State

T = TypeVar("T")

_OVERHEAD = 1000  # bytes of Python objects that a waiting batch holds
_LARGE_ROOM = 16 << 20
_MOST_PLANS = 1024
_FOLDS_REMEMBERED = 256  # so that a memory sheds the labels that have left a window
# `Ledger._now` is a plain tuple, because each update makes a new one. It holds, in this order:
#   books    the state as of the last fold
#   memory   the notes that `check` keeps on earlier rows, or FORGOTTEN
#   screen   which small batches may wait unchecked, or None
#   waiting  the batches not yet folded into the state, as a linked list of (newest, earlier)
#   load     the share of the room that they take
#   updates  how many batches have been taken, so that a late error can name its own
BOOKS, MEMORY, WAITING, LOAD, UPDATES = 0, 1, 3, 4, 5


class Books(NamedTuple):
    """What changes only in a fold."""

    start: Mapping[str, Part]
    state: State
    room: int  # bytes
    folds: int = 0
    refused: tuple[tuple[int, ValueError], ...] = ()  # device batches not yet reported


class Ledger:
    """Each method is handed its accumulator, so that no cycle keeps a large state alive."""

    def __init__(self) -> None:
        self._lock = threading.RLock()  # a signal handler may read while its thread updates
        self._now: tuple[Any, ...] = _blank(None)
        self._plans: dict[Any, device.Plan] = {}
        self._last_read: LastRead | None = None
        self._one_hot_odds = 0.0  # summed over batches; inf once any batch is not one-hot
        self._is_not_one_hot = False
        self.has_warned = False
        _LEDGERS.add(self)

    def add_screened(self, owner: Contract, arrays: tuple[Any, ...]) -> bool:
        """Let positional arguments wait unchecked, if the accumulator's screen passes them."""
        with self._lock:
            books, memory, screen, waiting, load, updates = self._now
            if screen is None:
                return False
            # A tray waits as a pair: itself, and how many of its rows are filled.
            filled = 0
            if waiting and type(waiting[0]) is tuple:
                (tray, filled), earlier = waiting
                if tray.screen is screen and (stop := tray.put(arrays, filled)):
                    self._now = books, memory, screen, ((tray, stop), earlier), load, updates + 1
                    return True
            return self._add_in_new_tray(owner, arrays, filled)

    def _add_in_new_tray(self, owner: Contract, arrays: tuple[Any, ...], last_rows: int) -> bool:
        """Each tray is longer than the last, while there is room, so short streams stay small."""
        if owner.positional != TRUTH_AND_PREDICTIONS or owner.columns_needed or owner.keys_needed:
            return False  # a tray holds only truth, predictions and weights
        if self._now[LOAD] >= 1:
            self._settle(owner)
        books, memory, screen, waiting, load, updates = self._now
        tests = None if screen is None else tests_for(screen, arrays)
        if tests is None or not tests[0].passes(arrays[0]):  # as ignored labels often do not
            return False
        rows = len(arrays[0])
        wanted = max(16 * last_rows, 4 * rows)
        # A user's check gets the types that were passed, as its sums might overflow narrow ones.
        types = [x.dtype for x in (tests if owner._is_built_in() else arrays)]
        tray = Tray(screen, tests, types, rows, wanted, max(1 - load, 0) * books.room)
        if stop := tray.put(arrays, 0):
            load += (tray.nbytes + 2 * _OVERHEAD) / books.room  # its own, and its checked rows'
            self._now = books, memory, screen, ((tray, stop), waiting), load, updates + 1
            self._one_hot_odds = inf  # as it has one label for each row
        return bool(stop)

    def add(self, owner: Contract, columns: Columns) -> None:
        with self._lock:
            plan = self._plans.get(device.tensor_layout(columns)) if self._plans else None
            place = None if plan else device.device_of(columns)
            unread = None if place is None else device.readable(columns)
            if plan:
                self._let_wait(owner, columns, plan)
            elif unread is not None:
                self._let_wait(owner, *self._planned(owner, unread, place))
            else:
                self._add_checked(owner, columns if place is None else device.on_host(columns))
            if self._now[BOOKS].refused:
                self._report()

    def _add_checked(self, owner: Contract, columns: Columns) -> None:
        batch, size = Batch(columns), 0
        batch.earlier_one_hot_odds, batch.is_not_one_hot = self._one_hot_odds, self._is_not_one_hot
        tables = self._consult(owner, lambda memory: checked(owner, batch, memory))
        for rows in tables:
            size += rows.measure() + _OVERHEAD
        self._accept(owner, tables, size / self._now[BOOKS].room, 1)
        if tables:
            self._one_hot_odds += batch.one_hot_odds
            self._is_not_one_hot = batch.is_not_one_hot

    def _planned(
        self, owner: Contract, columns: Columns, place: Any
    ) -> tuple[Columns, device.Plan]:
        """Check the shapes of a batch on a device, and reduce it if it is large."""
        layout = device.tensor_layout(columns) or device.layout_of(columns)
        if layout in self._plans:
            return columns, self._plans[layout]
        batch, preview = device.preview_of(columns, place)
        self._consult(owner, lambda memory: checked(owner, batch, memory))
        reduced = device.reduced(columns, preview)
        plan = device.plan_for(reduced, preview, place)
        if reduced is columns and len(self._plans) < _MOST_PLANS:
            self._plans[layout] = plan
        return reduced, plan

    def _let_wait(self, owner: Contract, columns: Columns, plan: device.Plan) -> None:
        self._accept(owner, [Unread(columns, plan, self._now[UPDATES])], plan.load, 1)

    def merge(self, owner: Contract, state: State) -> None:
        with self._lock:
            self._consult(owner, lambda memory: owner.admit(state, memory))
            self._accept(owner, [state], (state.nbytes + 4 * _OVERHEAD) / self._now[BOOKS].room, 0)

    def state(self, owner: Contract, *, reports: bool = True) -> State:
        """All that was added. It raises for a device batch that turns out to be bad."""
        with self._lock:
            self._open(owner)
            if self._now[WAITING] is not None:
                self._settle(owner)
            if reports:
                self._report()
            state: State = self._now[BOOKS].state
            return state

    def result(self, owner: Contract, zero_division: float) -> Any:
        """The owner's result for all that was added."""
        with self._lock:
            last = self._last_read_advanced(owner)
            if last is None:
                state = self.state(owner)
                running: Running | None = owner.running(state)
                last = None if running is None else LastRead(running, state, None)
            self._last_read = last
        return (
            owner.result(state, zero_division)
            if last is None
            else last.running.result(zero_division)
        )

    def _last_read_advanced(self, owner: Contract) -> LastRead | None:
        (books, memory, _, waiting, _, _), last = self._now, self._last_read
        if last is None or memory is FORGOTTEN or last.state is not books.state or books.refused:
            return None
        return last.advanced(owner, waiting, memory)

    def replace(self, owner: Contract, state: State | None) -> None:
        """Start again from a state that the owner could have counted, or from none."""
        with self._lock:
            books = None if state is None else Books(owner.start(), state, room_for(state))
            self._plans, self._last_read, self._one_hot_odds = {}, None, 0.0
            self._now, self.has_warned, self._is_not_one_hot = _blank(books), False, False

    def merge_under(
        self, owner: Contract, state: State, successor: Contract, attributes: dict[str, Any]
    ) -> None:
        """Merge a state whose settings differ. The owner takes on those of `successor`."""
        with self._lock:
            self.state(owner, reports=False)
            books, *_, updates = self._now
            start, staged = successor.start(), Ledger()
            staged._now = books._replace(start=start), FORGOTTEN, None, None, 0.0, updates
            if state.n:
                staged.merge(successor, state)
            staged._settle(successor, [State.of(start)])
            # No signal is handled between the two stores.
            self._now, owner.__dict__ = staged._now, vars(owner) | attributes

    def _open(self, owner: Contract) -> None:
        if self._now[BOOKS] is None:
            state = State.of(owner.start())
            self._now = _blank(Books(state.parts, state, room_for(state)))

    def _consult(self, owner: Contract, ask: Callable[[Any], T]) -> T:
        """Run a check, which may teach the memory something or raise.

        A memory may know of rows that have expired or were refused. So a refusal stands only if
        the memory was just rebuilt from the state; otherwise it is rebuilt and asked again. That
        way, accumulators with equal states refuse the same batches.
        """
        while True:
            is_fresh = self._now[MEMORY] is FORGOTTEN
            if is_fresh:
                self._open(owner)
                self._settle(owner, recalls=True)
            books, memory, _, waiting, load, updates = self._now
            if memory is FORGOTTEN:
                continue
            self._now = books, FORGOTTEN, None, waiting, load, updates
            try:
                answer = ask(memory)
            except ValueError:
                if is_fresh:
                    raise
                continue
            screen = None if books.refused else owner.screen(memory)
            self._now = books, memory, screen, waiting, load, updates
            return answer

    def _accept(self, owner: Contract, items: Sequence[Any], load: float, updates: int) -> None:
        """Let copies of the items wait; or, if they fill the room, count them with the rest."""
        books, memory, screen, waiting, earlier_load, earlier = self._now
        if earlier_load + load >= 1:
            self._settle(owner, items, updates)
            return
        for item in items:
            waiting = item if isinstance(item, State) else item.detached(), waiting
        self._now = books, memory, screen, waiting, earlier_load + load, earlier + updates
        on_host = items and type(items[0]) is Rows
        if (
            on_host
            and books.room > _LARGE_ROOM
            and int(8 * self._now[LOAD]) > int(8 * earlier_load)
        ):
            self._compact()  # by eighths, so that a large room is never held twice

    def _settle(
        self, owner: Contract, new: Sequence[Any] = (), updates: int = 0, *, recalls: bool = False
    ) -> None:
        (books, memory, screen, waiting, load, earlier), items = self._compact()
        self._now = books, FORGOTTEN, None, waiting, load, earlier
        fold = Fold(owner, books.start, books.state, memory)
        fold.run([*items, *new])
        is_old = books.folds % _FOLDS_REMEMBERED == _FOLDS_REMEMBERED - 1
        kept = fold.recalled() if recalls else FORGOTTEN if is_old else fold.memory
        refused = (*books.refused, *sorted(fold.refused.items()))
        screen = None if refused or kept is not memory else screen
        books = Books(books.start, fold.state, room_for(fold.state), books.folds + 1, refused)
        self._now, self._last_read = (books, kept, screen, None, 0.0, earlier + updates), None

    def _compact(self) -> tuple[Any, list[Any]]:
        """Join the small waiting tables to free their memory. Return `_now` and what waits."""
        books, memory, screen, linked, load, updates = now = self._now
        tables, others = list[Rows](), list[Any]()
        while linked is not None:
            item, linked = linked
            (tables if type(item) is Rows else others).append(item)
        items = [*compacted(tables, books.room), *reversed(others)]
        if len(items) < len(tables) + len(others):
            for item in items:
                linked = item, linked
            self._now = now = books, memory, screen, linked, load, updates
        return now, items

    def _report(self) -> None:
        books = (now := self._now)[BOOKS]
        if not books.refused:
            return
        (_, error), *others = books.refused
        if others:
            numbers = ", ".join(str(number) for number, _ in others[:20])
            more = f" and {len(others) - 20:,} more" if len(others) > 20 else ""
            error.add_note(f"These batches were left out too: {numbers}{more}")
        self._now = books._replace(refused=()), *now[1:]
        raise error


def _blank(books: Books | None) -> tuple[Any, Any, None, None, float, int]:
    return books, FORGOTTEN, None, None, 0.0, 0


_LEDGERS: WeakSet[Ledger] = WeakSet()


def _unlock_all() -> None:
    """A forked child has none of the threads that may have held a lock."""
    for ledger in _LEDGERS:
        ledger._lock = threading.RLock()


if hasattr(os, "register_at_fork"):
    os.register_at_fork(after_in_child=_unlock_all)
