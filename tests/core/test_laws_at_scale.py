"""The same laws on enough rows to reach the paths for large batches and long streams."""

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

import streammetrics as sm
from streammetrics import state_format
from streammetrics.counting.histogram import combining, dealing
from streammetrics.engine.tray import Tray
from tests.core.shapes import SHAPES, sample
from tests.core.subjects import BUILT_IN_KINDS, SUBJECTS

pytestmark = pytest.mark.filterwarnings("ignore::streammetrics.CrowdedScoresWarning")

few = settings(max_examples=max(settings().max_examples // 10, 3))
SEEDS = st.integers(0, 2**32)


def test_every_kind_of_accumulator_is_in_the_law_suite():
    assert {subject.make().kind for subject in SUBJECTS.values()} == BUILT_IN_KINDS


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


def calls_of(monkeypatch, owner, name):
    """A list that grows with each call, to show that a test reaches the path that it is for."""
    calls, function = [], getattr(owner, name)
    monkeypatch.setattr(owner, name, lambda *args: calls.append(name) or function(*args))
    return calls


@pytest.mark.parametrize(
    ("shape", "types", "is_weighted"),
    [
        ("percent", "dd", False),
        ("tanh, both ends", "ff", True),
        ("saturated", "fd", False),
        ("logits", "df", True),
    ],
)
def test_counting_into_known_bins_equals_sorting(shape, types, is_weighted, monkeypatch):
    rng, (truth, scores) = np.random.default_rng(0), sample(shape, 2_600_000)
    scores[rng.integers(len(scores), size=600)] = [np.inf, -np.inf, 0.0, -0.0, 0.5, 2.0] * 100
    weights = rng.lognormal(size=len(truth)) if is_weighted else None
    parts = slice(1_500_000), slice(1_500_000, None)

    def counted():
        accumulator = sm.ROCAccumulator(focus=0.3)
        for part, dtype in zip(parts, types, strict=True):
            own = None if weights is None else weights[part]
            accumulator.update(truth[part], scores[part].astype(dtype), own).state()
        return accumulator.to_bytes()

    calls = calls_of(monkeypatch, combining, "_counted_into")
    with_table = counted()
    assert calls
    monkeypatch.setattr(combining, "is_worth_a_table", lambda *_: False)
    monkeypatch.setattr(combining, "rows_that_fill", lambda *_, **__: np.inf)
    assert with_table == counted()


def awkward_scores(rng, rows, dtype, extremes):
    """With ties, both zeros, and neighbours that differ in the last bits alone."""
    scores = rng.choice([-1, 0.3, 1, 700], rows).astype(dtype)
    scores *= 1 + rng.integers(-40, 40, rows).astype(dtype) * np.finfo(dtype).eps
    kinds = rng.integers(4, size=rows)
    scores[kinds == 0] = rng.normal(size=np.count_nonzero(kinds == 0))
    edges = [0.0, -0.0, np.finfo(dtype).smallest_subnormal, *extremes]
    scores[kinds == 1] = rng.choice(edges, np.count_nonzero(kinds == 1))
    return scores


@pytest.mark.parametrize("dtype", [np.float32, np.float64])
@pytest.mark.parametrize("values", ["finite", "infinite", "not negative"])
@pytest.mark.parametrize("is_weighted", [False, True])
def test_thousands_of_groups_each_equal_their_rows_alone(dtype, values, is_weighted, monkeypatch):
    rng, rows = np.random.default_rng(0), 150_000
    scores = awkward_scores(rng, rows, dtype, [np.inf, -np.inf] if values == "infinite" else [])
    if values == "not negative":
        scores[scores < 0] = -0.0
    columns = {"y_true": rng.random(rows) < 0.3, "y_score": scores}
    columns |= {"sample_weight": rng.lognormal(size=rows)} if is_weighted else {}
    keys = (3000 * rng.random(rows) ** 3).astype(int)
    template = sm.ROCAccumulator(max_bins=256)

    calls = calls_of(monkeypatch, dealing, "PackedRows")
    groups = sm.Grouped(template).update(columns, by=keys).state()["groups"]
    assert calls
    for slot in [0, 1, 2, *rng.integers(len(groups.parents), size=30)]:
        own = keys == groups.keys[0].expanded()[slot]
        alone = template.empty().update({name: column[own] for name, column in columns.items()})
        group = groups.inner.take(np.array([slot]))
        assert state_format.encode(group) == state_format.encode(alone.state())
    assert_any_batching_agrees(sm.Grouped(sm.ROCAccumulator()), columns | {"by": keys}, rng)


def class_scores():
    return sm.Collection(
        confusion=sm.ConfusionAccumulator(),
        roc=sm.MulticlassROCAccumulator(scale="logit", max_bins=512),
        top=sm.TopKAccumulator(2),
        calibration=sm.CalibrationAccumulator(scale="logit"),
    )


@pytest.mark.parametrize(
    ("make", "classes", "predict"),
    [
        (sm.ConfusionAccumulator, 7, lambda rng, rows: rng.integers(7, size=rows)),
        (sm.ROCAccumulator, 2, lambda rng, rows: rng.normal(size=rows)),
        (sm.CalibrationAccumulator, 2, lambda rng, rows: rng.random(rows)),
        (class_scores, 5, lambda rng, rows: rng.normal(size=(rows, 5))),
    ],
)
def test_small_tuples_that_wait_in_trays_equal_one_batch(make, classes, predict, monkeypatch):
    rng, accumulator, seen = np.random.default_rng(0), make(), []
    calls = calls_of(monkeypatch, Tray, "columns")
    for _ in range(40):  # runs of batches of one form
        truth_type, is_narrow = rng.choice(["i8", "i4", "u1", "?"]), rng.random() < 0.5
        weight_type = rng.choice([None, None, "f4", "f8"])
        for rows in rng.choice([1, 7, 64, 1000], rng.integers(1, 30)):
            truth, values = rng.integers(classes, size=rows).astype(truth_type), predict(rng, rows)
            values = values.astype(f"{values.dtype.kind}4") if is_narrow else values
            weights = rng.lognormal(size=rows).astype(weight_type) if weight_type else np.ones(rows)
            seen.append((truth.astype(int), values.copy(), weights.copy()))
            accumulator.update((truth, values, weights) if weight_type else (truth, values))
            truth[:], values[:], weights[:] = 0, 0, 0  # callers reuse their buffers
        if rng.random() < 0.1:
            accumulator.compute()
    assert accumulator == make().update(*map(np.concatenate, zip(*seen, strict=True)))
    assert calls
