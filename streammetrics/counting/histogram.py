"""One histogram that takes rows and bins."""

import numpy as np

from streammetrics.counting.bins import Bins
from streammetrics.counting.cuts import Limits
from streammetrics.inputs.arrays import Array, chunks


class Histogram:
    def __init__(self, max_bins: int, focus: tuple[float, ...] = ()) -> None:
        self._max_bins = max_bins
        self._bins = Bins.empty(1, focus)

    def _limits(self, levels: Array) -> Limits:
        max_bins = np.array([self._max_bins])
        return Limits(max_bins, levels, max_bins // 256, self._bins.focus)

    def add(self, scores: Array, positive: Array, weights: Array | None, *, copy: bool) -> None:
        for part in chunks(len(scores), 1 << 21):
            limits = self._limits(self._bins.levels)
            if weights is None:
                self.absorb(Bins.of_table(scores[None, part], positive[None, part], limits))
            else:
                self.absorb(Bins.of_rows(None, scores[part], positive[part], weights[part], limits))

    def absorb(self, bins: Bins) -> None:
        parts = [(part, np.zeros(1, np.intp)) for part in (self._bins, bins)]
        self._bins = Bins.sum(parts, self._limits(np.maximum(self._bins.levels, bins.levels)))

    def bins(self) -> Bins:
        return self._bins
