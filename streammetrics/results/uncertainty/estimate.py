"""A metric's value with what is known of its sampling error, and the interval that follows."""

import math
from collections.abc import Callable
from dataclasses import dataclass
from typing import Any, Self

import numpy as np

from streammetrics.results import text
from streammetrics.results.base import Result
from streammetrics.results.metrics.facts import natural_range
from streammetrics.results.records import Reading
from streammetrics.results.uncertainty.student import critical

# Differences this small beside a value are rounding errors.
ROUNDING = 1e-13
NO_VARIATION = "the metric is the same in every resample, so the data cannot show how it varies"


class Interval(tuple[float, float]):
    """A confidence interval. It is the tuple `(low, high)`, with more attributes.

    Attributes:
        value: The metric over all rows.
        level: How often such an interval holds the population's value.
        standard_error: The metric's standard deviation over samples like this one.
        degrees_of_freedom: One less than the buckets with rows; infinite without a `Jackknife`.
        reason: Why there is no interval, or None if there is one.

    Examples:
        >>> import streammetrics as sm
        >>> result = sm.ConfusionAccumulator().update([0, 1] * 50, [0, 1, 1, 1] * 25).compute()
        >>> low, high = interval = result.interval("accuracy")
        >>> low < interval.value == 0.75 < high
        True
    """

    value: float
    level: float
    standard_error: float
    degrees_of_freedom: float
    reason: str | None

    def __new__(
        cls,
        low: float = math.nan,
        high: float = math.nan,
        *,
        value: float = math.nan,
        level: float = 0.95,
        standard_error: float = math.nan,
        degrees_of_freedom: float = math.nan,
        reason: str | None = None,
    ) -> Self:
        """Internal: intervals come from a result's `interval`."""
        interval = super().__new__(cls, (float(low), float(high)))
        vars(interval).update(value=value, level=level, standard_error=standard_error)
        vars(interval).update(degrees_of_freedom=degrees_of_freedom, reason=reason)
        return interval

    def __getnewargs__(self) -> tuple[float, float]:
        return self.low, self.high

    def __setattr__(self, name: str, value: Any) -> None:
        raise AttributeError(f"Interval is frozen; cannot set {name}")

    @property
    def low(self) -> float:
        """The lower end, or NaN if the data gives no interval."""
        return self[0]

    @property
    def high(self) -> float:
        """The upper end, or NaN if the data gives no interval."""
        return self[1]

    def to_dict(self) -> dict[str, Any]:
        """Return the attributes as JSON-ready values, with None for NaN and inf."""
        fields = {"value": self.value, "low": self.low, "high": self.high, **vars(self)}
        return {name: finite_or_none(value) for name, value in fields.items()}

    def span(self) -> str:
        """Return the ends as text, rounded outward."""
        return text.span(self.low, self.high, digits_for(self.high - self.low))

    def __str__(self) -> str:
        value = text.metric(self.value, digits_for(self.high - self.low))
        if self.reason:
            return f"{value} (no interval: {self.reason})"
        return f"{value} ({percent(self.level)} interval {self.span()})"

    def __repr__(self) -> str:
        return f"<Interval {self}>"


def finite_or_none(value: Any) -> Any:
    return None if isinstance(value, float) and not math.isfinite(value) else value


def percent(level: float) -> str:
    return f"{100 * level:.6g}%"


def digits_for(width: float) -> int:
    """Four decimals, or enough to show two digits of a narrow interval's width."""
    return min(max(4, 1 - math.floor(math.log10(width))), 15) if 0 < width < math.inf else 4


@dataclass(kw_only=True)
class Estimate:
    """On its own, this is a value that has no interval, for a `reason`."""

    reading: Reading
    quantity: str
    reason: str | None = None
    standard_error: float = math.nan
    degrees: float = math.nan
    coarse_bin_error: float = (
        0.0  # how far the metric moves on the coarser bins that were resampled
    )
    bias: float = 0.0  # how much noise alone may have added to it; negative if that lowers it
    # Given a number of units, how far that many more could make the metric fall and rise.
    reach: Callable[[float], tuple[float, float]] | None = None

    @property
    def limits(self) -> tuple[float, float]:
        """The metric's range. One of the user's own may have a known name and another scale."""
        low, high = natural_range(self.quantity)
        return (low, high) if low <= self.reading.value <= high else (-math.inf, math.inf)

    @property
    def allowance(self) -> tuple[float, float]:
        """How far below and above the value the interval should start, for binning and bias."""
        value, low, high = self.reading
        down, up = (value - low, high - value) if self.reading.is_range else (0.0, 0.0)
        down, up = max(down, 0.0) + max(self.bias, 0.0), max(up, 0.0) + max(-self.bias, 0.0)
        return down + self.coarse_bin_error, up + self.coarse_bin_error

    def spread(self, level: float) -> tuple[float, float]:
        """How far below and above the value the resamples put the ends."""
        raise NotImplementedError

    def unseen(self, level: float) -> tuple[float, float]:
        """How far z**2 more units could move it down and up, as many as Wilson's interval adds."""
        return self.reach(critical(level) ** 2) if self.reach else (0.0, 0.0)

    def interval(self, level: float) -> Interval:
        value = self.reading.value
        known: dict[str, Any] = {"value": value, "level": level, "degrees_of_freedom": self.degrees}
        if self.reason:
            return Interval(reason=self.reason, **known)
        down, up = map(max, self.spread(level), self.unseen(level))
        if not down + up > ROUNDING * abs(value):
            return Interval(reason=NO_VARIATION, **known)
        low, high = np.clip(
            [value - down - self.allowance[0], value + up + self.allowance[1]], *self.limits
        )
        return Interval(low, high, standard_error=self.standard_error, **known)


def why_undefined(value: float, rows: int) -> str | None:
    if not rows:
        return "there are no rows"
    if math.isnan(value):
        return "the metric is undefined on these rows"
    return "the metric is infinite on these rows" if math.isinf(value) else None


def why_unbounded(result: Result, name: str | None) -> str | None:
    """A function, which has no name, may be anywhere if the bins are crowded."""
    if name is None and result.crowded:
        return f"a function has no bounds, and {result.remedy()}"
    return None
