"""The result of a MultilabelConfusionAccumulator."""

from collections.abc import Sequence
from dataclasses import asdict
from typing import Any

import numpy as np

from streammetrics.counting.tally import Tally
from streammetrics.inputs.arrays import Array
from streammetrics.inputs.labels.columns import Label
from streammetrics.parts import Totals
from streammetrics.results.base import MOST_LISTED, Reader, ratio, read_only
from streammetrics.results.caching import cached_property
from streammetrics.results.classification import MAIN_RATES, ClassificationResult
from streammetrics.results.confusion.columns import OF_ONE_CLASS, class_metric
from streammetrics.results.intervals import Weighting
from streammetrics.results.metrics.names import logger_keys, split_unaveraged
from streammetrics.results.multilabel.samples_average import (
    RATE_NAMES,
    SamplesAverage,
    samples_rate,
    samples_rate_of,
)
from streammetrics.results.rates import RATES, Outcomes, evaluate
from streammetrics.results.records import UNDEFINED, Reading, UndefinedError


class MultilabelConfusionResult(ClassificationResult):
    """The result of a `MultilabelConfusionAccumulator`.

    `result[label]` has the `ClassRates` of one label, such as `recall` and `f1`. `macro`,
    `weighted`, `micro` and `samples` have their averages.

    Attributes:
        labels: The labels, in the order of the columns.

    Examples:
        >>> import streammetrics as sm
        >>> tags = sm.MultilabelConfusionAccumulator(["news", "sport"])
        >>> result = tags.update([[1, 0], [1, 1]], [[1, 0], [0, 1]]).compute()
        >>> result["news"].recall, result.hamming_loss, result.samples.recall
        (0.5, 0.25, 0.75)
    """

    _tally: Tally
    _fractions: Totals | None  # the `row_fractions`, unless some rows lack them

    def __init__(
        self,
        n: int,
        labels: tuple[Label, ...],
        tally: Tally,
        zero_division: float,
        ignore: Sequence[Label] = (),
        fractions: Totals | None = None,
    ) -> None:
        """Internal: results come from `compute`."""
        tally.require_finite()
        self._set(n=n, labels=labels, _tally=tally, _zero_division=zero_division)
        self._set(_ignore=ignore, _fractions=fractions)

    @cached_property
    def _tallies(self) -> Tally:
        first = np.arange(0, 4 * len(self.labels), 4)
        return self._tally.take(np.concatenate([first + 3, first + 1, first + 2, first]))

    @cached_property
    def _row_weighting(self) -> Weighting:
        rows = self._tally.between(self._tally.size - 2, self._tally.size)
        return self._dependence or Weighting.of(rows, self.n)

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

    @cached_property
    def samples(self) -> SamplesAverage:
        """The precision, recall, F1 and Jaccard index of each row's labels, averaged over rows.

        Raises:
            ValueError: Some rows come from a state of format 1, or labels are left out.
        """
        if self._fractions is None or self._ignore:
            raise UndefinedError(self._why_no_samples())
        totals = len(self.labels), self._fractions, self._tally, self._zero_division
        return SamplesAverage(*(samples_rate(rate, *totals).item() for rate in RATE_NAMES))

    def _why_no_samples(self) -> str | None:
        if self._fractions is None:
            return (
                "there is no samples average: some rows were saved in state format 1, which did "
                "not keep it; count them again"
            )
        if self._ignore:
            return (
                "there is no samples average after without(), as each row was summed up over all "
                "its labels; count the other columns alone"
            )
        return None

    def _samples_fields(self) -> dict[str, float]:
        return {} if self._why_no_samples() else asdict(self.samples)

    def _report_averages(self) -> tuple[str, ...]:
        return (*super()._report_averages(), *(() if self._why_no_samples() else ("samples",)))

    def _reader(self, name: str) -> Reader | None:
        if (rate := samples_rate_of(name)) is None:
            return super()._reader(name)
        if why := self._why_no_samples():
            raise UndefinedError(why)

        def read(result: MultilabelConfusionResult) -> Reading:
            return UNDEFINED if result._why_no_samples() else Reading(getattr(result.samples, rate))

        return Reader(f"samples_{rate}", read)

    def _overall(self) -> dict[str, float]:
        return {"subset_accuracy": self.subset_accuracy, "hamming_loss": self.hamming_loss}

    def headline(self) -> dict[str, float]:
        return self._overall() | {"macro_f1": self.macro.f1}

    def scalars(self) -> dict[str, float]:
        samples = [(f"samples_{rate}", value) for rate, value in self._samples_fields().items()]
        overall = [("n", self.n), *self._overall().items(), *samples]
        return logger_keys([*overall, *self._rate_scalars()])

    def _fields(self) -> dict[str, Any]:
        overall = {"n": self.n, "labels": self.labels, **self._overall()}
        return overall | {"samples": self._samples_fields() or None} | self._rate_fields()

    def __str__(self) -> str:
        listed = self.n and len(self.labels) <= MOST_LISTED
        shown = f"{self.report()}\n{super().__str__()}" if listed else super().__str__()
        return f"{shown}\nNote: {self._why_no_samples()}" if self._fractions is None else shown


def multilabel_column(
    metric: str,
    labels: Sequence[Label],
    totals: Array,
    zero_division: float,
    ignore: Sequence[Label] = (),
) -> Array | None:
    """The metric of each group, from a row of its tally's totals; None if there is no fast way."""
    metric, ignore = split_unaveraged(metric, labels, ignore)
    tn, fp, fn, tp = totals[:, :-2].reshape(len(totals), len(labels), 4).transpose(2, 0, 1)
    outcomes, values = Outcomes(tp, fp, fn, tn), None
    if metric == "subset_accuracy":
        values = ratio(totals[:, -2], totals[:, -2:].sum(1))
    elif metric == "hamming_loss":
        values = ratio((fp + fn).sum(1), totals[:, :-2].sum(1))
    elif metric in [f"macro{mark}{rate}" for mark in "_." for rate in MAIN_RATES]:
        rates = evaluate(RATES[metric[len("macro_") :]].of, outcomes)
        rates[np.isnan(rates)] = zero_division
        counted = (tp + fp + fn > 0) & ~np.isnan(rates)
        counted[:, [index for index, label in enumerate(labels) if label in ignore]] = False
        values = ratio(rates.sum(1, where=counted), counted.sum(1))
    elif found := class_metric(metric, labels):
        values = evaluate(OF_ONE_CLASS[found[0]], outcomes.select(np.s_[:, found[1]]))
    return values
