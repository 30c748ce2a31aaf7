"""Inputs and call patterns off the tuned path, each beside the peers that take the same input."""

import compileall
import pickle
import subprocess
import sys
from functools import partial

import numpy as np
import pandas as pd
import polars as pl
import pyarrow as pa
import torch
from sklearn.metrics import accuracy_score
from torcheval import metrics as torcheval
from torchmetrics import MeanMetric
from torchmetrics import classification as torchmetrics

import streammetrics as sm
from benchmarks import data
from benchmarks.harness import Case, run, sliced
from benchmarks.peers import our_way, tensors, torch_jobs
from benchmarks.roc import rust_jobs

ROWS = 1_000_000


def accuracy_jobs(truth, predicted, batch=4096, **options):
    """The peers' accuracy, read from their matrix."""

    def from_matrix(metric, batches):
        matrix = run(metric, batches).double()
        return matrix.trace() / matrix.sum()

    classes = int(max(truth.max(), predicted.max())) + 1
    libraries = [partial(torchmetrics.MulticlassConfusionMatrix, classes, **options)]
    libraries += [] if options else [partial(torcheval.MulticlassConfusionMatrix, classes)]
    return torch_jobs(tensors(truth, predicted, batch=batch), *libraries, loop=from_matrix)


def confusion(title, columns, peers, batch=4096, **settings):
    batches = sliced(*columns, batch=batch)

    def ours():
        return run(sm.ConfusionAccumulator(**settings), batches).accuracy

    return Case(f"Confusion, {title}", len(columns[0]), ours, peers)


def whole(truth, predicted):
    """Counting the pairs of any labels, with all rows in memory."""
    frame = pl.DataFrame({"y": truth, "p": predicted})
    right = pl.col("len").filter(pl.col("y") == pl.col("p")).sum() / len(frame)
    return {"Polars group_by": lambda: frame.group_by("y", "p").len().select(right).item()}


def batch_sizes():
    for batch, rows in ((1, 5000), (32, 64_000), (10_000_000, 10_000_000)):
        truth, predicted = data.labels(rows, 10)
        peers = accuracy_jobs(truth, predicted, batch)
        yield confusion(f"batches of {batch:,}", (truth, predicted), peers, batch)
        yield roc(f"batches of {batch:,}", *data.binary(rows), batch)


def label_types():
    """The torch peers always get tensors of 0..K-1, so their conversions are not in their time."""
    truth, predicted = data.labels(ROWS, 10)
    peers = accuracy_jobs(truth, predicted)
    for title, wrap in {
        "uint8": lambda labels: labels.astype(np.uint8),
        "float32 labels": lambda labels: labels.astype(np.float32),
        "labels from 1": lambda labels: labels + 1,
        "sparse large integers": lambda labels: labels * 10**15 + 7,
        "pandas": pd.Series,
        "pandas nullable": lambda labels: pd.Series(labels, dtype="Int64"),
        "Polars": pl.Series,
        "Arrow": pa.array,
    }.items():
        yield confusion(title, (wrap(truth), wrap(predicted)), peers)
    halves = truth // 5, predicted // 5
    yield confusion("bool", [x > 0 for x in halves], accuracy_jobs(*halves))
    yield confusion("labels -1 and +1", [2 * x - 1 for x in halves], accuracy_jobs(*halves))
    yield confusion("declared labels", (truth, predicted), peers, labels=range(9, -1, -1))
    names = np.array([f"class {index}" for index in range(10)])
    for title, wrap in {
        "lists of integers": lambda labels: labels.tolist(),
        "lists of strings": lambda labels: names[labels].tolist(),
        "pandas categorical": lambda labels: pd.Series(names[labels], dtype="category"),
        "Polars strings": lambda labels: pl.Series(names[labels]),
        "Polars categorical": lambda labels: pl.Series(names[labels], dtype=pl.Categorical),
        "Arrow strings": lambda labels: pa.array(names[labels]),
    }.items():
        columns = wrap(truth[: ROWS // 4]), wrap(predicted[: ROWS // 4])
        yield confusion(title, columns, {"scikit-learn": lambda c=columns: accuracy_score(*c)})
    ignoring = accuracy_jobs(truth, predicted, ignore_index=0)
    yield confusion("ignore", (truth, predicted), ignoring, ignore=0)
    yield confusion("a mask", (truth, predicted, truth != 0), ignoring)
    for classes in (10_000, 100_000):
        columns = data.labels(4 * ROWS, classes)
        yield confusion(f"{classes:,} classes", columns, whole(*columns), 65536)


def roc(title, truth, scores, batch=4096, whole_array=False):
    arrays, theirs = sliced(truth, scores, batch=batch), tensors(truth, scores, batch=batch)
    # torchmetrics passes scores outside 0..1 through a sigmoid, which ties those far from 0.
    is_probability = scores.min() >= 0 and scores.max() <= 1
    libraries = torchmetrics.BinaryAUROC if is_probability else None, torcheval.BinaryAUROC
    peers = torch_jobs(theirs, *libraries) | (rust_jobs(truth, scores) if whole_array else {})
    return Case(f"ROC, {title}", len(truth), lambda: run(sm.ROCAccumulator(), arrays).auc, peers)


def score_shapes():
    truth, scores = data.binary(4 * ROWS, np.float64)
    noise = np.random.default_rng(3).normal(size=len(truth))
    yield roc("float16", truth, scores.astype(np.float16))
    for title, shaped in {
        "sorted scores": np.sort(scores),
        "drifting scores": noise + np.linspace(-50, 50, len(truth)),
        "constant scores": np.full(len(truth), 0.3),
        "two decimals": scores.round(2),
        "sign-changing scores": noise,
        "narrow scores": 0.5 + 1e-7 * noise,
        "saturated scores": 1 / (1 + np.exp(-20 * noise)),
    }.items():
        yield roc(title, truth, shaped, whole_array=True)


def training_tensors():
    """What a training loop has at hand, beside torchmetrics given the same tensors."""
    truth, scores = map(torch.from_numpy, data.logits(64_000, 10))
    matrix = partial(torchmetrics.MulticlassConfusionMatrix, 10)
    for title, logits in {
        "bfloat16 logits": scores.bfloat16(),
        "float16 logits": scores.half(),
        "logits that need a gradient": scores.clone().requires_grad_(),
    }.items():
        ours, theirs = sliced(truth, logits, batch=64), sliced(logits, truth, batch=64)
        yield Case(
            f"Confusion, {title}, batches of 64",
            len(truth),
            lambda ours=ours: run(sm.ConfusionAccumulator(), ours).matrix,
            torch_jobs(theirs, matrix),
        )
    for batch, rows in ((1, 3000), (256, ROWS), (ROWS, 4 * ROWS)):
        losses = sliced(torch.from_numpy(data.logits(rows, 1)[1][:, 0]), batch=batch)
        peers = {"torchmetrics": MeanMetric, "torcheval": torcheval.Mean}
        yield Case(
            f"Mean, batches of {batch:,}",
            rows,
            lambda losses=losses: run(sm.MeanAccumulator(), losses).mean,
            {name: lambda make=make, x=losses: run(make(), x) for name, make in peers.items()},
        )


def every_batch(metric, batches, read=lambda result: result):
    values = []
    for batch in batches:
        metric.update(*batch)
        values.append(read(metric.compute()))
    return values


def reading_often():
    for classes, batch in ((10, 256), (1000, 256)):
        theirs = tensors(*data.labels(500 * batch, classes), batch=batch)
        libraries = (
            partial(torchmetrics.MulticlassF1Score, classes),
            partial(torcheval.MulticlassF1Score, num_classes=classes, average="macro"),
        )
        yield Case(
            f"Macro F1 of {classes:,} classes after every batch of {batch}",
            500 * batch,
            partial(f1_of_every_batch, our_way(theirs)),
            torch_jobs(theirs, *libraries, loop=every_batch),
            2,
        )
    for batch in (256, 4096):
        theirs = tensors(*data.binary(100 * batch), batch=batch)
        yield Case(
            f"AUC after every batch of {batch:,}",
            100 * batch,
            partial(auc_of_every_batch, our_way(theirs)),
            torch_jobs(theirs, torchmetrics.BinaryAUROC, torcheval.BinaryAUROC, every_batch),
            2,
        )


def auc_of_every_batch(batches):
    return every_batch(sm.ROCAccumulator(), batches, lambda result: result.auc)


def f1_of_every_batch(batches):
    return every_batch(sm.ConfusionAccumulator(), batches, lambda result: result.macro.f1)


def moving_state():
    shards = [data.binary(ROWS // 2, seed=seed) for seed in range(8)]
    ours = [sm.ROCAccumulator().update(shard) for shard in shards]
    theirs = [torcheval.BinaryAUROC().update(*tensors(*s, batch=ROWS)[0]) for s in shards]
    yield Case(
        "Save, load and merge 8 ROC shards, then the AUC",
        4 * ROWS,
        lambda: sum(sm.from_bytes(shard.to_bytes()) for shard in ours).compute().auc,
        {
            "torcheval": lambda: (
                torcheval.BinaryAUROC().merge_state(pickle.loads(pickle.dumps(theirs))).compute()
            )
        },
    )


def importing():
    compileall.compile_dir(sm.__path__[0], quiet=1)  # as pip does on install

    def start(statement):
        return lambda: subprocess.run([sys.executable, "-c", statement], check=True)

    statement = "from streammetrics import ConfusionAccumulator, ROCAccumulator"
    peers = {"import numpy": start("import numpy")}
    yield Case(statement, 1, start(statement), peers, 1 / 1.5, traced=False, tolerance=None)


def cases():
    inputs = batch_sizes, label_types, score_shapes, training_tensors
    for group in (*inputs, reading_often, moving_state, importing):
        yield from group()
