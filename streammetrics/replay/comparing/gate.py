"""--fail-if-worse: whether B is significantly worse than A at a path."""

import math
import re
from collections.abc import Sequence
from contextlib import suppress
from functools import partial
from typing import Any, NamedTuple

from streammetrics.inputs.errors import shorten
from streammetrics.replay.comparing import verdicts
from streammetrics.replay.comparing.differences import (
    NEEDS_UNITS,
    NO_ROWS,
    Difference,
    Place,
    estimated,
    together,
)
from streammetrics.replay.comparing.findings import Findings
from streammetrics.replay.comparing.places import PERIODS
from streammetrics.replay.comparing.questions import ComparedMetric
from streammetrics.replay.reporting.gates import Numbers, Outcome
from streammetrics.replay.reporting.gates.levels import GROUPS
from streammetrics.replay.reporting.gates.mistakes import AbsentError
from streammetrics.replay.reporting.gates.outcomes import CheckedNumber, GateState
from streammetrics.replay.reporting.points import MEMBER
from streammetrics.results.uncertainty import student

MOST_CHECKED = 10_000
_MOST_KEPT = 20


class _Found(NamedTuple):
    """One number that a path names. The lists have an entry for each side."""

    prefix: str
    metric: str
    name: str
    groups: list[Any]
    rows: list[int]


def outcome_of(path: str, numbers: Sequence[Numbers], findings: Findings, min_rows: int) -> Outcome:
    """`numbers` are those of A and of B.

    Raises:
        ValueError: A side can have no such number, or it is not known which way is better.
    """
    name, is_pattern = f"{path} not worse", "*" in path.split(".")
    try:
        found = _matching(path, numbers, findings, min_rows * is_pattern)
    except AbsentError as error:
        return Outcome(name, "undecided", str(error))
    large, too_small = found
    if len(large) > MOST_CHECKED:
        message = f"{path} names over {MOST_CHECKED:,} numbers; pass a higher --min-rows"
        return Outcome(name, "undecided", message)
    differences = _differences(large, findings)
    if any(each.question.higher_is_better is None for each in differences):
        raise ValueError(
            f"--fail-if-worse {path}: it is not known whether higher or lower is better"
        )
    judge = _judge_many if is_pattern else _judge_one
    state, message, worst = judge(path, differences)
    if too_small:
        message += f"; not checked in {too_small:,} of under {min_rows:,} rows"
    message += "; the comparison is unpaired" * (findings.pairing.by is None)
    checked = [each for each in differences if not each.comparison.reason]
    return Outcome(
        name,
        state,
        message,
        checked=len(checked),
        failing=sum(each.verdict == "worse" for each in checked),
        too_small=too_small,
        undefined=len(differences) - len(checked),
        worst=tuple(map(_as_checked, worst[:_MOST_KEPT])),
    )


def _matching(
    path: str, numbers: Sequence[Numbers], findings: Findings, min_rows: int
) -> tuple[list[_Found], int]:
    """Those of either side that have enough rows on one, and how many others there are."""
    start, at, rate = f".{path}".rpartition(f".{MEMBER}.")
    at_point = f"{MEMBER}.{rate}" if at and "." not in rate else None
    if at_point:  # it is wherever the scores are
        findings.questions.named(at_point)
        path = f"{start}.roc.auc"[1:]
    if of_periods := path.startswith(PERIODS):  # which are the groups of these numbers
        path = path.replace(PERIODS, GROUPS, 1)
    found: dict[tuple[str, str], _Found] = {}
    absent = []
    for side, own in enumerate(numbers):
        try:
            all_matches = own.matching(path)
        except AbsentError as error:
            absent.append(error)
            continue
        except ValueError as error:
            raise ValueError(f"--fail-if-worse: for {'AB'[side]}, {error}") from None
        for matches in all_matches:
            metric = at_point or matches.metric.name
            for place, index in enumerate(matches.indices.tolist()):
                prefix = matches.path(place).removesuffix(matches.metric.name)
                prefix = prefix.replace(GROUPS, PERIODS, 1) if of_periods else prefix
                new = _Found(prefix, metric, matches.name(place), [None, None], [0, 0])
                entry = found.setdefault((prefix, metric), new)
                entry.groups[side] = matches.level and (matches.level.grouped, index)
                entry.rows[side] = int(matches.rows[place])
    if len(absent) == len(numbers):
        raise absent[0]
    large = [each for each in found.values() if max(each.rows) >= min_rows]
    return large, len(found) - len(large)


def _differences(found: Sequence[_Found], findings: Findings) -> list[Difference]:
    places, questions = findings.places, dict[str, ComparedMetric]()
    family = []
    for prefix, metric, name, groups, (a, b) in found:
        if metric not in questions:
            questions[metric] = _question(metric, findings)
        members = partial(places.in_groups, groups) if prefix else places.whole.members
        family += estimated(Place(prefix, name, name, (a, b), members), [questions[metric]])
    return together(family, findings.pairing)


def _question(metric: str, findings: Findings) -> ComparedMetric:
    if metric.startswith(f"{MEMBER}."):
        return findings.questions.named(metric)
    with suppress(KeyError):
        if not re.search(r"\.intervals\.|_bounds\.\d$", metric):
            return findings.questions.at_path(metric)
    raise ValueError(f"--fail-if-worse takes a metric that both A and B have, got {metric!r}")


def _judge_one(
    path: str, differences: Sequence[Difference]
) -> tuple[GateState, str, list[Difference]]:
    only = differences[0]
    if only.comparison.reason or _may_hide_worse(only):
        doubt = (
            "" if only.comparison.reason else ", and scores share bins; replay with more --max-bins"
        )
        message = f"cannot tell if B is worse in {path}: it is {verdicts.evidence(only)}{doubt}"
        return "undecided", message, [only]
    failed = only.verdict == "worse"
    message = (
        f"B is {'worse' if failed else 'not clearly worse'} in {path}: {verdicts.evidence(only)}"
    )
    return "failed" if failed else "passed", message, [only]


def _judge_many(
    path: str, differences: Sequence[Difference]
) -> tuple[GateState, str, list[Difference]]:
    ordered = verdicts.worst_first(differences)
    checked = [each for each in ordered if not each.comparison.reason]
    failing = [each for each in checked if each.verdict == "worse"]
    open_ = [each for each in ordered if _is_open(each)]
    scant = [each for each in ordered if each.comparison.reason and not _is_open(each)]
    noun = "class" if ".classes.*." in path else "slice"
    noun += ("es" if noun == "class" else "s") * (len(checked) != 1)
    allowing = f"of {len(checked):,} {noun}" + ", allowing for their number" * (len(checked) > 1)
    state: GateState = "failed" if failing else "undecided" if open_ or not checked else "passed"
    if failing:
        changes = list(map(_with_change, failing))
        parts = [f"B is worse in {path} for {len(failing):,} {allowing}: {verdicts.some(changes)}"]
    elif state == "passed":
        parts = [f"B is not clearly worse in {path} for any {allowing}"]
        parts += [f"the nearest is {_with_change(x)}" for x in checked[:1] if x.gain < 0]
    else:
        parts = [
            f"cannot tell if B is worse in {path}" + ", as there is nothing to check" * (not open_)
        ]
    if open_:
        reason = open_[0].comparison.reason or "scores share bins"
        parts.append(
            f"no answer for {_names(open_)} (in {shorten(open_[0].place.name, 60)}, {reason})"
        )
    if scant:
        parts.append(f"not checked in {len(scant):,} with too little to measure: {_names(scant)}")
    return state, "; ".join(parts), failing or open_ or checked[:1]


def _with_change(difference: Difference) -> str:
    return (
        f"{shorten(difference.place.name, 40)} ({verdicts.change_figure(difference).value_text()})"
    )


def _names(differences: Sequence[Difference]) -> str:
    return verdicts.some([each.place.name for each in differences])


def _is_open(difference: Difference) -> bool:
    """Whether B may be worse unseen. Too few units or a missing class hide nothing about B."""
    reason = difference.comparison.reason
    if not reason:
        return _may_hide_worse(difference)
    a, b = (math.isfinite(reading.value) for reading in difference.readings)
    return a != b or reason.endswith((NO_ROWS, NEEDS_UNITS)) or "has no bounds" in reason


def _may_hide_worse(difference: Difference) -> bool:
    """Whether B would be clearly worse at the far end of the range that crowded bins leave."""
    comparison, change = difference.comparison, verdicts.change_figure(difference).reading
    if difference.verdict == "worse" or not change.is_range:
        return False
    loss = -change.low if difference.question.higher_is_better else change.high
    critical = student.critical(comparison.level, comparison.degrees_of_freedom)
    return loss > critical * comparison.standard_error


def _as_checked(difference: Difference) -> CheckedNumber:
    reading = verdicts.change_figure(difference).reading
    return CheckedNumber(difference.path, reading, max(difference.place.rows))
