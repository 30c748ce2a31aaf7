"""Products of floats without rounding, row by row or summed over a block.

A variance is a small difference of large sums of products, so it needs every bit of each.
"""

import math
from collections.abc import Iterator

import numpy as np

from streammetrics.inputs.arrays import Array, largest

# The product of two slices has 40 bits, so this many add up without rounding, in any order.
BLOCK_ROWS, _SLICE_BITS = 1 << 13, 20
_MOST_SLICES = 6
_SAFE_EXPONENT = 300  # slices of such numbers neither overflow nor underflow when multiplied


def pieces(first: Array, second: Array) -> list[Array]:
    """Arrays that add up to the product of two, exactly unless it underflows. None is negative."""
    product = first * second
    high, low = _halves(first)
    other_high, other_low = (high, low) if second is first else _halves(second)
    # Dekker's product: each of these steps is exact.
    error = high * other_high - product + high * other_low + low * other_high + low * other_low
    if not error.any():
        return [product]
    rounded_down = (product.view(np.int64) - ((error < 0) & (product > 0))).view(np.float64)
    error += product - rounded_down
    return [rounded_down, np.maximum(error, 0)]


def _halves(values: Array) -> tuple[Array, Array]:
    """Two numbers of 26 bits for each, which add up to it."""
    high = (values.view(np.int64) + (1 << 26) & -(1 << 27)).view(np.float64)
    return high, values - high


class BlockSums:
    """Sums over the rows of each column, several times faster than adding `pieces` one by one.

    Each value is cut at the same powers of two into short slices. Their dot products are then
    exact in float64, and a sum is the total of a few of those.
    """

    def __init__(self, size: int) -> None:
        """It reuses its memory, which stays in cache, for blocks of up to `size` values."""
        self._own = np.empty((_MOST_SLICES + 3) * size)
        self._weighted = np.empty(_MOST_SLICES * size)

    def of(self, values: Array, weights: Array | None) -> tuple[Array, ...] | None:
        """For a block of (columns, rows), the terms of three weighted sums, as (terms, columns).

        They are the sums of the positive values, of the sizes of the negative ones, and of the
        squares. It gives None if the values span too many bits.
        """
        own = self._own[: (_MOST_SLICES + 3) * values.size].reshape(-1, *values.shape)
        signs, sizes = own[:2], np.abs(values, out=own[2])
        products = None if weights is None else pieces(sizes, weights)
        if (slices := _sliced(sizes, own[3:])) is None:
            return None
        signs[0], signs[1] = 1, values < 0
        if products is None:
            firsts, squares = [np.vecdot(signs[:, None], slices)], _square(slices)
        else:
            firsts, squares = [], []
            for left in self._each_sliced(products):
                if left is None:
                    return None
                firsts.append(np.vecdot(signs[:, None], left))
                squares += list(np.vecdot(left[:, None], slices))
        every, negative = np.concatenate(firsts, 1)
        return every - negative, negative, np.concatenate(squares)

    def _each_sliced(self, arrays: list[Array]) -> Iterator[Array | None]:
        for array in arrays:
            room = self._weighted[: _MOST_SLICES * array.size]
            yield _sliced(array, room.reshape(-1, *array.shape))


def _sliced(rest: Array, room: Array) -> Array | None:
    """The first few arrays of `room`, which then add up to `rest`. That is used up."""
    top = largest(rest)
    exponent = math.frexp(top)[1]
    if not (top < math.inf and abs(exponent) <= _SAFE_EXPONENT):
        return None
    # Adding this and taking it away again rounds a value to the slice's last bit.
    shift = math.ldexp(1.5, exponent + 52 - _SLICE_BITS)
    for count, piece in enumerate(room, 1):
        np.add(rest, shift, out=piece)
        piece -= shift
        if count > 1 and not np.count_nonzero(piece != rest):
            return room[:count]
        rest -= piece
        shift *= 2.0 ** -(_SLICE_BITS + 1)
    return None


def _square(slices: Array) -> list[Array]:
    """The dot products of the slices with each other. Those of two different ones count twice."""
    others = (2 * np.vecdot(slices[i], slices[i + 1 :]) for i in range(len(slices) - 1))
    return [np.vecdot(slices, slices), *others]
