"""A metric over groups or over time."""

import math
import re
from collections.abc import Mapping, Sequence
from datetime import UTC, date, datetime
from typing import Any, NamedTuple

import numpy as np
from matplotlib import dates
from matplotlib.axes import Axes
from matplotlib.ticker import MaxNLocator

from streammetrics.inputs.arrays import Array, run_starts
from streammetrics.plots import canvas
from streammetrics.plots.thinning import outline
from streammetrics.results.base import Result
from streammetrics.results.containers import GroupedResult
from streammetrics.results.containers.keys import key_text
from streammetrics.results.containers.summaries import Column
from streammetrics.results.metrics import facts, lookup
from streammetrics.results.metrics.lookup import Metric
from streammetrics.results.records import UNDEFINED, Reading

MOST_GROUPS = 40
LINE_SIZE = (6.8, 3.0)
_MOST_MARKED = 400
_BAND: dict[str, Any] = {"color": "0.55", "alpha": 0.15, "linewidth": 0, "zorder": 0}
_SOURCE = "a Grouped, or a dict of results"
_dates: Any = dates  # the module has no annotations


class Series(NamedTuple):
    """One metric's value for each key."""

    name: str
    keys: Sequence[Any]
    column: Column
    overall: Reading


def by_group(
    result: Mapping[Any, Result], ax: Axes | None = None, *, metric: Metric | None = None
) -> Axes:
    """A dot for each group, beside a line for all rows. Of over 40 groups, the largest are drawn.

    Args:
        result: The result of a `Grouped`, or a dict of results.
        metric: A key of a group's `scalars()`, a dotted path into its `to_dict()`, or a function
            of its result. The default is the first headline metric, such as accuracy or AUC.
    """
    _require_groups(result, "by_group")
    if isinstance(result, GroupedResult):
        sizes = result.column("n")
    else:
        sizes = np.array([part.n for part in result.values()])
    drawn = largest(sizes, MOST_GROUPS)
    series = _series(result, drawn, metric)
    ax = canvas.axes(ax, dots_size(series.keys))
    draw_dots(series, ax, rows=sizes[drawn].astype(np.int64).tolist(), groups=len(result))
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
    series = _series(result, time_order(list(result)), metric)
    ax = canvas.axes(ax, LINE_SIZE)
    draw_line(series, ax, label=label)
    return ax


def largest(sizes: Array, most: int) -> list[int]:
    """The indices of the `most` largest sizes, ascending. Of equal sizes the earlier are kept."""
    kept: list[int] = np.sort(np.argsort(-sizes, kind="stable")[:most]).tolist()
    return kept


def time_order(keys: Sequence[Any]) -> list[int]:
    """The indices that sort the keys. ValueError unless they are all numbers or all times."""
    places = keys if _are_steps(keys) else [_time(key) for key in keys]
    return sorted(range(len(keys)), key=places.__getitem__)


def dots_size(keys: Sequence[Any]) -> canvas.Inches:
    longest = max((len(canvas.shown(key_text(key))) for key in keys), default=0)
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
    values, low, high = series.column
    ranged = low < high
    [dots] = ax.plot(np.where(ranged, np.nan, values), range(drawn), "o", markersize=min(6, pitch))
    if ranged.any():
        style = _bar_style(dots.get_color(), min(4, pitch))
        ax.hlines(ranged.nonzero()[0], low[ranged], high[ranged], **style)
        remarks.append("Bars: ranges left by crowded scores")
    if series.overall.is_range:
        ax.axvspan(series.overall.low, series.overall.high, **_BAND)
        remarks.append(f"Shaded: {series.overall.shown(3)} over all rows")
    elif math.isfinite(series.overall.value):
        ax.axvline(series.overall.value, **canvas.GUIDE)
        remarks.append(f"Dotted: {series.overall.shown(3)} over all rows")
    ax.set_xlabel("\n".join(remarks))
    if not np.isfinite(values).any():
        ax.set_xticks([])
    else:
        ax.xaxis.set_major_locator(MaxNLocator(4))
        ax.ticklabel_format(axis="x", useOffset=False)
    canvas.name_ticks(ax.yaxis, canvas.shown_apart(map(key_text, series.keys)), pitch)
    notes = [
        f"{reading.shown(3, 'undefined')}  (n={n:,})"
        for reading, n in zip(series.column.readings(), rows, strict=True)
    ]
    canvas.name_ticks(ax.secondary_yaxis("right").yaxis, notes, pitch)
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

    y, low, high = series.column
    defined, ranged = np.isfinite(y), low < high
    if not defined.all():
        ax.set_xlabel(f"{ax.get_xlabel()}; undefined at {(~defined).sum():,} of {len(y):,}")
    if not defined.any():
        ax.set_yticks([])
    strips = np.floor((x - ends[0]) / (ends[1] - ends[0]) * _MOST_MARKED)
    bars = _widest_bars(strips[ranged], x[ranged], low[ranged], high[ranged])
    y, bare = np.where(ranged, np.nan, y), defined & ~ranged
    if bare.any() and len(y) > _MOST_MARKED:
        kept = bare.nonzero()[0][outline(strips[bare], y[bare])]
        x, y = x[kept], y[kept]
    entry = None if label is None else f" {canvas.shown(label)}"  # never starts with "_"
    marker = "." if len(y) <= _MOST_MARKED else ""
    [line] = ax.plot(x, y, marker=marker, linewidth=1.2, label=entry)
    if ranged.any():
        ax.vlines(*bars, **_bar_style(line.get_color(), 2))
        ax.set_xlabel(f"{ax.get_xlabel()}\nBars: ranges left by crowded scores")
    if series.overall.is_range:
        ax.axhspan(series.overall.low, series.overall.high, **_BAND).set_color(line.get_color())
        ax.set_xlabel(f"{ax.get_xlabel()}\nShaded: {series.overall.shown(3)} over all rows")
    elif math.isfinite(series.overall.value):
        ax.axhline(series.overall.value, **canvas.GUIDE).set_color(line.get_color())
    if not are_steps:
        _keep_within_calendar(ax)
    if label is not None:
        canvas.legend(ax, loc="best")


def _widest_bars(strips: Array, x: Array, low: Array, high: Array) -> tuple[Array, Array, Array]:
    """One bar for each strip of the axis, which covers all the ranges in it."""
    starts = run_starts(strips).nonzero()[0]
    return x[starts], np.minimum.reduceat(low, starts), np.maximum.reduceat(high, starts)


def _bar_style(color: Any, width: float) -> dict[str, Any]:
    return {"color": color, "linewidth": width, "capstyle": "round"}  # a short bar still shows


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


def _series(result: Mapping[Any, Result], indices: list[int], metric: Metric | None) -> Series:
    grouped = result if isinstance(result, GroupedResult) else None
    samples = list(result.values()) if grouped is None else [grouped.overall]
    if metric is None:
        metric = next(iter(samples[0].headline()), "n") if samples else ""
    name = lookup.name_of(metric)
    if not indices:
        return Series(name, [], Column.of([]), UNDEFINED)
    if grouped is None:
        keys, read = list(result), lookup.reader(metric, samples).read
        column = Column.of([read(samples[index]) for index in indices])
        return Series(name, [keys[index] for index in indices], column, UNDEFINED)
    [series] = series_of(grouped, indices, [metric])
    return series


def series_of(
    result: GroupedResult[Any], indices: list[int], metrics: Sequence[Metric]
) -> list[Series]:
    """Each metric for the groups at these indices, reading no other group."""
    is_all = len(indices) == len(result)
    columns = (
        [column.take(np.array(indices, np.intp)) for column in result.bounded_columns(metrics)]
        if is_all
        else result.read_groups(metrics, indices)
    )
    keys = result.group_keys.take(indices)
    return [
        Series(lookup.name_of(metric), keys, column, _yardstick(result, metric))
        for metric, column in zip(metrics, columns, strict=True)
    ]


def _yardstick(result: GroupedResult[Any], metric: Metric) -> Reading:
    """The value over all rows, unless it is a total, which no one group compares with."""
    reader = lookup.reader(metric, result.samples())
    return UNDEFINED if facts.is_total(reader.quantity) else reader.read(result.overall)


def _are_steps(keys: Sequence[Any]) -> bool:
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
