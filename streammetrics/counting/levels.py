"""Which scores share a bin: a ladder of ever coarser partitions of the real line.

A score's key is its float64 bit pattern, except that (0.5, 2) is keyed by 1 - score, so that bins
are as fine near 1 as near 0. The *height* of the cut between two scores is the highest bit in
which their keys differ. Their *gap* is the level at which they first share a bin. It grows with
the height and then with the exponent, so the sparse octaves near zero give up each bit before the
crowded ones do. Levels nest, which is why the bins depend on the rows alone.
"""

from streammetrics.inputs.arrays import Array, chunks
from streammetrics.inputs.ops import ops, pass_length

MANTISSA_BITS = 52
LEVELS_PER_HEIGHT = 1 << 11  # one for each exponent
TOP_LEVEL = 64 * LEVELS_PER_HEIGHT


def widened(scores: Array) -> Array:
    """Scores as float64, in which -0.0 is 0.0."""
    xp = ops(scores)
    wide: Array = xp.astype(scores, xp.float64)
    wide += 0.0
    return wide


def fold(scores: Array) -> tuple[Array, Array]:
    """The key bits of float64 scores (never -0.0), and which of them lie above 0.5."""
    xp = ops(scores)
    # From 2 up this gives -score, which is as good a key as the score.
    mirrored = xp.astype(scores < 2, xp.float64)
    mirrored -= scores
    return xp.minimum(scores, mirrored, out=mirrored).view(xp.int64), scores > 0.5


def gaps(lower: Array, upper: Array) -> Array:
    """The gap between each pair of scores; 0 where they are equal."""
    xp = ops(lower)
    found: Array = xp.empty(len(lower), xp.int32)
    for part in chunks(len(lower), pass_length(lower)):
        found[part] = _gaps(*fold(widened(lower[part])), *fold(widened(upper[part])))
    return found


def _gaps(keys: Array, sides: Array, upper_keys: Array, upper_sides: Array) -> Array:
    xp = ops(keys)
    differences = keys ^ upper_keys
    across = (sides != upper_sides) | (differences < 0)
    # The highest bit, read off a float's exponent. Clearing the next bit stops it rounding up.
    differences &= ~(differences >> 1)
    heights = xp.astype(xp.astype(differences, xp.float64).view(xp.int64) >> 52, xp.int32)
    heights = (heights - 1022) * (heights > 0)
    heights[across] = 64
    exponents = xp.astype(keys >> MANTISSA_BITS, xp.int32) & (LEVELS_PER_HEIGHT - 1)
    exponents *= (heights > 0) & (heights <= MANTISSA_BITS)
    levels: Array = heights * LEVELS_PER_HEIGHT + exponents
    return levels


def cuts_from(scores: Array, height: int) -> tuple[Array, Array]:
    """Where the cut before a score is at least `height` (1 or more) high, and the gaps there."""
    xp = ops(scores)
    cuts, found = [xp.empty(0, xp.intp)], [xp.empty(0, xp.int32)]
    for part in chunks(len(scores) - 1, pass_length(scores)):
        keys, sides = fold(widened(scores[part.start : part.stop + 1]))
        coarse = keys >> height - 1
        here = xp.flatnonzero((coarse[1:] != coarse[:-1]) | (sides[1:] != sides[:-1]))
        after = here + 1
        found.append(_gaps(keys.take(here), sides.take(here), keys.take(after), sides.take(after)))
        cuts.append(after + part.start)
    return xp.concatenate(cuts), xp.concatenate(found)
