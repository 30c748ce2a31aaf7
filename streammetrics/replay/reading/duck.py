"""Paths by which DuckDB reads open files and bytes."""

import os
import tempfile
import weakref
from collections.abc import Iterator
from contextlib import contextmanager
from typing import IO


def path_of(file: IO[bytes]) -> str:
    """A path to an open file, which DuckDB cannot take for a pattern or an address."""
    return f"/dev/fd/{file.fileno()}" if os.name == "posix" else file.name


class Scratch:
    """Temporary files for any thread. They have no name, so a kill leaves no part of a log behind.

    Each is used again and again, as writing over a file costs far less than filling a new one.
    """

    def __init__(self) -> None:
        self._idle: list[IO[bytes]] = []
        self.close = weakref.finalize(self, _close_all, self._idle)

    @contextmanager
    def as_file(self, data: bytes) -> Iterator[str]:
        """The path of a file that holds the data."""
        try:
            file = self._idle.pop()
        except IndexError:
            file = tempfile.TemporaryFile()  # noqa: SIM115
        try:
            file.seek(0)
            file.write(data)
            file.truncate()
            file.seek(0)
            yield path_of(file)
        finally:
            self._idle.append(file)


def _close_all(files: list[IO[bytes]]) -> None:
    while files:
        files.pop().close()
