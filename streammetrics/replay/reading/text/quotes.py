"""Which quotes in separated text are quotes, and so where its rows end.

A quote at the start of a cell opens it only if another closes it, just before a separator or a
line end, and if it would not swallow lines that read as rows. Any other quote is text. Rows with
such quotes are spelled again, so that DuckDB only ever meets well-formed ones.
"""

import re
from collections.abc import Iterator, Sequence
from enum import Enum, auto
from typing import NamedTuple

import numpy as np

from streammetrics.counting.runs import offsets
from streammetrics.inputs.arrays import Array
from streammetrics.replay.reading.numbers import looks_like_number
from streammetrics.replay.reading.text.lines import LINE_END, Lines, byte_set

NOT_CLOSED = "a quote is not closed"
SWALLOWED = "quotes enclose lines that each read as a row, so it is in doubt which they are"
BLANKS = b"\t "  # taggers separate with these, and quote nothing

_QUOTE = ord('"')
_NO_LINES = np.empty(0, np.intp)
_ROWS_THAT_SETTLE_IT = 8
_ESCAPE = re.compile(rb'\\[\\"]')
_UNESCAPED = {b'\\"': b'""', b"\\\\": b"\\"}
_OPENED = re.compile(rb' *"(?:[^"]++|"")*+')


class _Span(Enum):
    """What the lines from one quote to the next are."""

    CELL = auto()
    IN_DOUBT = auto()
    ROWS = auto()
    MANY_ROWS = auto()  # so many that no later line matters


class Row(NamedTuple):
    """The lines from `first` to `last`, as one well-formed row or with a `problem`."""

    first: int
    last: int
    text: bytes
    problem: str | None = None
    is_settled: bool = True  # whether it stays so, whatever lines follow


def may_end_inside_quotes(data: bytes, end: int) -> bool:
    """Only the last odd run of quotes can still be open, and only if no word leads up to it."""
    while (last := data.rfind(b'"', 0, end)) >= 0:
        end = last
        while data[end - 1 : end] == b'"':
            end -= 1
        if (last - end) % 2 == 0:
            return not data[end - 1 : end].isalnum() and data[end - 1 : end] != b"."
    return False


class Quotes:
    """`outcomes` are the places of labels and scores, and `scores` those of the scores alone."""

    def __init__(
        self,
        separator: bytes,
        width: int,
        outcomes: Sequence[int],
        scores: Sequence[int],
        *,
        padded: bool,
    ) -> None:
        self._separator = separator
        self._width = width
        self._outcomes = outcomes
        self._scores = scores
        self._padded = padded
        self._is_blank = separator in BLANKS
        edge = re.escape(separator) + rb"\n"
        self._closing = re.compile(rb'" *?(?=[%b])' % edge)
        self._unquoted = re.compile(rb"[^%b]*" % edge)
        cell = rb'(?:"(?:[^"]++|"")*+"|[^"%b]*+)' % edge
        self._well_formed = re.compile(rb"%b(?:%b%b)*+(?=\n)" % (cell, re.escape(separator), cell))
        cell = rb'(?:"(?:[^"\\]++|\\.)*+"|[^"%b]*+)' % edge
        self._with_backslashes = re.compile(
            rb"%b(?:%b%b){%d}" % (cell, re.escape(separator), cell, width - 1)
        )
        self._full_line = re.compile(
            rb"(?m)^(?:[^%b]*+%b){%d}[^%b]*+%b*+$"
            % (edge, re.escape(separator), width - 1, edge, re.escape(separator))
        )
        self._may_touch_quote = byte_set(separator + b'\n"')

    def unusual_rows(self, lines: Lines) -> tuple[Array, Iterator[Row]]:
        """The lines that plainly go on with a quoted cell; and in order, the rows that are left.

        Those span lines too, or their quotes are not all as CSV has them.
        """
        if b'"' not in lines.data:
            return _NO_LINES, iter(())
        quotes = np.flatnonzero(lines.bytes == _QUOTE)
        so_far = quotes.searchsorted(lines.ends)
        is_open = so_far & 1 == 1
        plain = self._plain_lines(lines, quotes, is_open) if is_open.any() else 0
        suspects = self._unusual_lines(lines, quotes, np.diff(so_far, prepend=0))
        return np.flatnonzero(is_open[:plain]) + 1, self._rows(lines, suspects[suspects >= plain])

    def _rows(self, lines: Lines, suspects: Array) -> Iterator[Row]:
        done = -1
        for line in suspects.tolist():
            if line > done:
                row = self._row(lines, line)
                done = row.last
                yield row

    def _plain_lines(self, lines: Lines, quotes: Array, is_open: Array) -> int:
        """How many of the first lines are whole rows that `_row` would leave as they are."""
        if self._is_blank:
            return 0
        data, opening, closing = lines.bytes, quotes[::2], quotes[1::2]
        stray = [
            *opening[~self._may_touch_quote[data[opening - 1]]][:1],
            *closing[~self._may_touch_quote[data[closing + 1]]][:1],
        ]
        lasts = np.flatnonzero(~is_open[: lines.ends.searchsorted(min(stray, default=len(data)))])
        bounds = np.append(0, lasts + 1)
        # It takes two lines that may be full, or a quote after a backslash, to put a row in doubt.
        marks = np.flatnonzero(data == ord(self._separator)).searchsorted(lines.ends)
        spare = np.diff(marks, prepend=0) - (self._width - 1)
        is_full = (spare == 0) | ((spare > 0) & (data[lines.ends - 1] == ord(self._separator)))
        doubts = is_full.astype(np.intp)
        doubts[lines.at(quotes[data[quotes - 1] == ord("\\")])] = 2
        in_doubt = (np.diff(offsets(doubts)[bounds]) >= 2) & (np.diff(bounds) > 1)
        for first, last in zip(
            bounds[:-1][in_doubt].tolist(), lasts[in_doubt].tolist(), strict=True
        ):
            as_it_is = Row(first, last, lines.data[lines.start(first) : lines.ends[last]])
            if self._row(lines, first) != as_it_is:
                return int(first)
        return int(bounds[-1])

    def _unusual_lines(self, lines: Lines, quotes: Array, counts: Array) -> Array:
        data, is_odd = lines.bytes, counts & 1 == 1
        if is_odd.any():
            quotes = quotes[np.repeat(~is_odd, counts)]
        opening, closing = quotes[::2], quotes[1::2]
        # The data ends with a line end, which also serves as the byte before its start.
        fits = self._may_touch_quote[data[opening - 1]] & self._may_touch_quote[data[closing + 1]]
        if self._separator == b" ":
            fits &= data[opening + 1] != ord(" ")
        elif self._separator == b"\t":
            tabs = np.flatnonzero(data == ord("\t"))
            fits &= tabs.searchsorted(opening) == tabs.searchsorted(closing)
        is_odd[lines.at(opening[~fits])] = True
        return np.flatnonzero(is_odd)

    def _row(self, lines: Lines, first: int) -> Row:
        line = lines[first]
        if b'\\"' in line and self._with_backslashes.fullmatch(line):  # as Spark escapes quotes
            return Row(first, first, _ESCAPE.sub(lambda pair: _UNESCAPED[pair[0]], line))
        whole = self._well_formed.match(lines.data, lines.start(first))
        # The usual row with a line end in a cell has too few full lines to be in any doubt.
        if whole and b"\n" in (text := whole[0]) and len(self._full_line.findall(text)) < 2:
            return Row(first, first + text.count(b"\n"), text)
        return self._cell_by_cell(lines, first)

    def _cell_by_cell(self, lines: Lines, first: int) -> Row:
        data, last = lines.data, first
        position = line_start = lines.start(first)
        cells: list[bytes] = []
        problem, is_settled = None, True
        while True:
            end = None
            if opened := _OPENED.match(data, position):
                closing = self._closing.match(data, opened.end())
                inside = data[position : opened.end()]
                if b"\n" not in inside:
                    if closing and not (self._separator in inside and self._is_bare(lines[last])):
                        end = closing.end()
                elif closing or opened.end() == len(data):
                    spanned = data[line_start : data.find(b"\n", opened.end() - (not closing))]
                    verdict = self._judge(spanned)
                    is_settled &= verdict is _Span.MANY_ROWS or bool(closing)
                    if closing and verdict in (_Span.CELL, _Span.IN_DOUBT):
                        end = closing.end()
                        problem = SWALLOWED if verdict is _Span.IN_DOUBT else problem
                        last += inside.count(b"\n")
                        line_start = lines.start(last)
            if end is not None:
                cells.append(data[position:end].strip(b" "))
            else:
                unquoted = self._unquoted.match(data, position)
                assert unquoted is not None
                if opened and not self._is_blank and len(cells) in self._outcomes:
                    problem = problem or NOT_CLOSED
                cell, end = unquoted[0], unquoted.end()
                cells.append(b'"%b"' % cell.replace(b'"', b'""') if b'"' in cell else cell)
            if data[end] == LINE_END:
                return Row(first, last, self._separator.join(cells), problem, is_settled)
            position = end + 1

    def _is_bare(self, line: bytes) -> bool:
        """Whether the line has all its cells only if no separator lies inside quotes."""
        cells = line.split(self._separator)
        is_likely = self._separator == b"\t" or (self._separator == b" " and b'"' in cells)
        return is_likely and len(cells) == self._width

    def _judge(self, spanned: bytes) -> _Span:
        """A few blank or damaged lines among rows change nothing."""
        shapes: list[tuple[bool | None, ...] | None] = []
        rows = 0
        for line in re.finditer(rb"[^\n]+", spanned):
            shapes.append(shape := self._shape(line[0]))
            rows += shape is not None
            if rows >= _ROWS_THAT_SETTLE_IT and 2 * rows > len(shapes):
                return _Span.MANY_ROWS
        mostly_rows = rows > 2 and 2 * rows > len(shapes)
        ends_are_rows = rows > 1 and None not in (shapes[0], shapes[-1])
        ends_are_alike = ends_are_rows and shapes[0] == shapes[-1]
        if self._is_blank:
            if mostly_rows or ends_are_alike:
                return _Span.ROWS
            return _Span.IN_DOUBT if ends_are_rows else _Span.CELL
        # Prose has commas, so it takes more to doubt a cell.
        return (
            _Span.IN_DOUBT if mostly_rows or (ends_are_alike and len(shapes) == 2) else _Span.CELL
        )

    def _shape(self, line: bytes) -> tuple[bool | None, ...] | None:
        """Which of a line's labels and scores are numbers or empty; None if it is no row."""
        if line.count(self._separator) < self._width - 1:
            return None
        cells = line.decode(errors="replace").split(self._separator.decode())
        outcomes = [cells[place] for place in self._outcomes]
        scores = (cells[place].strip('" ') for place in self._scores)
        is_prose = not self._padded and any(cell.startswith(" ") for cell in outcomes)
        if any(cells[self._width :]) or not any(outcomes) or is_prose:
            return None
        if not all(looks_like_number(score) for score in scores if score):
            return None
        return tuple(looks_like_number(cell) if cell else None for cell in outcomes)
