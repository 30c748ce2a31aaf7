"""Intervals for the macro rates of a matrix that is too large to resample quickly.

Leaving out a row changes only two classes, and the rows of a cell are alike. So a jackknife over
all the rows takes one pass over the cells.
"""

import math

import numpy as np

from streammetrics.inputs.arrays import Array
from streammetrics.results.confusion import ConfusionResult
from streammetrics.results.rates import RATES, Outcomes, evaluate
from streammetrics.results.uncertainty.student import critical


def macro_interval(result: ConfusionResult, rate: str, level: float) -> tuple[float, float]:
    """For "precision", "recall" or "f1", if the rows are independent and have no weights."""
    result._row_weighting.require_counts(None)
    outcomes, formula, value = result._outcomes, RATES[rate].of, getattr(result.macro, rate)
    now = evaluate(formula, outcomes)
    shares = np.zeros(len(now))
    shares[result._averaged] = 1 / len(result._averaged)

    def moves(tp: float = 0, fp: float = 0, fn: float = 0) -> Array:
        """Of the average, if each class in turn had that many more of these outcomes."""
        more = Outcomes(outcomes.tp + tp, outcomes.fp + fp, outcomes.fn + fn, outcomes.tn)
        changes: Array = shares * (np.nan_to_num(evaluate(formula, more)) - np.nan_to_num(now))
        return changes

    rows, columns, counts = result.cells()
    changes = np.where(
        rows == columns, moves(tp=-1)[rows], moves(fn=-1)[rows] + moves(fp=-1)[columns]
    )
    bias, unseen = float(counts @ changes), critical(level) ** 2
    spread = critical(level) * math.sqrt(counts @ (changes - bias / result.n) ** 2)
    # As in resampling, it reaches as far as a few more rows of any one class would move it.
    down = max(spread, -moves(fp=unseen, fn=unseen).min()) + max(bias, 0)
    up = max(spread, moves(tp=unseen).max()) + max(-bias, 0)
    return max(value - down, 0), min(value + up, 1)
