"""Class scores reduced to one integer per row: the winner, or the place of the true class.

On a tie the earlier class comes first. On the host, a row with a NaN gets -1. A JAX array on an
accelerator is reduced there, and only the integers move.
"""

from functools import partial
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
    if scores.size <= _BLOCK or scores.ndim == 1:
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


def places(table: Any, truth: Array, limit: int) -> Array:
    """How many classes come before the true one, in each row.

    A place of `limit` or more may be given as any other such place.
    """
    if not isinstance(table, np.ndarray):
        before = _classes_before(table, truth.astype(np.intp), np.arange)
        return to_array((before + 1) * ~(table != table).any(-1) - 1, "scores")
    classes = table.shape[1]
    found = np.empty(len(table), np.int16 if classes < 1 << 15 else np.intp)
    find = _places_by_column if classes <= FEW_CLASSES else partial(_places_by_row, limit=limit)
    for part in chunks(len(table), 2 * _BLOCK // classes):
        found[part] = find(as_scores(table[part]), truth[part])
    return found


def _places_by_column(table: Array, truth: Array) -> Array:
    columns, own = np.ascontiguousarray(table.T), _own_scores(table, truth)
    found: Array = np.add.reduce((columns > own).view(np.uint8), dtype=np.uint8)
    if isnan(largest(columns)):
        return _nan_rows(table)
    equal = columns == own
    return found + _earlier_ties(equal.T, truth) if np.count_nonzero(equal) > len(own) else found


def _nan_rows(table: Array) -> Array:
    return np.where(np.isnan(table).any(1), -1, 0)  # the rest do not matter in a refused batch


def _places_by_row(table: Array, truth: Array, limit: int) -> Array:
    # In long rows the argmax costs little more than a search for NaN, and settles the right rows.
    winner = _block_winners(table) if table.shape[1] >= 256 else None
    if isnan(largest(table)) if winner is None else smallest(winner) < 0:
        return _nan_rows(table)
    own = _own_scores(table, truth)[:, None]
    wrong = np.ones(len(table), bool) if winner is None else winner != truth
    found = np.zeros(len(table), np.intp)
    rest = wrong.nonzero()[0] if 2 * np.count_nonzero(wrong) < len(table) else slice(None)
    found[rest] = _row_counts(table[rest] > own[rest])
    near = (wrong & (found < limit)).nonzero()[0]
    equal = table.take(near, axis=0) == own[near]
    if np.count_nonzero(equal) > len(near):
        found[near] += _earlier_ties(equal, truth.take(near))
    return found


def _earlier_ties(equal: Array, truth: Array) -> Array:
    """How many classes before the true one have its score."""
    return _row_counts(equal & (np.arange(equal.shape[1]) < truth[:, None]))


def _own_scores(table: Array, indices: Array) -> Array:
    """One score from each row."""
    return table.ravel().take(np.arange(0, table.size, table.shape[1]) + indices)


def _row_counts(mask: Array) -> Array:
    """The true entries of each row, summed as bytes in runs too short to overflow."""
    flat = np.ascontiguousarray(mask).view(np.uint8)
    runs = np.add.reduceat(flat, np.arange(0, mask.shape[1], 255), axis=1, dtype=np.uint8)
    counts: Array = runs.sum(1, dtype=np.intp)
    return counts


def places_on_device(table: Any, truth: Any) -> tuple[Any, Any]:
    """Each row's `faults` and place, for a tensor."""
    xp, parts = ops(table), chunks(len(table), DEVICE_CHUNK // table.shape[1])
    found = [_classes_before(as_scores(table[part]), truth[part], xp.arange) for part in parts]
    return faults(as_scores(table)), xp.concatenate(found)


def _classes_before(table: Any, truth: Any, arange: Any) -> Any:
    own = table[arange(len(table)), truth][:, None]
    earlier = arange(table.shape[1]) < truth[:, None]
    return ((table > own) | ((table == own) & earlier)).sum(-1)
