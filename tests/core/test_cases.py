"""Worked examples, and faults that users of other libraries have reported."""

import itertools
import math
import tracemalloc

import numpy as np
import pytest
from pytest import approx

import streammetrics as sm
from streammetrics import ConfusionAccumulator, ROCAccumulator


def confusion(truth, predicted, **settings):
    return ConfusionAccumulator(**settings).update(list(truth), list(predicted)).compute()


def digits(text):
    return map(int, text)


def test_accuracy():
    assert confusion(digits("0110101101"), digits("1010101001")).accuracy == 0.7


def test_a_label_that_is_only_predicted():
    result = confusion([1, 9, 9, 8, 0, 6, 1, 2], [1, 9, 9, 5, 1, 0, 2, 2])
    assert (result.accuracy, result.correct) == (0.5, 4)
    assert result.labels == (0, 1, 2, 5, 6, 8, 9)
    assert (result[5].support, result[5].fp) == (0, 1)


def test_binary_counts_and_mcc():
    result = confusion(digits("111111110000"), digits("001111111000"))
    assert (result[1].tp, result[1].fn, result[1].fp, result[1].tn) == (6, 2, 1, 3)
    assert result.mcc == approx(0.478091, abs=1e-6)


def test_chinese_labels():
    result = confusion("狗猫狗狗猫猫狗狗猫猫", "猫猫狗狗猫猫狗狗猫猫")
    assert result.labels == ("狗", "猫")
    assert result.matrix.tolist() == [[4, 1], [0, 5]]
    assert result.table().split("\n") == [
        "actual \\ predicted  狗  猫",
        "狗                   4   1",
        "猫                   0   5",
    ]


def test_three_classes():
    result = confusion("abpbbbbpbpbbpppa", "abppppbpbpbbaapb")
    assert result.matrix.tolist() == [[1, 1, 0], [0, 5, 3], [2, 0, 4]]
    parts = [*(result[label] for label in "abp"), result.weighted]
    assert [[round(x, 2) for x in (p.precision, p.recall, p.f1)] for p in parts] == [
        [0.33, 0.5, 0.4],
        [0.83, 0.62, 0.71],
        [0.57, 0.67, 0.62],
        [0.67, 0.62, 0.64],
    ]


def test_everything_predicted_positive():
    result = confusion([1] * 95 + [0] * 5, [1] * 100)
    assert (result.accuracy, result[1].recall, result[1].specificity) == (0.95, 1, 0)
    assert (round(result[1].f1, 3), result.balanced_accuracy, result.mcc) == (0.974, 0.5, 0)


def test_scale_is_not_guessed_per_batch():
    accumulator = ROCAccumulator().update([0, 0], [0.85, 0.95]).update([1, 1], [1.1, 1.4])
    assert accumulator.compute().auc == 1


def test_the_result_is_not_a_mean_of_batches():
    accumulator = ConfusionAccumulator().update([1, 0], [1, 0]).update([1, 1, 1, 0], [0, 0, 1, 1])
    assert accumulator.compute()[1].f1 == 4 / 7


@pytest.mark.parametrize("truth", [[1, 0, 0, 0], [0, 0, 0, 1]])
def test_ties_are_not_ranked_by_arrival(truth):
    result = ROCAccumulator().update(truth, [0.3] * 4).compute()
    assert (result.average_precision, result.auc) == (0.25, 0.5)


def test_classes_are_not_in_arrival_order():
    first = ConfusionAccumulator().update(["spam", "spam"], ["spam", "ham"])
    second = ConfusionAccumulator().update(["ham"] * 3, ["ham"] * 3)
    for total in (first + second, second + first):
        assert total.compute().matrix.tolist() == [[3, 0], [1, 1]]


def test_a_batch_of_one_class():
    accumulator = ConfusionAccumulator().update([0, 1, 1], [0, 1, 0]).update([1, 1], [1, 1])
    assert accumulator.compute().matrix.tolist() == [[1, 0], [1, 3]]


def test_sums_do_not_depend_on_order():
    states = set()
    for weights, cut in itertools.product(itertools.permutations([0.1, 0.2, 0.3]), range(4)):
        accumulator = ConfusionAccumulator()
        for part in (weights[:cut], weights[cut:]):
            accumulator.update([1] * len(part), [1] * len(part), part)
        assert accumulator.compute().correct == math.fsum(weights)
        states.add(accumulator.to_bytes())
    assert len(states) == 1


@pytest.mark.parametrize(
    ("truth", "scores"),
    [
        ([0, 1, 0, 1], [41, 43, 42, 44]),
        ([0, 0, 1, 1], [1e-5, 2e-5, 3e-4, 4e-4]),
        ([1, 1, 0, 0], 1 - np.array([1e-5, 2e-5, 3e-4, 4e-4])),
    ],
)
@pytest.mark.parametrize("max_bins", [2, 65536])
def test_large_or_skewed_scores_keep_their_order(truth, scores, max_bins):
    result = ROCAccumulator(max_bins=max_bins).update(truth, scores).compute()
    assert result.auc == 1 if result.exact else result.auc_bounds[1] == 1


def test_a_score_at_the_threshold_is_positive_everywhere():
    batch = [0, 1, 1], [0.25, 0.5, 0.75]
    assert ConfusionAccumulator(threshold=0.5).update(batch).compute()[1].recall == 1
    _, tpr, thresholds = ROCAccumulator().update(batch).compute().roc_curve()
    assert tpr[thresholds == 0.5].tolist() == [1]


def test_the_threshold_is_compared_in_float64():
    scores = np.float32([0.7])  # 0.699999988...
    assert ConfusionAccumulator(threshold=0.7).update([1], scores).compute().accuracy == 0
    multilabel = sm.MultilabelConfusionAccumulator(threshold=0.7).update([[1]], [scores])
    assert multilabel.compute().subset_accuracy == 0


def test_the_auc_of_one_class_is_nan():
    result = ROCAccumulator().update([0, 0, 0], [0.1, 0.2, 0.3]).compute()
    assert np.isnan([result.auc, *result.auc_bounds, result.average_precision, result.ks]).all()
    assert np.isnan([result.eer, result.partial_auc(0.1), *result.auc_interval()]).all()


def test_absent_classes_do_not_lower_the_average():
    assert confusion([0, 3, 3, 0], [0, 3, 3, 0], labels=range(5)).macro.f1 == 1


def test_a_class_that_is_only_predicted():
    accumulator = ConfusionAccumulator(range(4)).update([0, 0, 1, 1], [0, 2, 1, 1])
    assert accumulator.compute().macro.recall == 0.5
    assert accumulator.compute(zero_division=math.nan).macro.recall == 0.75
    assert math.isnan(accumulator.compute()[2].recall)


def test_shards_without_rows():
    full = ConfusionAccumulator().update([0, 1], [0, 0])
    assert sum([ConfusionAccumulator(), full, ConfusionAccumulator().update([], [])]) == full


def test_a_result_is_fresh_after_a_merge():
    accumulator = ROCAccumulator().update([0, 1], [0.25, 0.65])
    before = accumulator.compute()
    accumulator.merge(ROCAccumulator().update([0, 1], [0.85, 0.45]))
    assert (before.auc, accumulator.compute().auc) == (1, 0.5)


def test_a_checkpoint_has_the_state(tmp_path):
    ConfusionAccumulator().update([0, 1, 1], [0, 1, 1]).save(tmp_path / "state")
    result = sm.load(tmp_path / "state").update([1], [0]).compute()
    assert (result.n, result.accuracy) == (4, 0.75)


@pytest.mark.parametrize(("labels", "megabytes"), [(None, 3), (range(100_000), 15)])
def test_a_hundred_thousand_classes(labels, megabytes):
    tracemalloc.start()
    result = confusion([5, 70_000, 99_999], [5, 70_000, 5], labels=labels)
    assert (result.accuracy, result.macro.f1) == (2 / 3, approx(5 / 9))
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert peak < megabytes * 1e6
