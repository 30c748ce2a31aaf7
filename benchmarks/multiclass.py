"""Multiclass and multilabel ROC, top-k, multilabel confusion and calibration."""

from functools import partial

import numpy as np
import torch
from sklearn.metrics import brier_score_loss, log_loss
from torcheval import metrics as torcheval
from torchmetrics import classification as torchmetrics

import streammetrics as sm
from benchmarks import data
from benchmarks.harness import Case, run
from benchmarks.peers import our_way, tensors, torch_jobs


def versus(title, columns, batch, ours, metric, libraries, target):
    """`ours` and each of the `libraries` make a metric. All get the same tensors."""
    theirs = tensors(*columns, batch=batch)
    batches, title = our_way(theirs), f"{title}, batches of {batch:,}"
    peers = torch_jobs(theirs, *libraries)
    return Case(title, len(columns[0]), lambda: metric(run(ours(), batches)), peers, target)


def macro_auc(result):
    return result.macro.auc


def roc(classes, rows, batch, scale):
    columns = (data.logits if scale == "logit" else data.probabilities)(rows, classes)
    libraries = [partial(torchmetrics.MulticlassAUROC, classes)]
    if scale != "logit":  # torcheval ranks logits without a softmax, which is another metric
        libraries.append(partial(torcheval.MulticlassAUROC, num_classes=classes))
    title = f"Multiclass ROC, {classes:,} classes, {rows:,} rows of {scale}"
    ours = partial(sm.MulticlassROCAccumulator, scale=scale)
    return versus(title, columns, batch, ours, macro_auc, libraries, 2)


def top_k(classes, rows, batch, lead=2):
    libraries = (
        partial(torchmetrics.MulticlassAccuracy, classes, top_k=5, average="micro"),
        partial(torcheval.MulticlassAccuracy, k=5, num_classes=classes),
    )
    truth, scores = columns = data.logits(rows, classes, lead=lead)
    title = f"Top-5 of {classes:,} classes, top-1 {(scores.argmax(1) == truth).mean():.0%}"
    return versus(title, columns, batch, sm.TopKAccumulator, lambda x: x[5], libraries, 2)


def multilabel(labels, rows):
    columns = [column.reshape(rows, labels) for column in data.binary(rows * labels)]
    title, peer = f"Multilabel ROC, {labels} labels", partial(torchmetrics.MultilabelAUROC, labels)
    yield versus(title, columns, 4096, sm.MultilabelROCAccumulator, macro_auc, [peer], 1)
    title, peer = f"Multilabel F1, {labels} labels", partial(torchmetrics.MultilabelF1Score, labels)
    ours = partial(sm.MultilabelConfusionAccumulator, threshold=0.5)
    yield versus(title, columns, 4096, ours, lambda result: result.macro.f1, [peer], 1)


def calibration(title, columns, batch, peer):
    """We always give all three numbers. The peers are timed for the ECE alone, and for all."""
    truth, scores = columns[0], columns[1].astype(np.float64)
    ours, title = sm.CalibrationAccumulator, f"Calibration, {title}"
    case = versus(f"{title}, ECE", columns, batch, ours, lambda result: result.ece, [peer], 2)
    case.tolerance = 1e-3  # torchmetrics sums in float32
    yield case

    def losses(result):
        return result.log_loss, result.brier

    def torch_losses(batches):
        sums = torch.zeros(2, dtype=torch.float64)
        for given, true in batches:
            table = given if given.ndim == 2 else torch.stack([1 - given, given], 1)
            own = table.gather(1, true[:, None])
            sums += torch.stack([-own.log().sum(), table.square().sum() + (1 - 2 * own).sum()])
        return sums / len(truth) / torch.tensor([1, 1 if scores.ndim == 2 else 2])

    theirs = tensors(*columns, batch=batch)
    yield Case(
        f"{title}, log loss and Brier, batches of {batch:,}",
        len(truth),
        lambda: losses(run(ours(), our_way(theirs))),
        {"scikit-learn": lambda: (log_loss(truth, scores), brier_score_loss(truth, scores))},
        2,
        {"floor: both in plain PyTorch, unchecked": lambda: torch_losses(theirs)},
    )


def cases():
    for scale in ("probability", "logit"):
        yield roc(10, 100_000, 4096, scale)
        yield roc(10, 1_000_000, 4096, scale)
        yield roc(1000, 50_000, 256, scale)
    for size in data.CLASS_SCORE_SIZES:
        yield top_k(*size)
    yield top_k(1000, 50_000, 256, lead=4)
    yield from multilabel(20, 200_000)
    for rows, batch in ((200_000, 64), (2_000_000, 4096)):
        peer = torchmetrics.BinaryCalibrationError
        yield from calibration("binary", data.binary(rows), batch, peer)
    for classes, rows, batch in data.CLASS_SCORE_SIZES:
        peer = partial(torchmetrics.MulticlassCalibrationError, classes)
        columns = data.probabilities(rows // 2, classes)
        yield from calibration(f"{classes:,} classes", columns, batch, peer)
