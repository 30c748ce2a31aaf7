"""The result of a MultilabelConfusionAccumulator."""

from collections.abc import Sequence
from typing import Any

import numpy as np

from streammetrics.counting.tally import Tally
from streammetrics.inputs.arrays import Array
from streammetrics.inputs.labels.columns import Label
from streammetrics.results.base import MOST_LISTED, ratio, read_only
from streammetrics.results.caching import cached_property
from streammetrics.results.classification import MAIN_RATES, ClassificationResult
from streammetrics.results.intervals import Weighting
from streammetrics.results.metrics.names import logger_keys, split_label_key
from streammetrics.results.rates import RATES, Outcomes, evaluate


class MultilabelConfusionResult(ClassificationResult):
    """`result[label]`, `macro`, `weighted` and `micro` have the rates, such as `recall`."""

    _tally: Tally

    def __init__(
        self, n: int, labels: tuple[Label, ...], tally: Tally, zero_division: float
    ) -> None:
        tally.require_finite()
        self._set(n=n, labels=labels, _tally=tally, _zero_division=zero_division)

    @cached_property
    def _tallies(self) -> Tally:
        first = np.arange(0, 4 * len(self.labels), 4)
        return self._tally.take(np.concatenate([first + 3, first + 1, first + 2, first]))

    @cached_property
    def _row_weighting(self) -> Weighting:
        return Weighting.of(self._tally.between(self._tally.size - 2, self._tally.size), self.n)

    def _is_averaged(self) -> Array:
        return self._occurs()

    def _accuracy_line(self) -> None:
        return None

    @cached_property
    def matrix(self) -> Array:
        """`[[tn, fp], [fn, tp]]` for each label, as in scikit-learn."""
        return read_only(self._tally.values()[:-2].reshape(-1, 2, 2))

    @property
    def subset_accuracy(self) -> float:
        """The share of rows with every label right."""
        right, wrong = self._tally.floats()[-2:]
        return float(ratio(right, right + wrong))

    @property
    def hamming_loss(self) -> float:
        """The share of entries that are wrong."""
        tp, fp, fn, tn = (totals.sum(dtype=np.float64) for totals in self._outcomes)
        return float(ratio(fp + fn, tp + fp + fn + tn))

    def _overall(self) -> dict[str, float]:
        return {"subset_accuracy": self.subset_accuracy, "hamming_loss": self.hamming_loss}

    def headline(self) -> dict[str, float]:
        return self._overall() | {"macro_f1": self.macro.f1}

    def scalars(self) -> dict[str, float]:
        return logger_keys([("n", self.n), *self._overall().items(), *self._rate_scalars()])

    def _fields(self) -> dict[str, Any]:
        return {"n": self.n, "labels": self.labels, **self._overall(), **self._rate_fields()}

    def __str__(self) -> str:
        listed = self.n and len(self.labels) <= MOST_LISTED
        return f"{self.report()}\n{super().__str__()}" if listed else super().__str__()


def multilabel_column(
    metric: str, labels: Sequence[Label], totals: Array, zero_division: float
) -> Array | None:
    """The metric of each group, from a row of its tally's totals; None if there is no fast way."""
    tn, fp, fn, tp = totals[:, :-2].reshape(len(totals), len(labels), 4).transpose(2, 0, 1)
    outcomes, values = Outcomes(tp, fp, fn, tn), None
    if metric == "subset_accuracy":
        values = ratio(totals[:, -2], totals[:, -2:].sum(1))
    elif metric == "hamming_loss":
        values = ratio((fp + fn).sum(1), totals[:, :-2].sum(1))
    elif metric in [f"macro_{rate}" for rate in MAIN_RATES]:
        rates = evaluate(RATES[metric.removeprefix("macro_")].of, outcomes)
        rates[np.isnan(rates)] = zero_division
        counted = (tp + fp + fn > 0) & ~np.isnan(rates)
        values = ratio(rates.sum(1, where=counted), counted.sum(1))
    elif found := split_label_key(metric, MAIN_RATES, labels):
        values = evaluate(RATES[found[0]].of, outcomes.select(np.s_[:, found[1]]))
    return values
