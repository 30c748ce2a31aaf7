"""Lightning: one callback gives the validation AUC that picks the checkpoint and stops training."""

import tempfile

import lightning
import torch
from lightning.pytorch.callbacks import EarlyStopping, ModelCheckpoint
from torch.utils.data import DataLoader, TensorDataset

from streammetrics import ROCAccumulator
from streammetrics.integrations.lightning import MetricsCallback


class Classifier(lightning.LightningModule):
    def __init__(self):
        super().__init__()
        self.linear = torch.nn.Linear(8, 1)

    def training_step(self, batch, batch_idx):
        features, truth = batch
        return torch.nn.functional.binary_cross_entropy_with_logits(self.linear(features), truth)

    def validation_step(self, batch, batch_idx):
        features, truth = batch
        return {"y_true": truth, "y_score": self.linear(features)}

    def configure_optimizers(self):
        return torch.optim.SGD(self.parameters(), lr=0.02)


def loader(rows):
    features = torch.randn(rows, 8)
    truth = (features[:, :1] + torch.randn(rows, 1) > 0).float()
    return DataLoader(TensorDataset(features, truth), batch_size=64)


if __name__ == "__main__":
    torch.manual_seed(0)
    metrics = MetricsCallback(ROCAccumulator())
    with tempfile.TemporaryDirectory() as folder:
        best = ModelCheckpoint(folder, monitor="val_auc", mode="max")
        stop = EarlyStopping("val_auc", mode="max", min_delta=0.005)
        trainer = lightning.Trainer(
            callbacks=[metrics, best, stop],
            max_epochs=20,
            devices=1,
            logger=False,
            enable_progress_bar=False,
        )
        trainer.fit(Classifier(), loader(2000), loader(1001))
    print(f"best val_auc {best.best_model_score:.4f}; the last epoch:")
    print(metrics.results["val"])
