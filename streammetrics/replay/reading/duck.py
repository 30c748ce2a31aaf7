"""Paths by which DuckDB reads open files and bytes."""

import os
import tempfile
from collections.abc import Iterator
from contextlib import contextmanager
from typing import IO


def path_of(file: IO[bytes]) -> str:
    """A path to an open file, which DuckDB cannot take for a pattern or an address."""
    return f"/dev/fd/{file.fileno()}" if os.name == "posix" else file.name


@contextmanager
def as_file(data: bytes) -> Iterator[str]:
    """The path of a file that holds the data. A kill leaves no part of a log behind."""
    with tempfile.TemporaryFile() as file:
        file.write(data)
        file.seek(0)
        yield path_of(file)
