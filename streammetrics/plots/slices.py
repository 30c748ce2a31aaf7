"""A metric over groups or over time."""

import math
import re
from collections.abc import Callable, Mapping, Sequence
from datetime import UTC, date, datetime
from typing import Any, NamedTuple, TypeAlias

import numpy as np
from matplotlib import dates
from matplotlib.axes import Axes
from matplotlib.ticker import MaxNLocator

from streammetrics.inputs.arrays import Array
from streammetrics.plots import canvas
from streammetrics.plots.thinning import outline
from streammetrics.results.base import Result, UnknownKeyError
from streammetrics.results.containers import GroupedResult

Metric: TypeAlias = str | Callable[[Any], float]

MOST_GROUPS = 40
LINE_SIZE = (6.8, 3.0)
_MOST_MARKED = 400
_SOURCE = "a Grouped, or a dict of results"
_dates: Any = dates  # the module has no annotations


class Series(NamedTuple):
    """One metric's value for each key."""

    name: str
    keys: Sequence[Any]
    values: Sequence[float]
    overall: float


def by_group(
    result: Mapping[Any, Result], ax: Axes | None = None, *, metric: Metric | None = None
) -> Axes:
    """A dot for each group, beside a line for all rows. Of over 40 groups, the largest are drawn.

    Args:
        result: The result of a `Grouped`, or a dict of results.
        metric: A key of a group's `scalars()`, or a function of a group's result. The default
            is the first headline metric, such as accuracy or AUC.
    """
    _require_groups(result, "by_group")
    rows = largest({key: part.n for key, part in result.items()}, MOST_GROUPS)
    series = _series(result, list(rows), metric)
    ax = canvas.axes(ax, dots_size(list(rows)))
    draw_dots(series, ax, rows=list(rows.values()), groups=len(result))
    return ax


def over_time(
    result: Mapping[Any, Result],
    ax: Axes | None = None,
    *,
    metric: Metric | None = None,
    label: str | None = None,
) -> Axes:
    """A line over keys that are steps, dates or ISO 8601 times (in UTC, unless they say).

    `result` and `metric` are as in `by_group`. `label` names the line among others.
    """
    _require_groups(result, "over_time")
    series = _series(result, in_time_order(list(result)), metric)
    ax = canvas.axes(ax, LINE_SIZE)
    draw_line(series, ax, label=label)
    return ax


def largest(sizes: Mapping[Any, Any], most: int) -> dict[Any, Any]:
    """The `most` largest entries, in the order that they had."""
    kept = set(sorted(sizes, key=sizes.__getitem__, reverse=True)[:most])
    return {key: size for key, size in sizes.items() if key in kept}


def in_time_order(keys: Sequence[Any]) -> list[Any]:
    """ValueError unless the keys are all numbers or all times."""
    return sorted(keys) if _are_steps(keys) else sorted(keys, key=_time)


def dots_size(keys: Sequence[Any]) -> canvas.Inches:
    longest = max((len(canvas.shown(key)) for key in keys), default=0)
    return 4.8 + 0.07 * longest, 1.4 + 0.22 * max(len(keys), 2)


def draw_dots(series: Series, ax: Axes, *, rows: Sequence[int], groups: int) -> None:
    drawn = len(series.keys)
    remarks = [] if drawn == groups else [f"The {drawn} largest of {groups:,} groups"]
    _set_title(ax, series.name, "by group")
    ax.set(yticks=[], ylim=(max(drawn, 1) - 0.5, -0.5))
    if not drawn:
        ax.set_xticks([])
        canvas.say(ax, "No rows")
        return
    pitch = canvas.points_across(ax)[1] / drawn
    ax.plot(series.values, range(drawn), "o", markersize=min(6, pitch))
    if math.isfinite(series.overall):
        ax.axvline(series.overall, **canvas.GUIDE)
        remarks.append(f"Dotted: {series.overall:.3f} over all rows")
    ax.set_xlabel("\n".join(remarks))
    if not np.isfinite(series.values).any():
        ax.set_xticks([])
    else:
        ax.xaxis.set_major_locator(MaxNLocator(4))
        ax.ticklabel_format(axis="x", useOffset=False)
    canvas.name_ticks(ax.yaxis, canvas.shown_apart(series.keys), pitch)
    facts = [
        f"{'undefined' if math.isnan(value) else f'{value:.3f}'}  (n={n:,})"
        for value, n in zip(series.values, rows, strict=True)
    ]
    canvas.name_ticks(ax.secondary_yaxis("right").yaxis, facts, pitch)
    ax.grid(axis="y", alpha=0.25)


def draw_line(series: Series, ax: Axes, *, label: str | None = None) -> None:
    """The keys must be in time order."""
    _set_title(ax, series.name, "over time")
    ax.grid(alpha=0.25)
    if not series.keys:
        ax.set(xticks=[], yticks=[])
        canvas.say(ax, "No rows")
        return
    are_steps = _are_steps(series.keys)
    if are_steps:
        x, margin = np.array(series.keys, np.float64), 1.0
        ax.xaxis.set_major_locator(MaxNLocator("auto", steps=[1, 2, 5, 10], integer=True))
        ax.set_xlabel("Step")
    else:
        x, margin = _time_axis(ax, [_time(key) for key in series.keys]), 1 / 24
    # The axis spans every key, also those with no value; and a lone key gets a modest span.
    ends = (x[0], x[-1]) if x[0] < x[-1] else (x[0] - margin, x[0] + margin)
    ax.update_datalim([(end, 0) for end in ends], updatey=False)

    y = np.array(series.values, np.float64)
    defined = np.isfinite(y)
    if not defined.all():
        ax.set_xlabel(f"{ax.get_xlabel()}; undefined at {(~defined).sum():,} of {len(y):,}")
    if not defined.any():
        ax.set_yticks([])
    elif len(y) > _MOST_MARKED:
        x, y = x[defined], y[defined]
        kept = outline(np.floor((x - ends[0]) / (ends[1] - ends[0]) * _MOST_MARKED), y)
        x, y = x[kept], y[kept]
    entry = None if label is None else f" {canvas.shown(label)}"  # never starts with "_"
    marker = "." if len(y) <= _MOST_MARKED else ""
    [line] = ax.plot(x, y, marker=marker, linewidth=1.2, label=entry)
    if math.isfinite(series.overall):
        ax.axhline(series.overall, **canvas.GUIDE).set_color(line.get_color())
    if not are_steps:
        _keep_within_calendar(ax)
    if label is not None:
        canvas.legend(ax, loc="best")


def _time_axis(ax: Axes, times: list[datetime]) -> Array:
    """Make x an axis of times, and return their positions on it, which are in days."""
    locator = _dates.AutoDateLocator(UTC, minticks=4, maxticks=9)
    ax.xaxis_date(UTC)
    ax.xaxis.set_major_locator(locator)
    ax.xaxis.set_major_formatter(_dates.ConciseDateFormatter(locator, UTC))
    ax.set_xlabel("Time (UTC)")
    return np.asarray(_dates.date2num(times))


def _keep_within_calendar(ax: Axes) -> None:
    """Logs use the years 1 and 9999 for "no time", and matplotlib fails on a margin past them."""
    calendar = _dates.date2num([datetime.min, datetime.max.replace(microsecond=0)])
    ax.set_xlim(*np.clip(ax.get_xlim(), *calendar), auto=None)


def _set_title(ax: Axes, metric: str, across: str) -> None:
    title = f"{canvas.shown(metric, 40) or 'Metric'} {across}"
    ax.set_title(title, **canvas.text_style([title]))


def _require_groups(result: Any, plot: str) -> None:
    canvas.require(result, (Mapping,), plot, _SOURCE)
    if not isinstance(result, GroupedResult):
        for part in result.values():
            if not isinstance(part, Result):
                raise TypeError(f"plots.{plot} needs results as values, got {type(part).__name__}")


def _series(result: Mapping[Any, Result], keys: Sequence[Any], metric: Metric | None) -> Series:
    overall = result.overall if isinstance(result, GroupedResult) else None
    if callable(metric):
        name, read = getattr(metric, "__name__", "").replace("<lambda>", ""), metric
    else:
        name, read = _reader(list(result.values()) if overall is None else [overall], metric)
    values = [float(read(result[key])) for key in keys]
    # A count over all rows is no yardstick for one group's.
    compared = overall is not None and len(keys) and name != "n" and not name.endswith("_n")
    return Series(name, keys, values, float(read(overall)) if compared else math.nan)


def _reader(samples: list[Result], metric: str | None) -> tuple[str, Callable[[Any], float]]:
    headline = samples[0].headline() if samples else {}
    name = next(iter(headline), "") if metric is None else metric
    if name in headline or not samples:
        return name, lambda part: part.headline().get(name, math.nan)
    known = {key: None for sample in samples for key in sample.scalars()}
    if name not in known:
        raise UnknownKeyError(name, "metric", known)
    # A group has no scalars for a class that it never saw.
    return name, lambda part: part.scalars().get(name, math.nan)


def _are_steps(keys: Sequence[Any]) -> bool:
    return all(isinstance(key, int | float | np.number) for key in keys)


def _time(key: Any) -> datetime:
    spelled = key.isoformat() if isinstance(key, date) else key
    try:
        is_month = re.fullmatch(r"\d{4}-\d\d", spelled)
        moment = datetime.fromisoformat(spelled + "-01" if is_month else spelled)
    except (TypeError, ValueError):
        raise ValueError(
            f"over_time needs keys that are all numbers or all ISO 8601 times, got {key!r}; "
            "by_group draws other keys"
        ) from None
    return moment if moment.tzinfo else moment.replace(tzinfo=UTC)
