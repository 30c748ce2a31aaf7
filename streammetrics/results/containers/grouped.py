"""The result of a Grouped."""

import warnings
from collections.abc import Callable, ItemsView, Iterable, Iterator, Mapping, Sequence, ValuesView
from itertools import islice
from operator import attrgetter, itemgetter
from typing import TYPE_CHECKING, Any, TypeVar

import numpy as np

from streammetrics.inputs import settings
from streammetrics.inputs.arrays import Array
from streammetrics.inputs.labels.columns import other_spelling
from streammetrics.results.base import MOST_LISTED, Reader, Result, UnknownKeyError
from streammetrics.results.caching import cached_property
from streammetrics.results.containers import group_records, prefixes, summaries
from streammetrics.results.containers.keys import GroupKeys, Key, key_parts, key_prefix
from streammetrics.results.containers.summaries import BoundedColumn
from streammetrics.results.containers.table import GroupTable
from streammetrics.results.crowding import Remedy
from streammetrics.results.metrics import facts, lookup
from streammetrics.results.metrics.lookup import Metric
from streammetrics.results.metrics.names import logger_key
from streammetrics.results.records import UNDEFINED, LongTable, Member, Reading, Record

if TYPE_CHECKING:
    from streammetrics.results.uncertainty.estimate import Interval

R = TypeVar("R", bound=Result)

_CROWDED_GROUPS_READ = 4


class GroupedResult(Result, Mapping[Any, R]):
    """The result of a `Grouped`: a mapping from each key to that group's result.

    Crossed keys are tuples, as in `result["f", 30]`. A group's result is made only when it is
    asked for, so with many groups `column`, `mean`, `gap` and `worst` are far faster than a loop.
    They take a metric as a key of `scalars()`, a dotted path into `to_dict()`, or a function of a
    result. An unknown name raises KeyError.

    Attributes:
        names: The name of each key column, or "by" if it has none.

    Examples:
        >>> import streammetrics as sm
        >>> by_site = sm.Grouped(sm.ConfusionAccumulator())
        >>> result = by_site.update([0, 1, 1, 0], [0, 1, 0, 0], by=["a", "a", "b", "b"]).compute()
        >>> list(result), result.column("accuracy").tolist()
        (['a', 'b'], [1.0, 0.5])
        >>> result.mean("accuracy"), result.gap("accuracy"), result.worst("accuracy")
        (0.75, 0.5, 'b')
    """

    names: tuple[str, ...]
    group_keys: GroupKeys
    result_at: Callable[[int], R]
    _overall: Callable[[], R]
    _fast_column: Callable[[str], Array | None]

    def __init__(
        self,
        n: int,
        names: tuple[str, ...],
        keys: tuple[Array, ...],
        result_at: Callable[[int], R],
        overall: Callable[[], R],
        fast_column: Callable[[str], Array | None],
    ) -> None:
        """Internal: results come from `compute`.

        `keys` are the key columns, with an entry for each group. `result_at` makes the result of
        the group at an index, and `overall` that of all rows. `fast_column` gives a metric for
        every group at once, or None if it has no such way. It knows "n", and "crowded" for each
        group's crowded bins (None if there can be none).
        """
        self._set(n=n, names=names, group_keys=GroupKeys(keys), result_at=result_at)
        self._set(_overall=overall, _fast_column=fast_column)

    @cached_property
    def overall(self) -> R:
        """The result of all the rows together."""
        return self._overall()

    def __getitem__(self, key: Any) -> R:
        """Return a group's result, or raise a KeyError that lists some of the keys."""
        index = self.group_keys.find(key)
        if index is None:
            # The message has room only for the first and last few.
            ends = np.r_[: min(len(self), 80), max(len(self) - 20, 80) : max(len(self), 80)]
            raise UnknownKeyError(key, "group", self.group_keys.take(ends))
        return self.result_at(index)

    def __contains__(self, key: object) -> bool:
        return self.group_keys.find(key) is not None

    def __iter__(self) -> Iterator[Any]:
        return iter(self.group_keys)

    def __len__(self) -> int:
        return len(self.group_keys)

    def values(self) -> ValuesView[R]:
        """Return a view of the groups' results, in the order of their keys."""
        return _Groups(self)

    def items(self) -> ItemsView[Any, R]:
        """Return a view of each key with its group's result."""
        return _KeyedGroups(self)

    def column(self, metric: Metric) -> Array:
        """Return a metric for each group, in the order of the keys, with NaN where undefined.

        Args:
            metric: A metric's name, or a function of a result, which is slower.
        """
        values = self._fast_column(metric) if isinstance(metric, str) else None
        if values is None:
            return self.read_groups([metric], range(len(self)))[0].value
        return np.array(values, np.float64)

    def intervals(
        self,
        metric: Metric,
        level: float = 0.95,
        *,
        weights: str | None = None,
        keys: Iterable[Any] | None = None,
    ) -> "dict[Any, Interval]":
        """Return each group's `interval`, by key. The groups are read one by one.

        Args:
            metric: A metric's name, or a function of a result. A group that lacks the metric's
                class has NaN.
            level: How often each interval, taken on its own, should hold the true value.
            weights: "counts", if there is no Jackknife and each weight is a number of rows.
            keys: The groups to read. By default they all are.

        Raises:
            NoIntervalError: These rows, or this kind of result, need a Jackknife.
        """
        from streammetrics.results.uncertainty.estimating import interval_of, reader_for

        parts = self.items() if keys is None else ((key, self[key]) for key in keys)
        reader = reader_for(metric, self.representatives()) if len(self) else None
        return {key: interval_of(part, metric, level, weights, reader) for key, part in parts}

    def mean(self, metric: Metric, weight: Metric | None = None) -> float:
        """Return a metric's mean over the groups in which it is defined, or NaN if there are none.

        Args:
            metric: A metric's name, or a function of a result.
            weight: The metric by which each group counts, such as "n". By default all are equal.
        """
        weights = np.ones(len(self)) if weight is None else self.column(weight)
        [column] = self.bounded_columns([metric])
        return self._value_with_warning("mean", summaries.mean(column, weights))

    def gap(self, metric: Metric, min_rows: int = 1) -> float:
        """Return a metric's highest value less its lowest, or NaN if no group has one.

        Args:
            metric: A metric's name, or a function of a result.
            min_rows: Groups with fewer rows than this are left out.
        """
        return self._value_with_warning("gap", summaries.gap(self._defined(metric, min_rows)[1]))

    def worst(
        self, metric: Metric, min_rows: int = 1, *, higher_is_better: bool | None = None
    ) -> Any:
        """Return the key of the worst group, or of the first if several tie.

        Args:
            metric: A metric's name, or a function of a result.
            min_rows: Groups with fewer rows than this are left out.
            higher_is_better: The direction, for a function or a metric of your own.

        Raises:
            ValueError: No group that is left has a value, or the direction is not known.
        """
        indices, column = self._defined(metric, min_rows)
        if not len(indices):
            raise ValueError(f"the metric is defined in no group of {min_rows:,} or more rows")
        direction = lookup.is_higher_better(metric, self.representatives(), higher_is_better)
        place, is_certain = summaries.worst(column, direction)
        if not is_certain:
            doubt = f"another group may be the worst: {self.remedy()}"
            warnings.warn(doubt, stacklevel=2)
        return self.group_keys.take([indices[place]])[0]

    def _defined(self, metric: Metric, min_rows: int) -> tuple[Array, BoundedColumn]:
        min_rows = settings.whole_number("min_rows", min_rows, 0, 1 << 62)
        [column] = self.bounded_columns([metric])
        indices = np.flatnonzero(~np.isnan(column.value) & (self.column("n") >= min_rows))
        return indices, column.take(indices)

    def _value_with_warning(self, summary: str, reading: Reading) -> float:
        if reading.is_range:
            doubt = f"the exact {summary} is only known to be {reading.shown()}"
            warnings.warn(f"{doubt}: {self.remedy()}", stacklevel=3)
        return reading.value

    def representatives(self) -> Iterator[R]:
        """Internal: results in which to look up a name. A window's `overall` may lack a class."""
        yield self.overall
        yield from islice(self.values(), MOST_LISTED)

    def bounded_columns(self, metrics: Sequence[Metric]) -> list[BoundedColumn]:
        """Internal: each metric with its bounds. The slow ones share one read of the groups."""
        fast = [self._fast_bounded_column(metric) for metric in metrics]
        slow = [metric for metric, column in zip(metrics, fast, strict=True) if column is None]
        read = iter(self.read_groups(slow, range(len(self))) if slow else ())
        return [next(read) if column is None else column for column in fast]

    def _fast_bounded_column(self, metric: Metric) -> BoundedColumn | None:
        if not isinstance(metric, str) or (values := self._fast_column(metric)) is None:
            return None
        low, high = np.full((2, len(self)), np.nan)
        crowded = self._crowded_groups
        if len(crowded):
            lows, highs = self._fast_column(f"{metric}_low"), self._fast_column(f"{metric}_high")
            if lows is not None and highs is not None:
                low, high = lows, highs
            elif facts.can_have_bounds(lookup.reader(metric, self.representatives()).quantity):
                _, low[crowded], high[crowded] = self.read_groups([metric], crowded.tolist())[0]
        return BoundedColumn(np.asarray(values, np.float64), low, high)

    def read_groups(self, metrics: Sequence[Metric], indices: Sequence[int]) -> list[BoundedColumn]:
        """Internal: each metric with its bounds, from the results of the groups at the indices."""
        numbers = np.empty((len(metrics), 3, len(indices)))
        if len(indices):
            readers = [lookup.reader(metric, self.representatives()) for metric in metrics]
            for place, part in enumerate(map(self.result_at, indices)):
                numbers[:, :, place] = [reader.read(part) for reader in readers]
        return [BoundedColumn(*column) for column in numbers]

    @cached_property
    def _crowded_bins(self) -> Array | None:
        return self._fast_column("crowded")

    @cached_property
    def _crowded_groups(self) -> Array:
        """Their indices, from the group with the most crowded bins."""
        bins = np.empty(0) if self._crowded_bins is None else self._crowded_bins
        indices = np.flatnonzero(bins > 0)
        return indices[np.argsort(-bins[indices], kind="stable")]

    @cached_property
    def _crowded_representatives(self) -> list[R]:
        """Groups tend to crowd at the same scores, so a few speak for the rest."""
        if self._crowded_bins is None:
            return []
        indices = self._crowded_groups[:_CROWDED_GROUPS_READ].tolist()
        return [self.overall, *map(self.result_at, indices)]

    @cached_property
    def crowded(self) -> tuple[float, ...]:
        return tuple(
            sorted({score for part in self._crowded_representatives for score in part.crowded})
        )

    def remedy(self) -> Remedy:
        return Remedy.of_all(part.remedy() for part in self._crowded_representatives)

    def _prefixed(self) -> prefixes.Parts:
        listed = self.items() if len(self) <= MOST_LISTED else ()
        return [("", self.overall), *((key_prefix(key), part) for key, part in listed)]

    def scalars(self) -> dict[str, float]:
        return prefixes.scalars_of(self._prefixed())

    def bounds(self) -> dict[str, tuple[float, float]]:
        return prefixes.bounds_of(self._prefixed()) if self.crowded else {}

    def headline(self) -> dict[str, float]:
        return self.overall.headline()

    def headline_records(self) -> list[Record]:
        return self.overall.headline_records()

    def to_dict(self) -> dict[str, Any]:
        groups = self.by_key_text(lambda part: part.to_dict())
        return {"n": self.n, "overall": self.overall.to_dict(), "groups": groups}

    def by_key_text(self, convert: Callable[[R], Any]) -> dict[str, Any]:
        """Internal: each group, converted, under its key's text. Crossed keys nest."""
        tree: dict[str, Any] = {}
        for key, part in self.items():
            *outer, last = map(str, key_parts(key))
            branch = tree
            for name in outer:
                branch = branch.setdefault(name, {})
            branch[last] = convert(part)
        return tree

    def split_path(self, path: str) -> Iterator[tuple[Key, str]]:
        """Internal: each way to read a path as a key, which may hold dots, and the rest."""
        for parts, rest in _leading_keys(path, len(self.names)):
            if parts in self:
                yield parts, rest

    def _reader(self, name: str) -> Reader | None:
        level, _, path = name.partition(".")
        for key, rest in self.split_path(path) if level == "groups" else ():
            if found := self[key]._reader(rest) or self.overall._reader(rest):
                return _in_group(key, found, rest)
        if level == "groups" and isinstance(self.overall, GroupedResult):
            return None  # `overall` would take it for a key of the next level
        for own in (path, name) if level == "overall" else (name,):
            if found := self.overall._reader(own):
                return found.through(attrgetter("overall"), own)
        for key in self if len(self) <= MOST_LISTED else ():
            rest = name.removeprefix(logger_key(key_prefix(key)))
            if rest != name and rest in self[key].scalars() and (found := self[key]._reader(rest)):
                return _in_group(key, found, rest)
        return self._scalar_reader(name)

    def _has_intervals(self) -> bool:
        return self.overall._has_intervals()

    def _records(self) -> list[Record]:
        return self.overall._records()

    def _long_table(self) -> LongTable:
        from streammetrics.results.uncertainty.views import without_jackknife

        own: GroupedResult[Any] = self
        if self._has_intervals() and len(self) > MOST_LISTED:  # they would take too long
            own = without_jackknife(self)
        groups, sizes = group_records.of_all(own.overall, own.values(), own._fast_bounded_column)
        keys = [column.repeat(sizes) for column in self.group_keys.columns]
        return LongTable.join([self.overall._long_table(), *groups]).in_groups(self.names, keys)

    def _groupings(self) -> list[tuple[Member, Any]]:
        return [((), self)]

    def __str__(self) -> str:
        table = GroupTable.of(self)
        note = f"\n\nRanges hold the exact values: {self.remedy()}" if table.has_ranges() else ""
        return table.text() + note


class _Groups(ValuesView[R]):
    """Goes by index, to spare a search for each key."""

    _mapping: GroupedResult[R]

    def __iter__(self) -> Iterator[R]:
        return map(self._mapping.result_at, range(len(self)))


class _KeyedGroups(ItemsView[Any, R]):
    _mapping: GroupedResult[R]

    def __iter__(self) -> Iterator[tuple[Any, R]]:
        return zip(self._mapping, self._mapping.values(), strict=True)


def _in_group(key: Key, reader: Reader, name: str) -> Reader:
    def read(result: GroupedResult[Any]) -> Reading:
        return reader.read(result[key]) if key in result else UNDEFINED

    return reader.through(itemgetter(key), name)._replace(read=read)


def _leading_keys(path: str, count: int) -> Iterator[tuple[tuple[Any, ...], str]]:
    if not count:
        yield (), path
        return
    for dot in (place for place, char in enumerate(path) if char == "."):
        for parts, rest in _leading_keys(path[dot + 1 :], count - 1):
            for part in (path[:dot], other_spelling(path[:dot])):
                yield (part, *parts), rest
