"""Every metric that scikit-learn also has agrees with it, weighted too."""

import math

import numpy as np
import pytest
from hypothesis import assume, example, given
from hypothesis import strategies as st
from scipy.special import expit, softmax
from sklearn import metrics
from sklearn.calibration import calibration_curve

import streammetrics as sm
from tests.core.shapes import SHAPES, sample
from tests.core.subjects import BITS, PROBABILITIES

pytestmark = pytest.mark.filterwarnings("ignore:::sklearn")
SEEDS = st.integers(0, 2**32)
FINITE = PROBABILITIES | st.floats(-1e300, 1e300) | st.integers(-3, 3).map(float)


def close(ours, theirs):
    np.testing.assert_allclose(ours, theirs, rtol=1e-10, atol=1e-10)


@st.composite
def tables(draw, *columns, min_size=1):
    """Arrays for the columns, then weights or None."""
    rows = draw(st.lists(st.tuples(*columns, st.floats(0.01, 100)), min_size=min_size, max_size=40))
    *arrays, weights = map(np.array, zip(*rows, strict=True))
    return *arrays, weights if draw(st.booleans()) else None


LABEL_TABLES = tables(st.integers(0, 4), st.integers(0, 4))
SCORE_TABLES = tables(BITS, FINITE, min_size=2).filter(lambda table: len(set(table[0])) == 2)


@given(LABEL_TABLES, st.sampled_from([0.0, 1.0, math.nan]))
def test_confusion(table, zero_division):
    truth, predicted, weights = table
    result = sm.ConfusionAccumulator().update(*table).compute(zero_division)
    given = {"y_true": truth, "y_pred": predicted, "sample_weight": weights}
    close(result.matrix, metrics.confusion_matrix(**given))
    close(result.accuracy, metrics.accuracy_score(**given))
    close(result.balanced_accuracy, metrics.balanced_accuracy_score(**given))
    if len(set(truth)) > 1 and len(set(predicted)) > 1:
        close(result.mcc, metrics.matthews_corrcoef(**given))
    else:
        assert result.mcc == 0
    close(result.kappa, metrics.cohen_kappa_score(truth, predicted, sample_weight=weights))
    for kind in ("linear", "quadratic"):
        theirs = metrics.cohen_kappa_score(truth, predicted, weights=kind, sample_weight=weights)
        close(result.weighted_kappa(kind), theirs)
    for over in ("true", "pred", "all"):
        theirs = metrics.confusion_matrix(**given, normalize=over)
        close(np.nan_to_num(result.normalized(over)), theirs)
    for average in ("macro", "weighted", "micro"):
        rates, options = getattr(result, average), {**given, "average": average}
        theirs = metrics.precision_recall_fscore_support(
            **options, beta=2, zero_division=zero_division
        )
        close([rates.precision, rates.recall, rates.fbeta(2)], theirs[:3])
        close(rates.f1, metrics.f1_score(**options))
        close(rates.jaccard, metrics.jaccard_score(**options))
    counts = [[[c.tn, c.fp], [c.fn, c.tp]] for c in map(result.__getitem__, result.labels)]
    close(counts, metrics.multilabel_confusion_matrix(**given))


@given(LABEL_TABLES, st.integers(0, 5), st.booleans())
@example(([0] * 6 + [1] * 2, [0, 0, 0, 1, 1, 1, 0, 0]), 1, False)  # a mean on a rounding edge
def test_the_report_is_scikit_learns_text(table, digits, ignore):
    names = np.array(["a", "b", "c", "a rather long label", "e"])
    truth, predicted = names[table[0]], names[table[1]]
    kept = (truth != "a") | (not ignore)
    assume(kept.any())
    labels = sorted({*truth[kept], *predicted[kept]} - ({"a"} if ignore else set()))
    accumulator = sm.ConfusionAccumulator(ignore="a" if ignore else None).update(truth, predicted)
    theirs = metrics.classification_report(
        truth[kept], predicted[kept], labels=labels, digits=digits
    )
    # scikit-learn prints support as a float when no prediction is right.
    assume((truth == predicted)[kept].any())
    assert accumulator.compute().report(digits) == theirs


def test_rates_that_scikit_learn_lacks():
    tp, fp, fn, tn = 20, 180, 10, 1820
    accumulator = sm.ConfusionAccumulator().update([1, 0, 1, 0], [1, 1, 0, 0], [tp, fp, fn, tn])
    tpr, tnr, ppv, npv = tp / (tp + fn), tn / (tn + fp), tp / (tp + fp), tn / (tn + fn)
    expected = {
        "specificity": tnr,
        "npv": npv,
        "fpr": 1 - tnr,
        "fnr": 1 - tpr,
        "fdr": 1 - ppv,
        "false_omission_rate": 1 - npv,
        "informedness": tpr + tnr - 1,
        "markedness": ppv + npv - 1,
        "fowlkes_mallows": math.sqrt(ppv * tpr),
        "positive_likelihood_ratio": tpr / (1 - tnr),
        "negative_likelihood_ratio": (1 - tpr) / tnr,
        "diagnostic_odds_ratio": tp * tn / (fp * fn),
        "prevalence": 30 / 2030,
        "prevalence_threshold": (math.sqrt(tpr * (1 - tnr)) + tnr - 1) / (tpr + tnr - 1),
    }
    rates = accumulator.compute()[1]
    assert {name: getattr(rates, name) for name in expected} == pytest.approx(expected)


@given(SCORE_TABLES, st.floats(0.01, 1))
def test_roc(table, max_fpr):
    result = sm.ROCAccumulator().update(*table).compute()
    given = {"y_true": table[0], "y_score": table[1], "sample_weight": table[2]}
    assert result.exact and result.auc_bounds == (result.auc, result.auc)
    close(result.auc, metrics.roc_auc_score(**given))
    close(result.partial_auc(max_fpr), metrics.roc_auc_score(**given, max_fpr=max_fpr))
    close(result.average_precision, metrics.average_precision_score(**given))
    fpr, tpr, _ = curve = metrics.roc_curve(**given, drop_intermediate=False)
    close(result.roc_curve(), curve)
    close(result.ks, abs(tpr - fpr).max())
    close(result.det_curve(), metrics.det_curve(**given))
    for ours, theirs in zip(
        result.pr_curve(), metrics.precision_recall_curve(**given), strict=True
    ):
        close(ours, theirs)


@pytest.mark.parametrize("max_bins", [1, 2, 3, 5, 10])
@given(SCORE_TABLES)
def test_the_bounds_hold_the_exact_values(max_bins, table):
    result = sm.ROCAccumulator(max_bins=max_bins).update(*table).compute()
    assert result.exact == (len(set(table[1])) <= max_bins)
    assert len(result.roc_curve()[2]) <= max_bins + 1
    for name, score in (
        ("auc", metrics.roc_auc_score),
        ("average_precision", metrics.average_precision_score),
    ):
        exact = min(score(*table[:2], sample_weight=table[2]), 1)
        low, high = getattr(result, f"{name}_bounds")
        assert low <= getattr(result, name) <= high
        assert exact == pytest.approx(low) if result.exact else low <= exact <= high


@pytest.mark.parametrize("shape", SHAPES)
def test_a_million_rows_of_any_shape_with_default_settings(shape):
    truth, scores = sample(shape, 1_000_000)
    accumulator = sm.ROCAccumulator().update(truth, scores)
    result = accumulator.compute()
    auc, ap = metrics.roc_auc_score(truth, scores), metrics.average_precision_score(truth, scores)
    assert abs(result.auc - auc) <= 1e-6
    assert result.auc_bounds[0] <= auc <= result.auc_bounds[1] <= result.auc_bounds[0] + 1e-4
    assert abs(result.average_precision - ap) <= 5e-5
    assert result.average_precision_bounds[0] <= ap <= result.average_precision_bounds[1]
    assert len(accumulator.to_bytes()) < 2e6


def test_exact_up_to_65536_distinct_scores():
    rng = np.random.default_rng(0)
    scores = np.tile(rng.normal(size=65536), 3)
    truth = rng.random(len(scores)) < expit(scores)
    accumulator = sm.ROCAccumulator().update(truth, scores)
    assert accumulator.compute().exact
    assert accumulator.compute().auc == pytest.approx(
        metrics.roc_auc_score(truth, scores), abs=1e-14
    )
    assert not accumulator.update([1], [9.0]).compute().exact


def class_rows(seed, classes):
    rng = np.random.default_rng(seed)
    truth = rng.permutation(np.arange(60) % classes)
    logits = 2 * rng.normal(size=(60, classes)) + np.eye(classes)[truth]
    return truth, logits, rng.lognormal(size=60) if seed % 2 else None


@pytest.mark.parametrize("scale", ["probability", "logit", "raw"])
@given(SEEDS, st.integers(3, 6))
def test_multiclass_roc(scale, seed, classes):
    truth, logits, weights = class_rows(seed, classes)
    ranked = logits if scale == "raw" else softmax(logits, axis=1)
    accumulator = sm.MulticlassROCAccumulator(scale=scale)
    result = accumulator.update(truth, logits if scale == "logit" else ranked, weights).compute()
    assert_averages_match(result, np.eye(classes)[truth], ranked, weights)


def assert_averages_match(result, truth, scores, weights):
    for average in ("macro", "weighted", "micro"):
        options = {"average": average, "sample_weight": weights}
        close(getattr(result, average).auc, metrics.roc_auc_score(truth, scores, **options))
        theirs = metrics.average_precision_score(truth, scores, **options)
        close(getattr(result, average).average_precision, theirs)
    theirs = metrics.roc_auc_score(truth, scores, average=None, sample_weight=weights)
    close([result[label].auc for label in result.labels], theirs)


@given(SEEDS)
def test_multilabel(seed):
    _, scores, weights = class_rows(seed, 4)
    truth = np.random.default_rng(seed).random(scores.shape) < expit(scores)
    result = sm.MultilabelROCAccumulator().update(truth, scores, weights).compute()
    assert_averages_match(result, truth, scores, weights)
    accumulator = sm.MultilabelConfusionAccumulator(threshold=0).update(truth, scores, weights)
    result, given = accumulator.compute(), {"y_true": truth, "y_pred": scores >= 0}
    given["sample_weight"] = weights
    assert sm.MultilabelConfusionAccumulator().update(given).compute().to_dict() == result.to_dict()
    close(result.matrix, metrics.multilabel_confusion_matrix(**given))
    close(result.subset_accuracy, metrics.accuracy_score(**given))
    close(result.hamming_loss, metrics.hamming_loss(**given))
    for average in ("macro", "weighted", "micro"):
        rates = getattr(result, average)
        theirs = metrics.precision_recall_fscore_support(**given, average=average)[:3]
        close([rates.precision, rates.recall, rates.f1], theirs)


@given(SEEDS, st.integers(4, 30))
def test_top_k(seed, classes):
    truth, logits, weights = class_rows(seed, classes)
    result = sm.TopKAccumulator([1, 3]).update(truth, logits, weights).compute()
    for k in (1, 3):
        close(result[k], metrics.top_k_accuracy_score(truth, logits, k=k, sample_weight=weights))


@given(tables(BITS, PROBABILITIES | st.integers(0, 30).map(lambda x: x / 30)), st.integers(1, 30))
def test_binary_calibration(table, bins):
    truth, scores, weights = table
    result = sm.CalibrationAccumulator(bins).update(*table).compute()
    close(result.log_loss, metrics.log_loss(truth, scores, sample_weight=weights, labels=[0, 1]))
    close(result.brier, metrics.brier_score_loss(truth, scores, sample_weight=weights, pos_label=1))
    if weights is None:
        frequency, forecast = calibration_curve(truth, scores, n_bins=bins, pos_label=1)
        close(result.reliability_curve(), (frequency, forecast))
        close(result.ece, np.average(abs(frequency - forecast), weights=result.bin_support))


@pytest.mark.parametrize("scale", ["probability", "logit"])
@given(SEEDS, st.integers(2, 6))
def test_multiclass_calibration(scale, seed, classes):
    truth, logits, weights = class_rows(seed, classes)
    probabilities = softmax(logits, axis=1)
    scores = logits if scale == "logit" else probabilities
    result = sm.CalibrationAccumulator(scale=scale).update(truth, scores, weights).compute()
    close(result.log_loss, metrics.log_loss(truth, probabilities, sample_weight=weights))
    close(result.brier, metrics.brier_score_loss(truth, probabilities, sample_weight=weights))
    top = sm.CalibrationAccumulator().update(
        logits.argmax(1) == truth, probabilities.max(1), weights
    )
    close(result.ece, top.compute().ece)


@given(SEEDS)
def test_binary_logits_are_their_sigmoid(seed):
    truth, logits, weights = class_rows(seed, 2)
    ours = sm.CalibrationAccumulator(scale="logit").update(truth, logits[:, 1], weights).compute()
    theirs = sm.CalibrationAccumulator().update(truth, expit(logits[:, 1]), weights).compute()
    assert ours.scalars() == pytest.approx(theirs.scalars(), abs=1e-10)
