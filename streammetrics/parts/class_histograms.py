"""ClassHistograms: the scores of each column, kept apart by the true class of their rows."""

from dataclasses import dataclass, replace
from math import isqrt

import numpy as np

from streammetrics.inputs.arrays import Array
from streammetrics.inputs.arrays.ops import ops, scaled
from streammetrics.inputs.rows import Rows
from streammetrics.parts.histograms import FULL_BUDGETS, Histograms, HistogramsDraft
from streammetrics.parts.part import Layout


@dataclass(slots=True)
class ClassHistograms(Histograms):
    """For K classes, K * K histograms in each slot: by true class, and then by column.

    `draft.add(rows, scores, outcomes)` takes tables in which each row has one positive. So each
    score is counted once, and any two classes can still be ranked against each other.
    """

    def draft(self, layout: Layout) -> "ClassHistogramsDraft":
        return ClassHistogramsDraft(self, layout)


class ClassHistogramsDraft(HistogramsDraft):
    """It counts each true class as a slot of its own, once the rows have told their number."""

    def add(self, rows: Rows, scores: Array, outcomes: Array) -> None:
        classes, xp = scores.shape[1], ops(scores)
        self._split_slots(classes)
        truth = outcomes.view(xp.uint8).argmax(1)
        slots = truth if rows.slots is None else scaled(rows.slots, classes) + truth
        super().add(rows.in_slots(slots), scores, outcomes)

    def absorb(self, part: Histograms, targets: Array) -> None:
        classes = isqrt(part.width)
        self._split_slots(classes)
        slots = targets.astype(np.int64)[:, None] * classes + np.arange(classes)
        super().absorb(replace(part, width=classes), slots.ravel())

    def _split_slots(self, classes: int) -> None:
        if not self._width:
            # The K * K histograms share the budget that K would have.
            shares = np.maximum(self._layout.shares, FULL_BUDGETS)
            shares = shares * classes * min(classes, FULL_BUDGETS) // FULL_BUDGETS
            self._layout = Layout(self._layout.slots * classes, shares.repeat(classes))

    def finish(self) -> Histograms:
        part = super().finish()
        return replace(part, width=part.width**2)
