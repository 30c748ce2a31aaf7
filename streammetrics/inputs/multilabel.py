"""Batches in which each row has a 0 or 1 for every label, on the last axis."""

from collections.abc import Sequence
from typing import Any

import numpy as np

from streammetrics.inputs.alignment import frame_columns, require_column_order
from streammetrics.inputs.arrays import Array, all_below, to_array
from streammetrics.inputs.batch import Batch
from streammetrics.inputs.classes import Classes
from streammetrics.inputs.labels import Coded, Label, LabelColumn, as_label, to_label_column
from streammetrics.inputs.rows import Rows, Selection, not_ignored, same_shape
from streammetrics.inputs.scores import checked_scores

IGNORED = -1


class LabelTable:
    """`truth` is (rows, labels) of 0, 1 and IGNORED. A row that is all ignored is dropped."""

    def __init__(self, batch: Batch, classes: Classes, ignore: Sequence[Label]) -> None:
        if classes.declared is not None:
            require_column_order(batch.y_true, "y_true", classes.declared)
        self.names = classes.declared or frame_columns(batch.y_true)
        given = to_label_column(batch.y_true, "y_true")
        if len(given.shape) > 2 and given.shape[-1] == 1:
            given = (
                given.with_codes(given.codes[..., 0]) if isinstance(given, Coded) else given[..., 0]
            )
        self._shape = given.shape
        if len(given.shape) < 2 or 0 in given.shape:
            self.rows = Selection(batch, given.shape[:-1] or given.shape, None)
            if self.rows.count:
                raise ValueError(
                    f"y_true has shape {given.shape}; multilabel truth is (rows, labels) of 0 and 1"
                )
            return
        self.width = given.shape[-1]
        counted: Any = not_ignored(given, ignore).reshape(-1, self.width) if ignore else None
        self.rows = Selection(batch, given.shape[:-1], None if counted is None else counted.any(1))
        if self.rows.count:
            classes.admit(self.width, batch.undo)
            self._counted = None if counted is None else self.rows.take_table(counted)
            truth = self._indicators(given, "y_true", "; drop other marks with ignore=")
            self.truth = truth if self._counted is None else np.where(self._counted, truth, IGNORED)

    def scores(self, values: Any, name: str) -> Array:
        """Checked scores; ignored entries hold 0."""
        given = to_array(values, name)
        self._require_shape(name, given.shape)
        if not self.rows.count:
            return given
        table = self.rows.take_table(given.reshape(self._shape))
        if self._counted is not None and table.dtype.kind in "fO":
            table = np.where(self._counted, table, 0)
        return checked_scores(table, name, self.rows)

    def predictions(self, values: Any, name: str) -> Array:
        given = to_label_column(values, name)
        self._require_shape(name, given.shape)
        if not self.rows.count:
            return np.empty(0)
        return self._indicators(given, name, "; for scores, set threshold=")

    def with_values(self, values: Array) -> Rows | None:
        if not self.rows.count:
            return None
        return Rows(self.truth, values, self.rows.weights, self.rows.keys, self.width)

    def _require_shape(self, name: str, shape: tuple[int, ...]) -> None:
        if not self.rows.count and same_shape(shape, self.rows.shape):
            return  # a column of lists has no label axis if its lists are all missing
        if shape not in (self._shape, (*self._shape, 1)):
            raise ValueError(f"{name} has shape {shape}, but y_true has shape {self._shape}")

    def _indicators(self, given: LabelColumn, name: str, hint: str) -> Array:
        codes = given.codes if isinstance(given, Coded) else given
        table = self.rows.take_table(codes.reshape(self._shape))
        shown = given.with_codes(table) if isinstance(given, Coded) else table
        if isinstance(given, Coded):
            labels = map(as_label, given.values)
            table = np.array([label if label in (0, 1) else 2 for label in labels]).take(table)
        if self._counted is not None:
            table = table * self._counted
        if not all_below(table, 2):
            bad = (table < 0) | (table > 1)
            raise self.rows.refusal(name, shown, bad, f"each entry must be 0 or 1{hint}")
        indicators: Array = table.astype(np.int8)
        return indicators
