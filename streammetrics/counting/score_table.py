"""A direct-indexed table of score bins, which counts long streams without sorting them."""

import numpy as np

from streammetrics.counting.bins import Bins, paired
from streammetrics.counting.levels import MANTISSA_BITS, fold, spare_bits, widened
from streammetrics.counting.tally import Tally
from streammetrics.inputs.arrays import Array, distinct, smallest

_PAGE_BITS = 9
_PAGE = 1 << _PAGE_BITS
_DIRECTORY = 1 << 17  # pages in reach, on each side of the fold
_SLOTS_PER_BIN = 6


class ScoreTable:
    """One slot per bin of a level, in pages that are handed out as scores first reach them."""

    def __init__(self, bins: Bins, max_bins: int) -> None:
        """An empty table at the level of `bins`, within reach of their scores."""
        self._level = bins.level
        self._shift = min(spare_bits(bins.level), MANTISSA_BITS)
        pages = fold(bins.low)[0] >> (self._shift + _PAGE_BITS)
        middle = (int(pages.min()) + int(pages.max())) // 2
        self._first_page = middle - _DIRECTORY // 2
        # Each page's first slot. Slot 0 means that it has none, and both ends stay that way.
        self._directory = np.zeros(2 * _DIRECTORY, np.intp)
        self._used = _PAGE
        # Cells 2i and 2i + 1 are slot i's lowest and highest score, and its two totals.
        self._edges = np.empty(2 * _SLOTS_PER_BIN * max_bins)
        self._low, self._high = self._edges[::2], self._edges[1::2]
        self._tally = Tally(len(self._edges))
        self._n = 0

    def add(self, scores: Array, positive: Array, weights: Array | None) -> bool:
        """Count the rows; or, if the table has no room for them, count none and return False."""
        scores = widened(scores)
        keys, sides = fold(scores)
        keys >>= self._shift
        entries = keys >> _PAGE_BITS
        entries -= self._first_page
        entries += entries
        entries += sides
        slots = self._directory.take(entries, mode="clip")
        if not smallest(slots):
            if not self._open_pages(distinct(entries[slots == 0])):
                return False
            slots = self._directory.take(entries)
        keys &= _PAGE - 1
        slots += keys
        slots += slots
        np.minimum.at(self._edges, slots, scores)
        np.maximum.at(self._edges[1:], slots, scores)
        slots += positive
        self._tally.add(slots, weights)
        self._n += len(scores)
        return True

    def _open_pages(self, entries: Array) -> bool:
        end = self._used + len(entries) * _PAGE
        if end > len(self._low) or entries[0] <= 0 or entries[-1] >= len(self._directory) - 1:
            return False
        self._directory[entries] = np.arange(self._used, end, _PAGE)
        self._low[self._used : end] = np.inf
        self._high[self._used : end] = -np.inf
        self._used = end
        return True

    def bins(self) -> Bins:
        """The occupied slots, as a part for `Bins.sum`."""
        used = slice(_PAGE, self._used)
        slots = np.flatnonzero(self._low[used] <= self._high[used]) + _PAGE
        tally = self._tally.take(paired(slots))
        return Bins(self._n, self._level, self._low[slots], self._high[slots], tally)
