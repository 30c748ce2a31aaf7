"""Binary ROC: all updates and one AUC. Each library gets its own array type."""

import boost_histogram
import numpy as np
import rapidstats
import scors
from sklearn.metrics import roc_auc_score
from torcheval import metrics as torcheval
from torchmetrics.classification import BinaryAUROC

from benchmarks import data
from benchmarks.harness import Case, run, sliced
from benchmarks.peers import our_way, tensors, torch_jobs
from streammetrics import ROCAccumulator


def auc(batches):
    return lambda: run(ROCAccumulator(), batches).auc


def histogram_fill(truth, scores):
    axes = boost_histogram.axis.Regular(65536, 0, 1), boost_histogram.axis.Integer(0, 2)
    boost_histogram.Histogram(*axes).fill(scores, truth)


def rust_jobs(truth, scores):
    """These libraries take only a whole array."""
    flags = truth.astype(bool)
    return {
        "scors": lambda: scors.roc_auc(flags.view(np.uint8), scores),
        "rapidstats": lambda: rapidstats.metrics.roc_auc(flags, scores),
    }


def large(rows, batch, dtype, targets):
    truth, scores = data.binary(rows, dtype)
    ours, theirs = auc(sliced(truth, scores, batch=batch)), tensors(truth, scores, batch=batch)
    title = f"ROC, {rows:,} {dtype} rows in batches of {batch:,}"
    others = {
        "streammetrics, given tensors": auc(our_way(theirs)),
        "floor: boost-histogram fill": lambda: histogram_fill(truth, scores),
        **torch_jobs(theirs, torcheval=torcheval.BinaryAUROC),
    }
    yield Case(title, rows, ours, torch_jobs(theirs, BinaryAUROC), targets[0], others)
    yield Case(f"{title}, against Rust", rows, ours, rust_jobs(truth, scores), targets[1])


def small_batches(rows, batch):
    truth, scores = data.binary(rows)
    theirs = tensors(truth, scores, batch=batch)
    peers = torch_jobs(theirs, BinaryAUROC, torcheval.BinaryAUROC)
    forms = {"arrays": sliced(truth, scores, batch=batch), "tensors": our_way(theirs)}
    for form, batches in forms.items():
        yield Case(f"ROC, {rows:,} rows in {form} of {batch}", rows, auc(batches), peers, 4)


def weighted(rows, batch):
    truth, scores, weights = columns = (*data.binary(rows), data.weights(rows))
    peers = torch_jobs(tensors(*columns, batch=batch), torcheval=torcheval.BinaryAUROC)
    peers["scikit-learn"] = lambda: roc_auc_score(truth, scores, sample_weight=weights)
    title = f"Weighted ROC, {rows:,} rows in batches of {batch:,}"
    return Case(title, rows, auc(sliced(*columns, batch=batch)), peers, 2)


def cases():
    for rows, targets in ((1_000_000, (10, 3)), (10_000_000, (20, 10))):
        for batch in (4096, 1_000_000):
            for dtype in ("float32", "float64"):
                yield from large(rows, batch, dtype, targets)
    yield from small_batches(200_000, 64)
    yield weighted(1_000_000, 4096)
    yield weighted(4_000_000, 1_000_000)
