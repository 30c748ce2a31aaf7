"""The counts of histograms, in which neighbouring bins are joined to make resampling quick."""

from collections.abc import Callable
from dataclasses import replace
from functools import cache, partial
from itertools import pairwise
from typing import Any, NamedTuple

import numpy as np

from streammetrics.counting.histogram.bins import Bins
from streammetrics.counting.runs import lengths_of, offsets
from streammetrics.inputs.arrays import Array, chunks, run_starts
from streammetrics.inputs.labels.columns import Label
from streammetrics.parts import State
from streammetrics.results.base import Result
from streammetrics.results.roc import ClassROCResult, ROCResult, class_roc_column, roc_column
from streammetrics.results.roc.areas.ranking import METRICS, likely_precision
from streammetrics.results.roc.areas.segments import Segments
from streammetrics.results.roc.operating.points import OperatingPoint
from streammetrics.results.roc.quantiles import QuantileTable
from streammetrics.results.uncertainty.counts.base import Counts, classes_to_probe, tally_of
from streammetrics.results.uncertainty.samples import Question, Samples

# Into how many steps each outcome's scores are cut. Those of classes are only ever probed.
_FINE_STEPS, _USUAL_STEPS, _CLASS_STEPS = 1024, 96, 16
_CACHED_CELLS = 1 << 14


class CurveUse(NamedTuple):
    """How a metric reads a binary ROC curve."""

    jumps: bool = False  # it rests on single points, and so moves in jumps
    leans: bool = False  # it picks the best of many points, or adds up gaps, so noise biases it


class _WatchedROC(ROCResult):
    """Notes the methods that a metric calls."""

    leans = False

    def best_threshold(self, *given: Any, **named: Any) -> OperatingPoint:
        self._set(leans=True)
        return super().best_threshold(*given, **named)

    def quantiles(self, *given: Any, **named: Any) -> QuantileTable:
        self._set(table=(table := super().quantiles(*given, **named)))
        return table


def curve_use(result: Result, question: Question) -> CurveUse:
    """Reads the metric from a fresh result, whose cached attributes then show what it used."""
    if type(result) is not ROCResult or question.name in METRICS:
        return CurveUse()
    question.of(watched := _WatchedROC(result._bins))
    cached = vars(watched) | vars(getattr(watched, "table", watched))
    return CurveUse("_thresholds" in cached, watched.leans or "ks" in cached or "ece" in cached)


class ScoreCounts(Counts):
    """Each outcome is probed at the lowest and the highest score.

    With a histogram for each class, a row is in all of them, so those cannot be resampled.
    """

    part = "scores"

    def __init__(self, result: ROCResult | ClassROCResult, *, fine: bool) -> None:
        self._result, self._n, self._fine = result, result.n, fine
        self._labels: tuple[Label, ...] = ()
        if isinstance(result, ROCResult):
            bins, steps = result._bins, _FINE_STEPS if fine else _USUAL_STEPS
        else:
            bins, steps, self._labels = result._classes.bins, _CLASS_STEPS, result.labels
            self._ignore = result._ignore
        totals = bins.tally.floats().reshape(-1, 2)
        spans = pairwise(bins.starts.tolist())
        firsts = np.concatenate(
            [start + _joined_bin_starts(totals[start:stop], steps) for start, stop in spans]
        )
        high = bins.high.take(np.append(firsts[1:], len(totals)) - 1)
        starts = firsts.searchsorted(bins.starts)
        self._bins = replace(bins, starts=starts, low=bins.low.take(firsts), high=high)
        self.totals = np.add.reduceat(totals, firsts).ravel()
        histograms = np.arange(len(bins.rows)).repeat(lengths_of(starts))
        self.classes = (2 * histograms[:, None] + [0, 1]).ravel()

    def samples(self, table: Array) -> Samples:
        lines, one, labels = len(table), self._bins, self._labels

        @cache
        def bins() -> Bins:
            return replace(
                one,
                starts=offsets(np.tile(lengths_of(one.starts), lines)),
                low=np.tile(one.low, lines),
                high=np.tile(one.high, lines),
                tally=tally_of(table.ravel()),
                rows=np.tile(one.rows, lines),
                levels=np.tile(one.levels.clip(1), lines),
                reach=np.tile(one.reach, lines),
            )

        def column(name: str) -> Array | None:
            if labels:
                return class_roc_column(bins(), lines, labels, self._ignore, name)
            if name == "average_precision":
                return _by_blocks(partial(_average_precision, bins=one), table)
            if name in ("auc", "ks"):
                return _by_blocks(_auc if name == "auc" else _ks, table)
            return roc_column(bins(), name)

        def result_at(line: int) -> Result:
            own = bins().between(line * len(one.rows), (line + 1) * len(one.rows))
            return ClassROCResult(self._n, labels, own, self._ignore) if labels else ROCResult(own)

        return Samples(lines, column, result_at)

    def reach(self, question: Question, weights: Array | float) -> tuple[float, float]:
        """More rows of a class could win or lose in all of its pairs.

        A probe in the lowest or highest bin only ties with the rows there. That is too little if
        scores never tie, and for one class against one.
        """
        result = self._result
        never_ties = isinstance(result, ROCResult) and len(result._bins.low) == result.n
        if never_ties and question.name == "auc":
            share = float((weights / (weights + self.totals.reshape(-1, 2).sum(0))).max())
            (fall, rise), value = super().reach(question, weights), question.of(result)
            return max(fall, share * value), max(rise, share * (1 - value))
        if isinstance(result, ROCResult) or not (question.name or "").startswith("ovo_"):
            return super().reach(question, weights)
        support = result._classes.of_classes("support") * result._classes.averaged
        more = np.broadcast_to(weights, 2 * len(support))[1::2][support > 0]
        support, value = support[support > 0], question.of(result)
        shares = np.full(len(support), 2 / len(support))  # of the average, for each class's pairs
        if "weighted" in (question.name or ""):
            shares = (1 + (len(support) - 2) * support / support.sum()) / (len(support) - 1)
        share = float((shares * more / (more + support)).max())
        return share * value, share * (1 - value)

    def probed(self, question: Question) -> Array:
        starts, positives = self._bins.starts, self.totals[1::2]
        chosen = [0]
        if self._labels:
            sizes = Segments(starts).sum(positives)
            chosen = classes_to_probe(question, self._labels, sizes).tolist()
        cells = []
        for start, stop in zip(starts[chosen], starts[1:][chosen], strict=True):
            top = stop - 1
            if not (self._fine or question.reader.quantity.endswith("auc")):
                # For average precision, negatives above every positive would outweigh the
                # sampling error of a large sample. So they go among the positives.
                running = positives[start:stop].cumsum()
                top = min(start + running.searchsorted(running[-1] / 2, "right"), top)
            cells += [2 * start, 2 * start + 1, 2 * top, 2 * stop - 1]
        return np.array(cells, np.intp)

    def class_totals(self, state: State) -> Array:
        bins = state[self.part].bins
        totals, histograms = bins.tally.floats(), Segments(bins.starts)
        outcomes = [histograms.sum(totals[::2]), histograms.sum(totals[1::2])]
        return np.stack(outcomes, 1).reshape(len(state.rows), -1)


@np.errstate(all="ignore")
def _by_blocks(metric: Callable[[Array, Array], Array], table: Array) -> Array:
    """A metric of each line, from the negatives and the positives of its bins, highest first.

    Lines share their bins and need no exact totals, so this is far quicker than `roc_column`.
    """
    blocks = (table[x] for x in chunks(len(table), max(_CACHED_CELLS // table.shape[1], 1)))
    return np.concatenate([metric(x[:, -2::-2].copy(), x[:, ::-2].copy()) for x in blocks])


def _shares(totals: Array) -> Array:
    shares: Array = totals / totals.sum(1, keepdims=True)
    return shares


def _auc(negatives: Array, positives: Array) -> Array:
    negatives = _shares(negatives)
    lost: Array = (_shares(positives) * (negatives.cumsum(1) - negatives / 2)).sum(1)
    return (1 - lost).clip(0, 1)


def _ks(negatives: Array, positives: Array) -> Array:
    gaps: Array = abs((_shares(positives) - _shares(negatives)).cumsum(1)).max(1)
    return gaps


def _average_precision(negatives: Array, positives: Array, bins: Bins) -> Array:
    weights, tp = negatives + positives, positives.cumsum(1)
    whole = weights.cumsum(1)
    precision = tp / whole
    if (is_mixed := (bins.low != bins.high)[::-1]).any():
        padded = np.full((len(weights), len(is_mixed) + 2), np.inf)
        padded[:, 1:-1] = weights
        likely = likely_precision(
            precision,
            positives / whole,
            negatives / whole,
            1 - precision - negatives / whole,
            one_row=whole[:, -1:] / whole / float(bins.rows[0]),
            contrast=np.minimum(padded[:, :-2], padded[:, 2:]) / weights,
        )
        precision = np.where(is_mixed, likely, precision)
    mean: Array = np.where(positives == 0, 0, precision * positives).sum(1) / tp[:, -1]
    return mean


def _joined_bin_starts(totals: Array, steps: int) -> Array:
    """Where the joined bins start. On an arcsine scale, each step is as wide in standard errors."""
    if len(totals) <= 2 * steps:
        return np.arange(len(totals))
    running = totals.cumsum(0)
    shares = (running - totals / 2) / np.where(running[-1] > 0, running[-1], 1)
    angles = np.arcsin(np.sqrt(np.maximum.accumulate(shares).clip(0, 1)))
    return np.flatnonzero(run_starts((angles * (2 * steps / np.pi)).astype(np.intp).sum(1)))
