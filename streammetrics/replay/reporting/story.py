"""A replay's description: that of its result, with its time span and the account of its rows."""

import os
from collections.abc import Mapping
from typing import Any

from streammetrics.describing.headline import UNIT_CLASS, UNIT_FLAG
from streammetrics.describing.model import Description, View
from streammetrics.describing.results import describe
from streammetrics.replay.counting.accounts import Accounts
from streammetrics.replay.counting.slices import Slices
from streammetrics.replay.reporting import notes
from streammetrics.replay.sources.paths import shown
from streammetrics.replay.state import ReplayState
from streammetrics.results import GroupedResult

_UNITS = {"week": 7 * 86400, "day": 86400, "hour": 3600, "minute": 60, "second": 1}
_HEADINGS = {
    "positive": "Positive label",
    "negative": "Negative labels",
    "point": "Operating point",
}
_MIDNIGHT = "T00:00:00"


def describe_replay(
    state: ReplayState, slices: Slices, view: View, doubts: Mapping[str, str], point: str
) -> Description:
    """`point` says how --at chose its threshold. No path in it is absolute."""
    accounts, logs = state.accounts, [os.path.basename(x.name) for x in state.sources]
    positive: Any = accounts.meaning.get("pos_label")
    description = describe(
        slices.first,
        title=logs[0] if len(logs) == 1 and not logs[0].startswith("<") else "Prediction logs",
        view=view,
        over_time="time" in accounts.columns,
        other_groups=list(slices.slicings.values())[1:],
        positive=positive,
        key_names=key_names(accounts),
    )
    if accounts.is_empty() and not slices.result.n:
        description.facts[0] = "Rows", "0 (the logs have no rows)"
    if not accounts.columns:  # it was counted in Python
        description.remarks = [x.replace(UNIT_FLAG, UNIT_CLASS) for x in description.remarks]
    if span := time_span(slices, accounts):
        description.facts.insert(1, ("Time", _span_text(span, accounts)))
    read = notes.how_read(state, _shareable)
    facts = [note for note in read if note[0] == "threshold"] + [("point", point)] * bool(point)
    facts += notes.not_counted(accounts, slices.result.n)
    facts += notes.not_read(state, _shareable)
    description.facts += [(_heading(name), fact) for name, fact in facts]
    description.warnings[:0] = [_sentence(doubts[name]) for name in doubts if name != "read again"]
    read += [(name, doubts[name]) for name in doubts if name == "read again"]
    description.background = [
        (f"--{name}" if name in accounts.columns else _heading(name), fact)
        for name, fact in read
        if name != "threshold"
    ]
    return description


def _shareable(path: str) -> str:
    """A file inside the working folder goes by its path from there, and any other by its name."""
    path = shown(path)
    is_outside = os.path.isabs(path) or os.pardir in path.split(os.sep)
    return os.path.basename(path) if is_outside else path


def _heading(note: str) -> str:
    return _HEADINGS.get(note, note.capitalize())


def key_names(accounts: Accounts) -> dict[str, str]:
    """The columns that the accumulator's keys came from."""
    names = {name: accounts.columns[name] for name in ("by", "time") if name in accounts.columns}
    return names | {f"{name} column": name for name in ("by", "time") if names}


def time_span(slices: Slices, accounts: Accounts) -> dict[str, Any] | None:
    """The first and last periods that have rows.

    Not the rows' own times: those would outlive --last, and depend on which repeat --id keeps.
    """
    periods: Any = slices.first if "time" in accounts.columns else None
    while isinstance(periods, GroupedResult) and periods.names != ("time",):
        periods = periods.overall
    if not isinstance(periods, GroupedResult) or not len(periods):
        return None
    first, last = periods.group_keys.take([0, -1])
    return {"first": first, "last": last, "periods": len(periods)}


def _span_text(span: dict[str, Any], accounts: Accounts) -> str:
    meaning: dict[str, Any] = accounts.meaning
    count, unit = meaning.get("months", 0), "month"
    if not count:
        unit = next(name for name, seconds in _UNITS.items() if not meaning["every"] % seconds)
        count = meaning["every"] // _UNITS[unit]
    ends = dict.fromkeys(str(span[end]) for end in ("first", "last"))
    if unit in ("week", "day"):
        ends = dict.fromkeys(end.partition(_MIDNIGHT)[0] for end in ends)
    periods = notes.counted(span["periods"], unit if count == 1 else "period")
    periods += f" of {count} {unit}s" * (count != 1)
    span_text = " to ".join(ends)
    is_plain = count == 1 and unit != "week"
    return f"{span_text} ({periods})" if is_plain else f"{periods}, starting {span_text}"


def _sentence(doubt: str) -> str:
    """One that ends in a flag gets no full stop, which would be copied with it."""
    return doubt[:1].upper() + doubt[1:] + "." * ("--" not in doubt)
