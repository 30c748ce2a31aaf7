"""A tiny Lightning classifier, its data, and what scikit-learn says of it."""

from functools import partial

import lightning
import pytorch_lightning
import torch
from sklearn import metrics
from tensorboard.backend.event_processing.event_accumulator import EventAccumulator
from torch.utils.data import DataLoader, TensorDataset

from streammetrics import Collection, ConfusionAccumulator, ROCAccumulator


def template():
    return Collection(roc=ROCAccumulator(), labels=ConfusionAccumulator(threshold=0))


def dataset(rows, seed=0):
    """Features, truth, and each row's number."""
    generator = torch.Generator().manual_seed(seed)
    features = torch.randn(rows, 4, generator=generator)
    truth = (features[:, 0] + torch.randn(rows, generator=generator) > 0).long()
    return TensorDataset(features, truth, torch.arange(rows))


def loader(rows, batch_size=32, seed=0, **options):
    return DataLoader(dataset(rows, seed), batch_size, **options)


def unchanged(outputs, batch):
    return outputs


class Steps:
    """`returns(outputs, batch)` may change what each evaluation step returns."""

    def __init__(self, returns=unchanged):
        super().__init__()
        self.weight = torch.nn.Parameter(torch.tensor([0.1, 0.5, -0.3, 0.2]))
        self.returns = returns
        self.trained_on = []

    def forward(self, features):
        # Unlike a matrix product, this gives a row the same bits in a batch of any size.
        a, b, c, d = (features * self.weight).unbind(-1)
        return a + b + c + d

    def training_step(self, batch, batch_idx):
        features, truth, numbers = batch
        scores = self(features)
        self.trained_on.append((numbers.cpu(), truth.cpu(), scores.detach().cpu()))
        loss = torch.nn.functional.binary_cross_entropy_with_logits(scores, truth.float())
        return {"loss": loss, "y_true": truth, "y_score": scores}

    def validation_step(self, batch, batch_idx, dataloader_idx=0):
        return self.returns({"y_true": batch[1], "y_score": self(batch[0])}, batch)

    test_step = validation_step

    def configure_optimizers(self):
        return torch.optim.SGD(self.parameters(), lr=0.05)


class Classifier(Steps, lightning.LightningModule):
    pass


class OldClassifier(Steps, pytorch_lightning.LightningModule):
    pass


class Crash(lightning.Callback):
    """Fails at one batch of the first epoch, as a lost machine would."""

    def __init__(self, stage, batch_idx):
        self.place = stage, batch_idx

    def on_train_batch_start(self, trainer, module, batch, batch_idx):
        self._crash("train", batch_idx)

    def on_validation_batch_start(self, trainer, module, batch, batch_idx):
        module.returns = lambda outputs, batch: self._crash("val", batch_idx) or outputs

    def _crash(self, *place):
        if place == self.place:
            raise RuntimeError("crash")


def trainer(*callbacks, package=lightning, **options):
    checkpoints = any(
        isinstance(each, lightning.pytorch.callbacks.Checkpoint) for each in callbacks
    )
    defaults = {
        "accelerator": "cpu",
        "devices": 1,
        "max_epochs": 1,
        "logger": False,
        "enable_checkpointing": checkpoints,
        "enable_progress_bar": False,
        "enable_model_summary": False,
    }
    return package.Trainer(callbacks=list(callbacks), **defaults | options)


old_trainer = partial(trainer, package=pytorch_lightning)


def events_of(logger):
    return EventAccumulator(logger.log_dir, {"images": 0, "scalars": 0}).Reload()


def figures_in(logger):
    """The steps at which a TensorBoardLogger has each picture."""
    events = events_of(logger)
    return {tag: [image.step for image in events.Images(tag)] for tag in events.Tags()["images"]}


def logged(trainer):
    return {key: value.item() for key, value in trainer.callback_metrics.items()}


def expected(prefix, truth, scores):
    return {
        f"{prefix}_roc_n": len(truth),
        f"{prefix}_roc_auc": metrics.roc_auc_score(truth, scores),
        f"{prefix}_labels_n": len(truth),
        f"{prefix}_labels_accuracy": metrics.accuracy_score(truth, scores >= 0),
        f"{prefix}_labels_macro_f1": metrics.f1_score(truth, scores >= 0, average="macro"),
    }


def expected_of(model, prefix, data):
    features, truth, _ = data.tensors
    return expected(prefix, truth, model(features.to(model.device)).detach().cpu())


def assert_logged(found, wanted):
    for key, value in wanted.items():
        assert abs(found[key] - value) < 1e-12, (key, found[key], value)
