"""The result of a ROCAccumulator."""

import math
from functools import cached_property
from typing import Any

import numpy as np

from streammetrics.counting.bins import Bins
from streammetrics.inputs.arrays import Array
from streammetrics.results import ranking, text
from streammetrics.results.base import Result, fraction, ratio
from streammetrics.results.intervals import delong
from streammetrics.results.thresholds import OperatingPoint, Thresholds


class ROCResult(Result):
    """Ranking metrics. Each threshold, applied to the rows as `score >= threshold`, is exact."""

    exact: bool  # whether every distinct score has its own bin
    _bins: Bins

    def __init__(self, bins: Bins) -> None:
        bins.tally.require_finite()
        self._set(n=bins.n, exact=bins.exact, _bins=bins)

    @cached_property
    def _hits(self) -> ranking.Hits:
        return ranking.Hits.of(self._bins)

    @cached_property
    def _auc(self) -> ranking.Estimate:
        return ranking.auc(self._hits)

    @cached_property
    def _average_precision(self) -> ranking.Estimate:
        return ranking.average_precision(self._hits, self.n)

    @cached_property
    def _thresholds(self) -> Thresholds:
        return Thresholds(self._bins)

    @property
    def auc(self) -> float:
        """The chance that a positive row outscores a negative one; NaN without both."""
        return self._auc.value

    @property
    def auc_bounds(self) -> tuple[float, float]:
        """The exact AUC of the rows lies in this range, whatever binning has hidden."""
        return self._auc[1:]

    @property
    def average_precision(self) -> float:
        """The mean precision at each positive row, as in scikit-learn; NaN without positives."""
        return self._average_precision.value

    @property
    def average_precision_bounds(self) -> tuple[float, float]:
        return self._average_precision[1:]

    @cached_property
    def support(self) -> float:
        """The positive rows, or their weight."""
        positives = self._bins.tally.apply(lambda limb: limb[1::2].sum(keepdims=True), 1)
        support: float = positives.values().item()
        return support

    def auc_interval(self, confidence: float = 0.95) -> tuple[float, float]:
        """DeLong's confidence interval for the AUC of the population that the rows came from."""
        negatives, positives = self._bins.tally.floats().reshape(-1, 2)[::-1].T
        return delong(negatives, positives, self.auc, confidence, self._bins.tally.fractional)

    def roc_curve(self) -> tuple[Array, Array, Array]:
        """`fpr, tpr, thresholds`, by falling threshold."""
        points = self._thresholds
        return points.rate("fpr"), points.rate("recall"), points.values.copy()

    def pr_curve(self) -> tuple[Array, Array, Array]:
        """`precision, recall, thresholds`, by rising threshold, ending at precision 1, recall 0."""
        points = self._thresholds
        precision = points.rate("precision")
        precision[0] = 1
        return precision[::-1], points.rate("recall")[::-1], points.values[:0:-1].copy()

    def det_curve(self) -> tuple[Array, Array, Array]:
        """`fpr, fnr, thresholds`, by rising threshold, over the range in which both change."""
        points = self._thresholds
        first = np.flatnonzero(points.outcomes.fp == 0)[-1]
        last = np.flatnonzero(points.outcomes.fn == 0)[0]
        span = np.arange(last, first - 1, -1)
        return points.rate("fpr")[span], points.rate("fnr")[span], points.values[span]

    def partial_auc(self, max_fpr: float) -> float:
        """The area up to `max_fpr`, scaled so that chance is 0.5 and perfect is 1 (McClish)."""
        if not fraction("max_fpr", max_fpr):
            raise ValueError("max_fpr must be above 0")
        if max_fpr == 1 or math.isnan(self.auc):
            return self.auc
        fpr, tpr, _ = self.roc_curve()
        stop = fpr.searchsorted(max_fpr, "right")
        last = np.interp(max_fpr, fpr[stop - 1 : stop + 1], tpr[stop - 1 : stop + 1])
        mean_tpr = np.trapezoid(np.append(tpr[:stop], last), np.append(fpr[:stop] / max_fpr, 1))
        return float(0.5 * (1 + (mean_tpr - max_fpr / 2) / (1 - max_fpr / 2)))

    @property
    def ks(self) -> float:
        """The Kolmogorov-Smirnov statistic: the widest gap between the two score distributions."""
        return float(abs(self._thresholds.rate("informedness")).max())

    @property
    def eer(self) -> float:
        """The equal error rate: where fpr meets fnr, on the straight line between two points."""
        if math.isnan(self.auc):
            return math.nan
        fpr = self._thresholds.rate("fpr")
        excess = fpr - self._thresholds.rate("fnr")
        after = int((excess >= 0).argmax())
        share = ratio(excess[after], excess[after] - excess[after - 1])
        return float(fpr[after] - share * (fpr[after] - fpr[after - 1]))

    def best_threshold(
        self,
        metric: str | None = None,
        *,
        fp_cost: float | None = None,
        fn_cost: float | None = None,
    ) -> OperatingPoint:
        """The point with the highest "f1" (the default) or "youden", or the lowest total cost.

        Of equally good points, the one with the highest threshold.
        """
        if fp_cost is None and fn_cost is None:
            return self._thresholds.best("f1" if metric is None else metric)
        if metric is not None or fp_cost is None or fn_cost is None:
            raise ValueError("pass either a metric, or both fp_cost and fn_cost")
        return self._thresholds.cheapest(fp_cost, fn_cost)

    def at(
        self,
        *,
        max_fpr: float | None = None,
        min_recall: float | None = None,
        min_precision: float | None = None,
    ) -> OperatingPoint:
        """The best point within the limits. ValueError if no threshold meets them.

        With `min_recall` that is the point with the fewest false positives; otherwise it is the
        one with the highest recall.
        """
        return self._thresholds.within(max_fpr, min_recall, min_precision)

    def headline(self) -> dict[str, float]:
        return {"auc": self.auc, "average_precision": self.average_precision}

    def scalars(self) -> dict[str, float]:
        return {"n": float(self.n), **self.headline()}

    def _fields(self) -> dict[str, Any]:
        names = ("n", "support", "exact", *ESTIMATE_FIELDS, "ks", "eer")
        return {name: getattr(self, name) for name in names}

    def __str__(self) -> str:
        lines = [["rows", f"{self.n:,}", ""]]
        for name, (value, low, high) in (
            ("auc", self._auc),
            ("average_precision", self._average_precision),
        ):
            note = "exact" if self.exact else bounds_text(low, high)
            lines.append([name, f"{value:.6f}", "undefined" if math.isnan(value) else note])
        return text.grid(lines, text_columns=3)


ESTIMATE_FIELDS = ("auc", "auc_bounds", "average_precision", "average_precision_bounds")


def bounds_text(low: float, high: float) -> str:
    """Rounded outward, so that the printed range still holds the exact value."""
    return f"between {np.floor(low * 1e6) / 1e6:.6f} and {np.ceil(high * 1e6) / 1e6:.6f}"
