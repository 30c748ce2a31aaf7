"""A threshold for each label, and choosing them from a ROC result."""

import math
import pickle

import numpy as np
import pandas as pd
import polars as pl
import pyarrow as pa
import pytest
from sklearn import metrics

import streammetrics as sm
from streammetrics import state_format

Tags = sm.MultilabelConfusionAccumulator
LABELS, THRESHOLDS = ["cat", "dog", "owl"], [0.1, 0.7, 0.3]
RNG = np.random.default_rng(0)
TRUTH = (RNG.random((400, 3)) < [0.05, 0.5, 0.2]).astype(int)
# As float32, 0.7 is below the threshold 0.7, and 0.1 and 0.3 are above theirs.
SCORES = (RNG.random((400, 3)) * 0.8 + 0.2 * TRUTH).round(1).astype(np.float32)
WEIGHTS = RNG.random(400)


@pytest.mark.parametrize(
    "given",
    [
        THRESHOLDS,
        np.array(THRESHOLDS),
        pl.Series(THRESHOLDS),
        pa.array(THRESHOLDS),
        {"owl": 0.3, "cat": 0.1, "dog": 0.7},
        pd.Series({"owl": 0.3, "cat": 0.1, "dog": 0.7}),
    ],
)
def test_each_label_has_its_own_threshold(given):
    tags = Tags(LABELS, threshold=given).update(TRUTH, SCORES, WEIGHTS)
    predicted = SCORES.astype(float) >= THRESHOLDS
    expected = metrics.multilabel_confusion_matrix(TRUTH, predicted, sample_weight=WEIGHTS)
    np.testing.assert_allclose(tags.compute().matrix, expected)
    assert tags.settings["threshold"] == tuple(THRESHOLDS)


def test_labels_that_are_numbers_go_by_name_and_not_by_place():
    by_index = {2: 0.3, 0: 0.1, 1: 0.7}
    assert Tags(threshold=by_index) == Tags(threshold=THRESHOLDS)
    assert Tags([1, 2, 0], threshold=by_index).settings["threshold"] == (0.7, 0.3, 0.1)
    assert Tags(LABELS, threshold=[0.5] * 3) == Tags(LABELS, threshold=0.5)


def test_they_are_saved_and_merged_and_unlike_ones_are_refused():
    template = sm.Grouped(Tags(LABELS, threshold=[0.1, math.inf, -0.0], ignore=-1))
    truth, keys = np.where(SCORES > 0.8, -1, TRUTH), np.arange(400) % 3
    first, second, whole = (
        template.empty().update(truth[part], SCORES[part], by=keys[part])
        for part in (slice(150), slice(150, None), slice(None))
    )
    assert sm.from_bytes(first.to_bytes()) + pickle.loads(pickle.dumps(second)) == whole
    assert whole.compute().overall["cat"].tp == ((truth[:, 0] == 1) & (SCORES[:, 0] > 0)).sum()
    for other in (0.1, [0.1, 0.2, 0]):
        with pytest.raises(ValueError, match="threshold differs"):
            whole.merge(sm.Grouped(Tags(LABELS, threshold=other, ignore=-1)))


@pytest.mark.parametrize(
    ("labels", "given", "message"),
    [
        (LABELS, [0.5, 0.5], "2 values, but labels has 3"),
        (LABELS, {"cat": 0.5, "dog": 0.5}, r"no value for the labels \['owl'\]"),
        (LABELS, dict.fromkeys([*LABELS, "ant"], 0.5), r"names \['ant'\]"),
        (None, {"cat": 0.5}, "pass labels= too"),
        (["cat"], pd.Series([0.1, 0.2], ["cat", "cat"]), "more than once"),
        (None, [0.5, math.nan], "must be a number, got nan"),
        (None, [[0.5, 0.5]], "must be a number"),
        (None, {0.1, 0.2}, "must be a number"),
        (None, "0.5", "must be a number"),
        (None, [], "between 1 and"),
    ],
)
def test_bad_thresholds(labels, given, message):
    with pytest.raises(ValueError, match=message):
        Tags(labels, threshold=given)


@pytest.mark.parametrize("given", [[0.5], [0.5, 0.6]])
def test_other_columns_are_refused_and_nothing_is_lost(given):
    tags, width = Tags(threshold=given), len(given)
    with pytest.raises(ValueError, match=f"3 label columns, but threshold has {width}"):
        tags.update(TRUTH, SCORES)
    assert tags.update([], []).update(TRUTH[:, :width], SCORES[:, :width]).compute().n == 400


def test_a_saved_state_with_other_columns_is_refused():
    document = state_format.decode(Tags(threshold=THRESHOLDS).update(TRUTH, SCORES).to_bytes())
    dict(document["accumulator"]["settings"])["threshold"].pop()
    with pytest.raises(ValueError, match="threshold has 2"):
        sm.from_bytes(state_format.encode(document))


@pytest.mark.parametrize("labels", [None, LABELS])
def test_chosen_thresholds_give_each_label_its_best_f1(labels):
    roc = sm.MultilabelROCAccumulator(labels).update(TRUTH, SCORES, WEIGHTS).compute()
    result = Tags(labels, threshold=roc.best_thresholds()).update(TRUTH, SCORES, WEIGHTS).compute()
    for index, label in enumerate(result.labels):
        own = TRUTH[:, index], SCORES[:, index]
        precision, recall, _ = metrics.precision_recall_curve(*own, sample_weight=WEIGHTS)
        best = (2 * precision * recall / (precision + recall)).max()
        assert result[label].f1 == pytest.approx(best)


def test_each_way_to_choose_is_that_of_one_label():
    roc = sm.MultilabelROCAccumulator(LABELS).update(TRUTH, SCORES).compute()
    costs = {"fp_cost": 1, "fn_cost": 9}
    for how in ({"metric": "mcc"}, {"metric": "fpr", "higher_is_better": True}, costs):
        assert roc.best_thresholds(**how) == {
            x: roc[x].best_threshold(**how).threshold for x in roc
        }
    for limit in ("top", "max_fpr", "min_recall", "min_precision"):
        how = {limit: 0.4}
        assert roc.thresholds_at(**how) == {x: roc[x].at(**how).threshold for x in roc}


def test_a_label_with_no_threshold_is_named_or_gets_the_default():
    roc = sm.MultilabelROCAccumulator(LABELS).update(TRUTH * [1, 0, 1], SCORES).compute()
    with pytest.raises(ValueError, match=r"label 'dog': .* no positive rows. Pass default="):
        roc.best_thresholds()
    assert roc.best_thresholds(default=math.inf)["dog"] == math.inf
    assert roc.thresholds_at(min_precision=0.9, default=2)["dog"] == 2
    with pytest.raises(ValueError, match="must be one of"):
        roc.best_thresholds("f2", default=0.5)
