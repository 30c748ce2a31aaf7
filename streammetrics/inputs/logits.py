"""Softmax and sigmoid in float64, in forms that neither overflow nor lose the order of logits.

Each row's result depends on that row alone, which keeps state independent of batching.
"""

import numpy as np

from streammetrics.inputs.arrays import CHUNK, Array, chunks

# Stands in for an infinite logit, so that differences stay defined.
_HUGE = 1e300


def widen(logits: Array) -> Array:
    """A fresh, finite, row-major float64 copy."""
    wide = logits.astype(np.float64, order="C")
    return np.clip(wide, -_HUGE, _HUGE, out=wide)


def sigmoid(logits: Array) -> Array:
    with np.errstate(over="ignore"):
        probabilities: Array = 1 / (1 + np.exp(-logits.astype(np.float64)))
    return probabilities


def log_odds(logits: Array) -> Array:
    """log(p / (1 - p)) of each softmax probability p.

    This ranks rows as p does, but still tells them apart where p has rounded to 0 or 1.
    """
    odds = np.empty(logits.shape)
    for part in chunks(len(logits), CHUNK // logits.shape[1]):
        odds[part] = _log_odds(widen(logits[part]))
    return odds


def _log_odds(logits: Array) -> Array:
    winner = np.arange(len(logits)), logits.argmax(1)
    first = logits[winner][:, None]
    logits[winner] = -np.inf
    second = logits.max(1, keepdims=True)
    # Measured from the runner-up, the losers' sum cannot underflow.
    others = np.exp(logits - second)
    losers = others.sum(1, keepdims=True)
    np.subtract(losers, others, out=others)
    others *= np.exp(second - first)
    others += 1
    logits -= first
    logits -= np.log(others, out=others)
    logits[winner] = (first - second - np.log(losers))[:, 0]
    return logits
