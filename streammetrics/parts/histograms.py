"""Histograms: the scores of positive and negative rows, in bounded memory."""

from collections.abc import Callable, Iterator
from dataclasses import dataclass, field, replace
from functools import partial
from typing import Any

import numpy as np

from streammetrics.counting.histogram.bins import Bins
from streammetrics.counting.histogram.combining import combined
from streammetrics.counting.histogram.cuts import Limits
from streammetrics.counting.histogram.dealing import dealers
from streammetrics.counting.histogram.scored_rows import ScoredRows, strips
from streammetrics.counting.runs import blocks, lengths_of, offsets, summed_counts
from streammetrics.counting.sorting import order_of
from streammetrics.counting.threads import side_by_side
from streammetrics.inputs.arrays import Array, smallest
from streammetrics.inputs.arrays.ops import ops
from streammetrics.inputs.labels.codebook import MAX_LABELS
from streammetrics.inputs.rows import Rows
from streammetrics.parts.part import Draft, Layout, Part
from streammetrics.state_format import read_count, require

DEFAULT_BINS = 1 << 16
MAX_BINS = 1 << 28
# This many classes, or groups, have a full budget each. More of them share that much.
FULL_BUDGETS = 16
BINS_PER_REACH = 256
_FEWEST_BINS = 1 << 10
# A state is large from this many bins, and is only topped up if it has this many per new score.
_LARGE, _TOP_UP = 1 << 22, 12


@dataclass(slots=True)
class Histograms(Part):
    """The scores of positive and negative rows, in bounded memory.

    In `count`, `add(rows, scores, outcomes)` takes one score for each row, or a table of them. An
    outcome is 1 for a positive, 0 for a negative and -1 for an entry to leave out.

    Args:
        max_bins: The most bins of each histogram. By default they share a budget.
        focus: Scores near which bins stay fine.
        width: How many histograms each slot has, which the rows decide.
        bins: The contents, which the engine sets.
        several_scores: Whether a row will have several scores.

    Examples:
        >>> import numpy as np
        >>> from streammetrics import ROCResult, Rows
        >>> from streammetrics.parts import Histograms, Layout
        >>> draft = Histograms().draft(Layout.apart(1))
        >>> draft.add(Rows(2, {}, None), np.array([0.2, 0.7]), np.array([False, True]))
        >>> ROCResult(draft.finish().to_bins(False)).auc
        1.0
    """

    max_bins: int | None = None
    focus: tuple[float, ...] = ()
    width: int = 0
    bins: Bins = field(default_factory=lambda: Bins.empty(0))
    several_scores: bool = False

    @property
    def nbytes(self) -> int:
        return self.bins.nbytes

    @property
    def waiting_bytes(self) -> int:
        return (44 if self.several_scores else 16) << 20

    def to_bins(self, fractional: bool) -> Bins:
        """Return the bins, as `ROCResult` takes them.

        Args:
            fractional: Whether any weight was fractional, which is `state.fractional`.
        """
        return replace(self.bins, tally=self.bins.tally.with_fractional(fractional))

    def draft(self, layout: Layout) -> "HistogramsDraft":
        return HistogramsDraft(self, layout)

    def take(self, slots: Array) -> "Histograms":
        histograms = (slots[:, None] * self.width + np.arange(self.width)).ravel()
        return replace(self, bins=self.bins.take(histograms))

    def fields(self) -> dict[str, Any]:
        return {"width": self.width, "bins": self.bins}

    def read(self, fields: dict[str, Any], occupied: Array) -> "Histograms":
        width = read_count(fields["width"], MAX_LABELS if occupied.any() else 0)
        bins = Bins.from_fields(fields["bins"], len(occupied) * width, self.focus)
        has_bins = lengths_of(bins.starts).reshape(len(occupied), width).any(1)
        require((has_bins == occupied).all(), "bins do not match the rows")
        return replace(self, width=width, bins=bins)


def budgets(max_bins: int | None, width: int, shares: Array) -> Array:
    """The most bins for each histogram of each slot. Shares only grow, so budgets only shrink."""
    if max_bins is not None:
        return np.full(len(shares), max_bins)
    per_class = DEFAULT_BINS * FULL_BUDGETS // max(width, FULL_BUDGETS)
    shared: Array = per_class * FULL_BUDGETS // np.maximum(shares, FULL_BUDGETS)
    return shared.clip(_FEWEST_BINS)


class HistogramsDraft(Draft):
    """Keeps what it is given, and then works through it in blocks that bound the temporaries."""

    def __init__(self, start: Histograms, layout: Layout) -> None:
        self._start = start
        self._layout = layout
        self._width = 0
        self._rows: list[ScoredRows] = []
        self._parts: list[tuple[Bins, Array, Array]] = []  # with slots by target, and the targets

    def add(self, rows: Rows, scores: Array, outcomes: Array) -> None:
        """`outcomes` is 1 or True for a positive, 0 for a negative and -1 for an entry left out."""
        scores, outcomes = scores.reshape(rows.count, -1), outcomes.reshape(rows.count, -1)
        if outcomes.dtype == ops(outcomes).int8 and smallest(outcomes) >= 0:
            outcomes = outcomes.view(ops(outcomes).bool)
        self._width = scores.shape[1]
        per_slot = rows.per_slot(self._layout.slots)
        self._rows.append(ScoredRows(rows.slots, scores, outcomes, rows.weights, per_slot))

    def absorb(self, part: Histograms, targets: Array) -> None:
        self._width = part.width
        order = order_of(targets) if (targets[1:] < targets[:-1]).any() else np.arange(len(targets))
        self._parts.append((part.bins, order.astype(np.intp, copy=False), targets.take(order)))

    def finish(self) -> Histograms:
        width, slots = self._width, self._layout.slots
        if not width:
            return self._start
        own = [(to, lengths_of(bins.starts[::width])[order]) for bins, order, to in self._parts]
        new_rows = summed_counts(slots, [(slice(None), rows.per_slot) for rows in self._rows])
        sizes = summed_counts(slots, own) + new_rows * width
        max_bins = budgets(self._start.max_bins, width, self._layout.shares)
        block = max((rows.block_size for rows in self._rows), default=ScoredRows.HOST_BLOCK)
        tasks, size = self._tasks(sizes, max_bins, block), int(sizes.sum())
        if size <= block or len(sizes) * width == 1:
            return replace(self._start, width=width, bins=next(tasks)())
        # Each thread keeps its working memory, which a top-up of a large state cannot spare.
        is_top_up = 0 < int(new_rows.sum()) * width * _TOP_UP < size and size > _LARGE
        made = side_by_side(tasks, size * (block == ScoredRows.HOST_BLOCK and not is_top_up))
        # An end keeps at most `reach` cuts of each height but the top one, which has three.
        ends = 2 + 2 * len(self._start.focus)
        most = width * (max_bins + ends * 66 * (max_bins // BINS_PER_REACH))
        bins = Bins.join(made, int(np.minimum(sizes, most).sum()))
        return replace(self._start, width=width, bins=bins)

    def _tasks(self, sizes: Array, max_bins: Array, block: int) -> Iterator[Callable[[], Bins]]:
        """Each makes the new bins of several small slots, or of some columns of a large one."""
        spans, width = list(blocks(offsets(sizes), block)), self._width
        sources = dealers(self._rows, spans)

        def dealt(first: int, last: int, step: int) -> Iterator[tuple[list[ScoredRows], range]]:
            rows = [own for deal in sources if (own := deal(first, last)) is not None]
            return strips(rows, width, step)

        def whole_span(first: int, last: int) -> Bins:
            return self._block(*next(dealt(first, last, width)), first, max_bins[first:last])

        for first, last in spans:
            step = width if last - first > 1 else int(width * block // max(sizes[first], 1)) or 1
            if step >= width:
                yield partial(whole_span, first, last)
            else:
                for strip in dealt(first, last, step):
                    yield partial(self._block, *strip, first, max_bins[first:last])

    def _block(self, rows: list[ScoredRows], columns: range, first: int, max_bins: Array) -> Bins:
        last, places = first + len(max_bins), np.arange(len(columns))
        max_bins = max_bins.repeat(len(columns))
        levels = np.zeros(len(max_bins), np.int32)
        reach = (max_bins // BINS_PER_REACH).astype(np.int32)
        parts = []
        for bins, order, targets in self._parts:
            own = slice(*targets.searchsorted([first, last]))
            if own.stop > own.start:
                part = bins.take((order[own, None] * self._width + columns.start + places).ravel())
                to = ((targets[own, None] - first) * len(columns) + places).ravel()
                coarse = np.flatnonzero(part.levels)
                np.maximum.at(levels, to[coarse], part.levels[coarse])
                np.minimum.at(reach, to[coarse], part.reach[coarse])
                parts.append((part, to))
        limits = Limits(max_bins, levels, reach, self._start.focus)
        return combined(parts, rows, limits, is_one_slot=last - first == 1)
