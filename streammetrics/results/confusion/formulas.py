"""Formulas over all the classes of a matrix, written so that they serve many matrices at once.

`total` sums an array that has an entry for each class: to one number, or to one for each matrix.
"""

from typing import Any

import numpy as np

from streammetrics.counting.cells import Total
from streammetrics.results.base import ratio
from streammetrics.results.rates import Outcomes


def mcc(shares: Outcomes, total: Total) -> Any:
    tp, fp, fn, tn = shares
    spread = np.sqrt(total((tp + fn) * (fp + tn))) * np.sqrt(total((tp + fp) * (fn + tn)))
    return np.where(spread > 0, np.clip(ratio(total(tp * tn - fp * fn), spread), -1, 1), 0.0)


def kappa(shares: Outcomes, total: Total) -> Any:
    tp, _, fn, tn = shares
    return 1 - ratio(total(fn), total((tp + fn) * (fn + tn)))
