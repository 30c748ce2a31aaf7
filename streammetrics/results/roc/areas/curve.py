"""Numbers that are read off a ROC curve."""

from typing import NamedTuple

import numpy as np

from streammetrics.inputs.arrays import Array
from streammetrics.results.base import ratio


class Curve(NamedTuple):
    """Points by falling threshold, joined by straight lines."""

    fpr: Array
    tpr: Array
    fnr: Array  # 1 - tpr would lose the digits of a tiny rate

    def partial_auc(self, max_fpr: float) -> float:
        """For `max_fpr` under 1, with McClish's scaling."""
        fpr, tpr = self.fpr, self.tpr
        stop = fpr.searchsorted(max_fpr, "right")
        last = np.interp(max_fpr, fpr[stop - 1 : stop + 1], tpr[stop - 1 : stop + 1])
        mean_tpr = np.trapezoid(np.append(tpr[:stop], last), np.append(fpr[:stop] / max_fpr, 1))
        return float(0.5 * (1 + (mean_tpr - max_fpr / 2) / (1 - max_fpr / 2)))

    def ks(self) -> float:
        return float(abs(self.tpr - self.fpr).max())

    def eer(self) -> float:
        fpr, excess = self.fpr, self.fpr - self.fnr
        after = int((excess >= 0).argmax())
        share = ratio(excess[after], excess[after] - excess[after - 1])
        return float(fpr[after] - share * (fpr[after] - fpr[after - 1]))

    def extremes(self, unordered: Array) -> tuple["Curve", "Curve"]:
        """The lowest and highest curve, if the steps to these points may take any course.

        The lowest takes each such step's negatives first, and the highest its positives.
        """

        def via(x: Array, y: Array) -> Curve:
            corners = self.fpr[x], self.tpr[y], self.fnr[y]
            pairs = zip(self, corners, strict=True)
            return Curve(*(np.insert(rates, unordered, corner) for rates, corner in pairs))

        return via(unordered, unordered - 1), via(unordered - 1, unordered)
