"""The result of rows that have only one of a problem's two true classes."""

import math

from streammetrics.results.confusion.result import ConfusionResult
from streammetrics.results.rates import AverageRates


class OneClassConfusionResult(ConfusionResult):
    """Its macro averages, balanced accuracy and MCC are undefined."""

    def __init__(self, result: ConfusionResult) -> None:
        self._set(**vars(result))

    @property
    def macro(self) -> AverageRates:
        return self._average(self._outcomes.select(slice(0)))

    @property
    def balanced_accuracy(self) -> float:
        return math.nan

    @property
    def mcc(self) -> float:
        return math.nan
