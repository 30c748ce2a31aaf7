"""Which scores share a bin: a ladder of ever coarser partitions of the real line.

A score's key is its float64 bit pattern, except that (0.5, 2) is keyed by 1 - score, so that bins
are as fine near 1 as near 0. The *gap* between two scores is the level at which they first share
a bin. It grows with the highest bit in which their keys differ and then with their exponent, so
the sparse octaves near zero give up each bit before the crowded ones do. Levels nest, which is
why the bins depend on the rows alone.
"""

import numpy as np

from streammetrics.inputs.arrays import Array, chunks

MANTISSA_BITS = 52
_EXPONENTS = 1 << 11


def fold(scores: Array) -> tuple[Array, Array]:
    """The key bits of float64 scores (never -0.0), and which of them lie above 0.5."""
    mirrored: Array = (scores < 2) - scores  # from 2 up this is -score, as good a key as score
    return np.minimum(scores, mirrored, out=mirrored).view(np.int64), scores > 0.5


def spare_bits(level: int) -> int:
    """How many low key bits no longer matter anywhere at this level."""
    return max(level // _EXPONENTS - 1, 0)


def gaps(lower: Array, upper: Array) -> Array:
    """The gap between each pair of scores; 0 where they are equal."""
    (first, first_side), (second, second_side) = fold(lower), fold(upper)
    return _gaps(_differences(first, second, first_side != second_side), first)


def _differences(first: Array, second: Array, across: Array) -> Array:
    differences: Array = (first ^ second).view(np.uint64)
    differences[across] = 1 << 63
    return differences


def _gaps(differences: Array, keys: Array) -> Array:
    # The highest bit, read off a float's exponent. Clearing the next bit stops it rounding up.
    as_float = (differences & ~(differences >> 1)).astype(np.float64)
    height = np.maximum((as_float.view(np.int64) >> MANTISSA_BITS) - 1022, 0)
    exponent = (keys >> MANTISSA_BITS) & (_EXPONENTS - 1)
    exponent *= (height > 0) & (height <= MANTISSA_BITS)
    levels: Array = height * _EXPONENTS + exponent
    return levels


def bin_starts(scores: Array, level: int, max_bins: int) -> tuple[Array, int]:
    """Where each bin starts in sorted scores, at the first level from `level` up that fits."""
    # A sample needs no coarser level than the whole, and knowing it rules out most neighbours.
    if len(scores) >= 4 * max_bins and not level:
        _, level = bin_starts(scores[:: len(scores) // (2 * max_bins)], level, max_bins)
    starts, heights = [np.zeros(1, np.intp)], []
    smallest_difference = np.uint64(1 << spare_bits(level))
    for part in chunks(len(scores) - 1):
        keys, sides = fold(np.add(scores[part.start : part.stop + 1], 0.0, dtype=np.float64))
        differences = _differences(keys[1:], keys[:-1], sides[1:] != sides[:-1])
        candidates = np.flatnonzero(differences >= smallest_difference)
        starts.append(candidates + (part.start + 1))
        if level or len(scores) > max_bins:
            heights.append(_gaps(differences.take(candidates), keys.take(candidates)))
    found = np.concatenate(starts)
    if not heights:
        return found, level
    gap = np.concatenate([[np.iinfo(np.int32).max], *heights], dtype=np.int32)
    if len(gap) > max_bins:
        level = max(level, int(np.partition(gap, -max_bins - 1)[-max_bins - 1]))
    return found.compress(gap > level), level
