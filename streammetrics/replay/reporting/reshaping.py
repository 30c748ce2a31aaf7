"""A grouped result with other members or in another order. A group changes when it is read."""

from collections.abc import Callable, Collection, Sequence
from copy import copy
from typing import Any, TypeAlias

import numpy as np

from streammetrics.inputs.arrays import Array
from streammetrics.replay.counting.slices import Slices
from streammetrics.results import CollectionResult, GroupedResult
from streammetrics.results.containers.times import time_order

Members: TypeAlias = dict[str, Any]


def with_members(
    slices: Slices, change: Callable[[Members], Members], changed: Collection[str] = ()
) -> Slices:
    """The same slices, with a collection for each group. `changed` members have no columns."""
    lone = None if _is_collected(slices.first) else next(iter(slices.overall()))

    def column(grouped: GroupedResult[Any], metric: str) -> Array | None:
        if metric.startswith(tuple(f"{name}{mark}" for name in changed for mark in "._")):
            return None
        if lone is None or metric in ("n", "crowded"):
            return grouped._fast_column(metric)
        is_own = metric.startswith((f"{lone}.", f"{lone}_"))
        return grouped._fast_column(metric[len(lone) + 1 :]) if is_own else None

    def reshaped(result: Any) -> Any:
        if not isinstance(result, GroupedResult):
            return CollectionResult(result.n, change(slices.members(result)))
        return GroupedResult(
            result.n,
            result.names,
            result.group_keys.columns,
            lambda index: reshaped(result.result_at(index)),
            lambda: reshaped(result.overall),
            lambda metric: column(result, metric),
        )

    return _each_slicing(slices, reshaped)


def collected(slices: Slices) -> Slices:
    """A lone accumulator's result under its name, so that its metrics have the paths of --json."""
    return slices if _is_collected(slices.first) else with_members(slices, lambda same: same)


def in_time_order(slices: Slices) -> Slices:
    """Keys sort as text, and east of UTC that puts the hour which the clocks repeat in reverse."""
    return _each_slicing(slices, _in_time_order)


def period_order(names: list[Any]) -> Sequence[int]:
    try:
        return time_order(names)
    except ValueError:  # a period that starts before the year 1
        return range(len(names))


def _in_time_order(result: Any) -> Any:
    if not isinstance(result, GroupedResult):
        return result
    is_time = result.names == ("time",)
    order = np.array(period_order(list(result)), np.intp) if is_time else np.arange(len(result))
    return GroupedResult(
        result.n,
        result.names,
        tuple(column[order] for column in result.group_keys.columns),
        lambda index: _in_time_order(result.result_at(int(order[index]))),
        lambda: _in_time_order(result.overall),
        lambda metric: None if (values := result._fast_column(metric)) is None else values[order],
    )


def _is_collected(result: Any) -> bool:
    while isinstance(result, GroupedResult):
        result = result.overall
    return isinstance(result, CollectionResult)


def _each_slicing(slices: Slices, change: Callable[[Any], Any]) -> Slices:
    changed = copy(slices)
    changed.slicings = {name: change(grouped) for name, grouped in slices.slicings.items()}
    if len(slices.slicings) > 1:
        changed.result = CollectionResult(slices.result.n, dict(changed.slicings))
    else:
        changed.result = changed.first if slices.slicings else change(slices.result)
    return changed
