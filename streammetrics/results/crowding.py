"""What a result with crowded bins says: the scores to focus on, and a range for each number."""

import math
import sys
from collections.abc import Iterable, Mapping
from typing import NamedTuple

from streammetrics.inputs.arrays import Array
from streammetrics.results import text
from streammetrics.results.metrics.names import logger_keys

Bounds = tuple[float, float]
ENDS = ("low", "high")

_MOST_NAMED = 32


class Remedy(NamedTuple):
    """The settings with which to count the rows again, if their bins are crowded.

    Attributes:
        focus: The scores to pass as `focus`, with those in use. It is empty if none would help.
        max_bins: The value to try as `max_bins`, or 0 if a focus is enough.

    Examples:
        >>> import streammetrics as sm
        >>> print(sm.ROCAccumulator().update([0, 1], [0.2, 0.7]).compute().remedy())
        no bin is crowded
    """

    focus: tuple[float, ...] = ()  # with the focus in use, as that may be curing other bins
    max_bins: int = 0

    @classmethod
    def of(cls, ranges: Array, bins_needed: Array, in_use: tuple[float, ...]) -> "Remedy":
        """Internal: from the attributes of a `Ranking` that describe its crowded bins."""
        scores = focus_scores(ranges[:, bins_needed == 0])
        focus = tuple(sorted({*in_use, *scores})) if scores else ()
        return cls(focus, int(bins_needed.max(initial=0)))

    @classmethod
    def of_all(cls, remedies: Iterable["Remedy"]) -> "Remedy":
        """Internal: the remedy that serves for all of these."""
        focuses, max_bins = zip(cls(), *remedies, strict=True)
        return cls(tuple(sorted(set().union(*focuses))), max(max_bins))

    def advice(self) -> str:
        """Return the settings as a phrase, such as "count again with focus=[0.3]"."""
        focus = list(self.focus) if len(self.focus) <= _MOST_NAMED else "result.remedy().focus"
        settings = [f"focus={focus}"] * bool(self.focus)
        settings += [f"max_bins={self.max_bins}"] * bool(self.max_bins)
        return f"count again with {' and '.join(settings)}"

    def __str__(self) -> str:
        return (
            f"scores crowd into shared bins; {self.advice()}" if any(self) else "no bin is crowded"
        )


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


def figure(value: float, bounds: Bounds | None) -> str:
    """A metric, followed by its range if binning has left it one."""
    if bounds is None or not bounds[0] < bounds[1]:
        return f"{value:.4f}"
    return f"{value:.4f} ({text.span(*bounds)})"


def figures(values: Mapping[str, float], bounds: Mapping[str, Bounds]) -> str:
    """Each metric as `name=value`, with any range, for a repr."""
    return ", ".join(f"{name}={figure(value, bounds.get(name))}" for name, value in values.items())


def footnote(remedy: Remedy) -> str:
    """A last line for a printout, or nothing."""
    return f"\nSome values are uncertain: {remedy}" if any(remedy) else ""
