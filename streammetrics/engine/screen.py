"""A quick test that a small batch cannot be refused, so that `check` can see it later, in bulk."""

from collections.abc import Sequence
from math import inf
from typing import Any, NamedTuple

import numpy as np

from streammetrics.inputs.arrays import CHUNK, SCORE_TYPES, Array, as_codes, largest, smallest


class Screen(NamedTuple):
    """The NumPy arrays that are sure to pass `check`, with any positive, finite weights.

    `Accumulator.screen` gives one, so that small batches can be checked later, in bulk.

    Attributes:
        truth: Flat true labels pass if they are below this and not negative. They come beside
            one of the next three.
        labels: Predicted labels pass if they are below this.
        scores: Whether one score for each row passes.
        columns: A table of scores passes if it has this many columns.
        probabilities: Whether scores must be between 0 and 1.

    Examples:
        >>> import streammetrics as sm
        >>> sm.Screen(truth=2, scores=True)  # 0 or 1, and any score
        Screen(truth=2, labels=0, scores=True, columns=0, probabilities=False)
    """

    truth: int  # flat truth below this and not negative, beside one of the following
    labels: int = 0  # predicted labels below this
    scores: bool = False  # one score per row
    columns: int = 0  # a table of scores with this many columns
    probabilities: bool = False  # whether scores must be between 0 and 1

    def passed(self, truth: Any, values: Any, weights: Any = None) -> tuple[Array, ...] | None:
        """Internal: the batch, if it passes."""
        if type(truth) is not np.ndarray or type(values) is not np.ndarray or truth.ndim != 1:
            return None
        limit, labels, scores, columns, probabilities = self
        if values.ndim == 2 and values.shape[1] == columns:
            limit, labels, scores = min(limit, columns), 0, True
        elif values.ndim != 1:
            return None
        if len(truth) != len(values) or not 0 < values.size <= CHUNK:
            return None
        truth = as_codes(truth, limit)
        if labels:
            values = as_codes(values, labels)
        elif not (scores and values.dtype in SCORE_TYPES):
            return None
        elif probabilities:
            values = values if smallest(values) >= 0 and largest(values) <= 1 else None
        else:
            values = values if largest(values) <= inf else None  # which NaN is not
        if truth is None or values is None:
            return None
        if weights is None:
            return truth, values
        flat = type(weights) is np.ndarray and weights.shape == truth.shape
        valid = flat and weights.dtype in SCORE_TYPES and smallest(weights) > 0
        return (truth, values, weights) if valid and largest(weights) < inf else None


def strictest(screens: Sequence[Screen | None]) -> Screen | None:
    """The screen that passes only what all of these do."""
    if None in screens:
        return None
    truth, labels, scores, columns, probabilities = zip(*screens, strict=True)
    width = columns[0] if len(set(columns)) == 1 else 0
    return Screen(min(truth), min(labels), all(scores), width, any(probabilities))


class Tray:
    """Room for screened batches of one form. Its owner knows how many of its rows are filled."""

    __slots__ = ("_form", "_length", "_truth", "_values", "_weights", "nbytes")

    def __init__(self, batch: tuple[Array, ...], last_rows: int, room: float) -> None:
        """Each tray is longer than the last, while there is room, so short streams stay small."""
        truth, values, *weights = batch
        row_bytes = truth.itemsize + values[:1].nbytes + 8 * len(weights)
        length = min(max(16 * last_rows, 4 * len(truth)), int(room) // row_bytes + len(truth))
        self._form = truth.dtype, values.dtype, values.shape[1:], len(batch)
        self._length, self.nbytes = length, length * row_bytes
        self._truth = np.empty(length, truth.dtype)
        self._values = np.empty((length, *values.shape[1:]), values.dtype)
        self._weights = np.empty(length) if weights else None

    def put(self, batch: tuple[Array, ...], start: int) -> int:
        """Copy a batch in, and give the rows that are then filled; or 0 if it does not fit."""
        truth, values = batch[0], batch[1]
        stop = start + len(truth)
        form = truth.dtype, values.dtype, values.shape[1:], len(batch)
        if stop > self._length or form != self._form:
            return 0
        self._truth[start:stop], self._values[start:stop] = truth, values
        if self._weights is not None:
            self._weights[start:stop] = batch[2]
        return stop

    def columns(self, start: int, stop: int) -> dict[str, Any]:
        values = self._values[start:stop]
        columns = {"y_true": self._truth[start:stop], "y_pred": values, "y_score": values}
        if self._weights is not None:
            columns["sample_weight"] = self._weights[start:stop]
        return columns
