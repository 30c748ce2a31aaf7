"""The metrics of a two-by-two table for each label, and their average over samples."""

from streammetrics.results.multilabel.result import MultilabelConfusionResult, multilabel_column

__all__ = ["MultilabelConfusionResult", "multilabel_column"]
