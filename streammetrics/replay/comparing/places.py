"""The slices that two sides have in common."""

from collections.abc import Iterator, Sequence
from functools import partial
from typing import Any, NamedTuple

import numpy as np

from streammetrics.replay.comparing.differences import Place
from streammetrics.replay.counting.accounts import Accounts
from streammetrics.replay.counting.slices import Slices
from streammetrics.results import CollectionResult, GroupedResult
from streammetrics.results.containers.keys import key_parts, key_text, keys_title
from streammetrics.results.containers.times import time_order

MOST_SLICES = 1_000  # of one slicing
PERIODS = "periods."  # where groups have periods, this starts the paths of those of all the rows


class ComparedSlicing(NamedTuple):
    """`places` are those that are compared, of `total`. Periods come in order of time."""

    title: str
    places: list[Place]
    total: int
    too_small: int
    over_time: bool


class _Level(NamedTuple):
    title: str
    prefix: str
    grouped: GroupedResult[Any]
    over_time: bool


class Places:
    """`members` are the names of those that both sides have.

    Attributes:
        whole, wholes: All the rows, and each side's results for them.
        warnings: About slicings that only one side has.
    """

    def __init__(
        self, slices: Sequence[Slices], accounts: Sequence[Accounts], members: Sequence[str]
    ) -> None:
        self._slices, self._members = slices, members
        self.wholes = wholes = [self.members_of(side, own.first) for side, own in enumerate(slices)]
        self.whole = Place("", "", "", (wholes[0].n, wholes[1].n), lambda: wholes)
        mine, theirs = (dict(_levels(*pair)) for pair in zip(slices, accounts, strict=True))
        self._levels = [(mine[key], theirs[key]) for key in theirs if key in mine]
        self.warnings = [
            f"Only {name} has {'these periods' if level.over_time else 'slices'} by {level.title}, "
            "so those are not compared."
            for name, own, other in (("A", mine, theirs), ("B", theirs, mine))
            for key, level in own.items()
            if key not in other
        ]

    def members_of(self, side: int, result: Any) -> CollectionResult:
        members = self._slices[side].members(result)
        return CollectionResult(result.n, {name: members[name] for name in self._members})

    def in_groups(
        self, groups: Sequence[tuple[GroupedResult[Any], int] | None]
    ) -> list[CollectionResult | None]:
        """For each side, the members of the group at an index, if it has that group."""
        return [x and self.members_of(side, x[0].result_at(x[1])) for side, x in enumerate(groups)]

    def slicings(self, min_rows: int) -> list[ComparedSlicing]:
        """A slice is left out if it has fewer rows on both sides, or is not among the largest."""
        return [self._slicing(a, b, min_rows) for a, b in self._levels]

    def _slicing(self, a: _Level, b: _Level, min_rows: int) -> ComparedSlicing:
        indices = [dict(zip(x.grouped, range(len(x.grouped)), strict=True)) for x in (a, b)]
        keys = list(indices[0] | indices[1])
        if b.over_time:
            keys = [keys[index] for index in time_order(keys)]
        where = np.array([[own.get(key, -1) for key in keys] for own in indices], np.intp)
        sizes = [np.append(x.grouped.column("n"), 0) for x in (a, b)]  # so that -1 has no rows
        rows = np.array([own[at] for own, at in zip(sizes, where, strict=True)], np.int64)
        large = np.flatnonzero(rows.max(0) >= min_rows)
        largest = large[np.argsort(-rows.max(0)[large], kind="stable")[:MOST_SLICES]]
        places = []
        for place in np.sort(largest).tolist():
            pairs = zip((a, b), where[:, place].tolist(), strict=True)
            groups = [(level.grouped, index) if index >= 0 else None for level, index in pairs]
            prefix = b.prefix + "".join(f"{part}." for part in key_parts(keys[place]))
            counts = int(rows[0, place]), int(rows[1, place])
            name, members = key_text(keys[place]), partial(self.in_groups, groups)
            places.append(Place(prefix, name, f"{b.title} {name}", counts, members))
        return ComparedSlicing(b.title, places, len(keys), len(keys) - len(large), b.over_time)


def _levels(slices: Slices, accounts: Accounts) -> Iterator[tuple[object, _Level]]:
    """Each under a key that is equal for the same slicing of the other side."""
    columns, meaning = accounts.columns, accounts.meaning
    periods: Any = slices.first
    if "time" not in columns or "by" in columns:
        for name, grouped in slices.slicings.items():
            title = name.replace(",", ", ") or columns.get("by")
            title = title or keys_title(grouped.names)
            prefix = f"groups.{name}." if name else "groups."
            yield title.casefold(), _Level(title, prefix, grouped, over_time=False)
        periods = getattr(periods, "overall", None)
    if "time" in columns:
        length = meaning.get("every"), meaning.get("months"), meaning.get("tz", "UTC")
        prefix = PERIODS if "by" in columns else "groups."
        yield length, _Level(columns["time"], prefix, periods, over_time=True)
