"""Each class ranked against each other one, from the histograms of a `ClassHistograms`."""

from functools import partial

import numpy as np

from streammetrics.counting.histogram.bins import Bins
from streammetrics.counting.runs import blocks, lengths_of, offsets
from streammetrics.counting.threads import side_by_side
from streammetrics.inputs.arrays import Array
from streammetrics.parts import Histograms, Layout
from streammetrics.parts.histograms import MAX_BINS
from streammetrics.results.caching import cached_property
from streammetrics.results.roc.areas.ranking import Ranking
from streammetrics.results.roc.areas.segments import Segments

_BINS_AT_A_TIME = 1 << 17
_OF_EXACT_BINS = ("auc", "auc_bounds")
_OF_SHARED_BINS = (*_OF_EXACT_BINS, "crowded", "crowded_ranges", "bins_needed")


class _AUCRanking(Ranking):
    """Pairs have no average precision, so no bin is crowded on its account."""

    def _blurs_precision(self) -> Array:
        return np.zeros(1, bool)


class PairRanking:
    """The ordered pairs of the first slot, then of the second, and so on.

    In a pair, the scores of class `first` rank its own rows against those of class `second`.
    """

    def __init__(self, by_class: Bins, slots: int, classes: int) -> None:
        self._by_class = by_class if len(by_class.rows) else Bins.empty(slots * classes**2)
        self._classes = classes
        self.exact = by_class.exact
        first, second = np.nonzero(~np.eye(classes, dtype=bool))
        self.slots = Segments(np.arange(slots + 1) * len(first))
        # As indices into the classes of all slots.
        starts = np.arange(slots)[:, None] * classes
        self.first, self.second = (starts + first).ravel(), (starts + second).ravel()

    def _histograms(self, first: Array, second: Array) -> tuple[Array, Array]:
        """Those of the positives, and those of the negatives."""
        column = first % self._classes
        return first * self._classes + column, second * self._classes + column

    def bins(self, first: Array, second: Array) -> Bins:
        """A histogram for each of these pairs, no coarser than its two parts are."""
        start = Histograms(MAX_BINS, self._by_class.focus)
        draft, pairs = start.draft(Layout.apart(len(first))), np.arange(len(first))
        for histograms in self._histograms(first, second):
            draft.absorb(Histograms(width=1, bins=self._by_class.take(histograms)), pairs)
        return draft.finish().bins

    def of_pairs(self, name: str) -> Array:
        """An attribute of `Ranking` that concerns the AUC, for every pair."""
        return self._attributes[name]

    @cached_property
    def _attributes(self) -> dict[str, Array]:
        """All in one pass, since the pairs' bins are too large to keep."""
        sizes = lengths_of(self._by_class.starts)
        starts = offsets(np.add(*map(sizes.take, self._histograms(self.first, self.second))))
        spans = list(blocks(starts, _BINS_AT_A_TIME)) or [(0, 0)]
        names = _OF_EXACT_BINS if self.exact else _OF_SHARED_BINS
        tasks = (partial(self._of_block, slice(*span), names) for span in spans)
        found = zip(*side_by_side(tasks, int(starts[-1]) * (len(spans) > 1)), strict=True)
        return {name: np.concatenate(x, axis=-1) for name, x in zip(names, found, strict=True)}

    def _of_block(self, pairs: slice, names: tuple[str, ...]) -> list[Array]:
        first, second = self.first[pairs], self.second[pairs]
        ranking = _AUCRanking(self.bins(first, second) if len(first) else Bins.empty(0))
        return [getattr(ranking, name) for name in names]
