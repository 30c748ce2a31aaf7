"""Operating points and intervals, against their definitions."""

import math

import numpy as np
import pytest
from hypothesis import assume, given
from hypothesis import strategies as st
from pytest import approx
from scipy import stats

import streammetrics as sm
from tests.core.subjects import BITS, SCORES


@st.composite
def rows(draw, scores=SCORES):
    pairs = draw(st.lists(st.tuples(BITS, scores), min_size=4, max_size=30))
    truth, values = map(np.array, zip(*pairs, strict=True))
    assume(2 <= truth.sum() <= len(truth) - 2)
    return truth == 1, values


def counts(truth, scores, threshold):
    chosen = scores >= threshold
    return (chosen & truth).sum(), (chosen & ~truth).sum()


@given(rows(), st.sampled_from([2, 5, 100]))
def test_every_threshold_reproduces_its_counts(table, max_bins):
    truth, scores = table
    result = sm.ROCAccumulator(max_bins=max_bins).update(table).compute()
    for fpr, tpr, threshold in zip(*result.roc_curve(), strict=True):
        tp, fp = counts(truth, scores, threshold)
        assert (tpr, fpr) == (tp / truth.sum(), fp / (~truth).sum())
    for point in (result.best_threshold(), result.at(max_fpr=0.3), result.at(min_recall=0.7)):
        assert (point.tp, point.fp) == counts(truth, scores, point.threshold)
        assert point.tp + point.fp + point.fn + point.tn == len(truth)


@given(rows(), st.floats(0, 1))
def test_chosen_points_are_the_best(table, limit):
    truth, scores = table
    result = sm.ROCAccumulator().update(table).compute()
    tp, fp = np.array([counts(truth, scores, t) for t in [math.nan, *scores]]).T
    positives, negatives = truth.sum(), (~truth).sum()
    assert result.best_threshold("f1").f1 == approx((2 * tp / (tp + fp + positives)).max())
    youden = (tp / positives - fp / negatives).max()
    assert result.best_threshold("youden").informedness == approx(youden)
    cheapest = result.best_threshold(fp_cost=1, fn_cost=3)
    assert cheapest.fp + 3 * cheapest.fn == (fp + 3 * (positives - tp)).min()
    assert result.at(max_fpr=limit).tp == tp[fp / negatives <= limit].max()
    assert result.at(min_recall=limit).fp == fp[tp / positives >= limit].min()
    precise = tp[1:][tp[1:] / (tp + fp)[1:] >= limit]
    if len(precise):
        point = result.at(min_precision=limit)
        assert point.tp == precise.max() and point.precision >= limit
    else:
        with pytest.raises(ValueError, match=r"no threshold meets .* highest precision"):
            result.at(min_precision=limit)


@given(rows(st.integers(0, 6) | st.floats(0, 6)))
def test_delong_against_the_pairwise_definition(table):
    truth, scores = table
    wins = (np.sign(scores[truth][:, None] - scores[~truth]) + 1) / 2
    variance = sum(wins.mean(axis).var(ddof=1) / wins.shape[1 - axis] for axis in (0, 1))
    spread = stats.norm.ppf(0.95) * math.sqrt(variance)
    expected = np.clip([wins.mean() - spread, wins.mean() + spread], 0, 1)
    if variance < 1e-24:  # then it reaches as far as z * z more rows of the rarer outcome could
        more, rows = stats.norm.ppf(0.95) ** 2, min(wins.shape)
        expected = (rows * wins.mean() + np.array([0, more])) / (rows + more)
    assert sm.ROCAccumulator().update(table).compute().auc_interval(0.9) == approx(expected)


def test_whole_weights_count_as_repeated_rows_if_they_are_declared_to():
    truth, scores, weights = [0, 1, 0, 1], [0.1, 0.3, 0.4, 0.8], [3, 2, 1, 4]
    weighted = sm.ROCAccumulator().update(truth, scores, weights).compute()
    repeated = sm.ROCAccumulator().update(np.repeat(truth, weights), np.repeat(scores, weights))
    assert weighted.auc_interval(weights="counts") == repeated.compute().auc_interval()


@pytest.mark.parametrize(
    ("truth", "scores", "eer"),
    [
        ([0, 0, 1, 1], [1, 2, 3, 4], 0),
        ([1, 1, 0, 0], [1, 2, 3, 4], 1),
        ([0, 1, 0, 1], [1, 2, 3, 4], 0.5),
        ([0, 1], [1, 1], 0.5),
        ([0, 0, 1, 1], [1, 2, 2, 3], 0.25),
    ],
)
def test_equal_error_rate(truth, scores, eer):
    assert sm.ROCAccumulator().update(truth, scores).compute().eer == eer


@given(st.integers(0, 50), st.integers(0, 50), st.sampled_from([0.5, 0.95, 0.999]))
def test_wilson_intervals(hits, misses, confidence):
    assume(hits + misses)
    result = sm.ConfusionAccumulator().update([1, 1], [1, 0], [hits, misses]).compute()
    expected = approx(stats.binomtest(hits, hits + misses).proportion_ci(confidence, "wilson"))
    assert result.accuracy_interval(confidence, weights="counts") == expected
    assert result[1].interval("recall", confidence, weights="counts") == expected


def test_intervals_refuse_fractional_weights_even_if_their_totals_are_whole():
    batch = [0, 0, 1, 1], [0, 0, 1, 1], [0.5] * 4
    confusion = sm.from_bytes(sm.ConfusionAccumulator().update(batch).to_bytes()).compute()
    roc = sm.ROCAccumulator().update(batch).compute()
    for interval in (
        confusion.accuracy_interval,
        roc.auc_interval,
        lambda: confusion[1].interval("npv"),
    ):
        with pytest.raises(ValueError, match="fractional"):
            interval()


@pytest.mark.parametrize(
    ("ask", "message"),
    [
        (lambda r: r.at(), "pass max_fpr"),
        (lambda r: r.at(max_fpr=5), "between 0 and 1"),
        (lambda r: r.at(max_fpr=0, min_recall=1), "no threshold meets"),
        (lambda r: r.best_threshold("auc"), "'f1', 'youden'"),
        (lambda r: r.best_threshold(fp_cost=1), "both fp_cost and fn_cost"),
        (lambda r: r.best_threshold(fp_cost=-1, fn_cost=1), "not negative"),
        (lambda r: r.partial_auc(0), "above 0"),
        (lambda r: r.auc_interval(95), "between 0 and 1"),
        (lambda r: r.best_threshold().interval("f1"), "has no interval"),
    ],
)
def test_impossible_requests(ask, message):
    with pytest.raises(ValueError, match=message):
        ask(sm.ROCAccumulator().update([0, 1, 0, 1], [1, 2, 3, 4]).compute())


def test_no_threshold_is_chosen_without_positives():
    with pytest.raises(ValueError, match="no positive rows"):
        sm.ROCAccumulator().update([0, 0], [1, 2]).compute().best_threshold()


def test_thresholds_of_logits_apply_to_their_log_odds():
    rng = np.random.default_rng(0)
    truth, logits = rng.integers(4, size=200), 30 * rng.normal(size=(200, 4))
    result = sm.MulticlassROCAccumulator(scale="logit").update(truth, logits).compute()[2]
    for _, tpr, threshold in zip(*result.roc_curve(), strict=True):
        assert tpr == (sm.log_odds(logits)[truth == 2, 2] >= threshold).mean()
