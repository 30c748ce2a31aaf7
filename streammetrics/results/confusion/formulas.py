"""Formulas over all the classes of a matrix, written so that they serve many matrices at once.

`total` sums an array that has an entry for each class: to one number, or to one for each matrix.
"""

from collections.abc import Callable
from typing import Any, TypeAlias

import numpy as np

from streammetrics.counting.tally import Tally
from streammetrics.inputs.arrays import Array
from streammetrics.results.base import ratio
from streammetrics.results.rates import Outcomes

Total: TypeAlias = Callable[[Array], Any]


def outcome_tallies(tally: Tally, rows: Array, columns: Array, size: int, total: Total) -> Tally:
    """The tp of each of `size` classes, then the fp, the fn and the tn.

    Here `total` must give each class the total of its own matrix.
    """
    diagonal = (rows == columns).nonzero()[0]

    def outcomes(cells: Array) -> Array:
        tp, fp, fn, tn = totals = np.zeros((4, size), np.int64)
        tp[rows.take(diagonal)] = cells.take(diagonal)
        np.add.at(fp, columns, cells)
        np.add.at(fn, rows, cells)
        totals[1:3] -= tp
        np.subtract(total(tp + fn), tp + fp + fn, out=tn)
        return totals.ravel()

    return tally.apply(outcomes, 4 * size)


def mcc(shares: Outcomes, total: Total) -> Any:
    tp, fp, fn, tn = shares
    spread = np.sqrt(total((tp + fn) * (fp + tn))) * np.sqrt(total((tp + fp) * (fn + tn)))
    return np.where(spread > 0, np.clip(ratio(total(tp * tn - fp * fn), spread), -1, 1), 0.0)


def kappa(shares: Outcomes, total: Total) -> Any:
    tp, _, fn, tn = shares
    return 1 - ratio(total(fn), total((tp + fn) * (fn + tn)))
