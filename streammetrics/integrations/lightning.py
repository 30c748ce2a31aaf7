"""Lightning: `Trainer(callbacks=[MetricsCallback(template)])`, exact on any number of ranks."""

from lightning.pytorch import Callback

from streammetrics.integrations.lightning_common.hooks import MetricsHooks, R


class MetricsCallback(MetricsHooks[R], Callback):
    """Logs a template's metrics over each whole epoch, as `val_auc`, `test_n` and so on.

    This one is for the `lightning` package. `__init__` describes the arguments.

        metrics = MetricsCallback(ROCAccumulator(), prog_bar=True)
        lightning.Trainer(callbacks=[metrics]).fit(model, train_loader, val_loader)
        print(metrics.results["val"])
    """
