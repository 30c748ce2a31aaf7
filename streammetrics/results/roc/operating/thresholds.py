"""The counts at every threshold of a histogram, and choosing among them."""

import math
from collections.abc import Callable

import numpy as np

from streammetrics.counting.histogram.bins import Bins
from streammetrics.inputs.arrays import Array
from streammetrics.results import crowding
from streammetrics.results.base import fraction
from streammetrics.results.intervals import Weighting
from streammetrics.results.metrics.facts import direction
from streammetrics.results.rates import Outcomes, evaluate
from streammetrics.results.records import UndefinedError
from streammetrics.results.roc.areas.ranking import Ranking
from streammetrics.results.roc.operating import merit
from streammetrics.results.roc.operating.points import POINT_RATES, OperatingPoint

_POINTS_ON_A_SIDE = 32
_ROUNDING = 2.0**-50  # so that 3 rows of 10, each of weight 0.1, are within 0.3


class Thresholds:
    """Point 0 predicts nothing positive. Each later point takes in one more bin from the top."""

    def __init__(self, bins: Bins, ranking: Ranking, weighting: Weighting) -> None:
        self._bins, self._ranking, self._weighting = bins, ranking, weighting
        # No number is above an infinite score, but `score >= nan` is never true.
        nothing = math.nan if len(bins.high) and bins.high[-1] == math.inf else math.inf
        self.values = np.append(nothing, bins.low[::-1])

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

    def best(self, metric: merit.PointMetric, higher_is_better: bool | None) -> OperatingPoint:
        if callable(metric):
            return self._best_by_function(metric, higher_is_better)
        merit_of = merit.by_name(metric, higher_is_better)
        self._require_outcomes(negatives=metric != "f1")
        return self._best_by(merit_of)

    def _best_by_function(
        self, function: Callable[[OperatingPoint], float], higher_is_better: bool | None
    ) -> OperatingPoint:
        self._require_outcomes(negatives=True)
        both = Outcomes(*map(np.append, self.outcomes, self._ideal_in_crowded()))
        thresholds = np.append(self.values, self.values[self._crowded_points()])
        values = merit.Candidates(thresholds, both, self._weighting).values(function)
        known = None
        if higher_is_better is None:
            perfect = Outcomes(self.outcomes.tp[-1], 0, 0, self.outcomes.fp[-1])
            known = merit.direction_of(function, values, perfect, self._weighting)
        merits = values if direction(known, higher_is_better, function) else -values
        return self._first_best(*np.split(merits, [len(self.values)]))

    def cheapest(self, fp_cost: float, fn_cost: float) -> OperatingPoint:
        if not (0 <= fp_cost < math.inf and 0 <= fn_cost < math.inf and fp_cost + fn_cost):
            raise ValueError(
                f"costs must be finite, not negative and not both zero, got fp_cost={fp_cost!r} "
                f"and fn_cost={fn_cost!r}"
            )
        self._require_outcomes(negatives=True)
        scale = max(fp_cost, fn_cost)
        return self._best_by(lambda c: -(fp_cost / scale * c.fp + fn_cost / scale * c.fn))

    def at_threshold(self, threshold: float) -> OperatingPoint:
        """Inside a bin the rows cannot be parted, so the threshold moves to its nearer end."""
        bins = self._bins
        below = int(bins.low.searchsorted(threshold))  # the bins with a score under it
        index, split = len(bins.low) - below, below - 1
        if not below or bins.high[split] < threshold:
            point = self._point(index)
            point._set(threshold=threshold)
            return point
        is_near_top = bins.high.item(split) - threshold < threshold - bins.low.item(split)
        point = self._point(index + (not is_near_top), self._ranking.crowded_bins == split)
        point._set(_asked=threshold)
        return point

    def within_share(self, shares: Array | float) -> Array:
        """The last point that selects no more than each share of the rows."""
        # Rounding may make the rate dip by a bit, which would mislead a search.
        selected = np.maximum.accumulate(self.rate("selection_rate"))
        points: Array = selected.searchsorted(np.multiply(shares, 1 + _ROUNDING), "right") - 1
        return points

    def top(self, share: float) -> OperatingPoint:
        if len(self.values) == 1:
            raise UndefinedError("cannot choose a threshold: there are no rows")
        index = int(self.within_share(share))
        in_next_bin = self._crowded_points() == index + 1
        if share and not index:
            raise UndefinedError(
                f"no threshold meets top={share}; the smallest share that one selects is "
                f"{self.rate('selection_rate')[1]:.6g}{self._crowding_hint(in_next_bin)}"
            )
        return self._point(index, in_next_bin)

    def within(
        self, max_fpr: float | None, min_recall: float | None, min_precision: float | None
    ) -> OperatingPoint:
        limits = {"max_fpr": max_fpr, "min_recall": min_recall, "min_precision": min_precision}
        given = {name: fraction(name, limit) for name, limit in limits.items() if limit is not None}
        if not given:
            raise ValueError("pass max_fpr, min_recall, min_precision, top or threshold")
        self._require_outcomes(negatives=max_fpr is not None)

        def allowed(outcomes: Outcomes) -> Array:
            meets = np.ones(len(outcomes.tp), bool)
            for name, limit in given.items():
                rate = _rate(name[4:], outcomes)
                meets &= rate <= limit if name == "max_fpr" else rate >= limit
            return meets

        points, ideal = np.flatnonzero(allowed(self.outcomes)), self._ideal_in_crowded()
        if not len(points):
            raise UndefinedError(self._unmet(given, allowed(ideal)))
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
        return message + self._crowding_hint(met_in_crowded)

    def _crowding_hint(self, in_crowded: Array) -> str:
        if not in_crowded.any():
            return ""
        ranges = self._ranking.crowded_ranges[:, in_crowded]
        remedy = crowding.Remedy.of(ranges, self._ranking.bins_needed[in_crowded], self._bins.focus)
        return f". A crowded bin may hide one: {remedy.advice()}"

    def _require_outcomes(self, *, negatives: bool) -> None:
        if not self.outcomes.tp[-1]:
            raise UndefinedError("cannot choose a threshold: there are no positive rows")
        if negatives and not self.outcomes.fp[-1]:
            raise UndefinedError("cannot choose a threshold: there are no negative rows")

    def _best_by(self, merit_of: Callable[[Outcomes], Array]) -> OperatingPoint:
        return self._first_best(merit_of(self.outcomes), merit_of(self._ideal_in_crowded()))

    def _first_best(self, merits: Array, in_crowded: Array) -> OperatingPoint:
        best = np.fmax.reduce(merits)
        if np.isnan(best):
            raise UndefinedError("cannot choose a threshold: the metric is NaN at every one")
        # By this much, points that tie exactly may differ.
        rounding = 4 * np.spacing(abs(best)) if np.isfinite(best) else 0
        return self._point(int((merits >= best - rounding).argmax()), in_crowded > best + rounding)

    def _crowded_points(self) -> Array:
        return len(self._bins.low) - self._ranking.crowded_bins

    def _ideal_in_crowded(self) -> Outcomes:
        """For each crowded bin, a threshold that takes in its positives but no negatives."""
        points = self._crowded_points()
        before, after = self.outcomes.select(points - 1), self.outcomes.select(points)
        return Outcomes(after.tp, before.fp, after.fn, before.tn)

    def _point(self, index: int, better_in_crowded: Array | None = None) -> OperatingPoint:
        point = OperatingPoint(self.outcomes.select(index), self.outcomes.tp[-1], self._weighting)
        point._set(threshold=float(self.values[index]))
        if better_in_crowded is not None:
            ranges = self._ranking.crowded_ranges[:, better_in_crowded]
            point._set(crowded=crowding.focus_scores(ranges))
        return point


def _rate(name: str, outcomes: Outcomes) -> Array:
    values: Array = evaluate(POINT_RATES[name].of, outcomes)
    return values
