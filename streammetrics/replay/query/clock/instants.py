"""SQL for a time cell's seconds since 1970, or NULL. It is in UTC unless it has an offset."""

import re
import time

from streammetrics.replay.query.statement import trimmed
from streammetrics.replay.reading import sql

_SPREADSHEET_1970 = 25_569
_ISO = sql.literal(r"\d{4}-\d\d-\d\d[T ]\d\d:\d\d(:\d\d(\.\d+)?)?(Z|[+-](0\d|1[0-4])(:?[0-5]\d)?)?")
_COMPACT = sql.literal(r"\d{8}T\d{6}Z?")
_CLOCK_CODES = re.compile(r"%-?[HITXc]")
_YEAR_CODES = re.compile(r"%-?[YyGcx]")


class Instants:
    """`format_` is that of --time-format. A date with no time of day starts in `zone`."""

    def __init__(self, format_: str | None = None, zone: str | None = None) -> None:
        if format_ not in (None, "epoch", "excel") and not _YEAR_CODES.search(format_ or ""):
            raise ValueError(
                "--time-format takes epoch, excel, or a format with a year such as "
                f"'%d/%m/%Y %H:%M', got {format_!r}"
            )
        self._format, self._zone = format_, zone

    def is_settled(self, type_: str) -> bool:
        """Whether there is only one way to read a cell."""
        return bool(self._format) or sql.is_number(type_) or type_.startswith(("TIMESTAMP", "DATE"))

    def any_way(self, value: str, type_: str) -> str:
        if type_ == "DATE":
            return self._midnight(value)
        if type_.startswith("TIMESTAMP"):
            return f"epoch({value})"
        text = trimmed(f"{value}::VARCHAR")
        if self._format == "excel":
            days = f"TRY_CAST(replace({text}, ',', '.') AS DOUBLE)"
            seconds = f"round(({days} - {_SPREADSHEET_1970}) * 86400, 3)"
            date = self._midnight(f"try(make_timestamp(({seconds} * 1e6)::BIGINT))")
            return f"CASE WHEN {days} % 1 = 0 THEN {date} ELSE {seconds} END"
        if self._format == "epoch":
            return _epoch(f"TRY_CAST({value} AS DOUBLE)")
        if self._format:
            return self._formatted(text, self._format)
        if sql.is_number(type_):
            return self.number(value)
        return f"coalesce({self.iso(text)}, {self.number(text)})"

    def iso(self, text: str) -> str:
        # A bare cast would take 01-02-24 for the year 1, and BST for Bangladesh.
        cast = f"epoch(TRY_CAST({text} AS TIMESTAMPTZ))"
        date = self._midnight(f"TRY_CAST({text} AS DATE)")
        compact = f"epoch(try_strptime(rtrim({text}, 'Z'), '%Y%m%dT%H%M%S'))"
        return (
            f"CASE WHEN {text} LIKE '____-__-_____:__:__Z' THEN {cast} "
            f"WHEN regexp_full_match({text}, {_ISO}) THEN {cast} "
            f"WHEN {text} LIKE '____-__-__' THEN {date} "
            f"WHEN regexp_full_match({text}, {_COMPACT}) THEN {compact} END"
        )

    def number(self, value: str) -> str:
        """An epoch number, or a date's digits with or without its hour, minute and second."""
        number = f"TRY_CAST({value} AS DOUBLE)"

        def parsed(format_: str) -> str:
            return f"try_strptime(({number})::BIGINT::VARCHAR, '{format_}')"

        # Ten digits that start as a year does are also epoch seconds, of 2030 or later.
        hour = f"epoch({parsed('%Y%m%d%H')})"
        is_past = f"{number} <= {time.time() + 86400:.0f}"
        return (
            f"CASE WHEN {number} BETWEEN 1e8 AND 19e8 THEN {number} "
            f"WHEN {number} BETWEEN 19e6 AND 21e6 THEN {self._midnight(parsed('%Y%m%d'))} "
            f"WHEN {number} BETWEEN 19e8 AND 21e8 THEN CASE WHEN {hour} IS NULL THEN {number} "
            f"WHEN NOT {is_past} THEN {hour} END "
            f"WHEN {number} BETWEEN 19e10 AND 21e10 THEN epoch({parsed('%Y%m%d%H%M')}) "
            f"WHEN {number} BETWEEN 19e12 AND 21e12 THEN epoch({parsed('%Y%m%d%H%M%S')}) "
            f"ELSE {_epoch(number)} END"
        )

    def _formatted(self, text: str, format_: str) -> str:
        parsed = f"try_strptime({text}, {sql.literal(format_)})"
        if "%Z" in format_:  # DuckDB would guess at an abbreviation
            is_clear = f"regexp_matches({text}, 'UTC|GMT|[a-z]/[A-Z]')"
            return f"CASE WHEN {is_clear} THEN epoch({parsed}) END"
        is_date = not _CLOCK_CODES.search(format_) and "%z" not in format_
        return self._midnight(parsed) if is_date else f"epoch({parsed})"

    def _midnight(self, date: str) -> str:
        if self._zone is None:
            return f"epoch({date})"
        return f"epoch(timezone({sql.literal(self._zone)}, ({date})::TIMESTAMP))"


def _epoch(number: str) -> str:
    """Seconds, or ms, µs or ns by their size."""
    return (
        f"CASE WHEN abs({number}) < 1e11 THEN {number} "
        f"WHEN abs({number}) < 1e14 THEN {number} / 1e3 "
        f"WHEN abs({number}) < 1e17 THEN {number} / 1e6 ELSE {number} / 1e9 END"
    )
