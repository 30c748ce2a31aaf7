"""What every result can do: stay frozen, print, and turn into plain values."""

import math
import re
from abc import ABC, abstractmethod
from collections.abc import Iterable, Sequence
from functools import cached_property
from typing import Any, Generic, TypeVar

import numpy as np

from streammetrics.inputs.arrays import Array
from streammetrics.inputs.errors import shorten
from streammetrics.inputs.labels import Label, as_label
from streammetrics.results import text

T = TypeVar("T")

# Past this many classes or groups, scalars() has only the averages and a printout only the first.
MOST_LISTED = 100


class Frozen:
    """Refuses assignment. A subclass sets its fields with `_set`, and caches the rest."""

    def _set(self, **fields: Any) -> None:
        vars(self).update(fields)

    def __setattr__(self, name: str, value: Any) -> None:
        raise AttributeError(f"{type(self).__name__} is frozen; cannot set {name}")

    def __delattr__(self, name: str) -> None:
        raise AttributeError(f"{type(self).__name__} is frozen; cannot delete {name}")


class Result(Frozen, ABC):
    """The metrics of `n` rows. Later updates of the accumulator do not change it."""

    n: int

    @abstractmethod
    def scalars(self) -> dict[str, float]:
        """The main metrics as Python floats under unique ASCII keys, for loggers."""

    def to_dict(self) -> dict[str, Any]:
        """The metrics as JSON-ready values keyed by attribute name, with None for NaN and inf."""
        ready: dict[str, Any] = _json_ready(self._fields())
        return ready

    def headline(self) -> dict[str, float]:
        """The few metrics that stand for this result in a table of groups."""
        return {name: value for name, value in self.scalars().items() if name != "n"}

    @abstractmethod
    def _fields(self) -> dict[str, Any]: ...

    def __str__(self) -> str:
        lines = [[name, text.metric(value)] for name, value in self.headline().items()]
        return text.grid([["rows", f"{self.n:,}"], *lines])

    def __repr__(self) -> str:
        values = "".join(f", {name}={value:.4f}" for name, value in self.headline().items())
        return f"{type(self).__name__}(n={self.n}{values})"

    def _repr_html_(self) -> str:
        from html import escape  # only notebooks need it

        return f"<pre>{escape(str(self))}</pre>"

    def _repr_pretty_(self, printer: Any, cycle: bool) -> None:
        printer.text(str(self))


class PerLabel(Result, Generic[T]):
    """A result with a part for each label: `result[label]`."""

    labels: tuple[Label, ...]

    @abstractmethod
    def _part(self, index: int) -> T: ...

    @cached_property
    def _indices(self) -> dict[Label, int]:
        return dict(zip(self.labels, range(len(self.labels)), strict=True))

    def __getitem__(self, label: Label) -> T:
        if label not in self:
            raise UnknownKeyError(label, "label", self.labels)
        return self._part(self._indices[label])

    def __contains__(self, label: Any) -> bool:
        return as_label(label) in self._indices

    def __iter__(self) -> Any:
        return iter(self.labels)

    def _label_scalars(self, names: Sequence[str]) -> list[tuple[str, float]]:
        listed = self.labels if len(self.labels) <= MOST_LISTED else ()
        parts = [(label, self._part(index)) for index, label in enumerate(listed)]
        return [(f"{name}_{label}", getattr(part, name)) for label, part in parts for name in names]


class UnknownKeyError(KeyError, ValueError):
    """A result was asked for a label, group, member or k that it does not have."""

    def __init__(self, key: Any, noun: str, known: Iterable[Any]) -> None:
        super().__init__(key, noun, tuple(known))

    def __str__(self) -> str:
        key, noun, known = self.args
        return f"there is no {noun} {key!r}; this result has {shorten(repr(list(known)))}"


def logger_keys(items: Iterable[tuple[str, float]]) -> dict[str, float]:
    """Keys that every logger keeps whole: 猫 becomes u732b, and a repeated key gets a number."""
    scalars: dict[str, float] = {}
    for name, value in items:
        key = stem = re.sub(r"[^A-Za-z0-9_.-]", _escape, name)
        repeats = 1
        while key in scalars:
            repeats += 1
            key = f"{stem}.{repeats}"
        scalars[key] = float(value)
    return scalars


def _escape(match: re.Match[str]) -> str:
    return "_" if match[0] == " " else f"u{ord(match[0]):04x}"


def _json_ready(value: Any) -> Any:
    if isinstance(value, np.ndarray) and value.dtype.kind == "i":
        return value.tolist()
    if isinstance(value, np.ndarray | np.generic):
        value = value.tolist()
    if isinstance(value, dict):
        return {key: _json_ready(item) for key, item in value.items()}
    if isinstance(value, list | tuple):
        return [_json_ready(item) for item in value]
    return None if isinstance(value, float) and not math.isfinite(value) else value


def read_only(array: Array) -> Array:
    array.flags.writeable = False
    return array


def ratio(numerator: Any, denominator: Any) -> Any:
    """Division in which 0/0 is NaN and x/0 is infinite, without a warning."""
    with np.errstate(all="ignore"):
        return np.divide(numerator, denominator)


def fraction(name: str, value: Any, *, ends: bool = True) -> float:
    """An argument that must lie between 0 and 1, with or without the ends."""
    if not isinstance(value, float | int | np.number) or not (
        0 <= value <= 1 if ends else 0 < value < 1
    ):
        raise ValueError(f"{name} must be between 0 and 1, got {value!r}")
    return float(value)
