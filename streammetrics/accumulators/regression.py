"""RegressionAccumulator: how far predicted numbers are from the true ones."""

from collections.abc import Iterable, Mapping, Sequence
from typing import Any

import numpy as np

from streammetrics.accumulators.base import Accumulator
from streammetrics.accumulators.support.call_forms import TakesPredictions
from streammetrics.inputs.arrays import Array
from streammetrics.inputs.batch import Batch
from streammetrics.inputs.labels.columns import Label
from streammetrics.inputs.readers.vectors import VectorReader
from streammetrics.inputs.rows import Rows
from streammetrics.parts import Marks, Moments, Part, State
from streammetrics.results.regression import Fit, RegressionResult

_ROWS_AT_A_TIME = 1 << 16  # so that their errors stay in cache


class RegressionAccumulator(TakesPredictions, Accumulator[RegressionResult]):
    """MAE, MSE, RMSE, R² and bias, for one output or several.

    Pass `update` two flat columns of numbers, or two tables that have a column for each output.
    Sums are exact, so targets may be far from 0. `compute` gives a `RegressionResult`.

    Args:
        outputs: The names of the outputs on the last axis, or their number. With 1, each entry of
            an array of any shape is a row, as for the pixels of depth maps.

    Raises:
        ValueError: `outputs` is invalid.

    Examples:
        >>> import streammetrics as sm
        >>> result = sm.RegressionAccumulator().update([10, 12], [11, 12]).compute()
        >>> result.mae, result.r2
        (0.5, 0.5)
    """

    kind = "regression"

    def __init__(self, outputs: int | Iterable[Label] | None = None) -> None:
        self._outputs = VectorReader(outputs).settings["outputs"]
        super().__init__(outputs=self._outputs)

    def start(self) -> Mapping[str, Part]:
        return {"truth": Moments(), "errors": Moments(), "columns": Marks()}

    def check(self, batch: Batch) -> Rows:
        reader: VectorReader = batch.memory
        selection, truth, predicted, marks = reader.read(batch)
        return selection.keep(truth=truth, predicted=predicted, columns=marks)

    def count(self, rows: Rows, state: Mapping[str, Any]) -> None:
        state["columns"].add(rows, *rows["columns"])
        for part in rows.chunks(_ROWS_AT_A_TIME):
            errors = np.subtract(part["predicted"], part["truth"], dtype=np.float64)
            state["truth"].add(part, part["truth"])
            state["errors"].add(part, errors)

    def result(self, state: State, zero_division: float) -> RegressionResult:
        return RegressionResult(state.n, self._labels(state), _fit(state))

    def column(self, state: State, metric: str, zero_division: float) -> Array | None:
        return _fit(state).column(metric, self._labels(state))

    def _labels(self, state: State) -> Sequence[Label]:
        if isinstance(self._outputs, tuple):
            return self._outputs
        return range(self._outputs or (state["truth"].width if state.n else 0))

    def memory(self) -> VectorReader:
        return VectorReader(self._outputs)

    def admit(self, state: State, memory: VectorReader) -> None:
        memory.admit([*state["columns"], state["truth"].width, state["errors"].width])


def _fit(state: State) -> Fit:
    return Fit(state.rows, state["truth"], state["errors"])
