"""ConfusionAccumulator: how often each true label met each predicted one."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np

from streammetrics.accumulators.base import Accumulator
from streammetrics.accumulators.counts import Counts
from streammetrics.counting.cells import CellCounter, Cells
from streammetrics.inputs import settings
from streammetrics.inputs.arrays import Array, as_codes
from streammetrics.inputs.batch import Batch
from streammetrics.inputs.binary import SWAPPED
from streammetrics.inputs.classes import column_indices, require_columns
from streammetrics.inputs.codebook import MAX_LABELS, Codebook
from streammetrics.inputs.errors import Undo
from streammetrics.inputs.labels import (
    Coded,
    Label,
    LabelColumn,
    as_label,
    sort_labels,
    to_label_column,
)
from streammetrics.inputs.look_alikes import names_real_cause, refuse_one_hot
from streammetrics.inputs.ranking import winners
from streammetrics.inputs.rows import Rows, Selection, first_ignored, same_shape, select
from streammetrics.inputs.scores import (
    are_scores,
    classes_last,
    reaches,
    row_scores,
    to_labels_or_scores,
)
from streammetrics.results.confusion import ConfusionResult
from streammetrics.state_format import read_count, require

_SCORES_AS_LABELS = (
    "; for one score per row set threshold=, or pass labels, or class scores with one more axis"
)


@dataclass(slots=True)
class ConfusionState:
    n: int
    labels: tuple[Label, ...]  # those discovered, sorted; none if they were declared
    classes: int  # 0..classes-1 are labels too; the last of them is a score column never seen
    cells: Cells

    def fields(self) -> dict[str, Any]:
        return {"n": self.n, "labels": self.labels, "classes": self.classes, "cells": self.cells}


class ConfusionAccumulator(Accumulator[ConfusionResult]):
    """Accuracy, precision, recall, F1, MCC and the rest, for two or more classes.

    Predictions are labels, or class scores with one more axis than the truth (the highest wins,
    the first on a tie), or one score per row if `threshold` is set.

    Args:
        labels: The classes, in order. By default they are discovered and sorted.
        ignore: One or more true labels whose rows are dropped.
        threshold: A score at or above it predicts the second of `labels` (0 and 1 by default).
        class_axis: Where class scores have their class axis.
    """

    kind = "confusion"
    _takes_plain = True

    def __init__(
        self,
        labels: Iterable[Label] | None = None,
        *,
        ignore: Label | Iterable[Label] | None = None,
        threshold: float | None = None,
        class_axis: int = -1,
    ) -> None:
        self._labels = settings.declared_labels(labels)
        self._ignore = settings.ignored_labels(ignore, self._labels)
        self._first_ignored = first_ignored(self._ignore)
        self._threshold = settings.optional_threshold(threshold)
        self._class_axis = settings.axis(class_axis)
        if self._threshold is not None:
            self._labels = self._labels or (0, 1)
            if len(self._labels) != 2:
                raise ValueError(
                    f"threshold needs labels=[negative, positive], got {len(self._labels)} labels"
                )
        super().__init__(
            labels=self._labels,
            ignore=self._ignore,
            threshold=self._threshold,
            class_axis=self._class_axis,
        )

    def _reset_checks(self) -> None:
        self._codebook = Codebook(self._labels)

    def _new_counts(self) -> "_ConfusionCounts":
        return _ConfusionCounts(self._codebook, discovers=self._labels is None)

    def _plain_pair(self, truth: Array, values: Array) -> tuple[Array, Array] | None:
        known = self._codebook.own_codes
        codes = as_codes(truth, known if known < self._first_ignored else self._first_ignored)
        if codes is None:
            return None
        if self._threshold is None:
            predicted = as_codes(values, known)
        else:
            predicted = reaches(values, self._threshold) if are_scores(values) else None
        return None if predicted is None else (codes, predicted)

    @names_real_cause()
    def _prepare(self, batch: Batch) -> Rows | None:
        truth = to_label_column(batch.y_true, "y_true")
        rows = select(batch, truth, self._ignore)
        name, given = batch.predictions(self._labels, prefer_scores=self._threshold is not None)
        if self._threshold is not None:
            scores = row_scores(given, name, rows, "; threshold= takes one score per row")
            if not rows.count:
                return None
            refuse_one_hot(truth, given, self._class_axis)
            codes = self._codebook.encode(rows.take(truth), "y_true", rows, SWAPPED)
            return Rows(codes, reaches(scores, self._threshold), rows.weights, rows.keys)
        given = to_labels_or_scores(given, name)
        if given.shape != rows.shape and not same_shape(tuple(given.shape), rows.shape):
            if isinstance(given, Coded):
                rows.require_shape(name, given.shape)
            return self._prepare_class_scores(truth, given, name, rows)
        if not rows.count:
            return None
        refuse_one_hot(truth, given, self._class_axis)
        truth, predicted = rows.take(truth), rows.take(to_label_column(given, name))
        if self._labels is None and (type(truth) is Coded or type(predicted) is Coded):
            _refuse_numbers_against_text(truth, predicted, name, rows)
        codes = self._codebook.encode(truth, "y_true", rows, SWAPPED)
        predicted = self._codebook.encode(predicted, name, rows, _SCORES_AS_LABELS)
        return Rows(codes, predicted, rows.weights, rows.keys)

    def _prepare_class_scores(
        self, truth: LabelColumn, scores: Any, name: str, rows: Selection
    ) -> Rows | None:
        scores = classes_last(scores, name, rows, self._class_axis)
        if not rows.count:
            return None
        classes, truth = scores.shape[-1], rows.take(truth)
        if self._labels is not None:
            require_columns(classes, len(self._labels), "labels calls for")
            codes = self._codebook.encode(truth, "y_true", rows, SWAPPED)
            return Rows(codes, winners(scores, name, rows), rows.weights, rows.keys)
        indices = column_indices(truth, classes, rows)
        self._codebook.admit_range(classes, rows.undo)
        predicted = winners(scores, name, rows)
        if classes > self._codebook.own_codes:
            indices = self._codebook.encode(indices, "y_true", rows)
            predicted = self._codebook.encode(predicted, name, rows)
        return Rows(indices, predicted, rows.weights, rows.keys, classes)

    def _admit(self, state: ConfusionState, undo: Undo) -> None:
        self._codebook.admit_range(state.classes, undo)
        self._codebook.admit(state.labels, undo)

    def _read_state(self, fields: dict[str, Any]) -> ConfusionState:
        n, labels = read_count(fields["n"]), settings.saved_labels(fields["labels"])
        classes = read_count(fields["classes"], MAX_LABELS if n and self._labels is None else 0)
        require(not classes or classes - 1 not in labels, "its last score column is in use")
        cells = Cells.from_fields(fields["cells"], len(self._labels or labels))
        require(len(cells.keys) <= n and (len(cells.keys) or not n), "cells do not match the rows")
        in_use = len(cells.indices_in_use()) if self._labels is None else 0
        require(len(labels) == in_use, "a label is unused")
        return ConfusionState(n, labels, classes, cells)

    def _result(self, state: ConfusionState, zero_division: float) -> ConfusionResult:
        labels, cells = self._labels or state.labels, state.cells
        if state.classes:
            labels = tuple(sort_labels({*labels, *range(state.classes)}))
            cells = cells.renumbered(
                np.arange(cells.side), _places(state.labels, labels), len(labels)
            )
        return ConfusionResult(state.n, labels, cells, self._ignore, zero_division)


class _ConfusionCounts(Counts[ConfusionState]):
    """Counts by the codebook's codes, which a state replaces with places in its labels."""

    __slots__ = ("_classes", "_codebook", "_counter", "_discovers", "_n")

    direct_size = stage_size = 1 << 17  # codes are narrow, so many are cheap to hold

    def __init__(self, codebook: Codebook, *, discovers: bool) -> None:
        super().__init__()
        self._codebook = codebook
        self._discovers = discovers
        self._counter = CellCounter()
        self._n = 0
        # Score columns are classes even if they never occur.
        self._classes = 0

    def _count(self, rows: Rows) -> None:
        self._counter.add(rows.truth, rows.values, rows.weights, len(self._codebook.labels))
        self._n += len(rows.truth)
        self._classes = max(self._classes, rows.classes)

    def _merge(self, state: ConfusionState) -> None:
        cells = state.cells
        if self._discovers:
            codes = self._codebook.admit(state.labels, [])  # all known by now
            cells = cells.renumbered(np.arange(len(codes)), codes, len(self._codebook.labels))
        self._counter.absorb(cells)
        self._n += state.n
        self._classes = max(self._classes, state.classes)

    def _freeze(self) -> ConfusionState:
        cells = self._counter.cells()
        if not self._discovers or not self._n:
            return ConfusionState(self._n, (), 0, cells)
        codes = cells.indices_in_use()
        found = [self._codebook.labels[code] for code in codes.tolist()]
        labels = sort_labels(found)
        places = np.arange(len(labels)) if labels == found else _places(found, labels)
        classes, seen = self._classes, set(found) if self._classes else ()
        while classes and classes - 1 in seen:
            classes -= 1
        cells = cells.renumbered(codes, places, len(labels))
        return ConfusionState(self._n, tuple(labels), classes, cells)


def _places(labels: Sequence[Label], ordered: Sequence[Label]) -> Any:
    place = dict(zip(ordered, range(len(ordered)), strict=True))
    return np.array([place[label] for label in labels])


def _refuse_numbers_against_text(
    truth: LabelColumn, predicted: LabelColumn, name: str, rows: Selection
) -> None:
    kinds = _kind(truth), _kind(predicted)
    if kinds in (("numbers", "strings"), ("strings", "numbers")):
        reason = (
            f"y_true holds {kinds[0]} and {name} holds {kinds[1]}; "
            "convert one, or if both are classes, list them in labels="
        )
        raise rows.refusal(name, predicted, np.ones(1, bool), reason)


def _kind(column: LabelColumn) -> str:
    if not isinstance(column, Coded):
        return "numbers"
    types = set(map(type, map(as_label, column.compacted().values)))
    if column.mixed or len(types) != 1:
        return "mixed"
    return {int: "numbers", str: "strings"}.get(types.pop(), "mixed")
