"""Which rows of a batch count: all but those that weigh nothing or are ignored."""

import sys
from collections.abc import Sequence
from functools import lru_cache, reduce
from math import inf, prod
from operator import or_
from typing import Any, TypeVar, cast, overload

import numpy as np

from streammetrics.inputs.arrays import Array, as_numbers, in_place, largest, smallest
from streammetrics.inputs.arrays.ops import equals, lookup, ops, to_host
from streammetrics.inputs.arrays.precision import as_scores, why_not_a_score
from streammetrics.inputs.errors import BadValueError, ShapeError
from streammetrics.inputs.labels.columns import (
    Coded,
    Label,
    LabelColumn,
    as_label,
    other_spelling,
    to_label_column,
    why_not_a_label,
)
from streammetrics.inputs.rows import Rows

AnyColumn = TypeVar("AnyColumn", bound=LabelColumn)


class Selection:
    """The rows of a batch that count, from `Batch.select`.

    Read their columns with `numbers` and `labels`, refuse bad ones with `require`, and hand on
    what `count` needs with `keep`. Errors give positions in the arrays as they were passed.

    Attributes:
        count: The number of kept rows.
        weights: Their weights, or None if all are 1.

    Examples:
        >>> import streammetrics as sm
        >>> selection = sm.Batch({"y_true": [4, 9]}).select("y_true")
        >>> values = selection.numbers("y_true")
        >>> selection.require("y_true", values >= 0, "it must not be negative")
        >>> selection.keep(root=values**0.5)["root"].tolist()
        [2.0, 3.0]
    """

    __slots__ = (
        "_columns",
        "_values_later",
        "count",
        "device",
        "ignore",
        "kept",
        "shape",
        "weights",
    )

    def __init__(
        self,
        columns: dict[str, Any],
        shape: tuple[int, ...],
        mask: Array | None,
        device: Any = None,
        *,
        values_later: bool = False,
    ) -> None:
        """Internal: `shape` is the shape of the rows; `mask` is flat, or None to keep them all."""
        self._columns = columns
        self._values_later = values_later
        self.shape = shape
        self.device = device  # the operations of the device that the columns are on, if any
        self.count = 0 if values_later else prod(shape)
        self.kept: Array | None = None
        self.weights: Array | None = None
        self.ignore: Sequence[Label] = ()
        if "sample_weight" in columns:
            given = in_place(columns["sample_weight"], "sample_weight")
            self.require_shape("sample_weight", given.shape)
            if self.count:
                self._keep_weighted(given.ravel(), mask)
        elif mask is not None and self.count:
            self._keep(mask)

    @property
    def is_empty(self) -> bool:
        """Internal: whether it is known that no row counts."""
        return 0 in self.shape if self._values_later else not self.count

    def numbers(self, name: str) -> Array:
        """Return a number for each kept row, as float64.

        Args:
            name: The column.

        Raises:
            ValueError: A value is NaN, missing or no number, or the column has another shape.
        """
        given = self._column(self._as_array(name), name)
        numbers = as_scores(given)
        if np.count_nonzero(bad := np.isnan(numbers)):
            reason = why_not_a_score(given[bad][0]).replace("scores", "values")
            raise self.refusal(name, given, bad, reason)
        return numbers.astype(np.float64, copy=False)

    def labels(self, name: str) -> Array:
        """Return a label for each kept row: integers, or objects that are integers or strings.

        Args:
            name: The column.

        Raises:
            ValueError: A value is missing or no label, or the column has another shape.
        """
        given = to_label_column(self._columns[name], name)
        if not isinstance(given, Coded):
            return self._column(given.astype(np.int64) if given.dtype == bool else given, name)
        column = self._column(given, name)
        labels = np.array([as_label(value) for value in column.values], object)
        if (bad := np.equal(labels, np.array(None)).take(column.codes)).any():
            raise self.refusal(name, column, bad, why_not_a_label(value_at(column, bad.argmax())))
        return labels.take(column.codes)

    def _as_array(self, name: str) -> Array:
        column = self._columns[name]
        return column.expanded() if isinstance(column, Coded) else in_place(column, name)

    def _column(self, column: AnyColumn, name: str) -> AnyColumn:
        self.require_shape(name, column.shape)
        kept: Any = self.take(cast(Any, column))
        if not self.count:  # in a preview, which takes no rows out
            kept = kept.with_codes(kept.codes[:0]) if isinstance(kept, Coded) else kept[:0]
        return cast(AnyColumn, kept)

    def require(self, name: str, valid: Array, reason: str) -> None:
        """Refuse the batch unless every kept row is valid.

        Args:
            name: The column to blame.
            valid: A mask over the kept rows.
            reason: What the error says is wrong.

        Raises:
            BadValueError: Some row is not valid. The error names the first.
        """
        if not valid.all():
            given = self.take(self._as_array(name))
            raise self.refusal(name, given, ~valid, reason)

    def keep(self, **columns: Any) -> Rows:
        """Return the kept rows with their weights, for `check` to hand to `count`.

        Args:
            **columns: Arrays, each with an entry for every kept row.
        """
        rows = Rows(self.count, columns, self.weights)
        rows.selection = self
        return rows

    def _keep(self, mask: Array) -> None:
        if not mask.all():
            self.kept = ops(mask).flatnonzero(mask)
            self.count = len(self.kept)

    def _keep_weighted(self, given: Array, mask: Array | None) -> None:
        if given.dtype == ops(given).bool:
            self._keep(given if mask is None else mask & given)
            return
        weights = as_numbers(given)
        if not smallest(weights) > 0:
            mask = weights != 0 if mask is None else mask & (weights != 0)
        if mask is not None:
            self._keep(mask)
        self.weights = weights = self.take(weights)
        if self.count and not (largest(weights) < inf and (mask is None or smallest(weights) > 0)):
            bad = ~((weights > 0) & (weights < inf))
            reason = "weights must be finite numbers, zero or above"
            raise self.refusal("sample_weight", self.take(given), bad, reason)

    def spread_shape(self, name: str, shape: tuple[int, ...]) -> tuple[int, ...]:
        """Internal: how to broadcast a column whose entries cover a row, a sample or the batch."""
        leading = shape[:1] + without_trailing_ones(shape[1:])
        if leading != self.shape[: len(leading)]:
            self.require_shape(name, shape)
            leading = ()
        return leading + (1,) * (len(self.shape) - len(leading))

    def spread(self, name: str, column: LabelColumn) -> LabelColumn:
        """Internal: such a column, with an entry for each kept row."""
        codes = column.codes if isinstance(column, Coded) else column
        codes = self.device.asarray(codes) if self.device else to_host(codes)
        if codes.shape != self.shape:
            spread = codes.reshape(self.spread_shape(name, tuple(codes.shape)))
            codes = ops(codes).broadcast_to(spread, self.shape)
        return self.take(column.with_codes(codes) if isinstance(column, Coded) else codes)

    def require_shape(self, name: str, shape: tuple[int, ...], hint: str = "") -> None:
        """Internal: refuse another shape. `hint` is added to the error for one with more axes."""
        if shape != self.shape and not same_shape(shape := tuple(shape), self.shape):
            hint = hint if len(shape) > len(self.shape) else ""
            rows = "the rows of y_true" if "y_true" in self._columns else "the rows"
            raise ShapeError(f"{name} has shape {shape}, but {rows} have shape {self.shape}{hint}")

    @overload
    def take(self, column: Array) -> Array: ...
    @overload
    def take(self, column: Coded) -> Coded: ...
    def take(self, column: LabelColumn) -> LabelColumn:
        """Internal: the kept rows of a column with one value per row, flat."""
        if isinstance(column, Coded):
            return column.with_codes(self.take(column.codes))
        flat = column if column.ndim == 1 else column.reshape(-1)
        return flat if self.kept is None else flat.take(self.kept)

    def take_table(self, table: Any) -> Any:
        """Internal: the kept rows of an array whose last axis is classes, as (rows, classes)."""
        flat = table.reshape(-1, table.shape[-1])
        return flat if self.kept is None else flat[self.kept]

    def refusal(self, name: str, column: LabelColumn, bad: Array, reason: str) -> BadValueError:
        """Internal: the error for the first true entry of `bad`, a mask over the kept rows."""
        row, *rest = index = first_true(bad)
        error = BadValueError(name, (*self.position(row), *rest), value_at(column, index), reason)
        return self.with_bad_rows(error, bad)

    def with_bad_rows(self, error: BadValueError, bad: Array) -> BadValueError:
        """Internal: the error, with the `rows` that a mask marks, on the host alone."""
        if isinstance(bad, np.ndarray) and len(bad) == self.count and not self.device:
            found = np.flatnonzero(bad.reshape(len(bad), -1).any(1))
            error.rows = found if self.kept is None else self.kept.take(found)
        return error

    def position(self, row: int) -> tuple[int, ...]:
        """Internal: where a kept row stands in the arrays as they were passed."""
        flat = row if self.kept is None else int(self.kept[row])
        return tuple(int(index) for index in np.unravel_index(flat, self.shape))


def first_true(mask: Array) -> tuple[int, ...]:
    flat = int(mask.view(ops(mask).uint8).argmax())
    return tuple(int(index) for index in np.unravel_index(flat, tuple(mask.shape)))


def value_at(column: LabelColumn, index: Any) -> Any:
    if isinstance(column, Coded):
        value = column.values[column.codes[index]]
    else:
        value = column[index] if isinstance(column, np.ndarray) else column[index].item()
    return value.item() if isinstance(value, np.number | np.bool_ | np.str_) else value


def without_trailing_ones(shape: tuple[int, ...]) -> tuple[int, ...]:
    while shape and shape[-1] == 1:
        shape = shape[:-1]
    return shape


def same_shape(first: tuple[int, ...], second: tuple[int, ...]) -> bool:
    if first == second or (0 in first and 0 in second):
        return True
    return without_trailing_ones(first) == without_trailing_ones(second)


def not_ignored(truth: LabelColumn, ignore: Sequence[Label]) -> Array:
    """A flat mask of the entries whose truth is not in `ignore`."""
    if isinstance(truth, Coded):
        ignored = set(ignore)
        counted = np.array([as_label(value) not in ignored for value in truth.values], bool)
        return lookup(counted, truth.codes.ravel())
    flat, xp = truth.reshape(-1), ops(truth)
    masks = [equals(flat, label) for label in ignore if isinstance(label, int)]
    kept: Array = ~reduce(or_, masks) if masks else xp.ones(len(flat), xp.bool)
    return kept


@lru_cache(maxsize=64)
def first_ignored(ignore: tuple[Label, ...]) -> int:
    """No integer from 0 up to this one, exclusive, is ignored, as a number or as text."""
    numbers = (label if isinstance(label, int) else other_spelling(label) for label in ignore)
    return min((x for x in numbers if isinstance(x, int) and x >= 0), default=sys.maxsize)


def refuse_mistyped(
    name: str, truth: LabelColumn, selection: Selection, ignore: Sequence[Label]
) -> None:
    """A label that differs from an ignored one in type alone was surely meant to be ignored."""
    for label in ignore if selection.count else ():
        other = other_spelling(label)
        if other is not None and (isinstance(truth, Coded) or isinstance(other, int)):
            kept = selection.take(truth)
            mistyped = ~not_ignored(kept, [other])
            if mistyped.any():
                reason = f"ignore has {label!r}; use numbers or strings for both"
                raise selection.refusal(name, kept, mistyped, reason)
