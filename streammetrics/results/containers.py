"""The results of a Collection and of a Grouped."""

from collections.abc import Callable, Iterator, Mapping
from functools import cached_property
from itertools import islice
from typing import Any, TypeVar

from streammetrics.inputs.labels import Label
from streammetrics.results import text
from streammetrics.results.base import MOST_LISTED, Result, UnknownKeyError, logger_keys

R = TypeVar("R", bound=Result)


class CollectionResult(Result, Mapping[str, Any]):
    """`result[name]` is that member's result. `n` is the most rows that any member counted."""

    _members: dict[str, Result]

    def __init__(self, n: int, members: dict[str, Result]) -> None:
        self._set(n=n, _members=members)

    def __getitem__(self, name: str) -> Any:
        if name not in self._members:
            raise UnknownKeyError(name, "member", self._members)
        return self._members[name]

    def __iter__(self) -> Iterator[str]:
        return iter(self._members)

    def __len__(self) -> int:
        return len(self._members)

    def _prefixed(self, values: Callable[[Result], dict[str, float]]) -> dict[str, float]:
        return logger_keys(
            (f"{name}_{key}", value)
            for name, member in self._members.items()
            for key, value in values(member).items()
        )

    def headline(self) -> dict[str, float]:
        return self._prefixed(lambda member: member.headline())

    def scalars(self) -> dict[str, float]:
        return self._prefixed(lambda member: member.scalars())

    def _fields(self) -> dict[str, Any]:
        return {name: member._fields() for name, member in self._members.items()}

    def __str__(self) -> str:
        return "\n\n".join(f"[{text.printable(name)}]\n{part}" for name, part in self.items())


class GroupedResult(Result, Mapping[Label, R]):
    """`result[key]` is that group's result, and `overall` is the result of all rows."""

    _states: dict[Label, Any]
    _result_of: Callable[[Any], R]
    _overall: Callable[[], R]

    def __init__(
        self,
        n: int,
        states: dict[Label, Any],
        result_of: Callable[[Any], R],
        overall: Callable[[], R],
    ) -> None:
        # Results are made on demand, since there may be very many groups.
        self._set(n=n, _states=states, _result_of=result_of, _overall=overall)

    @cached_property
    def overall(self) -> R:
        return self._overall()

    def __getitem__(self, key: Label) -> R:
        if key not in self._states:
            raise UnknownKeyError(key, "group", self._states)
        return self._result_of(self._states[key])

    def __contains__(self, key: object) -> bool:
        return key in self._states

    def __iter__(self) -> Iterator[Label]:
        return iter(self._states)

    def __len__(self) -> int:
        return len(self._states)

    def headline(self) -> dict[str, float]:
        return self.overall.headline()

    def scalars(self) -> dict[str, float]:
        listed = self.items() if len(self) <= MOST_LISTED else ()
        groups = [
            (f"{key}_{name}", v) for key, part in listed for name, v in part.scalars().items()
        ]
        return logger_keys([*self.overall.scalars().items(), *groups])

    def _fields(self) -> dict[str, Any]:
        groups = {str(key): part._fields() for key, part in self.items()}
        return {"n": self.n, "overall": self.overall._fields(), "groups": groups}

    def __str__(self) -> str:
        def line(name: str, part: Result) -> list[str]:
            return [name, f"{part.n:,}", *map(text.metric, part.headline().values())]

        lines = [["group", "rows", *self.headline()]]
        lines += [
            line(text.printable(key), part) for key, part in islice(self.items(), MOST_LISTED)
        ]
        if len(self) > MOST_LISTED:
            lines.append([f"({len(self) - MOST_LISTED:,} more)"] + [""] * (len(lines[0]) - 1))
        return text.grid([*lines, line("overall", self.overall)])
