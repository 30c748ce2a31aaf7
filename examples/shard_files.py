"""Jobs that share only a folder: each saves its state, and `streammetrics merge` joins them."""

import subprocess
import sys
import tempfile
from pathlib import Path

import numpy as np

import streammetrics as sm


def score(*shards):
    """What one job does, with made-up predictions."""
    accumulator = sm.Collection(
        confusion=sm.ConfusionAccumulator(threshold=0.5), roc=sm.ROCAccumulator()
    )
    for shard in shards:
        rng = np.random.default_rng(shard)
        truth = rng.random(50_000) < 0.3
        accumulator.update(truth, rng.beta(2 + 3 * truth, 4 - 2 * truth))
    return accumulator


with tempfile.TemporaryDirectory() as folder:
    # A file is named for its shard, so a job that is run again replaces its own state.
    paths = [Path(folder, f"shard-{shard}.state") for shard in range(4)]
    for shard, path in enumerate(paths):
        score(shard).save(path)

    # In a shell: streammetrics merge shard-*.state --save all.state
    merged = Path(folder, "all.state")
    command = [sys.executable, "-m", "streammetrics", "merge", *paths, "--save", merged]
    subprocess.run(command, check=True)

    assert sm.load(merged).to_bytes() == score(*range(4)).to_bytes()
    print("\nThe merged state has the bytes of a single pass.")
