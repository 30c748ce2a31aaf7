"""ROC, precision-recall and DET curves."""

import math
from collections.abc import Callable
from functools import partial
from statistics import NormalDist
from typing import Any, NamedTuple, TypeAlias

import numpy as np
from matplotlib.axes import Axes
from matplotlib.lines import Line2D
from matplotlib.transforms import offset_copy

from streammetrics.inputs.arrays import Array
from streammetrics.plots import canvas
from streammetrics.plots.thinning import thin_curve
from streammetrics.results import JackknifeResult
from streammetrics.results.base import MOST_LISTED
from streammetrics.results.roc import ClassROCResult, ROCResult
from streammetrics.results.text import span

Ranked: TypeAlias = ROCResult | ClassROCResult | JackknifeResult[Any]

_COLUMNS, _BACKGROUND_COLUMNS = 300, 40
_MOST_NAMED, _WORST_NAMED = 10, 5
_AXIS_TEXT = 34  # the points that an axis's numbers and title take

_DEVIATES = np.linspace(-7, 7, 2801)
_RATES = np.array([NormalDist().cdf(deviate) for deviate in _DEVIATES])
# Interpolation also keeps rates of 0 and 1 finite, out of sight.
_NORMAL_SCALE = (
    partial(np.interp, xp=_RATES, fp=_DEVIATES),
    partial(np.interp, xp=_DEVIATES, fp=_RATES),
)


class _Curve(NamedTuple):
    plot: str
    points: Callable[[ROCResult], tuple[Array, ...]]  # x, then y
    summary: str
    bounds: Callable[[ROCResult], tuple[float, float]]
    corner: str  # the one that a good classifier leaves free for the legend
    rates: tuple[str, str]  # on the x and the y axis
    drawstyle: str = "default"
    higher_is_better: bool = True


_ROC = _Curve(
    "roc", ROCResult.roc_curve, "AUC", lambda r: r.auc_bounds, "lower right", ("fpr", "recall")
)
_PR = _Curve(
    "pr",
    lambda r: r.pr_curve()[1::-1],
    "AP",
    lambda r: r.average_precision_bounds,
    "lower left",
    ("recall", "precision"),
    drawstyle="steps-post",  # so that the area under the line is the average precision
)
_DET = _Curve(
    "det",
    ROCResult.det_curve,
    "EER",
    lambda r: r.eer_bounds,
    "upper right",
    ("fpr", "fnr"),
    higher_is_better=False,
)


def roc(result: Ranked, ax: Axes | None = None, *, label: str | None = None) -> Axes:
    """The ROC curve, or one for each class. A dotted line marks chance.

    Args:
        result: That of a binary, multiclass or multilabel ROC accumulator, or of its `Jackknife`.
        ax: The axes to draw on. By default a new pyplot figure is opened.
        label: Names the curve among others on the same axes.

    Returns:
        The axes.

    Raises:
        TypeError: The result is of another kind.
    """
    ax = _draw(_ROC, _required(_ROC, result), ax, label)
    ax.plot([0, 1], [0, 1], **canvas.GUIDE)
    return canvas.unit_square(ax, "ROC curve", "False positive rate", "True positive rate")


def pr(result: Ranked, ax: Axes | None = None, *, label: str | None = None) -> Axes:
    """The precision-recall curve, or one for each class. A dotted line marks chance.

    Args:
        result: That of a binary, multiclass or multilabel ROC accumulator, or of its `Jackknife`.
        ax: The axes to draw on. By default a new pyplot figure is opened.
        label: Names the curve among others on the same axes.

    Returns:
        The axes.

    Raises:
        TypeError: The result is of another kind.
    """
    result = _required(_PR, result)
    ax = _draw(_PR, result, ax, label)
    if isinstance(result, ROCResult) and result.support:
        ax.axhline(result.pr_curve()[0][0], **canvas.GUIDE)
    return canvas.unit_square(ax, "Precision-recall curve", "Recall", "Precision")


def det(result: Ranked, ax: Axes | None = None, *, label: str | None = None) -> Axes:
    """The detection error trade-off on normal-deviate axes, or one curve for each class.

    Args:
        result: That of a binary, multiclass or multilabel ROC accumulator, or of its `Jackknife`.
        ax: The axes to draw on. By default a new pyplot figure is opened.
        label: Names the curve among others on the same axes.

    Returns:
        The axes.

    Raises:
        TypeError: The result is of another kind.
    """
    ax = _draw(_DET, _required(_DET, result), ax, label)
    points = np.concatenate([np.empty((0, 2)), *(line.get_xydata() for line in ax.lines)])
    if label is None and len(points) and not points.any():
        canvas.say(ax, "No curve: a threshold\nmakes no errors")
    # Down to the lowest rate, but no further than two decades below the curves' bends.
    lowest = max(points[points > 0].min(initial=0.01), points.max(1).min(initial=1) / 100, 1e-6)
    decades = math.ceil(-math.log10(lowest))
    ticks = [10.0**-power for power in range(decades, 1, -1 if decades < 4 else -2)]
    ticks += [0.05, 0.2, 0.5, 0.8, 0.95]
    names = [f"{100 * tick:g}" for tick in ticks]
    ax.set_xscale("function", functions=_NORMAL_SCALE)
    ax.set_yscale("function", functions=_NORMAL_SCALE)
    ax.set_xticks(ticks, names)
    ax.set_yticks(ticks, names)
    limits = (ticks[0] / 2, 0.99)
    ax.set(xlim=limits, ylim=limits, title="DET curve")
    ax.set(xlabel="False positive rate (%)", ylabel="False negative rate (%)")
    return ax


def figure_size(result: Any) -> canvas.Inches:
    """A square plot, with room beside it if there are classes to name."""
    if not isinstance(result, ClassROCResult):
        return canvas.SQUARE
    longest = max((len(str(label)) for label in result.labels), default=0)
    return 6.4 + 0.07 * min(max(longest - 12, 0), 16), 4.2


def legend_lines(result: ClassROCResult) -> int:
    """About how many lines the legend of the classes has."""
    return len(result.labels) + 1 if len(result.labels) <= _MOST_NAMED else _WORST_NAMED + 3


def _required(curve: _Curve, result: Any) -> Any:
    source = "a ROCAccumulator, MulticlassROCAccumulator or MultilabelROCAccumulator"
    return canvas.require(result, (ROCResult, ClassROCResult), curve.plot, source)


def _draw(curve: _Curve, result: Any, ax: Axes | None, label: str | None) -> Axes:
    ax = canvas.axes(ax, figure_size(result))
    ax.grid(alpha=0.25)
    if not result.n:
        canvas.undefined(ax, curve.summary, "no rows", label, curve.corner)
    elif isinstance(result, ClassROCResult):
        _draw_classes(curve, result, ax, label)
    elif math.isnan(curve.bounds(result)[0]):
        reason = f"no {'negative' if result.support else 'positive'} rows"
        canvas.undefined(ax, curve.summary, reason, label, curve.corner)
    else:
        _draw_named(curve, result, ax, label)
        canvas.legend(ax, loc=curve.corner)
    return ax


def _draw_classes(curve: _Curve, result: ClassROCResult, ax: Axes, label: str | None) -> None:
    merits = {name: sum(curve.bounds(result[name])) for name in result.labels}
    named = [name for name, merit in merits.items() if not math.isnan(merit)]
    undefined = len(merits) - len(named)
    if not named:
        canvas.undefined(ax, curve.summary, "no class has both outcomes", label, curve.corner)
        return
    others = []
    if len(named) > _MOST_NAMED:
        named.sort(key=merits.__getitem__, reverse=not curve.higher_is_better)
        named, others = named[:_WORST_NAMED], named[_WORST_NAMED:]
    for name in named:
        entry = name if isinstance(name, str) else f"class {name}"
        _draw_named(curve, result[name], ax, entry, linewidth=1.2)
    _draw_background(curve, [result[name] for name in others], ax)
    if not math.isnan(curve.bounds(result.micro)[0]):
        ink = ax.xaxis.label.get_color()
        _draw_named(curve, result.micro, ax, "micro average", color=ink, linestyle="--")
    if undefined:
        ax.plot([], [], " ", label=f"undefined for {undefined:,} of {len(merits):,}")

    titles = [] if label is None else [canvas.shown(label)]
    titles += [f"Worst {_WORST_NAMED} in colour"] if others else []
    # Only a layout engine makes room for a legend outside the axes.
    placement = _outside(ax) if ax.figure.figure.get_layout_engine() else {"loc": curve.corner}
    canvas.legend(ax, title="\n".join(titles), **placement)


def _outside(ax: Axes) -> dict[str, Any]:
    """A legend's place: beside the axes, or under those of a tall figure."""
    width, height = ax.figure.figure.get_size_inches()
    if width >= height:
        return {"loc": "upper left", "bbox_to_anchor": (1, 1), "frameon": False}
    under = offset_copy(ax.transAxes, ax.figure.figure, y=-_AXIS_TEXT, units="points")
    place = {"loc": "upper left", "bbox_to_anchor": (0, 0), "bbox_transform": under}
    return place | {"frameon": False, "alignment": "left", "borderaxespad": 0, "labelspacing": 0.3}


def _draw_background(curve: _Curve, parts: list[ROCResult], ax: Axes) -> None:
    """Grey curves, spread evenly from the worst to the best if there are too many."""
    count = min(len(parts), MOST_LISTED)
    entry = f"the other {count}" if count == len(parts) else f"{count} of the other {len(parts):,}"
    style = {"color": "0.6", "alpha": 0.5, "linewidth": 0.5, "zorder": 1.5}
    for index in np.linspace(0, len(parts) - 1, count).round().astype(int).tolist():
        label = None if index else entry
        _draw_line(curve, parts[index], ax, _BACKGROUND_COLUMNS, label=label, **style)


def _draw_named(curve: _Curve, result: ROCResult, ax: Axes, name: Any, **style: Any) -> None:
    low, high = curve.bounds(result)
    value = f"{(low + high) / 2:.3f}"
    if result.crowded or high - low > 0.0005:  # binning reaches the digits shown
        value = span(low, high, 3)
    entry = canvas.entry(f"{curve.summary} {value}", name)
    line = _draw_line(curve, result, ax, _COLUMNS, label=entry, **style)
    for x, y in result.unknown_regions(*curve.rates):
        ax.fill(x, y, color=line.get_color(), alpha=0.15, linewidth=0)


def _draw_line(curve: _Curve, result: ROCResult, ax: Axes, columns: int, **style: Any) -> Line2D:
    x, y, *_ = curve.points(result)
    [line] = ax.plot(*thin_curve(x, y, columns), drawstyle=curve.drawstyle, **style)
    return line
