"""The sum of a block of floats without rounding, in a few quick passes."""

import math

import numpy as np

from streammetrics.inputs.arrays import CHUNK, Array, largest

_SLICE_BITS = 62 - CHUNK.bit_length()  # so that a block's slices add up within int64
_LEAST_EXPONENT = -1074
_FEWEST_VALUES, _MOST_VALUE = 256, 2.0**1000


def exact_sum(values: Array) -> tuple[int, int] | None:
    """Of up to `CHUNK` values that are not negative, as a whole number and its power of two.

    It gives None for a tensor, for very few values, and for huge ones.
    """
    if not isinstance(values, np.ndarray) or len(values) < _FEWEST_VALUES:
        return None
    if (top := largest(values)) > _MOST_VALUE:
        return None
    rest, total = values.astype(np.float64, copy=False), 0
    exponent = math.frexp(top)[1]
    while True:
        lower = max(exponent - _SLICE_BITS, _LEAST_EXPONENT)
        # Adding this rounds each value to a multiple of 2**lower, which its last bits then count.
        offset = np.float64(math.ldexp(1.5, lower + 52))
        rounded = rest + offset
        bits = int(np.add.reduce(rounded.view(np.uint64))) - len(rest) * int(offset.view(np.uint64))
        total = (total << exponent - lower) + (bits + (1 << 63)) % (1 << 64) - (1 << 63)
        rounded -= offset
        unfinished = rounded != rest
        if not (left := np.count_nonzero(unfinished)):
            return total, lower
        rest, exponent = np.subtract(rest, rounded, out=rounded), lower
        if 8 * left < len(rest):
            rest = rest.compress(unfinished)
