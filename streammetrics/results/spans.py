"""The result of a SpanAccumulator, and its metrics for many groups at once."""

import math
from collections.abc import Sequence
from dataclasses import dataclass, field
from functools import partial
from typing import Any

import numpy as np

from streammetrics.counting.tally import Tally
from streammetrics.inputs.arrays import Array
from streammetrics.inputs.labels.columns import Label
from streammetrics.parts import Pairs, Totals
from streammetrics.results import text
from streammetrics.results.base import PerLabel, ratio
from streammetrics.results.caching import cached_property
from streammetrics.results.classification import MAIN_RATES
from streammetrics.results.metrics.names import logger_keys, split_label_key, split_unaveraged
from streammetrics.results.rates import AVERAGES, RATES, Formula, Outcomes, evaluate, fbeta_formula

# The label for the truth of a made-up span, or the prediction of a missed one. As a number, it
# cannot clash with a type, and sorts before them all.
NO_SPAN = 0


class SpanCounts:
    """The outcomes of each type in each slot where it occurs, and the tokens of each slot."""

    def __init__(
        self, pairs: Pairs, tokens: Totals, fractional: bool = False, left_out: Sequence[int] = ()
    ) -> None:
        self.types, self._slots, self.tokens = pairs.labels[1:], tokens.slots, tokens
        self.without = partial(SpanCounts, pairs, tokens, fractional)  # some types, by index
        slots, true, predicted = pairs.coordinates()
        is_counted = ~np.isin(np.maximum(true, predicted) - 1, [-1, *left_out])
        side, cells = len(pairs.labels), np.flatnonzero(is_counted)
        slots, true, predicted = slots.take(cells), true.take(cells), predicted.take(cells)
        found, places = np.unique(slots * side + np.maximum(true, predicted), return_inverse=True)
        self._slot, self._type = found // max(side, 1), found % max(side, 1) - 1
        outcome = (true == NO_SPAN) + 2 * (predicted == NO_SPAN)
        tally = pairs.totals.tally.take(cells).with_fractional(fractional)
        self._tally = tally.regroup(3 * places + outcome, 3 * len(found))

    @cached_property
    def of_types(self) -> Outcomes:
        return _outcomes(self._tally)

    @cached_property
    def summed(self) -> Outcomes:
        targets = (3 * self._slot[:, None] + np.arange(3)).ravel()
        return _outcomes(self._tally.regroup(targets, 3 * self._slots))

    def average(self, kind: str, formula: Formula, zero_division: float) -> Array:
        """For each slot. An undefined value counts as `zero_division`, and NaN is left out."""
        values = evaluate(formula, self.summed if kind == "micro" else self.of_types)
        values[np.isnan(values)] = zero_division
        if kind != "micro":
            weights = defined = ~np.isnan(values)
            if kind == "weighted":  # shares, which cannot overflow; with no true span, alike
                support = (self.of_types.tp + self.of_types.fn) * defined
                total = self._sum(support).take(self._slot)
                weights = np.where(total > 0, ratio(support, total), defined)
            values = ratio(self._sum(np.nan_to_num(values) * weights), self._sum(weights))
        values[self._sum(np.ones(len(self._slot))) == 0] = zero_division
        return np.where(np.isnan(self.token_accuracy), np.nan, values)

    def _sum(self, values: Array) -> Array:
        return np.bincount(self._slot, values, self._slots).astype(np.float64)

    @cached_property
    def token_accuracy(self) -> Array:
        right, every = self.tokens.floats().reshape(-1, 2).T
        accuracy: Array = ratio(right, every)
        return accuracy

    def column(self, metric: str, zero_division: float) -> Array | None:
        """A key of `scalars()` or a path such as "micro.f1" for every slot; else None."""
        metric, excluded = split_unaveraged(metric, self.types, ())
        if metric == "token_accuracy":
            return self.token_accuracy
        kind, _, rate = metric.replace(".", "_").partition("_")
        if kind in AVERAGES and rate in MAIN_RATES:
            left_out = list(map(self.types.index, excluded))
            counts = self.without(left_out) if left_out else self
            return counts.average(kind, RATES[rate].of, zero_division)
        if (found := split_label_key(metric, MAIN_RATES, self.types)) is None:
            return None
        values, own = np.full(self._slots, np.nan), self._type == found[1]
        values[self._slot[own]] = evaluate(RATES[found[0]].of, self.of_types)[own]
        return values


def _outcomes(tally: Tally) -> Outcomes:
    """Spans have no true negatives, so tn is 0."""
    tp, fp, fn = tally.values().reshape(-1, 3).T
    return Outcomes(tp, fp, fn, np.zeros(len(tp)))


@dataclass(frozen=True)
class SpanRates:
    """The rates of one type of span, or their average. A type's rate that is 0/0 is NaN.

    With weights, each count is a total of weight. An average has the counts of all the types.

    Attributes:
        precision: The share of predicted spans that are right.
        recall: The share of true spans that were found.
        f1: Their harmonic mean.
        support: The true spans.
        tp: The spans that were found.
        fp: The spans that were made up.
        fn: The spans that were missed.

    Examples:
        >>> import streammetrics as sm
        >>> result = sm.SpanAccumulator().update([["B-PER", "B-PER"]], [["B-PER", "O"]]).compute()
        >>> result["PER"].recall, result["PER"].fn
        (0.5, 1)
    """

    precision: float
    recall: float
    f1: float
    support: float
    tp: float
    fp: float
    fn: float
    _rate: Any = field(repr=False, compare=False)

    @classmethod
    def of(cls, outcomes: Outcomes, rate: Any) -> "SpanRates":
        """Internal: from the counts, and a function that evaluates a formula."""
        tp, fp, fn, _ = (total.item() for total in outcomes)
        precision, recall, f1 = (rate(RATES[name].of).item() for name in MAIN_RATES)
        return cls(precision, recall, f1, tp + fn, tp, fp, fn, rate)

    def fbeta(self, beta: float) -> float:
        """Return the F-score in which recall counts `beta` times as much as precision."""
        return float(self._rate(fbeta_formula(beta)).item())

    def fields(self) -> dict[str, float]:
        """Return every rate and count, by name."""
        return {name: value for name, value in vars(self).items() if name != "_rate"}


class SpanResult(PerLabel[SpanRates]):
    """The result of a `SpanAccumulator`. `result[type]` has the `SpanRates` of one type.

    Attributes:
        n: The number of sequences.
        labels: The types that occur in the truth or the predictions, sorted.
        token_accuracy: The share of tokens with the right tag.

    Examples:
        >>> import streammetrics as sm
        >>> result = sm.SpanAccumulator().update([["B-PER", "B-LOC"]], [["B-PER", "O"]]).compute()
        >>> result.micro.recall, result["PER"].f1
        (0.5, 1.0)
    """

    _label_metrics = MAIN_RATES
    token_accuracy: float
    _counts: SpanCounts
    _zero_division: float

    def __init__(self, n: int, counts: SpanCounts, zero_division: float) -> None:
        """Internal: results come from `compute`."""
        super().__init__(n, labels=counts.types, token_accuracy=counts.token_accuracy.item())
        self._set(_counts=counts, _zero_division=zero_division)

    def _part(self, index: int) -> SpanRates:
        outcomes = self._counts.of_types.select(index)
        return SpanRates.of(outcomes, partial(evaluate, outcomes=outcomes))

    def _average(self, kind: str) -> SpanRates:
        left_out = [index for index, label in enumerate(self.labels) if label in self._ignore]
        counts = self._counts.without(left_out) if left_out else self._counts
        rate = partial(counts.average, kind, zero_division=self._zero_division)
        return SpanRates.of(counts.summed, rate)

    @cached_property
    def micro(self) -> SpanRates:
        """The rates of all spans together. `micro.f1` is the usual figure for a tagger."""
        return self._average("micro")

    @cached_property
    def macro(self) -> SpanRates:
        """The mean of each rate over the types, which count equally."""
        return self._average("macro")

    @cached_property
    def weighted(self) -> SpanRates:
        """The mean of each rate over the types, which count by their support."""
        return self._average("weighted")

    def report(self, digits: int = 2) -> str:
        """Return the text of seqeval's `classification_report`.

        Args:
            digits: How many decimals to show.
        """

        def line(name: Label, part: SpanRates) -> tuple[Label, Sequence[float], float]:
            rates = (getattr(part, rate) for rate in MAIN_RATES)
            undefined = self._zero_division if self.n else math.nan
            return name, [undefined if math.isnan(x) else x for x in rates], part.support

        averages = [line(f"{x} avg", getattr(self, x)) for x in ("micro", "macro", "weighted")]
        types = [line(label, self[label]) for label in self.labels if label not in self._ignore]
        return text.report([types, averages], digits)

    def headline(self) -> dict[str, float]:
        micro = {f"micro_{rate}": getattr(self.micro, rate) for rate in ("f1", *MAIN_RATES[:2])}
        return micro | {"macro_f1": self.macro.f1}

    def scalars(self) -> dict[str, float]:
        averages = [
            (f"{kind}_{rate}", getattr(getattr(self, kind), rate))
            for kind in AVERAGES
            for rate in MAIN_RATES
        ]
        first = [("n", self.n), ("token_accuracy", self.token_accuracy)]
        return logger_keys([*first, *averages, *self._label_scalars()])

    def _fields(self) -> dict[str, Any]:
        return {
            "n": self.n,
            "token_accuracy": self.token_accuracy,
            **{kind: getattr(self, kind).fields() for kind in AVERAGES},
            "types": [{"label": label, **self[label].fields()} for label in self.labels],
        }

    def __str__(self) -> str:
        return f"{self.report(4)}\nsequences {self.n:,}, token accuracy {self.token_accuracy:.4f}"
