"""Batches in which each row has a 0 or 1 for every label, along one axis."""

from collections.abc import Sequence
from typing import Any

import numpy as np

from streammetrics.inputs.arrays import Array, all_below, in_place
from streammetrics.inputs.arrays.alignment import column_marks, frame_columns, require_column_order
from streammetrics.inputs.arrays.ops import lookup, ops
from streammetrics.inputs.batch import Batch
from streammetrics.inputs.errors import BadValueError
from streammetrics.inputs.labels.classes import Classes
from streammetrics.inputs.labels.columns import Coded, Label, LabelColumn, as_label
from streammetrics.inputs.rows import Rows
from streammetrics.inputs.scores.checks import checked_scores
from streammetrics.inputs.selection import not_ignored, same_shape

IGNORED = -1


class LabelTable:
    """`truth` is (rows, labels) of 0, 1 and IGNORED. A row that is all ignored is dropped."""

    def __init__(
        self, batch: Batch, classes: Classes, ignore: Sequence[Label], axis: int = -1
    ) -> None:
        has_names = axis not in (0, -2)  # else a data frame's columns are the rows
        if has_names and classes.declared is not None:
            require_column_order(batch["y_true"], "y_true", classes.declared)
        self.names = classes.declared or frame_columns(batch["y_true"]) if has_names else None
        self._batch, given = batch, batch.labels("y_true")
        if axis == -1 and len(given.shape) > 2 and given.shape[-1] == 1:
            given = (
                given.with_codes(given.codes[..., 0]) if isinstance(given, Coded) else given[..., 0]
            )
        self._shape = tuple(given.shape)
        axes = len(self._shape)
        if axes > 1 and not -axes <= axis < axes:
            raise ValueError(f"y_true has shape {self._shape}, which has no class_axis={axis}")
        self._axis = axis % max(axes, 1)
        rows_shape = self._shape[: self._axis] + self._shape[self._axis + 1 :]
        if axes < 2 or 0 in self._shape:
            self.selection = batch.select_shape(rows_shape or self._shape)
            if not self.selection.is_empty:
                raise ValueError(
                    f"y_true has shape {self._shape}; multilabel truth is (rows, labels) of 0 and 1"
                )
            return
        self.width = self._shape[self._axis]
        if batch.preview:
            batch.preview.has_rows_first &= self._axis > 0
        tables = (batch.columns.get(name) for name in ("y_true", "y_score", "y_pred") if has_names)
        self._marks = (self.width, *column_marks(classes.declared, *tables))
        counted: Any = None
        if ignore and not batch.preview:
            counted = self._labels_last(not_ignored(given, ignore)).reshape(-1, self.width)
        self.selection = batch.select_shape(rows_shape, None if counted is None else counted.any(1))
        if not self.selection.is_empty:
            classes.admit(self._marks)
        if self.selection.count:
            self._counted = None if counted is None else self.selection.take_table(counted)
            truth = self._indicators(given, "y_true", "; drop other marks with ignore=")
            if self._counted is not None:
                truth[~self._counted] = IGNORED
            self.truth = truth

    def scores(self, values: Any, name: str) -> Array:
        """Checked scores; ignored entries hold 0."""
        given = in_place(values, name)
        self._require_shape(name, given.shape)
        if not self.selection.count:
            return given
        table = self.selection.take_table(self._labels_last(given))
        on_device = not isinstance(table, np.ndarray)
        if self._counted is not None and (on_device or table.dtype.kind in "fO"):
            table = ops(table).where(self._counted, table, 0)
        try:
            return checked_scores(table, name, self.selection)
        except BadValueError as error:
            raise self._as_passed(error) from None

    def predictions(self, name: str) -> Array:
        given = self._batch.labels(name)
        self._require_shape(name, given.shape)
        if not self.selection.count:
            return np.empty(0)
        return self._indicators(given, name, "; for scores, set threshold=")

    def with_values(self, values: Array) -> Rows | None:
        if not self.selection.count:
            return None
        return self.selection.keep(truth=self.truth, values=values, columns=self._marks)

    def _labels_last(self, entries: Array) -> Array:
        entries = entries.reshape(self._shape)
        if self._axis < entries.ndim - 1:
            entries = ops(entries).moveaxis(entries, self._axis, -1)
        return entries

    def _as_passed(self, error: BadValueError) -> BadValueError:
        """The error, with the label's index back at its own axis."""
        *row, label = error.position
        position = (*row[: self._axis], label, *row[self._axis :])
        moved = BadValueError(error.argument, position, error.value, error.reason)
        moved.rows = error.rows
        return moved

    def _require_shape(self, name: str, shape: tuple[int, ...]) -> None:
        shape = tuple(shape)
        if self.selection.is_empty and same_shape(shape, self.selection.shape):
            return  # a column of lists has no label axis if its lists are all missing
        if shape not in (self._shape, (*self._shape, 1)):
            raise ValueError(f"{name} has shape {shape}, but y_true has shape {self._shape}")

    def _indicators(self, given: LabelColumn, name: str, hint: str) -> Array:
        codes = given.codes if isinstance(given, Coded) else given
        if type(given) is np.ndarray and self._counted is None and all_below(given.ravel(), 2):
            codes = given.astype(np.int8)  # before the axes are moved, which then copies less
        table = self.selection.take_table(self._labels_last(codes))
        shown = given.with_codes(table) if isinstance(given, Coded) else table
        if isinstance(given, Coded):
            labels = map(as_label, given.values)
            table = lookup(np.array([label if label in (0, 1) else 2 for label in labels]), table)
        if self._counted is not None:
            table = table * self._counted
        if not all_below(table, 2):
            bad = (table < 0) | (table > 1)
            error = self.selection.refusal(name, shown, bad, f"each entry must be 0 or 1{hint}")
            raise self._as_passed(error)
        indicators: Array = ops(table).astype(table, ops(table).int8)
        return indicators
