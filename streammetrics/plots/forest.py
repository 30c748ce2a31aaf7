"""Differences between two results, each with its interval."""

import math
from collections.abc import Mapping
from typing import Any

import numpy as np
from matplotlib.axes import Axes
from matplotlib.ticker import MaxNLocator

from streammetrics.inputs.arrays import Array
from streammetrics.plots import canvas
from streammetrics.plots.slices import MOST_GROUPS, dots_size
from streammetrics.results import Comparison, Comparisons, text
from streammetrics.results.containers.keys import key_text
from streammetrics.results.uncertainty.estimate import percent

_COLORS = {"worse": "tab:red", "better": "tab:blue", "higher": "tab:purple", "lower": "tab:purple"}
_UNCLEAR = "0.45"
_WIDEST_HELD = 6  # times the median width; a wider interval would squeeze the rest together
_DIRECTIONS = {True: "; higher is better", False: "; lower is better", None: ""}


def differences(result: Comparison | Mapping[Any, Comparison], ax: Axes | None = None) -> Axes:
    """B less A for each comparison, with its interval and verdict. A dotted line marks 0.

    An interval far wider than the rest ends in an arrow at the edge. Of over 40 comparisons,
    those where B is worse are drawn, and then those with the lowest p-values.

    Args:
        result: What `compare` or `compare_groups` returns, or a dict of comparisons, such as one
            for each metric or model.
        ax: The axes to draw on. By default a new pyplot figure is opened.

    Returns:
        The axes.

    Raises:
        TypeError: The result is none of those.
    """
    named = _named(result)
    ranked = sorted(range(len(named)), key=lambda index: _urgency(named[index][1]))
    drawn = [named[index] for index in sorted(ranked[:MOST_GROUPS])]
    remarks = [f"The {len(drawn)} clearest of {len(named):,}"] * (len(drawn) < len(named))
    has_overall = isinstance(result, Comparisons)
    if isinstance(result, Comparisons):
        drawn.insert(0, ("All rows", result.overall))
        remarks.append(f"Lines: {percent(result.level)} intervals, for all groups at once")
    elif levels := sorted({each.level for _, each in drawn}):
        remarks.append(f"Lines: {', '.join(map(percent, levels))} intervals")
    keys, comparisons = [key for key, _ in drawn], [each for _, each in drawn]

    width, height = dots_size(keys)
    ax = canvas.axes(ax, (width + 0.6, height))
    metrics = {canvas.shown(each.metric, 40) for each in comparisons} - {""}
    canvas.title(ax, f"Difference in {metrics.pop()}" if len(metrics) == 1 else "Differences")
    ax.set(yticks=[], ylim=(max(len(drawn), 1) - 0.5, -0.5))
    if not drawn:
        ax.set_xticks([])
        canvas.say(ax, "No comparisons")
        return ax
    directions = {each.higher_is_better for each in comparisons}
    direction = _DIRECTIONS[directions.pop() if len(directions) == 1 else None]
    canvas.remark(ax, [f"B - A{direction}", *remarks])
    pitch = canvas.points_across(ax)[1] / len(drawn)
    _draw(ax, comparisons, min(6, pitch))
    if has_overall:
        ax.axhline(0.5, color="0.8", linewidth=0.8)
    canvas.name_rows(ax, canvas.shown_apart(map(key_text, keys)), [*map(_note, comparisons)], pitch)
    return ax


def _named(result: Any) -> list[tuple[Any, Comparison]]:
    if isinstance(result, Comparison):
        return [(result.metric, result)]
    for each in result.values() if isinstance(result, Mapping) else [result]:
        if not isinstance(each, Comparison):
            raise TypeError(
                "plots.differences needs what compare or compare_groups returns, or a dict of "
                f"comparisons, got {type(each).__name__}"
            )
    return list(result.items())


def _urgency(comparison: Comparison) -> tuple[bool, float]:
    return comparison.verdict != "worse", np.nan_to_num(comparison.p_value, nan=2)


def _draw(ax: Axes, comparisons: list[Comparison], size: float) -> None:
    values, low, high = np.array([(x.difference, x.low, x.high) for x in comparisons]).T
    colors = [_COLORS.get(each.verdict, _UNCLEAR) for each in comparisons]
    fills = [
        ax.get_facecolor() if x.reason else c for x, c in zip(comparisons, colors, strict=True)
    ]
    places = np.arange(len(values))
    ax.scatter(values, places, size**2, facecolors=fills, edgecolors=colors, zorder=3)
    ax.hlines(places, low, high, colors, linewidth=min(1.5, size))
    ax.axvline(0, **canvas.GUIDE)
    left, right = _limits(values, low, high)
    for edge, beyond, arrow in ((left, low < left, "<"), (right, high > right, ">")):
        for place in places[beyond].tolist():
            ax.plot(edge, place, arrow, color=colors[place], markersize=size, clip_on=False)
    ax.set_xlim(left, right)
    ax.xaxis.set_major_locator(MaxNLocator(4))
    ax.ticklabel_format(axis="x", useOffset=False)


def _limits(values: Array, low: Array, high: Array) -> tuple[float, float]:
    """They hold 0, every dot, and all but the widest intervals."""
    widths = high - low
    known = widths[np.isfinite(widths)]
    is_held = widths <= _WIDEST_HELD * (np.median(known) if len(known) else 0)
    held = np.concatenate([[0], values[np.isfinite(values)], low[is_held], high[is_held]])
    margin = 0.08 * float(np.ptp(held)) or 1.0
    return held.min() - margin, held.max() + margin


def _note(comparison: Comparison) -> str:
    if math.isnan(comparison.difference):
        return "undefined"
    size = text.metric(comparison.difference)
    verdict = "no interval" if comparison.reason else comparison.verdict
    return f"{'+' * (comparison.difference > 0)}{size}  {verdict}"
