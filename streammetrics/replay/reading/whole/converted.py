"""Formats that are written out once as text, a row to a line, and then read as such."""

import tempfile
from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import dataclass, replace
from itertools import islice

from streammetrics.replay.reading.columns import Column
from streammetrics.replay.reading.request import Request
from streammetrics.replay.reading.table import FetchCells, Read, RowTable, T, TextTable
from streammetrics.replay.reading.text.lines import CHUNK_BYTES, HEAD_BYTES

OpenText = Callable[[bytes, Callable[[], Iterable[bytes]]], TextTable]


@dataclass(frozen=True)
class _Piece:
    """`data` follows `above` lines of title and header."""

    data: bytes
    above: int
    lines: int

    def __len__(self) -> int:
        return self.lines


class Converted(RowTable):
    """`open_text` is given the first lines, and a way to read them all."""

    def __init__(
        self, lines: Iterable[bytes], open_text: OpenText, request: Request, unit: str
    ) -> None:
        super().__init__(request)
        self.unit = unit
        self._file = tempfile.TemporaryFile()  # noqa: SIM115
        try:
            self.rows = sum(bool(self._file.write(line + b"\n")) for line in lines)
            head = next(self._blocks(0, HEAD_BYTES), [])
            self._text = open_text(b"".join(head), lambda: map(b"".join, self._blocks(0)))
        except BaseException:
            self.close()
            raise
        self._above = b"".join(head)[: self._text.start].count(b"\n")
        self.found, self.columns = self._text.found, self._text.columns
        self._numbers = self._text._numbers

    def close(self) -> None:
        self._file.close()

    def _blocks(self, start: int, size: int = CHUNK_BYTES) -> Iterator[list[bytes]]:
        self._file.seek(0)
        offset = sum(map(len, islice(self._file, start)))
        while self._file.seek(offset) >= 0 and (lines := self._file.readlines(size)):
            offset = self._file.tell()
            yield lines

    def chunks(self, start: int) -> Iterator[_Piece]:
        above = max(self._above - start, 0)
        for lines in self._blocks(start + above):
            yield _Piece(b"".join(lines), above, above + len(lines))
            above = 0

    def column(self, name: str, flag: str) -> Column:
        return self._text.column(name, flag)

    def _first_chunk(self) -> _Piece:
        return _Piece(self._text._first_chunk(), 0, 0)

    def _read(
        self, chunk: _Piece, columns: Sequence[Column], plain: Sequence[bool], fetch: FetchCells[T]
    ) -> Read[T]:
        read = self._text._read(chunk.data, columns, plain, fetch)
        rejects = [reject._replace(line=reject.line + chunk.above) for reject in read.rejects]
        starts = read.row_lines() + chunk.above
        return replace(read, lines=len(chunk), rejects=rejects, starts=starts)
