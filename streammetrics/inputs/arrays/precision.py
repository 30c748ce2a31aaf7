"""Scores are compared in float64, so those that it would round into a tie are refused.

Each value is judged alone, since the score that it would tie with may come in another batch.
"""

from decimal import Decimal
from typing import Any

import numpy as np

from streammetrics.inputs.arrays import EXACT_INTEGERS, SCORE_TYPES, Array, as_numbers

_NOT_A_SCORE = "scores must be numbers, not NaN or missing"
_TOO_PRECISE = (
    "float64 cannot tell it from the scores next to it; subtract a common offset, "
    "or convert the scores to float64 to accept such ties"
)


def as_scores(given: Array) -> Array:
    """Scores as float32 or float64, with NaN for each that must be refused."""
    if given.dtype in SCORE_TYPES:
        return given
    if not isinstance(given, np.ndarray):
        return _tensor_as_scores(given)
    with np.errstate(over="ignore"):
        scores = as_numbers(given)
    if given.dtype.kind == "O":
        suspects = np.ones(given.shape, bool)
    elif given.dtype.kind in "iu" and given.itemsize == 8:
        suspects = abs(scores) >= EXACT_INTEGERS
    elif given.dtype.kind == "f" and given.itemsize > 8:
        suspects = scores != given
    else:
        return scores
    if not suspects.any():
        return scores
    rounded = np.zeros(given.shape, bool)
    rounded[suspects] = [_is_too_precise(value) for value in given[suspects].tolist()]
    return np.where(rounded, np.nan, scores)


def _tensor_as_scores(given: Any) -> Any:
    """On a device, 16-bit scores stay as they are."""
    scores: Any = as_numbers(given)
    if scores is given or given.itemsize < 8:
        return scores
    return scores.where((scores.long() == given) & (scores < 2.0**63), np.nan)


def why_not_a_score(value: Any) -> str:
    return _TOO_PRECISE if _is_too_precise(value) else _NOT_A_SCORE


def _is_too_precise(value: Any) -> bool:
    if isinstance(value, int | np.integer) and not isinstance(value, np.timedelta64):
        whole = int(value)
        return whole.bit_length() > 1023 or float(whole) != whole
    if isinstance(value, Decimal | np.longdouble) and value == value:
        # 0.1 is not a float64, but it is what one prints as, so no other short number shares it.
        nearest = float(value)
        return bool(value != type(value)(nearest) and value != type(value)(repr(nearest)))
    return False
