"""The metrics of a confusion matrix: for one result, or for every group at once."""

from streammetrics.results.confusion.columns import confusion_column
from streammetrics.results.confusion.result import Confusion, ConfusionResult

__all__ = ["Confusion", "ConfusionResult", "confusion_column"]
