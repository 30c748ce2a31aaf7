"""AUC and average precision from bins, each with bounds that hold the exact value."""

import math
from typing import NamedTuple

import numpy as np

from streammetrics.counting.bins import Bins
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


class Hits(NamedTuple):
    """The bins that hold positives, by falling score. No other bin adds to either metric."""

    positives: Array
    negatives: Array
    fp_before: Array  # the negatives of all higher bins
    all_negatives: float
    # Which hold several scores, the only place where the order of rows is unknown. None if exact.
    mixed: Array | None

    @classmethod
    def of(cls, bins: Bins) -> "Hits":
        totals = bins.tally.floats()[::-1]
        if len(totals) and totals[0] + totals[1] < 1e-200 and totals.max() < 1e-200:
            totals = totals * 2.0**600  # too near zero to halve
        hits = (totals[::2] > 0).nonzero()[0]
        fp = np.zeros(len(bins.low) + 1)
        totals[1::2].cumsum(out=fp[1:])
        mixed = (bins.low != bins.high)[::-1][hits] if not bins.exact else None
        return cls(totals[::2][hits], totals[1::2][hits], fp.take(hits), fp[-1], mixed)


def auc(hits: Hits) -> Estimate:
    if not (len(hits.positives) and hits.all_negatives):
        return _UNDEFINED
    # Scaling by powers of two keeps products in range, and whole counts exact.
    positives, scale = (
        _rescaled(hits.positives),
        2.0 ** -max(math.frexp(hits.all_negatives)[1], -999),
    )
    negatives, tied = hits.all_negatives * scale, hits.negatives * scale / 2
    pairs = (positives * negatives).sum()
    value = max((positives * (negatives - hits.fp_before * scale - tied)).sum() / pairs, 0)
    if hits.mixed is None:
        return _exact(value)
    unknown = (positives * tied * hits.mixed).sum() / pairs
    return _bounded(value, unknown, unknown)


def average_precision(hits: Hits, rows: int) -> Estimate:
    own, fp_before = hits.positives, hits.fp_before
    if not len(own):
        return _UNDEFINED
    tp, fp = own.cumsum(), fp_before + hits.negatives
    recalls, tied = _rescaled(own), tp / (tp + fp)
    total = recalls.sum()
    as_tied = (recalls * tied).sum() / total
    if hits.mixed is None:
        return _exact(as_tied)
    shares, row_weight = recalls * hits.mixed / total, (tp[-1] + hits.all_negatives) / rows
    tp_before = np.append(0.0, tp[:-1])
    # At best a bin's positives tie ahead of its negatives. At worst they follow them one by one,
    # which the integral of precision over their weight bounds from below. Most likely, half of
    # the bin's other rows come before each.
    best = tp / (tp + fp_before)
    with np.errstate(all="ignore"):
        growth = own / (tp_before + fp)
        worst = 1 - fp / (tp_before + fp) * (np.log1p(growth) / growth)
        worst = np.where(np.isfinite(worst), worst, np.where(fp > 0, tp_before / (tp + fp), 1))
        likely_tp = tp - (own - np.minimum(own, row_weight)) / 2
        likely = (likely_tp / (likely_tp + (fp - hits.negatives / 2))).clip(worst, best)
    value, low, high = (as_tied + (shares * (x - tied)).sum() for x in (likely, worst, best))
    return _bounded(value, value - low, high - value)
