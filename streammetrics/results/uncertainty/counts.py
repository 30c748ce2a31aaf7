"""The results that are a function of counts alone, where each row is in one cell.

Given other counts they give other results, which serves to resample rows and to add a few.
"""

from abc import ABC, abstractmethod
from dataclasses import replace
from functools import partial

import numpy as np

from streammetrics.counting.cells import Cells
from streammetrics.counting.histogram.bins import Bins
from streammetrics.counting.runs import offsets
from streammetrics.counting.tally import Tally
from streammetrics.inputs.arrays import Array, chunks, run_starts
from streammetrics.parts import State
from streammetrics.results.base import Result
from streammetrics.results.confusion import ConfusionResult, confusion_column
from streammetrics.results.roc import ROCResult, roc_column
from streammetrics.results.roc.ranking import METRICS
from streammetrics.results.roc.segments import Segments
from streammetrics.results.top_k import TopKResult, top_k_column
from streammetrics.results.uncertainty.samples import CELLS_AT_A_TIME, Question, Samples

# Into how many steps each outcome's scores are cut: for sums over all scores, and for the rest.
_COARSE_STEPS, _FINE_STEPS = 96, 1024
_MOST_PROBED_CLASSES = 1000


class Counts(ABC):
    totals: Array  # of each cell, as floats
    classes: Array  # the true class of each cell's rows

    @abstractmethod
    def probed(self, name: str | None) -> Array:
        """The cells in which a few more rows could move a metric the most."""

    @abstractmethod
    def samples(self, table: Array) -> Samples:
        """A result for each line of a table of totals."""

    @abstractmethod
    def class_totals(self, state: State) -> Array:
        """The weight of each true class, with a line for each slot of a state of this kind."""

    def reach(self, question: Question, rows: Array | float) -> tuple[float, float]:
        """How far the metric could fall, and rise, with that much more weight of any one class.

        A sample may simply have missed a few such rows, which resampling it cannot show.
        """
        cells = np.append(0, self.probed(question.name))
        amounts = rows.take(self.classes.take(cells)) if isinstance(rows, np.ndarray) else rows
        amounts = np.where(np.arange(len(cells)) > 0, amounts, 0)  # the first is for reference

        def block(part: slice) -> Samples:
            table = np.tile(self.totals, (len(cells[part]), 1))
            table[np.arange(len(table)), cells[part]] += amounts[part]
            return self.samples(table)

        values = question.of_all(map(block, chunks(len(cells), self.lines_at_a_time)))
        if not np.isfinite(values[0]):
            return 0.0, 0.0
        return float(values[0] - np.nanmin(values)), float(np.nanmax(values) - values[0])

    @property
    def lines_at_a_time(self) -> int:
        return max(CELLS_AT_A_TIME // len(self.totals), 1)


def is_smooth(result: Result, name: str | None) -> bool:
    """Whether a metric is sure to need no fine bins."""
    return not isinstance(result, ROCResult) or name in METRICS


def counts_of(result: Result, *, smooth: bool) -> Counts | None:
    """For a result with rows. A subclass may have metrics that its parent cannot give."""
    if type(result) is ROCResult:
        return _ScoreCounts(result._bins, _COARSE_STEPS if smooth else _FINE_STEPS)
    if type(result) is ConfusionResult:
        return _MatrixCounts(result)
    return _PlaceCounts(result) if type(result) is TopKResult else None


def _tally(totals: Array) -> Tally:
    tally = Tally(len(totals))
    tally.add(np.arange(len(totals)), totals)
    return tally.carried()


class _PlaceCounts(Counts):
    def __init__(self, result: TopKResult) -> None:
        self._result = result
        self.totals = result._tally.floats()
        self.classes = np.zeros(len(self.totals), np.intp)

    def probed(self, name: str | None) -> Array:
        return np.arange(len(self.totals))

    def samples(self, table: Array) -> Samples:
        n, k = self._result.n, self._result.k
        column = partial(top_k_column, k=k, totals=table)
        return Samples(len(table), column, lambda line: TopKResult(n, k, _tally(table[line])))

    def class_totals(self, state: State) -> Array:
        totals: Array = state["places"].floats().reshape(len(state.rows), -1).sum(1, keepdims=True)
        return totals


class _MatrixCounts(Counts):
    """Each class is probed with hits, and with mistakes both ways against the largest other."""

    def __init__(self, result: ConfusionResult) -> None:
        self._result, self._labels = result, result.labels
        if len(self._labels) == 1:  # a mistake needs another label
            self._labels += (f"not {self._labels[0]}",)
        rows, columns, totals = result.cells()
        side = len(self._labels)
        sizes = np.bincount(np.append(rows, columns), np.tile(totals / totals.max(), 2), side)
        by_size = sizes.argsort(kind="stable")
        own = by_size[sizes.take(by_size) > 0][:_MOST_PROBED_CLASSES]
        other = np.where(own == by_size[-1], by_size[-2], by_size[-1])
        probed = np.concatenate([own * side + own, own * side + other, other * side + own])
        self._keys = np.union1d(rows * side + columns, probed)
        self.totals = np.zeros(len(self._keys))
        self.totals[self._keys.searchsorted(rows * side + columns)] = totals
        self.classes, self._probed = self._keys // side, self._keys.searchsorted(np.unique(probed))

    def probed(self, name: str | None) -> Array:
        return self._probed

    def samples(self, table: Array) -> Samples:
        result, labels, (lines, cells) = self._result, self._labels, table.nonzero()
        keys, tally = self._keys.take(cells), _tally(table[lines, cells])
        starts = lines.searchsorted(np.arange(len(table) + 1))
        coordinates, settings = (
            np.divmod(keys, len(labels)),
            (result._ignore, result._zero_division),
        )

        def column(name: str) -> Array | None:
            cells = lines, *coordinates, tally, len(table)
            return confusion_column(name, labels, *cells, *settings, declared=True)

        def result_at(line: int) -> Result:
            start, stop = starts[line : line + 2]
            cells = Cells(len(labels), keys[start:stop], tally.between(start, stop))
            return ConfusionResult(result.n, labels, cells, *settings)

        return Samples(len(table), column, result_at)

    def class_totals(self, state: State) -> Array:
        pairs, side = state["pairs"], len(self._labels)
        slots, rows, _ = pairs.coordinates()
        place = dict(zip(self._labels, range(side), strict=True))
        cells = slots * side + np.array([place[label] for label in pairs.labels]).take(rows)
        totals = np.bincount(cells, pairs.totals.tally.floats(), len(state.rows) * side)
        return totals.reshape(-1, side)


class _ScoreCounts(Counts):
    """Neighbouring bins are joined. Each outcome is probed at the lowest and the highest score."""

    def __init__(self, bins: Bins, steps: int) -> None:
        totals = bins.tally.floats().reshape(-1, 2)
        firsts = np.arange(len(totals)) if len(totals) <= 2 * steps else _firsts(totals, steps)
        self._bins = bins
        self._low = bins.low.take(firsts)
        self._high = bins.high.take(np.append(firsts[1:], len(totals)) - 1)
        self.totals = np.add.reduceat(totals, firsts).ravel()
        self.classes = np.arange(len(self.totals)) % 2

    def probed(self, name: str | None) -> Array:
        top = len(self._low) - 1
        if name == "average_precision":
            # Negatives above every positive would outweigh the sampling error of any real sample.
            positives = self.totals[1::2].cumsum()
            top = int(positives.searchsorted(positives[-1] / 2))
        return np.array([0, 1, 2 * top, len(self.totals) - 1])

    def samples(self, table: Array) -> Samples:
        lines, one = len(table), self._bins
        bins = replace(
            one,
            starts=offsets(np.full(lines, len(self._low))),
            low=np.tile(self._low, lines),
            high=np.tile(self._high, lines),
            tally=_tally(table.ravel()),
            rows=one.rows.repeat(lines),
            levels=one.levels.clip(1).repeat(lines),
            reach=one.reach.repeat(lines),
        )
        column = partial(roc_column, bins)
        return Samples(lines, column, lambda line: ROCResult(bins.between(line, line + 1)))

    def class_totals(self, state: State) -> Array:
        bins = state["scores"].bins
        totals, histograms = bins.tally.floats(), Segments(bins.starts)
        return np.stack([histograms.sum(totals[::2]), histograms.sum(totals[1::2])], 1)


def _firsts(totals: Array, steps: int) -> Array:
    """Where the joined bins start. On an arcsine scale, each step is as wide in standard errors."""
    running = totals.cumsum(0)
    shares = (running - totals / 2) / np.where(running[-1] > 0, running[-1], 1)
    angles = np.arcsin(np.sqrt(np.maximum.accumulate(shares).clip(0, 1)))
    return np.flatnonzero(run_starts((angles * (2 * steps / np.pi)).astype(np.intp).sum(1)))
