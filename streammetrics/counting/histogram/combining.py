"""New rows and earlier bins, combined into the bins of one block of histograms."""

from collections.abc import Sequence
from math import prod
from typing import Any, TypeAlias

import numpy as np

from streammetrics.counting.histogram import repeated_scores as repeated
from streammetrics.counting.histogram.bins import Bins
from streammetrics.counting.histogram.cuts import Limits
from streammetrics.counting.histogram.known_bins import KnownBins, is_worth_a_table, rows_that_fill
from streammetrics.counting.histogram.scored_rows import ScoredRows, by_column
from streammetrics.inputs.arrays import Array
from streammetrics.inputs.arrays.ops import ops, scaled

Targeted: TypeAlias = tuple[Bins, Array]  # with the histogram that each of its own is added to


def combined(
    known: Sequence[Targeted], strip: Sequence[ScoredRows], limits: Limits, *, is_one_slot: bool
) -> Bins:
    parts, each = list(known), np.arange(len(limits.levels))
    had_bins = bool(parts)

    def count(rows: ScoredRows) -> Limits:
        # A few rows are cheaper to coarsen together with the bins than on their own.
        few = prod(rows.scores.shape) <= limits.max_bins.sum()
        bins = _bins_of(rows, limits._replace(levels=limits.levels * (not few)))
        parts.append((bins, each))
        return limits._replace(levels=np.maximum(limits.levels, bins.levels))

    for rows in strip:
        if len(each) == 1 and rows.is_bare_tensor:
            earlier = parts[0][0] if len(parts) == 1 else None
            if found := repeated.bins_of(rows.scores[:, 0], rows.outcomes[:, 0], earlier, limits):
                bins, has_earlier = found
                parts = [(bins, each)] if has_earlier else [*parts, (bins, each)]
                limits, had_bins = limits._replace(levels=bins.levels), had_bins and not has_earlier
                continue
        if is_one_slot and rows.is_plain:
            enough = rows_that_fill(int(limits.max_bins[0]), weighted=rows.weights is not None)
            if not parts and len(rows.scores) > enough + 16 * limits.max_bins[0]:
                limits, rows = count(rows.between(0, int(enough))), rows.between(int(enough), None)
            is_whole = parts and len(parts[0][1]) == len(each)
            if is_whole and is_worth_a_table(parts[0][0], rows.scores):
                filled, rows = _counted_into(parts[0][0], rows)
                parts[0] = filled, each
        limits = count(rows)
    return parts[0][0] if len(parts) == 1 and not had_bins else Bins.sum(parts, limits)


def _counted_into(known: Bins, rows: ScoredRows) -> tuple[Bins, ScoredRows]:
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
    return bins, by_column(left, slice(None))


def _bins_of(rows: ScoredRows, limits: Limits) -> Bins:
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
