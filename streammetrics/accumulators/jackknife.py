"""Jackknife: the template's metrics with intervals, from units that are resampled whole."""

from collections.abc import Mapping
from functools import partial
from typing import Any, TypeVar

import numpy as np

from streammetrics.accumulators.base import Accumulator
from streammetrics.accumulators.mean import MeanAccumulator
from streammetrics.accumulators.support.nesting import Container, column_of, pattern_of, with_keys
from streammetrics.engine.folding import checked
from streammetrics.engine.settings import KINDS
from streammetrics.inputs import settings
from streammetrics.inputs.arrays import Array
from streammetrics.inputs.batch import Batch
from streammetrics.inputs.labels.units import Units
from streammetrics.inputs.rows import Rows
from streammetrics.parts import Part, State
from streammetrics.parts.buckets import Buckets
from streammetrics.results import Result
from streammetrics.results.uncertainty.jackknife.replicates import Replicates, split_replicate
from streammetrics.results.uncertainty.jackknife.result import JackknifeResult

R = TypeVar("R", bound=Result)

FEWEST_BUCKETS, MOST_BUCKETS = 4, 1 << 14


class Jackknife(Container[JackknifeResult[R]]):
    """The metrics of `template`, with intervals and paired comparisons for any of them.

    Pass ids with `update(..., unit=ids)`. Rows of one unit, such as a user or a patient, are
    resampled together. If rows are independent, pass their own ids. A fixed hash deals the ids
    into buckets, and they are not kept. `compute` gives a `JackknifeResult`.

    Args:
        template: Any accumulator. Only its settings are used.
        buckets: How many buckets to keep. Fewer take less memory, and give noisier intervals.

    Raises:
        ValueError: The template holds a Jackknife already, or `buckets` is out of range.

    Examples:
        >>> import streammetrics as sm
        >>> spend = sm.Jackknife(sm.MeanAccumulator())
        >>> result = spend.update([1, 2, 3, 4, 10], unit=["a", "a", "b", "c", "d"]).compute()
        >>> interval = result.interval("mean")
        >>> interval.low < result.overall.mean == 4 < interval.high
        True
    """

    kind = "jackknife"
    works_on_device = True

    def __init__(self, template: Accumulator[R], buckets: int = 256) -> None:
        self._buckets = settings.whole_number("buckets", buckets, FEWEST_BUCKETS, MOST_BUCKETS)
        self._template: Accumulator[R] = self.adopt({"template": template}, "unit")["template"]
        if "unit" in template.keys_needed:
            raise ValueError("the template holds a Jackknife already; one is enough")
        # The buckets belong innermost, where each group and step has those of its own rows.
        self._inside: Accumulator[Any] | None = None
        if isinstance(template, Container):
            wrapped = {
                name: Jackknife(value, buckets) if isinstance(value, Accumulator) else value
                for name, value in template.settings.items()
            }
            self._inside = KINDS[template.kind](**wrapped)
        super().__init__(template=self._template, buckets=self._buckets)

    def start(self) -> Mapping[str, Part]:
        if self._inside is not None:
            return self._inside.start()
        return {"buckets": Buckets.of(pattern_of(self._template), 1, count=self._buckets)}

    def check(self, batch: Batch) -> list[Rows]:
        if self._inside is not None:
            return checked(self._inside, batch, batch.memory)
        if "unit" not in batch:
            raise ValueError(
                "Jackknife needs the unit of each row: update(batch, unit=ids), with the ids of "
                "users or the like, or of the rows themselves if those are independent"
            )
        units = batch.shared(Units.of)
        tables = checked(self._template, batch, batch.memory)
        batch.require_keys_fit([("unit", units.numbers)])
        numbers = [units.of_rows(rows.selection) for rows in tables]
        if self._has_one_value(batch):
            # It shows only how whole batches vary, so it must not be dealt to many buckets.
            numbers = [own * 0 + own[0] for own in numbers]
            if batch.preview:
                batch.preview.has_lone_row = True  # so that the batch is not joined to others
        return [with_keys(rows, [own]) for rows, own in zip(tables, numbers, strict=True)]

    def _has_one_value(self, batch: Batch) -> bool:
        """Whether the template counts a single value, such as a mean loss, for every sample."""
        if not isinstance(self._template, MeanAccumulator):
            return False
        [name] = self._template.positional
        return not np.ndim(batch[name])

    def count(self, rows: Rows, state: Mapping[str, Any]) -> None:
        if self._inside is None:
            state["buckets"].add(rows)
        else:
            self._inside.count(rows, state)

    def result(self, state: State, zero_division: float) -> JackknifeResult[R]:
        if self._inside is not None:
            return JackknifeResult.around(self._inside.result(state, zero_division))
        overall = self._template.result(state["buckets"].whole(), zero_division)
        return JackknifeResult(overall, self._replicates(state["buckets"], zero_division))

    def column(self, state: State, metric: str, zero_division: float) -> Array | None:
        if self._inside is not None:
            return self._inside.column(state, metric, zero_division)
        buckets, (name, left_out) = state["buckets"], split_replicate(metric)
        if left_out is None:
            return column_of(self._template, buckets.whole(), zero_division, name)
        if (key := repr(zero_division)) not in buckets.cache:
            buckets.cache[key] = self._replicates(buckets, zero_division)
        column: Array | None = buckets.cache[key].of_every_slot(name, left_out)
        return column

    def _replicates(self, buckets: Buckets, zero_division: float) -> Replicates:
        result = partial(_result_of, self._template, zero_division)
        return Replicates(buckets, result, partial(_column_of, self._template, zero_division))

    def memory(self) -> Any:
        return (self._inside or self._template).memory()

    def admit(self, state: State, memory: Any) -> None:
        if self._inside is not None:
            self._inside.admit(state, memory)
            return
        self._template.admit(state["buckets"].inner, memory)
        if state["buckets"].overall is not None:
            self._template.admit(state["buckets"].overall, memory)


def _result_of(template: Accumulator[R], zero_division: float, state: State) -> R:
    return template.result(state, zero_division)


def _column_of(
    template: Accumulator[Any], zero_division: float, state: State, metric: str
) -> Array | None:
    return column_of(template, state, zero_division, metric)
