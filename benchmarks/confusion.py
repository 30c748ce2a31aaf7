"""Confusion matrices: all updates and the matrix. Each library gets its own array type."""

import numpy as np
import pandas as pd
import torch
from sklearn.metrics import confusion_matrix
from torcheval import metrics as torcheval
from torchmetrics import classification as torchmetrics

from benchmarks import data
from benchmarks.harness import Case, run, sliced
from streammetrics import ConfusionAccumulator


def torch_peers(classes, tensors):
    peers = {
        "torchmetrics": lambda: run(torchmetrics.MulticlassConfusionMatrix(classes), tensors),
        "torcheval": lambda: run(torcheval.MulticlassConfusionMatrix(classes), tensors),
    }
    unchecked = torchmetrics.MulticlassConfusionMatrix(classes, validate_args=False)
    return peers, {"torchmetrics, validate_args=False": lambda: run(unchecked, tensors)}


def integers(classes, rows, batch):
    truth, predicted = data.labels(rows, classes)
    arrays = sliced(truth, predicted, batch=batch)
    tensors = sliced(torch.from_numpy(predicted), torch.from_numpy(truth), batch=batch)
    peers, others = torch_peers(classes, tensors)
    swapped = [pair[::-1] for pair in tensors]
    others["streammetrics, given tensors"] = lambda: run(ConfusionAccumulator(), swapped).matrix
    others["floor: unchecked np.bincount"] = lambda: sum(
        np.bincount(y * classes + p, minlength=classes**2) for y, p in arrays
    )
    title = f"Confusion, {classes:,} classes, {rows:,} rows in batches of {batch:,}"
    target = 10 if batch >= 4096 else 5
    return Case(
        title, rows, lambda: run(ConfusionAccumulator(), arrays).matrix, peers, target, others
    )


def against_scikit_learn(title, truth, predicted, *weights):
    batches = sliced(truth, predicted, *weights, batch=65536)
    weight = weights[0] if weights else None
    peers = {"scikit-learn": lambda: confusion_matrix(truth, predicted, sample_weight=weight)}
    return Case(title, len(truth), lambda: run(ConfusionAccumulator(), batches).matrix, peers, 5)


def class_scores(title, truth, scores, batch, class_axis):
    arrays = sliced(truth, scores, batch=batch)
    tensors = sliced(torch.from_numpy(scores), torch.from_numpy(truth), batch=batch)
    peers, others = torch_peers(scores.shape[1], tensors)
    if scores.ndim > 2:
        del peers["torcheval"]  # it takes only rows

    def ours():
        return run(ConfusionAccumulator(class_axis=class_axis), arrays).matrix

    return Case(f"Argmax confusion, {title}", truth.size, ours, peers, 2, others)


def cases():
    for classes in (2, 10, 100, 1000):
        for rows, batch in (
            (10_000_000, 1_000_000),
            (4_000_000, 4096),
            (500_000, 256),
            (128_000, 64),
        ):
            yield integers(classes, rows, batch)
    truth, predicted = data.labels(1_000_000, 10)
    names = np.array([f"class {index}" for index in range(10)])
    yield against_scikit_learn("Confusion, NumPy strings", names[truth], names[predicted])
    objects = names.astype(object)
    yield against_scikit_learn("Confusion, Python strings", objects[truth], objects[predicted])
    series = pd.Series(names[truth]), pd.Series(names[predicted])
    yield against_scikit_learn("Confusion, pandas strings", *series)
    yield against_scikit_learn("Weighted confusion", truth, predicted, data.weights(len(truth)))
    for classes, rows, batch in ((10, 2_000_000, 4096), (100, 400_000, 4096), (1000, 50_000, 256)):
        title = f"{classes:,} logits in batches of {batch:,}"
        yield class_scores(title, *data.logits(rows, classes), batch, -1)
    rng = np.random.default_rng(0)
    masks = rng.integers(21, size=(32, 256, 256))
    pixels = rng.standard_normal((32, 21, 256, 256), np.float32)
    yield class_scores("21 classes on 8 x 256 x 256 pixels", masks, pixels, 8, 1)
