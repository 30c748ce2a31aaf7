"""Keys as steps or times, and the axis on which they lie."""

import re
from collections.abc import Sequence
from datetime import UTC, date, datetime
from typing import Any

import numpy as np
from matplotlib import dates
from matplotlib.axes import Axes

from streammetrics.inputs.arrays import Array

_dates: Any = dates  # the module has no annotations


def time_order(keys: Sequence[Any]) -> list[int]:
    """The indices that sort the keys. ValueError unless they are all numbers or all times."""
    places = keys if are_steps(keys) else [_time(key) for key in keys]
    return sorted(range(len(keys)), key=places.__getitem__)


def time_axis(ax: Axes, keys: Sequence[Any]) -> Array:
    """Make x an axis of times, and return the keys' positions on it, in days."""
    locator = _dates.AutoDateLocator(UTC, minticks=4, maxticks=9)
    ax.xaxis_date(UTC)
    ax.xaxis.set_major_locator(locator)
    ax.xaxis.set_major_formatter(_dates.ConciseDateFormatter(locator, UTC))
    ax.set_xlabel("Time (UTC)")
    return np.asarray(_dates.date2num([_time(key) for key in keys]))


def keep_within_calendar(ax: Axes) -> None:
    """Logs use the years 1 and 9999 for "no time", and matplotlib fails on a margin past them."""
    calendar = _dates.date2num([datetime.min, datetime.max.replace(microsecond=0)])
    ax.set_xlim(*np.clip(ax.get_xlim(), *calendar), auto=None)


def are_steps(keys: Sequence[Any]) -> bool:
    return all(isinstance(key, int | float | np.number) for key in keys)


def _time(key: Any) -> datetime:
    spelled = key.isoformat() if isinstance(key, date) else key
    try:
        moment = datetime.fromisoformat(_start_of_period(spelled))
    except (TypeError, ValueError):
        raise ValueError(
            f"over_time needs keys that are all numbers or all ISO 8601 times, got {key!r}; "
            "by_group draws other keys"
        ) from None
    return moment if moment.tzinfo else moment.replace(tzinfo=UTC)


def _start_of_period(spelled: str) -> str:
    """The first day of a year, quarter, month or week as pandas spells it. Other text stays."""
    if quarter := re.fullmatch(r"(\d{4})Q([1-4])", spelled):
        return f"{quarter[1]}-{3 * int(quarter[2]) - 2:02}-01"
    if re.fullmatch(r"\d{4}(-\d\d)?", spelled):
        return f"{spelled}-01-01"[:10]
    return spelled.partition("/")[0]
