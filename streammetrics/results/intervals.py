"""Confidence intervals, which are about sampling, where bounds are about binning."""

import math

import numpy as np

from streammetrics.inputs.arrays import Array
from streammetrics.results.base import fraction

UNDEFINED = (math.nan, math.nan)


def _z(confidence: float, fractional: bool) -> float:
    from statistics import NormalDist  # slow to import, and seldom needed

    confidence = fraction("confidence", confidence, ends=False)
    if fractional:
        raise ValueError(
            "an interval needs counts of rows, but some weights were fractional; "
            "whole weights count as repeated rows"
        )
    return -NormalDist().inv_cdf((1 - confidence) / 2)


def wilson(hits: float, misses: float, confidence: float, fractional: bool) -> tuple[float, float]:
    z, trials = _z(confidence, fractional), float(hits) + float(misses)
    if not trials:
        return UNDEFINED
    centre = hits + z * z / 2
    spread = z * math.sqrt(hits / trials * misses + z * z / 4)
    low, high = (centre - spread) / (trials + z * z), (centre + spread) / (trials + z * z)
    return max(low, 0.0) if hits else 0.0, min(high, 1.0) if misses else 1.0


def delong(
    negatives: Array,
    positives: Array,
    auc: float,
    bounds: tuple[float, float],
    confidence: float,
    fractional: bool,
) -> tuple[float, float]:
    """From each outcome's totals in bins of falling score. It reaches out from the AUC's bounds."""
    z, variance = _z(confidence, fractional), 0.0
    for own, other, mean in ((negatives, positives, auc), (positives, negatives, 1 - auc)):
        rows = float(own.sum())
        if rows < 2 or math.isnan(auc):
            return UNDEFINED
        # The share of the other outcome that scores above a row, with ties as half.
        above = (other.cumsum() - other / 2) / other.sum()
        variance += float((own / rows * np.square(above - mean)).sum()) / (rows - 1)
    spread = z * math.sqrt(variance)
    return max(bounds[0] - spread, 0.0), min(bounds[1] + spread, 1.0)
