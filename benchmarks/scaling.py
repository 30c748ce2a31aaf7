"""Time per row and peak memory as a stream grows tenfold, up to a billion rows.

Run `python -m benchmarks.scaling`. Each size runs in a process of its own.
"""

import multiprocessing
import resource
import time

import numpy as np

import streammetrics as sm
from benchmarks import data

BATCH = 1_000_000
JOBS = {
    "ROC": (sm.ROCAccumulator, 1000),
    "Confusion": (lambda: sm.ConfusionAccumulator(threshold=0.5), 1000),
    "ROC in 10 groups": (lambda: sm.Grouped(sm.ROCAccumulator()), 1000),
}


def stream(job, batches):
    accumulator, seconds = JOBS[job][0](), 0
    truth, scores = data.binary(BATCH, np.float64)
    rng = np.random.default_rng(1)
    keys = rng.integers(10, size=BATCH)
    for _ in range(batches):
        # Each batch has scores that no earlier one had.
        batch = {"y_true": truth, "y_score": scores ** rng.uniform(0.9, 1.1), "by": keys}
        start = time.perf_counter()
        accumulator.update(batch)
        seconds += time.perf_counter() - start
    start = time.perf_counter()
    result = accumulator.compute()
    seconds += time.perf_counter() - start
    overall = getattr(result, "overall", result)
    positives = overall.support if hasattr(overall, "support") else overall[1].support
    assert (result.n, positives) == (batches * BATCH, batches * truth.sum())
    peak = resource.getrusage(resource.RUSAGE_SELF).ru_maxrss / 1e3
    width = f", bounds {np.ptp(overall.auc_bounds):.1e} wide" if hasattr(overall, "auc") else ""
    print(
        f"{job}, {result.n:,} rows: {seconds / result.n * 1e9:.1f} ns/row, process peak "
        f"{peak:.0f} MB, {len(accumulator.to_bytes()):,} bytes saved, counts exact{width}"
    )


if __name__ == "__main__":
    for name, (_, most) in JOBS.items():
        for size in (most // 100, most // 10, most):
            process = multiprocessing.get_context("spawn").Process(target=stream, args=(name, size))
            process.start()
            process.join()
