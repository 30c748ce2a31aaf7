"""Checks on scores, and on where their class axis is."""

from math import isnan
from typing import Any

import numpy as np

from streammetrics.inputs.arrays import (
    SCORE_TYPES,
    Array,
    is_jax_array,
    largest,
    library_of,
    smallest,
    to_array,
)
from streammetrics.inputs.errors import ShapeError
from streammetrics.inputs.labels import to_coded_or_array
from streammetrics.inputs.precision import as_scores, why_not_a_score
from streammetrics.inputs.rows import Selection, same_shape

_NOT_A_PROBABILITY = (
    'a probability is between 0 and 1; for other scores set scale="logit" (or "raw", for ROC)'
)
SCALES = ("probability", "logit", "raw")
# Wide enough for probabilities that were rounded for a log, or held in bfloat16.
_SUM_TOLERANCE = 0.1


def checked_scores(given: Array, name: str, rows: Selection, *, probability: bool = False) -> Array:
    """The kept rows' scores as float32 or float64."""
    scores = as_scores(given)
    top = largest(scores)
    if isnan(top):
        bad = np.isnan(scores)
        raise rows.refusal(name, given, bad, why_not_a_score(given[bad][0]))
    if probability and (top > 1 or smallest(scores) < 0):
        raise rows.refusal(name, given, (scores < 0) | (scores > 1), _NOT_A_PROBABILITY)
    return scores


def sum_is_not_one(table: Array) -> Array:
    """A mask of the rows that cannot be class probabilities."""
    off: Array = abs(np.einsum("ij->i", table) - 1) > _SUM_TOLERANCE
    return off


def are_scores(values: Array) -> bool:
    """Whether `checked_scores` would return an array as it is."""
    return values.dtype in SCORE_TYPES and not isnan(largest(values))


def row_scores(
    values: Any, name: str, rows: Selection, hint: str, *, probability: bool = False
) -> Array:
    """One checked score for each kept row. `hint` is added to the error for another shape."""
    given = to_array(values, name)
    if given.shape != rows.shape:
        rows.require_shape(name, given.shape, hint)
    given = rows.take(given)
    return checked_scores(given, name, rows, probability=probability) if rows.count else given


def reaches(scores: Array, threshold: float) -> Array:
    """Which scores are positive. A plain float would be rounded to the type of the scores."""
    return scores >= np.float64(threshold)


def on_device(values: Any) -> bool:
    """Whether an array lives on an accelerator, where it should be reduced before it moves."""
    if library_of(values) == "torch":
        return not values.is_cpu
    return is_jax_array(values) and any(d.platform != "cpu" for d in values.devices())


def to_class_scores(values: Any, name: str) -> Any:
    """An array, left on its accelerator if it is on one."""
    stays = type(values) is not np.ndarray and on_device(values)
    return values if stays else to_array(values, name)


def to_labels_or_scores(values: Any, name: str) -> Any:
    """Predictions in a form that has a shape, which then tells labels from class scores."""
    if type(values) is np.ndarray and values.dtype.kind != "O":
        return values
    return values if on_device(values) else to_coded_or_array(values, name)


def classes_last(scores: Any, name: str, rows: Selection, class_axis: int) -> Any:
    """A view of class scores with the class axis last. They may be on any device."""
    shape = tuple(scores.shape)
    if class_axis == -1 and shape[:-1] == rows.shape and shape and shape[-1] > 1:
        return scores
    spare_axis = len(shape) == len(rows.shape) + 2 or (class_axis == -1 and len(shape) > 2)
    if spare_axis and shape[-1] == 1:
        scores, shape = scores[..., 0], shape[:-1]
    if len(shape) > (1 if rows.shape else 0) and -len(shape) <= class_axis < len(shape):
        axis = class_axis % len(shape)
        before, after = shape[:axis], shape[axis + 1 :]
        # Truth may keep a class axis of length 1, as segmentation masks often do.
        fits = same_shape(before + after, rows.shape) or (*before, 1, *after) == rows.shape
        if fits and (shape[axis] > 1 or not rows.count):
            for step in range(axis, len(shape) - 1):
                scores = scores.swapaxes(step, step + 1)
            return scores
    if not rows.count and (0 in shape or same_shape(shape, rows.shape)):
        return scores  # a column of lists has no class axis if its lists are all missing
    if len(shape) <= len(rows.shape):
        rows.require_shape(name, shape)
    raise ShapeError(
        f"{name} has shape {shape}, but y_true has shape {rows.shape}; class scores need the "
        f"axes of y_true and one more, of two or more classes, at class_axis={class_axis}"
    )


def class_table(values: Any, rows: Selection, class_axis: int, probability: bool) -> Array:
    """Checked class scores of the kept rows, as (rows, classes)."""
    scores: Array = classes_last(to_array(values, "y_score"), "y_score", rows, class_axis)
    if not rows.count:
        return scores
    return checked_scores(rows.take_table(scores), "y_score", rows, probability=probability)
