"""Pairs: how often each label met each other one."""

from collections.abc import Sequence
from dataclasses import dataclass, field, replace
from itertools import compress, repeat
from typing import Any

import numpy as np

from streammetrics.counting.cells import Cells
from streammetrics.counting.runs import lengths_of
from streammetrics.counting.sparse import KeyCounter, Sparse
from streammetrics.counting.tally import Tally
from streammetrics.inputs import settings
from streammetrics.inputs.arrays import Array, chunks
from streammetrics.inputs.arrays.ops import ops, pass_length, scaled
from streammetrics.inputs.labels.codebook import Codebook
from streammetrics.inputs.labels.columns import Label, index_labels, sort_labels
from streammetrics.inputs.rows import Rows
from streammetrics.parts.part import USUAL_WAITING_BYTES, Draft, Layout, Part
from streammetrics.state_format import require


@dataclass(slots=True)
class Pairs(Part):
    """How often each label met each other one: a sparse square table for each slot.

    In `count`, `add(rows, first, second, labels)` takes two indices into `labels` for each row.
    Every slot that has rows must get a pair. In `result`, read `coordinates()`, and the cells'
    weights from `totals.tally.floats()`.

    Args:
        labels: The declared labels. If there are none, they are those that occur, sorted.
        declared: Whether `labels` is fixed.
        totals: The cells, keyed by (slot * side + row) * side + column, which the engine sets.

    Examples:
        >>> import numpy as np
        >>> from streammetrics import Rows
        >>> from streammetrics.parts import Layout, Pairs
        >>> draft = Pairs().draft(Layout.apart(1))
        >>> draft.add(Rows(3, {}, None), np.array([0, 0, 1]), np.array([1, 1, 1]), ["cat", "dog"])
        >>> part = draft.finish()
        >>> part.labels, part.coordinates()[1].tolist(), part.totals.tally.floats().tolist()
        (('cat', 'dog'), [0, 1], [2.0, 1.0])
    """

    labels: tuple[Label, ...] = ()
    declared: bool = False
    totals: Sparse = field(default_factory=Sparse.empty)

    @property
    def nbytes(self) -> int:
        return self.totals.nbytes

    @property
    def waiting_bytes(self) -> int:
        return min(64 * len(self.labels) ** 2 + USUAL_WAITING_BYTES, 1 << 25)

    def cells(self, fractional: bool) -> Cells:
        """Internal: the table of a part with one slot."""
        return Cells(
            len(self.labels), self.totals.keys, self.totals.tally.with_fractional(fractional)
        )

    def coordinates(self) -> tuple[Array, Array, Array]:
        """Return the slot, row and column of each cell."""
        return _coordinates(self.totals.keys, len(self.labels))

    def draft(self, layout: Layout) -> "PairsDraft":
        return PairsDraft(self, layout.slots)

    def take(self, slots: Array) -> "Pairs":
        return replace(self, totals=self.totals.take(slots, len(self.labels) ** 2)).compacted()

    def compacted(self) -> "Pairs":
        """Internal: this part without the discovered labels that no cell has."""
        side, keys = len(self.labels), self.totals.keys
        if self.declared:
            return self
        if (
            len(keys) > 4 * side
            and lengths_of(keys.searchsorted(np.arange(0, side * side + 1, side))).all()
        ):
            return self  # each label has a row in the first slot
        slots, rows, columns = self.coordinates()
        used = np.zeros(side, bool)
        used[rows] = used[columns] = True
        if used.all():
            return self
        labels = tuple(compress(self.labels, used.tobytes()))
        places = used.cumsum() - 1
        keys = (slots * len(labels) + places.take(rows)) * len(labels) + places.take(columns)
        return Pairs(labels, False, Sparse(keys, self.totals.tally))

    def fields(self) -> dict[str, Any]:
        return {"labels": () if self.declared else self.labels, "cells": self.totals}

    def read(self, fields: dict[str, Any], occupied: Array) -> "Pairs":
        labels = self.labels if self.declared else settings.saved_labels(fields["labels"])
        totals = Sparse.from_fields(fields["cells"], len(occupied) * len(labels) ** 2)
        pairs, has_cells = Pairs(labels, self.declared, totals), np.zeros(len(occupied), bool)
        has_cells[pairs.coordinates()[0]] = True
        require((has_cells == occupied).all(), "cells do not match the rows")
        require(pairs.compacted() is pairs, "a label is unused")
        return pairs


class PairsDraft(Draft):
    def __init__(self, start: Pairs, slots: int) -> None:
        self._start = start
        self._slots = slots
        self._counters: dict[Codebook, KeyCounter] = {}
        self._codebooks: dict[tuple[Label, ...], Codebook] = {}
        self._tables: list[tuple[Sequence[Any], Array, Tally]] = []

    def add(
        self, rows: Rows, first: Array, second: Array, labels: Sequence[Label] | Codebook
    ) -> None:
        """Count each row's weight under its two labels, given as indices into `labels`."""
        codebook = labels if isinstance(labels, Codebook) else self._codebook(tuple(labels))
        side = len(codebook.labels)
        if codebook not in self._counters:
            self._counters[codebook] = KeyCounter(self._size(side))
        counter = self._counters[codebook]
        if side == 2 and rows.slots is None and rows.weights is None:
            counter.absorb(*_binary_counts(first, second))
            return
        for part in chunks(rows.count, max(pass_length(first), 1 << 20)):
            keys = _cell_keys(first[part], second[part], side)
            if rows.slots is not None:
                keys = scaled(rows.slots[part], side * side) + keys
            counter.add(keys, None if rows.weights is None else rows.weights[part])

    def _codebook(self, labels: tuple[Label, ...]) -> Codebook:
        if labels not in self._codebooks:
            self._codebooks[labels] = Codebook(labels)
        return self._codebooks[labels]

    def absorb(self, part: Pairs, targets: Array) -> None:
        keys, stride = part.totals.keys, len(part.labels) ** 2
        if len(targets) > 1 or targets[0]:
            slots = keys // stride
            keys = keys + (targets.take(slots) - slots) * stride
        self._tables.append((part.labels, keys, part.totals.tally))

    def _size(self, side: int) -> int:
        size = self._slots * side * side
        if size >= 1 << 63:
            raise ValueError(f"{self._slots:,} groups of {side:,} labels are past the limit")
        return size

    def _all_labels(self) -> tuple[Label, ...]:
        """Sorted. Class scores give 0, 1, ..., which most often hold all the others."""
        books, earlier = list(self._counters), [own for own, _, _ in self._tables if own]
        classes = max((book.own_codes for book in books), default=0)
        ends = [label for own in earlier for label in (own[0], own[-1])]
        has_earlier = all(type(label) is int and 0 <= label < classes for label in ends)
        if has_earlier and all(book.own_codes == len(book.labels) for book in books):
            return index_labels(classes)
        spaces = {*(tuple(book.labels) for book in books), *earlier}
        return tuple(sort_labels(set().union(*spaces) - {None}))

    def finish(self) -> Pairs:
        tables, total = self._tables, None
        labels = self._start.labels if self._start.declared else self._all_labels()
        for codebook, counter in self._counters.items():
            if total is None and tuple(codebook.labels) == labels:
                total = counter
            else:
                counted = counter.total()
                tables.append((codebook.labels, counted.keys, counted.tally))
        total = total or KeyCounter(self._size(len(labels)))
        for own, keys, tally in tables:
            total.absorb(_relabelled(keys, own, labels), tally)
        totals = total.total()
        return Pairs(labels, self._start.declared, totals).compacted()


def _coordinates(keys: Array, side: int) -> tuple[Array, Array, Array]:
    lines = keys // max(side, 1)
    slots = lines // max(side, 1)
    return slots, lines - slots * side, keys - lines * side


def _relabelled(keys: Array, old: Sequence[Any], new: Sequence[Label]) -> Array:
    if old is new or old == new:
        return keys
    place = dict(zip(new, range(len(new)), strict=True))
    places = np.fromiter(map(place.get, old, repeat(0)), np.int64, len(old))
    slots, rows, columns = _coordinates(keys, len(old))
    moved: Array = (slots * len(new) + places.take(rows)) * len(new) + places.take(columns)
    return moved


def _cell_keys(rows: Any, columns: Any, side: int) -> Array:
    """row * side + column, in a narrow type."""
    xp = ops(rows)
    if xp is not np:
        narrow = xp.int16 if side * side < 1 << 15 else xp.int32 if side < 1 << 15 else xp.int64
        on_device: Array = columns.to(narrow).add(rows.to(narrow), alpha=side)
        return on_device
    keys: Array = rows.astype(np.min_scalar_type(side * side) if side < 1 << 16 else np.int64)
    keys *= side
    keys += columns.astype(keys.dtype, copy=False)
    return keys


def _binary_counts(rows: Array, columns: Array) -> tuple[Array, Tally]:
    """For two labels, three sums over bytes are faster than a scatter."""
    xp = ops(rows)
    rows, columns = (xp.astype(codes, xp.uint8, copy=False) for codes in (rows, columns))
    row, column, both = (int(xp.count_nonzero(x)) for x in (rows, columns, rows & columns))
    counts = np.array([len(rows) - row - column + both, column - both, row - both, both])
    return Tally(4, {0: counts}).sparse()
