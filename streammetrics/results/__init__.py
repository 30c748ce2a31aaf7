"""Frozen results: formulas over counted state, and their text."""

from streammetrics.results.base import Result
from streammetrics.results.calibration import CalibrationResult
from streammetrics.results.confusion import ConfusionResult
from streammetrics.results.containers import CollectionResult, GroupedResult
from streammetrics.results.intervals import NoIntervalError
from streammetrics.results.multilabel import MultilabelConfusionResult
from streammetrics.results.plain import Metrics
from streammetrics.results.roc import ClassROCResult, OperatingPoint, QuantileTable, ROCResult
from streammetrics.results.top_k import TopKResult
from streammetrics.results.uncertainty.comparison import Comparison, Comparisons
from streammetrics.results.uncertainty.estimate import Interval
from streammetrics.results.uncertainty.jackknife import JackknifeResult

__all__ = [
    "CalibrationResult",
    "ClassROCResult",
    "CollectionResult",
    "Comparison",
    "Comparisons",
    "ConfusionResult",
    "GroupedResult",
    "Interval",
    "JackknifeResult",
    "Metrics",
    "MultilabelConfusionResult",
    "NoIntervalError",
    "OperatingPoint",
    "QuantileTable",
    "ROCResult",
    "Result",
    "TopKResult",
]
