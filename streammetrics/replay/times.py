"""Time cells as seconds since 1970, in UTC unless they have an offset."""

import calendar
import re
from collections.abc import Iterable, Sequence
from datetime import datetime

from streammetrics.replay import sql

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
_BASIC_ISO = ["%Y%m%dT%H%M%S", "%Y%m%dT%H%M%SZ", "%Y%m%dT%H%M%S%z"]


def seconds(value: str, type_: str, formats: Sequence[Sequence[str]], *, only: bool) -> str:
    """SQL for a cell's time, or NULL.

    `formats` has a list for each order of day and month that the log leaves open; a cell that two
    of them read differently is NULL. With `only`, nothing else is tried.
    """
    if type_.startswith(("TIMESTAMP", "DATE")):
        return f"epoch({value})"
    text = f"{value}::VARCHAR"
    trimmed = f"trim({text})"
    readings = ", ".join(_parsed(trimmed, order) for order in formats)
    spelled = f"CASE WHEN least({readings}) = greatest({readings}) THEN least({readings}) END"
    if only:
        return spelled
    if sql.is_number(type_):
        return _from_number(f"{value}::DOUBLE")
    tidy = rf"replace(regexp_replace({trimmed}, ' ([+-]\d\d:?\d\d|Z)$', '\1'), ',', '.')"
    ways = [
        # DuckDB would take 01-02-24 for the year 1. A cast to TIMESTAMP would drop the offset.
        f"CASE WHEN {text} LIKE '____-__-%' THEN epoch(TRY_CAST({text} AS TIMESTAMPTZ)) END",
        _from_number(f"TRY_CAST({text} AS DOUBLE)"),
        *([spelled] if formats else []),
        rf"CASE WHEN regexp_matches({trimmed}, '^\d{{4}}[-/]') "
        f"THEN epoch(TRY_CAST({tidy} AS TIMESTAMPTZ)) END",
        _parsed(trimmed, _BASIC_ISO),
    ]
    return f"coalesce({', '.join(ways)})"


def _parsed(text: str, formats: Iterable[str]) -> str:
    each = (f"epoch(try_strptime({text}, {sql.literal(format_)}))" for format_ in formats)
    return f"coalesce({', '.join(each)})"


def _from_number(number: str) -> str:
    """Seconds, or ms, µs or ns by their size; and 20240131 is a date."""
    date = _parsed(f"({number})::BIGINT::VARCHAR", ["%Y%m%d"])
    return (
        f"CASE WHEN {number} BETWEEN 19000101 AND 21001231 THEN coalesce({date}, {number}) "
        f"WHEN abs({number}) < 1e11 THEN {number} WHEN abs({number}) < 1e14 THEN {number} / 1e3 "
        f"WHEN abs({number}) < 1e17 THEN {number} / 1e6 ELSE {number} / 1e9 END"
    )


def formats_of(cells: Iterable[str]) -> list[list[str]]:
    """The formats of the cells that are not ISO 8601, for each order that fits the most cells."""
    usual = re.compile(r"\d{4}-\d\d-\d\d[^Mm]*|[-+\d]*\.?\d*|.{60,}")
    sample = list(dict.fromkeys(c.strip() for c in cells if not usual.fullmatch(c.strip())))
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
    try:
        datetime.strptime(cell, format_)
    except (ValueError, re.error):
        return False
    return True
