"""The Lightning callback for the `pytorch_lightning` package, which needs no `lightning`."""

from pytorch_lightning import Callback

from streammetrics.integrations.lightning_common.hooks import MetricsHooks, R


# The hooks are annotated with the other package's Trainer, which has the same attributes.
class MetricsCallback(MetricsHooks[R], Callback):  # type: ignore[misc]
    """Logs a template's metrics over each whole epoch, as `val_auc`, `test_n` and so on.

    This one is for the `pytorch_lightning` package. `__init__` describes the arguments.

        metrics = MetricsCallback(ROCAccumulator(), prog_bar=True)
        pytorch_lightning.Trainer(callbacks=[metrics]).fit(model, train_loader, val_loader)
        print(metrics.results["val"])
    """
