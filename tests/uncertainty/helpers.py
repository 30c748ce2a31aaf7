"""Seeded predictions, and the hash of ids as the manual defines it."""

import re

import numpy as np

import streammetrics as sm

MASK = 2**64 - 1
GOLDEN = 0x9E3779B97F4A7C15


def hash_of(unit):
    text = str(unit)
    if re.fullmatch(r"-?[0-9]{1,20}", text):
        number = int(text)
    else:
        number = sum(ord(char) * GOLDEN ** (place + 1) for place, char in enumerate(text))
    z = (number + GOLDEN) & MASK
    z = (z ^ z >> 30) * 0xBF58476D1CE4E5B9 & MASK
    z = (z ^ z >> 27) * 0x94D049BB133111EB & MASK
    return z ^ z >> 31


def bucket_of(unit, buckets=256):
    return (hash_of(unit) >> 32) * buckets >> 32


def apart(count, buckets=256):
    """Ids that each have a bucket of their own."""
    return np.array(list({bucket_of(x, buckets): x for x in range(20 * buckets)}.values())[:count])


def two_models(rows, seed=0, gain=0.1):
    """The truth, and the probabilities of two models that are much alike."""
    random = np.random.default_rng(seed)
    truth = (random.random(rows) < 0.3).astype(int)
    first = random.normal(size=rows) + 1.2 * truth
    second = first + gain * truth + 0.3 * random.normal(size=rows)
    return truth, 1 / (1 + np.exp(0.8 - first)), 1 / (1 + np.exp(0.8 - second))


def jackknife(template, *batch, buckets=256, **columns):
    """The result; by default each row is a unit."""
    columns.setdefault("unit", np.arange(len(batch[0])))
    return sm.Jackknife(template, buckets).update(*batch, **columns).compute()


def error_by_definition(metric, units, buckets=256):
    """The jackknife's standard error of a function of a mask of the rows."""
    own = np.array([bucket_of(unit, buckets) for unit in np.asarray(units).tolist()])
    values = np.array([metric(own != bucket) for bucket in np.unique(own)])
    return np.sqrt((len(values) - 1) * values.var())
