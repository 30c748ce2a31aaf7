"""AUC and average precision of many histograms at once, with bounds that hold the exact values."""

from functools import partial

import numpy as np

from streammetrics.counting.histogram.bins import Bins
from streammetrics.counting.runs import blocks, lengths_of, offsets
from streammetrics.counting.threads import side_by_side
from streammetrics.inputs.arrays import Array
from streammetrics.parts.histograms import BINS_PER_REACH
from streammetrics.results.caching import cached_property
from streammetrics.results.roc.areas.hits import Hits
from streammetrics.results.roc.areas.segments import Segments

METRICS = ("auc", "average_precision")
# More than the rounding error of these sums, or of another library's.
ROUNDING = 1e-12
# A bin is crowded if it leaves more than this share of the pairs unordered.
CROWDED_SHARE = 1e-3
# So are the bins most to blame for bounds on average precision that are wider than this.
# Ordinary scores stay under it with 1,024 bins, even if only a handful of rows are positive.
WIDEST_PRECISION_BOUNDS = 0.1

# Neighbouring bins of evenly spread rows seldom differ in weight by more than this factor.
_USUAL_CONTRAST = 4
# A bin this many times heavier than the mean is a pile of scores, which `focus` can part.
_PILE_CONTRAST = 16
_BLOCK_BINS = 1 << 17


class Ranking:
    """The ranking metrics of some histograms, as arrays. No histogram affects another's value.

    Bounds have two rows, low and high. Temporaries are as long as the bins; see `blockwise`.
    """

    def __init__(self, bins: Bins) -> None:
        self._bins = bins

    @cached_property
    def support(self) -> Array:
        """The positive rows, or their weight."""
        tally, histograms = self._bins.tally, Segments(self._bins.starts)
        return tally.apply(lambda limb: histograms.sum(limb[1::2]), len(self._bins.rows)).values()

    @cached_property
    @np.errstate(all="ignore")
    def auc(self) -> Array:
        if (of_counts := self._auc_of_counts()) is not None:
            return of_counts
        hits = self._hits
        above = hits.scaled(hits.fp_before, hits.all_negatives)
        below = self._all_negatives - above - self._negatives / 2
        auc: Array = (hits.histograms.sum(self._positives * below) / self._pairs).clip(0, 1)
        return auc

    @cached_property
    @np.errstate(all="ignore")
    def auc_bounds(self) -> Array:
        if self._exact:
            return np.array([self.auc, self.auc])
        unknown = self._hits.histograms.sum(self._unordered_pairs) / self._pairs / 2
        return self._padded(self.auc - unknown, self.auc + unknown)

    @cached_property
    @np.errstate(all="ignore")
    def average_precision(self) -> Array:
        if self._exact:
            return self._mean(self._precision_if_tied)
        return self._mean_where_mixed(self._likely_precision())

    @cached_property
    @np.errstate(all="ignore")
    def average_precision_bounds(self) -> Array:
        value = self.average_precision
        if self._exact:
            return np.array([value, value])
        best = self._mean_where_mixed(self._best_precision())
        worst = self._mean_where_mixed(self._worst_precision())
        return self._padded(np.minimum(worst, value), np.maximum(best, value))

    @cached_property
    @np.errstate(all="ignore")
    def crowded_bins(self) -> Array:
        """The indices of the bins that leave the AUC or the average precision in doubt."""
        if self._exact or self._has_only_light_bins():
            return np.empty(0, np.intp)
        most = self._hits.histograms.spread(CROWDED_SHARE * self._pairs)
        is_crowded = (self._unordered_pairs > most) | self._blurs_precision()
        crowded: Array = self._hits.indices.compress(is_crowded)
        return crowded

    @property
    def crowded(self) -> Array:
        """How many crowded bins there are."""
        return lengths_of(self.crowded_bins.searchsorted(self._bins.starts))

    @property
    def crowded_ranges(self) -> Array:
        """The lowest and highest score of each crowded bin, in two rows."""
        return np.array([self._bins.low[self.crowded_bins], self._bins.high[self.crowded_bins]])

    @property
    def bins_needed(self) -> Array:
        """For each crowded bin, 0 if `focus` can part its scores, and else a `max_bins` to try."""
        hits, chosen = self._hits, self._hits.indices.searchsorted(self.crowded_bins)
        owners = self._bins.starts.searchsorted(self.crowded_bins, "right") - 1
        sizes = lengths_of(self._bins.starts)[owners]
        weights = (hits.positives + hits.negatives)[chosen]
        shares = weights / (hits.all_positives + hits.all_negatives)[owners]
        # With fewer bins than one reach takes, a focus keeps no cuts.
        is_pile = (shares * sizes > _PILE_CONTRAST) & (sizes >= BINS_PER_REACH)
        return np.where(is_pile, 0, 16 << np.frexp(sizes)[1].astype(np.int64))

    def _blurs_precision(self) -> Array:
        """Where the bounds are too wide, the hits that add at least half of what any one does."""
        histograms = self._hits.histograms
        unknown = np.where(self._hits.mixed, self._best_precision() - self._worst_precision(), 0)
        widths = self._positives * unknown
        wide = histograms.sum(widths) > WIDEST_PRECISION_BOUNDS * histograms.sum(self._positives)
        blurs: Array = histograms.spread(wide) & (
            2 * widths >= histograms.spread(histograms.max(widths))
        )
        return blurs

    def _has_only_light_bins(self) -> bool:
        """A quick way to rule out crowding, for whole counts."""
        bins = self._bins
        if bins.tally.limbs.keys() != {0}:
            return False
        counts, histograms = bins.tally.limbs[0], Segments(bins.starts)
        sizes = np.add(counts[::2], counts[1::2], dtype=np.int64)
        rows, positives = (histograms.sum(x).astype(np.float64) for x in (sizes, counts[1::2]))
        heaviest = histograms.max(sizes)
        if (np.square(heaviest / 2) > CROWDED_SHARE * positives * (rows - positives)).any():
            return False
        # Within a bin, precision moves by no more than the bin's share of the rows from it up.
        # Those shares add up to no more than a harmonic sum does.
        if (heaviest * (1 + np.log1p(rows)) <= WIDEST_PRECISION_BOUNDS * positives).all():
            return True
        below = offsets(sizes)
        widths = sizes / (histograms.spread(below[bins.starts[1:]]) - below[:-1])
        widths *= counts[1::2] * (bins.low != bins.high)
        return bool((histograms.sum(widths) <= WIDEST_PRECISION_BOUNDS * positives).all())

    def _auc_of_counts(self) -> Array | None:
        """A quicker AUC, in four passes over the bins; None unless whole counts keep it exact."""
        if self._bins.tally.limbs.keys() != {0}:
            return None
        counts, histograms = self._bins.tally.limbs[0], Segments(self._bins.starts)
        below = offsets(counts[::2])
        edges, positives = below.take(histograms.starts), histograms.sum(counts[1::2])
        pairs = np.multiply(positives, lengths_of(edges), dtype=np.float64)
        if pairs.max(initial=0) >= 2**52:
            return None
        # Twice the pairs won, at first also against the negatives of earlier histograms. Taking
        # those away undoes any overflow.
        wins = below[:-1] + below[1:]
        wins *= counts[1::2]
        auc: Array = (histograms.sum(wins) - 2 * edges[:-1] * positives) / (2 * pairs)
        return auc

    @cached_property
    def _exact(self) -> bool:
        return self._bins.exact

    @cached_property
    def _hits(self) -> Hits:
        return Hits(self._bins)

    # The next five are scaled, so only their ratios have meaning.

    @cached_property
    def _positives(self) -> Array:
        return self._hits.scaled(self._hits.positives, self._hits.all_positives)

    @cached_property
    def _negatives(self) -> Array:
        return self._hits.scaled(self._hits.negatives, self._hits.all_negatives)

    @cached_property
    def _all_negatives(self) -> Array:
        hits = self._hits
        return hits.scaled(hits.histograms.spread(hits.all_negatives), hits.all_negatives)

    @cached_property
    def _pairs(self) -> Array:
        # Summed as the pairs won are, so that a perfect ranking scores exactly 1.
        return self._hits.histograms.sum(self._positives * self._all_negatives)

    @cached_property
    def _unordered_pairs(self) -> Array:
        pairs: Array = self._positives * self._negatives * self._hits.mixed
        return pairs

    @cached_property
    def _precision_if_tied(self) -> Array:
        hits = self._hits
        precision: Array = hits.tp / (hits.tp + (hits.fp_before + hits.negatives))
        return precision

    def _likely_precision(self) -> Array:
        hits = self._hits
        whole = hits.tp + (hits.fp_before + hits.negatives)
        spread, all_rows = hits.histograms.spread, hits.all_positives + hits.all_negatives
        return likely_precision(
            self._precision_if_tied,
            hits.positives / whole,
            hits.negatives / whole,
            hits.fp_before / whole,
            one_row=spread(all_rows) / whole / spread(self._bins.rows.astype(np.float64)),
            contrast=hits.lighter_neighbour / (hits.positives + hits.negatives),
        )

    def _best_precision(self) -> Array:
        """If a bin's positives tie ahead of its negatives."""
        precision: Array = self._hits.tp / (self._hits.tp + self._hits.fp_before)
        return precision

    def _worst_precision(self) -> Array:
        """If a bin's positives follow its negatives one by one: precision's integral over them."""
        hits = self._hits
        tp_before, fp = hits.tp - hits.positives, hits.fp_before + hits.negatives
        growth = hits.positives / (tp_before + fp)
        worst = 1 - fp / (tp_before + fp) * (np.log1p(growth) / growth)
        at_extremes = np.where(fp > 0, tp_before / (hits.tp + fp), 1)
        return np.where(np.isfinite(worst), worst, at_extremes)

    def _mean_where_mixed(self, precision: Array) -> Array:
        return self._mean(np.where(self._hits.mixed, precision, self._precision_if_tied))

    def _mean(self, precision: Array) -> Array:
        total = self._hits.histograms.sum
        mean: Array = total(self._positives * precision) / total(self._positives)
        return mean

    def _padded(self, low: Array, high: Array) -> Array:
        """Bounds with room for rounding, except in a histogram that is exact."""
        bins = self._bins
        room = ROUNDING * Segments(bins.starts).max(bins.low != bins.high)
        return np.array([low - room, high + room]).clip(0, 1)


def likely_precision(
    tp: Array, positives: Array, negatives: Array, fp_before: Array, one_row: Array, contrast: Array
) -> Array:
    """An estimate of the precision at the positives of a bin that holds several scores.

    In random order, half of the bin's other rows come before each positive.
    But weight far beyond a neighbour's is most likely a tie or one heavy row: it comes at once.
    `contrast` is the lighter neighbour's weight over the bin's own. The rest are shares of the
    rows from this bin up, because a part of a tiny weight would underflow.
    """
    share_after = np.minimum(_USUAL_CONTRAST * contrast, 1) / 2
    tp = tp - share_after * np.maximum(positives - one_row, 0)
    precision: Array = tp / (tp + (fp_before + (1 - share_after) * negatives))
    return precision


def blockwise(bins: Bins, name: str) -> Array:
    """An attribute of `Ranking`, from a few histograms at a time so that temporaries stay small."""
    spans = list(blocks(bins.starts, _BLOCK_BINS)) or [(0, 0)]
    tasks = (partial(_of_block, bins, span, name) for span in spans)
    return np.concatenate(list(side_by_side(tasks, len(bins.low) * (len(spans) > 1))), axis=-1)


def _of_block(bins: Bins, span: tuple[int, int], name: str) -> Array:
    values: Array = getattr(Ranking(bins.between(*span)), name)
    return values


def crowded_counts(bins: Bins) -> Array:
    """How many crowded bins each histogram has."""
    return np.zeros(len(bins.rows), np.int64) if bins.exact else blockwise(bins, "crowded")


def require_finite(bins: Bins) -> None:
    """Raise unless float64 holds the total of each histogram. Their sum may be larger."""
    try:
        bins.tally.require_finite()
    except ValueError:
        bins.tally.apply(Segments(2 * bins.starts).sum, len(bins.rows)).floats()
