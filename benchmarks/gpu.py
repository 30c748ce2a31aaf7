"""CUDA tensors, beside torchmetrics on the same device. Needs a GPU, so it runs only by name."""

import torch
from torchmetrics import MetricCollection
from torchmetrics import classification as torchmetrics

import streammetrics as sm
from benchmarks import data
from benchmarks.harness import Case, run, sliced


def versus(title, columns, batch, ours, theirs, dtype=None):
    truth, values = (torch.from_numpy(column).cuda() for column in columns)
    batches = sliced(truth, values.to(dtype or values.dtype), batch=batch)
    swapped = [pair[::-1] for pair in batches]

    def peer(**options):
        run(theirs(**options).cuda(), swapped)
        torch.cuda.synchronize()

    return Case(
        f"CUDA: {title}, batches of {batch:,}",
        len(truth),
        lambda: run(ours(), batches).headline(),
        {"torchmetrics": peer},
        others={"torchmetrics, validate_args=False": lambda: peer(validate_args=False)},
    )


def cases():
    def confusion(classes):
        return lambda **options: torchmetrics.MulticlassConfusionMatrix(classes, **options)

    for rows, batch in ((256_000, 256), (4_000_000, 4096), (10_000_000, 1_000_000)):
        labels = data.labels(rows, 10)
        yield versus("confusion of labels", labels, batch, sm.ConfusionAccumulator, confusion(10))
        yield versus("ROC", data.binary(rows), batch, sm.ROCAccumulator, torchmetrics.BinaryAUROC)
    logits = data.logits(51_200, 1000)
    title = "1,000 bfloat16 logits"
    ours = sm.ConfusionAccumulator
    yield versus(f"argmax of {title}", logits, 256, ours, confusion(1000), torch.bfloat16)

    def top_five(**options):
        return torchmetrics.MulticlassAccuracy(1000, top_k=5, average="micro", **options)

    yield versus(f"top-5 of {title}", logits, 256, sm.TopKAccumulator, top_five, torch.bfloat16)

    def our_epoch():
        roc = sm.MulticlassROCAccumulator(scale="logit")
        return sm.Collection(confusion=sm.ConfusionAccumulator(), roc=roc)

    def their_epoch(**options):
        kinds = ("Accuracy", "F1Score", "ConfusionMatrix", "AUROC")
        return MetricCollection(
            [getattr(torchmetrics, f"Multiclass{k}")(10, **options) for k in kinds]
        )

    title = "accuracy, F1, matrix and AUC of 10 logits"
    yield versus(title, data.logits(51_200, 10), 128, our_epoch, their_epoch)
