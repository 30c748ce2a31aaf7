"""A confusion matrix as text."""

from collections.abc import Sequence

import numpy as np

from streammetrics.inputs.arrays import Array
from streammetrics.inputs.labels import Label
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
    lines, notes = [["actual", "total", "correct"]], ["most often predicted as"]
    for cells in np.split(np.arange(len(rows)), np.flatnonzero(np.diff(rows)) + 1):
        if not len(cells):
            continue
        row = rows[cells[0]]
        right, wrong = cells[columns[cells] == row], cells[columns[cells] != row]
        wrong = wrong[np.argsort(-totals[wrong], kind="stable")]
        sums = [text.count(totals[part].sum().item()) for part in (cells, right)]
        lines.append([names[row], *sums])
        shown = [
            f"{names[columns[cell]]} ({text.count(totals[cell].item())})"
            for cell in wrong[:_MISTAKES_SHOWN]
        ]
        more = len(wrong) - len(shown)
        notes.append(", ".join(shown) + f" and {more} more" * (more > 0))
    pairs = zip(text.grid(lines).split("\n"), notes, strict=True)
    return "\n".join(f"{line}  {note}".rstrip() for line, note in pairs)
