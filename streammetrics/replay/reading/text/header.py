"""Finding the separator and the header of separated text."""

import re
from collections import Counter
from collections.abc import Callable, Iterator, Sequence
from contextlib import suppress
from functools import cache
from itertools import islice
from typing import NamedTuple

from streammetrics.replay.reading.choosing.names import MissingColumnError
from streammetrics.replay.reading.choosing.roles import OUTCOME_ROLES, Roles
from streammetrics.replay.reading.columns import Column, ColumnError
from streammetrics.replay.reading.numbers import looks_like_number
from streammetrics.replay.reading.text.lines import BYTE_ORDER_MARK

# A comma may be a decimal mark, and a space may be anywhere, so they are the last guesses.
_SEPARATORS = "\t;|, "
HEADER_LINES = 100  # how far down the header may be
_MOST_LINE_ENDS_IN_A_NAME = 3
_COMMENT_MARK = re.compile(rb"# +(?![\t;|,])")  # as numpy.savetxt marks its header
_OTHER_FORMATS = {
    r"(?im)^@relation\b": "it is ARFF; save it as CSV",
    r'(?m)^[^{\n"]+\{\s*"[^\n]*\}\s*$': (
        "its lines have text before their JSON; cut that off, as with sed 's/^[^{]*//'"
    ),
    r'(?m)^(?:\S+ ){0,4}(?:[\w.]+=(?:"[^"\n]*"|[^\s,;"]*)(?: +|\r?$)){2,}': (
        "it has key=value pairs (logfmt), and no header; convert it to CSV or JSON Lines"
    ),
    r'[\[{]\s*\n\s*"[^"\n]*": ': "it has JSON, but does not start with it; cut off what is before",
    r"\A\s*<(\?xml|!DOCTYPE|html|table)": "it is XML or HTML; save it as CSV",
}


class Header(NamedTuple):
    """A row that may be the header. `start` and `end` count bytes."""

    separator: str
    start: int
    end: int
    names: list[str]

    def columns(self) -> list[Column]:
        return [Column(name, (place,)) for place, name in enumerate(self.names)]


def find_header(
    head: bytes,
    name_roles: Callable[[list[Column]], Roles],
    separator: str | None,
    *,
    no_header: bool,
) -> tuple[Header, Roles]:
    """The first row that names the columns needed. Above it, all is title."""
    lines = list(islice(_filled_lines(head), HEADER_LINES))
    starts = [line.start() for line in lines]
    if not starts:
        raise ColumnError("it has no header and no rows")
    top = head[: lines[-1].end()]
    marks = separator or [mark for mark in _SEPARATORS if mark == "," or mark.encode() in top]
    rows = {mark: [_row_at(head, start, mark) for start in starts] for mark in marks}
    likeliest = _likeliest(rows)
    if no_header:
        # Without names to go by, a title cannot be told from a bad row.
        filled = max(filled_width(row.names) for row in rows[likeliest.separator])
        names = [str(place + 1) for place in range(min(len(likeliest.names), filled))]
        header = Header(likeliest.separator, starts[0], starts[0], names)
        return header, name_roles(header.columns())
    for header in _candidates(rows, likeliest):
        with suppress(MissingColumnError):
            roles = name_roles(header.columns())
            _require_no_rows_above(header, rows[header.separator], roles)
            return header, roles
    try:
        return likeliest, name_roles(likeliest.columns())
    except MissingColumnError as error:
        raise _with_cause(error, head, likeliest, rows[likeliest.separator]) from None


def filled_width(cells: Sequence[str]) -> int:
    """A separator at the end of each line makes a last column that has no name."""
    return max((place + 1 for place, cell in enumerate(cells) if cell), default=0)


def names_in(line: bytes, separator: str) -> list[str]:
    """The cells of a line that may be a header."""
    return _row_at(line, 0, separator).names


def _filled_lines(head: bytes) -> Iterator[re.Match[bytes]]:
    first = len(BYTE_ORDER_MARK) * head.startswith(BYTE_ORDER_MARK)
    for line in re.compile(rb"[^\r\n]+").finditer(head, first):
        if line[0].strip(_SEPARATORS.encode() + b'"'):
            yield line


@cache
def _cell_pattern(separator: str) -> re.Pattern[bytes]:
    mark = re.escape(separator).encode()
    piece = rb'(?:[^"\r\n]++|"")*+'
    quoted = rb' *"(%b(?:(?:\r\n?|\n)%b){0,%d})" *?' % (piece, piece, _MOST_LINE_ENDS_IN_A_NAME)
    return re.compile(rb"(?:%b| *([^%b\r\n]*))( *(?:\r\n?|\n|\Z)|%b)" % (quoted, mark, mark))


def _row_at(head: bytes, start: int, separator: str) -> Header:
    marked = _COMMENT_MARK.match(head, start)
    names, end = [], start
    for cell in _cell_pattern(separator).finditer(head, marked.end() if marked else start):
        text = cell[2] if cell[1] is None else cell[1].replace(b'""', b'"')
        names.append(text.decode(errors="replace").removeprefix("\ufeff").strip())
        end = cell.end()
        if cell[3] != separator.encode():
            break
    return Header(separator, start, end, names)


def _likeliest(rows: dict[str, list[Header]]) -> Header:
    """By the separator that gives the most lines one width, the first such line."""
    best, most = _first(rows), 0.0
    for separator, headers in rows.items():
        widths = Counter(len(header.names) for header in headers if len(header.names) > 1)
        for width, count in widths.most_common(1):
            score = count / 2 if separator == " " else count
            if score > most and (separator != " " or 2 * count >= len(headers)):
                best, most = next(h for h in headers if len(h.names) == width), score
    return best


def _candidates(rows: dict[str, list[Header]], likeliest: Header) -> Iterator[Header]:
    for separator in dict.fromkeys([likeliest.separator, *rows]):
        headers = [header for header in rows[separator] if len(header.names) > 1]
        if separator == " " != likeliest.separator:  # words in a title or a cell are no header
            headers = [h for h in headers if len(likeliest.names) == 1]
        # A title may mention the columns too, but seldom has their number of cells.
        yield from sorted(headers, key=lambda header: len(header.names) != len(likeliest.names))
    if len(_first(rows).names) == 1:
        yield _first(rows)


def _first(rows: dict[str, list[Header]]) -> Header:
    """The first line, as the header of a single column."""
    return (rows.get(",") or next(iter(rows.values())))[0]


def _require_no_rows_above(header: Header, rows: list[Header], roles: Roles) -> None:
    """As when a file has been sorted, or joined to one that has no header."""
    places = [int(column.key[0]) for column in roles.of(*OUTCOME_ROLES)]
    whole = [row for row in rows if len(row.names) == len(header.names)]
    below = [row.names for row in whole if row.start >= header.end]
    for row in (row for row in whole if row.start < header.start):
        cells = [(place, row.names[place]) for place in places]
        if len(cells) > 1 and all(
            cell and (looks_like_number(cell) or any(cell == names[place] for names in below))
            for place, cell in cells
        ):
            text = header.separator.join(row.names)[:80]
            raise ColumnError(f"{text!r} reads as a row, but is above the header; move that up")


def _with_cause(error: ColumnError, head: bytes, header: Header, rows: list[Header]) -> ColumnError:
    text = head[: rows[-1].end].decode(errors="replace")
    for pattern, cause in _OTHER_FORMATS.items():
        if re.search(pattern, text):
            return ColumnError(cause)
    if "\ufffd" in "".join(header.names):
        return ColumnError(
            f"the header is not UTF-8; name its encoding, as in --encoding gbk or cp1252: {error}"
        )
    below = {pair for row in rows if row.start > header.start for pair in enumerate(row.names)}
    filled = [(place, name) for place, name in enumerate(header.names) if name]
    if any(looks_like_number(name) or (place, name) in below for place, name in filled):
        return ColumnError(
            f"it seems to have no header: {error}. If that is a row, pass --no-header, "
            "and give the columns as numbers from 1"
        )
    if len(header.names) == 1:
        return ColumnError(f"{error}. If that is a row, pass --no-header")
    return error
