"""Accumulators back from bytes and files."""

import os
from typing import Any

from streammetrics.accumulators.base import Accumulator
from streammetrics.engine import operations
from streammetrics.files import FilePath
from streammetrics.state_format import MAGIC


def from_bytes(data: bytes) -> Accumulator[Any]:
    """Rebuild an accumulator from bytes. Unlike unpickling, this runs no code from them.

    Args:
        data: What `to_bytes()` gave.

    Returns:
        An accumulator with the saved settings and rows, which can go on counting.

    Raises:
        ValueError: The state is damaged, is from a newer release, or is of a kind of your own
            whose class has not been imported.

    Examples:
        >>> import streammetrics as sm
        >>> sm.from_bytes(sm.MeanAccumulator().update([1, 2]).to_bytes()).compute().mean
        1.5
    """
    accumulator: Accumulator[Any] = operations.from_bytes(data)
    return accumulator


def load(path: FilePath) -> Accumulator[Any]:
    """Open an accumulator that was saved to a file.

    Args:
        path: The file that `save(path)` wrote.

    Returns:
        An accumulator with the saved settings and rows, which can go on counting.

    Raises:
        OSError: The file cannot be read.
        ValueError: The state is damaged, is from a newer release, or is of a kind of your own
            whose class has not been imported.

    Examples:
        >>> import streammetrics as sm
        >>> sm.MeanAccumulator().update([1, 2]).save("loss.state")
        >>> sm.load("loss.state").update([6]).compute().mean
        3.0
    """
    with open(path, "rb") as file:
        data = file.read(len(MAGIC))
        if data == MAGIC:  # a log passed by mistake may be huge
            data += file.read()
    try:
        return from_bytes(data)
    except ValueError as error:
        raise ValueError(f"cannot load {os.fspath(path)!r}: {error}") from error
