"""Rows in bands of falling score, with the positives that each band holds."""

import math
from typing import Any, NamedTuple

import numpy as np

from streammetrics.counting.histogram.bins import Bins
from streammetrics.inputs import settings
from streammetrics.inputs.arrays import Array, distinct
from streammetrics.inputs.scores.logits import sigmoid
from streammetrics.results import text
from streammetrics.results.base import Frozen, fraction, ratio, read_only
from streammetrics.results.caching import cached_property
from streammetrics.results.rates import weighted_mean
from streammetrics.results.records import import_pandas

MAX_QUANTILES = 10_000
# A mean that binning leaves less sure than this share of its size is printed as a range.
_NOTICEABLE = 0.01


class _BandColumns(NamedTuple):
    top: Array
    threshold: Array
    rows: Array
    positives: Array
    mean_score: Array
    positive_rate: Array
    lift: Array
    recall: Array
    mean_score_low: Array
    mean_score_high: Array


class QuantileTable(Frozen):
    """Bands of rows from the highest scores down, from `ROCResult.quantiles`.

    Each column is an array with a value for each band. Rows with one score, or in one bin, are
    never parted, so bands may differ in size and be fewer than were asked for.

    Attributes:
        top: The share of all rows that is in this band or a higher one.
        threshold: The band's lowest score.
        rows: The band's rows, or their weight.
        positives: The band's positive rows, or their weight.
        mean_score: The band's mean score.
        positive_rate: The share of the band that is positive.
        lift: The band's positive rate over that of all rows.
        recall: The share of all positives that is in this band or a higher one.
        mean_score_low: A lower bound on the exact mean, whatever shared bins have hidden.
        mean_score_high: The matching upper bound.
        are_probabilities: Whether the means are of numbers from 0 to 1.

    Examples:
        >>> import streammetrics as sm
        >>> roc = sm.ROCAccumulator().update([0, 0, 1, 1], [0.1, 0.4, 0.6, 0.9]).compute()
        >>> roc.quantiles(2).lift.tolist()
        [2.0, 0.0]
    """

    top: Array
    threshold: Array
    rows: Array
    positives: Array
    mean_score: Array
    positive_rate: Array
    lift: Array
    recall: Array
    mean_score_low: Array
    mean_score_high: Array
    are_probabilities: bool

    def __init__(self, bins: Bins, edges: Array, scale: str | None) -> None:
        """Internal: `edges` counts, for each band, the bins in it and above it."""
        starts, weights = np.append(0, edges)[:-1], bins.tally.floats()
        weights = (weights[::2] + weights[1::2])[::-1]

        def totals(limb: Array) -> Array:
            positives = np.add.reduceat(limb[::-2], starts)
            rows = np.add.reduceat(limb[-2::-2], starts) + positives
            return np.concatenate([rows, positives, rows.cumsum(), positives.cumsum()])

        counts = bins.tally.apply(totals, 4 * len(edges)).values().reshape(4, -1)
        rows, positives, rows_so_far, positives_so_far = counts
        shares = weights / rows.repeat(edges - starts)
        with np.errstate(all="ignore"):
            ends = [sigmoid(x) if scale == "logit" else x for x in (bins.low, bins.high)]
            low, high = (np.add.reduceat(shares * x[::-1], starts) for x in ends)
            mean = np.where(low == high, low, low / 2 + high / 2)
        rate, all_rows, all_positives = positives / rows, rows_so_far[-1:], positives_so_far[-1:]
        columns = _BandColumns(
            top=rows_so_far / all_rows,
            threshold=bins.low[len(bins.low) - edges],
            rows=rows,
            positives=positives,
            mean_score=mean,
            positive_rate=rate,
            lift=ratio(rate, all_positives / all_rows),
            recall=ratio(positives_so_far, all_positives),
            mean_score_low=low,
            mean_score_high=high,
        )
        self._set(**{name: read_only(column) for name, column in columns._asdict().items()})
        self._set(are_probabilities=bool((ends[0][:1] >= 0).all() and (ends[1][-1:] <= 1).all()))

    def __len__(self) -> int:
        return len(self.rows)

    @cached_property
    def ece(self) -> float:
        """The mean gap between `mean_score` and `positive_rate`, by rows; NaN without rows.

        Raises:
            ValueError: The scores are not probabilities.
        """
        if not self.are_probabilities:
            raise ValueError(
                'calibration needs scores from 0 to 1; if these are logits, pass scale="logit"'
            )
        return weighted_mean(abs(self.mean_score - self.positive_rate), self.rows)

    def _columns(self) -> dict[str, Array]:
        return {name: getattr(self, name) for name in _BandColumns._fields}

    def records(self) -> list[dict[str, float]]:
        """Return a dict of plain numbers for each band."""
        rows = zip(*(column.tolist() for column in self._columns().values()), strict=True)
        return [dict(zip(_BandColumns._fields, row, strict=True)) for row in rows]

    def to_frame(self) -> Any:
        """Return `records()` as a pandas DataFrame. It raises ImportError without pandas."""
        return import_pandas().DataFrame(self._columns())

    def cells(self) -> list[list[str]]:
        """Internal: the printout's headings, and then each band's numbers as text."""
        headings = [name.replace("_", " ") for name in _BandColumns._fields[:-2]]
        return [headings, *map(_cells, self.records())]

    def __repr__(self) -> str:
        return text.grid(self.cells(), text_columns=0) if len(self) else "no rows"


def _cells(band: dict[str, float]) -> list[str]:
    mean, low, high = band["mean_score"], band["mean_score_low"], band["mean_score_high"]
    is_sure = low == high or high - low <= _NOTICEABLE * abs(mean) < math.inf
    digits = max(3 - math.floor(math.log10(high - low)), 0) if 0 < high - low < math.inf else 4
    return [
        f"{100 * band['top']:.4g}%",
        f"{band['threshold']:#.4g}",
        text.count(band["rows"]),
        text.count(band["positives"]),
        f"{mean:#.4g}" if is_sure else text.span(low, high, min(digits, 20)),
        f"{band['positive_rate']:#.4g}",
        f"{band['lift']:.2f}",
        f"{band['recall']:.4f}",
    ]


def checked_shares(bands: Any) -> Array:
    """The share of all rows down to the end of each band."""
    bands = bands.tolist() if hasattr(bands, "tolist") else bands
    if not isinstance(bands, list | tuple):
        count = settings.whole_number("bands", bands, 1, MAX_QUANTILES)
        return np.arange(1, count + 1) / count
    shares = {fraction("each share in bands", share) for share in bands[: MAX_QUANTILES + 1]}
    if len(bands) > MAX_QUANTILES:
        raise ValueError(f"bands takes up to {MAX_QUANTILES:,} shares, got {len(bands):,}")
    return np.array(sorted((shares | {1.0}) - {0.0}))


def band_edges(within: Array, bins: int) -> Array:
    """For each band, the bins in it and above it, from the most bins that fit within its share.

    A band that no bin fits into gets the bin that overflows it, so a large tie stands alone.
    """
    is_empty = within == np.append(0, within[:-1])
    edges = distinct(np.append(within + is_empty, bins))
    kept: Array = edges[(edges > 0) & (edges <= bins)]
    return kept
