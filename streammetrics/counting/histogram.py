"""The self-coarsening score histogram: when to sort rows, and when to look them up."""

from typing import TypeAlias

import numpy as np

from streammetrics.counting.bins import Bins
from streammetrics.counting.score_table import ScoreTable
from streammetrics.inputs.arrays import CHUNK, Array
from streammetrics.inputs.rows import join_weights

# Summing bins costs about as much as sorting this many rows per bin, so wait for that many.
_ROWS_PER_BIN = 16
_MOST_ROWS_SORTED = 1 << 20
# With fewer bins a table's pages would outweigh the bins; with more it would not stay in cache.
_TABLE_BINS = range(1 << 13, 1 << 20)

_Rows: TypeAlias = tuple[Array, Array, Array | None]


class Histogram:
    __slots__ = (
        "_backlog",
        "_level",
        "_max_bins",
        "_parts",
        "_rows",
        "_table",
        "_waiting",
        "_wants_table",
    )

    def __init__(self, max_bins: int) -> None:
        self._max_bins = max_bins
        self._level = 0  # the final level is at least this
        self._parts: list[Bins] = []
        self._backlog = 0
        self._rows: list[_Rows] = []
        self._waiting = 0
        self._table: ScoreTable | None = None
        self._wants_table = False

    def add(self, scores: Array, positive: Array, weights: Array | None, *, copy: bool) -> None:
        """Count rows. With `copy=False` the arrays may be kept, so nothing may change them."""
        start = 0
        while start < len(scores):
            if self._wants_table:
                self._table, self._wants_table = ScoreTable(self._sum(), self._max_bins), False
            size = CHUNK if self._table else _MOST_ROWS_SORTED // self._sorting_cost(weights)
            part = slice(start, start + size)
            rows = scores[part], positive[part], None if weights is None else weights[part]
            if not self._table:
                self._queue(rows, copy)
            elif not self._table.add(*rows):
                self._close_table()
                continue
            start = part.stop

    def _queue(self, rows: _Rows, copy: bool) -> None:
        self._waiting += len(rows[0]) * self._sorting_cost(rows[2])
        enough = self._waiting >= self._enough_rows()
        if copy and not enough:
            rows = rows[0].copy(), rows[1].copy(), None if rows[2] is None else rows[2].copy()
        self._rows.append(rows)
        if enough:
            self._sort_rows()
            self._wants_table = self._level > 0 and self._max_bins in _TABLE_BINS

    def _sorting_cost(self, weights: Array | None) -> int:
        """Weighted rows need an argsort, so they move on to a table sooner."""
        return 4 if weights is not None and self._max_bins in _TABLE_BINS else 1

    def _enough_rows(self) -> int:
        per_bin = _ROWS_PER_BIN if self._max_bins in _TABLE_BINS else _ROWS_PER_BIN // 2
        return max(per_bin * self._max_bins, 8192)

    def absorb(self, bins: Bins) -> None:
        if not bins.n:
            return
        self._level = max(self._level, bins.level)
        if self._parts:
            self._backlog += len(bins.low) + 64
        self._parts.append(bins)
        if self._backlog > max(len(self._parts[0].low), 1024):
            self._sum()

    def bins(self) -> Bins:
        """Everything counted so far. This frees the working memory."""
        self._wants_table = False
        self._close_table()
        self._sort_rows()
        return self._sum()

    def _sum(self) -> Bins:
        if len(self._parts) > 1:
            self._parts, self._backlog = [Bins.sum(self._parts, self._max_bins)], 0
            self._level = self._parts[0].level
        return self._parts[0] if self._parts else Bins.empty()

    def _sort_rows(self) -> None:
        if not self._rows:
            return
        rows = self._rows[0]
        if len(self._rows) > 1:
            scores, positive, weights = zip(*self._rows, strict=True)
            rows = np.concatenate(scores), np.concatenate(positive), join_weights(weights, scores)
        self.absorb(Bins.of_rows(*rows, self._level, self._max_bins))
        self._rows, self._waiting = [], 0

    def _close_table(self) -> None:
        if self._table:
            self.absorb(self._table.bins())
            self._table = None
