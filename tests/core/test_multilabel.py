"""The samples average, and labels on any axis."""

import math

import numpy as np
import pandas as pd
import pytest
from sklearn import metrics

import streammetrics as sm
from tests.core.saved_states import FOLDER, MARKS, TABLE

RATES = ("precision", "recall", "f1", "jaccard")
KINDS = [
    sm.MultilabelROCAccumulator,
    lambda **x: sm.MultilabelConfusionAccumulator(threshold=0.5, **x),
]


def tags(rows, labels, share=0.25):
    rng = np.random.default_rng(labels)
    truth = rng.random((rows, labels)) < share
    return truth, truth ^ (rng.random((rows, labels)) < 0.2), rng.random(rows)


@pytest.mark.filterwarnings("ignore::sklearn.exceptions.UndefinedMetricWarning")
@pytest.mark.parametrize("zero_division", [0, 1, math.nan])
@pytest.mark.parametrize("weighted", [False, True])
@pytest.mark.parametrize("shape", [(500, 3), (40, 127, 0.99), (40, 300, 0.9)])
def test_the_samples_average_equals_scikit_learn(shape, weighted, zero_division):
    truth, predicted, weights = tags(*shape)
    weights = weights if weighted else None
    accumulator = sm.MultilabelConfusionAccumulator().update(truth, predicted, weights)
    found = accumulator.compute(zero_division).samples
    options = {"average": "samples", "sample_weight": weights, "zero_division": zero_division}
    expected = metrics.precision_recall_fscore_support(truth, predicted, **options)[:3]
    assert (found.precision, found.recall, found.f1) == pytest.approx(expected, rel=1e-12)
    if not math.isnan(zero_division):  # which its Jaccard index does not take
        assert found.jaccard == pytest.approx(metrics.jaccard_score(truth, predicted, **options))


def test_the_report_equals_scikit_learn():
    truth, predicted, _ = tags(500, 4)
    result = sm.MultilabelConfusionAccumulator().update(truth, predicted).compute()
    assert result.report(4) == metrics.classification_report(
        truth, predicted, digits=4, zero_division=0
    )
    assert result.scalars()["samples_f1"] == result.to_dict()["samples"]["f1"] == result.samples.f1


def test_many_rows_at_once_give_the_bytes_of_a_few_at_a_time():
    truth, predicted, _ = tags(600, 3)
    blank = sm.MultilabelConfusionAccumulator()
    shards = [blank.empty().update(truth[i::60], predicted[i::60]) for i in range(60)]
    assert sum(shards) == blank.empty().update(truth, predicted)
    assert sum(shards) == blank.update(truth, predicted, np.ones(600))


def test_groups_of_many_rows_give_the_bytes_of_weighted_rows():
    truth, predicted, _ = tags(600, 3)
    blank, keys = sm.Grouped(sm.MultilabelConfusionAccumulator()), np.arange(600) % 7
    weighted = blank.empty().update(truth, predicted, np.ones(600), by=keys)
    assert blank.update(truth, predicted, by=keys) == weighted


def test_ignored_entries_are_in_no_rate_of_their_row():
    accumulator = sm.MultilabelConfusionAccumulator(ignore=-1)
    found = accumulator.update([[1, -1, 0], [-1, -1, -1]], [[1, 1, 1], [1, 1, 1]]).compute().samples
    assert [getattr(found, rate) for rate in RATES] == [0.5, 1, 2 / 3, 0.5]


@pytest.mark.parametrize("weight", [5e-324, 1e-20, 1e300])
def test_rows_that_are_skipped_do_not_swallow_light_ones(weight):
    accumulator = sm.MultilabelConfusionAccumulator()
    accumulator.update([[0, 0, 0], [1, 1, 1]], [[0, 0, 0], [1, 0, 0]], [1e20, weight])
    assert accumulator.compute(math.nan).samples.recall == 1 / 3


def test_with_no_defined_row_it_is_nan():
    accumulator = sm.MultilabelConfusionAccumulator()
    assert math.isnan(accumulator.compute().samples.f1)
    assert math.isnan(accumulator.update([[0, 0]], [[0, 0]]).compute(math.nan).samples.f1)
    assert accumulator.compute(1).samples.f1 == 1
    assert accumulator.empty().update([[1, 0]], [[0, 1]]).compute(1).samples.f1 == 0


@pytest.mark.parametrize("zero_division", [0, 1, math.nan])
def test_columns_of_groups_equal_each_group(zero_division):
    truth, predicted, weights = tags(90, 3)
    groups = sm.Grouped(sm.MultilabelConfusionAccumulator())
    result = groups.update(truth, predicted, weights, by=np.arange(90) // 2).compute(zero_division)
    for rate in RATES:
        expected = [getattr(part.samples, rate) for part in result.values()]
        np.testing.assert_array_equal(result._fast_column(f"samples_{rate}"), expected)


def test_its_interval_is_that_of_a_mean_and_has_room_when_all_rows_are_right():
    truth, predicted, _ = tags(400, 3)
    each = metrics.precision_recall_fscore_support(truth.T, predicted.T, zero_division=0)[2]
    blank, units = sm.Jackknife(sm.MultilabelConfusionAccumulator(), 32), np.arange(400)
    found = blank.empty().update(truth, predicted, unit=units).compute().interval("samples_f1")
    mean = (
        sm.Jackknife(sm.MeanAccumulator(), 32).update(each, unit=units).compute().interval("mean")
    )
    assert (found.value, found.standard_error) == pytest.approx((mean.value, mean.standard_error))
    perfect = blank.update(truth, truth, unit=units).compute(1).interval("samples_f1")
    assert 0.97 < perfect.low < 0.999 and perfect.high == 1


def test_a_state_of_format_1_says_that_it_has_none():
    old = sm.load(FOLDER / "v1" / "multilabel_confusion.state")
    new = old.empty().update(MARKS, TABLE)
    for accumulator in (
        old,
        old + new,
        new + old,
        sm.from_bytes(old.copy().update(MARKS, TABLE).to_bytes()),
    ):
        result = accumulator.compute()
        with pytest.raises(ValueError, match="state format 1"):
            _ = result.samples
        with pytest.raises(ValueError, match="state format 1"):
            result.interval("samples_f1")
        assert "samples_f1" not in result.scalars() and result.to_dict()["samples"] is None
        assert "samples avg" not in result.report() and "state format 1" in str(result)
    assert old.reset().update(MARKS, TABLE) == new


@pytest.mark.filterwarnings("ignore::streammetrics.CrowdedScoresWarning")
def test_new_groups_beside_old_ones_have_it():
    groups = sm.load(FOLDER / "format_1_cases" / "multilabel.state")
    result = groups.update([[1, 0, 1]] * 2, [[0.9, 0.1, 0.1]] * 2, by=[1, 2]).compute()
    np.testing.assert_array_equal(result.column("confusion_samples_recall"), [np.nan, np.nan, 0.5])
    assert result[2]["confusion"].samples.recall == 0.5


def test_after_without_it_is_refused():
    result = sm.MultilabelConfusionAccumulator().update(*tags(50, 3)).compute().without(0)
    with pytest.raises(ValueError, match="after without"):
        _ = result.samples
    assert "samples_f1" not in result.scalars()


@pytest.mark.parametrize("kind", KINDS)
@pytest.mark.parametrize("axis", [0, 1, 2, -2, -4])
@pytest.mark.parametrize("shape", [(4, 5, 2, 3), (4, 2, 1, 3), (4, 5, 2, 1)])
def test_labels_may_be_on_any_axis(kind, axis, shape):
    rng = np.random.default_rng(0)
    truth, scores, weights = rng.integers(-1, 2, shape), rng.random(shape), rng.random(shape[:-1])
    flat = truth.reshape(-1, shape[-1]), scores.reshape(-1, shape[-1]), weights.ravel()
    moved = np.moveaxis(truth, -1, axis).copy(), np.moveaxis(scores, -1, axis).tolist(), weights
    found = kind(ignore=-1, class_axis=axis).update(*moved).compute()
    assert found.to_dict() == kind(ignore=-1).update(*flat).compute().to_dict()


@pytest.mark.parametrize("kind", KINDS)
def test_errors_give_places_in_the_arrays_as_passed(kind):
    truth, scores = np.zeros((2, 3, 4), int), np.zeros((2, 3, 4))
    scores[1, 2, 0] = np.nan
    with pytest.raises(ValueError, match=r"\[1, 2, 0\] is nan"):
        kind(class_axis=1).update(truth, scores)
    truth[0, 1, 3] = 7
    with pytest.raises(ValueError, match=r"y_true\[0, 1, 3\] is 7"):
        kind(class_axis=1).update(truth, scores)
    with pytest.raises(ValueError, match="no class_axis=3"):
        kind(class_axis=3).update(truth, scores)


@pytest.mark.parametrize("kind", KINDS)
def test_keys_go_by_sample_and_a_frame_may_lie_on_its_side(kind):
    truth, predicted, _ = tags(12, 3)
    masks = [x.reshape(4, 3, 3).transpose(0, 2, 1) for x in (truth, predicted)]
    found = sm.Grouped(kind(class_axis=1)).update(*masks, by=list("aabb")).compute()
    assert found["b"].to_dict() == kind().update(truth[6:], predicted[6:]).compute().to_dict()
    turned = kind(labels=list("xyz"), class_axis=0)
    for part in ("abcdef", "ghijkl"):
        turned.update(*(pd.DataFrame(x[:6].T, columns=list(part)) for x in (truth, predicted)))
    assert turned.compute().labels == tuple("xyz") and turned.compute().n == 12
