"""Whether model B is better than model A, from results, accumulators or saved states."""

import os
from dataclasses import dataclass
from itertools import chain
from typing import Any, TypeAlias

from streammetrics.accumulators.base import Accumulator
from streammetrics.files import FilePath
from streammetrics.inputs import settings
from streammetrics.inputs.labels.keys import sort_keys
from streammetrics.results import GroupedResult, Result
from streammetrics.results.base import Reader, fraction
from streammetrics.results.labelling import Names
from streammetrics.results.metrics import facts, lookup
from streammetrics.results.metrics.lookup import Metric
from streammetrics.results.records import UNDEFINED
from streammetrics.results.uncertainty.comparison import (
    Comparison,
    Comparisons,
    compared,
    why_unpaired,
)
from streammetrics.results.uncertainty.estimate import Estimate
from streammetrics.results.uncertainty.estimating import estimate_of, reader_for
from streammetrics.results.uncertainty.jackknife.result import JackknifeResult
from streammetrics.storage import from_bytes, load

Side: TypeAlias = Result | Accumulator[Any] | bytes | FilePath


def compare(
    a: Side,
    b: Side,
    metric: Metric,
    level: float = 0.95,
    *,
    weights: str | None = None,
    paired: bool | None = None,
    higher_is_better: bool | None = None,
    names: Names | None = None,
) -> Comparison:
    """The difference in a metric, B less A, with its interval, p-value and verdict.

    Two `Jackknife` results that saw the same units are paired, which finds far smaller
    differences. Any others are taken as independent samples.

    Args:
        a: A result, an accumulator, the path of a saved state, or its bytes.
        b: The same for the other model.
        metric: A key of `scalars()`, a dotted path into `to_dict()`, or a function of a result.
        level: How often the interval should hold the true difference.
        weights: "counts", if a side has no Jackknife and its weights are numbers of rows.
        paired: True pairs two Jackknife results whose rows differ, as when the same users are
            seen in two weeks. False never pairs.
        higher_is_better: For the verdict on a function, or on a metric of your own.
        names: Names for the classes, as in `compute`, on the sides that are not yet results.

    Returns:
        A `Comparison`. If the data gives no interval, it has NaN and the `reason`.

    Raises:
        ValueError: A side lacks the metric or needs a Jackknife, or cannot be paired as asked.
    """
    sides = _result(a, "a", names), _result(b, "b", names)
    test = DifferenceTest(metric, weights, paired, higher_is_better)
    readers = [reader_for(metric, [side]) for side in sides]
    return test.of_all_rows(sides, readers, level)


def compare_groups(
    a: Side,
    b: Side,
    metric: Metric,
    level: float = 0.95,
    *,
    min_rows: int = 1,
    weights: str | None = None,
    paired: bool | None = None,
    higher_is_better: bool | None = None,
    names: Names | None = None,
) -> Comparisons:
    """`compare` for each group of two `Grouped` results, with or without a `Jackknife`.

    The intervals are widened to hold for all groups together (Bonferroni), so that some group is
    wrongly called better or worse no more often than one comparison would be.

    Args:
        a: A side with groups, in any form that `compare` takes.
        b: The other side.
        metric: A metric of one group's result.
        level: How often all the intervals should hold together.
        min_rows: Leaves out the groups that have fewer rows on both sides.
        weights: As in `compare`.
        paired: As in `compare`.
        higher_is_better: As in `compare`.
        names: As in `compare`.

    Returns:
        `Comparisons`: a `Comparison` for each key of either side, and `overall`.

    Raises:
        ValueError: A side has no groups, or as in `compare`.
    """
    sides = _grouped(a, "a", names), _grouped(b, "b", names)
    if len(sides[0].names) != len(sides[1].names):
        raise ValueError(f"a is grouped by {sides[0].names}, and b by {sides[1].names}")
    min_rows = settings.whole_number("min_rows", min_rows, 0, 1 << 62)
    test = DifferenceTest(metric, weights, paired, higher_is_better)
    readers = [reader_for(metric, side.representatives()) for side in sides]
    overall = test.of_all_rows((sides[0].overall, sides[1].overall), readers, level)
    large = (side.group_keys.take((side.column("n") >= min_rows).nonzero()[0]) for side in sides)
    keys: list[Any] = list(dict.fromkeys(chain.from_iterable(large)))
    estimates = {
        key: [test.estimate(x.get(key), reader) for x, reader in zip(sides, readers, strict=True)]
        for key in (sort_keys(keys) if len(sides[0].names) == 1 else keys)
    }
    tested = sum(not (first.reason or second.reason) for first, second in estimates.values())
    each_level = shared_level(level, tested)
    groups = {key: test.of(first, second, each_level) for key, (first, second) in estimates.items()}
    return Comparisons(groups, overall, sides[0].names)


def shared_level(level: float, intervals: int) -> float:
    """The level for each of some intervals, so that all of them hold at `level` (Bonferroni)."""
    return 1 - (1 - level) / intervals if intervals > 1 else level


@dataclass
class DifferenceTest:
    """The arguments of `compare` that stay the same from one group to the next."""

    metric: Metric
    weights: str | None
    paired: bool | None
    higher_is_better: bool | None

    def estimate(self, result: Result | None, reader: Reader) -> Estimate:
        if result is None:
            return Estimate(reading=UNDEFINED, quantity=reader.quantity, reason="there are no rows")
        return estimate_of(result, self.metric, self.weights, reader)

    def of_all_rows(
        self, sides: tuple[Result, Result], readers: list[Reader], level: float
    ) -> Comparison:
        level = fraction("level", level, ends=False)
        a, b = map(self.estimate, sides, readers)
        return self.of(a, b, level)

    def of(self, a: Estimate, b: Estimate, level: float) -> Comparison:
        why = why_unpaired(a, b, same_units=not self.paired)
        if self.paired and why and not (a.reason or b.reason):
            raise ValueError(f"a and b cannot be paired: {why}")
        if self.paired is not None and not self.paired:
            why = "paired=False was given"
        direction = self.higher_is_better
        blank = Comparison(
            metric=lookup.name_of(self.metric) or "the metric",
            a=a.reading.value,
            b=b.reading.value,
            difference=b.reading.value - a.reading.value,
            level=level,
            paired=why is None,
            higher_is_better=facts.known_direction(a.quantity) if direction is None else direction,
            why_unpaired=why,
        )
        return compared(a, b, blank)


def _result(side: Side, name: str, names: Names | None) -> Result:
    if isinstance(side, bytes):
        side = from_bytes(side)
    elif isinstance(side, str | os.PathLike):
        side = load(side)
    if not isinstance(side, Accumulator | Result):
        raise TypeError(
            f"{name} must be a result, an accumulator, or the path or bytes of a saved state, "
            f"got a {type(side).__name__}"
        )
    result: Result = side.compute(names=names) if isinstance(side, Accumulator) else side
    return result


def _grouped(side: Side, name: str, names: Names | None) -> GroupedResult[Any]:
    result = _result(side, name, names)
    result = result.inside if isinstance(result, JackknifeResult) else result
    if not isinstance(result, GroupedResult):
        raise ValueError(
            f"{name} has no groups; count it with Grouped(...), or pass the member that has them"
        )
    return result
