"""Time cells as seconds since 1970, in UTC unless they have an offset."""

import calendar
import re
from collections.abc import Iterable
from datetime import datetime

from streammetrics.replay.reading import sql

NOT_A_TIME = (
    "expected ISO 8601, an epoch number, or a date whose day and month are unambiguous; "
    "give its spelling with --time-format, such as '%d/%m/%Y %H:%M'"
)

_MOST_SAMPLED = 500
_WORDS = {
    **{name.lower(): "%A" for name in calendar.day_name},
    **{name.lower(): "%a" for name in calendar.day_abbr},
    **{name.lower(): "%B" for name in calendar.month_name[1:]},
    **{name.lower(): "%b" for name in calendar.month_abbr[1:]},
}
_CLOCK = re.compile(
    r"(?<!\d)\d\d?:\d\d(?P<seconds>:\d\d(?P<fraction>\.\d+)?)?(?!:\d)"
    r"(?:(?P<gap> ?)(?P<half>[AaPp][Mm]))?(?:(?P<before> ?)(?P<offset>[+-]\d\d:?\d\d))?"
)
_OTHER_ISO = ["%Y%m%dT%H%M%S", "%Y%m%dT%H%M%SZ", "%Y%m%dT%H%M%S%z", "%Y-%m-%dT%H"]
_SPREADSHEET_DAYS = range(36_526, 55_154)  # the years 2000 to 2050
_SPREADSHEET_1970 = 25_569


class Times:
    """SQL for a time cell's seconds, or NULL, as the log's first cells or a format suggest."""

    def __init__(self, sample: Iterable[str], given: str | None) -> None:
        self._given = given
        cells = [] if given else [cell.strip() for cell in sample]
        numbers = [float(cell) for cell in cells if re.fullmatch(r"\d+\.?\d*", cell)]
        if numbers and all(number in _SPREADSHEET_DAYS for number in map(int, numbers)):
            raise ValueError(
                f"times such as {numbers[0]:g} may be a spreadsheet's days or epoch seconds; "
                "pass --time-format excel or --time-format epoch"
            )
        self._are_numbers = 2 * len(numbers) > len(cells)
        self._formats = _formats(cells)

    def usual(self, value: str, type_: str) -> str:
        """Quicker than `every_way`, as it reads only the likeliest spelling."""
        if self._given or self._formats or type_ != "VARCHAR":
            return self.every_way(value, type_)
        return _from_number(value) if self._are_numbers else _from_iso(value)

    def every_way(self, value: str, type_: str) -> str:
        if type_.startswith(("TIMESTAMP", "DATE")):
            return f"epoch({value})"
        text = f"{value}::VARCHAR"
        trimmed = f"trim({text})"
        if self._given == "excel":
            days = sql.number(text, "VARCHAR", ".")
            return f"round(({days} - {_SPREADSHEET_1970}) * 86400, 3)"
        if self._given not in (None, "epoch"):
            return _parsed(trimmed, [self._given])
        if self._given or sql.is_number(type_):
            return _from_number(value)
        ways = [_from_iso(text), _from_number(text)]
        if self._formats:
            # A cell that two orders of day and month read differently has no time.
            each = ", ".join(_parsed(trimmed, order) for order in self._formats)
            ways.append(f"CASE WHEN least({each}) = greatest({each}) THEN least({each}) END")
        tidy = rf"regexp_replace({trimmed}, ' ([+-]\d\d:?\d\d|Z)$', '\1')"
        ways.append(_from_iso(f"upper(replace(replace({tidy}, ',', '.'), '/', '-'))"))
        ways.append(_parsed(trimmed, _OTHER_ISO))
        return f"coalesce({', '.join(ways)})"


def _from_iso(text: str) -> str:
    # DuckDB would take 01-02-24 for the year 1, and a cast to TIMESTAMP would drop the offset.
    return f"CASE WHEN strpos({text}, '-') = 5 THEN epoch(TRY_CAST({text} AS TIMESTAMPTZ)) END"


def _parsed(text: str, formats: Iterable[str]) -> str:
    each = (f"epoch(try_strptime({text}, {sql.literal(format_)}))" for format_ in formats)
    return f"coalesce({', '.join(each)})"


def _from_number(value: str) -> str:
    """Seconds, or ms, µs or ns by their size; 20240131 and 20240131235959 are dates."""
    number = f"TRY_CAST({value} AS DOUBLE)"
    digits = f"({number})::BIGINT::VARCHAR"
    date, moment = _parsed(digits, ["%Y%m%d"]), _parsed(digits, ["%Y%m%d%H%M%S"])
    return (
        f"CASE WHEN {number} BETWEEN 1e8 AND 1e11 - 1 THEN {number} "
        f"WHEN {number} BETWEEN 19000101 AND 21001231 THEN coalesce({date}, {number}) "
        f"WHEN {number} BETWEEN 19e12 AND 21e12 THEN {moment} "
        f"WHEN abs({number}) < 1e11 THEN {number} WHEN abs({number}) < 1e14 THEN {number} / 1e3 "
        f"WHEN abs({number}) < 1e17 THEN {number} / 1e6 ELSE {number} / 1e9 END"
    )


def _formats(cells: Iterable[str]) -> list[list[str]]:
    """The formats of the cells that are not ISO 8601, for each order that fits the most cells."""
    usual = re.compile(r"\d{4}-\d\d-\d\d[^Mm]*|[-+\d]*\.?\d*|.{60,}")
    sample = list(dict.fromkeys(cell for cell in cells if not usual.fullmatch(cell)))
    sample = sample[:: len(sample) // _MOST_SAMPLED + 1]
    fitting = [
        [format_ for cell in sample if _fits(cell, format_ := _format(cell, order))]
        for order in ("dmy", "mdy", "ymd")
    ]
    most = max(map(len, fitting))
    distinct = {tuple(sorted(set(formats))) for formats in fitting if len(formats) == most > 0}
    return [list(formats) for formats in sorted(distinct)]


def _format(cell: str, order: str) -> str:
    """The strptime format that has the shape of the cell."""
    text = re.sub(r"[A-Za-z]{3,}", lambda word: _WORDS.get(word[0].lower(), word[0]), cell)
    text = _CLOCK.sub(_clock_format, text, count=1)
    if re.match(r"\d{4}", text):
        order = "ymd"
    elif "%b" in text.lower():
        order = "dy"
    elif re.match(r"\d\d?\.", text):  # no country writes the month first with dots
        order = "dmy"
    text = re.sub(r"\d{4}", "%Y", text, count=1)
    for part in order.replace("y", "") if "%Y" in text else order:
        text = re.sub(r"\d\d?", f"%{part}", text, count=1)
    return text


def _clock_format(clock: re.Match[str]) -> str:
    return "".join(
        [
            "%I:%M" if clock["half"] else "%H:%M",
            ":%S" if clock["seconds"] else "",
            ".%f" if clock["fraction"] else "",
            f"{clock['gap']}%p" if clock["half"] else "",
            f"{clock['before']}%z" if clock["offset"] else "",
        ]
    )


def _fits(cell: str, format_: str) -> bool:
    if "%d" not in format_ or "%y" not in format_.lower() or "%" in cell:
        return False
    if re.search(r"\d", format_):  # digits that were not understood
        return False
    try:
        datetime.strptime(cell, format_)
    except (ValueError, re.error):
        return False
    return True
