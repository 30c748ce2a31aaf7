"""AUC and average precision from bins, each with bounds that hold the exact value.

Totals are in order of falling score. `mixed` marks the bins that hold several distinct scores,
which are the only place where the order of rows is unknown; it is None if there are none.
"""

import math
from typing import NamedTuple

import numpy as np

from streammetrics.inputs.arrays import Array, largest

# More than the rounding error of these sums, or of another library's.
_ROUNDING = 1e-12


class Estimate(NamedTuple):
    value: float
    low: float
    high: float


_UNDEFINED = Estimate(math.nan, math.nan, math.nan)


def _exact(value: float) -> Estimate:
    return Estimate(*[min(float(value), 1.0)] * 3)


def _bounded(value: float, below: float, above: float) -> Estimate:
    value = min(float(value), 1.0)
    low, high = value - max(float(below), 0), value + max(float(above), 0)
    return Estimate(value, max(low - _ROUNDING, 0.0), min(high + _ROUNDING, 1.0))


def _rescaled(totals: Array) -> Array:
    """Near 1, by a power of two: products cannot overflow, and whole counts stay exact."""
    exponent = math.frexp(largest(totals))[1]
    if -100 < exponent < 100:
        return totals
    with np.errstate(under="ignore"):
        scaled: Array = np.ldexp(totals, -exponent)
    return scaled


def auc(negatives: Array, positives: Array, mixed: Array | None) -> Estimate:
    if not (len(positives) and largest(negatives) and largest(positives)):
        return _UNDEFINED
    negatives, positives = _rescaled(negatives), _rescaled(positives)
    running, tied = positives.cumsum(), negatives * positives
    pairs = (negatives * running[-1]).sum()
    value = ((negatives * running).sum() - tied.sum() / 2) / pairs
    if mixed is None:
        return _exact(value)
    unknown = (tied * mixed).sum() / 2 / pairs
    return _bounded(value, unknown, unknown)


def average_precision(
    negatives: Array, positives: Array, mixed: Array | None, rows: int
) -> Estimate:
    hits = (positives > 0).nonzero()[0]  # only these bins add to the sum
    if not len(hits):
        return _UNDEFINED
    if max(largest(negatives), largest(positives)) < 1e-200:  # too near zero to halve
        negatives, positives = negatives * 2.0**600, positives * 2.0**600
    own, all_fp = positives.take(hits), negatives.cumsum()
    tp, fp = own.cumsum(), all_fp.take(hits)
    recalls, tied = _rescaled(own), tp / (tp + fp)
    total = recalls.sum()
    as_tied = (recalls * tied).sum() / total
    if mixed is None:
        return _exact(as_tied)
    shares, row_weight = recalls * mixed.take(hits) / total, (tp[-1] + all_fp[-1]) / rows
    tp_before, fp_before = np.append(0.0, tp[:-1]), all_fp.take(hits - 1) * (hits > 0)
    # At best a bin's positives tie ahead of its negatives. At worst they follow them one by one,
    # which the integral of precision over their weight bounds from below. Most likely, half of
    # the bin's other rows come before each.
    best = tp / (tp + fp_before)
    with np.errstate(all="ignore"):
        growth = own / (tp_before + fp)
        worst = 1 - fp / (tp_before + fp) * (np.log1p(growth) / growth)
        worst = np.where(np.isfinite(worst), worst, np.where(fp > 0, tp_before / (tp + fp), 1))
        likely_tp = tp - (own - np.minimum(own, row_weight)) / 2
        likely = (likely_tp / (likely_tp + (fp - (fp - fp_before) / 2))).clip(worst, best)
    value, low, high = (as_tied + (shares * (x - tied)).sum() for x in (likely, worst, best))
    return _bounded(value, value - low, high - value)
