"""What each rank does in the DDP tests. Starting one is slow, so it runs every scenario."""

import contextlib
import warnings

import torch
import torch.distributed as dist
from lightning.pytorch.callbacks import EarlyStopping, ModelCheckpoint, OnExceptionCheckpoint
from lightning.pytorch.loggers import TensorBoardLogger
from lightning.pytorch.utilities import CombinedLoader
from torch.utils.data import (
    DataLoader,
    DistributedSampler,
    SubsetRandomSampler,
    WeightedRandomSampler,
    default_collate,
    random_split,
)

from streammetrics import (
    Collection,
    Grouped,
    MeanAccumulator,
    RegressionAccumulator,
    ROCAccumulator,
    SpanAccumulator,
)
from streammetrics.integrations.lightning import MetricsCallback
from streammetrics.integrations.pytorch_lightning import MetricsCallback as OldCallback
from streammetrics.integrations.torch import UnpaddedSampler
from tests.training import lightning_models as models
from tests.training.lightning_models import Classifier, dataset, loader, logged, template
from tests.training.own_kinds import AbsoluteError
from tests.training.ranks import RANKS


def trainer(*callbacks, **options):
    return models.trainer(*callbacks, strategy="ddp", devices=RANKS, **options)


def validate(data, model=None, callback=None, **options):
    """What is logged, or the refusal."""
    run = trainer(callback or MetricsCallback(template()), **options)
    try:
        run.validate(model or Classifier(), data, verbose=False)
    except ValueError as error:
        return str(error)
    return logged(run)


def rows_trained_on(batches):
    return torch.cat([torch.stack(batch, 1).double() for batch in batches]).tolist()


def fit(folder):
    saver = ModelCheckpoint(folder / "best", monitor="val_roc_auc", mode="max")
    stopper = EarlyStopping("val_roc_auc", mode="max", min_delta=1, patience=1)
    model = Classifier()
    run = trainer(MetricsCallback(template(), train=True), saver, stopper, max_epochs=5)
    with warnings.catch_warnings(record=True) as caught:
        warnings.simplefilter("always")
        run.fit(model, loader(101, 16, shuffle=True), loader(1001, 64, seed=1))
    return {
        "logged": logged(run),
        "wanted": models.expected_of(model, "val", dataset(1001, seed=1)),
        "last_epoch": rows_trained_on(model.trained_on[-4:]),
        "epochs": run.current_epoch,
        "best": saver.best_model_score.item(),
        "warnings": [str(warning.message) for warning in caught],
    }


def resume(folder):
    first, second = Classifier(), Classifier()
    saver = ModelCheckpoint(folder / "steps", every_n_train_steps=2)
    run = trainer(MetricsCallback(template(), train=True), saver, models.Crash("train", 3))
    with contextlib.suppress(RuntimeError):
        run.fit(first, loader(101, 10))
    run = trainer(MetricsCallback(template(), train=True))
    run.fit(second, loader(101, 10), ckpt_path=saver.best_model_path, weights_only=True)
    rows = rows_trained_on(first.trained_on[:2] + second.trained_on)
    return {"logged": logged(run), "rows": rows}


def resume_after_exception(folder):
    saver = OnExceptionCheckpoint(folder / "exception")
    run = trainer(MetricsCallback(template(), train=True), saver, models.Crash("train", 3))
    with contextlib.suppress(RuntimeError):
        run.fit(Classifier(), loader(101, 10), loader(101))
    run = trainer(MetricsCallback(template(), train=True))
    run.fit(Classifier(), loader(101, 10), loader(101), ckpt_path=saver.ckpt_path)
    return logged(run)


def as_tokens(outputs, batch):
    return {name: column[:, None].expand(-1, 3) for name, column in outputs.items()}


def as_flat_tokens(outputs, batch):
    return {name: column.flatten() for name, column in as_tokens(outputs, batch).items()}


def with_groups(outputs, batch):
    return outputs | {"by": {"parity": [("even", "odd")[n % 2] for n in batch[2]], "site": "a"}}


class Stream(torch.utils.data.IterableDataset):
    def __iter__(self):
        data = dataset(101)
        return (data[index] for index in range(dist.get_rank(), len(data), RANKS))


def train(data):
    run = trainer(MetricsCallback(template(), train=True))
    try:
        run.fit(Classifier(), data)
    except ValueError as error:
        return str(error)
    return logged(run)


def own_seed():
    return torch.Generator().manual_seed(dist.get_rank())


def shuffled_subset(generator):
    return DataLoader(dataset(101), 8, sampler=SubsetRandomSampler(range(101), generator))


def sorting_collate(samples):
    samples.sort(key=lambda sample: sample[0][0])
    return default_collate(samples)


def noisy_collate(samples):
    return [*default_collate(samples), torch.rand(len(samples)), torch.arange(len(samples))]


def sorting_step(outputs, batch):
    order = batch[0][:, 0].argsort()
    return {name: column[order] for name, column in outputs.items()}


def nan_on_rank_one(outputs, batch):
    return outputs | {"y_score": outputs["y_score"].masked_fill(batch[2] == 51, torch.nan)}


def skipping_rank_one(outputs, batch):
    return None if dist.get_rank() else outputs


def unpadded(rows, batch_size=8, **options):
    data = dataset(rows)
    return DataLoader(data, batch_size, sampler=UnpaddedSampler(data), **options)


def fit_with_an_idle_rank(folder):
    model = Classifier()
    model.register_buffer("shared", torch.zeros(1))  # which DDP broadcasts in the first batch
    model.allow_zero_length_dataloader_with_multiple_devices = True
    saver = ModelCheckpoint(folder / "idle", monitor="val_labels_accuracy", mode="max")
    run = trainer(MetricsCallback(template()), saver, max_epochs=2)
    run.fit(model, loader(20), unpadded(1))
    return logged(run)


class Unreadable(AbsoluteError):
    """Fails on one rank when it is read, as a bad value in a device's last batch does."""

    def copy(self):
        if dist.get_rank():
            raise ValueError("a bad value")
        return super().copy()


class LogsOnRankZero(Classifier):
    def on_validation_batch_end(self, *_):
        if not dist.get_rank():
            self.log("val_roc_auc", 0.25, rank_zero_only=True)


def extra_columns():
    def with_extras(outputs, batch):
        return outputs | {
            "y_pred": outputs["y_score"],
            "number": batch[2],
            "name": list(map(str, batch[2].tolist())),
            "site": "a",
        }

    callback = MetricsCallback(Grouped(AbsoluteError(), ["number", "name", "site"]))
    validate(loader(101, 8), Classifier(with_extras), callback)
    return [(*key, group.n) for key, group in callback.results["val"].items()]


def running(folder):
    """Each running value with the rows behind it, and the figures that this rank wrote."""
    model, seen = Classifier(), []

    def note(*_):
        if "train_running" in callback.results:
            seen.append([logged(run), rows_trained_on(model.trained_on)])

    model.on_train_batch_end = note
    callback = MetricsCallback(template(), every_n_steps=2, figures=True)
    logger = TensorBoardLogger(folder, version=f"rank {dist.get_rank()}")
    run = trainer(callback, logger=logger)
    run.fit(model, loader(101, 13, shuffle=True))
    return {"seen": seen, "figures": models.figures_in(logger) if run.is_global_zero else None}


def as_tags(outputs, batch):
    """Sequences of many lengths, with one span each. The first sample, which is repeated, fails."""
    truth = [["B-A"] + ["O"] * (number % 3) for number in batch[2].tolist()]
    predicted = [tags if number else ["O"] for tags, number in zip(truth, batch[2], strict=True)]
    return {"y_true": truth, "y_pred": predicted, "loss": batch[2] * 1.0}


def as_targets(outputs, batch):
    return {"y_true": batch[0], "y_pred": batch[0].double() + batch[2][:, None]}


def under_pytorch_lightning():
    run = models.old_trainer(OldCallback(template()), strategy="ddp", devices=RANKS)
    data = DataLoader(dataset(101), 8, sampler=list(range(101)), collate_fn=noisy_collate)
    return run.validate(models.OldClassifier(), data, verbose=False)[0]


def random_numbers_after(callbacks):
    torch.manual_seed(0)
    trainer(*callbacks).validate(
        Classifier(), loader(101, 8, collate_fn=noisy_collate), None, False
    )
    return torch.rand(1).item()


def scenarios(folder):
    data = dataset(101)
    backwards = list(range(101))[::-1]
    return {
        "fit": fit(folder),
        "running": running(folder),
        "pytorch_lightning": under_pytorch_lightning(),
        "spans": validate(
            loader(101, 8),
            Classifier(as_tags),
            MetricsCallback(Collection(spans=SpanAccumulator(), loss=MeanAccumulator("loss"))),
        ),
        "regression": validate(
            loader(101, 8), Classifier(as_targets), MetricsCallback(RegressionAccumulator())
        ),
        "own templates": validate(
            [loader(101), loader(41), DataLoader(Stream(), 8)],
            callback=MetricsCallback([template(), ROCAccumulator(), None]),
        ),
        "resume": resume(folder),
        "exception": resume_after_exception(folder),
        **{f"batches of {size}": validate(loader(101, size)) for size in (1, 7, 50, 500)},
        "shuffled": validate(loader(101, 8, shuffle=True)),
        "wrapped sampler": validate(DataLoader(data, 8, sampler=backwards)),
        "unpadded": validate(DataLoader(data, 10, sampler=UnpaddedSampler(data))),
        "own shards": validate(
            DataLoader(Stream(), 8), callback=MetricsCallback(template(), drop_repeats=False)
        ),
        "kept": validate(loader(101), callback=MetricsCallback(template(), drop_repeats=False)),
        "limited": validate(loader(101, 10), limit_val_batches=2),
        "one sample": validate(loader(1)),
        "two loaders": validate([loader(101), loader(40, seed=1)]),
        "tokens": validate(loader(101, 8), Classifier(as_tokens)),
        "groups": validate(
            loader(101, 8), Classifier(with_groups), MetricsCallback(Grouped(template(), "parity"))
        ),
        "flat tokens": validate(loader(101, 8), Classifier(as_flat_tokens)),
        "flat tokens, no repeat": validate(loader(100, 8), Classifier(as_flat_tokens)),
        "one seed": validate(shuffled_subset(torch.Generator().manual_seed(0))),
        "two seeds": validate(shuffled_subset(own_seed())),
        "two seeds, training": train(shuffled_subset(own_seed())),
        "two sampler seeds": validate(
            DataLoader(data, 8, sampler=DistributedSampler(data, seed=dist.get_rank()))
        ),
        "two splits": validate(DataLoader(random_split(data, [50, 51], own_seed())[0], 8)),
        "two data sets": validate(loader(100 + 2 * dist.get_rank())),
        "weighted draws": train(
            DataLoader(data, 8, sampler=WeightedRandomSampler([1] * 101, 60, generator=own_seed()))
        ),
        "sorting collate": validate(loader(101, 8, collate_fn=sorting_collate)),
        "sorting collate, training": train(loader(101, 8, collate_fn=sorting_collate)),
        "sorting collate, unpadded": validate(unpadded(101, collate_fn=sorting_collate)),
        "sorting collate, lone repeat": validate(loader(101, 10, collate_fn=sorting_collate)),
        "ordered collate": validate(loader(101, 8, collate_fn=noisy_collate)),
        "random numbers": [
            random_numbers_after(each) for each in ([], [MetricsCallback(template())])
        ],
        "sorting step": validate(loader(101, 8), Classifier(sorting_step)),
        "idle rank": validate(unpadded(1)),
        "idle rank, kept": validate(
            unpadded(1), callback=MetricsCallback(template(), drop_repeats=False)
        ),
        "idle rank, fit": fit_with_an_idle_rank(folder),
        "no data": validate(loader(0 if dist.get_rank() else 5)),
        "skipping rank": validate(loader(101, 8), Classifier(skipping_rank_one)),
        "sampler drops": validate(
            DataLoader(data, 8, sampler=DistributedSampler(data, drop_last=True))
        ),
        "one rank drops": validate(unpadded(101, 10, drop_last=True)),
        "nan": validate(loader(101, 8), Classifier(nan_on_rank_one)),
        "unreadable": validate(
            loader(101, 8), callback=MetricsCallback(Unreadable(), lambda _, x: (x[1], x[1]))
        ),
        "logged twice": validate(loader(101, 8), LogsOnRankZero()),
        "extra columns": extra_columns(),
        "iterable": validate(DataLoader(Stream(), 8)),
        "unsplit": validate(loader(101), use_distributed_sampler=False),
        "combined": validate(CombinedLoader([loader(101), loader(40)], "max_size_cycle")),
    }
