"""An open log: its bytes, its format, and how far it has been counted."""

import codecs
import operator
import os
import shutil
import stat
import sys
import tempfile
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from dataclasses import replace
from typing import Any, Self

import duckdb
from isal import igzip, isal_zlib

from streammetrics.replay.options import Options
from streammetrics.replay.query.parsing import Parser, path_of
from streammetrics.replay.reading import parquet
from streammetrics.replay.reading.delimited import Delimited
from streammetrics.replay.reading.json_lines import JsonLines, is_json
from streammetrics.replay.reading.tables import (
    BYTE_ORDER_MARK,
    MAX_LINE_BYTES,
    Record,
    TextTable,
    complete_lines,
    count_lines,
)
from streammetrics.replay.sources.fingerprints import Source
from streammetrics.replay.sources.paths import STANDARD_INPUT, shown

if sys.version_info >= (3, 14):
    from compression import zstd
else:
    from backports import zstd

CHUNK_BYTES = 4 << 20
HEAD_BYTES = 128 << 10  # enough to show the layout
_TAIL_BYTES = 64 << 10
_CHECKED_IN_FULL = 1 << 20

_DAMAGE: Any = (EOFError, isal_zlib.error, igzip.BadGzipFile, zstd.ZstdError)
_BYTE_ORDER_MARKS = {
    codecs.BOM_UTF32_LE: "utf-32",
    codecs.BOM_UTF32_BE: "utf-32",
    codecs.BOM_UTF16_LE: "utf-16",
    codecs.BOM_UTF16_BE: "utf-16",
}


class Log:
    """Hands out chunks of whole rows, and is told by `advance` when each has been counted.

    A `growing` log may still be written to, so a last line with no line end is held back.
    """

    def __init__(
        self, path: str, options: Options, database: duckdb.DuckDBPyConnection, *, growing: bool
    ) -> None:
        self.path = path
        self.name = shown(path)
        self.source = Source(path if path == STANDARD_INPUT else os.path.abspath(path))
        self.table: TextTable | parquet.Parquet | None = None
        self._options = options
        self._database = database
        self._pending = b""  # read, and not yet in a chunk
        self._tail = b""
        with self.blamed(), ExitStack() as files:
            self._open(files)
            self.growing = growing and not self.compressed and not self.is_parquet
            self._files = files.pop_all()

    def _open(self, files: ExitStack) -> None:
        piped = self.path == STANDARD_INPUT
        self._file = files.enter_context(open(0 if piped else self.path, "rb", closefd=not piped))  # noqa: SIM115
        self._stream: Any = self._file
        magic = self._file.peek(4)
        if magic.startswith(b"\x1f\x8b"):
            self._stream = files.enter_context(igzip.IGzipFile(fileobj=self._file))  # type: ignore[no-untyped-call]
        elif magic.startswith((b"\x28\xb5\x2f\xfd", b"\x50\x2a\x4d\x18")):
            self._stream = files.enter_context(zstd.open(self._file))
        self.compressed = self._stream is not self._file
        magic = self._stream.peek(4)
        self.is_parquet = magic.startswith(parquet.MAGIC)
        marked = (name for mark, name in _BYTE_ORDER_MARKS.items() if magic.startswith(mark))
        encoding = next(marked, self._options.encoding)
        if self.is_parquet:
            if self.compressed or not stat.S_ISREG(self._status().st_mode):  # it needs to seek
                copy = files.enter_context(tempfile.TemporaryFile())  # noqa: SIM115
                shutil.copyfileobj(self._stream, copy)
                copy.seek(0)
                self._stream = copy
        elif encoding not in (None, "utf-8") and not magic.startswith(BYTE_ORDER_MARK):
            self._stream = codecs.EncodedFile(self._stream, "utf-8", encoding)

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.close()

    def close(self) -> None:
        self._files.close()

    @contextmanager
    def blamed(self) -> Iterator[None]:
        """Turn whatever goes wrong in reading into a ValueError that names the log."""
        try:
            yield
        except _DAMAGE as error:
            raise ValueError(f"{self.name} is damaged or cut short: {error}") from error
        except duckdb.Error as error:
            reason = str(error).partition("\n")[0].replace(path_of(self._file), self.name)
            raise ValueError(f"cannot read {self.name}: {reason}") from error
        except ValueError as error:
            raise ValueError(f"{self.name}: {error}") from error

    def _status(self) -> os.stat_result:
        return os.fstat(self._file.fileno())

    @property
    def identity(self) -> tuple[int, int]:
        return self._status().st_dev, self._status().st_ino

    @property
    def share_read(self) -> float:
        """How far through the file the reading is, from 0 to 1."""
        if isinstance(self.table, parquet.Parquet):
            return self.source.lines / max(self.table.rows, 1)
        size = self._status().st_size
        return min(self._file.tell() / size, 1) if size and self._file.seekable() else 0

    @property
    def held_back(self) -> bool:
        """Whether the last `chunks` stopped short of an unfinished line."""
        return bool(self._pending.strip())

    def read_layout(self) -> bool:
        """Find the format and the columns, unless the log is still empty."""
        if self.table is None:
            with self.blamed():
                self.table = self._parquet() if self.is_parquet else self._text()
                if self.table is not None:
                    self.parser = Parser(self.table, self._database, self._options)
        return self.table is not None

    def _parquet(self) -> parquet.Parquet:
        self.source.stamp = stamp(self._status())
        while data := self._stream.read(CHUNK_BYTES):
            self.source.extend(data)
        return parquet.Parquet(path_of(self._stream), self._database, self._options)

    def _text(self) -> TextTable | None:
        more = self._read(HEAD_BYTES)
        while more and not self._pending[: complete_lines(self._pending)].strip():
            self._require_short_line(1)
            more = self._read(min(len(self._pending), CHUNK_BYTES))
        whole = not more and not self.growing
        head = self._pending if whole else self._pending[: complete_lines(self._pending)]
        if not head.removeprefix(BYTE_ORDER_MARK).strip():
            return None
        table = (JsonLines if is_json(head) else Delimited)(head, self._options)
        self.source.start = table.start
        self._pending = self._pending[table.start :]
        self._take(head[: table.start], count_lines(head[: table.start]))
        return table

    def _read(self, size: int) -> bool:
        """Whether there may be more."""
        data = self._stream.read(size)
        self._pending += data
        # Only a decoder returns less than was asked for before the end.
        return len(data) >= size or (bool(data) and isinstance(self._stream, codecs.StreamRecoder))

    def _require_short_line(self, line: int) -> None:
        if len(self._pending) > MAX_LINE_BYTES:
            raise ValueError(
                f"the row that starts near line {line:,} is over {MAX_LINE_BYTES >> 20} MiB long; "
                "does it lack a closing quote, or the file its line ends?"
            )

    def chunks(self) -> Iterator[Any]:
        """What the log holds now, past what has been handed out."""
        if isinstance(self.table, parquet.Parquet):
            yield from self.table.chunks(self.source.lines)
            return
        assert self.table is not None
        self.source.stamp = stamp(self._status())
        more = True
        with self.blamed():
            while True:
                if end := self.table.complete(self._pending):
                    chunk, self._pending = self._pending[:end], self._pending[end:]
                    yield chunk
                if len(self._pending) > MAX_LINE_BYTES:
                    yield None  # so that the lines before it are counted first
                    self._require_short_line(self.source.lines + 1)
                if not more:
                    break
                more = self._read(CHUNK_BYTES)
        if self._pending and not self.growing:
            chunk, self._pending = self._pending, b""
            yield chunk

    def advance(self, chunk: Any, lines: int) -> None:
        self._take(b"" if self.is_parquet else chunk, lines)

    def _take(self, data: bytes, lines: int) -> None:
        self.source.extend(data)
        self.source.lines += lines
        self._tail = (self._tail + data[-_TAIL_BYTES:])[-_TAIL_BYTES:]
        self.source.tail = isal_zlib.crc32(self._tail)

    def record(self, chunk: Any, row: int) -> tuple[str, Record]:
        """Where a row of the next chunk to be counted is, and its text."""
        assert self.table is not None
        record = self.table.record(chunk, row)
        return f"{self.name}, {self.table.unit} {self.source.lines + record.line}", record

    def resembles(self, counted: Source) -> bool:
        """Whether the log's first rows are those of a source."""
        if not self.read_layout() or counted.start != self.source.start:
            return False
        head = replace(self.source, marks=list(self.source.marks))
        head.extend(self._pending)
        return all(map(operator.eq, head.marks, counted.marks))

    def skip(self, counted: Source) -> bool:
        """Move past what an earlier run counted. False if the log no longer starts with that."""
        if not self.resembles(counted):
            return False
        if isinstance(self.table, parquet.Parquet):
            self.source.lines = counted.lines
            same = (self.source.size, self.source.checksum) == (counted.size, counted.checksum)
            return same and counted.lines <= self.table.rows
        with self.blamed():
            same = self._jump(counted) if self._only_grew(counted) else self._reread(counted)
            self.source.lines, self.source.stamp = counted.lines, stamp(self._status())
            if same and self._tail and not self._tail.endswith((b"\n", b"\r")):
                self._read(1)  # its last line was counted as finished, so it must not go on
                return self._pending[:1] in b"\r\n" or counted.size == counted.start
        return same

    def _only_grew(self, counted: Source) -> bool:
        """Whether it is a long plain file that was, by all appearances, at most appended to."""
        now = stamp(self._status())
        grew = now == counted.stamp or (now[:1] == counted.stamp[:1] and now[1] > counted.stamp[1])
        return grew and self._stream is self._file and counted.size > _CHECKED_IN_FULL

    def _jump(self, counted: Source) -> bool:
        """Check the last bytes counted, as `resembles` has the first, and trust the rest."""
        self._file.seek(counted.size - _TAIL_BYTES)
        self._pending, self._tail = b"", self._file.read(_TAIL_BYTES)
        source = self.source
        source.size, source.checksum, source.tail = counted.size, counted.checksum, counted.tail
        source.marks = list(counted.marks)
        return isal_zlib.crc32(self._tail) == counted.tail

    def _reread(self, counted: Source) -> bool:
        while (wanted := counted.size - self.source.size) > 0:
            if not self._pending:
                self._read(min(wanted, CHUNK_BYTES))
            data, self._pending = self._pending[:wanted], self._pending[wanted:]
            self._take(data, 0)
            if not data or self.source.marks != counted.marks[: len(self.source.marks)]:
                return False
        return self.source.checksum == counted.checksum

    def was_truncated(self) -> bool:
        """Whether the open file has lost, or changed, the last bytes that were read from it."""
        if not self.growing:
            return False
        end = self._file.tell()
        if self._stream is not self._file:
            return bool(self._status().st_size < end)
        last = (self._tail + self._pending)[-_TAIL_BYTES:]
        return os.pread(self._file.fileno(), len(last), end - len(last)) != last

    def was_deleted(self) -> bool:
        return not self._status().st_nlink

    def was_replaced(self) -> bool:
        """Whether the path now leads to another file, which the writer has begun to use."""
        try:
            now = os.stat(self.path)
        except FileNotFoundError:
            return False
        return (now.st_dev, now.st_ino) != self.identity and now.st_size > 0


def stamp(status: os.stat_result) -> list[int]:
    return [status.st_ino, status.st_size, status.st_ctime_ns]
