"""A direct-indexed table of score bins, which counts long streams without sorting them."""

import numpy as np

from streammetrics.counting.bins import Bins, paired
from streammetrics.counting.levels import (
    MANTISSA_BITS,
    fold,
    has_another_spare_bit,
    spare_bits,
    widened,
)
from streammetrics.counting.tally import Tally
from streammetrics.inputs.arrays import Array, distinct, largest, smallest

_PAGE_BITS = 9
_PAGE = 1 << _PAGE_BITS
_DIRECTORY = 1 << 17  # pages in reach, on each side of the fold
_SLOTS_PER_BIN = 4


class ScoreTable:
    """One slot per bin of a level, in pages that are handed out as scores first reach them.

    Cells 2i and 2i + 1 hold slot i's lowest and highest score, and its two totals.
    """

    def __init__(self, bins: Bins, max_bins: int) -> None:
        """An empty table at the level of `bins`, within reach of their scores."""
        self._level = bins.level
        self._shift = min(spare_bits(bins.level), MANTISSA_BITS)
        pages = fold(bins.low)[0] >> (self._shift + _PAGE_BITS)
        self._first_page = (smallest(pages) + largest(pages) - _DIRECTORY) // 2
        # Each page's first slot, or 0 if it has none, as both ends never do. An odd one marks a
        # page in which the level joins keys in twos.
        self._directory = np.zeros(2 * _DIRECTORY, np.intp)
        self._edges = np.empty(2 * _SLOTS_PER_BIN * max_bins)
        self._used = 2
        self._tally = Tally(len(self._edges))
        self._n = 0

    def add(self, scores: Array, positive: Array, weights: Array | None) -> bool:
        """Count the rows; or, if the table has no room for them, count none and return False."""
        scores = widened(scores)
        keys, sides = fold(scores)
        keys = keys >> self._shift
        entries = keys >> _PAGE_BITS
        entries -= self._first_page
        entries += entries
        entries += sides.view(np.uint8)
        cells = self._directory.take(entries, mode="clip")
        if not smallest(cells):
            if not self._open_pages(distinct(entries[cells == 0])):
                return False
            cells = self._directory.take(entries)
        keys &= _PAGE - 1
        keys >>= np.bitwise_and(cells, 1, out=entries)
        cells += keys
        cells += cells
        np.minimum.at(self._edges, cells, scores)
        np.maximum.at(self._edges[1:], cells, scores)
        cells += positive.view(np.uint8)
        self._tally.add(cells, weights)
        self._n += len(scores)
        return True

    def _open_pages(self, entries: Array) -> bool:
        if entries[0] <= 0 or entries[-1] >= len(self._directory) - 1:
            return False
        bits = self._shift + _PAGE_BITS
        halved = has_another_spare_bit(((entries >> 1) + self._first_page) << bits, self._level)
        halved &= bits <= MANTISSA_BITS  # a wider page spans several octaves
        sizes = np.where(halved, _PAGE // 2 + 2, _PAGE)
        ends = self._used + sizes.cumsum()
        if 2 * ends[-1] > len(self._edges):
            return False
        self._directory[entries] = ends - sizes + halved
        fresh = self._edges[2 * self._used : 2 * ends[-1]]
        fresh[::2], fresh[1::2], self._used = np.inf, -np.inf, ends[-1]
        return True

    def bins(self) -> Bins:
        low, high = self._edges[4 : 2 * self._used].reshape(-1, 2).T
        used = (low <= high).nonzero()[0]
        used = used.take(low[used].argsort())
        return Bins(self._n, self._level, low[used], high[used], self._tally.take(paired(used + 2)))
