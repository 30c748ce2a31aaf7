"""Columns of numbers as JSON-ready rows."""

from collections.abc import Mapping
from typing import Any

import numpy as np

from streammetrics.inputs.arrays import Array


def listed(values: Array) -> list[Any]:
    """With None for NaN and inf."""
    if values.dtype.kind == "f":
        values = np.where(np.isfinite(values), values.astype(object), np.array(None))
    ready: list[Any] = values.tolist()
    return ready


def as_rows(columns: Mapping[str, Any]) -> list[dict[str, Any]]:
    """A dict for each row. A column is an array, or a list that is ready."""
    ready = (listed(x) if isinstance(x, np.ndarray) else x for x in columns.values())
    names = tuple(columns)
    return [dict(zip(names, row, strict=True)) for row in zip(*ready, strict=True)]
