"""Named classes, a class left out, the samples average, channels first, and one against one."""

from functools import partial

import numpy as np
import torch
from sklearn import metrics
from torchmetrics import classification as torchmetrics
from torchmetrics.functional.segmentation import dice_score
from torchmetrics.wrappers import ClasswiseWrapper

import streammetrics as sm
from benchmarks import data
from benchmarks.harness import Case, run, sliced
from benchmarks.peers import tensors, torch_jobs

BATCH = 4096


def named_classes(rows, classes):
    truth, predicted = data.labels(rows, classes)
    names = [f"tag{label}" for label in range(classes)]
    arrays, theirs = sliced(truth, predicted, batch=BATCH), tensors(truth, predicted, batch=BATCH)

    def ours():
        accumulator = sm.ConfusionAccumulator()
        for batch in arrays:
            accumulator.update(*batch)
        return accumulator.compute(names=names).scalars()["f1_tag1"]

    def by_name(each, batches):
        return run(ClasswiseWrapper(each, names, prefix="f1_"), batches)["f1_tag1"]

    each = partial(torchmetrics.MulticlassF1Score, classes, average=None)
    title = f"F1 of {classes} classes by name, {rows:,} rows"
    return Case(title, rows, ours, torch_jobs(theirs, each, loop=by_name), 2, tolerance=1e-6)


def without_background(rows, classes):
    truth, predicted = data.labels(rows, classes)
    arrays, theirs = sliced(truth, predicted, batch=BATCH), tensors(truth, predicted, batch=BATCH)
    peers = {
        "scikit-learn": lambda: metrics.f1_score(
            truth, predicted, labels=range(1, classes), average="macro"
        ),
    }
    each = partial(torchmetrics.MulticlassF1Score, classes, average=None)
    peers |= torch_jobs(theirs, each, loop=lambda *given: run(*given)[1:].mean())
    return Case(
        f"Macro F1 without the background, {classes} classes, {rows:,} rows",
        rows,
        lambda: run(sm.ConfusionAccumulator(), arrays).without(0).macro.f1,
        peers,
        2,
        tolerance=1e-6,
    )


def dice_by_image(images, classes=4, side=32):
    masks = [x.reshape(images, side, side) for x in data.labels(images * side * side, classes)]
    batches, theirs = sliced(*masks, np.arange(images), batch=64), tensors(*masks, batch=64)

    def ours():
        by_image = sm.Grouped(sm.ConfusionAccumulator())
        for truth, predicted, keys in batches:
            by_image.update(truth, predicted, by=keys)
        return by_image.compute().without(0).mean("macro_f1")

    def peer():
        options = {"include_background": False, "average": "macro", "input_format": "index"}
        return float(torch.cat([dice_score(*batch, classes, **options) for batch in theirs]).mean())

    title = f"Dice of each of {images:,} images without the background"
    return Case(title, masks[0].size, ours, {"torchmetrics": peer}, 2, tolerance=1e-5)


def samples_average(rows, labels):
    truth, scores = (column.reshape(rows, labels) for column in data.binary(rows * labels))
    predicted = scores >= 0.5
    batches = sliced(truth, predicted, batch=BATCH)
    return Case(
        f"Samples F1, {labels} labels, {rows:,} rows",
        rows,
        lambda: run(sm.MultilabelConfusionAccumulator(), batches).samples.f1,
        {
            "scikit-learn": lambda: metrics.f1_score(
                truth, predicted, average="samples", zero_division=0
            )
        },
        2,
        tolerance=1e-12,
    )


def channels_first(images, labels=8, side=64):
    shape = images, labels, side, side
    truth, scores = (column.reshape(shape) for column in data.binary(np.prod(shape)))
    arrays, theirs = sliced(truth, scores, batch=8), tensors(truth, scores, batch=8)
    return Case(
        f"Multilabel F1 of masks of shape {shape}",
        images * side * side,
        lambda: (
            run(sm.MultilabelConfusionAccumulator(threshold=0.5, class_axis=1), arrays).macro.f1
        ),
        torch_jobs(theirs, partial(torchmetrics.MultilabelF1Score, labels)),
    )


def one_against_one(rows, classes):
    truth, scores = data.probabilities(rows, classes)
    batches = sliced(truth, scores, batch=BATCH)
    return Case(
        f"One-against-one AUC, {classes} classes, {rows:,} rows",
        rows,
        lambda: run(sm.MulticlassROCAccumulator(ovo=True), batches).ovo_macro.auc,
        {"scikit-learn": lambda: metrics.roc_auc_score(truth, scores, multi_class="ovo")},
        2,
    )


def cases(rows=1_000_000):
    yield named_classes(rows, 20)
    yield without_background(rows, 20)
    yield dice_by_image(rows // 250)
    yield samples_average(rows, 5)
    yield samples_average(rows // 10, 100)
    yield channels_first(rows // 4000)
    yield one_against_one(rows, 10)
    yield one_against_one(rows // 20, 100)
