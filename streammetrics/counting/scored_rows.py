"""Rows on their way into histograms: dealt out in blocks, and turned into columns."""

from collections import defaultdict
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, replace
from functools import partial
from typing import Any, ClassVar, TypeAlias

import numpy as np

from streammetrics.counting.bins import Bins
from streammetrics.counting.cuts import Limits
from streammetrics.counting.known_bins import KnownBins, is_worth_a_table, rows_that_fill
from streammetrics.counting.packed_rows import PackedRows
from streammetrics.counting.runs import offsets, summed_counts
from streammetrics.counting.sorting import order_of
from streammetrics.inputs.arrays import Array, chunks
from streammetrics.inputs.ops import DEVICE_CHUNK, lookup, ops, scaled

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
    def is_packable(self) -> bool:
        return self.scores.shape[1] == 1 and self.outcomes.dtype == np.dtype(bool)

    def between(self, start: int, stop: int | None) -> "ScoredRows":
        """Some of the rows of one slot."""
        weights = None if self.weights is None else self.weights[start:stop]
        return ScoredRows(None, self.scores[start:stop], self.outcomes[start:stop], weights)


# Gives the rows of a span of slots, with slots counted from its first; or None if there are none.
Dealer: TypeAlias = Callable[[int, int], ScoredRows | None]


def dealers(pieces: Sequence[ScoredRows], spans: Sequence[tuple[int, int]]) -> list[Dealer]:
    """Ways to get the rows of each of the spans, which cover all slots."""
    if not pieces or pieces[0].slots is None:
        return [partial(_all_rows, rows) for rows in pieces]
    found: list[Dealer] = []
    packable: dict[Any, list[Any]] = defaultdict(list)
    for rows in pieces:
        if rows.is_packable and spans[-1][1] > len(spans):
            packable[rows.scores.dtype, rows.weights is None].append(rows)
        else:
            found.append(_dealer(rows, spans))
    for alike in packable.values():
        columns = [(x.slots, x.scores[:, 0], x.outcomes[:, 0], x.weights) for x in alike]
        starts = offsets(summed_counts(spans[-1][1], [(slice(None), x.per_slot) for x in alike]))
        found.append(partial(_unpacked, PackedRows(columns, len(starts)), starts))
    return found


def _all_rows(rows: ScoredRows, first: int, last: int) -> ScoredRows:
    return rows


def _dealer(rows: ScoredRows, spans: Sequence[tuple[int, int]]) -> Dealer:
    assert rows.slots is not None
    if len(spans) == 1:
        return partial(_all_rows, rows)
    lengths = [last - first for first, last in spans]
    numbers = np.arange(len(spans), dtype=np.min_scalar_type(len(spans))).repeat(lengths)
    return partial(_gathered, rows, order_of(lookup(numbers, rows.slots)), offsets(rows.per_slot))


def _gathered(rows: Any, order: Array, starts: Array, first: int, last: int) -> ScoredRows | None:
    own = ops(order).astype(order[starts[first] : starts[last]], ops(order).intp, copy=False)
    slots = rows.slots.take(own) - first if last - first > 1 else None
    weights = None if rows.weights is None else rows.weights.take(own)
    scores, outcomes = _take_rows(rows.scores, own), _take_rows(rows.outcomes, own)
    return ScoredRows(slots, scores, outcomes, weights) if len(own) else None


def _unpacked(rows: PackedRows, starts: Array, first: int, last: int) -> ScoredRows | None:
    if starts[first] == starts[last]:
        return None
    scores, outcomes, weights = rows.between(starts[first], starts[last])
    own = starts[first : last + 1] - starts[first]
    return ScoredRows(None, scores[:, None], outcomes[:, None], weights, sorted_at=own)


def _take_rows(table: Array, rows: Array) -> Array:
    return table.take(rows, axis=0) if isinstance(table, np.ndarray) else table[rows]


def strips(
    pieces: Sequence[ScoredRows], width: int, step: int
) -> Iterator[tuple[list[ScoredRows], range]]:
    """`step` columns at a time, with the rows of each kind that can be sorted together."""
    kinds = defaultdict(list)
    for place, rows in enumerate(pieces):
        apart = rows.is_plain and len(rows.scores) >= _LONG and place + 1
        kinds[
            apart,
            rows.weights is None,
            rows.sorted_at is None,
            rows.scores.device,
            rows.scores.dtype,
        ].append(rows)
    # A narrow strip of a table wastes most of each cache line, so turn a wider one.
    turned = step * -(-_COLUMNS_IN_A_LINE // step)
    for start in range(0, width, turned):
        stop = min(start + turned, width)
        tables = [_by_column(alike, slice(start, stop)) for alike in kinds.values()]
        for first in range(start, stop, step):
            columns = range(first, min(first + step, stop))
            own = slice(columns.start - start, columns.stop - start)
            yield (
                [replace(x, scores=x.scores[:, own], outcomes=x.outcomes[:, own]) for x in tables],
                columns,
            )


def _by_column(alike: Sequence[ScoredRows], columns: slice) -> ScoredRows:
    """The rows as one table in which each column is contiguous."""
    scores = _transposed([rows.scores[:, columns] for rows in alike])
    outcomes = _transposed([rows.outcomes[:, columns] for rows in alike])
    slots, weights = _joined([x.slots for x in alike]), _joined([x.weights for x in alike])
    return ScoredRows(slots, scores.T, outcomes.T, weights, sorted_at=alike[0].sorted_at)


def counted_into(known: Bins, rows: ScoredRows) -> tuple[Bins, ScoredRows]:
    """The bins of one slot's columns with the rows that lie in them, and the rows left over.

    Each of those has one score, and its column as its slot.
    """
    lines, left = [], []
    for line, (scores, outcomes) in enumerate(zip(rows.scores.T, rows.outcomes.T, strict=True)):
        counter = KnownBins(known.between(line, line + 1), scores.dtype)
        others = counter.add(scores, outcomes, rows.weights)
        slots = np.full(len(others), line) if len(known.rows) > 1 else None
        weights = None if rows.weights is None else rows.weights.take(others)
        left.append(ScoredRows(slots, scores[others, None], outcomes[others, None], weights))
        lines.append(counter.bins())
    bins = Bins.join(lines, len(known.low)) if len(lines) > 1 else lines[0]
    return bins, _by_column(left, slice(None))


def bins_of(rows: ScoredRows, limits: Limits) -> Bins:
    xp, scores, outcomes = ops(rows.scores), rows.scores.T, rows.outcomes.T
    complete, owners, weights = outcomes.dtype == xp.bool, rows.slots, rows.weights
    if rows.sorted_at is not None:
        return Bins.of_ordered(scores[0], rows.sorted_at, outcomes[0], weights, limits)
    if complete and owners is None and weights is None and len(rows.scores):
        return Bins.of_table(scores, outcomes, limits)
    if len(scores) > 1:
        first = (
            xp.zeros(scores.shape[1], xp.int64) if owners is None else scaled(owners, len(scores))
        )
        owners = (xp.arange(len(scores))[:, None] + first).ravel()
        weights = None if weights is None else xp.tile(weights, (len(scores),))
    flat: list[Any] = [owners, scores.ravel(), outcomes.ravel(), weights]
    if not complete:
        kept, flat[2] = xp.flatnonzero(outcomes >= 0), outcomes.ravel() > 0
        flat = [None if column is None else column.take(kept) for column in flat]
    if not len(flat[1]):
        return Bins.empty(len(limits.levels), limits.focus)
    return Bins.of_rows(flat[0], flat[1], flat[2], flat[3], limits)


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


def combined(
    parts: list[tuple[Bins, Array]],
    strip: Sequence[ScoredRows],
    limits: Limits,
    *,
    is_one_slot: bool,
) -> Bins:
    """The sum of earlier bins, each with the targets of its histograms, and of new rows."""
    each = np.arange(len(limits.levels))
    is_final = not parts  # bins straight from all the rows need no summing
    for rows in strip:
        if is_one_slot and rows.is_plain:
            enough = rows_that_fill(int(limits.max_bins[0]))
            if not parts and len(rows.scores) > 2 * enough:
                parts, rows = (
                    [(bins_of(rows.between(0, int(enough)), limits), each)],
                    rows.between(int(enough), None),
                )
                limits, is_final = limits._replace(levels=parts[0][0].levels), False
            if (
                parts
                and len(parts[0][1]) == len(each)
                and is_worth_a_table(parts[0][0], len(rows.scores))
            ):
                known, rows = counted_into(parts[0][0], rows)
                parts, is_final = [(known, each), *parts[1:]], False
        # A few rows are cheaper to coarsen together with the bins than on their own.
        few = rows.scores.shape[0] * rows.scores.shape[1] <= limits.max_bins.sum()
        bins = bins_of(rows, limits._replace(levels=limits.levels * 0) if few else limits)
        parts, limits = (
            [*parts, (bins, each)],
            limits._replace(levels=np.maximum(limits.levels, bins.levels)),
        )
    return parts[0][0] if is_final and len(parts) == 1 else Bins.sum(parts, limits)
