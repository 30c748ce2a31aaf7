"""An open log: its chunks of whole rows, and how far it has been counted."""

import os
import zlib
from abc import ABC, abstractmethod
from collections.abc import Callable, Generator, Iterator
from contextlib import ExitStack, closing, contextmanager, suppress
from dataclasses import replace
from functools import partial
from typing import Any

import duckdb

from streammetrics import state_format
from streammetrics.replay.reading import opening
from streammetrics.replay.reading.columns import ColumnError
from streammetrics.replay.reading.request import Request
from streammetrics.replay.reading.table import LogTable, RowTable, TextTable
from streammetrics.replay.reading.text.lines import (
    BYTE_ORDER_MARK,
    CHUNK_BYTES,
    HEAD_BYTES,
    MAX_LINE_BYTES,
    complete_lines,
    count_lines,
)
from streammetrics.replay.sources.folders import partition_of
from streammetrics.replay.sources.identity import landmarks, samples
from streammetrics.replay.sources.identity.fingerprints import LONG_BYTES, Excerpt, Source
from streammetrics.replay.sources.identity.samples import RowHashes, RowSamples, Values
from streammetrics.replay.sources.paths import STANDARD_INPUT, stamp_of
from streammetrics.replay.sources.streams import BLOCK_BYTES, CutShortError, Stream

_ROWS_BEYOND_CHANCE = 64  # with as many, two equal files are one


class Log(ABC):
    """Hands out chunks of whole rows, and is told by `advance` when each has been counted."""

    table: LogTable
    source: Source
    name: str
    rereadable: bool

    @abstractmethod
    def chunks(self) -> Iterator[Any]:
        """What it holds now, past what has been handed out. None asks to count what came before."""

    @abstractmethod
    def close(self) -> None: ...

    @property
    def share_read(self) -> float:
        """How far the reading is, from 0 to 1; or 0, if the length is unknown."""
        rows = self.table.rows if isinstance(self.table, RowTable) else None
        return self.source.lines / rows if rows else 0

    @property
    def has_no_rows(self) -> bool:
        """Of a log that was just opened, whether it has a header at most."""
        return isinstance(self.table, RowTable) and self.table.rows == 0

    def sample(self, chunk: Any, rows: RowHashes) -> tuple[Any, Values]:
        """The costly part of a chunk's fingerprint. Any thread may ask for it."""
        return self._sample_text(chunk), Values.of(rows, self.source.values)

    def advance(self, chunk: Any, lines: int, sampled: tuple[Any, Values] | None) -> None:
        """Add the next chunk to the source, with what `sample` gave for it, or None."""
        self._add_text(chunk, sampled and sampled[0])
        self.source.lines += lines
        if sampled:
            self.source.values.add(sampled[1])

    def _sample_text(self, chunk: Any) -> Any:
        return None

    def _add_text(self, chunk: Any, sampled: Any) -> None:
        return None


class FileLog(Log):
    """A log in a file or a pipe, whose source is made of its bytes."""

    def __init__(self, path: str, stream: Stream, request: Request) -> None:
        self.stream = stream
        self.name, self.rereadable = stream.name, stream.is_regular
        where = path if path == STANDARD_INPUT else os.path.abspath(path)
        self.source = Source(where, partition=dict(request.constants))

    def close(self) -> None:
        self.stream.close()

    @abstractmethod
    def skip(self, counted: Source) -> bool:
        """Move past what was counted before, and take that as the source from here on.

        If the log does not start with exactly those bytes, return False; it is then of no more use.
        """

    @abstractmethod
    def first_chunk(self) -> Any:
        """Of a log that was just opened, what `chunks` will give first; or None if unknown."""

    @abstractmethod
    def is_at_end(self) -> bool:
        """Whether nothing is left to count, for now."""

    @abstractmethod
    def preview(self) -> tuple[Source, bool]:
        """The source of all that has been read so far, and whether that is the whole file."""


class WholeFileLog(FileLog):
    """A format such as Parquet, which cannot be read until all of it has been written."""

    table: RowTable

    def __init__(self, path: str, stream: Stream, request: Request) -> None:
        super().__init__(path, stream, request)
        self._stamp = stamp_of(stream.status())
        file = stream.seekable_file()
        while data := file.read(BLOCK_BYTES):
            self.source.extend(data)
        file.seek(0)
        try:
            with blamed(self.name):
                self.table = opening.open_file(file, request)
        except ValueError as error:
            if isinstance(error.__cause__, ColumnError):
                raise
            raise CutShortError(*error.args) from error
        # Two small files of labels alone may be equal by chance, so their values decide.
        has_more = len(self.table.found) > len(self.table.columns.used) + len(request.constants)
        is_plain = self.source.size < LONG_BYTES and not has_more
        if (self.table.rows or 0) >= _ROWS_BEYOND_CHANCE and not is_plain:
            self.source.ending = landmarks.digest(
                [b"%d %d" % (self.source.size, self.source.checksum)]
            )

    def close(self) -> None:
        self.table.close()
        super().close()

    def chunks(self) -> Iterator[Any]:
        with blamed(self.name):
            yield from self.table.chunks(self.source.lines)
        yield None
        if self.stream.is_plain and not stamp_of(self.stream.status()).has_content_of(self._stamp):
            raise ValueError(f"{self.name} was changed while it was being read")

    def first_chunk(self) -> Any:
        return self.table.known_first_chunk()

    def skip(self, counted: Source) -> bool:
        if (self.source.size, self.source.checksum) != (counted.size, counted.checksum):
            return False
        self.source = counted
        return self.table.rows is None or counted.lines <= self.table.rows

    def is_at_end(self) -> bool:
        return self.source.lines == self.table.rows

    def preview(self) -> tuple[Source, bool]:
        return self.source, True


class TextLog(FileLog):
    """Lines of text.

    Attributes:
        growing: Whether it may still be written to, so that an unfinished last row is held back.
        inspect: Called with each chunk before it is handed out.
    """

    table: TextTable

    def __init__(self, path: str, stream: Stream, request: Request, *, growing: bool) -> None:
        super().__init__(path, stream, request)
        self.growing = growing and stream.is_plain
        self.excerpt = Excerpt()
        self.inspect: Callable[[bytes], None] | None = None
        self._path = path
        self._pending = b""  # read, and not yet in a chunk
        self._previewed = b"", RowSamples()  # all of a short log, which need not be sampled twice
        stream.decode_as(request.options.encoding)

    def read_layout(self, request: Request) -> bool:
        """Find the format and the columns, unless the log has no whole line yet."""
        more = self._read(HEAD_BYTES)
        while more and not self._pending[: complete_lines(self._pending)].strip():
            self._require_short_row(1)
            more = self._read(min(len(self._pending), CHUNK_BYTES))
        is_all = not more and not self.growing
        head = self._pending if is_all else self._pending[: complete_lines(self._pending)]
        if not head.removeprefix(BYTE_ORDER_MARK).strip():
            return False
        again = partial(text_of, self._path, request.options.encoding)
        with blamed(self.name):
            self.table = opening.open_text(head, request, again if self.stream.is_regular else None)
        header, self._pending = head[: self.table.start], self._pending[self.table.start :]
        self.source.start, self.source.lines = len(header), count_lines(header)
        self.source.extend(header)
        self.source.values.layout = zlib.crc32(header)
        return True

    def _read(self, size: int) -> bool:
        """Whether there may be more."""
        self._pending += self.stream.read(size)
        return not self.stream.is_drained

    def _require_short_row(self, line: int) -> None:
        if len(self._pending) > MAX_LINE_BYTES:
            raise ValueError(
                f"{self.name}: the row that starts near line {line:,} is over "
                f"{MAX_LINE_BYTES >> 20} MiB long; does it lack a closing quote, or the file its "
                "line ends?"
            )

    @property
    def share_read(self) -> float:
        return self.stream.share_read

    @property
    def has_no_rows(self) -> bool:
        end = self.table.complete(self._pending) if self.growing else len(self._pending)
        return self.stream.is_drained and not self._pending[:end].strip()

    def chunks(self) -> Iterator[bytes | None]:
        more = True
        while True:
            with blamed(self.name):
                end = self.table.complete(self._pending)
            if end:
                yield self._cut(end)
            if len(self._pending) > MAX_LINE_BYTES:
                yield None
                self._require_short_row(self.source.lines + 1)
            if not more:
                break
            more = self._read(CHUNK_BYTES)
        if not self.growing:
            self.stream.require_complete()
            if self._pending:
                yield self._cut(len(self._pending))
        yield None
        self.source.held_back = bool(self._pending.strip())

    def first_chunk(self) -> bytes:
        self._read(CHUNK_BYTES)
        self._previewed = self._pending, self._sample_text(self._pending)
        with blamed(self.name):
            return self._pending[: self.table.complete(self._pending)]

    def _cut(self, end: int) -> bytes:
        chunk, self._pending = self._pending[:end], self._pending[end:]
        if self.inspect:
            self.inspect(chunk)
        return chunk

    def _sample_text(self, chunk: bytes) -> RowSamples:
        previewed, found = self._previewed
        return found if chunk == previewed else samples.of_text(chunk, self.source)

    def _add_text(self, chunk: bytes, sampled: RowSamples | None) -> None:
        self.excerpt.add_rows(self.source, chunk, sampled or RowSamples())

    def skip(self, counted: Source) -> bool:
        source = self.source
        while (wanted := counted.size - source.size) > 0:
            if not self._pending:
                self._read(min(wanted, BLOCK_BYTES))
            data, self._pending = self._pending[:wanted], self._pending[wanted:]
            if not data:
                return False
            source.extend(data)
            self.excerpt.extend(data)
        if (source.size, source.checksum) != (counted.size, counted.checksum):
            return False
        if self.excerpt.tail[-1:] not in b"\r\n":
            self._read(1)  # its last line was counted as finished, so it must not go on
            if self._pending[:1] not in b"\r\n":
                return False
        counted.values.layout = source.values.layout
        self.source = counted
        self.excerpt.mark(counted)  # an earlier release kept no opening and no ending
        return True

    def is_at_end(self) -> bool:
        self._read(1)
        return not self._pending

    def preview(self) -> tuple[Source, bool]:
        source = replace(self.source, marks=list(self.source.marks))
        self._previewed = self._pending, self._sample_text(self._pending)
        Excerpt().add_rows(source, *self._previewed)
        return source, self.stream.is_drained


def open_log(path: str, request: Request, *, growing: bool) -> FileLog | None:
    """The log at a path with its layout read, or None if it is still empty."""
    request = replace(request, constants=partition_of(path))
    with ExitStack() as failing:
        stream = failing.enter_context(closing(Stream(path)))
        with blamed(stream.name):
            if stream.start.startswith(state_format.MAGIC):
                raise ValueError("it is a saved state, and not a log; use report or merge")
            is_whole = opening.needs_whole_file(stream.start, request.options)
        log: FileLog
        if is_whole:
            log = WholeFileLog(path, stream, request)
        elif not (log := TextLog(path, stream, request, growing=growing)).read_layout(request):
            return None
        failing.pop_all()
        return log


def text_of(path: str, encoding: str | None) -> Generator[bytes, None, None]:
    """A text log from its start, in blocks."""
    with closing(Stream(path)) as stream:
        stream.decode_as(encoding)
        yield from stream.blocks()


def is_in(source: Source, path: str, encoding: str | None) -> bool:
    """Whether a file, which need not be a log at all, starts with all of a source."""
    with suppress(OSError, ValueError), closing(text_of(path, encoding)) as blocks:
        return source.is_start_of(blocks)
    return False


def survey(path: str, encoding: str | None, start: int) -> Source:
    """The source that a text log whose rows begin at `start` would be, once it was counted."""
    source, excerpt = Source(os.path.abspath(path), start, partition=partition_of(path)), Excerpt()
    for block in text_of(path, encoding):
        header = max(start - source.size, 0)
        source.extend(block[:header])
        excerpt.add_rows(source, block[header:], samples.of_text(block[header:], source))
    return source


@contextmanager
def blamed(name: str) -> Iterator[None]:
    """Turn whatever goes wrong in reading into a ValueError that names the log."""
    try:
        yield
    except duckdb.Error as error:
        reason = str(error).partition("\n")[0]
        raise ValueError(f"cannot read {name}: {reason}") from error
    except ValueError as error:
        raise ValueError(f"{name}: {error}") from error
