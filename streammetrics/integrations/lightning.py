"""Lightning: `Trainer(callbacks=[MetricsCallback(template)])`, exact on any number of ranks."""

from lightning.pytorch import Callback

from streammetrics.integrations.lightning_common.hooks import MetricsHooks, R


class MetricsCallback(MetricsHooks[R], Callback):
    """Logs a template's metrics over each whole epoch, as `val_auc`, `test_n` and so on.

    This one is for the `lightning` package. Its `__init__` describes the arguments.

    Examples:
        >>> import lightning as pl
        >>> import streammetrics as sm
        >>> from streammetrics.integrations.lightning import MetricsCallback
        >>> from torch.utils.data import DataLoader
        >>> class Model(pl.LightningModule):
        ...     def validation_step(self, batch):
        ...         return {"y_true": batch[1], "y_score": batch[0].sigmoid()}
        >>> metrics = MetricsCallback(sm.ROCAccumulator())
        >>> trainer = pl.Trainer(callbacks=[metrics], logger=False, enable_progress_bar=False)
        >>> loader = DataLoader([(-1.0, 0), (2.0, 1)])
        >>> trainer.validate(Model(), loader, verbose=False)[0]["val_auc"]
        1.0
        >>> metrics.results["val"].n
        2
    """
