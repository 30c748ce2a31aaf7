"""MultilabelConfusionAccumulator: a two-by-two table for each label."""

from collections.abc import Iterable
from typing import Any

import numpy as np

from streammetrics.accumulators.base import Accumulator
from streammetrics.accumulators.sums import SumCounts, Sums
from streammetrics.counting.tally import Tally
from streammetrics.inputs import settings
from streammetrics.inputs.batch import Batch
from streammetrics.inputs.classes import Classes
from streammetrics.inputs.errors import Undo
from streammetrics.inputs.labels import Label
from streammetrics.inputs.look_alikes import names_real_cause
from streammetrics.inputs.multilabel import IGNORED, LabelTable
from streammetrics.inputs.rows import Rows
from streammetrics.inputs.scores import reaches
from streammetrics.results.multilabel import MultilabelConfusionResult


class MultilabelConfusionAccumulator(Accumulator[MultilabelConfusionResult]):
    """Rates for each label, where truth and predictions are both (rows, labels) of 0 and 1.

    Args:
        labels: The name of each column. By default they are 0..L-1.
        threshold: If set, predictions are scores, and positive at or above it.
        ignore: One or more marks in the truth, such as -1, for entries to leave out.
    """

    kind = "multilabel_confusion"

    def __init__(
        self,
        labels: Iterable[Label] | None = None,
        *,
        threshold: float | None = None,
        ignore: Label | Iterable[Label] | None = None,
    ) -> None:
        self._labels = settings.declared_labels(labels)
        self._threshold = settings.optional_threshold(threshold)
        self._ignore = settings.ignored_labels(ignore)
        super().__init__(labels=self._labels, threshold=self._threshold, ignore=self._ignore)

    def _reset_checks(self) -> None:
        self._classes = Classes(self._labels)

    def _new_counts(self) -> SumCounts:
        return SumCounts(_size, _count)

    @names_real_cause(multilabel=True)
    def _prepare(self, batch: Batch) -> Rows | None:
        table = LabelTable(batch, self._classes, self._ignore)
        name, given = batch.predictions(table.names, prefer_scores=self._threshold is not None)
        if self._threshold is None:
            return table.with_values(table.predictions(given, name).view(bool))
        scores = table.scores(given, name)
        return table.with_values(reaches(scores, self._threshold) if table.rows.count else scores)

    def _admit(self, state: Sums, undo: Undo) -> None:
        self._classes.admit(state.classes, undo)

    def _read_state(self, fields: dict[str, Any]) -> Sums:
        return Sums.from_fields(fields, _size)

    def _result(self, state: Sums, zero_division: float) -> MultilabelConfusionResult:
        labels = self._classes.labels(state.classes)
        tally = state.tally if state.n else Tally(_size(len(labels)))
        return MultilabelConfusionResult(state.n, labels, tally, zero_division)


def _size(labels: int) -> int:
    """The tn, fp, fn and tp of each label, then the rows that are all right and the others."""
    return 4 * labels + 2


def _count(rows: Rows, tally: Tally) -> None:
    counted = rows.truth != IGNORED
    wrong = ((rows.truth != rows.values) & counted).any(1)
    tally.add(wrong + (tally.size - 2), rows.weights)
    cells = (rows.truth * 2 + rows.values) + np.arange(0, tally.size - 2, 4)
    weights = None if rows.weights is None else rows.weights.repeat(rows.classes)
    kept = slice(None) if counted.all() else np.flatnonzero(counted)
    tally.add(cells.ravel()[kept], None if weights is None else weights[kept])
