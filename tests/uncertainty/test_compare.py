"""Comparisons, against the classical tests written from their definitions."""

import json
import math

import numpy as np
import pytest
from pytest import approx
from scipy import stats

import streammetrics as sm
from tests.uncertainty.helpers import apart, bucket_of, jackknife, two_models

TRUTH, FIRST, SECOND = two_models(3000)
ROC, MATRIX = sm.ROCAccumulator(), sm.ConfusionAccumulator(threshold=0.5)


def delong(truth, first, second):
    """The difference of two AUCs on the same rows, and its standard error."""
    wins = [np.sign(x[truth == 1][:, None] - x[truth == 0]) / 2 + 0.5 for x in (first, second)]
    gains = wins[1] - wins[0]
    variance = sum(gains.mean(axis).var(ddof=1) / gains.shape[1 - axis] for axis in (0, 1))
    return gains.mean(), math.sqrt(variance)


def mcnemar(truth, first, second):
    """The z of the rows that only one model gets right."""
    only_first, only_second = (
        ((x == truth) & (y != truth)).sum() for x, y in [(first, second), (second, first)]
    )
    return (only_second - only_first) / math.sqrt(only_first + only_second)


@pytest.mark.parametrize(("rows", "tolerance"), [(250, 0.01), (3000, 0.12)])
def test_against_paired_delong_and_mcnemar(rows, tolerance):
    """With a bucket for each row they are nearly the same tests."""
    truth, *models = two_models(rows)
    units = apart(rows) if rows < 256 else np.arange(rows)
    auc = sm.compare(*(jackknife(ROC, truth, x, unit=units) for x in models), "auc")
    difference, error = delong(truth, *models)
    assert auc.paired and auc.difference == approx(difference)
    assert auc.standard_error == approx(error, rel=tolerance)
    assert auc.p_value == approx(
        2 * stats.t.sf(abs(difference) / auc.standard_error, min(rows, 256) - 1)
    )
    accuracy = sm.compare(*(jackknife(MATRIX, truth, x, unit=units) for x in models), "accuracy")
    z = mcnemar(truth, *(x >= 0.5 for x in models))
    assert accuracy.difference / accuracy.standard_error == approx(z, rel=tolerance)


def test_means_against_the_t_tests():
    a, b, units = FIRST[:12], SECOND[:12], apart(30)
    sides = [jackknife(sm.MeanAccumulator(), x, unit=units[:12]) for x in (a, b)]
    other = jackknife(sm.MeanAccumulator(), 3 * SECOND[12:30], unit=units[12:])
    for found, expected in [
        (sm.compare(*sides, "mean", 0.9), stats.ttest_rel(b, a)),
        (
            sm.compare(sides[0], other, "mean", 0.9),
            stats.ttest_ind(3 * SECOND[12:30], a, equal_var=False),
        ),
        (sm.compare(*sides, "mean", 0.9, paired=False), stats.ttest_ind(b, a, equal_var=False)),
    ]:
        assert (found.low, found.high) == approx(expected.confidence_interval(0.9))
        assert (found.p_value, found.degrees_of_freedom) == approx((expected.pvalue, expected.df))


def test_pairing_finds_what_overlapping_intervals_hide(tmp_path):
    order = np.random.default_rng(0).permutation(len(TRUTH))
    a = sm.Jackknife(ROC).update(TRUTH, FIRST, unit=np.arange(len(TRUTH)))
    b = a.empty().update(TRUTH[order], SECOND[order], unit=order.astype(str))
    a.save(tmp_path / "a")
    found = sm.compare(tmp_path / "a", b.to_bytes(), "auc")
    assert found == sm.compare(str(tmp_path / "a"), b, "auc") == sm.compare(a.compute(), b, "auc")
    assert a.compute().interval("auc").high > b.compute().interval("auc").low
    assert found.verdict == "better" and found.p_value < 0.001 and found.low > 0
    assert str(found).startswith("B is better than A: auc is 0.8180 for B and 0.8078 for A, a diff")
    swapped = sm.compare(b, a, "auc")
    assert (swapped.verdict, swapped.low, swapped.p_value) == ("worse", -found.high, found.p_value)
    assert json.loads(json.dumps(found.to_dict(), allow_nan=False))["paired"] is True


def test_the_verdict_knows_which_way_is_better():
    a, b = (jackknife(sm.CalibrationAccumulator(), TRUTH, x) for x in (FIRST, FIRST**3 / 9))
    assert sm.compare(a, b, "log_loss").verdict == "worse"
    assert sm.compare(a, b, lambda r: r.log_loss).verdict == "higher"
    assert sm.compare(a, b, lambda r: -r.log_loss, higher_is_better=True).verdict == "worse"


@pytest.mark.parametrize(
    ("b", "why"),
    [
        (jackknife(ROC, TRUTH, SECOND, unit=np.arange(3000) + 3000), "different units"),
        (jackknife(ROC, TRUTH[:-1], SECOND[:-1]), "different units"),
        (jackknife(ROC, TRUTH, SECOND, buckets=64), "A has 256 buckets and B has 64"),
        (ROC.empty().update(TRUTH, SECOND), "needs a Jackknife"),
    ],
)
def test_sides_that_differ_are_not_paired(b, why):
    found = sm.compare(jackknife(ROC, TRUTH, FIRST), b, "auc")
    assert not found.paired and why in str(found) and found.verdict == "unclear"
    assert found.standard_error == approx(0.012, rel=0.15)


def test_other_units_in_the_same_buckets_are_not_paired():
    units = np.arange(3000)
    units[0] = next(x for x in range(3000, 9000) if bucket_of(x) == bucket_of(0))
    b = jackknife(ROC, TRUTH, SECOND, unit=units)
    assert not sm.compare(jackknife(ROC, TRUTH, FIRST), b, "auc").paired


def test_the_same_users_with_other_rows_are_paired_on_request():
    users = np.arange(3000) // 10
    a, b = (
        jackknife(ROC, TRUTH, FIRST, unit=users),
        jackknife(ROC, TRUTH[5:], SECOND[5:], unit=users[5:]),
    )
    assert not sm.compare(a, b, "auc").paired
    assert sm.compare(a, b, "auc", paired=True).verdict == "better"
    with pytest.raises(ValueError, match="cannot be paired: pairing needs a Jackknife"):
        sm.compare(a, sm.ROCAccumulator().update(TRUTH, SECOND), "auc", paired=True)


def test_two_proportions_have_newcombes_interval():
    a, b = (sm.ConfusionAccumulator().update([1, 1], [1, 0], x) for x in ([480, 320], [560, 140]))
    (a_low, a_high), (b_low, b_high) = (
        x.compute().accuracy_interval(weights="counts") for x in (a, b)
    )
    found = sm.compare(a, b, "accuracy", weights="counts")
    assert 0.2 - found.low == approx(math.hypot(0.8 - b_low, a_high - 0.6), rel=0.06)
    assert found.high - 0.2 == approx(math.hypot(b_high - 0.8, 0.6 - a_low), rel=0.06)
    with pytest.raises(sm.NoIntervalError, match="counts"):
        sm.compare(a, b, "accuracy")


@pytest.mark.parametrize(
    ("template", "scores", "metric"),
    [
        (MATRIX, TRUTH, "accuracy"),
        (ROC, FIRST, "auc"),
        (sm.CalibrationAccumulator(), FIRST, "brier"),
    ],
)
def test_models_that_agree_on_a_few_rows_may_still_differ(template, scores, metric):
    result = jackknife(template, TRUTH[:30], scores[:30])
    found = sm.compare(result, result, metric)
    assert (found.difference, found.p_value, found.verdict) == (0, 1, "unclear")
    assert found.high == -found.low > 0.01


@pytest.mark.parametrize(
    ("truth", "units", "reason"),
    [
        (TRUTH, np.arange(3000) % 2, "too few units"),
        (np.arange(3000) == 7, np.arange(3000), "undefined in 1"),
    ],
)
@pytest.mark.parametrize("paired", [None, False])
def test_no_verdict_comes_with_its_reason(truth, units, reason, paired):
    sides = (jackknife(ROC, truth, x, unit=units) for x in (FIRST, SECOND))
    found = sm.compare(*sides, "auc", paired=paired)
    assert np.isnan([found.low, found.high, found.p_value]).all() and found.difference
    assert found.verdict == "unknown" and reason in str(found) and "Cannot tell" in str(found)


@pytest.mark.filterwarnings("ignore::streammetrics.CrowdedScoresWarning")
def test_binning_is_not_taken_for_a_difference():
    a, b = (jackknife(sm.ROCAccumulator(max_bins=bins), TRUTH, FIRST) for bins in (None, 3))
    found = sm.compare(a, b, "auc")
    assert found.difference < -0.05 and found.verdict == "unclear"


def test_each_group_is_compared_with_allowance_for_their_number():
    sites = np.array(["a", "b\x1b", "c", "d"])[np.arange(3000) % 4]
    worse = np.where(sites == "c", SECOND[::-1], FIRST + (SECOND - FIRST)[::-1] / 9)
    a = jackknife(sm.Grouped(ROC), TRUTH, FIRST, by=sites)
    b = sm.Grouped(sm.Jackknife(ROC)).update(TRUTH, worse, by=sites, unit=np.arange(3000))
    found = sm.compare_groups(a, b.update([1], [0.5], by="new", unit=-1), "auc")
    verdicts = {key: each.verdict for key, each in found.items()}
    assert verdicts == dict.fromkeys(sites, "unclear") | {"c": "worse", "new": "unknown"}
    assert found["c"] == sm.compare(a["c"], b.compute()["c"], "auc", 1 - (1 - 0.95) / 4)
    assert found["c"].paired and found.overall == sm.compare(a, b, "auc")
    lines = str(found).splitlines()
    assert lines[3].split()[:2] == ["c", "worse"] and "\x1b" not in str(found)
    assert len(json.loads(json.dumps(found.to_dict(), allow_nan=False))["groups"]) == 5
    assert "new" not in sm.compare_groups(a, b, "auc", min_rows=2)


def test_bad_arguments():
    result = jackknife(ROC, TRUTH, FIRST)
    with pytest.raises(TypeError, match="b must be a result"):
        sm.compare(result, 0.8, "auc")
    with pytest.raises(ValueError, match="no metric 'auc'"):
        sm.compare(result, jackknife(MATRIX, TRUTH, FIRST), "auc")
    with pytest.raises(ValueError, match="level must be between"):
        sm.compare(result, result, "auc", 1)
    with pytest.raises(ValueError, match="a has no groups"):
        sm.compare_groups(result, result, "auc")
