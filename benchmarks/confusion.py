"""Confusion matrices: all updates and the matrix. Each library gets its own array type."""

from functools import partial

import numpy as np
import pandas as pd
from sklearn.metrics import confusion_matrix
from torcheval import metrics as torcheval
from torchmetrics import classification as torchmetrics

from benchmarks import data
from benchmarks.harness import Case, run, sliced
from benchmarks.peers import our_way, tensors, torch_jobs
from streammetrics import ConfusionAccumulator


def matrix(batches, **settings):
    return lambda: run(ConfusionAccumulator(**settings), batches).matrix


def matrix_jobs(classes, batches):
    libraries = torchmetrics.MulticlassConfusionMatrix, torcheval.MulticlassConfusionMatrix
    return torch_jobs(batches, *(partial(metric, classes) for metric in libraries))


def small_batches(classes, rows, batch):
    truth, predicted = data.labels(rows, classes)
    theirs = tensors(truth, predicted, batch=batch)
    title = f"Confusion, {classes:,} classes, {rows:,} rows in tensors of {batch:,}"
    others = {"streammetrics, given arrays": matrix(sliced(truth, predicted, batch=batch))}
    return Case(title, rows, matrix(our_way(theirs)), matrix_jobs(classes, theirs), 6, others)


def large_batches(classes, rows, batch):
    truth, predicted = data.labels(rows, classes)
    arrays = sliced(truth, predicted, batch=batch)

    def bincount():
        counts = (np.bincount(y * classes + p, minlength=classes**2) for y, p in arrays)
        return sum(counts).reshape(classes, classes)

    title = f"Confusion, {classes:,} classes, {rows:,} rows in batches of {batch:,}"
    others = matrix_jobs(classes, tensors(truth, predicted, batch=batch))
    return Case(title, rows, matrix(arrays), {"unchecked np.bincount": bincount}, 1, others)


def against_scikit_learn(title, truth, predicted, *weights):
    batches = sliced(truth, predicted, *weights, batch=65536)
    weight = weights[0] if weights else None
    peers = {"scikit-learn": lambda: confusion_matrix(truth, predicted, sample_weight=weight)}
    return Case(title, len(truth), matrix(batches), peers, 2)


def class_scores(title, truth, scores, batch, class_axis):
    theirs = tensors(truth, scores, batch=batch)
    peers = matrix_jobs(scores.shape[1], theirs)
    if scores.ndim > 2:
        del peers["torcheval"]  # it takes only rows
    ours = matrix(our_way(theirs), class_axis=class_axis)
    return Case(f"Argmax confusion, {title}", truth.size, ours, peers, 2)


def cases():
    for classes in (2, 10, 100, 1000):
        yield large_batches(classes, 10_000_000, 1_000_000)
        for rows, batch in ((4_000_000, 4096), (500_000, 256), (128_000, 64)):
            yield small_batches(classes, rows, batch)
    truth, predicted = data.labels(1_000_000, 10)
    names = np.array([f"class {index}" for index in range(10)])
    yield against_scikit_learn("Confusion, NumPy strings", names[truth], names[predicted])
    objects = names.astype(object)
    yield against_scikit_learn("Confusion, Python strings", objects[truth], objects[predicted])
    series = pd.Series(names[truth]), pd.Series(names[predicted])
    yield against_scikit_learn("Confusion, pandas strings", *series)
    yield against_scikit_learn("Weighted confusion", truth, predicted, data.weights(len(truth)))
    for classes, rows, batch in data.CLASS_SCORE_SIZES:
        title = f"{classes:,} logits in batches of {batch:,}"
        yield class_scores(title, *data.logits(rows, classes), batch, -1)
    rng = np.random.default_rng(0)
    masks = rng.integers(21, size=(32, 256, 256))
    pixels = rng.standard_normal((32, 21, 256, 256), np.float32)
    yield class_scores("21 classes on 8 x 256 x 256 pixels", masks, pixels, 8, 1)
