"""The contract that every accumulator keeps, written once."""

import base64
import threading
from abc import ABC, abstractmethod
from collections.abc import Callable, Mapping
from typing import Any, ClassVar, Generic, Self, TypeVar

import numpy as np

from streammetrics import state_format
from streammetrics.accumulators.counts import Counts, Interrupted
from streammetrics.files import FilePath, write_atomically
from streammetrics.inputs.arrays import Array, from_tensor, is_tensor
from streammetrics.inputs.batch import Batch, missing_argument
from streammetrics.inputs.errors import Undo, shorten, take_back
from streammetrics.results.base import Result

R_co = TypeVar("R_co", bound=Result, covariant=True)

_KINDS: dict[str, type["Accumulator[Any]"]] = {}
_STATE_KEY = "streammetrics"
_FORGET_AFTER = 200_000


class Accumulator(ABC, Generic[R_co]):
    """Metrics that build up over batches and shards, to a state that depends on the rows alone.

    A subclass says how to check a batch (`_prepare`), what to count it in (`_new_counts`), and
    how to read a state (`_result`). Checking may raise and counting cannot, so an update is all
    or nothing.
    """

    _counts: Counts[Any]
    kind: ClassVar[str]  # its name in saved state
    _keys: frozenset[str] = frozenset()  # which of "by" and "step" it reads
    _depth = 0  # containers nested in it
    _takes_plain = False  # whether `_plain_pair` is worth a try

    def __init_subclass__(cls) -> None:
        super().__init_subclass__()
        if "kind" in vars(cls):
            _KINDS[cls.kind] = cls

    def __init__(self, /, **settings: Any) -> None:
        self._settings = settings
        self._lock = threading.Lock()
        self._clear()

    def update(
        self,
        batch: Any = None,
        y_pred_or_score: Any = ...,
        sample_weight: Any = None,
        *,
        y_true: Any = None,
        y_pred: Any = None,
        y_score: Any = None,
        by: Any = None,
        step: Any = None,
    ) -> Self:
        """Add a batch. A refused batch raises ValueError and changes nothing.

        Call it as `update(y_true, y_pred_or_score, sample_weight=None)`, or with one batch: a
        tuple of the same, or a mapping or data frame with `y_true`, `y_pred` and/or `y_score`, and
        optionally `sample_weight`. `by` is for `Grouped` and `step` for `Window`.
        """
        if sample_weight is y_true is y_pred is y_score is by is step is None:
            if y_pred_or_score is ... and type(batch) is tuple and len(batch) == 2:
                batch, y_pred_or_score = batch
            if self._takes_plain and self._add_plain(batch, y_pred_or_score):
                return self
        if y_pred_or_score is None:
            raise missing_argument("y_pred or y_score")
        if y_pred_or_score is not ...:
            if y_pred is not None or y_score is not None:
                raise ValueError("the predictions are given twice: by position and by name")
            y_pred = y_score = y_pred_or_score
        if by is not None and "by" not in self._keys:
            raise ValueError("by= needs an accumulator wrapped in Grouped(...)")
        if step is not None and "step" not in self._keys:
            raise ValueError("step= needs an accumulator wrapped in Window(...)")
        columns = Batch(y_true, y_pred, y_score, sample_weight, by, step)
        if batch is None:
            if y_true is None or (y_pred is None and y_score is None):
                raise missing_argument("y_true" if y_true is None else "y_pred or y_score")
        elif y_true is not None:
            raise ValueError("y_true is given twice: by position and by name")
        elif y_pred is None and y_score is None:
            columns.unpack(batch)
        else:
            columns.y_true = batch
        with self._lock:
            try:
                rows = self._prepare(columns)
            except BaseException:
                take_back(columns.undo)
                raise
            if rows is not None:
                self._guarded(self._counts.add, rows)
                if columns.undo:
                    self._note_new_labels(rows.size)
        return self

    def merge(self, other: Self) -> Self:
        """Add all that `other` has seen, leaving it unchanged. Its settings must be the same."""
        self._require_same_settings(other)
        # Taking the two locks one after the other lets a.merge(b) run beside b.merge(a).
        return self._absorb(other._state())

    def compute(self, zero_division: float = 0.0) -> R_co:
        """The metrics so far. In averages an undefined value counts as `zero_division`.

        With `zero_division=nan`, averages skip undefined values.
        """
        if zero_division not in (0, 1) and zero_division == zero_division:
            raise ValueError(f"zero_division must be 0, 1 or nan, got {zero_division!r}")
        return self._result(self._state(), float(zero_division))

    def reset(self) -> Self:
        """Forget every row and keep the settings."""
        with self._lock:
            self._clear()
        return self

    def empty(self) -> Self:
        """A new accumulator with the same settings and no rows."""
        fresh = object.__new__(type(self))
        _KINDS[self.kind].__init__(fresh, **self._settings)
        return fresh

    def copy(self) -> Self:
        return self.empty()._absorb(self._state())

    @property
    def settings(self) -> dict[str, Any]:
        """The constructor's arguments, each in its one spelling."""
        return {
            name: value.empty() if isinstance(value, Accumulator) else value
            for name, value in self._settings.items()
        }

    @property
    def keys_needed(self) -> frozenset[str]:
        """Which of the `update` arguments "by" and "step" this accumulator needs."""
        return self._keys

    def to_bytes(self) -> bytes:
        """The settings and state. The same rows always give the same bytes."""
        return state_format.encode({"accumulator": self._describe(), "state": self._state()})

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
        other = decode(base64.b64decode(state_dict[_STATE_KEY]))
        self._require_same_settings(other)
        with self._lock:
            self._replace(other._state())
        return self

    def __add__(self, other: Self) -> Self:
        return self.copy().merge(other) if isinstance(other, Accumulator) else NotImplemented

    def __radd__(self, other: int) -> Self:
        return self.copy() if type(other) is int and other == 0 else NotImplemented  # for sum()

    def __eq__(self, other: object) -> bool:
        if not isinstance(other, Accumulator):
            return NotImplemented
        return self.to_bytes() == other.to_bytes()

    def __copy__(self) -> Self:
        return self.copy()

    def __getstate__(self) -> bytes:
        return self.to_bytes()

    def __setstate__(self, data: bytes) -> None:
        vars(self).update(vars(decode(data)))

    def __repr__(self) -> str:
        return f"<{self._call()}: {self._state().n:,} rows>"

    def _call(self) -> str:
        arguments = (
            f"{name}={value._call() if isinstance(value, Accumulator) else shorten(repr(value))}"
            for name, value in self._settings.items()
            if value is not None and value != ()
        )
        return f"{type(self).__name__}({', '.join(arguments)})"

    def _add_plain(self, truth: Any, values: Any) -> bool:
        """A shortcut for the commonest batch, whose cost is otherwise mostly call overhead."""
        if type(truth) is not np.ndarray or type(values) is not np.ndarray:
            if not (is_tensor(truth) and is_tensor(values) and values.ndim == 1):
                return False
            truth, values = from_tensor(truth), from_tensor(values)
        if not (truth.ndim == values.ndim == 1 and 0 < len(truth) == len(values)):
            return False
        with self._lock:
            pair = self._plain_pair(truth, values)
            if pair is None:
                return False
            self._guarded(self._counts.add_pair, pair)
        return True

    def _plain_pair(self, truth: Array, values: Array) -> Any:
        """Two flat arrays for `add_pair`, if `_prepare` would drop, refuse and learn nothing."""
        return None

    def _state(self) -> Any:
        with self._lock:
            return self._guarded(self._counts.state)

    def _absorb(self, state: Any) -> Self:
        if not state.n:
            return self
        with self._lock:
            undo: Undo = []
            try:
                self._admit(state, undo)
            except BaseException:
                take_back(undo)
                raise
            self._guarded(self._counts.merge, state)
            if undo:
                self._note_new_labels(state.n)
        return self

    def _guarded(self, count: Callable[..., Any], *arguments: Any) -> Any:
        """Counting refuses nothing, but Ctrl-C or a lack of memory can still stop it halfway."""
        try:
            return count(*arguments)
        except BaseException:
            self._counts = Interrupted()
            raise

    def _note_new_labels(self, at_most: int) -> None:
        """Checks remember labels and groups that have left a window; now and then, start afresh."""
        self._labels_learned += at_most
        if "step" in self._keys and self._labels_learned > _FORGET_AFTER:
            self._guarded(self._replace, self._guarded(self._counts.state))

    def _clear(self) -> None:
        self._reset_checks()
        self._counts = self._new_counts()
        self._labels_learned = 0

    def _replace(self, state: Any) -> None:
        self._clear()
        if state.n:
            self._admit(state, [])
            self._counts.merge(state)

    def _describe(self) -> dict[str, Any]:
        settings = [
            [name, value._describe() if isinstance(value, Accumulator) else value]
            for name, value in self._settings.items()
        ]
        return {"kind": self.kind, "settings": settings}

    def _require_same_settings(self, other: Any, where: str = "") -> None:
        if not isinstance(other, Accumulator) or other.kind != self.kind:
            place = f" at {where[:-1]}" if where else ""
            raise ValueError(
                f"cannot combine a {type(self).__name__} with a {type(other).__name__}{place}"
            )
        if self._settings.keys() != other._settings.keys():
            raise ValueError(
                f"cannot combine accumulators whose {where}members differ: "
                f"{list(self._settings)} and {list(other._settings)}"
            )
        for name, mine in self._settings.items():
            theirs = other._settings[name]
            if isinstance(mine, Accumulator):
                mine._require_same_settings(theirs, f"{where}{name}.")
            elif mine != theirs:
                raise ValueError(
                    f"cannot combine accumulators whose {where}{name} differs: "
                    f"{shorten(repr(mine))} and {shorten(repr(theirs))}"
                )

    @abstractmethod
    def _reset_checks(self) -> None:
        """Forget what checking batches has learned, such as which labels exist."""

    @abstractmethod
    def _new_counts(self) -> Counts[Any]:
        """Somewhere to count what `_prepare` returns. A container asks for one per key."""

    @abstractmethod
    def _prepare(self, batch: Batch) -> Any:
        """The batch's checked rows, or None if none count. What it learns goes in `batch.undo`."""

    @abstractmethod
    def _admit(self, state: Any, undo: Undo) -> None:
        """Check another accumulator's state, which has rows, as `_prepare` checks a batch."""

    @abstractmethod
    def _read_state(self, fields: dict[str, Any]) -> Any:
        """A state from its decoded fields, which are not to be trusted."""

    @abstractmethod
    def _result(self, state: Any, zero_division: float) -> R_co: ...


def decode(data: bytes) -> Accumulator[Any]:
    """The accumulator that `to_bytes` wrote."""
    if not isinstance(data, bytes | bytearray | memoryview):
        raise ValueError(f"expected the bytes from to_bytes(), got a {type(data).__name__}")
    document = state_format.decode(data)
    try:
        accumulator = _build(document["accumulator"])
        accumulator._replace(accumulator._read_state(document["state"]))
    except (ValueError, TypeError, LookupError, AttributeError, OverflowError, RecursionError) as e:
        problem = e if isinstance(e, ValueError) else "a field is missing or has the wrong type"
        raise ValueError(f"the saved state is damaged: {problem}") from e
    return accumulator


def _build(description: dict[str, Any]) -> Accumulator[Any]:
    if description["kind"] not in _KINDS:
        raise ValueError(
            f"its kind, {shorten(repr(description['kind']))}, is unknown; "
            "if a newer release wrote it, upgrade streammetrics"
        )
    settings = {
        name: _build(value) if isinstance(value, dict) else value
        for name, value in description["settings"]
    }
    return _KINDS[description["kind"]](**settings)
