"""The loaders of the running evaluation: what they are called, and how they are read."""

from collections.abc import Mapping
from typing import TYPE_CHECKING, Any

from streammetrics.integrations.lightning_common.packages import flattened

if TYPE_CHECKING:
    from lightning.pytorch import Trainer


class Loaders:
    """Each loader is a stream of batches of its own, unless all are combined into one.

    Attributes:
        streams: Each stream's first loader, by its key in a dict of loaders, or else its number.
    """

    def __init__(self, trainer: "Trainer") -> None:
        given = trainer.test_dataloaders if trainer.testing else trainer.val_dataloaders
        self.all = flattened(given)
        self.batches_run = trainer.num_test_batches if trainer.testing else trainer.num_val_batches
        self.mode = _mode(trainer) if self.all[1:] else "sequential"
        self.are_combined = self.mode != "sequential"
        are_named = isinstance(given, Mapping) and len(given) == len(self.all)
        names: Any = given if are_named and not self.are_combined else range(len(self.all))
        loaders = self.all[:1] if self.are_combined else self.all
        self.streams = list(zip(map(str, names), loaders, strict=False))


def _mode(trainer: "Trainer") -> str:
    """How several loaders are combined, which nothing public tells."""
    loop: Any = trainer._active_loop
    return str(loop._combined_loader._mode)
