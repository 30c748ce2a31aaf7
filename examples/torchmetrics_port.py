"""A LightningModule that uses torchmetrics, and its port. Both log the same keys and numbers."""

import lightning
import torch
import torchmetrics
from sklearn.datasets import load_iris
from torch.nn.functional import cross_entropy
from torch.utils.data import DataLoader, TensorDataset, random_split

import streammetrics as sm
from streammetrics.integrations.lightning import MetricsCallback

NAMES = ["setosa", "versicolor", "virginica"]


class Network(lightning.LightningModule):
    """What the port leaves as it is."""

    def __init__(self):
        super().__init__()
        self.net = torch.nn.Linear(4, 3)

    def configure_optimizers(self):
        return torch.optim.Adam(self.parameters(), lr=0.1)


class Before(Network):
    def __init__(self):
        super().__init__()
        task = {"task": "multiclass", "num_classes": 3}
        each_f1 = torchmetrics.F1Score(average=None, **task)
        metrics = torchmetrics.MetricCollection(
            {
                "accuracy": torchmetrics.Accuracy(**task),
                "f1": torchmetrics.F1Score(average="macro", **task),
                "auc": torchmetrics.AUROC(**task),
                "ece": torchmetrics.CalibrationError(n_bins=15, **task),
                "classes": torchmetrics.ClasswiseWrapper(each_f1, NAMES, prefix="f1_"),
            }
        )
        self.train_metrics = metrics.clone(prefix="train/")
        self.val_metrics = metrics.clone(prefix="val/")

    def training_step(self, batch):
        x, y = batch
        logits = self.net(x)
        loss = cross_entropy(logits, y)
        self.log("train/loss", loss, on_step=False, on_epoch=True)
        self.train_metrics.update(logits.softmax(1), y)
        return loss

    def validation_step(self, batch):
        x, y = batch
        logits = self.net(x)
        loss = cross_entropy(logits, y)
        self.log("val/loss", loss, prog_bar=True)
        self.val_metrics.update(logits.softmax(1), y)

    def on_train_epoch_end(self):
        self.log_dict(self.train_metrics.compute())
        self.train_metrics.reset()

    def on_validation_epoch_end(self):
        self.log_dict(self.val_metrics.compute())
        self.val_metrics.reset()


class After(Network):
    def configure_callbacks(self):
        metrics = sm.Collection(
            labels=sm.ConfusionAccumulator(),
            roc=sm.MulticlassROCAccumulator(scale="logit"),
            calibration=sm.CalibrationAccumulator(bins=15, scale="logit"),
            loss=sm.MeanAccumulator("loss"),
        )
        return MetricsCallback(
            metrics, scalars=old_keys, names=NAMES, train=True, separator="/", prog_bar="val/loss"
        )

    def training_step(self, batch):
        x, y = batch
        logits = self.net(x)
        loss = cross_entropy(logits, y)
        return {"loss": loss, "y_true": y, "y_score": logits}

    validation_step = training_step


def old_keys(result):
    """Keeps the keys that dashboards know. Without it, every metric is logged."""
    return {
        "accuracy": result["labels"].accuracy,
        "f1": result["labels"].macro.f1,
        "auc": result["roc"].macro.auc,
        "ece": result["calibration"].ece,
        **{f"f1_{name}": result["labels"][name].f1 for name in NAMES},
        "loss": result["loss"].mean,
    }


def logged_by(module):
    torch.manual_seed(0)
    x, y = load_iris(return_X_y=True)
    flowers = TensorDataset(torch.tensor(x - x.mean(0)).float(), torch.tensor(y))
    loaders = [DataLoader(part, batch_size=16) for part in random_split(flowers, [97, 53])]
    trainer = lightning.Trainer(
        max_epochs=4, devices=1, logger=False, enable_checkpointing=False, enable_progress_bar=False
    )
    trainer.fit(module(), *loaders)
    return {key: value.item() for key, value in trainer.callback_metrics.items()}


if __name__ == "__main__":
    before, after = logged_by(Before), logged_by(After)
    assert before.keys() == after.keys()
    print(f"{'':22}{'torchmetrics':>14}{'streammetrics':>15}")
    for key in sorted(before):
        print(f"{key:22}{before[key]:14.6f}{after[key]:15.6f}")
        assert abs(before[key] - after[key]) < 1e-6  # torchmetrics works in float32
