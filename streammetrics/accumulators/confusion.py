"""ConfusionAccumulator: how often each true label met each predicted one."""

from collections.abc import Iterable, Mapping
from typing import Any

import numpy as np

from streammetrics.accumulators.base import Accumulator
from streammetrics.accumulators.support.call_forms import TakesPredictions
from streammetrics.accumulators.support.running_matrix import RunningMatrix
from streammetrics.engine.running import Running
from streammetrics.engine.screen import Screen
from streammetrics.inputs import settings
from streammetrics.inputs.arrays import Array
from streammetrics.inputs.batch import Batch
from streammetrics.inputs.labels.binary import SWAPPED
from streammetrics.inputs.labels.classes import Classes, most_columns
from streammetrics.inputs.labels.columns import (
    Coded,
    Label,
    LabelColumn,
    as_label,
    index_labels,
    sort_labels,
    to_coded_or_array,
    to_label_column,
)
from streammetrics.inputs.look_alikes import names_real_cause, refuse_one_hot
from streammetrics.inputs.rows import Rows
from streammetrics.inputs.scores.checks import reaches, row_scores
from streammetrics.inputs.scores.class_scores import ClassScores, stays_on_device
from streammetrics.inputs.selection import Selection, first_ignored, same_shape
from streammetrics.parts import Marks, Pairs, Part, State
from streammetrics.results import ConfusionResult
from streammetrics.results.confusion import confusion_column

_SCORES_AS_LABELS = (
    "; for one score per row set threshold=, or pass labels, or class scores with one more axis"
)


class ConfusionAccumulator(TakesPredictions, Accumulator[ConfusionResult]):
    """Accuracy, precision, recall, F1, MCC and the confusion matrix, for two or more classes.

    Pass `update` predicted labels, or class scores with one more axis than the truth, or one score
    for each row if `threshold` is set. Of class scores the highest wins, and the first on a tie.
    `compute` gives a `ConfusionResult`.

    Args:
        labels: The classes, in order. By default they are discovered and sorted.
        ignore: One or more true labels whose rows are dropped.
        threshold: A score at or above it predicts the second of `labels` (0 and 1 by default).
        class_axis: Where class scores have their class axis.

    Raises:
        ValueError: A setting is invalid, such as a `threshold` with more than two `labels`.

    Examples:
        >>> import streammetrics as sm
        >>> confusion = sm.ConfusionAccumulator()
        >>> confusion = confusion.update(["cat", "dog"], ["cat", "cat"])
        >>> result = confusion.update(["dog", "cat"], ["dog", "cat"]).compute()
        >>> result.accuracy, result["dog"].recall
        (0.75, 0.5)
    """

    kind = "confusion"
    works_on_device = True

    def __init__(
        self,
        labels: Iterable[Label] | None = None,
        *,
        ignore: Label | Iterable[Label] | None = None,
        threshold: float | None = None,
        class_axis: int = -1,
    ) -> None:
        self._labels = settings.declared_labels(labels)
        self._threshold = settings.optional_threshold(threshold)
        self._class_axis = settings.axis(class_axis)
        if self._threshold is not None:
            self._labels = self._labels or (0, 1)
            if len(self._labels) != 2:
                raise ValueError(
                    f"threshold needs labels=[negative, positive], got {len(self._labels)} labels"
                )
        self._ignore = settings.ignored_labels(ignore, self._labels)
        self._first_ignored = first_ignored(self._ignore)
        super().__init__(
            labels=self._labels,
            ignore=self._ignore,
            threshold=self._threshold,
            class_axis=self._class_axis,
        )

    def start(self) -> Mapping[str, Part]:
        return {"pairs": Pairs(self._labels or (), self._labels is not None), "columns": Marks()}

    @names_real_cause()
    def check(self, batch: Batch) -> Rows | None:
        truth, selection = batch.labels("y_true"), batch.select("y_true", self._ignore)
        name, given = batch.predictions(self._labels, prefer_scores=self._threshold is not None)
        codebook = batch.memory.codebook
        if self._threshold is not None:
            scores = row_scores(given, name, selection, "; threshold= takes one score per row")
            if not selection.count:
                return None
            refuse_one_hot(batch, given, self._class_axis)
            codes = codebook.encode(selection.take(truth), "y_true", selection, SWAPPED)
            predicted = reaches(scores, self._threshold)
            return selection.keep(truth=codes, predicted=predicted, codebook=codebook)
        column = given if stays_on_device(given) else to_coded_or_array(given, name)
        if column.shape != selection.shape and not same_shape(tuple(column.shape), selection.shape):
            if isinstance(column, Coded):
                selection.require_shape(name, column.shape)
            table = ClassScores(batch, name, column, selection, batch.memory, self._class_axis)
            return self._check_class_scores(table, batch.memory, name, selection)
        if not selection.count:
            return None
        refuse_one_hot(batch, column, self._class_axis)
        truth, labels = selection.take(truth), selection.take(to_label_column(column, name))
        if self._labels is None and (type(truth) is Coded or type(labels) is Coded):
            _refuse_numbers_against_text(truth, labels, name, selection)
        codes = codebook.encode(truth, "y_true", selection, SWAPPED)
        predicted = codebook.encode(labels, name, selection, _SCORES_AS_LABELS)
        return selection.keep(truth=codes, predicted=predicted, codebook=codebook)

    def _check_class_scores(
        self, scores: ClassScores, classes: Classes, name: str, selection: Selection
    ) -> Rows:
        truth, predicted, codebook = scores.truth(), scores.winners(), classes.codebook
        if self._labels is not None or not selection.count:
            return selection.keep(truth=truth, predicted=predicted, codebook=codebook)
        codebook.admit_range(scores.count)
        if scores.count > codebook.own_codes:
            truth = codebook.encode(truth, "y_true", selection)
            predicted = codebook.encode(predicted, name, selection)
        return selection.keep(
            truth=truth, predicted=predicted, codebook=codebook, columns=scores.marks
        )

    def count(self, rows: Rows, state: Mapping[str, Any]) -> None:
        state["pairs"].add(rows, rows["truth"], rows["predicted"], rows["codebook"])
        if "columns" in rows:
            state["columns"].add(rows, *rows["columns"])

    def result(self, state: State, zero_division: float) -> ConfusionResult:
        return self._matrix(state).result(zero_division)

    def running(self, state: State) -> Running:
        return self._matrix(state)

    def _matrix(self, state: State) -> RunningMatrix:
        labels, cells = state["pairs"].labels, state["pairs"].cells(state.fractional)
        columns = most_columns(state["columns"])  # they are classes even if they never occur
        if columns and labels[:columns] != index_labels(columns):
            found, labels = labels, index_labels(columns)
            if all(type(end) is int and 0 <= end < columns for end in (found[0], found[-1])):
                places = np.fromiter(found, np.int64, len(found))
            else:
                labels = tuple(sort_labels({*found, *labels}))
                place = dict(zip(labels, range(len(labels)), strict=True))
                places = np.array([place[label] for label in found])
            cells = cells.spread(places, len(labels))
        cells.tally.require_finite()
        return RunningMatrix(state.n, labels, cells, self._ignore)

    def column(self, state: State, metric: str, zero_division: float) -> Array | None:
        pairs: Pairs = state["pairs"]
        declared = pairs.declared or most_columns(state["columns"]) > 0
        cells = *pairs.coordinates(), pairs.totals.tally, len(state.rows)
        return confusion_column(
            metric, pairs.labels, *cells, self._ignore, zero_division, declared=declared
        )

    def memory(self) -> Classes:
        return Classes(self._labels, fixed_count=False)

    def admit(self, state: State, memory: Classes) -> None:
        memory.admit(state["columns"])
        if self._labels is None:
            memory.codebook.admit_range(most_columns(state["columns"]))
            memory.codebook.admit(state["pairs"].labels)

    def screen(self, memory: Classes) -> Screen:
        lowest, known = memory.codebook.known_run()
        truth = min(known, self._first_ignored)
        if self._threshold is not None:
            return Screen(truth, scores=True, lowest_label=lowest)
        _, columns = memory.screen_limits(self._ignore, self._class_axis)
        if self._labels is None and columns > memory.codebook.own_codes:
            # A new class may clash with a label.
            columns = 0
        return Screen(truth, labels=known, columns=columns, lowest_label=lowest)


def _refuse_numbers_against_text(
    truth: LabelColumn, predicted: LabelColumn, name: str, selection: Selection
) -> None:
    kinds = _kind(truth), _kind(predicted)
    if kinds in (("numbers", "strings"), ("strings", "numbers")):
        reason = (
            f"y_true holds {kinds[0]} and {name} holds {kinds[1]}; "
            "convert one, or if both are classes, list them in labels="
        )
        raise selection.refusal(name, predicted, np.ones(1, bool), reason)


def _kind(column: LabelColumn) -> str:
    if not isinstance(column, Coded):
        return "numbers"
    types = set(map(type, map(as_label, column.compacted().values)))
    if column.mixed or len(types) != 1:
        return "mixed"
    return {int: "numbers", str: "strings"}.get(types.pop(), "mixed")
