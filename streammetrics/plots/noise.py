"""The intervals of the points of a plot, and which points chance does not explain."""

from collections.abc import Callable, Iterable
from typing import Any, NamedTuple

import numpy as np
from matplotlib.axes import Axes

from streammetrics.inputs import settings
from streammetrics.inputs.arrays import Array
from streammetrics.results.base import Result, fraction
from streammetrics.results.intervals import NoIntervalError, require_known_weights
from streammetrics.results.metrics import facts
from streammetrics.results.metrics.lookup import Metric
from streammetrics.results.records import Reading
from streammetrics.results.uncertainty.estimate import percent
from streammetrics.results.uncertainty.estimating import estimate_of, reader_for

# Each interval takes a resampling, so by default only this many points get one.
_MOST_INTERVALS = 100
_MOST_SLOW_INTERVALS = 12  # where the resamples must be read one by one
_SLOW_METRICS = ("ks", "eer")
# These are sizes of gaps, to which noise only adds. So small groups stand out by chance alone.
_RAISED_BY_NOISE = ("ece", "ks")


class IntervalRequest(NamedTuple):
    """Which intervals to draw."""

    level: float = 0.95
    weights: str | None = None
    most: int | None = None

    @classmethod
    def of(
        cls, level: float | None, weights: str | None, most: int | None
    ) -> "IntervalRequest | None":
        require_known_weights(weights)
        most = None if most is None else settings.whole_number("max_intervals", most, 1, 1 << 62)
        return None if level is None else cls(fraction("level", level, ends=False), weights, most)


class Noise(NamedTuple):
    """Arrays have a value for each point."""

    low: Array  # NaN for a point without an interval
    high: Array
    is_unsure: Array  # its rows give no interval
    stands_out: Array
    remarks: list[str]

    @classmethod
    def none(cls, points: int, *remarks: str) -> "Noise":
        low, high = np.full((2, points), np.nan)
        return cls(low, high, np.zeros(points, bool), np.zeros(points, bool), list(remarks))

    def mark(self, ax: Axes, x: Array, y: Array, color: Any, size: float) -> None:
        """Make the unsure points hollow, and ring those that stand out."""
        hollow = {"s": size**2, "facecolors": [ax.get_facecolor()], "edgecolors": [color]}
        ringed = {"s": (size + 6) ** 2, "facecolors": "none", "edgecolors": "tab:red"}
        styles: list[dict[str, Any]] = [hollow | {"gid": "unsure"}, ringed | {"gid": "stands out"}]
        for chosen, style in zip((self.is_unsure, self.stands_out), styles, strict=True):
            if chosen.any():
                ax.scatter(x[chosen], y[chosen], zorder=3, **style)


def noise_of(
    request: IntervalRequest | None,
    metric: Metric,
    samples: Iterable[Result],
    part_at: Callable[[int], Result],
    values: Array,
    rows: Array,
    overall: Reading,
) -> Noise:
    """For points with these `values` and `rows`, whose results `part_at` gives.

    Of 100 intervals at 95%, five miss by chance. So a point stands out only by a wider interval,
    which holds for all the points together (Bonferroni).
    """
    noise, defined = Noise.none(len(values)), np.flatnonzero(np.isfinite(values))
    if request is None or not len(defined):
        return noise
    reader = reader_for(metric, samples)
    if facts.is_total(reader.quantity):
        return noise
    median, joint_level = np.median(values[defined]), 1 - (1 - request.level) / len(defined)
    # One bad point moves the overall value away from all the others, but leaves the median.
    # Results that are not parts of one whole have NaN for it, so none of them stands out.
    usual = np.array([median, *(overall[1:] if overall.is_range else overall[:1])])
    is_slow = callable(metric) or reader.quantity in _SLOW_METRICS
    most = request.most or (_MOST_SLOW_INTERVALS if is_slow else _MOST_INTERVALS)
    chosen = defined[_furthest(values[defined] - median, rows[defined], most)]
    for index in chosen.tolist():
        try:
            estimate = estimate_of(part_at(index), metric, request.weights, reader)
        except NoIntervalError:
            return Noise.none(len(values), "No intervals: count with Jackknife to get them")
        interval, joint = estimate.interval(request.level), estimate.interval(joint_level)
        noise.low[index], noise.high[index] = interval
        noise.is_unsure[index] = interval.reason is not None
        noise.stands_out[index] = joint.high < usual.min() or joint.low > usual.max()

    if not np.isnan(noise.low).all():
        some = f" of the {len(chosen)} furthest points" * (len(chosen) < len(defined))
        noise.remarks.append(f"Lines: {percent(request.level)} intervals{some}")
    if noise.is_unsure.any():
        noise.remarks.append("Hollow: the rows give no interval")
    if reader.quantity in _RAISED_BY_NOISE:
        noise.stands_out[:] = False
        noise.remarks.append("Chance raises this metric where rows are few")
    if noise.stands_out.any():
        noise.remarks.append("Ringed: further from the rest than chance explains")
    return noise


def _furthest(deviations: Array, rows: Array, most: int) -> Array:
    """The indices of those that look the furthest out and, given their rows, of those that are."""
    sizes = abs(deviations), abs(deviations) * np.sqrt(rows)
    ranks = [np.argsort(-size, kind="stable").argsort() for size in sizes]
    return np.sort(np.minimum(*ranks).argsort(kind="stable")[:most])
