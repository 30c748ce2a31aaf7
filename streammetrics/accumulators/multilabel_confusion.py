"""MultilabelConfusionAccumulator: a two-by-two table for each label."""

from collections.abc import Iterable, Mapping
from typing import Any

import numpy as np

from streammetrics.accumulators.base import Accumulator
from streammetrics.accumulators.support.call_forms import TakesPredictions
from streammetrics.counting.tally import Tally
from streammetrics.inputs import settings
from streammetrics.inputs.arrays import Array
from streammetrics.inputs.arrays.ops import beside, ops, pass_length
from streammetrics.inputs.batch import Batch
from streammetrics.inputs.labels.classes import Classes, class_labels, most_columns
from streammetrics.inputs.labels.columns import Label
from streammetrics.inputs.look_alikes import names_real_cause
from streammetrics.inputs.rows import Rows
from streammetrics.inputs.scores.checks import reaches
from streammetrics.inputs.scores.multilabel import IGNORED, LabelTable
from streammetrics.parts import Marks, Part, State, Totals, row_fractions
from streammetrics.results.multilabel import MultilabelConfusionResult, multilabel_column
from streammetrics.results.multilabel.samples_average import samples_rate, samples_rate_of
from streammetrics.state_format import require


class MultilabelConfusionAccumulator(TakesPredictions, Accumulator[MultilabelConfusionResult]):
    """Precision, recall, F1 and the other rates for each label, where a row may have several.

    Pass `update` truth and predictions of 0 and 1, both shaped (rows, labels). `compute` gives a
    `MultilabelConfusionResult`.

    Args:
        labels: The name of each column. By default they are 0..L-1.
        threshold: If set, predictions are scores, and positive at or above it. It is one number,
            or one for each label: a sequence in the order of the columns, or a mapping by label,
            such as `best_thresholds()` of a `MultilabelROCAccumulator`'s result.
        ignore: One or more marks in the truth, such as -1, for entries to leave out.
        class_axis: Where truth and predictions have their label axis, such as 1 for
            (N, labels, H, W).

    Raises:
        ValueError: A setting is invalid, such as thresholds that do not match `labels`.

    Examples:
        >>> import streammetrics as sm
        >>> tags = sm.MultilabelConfusionAccumulator(["news", "sport"], threshold=0.5)
        >>> result = tags.update([[1, 0], [1, 1]], [[0.9, 0.2], [0.3, 0.8]]).compute()
        >>> result["news"].recall, result.subset_accuracy
        (0.5, 0.5)
    """

    kind = "multilabel_confusion"
    works_on_device = True

    def __init__(
        self,
        labels: Iterable[Label] | None = None,
        *,
        threshold: float | Iterable[float] | Mapping[Any, float] | None = None,
        ignore: Label | Iterable[Label] | None = None,
        class_axis: int = -1,
    ) -> None:
        self._labels = settings.declared_labels(labels)
        self._threshold = settings.label_thresholds(threshold, self._labels)
        self._ignore = settings.ignored_labels(ignore)
        self._class_axis = settings.axis(class_axis)
        super().__init__(
            labels=self._labels,
            threshold=self._threshold,
            ignore=self._ignore,
            class_axis=self._class_axis,
        )

    def start(self) -> Mapping[str, Part]:
        return {
            "cells": Totals(size=0),
            "samples": Totals(size=0),
            "lacks": Marks(),
            "columns": Marks(),
        }

    @names_real_cause(multilabel=True)
    def check(self, batch: Batch) -> Rows | None:
        table = LabelTable(batch, batch.memory, self._ignore, self._class_axis)
        name, given = batch.predictions(table.names, prefer_scores=self._threshold is not None)
        if self._threshold is None:
            return table.with_values(table.predictions(name))
        scores = table.scores(given, name)
        if not table.selection.is_empty:
            self._require_threshold_for_each(table.width)
        return table.with_values(self._predictions(scores) if table.selection.count else scores)

    def _require_threshold_for_each(self, columns: int) -> None:
        if isinstance(self._threshold, tuple) and len(self._threshold) != columns:
            raise ValueError(
                f"got {columns:,} label columns, but threshold has {len(self._threshold):,} values"
            )

    def _predictions(self, scores: Array) -> Array:
        if isinstance(self._threshold, float):
            return reaches(scores, self._threshold)
        # Against a float64 array, narrower scores are widened, on a device too.
        return scores >= beside(np.array(self._threshold), scores)

    def count(self, rows: Rows, state: Mapping[str, Any]) -> None:
        xp, totals, labels = ops(rows["truth"]), state["cells"], rows["truth"].shape[1]
        totals.size = _size(labels)
        state["columns"].add(rows, *rows["columns"])
        of_rows, of_labels = [], []
        is_plain = xp is np and rows.slots is None and rows.weights is None
        for part in rows.chunks(
            max((8 if is_plain else 2) * pass_length(rows["truth"]) // labels, 16)
        ):
            truth, predicted = part["truth"], part["values"].view(xp.int8)
            counted = truth != IGNORED
            is_whole = bool(counted.all())
            true, chosen = (
                (truth, predicted) if is_whole else (truth * counted, predicted * counted)
            )
            tables = true & chosen, true, chosen
            of_rows.append([_row_sums(bits) for bits in tables])
            if is_plain:  # sums down the columns are far quicker than a scatter of the entries
                every = np.full(labels, part.count) if is_whole else _column_sums(counted)
                of_labels.append([*map(_column_sums, tables), every])
                continue
            cells = (truth * 2 + predicted) + xp.arange(0, 4 * labels, 4)
            entries = part.repeated(labels, cells=cells.ravel())
            entries = entries if is_whole else entries.take(xp.flatnonzero(counted))
            totals.add(entries, cells=entries["cells"])
        if is_plain:
            tp, true, chosen, every = np.array(of_labels, np.float64).sum(0)
            counts = np.stack([every - true - chosen + tp, chosen - tp, true - tp, tp], 1).ravel()
            totals.add(Rows(len(counts), {}, counts), cells=np.arange(len(counts)))
        tp, true, chosen = (xp.concatenate(sums) for sums in zip(*of_rows, strict=True))
        totals.add(rows, cells=(true + chosen != 2 * tp) + 4 * labels)
        row_fractions.add(state["samples"], rows, labels, tp, true, chosen)

    def result(self, state: State, zero_division: float) -> MultilabelConfusionResult:
        labels = class_labels(self._labels, state["columns"])
        tally = state["cells"].tally() if state.n else Tally(_size(len(labels)))
        fractions = None if "samples" in state["lacks"] else state["samples"]
        tally = tally.with_fractional(state.fractional)
        return MultilabelConfusionResult(state.n, labels, tally, zero_division, (), fractions)

    def column(self, state: State, metric: str, zero_division: float) -> Array | None:
        labels = class_labels(self._labels, state["columns"])
        if rate := samples_rate_of(metric):
            cells, lacking = state["cells"].tally(), state["lacks"].marked.get("samples", False)
            values = samples_rate(rate, len(labels), state["samples"], cells, zero_division)
            return np.where(lacking, np.nan, values)
        totals = state["cells"].floats().reshape(len(state.rows), -1)
        return multilabel_column(metric, labels, totals, zero_division)

    def memory(self) -> Classes:
        return Classes(self._labels)

    def admit(self, state: State, memory: Classes) -> None:
        memory.admit_state(state["columns"], state.rows)
        self._require_threshold_for_each(most_columns(state["columns"]))
        labels = most_columns(state["columns"])
        sizes = state["cells"].size, state["samples"].size
        fits = labels and sizes == (_size(labels), row_fractions.size(labels))
        require(fits, "its labels do not match its totals")


def _row_sums(bits: Array) -> Array:
    """For a table of 0 and 1, as int64."""
    xp = ops(bits)
    if xp is np and bits.shape[1] < 128:  # several times as fast as `sum` on short rows
        sums: Array = np.einsum("ij->i", bits)
    else:
        sums = bits.sum(1, dtype=xp.int32)
    wide: Array = xp.astype(sums, xp.int64)
    return wide


def _column_sums(bits: Array) -> Array:
    """For a table of 0 and 1. Most rows are added as long lines of bytes, 127 to a sum."""
    whole = len(bits) // 127 * 127
    folded = bits[:whole].reshape(127, -1).view(np.int8).sum(0, np.int8).reshape(-1, bits.shape[1])
    sums: Array = folded.sum(0) + bits[whole:].sum(0)
    return sums


def _size(labels: int) -> int:
    """The tn, fp, fn and tp of each label, then the rows that are all right and the others."""
    return 4 * labels + 2
