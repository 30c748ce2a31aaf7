"""The results of the ROC accumulators, from their histograms."""

from streammetrics.results.roc.class_ranking import class_roc_column
from streammetrics.results.roc.class_result import ClassROCResult
from streammetrics.results.roc.result import ROCResult, roc_column

__all__ = ["ClassROCResult", "ROCResult", "class_roc_column", "roc_column"]
