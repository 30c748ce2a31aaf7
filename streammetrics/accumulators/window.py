"""Window: the metrics of the latest steps."""

from collections.abc import Mapping
from typing import Any, TypeVar

import numpy as np

from streammetrics.accumulators.base import Accumulator
from streammetrics.accumulators.support.nesting import Container, column_of, pattern_of, with_keys
from streammetrics.engine.folding import checked
from streammetrics.inputs import settings
from streammetrics.inputs.arrays import Array, largest, smallest
from streammetrics.inputs.arrays.ops import lookup, ops
from streammetrics.inputs.batch import Batch
from streammetrics.inputs.labels.columns import Coded, LabelColumn, as_label
from streammetrics.inputs.labels.keys import key_column
from streammetrics.inputs.rows import Rows
from streammetrics.inputs.selection import Selection
from streammetrics.parts import Part, State
from streammetrics.parts.keyed import MAX_STEP, Steps
from streammetrics.results import Result

R = TypeVar("R", bound=Result)


class Window(Container[R]):
    """The metrics of `template` over the latest steps.

    Pass integer steps with `update(..., step=steps)`. `compute` gives the template's result over
    the rows whose step is above the highest step less `size`. Rows may come late, and they count
    if their step is still in the window.

    Args:
        template: Any accumulator. Only its settings are used.
        size: How many steps the window spans.

    Raises:
        ValueError: `template` is not an accumulator, or `size` is not a positive whole number.

    Examples:
        >>> import streammetrics as sm
        >>> recent = sm.Window(sm.MeanAccumulator(), size=2)
        >>> recent.update([100, 1, 3], step=[1, 2, 3]).compute().mean
        2.0
    """

    kind = "window"
    works_on_device = True

    def __init__(self, template: Accumulator[R], size: int) -> None:
        self._size = settings.whole_number("size", size, 1, MAX_STEP)
        self._template: Accumulator[R] = self.adopt({"template": template}, "step")["template"]
        super().__init__(template=self._template, size=self._size)

    def start(self) -> Mapping[str, Part]:
        return {"steps": Steps.of(pattern_of(self._template), 1, size=self._size)}

    def check(self, batch: Batch) -> list[Rows]:
        if "step" not in batch:
            raise ValueError("Window needs the step of each row: update(batch, step=steps)")
        steps = key_column(batch, "step", batch["step"])
        tables = checked(self._template, batch, batch.memory)
        batch.require_keys_fit([("step", steps)])
        return [with_keys(rows, [_checked_steps(steps, rows.selection)]) for rows in tables]

    def count(self, rows: Rows, state: Mapping[str, Any]) -> None:
        state["steps"].add(rows)

    def result(self, state: State, zero_division: float) -> R:
        return self._template.result(state["steps"].pooled(), zero_division)

    def column(self, state: State, metric: str, zero_division: float) -> Array | None:
        return column_of(self._template, state["steps"].pooled(), zero_division, metric)

    def memory(self) -> Any:
        return self._template.memory()

    def admit(self, state: State, memory: Any) -> None:
        self._template.admit(state["steps"].inner, memory)


def _checked_steps(column: LabelColumn, selection: Selection) -> Array:
    steps = given = selection.spread("step", column)
    if isinstance(steps, Coded):
        values = [x if _is_step(x) else MAX_STEP + 1 for x in map(as_label, steps.values)]
        steps = lookup(np.array(values), steps.codes)
    if smallest(steps) < -MAX_STEP or largest(steps) > MAX_STEP:
        bad = (steps < -MAX_STEP) | (steps > MAX_STEP)
        raise selection.refusal(
            "step", given, bad, "steps must be integers, less than 2**62 in size"
        )
    checked_steps: Array = ops(steps).astype(steps, ops(steps).int64, copy=False)
    return checked_steps


def _is_step(value: Any) -> bool:
    return isinstance(value, int) and abs(value) <= MAX_STEP
