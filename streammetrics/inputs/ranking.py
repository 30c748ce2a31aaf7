"""Class scores reduced to one integer per row: the winner, or the place of the true class.

On a tie the earlier class comes first. A row with a NaN gets -1, and is refused only if it is
kept. The device versions use only operations that PyTorch and JAX spell alike.
"""

from functools import partial
from math import isnan
from typing import Any

import numpy as np

from streammetrics.inputs.arrays import Array, chunks, largest, smallest, to_array
from streammetrics.inputs.errors import BadValueError
from streammetrics.inputs.precision import as_scores, why_not_a_score
from streammetrics.inputs.rows import Selection, value_at

_BLOCK = 1 << 17  # scores per pass
# NumPy's cost per row outweighs the work in a short row, so few classes are scanned as columns.
FEW_CLASSES = 24


def winners(scores: Any, name: str, rows: Selection) -> Array:
    """The index of the highest score in each kept row. The class axis is last."""
    if isinstance(scores, np.ndarray):
        found = _winners(as_scores(scores))
    else:
        found = to_array((scores.argmax(-1) + 1) * ~(scores != scores).any(-1) - 1, name)
    return _refuse_nan(rows.take(found), scores, name, rows)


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


def places(scores: Any, truth: Array, limit: int, name: str, rows: Selection) -> Array:
    """How many classes come before the true one, in each kept row. The class axis is last.

    A place of `limit` or more may be given as any other such place.
    """
    table = rows.take_table(scores)
    if not isinstance(table, np.ndarray):
        found = to_array(_places_on_device(table, truth.astype(np.intp)), name)
        return _refuse_nan(found, scores, name, rows)
    classes = table.shape[1]
    found = np.empty(len(table), np.int16 if classes < 1 << 15 else np.intp)
    find = _places_by_column if classes <= FEW_CLASSES else partial(_places_by_row, limit=limit)
    for part in chunks(len(table), 2 * _BLOCK // classes):
        found[part] = find(as_scores(table[part]), truth[part])
    return _refuse_nan(found, scores, name, rows)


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


def _places_on_device(table: Any, truth: Array) -> Any:
    own = np.arange(len(truth)), truth
    score = table[own][:, None]
    place_from_one = (table > score).sum(-1) + (table == score).cumsum(-1)[own]
    return place_from_one * ~(table != table).any(-1) - 1


def _refuse_nan(found: Array, scores: Any, name: str, rows: Selection) -> Array:
    if smallest(found) >= 0:
        return found
    row = int((found < 0).argmax())
    flat = row if rows.kept is None else rows.kept[row]
    given = to_array(scores[tuple(map(int, np.unravel_index(flat, scores.shape[:-1])))], name)
    column = int(np.isnan(as_scores(given)).argmax())
    value = value_at(given, (column,))
    raise BadValueError(name, (*rows.position(row), column), value, why_not_a_score(value))
