"""Every accumulator and container, with a batch whose scores 16-bit floats hold exactly."""

from itertools import pairwise

import numpy as np
import pytest

import streammetrics as sm

torch = pytest.importorskip("torch")

RNG = np.random.default_rng(0)
ROWS, CLASSES = 300, 7


def eighths(*shape):
    return (RNG.integers(-16, 16, shape) / 8).astype(np.float32)


def padded(truth, mark=-100):
    return np.where(RNG.random(truth.shape) < 0.2, mark, truth)


BINARY = {"y_true": RNG.integers(2, size=ROWS), "y_score": eighths(ROWS)}
CHANCES = {"y_true": BINARY["y_true"] * 2 - 1, "y_score": abs(eighths(ROWS)) / 2}
TABLE = {"y_true": RNG.integers(CLASSES, size=ROWS), "y_score": eighths(ROWS, CLASSES)}
SHARES = TABLE | {"y_score": RNG.multinomial(16, np.ones(CLASSES) / CLASSES, ROWS) / 16}
LABELS = {"y_true": TABLE["y_true"], "y_pred": RNG.integers(CLASSES, size=ROWS)}
IDS = {name: column * 2**40 - 7 for name, column in LABELS.items()}
TAGS = {"y_true": padded(RNG.integers(2, size=(ROWS, 3)), -1) * 1.0, "y_score": eighths(ROWS, 3)}
MASKS = {"y_true": RNG.random((12, 5, 4)) < 0.3, "y_score": eighths(12, 5, 4)}
TOKENS = {"y_true": padded(RNG.integers(CLASSES, size=(12, 9))), "y_score": eighths(12, 9, CLASSES)}
PIXELS = {
    "y_true": padded(RNG.integers(CLASSES, size=(12, 8, 5))),
    "y_score": eighths(12, CLASSES, 8, 5),
}
GROUPS = {"by": RNG.integers(40, size=ROWS)}
SHUFFLED = [3, 1, 6, 0, 2, 5, 4]
REDUCIBLE = {"matrix": sm.ConfusionAccumulator(ignore=0), "top": sm.TopKAccumulator([1, 2])}
COARSE = sm.MulticlassROCAccumulator(scale="raw", max_bins=5)

# Their states equal the host's, byte for byte.
EXACT = {
    "labels": (sm.ConfusionAccumulator(), LABELS),
    "far labels": (sm.ConfusionAccumulator(ignore=-7), IDS),
    "declared labels": (sm.ConfusionAccumulator([*SHUFFLED, "other"]), LABELS),
    "threshold": (sm.ConfusionAccumulator(threshold=0.25), BINARY),
    "argmax": (sm.ConfusionAccumulator(), TABLE),
    "argmax of tokens": (sm.ConfusionAccumulator(range(CLASSES), ignore=-100), TOKENS),
    "argmax of pixels": (sm.ConfusionAccumulator(ignore=-100, class_axis=1), PIXELS),
    "top k": (sm.TopKAccumulator([1, 3], SHUFFLED), TABLE),
    "top k of tokens": (sm.TopKAccumulator([1, 3], ignore=-100), TOKENS),
    "top k of pixels": (sm.TopKAccumulator([1, 3], ignore=-100, class_axis=1), PIXELS),
    "roc": (sm.ROCAccumulator(), BINARY),
    "coarse roc": (sm.ROCAccumulator(max_bins=6, focus=0.3), CHANCES),
    "roc of masks": (sm.ROCAccumulator(1, ignore=255), MASKS),
    "multiclass roc": (COARSE, TABLE),
    "multiclass roc of shares": (sm.MulticlassROCAccumulator(SHUFFLED), SHARES),
    "multilabel roc": (sm.MultilabelROCAccumulator(ignore=-1), TAGS),
    "multilabel confusion": (sm.MultilabelConfusionAccumulator(threshold=0, ignore=-1), TAGS),
    "mean": (sm.MeanAccumulator("y_score"), BINARY),
    "collection": (sm.Collection(**REDUCIBLE), TABLE),
    "collection with a mean": (
        sm.Collection(**REDUCIBLE, roc=COARSE, loss=sm.MeanAccumulator("loss")),
        TABLE | {"loss": eighths(ROWS)},
    ),
    "grouped roc": (sm.Grouped(sm.ROCAccumulator()), BINARY | GROUPS),
    "grouped classes": (sm.Grouped(sm.Collection(**REDUCIBLE, roc=COARSE)), TABLE | GROUPS),
    "grouped images": (
        sm.Grouped(sm.ConfusionAccumulator(ignore=-100, class_axis=1), ["image", "site"]),
        PIXELS | {"image": np.arange(12), "site": np.array(list("abc") * 4)},
    ),
    "window": (sm.Window(sm.ConfusionAccumulator(), 4), TABLE | {"step": np.arange(ROWS) // 30}),
    "grouped window": (
        sm.Grouped(sm.Window(sm.ROCAccumulator(), 2)),
        BINARY | GROUPS | {"step": RNG.integers(5, size=ROWS)},
    ),
}
# These take a logarithm or a softmax, whose last bit is the device's own.
ROUNDED = {
    "roc of logits": (sm.MulticlassROCAccumulator(scale="logit", max_bins=1000), TABLE),
    "calibration": (sm.CalibrationAccumulator(), CHANCES),
    "calibration of a logit": (sm.CalibrationAccumulator(scale="logit"), BINARY),
    "calibration of shares": (sm.CalibrationAccumulator(labels=SHUFFLED), SHARES),
    "calibration of tokens": (sm.CalibrationAccumulator(scale="logit", ignore=-100), TOKENS),
    "grouped calibration": (sm.Grouped(sm.CalibrationAccumulator(scale="logit")), TABLE | GROUPS),
}
CASES = EXACT | ROUNDED


def weighted(batch, kind):
    if kind is None:
        return batch
    rows = batch["y_true"].shape[:1] if batch is TAGS else batch["y_true"].shape
    amounts = np.random.default_rng(1).integers(4, size=rows).astype(np.float32) / 4
    return batch | {"sample_weight": amounts > 0 if kind == "mask" else amounts}


def tensors(batch, device, dtype=torch.float32):
    """Text stays on the host."""

    def convert(column):
        if column.dtype.kind == "U":
            return column
        tensor = torch.tensor(column)
        return tensor.to(device, dtype if tensor.is_floating_point() else None)

    return {name: convert(np.asarray(column)) for name, column in batch.items()}


def fed(template, batch, pieces=1):
    """Pieces of unequal length."""
    accumulator, rows = template.empty(), len(batch["y_true"])
    edges = (np.linspace(0, 1, pieces + 1) ** 1.3 * rows).round().astype(int)
    for start, stop in pairwise(edges):
        accumulator.update({name: column[start:stop] for name, column in batch.items()})
    return accumulator
