"""Inputs and call patterns off the tuned path, each beside the peers that take the same input."""

import compileall
import pickle
import subprocess
import sys

import numpy as np
import pandas as pd
import polars as pl
import pyarrow as pa
import scors
import torch
from sklearn.metrics import confusion_matrix
from torcheval import metrics as torcheval
from torchmetrics import classification as torchmetrics

import streammetrics as sm
from benchmarks import data
from benchmarks.confusion import torch_peers
from benchmarks.harness import Case, run, sliced

ROWS = 1_000_000


def as_tensors(*columns, batch):
    return sliced(*(torch.from_numpy(np.asarray(column)) for column in columns), batch=batch)


def confusion(title, columns, peers, batch=4096, **settings):
    batches = sliced(*columns, batch=batch)

    def ours():
        return run(sm.ConfusionAccumulator(**settings), batches).accuracy

    return Case(f"Confusion, {title}", len(columns[0]), ours, peers)


def whole(truth, predicted):
    """Counting the pairs of any labels, with all rows in memory."""
    frame = pl.DataFrame({"y": truth, "p": predicted})
    return {"Polars group_by": lambda: frame.group_by("y", "p").len()}


def batch_sizes():
    for batch, rows in ((1, 5000), (32, 64_000), (10_000_000, 10_000_000)):
        truth, predicted = data.labels(rows, 10)
        peers, _ = torch_peers(10, as_tensors(predicted, truth, batch=batch))
        yield confusion(f"batches of {batch:,}", (truth, predicted), peers, batch)
        yield roc(f"batches of {batch:,}", *data.binary(rows), batch)


def label_types():
    truth, predicted = data.labels(ROWS, 10)
    peers, _ = torch_peers(10, as_tensors(predicted, truth, batch=4096))
    for title, wrap in {
        "tensors": torch.from_numpy,
        "uint8": lambda labels: labels.astype(np.uint8),
        "float32 labels": lambda labels: labels.astype(np.float32),
        "bool": lambda labels: labels > 4,
        "labels from 1": lambda labels: labels + 1,
        "labels -1 and +1": lambda labels: np.sign(labels - 4.5).astype(int),
        "sparse large integers": lambda labels: labels * 10**15 + 7,
        "pandas": pd.Series,
        "pandas nullable": lambda labels: pd.Series(labels, dtype="Int64"),
        "Polars": pl.Series,
        "Arrow": pa.array,
    }.items():
        yield confusion(title, (wrap(truth), wrap(predicted)), peers)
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
        yield confusion(title, columns, {"scikit-learn": lambda c=columns: confusion_matrix(*c)})
    tensors = as_tensors(predicted, truth, batch=4096)
    metric = torchmetrics.MulticlassConfusionMatrix(10, ignore_index=0)
    ignoring = {"torchmetrics": lambda: run(metric, tensors)}
    yield confusion("ignore", (truth, predicted), ignoring, ignore=0)
    yield confusion("a mask", (truth, predicted, truth != 0), ignoring)
    for classes in (10_000, 100_000):
        columns = data.labels(4 * ROWS, classes)
        yield confusion(f"{classes:,} classes", columns, whole(*columns), 65536)


def roc(title, truth, scores, batch=4096, whole_array=False):
    arrays, tensors = sliced(truth, scores, batch=batch), as_tensors(scores, truth, batch=batch)
    peers = {
        "torchmetrics": lambda: run(torchmetrics.BinaryAUROC(), tensors),
        "torcheval": lambda: run(torcheval.BinaryAUROC(), tensors),
    }
    if whole_array:
        peers["scors, whole array"] = lambda: scors.roc_auc(truth.astype(np.uint8), scores)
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


def reading_often():
    def every_batch(metric, batches, read=lambda result: result):
        for batch in batches:
            metric.update(*batch)
            read(metric.compute())

    truth, predicted = data.labels(128_000, 10)
    arrays, tensors = sliced(truth, predicted, batch=256), as_tensors(predicted, truth, batch=256)
    yield Case(
        "Macro F1 after every batch of 256",
        len(truth),
        lambda: every_batch(sm.ConfusionAccumulator(), arrays, lambda result: result.macro.f1),
        {
            "torchmetrics": lambda: every_batch(torchmetrics.MulticlassF1Score(10), tensors),
            "torcheval": lambda: every_batch(
                torcheval.MulticlassF1Score(num_classes=10, average="macro"), tensors
            ),
        },
    )
    for rows, batch in ((25_600, 256), (409_600, 4096)):
        truth, scores = data.binary(rows)
        arrays, tensors = sliced(truth, scores, batch=batch), as_tensors(scores, truth, batch=batch)
        yield Case(
            f"AUC after every batch of {batch:,}",
            rows,
            lambda a=arrays: every_batch(sm.ROCAccumulator(), a, lambda result: result.auc),
            {
                "torchmetrics": lambda t=tensors: every_batch(torchmetrics.BinaryAUROC(), t),
                "torcheval": lambda t=tensors: every_batch(torcheval.BinaryAUROC(), t),
            },
        )


def moving_state():
    shards = [data.binary(ROWS // 2, seed=seed) for seed in range(8)]
    ours = [sm.ROCAccumulator().update(shard) for shard in shards]
    theirs = [torcheval.BinaryAUROC().update(*map(torch.from_numpy, s[::-1])) for s in shards]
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

    def start(module):
        return lambda: subprocess.run([sys.executable, "-c", f"import {module}"], check=True)

    peers = {"import numpy": start("numpy")}
    yield Case("import streammetrics", 1, start("streammetrics"), peers, 1 / 1.5, traced=False)


def cases():
    for group in (batch_sizes, label_types, score_shapes, reading_often, moving_state, importing):
        yield from group()
