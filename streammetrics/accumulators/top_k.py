"""TopKAccumulator: how often the true class is among the k highest scores."""

from collections.abc import Iterable
from typing import Any

import numpy as np

from streammetrics.accumulators.base import Accumulator
from streammetrics.accumulators.sums import SumCounts, Sums
from streammetrics.counting.tally import Tally
from streammetrics.inputs import settings
from streammetrics.inputs.batch import Batch
from streammetrics.inputs.classes import Classes
from streammetrics.inputs.codebook import MAX_LABELS
from streammetrics.inputs.errors import Undo
from streammetrics.inputs.labels import Label, to_label_column
from streammetrics.inputs.look_alikes import names_real_cause
from streammetrics.inputs.ranking import places
from streammetrics.inputs.rows import Rows, select
from streammetrics.inputs.scores import classes_last, to_class_scores
from streammetrics.results.top_k import TopKResult


class TopKAccumulator(Accumulator[TopKResult]):
    """Top-k accuracy. Of classes with equal scores the earlier ranks higher, as in an argmax.

    Args:
        k: One k or several.
        labels: The class of each score column. By default they are 0..K-1.
        ignore: One or more true labels whose rows are dropped.
        class_axis: Where the scores have their class axis.
    """

    kind = "top_k"

    def __init__(
        self,
        k: int | Iterable[int] = 5,
        labels: Iterable[Label] | None = None,
        *,
        ignore: Label | Iterable[Label] | None = None,
        class_axis: int = -1,
    ) -> None:
        k = k.tolist() if isinstance(k, np.ndarray) else k
        several = k if isinstance(k, Iterable) else [k]
        self._k = tuple(sorted({settings.whole_number("k", k, 1, MAX_LABELS) for k in several}))
        if not self._k:
            raise ValueError("k must have at least one value")
        self._labels = settings.declared_labels(labels)
        self._ignore = settings.ignored_labels(ignore, self._labels)
        self._class_axis = settings.axis(class_axis)
        super().__init__(
            k=self._k, labels=self._labels, ignore=self._ignore, class_axis=self._class_axis
        )

    def _reset_checks(self) -> None:
        self._classes = Classes(self._labels)

    def _new_counts(self) -> SumCounts:
        return SumCounts(self._size, self._count)

    def _size(self, classes: int) -> int:
        """A total for the rows that each k is the first to get right, and one for the rest."""
        return len(self._k) + 1

    @names_real_cause()
    def _prepare(self, batch: Batch) -> Rows | None:
        truth = to_label_column(batch.y_true, "y_true")
        rows = select(batch, truth, self._ignore)
        scores = to_class_scores(batch.scores(self._labels), "y_score")
        scores = classes_last(scores, "y_score", rows, self._class_axis)
        if not rows.count:
            return None
        indices = self._classes.encode(rows.take(truth), scores.shape[-1], rows)
        found = places(scores, indices, self._k[-1], "y_score", rows)
        return Rows(indices, found, rows.weights, rows.keys, scores.shape[-1])

    def _count(self, rows: Rows, tally: Tally) -> None:
        first_k = np.searchsorted(self._k, np.arange(min(self._k[-1], rows.classes) + 1), "right")
        tally.add(first_k.take(rows.values.astype(np.intp), mode="clip"), rows.weights)

    def _admit(self, state: Sums, undo: Undo) -> None:
        self._classes.admit(state.classes, undo)

    def _read_state(self, fields: dict[str, Any]) -> Sums:
        return Sums.from_fields(fields, self._size)

    def _result(self, state: Sums, zero_division: float) -> TopKResult:
        return TopKResult(state.n, self._k, state.tally)
