"""Runs a function in two real processes that share a gloo group, on loopback only."""

import importlib
import json
import os
import subprocess
import sys
from datetime import timedelta
from pathlib import Path

import torch.distributed as dist

RANKS = 2


def on_each_rank(function, folder):
    """What `function(folder)` returns on each rank."""
    shared = {
        "GLOO_SOCKET_IFNAME": "lo0" if sys.platform == "darwin" else "lo",
        "MASTER_ADDR": "127.0.0.1",
        "MASTER_PORT": "29500",  # never opened; naming one stops the search for a free port
        "WORLD_SIZE": str(RANKS),
        "OMP_NUM_THREADS": "1",
        "CUDA_VISIBLE_DEVICES": "",
    }
    processes = [
        subprocess.Popen(
            [sys.executable, "-m", __name__, function.__module__, function.__name__, folder],
            cwd=Path(__file__).parents[2],
            env=os.environ | shared | {"RANK": str(rank), "LOCAL_RANK": str(rank)},
        )
        for rank in range(RANKS)
    ]
    try:
        assert [process.wait(600) for process in processes] == [0] * RANKS
    finally:
        for process in processes:
            process.kill()
    return [json.loads((folder / f"{rank}.json").read_text()) for rank in range(RANKS)]


def main(module, name, folder):
    folder, rank = Path(folder), int(os.environ["RANK"])
    function = getattr(importlib.import_module(module), name)
    # The frameworks take the group as they find it. Their own would listen on every interface.
    rendezvous = (folder / "rendezvous").as_uri()
    dist.init_process_group("gloo", rendezvous, timedelta(minutes=3), RANKS, rank)
    (folder / f"{rank}.json").write_text(json.dumps(function(folder)))
    dist.barrier()
    # The frameworks keep the group alive, and its threads can abort Python as it shuts down.
    os._exit(0)


if __name__ == "__main__":
    main(*sys.argv[1:])
