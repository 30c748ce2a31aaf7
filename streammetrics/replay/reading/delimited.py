"""CSV, TSV and other text with a separator."""

import csv
import re
from collections import Counter
from collections.abc import Iterator, Sequence
from contextlib import suppress
from typing import NamedTuple

from streammetrics.replay.options import Options
from streammetrics.replay.reading import tables
from streammetrics.replay.reading.columns import Column, ColumnError, Columns, choose
from streammetrics.replay.reading.tables import (
    BYTE_ORDER_MARK,
    MAX_LINE_BYTES,
    Record,
    Scan,
    TextTable,
)

# A comma may be a decimal mark, and a space may be anywhere, so they are the last guesses.
_SEPARATORS = "\t;|, "
_HEADER_LINES = 100  # how far down the header may be
_NEAR_END = 1 << 14


class _Line(NamedTuple):
    start: int
    end: int
    text: str


class _Header(NamedTuple):
    separator: str
    line: _Line
    names: list[str]


class Delimited(TextTable):
    """The header is the first line that names the columns needed; above it, all is title."""

    def __init__(self, head: bytes, options: Options) -> None:
        csv.field_size_limit(max(csv.field_size_limit(), MAX_LINE_BYTES))
        header, self.columns = _find_header(_first_lines(head), options)
        self.start = header.line.start if options.no_header else header.line.end
        self._head = head
        self._separator = header.separator
        self._names = [] if options.no_header else header.names
        labels = (column.name for role, column in self.columns.used if role in ("true", "pred"))
        self._label_names = set(labels).intersection(self._names)
        self._places = [int(column.key[0]) for _, column in self.columns.used]
        # A separator at the end of each line makes a last column that has no name.
        self._width = max(len(_without_empty_end(header.names)), max(self._places) + 1)
        edge = re.escape(self._separator).encode() + rb"\r\n"
        opens = rb"(?:(?<![^%b])|(?<=[%b] ))" % (edge, edge)
        self._rows = re.compile(
            rb'(?:(?:[^"\r\n]++|%b"(?:[^"]++|"")*+"|(?!%b)")*+(?:\r\n|[\r\n]))*+' % (opens, opens)
        )
        self._quoted = re.compile(rb'%b"(?:[^"]++|"")*+"' % opens)
        self._closed = re.compile(rb'[^" %b]"(?=[%b])' % (edge, edge))

    def complete(self, data: bytes) -> int:
        end = tables.complete_lines(data)
        if b'"' not in data:
            return end
        # A line end may lie inside quotes. After a quote that ends a word, none is open.
        closed = self._closed.search(data, max(end - _NEAR_END, 0), end)
        for start in (closed.end() if closed else 0, 0):
            rows = self._rows.match(data, start, end)
            if rows and rows.end() > start:
                return rows.end()
        return 0

    def count_rows(self, data: bytes) -> int:
        return super().count_rows(self._quoted.sub(b"q", data) if b'"' in data else data)

    def tidy(self, data: bytes) -> bytes:
        data = super().tidy(data)
        if self._separator == " " and b'"' not in data:  # columns may be padded to line up
            while b"  " in data:
                data = data.replace(b"  ", b" ")
            data = data.replace(b"\n ", b"\n").removeprefix(b" ")
        return data

    def scan(self, path: str, size: int, types: Sequence[str]) -> Scan:
        return tables.scan_text(path, size, self._separator, self._width, self._places, types)

    def is_header(self, cell: str) -> bool:
        return _name(cell) in self._label_names

    def records(self, data: bytes) -> Iterator[Record]:
        lines = data.decode(errors="surrogateescape").split("\n")
        for number, cells, quoted_well in _rows(lines, self._separator):
            if not "".join(cells).strip():
                continue
            if len(cells) > self._width and not any(cells[self._width :]):
                del cells[self._width :]
            if len(cells) != self._width:
                problem = f"the row should have {self._width} cells, and has {len(cells)}"
                yield self._malformed(number, problem, lines[number - 1])
                continue
            used = [cells[place] for place in self._places]
            if not quoted_well and any(cell.lstrip().startswith('"') for cell in used):
                yield self._malformed(number, "a quote is not closed", lines[number - 1])
            elif not self.is_header(used[0]) or not self._has_every_name(cells):
                yield self._checked(number, used)
            elif list(map(_name, cells)) != self._names[: self._width]:
                problem = "a second header puts the columns in another order"
                yield self._malformed(number, problem, lines[number - 1])

    def _has_every_name(self, cells: list[str]) -> bool:
        """Logs that were joined with `cat` have a header for each part."""
        return sorted(map(_name, cells)) == sorted(self._names[: self._width])


def _rows(lines: list[str], separator: str) -> Iterator[tuple[int, list[str], bool]]:
    """Each row's first line and cells. Where its quotes make no sense, they are plain text."""
    done = 0
    while done < len(lines):
        start = done
        rest = (_unpadded(lines[i], separator) + "\n" for i in range(start, len(lines)))
        reader = csv.reader(rest, delimiter=separator, skipinitialspace=True, strict=True)
        try:
            for cells in reader:
                yield done + 1, cells, True
                done = start + reader.line_num
        except csv.Error:
            yield done + 1, lines[done].split(separator), False
            done += 1


def _unpadded(line: str, separator: str) -> str:
    """The line without spaces after a closing quote, which DuckDB allows too."""
    if '" ' not in line or separator == " ":
        return line
    return re.sub(f'(?<!")" +(?={re.escape(separator)}|$)', '"', line)


def _first_lines(head: bytes) -> list[_Line]:
    lines = []
    start = len(BYTE_ORDER_MARK) * head.startswith(BYTE_ORDER_MARK)
    for line in head[start:].splitlines(keepends=True):
        if line.strip(_SEPARATORS.encode() + b'"\r\n'):
            lines.append(
                _Line(start, start + len(line), line.decode(errors="replace").strip("\r\n"))
            )
        if len(lines) == _HEADER_LINES:
            break
        start += len(line)
    return lines


def _split(line: _Line, separator: str) -> list[str]:
    text = re.sub(r"^# +(?![\t;|,])", "", line.text)  # as numpy.savetxt marks its header
    _, cells, _ = next(_rows([text.strip(" ")], separator))
    return [_name(cell) for cell in cells]


def _name(cell: str) -> str:
    return cell.removeprefix("\ufeff").strip()


def _without_empty_end(names: list[str]) -> list[str]:
    return names[: max((place + 1 for place, name in enumerate(names) if name), default=0)]


def _find_header(lines: list[_Line], options: Options) -> tuple[_Header, Columns]:
    if not lines:
        raise ColumnError("it has no header and no rows")
    if "\0" in lines[0].text:
        raise ColumnError("it is not CSV, JSON Lines or Parquet, nor gzip or zstd of them")
    likeliest = _likeliest_header(lines)
    if options.no_header:
        # Without names to go by, a title cannot be told from a bad row.
        names = [str(place + 1) for place in range(len(likeliest.names))]
        filled = max(len(_without_empty_end(_split(line, likeliest.separator))) for line in lines)
        header = _Header(likeliest.separator, lines[0], names[:filled])
        return header, _columns(header, options)
    for separator in dict.fromkeys(likeliest.separator + _SEPARATORS.strip(" ")):
        headers = [
            _Header(separator, x, _split(x, separator)) for x in lines if separator in x.text
        ]
        # A title may mention the columns too, but seldom has their number of cells.
        for header in sorted(headers, key=lambda h: len(h.names) != len(likeliest.names)):
            with suppress(ColumnError):
                return header, _columns(header, options)
    try:
        return likeliest, _columns(likeliest, options)
    except ColumnError as error:
        if any(re.fullmatch(r"[-+]?[\d.]+", name) for name in likeliest.names):
            raise ColumnError(f"{error}. If that is a row, pass --no-header") from None
        raise


def _likeliest_header(lines: list[_Line]) -> _Header:
    """By the separator that gives the most lines one width, the first such line."""
    best, most = _Header(",", lines[0], _split(lines[0], ",")), 0.0
    for separator in _SEPARATORS:
        rows = [(line, _split(line, separator)) for line in lines if separator in line.text]
        widths = Counter(len(cells) for _, cells in rows if len(cells) > 1)
        for width, count in widths.most_common(1):
            score = count / 2 if separator == " " else count
            if score > most:
                line, names = next(row for row in rows if len(row[1]) == width)
                best, most = _Header(separator, line, names), score
    return best


def _columns(header: _Header, options: Options) -> Columns:
    return choose([Column(name, (place,)) for place, name in enumerate(header.names)], options)
