"""A report in Prometheus's text format, with a bounded number of series."""

import csv
import io
import os
import re
import time
from collections.abc import Iterable, Iterator, Mapping, Sequence
from contextlib import suppress
from datetime import datetime
from heapq import nlargest
from typing import Any, TypeAlias
from zoneinfo import ZoneInfo

import numpy as np

from streammetrics.files import FilePath, write_atomically
from streammetrics.replay.counting.accounts import Accounts
from streammetrics.replay.counting.slices import Slices
from streammetrics.replay.reporting.gates.metrics import leaves
from streammetrics.replay.reporting.gates.outcomes import STATES, Outcome
from streammetrics.results import CollectionResult, GroupedResult, Result
from streammetrics.results.base import PerLabel
from streammetrics.results.containers.keys import key_parts
from streammetrics.results.metrics.names import logger_key
from streammetrics.results.records import Reading, Record
from streammetrics.results.uncertainty.views import without_jackknife

try:
    from prometheus_client import CollectorRegistry, generate_latest
    from prometheus_client.core import GaugeMetricFamily
    from prometheus_client.registry import Collector
except ModuleNotFoundError as error:
    raise ModuleNotFoundError(
        "--prometheus needs prometheus_client: pip install prometheus-client", name=error.name
    ) from error

MOST_GROUPS = 100
MOST_CLASSES = 100

Labels: TypeAlias = Mapping[str, str]

_PERIODS = ("latest", "previous")
_SCOPES = {"group": "in a group", "period": "in a period", "class": "for a class"}
_OWN = {
    "last_refresh_timestamp_seconds": "When this file was written.",
    "rows_not_counted": "The rows that are in no metric, by reason.",
    "truth_rows_not_counted": "The labels of --truth that were not used, by reason.",
    "logs_held_back": "The logs whose unfinished end is not counted yet.",
    "crowded": "1 if scores share bins, so that some metrics have a _low and a _high.",
    "groups": "The groups of a slicing.",
    "groups_omitted": f"The groups with no series: under --min-rows, or past the {MOST_GROUPS} "
    "with the most rows.",
    "classes_omitted": f"The classes with no series: those past the {MOST_CLASSES} most common.",
    "period_start_timestamp_seconds": "When the latest and the previous period with rows began.",
    "gate_state": "1 for the state that a gate is in: passed, failed or undecided.",
    "gate_failing_values": "The numbers that are past a gate's limit.",
}


class _Gauges(Collector):
    """Every series has the label `report`, or two files in one folder would clash."""

    def __init__(self, report: str) -> None:
        self._report = report
        self._names: dict[tuple[str, ...], str] = {}
        self._about = dict(_OWN)
        self._values: dict[str, dict[tuple[tuple[str, str], ...], float]] = {}

    def set(self, name: str, value: float, labels: Labels | None = None) -> None:
        pairs = {"report": self._report, **(labels or {})}.items()
        key = tuple((x, text.encode(errors="backslashreplace").decode()) for x, text in pairs)
        self._values.setdefault(name, {})[key] = value

    def set_records(self, records: Iterable[Record], labels: Labels) -> None:
        for record in records:
            own = labels if record.label is None else {**labels, "class": str(record.label)}
            scopes = [scope for scope in _SCOPES if scope in own]
            value, low, high = record.reading
            ends = {"low": low, "high": high} if record.reading.is_range else {}
            for end, number in {"": value, **ends}.items():
                self.set(self._name(scopes, (*record.member, record.metric), end), number, own)

    def _name(self, scopes: list[str], path: tuple[str, ...], end: str) -> str:
        """Groups, periods and classes get families of their own, so that one can be summed."""
        key = (*scopes, "", *path, end)
        if key not in self._names:
            name = re.sub("[^a-z0-9]+", "_", logger_key("_".join(key)).lower()).strip("_")
            # Those endings belong to other types of metric.
            while name in self._about or name.endswith(("_sum", "_count", "_bucket", "_total")):
                name += "_value"
            bound = f"The {end}est that crowded scores allow for " if end else "The value of "
            where = " ".join(_SCOPES[scope] for scope in reversed(scopes)) or "in the whole report"
            about = (
                "The rows that count" if path == ("rows",) else bound + ascii(".".join(path))[1:-1]
            )
            self._names[key], self._about[name] = name, f"{about} {where}."
        return self._names[key]

    def collect(self) -> Iterator[GaugeMetricFamily]:
        for name, values in self._values.items():
            family = GaugeMetricFamily(f"streammetrics_{name}", self._about[name])
            for labels, value in values.items():
                family.add_sample(family.name, dict(labels), float(value))
            yield family


def save(
    path: FilePath,
    slices: Slices,
    accounts: Accounts,
    counts: Mapping[str, int],
    gates: Sequence[Outcome],
    min_rows: int,
) -> None:
    """Replace the file atomically. `counts` are the report's accounts of what was not counted."""
    gauges = _Gauges(os.path.basename(os.fspath(path)).removesuffix(".prom"))
    gauges.set("last_refresh_timestamp_seconds", time.time())
    _set_counts(gauges, counts)
    for outcome in gates:
        for state in STATES:
            gauges.set("gate_state", outcome.state == state, {"gate": outcome.name, "state": state})
        gauges.set("gate_failing_values", outcome.failing, {"gate": outcome.name})
    gauges.set("crowded", bool(slices.result.crowded))
    _set_overall(gauges, slices)
    _set_slices(gauges, slices, accounts, min_rows)
    registry = CollectorRegistry()
    registry.register(gauges)
    is_new = not os.path.exists(path)
    write_atomically(path, generate_latest(registry))
    if is_new:  # an exporter runs as another user; later writes keep whatever mode the file has
        os.chmod(path, os.stat(path).st_mode | 0o044)


def _set_counts(gauges: _Gauges, counts: Mapping[str, int]) -> None:
    for reason, count in counts.items():
        if reason == "held_back":
            gauges.set("logs_held_back", count)
        else:
            name = "truth_" * reason.endswith("_labels") + "rows_not_counted"
            gauges.set(name, count, {"reason": reason})


def _members(slices: Slices, part: Result) -> CollectionResult:
    return CollectionResult(
        part.n, {x: without_jackknife(each) for x, each in slices.members(part).items()}
    )


def _labelled(members: Mapping[str, Any]) -> list[tuple[str, PerLabel[Any]]]:
    return [(path, member) for path, member in leaves(members) if isinstance(member, PerLabel)]


def _rows(part: Result) -> Record:
    return Record((), "rows", None, Reading(part.n))


def _set_overall(gauges: _Gauges, slices: Slices) -> None:
    members = _members(slices, slices.first)
    records = [record for record in members._records() if record.metric != "n"]
    supports: dict[Any, float] = {}
    for name, member in _labelled(members):
        for label in member.labels:
            support = getattr(member[label], "support", 0)
            supports[label] = max(supports.get(label, 0), support)
            records.append(Record(tuple(name.split(".")), "support", label, Reading(support)))
    kept = {None, *sorted(supports, key=supports.__getitem__, reverse=True)[:MOST_CLASSES]}
    gauges.set_records([_rows(members), *(x for x in records if x.label in kept)], {})
    if supports:
        gauges.set("classes_omitted", len(supports) + 1 - len(kept))


def _set_slices(gauges: _Gauges, slices: Slices, accounts: Accounts, min_rows: int) -> None:
    timed = "time" in accounts.columns and isinstance(slices.first, GroupedResult)
    periods: dict[str, str] = {}
    if timed:
        whole: Any = slices.first
        whole = whole.overall if isinstance(whole.overall, GroupedResult) else whole
        starts = _latest_starts(whole, str(accounts.meaning.get("tz", "UTC")))
        periods = dict(zip(_PERIODS, starts, strict=False))
        for period, key in periods.items():
            gauges.set("period_start_timestamp_seconds", starts[key], {"period": period})
        _set_periods(gauges, slices, whole, periods, {})
    for name, grouped in slices.slicings.items():
        if timed and not isinstance(grouped.overall, GroupedResult):
            continue  # its keys are the periods
        by = name or accounts.columns.get("by", "").replace(", ", ",") or _joined(grouped.names)
        rows = grouped.column("n")
        largest = np.argsort(-rows, kind="stable")[:MOST_GROUPS]
        indices = np.sort(largest[rows[largest] >= min_rows]).tolist()
        gauges.set("groups", len(grouped), {"by": by})
        gauges.set("groups_omitted", len(grouped) - len(indices), {"by": by})
        for index, keys in zip(indices, grouped.group_keys.take(indices), strict=True):
            part, labels = grouped.result_at(index), {"by": by, "group": _joined(key_parts(keys))}
            gauges.set_records(_brief(slices, part), labels)
            _set_periods(gauges, slices, part, periods, labels)


def _set_periods(
    gauges: _Gauges, slices: Slices, grouped: Any, periods: Labels, labels: Labels
) -> None:
    """A period goes by its place and not by its time, which would make new series for ever."""
    for period, key in periods.items():
        if key in grouped:
            gauges.set_records(_brief(slices, grouped[key]), {**labels, "period": period})


def _latest_starts(periods: GroupedResult[Any], zone: str) -> dict[str, float]:
    """In seconds by key, latest first. Keys sort as text, which a change of the clocks upsets."""
    starts = {}
    for key in map(str, periods):
        with suppress(ValueError, OverflowError):  # a year before 1
            start = datetime.fromisoformat(key + "-01" * (len(key) == len("2024-03")))
            starts[key] = start.replace(tzinfo=start.tzinfo or ZoneInfo(zone)).timestamp()
    return {key: starts[key] for key in nlargest(len(_PERIODS), starts, starts.__getitem__)}


def _brief(slices: Slices, part: Result) -> list[Record]:
    """The headline, and each class's precision and recall if all the rows have only two."""
    members = _members(slices, part)
    records = [_rows(members), *members.headline_records()]
    for name, whole in _labelled(slices.overall()):
        if name in members and len(whole.labels) <= 2 and "recall" in whole._label_metrics:
            records += [
                Record((name,), metric, label, members[name]._label_reading(label, metric))
                for label in whole.labels
                for metric in ("precision", "recall")
            ]
    return records


def _joined(parts: Sequence[Any]) -> str:
    """Several as a line of CSV, so that no two crossed keys read alike."""
    if len(parts) == 1:
        return str(parts[0])
    line = io.StringIO()
    csv.writer(line).writerow(parts)
    return line.getvalue().removesuffix("\r\n")
