"""The counts of confusion matrices and of top-k places."""

from functools import partial

import numpy as np

from streammetrics.counting.cells import Cells
from streammetrics.inputs.arrays import Array, distinct
from streammetrics.parts import State
from streammetrics.results.base import Result
from streammetrics.results.confusion import ConfusionResult, confusion_column
from streammetrics.results.multilabel import MultilabelConfusionResult, multilabel_column
from streammetrics.results.top_k import TopKResult, top_k_column
from streammetrics.results.uncertainty.counts.base import Counts, classes_to_probe, tally_of
from streammetrics.results.uncertainty.samples import Question, Samples


class PlaceCounts(Counts):
    part = "places"

    def __init__(self, result: TopKResult) -> None:
        self._n, self._k = result.n, result.k
        self.totals = result._tally.floats()
        self.classes = np.zeros(len(self.totals), np.intp)

    def samples(self, table: Array) -> Samples:
        column = partial(top_k_column, k=self._k, totals=table)
        return Samples(
            len(table), column, lambda i: TopKResult(self._n, self._k, tally_of(table[i]))
        )

    def probed(self, question: Question) -> Array:
        return np.arange(len(self.totals))

    def class_totals(self, state: State) -> Array:
        totals: Array = state[self.part].floats().reshape(len(state.rows), -1).sum(1, keepdims=True)
        return totals


class MatrixCounts(Counts):
    """A class is probed with hits, and with mistakes both ways against the largest other class."""

    part = "pairs"

    def __init__(self, result: ConfusionResult) -> None:
        self._n, self._labels = result.n, result.labels
        self._counted_labels = result._counted_labels or result.labels
        self._settings = result._ignore, result._zero_division
        if len(self._labels) == 1:  # a mistake needs another label
            self._labels += (f"not {self._labels[0]}",)
        (rows, columns, totals), side = result.cells(), len(self._labels)
        self._sizes = np.bincount(np.append(rows, columns), np.tile(totals / totals.max(), 2), side)
        own, (second, largest) = np.arange(side), self._sizes.argsort(kind="stable")[-2:]
        other = np.where(own == largest, second, largest)
        probes = np.stack([own * side + own, own * side + other, other * side + own], 1)
        self._keys = distinct(np.append(rows * side + columns, probes))
        self._probes, self.classes = self._keys.searchsorted(probes), self._keys // side
        self.totals = np.zeros(len(self._keys))
        self.totals[self._keys.searchsorted(rows * side + columns)] = totals

    def samples(self, table: Array) -> Samples:
        labels, (lines, cells) = self._labels, table.nonzero()
        keys, tally = self._keys.take(cells), tally_of(table[lines, cells])
        rows, columns = np.divmod(keys, len(labels))

        def column(name: str) -> Array | None:
            cells = lines, rows, columns, tally, len(table)
            return confusion_column(name, labels, *cells, *self._settings, declared=True)

        def result_at(line: int) -> Result:
            start, stop = lines.searchsorted([line, line + 1])
            cells = Cells(len(labels), keys[start:stop], tally.between(start, stop))
            return ConfusionResult(self._n, labels, cells, *self._settings)

        return Samples(len(table), column, result_at)

    def probed(self, question: Question) -> Array:
        return distinct(self._probes[classes_to_probe(question, self._labels, self._sizes)].ravel())

    def class_totals(self, state: State) -> Array:
        pairs, side = state[self.part], len(self._labels)
        slots, rows, _ = pairs.coordinates()
        place = {label: index for index, label in enumerate(self._counted_labels)}
        cells = slots * side + np.array([place[label] for label in pairs.labels]).take(rows)
        totals = np.bincount(cells, pairs.totals.tally.floats(), len(state.rows) * side)
        return totals.reshape(-1, side)


class LabelCounts(Counts):
    """A row is in a cell of every label, so these can be probed but not resampled."""

    part = "cells"

    def __init__(self, result: MultilabelConfusionResult) -> None:
        self._n, self._labels, self._zero_division = result.n, result.labels, result._zero_division
        self._result = result
        self.totals = result._tally.floats()
        self.classes = np.arange(len(self.totals)) // 2

    def samples(self, table: Array) -> Samples:
        n, labels, settings = self._n, self._labels, (self._zero_division, self._result._ignore)
        return Samples(
            len(table),
            lambda name: multilabel_column(name, labels, table, *settings),
            lambda i: MultilabelConfusionResult(n, labels, tally_of(table[i]), *settings),
        )

    def reach(self, question: Question, weights: Array | float) -> tuple[float, float]:
        """A samples average is a mean over rows, of which more could have a rate of 0 or 1."""
        if not question.reader.quantity.startswith("samples_"):
            return super().reach(question, weights)
        more, value = float(np.ravel(weights)[-1]), question.of(self._result)
        share = more / (more + float(self.totals[-2:].sum()))
        return share * value, share * (1 - value)

    def probed(self, question: Question) -> Array:
        sizes = self.totals[:-2].reshape(-1, 4)[:, 1:].sum(1)
        cells = 4 * classes_to_probe(question, self._labels, sizes)[:, None] + np.arange(4)
        return np.append(cells, [len(self.totals) - 2, len(self.totals) - 1]).astype(np.intp)

    def class_totals(self, state: State) -> Array:
        totals: Array = state[self.part].floats().reshape(len(state.rows), -1, 2).sum(2)
        return totals
