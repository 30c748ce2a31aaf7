"""Balanced replicates, for the metrics of a curve that move in jumps, such as recall at some fpr.

Leaving out one bucket moves a threshold too little to show how it varies. So each of these gives
half of the buckets a weight of 1.5 and the rest 0.5 (Fay's method). For a mean, both ways agree.
"""

from itertools import pairwise

import numpy as np

from streammetrics.inputs.arrays import Array, chunks
from streammetrics.results.uncertainty import bias
from streammetrics.results.uncertainty.counts import Counts
from streammetrics.results.uncertainty.jackknife.replicates import Replicates
from streammetrics.results.uncertainty.samples import Question

_REPLICATES = 256  # a power of two; buckets this far apart share their weights
_CHANGE = 0.5


def balanced(counts: Counts, replicates: Replicates, question: Question) -> tuple[Array, float]:
    """Deviations, whose squares add up to the metric's variance, and its bias if it leans."""
    signs = np.ones((1, 1))
    while len(signs) < _REPLICATES:  # a Hadamard matrix
        signs = np.block([[signs, signs], [signs, -signs]])
    shifts = _CHANGE * (signs @ _totals_of_buckets(counts, replicates))
    # The first bucket gains weight in every replicate, so their mean is not the sample.
    table = counts.totals + np.vstack([np.zeros_like(counts.totals), shifts.mean(0), shifts])
    table = np.maximum(table, (1 - _CHANGE) * counts.totals)  # whatever rounding has done
    blocks = (counts.samples(table[part]) for part in chunks(len(table), counts.lines_at_a_time))
    values, units = question.of_all(blocks), min(len(replicates.buckets.parents), _REPLICATES)
    scale = np.sqrt(units / (units - 1) / _REPLICATES) / _CHANGE
    lean = float(values[2:].mean() - values[1])
    return (values[2:] - values[0]) * scale, bias.from_lean(lean, _CHANGE**2)


def _totals_of_buckets(counts: Counts, replicates: Replicates) -> Array:
    """What each bucket has in each cell. Within a bin, it is spread as all the rows are."""
    pooled, own = replicates.pooled[counts.part].bins, replicates.buckets.inner[counts.part].bins
    places, totals = pooled.low.searchsorted(own.low, "right") - 1, own.tally.floats()
    lines = replicates.buckets.numbers % _REPLICATES
    table = np.zeros((_REPLICATES, len(counts.totals)))
    for outcome in (0, 1):
        wanted, known = (_running(x[outcome::2]) for x in (counts.totals, pooled.tally.floats()))
        for line, (start, stop) in zip(lines, pairwise(own.starts), strict=True):
            binned = np.bincount(
                places[start:stop], totals[outcome::2][start:stop], len(pooled.low)
            )
            table[line, outcome::2] += np.diff(np.interp(wanted, known, _running(binned)))
    return table


def _running(totals: Array) -> Array:
    return np.append(0, totals.cumsum())
