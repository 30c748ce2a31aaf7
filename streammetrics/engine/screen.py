"""A quick test that a small batch cannot be refused, so that `check` can see it later, in bulk."""

from collections.abc import Callable, Sequence
from functools import lru_cache, partial
from math import inf
from typing import Any, NamedTuple, TypeAlias

import numpy as np

from streammetrics.inputs.arrays import CHUNK, SCORE_TYPES, Array, largest, smallest
from streammetrics.inputs.scores.checks import surely_sums_to_one

Test: TypeAlias = Callable[[Array], Any]
_FLAT = (), (1,)  # the shape of each row's single value


class Screen(NamedTuple):
    """The NumPy arrays that are sure to pass `check`, with any positive, finite weights.

    `Accumulator.screen` gives one, so that small batches can be checked later, in bulk. It has
    no effect on an accumulator that sets `positional`, `columns_needed` or `keys_needed`.

    Attributes:
        truth: True labels pass if they are below this, and below the columns of a table. They
            come beside one of the next three. A label is an integer, a boolean or a whole float,
            and a column with one value for each row has the shape (rows,) or (rows, 1).
        labels: Predicted labels pass if they are below this.
        scores: Whether one score for each row passes.
        columns: A table of scores passes if it has this many columns.
        probabilities: Whether scores must be between 0 and 1.
        lowest_label: True and predicted labels must be at least this.
        sum_to_one: Whether each row of a table must be probabilities that sum to 0.95 to 1.05.

    Examples:
        >>> import streammetrics as sm
        >>> sm.Screen(truth=2, scores=True).truth  # 0 or 1, and any score
        2
    """

    truth: int
    labels: int = 0
    scores: bool = False
    columns: int = 0
    probabilities: bool = False
    lowest_label: int = 0
    sum_to_one: bool = False


def strictest(screens: Sequence[Screen | None]) -> Screen | None:
    """The screen that passes only what all of these do."""
    if None in screens:
        return None
    truth, labels, scores, columns, probabilities, lowest, sums = zip(*screens, strict=True)
    width = columns[0] if len(set(columns)) == 1 else 0
    return Screen(
        min(truth), min(labels), all(scores), width, any(probabilities), max(lowest), any(sums)
    )


class ColumnTest(NamedTuple):
    """How one column of a batch is tested, the narrowest type that holds it, and a row's shape."""

    passes: Test
    dtype: np.dtype
    row: tuple[int, ...]


def tests_for(screen: Screen, batch: tuple[Any, ...]) -> tuple[ColumnTest, ...] | None:
    """For truth, predictions and perhaps weights; or None if their types or shapes cannot pass."""
    form = []
    for array in batch:
        if type(array) is not np.ndarray or not array.ndim or len(array) != len(batch[0]):
            return None
        form.append((array.dtype, array.shape[1:]))
    return _tests_for_form(screen, *form) if 0 < batch[1].size <= CHUNK else None


@lru_cache(maxsize=256)
def _tests_for_form(
    screen: Screen, truth: Any, values: Any, weights: Any = None
) -> tuple[ColumnTest, ...] | None:
    """Each column is given as its type and the shape of one row."""
    limit, (dtype, row) = screen.truth, values
    if row == (screen.columns,) and not truth[1]:
        limit, second = min(limit, screen.columns), _scores(screen, dtype, row)
    elif row not in _FLAT or truth[1] not in _FLAT:
        return None
    elif screen.labels:
        second = _labels(screen.lowest_label, screen.labels, dtype, row)
    else:
        second = _scores(screen, dtype, row) if screen.scores else None
    first = _labels(screen.lowest_label, limit, *truth)
    if first is None or second is None:
        return None
    if weights is None:
        return first, second
    fits = weights[0] in SCORE_TYPES and weights[1] in _FLAT
    return (first, second, ColumnTest(_are_weights, *weights)) if fits else None


def _labels(lowest: int, limit: int, dtype: np.dtype, row: tuple[int, ...]) -> ColumnTest | None:
    narrow = np.min_scalar_type(max(limit - 1, 0))
    if dtype in SCORE_TYPES:  # as the truth for a binary cross-entropy is
        return ColumnTest(partial(_are_whole_between, lowest, limit), narrow, row)
    if dtype.kind not in "iub" or not dtype.isnative:
        return None
    limit = limit if dtype.kind == "b" else min(limit, np.iinfo(dtype).max + 1)
    below = _bits_below(limit, dtype)
    passes = (lambda labels: below(labels) and smallest(labels) >= lowest) if lowest else below
    return ColumnTest(passes, narrow, row)


def _scores(screen: Screen, dtype: np.dtype, row: tuple[int, ...]) -> ColumnTest | None:
    if dtype not in SCORE_TYPES:
        return None
    if not screen.probabilities and not screen.sum_to_one:
        return ColumnTest(lambda scores: scores.item(scores.argmax()) <= inf, dtype, row)  # not NaN
    bits_of_one = np.ones(1, dtype).view(f"u{dtype.itemsize}").item()
    within = _bits_below(bits_of_one + 1, dtype)
    if row in _FLAT or not screen.sum_to_one:
        return ColumnTest(within, dtype, row)
    return ColumnTest(lambda table: within(table) and surely_sums_to_one(table), dtype, row)


def _bits_below(limit: int, dtype: np.dtype) -> Test:
    """Read as unsigned, a negative value or NaN is huge, so one pass checks both ends."""
    unsigned = np.dtype(f"u{dtype.itemsize}")

    def passes(array: Array) -> Any:
        bits = array.view(unsigned)
        return bits.item(bits.argmax()) < limit

    return passes


def _are_whole_between(lowest: int, limit: int, floats: Array) -> bool:
    within = largest(floats) < limit and smallest(floats) >= lowest
    return within and not np.count_nonzero(np.floor(floats) != floats)


def _are_weights(weights: Array) -> Any:
    return smallest(weights) > 0 and largest(weights) < inf
