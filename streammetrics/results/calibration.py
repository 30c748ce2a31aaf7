"""The result of a CalibrationAccumulator."""

from collections.abc import Callable
from typing import Any

import numpy as np

from streammetrics.counting.losses import Losses
from streammetrics.inputs.arrays import Array
from streammetrics.results.base import Result, ratio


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


class CalibrationResult(Result):
    """With class scores, the curve and `ece` are about the top class's probability."""

    log_loss: float
    brier: float
    ece: float  # the mean gap between forecast and frequency, over the rows of each bin
    _losses: Losses

    def __init__(self, n: int, classes: int, losses: Losses) -> None:
        metrics = {name: float(formula(losses, classes)) for name, formula in _FORMULAS.items()}
        self._set(n=n, _losses=losses, **metrics)

    def reliability_curve(self) -> tuple[Array, Array]:
        """`frequency, forecast` for each bin that has rows, as scikit-learn's calibration_curve."""
        losses, weights = self._losses, self._losses.hits + self._losses.misses
        used = np.flatnonzero(weights)
        return losses.hits[used] / weights[used], losses.confidence[used] / weights[used]

    @property
    def bin_support(self) -> Array:
        """The rows, or their weight, behind each point of the reliability curve."""
        weights: Array = self._losses.hits + self._losses.misses
        return weights[weights > 0]

    def scalars(self) -> dict[str, float]:
        return {"n": float(self.n), "log_loss": self.log_loss, "brier": self.brier, "ece": self.ece}

    def _fields(self) -> dict[str, Any]:
        curve = {"reliability_curve": self.reliability_curve(), "bin_support": self.bin_support}
        return {"n": self.n, **self.headline(), **curve}


def calibration_column(metric: str, classes: int, losses: Callable[[], Losses]) -> Array | None:
    """The metric of each group, from losses with a first axis; None if there is no fast way."""
    return _FORMULAS[metric](losses(), classes) if metric in _FORMULAS else None
