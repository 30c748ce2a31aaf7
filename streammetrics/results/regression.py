"""The result of a RegressionAccumulator, and its metrics for many groups at once."""

import math
from collections.abc import Sequence
from typing import Any, NamedTuple

import numpy as np

from streammetrics.inputs.arrays import Array
from streammetrics.inputs.labels.columns import Label
from streammetrics.parts import Moments
from streammetrics.results import text
from streammetrics.results.base import MOST_LISTED, PerLabel, ratio
from streammetrics.results.caching import cached_property
from streammetrics.results.metrics.names import logger_keys, split_label_key


class Errors(NamedTuple):
    """The metrics of one output of a regression.

    Attributes:
        mae: The mean absolute error.
        mse: The mean squared error.
        rmse: The root of `mse`.
        r2: 1 less `mse` over the variance of the truth.
        bias: The mean of the prediction less the truth.
        explained_variance: As `r2`, but a constant bias costs nothing.

    Examples:
        >>> import streammetrics as sm
        >>> result = sm.RegressionAccumulator(["x", "y"]).update([[1, 10]], [[2, 7]]).compute()
        >>> result["y"].mae, result["y"].bias
        (3.0, -3.0)
    """

    mae: float
    mse: float
    rmse: float
    r2: float
    bias: float
    explained_variance: float


_METRICS = Errors._fields
_AVERAGED = (*_METRICS, "variance_weighted_r2")
_MAIN = ("mae", "rmse", "r2", "bias")


class Fit:
    """The metrics of each output in each slot, from the moments of the truth and of the errors."""

    def __init__(self, rows: Array, truth: Moments, errors: Moments) -> None:
        self._rows, self._truth, self._errors = rows, truth, errors

    @cached_property
    def mae(self) -> Array:
        return self._errors.mean_absolute_values()

    @cached_property
    def mse(self) -> Array:
        return self._errors.mean_squares()

    @cached_property
    def rmse(self) -> Array:
        return np.sqrt(self.mse)

    @cached_property
    def bias(self) -> Array:
        return self._errors.means()

    @cached_property
    def r2(self) -> Array:
        return self._explained(self.mse)

    @cached_property
    def explained_variance(self) -> Array:
        return self._explained(self._errors.variances())

    @cached_property
    def _variances(self) -> Array:
        return self._truth.variances()

    def _explained(self, residual: Array) -> Array:
        """As in scikit-learn, a constant truth gives 1 if there is no residual, and otherwise 0."""
        shares: Array = np.where(
            self._variances == 0, residual == 0, 1 - ratio(residual, self._variances)
        )
        shares[self._rows < 2] = np.nan
        return shares

    def average(self, metric: str) -> Array:
        """The mean over the outputs, in each slot."""
        table = getattr(self, metric.removeprefix("variance_weighted_"))
        weights = np.ones(table.shape)
        if metric == "variance_weighted_r2":
            variances = self._variances
            weights = np.where(variances.any(1, keepdims=True), variances, weights)
            weights = ratio(weights, weights.max(1, keepdims=True, initial=0))
        with np.errstate(all="ignore"):
            means: Array = (table * weights).sum(1) / weights.sum(1)
        return means

    def column(self, metric: str, labels: Sequence[Label]) -> Array | None:
        """A key of `scalars()` for every slot; None for any other name."""
        if metric in _AVERAGED:
            return self.average(metric)
        found = split_label_key(metric, _METRICS, labels) if len(labels) > 1 else None
        return None if found is None else getattr(self, found[0])[:, found[1]]


class _Average:
    """An attribute that is the mean over the outputs of the metric with its name."""

    def __init__(self, doc: str) -> None:
        self.__doc__ = doc

    def __set_name__(self, owner: type, name: str) -> None:
        self._name = name

    def __get__(self, result: "RegressionResult | None", owner: type) -> float:
        return self if result is None else result._average(self._name)  # type: ignore[return-value]


class RegressionResult(PerLabel[Errors]):
    """The result of a `RegressionAccumulator`. Each metric is the plain mean over the outputs.

    `result[output]` has the `Errors` of one output, by its name or else its index.

    Attributes:
        labels: The outputs.

    Examples:
        >>> import streammetrics as sm
        >>> truth, predicted = [[1, 10], [3, 20]], [[2, 10], [3, 24]]
        >>> result = sm.RegressionAccumulator().update(truth, predicted).compute()
        >>> result.mae, result[1].bias
        (1.25, 2.0)
    """

    mae = _Average("The mean absolute error.")
    mse = _Average("The mean squared error.")
    rmse = _Average("The root of `mse`, which is taken for each output before they are averaged.")
    r2 = _Average("1 less `mse` over the variance of the truth; NaN for fewer than two rows.")
    bias = _Average("The mean of the prediction less the truth, so positive if it is too high.")
    explained_variance = _Average("As `r2`, but a constant bias costs nothing.")
    variance_weighted_r2 = _Average("The outputs' `r2`, weighted by the variance of their truth.")
    _fit: Fit

    def __init__(self, n: int, labels: Sequence[Label], fit: Fit) -> None:
        """Internal: results come from `compute`."""
        own = _METRICS if len(labels) > 1 else ()
        super().__init__(n, labels=tuple(labels), _fit=fit, _label_metrics=own)

    def _average(self, metric: str) -> float:
        return float(self._fit.average(metric).item()) if self.n else math.nan

    def _part(self, index: int) -> Errors:
        return Errors(
            *(getattr(self._fit, x).item(index) if self.n else math.nan for x in _METRICS)
        )

    def _averages(self) -> dict[str, float]:
        names = _AVERAGED if len(self.labels) > 1 else _METRICS
        return {name: getattr(self, name) for name in names}

    def headline(self) -> dict[str, float]:
        return {name: getattr(self, name) for name in _MAIN}

    def scalars(self) -> dict[str, float]:
        return logger_keys([("n", self.n), *self._averages().items(), *self._label_scalars()])

    def _fields(self) -> dict[str, Any]:
        outputs = [{"label": label, **self[label]._asdict()} for label in self.labels]
        return {"n": self.n, **self._averages(), "outputs": outputs}

    def __str__(self) -> str:
        if len(self.labels) < 2:
            return super().__str__()
        parts: list[Any] = [(text.printable(x), self[x]) for x in self.labels[:MOST_LISTED]]
        lines = [
            [name, *(text.metric(getattr(part, metric)) for metric in _MAIN)]
            for name, part in [*parts, ("average", self)]
        ]
        if len(parts) < len(self.labels):
            lines.insert(-1, [f"and {len(self.labels) - len(parts):,} more", *[""] * len(_MAIN)])
        return text.grid([[f"{self.n:,} rows", *_MAIN], *lines])
