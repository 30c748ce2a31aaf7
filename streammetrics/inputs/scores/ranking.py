"""Class scores reduced to one integer per row: the winner, or the place of the true class.

On a tie the earlier class comes first. On the host, a row with a NaN gets -1. A JAX array on an
accelerator is reduced there, and only the integers move.
"""

from math import isnan
from typing import Any

import numpy as np

from streammetrics.inputs.arrays import Array, chunks, largest, smallest, to_array
from streammetrics.inputs.arrays.ops import DEVICE_CHUNK, ops
from streammetrics.inputs.arrays.precision import as_scores
from streammetrics.inputs.scores.checks import faults

_BLOCK = 1 << 17  # scores per pass
# NumPy's cost per row outweighs the work in a short row, so few classes are scanned as columns.
FEW_CLASSES = 24
_MANY_CLASSES = 256


def winners(scores: Any) -> Array:
    """The index of the highest score in each row. The class axis is last."""
    if isinstance(scores, np.ndarray):
        return _winners(as_scores(scores))
    return to_array((scores.argmax(-1) + 1) * ~(scores != scores).any(-1) - 1, "scores")


def winners_on_device(scores: Any) -> tuple[Any, Any]:
    """Whether each row of a tensor has a NaN, and its winner. One pass gives both."""
    xp = ops(scores)
    top, found = as_scores(scores).max(-1)
    narrow = xp.int16 if scores.shape[-1] < 1 << 15 else xp.int32
    return top.isnan(), xp.astype(found, narrow)


def _winners(scores: Array) -> Array:
    # An argmax copies a table that is strided or read-only, so such a one goes in blocks.
    in_long_rows = scores.shape[-1] > FEW_CLASSES and scores.flags.carray
    if scores.size <= _BLOCK or scores.ndim == 1 or in_long_rows:
        return _block_winners(scores)
    found = np.empty(scores.shape[:-1], np.int16 if scores.shape[-1] < 1 << 15 else np.intp)
    if scores[0].size > _BLOCK:
        for index, sample in enumerate(scores):
            found[index] = _winners(sample)
    else:
        for part in chunks(len(scores), _BLOCK // scores[0].size):
            found[part] = _block_winners(scores[part])
    return found


def _block_winners(scores: Array) -> Array:
    classes = scores.shape[-1]
    in_rows = scores.strides[-1] == scores.itemsize
    if scores.size < 1 << 11 or classes > (FEW_CLASSES if in_rows else 255):
        table = scores.reshape(-1, classes)
        found: Array = table.argmax(1)  # which stops at a NaN
        tops = _own_scores(table, found)
        if isnan(largest(tops)):
            found[np.isnan(tops)] = -1
        return found.reshape(scores.shape[:-1])
    columns = scores.transpose(-1, *range(scores.ndim - 1))
    return column_winners(np.ascontiguousarray(columns) if in_rows else columns)


def column_winners(columns: Array) -> Array:
    """The winners of scores whose first axis has fewer than 256 classes."""
    classes = len(columns)
    # Mark each maximum with a number that falls with its class; the highest mark is the first.
    marks = (columns == columns.max(0)).view(np.uint8)
    marks *= np.arange(classes, 0, -1, dtype=np.uint8).reshape((-1,) + (1,) * (columns.ndim - 1))
    best = marks.max(0)
    found: Array = np.subtract(classes, best, dtype=np.int16)
    return found if smallest(best) else np.where(best, found, -1)


def places(table: Any, truth: Array) -> Array:
    """How many classes come before the true one, in each row."""
    if not isinstance(table, np.ndarray):
        before = _classes_before(table, truth.astype(np.intp), np.arange)
        return to_array((before + 1) * ~(table != table).any(-1) - 1, "scores")
    classes = table.shape[1]
    found = np.empty(len(table), np.int16 if classes < 1 << 15 else np.intp)
    is_wide = classes >= _MANY_CLASSES
    for part in chunks(len(table), (2 * _BLOCK if is_wide else _BLOCK // 2) // classes):
        block = as_scores(table[part])
        found[part] = (_places_in_long_rows if is_wide else _block_places)(block, truth[part])
    return found


def _places_in_long_rows(table: Array, truth: Array) -> Array:
    """Here an argmax costs little more than the search for NaN, and settles the right rows."""
    if np.count_nonzero(table[:16].argmax(1) == truth[:16]) <= 6:
        return _block_places(table, truth)
    wrong = (_block_winners(table) != truth).nonzero()[0]
    found = np.zeros(len(table), np.intp)
    if len(wrong):
        found[wrong] = _block_places(table.take(wrong, 0), truth.take(wrong))
    return found


def _block_places(table: Array, truth: Array) -> Array:
    """It compares flat arrays, as NumPy's cost for each row of a table outweighs a short row."""
    flat, classes = table.ravel(), table.shape[1]
    if isnan(largest(flat)):
        return np.where(np.isnan(table).any(1), -1, 0)  # the rest do not matter in a refused batch
    own = _own_scores(table, truth)
    if classes >= _MANY_CLASSES and (lower := _next_lower(own)) is not None:
        # An earlier class needs only to beat the next lower score, so one pass settles ties too.
        # Each row is then two runs, each with a bar to beat: before the true class, and from it on.
        bars, runs = np.empty((len(own), 2), own.dtype), np.empty((len(own), 2), np.intp)
        bars[:, 0], bars[:, 1] = lower, own
        runs[:, 0] = truth
        runs[:, 1] = classes - runs[:, 0]
        return _row_counts(flat > bars.repeat(runs.ravel()), classes)
    limits = own.repeat(classes)
    before, equal = flat > limits, flat == limits
    if np.count_nonzero(equal) > len(own):
        before |= equal & (np.arange(classes) < truth[:, None]).ravel()
    return _row_counts(before, classes)


@np.errstate(all="ignore")
def _next_lower(scores: Array) -> Array | None:
    """None if one has none: -inf, or 0 where the processor is set to take tiny floats for 0."""
    lower: Array = np.nextafter(scores, -np.inf)
    return lower if np.count_nonzero(lower < scores) == len(scores) else None


def _own_scores(table: Array, indices: Array) -> Array:
    """One score from each row."""
    return table.ravel().take(np.arange(0, table.size, table.shape[1]) + indices)


def _row_counts(mask: Array, classes: int) -> Array:
    """The true entries in each row of a flat mask, summed as bytes in runs that cannot overflow."""
    ones = mask.view(np.uint8)
    if classes <= FEW_CLASSES:
        counts: Array = np.einsum("ij->i", ones.reshape(-1, classes))
        return counts
    firsts = np.arange(0, len(ones), classes)
    if classes < 256:
        return np.add.reduceat(ones, firsts, dtype=np.uint8)
    runs = firsts[:, None] + np.arange(0, classes, 255)
    sums = np.add.reduceat(ones, runs.ravel(), dtype=np.uint8).reshape(runs.shape)
    totals: Array = np.einsum("ij->i", sums, dtype=np.intp)
    return totals


def places_on_device(table: Any, truth: Any) -> tuple[Any, Any]:
    """Each row's `faults` and place, for a tensor."""
    xp, parts = ops(table), chunks(len(table), DEVICE_CHUNK // table.shape[1])
    found = [_classes_before(as_scores(table[part]), truth[part], xp.arange) for part in parts]
    return faults(as_scores(table)), xp.concatenate(found)


def _classes_before(table: Any, truth: Any, arange: Any) -> Any:
    own = table[arange(len(table)), truth][:, None]
    earlier = arange(table.shape[1]) < truth[:, None]
    return ((table > own) | ((table == own) & earlier)).sum(-1)
