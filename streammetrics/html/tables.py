"""A table's cells as the page shows them: text, colour, and a bar for each interval."""

import math
from collections.abc import Sequence
from typing import NamedTuple

from streammetrics.describing.model import Cell, Figure, Table
from streammetrics.describing.slices import STANDS_OUT
from streammetrics.html import meanings
from streammetrics.results import text
from streammetrics.results.records import UNDEFINED

_OPEN_ROWS = 12  # the rest of a longer table is folded
_FEWEST_FOLDED = 4
_LONG_NAME = 16
_LONGEST_UNBROKEN = 10
_PHONE_LETTERS = 51  # about how many digits and gaps fit across a phone
_SURELY_FITS = 42
_TONES = {"better": "good", "worse": "bad", STANDS_OUT: "bad"}


class ShownCell(NamedTuple):
    """A cell.

    Attributes:
        style: CSS classes.
        under: Small print, such as an interval.
        bar: The CSS variables that place an interval's marks.
    """

    text: str
    style: str = ""
    under: str = ""
    bar: str = ""


class TableLayout(NamedTuple):
    """`stacked` has the columns' widths, if a phone should give each name a line of its own."""

    headings: list[ShownCell]
    first: list[list[ShownCell]]
    rest: list[list[ShownCell]]
    totals: list[list[ShownCell]]
    key: str
    stacked: str
    letters: int  # of the longest interval, beside which the bars stand


class _Scale(NamedTuple):
    """What the bars of a column share. The guide is 0 for changes, else the value of all rows."""

    low: float
    high: float
    guide: float
    is_shared: bool = True  # not by changes in several metrics, which have no common unit

    def bar(self, figure: Figure) -> str:
        start, end = figure.interval or figure.reading[1:]
        at = math.nan if figure.reading.is_range else figure.reading.value
        reach = max(abs(start), abs(end))
        low, high = (self.low, self.high) if self.is_shared else (-reach, reach)
        places = {"from": start, "to": end, "at": at, "guide": self.guide}
        return ";".join(
            f"--{name}:{min(max((place - low) / (high - low), 0), 1):.1%}"
            for name, place in places.items()
            if low < high and math.isfinite(high - low) and not math.isnan(place)
        )


def laid_out(table: Table) -> TableLayout:
    columns = [_column(table.rows, index) for index in range(len(table.columns))]
    scales = [_scale(column, _column(table.totals, i)) for i, column in enumerate(columns)]
    # Intervals in words under every number would bury the numbers, so later ones are only bars.
    lead = next((index for index, scale in enumerate(scales) if scale), None)

    def shown(row: Sequence[Cell]) -> list[ShownCell]:
        numbers = enumerate(row[table.text_columns :], table.text_columns)
        cells = [_number(cell, scales[index], is_lead=index == lead) for index, cell in numbers]
        names = [_name(str(cell), _meaning(row)) for cell in row[: table.text_columns]]
        return [*names, *cells]

    headings = [
        _name(name) if index < table.text_columns else ShownCell(text.printable(name))
        for index, name in enumerate(table.columns)
    ]
    rows, totals = list(map(shown, table.rows)), list(map(shown, table.totals))
    last = table.text_columns - 1
    for cells, own in zip(rows, table.tones, strict=False):
        cells[last] = cells[last]._replace(style=f"name {own}")
    end = _OPEN_ROWS if len(rows) >= _OPEN_ROWS + _FEWEST_FOLDED else len(rows)
    stacked = _stacked(headings, [*rows, *totals]) if table.text_columns == 1 else ""
    letters = max((len(cell.under) for row in rows for cell in row if cell.bar), default=0)
    return TableLayout(
        headings, rows[:end], rows[end:], totals, _key(columns, scales), stacked, letters
    )


def tone(words: str) -> str:
    """The CSS class for a remark that starts with a verdict."""
    return next((style for start, style in _TONES.items() if words.startswith(start)), "")


def _meaning(row: Sequence[Cell]) -> str:
    """Of a row that is about one metric."""
    own = (cell for cell in row if isinstance(cell, Figure) and cell.style == "change")
    return next((meanings.of(figure) for figure in own if figure.name == row[0]), "")


def _name(name: str, meaning: str = "") -> ShownCell:
    name = text.printable(name)
    return ShownCell(name, "name long" if len(name) > _LONG_NAME else "name", meaning)


def _number(cell: Cell, scale: _Scale | None, *, is_lead: bool) -> ShownCell:
    if isinstance(cell, str):
        return ShownCell(text.printable(cell), "words" * (len(cell) > _LONGEST_UNBROKEN))
    styles = [tone(cell.remark)]
    bar = scale.bar(cell) if scale and cell.interval else ""
    if bar:
        styles.append("lead" if is_lead else "brief")
    return ShownCell(cell.value_text(), " ".join(styles).strip(), cell.interval_text(), bar)


def _column(rows: Sequence[Sequence[Cell]], index: int) -> list[Figure]:
    return [cell for row in rows for cell in row[index : index + 1] if isinstance(cell, Figure)]


def _scale(figures: list[Figure], totals: list[Figure]) -> _Scale | None:
    """None if the column has no intervals, or no two numbers that it makes sense to compare."""
    barred = [figure for figure in (*figures, *totals) if figure.interval]
    is_change = all(figure.style == "change" for figure in barred)
    is_shared = len({figure.name for figure in figures}) == 1
    if not barred or not (is_change or is_shared):
        return None
    whole = totals[0].reading if totals else UNDEFINED
    guide = 0.0 if is_change else math.nan if whole.is_range else whole.value
    ends = [end for figure in barred for end in figure.interval or ()]
    finite = list(filter(math.isfinite, [guide, *ends, *(x.reading.value for x in barred)]))
    if math.isnan(guide) and all(0 <= end <= 1 for end in finite):
        finite = [0, 1]  # with no yardstick, a closer scale would only magnify small gaps
    return _Scale(min(finite), max(finite), guide, is_shared) if len(set(finite)) > 1 else None


def _key(columns: list[list[Figure]], scales: list[_Scale | None]) -> str:
    """What the table's marks mean."""
    barred = [(column, scale) for column, scale in zip(columns, scales, strict=True) if scale]
    sentences = []
    if barred:
        column, scale = barred[0]
        guide = "no difference" if column[0].style == "change" else "all rows"
        if math.isnan(scale.guide):
            sentences.append(
                f"Bars: 95% intervals, on a scale of {scale.low:.3g} to {scale.high:.3g}."
            )
        else:
            own = "" if scale.is_shared else ", each on its own scale"
            sentences.append(f"Bars: 95% intervals{own}. Upright line: {guide}.")
    if any(figure.remark == STANDS_OUT for column in columns for figure in column):
        sentences.append("Red: clearly worse than all rows.")
    return " ".join(sentences)


def _stacked(headings: list[ShownCell], rows: list[list[ShownCell]]) -> str:
    """For a table that is too wide for a phone, and fits once its names are out of the way."""

    def letters(cells: Sequence[ShownCell]) -> int:
        texts = (cell.text for cell in cells)
        words = (y for x in texts for y in (x.split() if len(x) > _LONGEST_UNBROKEN else [x]))
        room = 6 if any("lead" in cell.style for cell in cells) else 1  # for its interval
        return room + max(map(text.width, words), default=0)

    names, *widths = map(letters, zip(headings, *rows, strict=True))
    helps = _SURELY_FITS - names < sum(widths) <= _PHONE_LETTERS
    return " ".join(f"{width}fr" for width in widths) if helps else ""
