"""The table of groups that printouts, reports and pages show. It reads only the groups in it."""

from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import dataclass
from typing import Any, NamedTuple, TypeAlias

from streammetrics.results import text
from streammetrics.results.base import MOST_LISTED, Result
from streammetrics.results.containers.keys import key_text
from streammetrics.results.records import Member, Reading

# Which metric a column of the table holds.
Heading: TypeAlias = tuple[Member, str]
# Given a grouped result and a limit, the indices of the groups to show.
Choice: TypeAlias = Callable[[Any, int], Sequence[int]]

_FEWEST_INNER_GROUPS = 3


def first(grouped: Any, most: int) -> Sequence[int]:
    return range(len(grouped))[:most]


def last(grouped: Any, most: int) -> Sequence[int]:
    return range(len(grouped))[-most:]


class Line(NamedTuple):
    """A group's headline records, side by side; or, with no `n`, a remark."""

    name: str
    depth: int
    n: int | None
    readings: dict[Heading, Reading]

    def cells(self, headings: Sequence[Heading], undefined: str = "nan") -> list[str]:
        numbers = (
            self.readings[heading].shown(undefined=undefined) if heading in self.readings else ""
            for heading in headings
        )
        rows = "" if self.n is None else f"{self.n:,}"
        return ["  " * self.depth + text.printable(self.name), rows, *numbers]


@dataclass(frozen=True)
class GroupTable:
    title: str  # the names of the keys, at every level
    groups: list[Line]
    overall: list[Line]  # the line of all rows, then its own inner groups

    @classmethod
    def of(
        cls, grouped: Any, choose: Choice = first, most: int = MOST_LISTED, *, nested: bool = True
    ) -> "GroupTable":
        """At most `most` groups of a GroupedResult and, if `nested`, the groups inside them."""
        layout = _Layout(choose, nested)
        overall = layout.part("overall", grouped.overall, (), 0, _room(most, len(grouped)))
        return cls(
            _title(grouped, nested), list(layout.groups(grouped, (), 0, most)), list(overall)
        )

    @property
    def headings(self) -> list[Heading]:
        lines = (*self.overall, *self.groups)
        return list(dict.fromkeys(heading for line in lines for heading in line.readings))

    def has_ranges(self) -> bool:
        lines = (*self.overall, *self.groups)
        return any(reading.is_range for line in lines for reading in line.readings.values())

    def text(self, title: str | None = None, names: Mapping[Heading, str] | None = None) -> str:
        """For a terminal. `names` chooses the columns, and says what to call them."""
        if names is None:
            names = {(member, m): "_".join((*member, m)) for member, m in self.headings}
        header = [text.printable(name) for name in (title or self.title, "rows", *names.values())]
        lines = [line.cells(list(names)) for line in (*self.groups, *self.overall)]
        return text.grid([header, *lines])


class _Layout(NamedTuple):
    choose: Choice
    nested: bool

    def groups(self, grouped: Any, member: Member, depth: int, most: int) -> Iterator[Line]:
        indices = list(self.choose(grouped, most))
        left_out = len(grouped) - len(indices)
        remark = [Line(f"({left_out:,} more)", depth, None, {})] if left_out else []
        are_latest = bool(indices) and indices[0] == left_out  # then the others came before
        prefix = f"{'.'.join(member)}: " if member else ""
        yield from remark if are_latest else ()
        for key, index in zip(grouped.group_keys.take(indices), indices, strict=True):
            name, room = prefix + key_text(key), _room(most, len(indices))
            yield from self.part(name, grouped.result_at(index), member, depth, room)
        yield from () if are_latest else remark

    def part(
        self, name: str, part: Result, member: Member, depth: int, room: int
    ) -> Iterator[Line]:
        readings = {(member + r.member, r.metric): r.reading for r in part.headline_records()}
        yield Line(name, depth, part.n, readings)
        for inner_member, grouped in part._groupings() if self.nested else ():
            yield from self.groups(grouped, member + inner_member, depth + 1, room)


def _room(most: int, groups: int) -> int:
    """How many inner groups each of these groups may show."""
    return max(most // max(groups, 1), _FEWEST_INNER_GROUPS)


def _title(grouped: Any, nested: bool) -> str:
    own = ", ".join("group" if name == "by" else name for name in grouped.names)
    inner = dict.fromkeys(_title(part, nested) for _, part in grouped.overall._groupings())
    return f"{own} / {' or '.join(inner)}" if inner and nested else own
