"""Class scores reduced to one integer per row: the winner, or the place of the true class.

On a tie the earlier class comes first. On the host, a row with a NaN gets -1. A JAX array on an
accelerator is reduced there, and only the integers move.
"""

from functools import lru_cache
from math import isnan
from typing import Any

import numpy as np

from streammetrics.inputs.arrays import Array, chunks, largest, smallest, to_array
from streammetrics.inputs.arrays.ops import DEVICE_CHUNK, ops
from streammetrics.inputs.arrays.precision import as_scores
from streammetrics.inputs.scores.checks import faults

_BLOCK, _SPAN = 1 << 17, 1 << 19  # scores per pass, and per call of several passes
# NumPy's cost per row outweighs the work in a short row, so few classes are scanned as columns.
FEW_CLASSES = 24
MANY_CLASSES = 256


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
    find = _places_in_long_rows if classes >= MANY_CLASSES else _places
    if table.size <= _SPAN:
        return find(as_scores(table), truth)
    parts = chunks(len(table), _SPAN // classes)
    return np.concatenate([find(as_scores(table[part]), truth[part]) for part in parts])


def _places_in_long_rows(table: Array, truth: Array) -> Array:
    """Here an argmax costs little more than the search for NaN, and settles the right rows."""
    if np.count_nonzero(table[:8].argmax(1) == truth[:8]) <= 3:
        return _places(table, truth)
    found = _block_winners(table)
    if smallest(found) < 0:
        return found
    wrong = (found != truth).nonzero()[0]
    found[:] = 0
    if len(wrong):
        found[wrong] = _places_among_numbers(table.take(wrong, 0), truth.take(wrong))
    return found


def _places(table: Array, truth: Array) -> Array:
    if isnan(largest(table)):
        return np.where(np.isnan(table).any(1), -1, 0)  # the rest do not matter in a refused batch
    return _places_among_numbers(table, truth)


def _places_among_numbers(table: Array, truth: Array) -> Array:
    """It compares flat arrays, as NumPy's cost for each row of a table outweighs a short row."""
    table, (rows, classes) = np.ascontiguousarray(table), table.shape
    own, before = _own_scores(table, truth), np.empty(table.shape, bool)
    parts = chunks(rows, _BLOCK // 2 // classes)
    if classes >= MANY_CLASSES and (lower := _next_lower(own)) is not None:
        # An earlier class needs only to beat the next lower score, so one pass settles ties too.
        # Each row is then two runs, each with a bar to beat: before the true class, and from it on.
        bars, runs = np.empty((rows, 2), own.dtype), np.empty((rows, 2), np.intp)
        bars[:, 0], bars[:, 1], runs[:, 0] = lower, own, truth
        np.subtract(classes, runs[:, 0], out=runs[:, 1])
        for part in parts:
            limits = bars[part].repeat(runs[part].ravel())
            np.greater(table[part].ravel(), limits, out=before[part].ravel())
        return _row_counts(before)
    for part in parts:
        flat, limits, mask = table[part].ravel(), own[part].repeat(classes), before[part].ravel()
        np.greater(flat, limits, out=mask)
        equal = flat == limits
        if np.count_nonzero(equal) * classes > len(flat):
            mask |= equal & (np.arange(classes) < truth[part, None]).ravel()
    return _row_counts(before)


@np.errstate(all="ignore")
def _next_lower(scores: Array) -> Array | None:
    """None if one has none: -inf, or 0 where the processor is set to take tiny floats for 0."""
    lower: Array = np.nextafter(scores, -np.inf)
    return lower if np.count_nonzero(lower < scores) == len(scores) else None


def _own_scores(table: Array, indices: Array) -> Array:
    """One score from each row."""
    return table.ravel().take(row_starts(*table.shape) + indices)


def row_starts(rows: int, classes: int) -> Array:
    """Where each row of a flat table begins. Short batches share it, so it must not be changed."""
    return _shared_starts(rows, classes) if rows <= _BLOCK else np.arange(rows) * classes


@lru_cache(maxsize=8)
def _shared_starts(rows: int, classes: int) -> Array:
    return np.arange(0, rows * classes, classes)


def _row_counts(mask: Array) -> Array:
    """The true entries in each row, summed as bytes in runs that cannot overflow."""
    ones, (rows, classes) = mask.view(np.uint8), mask.shape
    if classes <= FEW_CLASSES:
        counts: Array = np.einsum("ij->i", ones)
        return counts.view(np.int8)
    if classes < 256:
        sums = np.add.reduceat(ones.ravel(), row_starts(rows, classes), dtype=np.uint8)
        return sums.astype(np.int16)
    sums = np.add.reduceat(ones, np.arange(0, classes, 255), 1, np.uint8)
    totals: Array = np.einsum("ij->i", sums, dtype=np.int32)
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
