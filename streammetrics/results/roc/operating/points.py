"""An operating point: a threshold, with the counts and metrics of applying it."""

from typing import Any

import numpy as np

from streammetrics.results.confusion import formulas
from streammetrics.results.rates import RATES, ClassRates, Outcomes, Proportion, Rate, Rates


def _shares(c: Outcomes) -> Outcomes:
    """The outcomes as shares of their total, so that their products cannot overflow."""
    total = c.tp + c.fp + c.fn + c.tn
    return Outcomes(*(totals / total for totals in c))


def _mcc(c: Outcomes) -> Any:
    return formulas.mcc(_shares(c), np.asarray)  # two classes have equal terms, so one will do


def _kappa(c: Outcomes) -> Any:
    shares = np.array(_shares(c))
    both_classes = Outcomes(*np.stack([shares, shares[::-1]], 1))
    return formulas.kappa(both_classes, lambda terms: terms.sum(0))


def _balanced_accuracy(c: Outcomes) -> Any:
    """The mean recall of the outcomes that occur."""
    recalls = Rates.recall.of(c), Rates.specificity.of(c)
    return (np.fmin(*recalls) + np.fmax(*recalls)) / 2


class OperatingPoint(ClassRates):
    """A threshold, with the counts and rates of predicting positive at or above it.

    It comes from `ROCResult.at` or `ROCResult.best_threshold`. Its figures are exactly those of
    `ConfusionAccumulator(threshold=point.threshold)`, also after binning.

    Attributes:
        threshold: The lowest score that is predicted as positive.
        tp: The positive rows at or above it, or their weight.
        fp: The negative rows at or above it.
        fn: The positive rows below it.
        tn: The negative rows below it.
        crowded: A score in each crowded bin that may hide a threshold which serves better.

    Examples:
        >>> import streammetrics as sm
        >>> roc = sm.ROCAccumulator().update([0, 1, 0, 1], [0.1, 0.4, 0.6, 0.9]).compute()
        >>> point = roc.at(top=0.25)
        >>> point.threshold, point.precision, point.recall, point.lift
        (0.9, 1.0, 0.5, 2.0)
    """

    threshold: float
    crowded: tuple[float, ...] = ()
    _asked: float | None = None  # the threshold asked for, if it lay in a shared bin and was moved

    accuracy = Proportion(lambda c: (c.tp + c.tn, c.fp + c.fn), "The share of right predictions.")
    balanced_accuracy: Rate = Rate(_balanced_accuracy, "The mean of recall and specificity.")
    mcc: Rate = Rate(_mcc, "The Matthews correlation.")
    kappa: Rate = Rate(_kappa, "Cohen's kappa.")

    def fields(self) -> dict[str, Any]:
        overall = {name: getattr(self, name) for name in POINT_RATES if name not in RATES}
        return {"threshold": self.threshold, **super().fields(), **overall, "crowded": self.crowded}

    def __repr__(self) -> str:
        notes = "" if self._asked is None else f"; {self._asked!r} lies inside a shared bin"
        notes += f"; a better threshold may lie near {list(self.crowded)}" if self.crowded else ""
        return (
            f"OperatingPoint(threshold={self.threshold!r}, precision={self.precision:.4f}, "
            f"recall={self.recall:.4f}, fpr={self.fpr:.4f}, f1={self.f1:.4f}{notes})"
        )


POINT_RATES = RATES | {name: v for name, v in vars(OperatingPoint).items() if isinstance(v, Rate)}
