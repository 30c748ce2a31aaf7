"""Intervals without a Jackknife, the rule on weights, and what no interval may claim."""

import numpy as np
import pytest
from pytest import approx
from scipy import stats
from sklearn import metrics

import streammetrics as sm
from streammetrics.results.uncertainty import resampling
from tests.uncertainty.helpers import apart, jackknife, two_models

TRUTH, SCORES, _ = two_models(1500)


def plain(template, *batch, **columns):
    return template.empty().update(*batch, **columns).compute()


@pytest.mark.parametrize(
    ("template", "metric", "reference"),
    [
        (sm.ROCAccumulator(), "average_precision", metrics.average_precision_score),
        (
            sm.ConfusionAccumulator(threshold=0.5),
            "mcc",
            lambda y, p: np.corrcoef(y, p >= 0.5)[0, 1],
        ),
        (
            sm.ConfusionAccumulator(threshold=0.5),
            lambda r: r[1].f1,
            lambda y, p: 2 * (y @ (p >= 0.5)) / (y.sum() + (p >= 0.5).sum()),
        ),
    ],
)
def test_against_drawing_rows_again(template, metric, reference):
    draws = np.random.default_rng(0).integers(len(TRUTH), size=(600, len(TRUTH)))
    values = [reference(TRUTH[rows], SCORES[rows]) for rows in draws]
    interval = plain(template, TRUTH, SCORES).interval(metric)
    assert interval.standard_error == approx(np.std(values), rel=0.1)
    assert interval == approx(np.quantile(values, [0.025, 0.975]), abs=0.4 * np.std(values))
    assert interval == plain(template, TRUTH[::-1], SCORES[::-1]).interval(metric)


@pytest.mark.parametrize("level", [0.5, 0.95, 0.9999])
def test_against_the_closed_forms(level):
    roc = plain(sm.ROCAccumulator(), TRUTH, SCORES)
    table = np.stack([1 - SCORES, SCORES], 1)
    matrix, top = (
        plain(sm.ConfusionAccumulator(), TRUTH, table),
        plain(sm.TopKAccumulator(1), TRUTH, table),
    )
    for found, expected in [
        (roc.interval("auc", level), roc.auc_interval(level)),
        (matrix.interval("accuracy", level), matrix.accuracy_interval(level)),
        (matrix.interval("classes.1.recall", level), matrix[1].interval("recall", level)),
        (top.interval("top_1", level), matrix.accuracy_interval(level)),
    ]:
        assert found == approx(expected, abs=0.08 * (expected[1] - expected[0]))


@pytest.mark.parametrize(("rows", "chance"), [(10, 0.8), (30, 0.95), (100, 0.97), (100, 0.5)])
def test_the_exact_coverage_of_a_small_samples_accuracy(rows, chance):
    covered = 0
    for right in range(rows + 1):
        result = plain(sm.ConfusionAccumulator(), [1, 1], [1, 0], [right, rows - right])
        low, high = result.interval("accuracy", weights="counts")
        assert 0 <= low < high <= 1
        covered += (low <= chance <= high) * stats.binom.pmf(right, rows, chance)
    assert covered > 0.92


def test_a_macro_average_of_tiny_classes_is_inside_its_interval():
    random = np.random.default_rng(0)
    truth = np.arange(600) // 3
    predicted = np.where(random.random(600) < 0.7, truth, random.integers(200, size=600))
    interval = plain(sm.ConfusionAccumulator(), truth, predicted).interval("macro_f1")
    assert interval.low < interval.value - 0.02 and interval.value + 0.02 < interval.high


def test_whole_weights_must_be_declared_as_counts():
    weights, table = 1 + np.arange(len(TRUTH)) % 3, np.stack([1 - SCORES, SCORES], 1)
    members = sm.Collection(matrix=sm.ConfusionAccumulator(), top=sm.TopKAccumulator(1))
    result, roc = (
        plain(members, TRUTH, table, weights),
        plain(sm.ROCAccumulator(), TRUTH, SCORES, weights),
    )
    tags = plain(sm.MultilabelConfusionAccumulator(), TRUTH[:, None], TRUTH[:, None], weights)
    for ask in (
        lambda **x: result.interval("matrix.mcc", **x),
        lambda **x: result.interval("top_top_1", **x),
        lambda **x: result["matrix"].accuracy_interval(**x),
        lambda **x: result["matrix"][1].interval("recall", **x),
        lambda **x: tags[0].interval("recall", **x),
        lambda **x: roc.interval("auc", **x),
        lambda **x: roc.auc_interval(**x),
        lambda **x: roc.best_threshold().interval("recall", **x),
    ):
        with pytest.raises(sm.NoIntervalError, match=r'weights="counts".*Jackknife'):
            ask()
        with pytest.raises(ValueError, match="weights must be"):
            ask(weights="sampling")
        low, high = ask(weights="counts")
        assert low < high
    repeated = plain(members, TRUTH.repeat(weights), table.repeat(weights, 0))
    assert result.interval("matrix.mcc", weights="counts") == repeated.interval("matrix.mcc")


def test_fractional_weights_are_no_counts_even_if_they_sum_to_the_rows():
    result = plain(sm.TopKAccumulator(1), [0, 0], [[1, 0], [1, 0]], [0.5, 1.5])
    with pytest.raises(sm.NoIntervalError, match=r"fractional.*Jackknife"):
        result.interval("top_1", weights="counts")


def test_a_mask_is_no_weight():
    masked = plain(sm.ROCAccumulator(), TRUTH, SCORES, (np.arange(1500) < 99) * 1.0)
    assert masked.interval("auc") == plain(sm.ROCAccumulator(), TRUTH[:99], SCORES[:99]).interval(
        "auc"
    )


def test_sampled_negatives_are_covered_by_a_jackknife():
    random, truth = np.random.default_rng(0), np.repeat([1, 0], [2000, 500])
    auc, covered = stats.norm.cdf(1 / np.sqrt(2)), 0
    for _ in range(200):
        scores = random.normal(size=2500) + truth
        result = jackknife(sm.ROCAccumulator(), truth, scores, np.where(truth, 1, 100), buckets=32)
        low, high = result.interval("auc")
        covered += low <= auc <= high
    assert 0.92 <= covered / 200 <= 0.98


@pytest.mark.parametrize(
    ("template", "batch", "metric"),
    [
        (sm.CalibrationAccumulator(), ([0, 1], [0.2, 0.7]), "log_loss"),
        (sm.MeanAccumulator(), ([1, 2],), "mean"),
        (sm.MulticlassROCAccumulator(), ([0, 1], np.eye(2)), "macro_auc"),
        (sm.MultilabelConfusionAccumulator(), (np.eye(2), np.eye(2)), "macro_f1"),
        (
            sm.Collection(a=sm.ROCAccumulator(), b=sm.ROCAccumulator()),
            ([0, 1], [0.2, 0.7]),
            lambda r: r["a"].auc - r["b"].auc,
        ),
    ],
)
def test_what_cannot_be_resampled_names_the_jackknife(template, batch, metric):
    with pytest.raises(sm.NoIntervalError, match="Jackknife"):
        plain(template, *batch).interval(metric)


def test_groups_and_windows_have_the_intervals_of_their_rows():
    template, rows = sm.Collection(at=sm.ConfusionAccumulator()), np.arange(len(TRUTH))
    truth, predicted = TRUTH * (rows % 2), (SCORES > 0.5) * (rows % 2)
    result = plain(sm.Window(sm.Grouped(template), 900), truth, predicted, by=rows % 2, step=rows)
    expected = plain(template, truth[601::2], predicted[601::2]).interval("at.f1_1")
    intervals = result.intervals("at.f1_1")
    assert intervals[1] == result.interval("groups.1.at.f1_1") == expected
    assert result.interval(lambda r: r[1]["at"][1].f1) == approx(expected)
    assert "undefined" in intervals[0].reason
    with pytest.raises(sm.NoIntervalError, match="Jackknife"):
        result.interval(lambda r: r.gap("at.accuracy"))


@pytest.mark.parametrize("count", [plain, jackknife])
def test_a_perfect_sample_has_wilsons_interval(count):
    """Three positives among many rows are three trials, however many buckets have rows."""
    truth = (np.arange(3000) < 3).astype(int)
    wilson = stats.binomtest(3, 3).proportion_ci(method="wilson").low
    tags, table = np.stack([truth, 1 - truth], 1), np.eye(2)[truth]
    cases = [
        (sm.ConfusionAccumulator(), (truth, truth), "recall_1"),
        (sm.ConfusionAccumulator(), (truth, truth), lambda r: r[1].precision),
        (sm.ConfusionAccumulator(), (truth[:3], truth[:3]), "accuracy"),
        (sm.ROCAccumulator(), (truth, truth + np.linspace(0, 0.5, 3000)), "auc"),
        (sm.TopKAccumulator(1), (truth[:3], table[:3]), "top_1"),
    ]
    if count is jackknife:
        cases += [
            (sm.MultilabelConfusionAccumulator(), (tags, tags), "recall_0"),
            (
                sm.MultilabelROCAccumulator(),
                (tags, tags + np.linspace(0, 0.5, 3000)[:, None]),
                "auc_0",
            ),
        ]
    for template, batch, metric in cases:
        assert count(template, *batch).interval(metric) == approx((wilson, 1), abs=0.05), metric
    assert plain(sm.ROCAccumulator(), truth, truth).auc_interval() == approx((wilson, 1))


def test_a_perfect_sample_counts_units_and_not_rows():
    truth = np.arange(5000) % 2
    result = jackknife(sm.ConfusionAccumulator(), truth, truth, unit=apart(5).repeat(1000))
    assert result.interval("accuracy").low < 0.75


@pytest.mark.parametrize(
    ("result", "metric", "reason"),
    [
        (jackknife(sm.MeanAccumulator(), [0.1] * 50), "mean", "the same in every resample"),
        (jackknife(sm.MeanAccumulator(), SCORES, unit=TRUTH), "mean", "too few units"),
        (
            jackknife(sm.ROCAccumulator(), np.arange(40) == 9, SCORES[:40]),
            "auc",
            "undefined in 1 of",
        ),
        (jackknife(sm.ROCAccumulator(), [0] * 40, SCORES[:40]), "auc", "undefined on these rows"),
        (jackknife(sm.CalibrationAccumulator(), [1] * 9, [0.5] * 9), "log_loss", "the same in"),
        (jackknife(sm.ROCAccumulator(), [], []), "auc", "no rows"),
        (plain(sm.ConfusionAccumulator(), [], []), "accuracy", "no rows"),
        (
            sm.Jackknife(sm.Grouped(sm.ROCAccumulator())).compute(),
            lambda r: r.gap("auc"),
            "no rows",
        ),
        (
            plain(sm.ConfusionAccumulator(), [0, 1], [0, 1]),
            "classes.1.positive_likelihood_ratio",
            "infinite",
        ),
    ],
)
def test_no_interval_comes_with_its_reason(result, metric, reason):
    interval = result.interval(metric)
    assert np.isnan(interval).all() and reason in interval.reason and reason in str(interval)


@pytest.mark.parametrize("count", [plain, jackknife])
def test_intervals_stay_in_the_natural_range(count):
    truth, scores = [0, 0, 0, 1, 0, 1, 1, 1], np.arange(8) / 8 + 0.01
    members = sm.Collection(roc=sm.ROCAccumulator(), at=sm.ConfusionAccumulator(threshold=0.3))
    result = count(members, truth, scores)
    for metric, lowest in ("roc.auc", 0), ("roc.average_precision", 0), ("at.mcc", -1):
        low, high = result.interval(metric, 0.999)
        assert lowest <= low < high - 0.3 and high <= 1
    losses = jackknife(sm.CalibrationAccumulator(), [1] * 5, [0.99, 0.99, 0.99, 0.98, 0.01])
    assert losses.interval("log_loss").low > 0


@pytest.mark.filterwarnings("ignore::streammetrics.CrowdedScoresWarning")
@pytest.mark.parametrize("count", [plain, jackknife])
def test_crowded_bins_widen_a_name_and_leave_a_function_without(count):
    result = count(sm.ROCAccumulator(max_bins=4), TRUTH, SCORES)
    low, high = result.interval("auc")
    assert low < result.auc_bounds[0] and result.auc_bounds[1] < high
    assert "max_bins" in result.interval(lambda r: r.auc).reason


def test_noise_is_not_taken_for_a_calibration_error():
    random, holds_zero, alarms = np.random.default_rng(0), 0, 0
    for _ in range(40):
        scores = random.random(3200)
        truth, few = random.random(3200) < scores, np.arange(3200) < 200
        result = jackknife(sm.Grouped(sm.CalibrationAccumulator()), truth, scores, by=few)
        holds_zero += result[1].interval("ece").low == 0
        alarms += sm.compare(result[0], result[1], "ece").verdict != "unclear"
    assert holds_zero >= 36 and alarms <= 3
    off = jackknife(sm.CalibrationAccumulator(), truth, scores**2).interval("ece")
    assert 0.13 < off.low < 1 / 6 < off.high < 0.2


def test_scores_that_crowd_in_the_buckets_alone_still_vary():
    random = np.random.default_rng(0)
    truth, inside = random.integers(2, size=60_000), np.arange(60_000) % 5 > 0
    scores = np.where(inside, 0.3 + 1e-9 * random.random(60_000), random.random(60_000))
    result = jackknife(sm.ROCAccumulator(), truth, scores, buckets=4)
    low, high = result.auc_interval()
    assert result.exact and result.interval("auc").standard_error > 0.6 * (high - low) / 3.92


@pytest.mark.parametrize(
    ("metric", "level", "message"),
    [
        ("auc", 95, "level must be between"),
        ("f1", 0.95, "no metric 'f1'"),
        (3, 0.95, "a metric is"),
    ],
)
def test_bad_arguments(metric, level, message):
    for count in (plain, jackknife):
        with pytest.raises((ValueError, TypeError), match=message):
            count(sm.ROCAccumulator(), TRUTH, SCORES).interval(metric, level)


def test_the_ends_of_the_resamples_are_numpys_quantiles_to_the_last_digit():
    rng = np.random.default_rng(0)
    ordered, shares = np.sort(rng.random(resampling.RESAMPLES)), rng.uniform(0.005, 0.995, 500)
    found = [resampling._quantile(ordered, share) for share in shares]
    assert found == np.quantile(ordered, shares).tolist()
