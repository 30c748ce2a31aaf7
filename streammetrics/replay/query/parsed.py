"""A chunk's rows as arrays, with the way back from each row to its file and line."""

import os
from collections import Counter
from collections.abc import Callable, Sequence
from dataclasses import dataclass, field, replace
from typing import Any, NamedTuple, TypeAlias

import numpy as np

from streammetrics.inputs.arrays import Array
from streammetrics.inputs.errors import shorten
from streammetrics.inputs.labels.columns import Coded
from streammetrics.replay.query.ids import Ids
from streammetrics.replay.reading.table import Reject

# One thread counts, and it cannot keep up with more than this many that parse or join.
THREADS = min(os.cpu_count() or 1, 4)

# Every column of a chunk, by its kind and its name. The properties of `Parsed` list the kinds.
Columns: TypeAlias = dict[tuple[str, str], Any]
# A cell of a row: its role, and its place among the columns of that role.
Cell: TypeAlias = tuple[str, int]


class Fault(NamedTuple):
    """Rows, marked in `bad`, with a cell that this stage could not read."""

    bad: Array
    reason: str
    role: str
    column: int | None


class Refused(NamedTuple):
    """A row that cannot be filtered or joined, and so is turned away like a malformed line."""

    line: int
    reason: str
    scanned_row: int
    cells: Sequence[Cell]


def faulty(codes: Array, reasons: Sequence[str], role: str, column: int | None = None) -> Coded:
    """A column of faults. Code 0 is a good cell, and the reasons count from 1."""
    return Coded(codes.astype(np.int8), [None, *((reason, role, column) for reason in reasons)])


def take(columns: Columns, rows: Array) -> Columns:
    return {
        key: x.with_codes(x.codes.take(rows, 0)) if isinstance(x, Coded) else x.take(rows, 0)
        for key, x in columns.items()
    }


@dataclass
class Origin:
    """Where the rows of one scan are. The functions are called only when they are needed."""

    unit: str
    scanned: int
    titles: dict[Cell, str]
    row_lines: Callable[[], Array]
    texts: Callable[[int], dict[Cell, str] | None]  # a row's cells as written, if still known
    is_truth: bool
    name: str = ""
    lines_before: int = 0


@dataclass
class Parsed:
    """The rows of a chunk that are left to count, and the accounts of those that are not."""

    scanned_rows: Array | None  # which of the scan's rows these are, unless they are all
    columns: Columns
    origin: Origin
    lines: int = 0
    rejects: list[Reject | Refused] = field(default_factory=list)
    taken_out: Counter[str] = field(default_factory=Counter)
    # For a join: the ids of all scanned rows, and which of those --where took out.
    ids: Ids | None = None
    filtered_rows: Array = field(default_factory=lambda: np.empty(0, np.intp))
    # After a join: the chunk and row of a truth file from which a row has its label.
    truth_of: Callable[[int], tuple["Parsed", int]] | None = None

    @property
    def rows(self) -> int:
        return self.origin.scanned if self.scanned_rows is None else len(self.scanned_rows)

    def _of_kind(self, wanted: str) -> dict[str, Any]:
        return {name: column for (kind, name), column in self.columns.items() if kind == wanted}

    @property
    def labels(self) -> dict[str, Coded]:
        """`true` and `pred` as the log spells them. Code 0 is the empty cell."""
        return self._of_kind("label")

    @property
    def numbers(self) -> dict[str, Array]:
        """`score` and `weight`, each (rows, columns). NaN is no number."""
        return self._of_kind("number")

    @property
    def keys(self) -> dict[str, Coded]:
        """The group keys for each column of --by and --bands."""
        return self._of_kind("key")

    @property
    def periods(self) -> Coded | None:
        """The name of each row's period."""
        return self.columns.get(("time", "period"))

    @property
    def steps(self) -> Array | None:
        """The number of each row's period."""
        return self.columns.get(("time", "step"))

    @property
    def faults(self) -> list[Fault]:
        return [
            Fault(column.codes == code, *column.values[code])
            for column in self._of_kind("fault").values()
            if column.codes.any()
            for code in np.unique(column.codes[column.codes > 0])
        ]

    def only(self, rows: Array | None) -> "Parsed":
        """Some of the rows, or for None all, with none of the accounts."""
        if rows is None:
            return Parsed(self.scanned_rows, self.columns, replace(self.origin))
        scanned = rows if self.scanned_rows is None else self.scanned_rows[rows]
        return Parsed(scanned, take(self.columns, rows), replace(self.origin))

    def placed(self, name: str, lines_before: int) -> None:
        """Say which log the chunk is of, and where in it the chunk starts."""
        self.origin.name, self.origin.lines_before = name, lines_before

    def scanned_row(self, row: int) -> int:
        return int(row if self.scanned_rows is None else self.scanned_rows[row])

    def line_of(self, row: int) -> int:
        """A row's line in its chunk, from 1."""
        return int(self.origin.row_lines()[self.scanned_row(row)])

    def where(self, line: int) -> str:
        return f"{self.origin.name}, {self.origin.unit} {self.origin.lines_before + line}"

    def describe(self, row: int, role: str | None = None, column: int | None = None) -> str:
        """A row's place, and its cells of a role: "log.csv, line 5, column 'score' is '?'"."""
        cells = [cell for cell in self.origin.titles if cell[0] == role]
        cells = [cell for cell in cells if column in (None, cell[1])]
        if role and not cells and self.truth_of:
            truth, truth_row = self.truth_of(row)
            return truth.describe(truth_row, role, column)
        texts = self.origin.texts(self.scanned_row(row)) if cells else None
        return self._described(self.line_of(row), cells, texts or self._values(row, cells))

    def describe_reject(self, reject: Reject | Refused) -> str:
        if isinstance(reject, Refused):
            return self._described(reject.line, reject.cells, self.origin.texts(reject.scanned_row))
        return f"{self.where(reject.line)} is {shorten(repr(reject.text))}"

    def _described(self, line: int, cells: Sequence[Cell], texts: dict[Cell, str] | None) -> str:
        if not cells:
            return self.where(line)
        titles = shorten(", ".join(repr(self.origin.titles[cell]) for cell in cells))
        values = texts and " is " + shorten(", ".join(repr(texts[cell]) for cell in cells))
        return f"{self.where(line)}, column {titles}{values or ''}"

    def _values(self, row: int, cells: Sequence[Cell]) -> dict[Cell, str] | None:
        """The cells as they were read, for when their text is gone."""
        values = {}
        for role, place in cells:
            if role in self.labels:
                column = self.labels[role]
                values[role, place] = column.values[np.ravel(column.codes[row])[place]]
            elif role in self.numbers and not np.isnan(number := self.numbers[role][row, place]):
                values[role, place] = str(number)
            else:
                return None
        return values
