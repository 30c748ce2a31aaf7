"""Groups, windows and collections."""

import numpy as np
import pandas as pd
import polars as pl
import polars_ds
import torch
from sklearn.metrics import roc_auc_score
from torchmetrics import MetricCollection
from torchmetrics import classification as torchmetrics
from torchmetrics.wrappers import Running

import streammetrics as sm
from benchmarks import data
from benchmarks.harness import Case, run, sliced


def grouped(groups, rows):
    truth, scores = data.binary(rows)
    keys = np.random.default_rng(2).integers(groups, size=rows)
    batches = sliced(truth, scores, keys, batch=4096)
    columns = {"y": truth, "s": scores, "key": keys}

    def ours():
        accumulator = sm.Grouped(sm.ROCAccumulator())
        for y, s, key in batches:
            accumulator.update(y, s, by=key)
        return [result.auc for result in accumulator.compute().values()]

    def with_pandas():
        return pd.DataFrame(columns).groupby("key").apply(lambda g: roc_auc_score(g.y, g.s))

    def with_polars():
        return pl.DataFrame(columns).group_by("key").agg(polars_ds.query_roc_auc("y", "s"))

    peers = {"pandas with scikit-learn": with_pandas} if groups <= 10_000 else {}
    others = {"Polars with polars-ds, all rows in memory": with_polars}
    return Case(f"ROC in {groups:,} groups, {rows:,} rows", rows, ours, peers, 4, others)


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
    yield grouped(10, 2_000_000)
    yield grouped(1000, 2_000_000)
    yield grouped(100_000, 2_000_000)
    yield window(50)
    yield window(1)
    yield collection()
