"""Checks on scores, and on where their class axis is."""

from math import isnan
from typing import Any

import numpy as np

from streammetrics.inputs.arrays import (
    Array,
    in_place,
    largest,
    smallest,
)
from streammetrics.inputs.arrays.ops import ops
from streammetrics.inputs.arrays.precision import as_scores, why_not_a_score
from streammetrics.inputs.errors import BadValueError, ShapeError
from streammetrics.inputs.selection import Selection, first_true, same_shape, value_at

_NOT_A_PROBABILITY = (
    'a probability is between 0 and 1; for other scores set scale="logit" (or "raw", for ROC)'
)
SCALES = ("probability", "logit", "raw")
# Wide enough for probabilities that were rounded for a log, or held in bfloat16.
_SUM_TOLERANCE = 0.1


def checked_scores(
    given: Array, name: str, selection: Selection, *, probability: bool = False
) -> Array:
    """The kept rows' scores as float32 or float64."""
    scores = as_scores(given)
    if probability and type(scores) is np.ndarray:
        bits, one = (x.view(f"u{scores.itemsize}") for x in (scores, np.ones(1, scores.dtype)))
        if largest(bits) <= one.item():  # one pass, as a negative number or NaN has higher bits
            return scores
    top = largest(scores)
    if isnan(top):
        bad = scores != scores
        raise selection.refusal(name, given, bad, why_not_a_score(value_at(given, first_true(bad))))
    if probability and (top > 1 or smallest(scores) < 0):
        raise selection.refusal(name, given, (scores < 0) | (scores > 1), _NOT_A_PROBABILITY)
    return scores


def sum_is_not_one(table: Array) -> Array:
    """A mask of the rows that cannot be class probabilities."""
    on_host = isinstance(table, np.ndarray)
    sums = np.einsum("ij->i", table) if on_host else table.sum(-1, dtype=ops(table).float32)
    off: Array = abs(sums - 1) > _SUM_TOLERANCE
    return off


def surely_sums_to_one(table: Array) -> bool:
    """A quicker test of all the rows, with a margin, as BLAS may add in any order."""
    sums = table @ np.ones(table.shape[1], table.dtype)
    return bool(largest(sums) < 1 + _SUM_TOLERANCE / 2 and smallest(sums) > 1 - _SUM_TOLERANCE / 2)


def row_scores(
    values: Any, name: str, selection: Selection, hint: str, *, probability: bool = False
) -> Array:
    """One checked score for each kept row. `hint` is added to the error for another shape."""
    given = in_place(values, name)
    if given.shape != selection.shape:
        selection.require_shape(name, given.shape, hint)
    if not selection.count:
        return given
    return checked_scores(selection.take(given), name, selection, probability=probability)


def reaches(scores: Array, threshold: float) -> Array:
    """Which scores are positive. A plain float would be rounded to the type of the scores."""
    return (scores if isinstance(scores, np.ndarray) else scores.double()) >= np.float64(threshold)


def faults(table: Any, *, probabilities: bool = False) -> Any:
    """For each row of a tensor: 0, or a number that is higher the sooner the host would refuse."""
    xp, top = ops(table), table.amax(-1)
    found = xp.astype(top.isnan(), xp.int8) * 3
    if not probabilities:
        return found
    outside = xp.astype((top > 1) | (table.amin(-1) < 0), xp.int8) * 2
    return found.maximum(outside).maximum(xp.astype(sum_is_not_one(table), xp.int8))


def row_refusal(name: str, position: tuple[int, ...], given: Array) -> BadValueError:
    """The error for a row of class scores that has a fault."""
    scores = as_scores(given)
    bad = np.isnan(scores) if isnan(largest(scores)) else (scores < 0) | (scores > 1)
    if not bad.any():
        reason = f"class probabilities must sum to 1, not {scores.sum():.3g}"
        return BadValueError(name, position, scores.tolist(), reason)
    column = int(bad.argmax())
    value = value_at(given, column)
    reason = why_not_a_score(value) if isnan(scores[column]) else _NOT_A_PROBABILITY
    return BadValueError(name, (*position, column), value, reason)


def classes_last(
    scores: Any, name: str, selection: Selection, class_axis: int
) -> tuple[Any, int, bool]:
    """A view of class scores with the class axis last; its length; and if it was not the first."""
    shape = tuple(scores.shape)
    if class_axis == -1 and shape[:-1] == selection.shape and shape and shape[-1] > 1:
        return scores, shape[-1], len(shape) > 1
    has_values = hasattr(scores, "swapaxes")  # unlike scores that are already reduced
    spare_axis = len(shape) == len(selection.shape) + 2 or (class_axis == -1 and len(shape) > 2)
    if spare_axis and shape[-1] == 1:
        scores, shape = scores[..., 0] if has_values else scores, shape[:-1]
    if len(shape) > (1 if selection.shape else 0) and -len(shape) <= class_axis < len(shape):
        axis = class_axis % len(shape)
        before, after = shape[:axis], shape[axis + 1 :]
        # Truth may keep a class axis of length 1, as segmentation masks often do.
        fits = (
            same_shape(before + after, selection.shape) or (*before, 1, *after) == selection.shape
        )
        if fits and (shape[axis] > 1 or selection.is_empty):
            for step in range(axis, len(shape) - 1) if has_values else ():
                scores = scores.swapaxes(step, step + 1)
            return scores, shape[axis], axis > 0
    if selection.is_empty and (0 in shape or same_shape(shape, selection.shape)):
        return scores, 0, False  # a column of lists has no class axis if its lists are all missing
    if len(shape) <= len(selection.shape):
        selection.require_shape(name, shape)
    raise ShapeError(
        f"{name} has shape {shape}, but y_true has shape {selection.shape}; class scores need the "
        f"axes of y_true and one more, of two or more classes, at class_axis={class_axis}"
    )
