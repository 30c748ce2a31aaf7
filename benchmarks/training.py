"""The time that metrics add to a Lightning validation epoch: updates, compute and logging.

The steps' outputs are made ahead of time and replayed within a real Trainer, so that no model or
loader is in anybody's time. Both sides still pay for starting the Trainer, the floor. The epoch is
timed within `fit`, where it recurs, and under `validate`, where each key goes through `self.log`.
"""

import logging
import warnings
from functools import partial

import lightning
import torch
import torchmetrics

from benchmarks import data
from benchmarks.harness import Case, sliced
from benchmarks.peers import UNCHECKED
from streammetrics import Collection, ConfusionAccumulator, MulticlassROCAccumulator, ROCAccumulator
from streammetrics.integrations.lightning import MetricsCallback


class TorchMetrics(lightning.Callback):
    """The same metrics from a MetricCollection, at their cheapest: `update`, never `forward`."""

    def __init__(self, classes, **options):
        options |= {"task": "binary" if classes == 2 else "multiclass", "num_classes": classes}
        self.metrics = torchmetrics.MetricCollection(
            {
                "accuracy": torchmetrics.Accuracy(**options),
                "f1": torchmetrics.F1Score(average="macro", **options),
                "matrix": torchmetrics.ConfusionMatrix(**options),
                "auc": torchmetrics.AUROC(**options),
            }
        )

    def on_validation_epoch_start(self, trainer, module):
        self.metrics.to(module.device).reset()

    def on_validation_batch_end(self, trainer, module, outputs, batch, batch_idx):
        self.metrics.update(outputs["y_score"], outputs["y_true"])

    def on_validation_epoch_end(self, trainer, module):
        values = self.metrics.compute()
        self.matrix = values.pop("matrix")
        module.log_dict(values)


class Replay(lightning.LightningModule):
    """One real step, which hands each prepared output to the callback."""

    def __init__(self, outputs):
        super().__init__()
        self.outputs = outputs
        self.automatic_optimization = False

    def configure_optimizers(self):
        return None

    def training_step(self, batch):
        return None

    def validation_step(self, batch, batch_idx):
        trainer = self.trainer
        for callback in trainer.callbacks:
            for index, output in enumerate(self.outputs[:-1]):
                callback.on_validation_batch_end(trainer, self, output, batch, index)
        return self.outputs[-1]


def epoch(outputs, device, call, keys=(), *callbacks):
    """A job whose answer is the numbers that were logged under some keys."""
    trainer = lightning.Trainer(
        accelerator=device,
        devices=1,
        callbacks=list(callbacks),
        max_epochs=0,
        num_sanity_val_steps=0,
        logger=False,
        enable_checkpointing=False,
        enable_progress_bar=False,
        enable_model_summary=False,
    )
    module, one_batch = Replay(outputs), torch.utils.data.DataLoader([0])

    def fit():
        trainer.fit_loop.max_epochs += 1
        trainer.fit(module, one_batch, one_batch)

    def logged():
        fit() if call == "fit" else trainer.validate(module, one_batch, verbose=False)
        return [float(trainer.callback_metrics[key]) for key in keys] or None

    return logged


def validation(rows, classes, batch, device):
    if classes == 2:
        columns = data.binary(rows)
        template = Collection(labels=ConfusionAccumulator(threshold=0.5), roc=ROCAccumulator())
        our_keys = "labels_accuracy", "labels_f1_1", "roc_auc"
    else:
        columns = data.probabilities(rows, classes)
        template = Collection(labels=ConfusionAccumulator(), roc=MulticlassROCAccumulator())
        our_keys = "labels_accuracy", "labels_macro_f1", "roc_macro_auc"
    tensors = sliced(*(torch.from_numpy(column).to(device) for column in columns), batch=batch)
    outputs = [{"y_true": truth, "y_score": scores} for truth, scores in tensors]
    for call in ("fit", "validate"):
        job = partial(epoch, outputs, device, call)
        keys = "accuracy", "f1", "auc"
        peers = {
            "torchmetrics": job(keys, TorchMetrics(classes)),
            UNCHECKED: job(keys, TorchMetrics(classes, validate_args=False)),
        }
        title = f"Lightning's {call} on {device}, {rows:,} rows of {classes:,} classes"
        ours = job([f"val_{key}" for key in our_keys], MetricsCallback(template))
        others = {"floor: no metrics": job()}
        yield Case(f"{title} in batches of {batch}", rows, ours, peers, 5, others)


def cases():
    logging.getLogger("lightning.pytorch").setLevel(logging.ERROR)
    warnings.filterwarnings("ignore", module="lightning")
    for device in ["cpu", "cuda"] if torch.cuda.is_available() else ["cpu"]:
        yield from validation(100_000, 2, 64, device)
        yield from validation(100_000, 2, 256, device)
        yield from validation(50_000, 10, 64, device)
        yield from validation(50_000, 10, 256, device)
        yield from validation(50_000, 100, 256, device)
        yield from validation(50_000, 1000, 256, device)
