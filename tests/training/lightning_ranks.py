"""What each rank does in the DDP tests. Starting one is slow, so it runs every scenario."""

import contextlib
import warnings

import torch
import torch.distributed as dist
from lightning.pytorch.callbacks import EarlyStopping, ModelCheckpoint, OnExceptionCheckpoint
from lightning.pytorch.utilities import CombinedLoader
from torch.utils.data import DataLoader

from streammetrics import Grouped
from streammetrics.integrations.lightning import MetricsCallback
from streammetrics.integrations.torch import UnpaddedSampler
from tests.training import lightning_models as models
from tests.training.lightning_models import Classifier, dataset, loader, logged, template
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


def scenarios(folder):
    data = dataset(101)
    backwards = list(range(101))[::-1]
    return {
        "fit": fit(folder),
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
        "iterable": validate(DataLoader(Stream(), 8)),
        "unsplit": validate(loader(101), use_distributed_sampler=False),
        "combined": validate(CombinedLoader([loader(101), loader(40)], "max_size_cycle")),
    }
