"""The reliability curve: over bins of equal width, or over quantiles of the scores."""

from collections.abc import Sequence
from typing import Any

import numpy as np
from matplotlib.axes import Axes

from streammetrics.inputs.arrays import Array
from streammetrics.plots import canvas
from streammetrics.plots.thinning import thin_curve
from streammetrics.results import CalibrationResult, JackknifeResult, QuantileTable, ROCResult
from streammetrics.results.base import MOST_LISTED
from streammetrics.results.intervals import Weighting, wilson

_COLUMNS = 300
_CORNER = "upper left"
_CURVE = "reliability"  # marks the lines that the axes must hold, whichever call drew them
# If most dots lie below this, they would huddle in a corner of linear axes.
_RARE = 0.05


def reliability(
    result: CalibrationResult | ROCResult | JackknifeResult[Any],
    ax: Axes | None = None,
    *,
    label: str | None = None,
    bands: int | Sequence[float] | None = None,
    scale: str | None = None,
) -> Axes:
    """How often each forecast came true. A larger dot stands for more rows.

    A calibration result is drawn by its bins of equal width. A ROC result is drawn by quantiles of
    its scores, which suits rare positives: those get logarithmic axes.

    Args:
        result: That of a `CalibrationAccumulator` or `ROCAccumulator`, or of its `Jackknife`.
        ax: The axes to draw on. By default a new pyplot figure is opened.
        label: Names the curve among others on the same axes.
        bands: For a ROC result, as in its `quantiles`. The default is 10 equal bands.
        scale: For a ROC result, "logit" if its scores are logits.

    Returns:
        The axes.

    Raises:
        TypeError: The result is of another kind.
        ValueError: The scores of a ROC result are not probabilities, and `scale` is not "logit".
    """
    source = "a CalibrationAccumulator or ROCAccumulator"
    plain = canvas.require(result, (CalibrationResult, ROCResult), "reliability", source)
    if isinstance(plain, ROCResult):
        table = plain.quantiles(10 if bands is None else bands, scale=scale)
        summary, title = f"ECE by quantile {table.ece:#.2g}", "Reliability by score quantile"
    elif bands is not None or scale is not None:
        raise ValueError("bands and scale are for a ROC result; a calibration result has its bins")
    else:
        summary, title = f"ECE {plain.ece:.3f}", "Reliability"
    ax = canvas.axes(ax, canvas.SQUARE)
    ax.plot([0, 1], [0, 1], **canvas.GUIDE)
    canvas.unit_square(ax, title, "Predicted probability", "Observed frequency")
    ax.grid(alpha=0.25)
    if not plain.n:
        canvas.undefined(ax, "ECE", "no rows", label, _CORNER)
    elif isinstance(plain, ROCResult):
        color = _draw_bands(ax, table, canvas.entry(summary, label))
        # Wilson's intervals would be too narrow for weights, or for units of several rows.
        if plain._weighting() is Weighting.NONE and len(table) <= MOST_LISTED:
            _draw_intervals(ax, table, color)
    else:
        frequency, forecast = plain.reliability_curve()
        areas = 120 * (plain.bin_support / plain.bin_support.max())
        _draw_dots(ax, forecast, frequency, areas, canvas.entry(summary, label))
    if isinstance(plain, ROCResult) or ax.get_xscale() == "symlog":
        _fit_to_rare_positives(ax)
    return ax


def _draw_dots(ax: Axes, x: Array, y: Array, areas: Array, entry: str) -> Any:
    """Returns their colour."""
    [line] = ax.plot(*thin_curve(x, y, _COLUMNS), label=entry, gid=_CURVE)
    if len(x) <= MOST_LISTED:
        ax.scatter(x, y, 8 + areas, color=line.get_color(), zorder=3, clip_on=False)
    canvas.legend(ax, loc=_CORNER)
    return line.get_color()


def _draw_bands(ax: Axes, table: QuantileTable, entry: str) -> Any:
    """Returns their colour."""
    x, y, rows = table.mean_score[::-1], table.positive_rate[::-1], table.rows[::-1]
    color = _draw_dots(ax, x, y, 30 * (rows / rows.max()), entry)
    if len(table) <= MOST_LISTED:  # where scores share bins, a mean is known only within these
        ax.hlines(table.positive_rate, table.mean_score_low, table.mean_score_high, color)
    return color


def _draw_intervals(ax: Axes, table: QuantileTable, color: Any) -> None:
    counts = zip(table.positives.tolist(), table.rows.tolist(), strict=True)
    low, high = np.array([wilson(hits, total - hits, 0.95) for hits, total in counts]).T
    ax.vlines(table.mean_score, low, high, color, linewidth=1, alpha=0.5, gid="intervals")
    ax.set_ylabel(f"{ax.get_ylabel()}, with 95% intervals")


def _fit_to_rare_positives(ax: Axes) -> None:
    """Logarithmic axes, with a short linear stretch so that a band without positives is at 0."""
    curves = [np.array(line.get_data()) for line in ax.lines if line.get_gid() == _CURVE]
    if not curves:
        return
    x, y = points = np.concatenate(curves, axis=1)
    is_rare = ax.get_xscale() == "symlog" or np.median(np.maximum(x, y)) < _RARE
    if not is_rare or not points.any():
        return
    # Scores far below the least frequency that was seen cannot be checked, so they get little room.
    least = max(points[points > 0].min(), y[y > 0].min(initial=points.max()) / 10, 1e-300)
    start, end = 10 ** np.round(np.log10(least)), min(2.5 * points.max(), 1.25)
    for set_scale in (ax.set_xscale, ax.set_yscale):
        set_scale("symlog", linthresh=start, linscale=0.4)
    ax.set(xlim=(-start / 5, end), ylim=(-start / 5, end))
