"""Choosing and reading thresholds, and metrics for rare positives: all updates and one read."""

import math
from functools import partial

import numpy as np
from sklearn import metrics
from sklearn.calibration import calibration_curve

import streammetrics as sm
from benchmarks import data
from benchmarks.harness import Case, run, sliced

BATCH = 65_536


def counts_at_each_threshold(truth, scores):
    fpr, tpr, _ = metrics.roc_curve(truth, scores)
    positives, negatives = truth.sum(), len(truth) - truth.sum()
    return tpr * positives, fpr * negatives, (1 - tpr) * positives, (1 - fpr) * negatives


def best_mcc(truth, scores):
    tp, fp, fn, tn = counts_at_each_threshold(truth, scores)
    return np.nanmax((tp * tn - fp * fn) / np.sqrt((tp + fp) * (tp + fn) * (tn + fp) * (tn + fn)))


def best_f2(truth, scores):
    tp, fp, fn, _ = counts_at_each_threshold(truth, scores)
    return (5 * tp / (5 * tp + fp + 4 * fn)).max()


def best_f1_threshold(truth, scores):
    precision, recall, thresholds = metrics.precision_recall_curve(truth, scores)
    return thresholds[np.nanargmax(precision * recall / (precision + recall))]


def top_lift(truth, scores):
    return metrics.precision_score(truth, scores >= np.quantile(scores, 0.99)) / truth.mean()


def decile_error(truth, scores):
    rate, mean = calibration_curve(truth, scores, n_bins=10, strategy="quantile")
    return abs(rate - mean).mean()


# Each has our read of a ROC result, and the same number by scikit-learn.
READS = {
    "The best MCC": (lambda roc: roc.best_threshold("mcc").mcc, best_mcc),
    "The best F2, by a function of a point": (
        lambda roc: roc.best_threshold(lambda point: point.fbeta(2)).fbeta(2),
        best_f2,
    ),
    "MCC at a given threshold": (
        lambda roc: roc.at(threshold=0.4).mcc,
        lambda truth, scores: metrics.matthews_corrcoef(truth, scores >= 0.4),
    ),
    "Lift of the top 1%": (lambda roc: roc.at(top=0.01).lift, top_lift),
    "A table by deciles": (lambda roc: roc.quantiles().ece, decile_error),
}


def read_of_roc(title, truth, scores):
    (read, peer), batches = READS[title], sliced(truth, scores, batch=BATCH)
    return Case(
        f"{title}, {len(truth):,} rows",
        len(truth),
        lambda: read(run(sm.ROCAccumulator(), batches)),
        {"scikit-learn": lambda: peer(truth, scores)},
        2,
        tolerance=2e-3,
    )


def search_alone(truth, scores):
    """A function with `min` or `if` does not run on arrays, so it is called for each point."""
    roc = sm.ROCAccumulator(max_bins=len(truth)).update(truth, scores)
    searches = {
        "a function that runs on arrays": lambda point: point.fbeta(2),
        "a function for one point": lambda point: min(point.recall, point.specificity),
    }

    def search(merit):
        roc.compute().best_threshold(merit)

    return Case(
        f"The search alone for the best MCC, {len(truth):,} bins",
        len(truth),
        lambda: roc.compute().best_threshold("mcc").mcc,
        {"scikit-learn": lambda: best_mcc(truth, scores)},
        others={name: partial(search, merit) for name, merit in searches.items()},
        tolerance=1e-12,
    )


def thresholds_by_label(rows, labels):
    columns = [data.binary(rows, seed=seed) for seed in range(labels)]
    truth, scores = (np.stack(side, 1) for side in zip(*columns, strict=True))
    batches = sliced(truth, scores, batch=4096)

    def ours():
        chosen = run(sm.MultilabelROCAccumulator(), batches).best_thresholds("f1")
        return run(sm.MultilabelConfusionAccumulator(threshold=chosen), batches).macro.f1

    def peer():
        chosen = [best_f1_threshold(*column) for column in columns]
        return metrics.f1_score(truth, scores >= chosen, average="macro")

    title = f"Choose and apply a threshold for each of {labels} labels, {rows:,} rows"
    return Case(title, rows, ours, {"scikit-learn": peer}, 2, tolerance=1e-4)


def normalized_entropy(truth, scores):
    batches, rate = sliced(truth, scores, batch=BATCH), truth.mean()
    entropy = -rate * math.log(rate) - (1 - rate) * math.log(1 - rate)
    return Case(
        f"Normalised entropy, {len(truth):,} rows",
        len(truth),
        lambda: run(sm.CalibrationAccumulator(), batches).normalized_entropy,
        {"scikit-learn": lambda: metrics.log_loss(truth, scores) / entropy},
        2,
        tolerance=1e-5,
    )


def cases(rows=1_000_000):
    truth, scores = data.binary(rows)
    for title in READS:
        yield read_of_roc(title, truth, scores)
    yield search_alone(*data.binary(rows // 10, np.float64))
    yield thresholds_by_label(rows // 10, 50)
    yield normalized_entropy(truth, scores)
