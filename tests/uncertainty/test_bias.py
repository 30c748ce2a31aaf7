"""Metrics that noise raises: their intervals must still hold the true value."""

import numpy as np
import pytest
from scipy import stats

import streammetrics as sm
from streammetrics.results.uncertainty.estimating import estimate_of
from tests.uncertainty.helpers import jackknife, two_models


@pytest.mark.parametrize("distance", [0, 0.3, 1.2])
@pytest.mark.parametrize("in_units", [False, True])
def test_the_interval_of_ks_holds_the_true_value(distance, in_units):
    random, true, held = np.random.default_rng(0), 2 * stats.norm.cdf(distance / 2) - 1, 0
    widths = []
    for _ in range(20):
        truth = random.random(200) < 0.3
        batch = truth, random.normal(distance * truth)
        if in_units:
            result = jackknife(sm.ROCAccumulator(), *batch, buckets=16)
        else:
            result = sm.ROCAccumulator().update(*batch).compute()
        low, high = result.interval("ks")
        held += low <= true <= high
        widths.append(high - low)
    assert held >= 18 and np.mean(widths) < 0.4  # the standard error is about 0.07


def test_only_a_metric_that_picks_a_point_has_a_bias():
    result = jackknife(sm.ROCAccumulator(), *two_models(500)[:2], buckets=16)

    def bias(metric):
        return estimate_of(result, metric, None).bias

    def cost(roc):
        point = roc.best_threshold(fp_cost=1, fn_cost=2)
        return point.fp + 2 * point.fn

    assert bias(lambda r: r.best_threshold().f1) > 0 > bias(cost)
    assert bias(lambda r: r.quantiles().ece) > 0
    assert bias("eer") == bias(lambda r: r.quantiles().lift[0]) == 0


def test_noise_is_not_taken_for_a_gap_between_groups():
    random, groups, held = np.random.default_rng(0), np.arange(2000) % 20, 0

    def means(values):
        return jackknife(sm.Grouped(sm.MeanAccumulator()), values, by=groups, buckets=32)

    for _ in range(20):
        held += means(random.normal(size=2000)).interval(lambda r: r.gap("mean")).low <= 0
    assert held >= 18
    result = means(random.normal(groups == 3))
    assert 0.5 < result.interval(lambda r: r.gap("mean")).low < 1
    assert estimate_of(result, lambda r: r.mean("mean"), None).bias == pytest.approx(0, abs=1e-12)


def test_ece_allows_for_noise_however_it_is_asked_for():
    random = np.random.default_rng(0)
    scores = random.random(400)
    truth, halves = random.random(400) < scores, np.arange(400) % 2
    result = jackknife(
        sm.Grouped(sm.CalibrationAccumulator()), truth, scores, by=halves, buckets=16
    )
    assert result.interval("ece").low == 0
    assert result.interval(lambda r: r.overall.ece).low < 0
    assert result.interval(lambda r: r[0].ece + r[1].ece).low < 0


def test_a_small_sample_with_no_positive_does_not_refute_a_small_forecast():
    forecasts = np.linspace(0.005, 0.015, 100)
    assert jackknife(sm.CalibrationAccumulator(), np.zeros(100), forecasts).interval("ece").low == 0
    many = jackknife(sm.CalibrationAccumulator(), np.zeros(2000), forecasts.repeat(20))
    assert many.interval("ece").low > 0.009


def equal_classes(seed):
    """Twelve classes, each with a recall of 0.7."""
    random = np.random.default_rng(seed)
    truth = np.arange(2400) % 12
    return truth, np.where(random.random(2400) < 0.7, truth, (truth + 1) % 12)


def among_classes(pick, seed):
    result = sm.ConfusionAccumulator().update(*equal_classes(seed)).compute()
    return result.interval(lambda r: pick(r[label].recall for label in r))


def among_classes_in_units(pick, seed):
    result = jackknife(sm.ConfusionAccumulator(), *equal_classes(seed), buckets=16)
    return result.interval(lambda r: pick(r[label].recall for label in r))


def equal_groups(seed):
    truth, predicted = equal_classes(seed)
    grouped = sm.Jackknife(sm.Grouped(sm.MeanAccumulator()), buckets=16)
    return grouped.update(truth == predicted, by=truth, unit=np.arange(2400)).compute()


def among_groups(pick, seed):
    return equal_groups(seed).interval(lambda r: pick(group.mean for group in r.values()))


def by_its_key(pick, seed):
    return equal_groups(seed).interval(
        lambda r: r[r.worst("mean", higher_is_better=pick is min)].mean
    )


@pytest.mark.parametrize(
    "interval", [among_classes, among_classes_in_units, among_groups, by_its_key]
)
def test_the_interval_of_the_best_or_worst_of_equals_holds_the_true_value(interval):
    intervals = [interval(pick, seed) for seed, pick in enumerate([max, min] * 5)]
    assert sum(low <= 0.7 <= high for low, high in intervals) >= 9
    assert np.mean([high - low for low, high in intervals]) < 0.25  # one's own is 0.13 wide
    # Each reaches further on the side from which noise took its value.
    offsets = np.array([(each.low + each.high) / 2 - each.value for each in intervals])
    assert offsets[::2].mean() < -0.01 and offsets[1::2].mean() > 0.01


@pytest.mark.parametrize("in_units", [False, True])
def test_a_function_that_picks_nothing_has_no_bias(in_units):
    template, batch = sm.ConfusionAccumulator(), equal_classes(0)
    result = jackknife(template, *batch) if in_units else template.update(*batch).compute()
    for metric in (lambda r: r[0].f1 - r[1].f1, lambda r: r[0].tp):
        assert estimate_of(result, metric, None).bias == 0
