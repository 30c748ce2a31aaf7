"""How good each of many operating points is, by a metric's name or by a function of a point."""

import math
from collections.abc import Callable, Iterable
from numbers import Real
from typing import Any, TypeAlias

import numpy as np

from streammetrics.inputs import settings
from streammetrics.inputs.arrays import Array
from streammetrics.results.base import read_only
from streammetrics.results.intervals import Weighting
from streammetrics.results.metrics.facts import direction, known_direction
from streammetrics.results.rates import Formula, Outcomes, evaluate
from streammetrics.results.roc.operating.points import POINT_RATES, OperatingPoint

PointMetric: TypeAlias = str | Callable[[OperatingPoint], float]

# These are differences of numbers near 1, so they round as 1 does even where they are near 0.
_DIFFERENCES = ("informedness", "markedness", "mcc", "kappa")
_SPOT_CHECKS = 9
_MOST_COLUMNS = 32
_ROUNDING = 1e-9


class Candidates:
    """Operating points as columns of floats. Each rate is computed once, for all of them."""

    def __init__(self, thresholds: Array, outcomes: Outcomes, weighting: Weighting) -> None:
        self.thresholds = read_only(thresholds.copy())
        self.outcomes = Outcomes(*(read_only(np.array(c, np.float64)) for c in outcomes))
        self.weighting = weighting
        self._columns: dict[Formula, Array] = {}

    def rate(self, formula: Formula, index: int | slice) -> Any:
        if formula not in self._columns:
            if len(self._columns) == _MOST_COLUMNS:  # as when each point asks for another beta
                return evaluate(formula, self.outcomes.select(index))
            self._columns[formula] = read_only(evaluate(formula, self.outcomes))
        return self._columns[formula][index]

    def values(self, function: Callable[[OperatingPoint], float]) -> Array:
        """In one call if the function also works on arrays, and else in a call for each point."""
        with np.errstate(all="ignore"):
            at_once = self._at_once(function)
            return self._each(function, range(len(self.thresholds))) if at_once is None else at_once

    def _at_once(self, function: Callable[[OperatingPoint], float]) -> Array | None:
        try:
            values = np.asarray(function(_CandidatePoint(self, slice(None))), np.float64)
        except Exception:  # as from `if` or `min`; a real mistake is raised again for one point
            return None
        if values.shape != self.thresholds.shape:
            return None
        # Something like np.mean([point.fpr, point.fnr]) runs on arrays, but means another thing.
        spots = np.linspace(0, len(values) - 1, _SPOT_CHECKS).astype(int).tolist()
        spots += np.fmax(values, -np.inf).argmax(), np.fmin(values, np.inf).argmin()
        alone = self._each(function, spots)
        return values if np.allclose(values[spots], alone, _ROUNDING, 0, equal_nan=True) else None

    def _each(self, function: Callable[[OperatingPoint], float], indices: Iterable[int]) -> Array:
        values = [function(_CandidatePoint(self, index)) for index in indices]
        for kind, value in dict(zip(map(type, values), values, strict=True)).items():
            if not isinstance(np.asarray(value)[()], Real | np.bool):
                raise TypeError(f"a function of a point must return a number, got {kind.__name__}")
        return np.array(values, np.float64)


class _CandidatePoint(OperatingPoint):
    """One candidate, or all at once. Its numbers are NumPy's, so 0/0 is NaN in both cases."""

    _candidates: Candidates
    _index: int | slice

    def __init__(self, candidates: Candidates, index: int | slice) -> None:
        self._set(_candidates=candidates, _index=index)

    def _evaluate(self, formula: Formula) -> Any:
        return self._candidates.rate(formula, self._index)

    def __getattr__(self, name: str) -> Any:
        if name in Outcomes._fields:
            return getattr(self._candidates.outcomes, name)[self._index]
        if name == "threshold":
            return self._candidates.thresholds[self._index]
        if name == "support":
            return self.tp + self.fn
        if name == "_weighting":
            return self._candidates.weighting
        raise AttributeError(f"an operating point has no attribute {name!r}")


def by_name(name: str, higher_is_better: bool | None) -> Callable[[Outcomes], Array]:
    """The merit of each point, which is higher for a better one."""
    settings.choice("metric", name, ("f1", "youden", *sorted(POINT_RATES.keys() - {"f1"})))
    rate = "informedness" if name == "youden" else name
    sign = 1 if direction(known_direction(rate), higher_is_better, name) else -1
    offset = 2 * (rate in _DIFFERENCES)
    return lambda outcomes: offset + sign * evaluate(POINT_RATES[rate].of, outcomes)


def direction_of(
    function: Callable[[OperatingPoint], float],
    values: Array,
    perfect: Outcomes,
    weighting: Weighting,
) -> bool | None:
    """Whether higher is better, or None if the function does not show it.

    A score's values lie from an always wrong classifier's up to a perfect one's, and a cost's the
    other way round. A distance from some target does neither.
    """
    tp, _, _, tn = perfect
    extremes = Outcomes([tp, 0], [0, tn], [0, tp], [tn, 0])
    ends = Candidates(np.full(2, math.nan), extremes, weighting).values(function)
    room = _ROUNDING * abs(np.nan_to_num(ends, posinf=0, neginf=0)).max()
    for sign in (1, -1):
        best, worst = sign * ends
        outside = (sign * values > best + room) | (sign * values < worst - room)
        if not (np.isnan(best) or outside.any()):
            return sign == 1
    return None
