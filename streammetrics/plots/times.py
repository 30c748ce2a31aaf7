"""The axis on which times lie."""

from collections.abc import Sequence
from datetime import UTC, datetime
from typing import Any

import numpy as np
from matplotlib import dates
from matplotlib.axes import Axes

from streammetrics.inputs.arrays import Array
from streammetrics.plots import canvas
from streammetrics.results.containers.times import as_time

_NARROW = 260  # points; on less, nine times of day would run together
_dates: Any = dates  # the module has no annotations


def time_axis(ax: Axes, keys: Sequence[Any]) -> Array:
    """Make x an axis of times, and return the keys' positions on it, in days."""
    fewest, most = (3, 7) if canvas.points_across(ax)[0] < _NARROW else (4, 9)
    locator = _dates.AutoDateLocator(UTC, minticks=fewest, maxticks=most)
    ax.xaxis_date(UTC)
    ax.xaxis.set_major_locator(locator)
    ax.xaxis.set_major_formatter(_dates.ConciseDateFormatter(locator, UTC))
    ax.set_xlabel("Time (UTC)")
    return np.asarray(_dates.date2num([as_time(key) for key in keys]))


def keep_within_calendar(ax: Axes) -> None:
    """Logs use the years 1 and 9999 for "no time", and matplotlib fails on a margin past them."""
    calendar = _dates.date2num([datetime.min, datetime.max.replace(microsecond=0)])
    ax.set_xlim(*np.clip(ax.get_xlim(), *calendar), auto=None)
