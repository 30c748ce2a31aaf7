"""Each row's forecast and losses."""

from typing import Any, NamedTuple

import numpy as np

from streammetrics.inputs.arrays import Array
from streammetrics.inputs.logits import ClassColumns, sigmoid
from streammetrics.inputs.ops import lookup, ops
from streammetrics.inputs.precision import as_scores
from streammetrics.inputs.scores import faults

# Probabilities are kept this far from 0 and 1 in the log loss, as scikit-learn keeps float64.
_EPSILON = float(np.finfo(np.float64).eps)


class Losses(NamedTuple):
    """Weighted totals. The last three have an entry for each bin of the forecast."""

    weight: float
    log_loss: float
    brier: float
    misses: Array
    hits: Array
    confidence: Array


def bin_of(confidence: Array, bins: int) -> Array:
    """A value on an edge goes to the bin below, as in scikit-learn. Rounding is corrected."""
    xp, edges = ops(confidence), np.linspace(0, 1, bins + 1)
    edges[0] = -1
    nearest_edge = xp.astype((confidence * bins).round(), xp.intp)
    index: Array = nearest_edge - (confidence <= lookup(edges, nearest_edge)).view(xp.int8)
    return index


def binary_losses(positive: Array, scores: Array, logits: bool) -> tuple[Array, ...]:
    """Per row: the outcome, its forecast, the log loss, and half of the two-class Brier sum."""
    xp = ops(scores)
    scores, outcome = xp.astype(scores, xp.float64), xp.astype(positive, xp.float64)
    if logits:
        margin = scores * (outcome * 2 - 1)
        log_loss = xp.log1p(xp.exp(-abs(margin))) + (-margin).clip(0)
        scores = sigmoid(scores)
    else:
        log_loss = _clipped_loss(abs(1 - outcome - scores))
    return positive, scores, log_loss, xp.square(scores - outcome)


def class_losses(truth: Array, table: Array, logits: bool) -> tuple[Array, ...]:
    """The same for class scores, where the outcome is whether the top class is right."""
    xp, columns = ops(table), ClassColumns(table)
    scores, flat, winners = columns.values, columns.flat, columns.winners()
    own, top = columns.cells(truth), columns.cells(winners)
    if logits:
        scores -= flat.take(top)
        log_loss = -flat.take(own)
        impossible = table[xp.arange(len(table)), truth] == -np.inf
        log_loss[impossible & (log_loss > 0)] = np.inf
        sums = columns.sum(xp.exp(scores, out=scores))
        log_loss += xp.log(sums)
        scores /= sums
    else:
        log_loss = _clipped_loss(flat.take(own))
    confidence = flat.take(top)
    flat[own] -= 1
    return winners == truth, confidence, log_loss, columns.sum(xp.square(scores, out=scores)) / 2


def class_losses_on_device(table: Any, truth: Any, *, logits: bool) -> tuple[Any, ...]:
    """Each row's `faults`, and then its losses."""
    table = as_scores(table)
    return faults(table, probabilities=not logits), *class_losses(truth, table, logits)


def _clipped_loss(probability: Array) -> Array:
    loss: Array = -ops(probability).log(probability.clip(_EPSILON, 1 - _EPSILON))
    return loss
