"""Multiclass and multilabel ROC, top-k, multilabel confusion and calibration."""

import numpy as np
import torch
from sklearn.metrics import brier_score_loss, log_loss
from torcheval import metrics as torcheval
from torchmetrics import classification as torchmetrics

import streammetrics as sm
from benchmarks import data
from benchmarks.harness import Case, run, sliced


def versus(title, columns, batch, ours, read, peers, target):
    """`ours` and each of `peers` make a metric; `read` takes the answer from our result."""
    arrays = sliced(*columns, batch=batch)
    tensors = sliced(*map(torch.from_numpy, columns[::-1]), batch=batch)
    jobs = {name: lambda make=make: run(make(), tensors) for name, make in peers.items()}
    title = f"{title}, batches of {batch:,}"
    return Case(title, len(columns[0]), lambda: read(run(ours(), arrays)), jobs, target)


def roc(classes, rows, batch, scale):
    columns = (data.logits if scale == "logit" else data.probabilities)(rows, classes)
    peers = {
        "torchmetrics": lambda: torchmetrics.MulticlassAUROC(classes),
        "torcheval": lambda: torcheval.MulticlassAUROC(num_classes=classes),
    }
    if scale == "logit":
        del peers["torcheval"]  # it ranks logits without a softmax, which is another metric
    title = f"Multiclass ROC, {classes:,} classes, {rows:,} rows of {scale}"

    def ours():
        return sm.MulticlassROCAccumulator(scale=scale)

    return versus(title, columns, batch, ours, lambda result: result.macro.auc, peers, 3)


def top_k(classes, rows, batch, lead=2):
    peers = {
        "torchmetrics": lambda: torchmetrics.MulticlassAccuracy(classes, top_k=5, average="micro"),
        "torcheval": lambda: torcheval.MulticlassAccuracy(k=5, num_classes=classes),
    }
    truth, scores = columns = data.logits(rows, classes, lead=lead)
    title = f"Top-5 of {classes:,} classes, top-1 {(scores.argmax(1) == truth).mean():.0%}"
    return versus(title, columns, batch, sm.TopKAccumulator, lambda result: result[5], peers, 2)


def multilabel(labels, rows):
    columns = [column.reshape(rows, labels) for column in data.binary(rows * labels)]
    peers = {"torchmetrics": lambda: torchmetrics.MultilabelAUROC(labels)}
    title, ours = f"Multilabel ROC, {labels} labels", sm.MultilabelROCAccumulator
    yield versus(title, columns, 4096, ours, lambda result: result.macro.auc, peers, 1)
    peers = {"torchmetrics": lambda: torchmetrics.MultilabelF1Score(labels)}
    title = f"Multilabel confusion, {labels} labels"

    def ours():
        return sm.MultilabelConfusionAccumulator(threshold=0.5)

    yield versus(title, columns, 4096, ours, lambda result: result.macro.f1, peers, 1)


def calibration(title, columns, peer):
    """Ours gives log loss, Brier and ECE at once; each peer gives part of that."""
    peers = {"torchmetrics (ECE alone)": peer}
    case = versus(title, columns, 4096, sm.CalibrationAccumulator, lambda r: r.ece, peers, 1)
    truth, scores = columns[0], columns[1].astype(np.float64)
    case.peers["scikit-learn (log loss and Brier)"] = lambda: (
        log_loss(truth, scores),
        brier_score_loss(truth, scores),
    )
    return case


def cases():
    for scale in ("probability", "logit"):
        yield roc(10, 100_000, 4096, scale)
        yield roc(10, 1_000_000, 4096, scale)
        yield roc(1000, 50_000, 256, scale)
    yield top_k(10, 2_000_000, 4096)
    yield top_k(100, 400_000, 4096)
    yield top_k(1000, 50_000, 256)
    yield top_k(1000, 50_000, 256, lead=4)
    yield from multilabel(20, 200_000)
    binary = data.binary(2_000_000)
    yield calibration("Binary calibration", binary, torchmetrics.BinaryCalibrationError)
    ten = data.probabilities(500_000, 10)
    yield calibration(
        "Calibration, 10 classes", ten, lambda: torchmetrics.MulticlassCalibrationError(10)
    )
