"""What the file formats have in common."""

from abc import ABC, abstractmethod
from collections.abc import Iterable, Iterator, Sequence
from itertools import islice
from typing import NamedTuple

from streammetrics.replay.reading import sql
from streammetrics.replay.reading.columns import Columns

MAX_LINE_BYTES = 16 << 20
BYTE_ORDER_MARK = b"\xef\xbb\xbf"


class Scan(NamedTuple):
    """The SQL that reads a chunk: a FROM clause, and each used column's value and type."""

    source: str
    values: Sequence[str]
    types: Sequence[str]


class Record(NamedTuple):
    """One row as text. `line` counts from 1 in its chunk; `cells` are those of the used columns."""

    line: int
    cells: Sequence[str]
    problem: str | None = None
    text: str = ""


class Table(ABC):
    """The layout of one log, as its start shows it."""

    columns: Columns
    unit = "line"

    @abstractmethod
    def sample(self) -> Iterable[Sequence[str]]:
        """The used cells of the first rows, which show how numbers and times are spelled."""


class TextTable(Table):
    """A format with two readers. DuckDB's is quick; Python's can say what is wrong, and where."""

    start: int  # the bytes before the first row
    _head: bytes

    @abstractmethod
    def scan(self, path: str, size: int, types: Sequence[str]) -> Scan:
        """`types` has DOUBLE or VARCHAR for each used column."""

    @abstractmethod
    def records(self, data: bytes) -> Iterator[Record]:
        """Every row of tidy data, without blank rows and repeats of the header."""

    def complete(self, data: bytes) -> int:
        """How many bytes of the data are whole rows."""
        return complete_lines(data)

    def count_rows(self, data: bytes) -> int:
        """The rows of tidy data that are not empty lines: a check on DuckDB's count."""
        lines = data.split(b"\n")
        return len(lines) - lines.count(b"")

    def tidy(self, data: bytes) -> bytes:
        """The data as both readers take it."""
        return with_plain_line_ends(data)

    def is_header(self, cell: str) -> bool:
        """Whether a true label might belong to a repeat of the header."""
        return False

    def sample(self) -> Iterable[Sequence[str]]:
        return (record.cells for record in self.records(self.tidy(self._head[self.start :])))

    def record(self, data: bytes, row: int) -> Record:
        return next(islice(self.records(self.tidy(data)), row, None))

    def _checked(self, line: int, cells: Sequence[str]) -> Record:
        try:
            "".join(cells).encode()
        except UnicodeEncodeError:
            shown = ", ".join(cells).encode(errors="replace").decode()
            problem = "the text is not UTF-8; name its encoding, as in --encoding cp1252"
            return self._malformed(line, problem, shown)
        return Record(line, cells)

    def _malformed(self, line: int, problem: str, text: str) -> Record:
        return Record(line, [""] * len(self.columns.used), problem, text)


def complete_lines(data: bytes) -> int:
    end = data.rfind(b"\n") + 1
    # A carriage return at the very end may yet be followed by its line feed.
    return max(end, data.rfind(b"\r", end, len(data) - 1) + 1)


def with_plain_line_ends(data: bytes) -> bytes:
    if b"\r" not in data:
        return data
    return data.replace(b"\r\n", b"\n").replace(b"\r", b"\n")


def count_lines(data: bytes) -> int:
    return with_plain_line_ends(data).count(b"\n")


def scan_text(
    path: str, size: int, separator: str, width: int, places: Sequence[int], types: Sequence[str]
) -> Scan:
    """Nothing is left for DuckDB to detect: it would guess types, and skip rows that misfit.

    Do not add `parallel = false`: it then drops, without an error, all that follows an open quote.
    """
    type_at = dict(zip(places, types, strict=True))
    names = sql.struct((f"c{place}", type_at.get(place, "VARCHAR")) for place in range(width))
    room = size + 1024
    source = (
        f"read_csv({sql.literal(path)}, auto_detect = false, header = false, strict_mode = true, "
        f"delim = {sql.literal(separator)}, quote = '\"', escape = '\"', columns = {names}, "
        f"new_line = '\\n', max_line_size = {room}, buffer_size = {room})"
    )
    return Scan(source, [f"c{place}" for place in places], types)
