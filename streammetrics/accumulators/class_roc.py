"""One ROC curve per class: MulticlassROCAccumulator and MultilabelROCAccumulator."""

from collections.abc import Callable, Iterable, Iterator
from functools import partial
from typing import Any

import numpy as np

from streammetrics.accumulators.base import Accumulator
from streammetrics.accumulators.score_counts import (
    ClassBins,
    ClassHistograms,
    checked_focus,
    checked_max_bins,
)
from streammetrics.counting.bins import Bins
from streammetrics.inputs import settings
from streammetrics.inputs.arrays import Array, chunks, smallest
from streammetrics.inputs.batch import Batch
from streammetrics.inputs.classes import Classes
from streammetrics.inputs.errors import Undo
from streammetrics.inputs.labels import Label, to_label_column
from streammetrics.inputs.logits import log_odds_by_class
from streammetrics.inputs.multilabel import IGNORED, LabelTable
from streammetrics.inputs.rows import Rows, select
from streammetrics.inputs.scores import SCALES, class_table
from streammetrics.results.class_roc import ClassROCResult


class _ClassROC(Accumulator[ClassROCResult]):
    def __init__(self, labels: Any, max_bins: int | None, focus: Any, **others: Any) -> None:
        self._focus = checked_focus(focus)
        self._labels = labels
        self._max_bins = None if max_bins is None else checked_max_bins(max_bins)
        super().__init__(labels=labels, max_bins=self._max_bins, focus=self._focus, **others)

    def _reset_checks(self) -> None:
        self._classes = Classes(self._labels)

    def _admit(self, state: ClassBins, undo: Undo) -> None:
        self._classes.admit(len(state.classes), undo)

    def _read_state(self, fields: dict[str, Any]) -> ClassBins:
        return ClassBins.from_fields(fields, self._focus)


class MulticlassROCAccumulator(_ClassROC):
    """Each class against the rest, from a score for every class.

    Args:
        labels: The class of each score column. By default they are 0..K-1.
        scale: "probability" (checked to be in 0..1), "logit" (ranked by softmax) or "raw".
        max_bins: The most bins per class. By default 65,536, shared out past 16 classes.
        ignore: One or more true labels whose rows are dropped.
        class_axis: Where the scores have their class axis.
    """

    kind = "multiclass_roc"

    def __init__(
        self,
        labels: Iterable[Label] | None = None,
        *,
        scale: str = "probability",
        max_bins: int | None = None,
        ignore: Label | Iterable[Label] | None = None,
        class_axis: int = -1,
        focus: float | Iterable[float] = (),
    ) -> None:
        declared = settings.declared_labels(labels)
        self._scale = settings.choice("scale", scale, SCALES)
        self._ignore = settings.ignored_labels(ignore, declared)
        self._class_axis = settings.axis(class_axis)
        super().__init__(
            declared,
            max_bins,
            focus,
            scale=self._scale,
            ignore=self._ignore,
            class_axis=self._class_axis,
        )

    def _new_counts(self) -> ClassHistograms:
        columns_of = log_odds_by_class if self._scale == "logit" else _transposed
        return ClassHistograms(self._max_bins, self._focus, partial(_by_class, columns_of))

    def _prepare(self, batch: Batch) -> Rows | None:
        truth = to_label_column(batch.y_true, "y_true")
        rows = select(batch, truth, self._ignore)
        table = class_table(
            batch.scores(self._labels), rows, self._class_axis, self._scale == "probability"
        )
        if not rows.count:
            return None
        indices = self._classes.encode(rows.take(truth), table.shape[1], rows)
        return Rows(indices, table, rows.weights, rows.keys, table.shape[1])

    def _result(self, state: ClassBins, zero_division: float) -> ClassROCResult:
        labels = self._classes.labels(len(state.classes))
        return ClassROCResult(state.n, labels, _joined(state), self._ignore)


class MultilabelROCAccumulator(_ClassROC):
    """A ROC curve for each label, where truth and scores are both (rows, labels).

    Args:
        labels: The name of each column. By default they are 0..L-1.
        max_bins: The most bins per label. By default 65,536, shared out past 16 labels.
        ignore: One or more marks in the truth, such as -1, for entries to leave out.
    """

    kind = "multilabel_roc"

    def __init__(
        self,
        labels: Iterable[Label] | None = None,
        *,
        max_bins: int | None = None,
        ignore: Label | Iterable[Label] | None = None,
        focus: float | Iterable[float] = (),
    ) -> None:
        self._ignore = settings.ignored_labels(ignore)
        super().__init__(settings.declared_labels(labels), max_bins, focus, ignore=self._ignore)

    def _new_counts(self) -> ClassHistograms:
        return ClassHistograms(self._max_bins, self._focus, _by_label)

    def _prepare(self, batch: Batch) -> Rows | None:
        table = LabelTable(batch, self._classes, self._ignore)
        return table.with_values(table.scores(batch.scores(table.names), "y_score"))

    def _result(self, state: ClassBins, zero_division: float) -> ClassROCResult:
        return ClassROCResult(state.n, self._classes.labels(len(state.classes)), _joined(state), ())


def _joined(state: ClassBins) -> Bins:
    return Bins.join(state.classes or [Bins.empty(0)], sum(len(c.low) for c in state.classes))


def _transposed(table: Array) -> Array:
    """A copy with one row per column, made in blocks that fit the cache."""
    columns = np.empty(table.shape[::-1], table.dtype)
    for part in chunks(len(table), max((1 << 15) // table.shape[1], 64)):
        columns[:, part] = table[part].T
    return columns


def _by_class(
    columns_of: Callable[[Array], Array], rows: Rows
) -> Iterator[tuple[Array, Array, Array | None]]:
    positive = np.zeros(rows.values.shape[::-1], bool)
    positive[rows.truth, np.arange(len(rows.truth))] = True
    weights = None if rows.weights is None else rows.weights.copy()
    for scores, mask in zip(columns_of(rows.values), positive, strict=True):
        yield scores, mask, weights


def _by_label(rows: Rows) -> Iterator[tuple[Array, Array, Array | None]]:
    weights = None if rows.weights is None else rows.weights.copy()
    complete = smallest(rows.truth) != IGNORED
    for scores, truth in zip(_transposed(rows.values), _transposed(rows.truth), strict=True):
        kept = slice(None) if complete else np.flatnonzero(truth != IGNORED)
        yield scores[kept], truth[kept].view(bool), None if weights is None else weights[kept]
