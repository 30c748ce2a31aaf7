"""A matplotlib picture as inline SVG."""

import io
import re
import threading
import warnings
from collections.abc import Callable
from typing import Any, NamedTuple

import matplotlib.style
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.rcsetup import cycler

from streammetrics.plots.canvas import Inches

# A phone's width, so that text is as large there as on a desktop, where three stand side by side.
WIDTH = 3.8
_MARGINS = 0.8, 0.5, 0.2, 0.17  # in inches: left, bottom, right and top

_INK = "#3d4754"
_STYLE = {
    "svg.fonttype": "none",  # text stays text, so the browser finds fonts for any script
    "font.family": "DejaVu Sans",
    "font.size": 9.5,
    "axes.prop_cycle": cycler(
        color=[
            *("#1f63b5", "#e07b00", "#1b8a5a", "#c8302f", "#8156b8"),
            *("#8c564b", "#d8569f", "#6b7684", "#a3a300", "#13a5ba"),
        ]
    ),
    "axes.spines.top": False,
    "axes.spines.right": False,
    "axes.edgecolor": "#aab3bf",
    "legend.edgecolor": "none",
    "legend.handlelength": 1.4,
    **dict.fromkeys(("text.color", "axes.labelcolor", "xtick.color", "ytick.color"), _INK),
}
# matplotlib's settings are global, and each picture changes them while it is drawn.
_DRAWING = threading.Lock()


class Picture(NamedTuple):
    """The title and the caption are the page's own text, which wraps where a plot's cannot.

    Attributes:
        draw: It may return more sentences for the caption, as a list.
        has_legend_under: Whether the axes must make room for one, which takes a trial drawing.
    """

    title: str
    caption: str
    draw: Callable[[Axes], Any]
    size: Inches
    has_legend_under: bool = False


def drawn(picture: Picture, number: int) -> tuple[str, str]:
    """The SVG and the whole caption. Each picture of a page needs its own `number`."""
    style = _STYLE | {"svg.hashsalt": str(number)}
    drawing = io.StringIO()
    with _DRAWING, matplotlib.style.context(["default", style]), warnings.catch_warnings():
        warnings.filterwarnings("ignore", "Glyph .* missing from|Matplotlib currently does not")
        ax = _axes(picture)
        said = picture.draw(ax)
        ax.set_title("")
        metadata = dict.fromkeys(("Creator", "Date", "Format", "Type"))
        ax.figure.figure.savefig(drawing, format="svg", metadata=metadata)
    remarks = [f"{remark}." for remark in said] if isinstance(said, list) else []
    return _tidied(drawing.getvalue()), " ".join([picture.caption, *remarks]).strip()


def _axes(picture: Picture) -> Axes:
    if picture.has_legend_under:
        return Figure(picture.size, layout="constrained").add_subplot()
    (width, height), (left, bottom, right, top) = picture.size, _MARGINS
    place = left / width, bottom / height, 1 - (left + right) / width, 1 - (bottom + top) / height
    return Figure(picture.size).add_axes(place)


def _tidied(svg: str) -> str:
    """Only tags are matched. Users' text cannot open one, as its `<` is escaped."""
    svg = svg[svg.index("<svg") :]
    # Every picture numbers its groups from 1, and ids on a page must differ.
    svg = re.sub(r'<g id="[^"]*"', "<g", svg)
    return re.sub(r"<[^>]*>(?:\n *)?", _short_tag, svg)


def _short_tag(tag: re.Match[str]) -> str:
    """Hundredths of a point are finer than any screen or printer."""
    return re.sub(r"(\.\d\d)\d+", r"\1", " ".join(tag[0].split()))
