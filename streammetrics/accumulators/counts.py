"""What an accumulator has counted, apart from its settings, checks and lock."""

from abc import ABC, abstractmethod
from typing import Any, ClassVar, Generic, TypeVar

import numpy as np

from streammetrics.inputs.arrays import CHUNK
from streammetrics.inputs.rows import Rows

State = TypeVar("State")


class Counts(ABC, Generic[State]):
    """Takes checked rows and states, so nothing here can be refused.

    Counting has a fixed cost per call, so small batches are copied aside and counted together.
    A `State` is never changed once made, and is shared freely.
    """

    __slots__ = ("_pairs", "_staged", "_staged_size", "_state")

    # Batches with this many values are counted at once; smaller ones wait until there are enough.
    direct_size: ClassVar[int] = CHUNK // 4
    stage_size: ClassVar[int] = CHUNK

    def __init__(self) -> None:
        self._staged: list[Any] = []
        self._pairs: tuple[Any, list[bytes], list[bytes]] | None = None  # dtypes, two columns
        self._staged_size = 0
        self._state: State | None = None

    def add(self, rows: Any) -> None:
        """Count `Rows`, or the `Bundle` of a collection. Their arrays are not kept."""
        self._state = None
        size = rows.size
        if size >= self.direct_size:
            self._count_quietly(rows)
            return
        if self._staged and self._staged[0].classes != rows.classes:
            self._flush()
        rows.detach()
        self._staged.append(rows)
        self._staged_size += size + 32  # each batch has some overhead to hold as well
        if self._staged_size >= self.stage_size:
            self._flush()

    def add_pair(self, pair: Any) -> None:
        """The same for bare truth and values, which wait as bytes: the cheapest way to copy."""
        truth, values = pair
        self._state = None
        if len(truth) >= self.direct_size:
            self._count_quietly(Rows(truth, values, None, ()))
            return
        pairs, dtypes = self._pairs, (truth.dtype, values.dtype)
        if pairs is None or pairs[0] != dtypes:
            self._flush()
            pairs = self._pairs = dtypes, [], []
        pairs[1].append(truth.tobytes())
        pairs[2].append(values.tobytes())
        self._staged_size += len(truth) + 4
        if self._staged_size >= self.stage_size:
            self._flush()

    def merge(self, state: State) -> None:
        self._state = None
        self._merge(state)

    def state(self) -> State:
        """The one representation of all that was added."""
        if self._state is None:
            self._flush()
            self._state = self._freeze()
        return self._state

    def _flush(self) -> None:
        staged, pairs = self._staged, self._pairs
        self._staged, self._pairs, self._staged_size = [], None, 0
        if staged:
            self._count_quietly(staged[0].join(staged))
        if pairs:
            truth, values = map(np.frombuffer, map(b"".join, pairs[1:]), pairs[0])
            self._count_quietly(Rows(truth, values, None, ()))

    @np.errstate(all="ignore")  # whatever the caller has set, an underflow must not stop a count
    def _count_quietly(self, rows: Any) -> None:
        self._count(rows)

    @abstractmethod
    def _count(self, rows: Any) -> None: ...

    @abstractmethod
    def _merge(self, state: State) -> None: ...

    @abstractmethod
    def _freeze(self) -> State: ...


class Interrupted(Counts[Any]):
    """Stands in for counts that were left half done, so that no one reads a wrong result."""

    def _refuse(self, *arguments: Any, **named: Any) -> Any:
        raise RuntimeError(
            "this accumulator was interrupted while counting, so it may have lost rows; "
            "reset() it, or go back to a saved state"
        )

    add = add_pair = _count = _merge = _freeze = _refuse
