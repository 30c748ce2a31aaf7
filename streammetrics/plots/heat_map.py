"""A confusion matrix as a heat map."""

import numpy as np
from matplotlib import colormaps, rcParams
from matplotlib.axes import Axes
from matplotlib.colors import PowerNorm
from matplotlib.image import AxesImage
from matplotlib.ticker import MaxNLocator, PercentFormatter

from streammetrics.inputs import settings
from streammetrics.inputs.arrays import Array
from streammetrics.plots import canvas
from streammetrics.results import JackknifeResult, text
from streammetrics.results.base import MOST_LISTED, ratio
from streammetrics.results.confusion import ConfusionResult

_MOST_CONFUSED = 20  # the classes drawn when there are more than MOST_LISTED
_MOST_NUMBERED = 30
_SHARE_OF = {"true": "the actual class", "pred": "the predicted class", "all": "all rows"}


def confusion(
    result: ConfusionResult | JackknifeResult[ConfusionResult],
    ax: Axes | None = None,
    *,
    normalize: str | None = None,
) -> Axes:
    """The matrix, with the truth on rows. Of over 100 classes, the 20 most confused are drawn.

    Args:
        result: That of a `ConfusionAccumulator`, or of its `Jackknife`.
        ax: The axes to draw on. By default a new pyplot figure is opened.
        normalize: Show shares of each row ("true"), each column ("pred") or "all", not counts.

    Returns:
        The axes.

    Raises:
        TypeError: The result is of another kind.
    """
    plain = canvas.require(result, (ConfusionResult,), "confusion", "a ConfusionAccumulator")
    return _draw(plain, ax, normalize)


def _draw(result: ConfusionResult, ax: Axes | None, normalize: str | None) -> Axes:
    if normalize is not None:
        settings.choice("normalize", normalize, tuple(_SHARE_OF))
    ax = canvas.axes(ax, figure_size(result))
    ax.set(title="Confusion matrix", xlabel="Predicted", ylabel="Actual")
    if not result.n:
        ax.set(xticks=[], yticks=[])
        canvas.say(ax, "No rows")
        return ax

    classes = _drawn_classes(result)
    if len(classes) < len(result.labels):
        ax.set_title(f"The {len(classes)} most confused of {len(result.labels):,} classes")
    values = submatrix(result, classes, normalize)
    # The square root keeps a few mistakes visible beside a heavy diagonal.
    norm = PowerNorm(0.5, 0, 1 if normalize in ("true", "pred") else values.max() or 1)
    colours = colormaps["Blues"].with_extremes(bad="0.85")
    image = ax.imshow(values, cmap=colours, norm=norm, interpolation="none", aspect="auto")
    _add_colour_bar(ax, image, normalize, whole=values.dtype.kind == "i")

    names = canvas.shown_apart(result.labels[index] for index in classes.tolist())
    widest = max(map(text.width, names))
    # Names and the colour bar will take some of the room once the figure is laid out.
    width, height = canvas.points_across(ax)
    pitch = max(min(width, height + 20) - 2 * widest, 20) / len(names)
    slanted = {"rotation": 45 if pitch > 14 else 90, "ha": "right", "rotation_mode": "anchor"}
    flat = widest * 0.6 * rcParams["font.size"] < pitch
    canvas.name_ticks(ax.xaxis, names, pitch, **{} if flat else slanted | {"va": "center"})
    canvas.name_ticks(ax.yaxis, names, pitch)
    ax.grid(False)
    if len(names) <= _MOST_NUMBERED:
        _write_cells(ax, values, norm, pitch, shares=normalize is not None)
    return ax


def figure_size(result: ConfusionResult) -> canvas.Inches:
    """Room for each drawn class and its name."""
    classes = _drawn_classes(result).tolist() if result.n else []
    widest = max((text.width(canvas.shown(result.labels[i])) for i in classes), default=0)
    side = min(3.2 + 0.22 * len(classes), 10) + 0.06 * widest
    return side + 0.9, side


def _drawn_classes(result: ConfusionResult) -> Array:
    is_whole = len(result.labels) <= MOST_LISTED
    return most_confused(result, MOST_LISTED if is_whole else _MOST_CONFUSED)


def most_confused(result: ConfusionResult, most: int) -> Array:
    """The indices of up to `most` classes, ascending."""
    if len(result.labels) <= most:
        return np.arange(len(result.labels))
    rows, columns, totals = result.cells()
    # Both classes of the largest mistakes; then, if there is room, the largest correct cells.
    chosen: set[int] = set()
    for cell in np.lexsort((-totals, rows == columns))[: most**2]:
        if len(grown := chosen | {rows[cell], columns[cell]}) <= most:
            chosen = grown
    return np.array(sorted(chosen))


def submatrix(result: ConfusionResult, classes: Array, normalize: str | None) -> Array:
    """Shares are of the whole matrix's totals, whichever classes are drawn."""
    rows, columns, totals = result.cells()
    inside = np.isin(rows, classes) & np.isin(columns, classes)
    matrix = np.zeros((len(classes), len(classes)), totals.dtype)
    cells = classes.searchsorted(rows[inside]), classes.searchsorted(columns[inside])
    matrix[cells] = totals[inside]
    if normalize is None:
        return matrix
    wholes = totals.sum(dtype=np.float64)
    if normalize != "all":
        by_row = normalize == "true"
        margin = np.bincount(rows if by_row else columns, totals, len(result.labels))[classes]
        wholes = margin[:, None] if by_row else margin
    shares: Array = ratio(matrix, wholes)
    return shares


def _add_colour_bar(ax: Axes, image: AxesImage, normalize: str | None, *, whole: bool) -> None:
    bar = ax.figure.colorbar(
        image,
        cax=ax.inset_axes((1.03, 0, 0.035, 1)),
        ticks=MaxNLocator(5, integer=whole),
        format=PercentFormatter(1) if normalize else lambda value, _: _compact(value),
    )
    bar.set_label(f"Share of {_SHARE_OF[normalize]}" if normalize else "Count")


def _write_cells(ax: Axes, values: Array, norm: PowerNorm, pitch: float, *, shares: bool) -> None:
    # In a larger matrix the zeros would hide the mistakes.
    written = ~np.isnan(values) & ((values != 0) | (len(values) <= 4))
    numbers = values[written].tolist()
    cells = [percent(number) if shares else _compact(number) for number in numbers]
    size = min(rcParams["font.size"], 1.35 * pitch / max([2, *map(len, cells)]))
    if size < 4:
        return
    for (row, column), number, cell in zip(np.argwhere(written), numbers, cells, strict=True):
        colour = "white" if norm(number) > 0.6 else "black"
        entry = ax.text(column, row, cell, ha="center", va="center", color=colour, size=size)
        entry.set(usetex=False, in_layout=False)


def _compact(total: float) -> str:
    if total == int(total) and total < 1e6:
        return f"{int(total):,}"
    for unit, suffix in ((1e9, "G"), (1e6, "M"), (1e3, "k")):
        if 0.9995 <= total / unit < 999.5:
            return f"{total / unit:.3g}{suffix}"
    return f"{total:.3g}"


def percent(share: float) -> str:
    """Never rounded to 0% or 100%, which would read as "never" and "always"."""
    return "<1%" if 0 < share < 0.01 else ">99%" if 0.99 < share < 1 else f"{share:.0%}"
