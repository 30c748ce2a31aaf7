"""Every kind of accumulator, with a strategy for its rows. A new accumulator is added here."""

from collections.abc import Callable
from dataclasses import dataclass

import numpy as np
from hypothesis import strategies as st

import streammetrics as sm

FLOAT_WEIGHTS = st.floats(0, 1e300) | st.floats(0, 2) | st.sampled_from([0.1, 0.2, 5e-324, 2.0**32])
WEIGHTS = st.just(1.0) | st.integers(0, 3).map(float) | FLOAT_WEIGHTS
EDGES = [0.0, -0.0, 5e-324, 1e-300, 0.5, 0.5 + 2**-53, 0.5 - 2**-54, 1 - 2**-53, 1.0]
PROBABILITIES = st.floats(0, 1) | st.sampled_from(EDGES)
NEAR_TWO = st.sampled_from([1 + 2**-52, 2 - 2**-52, 2.0, 2 + 2**-51])
SCORES = (
    st.floats(allow_nan=False) | PROBABILITIES | st.floats(-3, 3) | st.floats(699, 701) | NEAR_TWO
)
BITS = st.integers(0, 1)
CLASSES = st.integers(0, 2)
NUMBERS = st.integers(-2, 6) | st.sampled_from([1023, 1024, 70_000, 2**40, -(2**62)])
WORDS = st.sampled_from(["cat", "dog", "猫", "", "a b", "7", "\x1b"])


def three(values):
    return st.lists(values, min_size=3, max_size=3)


DISTRIBUTIONS = three(st.floats(1e-9, 1) | st.just(0.5)).map(lambda p: [x / sum(p) for x in p])
MARKS = three(st.integers(-1, 1))


@dataclass
class Subject:
    make: Callable[[], sm.Accumulator]
    columns: dict

    def rows(self, **sizes):
        weighted = st.fixed_dictionaries({**self.columns, "sample_weight": WEIGHTS})
        plain = st.fixed_dictionaries({**self.columns, "sample_weight": st.just(1.0)})
        sizes = {"max_size": 25, **sizes}
        return st.lists(plain, **sizes) | st.lists(weighted, **sizes)

    def fed(self, *parts):
        accumulator = self.make()
        for rows in parts:
            accumulator.update(self.batch(rows))
        return accumulator

    def batch(self, rows):
        batch = {name: [row[name] for row in rows] for name in [*self.columns, "sample_weight"]}
        if set(batch["sample_weight"]) <= {1.0}:  # no weights must equal weights of 1
            del batch["sample_weight"]
        if "second_key" in batch:
            batch["by"] = {"first": batch["by"], "second": batch.pop("second_key")}
        return batch


def binary_collection():
    return sm.Collection(
        roc=sm.ROCAccumulator(max_bins=4, ignore=-1),
        confusion=sm.ConfusionAccumulator(threshold=0.5, ignore=[-1, 0]),
        calibration=sm.CalibrationAccumulator(3, pos_label=1),
    )


BINARY = {"y_true": BITS, "y_score": SCORES}
MARKED = {"y_true": st.integers(-1, 1), "y_score": PROBABILITIES}
LABELS = {"y_true": NUMBERS, "y_pred": NUMBERS}
LOGITS = {"y_true": CLASSES, "y_score": three(SCORES)}
DISTRIBUTED = {"y_true": CLASSES, "y_score": DISTRIBUTIONS}
MULTILABEL = {"y_true": MARKS, "y_score": three(SCORES)}
STEPS = st.integers(-3, 6)

SUBJECTS = {
    "confusion": Subject(sm.ConfusionAccumulator, LABELS),
    "confusion_words": Subject(
        lambda: sm.ConfusionAccumulator(ignore="dog"), {"y_true": WORDS, "y_pred": WORDS}
    ),
    "confusion_declared": Subject(
        lambda: sm.ConfusionAccumulator([2, 0, 1, 9], ignore=1),
        {"y_true": CLASSES, "y_pred": CLASSES},
    ),
    "confusion_threshold": Subject(lambda: sm.ConfusionAccumulator(threshold=0.5), BINARY),
    "confusion_argmax": Subject(sm.ConfusionAccumulator, LOGITS),
    "roc": Subject(sm.ROCAccumulator, BINARY),
    "roc_coarse": Subject(lambda: sm.ROCAccumulator(max_bins=5), BINARY),
    "roc_one_bin": Subject(
        lambda: sm.ROCAccumulator(max_bins=1), {**BINARY, "y_true": st.sampled_from([-1, 1])}
    ),
    "roc_words": Subject(
        lambda: sm.ROCAccumulator("cat", max_bins=3, ignore="dog"),
        {"y_true": WORDS, "y_score": PROBABILITIES},
    ),
    "multiclass_roc": Subject(lambda: sm.MulticlassROCAccumulator(max_bins=4), DISTRIBUTED),
    "multiclass_roc_logits": Subject(lambda: sm.MulticlassROCAccumulator(scale="logit"), LOGITS),
    "multilabel_roc": Subject(
        lambda: sm.MultilabelROCAccumulator(max_bins=4, ignore=-1), MULTILABEL
    ),
    "multilabel_confusion": Subject(
        lambda: sm.MultilabelConfusionAccumulator(["a", "b", "c"], threshold=0.5, ignore=-1),
        MULTILABEL,
    ),
    "top_k": Subject(lambda: sm.TopKAccumulator([1, 2]), LOGITS),
    "calibration": Subject(
        sm.CalibrationAccumulator, {"y_true": st.sampled_from([-1, 1]), "y_score": PROBABILITIES}
    ),
    "calibration_logit": Subject(lambda: sm.CalibrationAccumulator(scale="logit"), BINARY),
    "calibration_classes": Subject(lambda: sm.CalibrationAccumulator(4), DISTRIBUTED),
    "calibration_logits": Subject(lambda: sm.CalibrationAccumulator(scale="logit"), LOGITS),
    "collection": Subject(binary_collection, MARKED),
    "grouped": Subject(lambda: sm.Grouped(sm.ConfusionAccumulator()), {**LABELS, "by": WORDS}),
    "window": Subject(lambda: sm.Window(sm.ConfusionAccumulator(), 3), {**LABELS, "step": STEPS}),
    "grouped_window": Subject(
        lambda: sm.Grouped(sm.Window(binary_collection(), 2)),
        {**MARKED, "by": NUMBERS, "step": STEPS},
    ),
    "window_grouped": Subject(
        lambda: sm.Window(sm.Grouped(sm.Grouped(sm.TopKAccumulator(1), "second"), "first"), 4),
        {**LOGITS, "by": BITS, "second_key": WORDS, "step": STEPS},
    ),
}


def spoiled(row):
    """A row that no accumulator takes."""
    return {**row, "y_true": np.full(np.shape(row["y_true"]), 0.5).tolist(), "sample_weight": 1.0}
