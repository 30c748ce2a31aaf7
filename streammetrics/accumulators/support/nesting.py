"""What the containers share: how they take in the accumulators that they wrap."""

from typing import Any, TypeVar

import numpy as np

from streammetrics.accumulators.base import Accumulator
from streammetrics.accumulators.support.call_forms import TakesKeys
from streammetrics.inputs.arguments import TRUTH_AND_PREDICTIONS
from streammetrics.inputs.arrays import Array
from streammetrics.inputs.rows import Rows
from streammetrics.parts.state import Pattern, State
from streammetrics.results.base import Result

R_co = TypeVar("R_co", bound=Result, covariant=True)

MAX_DEPTH = 16


class Container(TakesKeys, Accumulator[R_co]):
    """It keeps the same contract as its members, with their states as its parts.

    It works on a device, because each member is handed the batch in the form that it needs.
    """

    depth: int

    def adopt(self, members: dict[str, Any], key: str | None = None) -> dict[str, Any]:
        """Internal: empty copies of the members. The container takes the columns that they take."""
        for name, member in members.items():
            if not isinstance(member, Accumulator):
                raise ValueError(
                    f"{name} must be an accumulator, such as ConfusionAccumulator(), got {member!r}"
                )
        inside = list(members.values())
        self.depth = 1 + max(x.depth if isinstance(x, Container) else 0 for x in inside)
        if self.depth > MAX_DEPTH:
            raise ValueError(f"containers nest at most {MAX_DEPTH} deep; is one wrapped in a loop?")
        self.keys_needed = frozenset([key] if key else []).union(*(x.keys_needed for x in inside))
        forms = (member.positional for member in inside)
        self.positional = max(forms, key=lambda form: (form == TRUTH_AND_PREDICTIONS, len(form)))
        others = (x.positional for x in inside if x.positional != self.positional)
        self.columns_needed = frozenset().union(*(x.columns_needed for x in inside), *others)
        return {name: member.empty() for name, member in members.items()}


def wrapped_in(accumulator: Accumulator[Any]) -> list[Accumulator[Any]]:
    """A container's template or members, one level down. Any other accumulator has none."""
    return [value for value in accumulator.settings.values() if isinstance(value, Accumulator)]


def leaves(accumulator: Accumulator[Any]) -> list[Accumulator[Any]]:
    """The accumulators inside all the containers, or this one if it is no container."""
    return [leaf for member in wrapped_in(accumulator) for leaf in leaves(member)] or [accumulator]


def pattern_of(member: Accumulator[Any]) -> Pattern:
    return Pattern.counting(member.start(), member.count)


def with_keys(rows: Rows, keys: list[Any]) -> Rows:
    """A template's rows, as a keyed part takes them."""
    keyed: Rows = rows.selection.keep(keys=dict(enumerate(keys)), template=rows.columns)
    return keyed


def column_of(
    member: Accumulator[Any], state: State, zero_division: float, metric: str
) -> Array | None:
    if metric == "n":
        return state.rows.astype(np.float64)
    return member.column(state, metric, zero_division) if state.n else None
