"""Groups of a two-class problem whose truth has only one of the classes.

Averaged over the classes that occur, a group with no positives and no false alarms would have a
macro F1 of 1, and lead its table. Such a group says nothing of how the classes are told apart.
"""

import re
from collections.abc import Callable
from functools import cache, partial
from typing import Any

from streammetrics.results import CollectionResult, ConfusionResult, GroupedResult, Result
from streammetrics.results.confusion.one_class import OneClassConfusionResult

_OVER_CLASSES = re.compile("macro|balanced_accuracy|mcc")


def with_undefined_averages(grouped: GroupedResult[Any]) -> GroupedResult[Any]:
    """The same groups, where those with one of the two true classes have undefined averages."""
    return _regrouped(grouped, cache(partial(_two_class_members, grouped)))


def _two_class_members(result: Any) -> set[str]:
    """The names of the confusion results with two true classes; "" for a lone one."""
    while isinstance(result, GroupedResult):
        result = result.overall
    members = result if isinstance(result, CollectionResult) else {"": result}
    return {name for name, member in members.items() if _true_classes(member) == 2}


def _true_classes(result: Result) -> int:
    return len(set(result.cells()[0].tolist())) if isinstance(result, ConfusionResult) else 0


def _regrouped(grouped: GroupedResult[Any], binary: Callable[[], set[str]]) -> GroupedResult[Any]:
    def fast_column(metric: str) -> Any:
        return None if _OVER_CLASSES.search(metric) and binary() else grouped._fast_column(metric)

    return GroupedResult(
        grouped.n,
        grouped.names,
        grouped.group_keys.columns,
        lambda index: _changed(grouped.result_at(index), binary),
        lambda: _changed(grouped.overall, binary),
        fast_column,
    )


def _changed(result: Any, binary: Callable[[], set[str]], name: str = "") -> Any:
    if name in binary() and _true_classes(result) == 1:
        return OneClassConfusionResult(result)
    if isinstance(result, GroupedResult) and not name:
        return _regrouped(result, binary)
    if isinstance(result, CollectionResult) and not name:
        return CollectionResult(result.n, {x: _changed(result[x], binary, x) for x in result})
    return result
