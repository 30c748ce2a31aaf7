"""Softmax and sigmoid in float64, in forms that neither overflow nor lose the order of logits.

Each row's result depends on that row alone, which keeps state independent of batching.
"""

from functools import reduce
from operator import iadd
from typing import Any

import numpy as np

from streammetrics.inputs.arrays import (
    Array,
    as_numbers,
    chunks,
    largest,
    smallest,
    to_array,
)
from streammetrics.inputs.arrays.ops import ops, pass_length, scaled
from streammetrics.inputs.scores.ranking import (
    FEW_CLASSES,
    MANY_CLASSES,
    column_winners,
    row_starts,
)

# Stands in for an infinite logit, so that differences stay defined.
_HUGE = 1e300


def sigmoid(logits: Array) -> Array:
    probabilities: Array = 1 / (1 + ops(logits).exp(-logits))
    return probabilities


class ClassColumns:
    """A finite float64 copy of (rows, classes) scores, as `values` of shape (classes, rows).

    With few classes each class is contiguous, which spares NumPy a loop for every short row.
    """

    def __init__(self, table: Array, *, is_finite: bool = False) -> None:
        self.xp = ops(table)
        self._few = self.xp is np and table.shape[1] <= FEW_CLASSES
        if self.xp is not np:
            wide = self.xp.astype(table, self.xp.float64).contiguous().clip_(-_HUGE, _HUGE)
            self.values, self._narrow, self.flat = wide.T, wide.T, wide.ravel()
            return
        self._narrow = np.ascontiguousarray(table.T) if self._few else table.T
        self.values = self._narrow.astype(np.float64, order="C" if self._few else "F")
        self.flat = self.values.ravel("K")
        if not is_finite and max(largest(table), -smallest(table)) > _HUGE:
            self.flat.clip(-_HUGE, _HUGE, out=self.flat)
            self._narrow = self.values

    def winners(self) -> Array:
        """They are found in the table as it came, which may have half the bytes."""
        found: Array = column_winners(self._narrow) if self._few else self._narrow.argmax(0)
        return found

    def top_probabilities(self, truth: Array, own: Array) -> tuple[Array, Array]:
        """Each row's highest, and whether its true class, which has `own`, is the winner."""
        narrow, (classes, rows) = self._narrow, self.values.shape
        if self.xp is np and classes < MANY_CLASSES:  # where finding winners is slow
            if self._few:
                top = np.maximum.reduce(narrow)
                at_top = narrow == top
            else:  # their bits have the same order, and short rows of integers are far quicker
                flat = narrow.T.ravel()
                bits = np.maximum.reduceat(
                    flat.view(f"i{flat.itemsize}"), row_starts(rows, classes)
                )
                top = bits.view(flat.dtype)
                at_top = flat == top.repeat(classes)
            if np.count_nonzero(at_top) == rows:  # so there is no tie
                top = top.astype(np.float64, copy=False)
                return top, own == top
        winners = self.winners()
        return self.flat.take(self.cells(winners)), winners == truth

    def cells(self, classes: Array) -> Array:
        """Where in `flat` each row has the given class."""
        count, rows = self.values.shape
        if self.xp is not np:
            on_device: Array = classes + self.xp.arange(0, rows * count, count)
            return on_device
        cells = scaled(classes, rows) if self._few else classes.astype(np.intp)
        cells += row_starts(rows, 1 if self._few else count)
        return cells

    def sum(self, values: Array) -> Array:
        """Over the classes, in an order that does not depend on the number of rows."""
        if self.xp is not np:
            return _sum_by_halves(values)
        total: Array = (
            reduce(iadd, values[2:], values[0] + values[1]) if self._few else values.sum(0)
        )
        return total


def _sum_by_halves(values: Array) -> Array:
    """A device picks the order of its own sums by the shape of the whole batch."""
    while len(values) > 1:
        half = len(values) // 2
        sums = values[:half] + values[half : 2 * half]
        if len(values) % 2:
            sums[0] += values[-1]
        values = sums
    total: Array = values[0]
    return total


def log_odds(logits: Any) -> Array:
    """Return log(p / (1 - p)) of each softmax probability p.

    This ranks rows as p does, but still tells them apart where p has rounded to 0 or 1. It is the
    score that `MulticlassROCAccumulator(scale="logit")` ranks, and that its thresholds apply to.

    Args:
        logits: A table of shape (rows, classes).

    Raises:
        ValueError: It has another shape, fewer than two classes, or a NaN.

    Examples:
        >>> import streammetrics as sm
        >>> sm.log_odds([[0.0, 800.0]]).tolist()
        [[-800.0, 800.0]]
    """
    table = as_numbers(to_array(logits, "logits"))
    if table.ndim != 2 or table.shape[1] < 2 or np.isnan(table).any():
        raise ValueError("logits must be numbers, not NaN, of shape (rows, two or more classes)")
    with np.errstate(all="ignore"):
        return log_odds_by_class(table).T


def log_odds_by_class(table: Array) -> Array:
    """The same for checked logits, as (classes, rows)."""
    odds: Array = ops(table).empty(table.shape[::-1], ops(table).float64)
    for part in chunks(len(table), pass_length(table) // table.shape[1]):
        odds[:, part] = _log_odds(ClassColumns(table[part]))
    return odds


def _log_odds(columns: ClassColumns) -> Array:
    xp, winner = columns.xp, columns.cells(columns.winners())
    logits: Array = columns.values
    first = columns.flat.take(winner)
    columns.flat[winner] = -np.inf
    second = xp.amax(logits, 0)
    # Measured from the runner-up, the losers' sum cannot underflow.
    others = logits - second
    losers = columns.sum(xp.exp(others, out=others))
    xp.subtract(losers, others, out=others)
    others *= xp.exp(second - first)
    others += 1
    logits -= first
    logits -= xp.log(others, out=others)
    columns.flat[winner] = first - second - xp.log(losers)
    return logits
