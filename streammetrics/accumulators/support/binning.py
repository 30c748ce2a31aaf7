"""The settings that the three ROC accumulators share."""

from collections.abc import Iterable
from numbers import Real
from typing import Any

from streammetrics.inputs import settings
from streammetrics.parts.histograms import DEFAULT_BINS, MAX_BINS

MAX_FOCUS = 1024


def checked_max_bins(value: Any) -> int | None:
    return None if value is None else settings.whole_number("max_bins", value, 1, MAX_BINS)


def checked_focus(values: Any) -> tuple[float, ...]:
    values = values.tolist() if hasattr(values, "tolist") else values
    scores = list(values) if isinstance(values, Iterable) else [] if values is None else [values]
    if len(scores) > MAX_FOCUS or not all(isinstance(x, Real) and x == x for x in scores):
        raise ValueError(
            f"focus takes up to {MAX_FOCUS:,} scores, as in result.crowded, "
            f"got {settings.shown(values)}"
        )
    return tuple(sorted({float(score) + 0.0 for score in scores}))


def shared_focus(mine: tuple[float, ...], theirs: tuple[float, ...]) -> tuple[float, ...]:
    return tuple(sorted(set(mine) & set(theirs)))


def default_bins(mine: int | None, theirs: int | None) -> None:
    """Let None merge with the number of bins that format 1 saved for the default."""
    if {mine, theirs} != {None, DEFAULT_BINS}:
        raise LookupError
