"""What a given threshold does to the rows of a histogram.

Between two bins, that is exact. Inside a bin, any of its rows may be on either side. Every metric
is then highest and lowest where all or none of the bin's positives, and all or none of its
negatives, reach the threshold. So those four corners give its range.
"""

import math
from collections.abc import Callable, Mapping, Sequence
from functools import partial
from typing import Any

import numpy as np

from streammetrics.counting.cells import Cells
from streammetrics.counting.tally import Tally
from streammetrics.inputs.arrays import Array
from streammetrics.inputs.labels.columns import Label
from streammetrics.results.base import Reader, Result
from streammetrics.results.caching import cached_property
from streammetrics.results.confusion import ConfusionResult
from streammetrics.results.confusion.one_class import OneClassConfusionResult
from streammetrics.results.crowding import Bounds, with_bounds
from streammetrics.results.rates import Formula, Outcomes
from streammetrics.results.records import Reading
from streammetrics.results.roc.operating.points import POINT_RATES, OperatingPoint
from streammetrics.results.roc.result import ROCResult

_MAIN = ("precision", "recall", "fpr")
_SCALARS = (*_MAIN, "f1", "accuracy", "selection_rate")


def _matrices(roc: ROCResult, threshold: float) -> list[Tally]:
    """The tn, fp, fn and tp at a threshold.

    If it lies inside a bin, they are those of the bin's nearer end, and the four corners follow.
    """
    bins = roc._bins
    below = int(bins.low.searchsorted(threshold))

    def cut(negatives: int, positives: int) -> Tally:
        def totals(limb: Array) -> Array:
            sides = (np.split(limb[i::2], [at]) for i, at in enumerate((negatives, positives)))
            return np.array([side.sum() for pair in sides for side in pair])

        return bins.tally.apply(totals, 4)

    if not below or bins.high[below - 1] < threshold:
        return [cut(below, below)]
    ends = below - 1, below
    nearest = ends[bins.high.item(below - 1) - threshold < threshold - bins.low.item(below - 1)]
    return [cut(nearest, nearest), *(cut(first, second) for first in ends for second in ends)]


def _with_range_of(value: float, corners: Sequence[float]) -> Reading:
    defined = [each for each in corners if not math.isnan(each)]
    return Reading(value, min(defined), max(defined)) if len(set(defined)) > 1 else Reading(value)


def _with_bound_fields(fields: dict[str, Any], corners: Sequence[Any]) -> dict[str, Any]:
    """Beside each number or matrix that the corners leave open, its `_bounds`."""
    found = dict(fields)
    for name, value in fields.items() if corners else ():
        own = [corner[name] for corner in corners]
        if isinstance(value, dict):
            found[name] = _with_bound_fields(value, own)
        elif isinstance(value, list):
            found[name] = list(map(_with_bound_fields, value, zip(*own, strict=True)))
        elif isinstance(value, np.ndarray):
            found[f"{name}_bounds"] = np.min(own, 0), np.max(own, 0)
        elif isinstance(value, int | float) and (reading := _with_range_of(value, own)).is_range:
            found[f"{name}_bounds"] = reading[1:]
    return found


class _WithCorners(Result):
    """A result whose readings span those of its `corners`, which are results of the same rows."""

    corners: Sequence[Any] = ()

    def _reader(self, name: str) -> Reader | None:
        found = super()._reader(name)
        return found and found._replace(read=partial(_read_with_corners, found.read))

    def bounds(self) -> dict[str, Bounds]:
        each = [corner.scalars() for corner in self.corners]
        keys = each[0] if each else ()
        readings = {key: _with_range_of(math.nan, [own[key] for own in each]) for key in keys}
        return {key: (x.low, x.high) for key, x in readings.items() if x.is_range}


def _read_with_corners(read: Callable[[Any], Reading], result: Result) -> Reading:
    corners = getattr(result, "corners", ())  # a resample has none
    return _with_range_of(read(result).value, [read(corner).value for corner in corners])


class AppliedConfusion(_WithCorners, ConfusionResult):
    """The confusion of a threshold. If it has `corners`, its own counts are only the nearest."""

    in_units: "AppliedPoint | None" = None  # the same point of a Jackknife, for its intervals

    def scalars(self) -> dict[str, float]:
        return with_bounds(super().scalars(), self.bounds())

    def _label_reading(self, label: Label, metric: str) -> Reading:
        return _read_with_corners(
            lambda each: ConfusionResult._label_reading(each, label, metric), self
        )

    def _fields(self) -> dict[str, Any]:
        fields = _with_bound_fields(super()._fields(), [each._fields() for each in self.corners])
        return fields | {"exact": not self.corners}

    def __str__(self) -> str:
        return Result.__str__(self) if self.corners else super().__str__()


class AppliedOneClass(AppliedConfusion, OneClassConfusionResult):
    """The same for a group whose truth has only one of the two classes."""


def confusion_at(
    roc: ROCResult, threshold: float, labels: tuple[Label, Label], *, of_both_classes: bool
) -> AppliedConfusion:
    """The confusion of a threshold, for the negative and the positive of `labels`.

    With `of_both_classes`, all groups together have both, so a group with one has undefined means.
    """

    def confusion(matrix: Tally) -> AppliedConfusion:
        keys = np.flatnonzero(matrix.values())
        result = AppliedConfusion(roc.n, labels, Cells(2, keys, matrix.take(keys)), (), 0.0)
        result._set(_dependence=roc._dependence)
        is_one_class = of_both_classes and len(set((keys // 2).tolist())) == 1
        return AppliedOneClass(result) if is_one_class else result

    nearest, *corners = map(confusion, _matrices(roc, threshold))
    nearest._set(corners=corners)
    return nearest


class _NoPoint(OperatingPoint):
    threshold = math.nan

    def _evaluate(self, formula: Formula) -> float:
        return math.nan


class AppliedPoint(_WithCorners):
    """An operating point as a result, with the rates of predicting positive from `threshold` up.

    Attributes:
        threshold: NaN if none could be chosen. Every rate is then undefined.
        point: The nearest one that is known.
        source: The ROCResult that it was applied to, or that result's JackknifeResult.
    """

    threshold: float
    point: OperatingPoint
    source: Any

    @classmethod
    def of(cls, source: Any, threshold: float) -> "AppliedPoint":
        roc: ROCResult = source.overall if source._has_intervals() else source
        weighting = roc._weighting()

        def applied(matrix: Tally) -> AppliedPoint:
            tn, fp, fn, tp = matrix.values()
            point = OperatingPoint(Outcomes(tp, fp, fn, tn), tp + fn, weighting)
            point._set(threshold=threshold)
            return cls(roc.n, threshold=threshold, point=point, source=source)

        if math.isnan(threshold):
            unknown = _NoPoint(Outcomes(*np.full(4, math.nan)), np.array(roc.support), weighting)
            return cls(roc.n, threshold=threshold, point=unknown, source=source)
        nearest, *corners = map(applied, _matrices(roc, threshold))
        nearest._set(corners=corners)
        return nearest

    def headline(self) -> dict[str, float]:
        return {name: getattr(self.point, name) for name in _MAIN}

    def scalars(self) -> dict[str, float]:
        rates = {name: getattr(self.point, name) for name in _SCALARS}
        return with_bounds({"n": float(self.n), **rates}, self.bounds())

    def _reader(self, name: str) -> Reader | None:
        if name not in POINT_RATES:
            return super()._reader(name)
        return Reader(name, lambda result: result.reading(name))

    def reading(self, rate: str) -> Reading:
        return _read_with_corners(lambda each: Reading(getattr(each.point, rate)), self)

    def _fields(self) -> dict[str, Any]:
        own = {name: value for name, value in self.point.fields().items() if name != "crowded"}
        fields = _with_bound_fields(own, [each.point.fields() for each in self.corners])
        return {"n": self.n, **fields, "exact": not self.corners}


class AppliedPoints(Result):
    """An `AppliedPoint` for each class, with the means of those that are defined."""

    points: Mapping[Label, AppliedPoint]

    @cached_property
    def _means(self) -> dict[str, Reading]:
        return {name: self._mean(name) for name in _SCALARS}

    def _mean(self, name: str) -> Reading:
        rows = []
        for point in self.points.values():
            value, low, high = reading = point.reading(name)
            if reading.is_range or not math.isnan(value):
                rows.append((value, low, high) if reading.is_range else (value,) * 3)
        value, *ends = np.mean(rows, 0).tolist() if rows else [math.nan]
        return _with_range_of(value, ends)

    def headline(self) -> dict[str, float]:
        return {f"macro_{name}": self._means[name].value for name in _MAIN}

    def bounds(self) -> dict[str, Bounds]:
        return {f"macro_{name}": (x.low, x.high) for name, x in self._means.items() if x.is_range}

    def scalars(self) -> dict[str, float]:
        means = {f"macro_{name}": reading.value for name, reading in self._means.items()}
        return with_bounds({"n": float(self.n), **means}, self.bounds())

    def _reader(self, name: str) -> Reader | None:
        if name.startswith("macro.") and name.count(".") == 1:
            name = name.replace(".", "_")
        path, _, rate = name.rpartition(".")
        for label in self.points if rate in POINT_RATES else ():
            if path == f"classes.{label}":
                return Reader(rate, lambda result: result.points[label].reading(rate))  # noqa: B023
        return super()._reader(name)

    def _fields(self) -> dict[str, Any]:
        macro: dict[str, Any] = {name: reading.value for name, reading in self._means.items()}
        macro |= {f"{name}_bounds": x[1:] for name, x in self._means.items() if x.is_range}
        classes = [{"label": label, **point._fields()} for label, point in self.points.items()]
        return {"n": self.n, "macro": macro, "classes": classes}
