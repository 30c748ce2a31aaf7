"""What the plots share: checking the result, getting axes, and drawing users' text as text."""

from collections import Counter
from collections.abc import Iterable, Sequence
from typing import Any

from matplotlib import font_manager, rcParams
from matplotlib.axes import Axes

from streammetrics.accumulators.base import Accumulator
from streammetrics.results import ClassROCResult, JackknifeResult, ROCResult, text
from streammetrics.results.containers import CollectionResult, GroupedResult

Inches = tuple[float, float]

GUIDE: dict[str, Any] = {"color": "0.55", "linestyle": ":", "linewidth": 1, "zorder": 1}
SQUARE = (4.4, 4.2)
_UNIT_RANGE = (-0.02, 1.02)
_LABEL_COLUMNS = 28
_SMALLEST_FONT = 5
# matplotlib's own font has no Chinese, Japanese or Korean, and it tries only the fonts named.
_CJK_FONTS = (
    "Noto Sans CJK SC",
    "Noto Sans CJK JP",
    "Source Han Sans SC",
    "WenQuanYi Micro Hei",
    "WenQuanYi Zen Hei",
    "Microsoft YaHei",
    "Yu Gothic",
    "Malgun Gothic",
    "Hiragino Sans GB",
    "Arial Unicode MS",
)


def opened(result: Any) -> Any:
    """What a Jackknife holds: a container whose parts have intervals, or a plain result."""
    if not isinstance(result, JackknifeResult):
        return result
    return result.overall if result.inside is result else result.inside


def require(result: Any, kinds: tuple[type, ...], plot: str, source: str) -> Any:
    """The result to draw, out of any Jackknife. A refusal says how to get to a fitting one."""
    result = opened(result)
    if isinstance(result, kinds) and not isinstance(result, CollectionResult):
        return result
    hint = ""
    if isinstance(result, Accumulator):
        hint = "; call compute() on it first"
    elif isinstance(result, CollectionResult):
        hint = f"; pass one of its members, result[name], from {list(result)}"
    elif isinstance(result, GroupedResult):
        hint = "; pass result.overall, or one group as result[key]"
    elif isinstance(result, ClassROCResult) and ROCResult in kinds:
        hint = "; pass one class as result[label], or result.micro"
    raise TypeError(f"plots.{plot} needs the result of {source}, got {type(result).__name__}{hint}")


def axes(ax: Axes | None, size: Inches) -> Axes:
    if ax is None:
        from matplotlib import pyplot  # callers that bring their own axes never load it

        return pyplot.figure(figsize=size, layout="constrained").add_subplot()
    if not isinstance(ax, Axes):
        raise TypeError(f"ax must be one matplotlib Axes, got {type(ax).__name__}")
    return ax


def say(ax: Axes, message: str) -> None:
    """Put the reason that there is nothing to draw where the drawing would be."""
    box = {"facecolor": ax.get_facecolor(), "edgecolor": "none"}
    ax.text(0.5, 0.5, message, transform=ax.transAxes, ha="center", va="center", bbox=box)


def shown(label: Any, columns: int = _LABEL_COLUMNS) -> str:
    """A label as matplotlib should get it: printable, of bounded width, and not read as maths."""
    return cut(label, columns).replace("$", r"\$")


def cut(label: Any, columns: int = _LABEL_COLUMNS) -> str:
    name = text.printable(label)
    if text.width(name) > columns:
        # Long names, such as paths, tend to differ at one of their ends.
        half = columns // 2
        name = f"{_start(name, half)}…{_start(name[::-1], half - 1)[::-1]}"
    return name


def shown_apart(labels: Iterable[Any]) -> list[str]:
    """Each label as `shown`, and numbered by its position where cutting made two alike."""
    names = [shown(label) for label in labels]
    uses = Counter(names)
    return [f"{name} #{i}" if uses[name] > 1 else name for i, name in enumerate(names, 1)]


def _start(name: str, columns: int) -> str:
    name = name[:columns]
    while text.width(name) > columns:
        name = name[:-1]
    return name


def text_style(names: Iterable[str]) -> dict[str, Any]:
    """The Text properties under which names from `shown` read as the user wrote them."""
    families = list(rcParams["font.family"])
    if any(text.width(name) > len(name) for name in names):
        installed = set(font_manager.get_font_names())
        families += [family for family in _CJK_FONTS if family in installed]
    return {"parse_math": True, "usetex": False, "fontfamily": families}


def legend(ax: Axes, **placement: Any) -> None:
    box = ax.legend(fontsize="small", title_fontsize="small", **placement)
    for words in (box.get_title(), *box.get_texts()):
        words.set(**text_style([words.get_text()]))


def points_across(ax: Axes) -> tuple[float, float]:
    """The width and height of the axes, in the unit of font sizes."""
    box = ax.get_position(original=True).transformed(ax.figure.transSubfigure)
    return box.width * 72 / ax.figure.dpi, box.height * 72 / ax.figure.dpi


def name_ticks(axis: Any, names: Sequence[str], pitch: float, **style: Any) -> None:
    """Name the positions 0, 1, ..., which are `pitch` points apart, or as many as can be read."""
    size = max(min(rcParams["font.size"], 0.9 * pitch), _SMALLEST_FONT)
    step = 1 + int(0.99 * size / pitch)
    positions = range(0, len(names), step)
    axis.set_ticks(positions, names[::step], fontsize=size, **text_style(names), **style)


def name_rows(ax: Axes, names: Sequence[str], notes: Sequence[str], pitch: float) -> None:
    """A name to the left of each row of dots, and a note to its right."""
    name_ticks(ax.yaxis, names, pitch)
    name_ticks(ax.secondary_yaxis("right").yaxis, notes, pitch)
    ax.grid(axis="y", alpha=0.25)


def remark(ax: Axes, remarks: Sequence[str]) -> None:
    """Small lines under the axes that say what the marks mean."""
    ax.set_xlabel("\n".join(remarks), fontsize="small")


def title(ax: Axes, words: str) -> None:
    """For a title that holds names from `shown`."""
    ax.set_title(words, **text_style([words]))


def unit_square(ax: Axes, heading: str, xlabel: str, ylabel: str) -> Axes:
    ax.set(title=heading, xlabel=xlabel, ylabel=ylabel, xlim=_UNIT_RANGE, ylim=_UNIT_RANGE)
    return ax


def undefined(ax: Axes, summary: str, reason: str, label: str | None, corner: str) -> None:
    if label is None:
        say(ax, f"Undefined: {reason}")
    else:  # it is one of several, so leave the middle to the others
        ax.plot([], [], " ", label=entry(f"{summary} undefined ({reason})", label))
        legend(ax, loc=corner)


def entry(figure: str, name: Any) -> str:
    # The figure comes first: matplotlib leaves out an entry that starts with an underscore.
    return figure if name is None else f"{figure}: {shown(name)}"
