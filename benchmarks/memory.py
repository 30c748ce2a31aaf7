"""The peak memory of large jobs, each in its own process. Run `python -m benchmarks.memory`."""

import resource
import subprocess
import sys
import time
import warnings

import numpy as np

import streammetrics as sm
from benchmarks import data


def peak_megabytes():
    return resource.getrusage(resource.RUSAGE_SELF).ru_maxrss / 1024


def many_groups(dtype):
    """10 million rows in 2 million groups"""
    accumulator = sm.Grouped(sm.ROCAccumulator())
    for seed in range(40):
        users = (np.arange(seed * 250_000, (seed + 1) * 250_000) * 7919) % 2_000_000
        accumulator.update(*data.binary(250_000, dtype, seed), by=users)
    result = accumulator.compute()
    return f"{len(result):,} groups, mean AUC {result.mean('auc'):.4f}"


def long_groups(dtype):
    """100 million rows in 1,000 groups"""

    def batches():
        for seed in range(200):
            keys = np.random.default_rng(seed + 1000).integers(1000, size=500_000)
            yield *data.binary(500_000, dtype, seed), keys

    accumulator = sm.Grouped(sm.ROCAccumulator())
    for truth, scores, keys in batches():
        accumulator.update(truth, scores, by=keys)
    found, peak = accumulator.compute().column("auc"), peak_megabytes()
    exact = sm.Grouped(sm.ROCAccumulator(max_bins=1 << 20))
    for truth, scores, keys in batches():
        exact.update(truth, scores, by=keys)
    error = abs(found - exact.compute().column("auc")).max()
    return f"worst AUC error {error:.0e}", peak


def many_labels(dtype, batch=500):
    """Multilabel ROC of 30,000 labels by 10,000 rows, in batches of 500"""
    rng, accumulator = np.random.default_rng(0), sm.MultilabelROCAccumulator()
    truth, scores = np.empty((batch, 30_000), bool), np.empty((batch, 30_000), dtype)
    for _ in range(10_000 // batch):
        for row in range(batch):
            truth[row] = rng.random(30_000) < 0.02
            scores[row] = 1 / (1 + np.exp(4 - 2 * truth[row] - rng.normal(size=30_000)))
        accumulator.update(truth, scores)
    mean = accumulator.compute().macro.average_precision
    return f"mAP {mean:.4f}", peak_megabytes() - (truth.nbytes + scores.nbytes) / 2**20


def many_labels_at_once(dtype):
    """The same in one batch"""
    return many_labels(dtype, 10_000)


def groups_of_classes(dtype):
    """Multiclass ROC of 1,000 groups by 1,000 classes on 20,000 rows"""
    accumulator = sm.Grouped(sm.MulticlassROCAccumulator())
    for seed in range(20):
        truth, scores = data.probabilities(1000, 1000, seed)
        accumulator.update(truth, scores.astype(dtype), by=np.arange(1000))
    return f"mean macro AUC {accumulator.compute().mean('macro_auc'):.4f}"


JOBS = [many_groups, long_groups, many_labels, many_labels_at_once, groups_of_classes]

if __name__ == "__main__":
    if len(sys.argv) == 1:
        for job in JOBS:
            for dtype in ("float32", "float64"):
                subprocess.run(
                    [sys.executable, "-m", __spec__.name, job.__name__, dtype], check=True
                )
    else:
        warnings.simplefilter("ignore")
        job, start = globals()[sys.argv[1]], time.perf_counter()
        answer = job(sys.argv[2])
        note, peak = answer if isinstance(answer, tuple) else (answer, peak_megabytes())
        seconds = time.perf_counter() - start
        print(f"{job.__doc__}, {sys.argv[2]}: {peak * 1.048576:,.0f} MB, {seconds:.0f} s, {note}")
