"""The counts at every threshold of a histogram, and choosing among them."""

import math
from collections.abc import Callable
from typing import Any

import numpy as np

from streammetrics.counting.histogram.bins import Bins
from streammetrics.inputs import settings
from streammetrics.inputs.arrays import Array
from streammetrics.results import crowding
from streammetrics.results.base import fraction
from streammetrics.results.rates import RATES, ClassRates, Outcomes, evaluate
from streammetrics.results.roc.ranking import Ranking

_POINTS_ON_A_SIDE = 32


class OperatingPoint(ClassRates):
    """A `threshold`, with the counts and rates of predicting positive at or above it."""

    threshold: float
    # The counts are exact, but these crowded bins may hide a threshold that serves better.
    crowded: tuple[float, ...]

    def fields(self) -> dict[str, Any]:
        return {"threshold": self.threshold, **super().fields(), "crowded": self.crowded}

    def __repr__(self) -> str:
        doubt = f"; a better threshold may lie near {list(self.crowded)}" if self.crowded else ""
        return (
            f"OperatingPoint(threshold={self.threshold!r}, precision={self.precision:.4f}, "
            f"recall={self.recall:.4f}, fpr={self.fpr:.4f}, f1={self.f1:.4f}{doubt})"
        )


class Thresholds:
    """Point 0 predicts nothing positive. Each later point takes in one more bin from the top."""

    def __init__(self, bins: Bins, ranking: Ranking) -> None:
        self._bins, self._ranking = bins, ranking
        # No number is above an infinite score, but `score >= nan` is never true.
        nothing = math.nan if len(bins.high) and bins.high[-1] == math.inf else math.inf
        self.values = np.append(nothing, bins.low[::-1])
        self._fractional = bins.tally.fractional

        def outcomes(limb: Array) -> Array:
            tp, fp = np.append(0, limb[::-2].cumsum()), np.append(0, limb[-2::-2].cumsum())
            return np.concatenate([tp, fp, tp[-1] - tp, fp[-1] - fp])

        totals = bins.tally.apply(outcomes, 4 * len(self.values)).values()
        self.outcomes = Outcomes(*totals.reshape(4, -1))

    def rate(self, name: str) -> Array:
        return _rate(name, self.outcomes)

    def mixed(self) -> Array:
        """The points that take in a bin of several scores."""
        return np.flatnonzero((self._bins.low != self._bins.high)[::-1]) + 1

    def crowded_outlines(self, x: str, y: str) -> list[tuple[Array, Array]]:
        """Two rates around all that a threshold inside each crowded bin might give."""
        rising = np.linspace(0, 1, _POINTS_ON_A_SIDE)
        lap = np.concatenate([rising, np.ones_like(rising), rising[::-1], np.zeros_like(rising)])
        positives, negatives = lap, np.roll(lap, _POINTS_ON_A_SIDE)
        shares, outlines = (positives, negatives, positives, negatives), []
        for point in self._crowded_points():
            steps = zip(self.outcomes, shares, strict=True)
            around = Outcomes(*(np.interp(s, (0, 1), c[point - 1 : point + 1]) for c, s in steps))
            xs, ys = _rate(x, around), _rate(y, around)
            defined = np.isfinite(xs + ys)  # precision is 0/0 where nothing is predicted
            outlines.append((xs[defined], ys[defined]))
        return outlines

    def best(self, metric: str) -> OperatingPoint:
        f1 = settings.choice("metric", metric, ("f1", "youden")) == "f1"
        self._require_outcomes(negatives=not f1)
        return self._first_best(lambda c: _rate("f1", c) if f1 else 1 + _rate("informedness", c))

    def cheapest(self, fp_cost: float, fn_cost: float) -> OperatingPoint:
        if not (0 <= fp_cost < math.inf and 0 <= fn_cost < math.inf and fp_cost + fn_cost):
            raise ValueError(
                f"costs must be finite, not negative and not both zero, got fp_cost={fp_cost!r} "
                f"and fn_cost={fn_cost!r}"
            )
        self._require_outcomes(negatives=True)
        scale = max(fp_cost, fn_cost)
        return self._first_best(lambda c: -(fp_cost / scale * c.fp + fn_cost / scale * c.fn))

    def within(
        self, max_fpr: float | None, min_recall: float | None, min_precision: float | None
    ) -> OperatingPoint:
        limits = {"max_fpr": max_fpr, "min_recall": min_recall, "min_precision": min_precision}
        given = {name: fraction(name, limit) for name, limit in limits.items() if limit is not None}
        if not given:
            raise ValueError("pass max_fpr, min_recall or min_precision")
        self._require_outcomes(negatives=max_fpr is not None)

        def allowed(outcomes: Outcomes) -> Array:
            meets = np.ones(len(outcomes.tp), bool)
            for name, limit in given.items():
                rate = _rate(name[4:], outcomes)
                meets &= rate <= limit if name == "max_fpr" else rate >= limit
            return meets

        points, ideal = np.flatnonzero(allowed(self.outcomes)), self._ideal_in_crowded()
        if not len(points):
            raise ValueError(self._unmet(given, allowed(ideal)))
        tp, fp = self.outcomes.tp[points], self.outcomes.fp[points]
        if min_recall is None:
            best = tp.argmax()
            better = ideal.tp > tp[best]
        else:
            best = (tp * (fp == fp[0])).argmax()
            better = (ideal.fp < fp[best]) | ((ideal.fp == fp[best]) & (ideal.tp > tp[best]))
        return self._point(points[best], better & allowed(ideal))

    def _unmet(self, limits: dict[str, float], met_in_crowded: Array) -> str:
        message = "no threshold meets " + " and ".join(f"{k}={v}" for k, v in limits.items())
        if "min_precision" in limits:
            message += f"; the highest precision is {self.rate('precision')[1:].max():.6g}"
        if met_in_crowded.any():
            ranges = self._ranking.crowded_ranges[:, met_in_crowded]
            needed = self._ranking.bins_needed[met_in_crowded]
            remedy = crowding.Remedy.of(ranges, needed, self._bins.focus)
            message += f". A crowded bin may hide one: {remedy.advice()}"
        return message

    def _require_outcomes(self, *, negatives: bool) -> None:
        if not self.outcomes.tp[-1]:
            raise ValueError("cannot choose a threshold: there are no positive rows")
        if negatives and not self.outcomes.fp[-1]:
            raise ValueError("cannot choose a threshold: there are no negative rows")

    def _first_best(self, merit_of: Callable[[Outcomes], Array]) -> OperatingPoint:
        merit = merit_of(self.outcomes)
        best = merit.max()
        rounding = 4 * np.spacing(abs(best))  # by which points that tie exactly may differ
        better = merit_of(self._ideal_in_crowded()) > best + rounding
        return self._point(int((merit >= best - rounding).argmax()), better)

    def _crowded_points(self) -> Array:
        return len(self._bins.low) - self._ranking.crowded_bins

    def _ideal_in_crowded(self) -> Outcomes:
        """For each crowded bin, a threshold that takes in its positives but no negatives."""
        points = self._crowded_points()
        before, after = self.outcomes.select(points - 1), self.outcomes.select(points)
        return Outcomes(after.tp, before.fp, after.fn, before.tn)

    def _point(self, index: int, better_in_crowded: Array) -> OperatingPoint:
        point = OperatingPoint(self.outcomes.select(index), self.outcomes.tp[-1], self._fractional)
        crowded = crowding.focus_scores(self._ranking.crowded_ranges[:, better_in_crowded])
        point._set(threshold=float(self.values[index]), crowded=crowded)
        return point


def _rate(name: str, outcomes: Outcomes) -> Array:
    values: Array = evaluate(RATES[name].of, outcomes)
    return values
