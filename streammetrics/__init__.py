"""Streaming classification metrics that give the same answer for any batching."""

from streammetrics.accumulators.base import Accumulator
from streammetrics.accumulators.calibration import CalibrationAccumulator
from streammetrics.accumulators.class_roc import MulticlassROCAccumulator, MultilabelROCAccumulator
from streammetrics.accumulators.collection import Collection
from streammetrics.accumulators.confusion import ConfusionAccumulator
from streammetrics.accumulators.grouped import Grouped
from streammetrics.accumulators.mean import MeanAccumulator
from streammetrics.accumulators.multilabel_confusion import MultilabelConfusionAccumulator
from streammetrics.accumulators.roc import ROCAccumulator
from streammetrics.accumulators.top_k import TopKAccumulator
from streammetrics.accumulators.window import Window
from streammetrics.engine.operations import CrowdedScoresWarning
from streammetrics.engine.screen import Screen
from streammetrics.inputs.batch import Batch
from streammetrics.inputs.errors import BadValueError
from streammetrics.inputs.rows import Rows
from streammetrics.inputs.scores.logits import log_odds
from streammetrics.inputs.selection import Selection
from streammetrics.results import (
    CalibrationResult,
    ClassROCResult,
    CollectionResult,
    ConfusionResult,
    GroupedResult,
    Metrics,
    MultilabelConfusionResult,
    Result,
    ROCResult,
    TopKResult,
)
from streammetrics.storage import from_bytes, load

__version__ = "0.1.0"

__all__ = [
    "Accumulator",
    "BadValueError",
    "Batch",
    "CalibrationAccumulator",
    "CalibrationResult",
    "ClassROCResult",
    "Collection",
    "CollectionResult",
    "ConfusionAccumulator",
    "ConfusionResult",
    "CrowdedScoresWarning",
    "Grouped",
    "GroupedResult",
    "MeanAccumulator",
    "Metrics",
    "MulticlassROCAccumulator",
    "MultilabelConfusionAccumulator",
    "MultilabelConfusionResult",
    "MultilabelROCAccumulator",
    "ROCAccumulator",
    "ROCResult",
    "Result",
    "Rows",
    "Screen",
    "Selection",
    "TopKAccumulator",
    "TopKResult",
    "Window",
    "from_bytes",
    "load",
    "log_odds",
]
