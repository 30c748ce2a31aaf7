"""The result of a ROCAccumulator."""

import math
import re
from collections.abc import Callable, Sequence
from typing import Any

import numpy as np

from streammetrics.counting.histogram.bins import Bins
from streammetrics.inputs import settings
from streammetrics.inputs.arrays import Array
from streammetrics.inputs.scores.checks import SCALES
from streammetrics.results import crowding, text
from streammetrics.results.base import Reader, Result, fraction
from streammetrics.results.caching import cached_property
from streammetrics.results.crowding import Bounds, Remedy
from streammetrics.results.intervals import Weighting, delong
from streammetrics.results.records import Reading
from streammetrics.results.roc.areas import ranking
from streammetrics.results.roc.areas.curve import Curve
from streammetrics.results.roc.areas.segments import Segments
from streammetrics.results.roc.operating.merit import PointMetric
from streammetrics.results.roc.operating.points import OperatingPoint
from streammetrics.results.roc.operating.thresholds import Thresholds
from streammetrics.results.roc.quantiles import QuantileTable, band_edges, checked_shares

ESTIMATE_FIELDS = ("auc", "auc_bounds", "average_precision", "average_precision_bounds")


class ROCResult(Result):
    """The result of a `ROCAccumulator`, or of one class of a `ClassROCResult`.

    Each threshold that it gives is exact when it is applied to the rows as `score >= threshold`.

    Attributes:
        exact: Whether every distinct score has its own bin. If not, each metric has bounds.

    Examples:
        >>> import streammetrics as sm
        >>> result = sm.ROCAccumulator().update([0, 0, 1, 1], [0.1, 0.4, 0.35, 0.8]).compute()
        >>> result.auc, result.exact
        (0.75, True)
        >>> result.best_threshold("f1").threshold, result.at(max_fpr=0).recall
        (0.35, 0.5)
    """

    exact: bool  # whether every distinct score has its own bin
    _bins: Bins
    _ranking: ranking.Ranking

    def __init__(self, bins: Bins, dependence: Weighting | None = None) -> None:
        """Internal: from the bins of `Histograms.to_bins`. Results come from `compute`."""
        bins.tally.require_finite()
        self._set(n=bins.n, exact=bins.exact, _bins=bins, _ranking=ranking.Ranking(bins))
        self._set(_dependence=dependence)

    @cached_property
    def _thresholds(self) -> Thresholds:
        return Thresholds(self._bins, self._ranking, self._weighting())

    @cached_property
    def _curve(self) -> Curve:
        return Curve(*map(self._thresholds.rate, ("fpr", "recall", "fnr")))

    @property
    def auc(self) -> float:
        """The chance that a positive row outscores a negative one; NaN without both."""
        return float(self._ranking.auc[0])

    @property
    def auc_bounds(self) -> Bounds:
        """The exact AUC of the rows lies in this range, whatever binning has hidden."""
        low, high = self._ranking.auc_bounds[:, 0].tolist()
        return low, high

    @property
    def average_precision(self) -> float:
        """The mean precision at each positive row, as in scikit-learn; NaN without positives."""
        return float(self._ranking.average_precision[0])

    @property
    def average_precision_bounds(self) -> Bounds:
        """The exact average precision lies in this range, whatever binning has hidden."""
        low, high = self._ranking.average_precision_bounds[:, 0].tolist()
        return low, high

    @property
    def support(self) -> float:
        """The positive rows, or their weight."""
        support: float = self._ranking.support.item()
        return support

    @cached_property
    def crowded(self) -> tuple[float, ...]:
        """A score in each bin that leaves the AUC or the average precision in doubt."""
        return () if self.exact else crowding.focus_scores(self._ranking.crowded_ranges)

    def remedy(self) -> Remedy:
        if not self.crowded:
            return Remedy()
        return Remedy.of(self._ranking.crowded_ranges, self._ranking.bins_needed, self._bins.focus)

    def auc_interval(
        self, confidence: float = 0.95, *, weights: str | None = None
    ) -> tuple[float, float]:
        """Return DeLong's interval for the population's AUC, widened by `auc_bounds`.

        Args:
            confidence: How often the interval should hold the true value.
            weights: "counts", if the rows have weights and each is a number of rows.

        Raises:
            NoIntervalError: The rows have other weights, and so need a `Jackknife`.
        """
        self._weighting().require_counts(weights)
        negatives, positives = self._bins.tally.floats().reshape(-1, 2)[::-1].T
        return delong(negatives, positives, self.auc, self.auc_bounds, confidence)

    def _weighting(self) -> Weighting:
        return self._dependence or Weighting.of(self._bins.tally, self.n)

    def roc_curve(self) -> tuple[Array, Array, Array]:
        """Return `fpr, tpr, thresholds`, by falling threshold."""
        points = self._thresholds
        return points.rate("fpr"), points.rate("recall"), points.values.copy()

    def pr_curve(self) -> tuple[Array, Array, Array]:
        """Return `precision, recall, thresholds`, by rising threshold, as scikit-learn does.

        The curve ends at precision 1 and recall 0, which has no threshold.
        """
        points = self._thresholds
        precision = points.rate("precision")
        precision[0] = 1
        return precision[::-1], points.rate("recall")[::-1], points.values[:0:-1].copy()

    def det_curve(self) -> tuple[Array, Array, Array]:
        """Return `fpr, fnr, thresholds`, by rising threshold, over the range where both change."""
        points = self._thresholds
        first = np.flatnonzero(points.outcomes.fp == 0)[-1]
        last = np.flatnonzero(points.outcomes.fn == 0)[0]
        span = np.arange(last, first - 1, -1)
        return points.rate("fpr")[span], points.rate("fnr")[span], points.values[span]

    def unknown_regions(self, x: str = "fpr", y: str = "recall") -> list[tuple[Array, Array]]:
        """Return a polygon for each crowded bin, through which the exact curve passes.

        Args:
            x: The rate on the first axis.
            y: The rate on the second axis.
        """
        return self._thresholds.crowded_outlines(x, y) if self.crowded else []

    def partial_auc(self, max_fpr: float) -> float:
        """Return the area under the start of the curve, scaled so that chance is 0.5 (McClish).

        Args:
            max_fpr: The false positive rate at which the area ends.

        Raises:
            ValueError: `max_fpr` is not above 0 and at most 1.
        """
        if not fraction("max_fpr", max_fpr):
            raise ValueError("max_fpr must be above 0")
        if max_fpr == 1 or math.isnan(self.auc):
            return self.auc
        return self._curve.partial_auc(max_fpr)

    def partial_auc_bounds(self, max_fpr: float) -> Bounds:
        """Return the range that holds the exact `partial_auc(max_fpr)`."""
        value = self.partial_auc(max_fpr)
        if max_fpr == 1:
            return self.auc_bounds
        return self._range_of(value, lambda curve: curve.partial_auc(max_fpr))

    @cached_property
    def ks(self) -> float:
        """The Kolmogorov-Smirnov statistic: the widest gap between the two score distributions."""
        return self._curve.ks()

    @cached_property
    def ks_bounds(self) -> Bounds:
        """The exact `ks` lies in this range, whatever binning has hidden."""
        # Both extreme curves pass through the known points, so `ks` itself is the lower bound.
        return self._range_of(self.ks, Curve.ks)

    @cached_property
    def eer(self) -> float:
        """The equal error rate: where fpr meets fnr, on the straight line between two points."""
        return math.nan if math.isnan(self.auc) else self._curve.eer()

    @cached_property
    def eer_bounds(self) -> Bounds:
        """The exact `eer` lies in this range, whatever binning has hidden."""
        return self._range_of(self.eer, Curve.eer)

    def _range_of(self, value: float, measure: Callable[[Curve], float]) -> Bounds:
        """From the value and those of the lowest and highest curve that the bins allow."""
        if self.exact or math.isnan(value):
            return value, value
        values = [value, *map(measure, self._curve.extremes(self._thresholds.mixed()))]
        return max(min(values) - ranking.ROUNDING, 0.0), min(max(values) + ranking.ROUNDING, 1.0)

    def best_threshold(
        self,
        metric: PointMetric | None = None,
        *,
        higher_is_better: bool | None = None,
        fp_cost: float | None = None,
        fn_cost: float | None = None,
    ) -> OperatingPoint:
        """Return the point with the best metric or lowest cost; on a tie, the highest threshold.

        Args:
            metric: A metric of a point, such as "f1" (the default), "mcc" or "youden", or a
                function of a point. Points at which it is NaN are passed over.
            higher_is_better: Needed only if the direction is not known. A function shows its
                direction by its values for a perfect classifier and for one that is always wrong.
            fp_cost: The cost of a false positive. The two costs take the place of a metric.
            fn_cost: The cost of a false negative.

        Raises:
            ValueError: The rows lack positives or negatives, or the direction is not known.
        """
        if fp_cost is None and fn_cost is None:
            return self._thresholds.best("f1" if metric is None else metric, higher_is_better)
        if metric is not None or higher_is_better is not None or fp_cost is None or fn_cost is None:
            raise ValueError("pass either a metric, or both fp_cost and fn_cost")
        return self._thresholds.cheapest(fp_cost, fn_cost)

    def at(
        self,
        *,
        threshold: float | None = None,
        top: float | None = None,
        max_fpr: float | None = None,
        min_recall: float | None = None,
        min_precision: float | None = None,
    ) -> OperatingPoint:
        """Return the point at a threshold, at a share of the rows, or the best one within limits.

        The three limits may be combined.

        Args:
            threshold: A score. If it lies inside a shared bin, the point is that of the bin's
                nearer end, and its `threshold` says which was used.
            top: A share of the rows, or of their weight. The point selects as many of the highest
                scores as fit in it, and never parts a tie.
            max_fpr: A limit, within which the point has the highest recall.
            min_recall: A limit, within which the point has the fewest false positives.
            min_precision: A limit, within which the point has the highest recall.

        Raises:
            ValueError: No threshold meets the request.
        """
        limits = max_fpr, min_recall, min_precision
        if (threshold is not None) + (top is not None) + any(x is not None for x in limits) > 1:
            raise ValueError("pass only one of threshold, top, and limits such as max_fpr")
        if threshold is not None:
            return self._thresholds.at_threshold(settings.threshold(threshold))
        if top is not None:
            return self._thresholds.top(fraction("top", top))
        return self._thresholds.within(*limits)

    def quantiles(
        self, bands: int | Sequence[float] = 10, *, scale: str | None = None
    ) -> QuantileTable:
        """Return the rows, positives, mean score and lift in bands, from the highest scores down.

        Args:
            bands: How many bands of equal size, or the shares of the rows at which they end, as in
                `[0.001, 0.01, 0.1]`. A last band holds the rest.
            scale: "logit" averages the sigmoid of the scores. Thresholds stay in the scores' unit.

        Raises:
            ValueError: `bands` or `scale` is invalid.
        """
        if scale is not None:
            settings.choice("scale", scale, SCALES)
        within = self._thresholds.within_share(checked_shares(bands))
        return QuantileTable(self._bins, band_edges(within, len(self._bins.low)), scale)

    def headline(self) -> dict[str, float]:
        return {"auc": self.auc, "average_precision": self.average_precision}

    def bounds(self) -> dict[str, Bounds]:
        """Return the range of each metric in `scalars()`, while there are crowded bins."""
        if not self.crowded:
            return {}
        return {"auc": self.auc_bounds, "average_precision": self.average_precision_bounds}

    def scalars(self) -> dict[str, float]:
        return crowding.with_bounds({"n": float(self.n), **self.headline()}, self.bounds())

    def _reader(self, name: str) -> Reader | None:
        if name not in ("ks", "eer"):
            return super()._reader(name)

        def read(result: ROCResult) -> Reading:  # far cheaper than all the fields
            bounds = getattr(result, f"{name}_bounds") if result.crowded else ()
            return Reading(getattr(result, name), *bounds)

        return Reader(name, read)

    def _fields(self) -> dict[str, Any]:
        from_curve = ("ks", "ks_bounds", "eer", "eer_bounds")
        names = ("n", "support", "exact", "crowded", *ESTIMATE_FIELDS, *from_curve)
        return {name: getattr(self, name) for name in names}

    def __str__(self) -> str:
        lines = [["rows", f"{self.n:,}", ""]]
        for name, value in self.headline().items():
            note = "exact" if self.exact else bounds_text(*getattr(self, f"{name}_bounds"))
            lines.append([name, f"{value:.6f}", "undefined" if math.isnan(value) else note])
        return text.grid(lines, text_columns=3) + crowding.footnote(self.remedy())

    def __repr__(self) -> str:
        return f"ROCResult(n={self.n}, {crowding.figures(self.headline(), self.bounds())})"


def roc_column(bins: Bins, metric: str) -> Array | None:
    """A scalar, `support` or the count of `crowded` bins for each histogram; else None.

    An end of a range, such as `auc_low`, is NaN for a histogram that is not crowded. The path to
    it, such as `auc_bounds.0`, has a value for every histogram.
    """
    ranking.require_finite(bins)
    if metric in (*ranking.METRICS, "support"):
        return ranking.blockwise(bins, metric)
    if metric == "crowded":
        return ranking.crowded_counts(bins)
    if found := re.fullmatch(r"(tp|fp|fn|tn) from (\S+)", metric):
        return _outcome_column(bins, found[1], float(found[2]))
    name, _, end = metric.partition("_bounds.")
    if name in ranking.METRICS and end in ("0", "1"):
        bounds: Array = ranking.blockwise(bins, f"{name}_bounds")[int(end)]
        return bounds
    name, _, end = metric.rpartition("_")
    if name not in ranking.METRICS or end not in crowding.ENDS:
        return None
    ends = np.full(len(bins.rows), np.nan)
    if len(crowded := ranking.crowded_counts(bins).nonzero()[0]):
        bounds = ranking.blockwise(bins.take(crowded), f"{name}_bounds")
        ends[crowded] = bounds[crowding.ENDS.index(end)]
    return ends


def outcome_from(outcome: str, threshold: float) -> str:
    """The name of the column of an outcome, such as "tp", at a threshold."""
    return f"{outcome} from {float(threshold)!r}"


def _outcome_column(bins: Bins, outcome: str, threshold: float) -> Array:
    """NaN for a histogram in which the threshold lies inside a bin."""
    histograms, reaches = Segments(bins.starts), bins.low >= threshold
    chosen, truth = reaches == (outcome in ("tp", "fp")), int(outcome in ("tp", "fn"))
    totals = bins.tally.apply(lambda limb: histograms.sum(limb[truth::2] * chosen), len(bins.rows))
    is_inside = histograms.sum(~reaches & (bins.high >= threshold)) > 0
    return np.where(is_inside, np.nan, totals.floats())


def bounds_text(low: float, high: float) -> str:
    return f"between {text.span(low, high, 6, 'and')}"
