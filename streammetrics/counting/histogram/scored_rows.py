"""Rows on their way into histograms: a table that is turned into columns, a strip at a time."""

from collections import defaultdict
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from typing import Any, ClassVar

import numpy as np

from streammetrics.inputs.arrays import Array, chunks
from streammetrics.inputs.arrays.ops import DEVICE_CHUNK, ops

_COLUMNS_IN_A_LINE = 16
_LONG = 1 << 20  # rows, which gain nothing from being joined to others


@dataclass(slots=True)
class ScoredRows:
    """`scores` and `outcomes` are (rows, columns). An outcome of -1 leaves its entry out."""

    slots: Array | None
    scores: Array
    outcomes: Array
    weights: Array | None
    per_slot: Any = None  # how many rows each slot has; needed only by `dealers`
    sorted_at: Array | None = None  # if they are sorted by slot and score, where each slot starts

    HOST_BLOCK: ClassVar[int] = 1 << 17  # scores; their temporaries then stay in cache

    @property
    def block_size(self) -> int:
        return self.HOST_BLOCK if isinstance(self.scores, np.ndarray) else DEVICE_CHUNK

    @property
    def is_plain(self) -> bool:
        """Whether it is of one slot, on the host, with no entry left out."""
        return self.slots is self.sorted_at is None and self.outcomes.dtype == np.dtype(bool)

    @property
    def is_bare_tensor(self) -> bool:
        """Whether it is of one slot, on a device, with no weights and no entry left out."""
        if isinstance(self.scores, np.ndarray) or not len(self.scores):
            return False
        return self.slots is self.weights is None and self.outcomes.dtype == ops(self.scores).bool

    @property
    def is_packable(self) -> bool:
        return self.scores.shape[1] == 1 and self.outcomes.dtype == np.dtype(bool)

    def between(self, start: int, stop: int | None) -> "ScoredRows":
        """Some of the rows of one slot."""
        weights = None if self.weights is None else self.weights[start:stop]
        return ScoredRows(None, self.scores[start:stop], self.outcomes[start:stop], weights)


def strips(
    pieces: Sequence[ScoredRows], width: int, step: int
) -> Iterator[tuple[list[ScoredRows], range]]:
    """`step` columns at a time, with the rows of each kind that can be sorted together."""
    kinds = defaultdict(list)
    for place, rows in enumerate(pieces):
        apart = rows.is_plain and len(rows.scores) >= _LONG and place + 1
        kind = rows.weights is None, rows.sorted_at is None, rows.scores.device, rows.scores.dtype
        kinds[apart, kind].append(rows)
    # A narrow strip of a table wastes most of each cache line, so turn a wider one.
    turned = step * -(-_COLUMNS_IN_A_LINE // step)
    for start in range(0, width, turned):
        stop = min(start + turned, width)
        tables = [by_column(alike, slice(start, stop)) for alike in kinds.values()]
        for first in range(start, stop, step):
            columns = range(first, min(first + step, stop))
            own = slice(columns.start - start, columns.stop - start)
            strip = [
                replace(x, scores=x.scores[:, own], outcomes=x.outcomes[:, own]) for x in tables
            ]
            yield strip, columns


def by_column(alike: Sequence[ScoredRows], columns: slice) -> ScoredRows:
    """The rows as one table in which each column is contiguous."""
    scores = _transposed([rows.scores[:, columns] for rows in alike])
    outcomes = _transposed([rows.outcomes[:, columns] for rows in alike])
    slots, weights = _joined([x.slots for x in alike]), _joined([x.weights for x in alike])
    return ScoredRows(slots, scores.T, outcomes.T, weights, sorted_at=alike[0].sorted_at)


def _joined(columns: Sequence[Any], axis: int = 0) -> Any:
    first = columns[0]
    return first if first is None or len(columns) == 1 else ops(first).concatenate(columns, axis)


def _transposed(tables: Sequence[Array]) -> Any:
    """The tables' rows end to end, with one line for each column."""
    width, first = tables[0].shape[1], tables[0]
    if not isinstance(first, np.ndarray) or first.flags.f_contiguous:
        return ops(first).ascontiguousarray(_joined([table.T for table in tables], axis=1))
    lines = np.empty((width, sum(map(len, tables))), np.result_type(*{x.dtype for x in tables}))
    start = 0
    for table in tables:
        own, start = lines[:, start : start + len(table)], start + len(table)
        for part in chunks(len(table), max((1 << 15) // width, 64)):  # in cache
            own[:, part] = table[part].T
    return lines
