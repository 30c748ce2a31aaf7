"""Class scores reduced to one integer per row: the winner, or the place of the true class.

On a tie the earlier class comes first. A row with a NaN gets -1, and is refused only if it is
kept. The device versions use only operations that PyTorch and JAX spell alike.
"""

from math import isnan
from typing import Any

import numpy as np

from streammetrics.inputs.arrays import Array, as_numbers, chunks, largest, smallest, to_array
from streammetrics.inputs.errors import BadValueError
from streammetrics.inputs.rows import Selection, value_at
from streammetrics.inputs.scores import NOT_A_SCORE

_BLOCK = 1 << 17  # scores per pass
# NumPy's cost per row outweighs the work in a short row, so few classes are scanned as columns.
FEW_CLASSES = 24


def winners(scores: Any, name: str, rows: Selection) -> Array:
    """The index of the highest score in each kept row. The class axis is last."""
    if isinstance(scores, np.ndarray):
        found = _winners(as_numbers(scores))
    else:
        found = to_array((scores.argmax(-1) + 1) * ~(scores != scores).any(-1) - 1, name)
    return _refuse_nan(rows.take(found), scores, name, rows)


def _winners(scores: Array) -> Array:
    classes = scores.shape[-1]
    found = np.empty(scores.shape[:-1], np.int16 if classes < 1 << 15 else np.intp)
    if scores.size <= _BLOCK or scores.ndim == 1:
        found[...] = _block_winners(scores)
    elif scores[0].size > _BLOCK:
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
        tops = table.ravel().take(np.arange(0, table.size, classes) + found)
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


def places(scores: Any, truth: Array, name: str, rows: Selection) -> Array:
    """How many classes come before the true one, in each kept row. The class axis is last."""
    table = rows.take_table(scores)
    truth = truth.astype(np.intp, copy=False)
    if isinstance(table, np.ndarray):
        parts = chunks(len(table), _BLOCK // table.shape[1])
        found = np.concatenate([_places(as_numbers(table[part]), truth[part]) for part in parts])
    else:
        found = to_array(_places_on_device(table, truth.copy()), name)
    return _refuse_nan(found, scores, name, rows)


def _places(table: Array, truth: Array) -> Array:
    count, classes = table.shape
    own = table.reshape(-1).take(np.arange(0, table.size, classes) + truth)
    if classes <= FEW_CLASSES and count >= 512:
        columns = np.ascontiguousarray(table.T)
        ahead, behind = columns > own, columns < own
        found: Array = ahead.view(np.uint8).sum(0, dtype=np.uint8).astype(np.intp)
    else:
        ahead, behind = table > own[:, None], table < own[:, None]
        narrow = np.uint16 if classes < 1 << 16 else np.intp
        found = ahead.view(np.uint8).sum(1, dtype=narrow).astype(np.intp)
    if np.count_nonzero(ahead) + np.count_nonzero(behind) == table.size - count:
        return found  # every other score is above or below: no ties and no NaN
    tied = (table == own[:, None]) & (np.arange(classes) < truth[:, None])
    return np.where(np.isnan(table).any(1), -1, found + tied.sum(1))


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
    column = int(np.isnan(as_numbers(given)).argmax())
    raise BadValueError(
        name, (*rows.position(row), column), value_at(given, (column,)), NOT_A_SCORE
    )
