"""A batch as flat, aligned columns, less the rows that weigh nothing or are ignored."""

import sys
from collections.abc import Iterator, Sequence
from math import inf, prod
from typing import Any, overload

import numpy as np

from streammetrics.inputs.arrays import Array, as_numbers, largest, run_starts, smallest, to_array
from streammetrics.inputs.batch import Batch, Key
from streammetrics.inputs.errors import BadValueError, ShapeError
from streammetrics.inputs.labels import Coded, Label, LabelColumn, as_label, twin


class Selection:
    """Which rows of a batch count, their weights, and where each stood in what was passed."""

    __slots__ = ("count", "kept", "keys", "shape", "undo", "weights")

    def __init__(self, batch: Batch, shape: tuple[int, ...], keep: Array | None) -> None:
        """`shape` is the shape of the rows; `keep` is a flat mask, or None for all of them."""
        batch.require_aligned()
        self.shape = shape
        self.undo = batch.undo
        self.count = prod(shape)
        self.kept: Array | None = None
        self.weights: Array | None = None
        self.keys: tuple[Array, ...] = ()
        if batch.sample_weight is not None:
            self._keep_weighted(to_array(batch.sample_weight, "sample_weight"), keep)
        elif keep is not None:
            self._keep(keep)
        if batch.keys:
            columns = [self._align(key) for key in batch.keys]
            if self.count:
                pairs = zip(batch.keys, columns, strict=True)
                self.keys = tuple(key.encode(column, self) for key, column in pairs)

    def _keep(self, keep: Array) -> None:
        if not keep.all():
            self.kept = np.flatnonzero(keep)
            self.count = len(self.kept)

    def _keep_weighted(self, given: Array, keep: Array | None) -> None:
        self.require_shape("sample_weight", given.shape)
        given = given.ravel()
        if given.dtype.kind == "b":
            self._keep(given if keep is None else keep & given)
            return
        weights = as_numbers(given)
        if self.count and not smallest(weights) > 0:
            keep = weights != 0 if keep is None else keep & (weights != 0)
        if keep is not None:
            self._keep(keep)
        self.weights = weights = self.take(weights)
        if self.count and not (largest(weights) < inf and (keep is None or smallest(weights) > 0)):
            bad = ~((weights > 0) & (weights < inf))
            reason = "weights must be finite numbers, zero or above"
            raise self.refusal("sample_weight", self.take(given), bad, reason)

    def _align(self, key: Key) -> LabelColumn:
        """One key for each row. A key may cover the whole batch, or a sample's tokens or pixels."""
        codes = key.column.codes if isinstance(key.column, Coded) else key.column
        if codes.shape != self.shape:
            leading = codes.shape[:1] + without_trailing_ones(codes.shape[1:])
            if leading != self.shape[: len(leading)]:
                self.require_shape(key.name, codes.shape)
                leading = ()
            padding = (1,) * (len(self.shape) - len(leading))
            codes = np.broadcast_to(codes.reshape(leading + padding), self.shape)
        return self.take(key.column.with_codes(codes) if isinstance(key.column, Coded) else codes)

    def require_shape(self, name: str, shape: tuple[int, ...], hint: str = "") -> None:
        """`hint` is added to the error for a shape with more axes."""
        if not same_shape(shape, self.shape):
            hint = hint if len(shape) > len(self.shape) else ""
            raise ShapeError(
                f"{name} has shape {shape}, but the rows of y_true have shape {self.shape}{hint}"
            )

    @overload
    def take(self, column: Array) -> Array: ...
    @overload
    def take(self, column: Coded) -> Coded: ...
    def take(self, column: LabelColumn) -> LabelColumn:
        """The kept rows of a column with one value per row, flat."""
        if isinstance(column, Coded):
            return column.with_codes(self.take(column.codes))
        flat = column if column.ndim == 1 else column.reshape(-1)
        return flat if self.kept is None else flat.take(self.kept)

    def take_table(self, table: Any) -> Any:
        """The kept rows of an array whose last axis is classes, as (rows, classes)."""
        flat = table.reshape(-1, table.shape[-1])
        return flat if self.kept is None else flat[self.kept]

    def refusal(self, name: str, column: LabelColumn, bad: Array, reason: str) -> BadValueError:
        """The error for the first true entry of `bad`, a mask over the kept rows of `column`."""
        row, *rest = (int(index) for index in np.unravel_index(bad.argmax(), bad.shape))
        return BadValueError(
            name, (*self.position(row), *rest), value_at(column, (row, *rest)), reason
        )

    def position(self, row: int) -> tuple[int, ...]:
        flat = row if self.kept is None else int(self.kept[row])
        return tuple(int(index) for index in np.unravel_index(flat, self.shape))


def value_at(column: LabelColumn, index: tuple[int, ...]) -> Any:
    value = column.values[column.codes[index]] if isinstance(column, Coded) else column[index]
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
        return counted.take(truth.codes.ravel())
    flat = truth.reshape(-1)
    flat = flat.view(np.uint8) if flat.dtype.kind == "b" else flat
    numbers = [label for label in ignore if isinstance(label, int)]
    keep: Array = flat != numbers[0] if numbers else np.ones(len(flat), bool)
    for label in numbers[1:]:
        keep &= flat != label
    return keep


def first_ignored(ignore: Sequence[Label]) -> int:
    """No integer from 0 up to this one, exclusive, is ignored."""
    return min((x for x in ignore if isinstance(x, int) and x >= 0), default=sys.maxsize)


def select(batch: Batch, truth: LabelColumn, ignore: Sequence[Label]) -> Selection:
    """The rows of a batch that has one true label per row."""
    if not ignore:
        return Selection(batch, truth.shape, None)
    rows = Selection(batch, truth.shape, not_ignored(truth, ignore))
    # A label that differs from an ignored one in type alone was surely meant to be ignored.
    for label in ignore:
        other = twin(label)
        if other is not None and (isinstance(truth, Coded) or isinstance(other, int)):
            kept = rows.take(truth)
            mistyped = ~not_ignored(kept, [other])
            if mistyped.any():
                reason = f"ignore has {label!r}; use numbers or strings for both"
                raise rows.refusal("y_true", kept, mistyped, reason)
    return rows


class Rows:
    """Checked rows, ready to count. They may still share memory with the caller's arrays.

    `classes` is the length of the class axis that the batch had, or 0.
    """

    __slots__ = ("classes", "keys", "size", "truth", "values", "weights")

    def __init__(
        self,
        truth: Array,
        values: Array,
        weights: Array | None,
        keys: tuple[Array, ...],
        classes: int = 0,
    ) -> None:
        self.truth = truth
        self.values = values
        self.weights = weights
        self.keys = keys
        self.classes = classes
        self.size = values.size

    def detach(self) -> None:
        """Stop sharing memory with the caller, or with a larger batch."""
        self.truth, self.values = self.truth.copy(), self.values.copy()
        if self.weights is not None:
            self.weights = self.weights.copy()
        if self.keys:
            self.keys = tuple(key.copy() for key in self.keys)

    def __getitem__(self, part: slice | Array) -> "Rows":
        weights = None if self.weights is None else self.weights[part]
        keys = self.keys and tuple(key[part] for key in self.keys)
        return Rows(self.truth[part], self.values[part], weights, keys, self.classes)

    @staticmethod
    def join(parts: Sequence["Rows"]) -> "Rows":
        if len(parts) == 1:
            return parts[0]
        truths = [part.truth for part in parts]
        return Rows(
            np.concatenate(truths),
            np.concatenate([part.values for part in parts]),
            join_weights([part.weights for part in parts], truths),
            tuple(map(np.concatenate, zip(*(part.keys for part in parts), strict=True))),
            parts[0].classes,
        )

    def last_key(self) -> int:
        """The highest value of the outermost key."""
        return int(self.keys[0].max())

    def split(self, above: int | None = None) -> Iterator[tuple[int, "Rows"]]:
        """Each value of the outermost key (if it is past `above`), with its rows."""
        keys = self.keys[0]
        rows = Rows(self.truth, self.values, self.weights, self.keys[1:], self.classes)
        low, high = int(keys.min()), int(keys.max())
        if above is not None and low <= above:
            if high > above:
                yield from self[np.flatnonzero(keys > above)].split()
            return
        if low == high:
            yield low, rows
            return
        if high - low < 1 << 16:  # NumPy sorts 16-bit keys by radix
            order = (keys - low).astype(np.uint16).argsort(kind="stable")
        else:
            order = keys.argsort()
        keys, rows = keys.take(order), rows[order]
        starts = np.flatnonzero(run_starts(keys)).tolist()
        ends = [*starts[1:], len(keys)]
        for key, start, end in zip(keys.take(starts).tolist(), starts, ends, strict=True):
            yield key, rows[start:end]


def join_weights(weights: Sequence[Array | None], columns: Sequence[Array]) -> Array | None:
    """The weights of several columns end to end, where None stands for ones."""
    if all(part is None for part in weights):
        return None
    pairs = zip(weights, columns, strict=True)
    return np.concatenate([np.ones(len(column)) if w is None else w for w, column in pairs])
