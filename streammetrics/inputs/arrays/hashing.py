"""The mixing step of SplitMix64, for int64 arrays and tensors.

Saved states are paired by buckets that come from it, so it must never change.
"""

import numpy as np

from streammetrics.inputs.arrays import Array

_ROUNDS = ((30, 0xBF58476D1CE4E5B9), (27, 0x94D049BB133111EB))


def scramble(words: Array) -> None:
    """In place, make every bit of each word depend on all of them, one to one."""
    for shift, factor in _ROUNDS:
        words ^= top_bits(words, shift)
        words *= signed(factor)
    words ^= top_bits(words, 31)


def top_bits(values: Array, shift: int) -> Array:
    """A shift that brings in zeros. PyTorch has none for unsigned integers."""
    if isinstance(values, np.ndarray):
        return (values.view(np.uint64) >> shift).view(np.int64)
    return values >> shift & (1 << 64 - shift) - 1


def signed(number: int) -> int:
    """The int64 with the bits of a 64-bit number whose top bit is set."""
    return number - (1 << 64)
