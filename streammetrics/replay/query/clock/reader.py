"""A log's time column, as the period of each row."""

import math
import re
import time
from collections.abc import Sequence
from typing import Any
from zoneinfo import ZoneInfo

import numpy as np

from streammetrics.inputs.arrays import Array
from streammetrics.inputs.labels.columns import factorize
from streammetrics.replay.options import Options
from streammetrics.replay.query.clock.instants import Instants
from streammetrics.replay.query.clock.periods import Periods
from streammetrics.replay.query.clock.written import UnknownZoneError, WrittenTimes
from streammetrics.replay.query.parsed import Columns, faulty
from streammetrics.replay.query.statement import Arrays, Finish, NeedsCareError, Statement, trimmed
from streammetrics.replay.reading import sql

_REASONS = (
    "expected ISO 8601, an epoch number, or a date whose day and month are unambiguous; "
    "give its spelling with --time-format, such as '%d/%m/%Y %H:%M'",
    "a zone's abbreviation can stand for several offsets; name the zone that uses it at that "
    "time with --tz, such as Europe/London",
    "the time is in the future",
)
_NOT_A_TIME, _UNKNOWN_ZONE, _IN_THE_FUTURE = 1, 2, 3

_EARLIEST = -62_135_337_600  # a few days into the year 1, so that it is in that year everywhere
_LATEST = 253_402_300_800  # the year 10000
_CLOCK_SKEW = 600
_FURTHEST_EAST = 14 * 3600  # how far ahead of UTC a local time may be
_IS_ABSOLUTE = re.compile(r"1[0-8]\d{8,}\.?\d*|.*\d(Z| UTC| GMT)|.*:\d\d[\d.,]* ?[+-][\d:]+")
# Small numbers are epoch seconds of 1970, but more likely one of these.
_OTHER_MEANINGS = {
    r"(3[6-9]|4\d|5[0-4])\d{3}(\.\d*)?": ("a spreadsheet's days", "excel"),
    r"(19|20)\d\d(\.\d*)?": ("years", "'%Y'"),
    r"(19|20)\d\d(0[1-9]|1[0-2])": ("months", "'%Y%m'"),
    r"\d\d(0[1-9]|1[0-2])[0-3]\d": ("dates", "'%y%m%d'"),
    r"(19|20)\d\d[0-3]\d\d": ("days of a year", "'%Y%j'"),
}
_HAS_CLOCK = sql.literal(
    r"([^:]*[ T]|\d\d/\w{3}/\d{4}:)?\d\d?:[0-5]\d(:([0-5]\d|60)([.,]\d+)?)?([^\d:].*)?"
)
_SECONDS = sql.literal(r"^:\d\d([.,]\d+)?")


class TimeReader:
    """DuckDB reads ISO 8601, numbers and --time-format; `WrittenTimes` reads what is left."""

    def __init__(self, place: int, sample: Sequence[str], options: Options) -> None:
        self._place = place
        self._instants = Instants(options.time_format, options.tz)
        self._periods = Periods(options)
        cells = [cell.strip() for cell in sample]
        numbers = [cell for cell in cells if re.fullmatch(r"\d+\.?\d*", cell)]
        if numbers and not options.time_format:
            _require_epoch(numbers)
        self._are_numbers = 2 * len(numbers) > len(cells)
        self._written = WrittenTimes(cells, ZoneInfo(options.tz) if options.tz else None)
        self._is_unusual = True  # whether cells have lately needed more than the quick way
        may_be_local = not cells or not all(map(_IS_ABSOLUTE.fullmatch, cells))
        self._lead = _CLOCK_SKEW + _FURTHEST_EAST * may_be_local

    def select(self, statement: Statement) -> Finish[Columns]:
        value, type_ = statement.cells[self._place], statement.scan.types[self._place]
        if self._instants.is_settled(type_):
            settled = statement.output(self._instants.any_way(value, type_))
            return lambda arrays: self._columns(np.ma.filled(arrays[settled], math.nan))
        text = f"{value}::VARCHAR"
        usual = self._instants.number(text) if self._are_numbers else self._instants.iso(text)
        quick = statement.define(usual)
        seconds, others = statement.output(quick), None
        if self._is_unusual or statement.careful:
            others = self._select_others(statement, quick, text)

        def finish(arrays: Arrays) -> Columns:
            self._is_unusual = is_unusual = bool(np.ma.is_masked(arrays[seconds]))
            if not is_unusual:
                return self._columns(np.asarray(arrays[seconds]))
            if others is None:
                raise NeedsCareError
            return self._with_written(*(arrays[name] for name in others))

        return finish

    def _select_others(self, statement: Statement, quick: str, text: str) -> list[str]:
        # The other ways in SQL all start with four digits or have no colon.
        may_fit = f"NOT contains({text}, ':') OR regexp_matches({text}, '^ *\\d{{4}}')"
        any_way = f"CASE WHEN {may_fit} THEN {self._instants.any_way(text, 'VARCHAR')} END"
        seconds = statement.define(f"coalesce({quick}, {any_way})")
        left = f"CASE WHEN {seconds} IS NULL THEN coalesce({trimmed(text)}, '') END"
        hour, past = _split_at_hour(statement, statement.define(left))
        return [statement.output(each) for each in (seconds, hour, past)]

    def _with_written(self, known: Any, hours: Any, past_the_hour: Any) -> Columns:
        seconds, rows = np.ma.filled(known, math.nan), np.ma.getmaskarray(known)
        texts = factorize(np.asarray(hours)[rows])
        starts, faults = np.full(len(texts.values), math.nan), np.zeros(len(texts.values), np.int8)
        for code, text in enumerate(texts.values):
            try:
                starts[code] = self._written.seconds(text)
            except ValueError as error:
                faults[code] = _UNKNOWN_ZONE if isinstance(error, UnknownZoneError) else 0
        seconds[rows] = starts.take(texts.codes) + np.asarray(past_the_hour)[rows]
        unknown_zone = np.flatnonzero(rows)[faults.take(texts.codes) > 0]
        return self._columns(seconds, unknown_zone)

    def _columns(self, seconds: Array, unknown_zone: Array | None = None) -> Columns:
        faults, now = np.zeros(len(seconds), np.int8), time.time() + self._lead
        if not _EARLIEST <= seconds.min(initial=0) <= seconds.max(initial=0) <= now:
            faults[seconds > now] = _IN_THE_FUTURE
            faults[~((seconds >= _EARLIEST) & (seconds < _LATEST))] = _NOT_A_TIME
            if unknown_zone is not None:
                faults[unknown_zone] = _UNKNOWN_ZONE
            seconds = np.where(faults, 0, seconds)
        steps, periods = self._periods.of(np.floor(seconds).astype(np.int64))
        return {
            ("time", "step"): steps,
            ("time", "period"): periods,
            ("fault", "time"): faulty(faults, _REASONS, "time"),
        }


def _split_at_hour(statement: Statement, text: str) -> tuple[str, str]:
    """A time's text with its clock set back to the hour, and the seconds that this took off.

    That leaves Python only 24 spellings a day to read. Slicing is far quicker than capturing.
    """
    first = f"CASE WHEN {text} LIKE '__/___/____:%' THEN 15 ELSE strpos({text}, ':') END"
    colon = statement.define(f"CASE WHEN regexp_full_match({text}, {_HAS_CLOCK}) THEN {first} END")
    after = statement.define(f"substr({text}, {colon} + 3)")
    has_seconds = f"prefix({after}, ':')"
    rest = f"CASE WHEN strlen({after}) = 3 THEN '' ELSE regexp_replace({after}, {_SECONDS}, '') END"
    rest = f"CASE WHEN {has_seconds} THEN {rest} ELSE {after} END"
    seconds = f"CASE WHEN {has_seconds} THEN least(substr({after}, 2, 2)::INTEGER, 59) ELSE 0 END"
    return (
        f"coalesce(substr({text}, 1, {colon}) || '00' || {rest}, {text})",
        f"coalesce(substr({text}, {colon} + 1, 2)::INTEGER * 60 + {seconds}, 0)",
    )


def _require_epoch(numbers: Sequence[str]) -> None:
    for pattern, (meaning, format_) in _OTHER_MEANINGS.items():
        if all(re.fullmatch(pattern, number) for number in numbers):
            raise ValueError(
                f"times such as {numbers[0]} may be {meaning} or epoch seconds; "
                f"pass --time-format {format_} or --time-format epoch"
            )
