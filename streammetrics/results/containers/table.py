"""The table that a grouped result prints. It reads only the groups in it."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from typing import Any, NamedTuple, TypeAlias

from streammetrics.results import text
from streammetrics.results.base import MOST_LISTED, Result
from streammetrics.results.containers.keys import key_text, keys_title
from streammetrics.results.records import Member, Reading

# Which metric a column of the table holds.
Heading: TypeAlias = tuple[Member, str]

_FEWEST_INNER_GROUPS = 3


class Line(NamedTuple):
    """A group's headline records, side by side; or, with no `n`, a remark."""

    name: str
    depth: int
    n: int | None
    readings: dict[Heading, Reading]

    def cells(self, headings: Sequence[Heading]) -> list[str]:
        numbers = (self.readings[x].shown() if x in self.readings else "" for x in headings)
        rows = "" if self.n is None else f"{self.n:,}"
        return ["  " * self.depth + text.printable(self.name), rows, *numbers]


@dataclass(frozen=True)
class GroupTable:
    title: str  # the names of the keys, at every level
    groups: list[Line]
    overall: list[Line]  # the line of all rows, then its own inner groups

    @classmethod
    def of(cls, grouped: Any) -> "GroupTable":
        """The first groups of a GroupedResult, and the groups inside them."""
        overall = _part(
            "overall", grouped.overall, (), 0, _inner_group_limit(MOST_LISTED, len(grouped))
        )
        return cls(_title(grouped), list(_groups(grouped, (), 0, MOST_LISTED)), list(overall))

    @property
    def headings(self) -> list[Heading]:
        lines = (*self.overall, *self.groups)
        return list(dict.fromkeys(heading for line in lines for heading in line.readings))

    def has_ranges(self) -> bool:
        lines = (*self.overall, *self.groups)
        return any(reading.is_range for line in lines for reading in line.readings.values())

    def text(self) -> str:
        headings = self.headings
        names = ("_".join((*member, metric)) for member, metric in headings)
        header = [text.printable(name) for name in (self.title, "rows", *names)]
        return text.grid(
            [header, *(line.cells(headings) for line in (*self.groups, *self.overall))]
        )


def _groups(grouped: Any, member: Member, depth: int, most: int) -> Iterator[Line]:
    listed = min(len(grouped), most)
    prefix = f"{'.'.join(member)}: " if member else ""
    for index, key in enumerate(grouped.group_keys.take(slice(listed))):
        name, room = prefix + key_text(key), _inner_group_limit(most, listed)
        yield from _part(name, grouped.result_at(index), member, depth, room)
    if listed < len(grouped):
        yield Line(f"({len(grouped) - listed:,} more)", depth, None, {})


def _part(name: str, part: Result, member: Member, depth: int, room: int) -> Iterator[Line]:
    readings = {(member + r.member, r.metric): r.reading for r in part.headline_records()}
    yield Line(name, depth, part.n, readings)
    for inner_member, grouped in part._groupings():
        yield from _groups(grouped, member + inner_member, depth + 1, room)


def _inner_group_limit(most: int, groups: int) -> int:
    """How many inner groups each of these groups may show."""
    return max(most // max(groups, 1), _FEWEST_INNER_GROUPS)


def _title(grouped: Any) -> str:
    own = keys_title(grouped.names)
    inner = dict.fromkeys(_title(part) for _, part in grouped.overall._groupings())
    return f"{own} / {' or '.join(inner)}" if inner else own
