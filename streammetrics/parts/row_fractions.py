"""The precision, recall, F1 and Jaccard index of each multilabel row, summed without rounding.

Each is a fraction whose numerator is the row's true positives. So `Totals` sum the numerators for
each denominator, and nothing is divided until they are read. Denominator 0 sums the rows instead.
"""

from typing import Any

import numpy as np

from streammetrics.inputs.arrays import Array, largest
from streammetrics.inputs.arrays.ops import ops, scaled
from streammetrics.inputs.rows import Rows


def spans(labels: int) -> dict[str, slice]:
    """The cells of each rate, by denominator. That of F1 is the true and the predicted labels."""
    ends = np.cumsum([0, labels + 1, labels + 1, labels + 1, 2 * labels + 1]).tolist()
    rates = ("precision", "recall", "jaccard", "f1")
    return {rate: slice(*ends[place : place + 2]) for place, rate in enumerate(rates)}


def size(labels: int) -> int:
    return int(spans(labels)["f1"].stop)


def add(totals: Any, rows: Rows, labels: int, tp: Array, true: Array, predicted: Array) -> None:
    """From each row's numbers of true positives, of true labels and of predicted labels."""
    totals.size = size(labels)
    rows, tp, true, predicted = _distinct(rows, tp, true, predicted)
    denominators = predicted, true, true + predicted - tp, true + predicted
    for span, denominator in zip(spans(labels).values(), denominators, strict=True):
        totals.add(rows, tp + (denominator == 0), cells=denominator + span.start)


def _distinct(rows: Rows, tp: Array, true: Array, predicted: Array) -> tuple[Any, ...]:
    """Unweighted rows come in few kinds. Each kind in a slot becomes one row of whole weight."""
    if rows.weights is not None:
        return rows, tp, true, predicted
    side, xp = int(max(largest(true), largest(predicted))) + 1, ops(tp)
    slots = 1 if rows.slots is None else int(largest(rows.slots)) + 1
    if slots * side**3 > 4 * rows.count:
        return rows, tp, true, predicted
    keys = (tp * side + true) * side + predicted
    counts = xp.bincount(keys if rows.slots is None else keys + scaled(rows.slots, side**3))
    kinds = xp.flatnonzero(counts)
    weights = xp.astype(counts[kinds], xp.float64)
    rows = Rows(len(kinds), {}, weights, None if rows.slots is None else kinds // side**3)
    return rows, kinds // side**2 % side, kinds // side % side, kinds % side
