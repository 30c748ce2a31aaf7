"""Every metric that follows from tp, fp, fn and tn, each written once."""

import math
from abc import ABC, abstractmethod
from collections.abc import Callable
from functools import lru_cache
from typing import Any, NamedTuple, TypeAlias, overload

import numpy as np

from streammetrics.inputs.arrays import Array, largest
from streammetrics.results.base import Frozen
from streammetrics.results.caching import cached_property
from streammetrics.results.intervals import Weighting, wilson

AVERAGES = ("macro", "weighted", "micro")


class Outcomes(NamedTuple):
    """Totals for one class, or arrays of them for several."""

    tp: Any
    fp: Any
    fn: Any
    tn: Any

    @staticmethod
    def of(totals: Array) -> "Outcomes":
        """From the tp of each class, followed by the fp, the fn and the tn."""
        table = totals.reshape(4, -1)
        return Outcomes(table[0], table[1], table[2], table[3])

    def select(self, index: Any) -> "Outcomes":
        return Outcomes(*[totals[index] for totals in self])


Formula: TypeAlias = Callable[[Outcomes], Any]


class Rate:
    """A formula that reads as an attribute: a class's own value, or an average over classes."""

    def __init__(self, formula: Formula, doc: str) -> None:
        self.of, self.__doc__ = formula, doc

    @overload
    def __get__(self, rates: None, owner: type) -> "Rate": ...
    @overload
    def __get__(self, rates: "Rates", owner: type) -> float: ...
    def __get__(self, rates: "Rates | None", owner: type) -> "Rate | float":
        return self if rates is None else rates._evaluate(self.of)


class Proportion(Rate):
    """hits / (hits + misses), which is the kind of rate that has a Wilson interval."""

    def __init__(self, parts: Callable[[Outcomes], tuple[Any, Any]], doc: str) -> None:
        super().__init__(self._share, doc)
        self.parts = parts

    def _share(self, outcomes: Outcomes) -> Any:
        hits, misses = self.parts(outcomes)
        return hits / (hits + misses)


@np.errstate(all="ignore")
def evaluate(formula: Formula, outcomes: Outcomes) -> Any:
    """A formula in float64, where 0/0 is NaN without a warning."""
    return formula(Outcomes(*[np.asarray(totals, np.float64) for totals in outcomes]))


@lru_cache(maxsize=64)  # one formula for each beta, so that its values can be kept
def fbeta_formula(beta: float) -> Formula:
    if not beta >= 0:
        raise ValueError(f"beta must be zero or above, got {beta!r}")
    fp_share = 1 / (1 + float(beta) * float(beta))

    def weighed(tp: Any, fp: Any, fn: Any) -> Any:
        return tp + fp_share * fp + (1 - fp_share) * fn

    def formula(c: Outcomes) -> Any:
        whole = weighed(c.tp, c.fp, c.fn)
        if not np.count_nonzero(whole < 1e-280):
            return c.tp / whole
        exponent = np.frexp(c.tp + c.fp + c.fn)[1]  # near 1, shares of totals cannot underflow
        tp, fp, fn = (np.ldexp(total, -exponent) for total in c[:3])
        return tp / weighed(tp, fp, fn)

    return formula


def _prevalence_threshold(c: Outcomes) -> Any:
    root_fpr = np.sqrt(Rates.fpr.of(c))
    return root_fpr / (np.sqrt(Rates.recall.of(c)) + root_fpr)


class Rates(Frozen, ABC):
    """The rates that follow from tp, fp, fn and tn, for one class or averaged over classes.

    Attributes:
        support: The true rows of the class or classes, or their weight.

    Examples:
        >>> import streammetrics as sm
        >>> result = sm.ConfusionAccumulator().update([0, 0, 1, 1], [0, 0, 1, 0]).compute()
        >>> result[1].recall, result.macro.recall
        (0.5, 0.75)
    """

    support: float

    precision = Proportion(
        lambda c: (c.tp, c.fp), "tp / (tp + fp), the share of positive predictions that are right."
    )
    recall = Proportion(
        lambda c: (c.tp, c.fn), "tp / (tp + fn), also called sensitivity or the true positive rate."
    )
    specificity = Proportion(lambda c: (c.tn, c.fp), "tn / (tn + fp), the true negative rate.")
    npv = Proportion(lambda c: (c.tn, c.fn), "tn / (tn + fn), the negative predictive value.")
    fpr = Proportion(lambda c: (c.fp, c.tn), "fp / (fp + tn), the false positive rate.")
    fnr = Proportion(lambda c: (c.fn, c.tp), "fn / (fn + tp), the false negative rate.")
    fdr = Proportion(lambda c: (c.fp, c.tp), "fp / (fp + tp), the false discovery rate.")
    false_omission_rate = Proportion(lambda c: (c.fn, c.tn), "fn / (fn + tn), which is 1 - npv.")
    prevalence = Proportion(
        lambda c: (c.tp + c.fn, c.fp + c.tn), "The share of rows that are in the class."
    )
    selection_rate = Proportion(
        lambda c: (c.tp + c.fp, c.fn + c.tn), "The share of rows that are predicted as the class."
    )
    jaccard = Proportion(lambda c: (c.tp, c.fp + c.fn), "tp / (tp + fp + fn), also called IoU.")
    f1: Rate = Rate(fbeta_formula(1), "2 tp / (2 tp + fp + fn), also called Dice.")
    informedness: Rate = Rate(
        lambda c: Rates.recall.of(c) - Rates.fpr.of(c), "recall - fpr, also called Youden's J."
    )
    markedness: Rate = Rate(
        lambda c: Rates.precision.of(c) - Rates.false_omission_rate.of(c), "precision + npv - 1."
    )
    fowlkes_mallows: Rate = Rate(
        lambda c: np.sqrt(Rates.precision.of(c) * Rates.recall.of(c)),
        "The geometric mean of precision and recall.",
    )
    lift: Rate = Rate(
        lambda c: Rates.precision.of(c) / Rates.prevalence.of(c), "precision / prevalence."
    )
    positive_likelihood_ratio: Rate = Rate(
        lambda c: Rates.recall.of(c) / Rates.fpr.of(c), "recall / fpr."
    )
    negative_likelihood_ratio: Rate = Rate(
        lambda c: Rates.fnr.of(c) / Rates.specificity.of(c), "fnr / specificity."
    )
    diagnostic_odds_ratio: Rate = Rate(
        lambda c: (c.tp / c.fp) * (c.tn / c.fn), "(tp * tn) / (fp * fn)."
    )
    prevalence_threshold: Rate = Rate(_prevalence_threshold, "√fpr / (√recall + √fpr).")

    def fbeta(self, beta: float) -> float:
        """Return the F-score in which recall counts `beta` times as much as precision.

        Args:
            beta: A number that is zero or above. With 1 this is `f1`.

        Raises:
            ValueError: `beta` is negative or NaN.
        """
        return self._evaluate(fbeta_formula(beta))

    @abstractmethod
    def _evaluate(self, formula: Formula) -> float: ...

    def fields(self) -> dict[str, Any]:
        """Return every rate and count, by name."""
        return {**{name: getattr(self, name) for name in RATES}, "support": self.support}

    def __repr__(self) -> str:
        return (
            f"{type(self).__name__}(precision={self.precision:.4f}, recall={self.recall:.4f}, "
            f"f1={self.f1:.4f}, support={self.support})"
        )


RATES: dict[str, Rate] = {name: v for name, v in vars(Rates).items() if isinstance(v, Rate)}


class ClassRates(Rates):
    """The counts and rates of one class against the rest. A rate that is 0/0 is NaN.

    With weights, each count is a total of weight.

    Attributes:
        tp: The rows of this class that were predicted as it.
        fp: The rows of other classes that were predicted as it.
        fn: The rows of this class that were predicted as another.
        tn: All the other rows.
        support: The rows of this class.

    Examples:
        >>> import streammetrics as sm
        >>> rates = sm.ConfusionAccumulator().update([0, 0, 1, 1], [0, 0, 1, 0]).compute()[1]
        >>> rates.tp, rates.fn, rates.precision, rates.recall
        (1, 1, 1.0, 0.5)
    """

    tp: float
    fp: float
    fn: float
    tn: float
    _weighting: Weighting

    def __init__(self, outcomes: Outcomes, support: Any, weighting: Weighting) -> None:
        """Internal: these come from a result."""
        counts = {name: total.item() for name, total in outcomes._asdict().items()}
        self._set(**counts, support=support.item(), _weighting=weighting)

    def _evaluate(self, formula: Formula) -> float:
        return float(evaluate(formula, Outcomes(self.tp, self.fp, self.fn, self.tn)))

    def interval(
        self, rate: str, confidence: float = 0.95, *, weights: str | None = None
    ) -> tuple[float, float]:
        """Return the Wilson interval of a rate, as `(low, high)`.

        Args:
            rate: The name of a rate that is a proportion, such as "recall".
            confidence: How often the interval should hold the true value.
            weights: "counts", if the rows have weights and each is a number of rows.

        Raises:
            NoIntervalError: The rows have other weights, and so need a `Jackknife`.
            ValueError: The rate is not a proportion. The result's own `interval` takes any.
        """
        kind = type(self)
        proportion = getattr(kind, rate, None)
        if not isinstance(proportion, Proportion):
            names = ", ".join(x for x in dir(kind) if isinstance(getattr(kind, x), Proportion))
            raise ValueError(f"{rate!r} has no interval; these proportions do: {names}")
        hits, misses = proportion.parts(Outcomes(self.tp, self.fp, self.fn, self.tn))
        self._weighting.require_counts(weights)
        return wilson(hits, misses, confidence)

    def fields(self) -> dict[str, Any]:
        return {**super().fields(), "tp": self.tp, "fp": self.fp, "fn": self.fn, "tn": self.tn}


class AverageRates(Rates):
    """Each rate averaged over classes, where a NaN counts as `zero_division`.

    Examples:
        >>> import streammetrics as sm
        >>> result = sm.ConfusionAccumulator().update([0, 0, 0, 1], [0, 0, 0, 0]).compute()
        >>> result.macro.recall, result.weighted.recall
        (0.5, 0.75)
    """

    _outcomes: Outcomes
    _weights: Array | None  # if the classes do not count equally
    _zero_division: float
    _support: Callable[[], float]

    def __init__(
        self,
        outcomes: Outcomes,
        weights: Array | None,
        support: Callable[[], float],
        zero_division: float,
    ) -> None:
        """Internal: these come from a result."""
        self._set(
            _outcomes=outcomes, _weights=weights, _zero_division=zero_division, _support=support
        )

    @cached_property
    def support(self) -> float:  # type: ignore[override]
        """The true rows of the averaged classes, or their weight."""
        return self._support()

    def _evaluate(self, formula: Formula) -> float:
        values = evaluate(formula, self._outcomes)
        weights = self._weights
        if len(values) and math.isnan(largest(values)):
            values[np.isnan(values)] = self._zero_division
            defined = ~np.isnan(values)
            values, weights = values[defined], None if weights is None else weights[defined]
        return weighted_mean(values, weights)


@np.errstate(over="ignore")
def weighted_mean(values: Array, weights: Array | None) -> float:
    """NaN if there are no values. If no value has weight, they count equally."""
    if not len(values):
        return math.nan
    if weights is None or not weights.any():
        return float(np.add.reduce(values)) / len(values)
    # Scaling by a power of two rounds nothing, so the digits printed match a plain average's.
    weights = np.ldexp(weights.astype(np.float64), -math.frexp(weights.max())[1])
    counted = weights > 0  # an infinite value with no weight adds nothing
    return float((values[counted] * weights[counted]).sum() / weights.sum())
