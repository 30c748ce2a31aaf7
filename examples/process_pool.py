"""Score shards in a process pool, and add up their accumulators."""

from concurrent.futures import ProcessPoolExecutor

import numpy as np

from streammetrics import ROCAccumulator

SHARDS = range(8)


def predictions(shard):
    """Made-up batches of (truth, scores), in place of a model run over one file."""
    rng = np.random.default_rng(shard)
    for _ in range(10):
        truth = rng.random(10_000) < 0.3
        yield truth, rng.normal(1.5 * truth)


def score(*shards):
    accumulator = ROCAccumulator()
    for shard in shards:
        for batch in predictions(shard):
            accumulator.update(batch)
    return accumulator  # it is pickled as its state; the rows stay here


if __name__ == "__main__":
    with ProcessPoolExecutor(max_workers=2) as pool:
        merged = sum(pool.map(score, SHARDS))
    print(merged.compute())
    assert merged.to_bytes() == score(*SHARDS).to_bytes()
    print("\nThe merged state has the bytes of a single pass.")
