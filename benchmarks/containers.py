"""Groups, windows and collections."""

from functools import partial

import numpy as np
import polars as pl
import torch
from torchmetrics import MetricCollection
from torchmetrics import classification as torchmetrics
from torchmetrics.wrappers import Running

import streammetrics as sm
from benchmarks import data
from benchmarks.harness import Case, run, sliced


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
    return Case(title, rows, ours, peers, target, tolerance=1e-5)


def window_sizes():
    """Updates alone, in windows that are full."""
    batches = sliced(*data.labels(256 * 40_000, 10), batch=256)

    def updates(size):
        accumulator = sm.Window(sm.ConfusionAccumulator(), size)
        for step, batch in enumerate(batches):
            accumulator.update(batch, step=step)

    others = {f"a window of {size:,} steps": partial(updates, size) for size in (1000, 10_000)}
    return Case(
        "Updates of a window of 10 steps", 256 * 40_000, partial(updates, 10), {}, others=others
    )


def window(every):
    truth, predicted = data.labels(256_000, 10)
    arrays = sliced(truth, predicted, batch=256)
    tensors = sliced(torch.from_numpy(predicted), torch.from_numpy(truth), batch=256)

    def ours():
        accumulator = sm.Window(sm.ConfusionAccumulator(), 50)
        return [
            accumulator.compute().accuracy
            for step, batch in enumerate(arrays)
            if accumulator.update(batch, step=step) and step % every == 0
        ]

    def theirs():
        metric = Running(torchmetrics.MulticlassConfusionMatrix(10), 50)
        for step, batch in enumerate(tensors):
            metric.update(*batch)
            if step % every == 0:
                metric.compute()

    title = f"Window of 50 steps, read every {every}"
    return Case(title, len(truth), ours, {"torchmetrics Running": theirs})


def collection():
    truth, scores = data.binary(1_000_000)
    arrays = sliced(truth, scores, batch=256)
    tensors = sliced(torch.from_numpy(scores), torch.from_numpy(truth), batch=256)

    def ours():
        members = {"at": sm.ConfusionAccumulator(threshold=0.5), "roc": sm.ROCAccumulator()}
        return run(sm.Collection(**members), arrays).scalars()

    def theirs():
        members = [torchmetrics.BinaryF1Score(), torchmetrics.BinaryAUROC()]
        return run(MetricCollection(members), tensors)

    return Case(
        "Collection of F1 and AUC, batches of 256", len(truth), ours, {"torchmetrics": theirs}
    )


def cases():
    for dtype in ("float32", "float64"):
        for rows in (2_000_000, 10_000_000, 30_000_000):
            for groups, target in ((10, 1), (1000, 1.5), (100_000, 2), (1_000_000, 2)):
                yield grouped(groups, rows, dtype, target)
    yield window_sizes()
    yield window(50)
    yield window(1)
    yield collection()
