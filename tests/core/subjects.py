"""Every kind of accumulator, with a strategy for its rows. A new accumulator is added here."""

from dataclasses import dataclass, field
from math import inf

from hypothesis import strategies as st

import streammetrics as sm
from streammetrics import testing
from streammetrics.engine.settings import KINDS, load_built_in_kinds

load_built_in_kinds()
BUILT_IN_KINDS = {x for x, cls in KINDS.items() if cls.__module__.startswith("streammetrics.")}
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
class Subject(testing.Subject):
    bad_values: dict = field(default_factory=lambda: {"y_true": 0.5})

    def batch(self, rows):
        batch = super().batch(rows)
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
# Times the largest weight, their sum still fits a float.
SIGNED = st.floats(-1e6, 1e6) | st.sampled_from([0.1, -0.1, -0.0, 5e-324, -5e-324])
TARGETS = SIGNED | st.floats(1e9 - 1, 1e9 + 1) | st.floats(-1e100, 1e100)
LIMITED_WEIGHTS = testing.WEIGHTS.map(lambda weight: min(weight, 1e100))
TAGS = ["O", "B-a", "I-a", "B-猫", "I-猫"]
TAG_IDS = three(st.integers(0, 4))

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
    "roc_focus": Subject(lambda: sm.ROCAccumulator(max_bins=5, focus=[0.5, 700]), BINARY),
    "roc_one_bin": Subject(
        lambda: sm.ROCAccumulator(max_bins=1), {**BINARY, "y_true": st.sampled_from([-1, 1])}
    ),
    "roc_words": Subject(
        lambda: sm.ROCAccumulator("cat", max_bins=3, ignore="dog"),
        {"y_true": WORDS, "y_score": PROBABILITIES},
    ),
    "multiclass_roc": Subject(lambda: sm.MulticlassROCAccumulator(max_bins=4), DISTRIBUTED),
    "multiclass_roc_logits": Subject(lambda: sm.MulticlassROCAccumulator(scale="logit"), LOGITS),
    "multiclass_roc_pairs": Subject(
        lambda: sm.MulticlassROCAccumulator(max_bins=3, ovo=True), DISTRIBUTED
    ),
    "multiclass_roc_pairs_logits": Subject(
        lambda: sm.MulticlassROCAccumulator([2, 0, 1], scale="logit", ovo=True), LOGITS
    ),
    "multilabel_roc": Subject(
        lambda: sm.MultilabelROCAccumulator(max_bins=4, ignore=-1), MULTILABEL
    ),
    "multilabel_confusion": Subject(
        lambda: sm.MultilabelConfusionAccumulator(["a", "b", "c"], threshold=0.5, ignore=-1),
        MULTILABEL,
    ),
    "multilabel_thresholds": Subject(
        lambda: sm.MultilabelConfusionAccumulator(threshold=[0.5, -inf, 2], ignore=-1), MULTILABEL
    ),
    "top_k": Subject(lambda: sm.TopKAccumulator([1, 2]), LOGITS),
    "calibration": Subject(
        sm.CalibrationAccumulator, {"y_true": st.sampled_from([-1, 1]), "y_score": PROBABILITIES}
    ),
    "calibration_logit": Subject(lambda: sm.CalibrationAccumulator(scale="logit"), BINARY),
    "calibration_classes": Subject(lambda: sm.CalibrationAccumulator(4), DISTRIBUTED),
    "calibration_logits": Subject(lambda: sm.CalibrationAccumulator(scale="logit"), LOGITS),
    "calibration_two_classes": Subject(
        lambda: sm.CalibrationAccumulator(scale="logit"),
        {"y_true": BITS, "y_score": st.lists(SCORES, min_size=2, max_size=2)},
    ),
    "mean": Subject(sm.MeanAccumulator, {"values": SIGNED}, {"values": inf}),
    "regression": Subject(
        sm.RegressionAccumulator,
        {"y_true": TARGETS, "y_pred": TARGETS},
        {"y_true": inf, "y_pred": -inf},
        LIMITED_WEIGHTS,
    ),
    "regression_outputs": Subject(
        lambda: sm.RegressionAccumulator(["a", "b", "c"]),
        {"y_true": three(TARGETS), "y_pred": three(TARGETS)},
        {"y_true": inf},
        LIMITED_WEIGHTS,
    ),
    "spans": Subject(
        lambda: sm.SpanAccumulator(TAGS, scheme="IOB2", ignore=-1),
        {"y_true": three(st.integers(-1, 4)), "y_pred": TAG_IDS},
    ),
    "collection": Subject(binary_collection, MARKED),
    "collection_with_mean": Subject(
        lambda: sm.Collection(loss=sm.MeanAccumulator("loss"), roc=sm.ROCAccumulator(ignore=-1)),
        {**MARKED, "loss": SIGNED},
        {"y_true": 0.5, "loss": -inf},
    ),
    "crossed": Subject(
        lambda: sm.Grouped(sm.ROCAccumulator(), ["sex", "age"]),
        {**BINARY, "sex": WORDS, "age": NUMBERS},
    ),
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
    "jackknife": Subject(
        lambda: sm.Jackknife(sm.ROCAccumulator(max_bins=5), 4), {**BINARY, "unit": NUMBERS}
    ),
    "jackknife_window": Subject(
        lambda: sm.Jackknife(sm.Window(sm.Grouped(sm.ConfusionAccumulator()), 2)),
        {**LABELS, "by": BITS, "step": STEPS, "unit": WORDS},
    ),
}
