"""What the engine asks of each part of a state."""

from abc import ABC, abstractmethod
from typing import Any, NamedTuple, Self

import numpy as np

from streammetrics.inputs.arrays import Array

USUAL_PATIENCE = 1 << 21


class Layout(NamedTuple):
    """The slots of a new state. `shares[i]` is how many groups share memory with slot i."""

    slots: int
    shares: Array

    @classmethod
    def apart(cls, slots: int) -> "Layout":
        return cls(slots, np.ones(slots, np.int64))


class Part(ABC):
    """Some of a state, for a number of *slots*: one, or inside a container one for each key.

    A part is never changed. New rows and other parts go into a `Draft`, which makes the next one.
    """

    @property
    def nbytes(self) -> int:
        """About how large it is, if that grows with the rows."""
        return 0

    @property
    def patience(self) -> int:
        """How many bytes of rows are worth waiting for, since counting has a fixed cost."""
        return USUAL_PATIENCE

    @abstractmethod
    def draft(self, layout: Layout) -> "Draft":
        """An empty draft with this part's settings."""

    @abstractmethod
    def take(self, slots: Array) -> Self:
        """The part of the given slots alone, which rise."""

    @abstractmethod
    def fields(self) -> dict[str, Any]:
        """What is saved: JSON values, and flat arrays of float64, int64 or uint32."""

    @abstractmethod
    def read(self, fields: dict[str, Any], occupied: Array) -> Self:
        """A part with these settings from untrusted fields. `occupied` marks slots with rows."""


class Draft(ABC):
    """A part in the making. Each kind also has an `add(rows, ...)`, for `Accumulator.count`."""

    @abstractmethod
    def absorb(self, part: Any, targets: Array) -> None:
        """Add slot i of a part to slot `targets[i]`. Several may have one target."""

    @abstractmethod
    def finish(self) -> Part:
        """The part. It must depend on what was added, and not on the order."""
