"""The metrics that the end of a path names, and their values in many groups at once."""

import math
import re
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from typing import Any, NamedTuple, TypeAlias

import numpy as np

from streammetrics.inputs.arrays import Array
from streammetrics.inputs.labels.columns import Label
from streammetrics.replay.counting.slices import without_groups
from streammetrics.replay.reporting.gates.levels import ANY, PathLevel
from streammetrics.results import CollectionResult
from streammetrics.results.base import PerLabel, Reader
from streammetrics.results.confusion.columns import OF_ONE_CLASS
from streammetrics.results.containers.summaries import BoundedColumn
from streammetrics.results.metrics import facts
from streammetrics.results.metrics.names import dotted_paths, logger_key, split_label_key
from streammetrics.results.rates import Outcomes, evaluate
from streammetrics.results.records import UNDEFINED
from streammetrics.results.roc.applied import AppliedPoint, AppliedPoints
from streammetrics.results.roc.operating.points import POINT_RATES
from streammetrics.results.roc.result import ROCResult, outcome_from
from streammetrics.results.uncertainty.views import without_jackknife

# The entries that the JSON has beside the members, given the path that is wanted ("" for any).
Extras: TypeAlias = Callable[[str], Mapping[str, Any]]

_AFTER_METRIC = re.compile(r"(\.interval|\.bounds)?\.(low|high|value|\d)$")
_OF_A_POINT = OF_ONE_CLASS | {name: rate.of for name, rate in POINT_RATES.items()}
_ENDS = ("", "_bounds.0", "_bounds.1")


class Metric(NamedTuple):
    """A number that each group may have.

    Attributes:
        name: Its path in a group.
        quantity: Without its member or class, such as "recall".
        of_class: The path of its class or operating point, such as "confusion.classes.cat".
        label: That class, if a star stood for it.
        is_extra: Whether it is beside the members, and not in one.
    """

    name: str
    quantity: str
    of_class: str = ""
    label: str | None = None
    is_extra: bool = False


def quantity_of(path: str) -> str:
    """As far as a path alone shows it. The end of an interval goes by its metric."""
    return _AFTER_METRIC.sub("", path).rpartition(".")[2]


def leaves(members: Mapping[str, Any], prefix: str = "") -> Iterator[tuple[str, Any]]:
    """The members by their paths, without any Jackknife."""
    for name, member in members.items():
        if isinstance(plain := without_jackknife(member), CollectionResult):
            yield from leaves(plain, f"{prefix}{name}.")
        else:
            yield prefix + name, plain


def _classes(member: Any) -> list[Label]:
    """Not those that averages leave out, such as the column for no answer."""
    if isinstance(member, PerLabel):
        return [label for label in member.labels if label not in member._ignore]
    return list(member.points) if isinstance(member, AppliedPoints) else []


class MetricFinder:
    """Finds and reads the numbers of groups, or those of all rows where `level` is None."""

    def __init__(self, overall: CollectionResult, extras: Extras) -> None:
        self._overall = overall
        self._extras = extras

    def _parts(self, level: PathLevel | None, indices: Array) -> Iterable[CollectionResult]:
        if level is None:
            return [self._overall]
        return map(without_groups, map(level.grouped.result_at, indices.tolist()))

    def named(
        self, name: str, level: PathLevel | None, indices: Array, *, wild: bool
    ) -> list[Metric]:
        """Those that a name stands for in these groups: none, one, or each class's."""
        if name == "rows":
            return [Metric(name, name)]
        figure = re.fullmatch(r"summary\.figures\.(.+)\.value", name) if level is None else None
        if figure and self._reader(figure[1]):  # the member has its bounds, however narrow
            name = figure[1]
        for path, member in leaves(self._overall) if wild else ():
            if name.startswith(start := f"{path}.classes.{ANY}."):
                return self._of_each_class(path, _classes(member), name.removeprefix(start))
        if reader := self._reader(name, self._parts(level, indices[:1])):
            quantity = quantity_of(name) if ".intervals." in name else reader.quantity
            return [Metric(name, quantity, self._class_of(name))]
        if level is None and name in dotted_paths(self._extras(name), name):
            return [Metric(name, quantity_of(name), is_extra=True)]
        return []

    def _reader(self, name: str, parts: Iterable[CollectionResult] = ()) -> Reader | None:
        """A group's own comes second, so that a class which it lacks is undefined there."""
        readers = (part._reader(name) for part in parts if part is not self._overall)
        return self._overall._reader(name) or next(readers, None)

    def _of_each_class(self, path: str, labels: list[Label], field: str) -> list[Metric]:
        if not (labels and (first := self._reader(f"{path}.classes.{labels[0]}.{field}"))):
            return []
        classes = {str(label): f"{path}.classes.{label}" for label in labels}
        return [Metric(f"{x}.{field}", first.quantity, x, label) for label, x in classes.items()]

    def _class_of(self, name: str) -> str:
        for path, member in leaves(self._overall):
            if name.startswith(f"{path}.classes."):
                return name.rpartition(".")[0]
            if not name.startswith((f"{path}.", f"{logger_key(path)}_")):
                continue
            if isinstance(member, AppliedPoint):
                return path
            if isinstance(member, PerLabel):
                key = name[len(path) + 1 :]
                if found := split_label_key(key, member._label_metrics, member.labels):
                    return f"{path}.classes.{member.labels[found[1]]}"
        return ""

    def columns(
        self, metrics: Sequence[Metric], level: PathLevel | None, indices: Array
    ) -> list[BoundedColumn]:
        """With bounds even where they are too narrow to make a result crowded."""
        names = [metric.name for metric in metrics]
        if metrics[0].is_extra:
            [name], extras = names, self._extras(names[0])
            ends = (re.sub(r"\.value$|$", f".bounds.{end}", name, count=1) for end in (0, 1))
            numbers = [dotted_paths(extras, x).get(x, math.nan) for x in (name, *ends)]
            return [BoundedColumn(*np.array(numbers)[:, None])]
        from_bins = facts.can_have_bounds(metrics[0].quantity) and ".intervals." not in names[0]
        return [BoundedColumn(*each) for each in self._read(names, level, indices, from_bins)]

    def values(self, names: Sequence[str], level: PathLevel | None, indices: Array) -> Array:
        """A row for each name, with a value for each group."""
        return self._read(names, level, indices, from_bins=False)[:, 0]

    def _read(
        self, names: Sequence[str], level: PathLevel | None, indices: Array, from_bins: bool
    ) -> Array:
        """By name; then by value, low and high; then by group."""
        numbers = np.full((len(names), len(_ENDS), len(indices)), np.nan)
        ends = _ENDS if from_bins else _ENDS[:1]
        slow = np.arange(len(indices))
        if level is not None and (outcomes := self._at_point(names, level, indices)):
            for place, name in enumerate(names):
                numbers[place, 0] = evaluate(_OF_A_POINT[name[len("at.") :]], outcomes)
            slow = np.flatnonzero(np.isnan(outcomes.tp))
        elif level is not None and len(indices) > 1:
            for place, end in np.ndindex(len(names), len(ends)):
                name = "n" if names[place] == "rows" else names[place] + ends[end]
                if (column := level.grouped._fast_column(name)) is None:
                    break
                numbers[place, end] = column.take(indices)
            else:
                return numbers
        read = self._reading_of(names[0], ends) if len(names) == 1 else _readings_of(names)
        for place, part in zip(slow.tolist(), self._parts(level, indices[slow]), strict=True):
            numbers[:, :, place] = read(part)
        return numbers

    def _at_point(self, names: Sequence[str], level: PathLevel, indices: Array) -> Outcomes | None:
        """If these are numbers of --at for one score. NaN where its threshold is inside a bin."""
        point = self._overall.get("at")
        if not (isinstance(point, AppliedPoint) and len(indices) > 1):
            return None
        if math.isnan(point.threshold) or not all(
            name.startswith(("at.", "at_")) and name[len("at.") :] in _OF_A_POINT for name in names
        ):
            return None
        roc = next(path for path, member in leaves(self._overall) if isinstance(member, ROCResult))
        paths = (f"{roc}.{outcome_from(name, point.threshold)}" for name in Outcomes._fields)
        columns = [level.grouped._fast_column(path) for path in paths]
        known = [column.take(indices) for column in columns if column is not None]
        return Outcomes(*known) if len(known) == len(columns) else None

    def _reading_of(self, name: str, ends: Sequence[str]) -> Callable[[CollectionResult], Any]:
        readers = [self._reader("n" if name == "rows" else name + end) for end in ends]

        def read(part: CollectionResult) -> Any:
            reader = readers[0] or part._reader(name)
            reading = reader.read(part) if reader else UNDEFINED
            narrow = [each.read(part).value for each in readers[1:] if each]
            return (reading.value, *narrow) if narrow else reading[:3]

        return read

    def lack_a_class(self, metric: Metric, level: PathLevel | None, indices: Array) -> Array:
        """For groups where a metric is undefined: whether their truth is why, and not the model.

        A group with no positives has no recall. One whose positives are never predicted has no
        precision, but a perfect model would have one there.
        """
        if metric.of_class and metric.quantity in POINT_RATES:
            names = [f"{metric.of_class}.{name}" for name in ("support", "fp", "tn")]
            positives, fp, tn = self.values(names, level, indices)
            negatives = np.nan_to_num(fp + tn, nan=1)  # unknown where no threshold was found
            none = np.zeros(len(indices))
            outcomes = Outcomes(positives, none, none, negatives + 0 * positives)
            lacking: Array = np.isnan(evaluate(POINT_RATES[metric.quantity].of, outcomes))
            return lacking
        if metric.is_extra or re.search(r"^at[._]|\.intervals\.", metric.name):
            return np.array(list(map(_has_one_class, self._parts(level, indices))), bool)
        return np.ones(len(indices), bool)  # only the truth can leave the others undefined


def _readings_of(names: Sequence[str]) -> Callable[[CollectionResult], Any]:
    """For numbers of one member. A reader for each class would go through all the classes."""

    def read(part: CollectionResult) -> Any:
        own = {path: x._fields() for path, x in leaves(part) if names[0].startswith(f"{path}.")}
        known = dotted_paths(own)
        return [[known.get(name + end, math.nan) for end in _ENDS] for name in names]

    return read


def _has_one_class(part: CollectionResult) -> bool:
    """Only then is a headline undefined, unless it is an operating point's."""
    members = (x for _, x in leaves(part) if not isinstance(x, AppliedPoint | AppliedPoints))
    return any(math.isnan(value) for member in members for value in member.headline().values())
