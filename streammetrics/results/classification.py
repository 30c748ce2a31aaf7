"""What the multiclass and multilabel confusion results share: rates, averages and the report."""

from abc import abstractmethod
from collections.abc import Callable, Iterable
from functools import partial
from typing import Any

import numpy as np

from streammetrics.counting.tally import Tally
from streammetrics.inputs.arrays import Array
from streammetrics.results import text
from streammetrics.results.base import PerLabel, Reader
from streammetrics.results.caching import cached_property
from streammetrics.results.intervals import Weighting
from streammetrics.results.rates import (
    AVERAGES,
    RATES,
    AverageRates,
    ClassRates,
    Outcomes,
    evaluate,
)
from streammetrics.results.records import Reading

# Past this many labels, to_dict() has only the classes and cells that occur.
MOST_DENSE_LABELS = 1_000
MAIN_RATES = ("precision", "recall", "f1")
AVERAGED_SCALARS = (*MAIN_RATES, "jaccard")


class ClassificationResult(PerLabel[ClassRates]):
    """What the confusion results share: each class's rates, their averages and the report."""

    _label_metrics = MAIN_RATES
    _zero_division: float

    @property
    @abstractmethod
    def _tallies(self) -> Tally:
        """The tp of each class, then the fp, the fn and the tn."""

    @property
    @abstractmethod
    def _row_weighting(self) -> Weighting: ...

    @abstractmethod
    def _accuracy_line(self) -> float | None:
        """The accuracy, if the report shows it in place of the micro average."""

    @cached_property
    def _outcomes(self) -> Outcomes:
        return Outcomes.of(self._tallies.values())

    @cached_property
    def _support(self) -> Array:
        return self._tallies.apply(_supports, len(self.labels)).values()

    def _sum(self, pick: Callable[..., Array]) -> float:
        """The exact sum of `pick(tp, fp, fn, tn)` over the classes."""
        return self._tallies.sum_of(lambda limb: pick(*Outcomes.of(limb)))

    @cached_property
    def _averaged(self) -> Array:
        """The indices of the classes that averages take in."""
        averaged = self._occurs()
        for label in filter(self.__contains__, self._ignore):
            averaged[self._indices[label]] = False
        return averaged.nonzero()[0]

    def _averaged_outcomes(self) -> Outcomes:
        has_all = len(self._averaged) == len(self.labels)
        return self._outcomes if has_all else self._outcomes.select(self._averaged)

    def _occurs(self) -> Array:
        tp, fp, fn, _ = self._outcomes
        occurs: Array = (tp + fp + fn).astype(bool)
        return occurs

    def _part(self, index: int) -> ClassRates:
        return ClassRates(self._outcomes.select(index), self._support[index], self._row_weighting)

    def _average(self, outcomes: Outcomes, weights: Array | None = None) -> AverageRates:
        support = partial(_total_support, self._tallies, self._averaged)
        return AverageRates(outcomes, weights, support, self._zero_division)

    @cached_property
    def macro(self) -> AverageRates:
        """The mean of each rate over the classes, which count equally."""
        return self._average(self._averaged_outcomes())

    @cached_property
    def weighted(self) -> AverageRates:
        """The mean of each rate over the classes, which count by their support."""
        return self._average(self._averaged_outcomes(), self._support[self._averaged])

    @cached_property
    def micro(self) -> AverageRates:
        """The rates of the classes' summed counts."""
        # Scaled down, because each row is a true negative of many classes.
        scale = 2.0**-32 if self._support.max(initial=0) > 1e290 else 1.0
        columns = self._averaged_outcomes()
        count = min(len(self._averaged), 1)
        totals = Outcomes(*((column * scale).sum(keepdims=True)[:count] for column in columns))
        return self._average(totals)

    def _report_averages(self) -> tuple[str, ...]:
        return "micro", "macro", "weighted"

    def report(self, digits: int = 2) -> str:
        """Return the text of scikit-learn's `classification_report`, for the averaged classes.

        Args:
            digits: How many decimals to show.
        """
        names = [self.labels[index] for index in self._averaged.tolist()]
        outcomes = self._averaged_outcomes()
        rates = np.array([evaluate(RATES[name].of, outcomes) for name in MAIN_RATES])
        rates[np.isnan(rates)] = self._zero_division
        classes = zip(names, rates.T.tolist(), self._support[self._averaged].tolist(), strict=True)
        accuracy, averages = self._accuracy_line(), list[Any]()
        if accuracy is not None:
            averages.append(("accuracy", (None, None, accuracy), self.macro.support))
        for name in self._report_averages()[accuracy is not None :]:
            values = [getattr(getattr(self, name), rate) for rate in MAIN_RATES]
            averages.append((f"{name} avg", values, self.macro.support))
        return text.report([list(classes), averages], digits)

    def _reader(self, name: str) -> Reader | None:
        average, _, rate = name.partition("_")
        if average in AVERAGES and rate in AVERAGED_SCALARS:  # far cheaper than all the scalars
            return Reader(name, lambda result: Reading(getattr(getattr(result, average), rate)))
        return super()._reader(name)

    def _rate_scalars(self) -> list[tuple[str, float]]:
        averages = [
            (f"{name}_{rate}", getattr(getattr(self, name), rate))
            for name in AVERAGES
            for rate in AVERAGED_SCALARS
        ]
        return averages + self._label_scalars()

    def _recorded_indices(self) -> Iterable[int]:
        indices: list[int] = np.flatnonzero(self._occurs()).tolist()
        return indices

    def _rate_fields(self) -> dict[str, Any]:
        many = len(self.labels) > MOST_DENSE_LABELS
        listed = np.flatnonzero(self._occurs()) if many else np.arange(len(self.labels))
        outcomes = self._outcomes.select(listed)
        columns = {
            "label": [self.labels[index] for index in listed.tolist()],
            **{name: evaluate(rate.of, outcomes).tolist() for name, rate in RATES.items()},
            "support": self._support[listed].tolist(),
            **{name: totals.tolist() for name, totals in outcomes._asdict().items()},
        }
        rows = zip(*columns.values(), strict=True)
        return {
            **{name: getattr(self, name).fields() for name in AVERAGES},
            "classes": [dict(zip(columns, row, strict=True)) for row in rows],
        }


def _supports(limb: Array) -> Array:
    """The tp and fn of each class, together."""
    totals: Array = limb.reshape(4, -1)[::2].sum(0)
    return totals


def _total_support(tallies: Tally, classes: Array) -> float:
    return tallies.sum_of(lambda limb: _supports(limb).take(classes))
