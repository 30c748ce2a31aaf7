"""Streaming classification metrics that give the same answer for any batching.

Make an accumulator, call `update` with each batch, and call `compute` for a result. Accumulators
of different shards merge with `+`. Wrap one in `Grouped` for slices, in `Window` for the latest
steps and in `Jackknife` for intervals, or join several in a `Collection`.

Examples:
    >>> import streammetrics as sm
    >>> first = sm.ROCAccumulator().update([0, 1], [0.1, 0.35])
    >>> second = sm.ROCAccumulator().update([0, 1], [0.4, 0.8])
    >>> (first + second).compute().auc
    0.75
"""

from typing import TYPE_CHECKING

from streammetrics.lazy import on_first_use

if TYPE_CHECKING:
    from streammetrics.accumulators.base import Accumulator
    from streammetrics.accumulators.calibration import CalibrationAccumulator
    from streammetrics.accumulators.class_roc import (
        MulticlassROCAccumulator,
        MultilabelROCAccumulator,
    )
    from streammetrics.accumulators.collection import Collection
    from streammetrics.accumulators.confusion import ConfusionAccumulator
    from streammetrics.accumulators.grouped import Grouped
    from streammetrics.accumulators.jackknife import Jackknife
    from streammetrics.accumulators.mean import MeanAccumulator
    from streammetrics.accumulators.multilabel_confusion import MultilabelConfusionAccumulator
    from streammetrics.accumulators.regression import RegressionAccumulator
    from streammetrics.accumulators.roc import ROCAccumulator
    from streammetrics.accumulators.spans import SpanAccumulator
    from streammetrics.accumulators.top_k import TopKAccumulator
    from streammetrics.accumulators.window import Window
    from streammetrics.comparing import compare, compare_groups
    from streammetrics.engine.operations import CrowdedScoresWarning
    from streammetrics.engine.screen import Screen
    from streammetrics.inputs.batch import Batch
    from streammetrics.inputs.errors import BadValueError
    from streammetrics.inputs.readers.sequences import SequenceReader
    from streammetrics.inputs.readers.vectors import VectorReader
    from streammetrics.inputs.rows import Ragged, Rows
    from streammetrics.inputs.scores.logits import log_odds
    from streammetrics.inputs.selection import Selection
    from streammetrics.results import (
        CalibrationResult,
        ClassROCResult,
        CollectionResult,
        Comparison,
        Comparisons,
        ConfusionResult,
        GroupedResult,
        Interval,
        JackknifeResult,
        Metrics,
        MultilabelConfusionResult,
        NoIntervalError,
        Result,
        ROCResult,
        TopKResult,
    )
    from streammetrics.results.regression import RegressionResult
    from streammetrics.results.spans import SpanResult
    from streammetrics.storage import from_bytes, load

__version__ = "0.2.0"

__all__ = [
    "Accumulator",
    "BadValueError",
    "Batch",
    "CalibrationAccumulator",
    "CalibrationResult",
    "ClassROCResult",
    "Collection",
    "CollectionResult",
    "Comparison",
    "Comparisons",
    "ConfusionAccumulator",
    "ConfusionResult",
    "CrowdedScoresWarning",
    "Grouped",
    "GroupedResult",
    "Interval",
    "Jackknife",
    "JackknifeResult",
    "MeanAccumulator",
    "Metrics",
    "MulticlassROCAccumulator",
    "MultilabelConfusionAccumulator",
    "MultilabelConfusionResult",
    "MultilabelROCAccumulator",
    "NoIntervalError",
    "ROCAccumulator",
    "ROCResult",
    "Ragged",
    "RegressionAccumulator",
    "RegressionResult",
    "Result",
    "Rows",
    "Screen",
    "Selection",
    "SequenceReader",
    "SpanAccumulator",
    "SpanResult",
    "TopKAccumulator",
    "TopKResult",
    "VectorReader",
    "Window",
    "compare",
    "compare_groups",
    "from_bytes",
    "load",
    "log_odds",
]

_NAMES_BY_MODULE = {
    "accumulators.base": ["Accumulator"],
    "accumulators.calibration": ["CalibrationAccumulator"],
    "accumulators.class_roc": ["MulticlassROCAccumulator", "MultilabelROCAccumulator"],
    "accumulators.collection": ["Collection"],
    "accumulators.confusion": ["ConfusionAccumulator"],
    "accumulators.grouped": ["Grouped"],
    "accumulators.jackknife": ["Jackknife"],
    "accumulators.mean": ["MeanAccumulator"],
    "accumulators.multilabel_confusion": ["MultilabelConfusionAccumulator"],
    "accumulators.regression": ["RegressionAccumulator"],
    "accumulators.roc": ["ROCAccumulator"],
    "accumulators.spans": ["SpanAccumulator"],
    "accumulators.top_k": ["TopKAccumulator"],
    "accumulators.window": ["Window"],
    "comparing": ["compare", "compare_groups"],
    "engine.operations": ["CrowdedScoresWarning"],
    "engine.screen": ["Screen"],
    "inputs.batch": ["Batch"],
    "inputs.errors": ["BadValueError"],
    "inputs.readers.sequences": ["SequenceReader"],
    "inputs.readers.vectors": ["VectorReader"],
    "inputs.rows": ["Ragged", "Rows"],
    "inputs.scores.logits": ["log_odds"],
    "inputs.selection": ["Selection"],
    "results": [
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
        "Result",
        "ROCResult",
        "TopKResult",
    ],
    "results.regression": ["RegressionResult"],
    "results.spans": ["SpanResult"],
    "storage": ["from_bytes", "load"],
}

if not TYPE_CHECKING:  # or a type checker would take any misspelled name for a lazy one
    __getattr__, __dir__ = on_first_use(__name__, _NAMES_BY_MODULE, subpackages=["results"])
