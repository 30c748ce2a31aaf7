"""Rows on their way into histograms: dealt out in blocks, and turned into columns."""

from collections import defaultdict
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from typing import Any, ClassVar

import numpy as np

from streammetrics.counting.bins import Bins
from streammetrics.counting.cuts import Limits
from streammetrics.counting.known_bins import KnownBins
from streammetrics.counting.runs import offsets
from streammetrics.counting.sorting import order_of
from streammetrics.inputs.arrays import Array, chunks
from streammetrics.inputs.ops import DEVICE_CHUNK, lookup, ops


@dataclass(slots=True)
class ScoredRows:
    """`scores` and `outcomes` are (rows, columns). An outcome of -1 leaves its entry out."""

    slots: Array | None
    scores: Array
    outcomes: Array
    weights: Array | None
    per_slot: Any = None  # how many rows each slot has; needed only by `deal`

    HOST_BLOCK: ClassVar[int] = 1 << 17  # scores; their temporaries then stay in cache

    @property
    def block_size(self) -> int:
        return self.HOST_BLOCK if isinstance(self.scores, np.ndarray) else DEVICE_CHUNK

    @property
    def fewest_columns(self) -> int:
        """Reading a narrow strip of a table wastes most of each cache line."""
        return 16 if isinstance(self.scores, np.ndarray) and self.weights is None else 1

    @property
    def is_plain(self) -> bool:
        """Whether it is of one slot, on the host, with no entry left out."""
        return self.slots is None and self.outcomes.dtype == np.dtype(bool)

    def deal(self, spans: Sequence[tuple[int, int]]) -> Iterator["ScoredRows | None"]:
        """The rows of each span of slots in turn, with slots counted from its first."""
        if self.slots is None or len(spans) == 1:
            yield self
            return
        edges = [first for first, _ in spans] + [spans[-1][1]]
        numbers = np.arange(len(spans), dtype=np.min_scalar_type(len(spans))).repeat(np.diff(edges))
        order, starts = order_of(lookup(numbers, self.slots)), offsets(self.per_slot).take(edges)
        for (first, last), start, stop in zip(spans, starts[:-1], starts[1:], strict=True):
            own = order[start:stop]
            slots = self.slots.take(own) - first if last - first > 1 else None
            weights = None if self.weights is None else self.weights.take(own)
            scores, outcomes = _take_rows(self.scores, own), _take_rows(self.outcomes, own)
            yield ScoredRows(slots, scores, outcomes, weights) if len(own) else None


def _take_rows(table: Array, rows: Array) -> Array:
    return table.take(rows, axis=0) if isinstance(table, np.ndarray) else table[rows]


def counted_into(
    known: Bins, pieces: Sequence[ScoredRows], columns: range
) -> tuple[Bins, list[ScoredRows]]:
    """The bins of one slot's columns with the rows that lie in them, and the rows left over.

    Each of those has one score, and its column as its slot.
    """
    dtype = np.result_type(*{rows.scores.dtype for rows in pieces})
    tables = [[_transposed([x[:, columns.start : columns.stop]]) for x in (rows.scores, rows.outcomes)] for rows in pieces]
    lines, left = [], []
    for line in range(len(columns)):
        counter = KnownBins(known.between(line, line + 1), dtype)
        for rows, (scores, outcomes) in zip(pieces, tables, strict=True):
            others = counter.add(scores[line], outcomes[line], rows.weights)
            slots = np.full(len(others), line) if len(columns) > 1 else None
            weights = None if rows.weights is None else rows.weights.take(others)
            left.append(ScoredRows(slots, scores[line, others, None], outcomes[line, others, None], weights))
        lines.append(counter.bins())
    return Bins.join(lines, len(known.low)) if len(lines) > 1 else lines[0], left


def bins_of(pieces: Sequence[ScoredRows], columns: range, limits: Limits) -> Iterator[Bins]:
    """Bins of the given columns, for each kind of rows that can be sorted together."""
    kinds = defaultdict(list)
    for rows in pieces:
        kinds[rows.weights is None, rows.scores.device, rows.scores.dtype].append(rows)
    for alike in kinds.values():
        xp, strip = ops(alike[0].scores), slice(columns.start, columns.stop)
        scores = _transposed([rows.scores[:, strip] for rows in alike])
        outcomes = _transposed([rows.outcomes[:, strip] for rows in alike])
        slots, weights = (
            _joined([getattr(x, name) for x in alike]) for name in ("slots", "weights")
        )
        complete = outcomes.dtype == xp.bool
        if complete and slots is None and weights is None and xp is np and scores.size:
            yield Bins.of_table(scores, outcomes, limits)
            continue
        owners = slots
        if len(columns) > 1:
            first = xp.zeros(scores.shape[1], xp.int64) if slots is None else slots * len(columns)
            owners = (xp.arange(len(columns))[:, None] + first).ravel()
            weights = None if weights is None else xp.tile(weights, (len(columns),))
        flat = [owners, scores.ravel(), outcomes.ravel() > 0, weights]
        if not complete:
            kept = xp.flatnonzero(outcomes >= 0)
            flat = [None if column is None else column.take(kept) for column in flat]
        if len(flat[1]):
            yield Bins.of_rows(*flat, limits)


def _joined(columns: Sequence[Any]) -> Any:
    first = columns[0]
    return first if first is None or len(columns) == 1 else ops(first).concatenate(columns)


def _transposed(tables: Sequence[Array]) -> Array:
    """The tables' rows end to end, with one line for each column."""
    width = tables[0].shape[1]
    is_by_column = len(tables) == 1 and isinstance(tables[0], np.ndarray) and tables[0].flags.f_contiguous
    if width == 1 or is_by_column or not isinstance(tables[0], np.ndarray):
        lines: Array = ops(tables[0]).ascontiguousarray(_joined(tables).T)
        return lines
    lines = np.empty((width, sum(map(len, tables))), np.result_type(*{x.dtype for x in tables}))
    start = 0
    for table in tables:
        own, start = lines[:, start : start + len(table)], start + len(table)
        for part in chunks(len(table), max((1 << 15) // width, 64)):  # in cache
            own[:, part] = table[part].T
    return lines
