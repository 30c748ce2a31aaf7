"""The calls that every accumulator has, built on its contract and a ledger."""

import base64
import sys
import warnings
from abc import abstractmethod
from collections.abc import Mapping
from typing import Any, Generic, Self, TypeVar

import numpy as np

from streammetrics import state_format
from streammetrics.engine import device, saving
from streammetrics.engine.folding import Contract
from streammetrics.engine.ledger import Ledger
from streammetrics.engine.settings import Configured, register
from streammetrics.files import FilePath, write_atomically
from streammetrics.inputs.arguments import columns_of
from streammetrics.inputs.arrays import from_tensor, is_tensor
from streammetrics.parts.state import State
from streammetrics.results.base import Result
from streammetrics.results.labelling import Names, named

R_co = TypeVar("R_co", bound=Result, covariant=True)

_STATE_KEY = "streammetrics"


class CrowdedScoresWarning(UserWarning):
    """So many scores share a bin that a ranking metric is known only within its bounds."""


class Operations(Configured, Contract, Generic[R_co]):
    def __init__(self, /, **settings: Any) -> None:
        super().__init__(**settings)
        self._ledger = Ledger()

    @abstractmethod
    def result(self, state: State, zero_division: float) -> R_co: ...

    def update(self, /, *batch: Any, **columns: Any) -> Self:
        """Add a batch, and return this accumulator.

        The call forms are `update(y_true, y_pred_or_score, sample_weight=None)`; the same by
        keyword, with `y_pred=` or `y_score=`; and `update(batch)`, with a tuple of the same or a
        mapping or data frame of named columns. `by=` is for `Grouped`, `step=` for `Window` and
        `unit=` for `Jackknife`.

        Raises:
            ValueError: The batch is refused, and nothing has changed. A bad value in tensors on a
                GPU is raised by a later update or read, and that batch alone is left out.
        """
        if "torch._dynamo" in sys.modules:
            compiler = sys.modules["torch"].compiler
            if compiler.is_dynamo_compiling():
                compiler.disable(Operations.update)(self, *batch, **columns)
                return self
        arrays = batch[0] if len(batch) == 1 and type(batch[0]) is tuple else batch
        if len(batch) == 1 and type(batch[0]) is dict and not self.columns_needed:
            arrays = _truth_and_scores(batch[0])
        if not columns and 2 <= len(arrays) <= 3:
            if type(arrays[0]) is not np.ndarray and _are_on_host(arrays):
                arrays = tuple(map(from_tensor, arrays))
                if type(batch[0]) is not dict:  # a mapping keeps its names for the full check
                    batch = (arrays,) if len(batch) == 1 else arrays
            if self._ledger.add_screened(self, arrays):
                return self
        self._ledger.add(self, columns_of(self, batch, columns))
        return self

    def merge(self, other: Self) -> Self:
        """Add all that `other` has seen, leaving it unchanged, and return this accumulator.

        Raises:
            ValueError: Their settings differ, or their rows could not be in one stream.
        """
        common = self._in_common(other)
        # Taking the two locks one after the other lets a.merge(b) run beside b.merge(a).
        state = other.state()
        if common is not self:
            self._ledger.merge_under(self, state, common, common._attributes())
        elif state.n:
            self._ledger.merge(self, state)
        return self

    def compute(self, zero_division: float = 0.0, *, names: Names | None = None) -> R_co:
        """The metrics so far.

        Args:
            zero_division: What an undefined value counts as in averages. With NaN they skip it.
            names: Names that take the place of the labels throughout the result: a mapping by
                label, such as `id2label`, or a sequence with the names of 0, 1, and so on. A label
                that a mapping lacks stays as it is. Labels that share a name are told apart, as
                in "crane_134" and "crane_517".

        Raises:
            ValueError: A sequence lacks a label's name, or a name is that of an unnamed label.
        """
        if zero_division not in (0, 1) and zero_division == zero_division:
            raise ValueError(f"zero_division must be 0, 1 or nan, got {zero_division!r}")
        result = self.result(self.state(), float(zero_division))
        result = result if names is None else named(result, names)
        if not self._ledger.has_warned and result.crowded:
            self._ledger.has_warned = True
            warnings.warn(str(result.remedy()), CrowdedScoresWarning, stacklevel=2)
        return result

    def state(self) -> State:
        """All that has been counted, as `result` reads it. Later updates do not change it."""
        return self._ledger.state(self)

    def reset(self) -> Self:
        """Forget every row and keep the settings."""
        return self._holding(None)

    def empty(self) -> Self:
        """A new accumulator with the same settings and no rows."""
        fresh = super().empty()
        fresh._ledger = Ledger()
        return fresh

    def copy(self) -> Self:
        """A new accumulator with the same settings and rows."""
        return self.empty()._holding(self.state())

    def to_bytes(self) -> bytes:
        """The settings and state. The same rows always give the same bytes."""
        return state_format.encode({"accumulator": self._description(), "state": self.state()})

    def save(self, path: FilePath) -> None:
        """Write `to_bytes()` to a file, replacing it atomically."""
        write_atomically(path, self.to_bytes())

    def state_dict(self) -> dict[str, str]:
        """The state as plain Python values, for a framework's checkpoint."""
        return {_STATE_KEY: base64.b64encode(self.to_bytes()).decode("ascii")}

    def load_state_dict(self, state_dict: Mapping[str, Any]) -> Self:
        """Replace the state with one from `state_dict()`, made under the same settings."""
        if not isinstance(state_dict, Mapping) or not isinstance(state_dict.get(_STATE_KEY), str):
            raise ValueError(f"expected the dict from state_dict(), with the key {_STATE_KEY!r}")
        other = from_bytes(base64.b64decode(state_dict[_STATE_KEY]))
        if self._in_common(other) is self and other._in_common(self) is other:
            return self._holding(other.state())
        vars(self).update(vars(self.empty().merge(other)))
        return self

    def _holding(self, state: State | None) -> Self:
        self._ledger.replace(self, state)
        return self

    def _attributes(self) -> dict[str, Any]:
        return {name: value for name, value in vars(self).items() if name != "_ledger"}

    def __add__(self, other: Self) -> Self:
        return self.copy().merge(other) if isinstance(other, Operations) else NotImplemented

    def __radd__(self, other: int) -> Self:
        return self.copy() if type(other) is int and other == 0 else NotImplemented  # for sum()

    def __eq__(self, other: object) -> bool:
        if not isinstance(other, Operations):
            return NotImplemented
        return self.to_bytes() == other.to_bytes()

    def __copy__(self) -> Self:
        return self.copy()

    def __getstate__(self) -> Any:
        """The saved bytes. Users' classes may hold more than settings, so that goes along."""
        return self.to_bytes() if self._is_built_in() else (self.to_bytes(), self._attributes())

    def __setstate__(self, saved: Any) -> None:
        data, attributes = (saved, {}) if isinstance(saved, bytes) else saved
        if attributes:  # a class that was pickled whole may be new here, or defined anew
            register(next(cls for cls in type(self).__mro__ if "kind" in vars(cls)))
        blank, state = saving.decode(data)
        vars(self).update(vars(blank) | attributes)
        self._holding(state)

    def __repr__(self) -> str:
        return f"<{self._call()}: {self._ledger.state(self, reports=False).n:,} rows>"


def from_bytes(data: bytes) -> Any:
    blank, state = saving.decode(data)
    return blank._holding(state)


def _truth_and_scores(batch: dict[str, Any]) -> tuple[Any, ...]:
    """A training step's output as positional arguments, or none if those would mean more."""
    scores, weights = batch.get("y_score"), batch.get("sample_weight")
    if scores is None or batch.get("y_pred", scores) is not scores:
        return ()
    pair = batch.get("y_true"), scores
    return pair if weights is None else (*pair, weights)


def _are_on_host(arrays: tuple[Any, ...]) -> bool:
    """Whether they are all tensors that NumPy can share."""
    kind = type(arrays[0])
    if not is_tensor(arrays[0]):
        return False
    for array in arrays:  # noqa: SIM110 (this is faster)
        if type(array) is not kind or device.is_on_device(array):
            return False
    return True
