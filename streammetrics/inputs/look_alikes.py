"""Mistakes that look like a valid batch, or like another mistake, and the advice for each."""

from collections.abc import Callable
from functools import wraps
from math import log, prod
from typing import Any, TypeVar

import numpy as np

from streammetrics.inputs.arrays import Array, as_numbers, is_tensor, to_array
from streammetrics.inputs.arrays.ops import beside, to_host
from streammetrics.inputs.batch import Batch
from streammetrics.inputs.errors import SWAPPED_ADVICE, BadValueError, ShapeError
from streammetrics.inputs.labels.columns import NOT_A_LABEL, Coded

A = TypeVar("A")
R = TypeVar("R")

# A batch is refused as one-hot if unrelated entries would look so less often than this.
_LOG_IMPLAUSIBLE = log(1e-8)
_MOST_SEARCHED = 1 << 16  # entries; a larger batch of tags is seldom one-hot by chance
_SOFT = (
    "soft labels cannot be counted; make them hard, "
    "with y_true >= 0.5 or, if they have a class axis, with an argmax"
)


def is_one_hot(truth: Any, axis: int) -> bool:
    """Whether each row along `axis` (0 or above) has a single 1 among 0s. It takes tensors too."""
    first_row = truth[(0,) * axis + (slice(None),) + (0,) * (truth.ndim - axis - 1)]
    if len(first_row) < 2 or first_row.sum() != 1:  # where nearly every other batch ends
        return False
    return bool(((truth == 0) | (truth == 1)).all() and (truth.sum(axis) == 1).all())


def _one_hot_odds(truth: Any, predictions: Any, axis: int) -> float:
    """The log of the chance that a mask or tags would be one-hot. It takes tensors too."""
    classes = truth.shape[axis]
    rows = prod(truth.shape) // classes
    # Predictions that sum to 1 are as much evidence again, unless they merely repeat the truth.
    if (abs(predictions.sum(axis) - 1.0) < 0.02).all():
        rows += int((abs(predictions * 1.0 - truth * 1.0) > 0.02).any(axis).sum())
    # Independent entries give a one-hot row most often when one in `classes` is positive.
    return float(rows * (classes - 1) * log(1 - 1 / classes))


def refuse_one_hot(batch: Batch, predictions: Any, class_axis: int = -1) -> None:
    """For truth and predictions of one shape, whose entries are about to be counted as rows.

    The evidence adds up over small batches, for as long as every one of them is one-hot.
    Once a row has had several positives, the truth is masks or tags, however later batches look.
    """
    truth = batch.labels("y_true")
    if len(truth.shape) < 2 or batch.is_not_one_hot:
        return
    entries = beside(_numbers(truth), truth.codes) if isinstance(truth, Coded) else truth
    axes = _likely_class_axes(entries.ndim, class_axis)
    for axis in axes:
        if is_one_hot(entries, axis):  # before predictions are converted
            with np.errstate(invalid="ignore", over="ignore"):
                numbers = predictions if is_tensor(predictions) else _numbers(predictions)
                odds = _one_hot_odds(entries, beside(numbers, entries).reshape(entries.shape), axis)
            if odds + min(batch.earlier_one_hot_odds, 0) < _LOG_IMPLAUSIBLE:
                raise ValueError(_one_hot_advice(tuple(entries.shape), axis))
            batch.one_hot_odds = min(batch.one_hot_odds, odds)
    batch.is_not_one_hot = all(_has_several_positives(entries, axis) for axis in axes)


def _has_several_positives(truth: Any, axis: int) -> bool:
    """Whether a small batch on the host has a row along `axis` with more than one 1."""
    if not isinstance(truth, np.ndarray) or truth.size > _MOST_SEARCHED or truth.shape[axis] < 2:
        return False
    return bool(((truth == 1).sum(axis) > 1).any())


def names_real_cause(
    *, multilabel: bool = False
) -> Callable[[Callable[[A, Batch], R]], Callable[[A, Batch], R]]:
    """Makes a `check` look at the whole of a refused batch for a better reason."""

    def decorate(check: Callable[[A, Batch], R]) -> Callable[[A, Batch], R]:
        @wraps(check)
        def explained(accumulator: A, batch: Batch) -> R:
            try:
                return check(accumulator, batch)
            except (BadValueError, ShapeError) as error:
                raise real_cause(error, batch, multilabel=multilabel) from None

        return explained

    return decorate


def real_cause(error: BadValueError | ShapeError, batch: Batch, *, multilabel: bool) -> ValueError:
    """A better error for a refused batch, or the same one."""
    if isinstance(error, BadValueError) and not _may_mislead(error):
        return error
    try:
        given = batch["y_score" if "y_score" in batch else "y_pred"]
        truth = _numbers(batch["y_true"])
        # Class scores stay on their device, where their shape must tell enough.
        stays_on_device = batch.device and len(given.shape) > truth.ndim
        predictions = (
            np.broadcast_to(0.5, tuple(given.shape)) if stays_on_device else _numbers(given)
        )
    except (ValueError, NotImplementedError):  # a meta tensor has no values
        return error
    if isinstance(error, ShapeError):
        if multilabel:
            return error
        advice = _shape_advice(truth, predictions) or _advice_if_one_hot(truth, predictions)
        return ShapeError(advice) if advice else error
    if error.argument == "y_true" and _has_fractions(_numbers([error.value])):
        advice = f"{NOT_A_LABEL}; {_fraction_advice(predictions)}"
    else:
        advice = None if multilabel else _advice_if_one_hot(truth, predictions)
    if not advice:
        return error
    reworded = BadValueError(error.argument, error.position, error.value, advice)
    reworded.rows = error.rows
    return reworded


def _may_mislead(error: BadValueError) -> bool:
    """Whether it is about the truth, or about scores that were taken for labels."""
    is_prediction = error.argument in ("y_pred", "y_score")
    return error.argument == "y_true" or (is_prediction and NOT_A_LABEL in error.reason)


def _fraction_advice(predictions: Array) -> str:
    """Fractions in the truth are scores in the wrong place, unless the scores have them too."""
    return _SOFT if _has_fractions(predictions) else SWAPPED_ADVICE


def _advice_if_one_hot(truth: Array, predictions: Array) -> str | None:
    """The batch is refused anyway, so a few one-hot rows are evidence enough."""
    if truth.ndim < 2 or not truth.size:
        return None
    for axis in _likely_class_axes(truth.ndim):
        with np.errstate(invalid="ignore", over="ignore"):
            one_hot = is_one_hot(truth, axis)
        if one_hot and predictions.shape in (truth.shape, _without_axis(truth.shape, axis)):
            return _one_hot_advice(truth.shape, axis)
    return None


def _shape_advice(truth: Array, predictions: Array) -> str | None:
    shapes = f"y_true has shape {truth.shape} and the predictions have shape {predictions.shape}"
    if predictions.ndim > 2 and predictions.shape == (len(truth), 1, *truth.shape[1:]):
        return (
            f"{shapes}: one channel is one score per entry, not class scores; "
            "pass scores[:, 0], and for a confusion matrix set threshold="
        )
    if truth.ndim > 2 and truth.shape == (*predictions.shape[:1], 1, *predictions.shape[1:]):
        return f"{shapes}: y_true has a spare axis of length 1; pass y_true[:, 0]"
    if truth.ndim < 2 or not _has_fractions(truth):
        return None
    if truth.shape == predictions.shape:
        return f"y_true holds fractions: {_fraction_advice(predictions)}"
    if any(_without_axis(truth.shape, axis) == predictions.shape for axis in range(truth.ndim)):
        return f"{shapes}, and y_true holds fractions: {SWAPPED_ADVICE}"
    return None


def _one_hot_advice(shape: tuple[int, ...], axis: int) -> str:
    return (
        f"y_true, of shape {shape}, is one-hot; pass y_true.argmax({axis}) with class scores "
        "(MulticlassROCAccumulator ranks those), or flatten both arrays to count by entry"
    )


def _likely_class_axes(ndim: int, class_axis: int = -1) -> set[int]:
    """The declared one, and those of the channels-last and channels-first layouts."""
    return {class_axis % ndim, ndim - 1, 1}


def _without_axis(shape: tuple[int, ...], axis: int) -> tuple[int, ...]:
    return shape[:axis] + shape[axis + 1 :]


def _numbers(column: Any) -> Array:
    """A column on the host, with NaN for all that is not a number."""
    if isinstance(column, Coded):
        values = np.fromiter(column.values, object, len(column.values))
        return as_numbers(values).take(to_host(column.codes))
    return as_numbers(to_array(column, "a column"))


def _has_fractions(numbers: Array) -> bool:
    return bool((np.floor(numbers) < numbers).any())
