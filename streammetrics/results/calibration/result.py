"""The result of a CalibrationAccumulator."""

from collections.abc import Callable
from math import nan
from typing import Any

import numpy as np

from streammetrics.counting.losses import Losses
from streammetrics.inputs.arrays import Array
from streammetrics.results import text
from streammetrics.results.base import Result, ratio
from streammetrics.results.calibration.base_rates import BaseRates


def _log_loss(losses: Losses, classes: int) -> Any:
    return ratio(losses.log_loss, losses.weight)


def _brier(losses: Losses, classes: int) -> Any:
    # Half of the sum over classes was counted. scikit-learn halves it only for two classes.
    return ratio(losses.brier, losses.weight) * (2 if classes > 2 else 1)


def _ece(losses: Losses, classes: int) -> Any:
    return ratio(abs(losses.hits - losses.confidence).sum(-1), losses.weight)


_FORMULAS: dict[str, Callable[[Losses, int], Any]] = {
    "log_loss": _log_loss,
    "brier": _brier,
    "ece": _ece,
}


def _normalized_entropy(losses: Losses, base: BaseRates) -> Any:
    return np.where(
        base.entropy > 0, ratio(ratio(losses.log_loss, losses.weight), base.entropy), nan
    )


def _predicted_to_observed(losses: Losses, base: BaseRates) -> Any:
    return np.where(base.positives > 0, ratio(base.predicted, base.positives), nan)


def _relative_formulas(classes: int) -> dict[str, Callable[[Losses, BaseRates], Any]]:
    """Of three or more classes, none is the positive one."""
    binary = {"predicted_to_observed": _predicted_to_observed} if classes <= 2 else {}
    return {"normalized_entropy": _normalized_entropy, **binary}


class CalibrationResult(Result):
    """The result of a `CalibrationAccumulator`.

    With one score for each row, the forecast in `ece` and the curve is the positive class's
    probability. With class scores, it is that of the top class.

    Attributes:
        log_loss: The mean of -log p, where p is the probability of the true class.
        brier: The mean squared error. For three or more classes it is summed over them.
        ece: The mean gap between forecast and frequency, over the rows of each bin.
        normalized_entropy: The log loss over that of always forecasting the classes' shares. Under
            1 beats that forecast. It is NaN if only one class occurs.
        predicted_to_observed: The summed probability of the positive class over its number of
            rows. It is NaN without positives, or with three or more classes. Of two columns, the
            second is the positive class.

    Examples:
        >>> import streammetrics as sm
        >>> truth, scores = [0, 0, 1, 1], [0.25, 0.25, 0.75, 0.75]
        >>> result = sm.CalibrationAccumulator(bins=2).update(truth, scores).compute()
        >>> round(result.log_loss, 4), result.predicted_to_observed
        (0.2877, 1.0)
        >>> result.reliability_curve()
        (array([0., 1.]), array([0.25, 0.75]))
    """

    log_loss: float
    brier: float
    ece: float
    normalized_entropy: float
    predicted_to_observed: float = nan
    _losses: Losses
    _metrics: dict[str, float]

    def __init__(self, n: int, classes: int, losses: Losses, base: BaseRates) -> None:
        """Internal: results come from `compute`."""
        metrics = {name: float(formula(losses, classes)) for name, formula in _FORMULAS.items()}
        metrics |= {name: float(f(losses, base)) for name, f in _relative_formulas(classes).items()}
        self._set(n=n, _losses=losses, _metrics=metrics, **metrics)

    def reliability_curve(self) -> tuple[Array, Array]:
        """Return `frequency, forecast` for each bin with rows, in scikit-learn's order."""
        losses, weights = self._losses, self._losses.hits + self._losses.misses
        used = np.flatnonzero(weights)
        return losses.hits[used] / weights[used], losses.confidence[used] / weights[used]

    @property
    def bin_support(self) -> Array:
        """The rows, or their weight, behind each point of the reliability curve."""
        weights: Array = self._losses.hits + self._losses.misses
        return weights[weights > 0]

    def headline(self) -> dict[str, float]:
        return {name: self._metrics[name] for name in _FORMULAS}

    def scalars(self) -> dict[str, float]:
        return {"n": float(self.n), **self._metrics}

    def _fields(self) -> dict[str, Any]:
        curve = {"reliability_curve": self.reliability_curve(), "bin_support": self.bin_support}
        return {"n": self.n, **self._metrics, **curve}

    def __str__(self) -> str:
        metrics = [[name, text.metric(value)] for name, value in self._metrics.items()]
        return text.grid([["rows", f"{self.n:,}"], *metrics])


def calibration_column(
    metric: str, classes: int, losses: Callable[[], Losses], base: Callable[[Losses], BaseRates]
) -> Array | None:
    """The metric of each group, from totals with a first axis; None if there is no fast way."""
    values = None
    if metric in _FORMULAS:
        values = _FORMULAS[metric](losses(), classes)
    elif relative := _relative_formulas(classes).get(metric):
        totals = losses()
        values = relative(totals, base(totals))
    return values
