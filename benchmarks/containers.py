"""Groups, windows and collections."""

from functools import partial

import numpy as np
import polars as pl
from torchmetrics import MetricCollection
from torchmetrics import classification as torchmetrics
from torchmetrics.wrappers import Running

import streammetrics as sm
from benchmarks import data
from benchmarks.harness import Case, run, sliced
from benchmarks.peers import tensors, torch_jobs


def grouped(groups, rows, dtype, target):
    """The mean AUC over the groups. Polars has all the rows in memory, and we get batches."""
    truth, scores = data.binary(rows, dtype)
    keys = np.random.default_rng(2).integers(groups, size=rows)
    batches = sliced(truth, scores, keys, batch=65_536)
    frame = pl.DataFrame({"y": truth, "s": scores, "key": keys})
    positives = pl.col("y").sum().cast(pl.Float64)
    pairs = positives * (pl.len() - positives)

    def ours():
        accumulator = sm.Grouped(sm.ROCAccumulator())
        for y, s, key in batches:
            accumulator.update(y, s, by=key)
        return accumulator.compute().mean("auc")

    def mean_auc(table, ranks):
        auc = ((ranks * pl.col("y")).sum() - positives * (positives + 1) / 2) / pairs
        return table.group_by("key").agg(auc=auc).collect()["auc"].fill_nan(None).mean()

    ranked = frame.lazy().with_columns(rank=pl.col("s").rank().over("key"))
    peers = {
        "Polars, rank() in agg": lambda: mean_auc(frame.lazy(), pl.col("s").rank()),
        "Polars, rank().over()": lambda: mean_auc(ranked, pl.col("rank")),
    }
    title = f"Mean AUC of {groups:,} groups, {rows:,} {dtype} rows"
    return Case(title, rows, ours, peers, target)


def window_sizes():
    """Updates alone, in windows that are full."""
    batches = sliced(*data.labels(256 * 40_000, 10), batch=256)

    def updates(size):
        accumulator = sm.Window(sm.ConfusionAccumulator(), size)
        for step, batch in enumerate(batches):
            accumulator.update(batch, step=step)

    others = {f"a window of {size:,} steps": partial(updates, size) for size in (1000, 10_000)}
    title = "Updates of a window of 10 steps"
    return Case(title, 256 * 40_000, partial(updates, 10), {}, others=others, tolerance=None)


def window(every):
    truth, predicted = data.labels(256_000, 10)
    arrays = sliced(truth, predicted, batch=256)

    def ours():
        accumulator = sm.Window(sm.ConfusionAccumulator(), 50)
        return [
            accumulator.compute().accuracy
            for step, batch in enumerate(arrays)
            if accumulator.update(batch, step=step) and step % every == 0
        ]

    def running(metric, batches):
        metric, values = Running(metric, 50), []
        for step, batch in enumerate(batches):
            metric.update(*batch)
            if step % every == 0:
                values.append(metric.compute())
        return values

    accuracy = partial(torchmetrics.MulticlassAccuracy, 10, average="micro")
    matrix = partial(torchmetrics.MulticlassConfusionMatrix, 10)
    theirs = tensors(truth, predicted, batch=256)

    def from_matrices(metric, batches):
        return [x.trace() / x.sum() for x in running(metric, batches)]

    peers = torch_jobs(theirs, matrix, loop=from_matrices)
    peers |= {
        f"{x}, Accuracy": job for x, job in torch_jobs(theirs, accuracy, loop=running).items()
    }
    return Case(f"Accuracy of the last 50 steps, read every {every}", len(truth), ours, peers, 2)


def collection():
    truth, scores = data.binary(1_000_000)
    arrays = sliced(truth, scores, batch=256)

    def ours():
        members = {"at": sm.ConfusionAccumulator(threshold=0.5), "roc": sm.ROCAccumulator()}
        result = run(sm.Collection(**members), arrays)
        return result["at"][1].f1, result["roc"].auc

    def both(**options):
        members = torchmetrics.BinaryF1Score, torchmetrics.BinaryAUROC
        return MetricCollection([member(**options) for member in members])

    def values(metric, batches):
        result = run(metric, batches)
        return result["BinaryF1Score"], result["BinaryAUROC"]

    peers = torch_jobs(tensors(truth, scores, batch=256), both, loop=values)
    return Case("Collection of F1 and AUC, batches of 256", len(truth), ours, peers, 2)


def cases():
    for dtype in ("float32", "float64"):
        for rows in (2_000_000, 20_000_000):
            for groups, target in ((10, 1), (1000, 1.5), (100_000, 2), (1_000_000, 2)):
                yield grouped(groups, rows, dtype, target)
    yield window_sizes()
    yield window(50)
    yield window(1)
    yield collection()
