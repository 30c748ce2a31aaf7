"""Which metrics a comparison has, and which one its verdict is about."""

import math
from collections.abc import Sequence
from functools import partial
from typing import Any, NamedTuple

from streammetrics.describing.measures import Measure
from streammetrics.describing.names import name_of
from streammetrics.describing.task import Task
from streammetrics.replay.reporting.points import MEMBER, Rule
from streammetrics.results import (
    ClassROCResult,
    CollectionResult,
    ConfusionResult,
    MultilabelConfusionResult,
    ROCResult,
)
from streammetrics.results.base import Reader
from streammetrics.results.metrics import facts
from streammetrics.results.metrics.lookup import Metric
from streammetrics.results.records import UNDEFINED, Reading, UndefinedError
from streammetrics.results.roc.operating.points import POINT_RATES
from streammetrics.results.uncertainty.estimating import reader_for

_RATES_AT_A_POINT = ("recall", "precision", "fpr")


class Way(NamedTuple):
    """How one side reads a metric from a collection of its members."""

    metric: Metric
    reader: Reader


class ComparedMetric(NamedTuple):
    """A metric, with the ways of A and B to read it over all rows and in a slice."""

    path: str
    name: str
    overall: Sequence[Way]
    in_slices: Sequence[Way]

    @property
    def quantity(self) -> str:
        return self.overall[0].reader.quantity

    @property
    def higher_is_better(self) -> bool | None:
        return facts.known_direction(self.quantity)


class Questions:
    """For two collections with the same members, over all their rows.

    Attributes:
        thresholds: With `at`, the one that each side chooses.
    """

    def __init__(self, wholes: Sequence[CollectionResult], positive: Any, at: str | None) -> None:
        self._wholes = wholes
        self.tasks = [Task(whole, positive) for whole in wholes]
        self._task = self.tasks[0]
        self._rule = None if at is None else Rule(at)
        self.thresholds: list[float] = []
        if self._rule:
            if self._task.roc is None:
                raise ValueError(
                    "on a comparison, --at needs A and B to have one score for each row"
                )
            rocs = [task[self._task.roc] for task in self.tasks]
            self.thresholds = [self._rule.threshold(roc)[0] for roc in rocs]

    def named(self, name: str) -> ComparedMetric:
        """By a path, or by any name that --metrics takes. ValueError if there is no such metric."""
        member, _, rate = name.replace(f"{MEMBER}_", f"{MEMBER}.", 1).partition(".")
        if member == MEMBER and rate in POINT_RATES:
            return self._at_point(rate)
        return self._of(self._task.named(name))

    def at_path(self, path: str, name: str | None = None) -> ComparedMetric:
        """A class that only one side has is undefined for the other."""
        ways = [Way(path, reader_for(path, self._wholes))] * 2
        return ComparedMetric(path, name or name_of(path), ways, ways)

    def _of(self, measure: Measure) -> ComparedMetric:
        return self.at_path(measure.path, measure.name)

    def _at_point(self, rate: str) -> ComparedMetric:
        """Over all rows each resample chooses anew. A slice gets the threshold of all the rows."""
        if self._rule is None or self._task.roc is None:
            raise ValueError(f"{MEMBER}.{rate} needs an operating point, such as --at max_fpr=0.01")
        way = partial(_way_at, self._task.roc, rate)
        fixed = [way(partial(_at_threshold, threshold)) for threshold in self.thresholds]
        name = f"{name_of(rate)} at {self._rule.text}"
        return ComparedMetric(f"{MEMBER}.{rate}", name, [way(self._rule.choose)] * 2, fixed)

    def chosen(self, names: Sequence[str], *, with_point: bool) -> list[ComparedMetric]:
        """Those that slices show. The first is the primary one."""
        if names:
            return list(map(self.named, names))
        points = [self._at_point("recall")] if self._rule and with_point else []
        return [self._of(self._primary()), *points]

    def headline(self) -> list[ComparedMetric]:
        task = self._task
        points = [self._at_point(rate) for rate in _RATES_AT_A_POINT if self._rule]
        return [*points, *(self._of(x) for member in task.members for x in task.headline(member))]

    def others(self) -> list[ComparedMetric]:
        task = self._task
        keys = [(member, key) for member in task.members for key in task[member].headline()]
        return [self._of(task.measure(*pair)) for pair in keys]

    def _primary(self) -> Measure:
        """It depends on the kind of problem alone, and never on how the models did."""
        task = self._task
        if task.roc is not None:
            return task.measure(task.roc, "auc")
        matrix, curves = task.first(ConfusionResult), task.first(ClassROCResult)
        if curves is not None and (matrix is None or len(task[curves].labels) == 2):
            return task.measure(curves, "macro_auc")
        if matrix is not None:  # with rare positives, accuracy rewards never finding one
            true_classes = set(task[matrix].cells()[0].tolist())
            return task.measure(
                matrix, "balanced_accuracy" if len(true_classes) == 2 else "accuracy"
            )
        if (labels := task.first(MultilabelConfusionResult)) is not None:
            return task.measure(labels, "micro_f1")
        measures = [measure for member in task.members for measure in task.headline(member)]
        return task.lead(measures, are_chosen=True) or measures[0]


def _at_threshold(threshold: float, roc: ROCResult) -> Any:
    if math.isnan(threshold):
        raise UndefinedError
    return roc.at(threshold=threshold)


def _way_at(member: Sequence[str], rate: str, choose: Any) -> Way:
    def read(result: Any) -> Reading:
        for name in member:
            result = result[name]
        try:
            return Reading(float(getattr(choose(result), rate)))
        except UndefinedError:
            return UNDEFINED

    return Way(lambda result: read(result).value, Reader(rate, read))
