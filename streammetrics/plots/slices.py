"""A metric over groups or over time."""

import math
from collections.abc import Mapping, Sequence
from typing import Any, NamedTuple, TypeAlias

import numpy as np
from matplotlib.axes import Axes
from matplotlib.ticker import MaxNLocator

from streammetrics.inputs.arrays import Array, run_starts
from streammetrics.plots import canvas, times
from streammetrics.plots.noise import IntervalRequest, Noise, noise_of
from streammetrics.plots.thinning import outline
from streammetrics.results import JackknifeResult
from streammetrics.results.base import Result
from streammetrics.results.containers import GroupedResult
from streammetrics.results.containers.keys import key_text
from streammetrics.results.containers.summaries import BoundedColumn
from streammetrics.results.containers.times import are_steps, time_order
from streammetrics.results.metrics import facts, lookup
from streammetrics.results.metrics.lookup import Metric
from streammetrics.results.records import UNDEFINED, Reading

MOST_GROUPS = 40
LINE_SIZE = (6.8, 3.4)
_MOST_MARKED = 400
_BAND: dict[str, Any] = {"color": "0.55", "alpha": 0.15, "linewidth": 0, "zorder": 0}
_SOURCE = "a Grouped, or a dict of results"


Groups: TypeAlias = Mapping[Any, Result] | JackknifeResult[Any]


class Series(NamedTuple):
    """One metric's value for each key."""

    name: str
    keys: Sequence[Any]
    column: BoundedColumn
    overall: Reading
    noise: Noise


def by_group(
    result: Groups,
    ax: Axes | None = None,
    *,
    metric: Metric | None = None,
    level: float | None = 0.95,
    weights: str | None = None,
    max_intervals: int | None = None,
) -> Axes:
    """A dot and an interval for each group, beside a line for all rows.

    A ring marks a group that is further from the rest than chance explains, given how many groups
    there are. Of over 40 groups, the largest are drawn.

    Args:
        result: The result of a `Grouped`, with or without a `Jackknife`, or a dict of results.
        ax: The axes to draw on. By default a new pyplot figure is opened.
        metric: A key of a group's `scalars()`, a dotted path into its `to_dict()`, or a function
            of its result. The default is the first headline metric, such as accuracy or AUC.
        level: That of the intervals, or None to draw none.
        weights: "counts" if each weight is a number of identical rows, as in `interval`.
        max_intervals: Past this many points, only those furthest from the median get an interval.
            The default is 100, or 12 for a function, "ks" or "eer", which are slow to resample.

    Returns:
        The axes.

    Raises:
        TypeError: The result is of another kind.
        ValueError: The groups have no such metric.
    """
    groups = _required_groups(result, "by_group")
    sizes = _sizes(groups)
    drawn = _largest(sizes, MOST_GROUPS)
    series = _series(groups, drawn, metric, IntervalRequest.of(level, weights, max_intervals))
    ax = canvas.axes(ax, dots_size(series.keys))
    _draw_dots(series, ax, rows=sizes[drawn].astype(np.int64).tolist(), groups=len(groups))
    return ax


def over_time(
    result: Groups,
    ax: Axes | None = None,
    *,
    metric: Metric | None = None,
    label: str | None = None,
    level: float | None = 0.95,
    weights: str | None = None,
    max_intervals: int | None = None,
) -> Axes:
    """A line with intervals, over steps, dates or ISO 8601 times (in UTC, unless they say).

    A ring marks a point that is further from the rest than chance explains.

    Args:
        result: The result of a `Grouped`, or a dict of results, keyed by steps or by times.
        ax: The axes to draw on. By default a new pyplot figure is opened.
        metric: As in `by_group`. The default is the first headline metric.
        label: Names the line among others on the same axes.
        level: That of the intervals, or None to draw none.
        weights: "counts" if each weight is a number of identical rows, as in `interval`.
        max_intervals: How many points may get an interval, as in `by_group`.

    Returns:
        The axes.

    Raises:
        TypeError: The result is of another kind.
        ValueError: The keys are not all numbers or all times, or there is no such metric.
    """
    groups = _required_groups(result, "over_time")
    request = IntervalRequest.of(level, weights, max_intervals)
    series = _series(groups, time_order(list(groups)), metric, request)
    ax = canvas.axes(ax, LINE_SIZE)
    draw_line(series, ax, label=label)
    return ax


def _largest(sizes: Array, most: int) -> list[int]:
    """The indices of the `most` largest sizes, ascending. Of equal sizes the earlier are kept."""
    kept: list[int] = np.sort(np.argsort(-sizes, kind="stable")[:most]).tolist()
    return kept


def dots_size(keys: Sequence[Any]) -> canvas.Inches:
    longest = max((len(canvas.shown(key_text(key))) for key in keys), default=0)
    return 4.8 + 0.07 * longest, 1.8 + 0.22 * max(len(keys), 2)


def _draw_dots(series: Series, ax: Axes, *, rows: Sequence[int], groups: int) -> None:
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
    noise, places = series.noise, np.arange(drawn)
    if (known := ~np.isnan(noise.low)).any():
        style = _interval_style(dots.get_color())
        ax.hlines(places[known], noise.low[known], noise.high[known], **style)
    noise.mark(ax, values, places, dots.get_color(), min(6, pitch))
    if series.overall.is_range:
        ax.axvspan(series.overall.low, series.overall.high, **_BAND)
        remarks.append(f"Shaded: {series.overall.shown(3)} over all rows")
    elif math.isfinite(series.overall.value):
        ax.axvline(series.overall.value, **canvas.GUIDE)
        remarks.append(f"Dotted: {series.overall.shown(3)} over all rows")
    canvas.remark(ax, [*remarks, *noise.remarks])
    if not np.isfinite(values).any():
        ax.set_xticks([])
    else:
        ax.xaxis.set_major_locator(MaxNLocator(4))
        ax.ticklabel_format(axis="x", useOffset=False)
    notes = [
        f"{reading.shown(3, 'undefined')}  (n={n:,})"
        for reading, n in zip(series.column.readings(), rows, strict=True)
    ]
    canvas.name_rows(ax, canvas.shown_apart(map(key_text, series.keys)), notes, pitch)


def draw_line(series: Series, ax: Axes, *, label: str | None = None) -> None:
    """The keys must be in time order."""
    _set_title(ax, series.name, "over time")
    ax.grid(alpha=0.25)
    if not series.keys:
        ax.set(xticks=[], yticks=[])
        canvas.say(ax, "No rows")
        return
    has_steps = are_steps(series.keys)
    if has_steps:
        x, margin = np.array(series.keys, np.float64), 1.0
        ax.xaxis.set_major_locator(MaxNLocator("auto", steps=[1, 2, 5, 10], integer=True))
        ax.set_xlabel("Step")
    else:
        x, margin = times.time_axis(ax, series.keys), 1 / 24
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
    is_long = bare.any() and len(y) > _MOST_MARKED
    kept = bare.nonzero()[0][outline(strips[bare], y[bare])] if is_long else np.arange(len(y))
    entry = None if label is None else f" {canvas.shown(label)}"  # never starts with "_"
    marker, width = "." if len(kept) <= _MOST_MARKED else "", 0.6 if is_long else 1.2
    [line] = ax.plot(x[kept], y[kept], marker=marker, linewidth=width, label=entry)
    noise, remarks = series.noise, [ax.get_xlabel()]
    if ranged.any():
        ax.vlines(*bars, **_bar_style(line.get_color(), 2))
        remarks.append("Bars: ranges left by crowded scores")
    if (known := ~np.isnan(noise.low)).any():
        ax.vlines(
            x[known], noise.low[known], noise.high[known], **_interval_style(line.get_color())
        )
    noise.mark(ax, x, series.column.value, line.get_color(), 4)
    if series.overall.is_range:
        ax.axhspan(series.overall.low, series.overall.high, **_BAND).set_color(line.get_color())
        remarks.append(f"Shaded: {series.overall.shown(3)} over all rows")
    elif math.isfinite(series.overall.value):
        ax.axhline(series.overall.value, **canvas.GUIDE).set_color(line.get_color())
    canvas.remark(ax, [*remarks, *noise.remarks])
    if not has_steps:
        times.keep_within_calendar(ax)
    if label is not None:
        canvas.legend(ax, loc="best")


def _widest_bars(strips: Array, x: Array, low: Array, high: Array) -> tuple[Array, Array, Array]:
    """One bar for each strip of the axis, which covers all the ranges in it."""
    starts = run_starts(strips).nonzero()[0]
    return x[starts], np.minimum.reduceat(low, starts), np.maximum.reduceat(high, starts)


def _bar_style(color: Any, width: float) -> dict[str, Any]:
    return {"color": color, "linewidth": width, "capstyle": "round"}  # a short bar still shows


def _interval_style(color: Any) -> dict[str, Any]:
    return {"color": color, "linewidth": 1.2, "alpha": 0.45, "gid": "intervals"}


def _set_title(ax: Axes, metric: str, across: str) -> None:
    canvas.title(ax, f"{canvas.shown(metric, 40) or 'Metric'} {across}")


def _required_groups(result: Any, plot: str) -> Mapping[Any, Result]:
    groups: Mapping[Any, Result] = canvas.require(result, (Mapping,), plot, _SOURCE)
    for part in () if isinstance(groups, GroupedResult) else groups.values():
        if not isinstance(part, Result):
            raise TypeError(f"plots.{plot} needs results as values, got {type(part).__name__}")
    return groups


def _sizes(groups: Mapping[Any, Result]) -> Array:
    if isinstance(groups, GroupedResult):
        return groups.column("n")
    return np.array([part.n for part in groups.values()], np.float64)


def _series(
    result: Mapping[Any, Result],
    indices: list[int],
    metric: Metric | None,
    request: IntervalRequest | None,
) -> Series:
    grouped = result if isinstance(result, GroupedResult) else None
    samples = list(result.values()) if grouped is None else [grouped.overall]
    if metric is None:
        metric = next(iter(samples[0].headline()), "n") if samples else ""
    name = lookup.name_of(metric)
    if not indices:
        return Series(name, [], BoundedColumn.of([]), UNDEFINED, Noise.none(0))
    if grouped is not None:
        return _of_groups(grouped, indices, metric, request)
    keys, parts = list(result), [samples[index] for index in indices]
    column = BoundedColumn.of(list(map(lookup.reader(metric, samples).read, parts)))
    points = column.value, _sizes(result)[indices], UNDEFINED
    noise = noise_of(request, metric, samples, parts.__getitem__, *points)
    return Series(name, [keys[index] for index in indices], column, UNDEFINED, noise)


def _of_groups(
    result: GroupedResult[Any], indices: list[int], metric: Metric, request: IntervalRequest | None
) -> Series:
    """The metric for the groups at these indices, reading no other group."""
    if len(indices) == len(result):
        column = result.bounded_columns([metric])[0].take(np.array(indices, np.intp))
    else:
        [column] = result.read_groups([metric], indices)
    rows, overall = result.column("n")[indices], _yardstick(result, metric)

    def part_at(place: int) -> Any:
        return result.result_at(indices[place])

    noise = noise_of(
        request, metric, result.representatives(), part_at, column.value, rows, overall
    )
    return Series(lookup.name_of(metric), result.group_keys.take(indices), column, overall, noise)


def _yardstick(result: GroupedResult[Any], metric: Metric) -> Reading:
    """The value over all rows, unless it is a total, which no one group compares with."""
    reader = lookup.reader(metric, result.representatives())
    return UNDEFINED if facts.is_total(reader.quantity) else reader.read(result.overall)
