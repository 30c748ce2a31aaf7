"""Rows: what `check` makes of a batch, and `count` receives."""

from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from itertools import accumulate
from operator import itemgetter
from typing import Any, TypeAlias

import numpy as np

from streammetrics.inputs.arrays import Array, chunks, is_tensor
from streammetrics.inputs.arrays.ops import ops, to_host
from streammetrics.inputs.labels.columns import Coded

Columns: TypeAlias = dict[Any, Any]


@dataclass(slots=True)
class Ragged:
    """A column with a sequence in each row. Index it with a slice or an array of rows.

    Args:
        values: All the sequences, end to end.
        lengths: The length of each.

    Examples:
        >>> import numpy as np
        >>> import streammetrics as sm
        >>> sm.Ragged(np.array([7, 8, 9]), np.array([1, 2]))[1:].values
        array([8, 9])
    """

    values: Array
    lengths: Array

    @property
    def starts(self) -> Array:
        """Where each row begins among the values."""
        starts: Array = self.lengths.cumsum() - self.lengths
        return starts

    def __getitem__(self, rows: slice | Array) -> "Ragged":
        lengths = self.lengths[rows]
        if isinstance(rows, slice) and rows.step is None:
            start = self.lengths[: rows.start or 0].sum()
            return Ragged(self.values[start : start + lengths.sum()], lengths)
        shifts = (self.starts[rows] - lengths.cumsum() + lengths).repeat(lengths)
        return Ragged(self.values[shifts + np.arange(len(shifts))], lengths)


class Rows:
    """Checked rows, from `Selection.keep`. `rows[name]` is a column.

    Args:
        count: The number of rows.
        columns: The columns, by name. Each is an array or a `Ragged` with an entry for each row.
            Anything else is a fact about all the rows. A container nests its members' columns.
        weights: Each row's weight, or None if all are 1.
        slots: Each row's place in the state, which a container sets.

    Examples:
        >>> import numpy as np
        >>> import streammetrics as sm
        >>> rows = sm.Batch({"y_true": [4, 9]}).select().keep(error=np.array([0.5, 2.0]))
        >>> rows.count, rows["error"].tolist(), rows.weights
        (2, [0.5, 2.0], None)
    """

    __slots__ = ("_per_slot", "columns", "count", "form", "nbytes", "selection", "slots", "weights")

    def __init__(
        self, count: int, columns: Columns, weights: Array | None, slots: Array | None = None
    ) -> None:
        self.count = count
        self.columns = columns
        self.weights = weights
        self.slots = slots
        self._per_slot: Array | None = None
        self.selection: Any = None  # where they stood in their batch, until it has been checked

    def __getitem__(self, name: str) -> Any:
        return self.columns[name]

    def __contains__(self, name: str) -> bool:
        return name in self.columns

    def member(self, name: str) -> "Rows":
        """Internal: the rows of one member of a container."""
        rows = Rows(self.count, self.columns[name], self.weights, self.slots)
        rows._per_slot = self._per_slot
        return rows

    def in_slots(self, slots: Array | None) -> "Rows":
        """Internal: the same rows in other slots."""
        return Rows(self.count, self.columns, self.weights, slots)

    def repeated(self, times: int | Array, **columns: Any) -> "Rows":
        """Return each row several times over, with its weight and its group.

        Args:
            times: How often: one number, or one for each row.
            **columns: The new rows' columns.
        """
        weights, slots = (
            x if x is None else ops(x).repeat(x, times) for x in (self.weights, self.slots)
        )
        count = self.count * times if isinstance(times, int) else int(times.sum())
        return Rows(count, columns, weights, slots)

    def per_slot(self, slots: int) -> Array:
        """Internal: how many rows each slot has."""
        if self.slots is None:
            return np.array([self.count])
        if self._per_slot is None:
            counts = to_host(ops(self.slots).bincount(self.slots, minlength=slots))
            self._per_slot = counts.astype(np.min_scalar_type(-self.count - 1))  # there may be many
        return self._per_slot

    def _mapped(self, count: int, change: Callable[[Any], Any]) -> "Rows":
        weights, slots = (None if x is None else change(x) for x in (self.weights, self.slots))
        return Rows(count, mapped(change, self.columns), weights, slots)

    def take(self, places: Array) -> "Rows":
        """Return the rows whose indices are in the array `places`."""
        return self._mapped(len(places), itemgetter(places))

    def chunks(self, size: int) -> Iterator["Rows"]:
        """Yield the rows, `size` at a time."""
        if size >= self.count:
            yield self
            return
        for part in chunks(self.count, size):
            count = min(part.stop, self.count) - part.start
            yield self._mapped(count, itemgetter(part))

    def measure(self) -> int:
        """Internal: note and return their `nbytes`, and note the `form` that joined rows share."""
        form: list[Any] = [self.weights is None]
        self.nbytes = _measured(self.columns, form) + getattr(self.weights, "nbytes", 0)
        self.form = tuple(form)
        return self.nbytes

    def detached(self) -> "Rows":
        """Internal: these rows, which now share no memory with the caller's arrays."""
        _detach(self.columns)
        self.weights = None if self.weights is None else self.weights.copy()
        self.selection = None
        return self

    @property
    def is_on_host(self) -> bool:
        """Internal: whether their columns are NumPy arrays."""
        return self.selection is None or not self.selection.device

    @staticmethod
    def join(parts: Sequence["Rows"]) -> "Rows":
        """Internal: several tables of one form, end to end."""
        if len(parts) == 1:
            return parts[0]
        weights = None if parts[0].weights is None else joined([part.weights for part in parts])
        rows = Rows(sum(part.count for part in parts), joined([p.columns for p in parts]), weights)
        rows.measure()
        return rows


def mapped(change: Callable[[Any], Any], columns: Any) -> Any:
    """Nested columns with each array changed."""
    kind = type(columns)
    if kind is dict:
        return {
            name: change(column) if type(column) is np.ndarray else mapped(change, column)
            for name, column in columns.items()
        }
    if kind is Coded:
        return columns.with_codes(change(columns.codes))
    return change(columns) if kind is Ragged or _is_array(columns) else columns


def _is_array(column: Any) -> bool:
    return isinstance(column, np.ndarray) or is_tensor(column)


def _detach(columns: Columns) -> None:
    for name, column in columns.items():
        if isinstance(column, np.ndarray):
            columns[name] = column.copy()
        elif type(column) is dict:
            _detach(column)
        elif type(column) is Coded:
            columns[name] = column.with_codes(column.codes.copy())
        elif type(column) is Ragged:
            columns[name] = Ragged(column.values.copy(), column.lengths.copy())


def _measured(columns: Columns, form: list[Any]) -> int:
    size = 0
    for name, column in columns.items():
        kind = type(column)
        if kind is np.ndarray:
            size += column.nbytes
            form += name, column.shape[1:], column.dtype
        elif kind is dict:
            form += name, len(column)
            size += _measured(column, form)
        elif kind is Coded:
            size += column.codes.nbytes + 64 * len(column.values)
            form += name, kind
        elif kind is Ragged:
            size += column.values.nbytes + column.lengths.nbytes
            form += name, kind, column.values.shape[1:], column.values.dtype
        else:
            size += getattr(column, "nbytes", 0)
            form += name, column
    return size


def joined(parts: Sequence[Any]) -> Any:
    """Nested columns of one form, end to end."""
    first = parts[0]
    if type(first) is dict:
        return {name: joined([part[name] for part in parts]) for name in first}
    if type(first) is Ragged:
        return Ragged(joined([p.values for p in parts]), joined([p.lengths for p in parts]))
    if type(first) is not Coded:
        return ops(first).concatenate(parts) if _is_array(first) else first
    xp = ops(first.codes)
    starts = accumulate((len(part.values) for part in parts), initial=0)
    codes = [xp.astype(p.codes, xp.int64) + start for p, start in zip(parts, starts, strict=False)]
    values = [value for part in parts for value in part.values]
    return Coded(xp.concatenate(codes), values, first.mixed)
