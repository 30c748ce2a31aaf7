"""CSV, TSV and other text with a separator."""

import re
from collections.abc import Sequence
from contextlib import suppress
from itertools import islice

import duckdb
import numpy as np

from streammetrics.replay.reading import sql
from streammetrics.replay.reading.choosing.names import loosely
from streammetrics.replay.reading.choosing.roles import ANSWER, OUTCOME_ROLES, Roles, name_roles
from streammetrics.replay.reading.columns import Column
from streammetrics.replay.reading.numbers import looks_like_number
from streammetrics.replay.reading.request import Request
from streammetrics.replay.reading.table import (
    OTHER_HEADER,
    Cursor,
    FetchCells,
    Read,
    T,
    TextTable,
    require_every_row,
)
from streammetrics.replay.reading.text.header import filled_width, find_header, names_in
from streammetrics.replay.reading.text.lines import (
    BYTE_ORDER_MARK,
    NOT_UTF_8,
    Lines,
    byte_set,
    complete_lines,
    with_plain_line_ends,
)
from streammetrics.replay.reading.text.quotes import Quotes, may_end_inside_quotes
from streammetrics.replay.spelling import label_named

_TOTALS = "it is a row of totals, and not a prediction"
_TOTALS_START = re.compile(rb'(?i)[\s",;|]*(grand|sub)?[ _-]?total')
_MAY_START_TOTALS = byte_set(b' \t\f\v",;|_-GgRrSsUuTtOo')  # as its first two bytes
_NOT_IN_NAMES = b' \t\r\n",;|_-#' + BYTE_ORDER_MARK
_TOTALS_WORD = re.compile(r"(grand|sub)?totals?:?")
_IS_DIGIT = byte_set(b"0123456789")


class Delimited(TextTable):
    """Python settles where rows end and drops what is no row; DuckDB splits and checks them."""

    def __init__(self, head: bytes, request: Request, separator: str | None = None) -> None:
        super().__init__(request)
        no_header = request.options.no_header

        def fill_roles(own: list[Column]) -> Roles:
            return name_roles(self._with_constants(own), request, has_schema=False)

        first_line = head[: head.find(b"\n") + 1]
        if known := not separator and request.separators.get(first_line):
            header, roles = find_header(first_line, fill_roles, known, no_header=no_header)
        else:
            header, roles = find_header(head, fill_roles, separator, no_header=no_header)
            if header.start == 0 < header.end == len(first_line) and len(header.names) > 1:
                request.separators[first_line] = header.separator
        self.found = self._with_constants(header.columns())
        self.start = header.end
        self._head = head[header.end :].decode(errors="replace").encode()
        self._separator = header.separator
        outcomes = _places(roles.of(*OUTCOME_ROLES, ANSWER))
        self._width = max(filled_width(header.names), max(_places(roles.of(*roles.columns))) + 1)
        self._names = [] if no_header else [loosely(name) for name in header.names[: self._width]]
        self._header_letters = len(head[header.start : header.end].translate(None, _NOT_IN_NAMES))
        needed = outcomes if len(outcomes) > 1 else _places(roles.of(*roles.columns))
        self._needed_names = {loosely(header.names[place]) for place in needed}
        self._outcomes = outcomes
        self._header_words = _spellings([header.names[place] for place in outcomes])
        mark = header.separator.encode()
        padded = mark + b" " in head[header.start : header.end] + self._head.partition(b"\n")[0]
        scores = _places([c for c in roles.of("score") if c.entry is None])
        self._quotes = Quotes(mark, self._width, outcomes, scores, padded=padded)
        self._blank = mark + b' \t"\n'
        self._is_blank = byte_set(self._blank)
        self._labels: dict[int, set[object]] = {place: set() for place in outcomes}
        self._arrange(roles)
        listed = [*(request.options.labels or ()), request.options.pos_label]
        self._labels = {
            int(column.key[0]): {*map(label_named, set(self.sample(column))), *listed}
            for role, column in self.columns.used
            if role in ("true", "pred") and column.key and column.entry is None
        }

    @property
    def separator(self) -> str:
        return self._separator

    def _first_chunk(self) -> bytes:
        return self._head

    def complete(self, data: bytes) -> int:
        end = complete_lines(data)
        if self._width == 1:  # blank lines are rows there, unless the log ends with them
            filled = len(data[:end].rstrip())
            end = filled and filled + len(data[filled:end].splitlines(keepends=True)[0])
        if not may_end_inside_quotes(data, end):
            return end
        _, rows = self._quotes.unusual_rows(self._lines(data[:end]))
        waiting = next((row.first for row in rows if not row.is_settled), None)
        if waiting is None:
            return end
        return sum(map(len, islice(data.splitlines(keepends=True), waiting)))

    def _lines(self, data: bytes) -> Lines:
        if self._separator == " ":  # columns may be padded to line up
            data = with_plain_line_ends(data)
            while b"  " in data:
                data = data.replace(b"  ", b" ")
            data = data.replace(b"\n ", b"\n").removeprefix(b" ")
        return Lines(data)

    def _rows(self, chunk: bytes) -> Lines:
        lines = self._lines(chunk)
        spanning, (continuing, rows) = set(), self._quotes.unusual_rows(lines)
        lines.continue_rows(continuing)
        for row in rows:
            if row.problem:
                for line in range(row.first, row.last + 1):
                    lines.reject(line, row.problem) if lines[line].strip() else lines.drop(line)
            else:
                lines.rewrite(row.first, row.text, row.last)
                if row.last > row.first:
                    spanning.add(row.first)
        self._drop_blank_rows(lines, spanning)
        if self._names:
            self._drop_headers(lines)
        for line in filter(lines.is_row, lines.containing([b"total"], _MAY_START_TOTALS)):
            text = lines[line]
            if _TOTALS_START.match(text) and self._is_totals(names_in(text, self._separator)):
                lines.reject(line, _TOTALS)
        return lines

    def _drop_blank_rows(self, lines: Lines, spanning: set[int]) -> None:
        data = lines.bytes
        if self._width == 1:
            for line in range(len(lines.data.rstrip().splitlines()), lines.count):
                lines.drop(line)
            return
        highest_blank = max(self._blank)
        if len(data) > 1 and min(data[0], np.maximum(data[:-1], data[1:]).min()) > highest_blank:
            return  # no line starts with a blank, as no two blanks stand together
        starts = lines.starts_where((data <= ord('"')) | (data == ord(self._separator)))
        is_likely = self._is_blank[data.take(starts + 1, mode="clip")] | (data[starts] == ord("\n"))
        for line in filter(lines.is_row, lines.at(starts[is_likely])):
            cells = lines[line].split(self._separator.encode())
            is_spanning = line in spanning or lines.is_continued(line)
            if not is_spanning and all(cell.strip() in (b"", b'""') for cell in cells):
                lines.drop(line)

    def _drop_headers(self, lines: Lines) -> None:
        """Logs that were joined with `cat` have a header for each part."""
        suspects = set(lines.containing(self._header_words[0]))
        if suspects and len(self._header_words) > 1:
            suspects &= set(lines.containing(self._header_words[1]))
        for line in filter(lines.is_row, sorted(suspects)):
            text = lines[line]
            is_as_long = len(text.translate(None, _NOT_IN_NAMES)) == self._header_letters
            if not is_as_long and not self._names_needed_columns(text):
                continue
            cells = names_in(text, self._separator)
            names = list(map(loosely, cells[: max(filled_width(cells), self._width)]))
            if len(cells) == self._width and self._has_known_labels(cells):
                continue
            if names == self._names:
                lines.drop(line)
            elif len(self._needed_names) > 1 and self._needed_names.issubset(names):
                lines.reject(line, OTHER_HEADER)

    def _names_needed_columns(self, line: bytes) -> bool:
        """A quick test before the line is split, as free text may mention them on every line."""
        plain = line.lower().translate(None, _NOT_IN_NAMES.replace(self._separator.encode(), b""))
        return self._needed_names.issubset(plain.decode(errors="replace").split(self._separator))

    def _has_known_labels(self, cells: list[str]) -> bool:
        """Whether a line like the header is a row, as when raters A and B give grades A and B."""
        known = self._labels
        return len(known) == len(self._outcomes) > 1 and all(
            label_named(cells[place]) in labels for place, labels in known.items()
        )

    def _is_totals(self, cells: list[str]) -> bool:
        """The word, and then sums. A class or a token of that name comes with known labels."""
        word, *rest = [cell for cell in cells if cell] or [""]
        if not _TOTALS_WORD.fullmatch(loosely(word)) or not all(map(looks_like_number, rest)):
            return False
        if len(cells) < self._width:
            return True
        unknown = any(label_named(cells[at]) not in known for at, known in self._labels.items())
        sums = [cell for cell in rest if not re.fullmatch(r"0?[.,]\d+(e-\d+)?|[01]([.,]0*)?", cell)]
        return unknown and (bool(sums) or not all(cells[place] for place in self._outcomes))

    def _read(
        self, chunk: bytes, columns: Sequence[Column], plain: Sequence[bool], fetch: FetchCells[T]
    ) -> Read[T]:
        lines = self._rows(chunk)
        text, places = lines.text(), _places(columns)
        if any(plain) and _has_underscore_in_number(lines):
            plain = [False] * len(plain)
        with self._as_file(text) as path, self._request.database.cursor() as cursor:

            def run(types: Sequence[str], rejects: bool) -> tuple[T, int]:
                type_at = dict(zip(places, types, strict=True))
                source = self._source(path, len(text), type_at, rejects)
                return fetch(cursor, source, [(f"c{at}", type_at[at]) for at in places])

            types = [
                "DOUBLE" if is_plain and column.entry is None else "VARCHAR"
                for column, is_plain in zip(columns, plain, strict=True)
            ]
            with suppress(duckdb.ConversionException, duckdb.InvalidInputException):
                result, count = run(types, rejects=False)
                require_every_row(lines.rows, count)
                return lines.read(result)
            result, count = run(["VARCHAR"] * len(places), rejects=True)
            self._take_rejects(cursor, lines)
            require_every_row(lines.rows, count)
            return lines.read(result)

    def _source(self, path: str, size: int, types: dict[int, str], rejects: bool) -> str:
        """Nothing is left for DuckDB to detect: it would guess types, and skip rows that misfit."""
        names = sql.struct((f"c{at}", types.get(at, "VARCHAR")) for at in range(self._width))
        room = size + 1024
        return (
            f"read_csv({sql.literal(path)}, auto_detect = false, header = false, "
            f"delim = {sql.literal(self._separator)}, quote = '\"', escape = '\"', "
            f"new_line = '\\n', strict_mode = true, compression = 'none', columns = {names}, "
            f"max_line_size = {room}, buffer_size = {room}, store_rejects = {rejects})"
        )

    def _take_rejects(self, cursor: Cursor, lines: Lines) -> None:
        """DuckDB numbers the rows that it was given, and has an entry for each cell at fault."""
        starts = lines.row_starts()
        for row, kinds, fewest, most in cursor.execute(
            "SELECT line, list(DISTINCT error_type::VARCHAR), "
            "min(column_idx) FILTER (error_type = 'MISSING COLUMNS'), "
            "max(column_idx) FILTER (error_type = 'TOO MANY COLUMNS') "
            "FROM reject_errors GROUP BY line"
        ).fetchall():
            if cells := fewest or most:
                reason = f"the row should have {self._width} cells, and has {cells}"
            else:
                reason = NOT_UTF_8 if "INVALID ENCODING" in kinds else min(kinds).lower()
            lines.reject(int(starts[row - 1]), reason)


def _places(columns: Sequence[Column]) -> list[int]:
    return [int(column.key[0]) for column in columns if column.key]


def _spellings(names: Sequence[str]) -> list[set[bytes]]:
    """For the two longest names, the longest word in each, in the cases that it may have."""
    words = sorted((max(re.split(r'[\s_"-]+', name), key=len) for name in names), key=len)
    cases = ((word, word.lower(), word.upper(), word.title()) for word in words[:-3:-1])
    return [{text.encode().lower() for text in each if text} for each in cases]


def _has_underscore_in_number(lines: Lines) -> bool:
    """DuckDB would read 0_5 as 5."""
    if b"_" not in lines.data:
        return False
    marks = np.flatnonzero(lines.bytes == ord("_"))
    return bool((_IS_DIGIT[lines.bytes[marks - 1]] & _IS_DIGIT[lines.bytes[marks + 1]]).any())
