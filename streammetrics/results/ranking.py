"""AUC and average precision from bins, each with bounds that hold the exact value.

Totals are in order of falling score. `mixed` marks the bins that hold several distinct scores,
which are the only place where the order of rows is unknown.
"""

import math
from typing import NamedTuple

import numpy as np

from streammetrics.inputs.arrays import Array

# More than the rounding error of these sums, or of another library's.
_ROUNDING = 1e-12


class Estimate(NamedTuple):
    value: float
    low: float
    high: float


_UNDEFINED = Estimate(math.nan, math.nan, math.nan)


def _estimate(value: float, below: float, above: float, mixed: Array) -> Estimate:
    value, margin = min(float(value), 1.0), _ROUNDING if len(mixed) else 0.0
    low, high = value - max(float(below), 0) - margin, value + max(float(above), 0) + margin
    return Estimate(value, max(low, 0.0), min(high, 1.0))


def _rescaled(totals: Array) -> Array:
    """Near 1, by a power of two: products cannot overflow, and whole counts stay exact."""
    exponent = math.frexp(totals.max())[1]
    with np.errstate(under="ignore"):
        return totals if -100 < exponent < 100 else np.ldexp(totals, -exponent)


def auc(negatives: Array, positives: Array, mixed: Array) -> Estimate:
    if not (negatives.any() and positives.any()):
        return _UNDEFINED
    negatives, positives = _rescaled(negatives), _rescaled(positives)
    running = positives.cumsum()
    pairs = (negatives * running[-1]).sum()
    tied = negatives * positives
    unknown = tied.take(mixed).sum() / 2 / pairs
    return _estimate((negatives * running - tied / 2).sum() / pairs, unknown, unknown, mixed)


def average_precision(negatives: Array, positives: Array, mixed: Array) -> Estimate:
    if not positives.any():
        return _UNDEFINED
    tp, fp = positives.cumsum(), negatives.cumsum()
    recalls = _rescaled(positives)
    total = recalls.sum()
    precision = tp / (tp + fp)
    value = (recalls * precision).sum() / total

    mixed_hits = mixed.compress(positives.take(mixed) > 0)
    shares, precision = recalls.take(mixed_hits) / total, precision.take(mixed_hits)
    tp_before, fp_before = (np.append(0.0, totals).take(mixed_hits) for totals in (tp, fp))
    tp, fp, own = tp.take(mixed_hits), fp.take(mixed_hits), positives.take(mixed_hits)
    # At best a bin's positives tie ahead of its negatives. At worst they follow them one by one,
    # which the integral of precision over their weight bounds from below.
    best = tp / (tp + fp_before)
    with np.errstate(all="ignore"):
        growth = own / (tp_before + fp)
        worst = 1 - fp / (tp_before + fp) * (np.log1p(growth) / growth)
        worst = np.where(np.isfinite(worst), worst, np.where(fp > 0, tp_before / (tp + fp), 1))
    below, above = (shares * (precision - worst)).sum(), (shares * (best - precision)).sum()
    return _estimate(value, below, above, mixed)
