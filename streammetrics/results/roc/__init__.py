"""The results of the ROC accumulators, from their histograms."""

from streammetrics.results.roc.areas.class_ranking import class_roc_column
from streammetrics.results.roc.class_result import ClassROCResult
from streammetrics.results.roc.operating.points import OperatingPoint
from streammetrics.results.roc.quantiles import QuantileTable
from streammetrics.results.roc.result import ROCResult, roc_column

__all__ = [
    "ClassROCResult",
    "OperatingPoint",
    "QuantileTable",
    "ROCResult",
    "class_roc_column",
    "roc_column",
]
