"""A chunk's rows through the library's checks, with every refused row set apart."""

from collections.abc import Callable, Iterable
from functools import partial
from typing import Any, NamedTuple

import numpy as np

from streammetrics.accumulators.base import Accumulator
from streammetrics.accumulators.confusion import ConfusionAccumulator
from streammetrics.engine.folding import checked
from streammetrics.inputs.arrays import Array
from streammetrics.inputs.batch import Batch
from streammetrics.inputs.errors import BadValueError
from streammetrics.inputs.labels.classes import Classes
from streammetrics.inputs.labels.columns import Coded
from streammetrics.inputs.rows import mapped
from streammetrics.inputs.scores.checks import checked_scores
from streammetrics.inputs.scores.multilabel import LabelTable
from streammetrics.inputs.selection import Selection
from streammetrics.replay.counting.plan import CountingPlan
from streammetrics.replay.counting.wording import ROLES, reason_for
from streammetrics.replay.query.parsed import Fault


class Refusal(NamedTuple):
    """Rows of a chunk that are bad for one reason. `column` is that of the first, in its role."""

    first_row: int
    rows: int
    reason: str
    role: str | None
    column: int | None


class Sifted(NamedTuple):
    kept: Array | None  # the rows to count, unless that is all of them
    left_out: int  # ignored, or of weight 0
    refusals: list[Refusal]


class Sieve:
    """Runs only the checks of the plan's accumulators, with memories of its own.

    An accumulator that refuses a batch rereads its whole state, which would be slow with many
    groups. Each check here drops all the rows that fail it, so a chunk takes a few passes however
    many are bad. A row goes by the first check that it fails, whatever its neighbours are.
    """

    def __init__(self, plan: CountingPlan, negative: int | None) -> None:
        self._plan = plan
        metrics = plan.metrics()
        self._checks: list[Callable[[Batch], object]] = []
        if plan.multilabel:
            if plan.has_pred:
                self._checks.append(_check_of(metrics["confusion"]))
            if plan.has_score:
                self._checks.append(self._check_label_scores)
            return
        if plan.has_pred or plan.labels:
            self._checks.append(_check_of(ConfusionAccumulator(plan.labels)))
        if plan.has_score:
            # Last, so that only a row that counts can settle whether negative is 0 or -1.
            self._checks.append(_check_of(metrics.get("calibration") or metrics["roc"]))
        if negative is not None:
            self._checks[-1](Batch({"y_true": np.array([negative]), "y_score": np.zeros(1)}))

    def sift(self, columns: dict[str, Any], count: int, faults: Iterable[Fault]) -> Sifted:
        """Rows that are left out go unchecked. Then come `faults`, and then the library."""
        rows = _Remaining({"y_pred": columns["y_true"]} | columns, count, self._plan)
        selection: Selection | None = rows.passing(self._select)
        left_out = 0
        if selection is not None and selection.kept is not None:
            left_out = rows.count - selection.count
            rows.keep(selection.kept)
        for fault in faults:
            bad = np.flatnonzero(fault.bad if rows.kept is None else fault.bad.take(rows.kept))
            rows.refuse(bad, fault.reason, fault.role, fault.column)
        for check in self._checks:
            rows.passing(check)
        return Sifted(rows.kept, left_out, rows.refusals)

    def _select(self, batch: Batch) -> Selection:
        if self._plan.multilabel:
            return self._label_table(batch).selection
        return batch.select("y_true", self._plan.ignored)

    def _label_table(self, batch: Batch) -> LabelTable:
        return LabelTable(batch, Classes(self._plan.classes), self._plan.ignored)

    def _check_label_scores(self, batch: Batch) -> None:
        """The multilabel accumulators take any scale, but the default threshold is for one."""
        table = self._label_table(batch)
        scores = table.scores(batch["y_score"], "y_score")
        if self._plan.options.scale == "probability":
            checked_scores(scores, "y_score", table.selection, probability=True)


def _check_of(accumulator: Accumulator[Any]) -> Callable[[Batch], object]:
    return partial(checked, accumulator, memory=accumulator.memory())


class _Remaining:
    """The rows that are still to count. `kept` has their places in the chunk, once any has gone."""

    def __init__(self, columns: dict[str, Any], count: int, plan: CountingPlan) -> None:
        self._batch = Batch(columns)
        self._plan = plan
        self.count = count
        self.kept: Array | None = None
        self.refusals: list[Refusal] = []

    def passing(self, check: Callable[[Batch], Any]) -> Any:
        """Drop rows until a check passes, and give what it returns; None if no row is left."""
        while self.count:
            try:
                return check(self._batch)
            except BadValueError as error:
                column = error.position[1] if len(error.position) > 1 else None
                reason = reason_for(error, self._plan)
                self.refuse(self._like_the_first(error), reason, ROLES[error.argument], column)
        return None

    def _like_the_first(self, error: BadValueError) -> Array:
        """One check refuses missing, fractional and unknown labels, and words only the first."""
        rows: Array = np.array(error.position[:1]) if error.rows is None else error.rows
        column = self._batch[error.argument]
        if not isinstance(column, Coded) or self._plan.multilabel:
            return rows
        alike = np.array([_kind(value) == _kind(error.value) for value in column.values])
        return rows.compress(alike.take(column.codes.take(rows)))

    def refuse(self, rows: Array, reason: str, role: str | None, column: int | None) -> None:
        if len(rows):
            first = int(rows[0] if self.kept is None else self.kept[rows[0]])
            self.refusals.append(Refusal(first, len(rows), reason, role, column))
            others = np.ones(self.count, bool)
            others[rows] = False
            self.keep(np.flatnonzero(others))

    def keep(self, rows: Array) -> None:
        self._batch = Batch(taken(self._batch.columns, rows))
        self.kept = rows if self.kept is None else self.kept.take(rows)
        self.count = len(rows)


def taken(columns: dict[str, Any], rows: Array) -> dict[str, Any]:
    """Some rows of nested columns."""
    some: dict[str, Any] = mapped(lambda column: column.take(rows, axis=0), columns)
    return some


def _kind(value: Any) -> tuple[bool, bool]:
    return value is None, isinstance(value, float)
