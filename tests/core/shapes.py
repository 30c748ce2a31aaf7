"""Seeded scores of the shapes that real classifiers produce."""

import numpy as np


def _sigmoid(logits):
    return 1 / (1 + np.exp(-logits))


# Each takes standard normal noise plus a signal for the positives.
SHAPES = {
    "calibrated": lambda z: _sigmoid(z - 1),
    "rare positives": lambda z: _sigmoid(1.5 * z - 8),
    "rare positives, logits": lambda z: z,
    "saturated": lambda z: _sigmoid(12 * (z - 0.7)),
    "saturated float32": lambda z: _sigmoid(12 * (z - 0.7)).astype(np.float32),
    "logits": lambda z: 3 * z - 2,
    "0.5 +- 1e-4": lambda z: 0.5 + 1e-4 * z,
    "1 +- 1e-3": lambda z: 1 + 1e-3 * (z - 0.7),
    "700 +- 50": lambda z: 700 + 50 * z,
    "log-likelihoods": lambda z: -np.exp(4 - z),
    "heavy tail": lambda z: np.exp(5 * z),
    "uniform, no skill": lambda z: np.random.default_rng(10**9).random(len(z)),
}

# Scores that pile up against a value other than 0 and 1: at the top, the bottom or both.
SATURATING = {
    "percent": lambda z: 100 * _sigmoid(6 * z),
    "percent float32": lambda z: (100 * _sigmoid(6 * z)).astype(np.float32),
    "percent, negated": lambda z: -100 * _sigmoid(-6 * (z - 2)),
    "tanh": lambda z: np.tanh(4 * (z - 3)),
    "tanh, both ends": lambda z: np.tanh(4 * (z - 1)),
    "blended": lambda z: 0.05 + 0.9 * _sigmoid(8 * (z - 1)),
    "clipped": lambda z: _sigmoid(3 * (z - 1)).clip(0.1, 0.9),
    "1 to 5 stars": lambda z: 1 + 4 * _sigmoid(6 * (z - 2)),
    "softplus above 7": lambda z: 7 + np.logaddexp(0, 8 * (z - 2)),
}
SHAPES |= SATURATING


def sample(shape, rows, seed=0):
    rng = np.random.default_rng(seed)
    share, signal = (0.1, 2) if shape in SATURATING else (0.3, 1.5)
    if shape.startswith("rare"):
        share, signal = 0.002, 2.5
    truth = rng.random(rows) < share
    return truth, SHAPES[shape](rng.normal(size=rows) + signal * truth)


def cluster(rows, seed=0, centre=0.3, spread=1e-6):
    """Nine rows in ten lie within a sliver, amid uniform scores that have no skill."""
    rng = np.random.default_rng(seed)
    truth = rng.random(rows) < 0.3
    inside = centre + spread * (rng.normal(size=rows) + 1.5 * truth)
    return truth, np.where(rng.random(rows) < 0.1, rng.random(rows), inside)
