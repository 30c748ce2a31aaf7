"""The result of a Collection."""

from collections.abc import Iterator, Mapping
from operator import itemgetter
from typing import Any, TypeVar

from streammetrics.results import text
from streammetrics.results.base import Reader, Result, UnknownKeyError
from streammetrics.results.caching import cached_property
from streammetrics.results.containers import prefixes
from streammetrics.results.crowding import Remedy
from streammetrics.results.metrics.names import logger_key, logger_keys
from streammetrics.results.records import LongTable, Member, Record

R = TypeVar("R", bound=Result)


class CollectionResult(Result, Mapping[str, Any]):
    """The result of a `Collection`: a mapping from each name to that member's result.

    Its metrics have the member's name in front, as in "roc_auc" or "roc.auc".

    Attributes:
        n: The most rows that any member counted.

    Examples:
        >>> import streammetrics as sm
        >>> both = sm.Collection(roc=sm.ROCAccumulator(), at=sm.ConfusionAccumulator(threshold=0.5))
        >>> result = both.update([0, 1], [0.2, 0.4]).compute()
        >>> result["roc"].auc, result.scalars()["at_accuracy"]
        (1.0, 0.5)
    """

    _members: Mapping[str, Result]

    def __init__(self, n: int, members: Mapping[str, Result]) -> None:
        """Internal: results come from `compute`."""
        self._set(n=n, _members=members)

    def __getitem__(self, name: str) -> Any:
        """Return a member's result, or raise a KeyError that lists the members."""
        if name not in self._members:
            raise UnknownKeyError(name, "member", self._members)
        return self._members[name]

    def member(self, name: str, kind: type[R]) -> R:
        """Return `result[name]`, with a type that a type checker knows.

        Args:
            name: The member's name.
            kind: The class of its result, such as `ROCResult`.

        Raises:
            KeyError: There is no such member.
            TypeError: Its result is of another class.
        """
        part = self[name]
        if not isinstance(part, kind):
            raise TypeError(
                f"the member {name!r} is a {type(part).__name__}, not a {kind.__name__}"
            )
        return part

    def __iter__(self) -> Iterator[str]:
        return iter(self._members)

    def __len__(self) -> int:
        return len(self._members)

    @cached_property
    def crowded(self) -> tuple[float, ...]:
        return tuple(sorted({score for part in self.values() for score in part.crowded}))

    def remedy(self) -> Remedy:
        return Remedy.of_all(part.remedy() for part in self.values())

    def _prefixed(self) -> prefixes.Parts:
        return [(f"{name}_", part) for name, part in self.items()]

    def scalars(self) -> dict[str, float]:
        return prefixes.scalars_of(self._prefixed())

    def bounds(self) -> dict[str, tuple[float, float]]:
        return prefixes.bounds_of(self._prefixed()) if self.crowded else {}

    def headline(self) -> dict[str, float]:
        return logger_keys((r.name, r.reading.value) for r in self.headline_records())

    def headline_records(self) -> list[Record]:
        return [
            record._replace(member=(name, *record.member))
            for name, part in self._members.items()
            for record in part.headline_records()
        ]

    def to_dict(self) -> dict[str, Any]:
        return {name: part.to_dict() for name, part in self.items()}

    def _has_intervals(self) -> bool:
        return any(part._has_intervals() for part in self.values())

    def _records(self) -> list[Record]:
        return [
            record._replace(member=(name, *record.member))
            for name, part in self._members.items()
            for record in part._records()
        ]

    def _long_table(self) -> LongTable:
        if not self._groupings():
            return super()._long_table()
        return LongTable.join([part._long_table().in_member(name) for name, part in self.items()])

    def _groupings(self) -> list[tuple[Member, Any]]:
        return [
            ((name, *member), grouped)
            for name, part in self._members.items()
            for member, grouped in part._groupings()
        ]

    def _reader(self, name: str) -> Reader | None:
        for member, part in self._members.items():
            for prefix in (f"{logger_key(member)}_", f"{member}."):
                if name.startswith(prefix) and (found := part._reader(name[len(prefix) :])):
                    return found.through(itemgetter(member), name[len(prefix) :])
        return self._scalar_reader(name)

    def __str__(self) -> str:
        return "\n\n".join(f"[{text.printable(name)}]\n{part}" for name, part in self.items())
