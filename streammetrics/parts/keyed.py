"""Keyed parts: one state whose slots are the groups, or the steps, of every slot above."""

from collections.abc import Sequence
from dataclasses import dataclass, field, replace
from functools import partial
from typing import Any, Self

import numpy as np

from streammetrics.counting.keys import KeyColumn, numbered
from streammetrics.counting.runs import ranges, summed_counts
from streammetrics.counting.threads import side_by_side
from streammetrics.inputs.arrays import Array
from streammetrics.inputs.arrays.ops import lookup, ops
from streammetrics.inputs.rows import Rows
from streammetrics.parts.histograms import FULL_BUDGETS, Histograms
from streammetrics.parts.part import Draft, Layout, Part
from streammetrics.parts.state import Nest, Pattern, State
from streammetrics.state_format import read_array, require

MAX_STEP = (1 << 62) - 1
# This many groups are counted on the calling thread. Their tables are large, and the allocator
# would keep that much memory for each new thread.
_MANY_GROUPS = 1 << 14


@dataclass(kw_only=True)
class Keyed(Nest):
    """Slot i of `inner` belongs to slot `parents[i]` here. They are sorted by parent, then key."""

    start: Pattern  # the template's
    slots: int
    parents: Array
    keys: tuple[KeyColumn, ...]
    inner: State
    _pooled: State | None = field(default=None, init=False)

    def __post_init__(self) -> None:
        self.rows = summed_counts(self.slots, [(self.parents, self.inner.rows)])

    @classmethod
    def of(cls, start: Pattern, key_columns: int, **settings: Any) -> Self:
        none, keys = np.empty(0, np.int64), (KeyColumn.empty(),) * key_columns
        inner = start.draft(Layout.apart(0)).finish()
        return cls(start=start, slots=1, parents=none, keys=keys, inner=inner, **settings)

    @property
    def nbytes(self) -> int:
        return self.inner.nbytes + self.parents.nbytes * (1 + 2 * len(self.keys))

    def pooled(self) -> State:
        """The template's state over all the keys of each slot."""
        if self._pooled is None:
            draft = self.start.draft(Layout.apart(self.slots))
            draft.absorb(self.inner, self.parents)
            self._pooled = draft.finish()
        return self._pooled

    def take(self, slots: Array) -> Self:
        first = self.parents.searchsorted(slots)
        lengths = self.parents.searchsorted(slots, "right") - first
        own, parents = ranges(first, lengths), np.arange(len(slots)).repeat(lengths)
        keys, inner = tuple(column.take(own) for column in self.keys), self.inner.take(own)
        return replace(self, slots=len(slots), parents=parents, keys=keys, inner=inner)

    def fields(self) -> dict[str, Any]:
        sizes = np.bincount(self.parents, minlength=self.slots).astype(np.int64)
        return {"sizes": sizes, "keys": self.keys, "state": self.inner}

    def read(self, fields: dict[str, Any], occupied: Array) -> Self:
        keys = tuple(map(KeyColumn.from_fields, fields["keys"]))
        sizes = read_array(fields["sizes"], np.int64, len(occupied))
        lengths = {sum(sizes.tolist()), *(len(column.codes) for column in keys)}
        require(len(keys) == len(self.keys) and len(lengths) == 1, "keys do not match the groups")
        require((sizes >= 0).all(), "keys do not match the groups")
        parents = np.arange(len(sizes)).repeat(sizes)
        numbers = numbered(len(sizes), [(parents, keys)])[2][0]
        require((numbers == np.arange(len(parents))).all(), "keys are out of order")
        inner = self.start.read(fields["state"], np.ones(len(parents), bool))
        require(inner.rows.all(), "a key has no rows")
        return replace(self, slots=len(sizes), parents=parents, keys=keys, inner=inner)


class KeyedDraft(Draft):
    """The slots are known only when all keys are, so it keeps what it is given until then."""

    def __init__(self, start: Any, layout: Layout) -> None:
        self.start = start
        self.layout = layout
        self.parts: list[tuple[Any, Array]] = []
        self.rows: list[Rows] = []

    def add(self, rows: Rows) -> None:
        """Rows with the columns "keys" and "template"."""
        self.rows.append(rows)

    def absorb(self, part: Keyed, targets: Array) -> None:
        self.parts.append((part, targets))

    def numbered(self) -> tuple[Array, tuple[KeyColumn, ...], list[Array]]:
        """The new parents and keys, and the new slots of each part and then of all the rows."""
        sources: list[Any] = [(to.take(part.parents), part.keys) for part, to in self.parts]
        sources += [(rows.slots, list(rows["keys"].values())) for rows in self.rows]
        if not sources:
            return self.start.parents, self.start.keys, []
        return numbered(self.layout.slots, sources)

    def folded(self, layout: Layout, states: Sequence[Any], rows: Sequence[Any]) -> State:
        """The template's state, from pairs of a state or rows and their slots."""
        draft = self.start.start.draft(layout)
        for state, targets in states:
            draft.absorb(state, targets)
        for own, slots in rows:
            draft.add(own.member("template").in_slots(slots if layout.slots > 1 else None))
        folded: State = draft.finish()
        return folded


@dataclass(kw_only=True)
class Groups(Keyed):
    """Once groups share a budget of bins, `overall` keeps a full histogram of all their rows."""

    overall: State | None = None

    @property
    def waiting_bytes(self) -> int:
        return 144 << 20  # a group should have many rows by the time that it is counted

    def whole(self) -> State:
        return self.pooled() if self.overall is None else self.overall

    def needs_overall(self, shares: Array) -> bool:
        parts = _all_parts(self.start)
        if not any(isinstance(part, Histograms) and part.max_bins is None for part in parts):
            return False
        most = shares.max(initial=0)
        return bool(most > (0 if any(isinstance(x, Groups) for x in parts) else FULL_BUDGETS))

    def draft(self, layout: Layout) -> "GroupsDraft":
        return GroupsDraft(self, layout)

    def take(self, slots: Array) -> Self:
        overall = None if self.overall is None else self.overall.take(slots)
        return replace(super().take(slots), overall=overall)

    def fields(self) -> dict[str, Any]:
        return super().fields() | {"overall": self.overall}

    def read(self, fields: dict[str, Any], occupied: Array) -> Self:
        groups = super().read(fields, occupied)
        if fields["overall"] is None:
            return groups
        overall = self.start.read(fields["overall"], occupied)
        require(((overall.rows > 0) == (groups.rows > 0)).all(), "groups do not match the rows")
        return replace(groups, overall=overall)


def _all_parts(part: Part) -> list[Part]:
    inside: Any = part.parts.values() if isinstance(part, State) else ()
    inside = [part.start] if isinstance(part, Keyed) else inside
    return [part, *(found for each in inside for found in _all_parts(each))]


class GroupsDraft(KeyedDraft):
    def finish(self) -> Groups:
        parents, keys, slots = self.numbered()
        layout = self.layout
        shares = (layout.shares * np.bincount(parents, minlength=layout.slots)).take(parents)
        shares = shares.clip(max=1 << 31)  # far past the smallest budget, and safe to multiply
        states = [(part.inner, own) for (part, _), own in zip(self.parts, slots, strict=False)]
        rows = list(zip(self.rows, slots[len(states) :], strict=True))
        tasks = [partial(self.folded, Layout(len(parents), shares), states, rows)]
        if self.start.needs_overall(shares):
            wholes = [
                (part.inner, to.take(part.parents)) if part.overall is None else (part.overall, to)
                for part, to in self.parts
            ]
            tasks.append(partial(self.folded, layout, wholes, [(x, x.slots) for x in self.rows]))
        on_host = len(tasks) > 1 and all(isinstance(own, np.ndarray) for own in slots)
        size = sum(map(len, slots)) * (on_host and len(parents) < _MANY_GROUPS)
        inner, overall, *_ = *side_by_side(tasks, size), None
        groups: Groups = replace(
            self.start, slots=layout.slots, parents=parents, keys=keys, inner=inner, overall=overall
        )
        return groups


@dataclass(kw_only=True)
class Steps(Keyed):
    """Keeps the steps that are less than `size` below each slot's highest."""

    size: int

    @property
    def waiting_bytes(self) -> int:
        return 1 << 20  # rows that wait may already have expired

    def draft(self, layout: Layout) -> "StepsDraft":
        return StepsDraft(self, layout)

    def read(self, fields: dict[str, Any], occupied: Array) -> Self:
        steps = super().read(fields, occupied)
        values = steps.keys[0].values
        valid = values.dtype == np.int64 and ((values <= MAX_STEP) & (values >= -MAX_STEP)).all()
        require(valid, "a step is invalid")
        require(
            _are_live(steps.parents, steps.keys[0], self.size).all(), "a step is outside the window"
        )
        return steps


class StepsDraft(KeyedDraft):
    def finish(self) -> Steps:
        parents, (keys,), slots = self.numbered()
        live = _are_live(parents, keys, self.start.size)
        sources: list[Any] = [*(part.inner for part, _ in self.parts), *self.rows]
        pairs = list(zip(sources, slots, strict=True))
        if not live.all():
            places = np.where(live, live.cumsum() - 1, -1)
            pairs = [_without_expired(source, lookup(places, own)) for source, own in pairs]
            parents, keys = parents[live], keys.take(np.flatnonzero(live))
        layout = Layout(len(parents), self.layout.shares.take(parents))
        rows = [(own, to) for own, to in pairs[len(self.parts) :] if own.count]
        inner = self.folded(layout, pairs[: len(self.parts)], rows)
        steps: Steps = replace(
            self.start, slots=self.layout.slots, parents=parents, keys=(keys,), inner=inner
        )
        return steps


def _are_live(parents: Array, keys: KeyColumn, size: int) -> Array:
    steps = keys.expanded()
    live: Array = steps.take(parents.searchsorted(parents, "right") - 1) - steps < size
    return live


def _without_expired(source: State | Rows, slots: Array) -> tuple[Any, Array]:
    live = ops(slots).flatnonzero(slots >= 0)
    return (source, slots) if len(live) == len(slots) else (source.take(live), slots.take(live))
