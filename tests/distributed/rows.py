"""Seeded rows, and accumulators of every kind, that each engine must count as one pass does."""

import numpy as np

import streammetrics as sm
from tests.training.own_kinds import AbsoluteError

ROWS = 3000
CLASSES = ["cat", "dog", "猫"]


def columns(rows=ROWS):
    rng = np.random.default_rng(0)
    flag = rng.integers(2, size=rows)
    return {
        "flag": flag,
        "score": rng.normal(size=rows) + flag,
        # Sorted, so that shards discover different labels.
        "animal": np.sort(rng.choice(CLASSES, rows)),
        "guess": rng.choice(CLASSES, rows),
        "probabilities": rng.dirichlet([1, 1, 1], rows),
        "tags": rng.integers(2, size=(rows, 3)),
        "weight": rng.lognormal(0, 5, rows) * (rng.random(rows) < 0.9),
        "country": rng.choice(["de", "jp", "us"], rows),
        "device": rng.integers(4, size=rows),
        "day": np.arange(rows) // 100,
    }


def slices():
    return sm.Collection(
        country=sm.Grouped(sm.ROCAccumulator(max_bins=256), key="country"),
        device=sm.Grouped(sm.ConfusionAccumulator(threshold=0.5), key="device"),
    )


BINARY = {"y_true": "flag", "y_score": "score"}
MULTICLASS = {"y_true": "animal", "y_score": "probabilities"}
MULTILABEL = {"y_true": "tags", "y_score": "probabilities"}

# Each case is a template and the column for each argument of update().
CASES = {
    "confusion": (sm.ConfusionAccumulator(), {"y_true": "animal", "y_pred": "guess"}),
    "coarse weighted roc": (sm.ROCAccumulator(max_bins=256), {**BINARY, "sample_weight": "weight"}),
    "multiclass": (
        sm.Collection(
            argmax=sm.ConfusionAccumulator(labels=CLASSES),
            calibration=sm.CalibrationAccumulator(labels=CLASSES),
            roc=sm.MulticlassROCAccumulator(labels=CLASSES),
            top=sm.TopKAccumulator(k=2, labels=CLASSES),
        ),
        {**MULTICLASS, "sample_weight": "weight"},
    ),
    "multilabel": (
        sm.Collection(
            counts=sm.MultilabelConfusionAccumulator(threshold=0.3),
            roc=sm.MultilabelROCAccumulator(),
        ),
        MULTILABEL,
    ),
    "grouped window": (
        sm.Grouped(sm.Window(sm.ROCAccumulator(), size=12)),
        {**BINARY, "by": "country", "step": "day"},
    ),
    "named keys": (slices(), {**BINARY, "by": {"country": "country", "device": "device"}}),
    "mean": (sm.MeanAccumulator(), {"values": "score", "sample_weight": "weight"}),
    "own kind": (
        sm.Grouped(AbsoluteError(tolerance=0.5), key="site"),
        {"y_true": "flag", "y_pred": "score", "site": "country"},
    ),
}


def arguments(roles, data):
    """The arguments of update(), with each column name replaced by its entry in `data`."""
    return {
        role: arguments(name, data) if isinstance(name, dict) else data[name]
        for role, name in roles.items()
    }


def one_pass(case, part=slice(None)):
    template, roles = CASES[case]
    data = {name: column[part] for name, column in columns().items()}
    return template.empty().update(**arguments(roles, data))
