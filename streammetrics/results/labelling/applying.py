"""A change of labels, carried through every container to the results that have labels."""

from collections.abc import Callable, Iterator, Sequence
from functools import partial
from typing import Any, TypeGuard, TypeVar

from streammetrics.inputs import settings
from streammetrics.inputs.arrays import Array
from streammetrics.results.base import PerLabel, Result, UnknownKeyError
from streammetrics.results.containers import CollectionResult, GroupedResult
from streammetrics.results.labelling.changes import Change, Labelled, LeavingOut, Naming
from streammetrics.results.metrics.names import logger_key
from streammetrics.results.regression import RegressionResult
from streammetrics.results.uncertainty.jackknife.replicates import (
    Replicates,
    replicate_of,
    split_replicate,
)
from streammetrics.results.uncertainty.jackknife.result import JackknifeResult

R = TypeVar("R", bound=Result)


def named(result: R, names: Any) -> R:
    """The result with names in place of its labels; see `Accumulator.compute`."""
    changed: R = _changed(Naming(names), result)
    list(_labelled(changed, with_groups=False))  # so that names are refused now, and not at a read
    return changed


def without(result: R, given: Sequence[Any]) -> R:
    """See `Result.without`."""
    labels = settings.ignored_labels([x for each in given for x in settings.ignored_labels(each)])
    if next(_labelled(result), None) is None:
        raise TypeError(f"this {type(result).__name__} has no classes to leave out")
    for label in labels if result.n else ():
        if not any(label in part or label in part._names for part in _labelled(result)):
            parts = _labelled(result, with_groups=False)
            # A missing "label" would be taken for one that a group lacks, and quietly give NaN.
            raise UnknownKeyError(label, "class", dict.fromkeys(x for p in parts for x in p))
    changed: R = _changed(LeavingOut(labels), result)
    return changed


def _has_classes(result: Result) -> TypeGuard[Labelled]:
    """The outputs of a regression are no classes, though they may be numbered alike."""
    return isinstance(result, PerLabel) and not isinstance(result, RegressionResult)


def _labelled(result: Result, *, with_groups: bool = True) -> Iterator[Labelled]:
    """The results with labels inside this one. Of groups, it has only the first few."""
    parts: Any = ()
    if _has_classes(result):
        yield result
    elif isinstance(result, CollectionResult):
        parts = result.values()
    elif isinstance(result, GroupedResult):
        parts = result.representatives() if with_groups else [result.overall]
    elif isinstance(result, JackknifeResult):
        parts = [result.overall]
    for part in parts:
        yield from _labelled(part, with_groups=with_groups)


def _changed(change: Change, result: Any) -> Any:
    if _has_classes(result):
        return change.applied(result)
    if isinstance(result, CollectionResult):
        return CollectionResult(result.n, {x: _changed(change, part) for x, part in result.items()})
    if isinstance(result, GroupedResult):
        return GroupedResult(
            result.n,
            result.names,
            result.group_keys.columns,
            partial(_make_and_change, change, result.result_at),
            partial(_make_and_change, change, getattr, result, "overall"),
            _ChangedColumns(change, result, result._fast_column),
        )
    if not isinstance(result, JackknifeResult):
        return result
    if (replicates := result._replicates) is None:
        return JackknifeResult.around(_changed(change, result.inside))
    make = partial(_make_and_change, change, replicates.result)
    columns = _ChangedColumns(change, result.overall, replicates._column)
    overall = _changed(change, result.overall)
    return JackknifeResult(overall, Replicates(replicates.buckets, make, columns))


def _make_and_change(change: Change, make: Callable[..., Result], *arguments: Any) -> Any:
    return _changed(change, make(*arguments))


class _ChangedColumns:
    """The fast columns of a changed result, from those of the `result` that it was made from."""

    def __init__(self, change: Change, result: Result, column: Callable[..., Array | None]) -> None:
        self._change, self._result, self._column = change, result, column
        self._names: dict[str, str | None] = {}

    def __call__(self, *arguments: Any) -> Array | None:
        """The metric is the last argument."""
        metric, bucket = split_replicate(arguments[-1])
        if metric not in self._names:
            self._names[metric] = _column_name(self._change, self._result, metric)
        if (name := self._names[metric]) is None:
            return None
        return self._column(*arguments[:-1], name if bucket is None else replicate_of(name, bucket))


def _column_name(change: Change, result: Result, metric: str) -> str | None:
    if metric in ("n", "crowded"):
        return metric
    if _has_classes(result):
        return change.column_name(result, metric)
    if isinstance(result, GroupedResult | JackknifeResult):
        return _column_name(change, result.overall, metric)
    if not isinstance(result, CollectionResult):
        return metric
    found = set()
    for member, part in result.items():
        for prefix in filter(metric.startswith, (f"{logger_key(member)}_", f"{member}.")):
            name = _column_name(change, part, metric.removeprefix(prefix))
            found.add(None if name is None else prefix + name)
    # One member's name may start with another's. Then they must agree on what is meant.
    return found.pop() if len(found) == 1 else None
