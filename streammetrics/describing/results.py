"""Any result as a description."""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import replace
from typing import Any

from streammetrics.describing.classes import worst_classes
from streammetrics.describing.details import member_section
from streammetrics.describing.headline import add_headline
from streammetrics.describing.measures import opened
from streammetrics.describing.model import Description, Section, View, count_figure
from streammetrics.describing.slices import SlicedRows
from streammetrics.describing.task import Task
from streammetrics.describing.verdict import verdict_of
from streammetrics.inputs.labels.columns import Label
from streammetrics.results import GroupedResult, Result, ROCResult
from streammetrics.results.containers.keys import key_text

__all__ = ["View", "describe"]

_MOST_DETAILED = 24
_WORST_LINES = 5
_FEWEST_WORST_LINES = 3


def describe(
    result: Result,
    *,
    title: str,
    view: View | None = None,
    over_time: bool = False,
    other_groups: Sequence[Any] = (),
    positive: Label | None = None,
    key_names: Mapping[str, str] | None = None,
) -> Description:
    """What a report says of a result: its first screen, and then its details.

    Args:
        over_time: Whether groups whose keys are ISO 8601 times are periods.
        other_groups: The same rows, grouped in other ways.
        positive: The positive class, where the labels do not show it.
        key_names: What to call the keys of groups, by their names in the result.

    Raises:
        ValueError: The view names a metric that the result does not have.
    """
    view, task = view or View(), Task(result, positive)
    description = Description(view.title or title, facts=[("Rows", f"{result.n:,}")])
    add_headline(description, task, view)
    if result.crowded and not view.names_flags:
        description.warnings.append(f"Some metrics are ranges: {result.remedy()}.")
    description.tables += worst_classes(task)

    slicer = _Slicer(view, over_time, task.positive, key_names or {})
    slicings = [*slicer.within(result), *(slicer.groups(opened(each)) for each in other_groups)]
    slicings = sorted((x for x in slicings if len(x.grouped)), key=lambda x: bool(x.periods))
    if not slicings:
        description.figures += _asked_for(task, view, description)
    is_alone = len(slicings) + len(description.tables) == 1
    for groups in slicings:
        description.tables += groups.worst(_WORST_LINES if is_alone else _FEWEST_WORST_LINES)
        if view.most_rows:
            description.sections.append(slicer.section(groups))
        elif view.in_full:
            description.sections.append(Section(groups.name, tables=[groups.intervals()]))
    description.verdict = verdict_of(description, task)
    description.sections += [member_section(task, member, view) for member in task.members]
    return description


def _asked_for(task: Task, view: View, description: Description) -> Iterator[Any]:
    """With no table of groups to go in, chosen metrics join the headline."""
    shown = {figure.path for figure in description.figures}
    for measure in map(task.named, view.metrics):
        if measure.path not in shown:
            part = task.members[measure.member]
            yield measure.figure(part, measure.interval(part, resample=True))


class _Slicer:
    def __init__(
        self, view: View, over_time: bool, positive: Label | None, names: Mapping[str, str]
    ) -> None:
        self._view, self._over_time, self._positive, self._names = view, over_time, positive, names

    def groups(self, grouped: GroupedResult[Any], member: Sequence[str] = ()) -> SlicedRows:
        unnamed = ".".join(member) or "group"
        names = (self._names.get(x, unnamed if x == "by" else x) for x in grouped.names)
        settings: dict[str, Any] = {"over_time": self._over_time, "positive": self._positive}
        return SlicedRows(grouped, ", ".join(names), self._view, **settings)

    def within(self, result: Result) -> Iterator[SlicedRows]:
        """Each level of groups, over all the rows."""
        for member, grouped in result._groupings():
            yield self.groups(grouped, member)
            yield from self.within(grouped.overall)

    def section(self, groups: SlicedRows) -> Section:
        section, grouped = groups.section(), groups.grouped
        listed = section.subject.listed
        if self._view.in_full and len(listed) <= _MOST_DETAILED:
            keys = map(key_text, grouped.group_keys.take(listed))
            section.parts = list(map(self._of_one, keys, map(grouped.result_at, listed)))
        elif isinstance(inner := opened(grouped.overall), GroupedResult) and len(inner):
            section.tables.append(groups.crossed_with(self.groups(inner)))
        return section

    def _of_one(self, name: str, group: Result) -> Section:
        """One group's details have no pictures, and no details of their own."""
        view, task = replace(self._view, in_full=False), Task(group, self._positive)
        slicer = _Slicer(view, self._over_time, self._positive, self._names)
        inner = (slicer.groups(grouped, member) for member, grouped in group._groupings())
        parts = [groups.section() for groups in inner if len(groups.grouped)]
        for member in task.members:
            # Best thresholds and deciles are only for all the rows, as in JSON.
            part, is_roc = member_section(task, member, view), isinstance(task[member], ROCResult)
            parts.append(replace(part, tables=[]) if is_roc else part)
        parts = [replace(part, subject=None) for part in parts]
        return Section(name, [count_figure("Rows", group.n, "rows")], parts=parts, folded=True)
