"""The counts of spans: for each type, those that were found, made up and missed."""

import numpy as np

from streammetrics.counting.sparse import Sparse
from streammetrics.inputs.arrays import Array
from streammetrics.parts import Pairs, State
from streammetrics.results.base import Result
from streammetrics.results.spans import NO_SPAN, SpanCounts, SpanResult
from streammetrics.results.uncertainty.counts.base import Counts, classes_to_probe, tally_of
from streammetrics.results.uncertainty.samples import Question, Samples


class TypeCounts(Counts):
    """The spans of a sequence are not independent, so these can be probed but not resampled."""

    part = "spans"

    def __init__(self, result: SpanResult) -> None:
        self._result = result
        self.totals = np.stack(result._counts.of_types[:3], 1).ravel().astype(np.float64)
        self.classes = np.arange(len(self.totals)) // 3

    def samples(self, table: Array) -> Samples:
        return Samples(len(table), lambda name: None, lambda line: self._result_of(table[line]))

    def _result_of(self, totals: Array) -> Result:
        own, side = self._result, len(self._result.labels) + 1
        keys = np.outer(np.arange(1, side), [side + 1, 1, side]).ravel()  # found, made up, missed
        cells = keys.argsort()
        cells = cells[totals.take(cells) > 0]
        spans = Sparse(keys.take(cells), tally_of(totals.take(cells)))
        counts = SpanCounts(Pairs((NO_SPAN, *own.labels), True, spans), own._counts.tokens, True)
        result = SpanResult(own.n, counts, own._zero_division)
        result._set(_ignore=own._ignore)
        return result

    def probed(self, question: Question) -> Array:
        types = classes_to_probe(question, self._result.labels, self.totals.reshape(-1, 3).sum(1))
        cells: Array = (3 * types[:, None] + np.arange(3)).ravel()
        return cells

    def class_totals(self, state: State) -> Array:
        pairs = state[self.part]
        (slots, true, predicted), side = pairs.coordinates(), len(pairs.labels)
        cells = slots * side + np.maximum(true, predicted)
        totals = np.bincount(cells, pairs.totals.tally.floats(), len(state.rows) * side)
        return totals.reshape(-1, side)[:, 1:]
