"""The samples average of multilabel rows: each row's own rates, averaged over the rows."""

from dataclasses import dataclass, fields

import numpy as np

from streammetrics.counting.sparse import Sparse
from streammetrics.counting.tally import Tally
from streammetrics.inputs.arrays import Array
from streammetrics.parts import Totals, row_fractions
from streammetrics.results.base import ratio


@dataclass(frozen=True)
class SamplesAverage:
    """The rates of each row's labels, averaged over rows, where 0/0 counts as `zero_division`.

    Attributes:
        precision: The share of a row's predicted labels that are true.
        recall: The share of a row's true labels that are predicted.
        f1: Their harmonic mean.
        jaccard: The share of a row's true or predicted labels that are both.

    Examples:
        >>> import streammetrics as sm
        >>> result = sm.MultilabelConfusionAccumulator().update([[1, 1]], [[1, 0]]).compute()
        >>> result.samples.precision, result.samples.recall
        (1.0, 0.5)
    """

    precision: float
    recall: float
    f1: float
    jaccard: float


RATE_NAMES = tuple(field.name for field in fields(SamplesAverage))


def samples_rate_of(metric: str) -> str | None:
    """The rate that a key such as "samples_f1" or a path such as "samples.f1" names, if any."""
    return next((x for x in RATE_NAMES if metric in (f"samples_{x}", f"samples.{x}")), None)


def samples_rate(
    rate: str, labels: int, fractions: Totals, cells: Tally, zero_division: float
) -> Array:
    """For each slot, from its `row_fractions` and its `cells`, of which the last two count rows."""
    span, slots = row_fractions.spans(labels)[rate], fractions.slots
    weights = cells.apply(lambda limb: limb.reshape(slots, -1)[:, -2:].sum(1), slots)
    sums = fractions.sums.get("positive", Sparse.empty())
    slot, cell = np.divmod(sums.keys, row_fractions.size(labels))
    at_zero = np.flatnonzero(cell == span.start)
    undefined = sums.tally.take(at_zero).regroup(slot.take(at_zero), slots)
    skips = np.isnan(zero_division)
    whole = weights.less(undefined) if skips else weights.floats()
    own = np.flatnonzero((cell > span.start) & (cell < span.stop))
    slot, denominators = slot.take(own), cell.take(own) - span.start
    shares = ratio(sums.tally.take(own).floats(), whole.take(slot)) / denominators
    means = np.bincount(slot, shares, slots) * (2.0 if rate == "f1" else 1.0)
    means += (0 if skips else zero_division) * ratio(undefined.floats(), whole).clip(max=1)
    return np.where(whole > 0, means.clip(max=1), np.nan)
