"""A table's cells as the page shows them: text, colour, and a bar for each interval."""

import math
from collections.abc import Sequence
from typing import NamedTuple

from streammetrics.describing.model import Cell, Figure, Table
from streammetrics.describing.slices import STANDS_OUT
from streammetrics.results import text

_OPEN_ROWS = 12  # the rest of a longer table is folded
_FEWEST_FOLDED = 4
_LONG_NAME = 16
_PHONE_LETTERS = 54  # about how many digits and gaps fit across a phone
_SURELY_FITS = 42
_TONES = {"better": "good", "worse": "bad", STANDS_OUT: "bad"}


class Shown(NamedTuple):
    """`style` holds CSS classes, and `bar` the CSS variables that place an interval's marks."""

    text: str
    style: str = ""
    interval: str = ""
    bar: str = ""


class Layout(NamedTuple):
    """`stacked` has the columns' widths, if a phone should give each name a line of its own."""

    headings: list[Shown]
    first: list[list[Shown]]
    rest: list[list[Shown]]
    totals: list[list[Shown]]
    key: str
    stacked: str


class _Scale(NamedTuple):
    """What the bars of a column share. The guide is 0 for changes, else the value of all rows."""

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
    columns = [_column(table.rows, index) for index in range(len(table.columns))]
    scales = [_scale(column, _column(table.totals, i)) for i, column in enumerate(columns)]
    # Intervals in words under every number would bury the numbers, so later ones are only bars.
    lead = next((index for index, scale in enumerate(scales) if scale), None)

    def shown(row: Sequence[Cell]) -> list[Shown]:
        numbers = enumerate(row[table.text_columns :], table.text_columns)
        cells = [_number(cell, scales[index], is_lead=index == lead) for index, cell in numbers]
        return [*(_name(str(cell)) for cell in row[: table.text_columns]), *cells]

    headings = [
        _name(name) if index < table.text_columns else Shown(text.printable(name))
        for index, name in enumerate(table.columns)
    ]
    rows, totals = list(map(shown, table.rows)), list(map(shown, table.totals))
    end = _OPEN_ROWS if len(rows) >= _OPEN_ROWS + _FEWEST_FOLDED else len(rows)
    stacked = _stacked(headings, [*rows, *totals]) if table.text_columns == 1 else ""
    return Layout(headings, rows[:end], rows[end:], totals, _key(columns, scales), stacked)


def tone(words: str) -> str:
    """The CSS class for a verdict or a remark that starts with one."""
    return next((style for start, style in _TONES.items() if words.startswith(start)), "")


def _name(name: str) -> Shown:
    name = text.printable(name)
    return Shown(name, "name long" if len(name) > _LONG_NAME else "name")


def _number(cell: Cell, scale: _Scale | None, *, is_lead: bool) -> Shown:
    if isinstance(cell, str):
        return Shown(text.printable(cell), "words")
    styles = [tone(cell.remark)]
    bar = scale.bar(cell) if scale and cell.interval else ""
    if bar:
        styles.append("lead" if is_lead else "brief")
    return Shown(cell.value_text(), " ".join(styles).strip(), cell.interval_text(), bar)


def _column(rows: Sequence[Sequence[Cell]], index: int) -> list[Figure]:
    return [cell for row in rows for cell in row[index : index + 1] if isinstance(cell, Figure)]


def _scale(figures: list[Figure], totals: list[Figure]) -> _Scale | None:
    """None if the column has no intervals, or no two numbers that it makes sense to compare."""
    barred = [figure for figure in (*figures, *totals) if figure.interval]
    is_change = all(figure.style == "change" for figure in barred)
    if not barred or (not is_change and len({figure.name for figure in figures}) > 1):
        return None
    guide = 0.0 if is_change else totals[0].reading.value if totals else math.nan
    ends = [end for figure in barred for end in figure.interval or ()]
    finite = list(filter(math.isfinite, [guide, *ends, *(x.reading.value for x in barred)]))
    return _Scale(min(finite), max(finite), guide) if len(set(finite)) > 1 else None


def _key(columns: list[list[Figure]], scales: list[_Scale | None]) -> str:
    """What the table's marks mean."""
    barred = [(column, scale) for column, scale in zip(columns, scales, strict=True) if scale]
    sentences = []
    if barred:
        column, scale = barred[0]
        guide = "no difference" if column[0].style == "change" else "all rows"
        upright = "" if math.isnan(scale.guide) else f" Upright line: {guide}."
        sentences.append(f"Bars: 95% intervals.{upright}")
    if any(figure.remark == STANDS_OUT for column in columns for figure in column):
        sentences.append("Red ▼: clearly worse than all rows.")
    return " ".join(sentences)


def _stacked(headings: list[Shown], rows: list[list[Shown]]) -> str:
    """For a table that is too wide for a phone, and fits once its names are out of the way."""

    def letters(cells: Sequence[Shown]) -> int:
        words = (word for cell in cells for word in cell.text.split())
        room = 4 if any("lead" in cell.style for cell in cells) else 1  # for its interval
        return room + max(map(text.width, words), default=0)

    names, *widths = map(letters, zip(headings, *rows, strict=True))
    helps = _SURELY_FITS - names < sum(widths) <= _PHONE_LETTERS
    return " ".join(f"{width}fr" for width in widths) if helps else ""
