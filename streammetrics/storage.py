"""Accumulators back from bytes and files."""

import os
from typing import Any

from streammetrics.accumulators.base import Accumulator
from streammetrics.engine import operations
from streammetrics.files import FilePath
from streammetrics.state_format import MAGIC


def from_bytes(data: bytes) -> Accumulator[Any]:
    """The accumulator that `to_bytes()` wrote. Damaged or newer state raises ValueError."""
    accumulator: Accumulator[Any] = operations.from_bytes(data)
    return accumulator


def load(path: FilePath) -> Accumulator[Any]:
    """The accumulator that `save(path)` wrote. Damaged or newer state raises ValueError."""
    with open(path, "rb") as file:
        data = file.read(len(MAGIC))
        if data == MAGIC:  # a log passed by mistake may be huge
            data += file.read()
    try:
        return from_bytes(data)
    except ValueError as error:
        raise ValueError(f"cannot load {os.fspath(path)!r}: {error}") from error
