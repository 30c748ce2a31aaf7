"""Dropping the points of a line that cannot be seen."""

import numpy as np

from streammetrics.inputs.arrays import Array


def outline(columns: Array, y: Array) -> Array:
    """The indices of the first, last, lowest and highest point in each run of equal `columns`.

    A line through them covers the same heights in each column, so no spike is lost.
    """
    starts = np.append(True, columns[1:] != columns[:-1])
    first, run = np.flatnonzero(starts), starts.cumsum() - 1
    kept = [first, np.append(first[1:], len(y)) - 1]
    for extreme in (np.minimum, np.maximum):
        reaching = np.flatnonzero(y == extreme.reduceat(y, first)[run])
        kept.append(reaching[reaching.searchsorted(first)])
    return np.unique(np.concatenate(kept))


def thin_curve(rates: Array, y: Array, columns: int) -> tuple[Array, Array]:
    """A curve over sorted rates, with finer columns near 0 and 1, where people zoom in."""
    if len(y) <= 2 * columns:
        return rates, y
    inside = rates.clip(1e-9, 1 - 1e-9)
    kept = outline(np.floor(columns * (rates + np.log(inside / (1 - inside)) / 30)), y)
    return rates[kept], y[kept]
