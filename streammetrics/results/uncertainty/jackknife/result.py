"""The result of a Jackknife."""

from collections.abc import Iterable, Iterator
from functools import partial
from operator import attrgetter, itemgetter
from typing import Any, Generic, Self, TypeVar

from streammetrics.results import text
from streammetrics.results.base import MOST_LISTED, Reader, Result
from streammetrics.results.caching import cached_property
from streammetrics.results.containers import GroupedResult
from streammetrics.results.crowding import Remedy
from streammetrics.results.intervals import Weighting
from streammetrics.results.metrics import facts
from streammetrics.results.metrics.lookup import Metric
from streammetrics.results.metrics.names import label_keys
from streammetrics.results.records import LongTable, Member, Reading, Record
from streammetrics.results.roc import ClassROCResult
from streammetrics.results.uncertainty.estimate import Interval, digits_for
from streammetrics.results.uncertainty.jackknife.replicates import Replicates
from streammetrics.results.uncertainty.samples import named_label
from streammetrics.results.uncertainty.views import is_container, without_jackknife

R = TypeVar("R", bound=Result)


class JackknifeResult(Result, Generic[R]):
    """The result of a `Jackknife`: the template's result, with an `interval` for each metric.

    Metrics have the template's names, and its attributes can be read here too. If the template is
    a container, `result[key]` is the JackknifeResult of that member or group, and likewise
    for a class of a multiclass or multilabel ROC.

    Attributes:
        overall: The template's plain result, which gives no intervals itself.

    Examples:
        >>> import streammetrics as sm
        >>> rows = sm.Jackknife(sm.MeanAccumulator()).update([2, 4, 6, 8], unit=[1, 2, 3, 4])
        >>> print(rows.compute().interval("mean"))
        5.0000 (95% interval 0.8914 to 9.1086)
    """

    overall: R
    _replicates: Replicates | None
    _inside: Result | None

    def __init__(
        self, overall: R, replicates: Replicates | None, inside: Result | None = None
    ) -> None:
        """Internal: results come from `compute`."""
        overall._set(_dependence=Weighting.IN_UNITS)
        self._set(n=overall.n, overall=overall, _replicates=replicates, _inside=inside)

    @classmethod
    def around(cls, inside: Any) -> Self:
        """Internal: from the result of containers whose innermost members are each a Jackknife."""
        result: Self = (
            cls(without_jackknife(inside), None, inside) if is_container(inside) else inside
        )
        return result

    @property
    def inside(self) -> Any:
        """The template's CollectionResult or GroupedResult, with a JackknifeResult for each part.

        For any other template, it is this result.
        """
        return self if self._inside is None else self._inside

    def __getattr__(self, name: str) -> Any:
        if name.startswith("_") or "overall" not in vars(self):
            raise AttributeError(f"JackknifeResult has no attribute {name!r}")
        found = getattr(self._parts, name)
        if name in ("auc_interval", "accuracy_interval"):  # those take rows to be independent
            return lambda confidence=0.95: self.interval(name.removesuffix("_interval"), confidence)
        return found

    @property
    def _parts(self) -> Any:
        return self.overall if self._inside is None else self._inside

    def __getitem__(self, key: Any) -> Any:
        part = self._parts[key]
        if self._replicates is None or not self._has_curves():
            return part
        return JackknifeResult(part, self._replicates.of_class(self._parts._indices[key]))

    def _has_curves(self) -> bool:
        """Whether it has a histogram for each class."""
        parts = {} if self._replicates is None else self._replicates.buckets.inner.parts
        return type(self.overall) is ClassROCResult and "scores" in parts and self.n > 0

    def __len__(self) -> int:
        return len(self._parts)

    def __bool__(self) -> bool:
        return True

    def __iter__(self) -> Iterator[Any]:
        keys: Iterator[Any] = iter(self._parts)
        return keys

    def __contains__(self, key: Any) -> bool:
        return key in self._parts

    def intervals(
        self,
        metric: Metric,
        level: float = 0.95,
        *,
        weights: str | None = None,
        keys: Iterable[Any] | None = None,
    ) -> dict[Any, Interval]:
        """Return the interval of each group, by key, if the template is a `Grouped`.

        Args:
            metric: A metric's name, or a function of a result.
            level: How often each interval, taken on its own, should hold the true value.
            weights: It has no effect here, as a Jackknife takes any weights.
            keys: The groups to read. By default they all are.

        Raises:
            TypeError: The template has no groups.
        """
        if not isinstance(self._inside, GroupedResult):
            raise TypeError("intervals() is for groups; this template has none, so use interval()")
        return self._inside.intervals(metric, level, weights=weights, keys=keys)

    @property
    def crowded(self) -> tuple[float, ...]:
        return self.overall.crowded

    def remedy(self) -> Remedy:
        return self.overall.remedy()

    def bounds(self) -> dict[str, tuple[float, float]]:
        return self.overall.bounds()

    def scalars(self) -> dict[str, float]:
        """Return the template's scalars, so that a Jackknife does not change what is logged."""
        return self.overall.scalars()

    def headline(self) -> dict[str, float]:
        return self.overall.headline()

    def headline_records(self) -> list[Record]:
        if self._inside is not None:
            return self._inside.headline_records()
        records = self.overall.headline_records()
        return [r._replace(reading=_WithInterval.of(self, r)) for r in records]

    def to_dict(self) -> dict[str, Any]:
        """Return the template's dict, with its headline's 95% intervals under "intervals"."""
        if self._inside is not None:
            return self._inside.to_dict()
        intervals = {name: interval.to_dict() for name, interval in self._headline.items()}
        return self.overall.to_dict() | {"intervals": intervals}

    @cached_property
    def _headline(self) -> dict[str, Interval]:
        return {name: self.interval(name) for name in self.overall.headline()}

    def _has_intervals(self) -> bool:
        return True

    def _records(self) -> list[Record]:
        if self._inside is not None:
            return self._inside._records()
        records = self.overall._records()
        many = len({record.label for record in records}) > MOST_LISTED + 1
        return [r if r.label is not None and many else self._with_ends(r) for r in records]

    def _with_ends(self, record: Record) -> Record:
        if facts.is_total(record.metric) and record.metric != "sum":
            return record
        name = record.metric
        if record.label is not None:
            name = _label_key(self.overall, record)
        interval = self.interval(name)
        return (
            record
            if interval.reason
            else record._replace(reading=Reading(interval.value, *interval))
        )

    def _long_table(self) -> LongTable:
        return super()._long_table() if self._inside is None else self._inside._long_table()

    def _groupings(self) -> list[tuple[Member, Any]]:
        return [] if self._inside is None else self._inside._groupings()

    def _reader(self, name: str) -> Reader | None:
        if self._inside is not None:
            found = self._inside._reader(name)
            return found.through(attrgetter("inside"), name) if found else None
        if not (found := self.overall._reader(name)):
            return super()._reader(name) if name.startswith("intervals.") else None
        read, metric = partial(_read_overall, found), found.quantity
        index = named_label(name, metric, self.labels) if self._has_curves() else None
        own: Reader | None = None if index is None else self[self.labels[index]]._reader(metric)
        if own is not None:
            # One class's replicates take a small share of the time of them all.
            return own.through(itemgetter(self.labels[index]), metric)._replace(read=read)
        return Reader(metric, read)

    def __str__(self) -> str:
        if self._replicates is None:
            return str(self._inside)
        buckets = self._replicates.buckets
        lines = [[text.printable(name), str(interval)] for name, interval in self._headline.items()]
        units = f"units in {len(buckets.parents):,} of {buckets.count:,} buckets"
        return f"{self.overall}\n\nJackknife over {units}:\n{text.grid(lines, text_columns=2)}"


def _label_key(result: Any, record: Record) -> str:
    place: int = result.labels.index(record.label)
    return label_keys(record.metric, result.labels)[place]


def _read_overall(reader: Reader, result: Result) -> Reading:
    return reader.read(result.overall if isinstance(result, JackknifeResult) else result)


class _WithInterval(Reading):
    """A reading that is printed with its interval, which is not worked out until then."""

    interval: "partial[Interval]"

    @classmethod
    def of(cls, result: Result, record: Record) -> Reading:
        reading = cls(*record.reading)
        reading.interval = partial(result.interval, record.metric)
        return reading

    def shown(self, digits: int = 4, undefined: str = "nan") -> str:
        interval, alone = self.interval(), super().shown(digits, undefined)
        if interval.reason:
            return alone
        digits = max(digits, digits_for(interval.high - interval.low))
        return f"{super().shown(digits)} ({text.span(*interval, digits)})"
