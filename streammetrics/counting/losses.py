"""Each row's losses and confidence, summed exactly.

The tally's cells are: for each bin, the weight of misses and of hits; for each bin, the weighted
confidence; then the four totals below.
"""

from typing import NamedTuple

import numpy as np

from streammetrics.counting.tally import Tally
from streammetrics.inputs.arrays import Array, largest, smallest
from streammetrics.inputs.logits import ClassColumns, sigmoid
from streammetrics.inputs.rows import Rows

_LOG_LOSS, _BRIER, _INFINITE_LOSSES, _MINUS_ONES = range(-4, 0)
# Probabilities are kept this far from 0 and 1 in the log loss, as scikit-learn keeps float64.
_EPSILON = float(np.finfo(np.float64).eps)


class Losses(NamedTuple):
    weight: float
    log_loss: float
    brier: float
    misses: Array
    hits: Array
    confidence: Array


def size(bins: int) -> int:
    return 3 * bins + 4


def add(rows: Rows, tally: Tally, bins: int, *, logits: bool) -> None:
    if rows.classes:
        hit, confidence, log_loss, brier = _class_losses(rows.truth, rows.values, logits)
    else:
        hit, confidence, log_loss, brier = _binary_losses(rows.truth > 0, rows.values, logits)
        if smallest(rows.truth) < 0:
            tally.add(np.full(np.count_nonzero(rows.truth < 0), _MINUS_ONES))
    index = _bin_of(confidence, bins)
    tally.add(2 * index + hit, rows.weights)
    if rows.weights is not None:
        with np.errstate(over="ignore", under="ignore"):
            confidence, log_loss, brier = (x * rows.weights for x in (confidence, log_loss, brier))
    if largest(log_loss) == np.inf:
        infinite = log_loss == np.inf
        tally.add(np.full(np.count_nonzero(infinite), _INFINITE_LOSSES))
        log_loss[infinite] = 0
    tally.add(index + 2 * bins, confidence)
    tally.add_sum(_LOG_LOSS, log_loss)
    tally.add_sum(_BRIER, brier)


def read(tally: Tally, bins: int) -> Losses:
    totals = tally.floats()
    weight = tally.take(np.arange(2 * bins)).total().floats()[0]
    log_loss = np.inf if totals[_INFINITE_LOSSES] else totals[_LOG_LOSS]
    misses, hits = totals[: 2 * bins].reshape(bins, 2).T
    return Losses(weight, log_loss, totals[_BRIER], misses, hits, totals[2 * bins : 3 * bins])


def lowest_label(tally: Tally, bins: int) -> int:
    """How negative rows were spelled, 0 or -1; 1 if there are none."""
    occupied = tally.occupied()
    return -1 if occupied[_MINUS_ONES] else 0 if occupied[: 2 * bins : 2].any() else 1


def _bin_of(confidence: Array, bins: int) -> Array:
    """A value on an edge goes to the bin below, as in scikit-learn. Rounding is corrected."""
    edges = np.linspace(0, 1, bins + 1)
    edges[0] = -1
    nearest_edge = np.rint(confidence * bins).astype(np.intp)
    index: Array = nearest_edge - (confidence <= edges.take(nearest_edge))
    return index


def _binary_losses(positive: Array, scores: Array, logits: bool) -> tuple[Array, ...]:
    """Per row: the outcome, its forecast, the log loss, and half of the two-class Brier sum."""
    scores = scores.astype(np.float64)
    if logits:
        margin = scores * (positive * 2.0 - 1)
        log_loss = np.log1p(np.exp(-abs(margin))) + np.maximum(-margin, 0)
        scores = sigmoid(scores)
    else:
        log_loss = _clipped_loss(abs(~positive - scores))
    return positive, scores, log_loss, np.square(scores - positive)


def _class_losses(truth: Array, table: Array, logits: bool) -> tuple[Array, ...]:
    """The same for class scores, where the outcome is whether the top class is right."""
    columns = ClassColumns(table)
    scores, flat, winners = columns.values, columns.flat, columns.winners()
    own, top = columns.cells(truth), columns.cells(winners)
    if logits:
        scores -= flat.take(top)
        log_loss = -flat.take(own)
        log_loss[np.isneginf(table[np.arange(len(table)), truth]) & (log_loss > 0)] = np.inf
        sums = columns.sum(np.exp(scores, out=scores))
        log_loss += np.log(sums)
        scores /= sums
    else:
        log_loss = _clipped_loss(flat.take(own))
    confidence = flat.take(top)
    flat[own] -= 1
    return winners == truth, confidence, log_loss, columns.sum(np.square(scores, out=scores)) / 2


def _clipped_loss(probability: Array) -> Array:
    loss: Array = -np.log(np.clip(probability, _EPSILON, 1 - _EPSILON))
    return loss
