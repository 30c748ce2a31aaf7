"""The table by score quantiles, normalised entropy, and predicted over observed positives."""

import json
import math

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from pytest import approx
from scipy.special import expit, logit, softmax
from sklearn import calibration, metrics

import streammetrics as sm
from tests.core.saved_states import FOLDER, TABLE, TRUTH
from tests.core.subjects import BITS

pytestmark = pytest.mark.filterwarnings("ignore::streammetrics.CrowdedScoresWarning")


def rare(rows=200_000):
    """True probabilities, with 0.5% of the rows positive."""
    rng = np.random.default_rng(0)
    chances = expit(rng.normal(-5.6, 0.8, rows))
    return rng.random(rows) < chances, chances


def roc_of(*columns, **settings):
    return sm.ROCAccumulator(**settings).update(*columns).compute()


def test_deciles_are_scikit_learns_quantile_bins():
    truth, chances = rare(20_000)
    table = roc_of(truth, chances).quantiles()
    rate, mean = calibration.calibration_curve(truth, chances, n_bins=10, strategy="quantile")
    assert table.rows.tolist() == [2000] * 10 and table.top == approx(np.arange(1, 11) / 10)
    assert table.positive_rate == approx(rate[::-1]) and table.mean_score == approx(mean[::-1])
    assert table.lift == approx(rate[::-1] / truth.mean())
    assert table.ece == approx(abs(rate - mean).mean())


@given(
    st.lists(
        st.tuples(BITS, st.integers(0, 4) | st.floats(-9, 9), st.sampled_from([1, 1, 0.1, 7])),
        min_size=1,
        max_size=40,
    ),
    st.integers(1, 12) | st.lists(st.floats(0, 1), max_size=4),
    st.sampled_from([3, 100]),
)
def test_each_band_has_the_rows_between_its_thresholds(rows, bands, max_bins):
    truth, scores, weights = (np.array(column, float) for column in zip(*rows, strict=True))
    result = roc_of(truth, scores, weights, max_bins=max_bins)
    table, above = result.quantiles(bands), math.inf
    assert len(table) <= (bands if isinstance(bands, int) else len(bands) + 1)
    for band in table.records():
        own = (scores >= band["threshold"]) & (scores < above)
        assert band["rows"] == math.fsum(weights[own]) > 0
        assert band["positives"] == math.fsum(weights[own] * truth[own])
        mean = np.average(scores[own], weights=weights[own])
        assert band["mean_score_low"] - 1e-12 <= mean <= band["mean_score_high"] + 1e-12
        assert band["mean_score"] == approx(mean, abs=1e-12) or not result.exact
        point, above = result.at(threshold=band["threshold"]), band["threshold"]
        assert (band["top"], band["recall"]) == approx(
            (point.selection_rate, point.recall), nan_ok=True
        )
    assert table.top[-1] == 1


def test_bands_may_end_at_given_shares():
    result = roc_of(*rare(20_000))
    table = result.quantiles([0.1, 0.001, 0.01])
    assert table.rows.tolist() == [20, 180, 1800, 18_000]
    assert table.threshold[1] == result.at(top=0.01).threshold


def test_a_large_tie_stands_alone():
    scores = np.concatenate([np.linspace(0.6, 1, 5), np.full(90, 0.5), np.linspace(0, 0.4, 5)])
    assert roc_of(scores > 0.7, scores).quantiles().rows.tolist() == [5, 90, 5]
    assert roc_of([0, 1], [0.5, 0.5]).quantiles().rows.tolist() == [2]


def test_quantiles_tell_a_perfect_model_from_a_shuffled_one():
    truth, chances = rare()
    models = chances, np.random.default_rng(1).permutation(chances)
    by_width = [sm.CalibrationAccumulator().update(truth, x).compute() for x in models]
    perfect, shuffled = (roc_of(truth, x).quantiles() for x in models)
    assert by_width[0].ece == approx(by_width[1].ece, abs=1e-4)
    assert shuffled.ece > 5 * perfect.ece
    assert perfect.lift[0] > 2.5 and shuffled.lift == approx(np.ones(10), abs=0.3)
    assert by_width[0].normalized_entropy < 0.97 < 1.03 < by_width[1].normalized_entropy
    exact_means = np.sort(chances)[::-1].reshape(10, -1).mean(1)
    assert perfect.mean_score == approx(exact_means, rel=1e-3) and " to " not in str(perfect)


def test_logits_are_averaged_as_probabilities():
    truth, chances = rare(2000)
    result, expected = roc_of(truth, logit(chances)), roc_of(truth, chances).quantiles()
    table = result.quantiles(scale="logit")
    assert table.mean_score == approx(expected.mean_score) and table.ece == approx(expected.ece)
    assert table.threshold == approx(logit(expected.threshold))
    with pytest.raises(ValueError, match='scale="logit"'):
        _ = result.quantiles().ece
    extreme = roc_of([0, 0, 1], [-math.inf, -1000, math.inf])
    assert extreme.quantiles(3, scale="logit").mean_score.tolist() == [1, 0, 0]
    assert "nan" in str(extreme.quantiles(1)) and "inf" in str(extreme.quantiles(3))


def test_the_table_prints_and_gives_records_and_a_frame():
    table = roc_of([0, 1, 0, 1, 1], [0.1, 0.2, 0.3, 0.8, 0.9]).quantiles([0.4])
    assert str(table).splitlines() == [
        " top  threshold  rows  positives  mean score  positive rate  lift  recall",
        " 40%     0.8000     2          2      0.8500          1.000  1.67  0.6667",
        "100%     0.1000     3          1      0.2000         0.3333  0.56  1.0000",
    ]
    assert table.to_frame().to_dict("records") == json.loads(json.dumps(table.records()))
    empty = sm.ROCAccumulator().compute().quantiles()
    assert (str(empty), empty.records(), len(empty.to_frame())) == ("no rows", [], 0)
    assert math.isnan(empty.ece)


def test_a_mean_that_shared_bins_leave_open_prints_as_a_range():
    assert "8.000 to 11.000" in str(roc_of([0, 1, 0], [8.0, 9, 11], max_bins=1).quantiles())


@pytest.mark.parametrize("bands", [0, 2.5, 10**9, "10", [0.1, 10], [math.nan]])
def test_bad_bands(bands):
    with pytest.raises(ValueError, match="bands"):
        roc_of([0, 1], [0, 1]).quantiles(bands)


@pytest.mark.parametrize("scale", ["probability", "logit"])
@pytest.mark.parametrize("columns", [1, 2, 5])
def test_normalized_entropy_and_the_ratio(scale, columns):
    rng, classes = np.random.default_rng(0), max(columns, 2)
    truth, weights = rng.integers(classes, size=500) * (rng.random(500) < 0.3), rng.random(500)
    logits = rng.normal(size=(500, classes)) + np.eye(classes)[truth]
    chances = softmax(logits, axis=1)
    scores = logits if scale == "logit" else chances
    if columns == 1:
        scores = logit(chances[:, 1]) if scale == "logit" else chances[:, 1]
    result = sm.CalibrationAccumulator(scale=scale).update(truth, scores, weights).compute()
    explained = metrics.d2_log_loss_score(truth, chances, sample_weight=weights)
    assert result.scalars()["normalized_entropy"] == approx(1 - explained)
    if columns > 2:
        assert math.isnan(result.predicted_to_observed)
        assert "predicted_to_observed" not in result.scalars()
    else:
        expected = (weights @ chances[:, 1]) / (weights @ truth)
        assert result.to_dict()["predicted_to_observed"] == approx(expected)


@pytest.mark.parametrize("as_columns", [False, True])
def test_they_are_columns_of_groups_and_undefined_without_positives(as_columns):
    truth, chances = [0, 1, 0, 1, 0, 0], np.array([0.5, 0.5, 0.9, 0.6, 0.1, 0.2])
    scores = np.c_[1 - chances, chances] if as_columns else chances
    template = sm.Grouped(sm.Collection(p=sm.CalibrationAccumulator()))
    result = template.update(truth, scores, by=list("aabbcc")).compute()
    assert result.column("p_predicted_to_observed") == approx([1, 1.5, math.nan], nan_ok=True)
    entropies = [1, -math.log2(0.1 * 0.6) / 2, math.nan]
    assert result.column("p.normalized_entropy") == approx(entropies, nan_ok=True)
    assert result.worst("p_normalized_entropy") == "b"
    assert "predicted_to_observed  1.5000" in str(result["b"]["p"])


def test_infinite_logits_of_two_classes():
    logits = [[math.inf, math.inf], [-math.inf, 0], [0, -math.inf]]
    result = sm.CalibrationAccumulator(scale="logit").update([0, 1, 0], logits).compute()
    assert result.predicted_to_observed == 1.5


def test_class_scores_of_state_format_1_leave_normalized_entropy_undefined():
    old = sm.load(FOLDER / "v1" / "calibration.state")
    new = old.empty().update(TRUTH, TABLE)
    assert new.compute().normalized_entropy > 0 and old + new == new + old
    for accumulator in (old, sm.from_bytes((old + new).to_bytes())):
        result = accumulator.compute()
        assert math.isnan(result.normalized_entropy) and result.log_loss == approx(
            new.compute().log_loss
        )
