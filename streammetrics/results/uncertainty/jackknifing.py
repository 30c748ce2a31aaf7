"""Intervals for units that are resampled whole, from a metric's leave-one-out replicates."""

import math
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import cache, partial
from typing import NamedTuple

import numpy as np

from streammetrics.inputs.arrays import Array
from streammetrics.parts.buckets import Buckets
from streammetrics.results.base import Result, ratio
from streammetrics.results.records import Reading
from streammetrics.results.uncertainty.counts import Counts, counts_of, is_smooth
from streammetrics.results.uncertainty.estimate import Estimate, root_sum_of_squares, why_undefined
from streammetrics.results.uncertainty.replicates import Replicates
from streammetrics.results.uncertainty.resampling import why_unbounded
from streammetrics.results.uncertainty.samples import Question
from streammetrics.results.uncertainty.student import critical

FEWEST_UNITS = 3


class Design(NamedTuple):
    """Which units a metric saw: what two jackknives must share to be paired."""

    buckets: int
    numbers: Array  # of the buckets that hold rows
    checksums: Array  # of their ids

    @classmethod
    def of(cls, parts: Sequence[Buckets]) -> "Design":
        """Parts that saw the same rows count once."""
        seen = {(part.numbers.tobytes(), part.checksums.tobytes()): part for part in parts}
        numbers = np.concatenate([part.numbers for part in seen.values()])
        totals = np.zeros(parts[0].count, np.int64)
        np.add.at(totals, numbers, np.concatenate([part.checksums for part in seen.values()]))
        return cls(parts[0].count, np.unique(numbers), totals)


@dataclass(kw_only=True)
class Jackknifed(Estimate):
    design: Design
    values: Array  # without each bucket of the design
    hidden_error: float = 0.0  # the part of the standard error that shared bins hide

    def spread(self, level: float) -> tuple[float, float]:
        """Student's interval, on a scale that stretches the metric's range over all numbers."""
        value, (lowest, highest) = self.reading.value, self.limits
        margin = critical(level, self.degrees) * self.standard_error
        below, above = value - lowest, highest - value
        if not (0 < below < math.inf and above > 0):
            return margin, margin
        factor = math.exp(min(margin / below + margin / above, 700))
        if above == math.inf:
            return below - below / factor, below * (factor - 1)
        share = (1 - 1 / factor) * below * above
        return share / (above + below / factor), share / (below + above / factor)


def standard_error(values: Array) -> float:
    deviations = values - values[0]  # so that equal values give exactly 0
    return root_sum_of_squares(deviations - deviations.mean()) * math.sqrt(1 - 1 / len(values))


def from_replicates(
    reading: Reading, quantity: str, rows: int, design: Design, values: Callable[[], Array]
) -> Jackknifed:
    units = len(design.numbers)
    estimate = Jackknifed(reading=reading, quantity=quantity, design=design, values=np.empty(0))
    estimate.degrees, estimate.reason = max(units - 1, 0), why_undefined(reading.value, rows)
    if not estimate.reason and units < FEWEST_UNITS:
        filled = "one bucket" if units == 1 else f"{units} buckets"
        estimate.reason = (
            f"too few units: they fill {filled}, and at least {FEWEST_UNITS} are needed"
        )
    if estimate.reason:
        return estimate
    estimate.values = values()
    if undefined := np.count_nonzero(~np.isfinite(estimate.values)):
        estimate.reason = (
            f"the metric is undefined in {undefined:,} of {units:,} replicates, "
            "so it rests on too few units"
        )
    else:
        estimate.standard_error = standard_error(estimate.values)
    return estimate


def jackknifed(overall: Result, replicates: Replicates, question: Question) -> Jackknifed:
    reader, buckets = question.reader, replicates.buckets
    estimate = from_replicates(
        reader.read(overall),
        reader.quantity,
        overall.n,
        Design.of([buckets]),
        lambda: question.of_all(replicates.blocks()),
    )
    estimate.reason = estimate.reason or why_unbounded(overall, question)
    if estimate.reason:
        return estimate
    smooth = is_smooth(overall, question.name)
    counts, unit_weights, units = _units_of(overall, buckets, smooth)
    if counts is not None:
        estimate.reach = cache(lambda more: counts.reach(question, more * unit_weights))
    elif math.isfinite(sum(estimate.limits)):
        estimate.reach = partial(_reach_within, estimate.limits, estimate.reading.value, units)
    if buckets.has_histograms:
        coarse = replicates.result(replicates.pooled)
        estimate.slack = 0.0 if smooth else abs(question.of(coarse) - estimate.reading.value)
        # Where one bin holds all scores, this is the variance of the AUC of a random order.
        estimate.hidden_error = math.sqrt(_unordered(coarse, question) / (3 * units))
        estimate.standard_error = math.hypot(estimate.standard_error, estimate.hidden_error)
    return estimate


def _units_of(
    overall: Result, buckets: Buckets, smooth: bool
) -> tuple[Counts | None, Array, float]:
    """Its counts, the weight that a unit has in each class, and the units of the rarest class.

    Ids are not kept. But they fall into buckets at random, so the more a unit weighs, the more
    the buckets' totals differ: their variance over their mean is the usual weight of a unit.
    """
    if (key := ("units", smooth)) not in overall._memo:
        counts, rows = counts_of(overall, smooth=smooth), buckets.inner.rows
        totals = (
            rows[:, None].astype(float) if counts is None else counts.class_totals(buckets.inner)
        )
        sums = totals.sum(0)
        squares = np.square(ratio(totals, sums)).sum(0)
        shares = (squares - 1 / buckets.count) / (1 - 1 / buckets.count)
        shares = np.nan_to_num(shares).clip(1 / float(overall.n), 1)
        weights = np.where(sums > 0, shares * sums, (shares * sums).max())
        overall._memo[key] = counts, weights, 1 / shares.max()
    found: tuple[Counts | None, Array, float] = overall._memo[key]
    return found


def _reach_within(
    limits: tuple[float, float], value: float, units: float, more: float
) -> tuple[float, float]:
    """For a mean over units, if more of them had the lowest or the highest value."""
    share = more / (units + more)
    return share * (value - limits[0]), share * (limits[1] - value)


def _unordered(coarse: Result, question: Question) -> float:
    """Half the width of the metric's bounds on the buckets' bins, if those are crowded."""
    if not coarse.crowded:
        return 0.0
    ranges = [question.reader.read(coarse)[1:]] if question.name else coarse.bounds().values()
    return max((high - low for low, high in ranges if low < high), default=0.0) / 2
