"""Collection: several accumulators fed by one batch."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from typing import Any

from streammetrics.accumulators.base import Accumulator
from streammetrics.accumulators.container import adopt
from streammetrics.accumulators.counts import Counts
from streammetrics.inputs.arrays import Array
from streammetrics.inputs.batch import Batch
from streammetrics.inputs.errors import Undo
from streammetrics.results.containers import CollectionResult


@dataclass(slots=True)
class CollectionState:
    members: list[Any]

    @property
    def n(self) -> int:
        return int(max(member.n for member in self.members))

    def fields(self) -> dict[str, Any]:
        return {"members": self.members}


class Collection(Accumulator[CollectionResult]):
    """Named accumulators that take each batch together, or refuse it together.

    The collection starts from a copy of each member, and never changes the ones passed in.
    """

    kind = "collection"

    def __init__(self, /, **members: Accumulator[Any]) -> None:
        if not members:
            raise ValueError("a Collection needs members, as in Collection(roc=ROCAccumulator())")
        adopt(self, members)
        # Sorted, so that the order of the arguments is not a setting.
        names = sorted(members)
        self._members = [members[name].empty() for name in names]
        self._takes_plain = all(member._takes_plain for member in self._members)
        super().__init__(**dict(zip(names, self._members, strict=True)))
        self._absorb(CollectionState([members[name]._state() for name in names]))

    def _reset_checks(self) -> None:
        for member in self._members:
            member._reset_checks()

    def _new_counts(self) -> "_MemberCounts":
        return _MemberCounts([member._new_counts() for member in self._members])

    def _plain_pair(self, truth: Array, values: Array) -> list[Any] | None:
        pairs = [member._plain_pair(truth, values) for member in self._members]
        return None if None in pairs else pairs

    def _prepare(self, batch: Batch) -> "Bundle | None":
        batch.convert_tensors()
        parts = [member._prepare(batch) for member in self._members]
        return Bundle(parts) if any(part is not None for part in parts) else None

    def _admit(self, state: CollectionState, undo: Undo) -> None:
        for member, part in zip(self._members, state.members, strict=True):
            if part.n:
                member._admit(part, undo)

    def _read_state(self, fields: dict[str, Any]) -> CollectionState:
        pairs = zip(self._members, fields["members"], strict=True)
        return CollectionState([member._read_state(part) for member, part in pairs])

    def _result(self, state: CollectionState, zero_division: float) -> CollectionResult:
        pairs = zip(self._members, state.members, strict=True)
        results = [member._result(part, zero_division) for member, part in pairs]
        return CollectionResult(state.n, dict(zip(self._settings, results, strict=True)))


class Bundle:
    """Each member's rows (None if it dropped them all), with the methods of `Rows`."""

    __slots__ = ("parts",)

    def __init__(self, parts: list[Any]) -> None:
        self.parts = parts

    @property
    def size(self) -> int:
        return sum(part.size for part in self.parts if part is not None)

    @property
    def classes(self) -> list[Any]:
        return [None if part is None else part.classes for part in self.parts]

    def detach(self) -> None:
        for part in filter(None, self.parts):
            part.detach()

    @staticmethod
    def join(bundles: Sequence["Bundle"]) -> "Bundle":
        members = zip(*(bundle.parts for bundle in bundles), strict=True)
        return Bundle([None if parts[0] is None else parts[0].join(parts) for parts in members])

    def last_key(self) -> int:
        return int(max(part.last_key() for part in self.parts if part is not None))

    def split(self, above: int | None = None) -> Iterator[tuple[int, "Bundle"]]:
        bundles: dict[int, Bundle] = {}
        for index, part in enumerate(self.parts):
            for key, rows in () if part is None else part.split(above):
                if key not in bundles:
                    bundles[key] = Bundle([None] * len(self.parts))
                bundles[key].parts[index] = rows
        return iter(bundles.items())


class _MemberCounts(Counts[CollectionState]):
    __slots__ = ("_members",)

    direct_size = 0  # the members stage their own rows

    def __init__(self, members: list[Counts[Any]]) -> None:
        super().__init__()
        self._members = members

    def add_pair(self, pair: list[Any]) -> None:
        self._state = None
        for member, own in zip(self._members, pair, strict=True):
            member.add_pair(own)

    def _count(self, rows: Bundle) -> None:
        for member, part in zip(self._members, rows.parts, strict=True):
            if part is not None:
                member.add(part)

    def _merge(self, state: CollectionState) -> None:
        for member, part in zip(self._members, state.members, strict=True):
            if part.n:
                member.merge(part)

    def _freeze(self) -> CollectionState:
        return CollectionState([member.state() for member in self._members])
