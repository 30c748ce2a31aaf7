"""Groups of a two-class problem whose truth has only one of the classes.

Averaged over the classes that occur, a group with no positives and no false alarms would have a
macro F1 of 1, and lead its table. Such a group says nothing of how the classes are told apart.
"""

import re
from collections.abc import Callable
from functools import cache, partial
from typing import Any

import numpy as np

from streammetrics.inputs.labels.columns import Label
from streammetrics.results import CollectionResult, ConfusionResult, GroupedResult
from streammetrics.results.confusion.one_class import OneClassConfusionResult
from streammetrics.results.metrics.names import logger_key

_OVER_CLASSES = re.compile("macro|balanced_accuracy|mcc")
_Binary = Callable[[], dict[str, list[Label]]]


def with_undefined_averages(grouped: GroupedResult[Any]) -> GroupedResult[Any]:
    """The same groups, where those with one of the two true classes have undefined averages."""
    return _regrouped(grouped, cache(partial(_two_class_members, grouped)))


def _two_class_members(result: Any) -> dict[str, list[Label]]:
    """The confusion results with two true classes, by name; "" for a lone one."""
    while isinstance(result, GroupedResult):
        result = result.overall
    members = result if isinstance(result, CollectionResult) else {"": result}
    return {name: labels for name, x in members.items() if len(labels := _true_labels(x)) == 2}


def _true_labels(result: Any) -> list[Label]:
    result = result.overall if hasattr(result, "inside") else result
    if not isinstance(result, ConfusionResult):
        return []
    return [result.labels[place] for place in set(result.cells()[0].tolist())]


def _regrouped(grouped: GroupedResult[Any], binary: _Binary) -> GroupedResult[Any]:
    def fast_column(metric: str) -> Any:
        column = grouped._fast_column(metric)
        if column is None or not _OVER_CLASSES.search(metric):
            return column
        for name, labels in binary().items():
            if not name or metric.startswith((f"{name}.", f"{logger_key(name)}_")):
                paths = (f"{name}.classes.{label}.support".removeprefix(".") for label in labels)
                first, second = map(grouped._fast_column, paths)
                if first is None or second is None:
                    return None
                column = np.where((first > 0) & (second > 0), column, np.nan)
        return column

    return GroupedResult(
        grouped.n,
        grouped.names,
        grouped.group_keys.columns,
        lambda index: _changed(grouped.result_at(index), binary),
        lambda: _changed(grouped.overall, binary),
        fast_column,
    )


def _changed(result: Any, binary: _Binary, name: str = "") -> Any:
    if name in binary() and len(_true_labels(result)) == 1:
        if isinstance(result, ConfusionResult):
            return OneClassConfusionResult(result)
        return type(result)(OneClassConfusionResult(result.overall), result._replicates)
    if isinstance(result, GroupedResult) and not name:
        return _regrouped(result, binary)
    if isinstance(result, CollectionResult) and not name:
        return CollectionResult(result.n, {x: _changed(result[x], binary, x) for x in result})
    return result
