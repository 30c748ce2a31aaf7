"""Whether the numbers that a path names keep a limit."""

import math
from collections.abc import Mapping
from dataclasses import dataclass
from numbers import Real

import numpy as np

from streammetrics.inputs import settings
from streammetrics.inputs.arrays import Array
from streammetrics.inputs.errors import shorten
from streammetrics.replay.reporting.gates.metrics import quantity_of
from streammetrics.replay.reporting.gates.mistakes import AbsentError
from streammetrics.replay.reporting.gates.outcomes import CheckedNumber, GateState, Outcome
from streammetrics.replay.reporting.gates.paths import Matches, Numbers
from streammetrics.results import text
from streammetrics.results.containers.summaries import BoundedColumn
from streammetrics.results.metrics.facts import known_direction, natural_range
from streammetrics.results.records import Reading
from streammetrics.results.roc.areas.ranking import ROUNDING

_MOST_NAMED = 5
_MOST_KEPT = 20
# An average that is exactly at a limit may come out a few last bits short of it.
_LAST_BITS = 1e-15


@dataclass(frozen=True)
class Gate:
    """A limit on the numbers at a path. One on the side that is better is a ValueError."""

    path: str
    limit: float
    at_least: bool
    min_rows: int = 0

    def __post_init__(self) -> None:
        settings.whole_number("min_rows", self.min_rows, 0, 1 << 62)
        is_number = isinstance(self.limit, Real) and math.isfinite(self.limit)
        if not (isinstance(self.path, str) and is_number):
            given = f"{settings.shown(self.path)} and {settings.shown(self.limit)}"
            raise ValueError(f"a gate is a path and a finite number, got {given}")
        self._require_side(known_direction(quantity_of(self.path)))
        low, high = natural_range(quantity_of(self.path))
        if self.limit < low if self.at_least else self.limit > high:
            side = f"under {_plain(low)}" if self.at_least else f"over {_plain(high)}"
            raise ValueError(
                f"{self.path} is never {side}, so a limit of {_plain(self.limit)} would pass any "
                "model" + "; write 5% as 0.05" * (not self.at_least)
            )

    @property
    def name(self) -> str:
        return f"{self.path}{'>=' if self.at_least else '<='}{_plain(self.limit)}"

    def _require_side(self, higher_is_better: bool | None) -> None:
        if higher_is_better not in (None, self.at_least):
            wrong, right = ("under", "over") if self.at_least else ("over", "under")
            raise ValueError(
                f"{'higher' if higher_is_better else 'lower'} is better for {self.path}, so "
                f"--fail-{wrong} would pass a bad model; "
                f"pass --fail-{right} {self.path}={_plain(self.limit)}"
            )

    def outcome(self, numbers: Numbers, *, live: bool = False) -> Outcome:
        """While rows are `live`, a number that is missing or lacks a class is only undecided.

        Raises:
            ValueError: No rows could give the report such a number, or lower is better for it.
        """
        try:
            found = numbers.matching(self.path)
        except ValueError as error:
            if not (live or isinstance(error, AbsentError)):
                raise
            return Outcome(self.name, "undecided", str(error))
        self._require_side(found[0].higher_is_better)
        return _Judgement(self, numbers, found, live).outcome()

    def is_kept(self, numbers: Numbers) -> bool:
        """For one number. A bare answer could not say which groups a star had left out."""
        found = numbers.matching(self.path, wild=False)
        self._require_side(found[0].higher_is_better)
        outcome = _Judgement(self, numbers, found, live=False).outcome()
        if outcome.state == "undecided":
            raise ValueError(outcome.message)
        return bool(outcome)


def gates_of(
    fail_under: Mapping[str, float], fail_over: Mapping[str, float], min_rows: int
) -> list[Gate]:
    sides = ((fail_under, True), (fail_over, False))
    if not all(isinstance(limits, Mapping) for limits, _ in sides):
        raise ValueError('fail_under and fail_over map paths to limits, as in {"roc.auc": 0.8}')
    return [Gate(*pair, side, min_rows) for limits, side in sides for pair in limits.items()]


class _Judgement:
    """All the numbers of a gate in one row, and masks that say what became of each."""

    def __init__(self, gate: Gate, numbers: Numbers, found: list[Matches], live: bool) -> None:
        self._gate, self._numbers, self._found = gate, numbers, found
        self._is_pattern = found[0].is_pattern
        self._starts = np.cumsum([0, *(len(each.rows) for each in found)])
        self._column = BoundedColumn(*np.concatenate([each.column for each in found], 1))
        self._rows = np.concatenate([each.rows for each in found])
        self._small = self._rows < gate.min_rows * self._is_pattern
        self._undefined = np.isnan(self._column.value) & ~self._small
        if self._is_pattern or live:
            self._undefined[self._undefined] = self._lack_a_class()
        else:
            self._undefined[:] = False
        self._checked = ~(self._small | self._undefined)

        # From here on higher is better.
        sign = 1 if gate.at_least else -1
        self._merit, limit = sign * self._column.value, sign * gate.limit
        low, high = np.sort(sign * np.array(self._column.ends()), 0)
        margin = 2 * ROUNDING
        with np.errstate(invalid="ignore"):
            self._is_wide = high - low > 2 * margin
        self._open = self._checked & self._is_wide & (low + margin < limit) & (limit <= high)
        keeps = self._merit >= limit - abs(limit) * _LAST_BITS
        self._failing = self._checked & ~self._open & ~keeps

    def _lack_a_class(self) -> Array:
        masks = np.split(self._undefined, self._starts[1:-1])
        answers = [
            self._numbers.metrics.lack_a_class(each.metric, each.level, each.indices[mask])
            for each, mask in zip(self._found, masks, strict=True)
            if mask.any()
        ]
        return np.concatenate([np.empty(0, bool), *answers])

    def outcome(self) -> Outcome:
        state: GateState
        if self._failing.any():
            state, worst = "failed", self._worst(self._failing)
        elif self._open.any() or not self._checked.any():
            state, worst = "undecided", self._worst(self._open)
        else:
            state, worst = "passed", self._worst(self._checked)[:1]
        wording = self._of_many if self._is_pattern else self._of_one
        masks = (self._checked, self._failing, self._small, self._undefined)
        checked, failing, too_small, undefined = (int(mask.sum()) for mask in masks)
        kept = tuple(
            CheckedNumber(self._path(x), self._reading(x), int(self._rows[x])) for x in worst
        )
        message = wording(state, worst)
        return Outcome(
            self._gate.name, state, message, checked, failing, too_small, undefined, kept
        )

    def _worst(self, mask: Array) -> list[int]:
        """Undefined values come first, and of equal ones those with more rows."""
        places = np.flatnonzero(mask)
        merit = np.where(np.isnan(self._merit[places]), -np.inf, self._merit[places])
        worst: list[int] = places[np.lexsort((-self._rows[places], merit))[:_MOST_KEPT]].tolist()
        return worst

    def _at(self, place: int) -> tuple[Matches, int]:
        index = int(self._starts.searchsorted(place, "right")) - 1
        return self._found[index], place - int(self._starts[index])

    def _path(self, place: int) -> str:
        return Matches.path(*self._at(place))

    def _name(self, place: int) -> str:
        return shorten(Matches.name(*self._at(place)), 80)

    def _reading(self, place: int) -> Reading:
        reading = Reading(*(float(numbers[place]) for numbers in self._column))
        return reading if self._is_wide[place] else Reading(reading.value)

    def _shown(self, place: int) -> str:
        """With the digits that it takes to tell the value from the limit."""
        value, low, high = self._reading(place)
        if math.isnan(value):
            return "undefined"
        if self._open[place] or high - low > 1e-4:
            return text.span(low, high, 6 if self._open[place] else 4)
        limit, roundings = self._gate.limit, (round(value, digits) for digits in range(4, 17))
        apart = (x for x in roundings if (x - limit) * (value - limit) > 0 and (x or not value))
        is_rate = self._found[0].higher_is_better is not None
        return (repr if is_rate else _plain)(next(apart, value))

    @property
    def _wanted(self) -> str:
        return f"at {'least' if self._gate.at_least else 'most'} {_plain(self._gate.limit)}"

    def _of_one(self, state: GateState, worst: list[int]) -> str:
        path = self._gate.path
        if state != "undecided":
            link = "which is" if state == "passed" else "and must be"
            return f"{path} is {self._shown(0)}, {link} {self._wanted}"
        if not worst:
            return f"{path} is not defined yet, as the truth lacks a class"
        return (
            f"cannot tell if {path} is {self._wanted}: scores share bins, so it is only "
            f"known to be {self._shown(0)}; replay again with {self._numbers.remedy()}"
        )

    def _of_many(self, state: GateState, worst: list[int]) -> str:
        path, checked = self._gate.path, self._count(self._checked)
        if state == "failed":
            share = f"{self._failing.sum():,} of {checked}"
            parts = [f"{path} must be {self._wanted}, and fails in {share}: {self._listed(worst)}"]
        elif state == "passed":
            worst_one = f"the {'lowest' if self._gate.at_least else 'highest'} is"
            parts = [
                f"{path} is {self._wanted} in {checked}, and {worst_one} {self._listed(worst)}"
            ]
        else:
            parts = [f"cannot tell if {path} is {self._wanted}"]
            parts[0] += "" if worst else ", as there is nothing to check"
        if self._open.any():
            doubts = self._listed(self._worst(self._open))
            parts.append(f"scores share bins in {self._count(self._open)}: {doubts}")
            parts.append(f"replay again with {self._numbers.remedy()}")
        if self._undefined.any():
            largest = self._worst(self._undefined)
            names = _some([self._name(x) for x in largest], int(self._undefined.sum()))
            parts.append(
                f"not checked in {self._count(self._undefined)} where the truth lacks a class, "
                f"so that it is undefined: {names}"
            )
        if self._small.any():
            most = f" (the largest has {self._rows.max():,.0f})" * bool(self._small.all())
            few = f"under {self._gate.min_rows:,} rows{most}"
            parts.append(f"not checked in {self._count(self._small)} of {few}")
        return "; ".join(parts)

    def _listed(self, places: list[int]) -> str:
        total = next(x for x in (self._failing, self._open, None) if x is None or x[places[0]])
        items = [
            f"{self._name(x)} = {self._shown(x)} ({_counted(int(self._rows[x]), 'row', 'rows')})"
            for x in places[:_MOST_NAMED]
        ]
        return _some(items, 1 if total is None else int(total.sum()))

    def _count(self, mask: Array) -> str:
        first = self._found[0]
        nouns = ("group", "groups") if first.metric.label is None else ("class", "classes")
        if first.any_group and first.metric.label is not None:
            nouns = ("class of a group", "classes of groups")
        return _counted(int(mask.sum()), *nouns)


def _counted(count: int, one: str, many: str) -> str:
    return f"{count:,} {one if count == 1 else many}"


def _some(names: list[str], total: int) -> str:
    more = total - min(len(names), _MOST_NAMED)
    return ", ".join(names[:_MOST_NAMED]) + f" and {more:,} more" * (more > 0)


def _plain(number: float) -> str:
    return repr(float(number)).removesuffix(".0")
