"""What the truth alone would forecast, which is the yardstick for a model's probabilities."""

from typing import Any, NamedTuple

import numpy as np

from streammetrics.counting.losses import Losses
from streammetrics.counting.sparse import Sparse
from streammetrics.inputs.arrays import Array
from streammetrics.results.base import ratio


class BaseRates(NamedTuple):
    """Each has a value for each slot, or is one number. NaN stands for not known."""

    entropy: Any  # the log loss of always forecasting each class's share of the rows
    positives: Any
    predicted: Any  # the summed probability of the positive class

    @classmethod
    def of_one_score(cls, losses: Losses) -> "BaseRates":
        outcomes = np.array([losses.misses.sum(-1), losses.hits.sum(-1)])
        entropy = _entropy_terms(outcomes, losses.weight).sum(0)
        return cls(entropy, outcomes[1], losses.confidence.sum(-1))

    @classmethod
    def of_classes(cls, truth: Sparse, classes: int, weight: Array, second: Array) -> "BaseRates":
        """`truth` has each slot's total of each class, and `second` its summed second column."""
        slots, own = np.divmod(truth.keys, classes)
        totals, count = truth.tally.floats(), len(weight)
        entropy = np.bincount(slots, _entropy_terms(totals, weight.take(slots)), count)
        positives = np.bincount(slots, totals * (own == 1), count)
        # Rows that came from state format 1 are in the weight, but their classes were not kept.
        known = truth.tally.regroup(slots, count).floats() == weight
        return cls(*np.where(known, [entropy, positives, second], np.nan))


def _entropy_terms(totals: Array, weight: Any) -> Array:
    shares = ratio(totals, weight)
    terms: Array = -shares * np.log(np.where(shares > 0, shares, 1))
    return terms
