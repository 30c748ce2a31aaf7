"""The period that each instant is in: its number, and its name."""

from contextlib import suppress
from datetime import UTC, datetime, timedelta
from zoneinfo import ZoneInfo

import numpy as np

from streammetrics.inputs.arrays import Array
from streammetrics.inputs.labels.columns import Coded, factorize
from streammetrics.replay.options import Options

_MINUTE, _HOUR, _DAY, _WEEK = 60, 3600, 86400, 7 * 86400
_FIRST_MONDAY = 4 * _DAY
_EPOCH = datetime(1970, 1, 1, tzinfo=UTC)
_RECENT = 1_735_689_600  # the start of 2025


class Periods:
    """Periods of over an hour follow the local clock, so a day may have 23 hours, or 25.

    Shorter ones follow real time, so that the hour which the clocks repeat is two periods.
    """

    def __init__(self, options: Options) -> None:
        self._months, self._seconds = options.months, options.period or 0
        self._zone = ZoneInfo(options.tz) if options.tz else None
        self._origin = 0 if self._seconds % _WEEK else _FIRST_MONDAY
        self._follows_clock = bool(self._months) or self._seconds > _HOUR
        if self._zone and not self._follows_clock:  # hours in India start at half past in UTC
            self._origin = -(self._offset(_RECENT) % _HOUR)

    def of(self, seconds: Array) -> tuple[Array, Coded]:
        """The numbers and the names, from whole seconds since 1970."""
        if self._zone and self._follows_clock:
            seconds = seconds + self._offsets(seconds)
        if self._months:
            days = factorize(seconds // _DAY)
            months = np.array(days.values, "datetime64[D]").astype("datetime64[M]")
            steps = (months.astype(np.int64) // self._months).take(days.codes)
        else:
            steps = (seconds - self._origin) // self._seconds
        periods = factorize(steps)
        return steps, Coded(periods.codes, self._names(np.array(periods.values, np.int64)))

    def _names(self, steps: Array) -> list[str]:
        if self._months:
            return list(map(str, (steps * self._months).astype("datetime64[M]")))
        starts = steps * self._seconds + self._origin
        if self._zone:
            return list(map(self._local_name, starts.tolist()))
        return list(map(str, np.datetime_as_string(starts.astype("datetime64[s]"), timezone="UTC")))

    def _local_name(self, start: int) -> str:
        with suppress(OverflowError):
            moment = _EPOCH + timedelta(seconds=start)
            if self._follows_clock:  # by way of UTC, in case the clocks skip that time
                moment = moment.replace(tzinfo=self._zone).astimezone(UTC)
            return moment.astimezone(self._zone).isoformat().replace("+00:00", "Z")
        return str(np.datetime64(start, "s"))  # before the year 1

    def _offset(self, instant: int) -> int:
        offset = (_EPOCH + timedelta(seconds=instant)).astimezone(self._zone).utcoffset()
        return int(offset.total_seconds()) if offset else 0

    def _offsets(self, seconds: Array) -> Array:
        """Looked up for each day, and for each minute of a day on which the clocks change."""
        days = factorize(seconds // _DAY)
        first = np.array([self._offset(day * _DAY) for day in days.values], np.int64)
        last = np.array([self._offset((day + 1) * _DAY) for day in days.values], np.int64)
        offsets = first.take(days.codes)
        if (first != last).any():
            rows = np.flatnonzero((first != last).take(days.codes))
            minutes = factorize(seconds[rows] // _MINUTE)
            exact = [self._offset(minute * _MINUTE) for minute in minutes.values]
            offsets[rows] = np.take(exact, minutes.codes)
        return offsets
