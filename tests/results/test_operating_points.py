"""Reading and choosing thresholds, against the confusion accumulator and scikit-learn."""

import math
import pickle

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from pytest import approx
from sklearn import metrics

import streammetrics as sm
from streammetrics.results.rates import RATES
from tests.core.subjects import BITS, SCORES

pytestmark = pytest.mark.filterwarnings("ignore::streammetrics.CrowdedScoresWarning")

OVERALL = ("accuracy", "balanced_accuracy", "mcc", "kappa")
WEIGHTS = st.sampled_from([1, 1, 3, 0.1, 1e-9, 1e12])


def sample(rows=300, share=0.3, digits=2, seed=0):
    rng = np.random.default_rng(seed)
    truth = rng.random(rows) < share
    return truth, (1 / (1 + np.exp(1 - rng.normal(1.5 * truth)))).round(digits)


def roc_of(*columns, **settings):
    return sm.ROCAccumulator(**settings).update(*columns).compute()


def assert_counts_agree(point, *columns):
    counted = sm.ConfusionAccumulator(threshold=point.threshold).update(*columns).compute()
    np.testing.assert_equal(
        counted[1].fields(), {x: getattr(point, x) for x in counted[1].fields()}
    )
    for name in OVERALL:
        assert getattr(point, name) == approx(getattr(counted, name), abs=1e-12, nan_ok=True), name


@given(
    st.lists(st.tuples(BITS, SCORES.filter(math.isfinite), WEIGHTS), min_size=1, max_size=30),
    SCORES,
    st.sampled_from([1, 3, 100]),
)
def test_a_point_is_what_the_confusion_accumulator_counts(rows, asked, max_bins):
    columns = tuple(map(np.array, zip(*rows, strict=True)))
    result = roc_of(*columns, max_bins=max_bins)
    for threshold in (asked, rows[0][1], math.nextafter(rows[0][1], math.inf)):
        point = result.at(threshold=threshold)
        assert_counts_agree(point, *columns)
        assert point.threshold == threshold or not result.exact


@pytest.mark.parametrize("dtype", [np.float16, np.float32, np.float64])
@pytest.mark.parametrize("threshold", [0.1, 0.3, 0.7, np.float32(0.7), 0, -math.inf, math.inf])
def test_narrow_scores_meet_a_threshold_in_float64(dtype, threshold):
    truth, scores = sample(digits=1)
    point = roc_of(truth, scores.astype(dtype)).at(threshold=threshold)
    assert point.threshold == threshold and type(point.threshold) is float
    assert point.tp + point.fp == (scores.astype(dtype).astype(float) >= float(threshold)).sum()
    assert_counts_agree(point, truth, scores.astype(dtype))


def test_inside_a_shared_bin_the_threshold_moves_to_the_nearer_end():
    columns = [0, 1, 0, 1, 1], [8.0, 9, 10, 11, 1000]
    result = roc_of(*columns, max_bins=2)
    assert [result.at(threshold=t).threshold for t in (8, 9.1, 10.5, 11, 12)] == [
        8,
        8,
        1000,
        1000,
        12,
    ]
    moved = result.at(threshold=9.1)
    assert "9.1 lies inside a shared bin" in repr(moved) and moved.crowded == result.crowded != ()
    assert "shared" not in repr(result.at(threshold=12)) and not result.at(threshold=12).crowded


def test_a_threshold_chosen_on_validation_is_read_on_test():
    chosen = roc_of(*sample(5000, digits=15)).best_threshold("mcc").threshold
    test = sample(200_000, digits=15, seed=1)
    point = roc_of(*test).at(threshold=chosen)
    assert point.threshold == approx(chosen, abs=1e-4)
    assert_counts_agree(point, *test)
    focused = roc_of(*test, focus=chosen).at(threshold=chosen)
    assert focused.threshold == chosen
    assert_counts_agree(focused, *test)


def test_infinite_scores_and_no_rows():
    columns = [0, 1, 1], [-math.inf, 0, math.inf]
    for max_bins in (1, 3):
        for threshold in (-math.inf, 0, math.inf):
            assert_counts_agree(
                roc_of(*columns, max_bins=max_bins).at(threshold=threshold), *columns
            )
    assert math.isnan(sm.ROCAccumulator().compute().at(threshold=0.5).accuracy)


@pytest.mark.parametrize("scale", ["logit", "raw"])
def test_a_class_is_read_in_the_unit_that_it_is_ranked_in(scale):
    rng = np.random.default_rng(0)
    truth, scores = rng.integers(3, size=200), rng.normal(size=(200, 3)).astype(np.float32)
    result = sm.MulticlassROCAccumulator(scale=scale).update(truth, scores).compute()
    ranked = sm.log_odds(scores) if scale == "logit" else scores
    for point in (
        result[1].at(threshold=0.1),
        result[1].at(top=0.2),
        result[1].best_threshold("mcc"),
    ):
        assert_counts_agree(point, truth == 1, ranked[:, 1])


@pytest.mark.parametrize("weight", [1, 0.1, 1e300])
def test_top_takes_exactly_the_highest_rows(weight):
    truth, scores = sample(100, digits=15)
    result, ranked = roc_of(truth, scores, np.full(100, weight)), truth[np.argsort(-scores)]
    for count in range(1, 101):
        point = result.at(top=count / 100)
        assert point.selection_rate == approx(count / 100)
        assert point.lift == approx(ranked[:count].mean() / truth.mean())
    assert result.at(top=0).selection_rate == 0


def test_top_goes_by_weight_and_never_parts_a_tie():
    result = roc_of([1, 0, 1, 0, 0], [9, 8, 8, 7, 1], [1, 1, 1, 5, 2])
    assert [result.at(top=t).threshold for t in (0.1, 0.29, 0.3, 0.79, 0.8, 1)] == [
        9,
        9,
        8,
        8,
        7,
        1,
    ]
    with pytest.raises(ValueError, match=r"top=0.05; the smallest share that one selects is 0.1$"):
        result.at(top=0.05)


def test_top_names_a_crowded_bin_that_stands_in_its_way():
    result = roc_of([0, 1, 0, 1, 1], [8.0, 9, 10, 11, 1000], max_bins=2)
    assert result.at(top=0.5).crowded == result.crowded != ()
    with pytest.raises(ValueError, match="crowded bin may hide one"):
        roc_of([0, 1, 0, 1], [8.0, 9, 10, 11], max_bins=1).at(top=0.5)


def test_lift_and_selection_rate_are_rates_of_every_class_and_group():
    truth, predicted = [1, 1, 0, 0, 0, 1, 0], [1, 0, 1, 0, 0, 1, 0]
    result = sm.Grouped(sm.ConfusionAccumulator()).update(truth, predicted, by=list("aaaaabb"))
    result = result.compute()
    assert result.column("classes.1.lift") == approx([(1 / 2) / (2 / 5), 2])
    assert result.gap("classes.1.selection_rate") == approx(1 / 2 - 2 / 5)
    assert result.worst("classes.1.lift") == "a" and result["b"].macro.lift == 2


@pytest.mark.filterwarnings("ignore::UserWarning")
@pytest.mark.parametrize(
    ("name", "score"),
    [
        ("mcc", metrics.matthews_corrcoef),
        ("kappa", metrics.cohen_kappa_score),
        ("accuracy", metrics.accuracy_score),
        ("balanced_accuracy", metrics.balanced_accuracy_score),
        ("jaccard", metrics.jaccard_score),
    ],
)
def test_the_best_threshold_is_that_of_a_search_with_scikit_learn(name, score):
    truth, scores = sample(digits=1)
    weights = np.random.default_rng(1).random(len(truth))
    found = {t: score(truth, scores >= t, sample_weight=weights) for t in np.unique(scores)}
    point = roc_of(truth, scores, weights).best_threshold(name)
    assert point.threshold == max(found, key=found.get)
    assert getattr(point, name) == approx(max(found.values()))


def every_point(result):
    return [result.at(threshold=threshold) for threshold in result.roc_curve()[2]]


@pytest.mark.parametrize("name", sorted(RATES.keys() - {"prevalence", "selection_rate"}))
def test_each_rate_is_chosen_in_its_own_direction(name):
    result = roc_of(*sample(digits=1))
    lower = [
        "fpr",
        "fnr",
        "fdr",
        "false_omission_rate",
        "negative_likelihood_ratio",
        "prevalence_threshold",
    ]
    values = [getattr(point, name) for point in every_point(result)]
    best, worst = (np.nanmin, np.nanmax) if name in lower else (np.nanmax, np.nanmin)
    assert getattr(result.best_threshold(name), name) == best(values)
    assert getattr(result.best_threshold(name, higher_is_better=name in lower), name) == worst(
        values
    )


def test_of_points_that_tie_the_highest_threshold_wins():
    result = roc_of([0, 1, 0, 1] * 3, [1, 2, 3, 4] * 3, [0.1] * 12)
    for metric in ("mcc", "kappa", "accuracy", "youden", lambda point: point.mcc):
        assert result.best_threshold(metric).threshold == 4


FUNCTIONS = {
    "on arrays": (lambda p: p.fbeta(2), max),
    "profit": (lambda p: 10 * p.tp - 3 * p.fp, max),
    "cost": (lambda p: p.fp + 5 * p.fn, min),
    "distance from the corner": (lambda p: math.hypot(p.fpr, p.fnr), min),
    "with a branch": (lambda p: p.recall if p.fpr <= 0.1 else 0, max),
    "with min": (lambda p: min(p.recall, p.specificity), max),
    "one number for arrays": (lambda p: np.mean([p.recall, p.specificity]), max),
    "wrong on arrays": (lambda p: p.recall - np.sum([p.fpr, p.fpr]), max),
    "0/0 at the top": (lambda p: p.tp / (p.tp + p.fp + 0) * p.recall, max),
    "an interval": (lambda p: p.interval("accuracy")[0], max),
    "a beta for each point": (lambda p: p.fbeta(1 + p.fpr), max),
}


@pytest.mark.parametrize("name", FUNCTIONS)
def test_any_function_of_a_point(name):
    (function, best), result = FUNCTIONS[name], roc_of(*sample())
    expected = best(every_point(result)[1:], key=function)
    point = result.best_threshold(function)
    assert pickle.loads(pickle.dumps(point)).fields() == expected.fields()


def test_a_function_that_works_on_arrays_is_not_called_for_each_point():
    result, calls = roc_of(*sample(20_000, digits=15)), []
    point = result.best_threshold(lambda p: calls.append(1) or p.mcc)
    assert point.threshold == result.best_threshold("mcc").threshold and len(calls) < 30


def test_a_function_cannot_change_the_counts():
    def spoiling(point):
        hits = point.tp
        hits -= point.fp
        return hits

    result = roc_of(*sample())
    assert result.best_threshold(spoiling).threshold == result.best_threshold("accuracy").threshold


@pytest.mark.parametrize("sign", [1, -1])
def test_a_distance_from_a_target_needs_its_direction(sign):
    def distance(point):
        return sign * abs(point.recall - 0.2)

    result = roc_of(*sample())
    with pytest.raises(ValueError, match="higher_is_better"):
        result.best_threshold(distance)
    assert result.best_threshold(distance, higher_is_better=sign < 0).recall == approx(
        0.2, abs=0.02
    )


@pytest.mark.parametrize("metric", ["mcc", lambda p: p.mcc, lambda p: max(p.fpr, p.fnr)])
def test_a_crowded_bin_may_hide_a_better_point(metric):
    result = roc_of([0, 1, 0, 1, 1], [8.0, 9, 10, 11, 1000], max_bins=2)
    assert result.best_threshold(metric).crowded == result.crowded != ()


def test_a_group_with_no_such_threshold_is_undefined():
    groups = sm.Grouped(sm.ROCAccumulator()).update([0, 1, 0], [1, 2, 3], by=list("aab")).compute()
    for metric in (lambda r: r.at(top=0.5).precision, lambda r: r.best_threshold("mcc").mcc):
        np.testing.assert_equal(groups.column(metric), [1, np.nan])
    with pytest.raises(ValueError, match="between 0 and 1"):
        groups.column(lambda r: r.at(top=5).lift)


@pytest.mark.parametrize(
    ("ask", "error", "message"),
    [
        (lambda r: r.at(threshold=math.nan), ValueError, "must be a number"),
        (lambda r: r.at(threshold="0.5"), ValueError, "must be a number"),
        (lambda r: r.at(top=10), ValueError, "between 0 and 1"),
        (lambda r: r.at(top=0.5, max_fpr=0.1), ValueError, "only one of"),
        (lambda r: r.at(top=0.5, threshold=0), ValueError, "only one of"),
        (lambda r: r.best_threshold("prevalence"), ValueError, "higher_is_better"),
        (lambda r: r.best_threshold(lambda p: p.auc), AttributeError, "no attribute 'auc'"),
        (lambda r: r.best_threshold(lambda p: None), TypeError, "a number, got NoneType"),
        (lambda r: r.best_threshold(lambda p: (p.tp, p.tn)), TypeError, "a number, got tuple"),
        (lambda r: r.best_threshold(lambda p: math.nan, higher_is_better=True), ValueError, "NaN"),
    ],
)
def test_bad_requests(ask, error, message):
    with pytest.raises(error, match=message):
        ask(roc_of([0, 1, 0, 1], [1, 2, 3, 4]))
