"""The difference between two estimates of one metric, and what it means."""

import math
from collections.abc import Iterator, Mapping
from dataclasses import asdict, dataclass, replace
from typing import Any, NamedTuple

import numpy as np

from streammetrics.results import text
from streammetrics.results.base import MOST_LISTED, UnknownKeyError
from streammetrics.results.containers.keys import key_text, keys_title
from streammetrics.results.uncertainty import student
from streammetrics.results.uncertainty.estimate import (
    NO_VARIATION,
    ROUNDING,
    Estimate,
    digits_for,
    finite_or_none,
    percent,
)
from streammetrics.results.uncertainty.jackknife.intervals import Jackknifed

_USUAL_LEVEL = 0.95  # at which each side's interval is read, to see how lopsided it is
_FEW_UNITS = 50


@dataclass(frozen=True, kw_only=True, repr=False)
class Comparison:
    """How a metric differs between two results, A and B. Print it for a verdict in words.

    Attributes:
        metric: Its name.
        a: Its value for A.
        b: Its value for B.
        difference: B less A.
        low: The lower end of the difference's confidence interval; NaN if the data gives none.
        high: Its upper end.
        level: The interval's level.
        p_value: The chance of so large a difference either way, if the true values are equal.
        paired: Whether each unit was compared with itself.
        standard_error: That of the difference.
        degrees_of_freedom: Those of its Student's t.
        higher_is_better: None if that is not known.
        reason: Why there is no interval, or None if there is one.
        why_unpaired: Why the two sides are not paired, or None if they are.

    Examples:
        >>> import streammetrics as sm
        >>> a = sm.ConfusionAccumulator().update([0, 1] * 50, [0, 0] * 50)
        >>> sm.compare(a, a.empty().update([0, 1] * 50, [0, 1] * 50), "accuracy").verdict
        'better'
    """

    metric: str
    a: float
    b: float
    difference: float
    low: float = math.nan
    high: float = math.nan
    level: float
    p_value: float = math.nan
    paired: bool
    standard_error: float = math.nan
    degrees_of_freedom: float = math.nan
    higher_is_better: bool | None
    reason: str | None = None
    why_unpaired: str | None = None

    @property
    def verdict(self) -> str:
        """Whether B is "better" or "worse", or else "higher" or "lower" if neither is known to be.

        It is "unclear" if the interval holds 0, and "unknown" if there is no interval.
        """
        if self.reason:
            return "unknown"
        if self.low <= 0 <= self.high:
            return "unclear"
        if self.higher_is_better is None:
            return "higher" if self.difference > 0 else "lower"
        return "better" if (self.difference > 0) == self.higher_is_better else "worse"

    def to_dict(self) -> dict[str, Any]:
        """The attributes and the verdict as JSON-ready values, with None for NaN and inf."""
        fields = asdict(self) | {"verdict": self.verdict}
        return {name: finite_or_none(value) for name, value in fields.items()}

    def _figures(self) -> tuple[str, str, str, str]:
        """A, B, the difference and its interval."""
        digits = digits_for(self.high - self.low)
        a, b, size = (text.metric(x, digits) for x in (self.a, self.b, abs(self.difference)))
        sign = "+" if self.difference > 0 else "-" if self.difference < 0 else ""
        return a, b, sign + size, "" if self.reason else text.span(self.low, self.high, digits)

    def _pairing(self) -> str:
        if not self.paired:
            return f"Unpaired, since {self.why_unpaired}."
        return f"Paired by unit, with {self.degrees_of_freedom:,.0f} degrees of freedom."

    def __str__(self) -> str:
        (a, b, difference, span), metric = self._figures(), text.printable(self.metric)
        values = f"{metric} is {b} for B and {a} for A"
        if self.reason:
            return f"Cannot tell whether B differs from A: {values}, but {self.reason}."
        lead = f"B is {self.verdict} than A"
        if self.verdict == "unclear":
            lead = "No clear difference between A and B"
        evidence = f"{percent(self.level)} interval {span}, p {p_text(self.p_value, '= ')}"
        return f"{lead}: {values}, a difference of {difference} ({evidence}). {self._pairing()}"

    def __repr__(self) -> str:
        return f"<Comparison: {self}>"


def p_text(p_value: float, equals: str = "") -> str:
    if math.isnan(p_value):
        return ""
    return "< 0.0001" if p_value < 1e-4 else f"{equals}{p_value:.2g}"


class _StandardErrors(NamedTuple):
    """The standard error of a difference, and its lopsided forms for the lower and upper end."""

    usual: float
    down: float
    up: float
    degrees: float


def why_unpaired(a: Estimate, b: Estimate, *, same_units: bool = True) -> str | None:
    if not (isinstance(a, Jackknifed) and isinstance(b, Jackknifed)):
        return "pairing needs a Jackknife on both sides"
    if a.design.buckets != b.design.buckets:
        return f"A has {a.design.buckets:,} buckets and B has {b.design.buckets:,}"
    if a.is_balanced != b.is_balanced and not (a.reason or b.reason):
        return "the metric reads thresholds on one side only"
    if same_units and a.design.units != b.design.units:
        return "A and B saw different units, or different numbers of rows for some unit"
    return None


def compared(a: Estimate, b: Estimate, blank: Comparison) -> Comparison:
    """Adds the interval and p-value to `blank`, a comparison that has only the two values."""
    for side, estimate in (("A", a), ("B", b)):
        reason = estimate.reason if blank.paired else estimate.interval(_USUAL_LEVEL).reason
        if reason:
            return replace(blank, reason=f"for {side} {reason}")
    if blank.paired and isinstance(a, Jackknifed) and isinstance(b, Jackknifed):
        error = _paired(a, b)
    else:
        error = _unpaired(a, b)
    if isinstance(a, Jackknifed) and isinstance(b, Jackknifed):
        error = error._replace(degrees=min(error.degrees, _degrees_of_few(a, b, blank.paired)))
    if not error.down + error.up > 0:
        return replace(blank, reason=NO_VARIATION, degrees_of_freedom=error.degrees)
    # Binning leaves the difference itself within these.
    least = blank.difference - b.allowance[0] - a.allowance[1]
    most = blank.difference + b.allowance[1] + a.allowance[0]
    gap, toward_zero = (least, error.down) if least > 0 else (max(-most, 0), error.up)
    t = gap / toward_zero if toward_zero else math.inf if gap else 0.0
    critical = student.critical(blank.level, error.degrees)
    return replace(
        blank,
        low=max(least - critical * error.down, b.limits[0] - a.limits[1]),
        high=min(most + critical * error.up, b.limits[1] - a.limits[0]),
        p_value=student.p_value(t, error.degrees),
        standard_error=error.usual,
        degrees_of_freedom=error.degrees,
    )


def _degrees_of_few(a: Jackknifed, b: Jackknifed, paired: bool) -> float:
    """If a difference rests on a few units, such as three positives, its error is as uncertain.

    That matters most far out in the tails, where the intervals of many groups end.
    """
    rarest = (a.rarest_units - 1, b.rarest_units - 1)
    degrees = max(min(rarest) if paired else sum(rarest), 1)
    return float(round(degrees)) if degrees < _FEW_UNITS else math.inf


def _paired(a: Jackknifed, b: Jackknifed) -> _StandardErrors:
    degrees = min(len(np.union1d(a.design.numbers, b.design.numbers)), len(a.deviations)) - 1
    error = math.hypot(a.hidden_error, b.hidden_error, *(b.deviations - a.deviations).tolist())
    if error > ROUNDING * (abs(a.reading.value) + abs(b.reading.value)):
        return _StandardErrors(error, error, error, degrees)
    # The two differ alike on every unit, but might not on a few that the sample missed.
    z = student.critical(_USUAL_LEVEL)
    unseen = max(*a.unseen(_USUAL_LEVEL), *b.unseen(_USUAL_LEVEL))
    lean = unseen / z or z * max(a.standard_error, b.standard_error) / math.sqrt(degrees + 1)
    return _StandardErrors(error, lean, lean, degrees)


def _unpaired(a: Estimate, b: Estimate) -> _StandardErrors:
    """Newcombe's way to join two lopsided intervals, with Welch's degrees of freedom."""
    (a_down, a_up), (b_down, b_up) = _errors_down_and_up(a), _errors_down_and_up(b)
    sizes = np.array([a_down + a_up, b_down + b_up])
    shares = np.square(sizes / math.hypot(*sizes))
    inverse = float(np.square(shares) @ [1 / a.degrees, 1 / b.degrees])
    usual = math.hypot(a.standard_error, b.standard_error)
    down, up = math.hypot(b_down, a_up), math.hypot(b_up, a_down)
    return _StandardErrors(usual, down, up, 1 / inverse if inverse else math.inf)


def _errors_down_and_up(estimate: Estimate) -> tuple[float, float]:
    down, up = map(max, estimate.spread(_USUAL_LEVEL), estimate.unseen(_USUAL_LEVEL))
    critical = student.critical(_USUAL_LEVEL, estimate.degrees)
    return down / critical, up / critical


class Comparisons(Mapping[Any, Comparison]):
    """The result of `compare_groups`: a mapping from each key to that group's `Comparison`.

    Print it for a table, worst first. The groups' intervals hold together at `level`, so each has
    a higher level of its own. Their p-values are not adjusted.

    Attributes:
        overall: The Comparison of all rows, at `level`.
        names: The name of each key column.
        metric: Its name.
        level: As it was asked for.

    Examples:
        >>> import streammetrics as sm
        >>> empty, truth = sm.Grouped(sm.ConfusionAccumulator()), [0, 1] * 100
        >>> region = ["east"] * 100 + ["west"] * 100
        >>> a = empty.empty().update(truth, truth, by=region)
        >>> b = empty.empty().update(truth, truth[:100] + [0] * 100, by=region)
        >>> {key: each.verdict for key, each in sm.compare_groups(a, b, "accuracy").items()}
        {'east': 'unclear', 'west': 'worse'}
    """

    def __init__(
        self, groups: dict[Any, Comparison], overall: Comparison, names: tuple[str, ...]
    ) -> None:
        self._groups, self.overall, self.names = groups, overall, names
        self.metric, self.level = overall.metric, overall.level

    def __getitem__(self, key: Any) -> Comparison:
        if key not in self._groups:
            raise UnknownKeyError(key, "group", self._groups)
        return self._groups[key]

    def __iter__(self) -> Iterator[Any]:
        return iter(self._groups)

    def __len__(self) -> int:
        return len(self._groups)

    def to_dict(self) -> dict[str, Any]:
        """JSON-ready values: "overall", and a list of "groups", each with its "key"."""
        groups = [{"key": key, **each.to_dict()} for key, each in self.items()]
        return {"names": list(self.names), "overall": self.overall.to_dict(), "groups": groups}

    def __str__(self) -> str:
        title = keys_title(self.names)
        lines = [[text.printable(title), "B is", "A", "B", "B - A", "interval", "p"]]
        shown = sorted(self.items(), key=lambda item: _urgency(item[1]))[:MOST_LISTED]
        for key, each in shown:
            name = text.printable(key_text(key))
            lines.append([name, each.verdict, *each._figures(), p_text(each.p_value)])
        notes = [f"({len(self) - len(shown):,} more)"] * (len(shown) < len(self))
        notes += [f"The groups' intervals hold together at {percent(self.level)}."]
        notes += [f"{text.printable(key_text(k))}: {x.reason}." for k, x in shown if x.reason][:5]
        return f"{self.overall}\n\n{text.grid(lines, text_columns=2)}\n\n" + "\n".join(notes)

    def __repr__(self) -> str:
        return f"<Comparisons of {text.printable(self.metric)} in {len(self):,} groups>"


def _urgency(comparison: Comparison) -> tuple[int, float]:
    rank = {"worse": 0, "unclear": 2, "unknown": 3}.get(comparison.verdict, 1)
    gain = -comparison.difference if comparison.higher_is_better is False else comparison.difference
    return rank, 0.0 if math.isnan(gain) else gain
