"""Which scores share a bin: a ladder of ever coarser partitions of the real line.

A score's key is its float64 bit pattern, except that (0.5, 2) is keyed by 1 - score, so that bins
are as fine near 1 as near 0. The *height* of the cut between two scores is the highest bit in
which their keys differ. Their *gap* is the level at which they first share a bin. It grows with
the height and then with the exponent, so the sparse octaves near zero give up each bit before the
crowded ones do. Levels nest, which is why the bins depend on the rows alone.
"""

import numpy as np

from streammetrics.inputs.arrays import Array, chunks, largest
from streammetrics.inputs.arrays.ops import ops, pass_length

MANTISSA_BITS = 52
LEVELS_PER_HEIGHT = 1 << 11  # one for each exponent
TOP_LEVEL = 64 * LEVELS_PER_HEIGHT
_ACROSS = -1  # the fold parts scores as far as opposite signs do


def widened(scores: Array) -> Array:
    """Scores as float64, in which -0.0 is 0.0."""
    xp = ops(scores)
    wide: Array = xp.astype(scores, xp.float64)
    wide += 0.0
    return wide


def fold(scores: Array) -> tuple[Array, Array]:
    """The key bits of float64 scores (never -0.0), and which of them lie above 0.5."""
    xp = ops(scores)
    integers = xp.int64 if scores.itemsize == 8 else xp.int32
    top = largest(scores) if xp is np and len(scores) else np.inf
    if top <= 0.5:
        return scores.view(integers), np.zeros(len(scores), bool)
    # From 2 up this gives -score, which is as good a key as the score.
    mirrored = (1.0 if top < 2 else xp.astype(scores < 2, scores.dtype)) - scores
    return xp.minimum(scores, mirrored, out=mirrored).view(integers), scores > 0.5


def gaps(lower: Array, upper: Array) -> Array:
    """The gap between each pair of scores; 0 where they are equal."""
    found = np.empty(len(lower), np.int32)
    for part in chunks(len(lower)):
        (keys, sides), (upper_keys, upper_sides) = (fold(widened(x[part])) for x in (lower, upper))
        differences = keys ^ upper_keys
        differences[sides != upper_sides] = _ACROSS
        found[part] = _gaps(differences, keys) * (differences != 0)
    return found


def _gaps(differences: Array, keys: Array) -> Array:
    """The gaps, from the bits in which each key differs from the next."""
    xp = ops(keys)
    levels: Array = _bit_lengths(differences) * LEVELS_PER_HEIGHT
    levels += xp.astype(keys >> MANTISSA_BITS, xp.int32) & LEVELS_PER_HEIGHT - 1
    octaves_apart = xp.flatnonzero(differences >> MANTISSA_BITS != 0)
    if len(octaves_apart):
        high_bits = differences.take(octaves_apart) >> MANTISSA_BITS & 0xFFF
        levels[octaves_apart] = (_bit_lengths(high_bits) + MANTISSA_BITS) * LEVELS_PER_HEIGHT
    return levels


def _bit_lengths(integers: Array) -> Array:
    """Read off a float's exponent, which is right from 1 up to 2**53."""
    xp = ops(integers)
    exponents = xp.astype(integers, xp.float64).view(xp.int64) >> MANTISSA_BITS
    lengths: Array = xp.astype(exponents, xp.int32) - 1022
    return lengths


def cuts_from(scores: Array, height: int) -> tuple[Array, Array]:
    """Where the cut before a score is at least `height` (1 or more) high, and the gaps there."""
    xp, cuts, found = ops(scores), [], []
    for part in chunks(max(len(scores) - 1, 1), pass_length(scores)):
        here, differences, keys = _high_cuts(scores[part.start : part.stop + 1], height)
        found.append(_gaps(differences.take(here), keys.take(here)))
        cuts.append(here + (part.start + 1))
    return (cuts[0], found[0]) if len(cuts) == 1 else (xp.concatenate(cuts), xp.concatenate(found))


def _high_cuts(scores: Array, height: int) -> tuple[Array, Array, Array]:
    """The scores that such a cut follows, how each key differs from the next, and the keys."""
    keys, sides = fold(widened(scores))
    differences = keys[1:] ^ keys[:-1]
    differences[sides[1:] != sides[:-1]] = _ACROSS
    if isinstance(scores, np.ndarray):  # one pass, where the sign bit counts as the highest
        is_high = differences.view(np.uint64) >= np.uint64(1 << height - 1)
        return is_high.nonzero()[0], differences, keys
    return ops(scores).flatnonzero(differences >> height - 1), differences, keys


def rare_cuts_from(scores: Array, height: int, step: int) -> tuple[Array, Array]:
    """The same for sorted scores with few such cuts, from a look at every `step`th score.

    No cut between two scores is higher than the one that parts them, so most stretches have none.
    """
    xp, last_seen = ops(scores), (len(scores) - 1) // step * step
    firsts = _high_cuts(scores[::step], height)[0] * step
    stretches = (firsts[:, None] + xp.arange(1, step + 1)).ravel()
    places = xp.concatenate([xp.arange(1), stretches, xp.arange(last_seen + 1, len(scores))])
    cuts, found = cuts_from(scores.take(places), height)
    return places.take(cuts), found
