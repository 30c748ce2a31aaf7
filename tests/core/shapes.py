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


def sample(shape, rows, seed=0):
    rng = np.random.default_rng(seed)
    rare = shape.startswith("rare")
    truth = rng.random(rows) < (0.002 if rare else 0.3)
    return truth, SHAPES[shape](rng.normal(size=rows) + (2.5 if rare else 1.5) * truth)
