"""At default settings, hard kinds of scores stay close to scikit-learn's exact values."""

import numpy as np
import pytest
from scipy.special import expit, softmax
from sklearn import metrics

import streammetrics as sm
from tests.core.shapes import SATURATING, sample

ROWS = 1_000_000


def exact_values(truth, scores, weights=None):
    """AUC, average precision and recall at 1% FPR, from one sort."""
    fpr, tpr, _ = metrics.roc_curve(truth, scores, sample_weight=weights, drop_intermediate=False)
    tp = tpr[1:] * np.average(truth, weights=weights)
    fp = fpr[1:] * np.average(~truth, weights=weights)
    return metrics.auc(fpr, tpr), np.diff(tpr) @ (tp / (tp + fp)), tpr[fpr <= 0.01].max()


@pytest.mark.parametrize("seed", [1, 2])  # test_against_sklearn.py has seed 0
@pytest.mark.parametrize("shape", SATURATING)
def test_scores_that_saturate_anywhere(shape, seed):
    truth, scores = sample(shape, ROWS, seed)
    accumulator = sm.ROCAccumulator().update(truth, scores)
    result, (auc, average_precision, recall) = accumulator.compute(), exact_values(truth, scores)
    assert not result.exact and not result.crowded
    assert abs(result.auc - auc) <= 1e-6
    assert result.auc_bounds[0] <= auc <= result.auc_bounds[1] <= result.auc_bounds[0] + 1e-4
    assert abs(result.average_precision - average_precision) <= 5e-5
    assert abs(result.at(max_fpr=0.01).recall - recall) <= 1e-3
    assert len(accumulator.to_bytes()) < 3e6


def assert_average_precision_is_close(truth, scores, weights=None):
    result = sm.ROCAccumulator().update(truth, scores, weights).compute()
    exact = metrics.average_precision_score(truth, scores, sample_weight=weights)
    assert not result.exact
    assert abs(result.average_precision - exact) <= 1e-3
    assert result.average_precision_bounds[0] <= exact <= result.average_precision_bounds[1]


@pytest.mark.parametrize("seed", range(5))
def test_heavy_tailed_weights(seed):
    rng = np.random.default_rng(seed)
    truth = rng.random(ROWS) < 0.01
    scores = expit(rng.normal(size=ROWS) + 2 * truth)
    assert_average_precision_is_close(truth, scores, rng.pareto(0.7, ROWS) + 1)


@pytest.mark.parametrize(("seed", "default"), list(enumerate([0.1, 0.5, 0.73, 0.9])))
def test_a_heavy_tie_among_the_scores(seed, default):
    rng = np.random.default_rng(seed)
    truth = rng.random(ROWS) < 0.1
    scores = expit(rng.normal(size=ROWS) + 2 * truth)
    assert_average_precision_is_close(truth, np.where(rng.random(ROWS) < 0.3, default, scores))


@pytest.mark.parametrize(("seed", "sharpness"), [(0, 6), (1, 20)])
def test_a_thousand_classes_in_percent(seed, sharpness):
    rng, rows, classes = np.random.default_rng(seed), 10_000, 1000
    truth = rng.permutation(np.arange(rows) % classes)
    logits = rng.normal(size=(rows, classes))
    logits[np.arange(rows), truth] += 4
    scores = 100 * softmax(sharpness * logits, axis=1)
    result = sm.MulticlassROCAccumulator(scale="raw").update(truth, scores).compute()
    exact = [metrics.average_precision_score(truth == k, scores[:, k]) for k in range(classes)]
    low, high = result.macro.average_precision_bounds
    assert not result.exact and low <= np.mean(exact) <= high
    assert abs(result.macro.average_precision - np.mean(exact)) <= 1e-3
