"""Binary ROC: all updates and one AUC. Each library gets its own array type."""

import boost_histogram
import numpy as np
import rapidstats
import scors
import torch
from sklearn.metrics import roc_auc_score
from torcheval import metrics as torcheval
from torchmetrics.classification import BinaryAUROC

from benchmarks import data
from benchmarks.harness import Case, run, sliced
from streammetrics import ROCAccumulator


def histogram_fill(truth, scores):
    axes = boost_histogram.axis.Regular(65536, 0, 1), boost_histogram.axis.Integer(0, 2)
    boost_histogram.Histogram(*axes).fill(scores, truth)


def streamed(rows, batch, dtype):
    truth, scores = data.binary(rows, dtype)
    arrays = sliced(truth, scores, batch=batch)
    tensors = sliced(torch.from_numpy(scores), torch.from_numpy(truth), batch=batch)
    title = f"ROC, {rows:,} {dtype} rows in batches of {batch:,}"

    def ours():
        return run(ROCAccumulator(), arrays).auc

    peers = {"torchmetrics": lambda: run(BinaryAUROC(), tensors)}
    others = {
        "torchmetrics, validate_args=False": lambda: run(BinaryAUROC(validate_args=False), tensors)
    }
    if batch < 4096:
        peers["torcheval"] = lambda: run(torcheval.BinaryAUROC(), tensors)
        swapped = [pair[::-1] for pair in tensors]
        others["streammetrics, given tensors"] = lambda: run(ROCAccumulator(), swapped).auc
        yield Case(title, rows, ours, peers, 2, others)
        return
    others["floor: boost-histogram fill"] = lambda: histogram_fill(truth, scores)
    yield Case(title, rows, ours, peers, 10, others)
    flags = truth.astype(bool)
    rust = {
        "scors": lambda: scors.roc_auc(flags.view(np.uint8), scores),
        "rapidstats": lambda: rapidstats.metrics.roc_auc(flags, scores),
    }
    yield Case(f"{title}, against Rust on the whole array", rows, ours, rust, 3)


def weighted(rows, batch):
    columns = (*data.binary(rows), data.weights(rows))
    truth, scores, weights = columns
    arrays = sliced(*columns, batch=batch)
    tensors = sliced(*map(torch.from_numpy, (scores, truth, weights)), batch=batch)
    peers = {
        "torcheval": lambda: run(torcheval.BinaryAUROC(), tensors),
        "scikit-learn": lambda: roc_auc_score(truth, scores, sample_weight=weights),
    }
    title = f"Weighted ROC, {rows:,} rows in batches of {batch:,}"
    return Case(title, rows, lambda: run(ROCAccumulator(), arrays).auc, peers, 4)


def cases():
    for rows in (1_000_000, 4_000_000, 10_000_000):
        for batch in (4096, 1_000_000):
            for dtype in ("float32", "float64"):
                yield from streamed(rows, batch, dtype)
    yield from streamed(200_000, 64, "float32")
    yield weighted(1_000_000, 4096)
    yield weighted(4_000_000, 1_000_000)
