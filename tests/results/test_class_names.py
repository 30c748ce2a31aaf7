"""`compute(names=...)` gives the same numbers under other names, in every kind and container."""

import json
import pickle

import numpy as np
import pandas as pd
import pytest
from sklearn import metrics

import streammetrics as sm
from streammetrics.results.metrics.lookup import reader

NAMES = ["negative", "neutral", "positive"]
rng = np.random.default_rng(0)
TRUTH = rng.integers(0, 3, 300)
SCORES = rng.dirichlet(np.ones(3), 300) / 2 + np.eye(3)[TRUTH] * rng.random((300, 1)) / 4
TAGS = rng.random((300, 3)) < SCORES
KEYS = {"by": rng.integers(0, 3, 300), "step": np.arange(300) // 50, "unit": np.arange(300)}

# Each kind, its truth, and a metric of one class.
KINDS = {
    "confusion": (sm.ConfusionAccumulator, TRUTH, "f1"),
    "class_roc": (lambda: sm.MulticlassROCAccumulator(ovo=True), TRUTH, "auc"),
    "multilabel": (lambda: sm.MultilabelConfusionAccumulator(threshold=0.25), TAGS, "recall"),
    "multilabel_roc": (sm.MultilabelROCAccumulator, TAGS, "average_precision"),
}
# Each container, and the prefix of its keys.
CONTAINERS = {
    "alone": (lambda x: x, ""),
    "collection": (lambda x: sm.Collection(a=x, a_b=x), "a_b_"),
    "window": (lambda x: sm.Window(x, 4), ""),
    "grouped": (sm.Grouped, ""),
    "jackknife": (lambda x: sm.Jackknife(x, 8), ""),
    "nested": (lambda x: sm.Jackknife(sm.Grouped(sm.Collection(m=sm.Window(x, 4))), 8), "m_"),
}


def fed(accumulator, truth=TRUTH, scores=SCORES):
    return accumulator.update(truth, scores, **{x: KEYS[x] for x in accumulator.keys_needed})


@pytest.mark.parametrize("kind", KINDS)
@pytest.mark.parametrize("container", CONTAINERS)
def test_only_the_names_change(kind, container):
    (make, truth, metric), (wrap, prefix) = KINDS[kind], CONTAINERS[container]
    accumulator = fed(wrap(make()), truth)
    before = accumulator.to_bytes()
    plain, named = accumulator.compute(), accumulator.compute(names=NAMES)
    assert accumulator.to_bytes() == before
    assert list(named.scalars().values()) == list(plain.scalars().values())
    assert named.scalars()[f"{prefix}{metric}_positive"] == plain.scalars()[f"{prefix}{metric}_2"]
    assert f"{prefix}{metric}_2" not in named.scalars()
    assert '"label": "positive"' in json.dumps(named.to_dict())
    assert pickle.loads(pickle.dumps(named)).scalars() == named.scalars()
    if container != "nested":  # whose records take many intervals
        renamed = plain.to_frame()
        renamed["label"] = renamed["label"].map(dict(enumerate(NAMES)))
        assert named.to_frame().to_csv() == renamed.to_csv()
    if container in ("jackknife", "nested"):
        interval = named.interval(f"{prefix}{metric}_positive")
        assert tuple(interval) == tuple(plain.interval(f"{prefix}{metric}_2"))
        assert interval.low < interval.high


@pytest.mark.parametrize("kind", KINDS)
def test_columns_stay_fast_and_go_by_the_names_alone(kind):
    make, truth, metric = KINDS[kind]
    accumulator = fed(sm.Grouped(sm.Collection(m=make())), truth)
    plain, named = accumulator.compute(), accumulator.compute(names=NAMES)
    assert (named._fast_column(f"m_{metric}_neutral") == plain.column(f"m_{metric}_1")).all()
    path = f"m.classes.neutral.{metric}"
    assert named.column(path) == pytest.approx(plain.column(f"m_{metric}_1"))
    for old in (f"m_{metric}_1", f"m.classes.1.{metric}"):
        with pytest.raises(KeyError, match="positive"):
            named.column(old)
    swapped = accumulator.compute(names={0: "1", 1: "0"})
    assert (swapped.column(f"m_{metric}_0") == plain.column(f"m_{metric}_1")).all()


def test_the_report_is_that_of_scikit_learn_with_target_names():
    result = fed(sm.ConfusionAccumulator()).compute(names=NAMES)
    expected = metrics.classification_report(TRUTH, SCORES.argmax(1), target_names=NAMES)
    assert result.report() == expected
    assert result.labels == tuple(NAMES) and "neutral" in result.table()
    assert result.top_confusions(1)[0].true in NAMES


@pytest.mark.parametrize(
    "names",
    [
        tuple(NAMES),
        np.array(NAMES),
        dict(reversed(list(enumerate(NAMES)))),
        {"2": "positive", "0": "negative", "1": "neutral", "3": "unused"},
        {np.int64(x): np.str_(name) for x, name in enumerate(NAMES)},
        pd.Series(NAMES[::-1], index=[2, 1, 0]),
    ],
)
def test_the_forms_of_names(names):
    assert fed(sm.ConfusionAccumulator()).compute(names=names).labels == tuple(NAMES)


def test_a_sequence_goes_by_label_and_not_by_place():
    assert sm.ConfusionAccumulator().update([2], [2]).compute(names=NAMES).labels == ("positive",)
    backwards = sm.ConfusionAccumulator([2, 1, 0]).compute(names=NAMES)
    assert backwards.labels == tuple(NAMES[::-1])
    assert sm.ConfusionAccumulator(NAMES).compute(names=NAMES).labels == tuple(NAMES)
    with pytest.raises(ValueError, match="labels 0 to 2, but the result has the label 3"):
        sm.Grouped(sm.ConfusionAccumulator()).update([1, 2, 3], [1, 2, 3], by=0).compute(
            names=NAMES
        )


def test_a_label_that_a_mapping_lacks_stays():
    words = sm.ConfusionAccumulator().update(["a", "b"], ["a", "b"])
    assert words.compute(names={"b": "bee"}).labels == ("a", "bee")
    with pytest.raises(ValueError, match="'a' and 'b' would both be called 'a'"):
        words.compute(names={"b": "a"})


def test_labels_that_share_a_name_are_told_apart_whichever_occur():
    names = ["crane", "hen", "crane"]
    assert fed(sm.ConfusionAccumulator()).compute(names=names).labels == (
        "crane_0",
        "hen",
        "crane_2",
    )
    assert sm.ConfusionAccumulator().update([2], [2]).compute(names=names).labels == ("crane_2",)


def test_names_whose_keys_collide_keep_their_own_columns():
    accumulator = fed(sm.Grouped(sm.ConfusionAccumulator()))
    named = accumulator.compute(names=["a b", "a_b", "猫"])
    for key, label in (("f1_a_b", 0), ("f1_a_b.2", 1), ("f1_u732b", 2)):
        assert (named.column(key) == accumulator.compute().column(f"f1_{label}")).all()


@pytest.mark.parametrize(
    ("names", "message"),
    [
        ({"negative": 0}, "not label2id"),
        ("abc", "must map labels"),
        (set(NAMES), "must map labels"),
        ([], "must map labels"),
        ({0: "a", "0": "b"}, "two names"),
        ({0.5: "a"}, "integers or strings"),
        (["a", "a", "a_0"], "would both be called 'a_0'"),
    ],
)
def test_bad_names_are_refused(names, message):
    with pytest.raises(ValueError, match=message):
        sm.ROCAccumulator().compute(names=names)


def test_an_ignored_label_needs_no_name_and_stays_out_of_averages():
    accumulator = sm.ConfusionAccumulator(ignore=[0, -100, "positive"]).update(
        [1, 2, 2], [0, -100, 2]
    )
    named = accumulator.compute(names=NAMES)
    assert named.labels == (-100, *NAMES)
    assert named.macro.f1 == accumulator.compute().macro.f1 == pytest.approx(1 / 3)


def test_kinds_without_labels_are_unchanged():
    accumulator = fed(sm.Collection(top=sm.TopKAccumulator([1, 2]), best=sm.TopKAccumulator(1)))
    assert accumulator.compute(names=NAMES).scalars() == accumulator.compute().scalars()


def test_intervals_and_comparisons():
    a = fed(sm.Jackknife(sm.Grouped(sm.ConfusionAccumulator()), 16))
    b = fed(a.empty(), scores=SCORES[::-1])
    plain, named = sm.compare(a, b, "f1_2"), sm.compare(a, b.to_bytes(), "f1_positive", names=NAMES)
    assert (named.low, named.high, named.paired) == (plain.low, plain.high, True)
    results = a.compute(names=NAMES), b.compute(names=NAMES)
    groups = sm.compare_groups(*results, "f1_positive", names=NAMES)
    assert groups[1].low == sm.compare_groups(a, b, "f1_2")[1].low
    gap = results[0].interval(lambda result: result.gap("f1_positive"))
    assert tuple(gap) == tuple(a.compute().interval(lambda result: result.gap("f1_2")))
    alone = fed(sm.ConfusionAccumulator())
    assert alone.compute(names=NAMES).interval("f1_neutral") == alone.compute().interval("f1_1")


@pytest.mark.filterwarnings("ignore::streammetrics.CrowdedScoresWarning")
def test_crowded_classes_keep_their_ranges():
    accumulator = fed(sm.Grouped(sm.MulticlassROCAccumulator(max_bins=4)))
    plain, named = accumulator.compute(), accumulator.compute(names=NAMES)
    assert named.bounds()["auc_neutral"] == plain.bounds()["auc_1"]
    assert (named._fast_column("auc_neutral_low") == plain.column("auc_1_low")).all()
    assert reader("auc_neutral", [named]).read(named).is_range
