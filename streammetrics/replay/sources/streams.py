"""The bytes of a log: decompressed and, if they are text, as UTF-8."""

import codecs
import os
import re
import shutil
import stat
import sys
import tempfile
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from typing import IO, Any

from isal import igzip, isal_zlib

from streammetrics.replay.sources.paths import STANDARD_INPUT, shown

if sys.version_info >= (3, 14):
    from compression import zstd
else:
    from backports import zstd

BLOCK_BYTES = 1 << 20
_START_BYTES = 128 << 10  # enough to show the format
_WATCHED_BYTES = 16 << 10

_GZIP = b"\x1f\x8b"
_ZSTD = re.compile(rb"\x28\xb5\x2f\xfd|[\x50-\x5f]\x2a\x4d\x18")  # a frame, or a skippable one
_WINDOW = zstd.DecompressionParameter.window_log_max  # by default, too low for `zstd --long`
_DAMAGE: Any = (isal_zlib.error, igzip.BadGzipFile, zstd.ZstdError)
_BYTE_ORDER_MARKS = {
    codecs.BOM_UTF8: "utf-8",
    codecs.BOM_UTF32_LE: "utf-32",
    codecs.BOM_UTF32_BE: "utf-32",
    codecs.BOM_UTF16_LE: "utf-16",
    codecs.BOM_UTF16_BE: "utf-16",
}


class CutShortError(ValueError):
    """A file ends too soon, so it is damaged or is still being written."""


class Stream:
    """An open file or pipe. It stops giving bytes once those that it gave have been overwritten.

    Attributes:
        start: Its first bytes, decompressed but not decoded.
        is_plain: Whether it is an uncompressed regular file, the only kind that can be watched.
    """

    def __init__(self, path: str) -> None:
        self.name = shown(path)
        self._decoder: codecs.IncrementalDecoder | None = None
        self._last = b""  # of a plain file, the last bytes read
        self._is_intact = True
        with ExitStack() as files, self._blamed():
            piped = path == STANDARD_INPUT
            self._file = files.enter_context(open(0 if piped else path, "rb", closefd=not piped))
            self._bytes = files.enter_context(_decompressed(self._file))
            self.is_regular = stat.S_ISREG(self.status().st_mode) and not piped
            self.is_plain = self.is_regular and self._bytes is self._file
            self.start = self._unread = self._read(_START_BYTES)
            self._files = files.pop_all()

    def close(self) -> None:
        self._files.close()

    def status(self) -> os.stat_result:
        return os.fstat(self._file.fileno())

    @property
    def share_read(self) -> float:
        """From 0 to 1. The length of a pipe is unknown, so its share stays 0."""
        size = self.status().st_size
        return min(self._file.tell() / size, 1) if size and self._file.seekable() else 0

    def decode_as(self, encoding: str | None) -> None:
        """Give UTF-8 for text in this encoding, or in the one that a byte-order mark names."""
        marked = (name for mark, name in _BYTE_ORDER_MARKS.items() if self.start.startswith(mark))
        encoding = next(marked, encoding or "utf-8")
        if encoding != "utf-8":
            self._decoder = codecs.getincrementaldecoder(encoding)()

    def read(self, size: int) -> bytes:
        """About `size` more bytes, or none if there are no more for now."""
        with self._blamed():
            while True:
                data, self._unread = self._unread[:size], self._unread[size:]
                data = data or self._read(size)
                if self._decoder is None or not data:
                    return data
                if text := self._decoder.decode(data):  # else it was part of one character
                    return text.encode()

    @property
    def is_drained(self) -> bool:
        """Whether the last `read` reached what was then the end."""
        return self._was_short and not self._unread

    def blocks(self) -> Iterator[bytes]:
        while data := self.read(BLOCK_BYTES):
            yield data

    def require_complete(self) -> None:
        """At the end of a finished log, raise if what was read is not all of it."""
        if not self._is_intact:
            raise ValueError(f"{self.name} was truncated or overwritten while it was being read")
        if self._decoder is not None:
            with self._blamed():
                self._decoder.decode(b"", final=True)

    def seekable_file(self) -> IO[bytes]:
        """All the bytes, in place of `read`. A pipe or a compressed file is copied to disk."""
        if self.is_plain:
            self._file.seek(0)
            return self._file
        copy = self._files.enter_context(tempfile.TemporaryFile())  # noqa: SIM115
        copy.write(self._unread)
        with self._blamed():
            shutil.copyfileobj(self._bytes, copy)
        copy.seek(0)
        return copy

    def is_intact(self) -> bool:
        """Whether the last bytes that were read are still in their place."""
        return self._has_last_bytes(0)

    def _read(self, size: int) -> bytes:
        data: bytes = self._bytes.read(size)
        self._was_short = len(data) < size
        if not self.is_plain:
            return data
        # Checked after the read, as the file may be truncated and refilled at any moment.
        if not self._has_last_bytes(len(data)):
            self._was_short = True
            return b""
        self._last = (self._last + data[-_WATCHED_BYTES:])[-_WATCHED_BYTES:]
        return data

    def _has_last_bytes(self, read_since: int) -> bool:
        if self._is_intact and self._last:
            disk: Any = self._file.raw  # not the buffer, which may have what the file has lost
            place, end = disk.tell(), self._file.tell() - read_since
            disk.seek(end - len(self._last))
            self._is_intact = disk.read(len(self._last)) == self._last
            disk.seek(place)
        return self._is_intact

    @contextmanager
    def _blamed(self) -> Iterator[None]:
        try:
            yield
        except EOFError as error:
            raise CutShortError(f"{self.name} is damaged or cut short: {error}") from error
        except _DAMAGE as error:
            raise ValueError(f"{self.name} is damaged or cut short: {error}") from error
        except UnicodeError as error:
            raise ValueError(f"{self.name}: {error}") from error


def _decompressed(file: Any) -> Any:
    magic = file.peek(4)
    if magic.startswith(_GZIP):
        return igzip.IGzipFile(fileobj=file)  # type: ignore[no-untyped-call]
    if _ZSTD.match(magic):
        return zstd.open(file, options={_WINDOW: _WINDOW.bounds()[1]})
    return file
