"""A confusion matrix as a shaded table, whose text is as readable as the page's own."""

import math
from typing import Any, NamedTuple

from streammetrics.describing.model import count_text
from streammetrics.plots import canvas, heat_map
from streammetrics.results import ConfusionResult, text

_MOST_WHOLE, _MOST_CONFUSED = 20, 12
_MOST_SPELLED_OUT = 3  # up to this many classes, each cell has room for its share too
_LONGEST_FLAT = 3


class MatrixEntry(NamedTuple):
    total: str
    share: str
    shade: float


class Matrix(NamedTuple):
    title: str
    names: list[str]
    rows: list[list[MatrixEntry]]
    is_small: bool
    is_upright: bool  # whether the columns' names are turned to run upward


def of(subject: Any) -> Matrix | None:
    result = canvas.opened(subject)
    if not isinstance(result, ConfusionResult) or not result.n:
        return None
    most = _MOST_WHOLE if len(result.labels) <= _MOST_WHOLE else _MOST_CONFUSED
    classes = heat_map.most_confused(result, most)
    title = "Confusion matrix"
    if len(classes) < len(result.labels):
        title = f"The {len(classes)} most confused of {len(result.labels):,} classes"
    names = [canvas.cut(result.labels[index]) for index in classes.tolist()]
    is_small = len(names) <= _MOST_SPELLED_OUT

    def entry(total: float, share: float) -> MatrixEntry:
        if not total:
            return MatrixEntry("0" * is_small, "", 0)
        # The square root keeps a few mistakes visible beside a heavy diagonal.
        words = heat_map.percent(share) * is_small
        return MatrixEntry(count_text(total), words, round(math.sqrt(share), 2))

    totals, shares = (heat_map.submatrix(result, classes, way).tolist() for way in (None, "true"))
    rows = [list(map(entry, *row)) for row in zip(totals, shares, strict=True)]
    is_upright = not is_small and max(map(text.width, names)) > _LONGEST_FLAT
    return Matrix(title, names, rows, is_small, is_upright)
