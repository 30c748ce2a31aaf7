"""The counts at every threshold of a histogram, and choosing among them."""

import math
from typing import Any

import numpy as np

from streammetrics.counting.bins import Bins
from streammetrics.inputs import settings
from streammetrics.inputs.arrays import Array
from streammetrics.results.base import fraction
from streammetrics.results.rates import RATES, ClassRates, Outcomes, evaluate


class OperatingPoint(ClassRates):
    """A `threshold`, with the counts and rates of predicting positive at or above it."""

    threshold: float

    def fields(self) -> dict[str, Any]:
        return {"threshold": self.threshold, **super().fields()}

    def __repr__(self) -> str:
        return (
            f"OperatingPoint(threshold={self.threshold!r}, precision={self.precision:.4f}, "
            f"recall={self.recall:.4f}, fpr={self.fpr:.4f}, f1={self.f1:.4f})"
        )


class Thresholds:
    """Point 0 predicts nothing positive. Each later point takes in one more bin from the top."""

    def __init__(self, bins: Bins) -> None:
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
        values: Array = evaluate(RATES[name].of, self.outcomes)
        return values

    def best(self, metric: str) -> OperatingPoint:
        f1 = settings.choice("metric", metric, ("f1", "youden")) == "f1"
        self._require_outcomes(negatives=not f1)
        return self._first_best(self.rate("f1") if f1 else 1 + self.rate("informedness"))

    def cheapest(self, fp_cost: float, fn_cost: float) -> OperatingPoint:
        if not (0 <= fp_cost < math.inf and 0 <= fn_cost < math.inf and fp_cost + fn_cost):
            raise ValueError(
                f"costs must be finite, not negative and not both zero, got fp_cost={fp_cost!r} "
                f"and fn_cost={fn_cost!r}"
            )
        self._require_outcomes(negatives=True)
        scale = max(fp_cost, fn_cost)
        cost = fp_cost / scale * self.outcomes.fp + fn_cost / scale * self.outcomes.fn
        return self._first_best(-cost)

    def within(
        self, max_fpr: float | None, min_recall: float | None, min_precision: float | None
    ) -> OperatingPoint:
        limits = {"max_fpr": max_fpr, "min_recall": min_recall, "min_precision": min_precision}
        given = {name: fraction(name, limit) for name, limit in limits.items() if limit is not None}
        if not given:
            raise ValueError("pass max_fpr, min_recall or min_precision")
        self._require_outcomes(negatives=max_fpr is not None)
        allowed = np.ones(len(self.values), bool)
        for name, limit in given.items():
            rate = self.rate(name[4:])
            allowed &= rate <= limit if name == "max_fpr" else rate >= limit
        if not allowed.any():
            wanted = " and ".join(f"{name}={limit}" for name, limit in given.items())
            highest = f"; the highest precision is {self.rate('precision')[1:].max():.6g}"
            raise ValueError(
                f"no threshold meets {wanted}{'' if min_precision is None else highest}"
            )
        points = np.flatnonzero(allowed)
        tp, fp = self.outcomes.tp[points], self.outcomes.fp[points]
        if min_recall is None:
            return self._point(points[tp.argmax()])
        return self._point(points[(tp * (fp == fp[0])).argmax()])

    def _require_outcomes(self, *, negatives: bool) -> None:
        if not self.outcomes.tp[-1]:
            raise ValueError("cannot choose a threshold: there are no positive rows")
        if negatives and not self.outcomes.fp[-1]:
            raise ValueError("cannot choose a threshold: there are no negative rows")

    def _first_best(self, merit: Array) -> OperatingPoint:
        best = merit.max()
        # Points that tie exactly may differ by a rounding.
        return self._point(int((merit >= best - 4 * np.spacing(abs(best))).argmax()))

    def _point(self, index: int) -> OperatingPoint:
        point = OperatingPoint(self.outcomes.select(index), self.outcomes.tp[-1], self._fractional)
        point._set(threshold=float(self.values[index]))
        return point
