"""A confusion matrix as text."""

from collections.abc import Sequence

import numpy as np

from streammetrics.inputs.arrays import Array
from streammetrics.inputs.labels.columns import Label
from streammetrics.results import text

_MAX_WIDTH = 120
_CORNER = "actual \\ predicted"
_MISTAKES_SHOWN = 3


def table(labels: Sequence[Label], rows: Array, columns: Array, totals: Array) -> str:
    """The first layout that fits: named columns, numbered columns, or a line per class."""
    names = [text.printable(label) for label in labels]
    if 3 * len(names) <= _MAX_WIDTH:
        cells = [["0"] * len(names) for _ in names]
        for row, column, total in zip(rows, columns, totals.tolist(), strict=True):
            cells[row][column] = text.count(total)
        numbers = [f"#{index + 1}" for index in range(len(names))]
        numbered = [f"{number} {name}" for number, name in zip(numbers, names, strict=True)]
        for headings, sides in ((names, names), (numbers, numbered)):
            body = [[side, *row] for side, row in zip(sides, cells, strict=True)]
            matrix = text.grid([[_CORNER, *headings], *body])
            if text.width(matrix.partition("\n")[0]) <= _MAX_WIDTH:
                return matrix
    return _mistakes(names, rows, columns, totals)


def _mistakes(names: list[str], rows: Array, columns: Array, totals: Array) -> str:
    lines, mistakes = [["actual", "total", "correct"]], []
    for cells in np.split(np.arange(len(rows)), np.flatnonzero(np.diff(rows)) + 1):
        if len(cells):
            row = rows[cells[0]]
            right, wrong = cells[columns[cells] == row], cells[columns[cells] != row]
            lines.append(
                [names[row], *(text.count(totals[c].sum().item()) for c in (cells, right))]
            )
            mistakes.append(wrong[np.argsort(-totals[wrong], kind="stable")])
    heading, *body = text.grid(lines).split("\n")
    shown = [f"{heading}  most often predicted as"]
    for line, wrong in zip(body, mistakes, strict=True):
        notes = [
            f"{names[columns[c]]} ({text.count(totals[c].item())})" for c in wrong[:_MISTAKES_SHOWN]
        ]
        while len(notes) > 1 and text.width(_noted(line, notes, len(wrong))) > _MAX_WIDTH:
            notes.pop()
        shown.append(_noted(line, notes, len(wrong)))
    return "\n".join(shown)


def _noted(line: str, notes: list[str], count: int) -> str:
    more = f" and {count - len(notes)} more" if count > len(notes) else ""
    return f"{line}  {', '.join(notes)}{more}".rstrip()
