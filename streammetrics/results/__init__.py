"""Frozen results: formulas over counted state, and their text."""

from streammetrics.results.base import Result
from streammetrics.results.calibration import CalibrationResult
from streammetrics.results.confusion import ConfusionResult
from streammetrics.results.containers import CollectionResult, GroupedResult
from streammetrics.results.multilabel import MultilabelConfusionResult
from streammetrics.results.plain import Metrics
from streammetrics.results.roc import ClassROCResult, OperatingPoint, QuantileTable, ROCResult
from streammetrics.results.top_k import TopKResult

__all__ = [
    "CalibrationResult",
    "ClassROCResult",
    "CollectionResult",
    "ConfusionResult",
    "GroupedResult",
    "Metrics",
    "MultilabelConfusionResult",
    "OperatingPoint",
    "QuantileTable",
    "ROCResult",
    "Result",
    "TopKResult",
]
