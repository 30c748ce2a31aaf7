"""What every result can do: stay frozen, print, and turn into plain values."""

import math
from abc import ABC, abstractmethod
from collections.abc import Callable, Collection, Iterable, Sequence
from functools import partial
from typing import TYPE_CHECKING, Any, Generic, NamedTuple, Self, TypeVar

import numpy as np

from streammetrics.inputs.arrays import Array
from streammetrics.inputs.errors import shorten
from streammetrics.inputs.labels.columns import Label, as_label
from streammetrics.results import text
from streammetrics.results.caching import cached_property
from streammetrics.results.crowding import Remedy
from streammetrics.results.metrics.names import dotted_paths, label_keys, split_label_key
from streammetrics.results.records import UNDEFINED, LongTable, Member, Reading, Record

if TYPE_CHECKING:
    from streammetrics.results.intervals import Weighting
    from streammetrics.results.metrics.lookup import Metric
    from streammetrics.results.uncertainty.estimate import Interval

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


class Reader(NamedTuple):
    """Reads one metric from any result of one kind."""

    quantity: str  # the metric without its member, group or class, such as "recall"
    read: Callable[[Any], Reading]
    # In containers: the steps to the result that has the metric, and its name and reader there.
    steps: tuple[Callable[[Any], Any], ...] = ()
    name: str | None = None
    innermost: Callable[[Any], Reading] | None = None

    def through(self, step: Callable[[Any], Any], name: str) -> "Reader":
        """A reader for a container. `step` takes out the result whose metric is called `name`."""
        return Reader(
            self.quantity,
            lambda result: self.read(step(result)),
            (step, *self.steps),
            self.name or name,
            self.innermost or self.read,
        )


class Result(Frozen, ABC):
    """The base of all results: frozen metrics, which later updates do not change.

    Print a result, read its attributes, or take `scalars()` for a logger, `to_dict()` for JSON and
    `to_frame()` for a table. For a result of your own, use `Metrics`, or subclass this and write
    `scalars()`. Results are frozen, so a subclass passes its attributes to `super().__init__`, or
    is a frozen dataclass with a field `n`.

    Args:
        n: The number of rows.
        **attributes: The other attributes, by name.

    Attributes:
        n: How many rows were counted, whatever their weights.

    Examples:
        >>> import streammetrics as sm
        >>> class SquaredError(sm.Result):
        ...     def scalars(self):
        ...         return {"rmse": (self.total / self.n) ** 0.5}
        >>> SquaredError(4, total=1.0).to_dict()
        {'n': 4, 'rmse': 0.5}
    """

    n: int
    # Why its rows are not independent, if that is known. Its classes and points inherit this.
    _dependence: "Weighting | None" = None

    def __init__(self, n: int, **attributes: Any) -> None:
        self._set(n=int(n), **attributes)

    def __setattr__(self, name: str, value: Any) -> None:
        hint = "" if "n" in vars(self) else "; pass it as super().__init__(n, name=value)"
        raise AttributeError(f"{type(self).__name__} is frozen; cannot set {name}{hint}")

    @abstractmethod
    def scalars(self) -> dict[str, float]:
        """Return the main metrics as Python floats under unique ASCII keys, for loggers."""

    @property
    def crowded(self) -> tuple[float, ...]:
        """A score in each bin that holds so many as to leave a metric in doubt; mostly empty."""
        return ()

    def remedy(self) -> Remedy:
        """Return the `focus` and `max_bins` with which to count again, if `crowded` has scores."""
        return Remedy(self.crowded)

    def bounds(self) -> dict[str, tuple[float, float]]:
        """Return `(low, high)` for each key of `scalars()` that crowded bins leave in doubt."""
        return {}

    def headline(self) -> dict[str, float]:
        """Return the few scalars that stand for this result in a table of groups."""
        others = {"n", *_bound_keys(self.bounds())}
        return {name: value for name, value in self.scalars().items() if name not in others}

    def interval(
        self, metric: "Metric", level: float = 0.95, *, weights: str | None = None
    ) -> "Interval":
        """A confidence interval for a metric's value in the population that the rows came from.

        A confusion, binary ROC or top-k result resamples its counts with a fixed seed, which is
        right if rows are independent. With a `Jackknife`, any result resamples whole units.

        Args:
            metric: A key of `scalars()`, a dotted path into `to_dict()`, or a function of a result.
            level: How often the interval should hold the true value.
            weights: "counts", if there is no Jackknife and each weight is a number of rows.

        Returns:
            An `Interval`, which is `(low, high)`. If the data gives none, it has NaN and `reason`.

        Raises:
            NoIntervalError: These rows, or this kind of result, need a Jackknife.
        """
        from streammetrics.results.uncertainty.estimating import interval_of  # it needs every kind

        return interval_of(self, metric, level, weights)

    def without(self, *labels: Label | Iterable[Label]) -> Self:
        """Leave some classes, such as a background, out of the averages.

        Their rows still count, as in scikit-learn's `labels=`: a background row that is taken for
        another class stays a false positive of that class. The accumulators' `ignore` drops it.
        In a container, every member and group leaves out those of the classes that it has.

        Args:
            *labels: The classes, one by one or in a list.

        Returns:
            A new result of the same kind.

        Raises:
            KeyError: No part of the result has such a class.
            TypeError: It is of a kind that has no classes.

        Examples:
            >>> import streammetrics as sm
            >>> tags = sm.ConfusionAccumulator().update(["O", "O", "PER"], ["O", "PER", "PER"])
            >>> tags.compute().without("O").macro.precision
            0.5
        """
        from streammetrics.results.labelling import without  # it needs every container

        return without(self, labels)

    @cached_property
    def _memo(self) -> dict[Any, Any]:
        """A cache of the resamples and estimates behind intervals. Pickles leave it out."""
        return {}

    def __getstate__(self) -> dict[str, Any]:
        return {name: value for name, value in vars(self).items() if name != "_memo"}

    def _weighting(self) -> "Weighting | None":
        """What the rows' weights were; None for a kind that cannot resample its rows."""
        return self._dependence

    def _has_intervals(self) -> bool:
        """Whether its records come with intervals."""
        return False

    def to_dict(self) -> dict[str, Any]:
        """Return the metrics as JSON-ready values by attribute name, with None for NaN and inf."""
        ready: dict[str, Any] = _json_ready(self._fields())
        return ready

    def records(self) -> list[dict[str, Any]]:
        """Return a dict for each number: its groups' keys, member, metric, label, value and range.

        The range is under "low" and "high". It is a 95% interval in a `Jackknife`, the bounds if
        bins are crowded, and otherwise NaN.
        """
        return self._long_table().rows()

    def to_frame(self) -> Any:
        """Return `records()` as a pandas DataFrame. It raises ImportError without pandas."""
        return self._long_table().frame()

    def headline_records(self) -> list[Record]:
        """Internal: the headline with its members and bounds, from which tables are made."""
        return _as_records(self.headline(), self.bounds())

    def _fields(self) -> dict[str, Any]:
        return {"n": self.n} | {key: value for key, value in self.scalars().items() if key != "n"}

    def _records(self) -> list[Record]:
        """The numbers over all rows."""
        return _as_records({"n": self.n} | self.scalars(), self.bounds())

    def _long_table(self) -> LongTable:
        """The numbers over all rows, and those of each group."""
        return LongTable.of(self._records())

    def _groupings(self) -> list[tuple[Member, Any]]:
        """The outermost grouped results in this one, and where they are."""
        return []

    def _reader(self, name: str) -> Reader | None:
        """How to read a key of `scalars()` or a path into `to_dict()`, if this result has it."""
        if name in self.headline():  # cheaper than all the scalars
            return Reader(name, lambda result: _reading(result.headline(), result.bounds(), name))
        if found := self._scalar_reader(name):
            return found
        # _fields() still has its infinities, and a subclass may add to to_dict().
        for tree in ("_fields", "to_dict"):
            if name in dotted_paths(getattr(self, tree)(), name):
                quantity = next((s for s in name.split(".")[::-1] if not s.isdecimal()), name)
                return Reader(quantity, partial(_read_path, tree, name))
        return None

    def _scalar_reader(self, name: str) -> Reader | None:
        if name == "n":
            return Reader(name, lambda result: Reading(float(result.n)))
        if name not in self.scalars():
            return None
        return Reader(name, lambda result: _reading(result.scalars(), result.bounds(), name))

    def _shown_headline(self) -> list[list[str]]:
        return [[text.printable(r.name), r.reading.shown()] for r in self.headline_records()]

    def __str__(self) -> str:
        return text.grid([["rows", f"{self.n:,}"], *self._shown_headline()])

    def __repr__(self) -> str:
        values = "".join(f", {name}={value}" for name, value in self._shown_headline())
        return f"{type(self).__name__}(n={self.n}{values})"

    def _repr_html_(self) -> str:
        from html import escape  # only notebooks need it

        return f"<pre>{escape(str(self))}</pre>"

    def _repr_pretty_(self, printer: Any, cycle: bool) -> None:
        printer.text(str(self))


class PerLabel(Result, Generic[T]):
    """A result with a part for each label, as `result[label]`.

    Attributes:
        labels: The labels, in order.
    """

    labels: tuple[Label, ...]
    _label_metrics: tuple[str, ...]  # the attributes of each part that scalars() lists
    # Names and `without` make a copy with other values for `labels` and these three. So whatever
    # depends on them must be in a cached property, which the copy works out anew.
    _ignore: Sequence[Label] = ()  # the labels that averages leave out
    _counted_labels: tuple[
        Label, ...
    ] = ()  # the labels as they were counted, if names took their place
    _names: Collection[str] = ()  # all that were given, also for classes that have not occurred

    @abstractmethod
    def _part(self, index: int) -> T: ...

    @cached_property
    def _indices(self) -> dict[Label, int]:
        return dict(zip(self.labels, range(len(self.labels)), strict=True))

    def __getitem__(self, label: Label) -> T:
        """Return the metrics of one label, or raise a KeyError that lists the known ones."""
        if label not in self:
            raise UnknownKeyError(label, "label", self.labels)
        return self._part(self._indices[label])

    def __contains__(self, label: Any) -> bool:
        return as_label(label) in self._indices

    def __iter__(self) -> Any:
        return iter(self.labels)

    def _unaveraged_note(self) -> str:
        """A clause that names the classes which the averages leave out, or nothing."""
        left_out = [text.printable(x) for x in dict.fromkeys(self._ignore) if x in self]
        return f"; averages leave out {shorten(', '.join(left_out))}" if left_out else ""

    def _label_scalars(self) -> list[tuple[str, float]]:
        listed = self.labels if len(self.labels) <= MOST_LISTED else ()
        parts = [(label, self._part(index)) for index, label in enumerate(listed)]
        names = self._label_metrics
        return [(f"{name}_{label}", getattr(part, name)) for label, part in parts for name in names]

    def _label_reading(self, label: Label, metric: str) -> Reading:
        if label not in self:
            return UNDEFINED
        part = self[label]
        bounds = getattr(part, f"{metric}_bounds") if self.crowded else ()
        return Reading(getattr(part, metric), *bounds)

    def _recorded_indices(self) -> Iterable[int]:
        """The classes that may have a defined metric."""
        return range(len(self.labels))

    def _records(self) -> list[Record]:
        listed = self.labels if len(self.labels) <= MOST_LISTED else ()
        keys = [key for metric in self._label_metrics for key in label_keys(metric, listed)]
        of_labels = {*keys, *_bound_keys(keys)}
        records = [record for record in super()._records() if record.metric not in of_labels]
        for label in map(self.labels.__getitem__, self._recorded_indices()):
            own = [Record((), m, label, self._label_reading(label, m)) for m in self._label_metrics]
            if not all(math.isnan(record.reading.value) for record in own):
                records += own
        return records

    def _reader(self, name: str) -> Reader | None:
        # By the class and not by its key, which can depend on the other classes of a result.
        found = split_label_key(name, self._label_metrics, self.labels)
        if found is None:
            return super()._reader(name)
        metric, label = found[0], self.labels[found[1]]
        return Reader(metric, lambda result: result._label_reading(label, metric))


class UnknownKeyError(KeyError, ValueError):
    """A result was asked for a label, group, member or k that it does not have."""

    def __init__(self, key: Any, noun: str, known: Iterable[Any]) -> None:
        super().__init__(key, noun, tuple(known))
        self.noun = noun

    def __str__(self) -> str:
        key, noun, known = self.args
        return f"there is no {noun} {key!r}; this result has {shorten(repr(list(known)))}"


def _reading(
    values: dict[str, float], bounds: dict[str, tuple[float, float]], name: str
) -> Reading:
    return Reading(float(values.get(name, math.nan)), *bounds.get(name, ()))


def _read_path(tree: str, path: str, result: Result) -> Reading:
    fields = getattr(result, tree)()
    paths = [path, f"{path}_bounds.0", f"{path}_bounds.1"] if result.crowded else [path]
    return Reading(*(dotted_paths(fields, each).get(each, math.nan) for each in paths))


def _bound_keys(keys: Iterable[str]) -> set[str]:
    return {f"{key}_{end}" for key in keys for end in ("low", "high")}


def _as_records(values: dict[str, float], bounds: dict[str, tuple[float, float]]) -> list[Record]:
    ends = _bound_keys(bounds)
    names = [name for name in values if name not in ends]
    return [Record((), name, None, _reading(values, bounds, name)) for name in names]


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
