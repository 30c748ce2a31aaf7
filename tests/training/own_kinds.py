"""An accumulator of a user's own, on the public contract alone, as in docs/custom.md."""

import numpy as np

import streammetrics as sm
from streammetrics.parts import Totals


class AbsoluteError(sm.Accumulator):
    kind = "absolute_error"
    positional = ("y_true", "y_pred")

    def __init__(self, tolerance=1.0):
        self.tolerance = float(tolerance)
        super().__init__(tolerance=self.tolerance)

    def start(self):
        return {"error": Totals(), "close": Totals(), "weight": Totals()}

    def check(self, batch):
        selection = batch.select("y_true")
        truth, predicted = selection.numbers("y_true"), selection.numbers("y_pred")
        selection.require("y_true", np.isfinite(truth), "it must be finite")
        selection.require("y_pred", np.isfinite(predicted), "it must be finite")
        return selection.keep(error=abs(truth - predicted))

    def count(self, rows, state):
        state["error"].add(rows, rows["error"])
        state["close"].add(rows, rows["error"] <= self.tolerance)
        state["weight"].add(rows)

    def result(self, state, zero_division):
        weight = float(state["weight"]) or np.nan
        error, close = float(state["error"]), float(state["close"])
        return sm.Metrics(state.n, mae=error / weight, within=close / weight)
