"""What Grouped and Window share: one copy of a template's counts for each key."""

from collections.abc import Callable, Iterable
from dataclasses import dataclass
from typing import Any, TypeVar

from streammetrics.accumulators.base import Accumulator
from streammetrics.accumulators.container import adopt
from streammetrics.accumulators.counts import Counts
from streammetrics.inputs import settings
from streammetrics.inputs.errors import Undo
from streammetrics.inputs.labels import Label, sort_labels
from streammetrics.results.base import Result
from streammetrics.state_format import require

R_co = TypeVar("R_co", bound=Result, covariant=True)


@dataclass(slots=True)
class KeyedState:
    n: int
    keys: tuple[Label, ...]  # sorted
    states: list[Any]  # each has rows

    @classmethod
    def of(cls, keys: Iterable[Label], states: list[Any]) -> "KeyedState":
        return cls(sum(state.n for state in states), tuple(keys), states)

    def fields(self) -> dict[str, Any]:
        return {"keys": self.keys, "states": self.states}


class Keyed(Accumulator[R_co]):
    """One private template checks the rows of every key, so that all keys can be merged."""

    def __init__(self, template: Accumulator[Any], argument: str, **others: Any) -> None:
        adopt(self, {"template": template}, argument)
        self._template = template.empty()
        super().__init__(template=self._template, **others)

    def _reset_checks(self) -> None:
        self._template._reset_checks()

    def _admit(self, state: KeyedState, undo: Undo) -> None:
        for part in state.states:
            self._template._admit(part, undo)

    def _read_state(self, fields: dict[str, Any]) -> KeyedState:
        keys = settings.saved_labels(fields["keys"])
        states = [self._template._read_state(part) for part in fields["states"]]
        require(len(keys) == len(states) and all(part.n for part in states), "a key has no rows")
        return KeyedState.of(keys, states)


def merged_result(template: Accumulator[R_co], states: list[Any], zero_division: float) -> R_co:
    total = template.empty()
    for state in states:
        total._absorb(state)
    return total.compute(zero_division)


class KeyedCounts(Counts[KeyedState]):
    __slots__ = ("_children", "_new_child")

    # Every key costs a few calls per count, so wait until each is likely to have many rows.
    direct_size = 1 << 19
    stage_size = 1 << 20

    def __init__(self, new_child: Callable[[], Counts[Any]]) -> None:
        super().__init__()
        self._new_child = new_child
        self._children: dict[Any, Counts[Any]] = {}

    def _child(self, key: Label) -> Counts[Any]:
        child = self._children.get(key)
        if child is None:
            child = self._children[key] = self._new_child()
        return child

    def _merge(self, state: KeyedState) -> None:
        for key, part in zip(state.keys, state.states, strict=True):
            self._child(key).merge(part)

    def _freeze(self) -> KeyedState:
        keys = sort_labels(self._children)
        return KeyedState.of(keys, [self._children[key].state() for key in keys])
