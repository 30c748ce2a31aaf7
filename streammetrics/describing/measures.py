"""A metric of one member, as a figure for all the rows or for any group."""

import math
from contextlib import suppress
from typing import Any, NamedTuple

from streammetrics.describing.model import Figure, Style
from streammetrics.inputs.labels.columns import Label
from streammetrics.results import (
    CollectionResult,
    ConfusionResult,
    GroupedResult,
    JackknifeResult,
    MultilabelConfusionResult,
    NoIntervalError,
    ROCResult,
    TopKResult,
)
from streammetrics.results.classification import MAIN_RATES
from streammetrics.results.intervals import wilson
from streammetrics.results.metrics import facts
from streammetrics.results.metrics.names import label_keys
from streammetrics.results.rates import Proportion
from streammetrics.results.records import UNDEFINED, Member, Reading, UndefinedError
from streammetrics.results.roc.applied import AppliedConfusion, AppliedPoint
from streammetrics.results.roc.operating.points import POINT_RATES
from streammetrics.results.uncertainty.macro import macro_interval

LEVEL = 0.95
# Resampling a matrix takes about a tenth of a millisecond for each cell, and for each metric.
_MOST_RESAMPLED_CELLS = 256
_MACRO_RATES = {f"macro_{rate}": rate for rate in MAIN_RATES}
_NONE = math.nan, math.nan


def opened(result: Any) -> Any:
    """A Jackknife around a container as that container, with a Jackknife's result in each part."""
    return result.inside if isinstance(result, JackknifeResult) else result


def plain(part: Any) -> Any:
    return part.overall if isinstance(part, JackknifeResult) else part


def members_of(result: Any) -> dict[Member, Any]:
    """The results that are no containers, over all rows."""
    result = opened(result)
    if isinstance(result, GroupedResult):
        return members_of(result.overall)
    if not isinstance(result, CollectionResult):
        return {(): result}
    return {(x, *path): part for x in result for path, part in members_of(result[x]).items()}


class Measure(NamedTuple):
    """`key` names a metric of the member or, with a `label`, an attribute of that class."""

    name: str
    member: Member
    key: str
    label: Label | None = None

    @property
    def path(self) -> str:
        """As `to_dict()` nests it, where it can."""
        average, _, rate = self.key.partition("_")
        own = f"{average}.{rate}" if average in ("macro", "micro", "weighted") else self.key
        return ".".join((*self.member, own if self.label is None else self._of_class))

    @property
    def _of_class(self) -> str:
        return f"classes.{self.label}.{self.key}"

    @property
    def higher_is_better(self) -> bool | None:
        return facts.known_direction(self.key.rpartition(".")[2])

    def reading(self, part: Any) -> Reading:
        result = plain(part)
        if self.label is not None:
            found: Reading = result._label_reading(self.label, self.key)
            return Reading(0) if self.key == "support" and self.label not in result else found
        if self.key == "support":  # far cheaper than all the fields
            return Reading(result.support)
        with suppress(UndefinedError):
            if reader := result._reader(self.key):
                return Reading(*reader.read(result))
        return UNDEFINED

    def figure(self, part: Any, interval: tuple[float, float] | None = None) -> Figure:
        style: Style = "count" if facts.is_total(self.key) and self.key != "sum" else "metric"
        return Figure(self.name, self.reading(part), self.path, interval, style=style)

    def interval(
        self, part: Any, level: float = LEVEL, *, resample: bool = False
    ) -> tuple[float, float] | None:
        """A Jackknife's; else by resampling, if that is asked for and quick; else a closed form."""
        reading, (low, high) = self.reading(part), _NONE
        if facts.is_total(self.key) and self.key != "sum":
            return None
        if math.isfinite(reading.value):
            with suppress(NoIntervalError):
                if isinstance(part, JackknifeResult) or (resample and _is_quick(part)):
                    low, high = part.interval(self._own_key(plain(part)), level)
                else:
                    low, high = self._closed_form(part, level)
        return None if math.isnan(low) else (float(low), float(high))

    def _own_key(self, result: Any) -> str:
        if self.label is None:
            return self.key
        if self.key not in result._label_metrics:
            return self._of_class
        place: int = result.labels.index(self.label)
        return label_keys(self.key, result.labels)[place]

    def _closed_form(self, result: Any, level: float) -> tuple[float, float]:
        """DeLong's for an AUC, Wilson's for a proportion, and a jackknife's for a macro rate."""
        if isinstance(result, AppliedPoint) and isinstance(result.source, JackknifeResult):
            return self._of_point_in_units(result, level)
        if isinstance(result, AppliedConfusion) and result.in_units is not None:
            is_of_point = self.key == "accuracy" or self.label == result.labels[1]
            return self._of_point_in_units(result.in_units, level) if is_of_point else _NONE
        ends = [self._of_counts(each, level) for each in getattr(result, "corners", ()) or [result]]
        defined = [pair for pair in ends if not math.isnan(pair[0])] or [_NONE]
        return min(low for low, _ in defined), max(high for _, high in defined)

    def _of_counts(self, result: Any, level: float) -> tuple[float, float]:
        ends: tuple[float, float] = _NONE
        part = result if self.label is None else result[self.label]
        part = part.point if isinstance(part, AppliedPoint) else part
        if isinstance(part, ROCResult) and self.key == "auc":
            ends = part.auc_interval(level)
        elif isinstance(part, ConfusionResult) and self.key == "accuracy":
            ends = part.accuracy_interval(level)
        elif isinstance(part, ConfusionResult) and self.key in _MACRO_RATES:
            ends = macro_interval(part, _MACRO_RATES[self.key], level)
        elif isinstance(part, MultilabelConfusionResult) and self.key == "subset_accuracy":
            part._row_weighting.require_counts(None)
            right = round(part.subset_accuracy * part.n)
            ends = wilson(right, part.n - right, level)
        elif isinstance(getattr(type(part), self.key, None), Proportion):
            ends = part.interval(self.key, level)
        return ends

    def _of_point_in_units(self, applied: AppliedPoint, level: float) -> tuple[float, float]:
        if self.key not in POINT_RATES:
            return _NONE
        low, high = applied.source.interval(
            lambda roc: getattr(roc.at(threshold=applied.threshold), self.key), level
        )
        value, least, most = reading = applied.reading(self.key)
        if not reading.is_range:
            return low, high
        floor, ceiling = facts.natural_range(self.key)
        return max(low - (value - least), floor), min(high + (most - value), ceiling)


def _is_quick(result: Any) -> bool:
    """Whether it can resample its counts in a few hundredths of a second."""
    if isinstance(result, ConfusionResult):
        if isinstance(result, AppliedConfusion) and (result.corners or result.in_units):
            return False
        return len(result.cells()[0]) <= _MOST_RESAMPLED_CELLS
    return isinstance(result, ROCResult | TopKResult)
