"""The same laws on enough rows to reach the paths for large batches and long streams."""

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

import streammetrics as sm
from streammetrics.engine.settings import KINDS
from tests.core.shapes import SHAPES, sample
from tests.core.subjects import SUBJECTS

few = settings(max_examples=max(settings().max_examples // 10, 3))
SEEDS = st.integers(0, 2**32)


def test_every_kind_of_accumulator_is_in_the_law_suite():
    assert {subject.make().kind for subject in SUBJECTS.values()} == set(KINDS)


def assert_any_batching_agrees(template, columns, rng):
    """One batch against batches of wildly different sizes, dealt to two shards."""
    rows = len(columns["y_true"])
    shards, start = [template.empty(), template.empty()], 0
    while start < rows:
        size = int(np.exp(rng.uniform(0, np.log(rows / 4))))
        buffers = {name: column[start : start + size].copy() for name, column in columns.items()}
        plain = len(buffers) == 2 and rng.random() < 0.5  # a bare pair takes a shortcut
        shard = shards[int(rng.random() < 0.2)].update(
            tuple(buffers.values()) if plain else buffers
        )
        for buffer in buffers.values():
            buffer[...] = buffer[0]  # callers reuse their buffers
        if rng.random() < 0.01:
            shard.compute()
        start += size
    order = rng.permutation(rows)
    whole = template.empty().update({name: column[order] for name, column in columns.items()})
    assert sum(shards).to_bytes() == whole.to_bytes() == sm.from_bytes(whole.to_bytes()).to_bytes()


def weights_for(rng, rows):
    options = [
        None,
        rng.lognormal(size=rows),
        np.exp(rng.uniform(-90, 90, rows)),
        rng.random(rows) < 0.9,
    ]
    weights = options[rng.integers(4)]
    return {} if weights is None else {"sample_weight": weights}


@pytest.mark.parametrize("shape", SHAPES)
@few
@given(seed=SEEDS, order=st.sampled_from(["random", "sorted", "outliers"]))
def test_long_score_streams(shape, seed, order):
    rng, (truth, scores) = np.random.default_rng(seed), sample(shape, 500_000, seed)
    if order == "sorted":
        scores = np.sort(scores)
    if order == "outliers":
        scores[rng.integers(len(scores), size=6)] = [np.inf, -np.inf, 0.0, -0.0, 1.0, -1e30]
    columns = {"y_true": truth, "y_score": scores, **weights_for(rng, len(truth))}
    assert_any_batching_agrees(sm.ROCAccumulator(max_bins=8192), columns, rng)


@pytest.mark.parametrize("classes", [2, 3, 16, 300, 5000])
@few
@given(seed=SEEDS, names=st.sampled_from(["0..K", "1..K", "sparse", "words", "uint8"]))
def test_long_label_streams(classes, seed, names):
    rng = np.random.default_rng(seed)
    labels = {
        "0..K": np.arange(classes),
        "1..K": np.arange(classes) + 1,
        "sparse": rng.integers(-(2**62), 2**62, classes),
        "words": np.array([f"class {index}" for index in range(classes)]),
        "uint8": np.arange(classes).astype(np.uint8),
    }[names]
    # Classes keep turning up as the stream goes on.
    reach = np.linspace(1, classes + 0.9, 150_000).astype(int)
    truth, predicted = labels[rng.integers(reach)], labels[rng.integers(reach)]
    columns = {"y_true": truth, "y_pred": predicted, **weights_for(rng, len(truth))}
    assert_any_batching_agrees(sm.ConfusionAccumulator(), columns, rng)


@pytest.mark.parametrize("classes", [3, 40])
@few
@given(seed=SEEDS)
def test_long_streams_of_class_scores_in_containers(classes, seed):
    rng, rows = np.random.default_rng(seed), 600_000 // classes
    members = sm.Collection(
        confusion=sm.ConfusionAccumulator(ignore=0),
        roc=sm.MulticlassROCAccumulator(scale="logit", max_bins=100),
        top=sm.TopKAccumulator([1, 2]),
        calibration=sm.CalibrationAccumulator(scale="logit"),
    )
    template = sm.Collection(all=members, sliced=sm.Grouped(sm.Window(members, 3)))
    columns = {
        "y_true": rng.integers(classes, size=rows),
        "y_score": rng.normal(size=(rows, classes)).round(2).astype(np.float32),
        "by": rng.integers(4, size=rows),
        "step": np.arange(rows) * 8 // rows - rng.integers(3, size=rows),
        **weights_for(rng, rows),
    }
    assert_any_batching_agrees(template, columns, rng)


@pytest.mark.parametrize("classes", [2, 9, 24, 25, 200])
@pytest.mark.parametrize("order", "CF")
def test_a_softmax_is_the_same_alone_and_in_a_batch(classes, order):
    rng = np.random.default_rng(0)
    truth, logits = rng.integers(classes, size=12), rng.normal(size=(12, classes)).copy(order)
    template = sm.Collection(
        roc=sm.MulticlassROCAccumulator(scale="logit", max_bins=12),
        loss=sm.CalibrationAccumulator(scale="logit"),
    )
    alone = sum(template.empty().update(truth[i : i + 1], logits[i : i + 1]) for i in range(12))
    assert alone == template.update(truth, logits)


@few
@given(seed=SEEDS)
def test_long_multilabel_streams(seed):
    rng, shape = np.random.default_rng(seed), (150_000, 5)
    template = sm.Collection(
        roc=sm.MultilabelROCAccumulator(max_bins=8192, ignore=-1),
        confusion=sm.MultilabelConfusionAccumulator(threshold=0.5, ignore=-1),
    )
    columns = {"y_true": rng.integers(-1, 2, shape), "y_score": rng.random(shape)}
    assert_any_batching_agrees(template, columns | weights_for(rng, shape[0]), rng)
