"""The bins that hold positives, with the totals that ranking metrics need at each."""

from collections.abc import Callable

import numpy as np

from streammetrics.counting.histogram.bins import Bins
from streammetrics.counting.runs import offsets
from streammetrics.counting.tally import LIMB_BITS
from streammetrics.inputs.arrays import Array
from streammetrics.results.caching import cached_property
from streammetrics.results.roc.areas.segments import Segments

_UNSCALED_PLACES = range(-4, 5)  # products of such totals stay far inside float64's range


class Hits:
    """The bins with positives, which alone add to AUC and average precision, by rising score.

    Running totals are taken on the tally's integer limbs, where one histogram's can be parted
    from the next without a rounding. Arrays have a value for each hit, unless named `all_*`:
    those have one for each histogram.
    """

    def __init__(self, bins: Bins) -> None:
        self._bins = bins
        self._limbs = sorted(bins.tally.limbs.items()) or [(0, np.zeros(bins.tally.size, np.int64))]
        has_positives = self._limbs[0][1][1::2] != 0
        for _, limb in self._limbs[1:]:
            has_positives |= limb[1::2] != 0
        self.indices = has_positives.nonzero()[0]
        self.histograms = Segments(self.indices.searchsorted(bins.starts))

    @cached_property
    def mixed(self) -> Array:
        """Which hold several scores, the only place where the order of rows is unknown."""
        mixed: Array = (self._bins.low != self._bins.high).take(self.indices)
        return mixed

    @cached_property
    def positives(self) -> Array:
        return self._floats(lambda limb: limb[1::2][self.indices])

    @cached_property
    def negatives(self) -> Array:
        return self._floats(lambda limb: limb[::2][self.indices])

    @cached_property
    def all_positives(self) -> Array:
        return self.histograms.sum(self.positives)

    @cached_property
    def all_negatives(self) -> Array:
        return self._floats(lambda limb: Segments(self._bins.starts).sum(limb[::2]))

    @cached_property
    def tp(self) -> Array:
        """The positives of this bin and all higher ones."""

        def from_here_up(limb: Array) -> Array:
            below = offsets(limb[1::2][self.indices])
            totals: Array = self.histograms.spread(below[self.histograms.starts[1:]]) - below[:-1]
            return totals

        return self._floats(from_here_up)

    @cached_property
    def fp_before(self) -> Array:
        """The negatives of all higher bins."""

        def above(limb: Array) -> Array:
            below = offsets(limb[::2])
            ends = self.histograms.spread(below[self._bins.starts[1:]])
            totals: Array = ends - below[1:].take(self.indices)
            return totals

        return self._floats(above)

    @cached_property
    def lighter_neighbour(self) -> Array:
        """The weight of the lighter adjacent bin; infinite if the histogram has no other bin."""
        weights = self._floats(lambda limb: np.add(limb[::2], limb[1::2], dtype=np.int64))
        lower, higher = np.append(np.inf, weights), np.append(weights, np.inf)
        lower[self._bins.starts] = higher[self._bins.starts] = np.inf
        lighter: Array = np.minimum(lower[:-1], higher[1:]).take(self.indices)
        return lighter

    def scaled(self, totals: Array, wholes: Array) -> Array:
        """Totals times the power of two that brings their histogram's whole near 1, if need be.

        Their products then stay in range, and ratios of products do not change by a bit.
        """
        if self._limbs[0][0] in _UNSCALED_PLACES and self._limbs[-1][0] in _UNSCALED_PLACES:
            return totals
        scaled: Array = np.ldexp(totals, self.histograms.spread(-np.frexp(wholes)[1]))
        return scaled

    def _floats(self, linear: Callable[[Array], Array]) -> Array:
        """Sums of cells, to within a few roundings, which is far cheaper than `Tally.floats`."""
        totals = None
        for place, limb in self._limbs:
            part = linear(limb).astype(np.float64)
            if place:
                np.ldexp(part, LIMB_BITS * place, out=part)
            totals = part if totals is None else np.add(totals, part, out=part)
        assert totals is not None
        return totals
