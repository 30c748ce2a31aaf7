"""A report's numbers by their dotted paths, in which a star stands for any group or class."""

from collections.abc import Iterator
from typing import Any, NamedTuple

import numpy as np

from streammetrics.accumulators.base import Accumulator
from streammetrics.inputs.arrays import Array
from streammetrics.parts import State
from streammetrics.replay.counting.slices import Slices, without_groups
from streammetrics.replay.reporting import tree
from streammetrics.replay.reporting.gates import mistakes
from streammetrics.replay.reporting.gates.levels import ANY, GROUPS, PathLevel, inner_levels
from streammetrics.replay.reporting.gates.metrics import Extras, Metric, MetricFinder
from streammetrics.replay.reporting.notes import remedy_flags
from streammetrics.replay.reporting.reshaping import collected
from streammetrics.results.caching import cached_property
from streammetrics.results.containers.summaries import BoundedColumn
from streammetrics.results.metrics.facts import can_have_bounds, known_direction
from streammetrics.results.metrics.names import dotted_paths
from streammetrics.results.records import Reading


class Matches(NamedTuple):
    """One metric in some groups of a level, or over all rows if `level` is None.

    Attributes:
        indices: Of those groups in `level.grouped`. The arrays have an entry for each.
        rows: The rows behind each value: those of its class, if a star stood for that.
        any_group: Whether a star stood for the groups.
    """

    metric: Metric
    level: PathLevel | None
    indices: Array
    column: BoundedColumn
    rows: Array
    any_group: bool

    @property
    def is_pattern(self) -> bool:
        return self.any_group or self.metric.label is not None

    @property
    def higher_is_better(self) -> bool | None:
        return known_direction(self.metric.quantity)

    def path(self, place: int) -> str:
        """With no star."""
        level = self.level
        return (level.prefix(level.keys(self.indices[place])) if level else "") + self.metric.name

    def name(self, place: int) -> str:
        """What the stars stood for, such as "east" or "class cat in east"."""
        group = self.level.name(self.indices[place]) if self.level and self.any_group else None
        if self.metric.label is None:
            return group or ""
        return f"class {self.metric.label}" + (f" in {group}" if group else "")


class Numbers:
    """The numbers of a report's JSON. `extras` gives those that are beside the members.

    `counted` is the accumulator with its state, from which groups inside groups are read.
    """

    def __init__(
        self,
        slices: Slices,
        extras: Extras,
        counted: tuple[Accumulator[Any], State],
        *,
        weighted: bool,
    ) -> None:
        self._slices = slices = collected(slices)
        self._overall = without_groups(slices.first)
        self._extras = extras
        self._counted = counted
        self._weighted = weighted
        self._outer = [
            PathLevel(x, each, (len(each.names),)) for x, each in slices.slicings.items()
        ]
        self.metrics = MetricFinder(self._overall, extras)

    @cached_property
    def _inner(self) -> list[PathLevel]:
        return [level for outer in self._outer for level in inner_levels(outer, *self._counted)]

    def _levels(self, path: str) -> list[PathLevel]:
        return self._outer + (self._inner if f".{GROUPS}" in path else [])

    def reading(self, path: str) -> Reading:
        """One number, with its bounds if its result is crowded. A star is only a star here."""
        matches = self.matching(path, wild=False)[0]
        [reading], level = matches.column.readings(), matches.level
        result = level.grouped.result_at(matches.indices[0]) if level else self._slices.first
        is_narrow = can_have_bounds(matches.metric.quantity) and not result.crowded
        return reading if reading.is_range and not is_narrow else Reading(reading.value)

    def remedy(self) -> str:
        """The flags with which a replay would narrow the bounds."""
        return remedy_flags(self._slices.result) or "a higher --max-bins"

    def matching(self, path: str, *, wild: bool = True) -> list[Matches]:
        """Every number that a path names.

        Raises:
            AbsentError: It names none, but more rows could bring its group or class.
            ValueError: It could name none. Both errors have the nearest paths.
        """
        found = list(self._matches(None, np.zeros(1, np.intp), path, wild, any_group=False))
        for level in self._levels(path) if not found else ():
            for keys, rest in level.readings(path):
                if len(indices := level.indices(keys, wild=wild)):
                    any_group = wild and (ANY in keys or path.startswith(f"{GROUPS}{ANY}."))
                    if own := list(self._matches(level, indices, rest, wild, any_group)):
                        found += own
                        break
        if not found:
            raise self._mistake(path)
        return found

    def _matches(
        self, level: PathLevel | None, indices: Array, name: str, wild: bool, any_group: bool
    ) -> Iterator[Matches]:
        if not (metrics := self.metrics.named(name, level, indices, wild=wild)):
            return
        columns = self.metrics.columns(metrics, level, indices)
        if metrics[0].label is None or self._weighted:  # a weighted class's rows are not known
            rows = [self.metrics.values(["rows"], level, indices)[0]] * len(metrics)
        else:
            supports = [f"{metric.of_class}.support" for metric in metrics]
            rows = list(np.nan_to_num(self.metrics.values(supports, level, indices)))
        for metric, column, own in zip(metrics, columns, rows, strict=True):
            yield Matches(metric, level, indices, column, own, any_group)

    def require_possible(self, path: str) -> None:
        """ValueError for a path that no further rows could bring. No group is read."""
        if not any(self._could_have(rest, level) for level, _, rest in self._readings(path)):
            raise self._mistake(path)

    def _readings(self, path: str) -> Iterator[tuple[PathLevel | None, tuple[str, ...], str]]:
        yield None, (), path
        for level in self._levels(path):
            for keys, rest in level.readings(path):
                # A key that is yet to come may hold dots, but hardly these.
                if not any({ANY, "groups"} & {*key.split(".")} for key in keys if "." in key):
                    yield level, keys, rest

    def _could_have(self, name: str, level: PathLevel | None) -> bool:
        return mistakes.could_have(name, self._overall, {} if level else self._extras(name))

    def _known(self, level: PathLevel | None, name: str = "") -> list[str]:
        members = tree.metrics(self._slices, self._slices.first)
        return list(dotted_paths({"rows": 0, **members, **({} if level else self._extras(name))}))

    def _mistake(self, path: str) -> ValueError:
        readings = list(self._readings(path))
        for level, keys, rest in readings:
            if self._could_have(rest, level):
                return mistakes.absent(path, level, keys, rest, self._known(level, rest))
        if not path.startswith((GROUPS, "group.", f"{ANY}.")):
            return mistakes.unknown(path, "", path, self._known(None, path))
        return mistakes.misplaced(path, self._outer + self._inner, self._known)
