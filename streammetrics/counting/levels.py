"""Which scores share a bin: a ladder of ever coarser partitions of the real line.

A score's key is its float64 bit pattern, except that (0.5, 2) is keyed by 1 - score, so that bins
are as fine near 1 as near 0. The *gap* between two scores is the level at which they first share
a bin. It grows with the highest bit in which their keys differ and then with their exponent, so
the sparse octaves near zero give up each bit before the crowded ones do. Levels nest, which is
why the bins depend on the rows alone.
"""

from bisect import bisect_left

import numpy as np

from streammetrics.inputs.arrays import Array, chunks, largest, run_starts

MANTISSA_BITS = 52
_EXPONENTS = 1 << 11
_SAMPLED_FROM = 1 << 16  # scores
_ACROSS_THE_FOLD = 1 << 63  # as far apart as opposite signs


def fold(scores: Array) -> tuple[Array, Array]:
    """The key bits of float64 scores (never -0.0), and which of them lie above 0.5."""
    top = largest(scores) if len(scores) else 0
    if top <= 0.5:
        return scores.view(np.int64), np.zeros(len(scores), bool)
    # From 2 up this gives -score, which is as good a key as the score.
    mirrored: Array = (1.0 if top < 2 else scores < 2) - scores
    return np.minimum(scores, mirrored, out=mirrored).view(np.int64), scores > 0.5


def spare_bits(level: int) -> int:
    """How many low key bits no longer matter anywhere at this level."""
    return max(level // _EXPONENTS - 1, 0)


def has_another_spare_bit(keys: Array, level: int) -> Array:
    """Which keys lie in the octaves that have already given up the next bit."""
    height, exponent = divmod(level, _EXPONENTS)
    return (_exponents(keys) <= exponent) & (0 < height <= MANTISSA_BITS)


def gaps(lower: Array, upper: Array) -> Array:
    """The gap between each pair of scores; 0 where they are equal."""
    (keys, sides), (upper_keys, upper_sides) = fold(lower), fold(upper)
    differences = (keys ^ upper_keys).view(np.uint64)
    differences[sides != upper_sides] = _ACROSS_THE_FOLD
    # The highest bit, read off a float's exponent. Clearing the next bit stops it rounding up.
    as_float = (differences & ~(differences >> 1)).astype(np.float64)
    height = np.maximum((as_float.view(np.int64) >> MANTISSA_BITS) - 1022, 0)
    levels: Array = height * _EXPONENTS + _exponents(keys) * (
        (height > 0) & (height <= MANTISSA_BITS)
    )
    return levels


def _exponents(keys: Array) -> Array:
    return (keys >> MANTISSA_BITS) & (_EXPONENTS - 1)


def bin_starts(scores: Array, level: int, max_bins: int) -> tuple[Array, int]:
    """Where each bin starts in sorted scores, at the first level from `level` up that fits.

    This is the same as cutting at the `max_bins - 1` widest `gaps`, without working them all out.
    """
    if len(scores) >= max(2 * max_bins, _SAMPLED_FROM):
        # A level just under the right one rules out most neighbours. If it had to rise, it was.
        guess = _guess_level(scores, max_bins)
        if guess > level and (found := _bin_starts(scores, guess, max_bins))[1] > guess:
            return found
    return _bin_starts(scores, level, max_bins)


def _guess_level(scores: Array, max_bins: int) -> int:
    """From a sample of neighbours, the level that leaves half as many bins again as fit."""
    step = len(scores) // 2048 | 1
    sample = np.sort(gaps(widened(scores[:-1:step]), widened(scores[1::step])))
    return max(int(sample[-min(3 * max_bins // (2 * step) + 8, len(sample))]) - 1, 0)


def _bin_starts(scores: Array, level: int, max_bins: int) -> tuple[Array, int]:
    if not level:
        first = run_starts(scores)
        if np.count_nonzero(first) <= max_bins:
            return first.nonzero()[0], level
    cuts, differences = _cuts(scores, spare_bits(level))

    def fits(height: int) -> bool:
        return int(np.count_nonzero(_above(differences, height))) < max_bins

    lowest, exponent = divmod(level, _EXPONENTS)
    height = bisect_left(range(65), True, max(lowest, 1), key=fits)
    exponent *= height == lowest
    # Cuts above this height all stay. Of those at it, the ones with the highest exponents fit.
    stay = _above(differences, height)
    if height <= MANTISSA_BITS:
        ties = np.flatnonzero(_above(differences, height - 1) ^ stay)
        exponents = _exponents(fold(widened(scores.take(cuts.take(ties))))[0])
        room = max_bins - 1 - np.count_nonzero(stay)
        if len(ties) > room:
            exponent = max(exponent, int(np.partition(exponents, -room - 1)[-room - 1]))
        stay[ties.compress(exponents > exponent)] = True
    return np.append(0, cuts.compress(stay)), height * _EXPONENTS + exponent


def _above(differences: Array, height: int) -> Array:
    return differences > np.uint64((1 << height) - 1)


def widened(scores: Array) -> Array:
    """Scores as float64, in which -0.0 is 0.0."""
    wide = scores.astype(np.float64)
    wide += 0.0
    return wide


def _cuts(scores: Array, bits: int) -> tuple[Array, Array]:
    """The sorted scores whose key differs from the one before above the low `bits`, and how."""
    cuts, found = [np.empty(0, np.intp)], [np.empty(0, np.uint64)]
    for part in chunks(len(scores) - 1):
        keys, sides = fold(widened(scores[part.start : part.stop + 1]))
        differences = (keys[1:] ^ keys[:-1]).view(np.uint64)
        if sides[0] != sides[-1]:
            differences[sides.argmax() - 1] = _ACROSS_THE_FOLD
        here = _above(differences, bits).nonzero()[0]
        found.append(differences.take(here))
        cuts.append(here + (part.start + 1))
    return np.concatenate(cuts), np.concatenate(found)
