"""The differences between two sides, over all rows and by slice, allowing for their number."""

import math
from collections.abc import Callable, Iterable, Sequence
from dataclasses import replace
from typing import Any, NamedTuple

from streammetrics.comparing import DifferenceTest, shared_level
from streammetrics.replay.comparing.likeness import Pairing
from streammetrics.replay.comparing.questions import ComparedMetric, Way
from streammetrics.results import CollectionResult, NoIntervalError
from streammetrics.results.metrics import facts
from streammetrics.results.records import UNDEFINED, Reading
from streammetrics.results.uncertainty.comparison import Comparison
from streammetrics.results.uncertainty.estimate import Estimate, finite_or_none
from streammetrics.results.uncertainty.estimating import estimate_of

LEVEL = 0.95
NO_ROWS = "there are no rows"
NEEDS_UNITS = "an interval needs a state that was saved with --id or --unit"
_TOTAL = "a total depends on which rows there are, so it is compared only on the same rows"


class Place(NamedTuple):
    """Some rows of both sides, such as a slice.

    Attributes:
        prefix: The start of its paths, such as "groups.east."; empty for all the rows.
        name, title: In its own table, and among other slicings: "east", and "region east".
        members: Makes each side's results, or None for a side that has no such rows.
    """

    prefix: str
    name: str
    title: str
    rows: tuple[int, int]
    members: Callable[[], Sequence[CollectionResult | None]]


class Difference(NamedTuple):
    """One metric in one place. Its `verdict` allows for all that were looked at with it."""

    question: ComparedMetric
    place: Place
    readings: tuple[Reading, Reading]
    comparison: Comparison
    verdict: str

    @property
    def path(self) -> str:
        return self.place.prefix + self.question.path

    @property
    def gain(self) -> float:
        """The difference, positive if it favours B; 0 if it is undefined."""
        gain = self.comparison.difference * (-1 if self.question.higher_is_better is False else 1)
        return 0.0 if math.isnan(gain) else gain

    def among(self, metrics: int) -> "Difference":
        """With a verdict that also allows for having looked at this many metrics."""
        comparison = self.comparison
        is_lost = comparison.p_value * metrics >= 1 - comparison.level and metrics > 1
        return self._replace(verdict="unclear") if is_lost else self

    def to_dict(self) -> dict[str, Any]:
        fields = self.comparison.to_dict() | {"verdict": self.verdict}
        del fields["metric"]
        for side, reading, rows in zip("ab", self.readings, self.place.rows, strict=True):
            fields[f"rows_{side}"] = rows
            if reading.is_range:
                fields[f"{side}_bounds"] = list(map(finite_or_none, reading[1:]))
        return fields


class Estimated(NamedTuple):
    """All that a difference needs but its level, which depends on how many others there are."""

    question: ComparedMetric
    place: Place
    a: Estimate
    b: Estimate

    @property
    def is_testable(self) -> bool:
        return not (self.a.reason or self.b.reason)


def estimated(place: Place, questions: Iterable[ComparedMetric]) -> list[Estimated]:
    """A slice's results are made once and then let go, as their replicates take much room."""
    members = place.members()
    found = []
    for question in questions:
        a, b = map(_estimate, members, question.in_slices if place.prefix else question.overall)
        found.append(Estimated(question, place, a, b))
    return found


def _estimate(members: CollectionResult | None, way: Way) -> Estimate:
    quantity = way.reader.quantity
    if members is None:
        return Estimate(reading=UNDEFINED, quantity=quantity, reason=NO_ROWS)
    try:
        return estimate_of(members, way.metric, None, way.reader)
    except NoIntervalError:
        return Estimate(reading=way.reader.read(members), quantity=quantity, reason=NEEDS_UNITS)


def together(family: Sequence[Estimated], pairing: Pairing) -> list[Difference]:
    """With intervals that all hold at once, so that chance seldom makes any of them stand out."""
    level = shared_level(LEVEL, sum(each.is_testable for each in family))
    return [_difference(each, pairing, level) for each in family]


def _difference(estimates: Estimated, pairing: Pairing, level: float) -> Difference:
    question, place, a, b = estimates
    test = DifferenceTest(question.path, None, None if pairing.by else False, None)
    comparison = test.of(a, b, level)
    if a.reason and a.reason == b.reason:
        comparison = replace(comparison, reason=a.reason)
    if pairing.why_not:
        comparison = replace(comparison, why_unpaired=pairing.why_not)
    elif not estimates.is_testable:  # which is all that keeps it from being paired
        comparison = replace(comparison, paired=place.rows[0] == place.rows[1], why_unpaired=None)
    if facts.is_total(question.quantity) and not comparison.paired:
        nothing: dict[str, Any] = dict.fromkeys(("low", "high", "p_value"), math.nan)
        comparison = replace(comparison, reason=_TOTAL, **nothing)
    return Difference(question, place, (a.reading, b.reading), comparison, comparison.verdict)
