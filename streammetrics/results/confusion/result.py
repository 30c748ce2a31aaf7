"""The result of a ConfusionAccumulator."""

import math
from collections.abc import Sequence
from typing import Any, NamedTuple

import numpy as np

from streammetrics.counting.cells import Cells
from streammetrics.counting.tally import Tally
from streammetrics.inputs import settings
from streammetrics.inputs.arrays import Array
from streammetrics.inputs.labels.columns import Label
from streammetrics.results import text
from streammetrics.results.base import MOST_LISTED, ratio, read_only
from streammetrics.results.caching import cached_property
from streammetrics.results.classification import MOST_DENSE_LABELS, ClassificationResult
from streammetrics.results.confusion import formulas, matrix_text
from streammetrics.results.intervals import Weighting, wilson
from streammetrics.results.metrics.names import logger_keys
from streammetrics.results.rates import Outcomes, Rates, evaluate

MAX_MATRIX_LABELS = 16_384  # 2 GB


class Confusion(NamedTuple):
    """A cell of the confusion matrix, from `ConfusionResult.top_confusions`.

    Attributes:
        true: The true class.
        predicted: The class that it was taken for.
        count: The number of such rows, or their weight.

    Examples:
        >>> import streammetrics as sm
        >>> sm.ConfusionAccumulator().update(["cat"], ["dog"]).compute().top_confusions()
        [Confusion(true='cat', predicted='dog', count=1)]
    """

    true: Label
    predicted: Label
    count: float  # type: ignore[assignment]  # hides tuple.count


class ConfusionResult(ClassificationResult):
    """The result of a `ConfusionAccumulator`.

    `result[label]` has the `ClassRates` of one class against the rest, such as `recall` and `f1`.
    `macro`, `weighted` and `micro` have their averages.

    Attributes:
        labels: The classes, in the order of the matrix.

    Examples:
        >>> import streammetrics as sm
        >>> truth, predicted = ["cat", "cat", "dog", "dog"], ["cat", "cat", "dog", "cat"]
        >>> result = sm.ConfusionAccumulator().update(truth, predicted).compute()
        >>> result.accuracy, result["dog"].recall, result.macro.recall
        (0.75, 0.5, 0.75)
        >>> result.matrix.tolist()
        [[2, 0], [1, 1]]
    """

    _cells: Cells

    def __init__(
        self,
        n: int,
        labels: tuple[Label, ...],
        cells: Cells,
        ignore: Sequence[Label],
        zero_division: float,
    ) -> None:
        """Internal: results come from `compute`."""
        self._set(n=n, labels=labels, _cells=cells, _ignore=ignore, _zero_division=zero_division)

    @cached_property
    def matrix(self) -> Array:
        """The confusion matrix, with true labels on rows and predictions on columns.

        It holds integers, unless weights were fractional.

        Raises:
            ValueError: There are over 16,384 labels. `cells()` has no such limit.
        """
        size = len(self.labels)
        if size > MAX_MATRIX_LABELS:
            raise ValueError(
                f"a dense matrix of {size:,} labels is past the limit of {MAX_MATRIX_LABELS:,}; "
                "every metric, cells() and top_confusions() work without it"
            )
        totals = self._cells.tally.values()
        matrix = np.zeros((size, size), totals.dtype)
        matrix.ravel()[self._cells.keys] = totals
        return read_only(matrix)

    def cells(self) -> tuple[Array, Array, Array]:
        """Return the matrix in sparse form: the row, column and total of each occupied cell."""
        return *self._cells.coordinates(), self._cells.tally.values()

    def normalized(self, over: str = "true") -> Array:
        """Return the matrix as shares, in which 0/0 is NaN.

        Args:
            over: What sums to 1: each row ("true"), each column ("pred") or "all".

        Raises:
            ValueError: `over` is none of those, or there are too many labels for `matrix`.
        """
        axis = {"true": 1, "pred": 0, "all": None}[
            settings.choice("over", over, ("true", "pred", "all"))
        ]
        shares: Array = ratio(self.matrix, self.matrix.sum(axis, np.float64, keepdims=True))
        return shares

    def top_confusions(self, n: int = 10) -> list[Confusion]:
        """Return the most frequent mistakes, from the most frequent down.

        Args:
            n: How many to give at most.
        """
        n = settings.whole_number("n", n, 0, 1 << 62)
        rows, columns, totals = self.cells()
        wrong = np.flatnonzero(rows != columns)
        top = wrong[np.argsort(-totals[wrong], kind="stable")[:n]]
        cells = zip(rows[top].tolist(), columns[top].tolist(), totals[top].tolist(), strict=True)
        return [Confusion(self.labels[r], self.labels[c], total) for r, c, total in cells]

    @property
    def _tallies(self) -> Tally:
        return self._cells.outcomes()

    def _accuracy_line(self) -> float | None:
        return self.accuracy if len(self._averaged) == self._occurs().sum() else None

    @cached_property
    def correct(self) -> float:
        """The rows, or their weight, whose prediction was right."""
        return self._sum(lambda tp, fp, fn, tn: tp)

    @cached_property
    def _total(self) -> float:
        return self._sum(lambda tp, fp, fn, tn: tp + fn)

    @cached_property
    def _shares(self) -> Outcomes:
        """Outcomes as shares of the total, so that their products cannot overflow."""
        return Outcomes(*(ratio(totals, float(self._total)) for totals in self._outcomes))

    @property
    def accuracy(self) -> float:
        """The share of rows, or of their weight, whose prediction was right."""
        return self.correct / self._total if self.n else math.nan

    def accuracy_interval(
        self, confidence: float = 0.95, *, weights: str | None = None
    ) -> tuple[float, float]:
        """Return the Wilson interval of the accuracy, as `(low, high)`.

        Args:
            confidence: How often the interval should hold the true value.
            weights: "counts", if the rows have weights and each is a number of rows.

        Raises:
            NoIntervalError: The rows have other weights, and so need a `Jackknife`.
        """
        self._row_weighting.require_counts(weights)
        return wilson(self.correct, self._total - self.correct, confidence)

    @cached_property
    def _row_weighting(self) -> Weighting:
        return self._dependence or Weighting.of(self._cells.tally, self.n)

    def _weighting(self) -> Weighting:
        return self._row_weighting

    @property
    def balanced_accuracy(self) -> float:
        """The mean recall of the classes that occur in the truth."""
        recalls = evaluate(Rates.recall.of, self._outcomes.select(self._support > 0))
        return float(recalls.mean()) if self.n else math.nan

    @property
    def mcc(self) -> float:
        """The Matthews correlation; 0 if the truth or the predictions have only one class."""
        return float(formulas.mcc(self._shares, np.sum)) if self.n else math.nan

    @property
    def kappa(self) -> float:
        """Cohen's kappa: how far the accuracy lies from chance (0) towards perfect (1)."""
        return float(formulas.kappa(self._shares, np.sum))

    def weighted_kappa(self, weights: str = "quadratic") -> float:
        """Return the kappa in which a mistake costs more the further apart its classes are.

        Args:
            weights: How the cost grows with the distance in `labels`: "linear" or "quadratic".

        Raises:
            ValueError: `weights` is neither.
        """
        linear = settings.choice("weights", weights, ("linear", "quadratic")) == "linear"
        if not self.n:
            return math.nan
        rows, columns, totals = self.cells()
        distances = abs(rows - columns).astype(np.float64) ** (1 if linear else 2)
        observed = (totals / float(self._total) * distances).sum()
        tp, fp, fn, _ = self._shares
        chance = _mean_distance if linear else _mean_square_distance
        return float(1 - ratio(observed, chance(tp + fn, tp + fp)))

    def table(self) -> str:
        """Return the matrix as text, or each class's mistakes if that would be too wide to read."""
        return matrix_text.table(self.labels, *self.cells())

    def headline(self) -> dict[str, float]:
        return {"accuracy": self.accuracy, "macro_f1": self.macro.f1}

    def _overall(self) -> list[tuple[str, float]]:
        names = ("accuracy", "balanced_accuracy", "mcc", "kappa")
        return [(name, getattr(self, name)) for name in names]

    def scalars(self) -> dict[str, float]:
        return logger_keys([("n", self.n), *self._overall(), *self._rate_scalars()])

    def _fields(self) -> dict[str, Any]:
        fields = {"n": self.n, "labels": self.labels, "correct": self.correct}
        if len(self.labels) <= MOST_DENSE_LABELS:
            fields["matrix"] = self.matrix
        else:
            fields |= {"matrix": None, "cells": self.cells()}
        return fields | dict(self._overall()) | self._rate_fields()

    def __str__(self) -> str:
        overall = [[name, text.metric(value)] for name, value in self._overall()]
        summary = text.grid([["rows", f"{self.n:,}"], *overall])
        if not self.n:
            return summary
        if len(self.labels) > MOST_LISTED:
            averages = self.report().split("\n")
            report = "\n".join([*averages[:2], *averages[-4:]])
            note = f"{len(self.labels):,} classes; report() and table() list them all"
            return f"{note}\n\n{report}\n{summary}"
        return f"{self.table()}\n\n{self.report()}\n{summary}"


def _mean_distance(first: Array, second: Array) -> Any:
    """Between two independent positions: over each gap, the chance that it lies between them."""
    below = first.cumsum()[:-1], second.cumsum()[:-1]
    above = first[::-1].cumsum()[-2::-1], second[::-1].cumsum()[-2::-1]
    return (below[0] * above[1] + below[1] * above[0]).sum()


def _mean_square_distance(first: Array, second: Array) -> Any:
    positions = np.arange(len(first)) - first.argmax()
    means = [(shares * positions).sum() for shares in (first, second)]
    variances = first * (positions - means[0]) ** 2 + second * (positions - means[1]) ** 2
    return variances.sum() + (means[0] - means[1]) ** 2
