"""What the engine asks of each part of a state."""

from abc import ABC, abstractmethod
from typing import Any, NamedTuple, Self

import numpy as np

from streammetrics.inputs.arrays import Array

USUAL_WAITING_BYTES = 1 << 21


class Layout(NamedTuple):
    """The slots of a new state, which `Part.draft` is given.

    Attributes:
        slots: How many slots there are.
        shares: For each slot, how many groups share its budget of memory.

    Examples:
        >>> from streammetrics.parts import Layout
        >>> Layout.apart(2)
        Layout(slots=2, shares=array([1, 1]))
    """

    slots: int
    shares: Array

    @classmethod
    def apart(cls, slots: int) -> "Layout":
        """Return a layout with this many `slots`, each with a budget of its own."""
        return cls(slots, np.ones(slots, np.int64))


class Part(ABC):
    """Some of a state, for a number of *slots*: one, or inside a container one for each key.

    A part is never changed. New rows and other parts go into a `Draft`, which makes the next one.
    Subclass both if no built-in part can hold your state.

    Examples:
        The engine takes each part through these steps.

        >>> import numpy as np
        >>> from streammetrics import Rows
        >>> from streammetrics.parts import Layout, Totals
        >>> draft = Totals().draft(Layout.apart(1))
        >>> draft.add(Rows(3, {}, None))
        >>> part = draft.finish()
        >>> float(part.take(np.array([0])))
        3.0
    """

    @property
    def nbytes(self) -> int:
        """About how many bytes it takes, if that grows with the rows."""
        return 0

    @property
    def waiting_bytes(self) -> int:
        """How many bytes of rows are worth waiting for, since counting has a fixed cost."""
        return USUAL_WAITING_BYTES

    @abstractmethod
    def draft(self, layout: Layout) -> "Draft":
        """Return an empty draft with this part's settings.

        Args:
            layout: The slots that the new part will have.
        """

    @abstractmethod
    def take(self, slots: Array) -> Self:
        """Return the part of some slots alone.

        Args:
            slots: Their indices, rising.
        """

    @abstractmethod
    def fields(self) -> dict[str, Any]:
        """Return what is saved: JSON values, and flat arrays of float64, int64 or uint32."""

    @abstractmethod
    def read(self, fields: dict[str, Any], occupied: Array) -> Self:
        """Return a part with this one's settings and the saved contents.

        Args:
            fields: What `fields()` gave. It comes from a file, so it must be checked.
            occupied: For each slot, whether it has rows.

        Raises:
            ValueError: The fields are invalid.
        """


class Draft(ABC):
    """A part in the making. Each kind also has an `add(rows, ...)`, for `Accumulator.count`.

    Examples:
        This merges a part with itself.

        >>> import numpy as np
        >>> import streammetrics as sm
        >>> from streammetrics.parts import Layout
        >>> part = sm.MeanAccumulator().update([1, 2]).state()["sum"]
        >>> draft = part.draft(Layout.apart(1))
        >>> draft.absorb(part, np.array([0]))
        >>> draft.absorb(part, np.array([0]))
        >>> float(draft.finish())
        6.0
    """

    @abstractmethod
    def absorb(self, part: Any, targets: Array) -> None:
        """Add the contents of a finished part.

        Args:
            part: A part of the same kind.
            targets: For each of its slots, the slot to add it to. Several may have one target.
        """

    @abstractmethod
    def finish(self) -> Part:
        """Return the new part. It must depend on what was added, and not on the order."""
