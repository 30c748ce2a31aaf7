"""Intervals for independent rows, from counts that are resampled with a fixed seed.

Each row gets a random weight from the exponential distribution (the Bayesian bootstrap), so each
cell gets one from the gamma distribution. Unlike drawing rows again, that never loses a class.
"""

import math
from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from functools import cache, partial

import numpy as np

from streammetrics.inputs.arrays import Array, chunks
from streammetrics.results.base import Result
from streammetrics.results.intervals import NoIntervalError
from streammetrics.results.roc import ROCResult
from streammetrics.results.uncertainty import bias
from streammetrics.results.uncertainty.counts import Counts, counts_of, curve_use
from streammetrics.results.uncertainty.estimate import Estimate, why_unbounded, why_undefined
from streammetrics.results.uncertainty.samples import Question, Samples
from streammetrics.results.uncertainty.student import critical

RESAMPLES = 2000
_SEED = 20_240_229
_HIGHEST_LEVEL = 0.99  # that so many resamples can show; a higher one is scaled from it


@dataclass(kw_only=True)
class Resampled(Estimate):
    values: Array

    def spread(self, level: float) -> tuple[float, float]:
        shown, value = min(level, _HIGHEST_LEVEL), self.reading.value
        ordered = np.sort(self.values)
        low, high = _quantile(ordered, (1 - shown) / 2), _quantile(ordered, (1 + shown) / 2)
        # Resamples lean to one side as the sample itself does, and that must not count twice.
        centre, scale = self.values.clip(low, high).mean(), critical(level) / critical(shown)
        down, up = (centre - low) * scale, (high - centre) * scale
        if scale == 1:  # a function has no known range, but these are values that it can take
            down, up = min(down, value - self.values.min()), min(up, self.values.max() - value)
        return max(float(down), 0.0), max(float(up), 0.0)


def _quantile(ordered: Array, share: float) -> float:
    """To the last digit what np.quantile gives, which would first import np.ma."""
    place, part = divmod((len(ordered) - 1) * share, 1)
    below, above = ordered[int(place)], ordered[int(place) + 1]
    step = above - below
    return float(below + step * part if part < 0.5 else above - step * (1 - part))


def resampled(result: Result, question: Question, weights: str | None) -> Estimate:
    weighting = result._weighting()
    if weighting is None:
        raise NoIntervalError(
            f"a {type(result).__name__} does not keep what is needed to resample its rows; count "
            "them with Jackknife(accumulator) and update(batch, unit=ids)"
        )
    weighting.require_counts(weights)
    reading = question.reader.read(result)
    known = Estimate(reading=reading, quantity=question.reader.quantity, degrees=math.inf)
    known.reason = why_undefined(reading.value, result.n) or why_unbounded(result, question.name)
    if known.reason:
        return known
    jumps, leans = curve_use(result, question)
    counts, blocks = _resamples(result, jumps)
    values = question.of_all(blocks)
    if undefined := np.count_nonzero(~np.isfinite(values)):
        known.reason = f"the metric is undefined in {undefined:,} of {RESAMPLES:,} resamples"
        return known
    known.coarse_bin_error = counts.error(question, reading.value) if jumps else 0.0
    known.standard_error = float(values.std(ddof=1))
    if leans:
        known.bias = bias.from_lean(float(values.mean()) - counts.value(question))
    elif question.name is None and type(result) is not ROCResult:
        known.bias = bias.of_choice(float(values.mean()) - reading.value, known.standard_error)
    if question.name == "ks":
        known.bias = bias.of_ks(known, counts)
    known.reach = cache(partial(counts.reach, question))
    return Resampled(**vars(known), values=values)


def _resamples(result: Result, fine: bool) -> tuple[Counts, Iterable[Samples]]:
    """They are kept for the next metric, if they are small."""
    if (key := ("resamples", fine)) in result._memo:
        found: tuple[Counts, list[Samples]] = result._memo[key]
        return found
    counts = counts_of(result, fine=fine)
    if counts is None:
        raise NoIntervalError(f"a {type(result).__name__} needs a Jackknife for its intervals")
    if counts.lines_at_a_time < RESAMPLES:
        return counts, _drawn(counts)
    result._memo[key] = kept = counts, list(_drawn(counts))
    return kept


def _drawn(counts: Counts) -> Iterator[Samples]:
    random, total = np.random.default_rng(_SEED), counts.totals.sum()
    for part in chunks(RESAMPLES, counts.lines_at_a_time):
        table = random.standard_gamma(
            counts.totals, (len(range(RESAMPLES)[part]), len(counts.totals))
        )
        table *= total / table.sum(1, keepdims=True)
        yield counts.samples(table)
