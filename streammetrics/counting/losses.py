"""Each row's forecast and losses."""

from typing import Any, NamedTuple

import numpy as np

from streammetrics.inputs.arrays import Array, chunks
from streammetrics.inputs.arrays.ops import DEVICE_CHUNK, lookup, ops
from streammetrics.inputs.arrays.precision import as_scores
from streammetrics.inputs.scores.checks import faults
from streammetrics.inputs.scores.logits import ClassColumns, sigmoid

# Probabilities are kept this far from 0 and 1 in the log loss, as scikit-learn keeps float64.
_EPSILON = float(np.finfo(np.float64).eps)
_FAR_LOGIT = 1 << 14
_MANY_CLASSES = 512
_WORK_SIZE = 1 << 25  # values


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
    xp, columns = ops(table), ClassColumns(table, is_finite=not logits)
    scores, flat, own = columns.values, columns.flat, columns.cells(truth)
    if logits:
        winners = columns.winners()
        top = columns.cells(winners)
        scores -= flat.take(top)
        log_loss = -flat.take(own)
        impossible = table[xp.arange(len(table)), truth] == -np.inf
        log_loss[impossible & (log_loss > 0)] = np.inf
        sums = columns.sum(xp.exp(scores, out=scores))
        log_loss += xp.log(sums)
        scores /= sums
        chance, confidence, is_right = flat.take(own), flat.take(top), winners == truth
    else:
        chance = flat.take(own)
        confidence, is_right = columns.top_probabilities(truth, chance)
        log_loss = _clipped_loss(chance)
    flat[own] = chance - 1
    return is_right, confidence, log_loss, columns.sum(xp.square(scores, out=scores)) / 2


def class_losses_on_device(table: Any, truth: Any, *, logits: bool) -> tuple[Any, ...]:
    """Each row's `faults`, and then its losses."""
    table = as_scores(table)
    if logits and table.itemsize == 2 and table.shape[1] >= _MANY_CLASSES:
        return _losses_of_narrow_logits(table, truth)
    pieces = [
        class_losses(truth[part], table[part], logits)
        for part in chunks(len(table), DEVICE_CHUNK // table.shape[1])
    ]
    columns = (ops(table).concatenate(column) for column in zip(*pieces, strict=True))
    return faults(table, probabilities=not logits), *columns


def _losses_of_narrow_logits(table: Any, truth: Any) -> tuple[Any, ...]:
    """A softmax in float32 is far finer than 16-bit logits, and moves a fifth of the bytes."""
    xp, (rows, classes) = ops(table), table.shape
    top, winners = table.max(1)
    own = table.gather(1, truth[:, None])[:, 0]
    # The order of a sum follows the shape and alignment of its input, so those are always the same.
    width = -(-classes // 32) * 32
    work = xp.empty((max(_WORK_SIZE // width, 1), width), xp.float16)
    work[:, classes:] = -np.inf
    # Only from float16 does one pass give a float32 softmax. Extreme rows are moved into its range.
    shifts = xp.where(abs(top) < _FAR_LOGIT, 0, top)[:, None]
    found, wanted = xp.empty((3, rows), xp.float64), xp.stack([winners, truth], 1)
    for part in chunks(rows, len(work)):
        length = len(top[part])
        xp.sub(table[part], shifts[part], out=work[:length, :classes])
        chances = work.nan_to_num_(0).softmax(1, xp.float32)  # an infinite top less itself is NaN
        found[:2, part] = chances[:length].gather(1, wanted[part]).T
        found[2, part] = xp.linalg.vector_norm(chances, dim=1)[:length]
    confidence, chance, norm = found
    log_loss = xp.where(own == top, 0, top.double() - own.double()) - confidence.log()
    brier = (norm * norm - 2 * chance + 1).clip(0) / 2
    return faults(top[:, None]), winners == truth, confidence, log_loss, brier


def _clipped_loss(probability: Array) -> Array:
    loss: Array = -ops(probability).log(probability.clip(_EPSILON, 1 - _EPSILON))
    return loss
