"""The torch libraries as jobs. They get tensors, and the predictions first."""

from functools import partial

import numpy as np
import torch

from benchmarks.harness import run, sliced

UNCHECKED = "torchmetrics, checks off"


def tensors(truth, predictions, *weights, batch):
    """Batches in the order that the peers take."""
    columns = predictions, truth, *weights
    return sliced(*(torch.from_numpy(np.asarray(column)) for column in columns), batch=batch)


def our_way(batches):
    """Those batches with the truth first."""
    return [(truth, predictions, *weights) for predictions, truth, *weights in batches]


def torch_jobs(batches, torchmetrics=None, torcheval=None, loop=run):
    """Each argument makes that library's metric. torchmetrics runs with its checks on and off."""
    makers = {} if torcheval is None else {"torcheval": torcheval}
    if torchmetrics is not None:
        makers["torchmetrics"] = torchmetrics
        makers[UNCHECKED] = partial(torchmetrics, validate_args=False)
    return {name: lambda make=make: loop(make(), batches) for name, make in makers.items()}
