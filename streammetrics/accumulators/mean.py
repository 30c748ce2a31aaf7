"""MeanAccumulator: the weighted mean of any numbers, such as a loss."""

from collections.abc import Mapping
from math import nan
from typing import Any

import numpy as np

from streammetrics.accumulators.base import Accumulator
from streammetrics.accumulators.support.call_forms import TakesValues
from streammetrics.inputs.arrays import Array
from streammetrics.inputs.batch import Batch
from streammetrics.inputs.rows import Rows
from streammetrics.parts import Part, State, Totals
from streammetrics.results import Metrics


class MeanAccumulator(TakesValues, Accumulator[Metrics]):
    """The weighted mean and sum of finite numbers, such as a loss. They are added exactly.

    In a batch that has `y_true`, a single value, such as the batch's mean loss, counts once for
    each sample. `compute` gives a `Metrics` with `mean` and `sum`.

    Args:
        column: The name of the values in a batch. By default it is "values".

    Raises:
        ValueError: `column` is not a string.

    Examples:
        >>> import streammetrics as sm
        >>> result = sm.MeanAccumulator().update([0.5, 1.5]).update(4, sample_weight=2).compute()
        >>> result.mean, result.sum
        (2.5, 10.0)
    """

    kind = "mean"

    def __init__(self, column: str | None = None) -> None:
        if column is not None and not isinstance(column, str):
            raise ValueError(f"column must be the name of a column of the batch, got {column!r}")
        self._column = column or "values"
        self.positional = (self._column,)
        # A single value, such as a mean loss, counts once for each sample of y_true.
        self.columns_needed = frozenset([self._column, "y_true"])
        super().__init__(column=column)

    def start(self) -> Mapping[str, Part]:
        return {"sum": Totals(), "weight": Totals()}

    def check(self, batch: Batch) -> Rows:
        selection = batch.select(self._column, spreads=True)
        values = selection.numbers(self._column)
        selection.require(self._column, np.isfinite(values), "values must be finite")
        return selection.keep(values=values)

    def count(self, rows: Rows, state: Mapping[str, Any]) -> None:
        state["sum"].add(rows, rows["values"])
        state["weight"].add(rows)

    def result(self, state: State, zero_division: float) -> Metrics:
        total = float(state["sum"])
        return Metrics(state.n, mean=total / float(state["weight"]) if state.n else nan, sum=total)

    def column(self, state: State, metric: str, zero_division: float) -> Array | None:
        if metric not in ("mean", "sum"):
            return None
        with np.errstate(invalid="ignore"):
            values: Array = state["sum"].floats() / (
                state["weight"].floats() if metric == "mean" else 1
            )
        return values
