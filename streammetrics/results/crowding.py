"""What a result with crowded bins says: the scores to focus on, and a range for each number."""

import math
import sys
from collections.abc import Mapping, Sequence

import numpy as np

from streammetrics.inputs.arrays import Array
from streammetrics.results.base import logger_keys

Bounds = tuple[float, float]
ENDS = ("low", "high")

_MOST_NAMED = 8


def focus_scores(ranges: Array) -> tuple[float, ...]:
    """A score in each bin, from a row of lowest scores and a row of highest. Rising, no repeats."""
    return tuple(sorted({_roundest(low, high) for low, high in ranges.T.tolist()}))


def _roundest(low: float, high: float) -> float:
    """The middle, cut to the fewest digits that stay inside: scores crowd at round numbers."""
    if low <= 0 <= high:
        return 0.0
    middle = max(low, -sys.float_info.max) / 2 + min(high, sys.float_info.max) / 2
    for digits in range(1, 17):
        rounded = float(f"{middle:.{digits}g}")
        if low <= rounded <= high and math.isfinite(rounded):
            return rounded
    return middle


def with_bounds(scalars: dict[str, float], bounds: Mapping[str, Bounds]) -> dict[str, float]:
    """The scalars, then `<key>_low` and `<key>_high` for each key that has bounds."""
    if not bounds:
        return scalars
    ends = [(f"{key}_{end}", bounds[key][i]) for key in bounds for i, end in enumerate(ENDS)]
    return logger_keys([*scalars.items(), *ends])


def outward(bounds: Bounds, digits: int) -> tuple[str, str]:
    """Rounded outward, so that the printed range still holds the exact value."""
    scale = 10**digits
    low, high = np.floor(bounds[0] * scale) / scale, np.ceil(bounds[1] * scale) / scale
    return f"{low:.{digits}f}", f"{high:.{digits}f}"


def figure(value: float, bounds: Bounds | None) -> str:
    """A metric, followed by its range if binning has left it one."""
    if bounds is None or not bounds[0] < bounds[1]:
        return f"{value:.4f}"
    return f"{value:.4f} ({' to '.join(outward(bounds, 4))})"


def figures(values: Mapping[str, float], bounds: Mapping[str, Bounds]) -> str:
    """For a repr."""
    return ", ".join(f"{name}={figure(value, bounds.get(name))}" for name, value in values.items())


def advice(crowded: Sequence[float], focus: Sequence[float]) -> str:
    """What to pass next time. The focus in use is part of it, as it may be curing other bins."""
    scores = sorted({*focus, *crowded})
    if len(scores) > _MOST_NAMED:
        return "count again with a higher max_bins, or with the scores of .crowded added to focus"
    return f"count again with focus={scores}"


def footnote(crowded: Sequence[float], focus: Sequence[float]) -> str:
    """A last line for a printout, or nothing."""
    return f"\nScores crowd into shared bins; {advice(crowded, focus)}" if crowded else ""
