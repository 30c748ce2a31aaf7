"""An accumulator of a user's own, with none of the usual settings."""

from typing import ClassVar

from streammetrics import ROCAccumulator


class Recorder(ROCAccumulator):
    """Keeps the batches that it is given, and counts their truth, scores and weights."""

    batches: ClassVar[list] = []

    def __init__(self):
        super().__init__()
        self.batches.clear()

    @property
    def settings(self):
        return {}

    def update(self, batch):
        self.batches.append(batch)
        return super().update(batch)
