"""Frozen results: formulas over counted state, and their text."""

from typing import TYPE_CHECKING

from streammetrics.lazy import on_first_use

if TYPE_CHECKING:
    from streammetrics.results.base import Result
    from streammetrics.results.calibration import CalibrationResult
    from streammetrics.results.confusion import ConfusionResult
    from streammetrics.results.confusion.result import Confusion
    from streammetrics.results.containers import CollectionResult, GroupedResult
    from streammetrics.results.crowding import Remedy
    from streammetrics.results.intervals import NoIntervalError
    from streammetrics.results.multilabel import MultilabelConfusionResult
    from streammetrics.results.multilabel.samples_average import SamplesAverage
    from streammetrics.results.plain import Metrics
    from streammetrics.results.rates import AverageRates, ClassRates, Rates
    from streammetrics.results.regression import Errors, RegressionResult
    from streammetrics.results.roc import ClassROCResult, OperatingPoint, QuantileTable, ROCResult
    from streammetrics.results.roc.class_result import AverageAUC, AverageROC
    from streammetrics.results.spans import SpanRates, SpanResult
    from streammetrics.results.top_k import TopKResult
    from streammetrics.results.uncertainty.comparison import Comparison, Comparisons
    from streammetrics.results.uncertainty.estimate import Interval
    from streammetrics.results.uncertainty.jackknife.result import JackknifeResult

__all__ = [
    "AverageAUC",
    "AverageROC",
    "AverageRates",
    "CalibrationResult",
    "ClassROCResult",
    "ClassRates",
    "CollectionResult",
    "Comparison",
    "Comparisons",
    "Confusion",
    "ConfusionResult",
    "Errors",
    "GroupedResult",
    "Interval",
    "JackknifeResult",
    "Metrics",
    "MultilabelConfusionResult",
    "NoIntervalError",
    "OperatingPoint",
    "QuantileTable",
    "ROCResult",
    "Rates",
    "RegressionResult",
    "Remedy",
    "Result",
    "SamplesAverage",
    "SpanRates",
    "SpanResult",
    "TopKResult",
]

_NAMES_BY_MODULE = {
    "base": ["Result"],
    "calibration": ["CalibrationResult"],
    "confusion": ["ConfusionResult"],
    "confusion.result": ["Confusion"],
    "containers": ["CollectionResult", "GroupedResult"],
    "crowding": ["Remedy"],
    "intervals": ["NoIntervalError"],
    "multilabel": ["MultilabelConfusionResult"],
    "plain": ["Metrics"],
    "rates": ["AverageRates", "ClassRates", "Rates"],
    "regression": ["Errors", "RegressionResult"],
    "roc": ["ClassROCResult", "OperatingPoint", "QuantileTable", "ROCResult"],
    "roc.class_result": ["AverageAUC", "AverageROC"],
    "multilabel.samples_average": ["SamplesAverage"],
    "spans": ["SpanRates", "SpanResult"],
    "top_k": ["TopKResult"],
    "uncertainty.comparison": ["Comparison", "Comparisons"],
    "uncertainty.estimate": ["Interval"],
    "uncertainty.jackknife.result": ["JackknifeResult"],
}

if not TYPE_CHECKING:  # or a type checker would take any misspelled name for a lazy one
    __getattr__, __dir__ = on_first_use(__name__, _NAMES_BY_MODULE)
