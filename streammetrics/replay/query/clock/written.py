"""Times that are not plain ISO 8601 or numbers, read by dateutil. What is in doubt is refused."""

import re
from collections import Counter
from collections.abc import Iterable
from contextlib import suppress
from datetime import UTC, date, datetime, timedelta, timezone, tzinfo
from functools import lru_cache
from zoneinfo import ZoneInfo

from dateutil import parser

_LONGEST = 100
_NUMERIC_DATE = re.compile(r"(?<![\d:])(\d{4}|\d\d?)([-/.])(\d\d?)\2(\d{4}|\d\d?)(?!\d)", re.A)
_MONTH_NAME = re.compile(r"jan|feb|mar|apr|may|jun|jul|aug|sep|oct|nov|dec", re.IGNORECASE)
_ZONE_NAME = re.compile(r" ([A-Za-z]+/[A-Za-z][\w/+-]*)$")
# Spellings that dateutil does not know, or reads as POSIX would: to it, GMT+3 is three hours west.
_RESPELLED = [
    (re.compile(r"(?<=[\d ])(?:GMT|UTC)(?=[+-]\d)"), ""),
    (re.compile(r"([+-]\d\d:?\d\d|Z)(?: [A-Z]{3,5}| ?\(.*\)|\[.*\])$"), r"\1"),
    (re.compile(r"(?<=/\d{4}):"), " "),  # 31/Jan/2024:10:00:00, as web servers write
]
# A part that the text lacks comes from the default, so it shows as a difference between these.
_DEFAULTS = (datetime(2000, 1, 1, 0), datetime(2004, 3, 2, 1))


class UnknownZoneError(ValueError):
    """An abbreviation such as BST, which is both British and Bangladeshi."""


class WrittenTimes:
    """The first cells of a log show in which order it writes day, month and year."""

    def __init__(self, sample: Iterable[str], zone: ZoneInfo | None) -> None:
        self._zone = zone
        found = {match[0]: match for cell in sample if (match := _NUMERIC_DATE.search(cell))}
        fits = Counter(order for match in found.values() for order in _readings(match))
        most = max(fits.values(), default=0)
        self._orders = {order for order in ("dmy", "mdy", "ymd") if fits[order] == most}
        self.seconds = lru_cache(1 << 16)(self._seconds)

    def _seconds(self, text: str) -> float:
        """Seconds since 1970, or a ValueError."""
        if len(text) > _LONGEST or re.fullmatch(r"[-+]?\d*[.,]?\d*|.{,7}", text):
            raise ValueError(text)
        for pattern, replacement in _RESPELLED:
            text = pattern.sub(replacement, text)
        try:
            zone: tzinfo = UTC
            if named := _ZONE_NAME.search(text):
                text, zone = text[: named.start()], ZoneInfo(named[1])
            moment, has_clock = self._moment(text)
            if not moment.tzinfo:
                moment = moment.replace(tzinfo=zone if has_clock or named else self._zone or UTC)
            return moment.timestamp()
        except (KeyError, OSError, OverflowError) as error:
            raise ValueError(text) from error

    def _moment(self, text: str) -> tuple[datetime, bool]:
        """The time, and whether the text has a time of day."""
        if numeric := _NUMERIC_DATE.search(text):
            text = f"{text[: numeric.start()]}{self._date(numeric)}{text[numeric.end() :]}"
        with suppress(ValueError):
            iso = text.upper().replace(" ", "T", 1)
            return parser.isoparser("T").isoparse(iso), "T" in iso
        if not numeric and not _MONTH_NAME.search(text):
            raise ValueError(text)
        names = []

        def zone_of(name: str | None, offset: int | None) -> tzinfo | None:
            if name in (None, "UTC", "GMT", "Z"):
                return None if offset is None else timezone(timedelta(seconds=offset))
            names.append(name if offset is None else "")
            return None

        one, other = (parser.parse(text, default=each, tzinfos=zone_of) for each in _DEFAULTS)
        if one.date() != other.date():
            raise ValueError(text)
        return self._in_zone(one, names[0]) if names else one, one == other

    def _date(self, match: re.Match[str]) -> date:
        readings = _readings(match)
        if "" in readings:
            return readings[""]
        (day,) = {day for order, day in readings.items() if order in self._orders}
        return day

    def _in_zone(self, moment: datetime, abbreviation: str | None) -> datetime:
        """Only --tz can say what an abbreviation stands for."""
        for fold in (0, 1) if self._zone else ():
            local = moment.replace(tzinfo=self._zone, fold=fold)
            if local.tzname() == abbreviation:
                return local
        raise UnknownZoneError(abbreviation)


def _readings(match: re.Match[str]) -> dict[str, date]:
    """The date in each order that fits. The order is "" if the spelling itself settles it."""
    first, mark, second, third = match.groups()
    if len(first) == 4:
        formats = {"": "%Y %m %d"}
    elif mark == ".":  # no country writes the month first with dots
        formats = {"": "%d %m %Y" if len(third) == 4 else "%d %m %y"}
    elif len(third) == 4:
        formats = {"dmy": "%d %m %Y", "mdy": "%m %d %Y"}
    else:
        formats = {"dmy": "%d %m %y", "mdy": "%m %d %y", "ymd": "%y %m %d"}
    readings = {}
    for order, format_ in formats.items():
        with suppress(ValueError):
            readings[order] = datetime.strptime(f"{first} {second} {third}", format_).date()
    return readings
