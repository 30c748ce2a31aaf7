"""Seeded predictions of made-up classifiers."""

import numpy as np

# The classes, rows and batch of each case with a score for every class.
CLASS_SCORE_SIZES = (
    (10, 200_000, 64),
    (10, 2_000_000, 4096),
    (100, 200_000, 128),
    (100, 400_000, 4096),
    (1000, 50_000, 256),
)


def binary(rows, dtype=np.float32, seed=0):
    """30% positives, and probabilities with an AUC near 0.85."""
    rng = np.random.default_rng(seed)
    truth = (rng.random(rows) < 0.3).astype(np.int64)
    return truth, (1 / (1 + np.exp(1 - 1.5 * truth - rng.normal(size=rows)))).astype(dtype)


def labels(rows, classes, seed=0):
    """Predictions that are right 80% of the time, and otherwise random."""
    rng = np.random.default_rng(seed)
    truth = rng.integers(classes, size=rows)
    return truth, np.where(rng.random(rows) < 0.8, truth, rng.integers(classes, size=rows))


def logits(rows, classes, seed=0, lead=2):
    rng = np.random.default_rng(seed)
    truth = rng.integers(classes, size=rows)
    scores = rng.standard_normal((rows, classes), np.float32)
    scores[np.arange(rows), truth] += lead
    return truth, scores


def probabilities(rows, classes, seed=0):
    truth, scores = logits(rows, classes, seed)
    scores = np.exp(scores)
    return truth, scores / scores.sum(1, keepdims=True)


def weights(rows, seed=1):
    return np.random.default_rng(seed).lognormal(size=rows)
