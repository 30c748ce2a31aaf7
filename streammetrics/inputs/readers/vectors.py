"""VectorReader: a batch in which each row has a true and a predicted number for each output."""

from collections.abc import Iterable
from numbers import Integral
from typing import Any

import numpy as np

from streammetrics.inputs import settings
from streammetrics.inputs.arrays import Array, largest, smallest, to_array
from streammetrics.inputs.arrays.alignment import column_marks, require_column_order
from streammetrics.inputs.arrays.precision import as_scores, why_not_a_score
from streammetrics.inputs.batch import Batch
from streammetrics.inputs.errors import BadValueError, ShapeError
from streammetrics.inputs.labels.codebook import MAX_LABELS
from streammetrics.inputs.labels.columns import Coded, Label
from streammetrics.inputs.selection import Selection, first_true, same_shape, value_at

LIMIT = 1e100  # so that a weight times a square is still a float


class VectorReader:
    """Reads `y_true` and `y_pred` or `y_score` for an accumulator whose rows hold numbers.

    Make one in `memory()`, and call `read` in `check`. A flat column has one output, and a table
    has one in each column. To keep shards with other outputs from merging, `count` puts the marks
    that `read` gives in a `Marks`, and `admit` hands that to the reader's own.

    Args:
        outputs: The number of outputs on the last axis, or their names. With 1, each entry of an
            array of any shape is a row. By default the first rows decide.

    Attributes:
        settings: `outputs`, in the form in which it can be saved.

    Raises:
        ValueError: `outputs` is invalid.

    Examples:
        >>> import streammetrics as sm
        >>> batch = sm.Batch({"y_true": [1, 2], "y_pred": [1, 3]})
        >>> selection, truth, predicted, marks = sm.VectorReader().read(batch)
        >>> truth.shape
        (2, 1)
    """

    def __init__(self, outputs: int | Iterable[Label] | None = None) -> None:
        self._names, self._width = None, None
        if isinstance(outputs, Iterable) and not isinstance(outputs, str):
            try:
                self._names = settings.declared_labels(outputs)
            except ValueError as error:
                raise ValueError(f"outputs must list distinct names in order: {error}") from None
            self._width = len(self._names or ())
        elif isinstance(outputs, Integral):
            self._width = settings.whole_number("outputs", outputs, 1, MAX_LABELS)
        elif outputs is not None:
            raise ValueError(f"outputs is a number or a list of names, got {outputs!r}")
        self._marks: dict[type, Any] = {} if self._width is None else {int: self._width}
        self.settings = {"outputs": self._names or self._width}

    def read(self, batch: Batch) -> tuple[Selection, Array, Array, tuple[Any, ...]]:
        """Return the rows that count, their truth and predictions as (rows, outputs), and marks.

        The tables are float32 or float64. The marks are their width and any names of columns.

        Args:
            batch: What `check` was given.

        Raises:
            ValueError: The batch must be refused, as for a number that is not finite.
        """
        name, given = batch.predictions(self._names, prefer_scores=False)
        truth, predicted = _as_array(batch["y_true"], "y_true"), _as_array(given, name)
        if not same_shape(truth.shape, predicted.shape):
            raise ShapeError(
                f"{name} has shape {predicted.shape}, but y_true has shape {truth.shape}"
            )
        shape, width = self._layout(truth.shape)
        if width > 1 and "sample_weight" in batch:
            batch = _with_row_weights(batch, truth.shape)
        selection = batch.select_shape(shape)
        marks: tuple[Any, ...] = (width,)
        if not selection.count:
            return selection, np.empty((0, width)), np.empty((0, width)), marks
        if width > 1:
            require_column_order(batch["y_true"], "y_true", self._names)
            marks += column_marks(self._names, batch["y_true"], given)
        if selection.weights is not None and largest(selection.weights) > LIMIT:
            selection.require(
                "sample_weight", selection.weights <= LIMIT, f"the limit is {LIMIT:g}"
            )
        tables = (
            _table(truth, "y_true", selection, width),
            _table(predicted, name, selection, width),
        )
        self.admit(marks)
        return selection, *tables, marks

    def admit(self, marks: Iterable[Any]) -> None:
        """Accept rows whose `marks` are like those of earlier rows, or raise ValueError."""
        for mark in marks:
            if (known := self._marks.setdefault(type(mark), mark)) == mark:
                continue
            if isinstance(mark, int):
                source = "earlier rows had" if self._width is None else "outputs= calls for"
                raise ValueError(f"the number of outputs is {mark:,}, but {source} {known:,}")
            raise ValueError(
                f"got the columns {settings.shown(list(mark))}, but earlier rows had "
                f"{settings.shown(list(known))}; give them in one order"
            )

    def _layout(self, shape: tuple[int, ...]) -> tuple[tuple[int, ...], int]:
        """The shape of the rows, and the outputs in each."""
        if self._width == 1 or len(shape) < 2:
            return shape, 1
        if self._width is None and len(shape) > 2 and shape[-1] > 1:
            raise ShapeError(
                f"y_true has shape {shape}; set outputs=1 to count each entry as a row, "
                f"or outputs={shape[-1]} if the last axis holds the outputs"
            )
        if shape[-1] > MAX_LABELS or (not shape[-1] and 0 not in shape[:-1]):
            raise ShapeError(f"y_true has shape {shape}; a row has 1 to {MAX_LABELS:,} outputs")
        return shape[:-1], shape[-1]


def _with_row_weights(batch: Batch, shape: tuple[int, ...]) -> Batch:
    """A row's weight may be repeated for each output, as frameworks hand it on."""
    weights = to_array(batch["sample_weight"], "sample_weight")
    if weights.shape != shape:
        return batch
    differs = (weights != weights[..., :1]) & (weights == weights)[..., :1]  # NaN is refused later
    if differs.any():
        index = first_true(differs)
        reason = "a row has one weight for all its outputs"
        raise BadValueError("sample_weight", index, value_at(weights, index), reason)
    return batch.with_weights(weights[..., 0])


def _as_array(column: Any, name: str) -> Array:
    return column.expanded() if type(column) is Coded else to_array(column, name)


def _table(array: Array, name: str, selection: Selection, width: int) -> Array:
    given = selection.take_table(array.reshape(-1, width))
    table: Array = as_scores(given)
    if largest(table) <= LIMIT and smallest(table) >= -LIMIT:  # which NaN is not
        return table
    bad = ~(abs(table.astype(np.float64)) <= LIMIT)
    index = first_true(bad)
    value, reason = value_at(given, index), f"values must be finite, and within ±{LIMIT:g}"
    if np.isnan(table[index]):
        reason = why_not_a_score(value).replace("scores", "values")
    if width == 1 and array.ndim <= len(selection.shape):
        given, bad = given[:, 0], bad[:, 0]
    raise selection.refusal(name, given, bad, reason)
