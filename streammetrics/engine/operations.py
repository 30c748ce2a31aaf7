"""The calls that every accumulator has, built on its contract and a ledger."""

import base64
import sys
import warnings
from abc import abstractmethod
from collections.abc import Mapping
from typing import TYPE_CHECKING, Any, Generic, Self, TypeVar

import numpy as np

from streammetrics import state_format
from streammetrics.engine import device, saving
from streammetrics.engine.folding import Contract
from streammetrics.engine.ledger import Ledger
from streammetrics.engine.settings import Configured, register
from streammetrics.files import FilePath, write_atomically
from streammetrics.inputs.arguments import columns_of
from streammetrics.inputs.arrays.series import as_plain_arrays
from streammetrics.parts.state import State
from streammetrics.results.base import Result

if TYPE_CHECKING:
    from streammetrics.results.labelling import Names

R_co = TypeVar("R_co", bound=Result, covariant=True)

_STATE_KEY = "streammetrics"


class CrowdedScoresWarning(UserWarning):
    """So many scores share a bin that a ranking metric is known only within its bounds.

    `compute` warns once for each accumulator. The message gives the setting that mends it.

    Examples:
        This makes it an error.

        >>> import warnings
        >>> import streammetrics as sm
        >>> with warnings.catch_warnings(action="error", category=sm.CrowdedScoresWarning):
        ...     sm.ROCAccumulator().update([0, 1], [0.2, 0.7]).compute().auc
        1.0
    """


class Operations(Configured, Contract, Generic[R_co]):
    """The calls that every accumulator has."""

    def __init__(self, /, **settings: Any) -> None:
        super().__init__(**settings)
        self._ledger = Ledger()

    @abstractmethod
    def result(self, state: State, zero_division: float) -> R_co: ...

    def update(self, /, *batch: Any, **columns: Any) -> Self:
        """Add a batch, in any of these forms::

            update(y_true, y_pred_or_score)
            update(y_true, y_pred_or_score, sample_weight=weights)
            update(y_true=y_true, y_pred=labels, y_score=scores)
            update((y_true, y_pred_or_score))
            update({"y_true": y_true, "y_score": y_score})
            update(frame)

        Args:
            *batch: The columns that `positional` names, and then the weights if there are any.
                Or it is one tuple of those, or one mapping or data frame of named columns.
            **columns: Columns by name. Rows whose `sample_weight` is 0 are dropped. `by` is for
                `Grouped`, `step` for `Window` and `unit` for `Jackknife`.

        Returns:
            This accumulator.

        Raises:
            ValueError: The batch is refused, and nothing has changed. If one value is to blame,
                this is a `BadValueError`. On a GPU, a later update or read raises that one.
        """
        if "torch._dynamo" in sys.modules:
            compiler = sys.modules["torch"].compiler
            if compiler.is_dynamo_compiling():
                compiler.disable(Operations.update)(self, *batch, **columns)
                return self
        # A small batch that can be had as plain arrays may pass the screen, and be checked later.
        arrays = batch if len(batch) == 2 and not columns else _by_position(batch, columns)
        if arrays and not type(arrays[0]) is type(arrays[1]) is np.ndarray:
            shared = device.as_host_arrays(arrays)
            batch = shared if shared and arrays is batch else batch  # so they are converted once
            arrays = as_plain_arrays(arrays) if shared is None else shared
        if arrays and self._ledger.add_screened(self, arrays):
            return self
        self._ledger.add(self, columns_of(self, batch, columns))
        return self

    def merge(self, other: Self) -> Self:
        """Add all the rows that another accumulator has counted.

        To leave both as they are, use `a + b` or `sum(shards)`.

        Args:
            other: An accumulator of the same kind and settings. It does not change.

        Returns:
            This accumulator.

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

    def compute(self, zero_division: float = 0.0, *, names: "Names | None" = None) -> R_co:
        """Read the metrics of the rows so far. This is allowed at any time, even with no rows.

        Args:
            zero_division: What an undefined value counts as in averages: 0, 1, or NaN to skip it.
            names: Names that take the place of the labels throughout the result: a mapping by
                label, such as `id2label`, or a sequence with the names of 0, 1, and so on. A label
                that a mapping lacks stays as it is. Labels that share a name are told apart, as
                in "crane_134" and "crane_517".

        Returns:
            A frozen result, which later updates do not change.

        Raises:
            ValueError: `zero_division` is invalid, a sequence lacks a label's name, or a name is
                that of an unnamed label.

        Warns:
            CrowdedScoresWarning: A ranking metric is known only within wide bounds.
        """
        if zero_division not in (0, 1) and zero_division == zero_division:
            raise ValueError(f"zero_division must be 0, 1 or nan, got {zero_division!r}")
        result: R_co = self._ledger.result(self, float(zero_division))
        if names is not None:
            from streammetrics.results.labelling import named  # it imports every kind of result

            result = named(result, names)
        if not self._ledger.has_warned and result.crowded:
            self._ledger.has_warned = True
            warnings.warn(str(result.remedy()), CrowdedScoresWarning, stacklevel=2)
        return result

    def state(self) -> State:
        """Return all that has been counted, as `result` reads it. Later updates leave it alone."""
        return self._ledger.state(self)

    def reset(self) -> Self:
        """Forget every row, keep the settings, and return this accumulator."""
        return self.replace_state(None)

    def empty(self) -> Self:
        """Return a new accumulator with the same settings and no rows."""
        fresh = super().empty()
        fresh._ledger = Ledger()
        return fresh

    def copy(self) -> Self:
        """Return a new accumulator with the same settings and rows."""
        return self.empty().replace_state(self.state())

    def to_bytes(self) -> bytes:
        """Return the settings and state, for `from_bytes`. The same rows give the same bytes."""
        return state_format.encode({"accumulator": self._description(), "state": self.state()})

    def save(self, path: FilePath) -> None:
        """Write the settings and state to a file, which `load` opens.

        Args:
            path: The file. If it exists, it is replaced atomically.

        Raises:
            OSError: The file cannot be written.
        """
        write_atomically(path, self.to_bytes())

    def state_dict(self) -> dict[str, str]:
        """Return the settings and state as a dict of strings, for a framework's checkpoint."""
        return {_STATE_KEY: base64.b64encode(self.to_bytes()).decode("ascii")}

    def load_state_dict(self, state_dict: Mapping[str, Any]) -> Self:
        """Replace the state with a saved one.

        Args:
            state_dict: What `state_dict()` gave for an accumulator with the same settings.

        Returns:
            This accumulator.

        Raises:
            ValueError: The dict is damaged or is something else, or the settings differ.
        """
        if not isinstance(state_dict, Mapping) or not isinstance(state_dict.get(_STATE_KEY), str):
            raise ValueError(f"expected the dict from state_dict(), with the key {_STATE_KEY!r}")
        other = from_bytes(base64.b64decode(state_dict[_STATE_KEY]))
        if self._in_common(other) is self and other._in_common(self) is other:
            return self.replace_state(other.state())
        vars(self).update(vars(self.empty().merge(other)))
        return self

    def replace_state(self, state: State | None) -> Self:
        """Internal: hold a state that these settings could have counted, or no rows for None."""
        self._ledger.replace(self, state)
        return self

    def _attributes(self) -> dict[str, Any]:
        return {name: value for name, value in vars(self).items() if name != "_ledger"}

    def __add__(self, other: Self) -> Self:
        """Return a new accumulator with the rows of both."""
        return self.copy().merge(other) if isinstance(other, Operations) else NotImplemented

    def __radd__(self, other: int) -> Self:
        """Return a copy for `0 + self`, which lets `sum(shards)` work."""
        return self.copy() if type(other) is int and other == 0 else NotImplemented  # for sum()

    def __eq__(self, other: object) -> bool:
        """Return whether the settings and the state are the same."""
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
        self.replace_state(state)

    def __repr__(self) -> str:
        return f"<{self._call()}: {self._ledger.state(self, reports=False).n:,} rows>"


def from_bytes(data: bytes) -> Any:
    blank, state = saving.decode(data)
    return blank.replace_state(state)


def _by_position(batch: tuple[Any, ...], columns: dict[str, Any]) -> tuple[Any, ...]:
    """Truth, predictions and any weights; or nothing, if the call might mean more than those."""
    if columns:
        has_weights = len(batch) == 2 and columns.keys() == {"sample_weight"}
        weights = columns.get("sample_weight")
        return () if not has_weights else batch if weights is None else (*batch, weights)
    whole = batch[0] if len(batch) == 1 else batch
    if type(whole) is tuple:
        return whole if 2 <= len(whole) <= 3 else ()
    if type(whole) is not dict:
        return ()
    scores, weights = whole.get("y_score"), whole.get("sample_weight")
    if scores is None or whole.get("y_pred", scores) is not scores:
        return ()
    pair = whole.get("y_true"), scores
    return pair if weights is None else (*pair, weights)
