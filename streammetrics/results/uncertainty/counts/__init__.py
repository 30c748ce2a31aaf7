"""The results that are a function of counts alone. Given other counts, they give other results."""

from streammetrics.results.base import Result
from streammetrics.results.confusion import ConfusionResult
from streammetrics.results.confusion.one_class import OneClassConfusionResult
from streammetrics.results.multilabel import MultilabelConfusionResult
from streammetrics.results.roc import ClassROCResult, ROCResult
from streammetrics.results.roc.applied import AppliedConfusion
from streammetrics.results.spans import SpanResult
from streammetrics.results.top_k import TopKResult
from streammetrics.results.uncertainty.counts.base import Counts
from streammetrics.results.uncertainty.counts.scores import ScoreCounts, curve_use
from streammetrics.results.uncertainty.counts.spans import TypeCounts
from streammetrics.results.uncertainty.counts.tables import LabelCounts, MatrixCounts, PlaceCounts

__all__ = ["Counts", "ScoreCounts", "counts_of", "curve_use"]


def counts_of(result: Result, *, fine: bool) -> Counts | None:
    """The counts of a result that has rows, or None. With `fine`, histograms keep more bins.

    Types are matched exactly, since a subclass may have metrics that its parent cannot give.
    """
    if type(result) is ROCResult or type(result) is ClassROCResult:
        return ScoreCounts(result, fine=fine)
    if type(result) is ConfusionResult or type(result) is OneClassConfusionResult:
        return MatrixCounts(result)
    if isinstance(result, AppliedConfusion):
        return MatrixCounts(result)
    if type(result) is MultilabelConfusionResult:
        return LabelCounts(result)
    if type(result) is SpanResult and result.labels:
        return TypeCounts(result)
    return PlaceCounts(result) if type(result) is TopKResult else None
