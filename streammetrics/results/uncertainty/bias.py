"""How much noise alone may have added to a metric that picks a best value or adds up gaps.

Noise pushes such a metric the same way in every sample, so its interval must reach further the
other way. Its *lean* is how far it moves, on average, when more noise is added to the sample.
"""

import math
from collections.abc import Sequence
from copy import copy

import numpy as np

from streammetrics.inputs.arrays import Array
from streammetrics.parts.buckets import Buckets
from streammetrics.results.base import Result, ratio
from streammetrics.results.calibration import CalibrationResult
from streammetrics.results.uncertainty.counts import Counts
from streammetrics.results.uncertainty.estimate import Estimate

# Without any skill, `ks` has this mean and this 95% quantile, in units of noise (Kolmogorov).
_CHANCE_MEAN, _CHANCE_LIMIT = 0.869, 1.358
# In standard errors. A smooth metric leans less than this, and the better of two equals leans more.
_SLIGHT_LEAN = 0.12


def from_lean(lean: float, variance: float = 1.0) -> float:
    """The bias, from the lean under added noise that has `variance` times the sample's own.

    At worst the bias is in proportion to the noise, as when all the candidates are equally good.
    """
    return lean / (math.sqrt(1 + variance) - 1) if math.isfinite(lean) else 0.0


def of_choice(lean: float, standard_error: float) -> float:
    """The bias of a function. Only its lean shows whether it picks among classes or groups."""
    return from_lean(lean) if abs(lean) > _SLIGHT_LEAN * standard_error else 0.0


def of_halves(values: Sequence[float], whole: float, standard_error: float) -> float:
    """The same from a function's values on complementary halves, where both have one."""
    means = np.reshape(values, (-1, 2)).mean(1)
    means = means[np.isfinite(means)]
    return of_choice(float(means.mean()) - whole, standard_error) if len(means) else 0.0


def of_ks(estimate: Estimate, counts: Counts, unit_weights: Array | float = 1.0) -> float:
    """The bias of `ks`, which has a floor, since a peak that noise has raised leans little.

    If chance alone could explain `ks`, the floor is all of it. Past that, it shrinks as `ks` grows.
    """
    ks, totals = estimate.reading.value, np.bincount(counts.classes, counts.totals)
    noise = math.sqrt((unit_weights / totals).sum())
    if ks < _CHANCE_LIMIT * noise:
        return ks
    return max(estimate.bias, _CHANCE_MEAN * noise * _CHANCE_LIMIT * noise / ks)


def without_noise_in_ece(result: Result, buckets: Buckets) -> Result:
    """If it is a calibration result, a copy whose error lacks the gaps that may be mere noise."""
    inner, count = buckets.inner, len(buckets.parents)
    if type(result) is not CalibrationResult or "confidence" not in inner.parts or count < 2:
        return result
    outcomes = inner["outcomes"].floats().reshape(count, -1, 2)
    forecasts = inner["confidence"].floats().reshape(count, -1) / outcomes.sum()
    outcomes = outcomes / outcomes.sum()
    gaps, expected = outcomes[:, :, 1] - forecasts, forecasts.sum(0)
    seen = gaps.std(0, ddof=1) * math.sqrt(count)
    # A bin whose rare outcome never occurred seems steadier than its own forecasts allow.
    variances = expected * (1 - ratio(expected, outcomes.sum((0, 2)))) / result.n
    errors = np.maximum(seen, np.sqrt(np.fmax(variances, 0)))
    noises = math.sqrt(2 / math.pi) * errors + 2 * (errors - seen)
    noise = float(noises[abs(gaps.sum(0)) < 3 * errors].sum())
    ece = max(result.ece - noise, 1e-12 * result.ece)  # not 0, as a function may divide by it
    lowered = copy(result)
    lowered._set(ece=ece, _metrics=result._metrics | {"ece": ece})
    return lowered
