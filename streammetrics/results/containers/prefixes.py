"""The scalars and bounds of several results, told apart by a prefix for each."""

from collections.abc import Sequence
from typing import TypeAlias

from streammetrics.results.base import Result
from streammetrics.results.metrics.names import logger_keys

Parts: TypeAlias = Sequence[tuple[str, Result]]


def scalars_of(parts: Parts) -> dict[str, float]:
    return logger_keys(
        (prefix + key, value) for prefix, part in parts for key, value in part.scalars().items()
    )


def bounds_of(parts: Parts) -> dict[str, tuple[float, float]]:
    ranges: list[tuple[float, float] | None] = []
    for _, part in parts:
        ranges += map(part.bounds().get, part.scalars())
    # Matched by place, since a repeated key was renamed.
    return {key: ends for key, ends in zip(scalars_of(parts), ranges, strict=True) if ends}
