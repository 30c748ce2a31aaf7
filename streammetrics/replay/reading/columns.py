"""A log's columns, and those of them that are read."""

from collections.abc import Iterable
from dataclasses import dataclass, replace
from functools import cached_property

from streammetrics.inputs.labels.columns import Label
from streammetrics.replay.reading.entries import Entry

ROLES = ("true", "pred", "score", "weight", "by", "time", "id", "unit")
OF_B = "_b"  # after "pred" and "score", it makes the roles of a second model
NUMBER_ROLES = ("score", f"score{OF_B}", "weight")
_MOST_LISTED = 60


@dataclass(frozen=True)
class Column:
    """A column of a log, or an `entry` in each of its cells.

    `key` is its place in a line of text, or its path in a record. A column that comes from a
    folder's name has no key, and is `constant`. It may also be called by its `alias`.
    """

    name: str
    key: tuple[int | str, ...]
    type: str = "VARCHAR"
    entry: Entry | None = None
    constant: str | None = None
    alias: str | None = None

    @property
    def title(self) -> str:
        return self.name + (self.entry.title() if self.entry else "")


@dataclass(frozen=True)
class Columns:
    """The columns to read, each with its role.

    Several score columns have `classes`. If they are `multilabel`, so have the truth and the
    predictions. `by_names` are the options' names of the group columns that this log has.
    The classes `are_ordered` if the user or an array gave their order, and not a sort.
    With two models, `models` has the columns of each as if it were alone.
    """

    used: tuple[tuple[str, Column], ...]
    classes: tuple[Label, ...] | None
    multilabel: bool = False
    side: str = "both"
    by_names: tuple[str, ...] = ()
    are_ordered: bool = True
    models: tuple["Columns", ...] = ()

    @cached_property
    def places(self) -> dict[str, list[int]]:
        """Where in `used` each role is."""
        places: dict[str, list[int]] = {}
        for place, (role, _) in enumerate(self.used):
            places.setdefault(role, []).append(place)
        return places

    def of(self, *roles: str) -> list[Column]:
        return [column for role, column in self.used if role in roles]

    def with_second(self, second: "Columns") -> "Columns":
        """These columns, and those of a second model's answers in the order of the same classes."""
        mine, theirs = (x.classes or () for x in (self, second))
        if set(mine) != set(theirs) or self.multilabel != second.multilabel:
            has = [f"the classes {listing(x)}" if x else "one column" for x in (mine, theirs)]
            raise ColumnError(f"the two models do not match: A has {has[0]}, and B has {has[1]}")
        added = []
        for role in ("pred", "score"):
            columns = second.of(role)
            if len(columns) > 1:
                columns = [columns[theirs.index(label)] for label in mine]
            added += [(role + OF_B, column) for column in columns]
        models = (self, replace(second, classes=self.classes))
        return replace(self, used=(*self.used, *added), models=models)

    def names(self) -> dict[str, str]:
        """The columns of each role, for the report."""
        names = {}
        for role, places in self.places.items():
            columns = [self.used[place][1] for place in places]
            entries_of_one = len(columns) > len({column.key for column in columns}) == 1
            titles = (c.name if entries_of_one and role != "by" else c.title for c in columns)
            names[role] = ", ".join(dict.fromkeys(titles))
        return names


class ColumnError(ValueError):
    """The columns found do not fill the roles."""


def listing(values: Iterable[Label]) -> str:
    shown = [repr(value[:80] if isinstance(value, str) else value) for value in values]
    more = len(shown) - _MOST_LISTED
    return ", ".join(shown[:_MOST_LISTED]) + f" and {more:,} more" * (more > 0)
