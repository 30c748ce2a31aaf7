"""Intervals for units that are resampled whole, from a metric's leave-one-out replicates."""

import math
from collections.abc import Callable, Sequence
from dataclasses import dataclass, field
from functools import cache
from typing import Any, NamedTuple

import numpy as np

from streammetrics.inputs.arrays import Array
from streammetrics.parts.buckets import Buckets
from streammetrics.results.base import Result, ratio
from streammetrics.results.roc import ROCResult
from streammetrics.results.uncertainty import bias
from streammetrics.results.uncertainty.counts import Counts, counts_of, curve_use
from streammetrics.results.uncertainty.estimate import Estimate, why_unbounded, why_undefined
from streammetrics.results.uncertainty.jackknife.replicates import Replicates, halves
from streammetrics.results.uncertainty.jackknife.reweighting import balanced
from streammetrics.results.uncertainty.samples import Question
from streammetrics.results.uncertainty.student import critical

FEWEST_UNITS = 3


class Design(NamedTuple):
    """Which units a metric saw: what two jackknives must share to be paired."""

    buckets: int
    numbers: Array  # of the buckets that hold rows
    units: frozenset[tuple[Any, ...]]  # for each part: its checksum, and each bucket with its rows

    @classmethod
    def of(cls, parts: Sequence[Buckets]) -> "Design":
        numbers = np.unique(np.concatenate([part.numbers for part in parts]))
        units = ((x.checksums.item(), *x.numbers.tolist(), *x.inner.rows.tolist()) for x in parts)
        return cls(parts[0].count, numbers, frozenset(units))


@dataclass(kw_only=True)
class Jackknifed(Estimate):
    design: Design
    # One for each bucket, or for each balanced replicate. Their squares add up to the variance.
    deviations: Array = field(default_factory=lambda: np.empty(0))
    is_balanced: bool = False
    hidden_error: float = 0.0  # the part of the standard error that shared bins hide
    rarest_units: float = math.inf  # those of the rarer of two classes, if the metric rests on it

    def __post_init__(self) -> None:
        units = len(self.design.numbers)
        self.degrees = max(units - 1, 0)
        if not self.reason and units < FEWEST_UNITS:
            filled = "one bucket" if units == 1 else f"{units} buckets"
            self.reason = (
                f"there are too few units: they fill {filled}, and {FEWEST_UNITS} are needed"
            )

    def leave_out(self, replicates: Callable[[], Array]) -> None:
        """Take the metric's value without each bucket that has rows, unless there is a reason."""
        if self.reason or not self._are_defined(values := replicates()):
            return
        values = values - values[0]  # so that equal ones give exactly 0
        deviations = np.zeros(self.design.buckets)
        deviations[self.design.numbers] = (values - values.mean()) * math.sqrt(1 - 1 / len(values))
        self._take(deviations)

    def balance(self, deviations: Array) -> None:
        if self._are_defined(deviations):
            self.is_balanced, self.degrees = True, min(self.degrees, len(deviations) - 1)
            self._take(deviations)

    def allow_for_choice(self, on_halves: Sequence[float], whole: float) -> None:
        """Both allowances may describe the same noise, so the larger one stands."""
        self.bias = max(self.bias, bias.of_halves(on_halves, whole, self.standard_error), key=abs)

    def _take(self, deviations: Array) -> None:
        self.deviations = deviations
        self.standard_error = math.hypot(self.hidden_error, *deviations.tolist())

    def _are_defined(self, values: Array) -> bool:
        if undefined := np.count_nonzero(~np.isfinite(values)):
            self.reason = (
                f"the metric is undefined in {undefined:,} of {len(values):,} replicates, "
                "so it rests on too few units"
            )
        return not undefined

    def spread(self, level: float) -> tuple[float, float]:
        """Student's interval, on a scale that stretches the metric's range over all numbers."""
        value, (lowest, highest) = self.reading.value, self.limits
        margin = critical(level, self.degrees) * self.standard_error
        below, above = value - lowest, highest - value
        if not (below > 0 and above > 0) or below == above == math.inf:
            return margin, margin
        factor = math.exp(min(margin / below + margin / above, 700))
        if above == math.inf:
            return below - below / factor, below * (factor - 1)
        if below == math.inf:
            return above * (factor - 1), above - above / factor
        share = (1 - 1 / factor) * below * above
        return share / (above + below / factor), share / (below + above / factor)


def jackknifed(overall: Result, replicates: Replicates, question: Question) -> Jackknifed:
    reading, buckets = question.reader.read(overall), replicates.buckets
    estimate = Jackknifed(
        reading=reading,
        quantity=question.reader.quantity,
        design=Design.of([buckets]),
        reason=why_undefined(reading.value, overall.n) or why_unbounded(overall, question.name),
    )
    if estimate.reason:
        return estimate
    jumps, leans = curve_use(overall, question)
    counts, unit_weights, units = _units_of(overall, buckets, jumps)
    if len(unit_weights) == 2 and estimate.quantity != "accuracy":
        estimate.rarest_units = units
    if buckets.has_histograms:
        # Where one bin holds all scores, this is the variance of the AUC of a random order.
        estimate.hidden_error = math.sqrt(
            _half_width_of_bounds(replicates.coarse, question) / (3 * units)
        )
    if (lowered := bias.without_noise_in_ece(overall, buckets)) is not overall:
        estimate.bias = reading.value - question.of(lowered)
    estimate.leave_out(lambda: question.of_all(replicates.blocks()))
    # A named metric picks no class, and `curve_use` has seen what is picked on a binary curve.
    if question.name is None and type(overall) is not ROCResult and not estimate.reason:
        values = [question.of(replicates.without(half)) for half in halves(buckets.count)]
        estimate.allow_for_choice(values, question.of(replicates.coarse))
    if counts is not None and not estimate.reason:
        estimate.reach = cache(lambda more: counts.reach(question, more * unit_weights))
        if jumps:
            estimate.coarse_bin_error = counts.error(question, reading.value)
            deviations, possible_bias = balanced(counts, replicates, question)
            estimate.balance(deviations)
            estimate.bias = possible_bias if leans else 0.0
            if question.name == "ks":
                estimate.bias = bias.of_ks(estimate, counts, unit_weights)
    return estimate


def _units_of(overall: Result, buckets: Buckets, fine: bool) -> tuple[Counts | None, Array, float]:
    """Its counts, the weight that a unit has in each class, and the units of the rarest class.

    Ids are not kept. But they fall into buckets at random, so the more a unit weighs, the more
    the buckets' totals differ: their variance over their mean is the usual weight of a unit.
    """
    if (key := ("units", fine)) not in overall._memo:
        counts, inner = counts_of(overall, fine=fine), buckets.inner
        if counts is not None and counts.part not in inner.parts:  # as in a kind of the user's
            counts = None
        totals = inner.rows[:, None] * 1.0 if counts is None else counts.class_totals(inner)
        sums = totals.sum(0)
        squares = np.square(ratio(totals, sums)).sum(0)
        shares = (squares - 1 / buckets.count) / (1 - 1 / buckets.count)
        shares = np.nan_to_num(shares).clip(1 / float(overall.n), 1)
        weights = np.where(sums > 0, shares * sums, (shares * sums).max())
        if not inner.fractional:  # chance may make the buckets alike, but a unit has a whole row
            weights = weights.clip(1)
        overall._memo[key] = counts, weights, 1 / shares.max()
    found: tuple[Counts | None, Array, float] = overall._memo[key]
    return found


def _half_width_of_bounds(coarse: Result, question: Question) -> float:
    """Half the width of the metric's bounds on the buckets' bins, if those are crowded."""
    if not coarse.crowded:
        return 0.0
    ranges = [question.reader.read(coarse)[1:]] if question.name else coarse.bounds().values()
    return max((high - low for low, high in ranges if low < high), default=0.0) / 2
