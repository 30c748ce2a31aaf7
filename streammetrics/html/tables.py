"""A table's cells as the page shows them: text, colour, and a bar for each interval."""

import math
from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from streammetrics.describing.model import Cell, Figure, Table
from streammetrics.results import text

_OPEN_ROWS = 12  # the rest of a longer table is folded
_FEWEST_FOLDED = 4
_LONG_NAME = 16
_TONES = {"better": "good", "worse": "bad", "stands out": "bad"}


class Shown(NamedTuple):
    """`style` holds CSS classes, and `bar` the CSS variables that place an interval's marks."""

    text: str
    style: str = ""
    interval: str = ""
    bar: str = ""


class Layout(NamedTuple):
    headings: list[Shown]
    first: list[list[Shown]]
    rest: list[list[Shown]]
    totals: list[list[Shown]]


class _Scale(NamedTuple):
    """What the bars of a column share. The guide is 0 for changes, or else the value of all rows."""

    low: float
    high: float
    guide: float

    def bar(self, figure: Figure) -> str:
        start, end = figure.interval or figure.reading[1:]
        at = math.nan if figure.reading.is_range else figure.reading.value
        places = {"from": start, "to": end, "at": at, "guide": self.guide}
        return ";".join(
            f"--{name}:{min(max((place - self.low) / (self.high - self.low), 0), 1):.1%}"
            for name, place in places.items()
            if not math.isnan(place)
        )


def laid_out(table: Table) -> Layout:
    is_long = len(table.rows) >= _OPEN_ROWS + _FEWEST_FOLDED
    first = table.rows[:_OPEN_ROWS] if is_long else table.rows
    columns = range(len(table.columns))
    scales = [_scale(_column(first, index), _column(table.totals, index)) for index in columns]

    def shown(row: Sequence[Cell], *, has_bars: bool = True) -> list[Shown]:
        verdicts = [tone(cell) for cell in row[table.text_columns :] if isinstance(cell, str)]
        row_tone = "".join(verdicts[:1])
        return [
            _name(str(cell))
            if index < table.text_columns
            else _number(cell, scales[index] if has_bars else None, row_tone)
            for index, cell in enumerate(row)
        ]

    headings = [
        _name(name) if index < table.text_columns else Shown(text.printable(name))
        for index, name in enumerate(table.columns)
    ]
    rest = [shown(row, has_bars=False) for row in table.rows[len(first) :]]
    return Layout(headings, list(map(shown, first)), rest, list(map(shown, table.totals)))


def tone(words: str) -> str:
    """The CSS class for a verdict or a remark that starts with one."""
    return next((style for start, style in _TONES.items() if words.startswith(start)), "")


def _name(name: str) -> Shown:
    name = text.printable(name)
    return Shown(name, "name long" if len(name) > _LONG_NAME else "name")


def _number(cell: Cell, scale: _Scale | None, row_tone: str) -> Shown:
    if isinstance(cell, str):
        return Shown(text.printable(cell), tone(cell))
    style = tone(cell.remark) or (row_tone if cell.style == "change" else "")
    bar = scale.bar(cell) if scale and math.isfinite(cell.reading.value) else ""
    return Shown(cell.value_text(), style, cell.interval_text(), bar)


def _column(rows: Sequence[Sequence[Cell]], index: int) -> list[Figure]:
    return [cell for row in rows for cell in row[index : index + 1] if isinstance(cell, Figure)]


def _scale(figures: list[Figure], totals: list[Figure]) -> _Scale | None:
    """None if the column has no intervals, or no two numbers that it makes sense to compare."""
    if not any(figure.interval for figure in figures):
        return None
    is_change = all(figure.style == "change" for figure in figures)
    if not is_change and (len(figures) < 2 or len({figure.name for figure in figures}) > 1):
        return None
    guide = 0.0 if is_change else totals[0].reading.value if totals else math.nan
    ends = [end for each in (*figures, *totals) for end in (*each.reading, *(each.interval or ()))]
    finite = np.array([end for end in (guide, *ends) if math.isfinite(end)])
    return _Scale(finite.min(), finite.max(), guide) if np.ptp(finite) else None
