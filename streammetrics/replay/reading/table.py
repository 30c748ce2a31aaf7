"""What every format offers: its columns, and the SQL that reads a chunk of its rows."""

from abc import ABC, abstractmethod
from collections.abc import Callable, Collection, Iterator, Sequence
from dataclasses import dataclass, field
from typing import Any, Generic, NamedTuple, TypeVar

import duckdb
import numpy as np

from streammetrics.inputs.arrays import Array
from streammetrics.replay.reading import entries, numbers
from streammetrics.replay.reading.choosing import names
from streammetrics.replay.reading.choosing.classes import FirstCells, arrange
from streammetrics.replay.reading.choosing.roles import Roles, with_columns
from streammetrics.replay.reading.columns import NUMBER_ROLES, Column, ColumnError, Columns
from streammetrics.replay.reading.request import Request
from streammetrics.replay.reading.scans import Cell, Scan, scan_of

T = TypeVar("T")
Cursor = duckdb.DuckDBPyConnection

# The one reject that cannot be skipped, as the rows after it would be misread.
OTHER_HEADER = (
    "a second header has other columns, or another order; split the log there. "
    "If it is a row, list the labels in --labels"
)


class Reject(NamedTuple):
    """A line that is no row. `line` counts from 1 in its chunk."""

    line: int
    reason: str
    text: str


@dataclass(frozen=True)
class Read(Generic[T]):
    """What came of a chunk of `lines`: the `result` of fetching its `rows`, and its `rejects`."""

    result: T
    rows: int
    lines: int
    rejects: list[Reject] = field(default_factory=list)
    starts: Array | None = None  # the line of each row, unless they are one and the same

    def row_lines(self) -> Array:
        """The line on which each row starts, from 1 in the chunk."""
        return np.arange(1, self.rows + 1) if self.starts is None else self.starts


# Runs its SQL on the cursor, and gives the result with the number of rows that the scan had.
Fetch = Callable[[Cursor, Scan], tuple[T, int]]
# The same for a format's own FROM clause and cells.
FetchCells = Callable[[Cursor, str, Sequence[Cell]], tuple[T, int]]


class LogTable(ABC):
    """The layout of one log, as its start shows it. Any thread may read its chunks."""

    found: Sequence[Column]
    columns: Columns
    unit = "line"

    def __init__(self, request: Request) -> None:
        self._request = request
        self._samples: dict[Column, list[str]] = {}
        self._numbers = numbers.Spelling({}, list)

    @abstractmethod
    def _read(
        self, chunk: Any, columns: Sequence[Column], plain: Sequence[bool], fetch: FetchCells[T]
    ) -> Read[T]:
        """Fetch the columns' whole cells. Those that are likely `plain` numbers may be floats."""

    @abstractmethod
    def _first_chunk(self) -> Any:
        """The first rows, which show how cells are spelled."""

    def _with_constants(self, own: Sequence[Column]) -> list[Column]:
        given = self._request.constants.items()
        constants = [Column(n, (), constant=text) for n, text in given if not names.matches(own, n)]
        return [*own, *constants]

    def _arrange(self, roles: Roles) -> None:
        self._take_samples(roles.of(*roles.columns))
        samples = FirstCells(self.sample, self._sample_lists)
        self.columns = arrange(roles, samples, self._request)
        if roles.second:
            self.columns = self.columns.with_second(arrange(roles.second, samples, self._request))
        spelled = [c for role, c in self.columns.used if role in NUMBER_ROLES and _is_spelled(c)]
        self._numbers = numbers.Spelling({c: self.sample(c) for c in spelled}, self._all_samples)

    def _all_samples(self) -> list[list[str]]:
        text = [column for column in self.found if _is_spelled(column)]
        self._take_samples(text)
        return [self.sample(column) for column in text]

    def column(self, name: str, flag: str) -> Column:
        """Any column, by the same names that the roles go by."""
        try:
            return names.named(self.found, name, flag)
        except ColumnError as error:
            raise with_columns(error, self.found) from None

    def has_plain_numbers(self, column: Column) -> bool:
        """Whether a column that has no role may be among the `floats` of a read."""
        return _is_spelled(column) and self._numbers.is_other_plain(self.sample(column))

    def read(
        self,
        chunk: Any,
        fetch: Fetch[T],
        extra: Sequence[Column] = (),
        floats: Collection[Column] = (),
    ) -> Read[T]:
        """Have `fetch` read the used columns, and then the `extra` ones. It may be called again.

        Scores and weights are floats, and NULL where a cell is no number. The extra columns among
        `floats` come as floats if every cell of the chunk is one, and otherwise as they are.
        """
        columns = [*(column for _, column in self.columns.used), *extra]
        are_numbers = [role in NUMBER_ROLES for role, _ in self.columns.used] + [False] * len(extra)
        plain = [
            role in NUMBER_ROLES and self._numbers.is_plain(c) for role, c in self.columns.used
        ]
        return self._scan(chunk, columns, fetch, are_numbers, plain + [c in floats for c in extra])

    def _scan(
        self,
        chunk: Any,
        columns: Sequence[Column],
        fetch: Fetch[T],
        are_numbers: Sequence[bool] = (),
        are_plain: Sequence[bool] = (),
        *,
        explain: bool = False,
    ) -> Read[T]:
        """Each cell is read once, however many roles and entries come from it."""
        wholes: dict[tuple[int | str, ...], Column] = {}
        is_plain: dict[tuple[int | str, ...], bool] = {}
        wanted = list(zip(columns, are_numbers or [False] * len(columns), strict=True))
        for column, likely in zip(columns, are_plain or [False] * len(columns), strict=True):
            if column.key:
                wholes.setdefault(column.key, column)
                same_form = type(column.entry) is type(wholes[column.key].entry)
                is_plain[column.key] = is_plain.get(column.key, True) and likely and same_form

        def fetch_cells(cursor: Cursor, source: str, cells: Sequence[Cell]) -> tuple[T, int]:
            cell_at = dict(zip(wholes, cells, strict=True))
            return fetch(cursor, scan_of(source, wanted, cell_at, self._numbers, explain=explain))

        return self._read(chunk, list(wholes.values()), list(is_plain.values()), fetch_cells)

    def cells(self, chunk: Any, row: int, extra: Sequence[Column] = ()) -> list[str]:
        """One row's used and `extra` cells as they are written, for a message."""

        def fetch(cursor: Cursor, scan: Scan) -> tuple[list[str], int]:
            texts = ", ".join(f"coalesce(({value})::VARCHAR, '')" for value in scan.values)
            rows = f"SELECT row_number() OVER () AS n, [{texts}] AS cells FROM {scan.source}"
            query = f"SELECT any_value(cells) FILTER (n = {row + 1}), count(*) FROM ({rows})"
            ((cells, count),) = cursor.execute(query).fetchall()
            return cells, count

        columns = [*(column for _, column in self.columns.used), *extra]
        return self._scan(chunk, columns, fetch, explain=True).result

    def sample(self, column: Column) -> list[str]:
        """The cells of the first rows that are not empty. Typed arrays and maps come as JSON."""
        if not column.key:
            return [column.constant] if column.constant else []
        self._take_samples([column])
        return self._samples[column]

    def sample_so_far(self, column: Column) -> list[str]:
        """The same if it takes no further query, and else nothing."""
        return self._samples.get(column, []) if column.key else self.sample(column)

    def _take_samples(self, columns: Sequence[Column]) -> None:
        if new := [c for c in dict.fromkeys(columns) if c.key and c not in self._samples]:
            for column, cells in zip(new, self._first_texts(new), strict=True):
                self._samples[column] = list(filter(str.strip, filter(None, cells)))

    def _sample_lists(self, column: Column) -> list[list[Any]]:
        def fetch(cursor: Cursor, scan: Scan) -> tuple[list[Any], int]:
            lists = entries.as_list(scan.values[0], scan.types[0])
            rows = cursor.execute(f"SELECT {lists} FROM {scan.source}").fetchall()
            return [each for (each,) in rows if each is not None], len(rows)

        return self._scan(self._first_chunk(), [column], fetch).result

    def _first_texts(self, columns: Sequence[Column]) -> list[Any]:
        def as_text(value: str, type_: str) -> str:
            text = entries.as_json(value, type_) if entries.is_nested(type_) else value
            return f"({text})::VARCHAR"

        def fetch(cursor: Cursor, scan: Scan) -> tuple[list[Any], int]:
            values = map(as_text, scan.values, scan.types)
            named = ", ".join(f"{value} AS text{place}" for place, value in enumerate(values))
            arrays = cursor.execute(f"SELECT {named} FROM {scan.source}").fetchnumpy().values()
            cells = [array.tolist() for array in arrays]
            return cells, len(cells[0])

        return self._scan(self._first_chunk(), columns, fetch).result


class TextTable(LogTable):
    """A format whose chunks are bytes."""

    start: int  # the bytes before the first row

    def __init__(self, request: Request) -> None:
        super().__init__(request)
        self._as_file = request.scratch.as_file

    @abstractmethod
    def complete(self, data: bytes) -> int:
        """How many bytes of the data are whole rows, whatever may follow."""


class RowTable(LogTable):
    """A format that cuts its own chunks. The length of a chunk is its number of lines."""

    rows: int | None = None
    rereadable = True
    unit = "row"

    @abstractmethod
    def chunks(self, start: int) -> Iterator[Any]:
        """All that follows the first `start` lines."""

    def known_first_chunk(self) -> Any:
        """What `chunks(0)` gives first, if it can be known without reading on; else None."""

    def content(self, chunk: Any) -> list[bytes]:
        """For each used column, bytes that stand for its cells, row after row."""

        def fetch(cursor: Cursor, scan: Scan) -> tuple[list[bytes], int]:
            hashes = ", ".join(f"hash({v}) AS h{place}" for place, v in enumerate(scan.values))
            arrays = list(
                cursor.execute(f"SELECT {hashes} FROM {scan.source}").fetchnumpy().values()
            )
            return [np.asarray(array).tobytes() for array in arrays], len(arrays[0])

        return self.read(chunk, fetch).result

    def close(self) -> None:
        """Let go of any temporary file."""


def require_every_row(given: int, accounted_for: int) -> None:
    if given != accounted_for:
        raise ValueError(
            f"DuckDB {duckdb.__version__} accounts for {accounted_for:,} rows in a part that has "
            f"{given:,}, so the counts cannot be trusted"
        )


def _is_spelled(column: Column) -> bool:
    """Whether people, and not only programs, may have written its numbers."""
    return column.type == "VARCHAR" and column.entry is None and bool(column.key)
