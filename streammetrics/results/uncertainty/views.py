"""A container's result with other results in place of its innermost ones."""

from collections.abc import Callable, Iterator, Mapping
from functools import partial
from typing import Any, TypeAlias

import numpy as np

from streammetrics.inputs.arrays import Array
from streammetrics.results.base import Result
from streammetrics.results.containers import CollectionResult, GroupedResult

# The members' names and the groups' indices that lead to a result. None is a group's `overall`.
Path: TypeAlias = tuple[str | int | None, ...]
Change: TypeAlias = Callable[[Any, Path], Result]
# Given a grouped result, its path and a metric, the fast column that its view should have.
Columns: TypeAlias = Callable[[GroupedResult[Any], Path, str], Array | None]


def is_container(result: Result) -> bool:
    return isinstance(result, CollectionResult | GroupedResult)


def _same_column(grouped: GroupedResult[Any], path: Path, metric: str) -> Array | None:
    return grouped._fast_column(metric)


def view(result: Any, change: Change, columns: Columns = _same_column, path: Path = ()) -> Any:
    """`change` is called only for the parts that are read. Groups left with no rows are dropped."""
    if (inside := getattr(result, "_inside", None)) is not None:
        result = inside
    if not is_container(result):
        return change(result, path)
    part = partial(_part, result, change, columns, path)
    if isinstance(result, CollectionResult):
        return CollectionResult(result.n, _Members(result, part))
    column, keys = partial(columns, result, path), result.group_keys.columns
    rows = column("n")
    if rows is None or rows.all():
        return GroupedResult(result.n, result.names, keys, part, partial(part, None), column)
    kept = np.flatnonzero(rows)
    return GroupedResult(
        int(rows.sum()),
        result.names,
        tuple(key.take(kept) for key in keys),
        lambda index: part(int(kept[index])),
        partial(part, None),
        lambda metric: None if (values := column(metric)) is None else values.take(kept),
    )


def without_jackknife(result: Result) -> Any:
    """The result as it would be without any Jackknife."""
    return view(result, unwrapped)


def unwrapped(part: Any, path: Path = ()) -> Result:
    plain: Result = part.overall if part._has_intervals() else part
    return plain


def _part_at(result: Any, step: str | int | None) -> Any:
    if step is None:
        return result.overall
    return result[step] if isinstance(step, str) else result.result_at(step)


def _part(result: Any, change: Change, columns: Columns, path: Path, step: str | int | None) -> Any:
    return view(_part_at(result, step), change, columns, (*path, step))


class _Members(Mapping[str, Result]):
    def __init__(self, names: Mapping[str, Any], make: Callable[[str], Result]) -> None:
        self._made: dict[str, Result | None] = dict.fromkeys(names)
        self._make = make

    def __getitem__(self, name: str) -> Result:
        made = self._made[name]
        if made is None:
            made = self._made[name] = self._make(name)
        return made

    def __contains__(self, name: object) -> bool:
        return name in self._made

    def __iter__(self) -> Iterator[str]:
        return iter(self._made)

    def __len__(self) -> int:
        return len(self._made)
