"""Window: the metrics of the latest steps."""

from collections.abc import Callable
from typing import Any, TypeVar

import numpy as np

from streammetrics.accumulators.base import Accumulator
from streammetrics.accumulators.counts import Counts
from streammetrics.accumulators.keyed import Keyed, KeyedCounts, KeyedState, merged_result
from streammetrics.inputs import settings
from streammetrics.inputs.arrays import Array, largest, smallest
from streammetrics.inputs.batch import Batch, Key
from streammetrics.inputs.labels import Coded, LabelColumn, as_label, to_label_column
from streammetrics.inputs.rows import Selection
from streammetrics.results.base import Result
from streammetrics.state_format import require

R = TypeVar("R", bound=Result)

_MAX_STEP = (1 << 62) - 1


class Window(Keyed[R]):
    """The template's result over the rows whose step is above the highest step less `size`.

    Pass integer steps with `update(batch, step=...)`: one per row, per sample or per batch. Rows
    may come late; they count if their step is still in the window.

    Args:
        template: Any accumulator. Only its settings are used.
        size: How many steps the window spans.
    """

    kind = "window"

    def __init__(self, template: Accumulator[R], size: int) -> None:
        self._size = settings.whole_number("size", size, 1, _MAX_STEP)
        super().__init__(template, "step", size=self._size)

    def _new_counts(self) -> "_StepCounts":
        return _StepCounts(self._template._new_counts, self._size)

    def _prepare(self, batch: Batch) -> Any:
        if batch.step is None:
            raise ValueError("Window needs the step of each row: update(batch, step=steps)")
        key = Key("step", to_label_column(batch.step, "step"), _checked_steps)
        return self._template._prepare(batch.with_key(key))

    def _read_state(self, fields: dict[str, Any]) -> KeyedState:
        state, steps = super()._read_state(fields), fields["keys"]
        require(all(_is_step(step) for step in steps), "a step is invalid")
        require(not steps or steps[-1] - steps[0] < self._size, "a step is outside the window")
        return state

    def _result(self, state: KeyedState, zero_division: float) -> R:
        result: R = merged_result(self._template, state.states, zero_division)
        return result


def _is_step(value: Any) -> bool:
    return isinstance(value, int) and abs(value) <= _MAX_STEP


def _checked_steps(given: LabelColumn, rows: Selection) -> Array:
    steps = given
    if isinstance(steps, Coded):
        values = [step if _is_step(step) else _MAX_STEP + 1 for step in map(as_label, steps.values)]
        steps = np.array(values).take(steps.codes)
    if smallest(steps) < -_MAX_STEP or largest(steps) > _MAX_STEP:
        bad = (steps < -_MAX_STEP) | (steps > _MAX_STEP)
        raise rows.refusal("step", given, bad, "steps must be integers, less than 2**62 in size")
    return steps.astype(np.int64, copy=False)


class _StepCounts(KeyedCounts):
    __slots__ = ("_expired", "_size")

    # Rows that wait to be counted may already have expired, so keep fewer of them waiting.
    direct_size = 1 << 15
    stage_size = 1 << 16

    def __init__(self, new_child: Callable[[], Counts[Any]], size: int) -> None:
        super().__init__(new_child)
        self._size = size
        self._expired = -2 * _MAX_STEP  # steps up to this one have left the window

    def _count(self, rows: Any) -> None:
        self._advance(rows.last_key())
        for step, part in rows.split(above=self._expired):
            self._child(step).add(part)

    def _merge(self, state: KeyedState) -> None:
        super()._merge(state)
        self._advance(int(state.keys[-1]))

    def _advance(self, step: int) -> None:
        self._expired = max(self._expired, step - self._size)
        self._children = {key: part for key, part in self._children.items() if key > self._expired}
