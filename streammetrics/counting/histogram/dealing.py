"""The rows of many slots, dealt out to spans of slots that are counted one at a time."""

from collections import defaultdict
from collections.abc import Callable, Sequence
from functools import partial
from typing import Any, TypeAlias

import numpy as np

from streammetrics.counting.histogram.packed_rows import PackedRows
from streammetrics.counting.histogram.scored_rows import ScoredRows
from streammetrics.counting.runs import offsets, summed_counts
from streammetrics.counting.sorting import order_of
from streammetrics.inputs.arrays import Array
from streammetrics.inputs.arrays.ops import lookup, ops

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
