"""Intervals in closed form, and the rule on weights for all that take rows to be independent.

Intervals are about sampling, where bounds are about binning.
"""

import math
from enum import Enum, auto

import numpy as np

from streammetrics.counting.tally import Tally
from streammetrics.inputs.arrays import Array
from streammetrics.inputs.settings import shown
from streammetrics.results.base import fraction

_NO_INTERVAL = (math.nan, math.nan)


class NoIntervalError(ValueError):
    """This result cannot give an interval as it was counted. The message says how to get one.

    Examples:
        >>> import streammetrics as sm
        >>> weighted = sm.ConfusionAccumulator().update([0, 1], [0, 0], sample_weight=[0.5, 2])
        >>> try:
        ...     weighted.compute().interval("accuracy")
        ... except sm.NoIntervalError as error:
        ...     print("Jackknife" in str(error))
        True
    """


class Weighting(Enum):
    """What the weights of some rows were, or else why the rows are not independent."""

    NONE = auto()
    WHOLE = auto()
    FRACTIONAL = auto()
    IN_UNITS = auto()  # counted in a Jackknife
    POOLED = auto()  # each row is there once for every class

    @classmethod
    def of(cls, tally: Tally, rows: int) -> "Weighting":
        """From totals to which each of the rows added its weight once."""
        if tally.fractional:
            return cls.FRACTIONAL
        return cls.NONE if tally.total().values().item() == rows else cls.WHOLE

    def require_counts(self, weights: str | None) -> None:
        """Whole weights may be counts of rows or sampling weights, and their intervals differ."""
        require_known_weights(weights)
        if self is Weighting.IN_UNITS:
            raise NoIntervalError(
                "this interval would ignore the units; ask the Jackknife's result itself, as in "
                'result.interval("auc") or result.interval(lambda r: r.at(top=0.1).recall)'
            )
        remedy = "count them with Jackknife(accumulator) and update(batch, unit=ids)"
        if self is Weighting.POOLED:
            raise NoIntervalError(
                "the micro average holds each row once for every class, and those scores are not "
                f'independent; {remedy}, and ask that result for interval("micro.auc")'
            )
        if self is Weighting.FRACTIONAL:
            raise NoIntervalError(
                f"this interval needs counts of rows, but some weights were fractional; {remedy}"
            )
        if self is Weighting.WHOLE and weights is None:
            raise NoIntervalError(
                "the rows have weights. If each is a number of identical rows, pass "
                f'weights="counts"; if they are sampling weights, {remedy}'
            )


def require_known_weights(weights: str | None) -> None:
    if not (weights is None or (isinstance(weights, str) and weights == "counts")):
        raise ValueError(f'weights must be None or "counts", got {shown(weights)}')


def _z(confidence: float) -> float:
    from statistics import NormalDist  # slow to import, and seldom needed

    confidence = fraction("confidence", confidence, ends=False)
    return -NormalDist().inv_cdf((1 - confidence) / 2)


def wilson(hits: float, misses: float, confidence: float) -> tuple[float, float]:
    z, trials = _z(confidence), float(hits) + float(misses)
    if not trials:
        return _NO_INTERVAL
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
) -> tuple[float, float]:
    """DeLong's interval for the AUC, from each outcome's totals in bins of falling score.

    Its margins are added to the AUC's `bounds`, so that it also covers what binning has hidden.
    """
    z, variance = _z(confidence), 0.0
    for own, other, mean in ((negatives, positives, auc), (positives, negatives, 1 - auc)):
        rows = float(own.sum())
        if rows < 2 or math.isnan(auc):
            return _NO_INTERVAL
        # The share of the other outcome that scores above a row, with ties as half.
        above = (other.cumsum() - other / 2) / other.sum()
        variance += float((own / rows * np.square(above - mean)).sum()) / (rows - 1)
    down = up = z * math.sqrt(variance)
    if variance < 1e-24:  # as in a perfect ranking, which a few more rows could undo
        unseen = z * z / (min(negatives.sum(), positives.sum()) + z * z)
        down, up = float(unseen * auc), float(unseen * (1 - auc))
    return max(bounds[0] - down, 0.0), min(bounds[1] + up, 1.0)
