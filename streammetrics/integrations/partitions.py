"""What Dask and Spark share: the task that counts a partition, and the one that merges states.

Each task starts from a fresh accumulator and returns its state as its value, so an engine may
run a task twice without counting a row twice.
"""

from collections.abc import Callable, Iterable, Mapping, Sequence
from typing import Any, Generic, TypeVar

import numpy as np

from streammetrics.accumulators.base import Accumulator
from streammetrics.accumulators.spans import SpanAccumulator
from streammetrics.accumulators.support.nesting import leaves
from streammetrics.inputs.arguments import TRUTH_AND_PREDICTIONS
from streammetrics.inputs.arrays import as_numbers, to_array
from streammetrics.inputs.errors import BadValueError
from streammetrics.inputs.settings import shown
from streammetrics.integrations.templates import key_names, other_columns
from streammetrics.storage import from_bytes

A = TypeVar("A", bound=Accumulator[Any])


class RefusedRowsError(ValueError):
    """The data is at fault, not the cluster."""


class Job(Generic[A]):
    """A template, and which of a partition's columns make up each argument of its `update`.

    It is sent to every task, so it holds no data: columns are known by their place in a list.
    """

    def __init__(self, template: A, places: dict[str, Any], names: dict[str, str]) -> None:
        self._template = template.empty()
        self._places = places
        self._names = names
        self.keys = ("by", "step", "unit", *key_names(template))  # the arguments that hold keys
        self.takes_ragged = any(isinstance(leaf, SpanAccumulator) for leaf in leaves(template))

    def count(self, batches: Iterable[Sequence[Any]], partition: int) -> bytes:
        """The state of one partition, each batch of which is a list of columns."""
        accumulator = self._template.empty()
        first_row = 0
        for columns in batches:
            try:
                arguments = _map_places(self._places, columns.__getitem__, _stack)
                if not _weighs_nothing(arguments):
                    accumulator.update(**arguments)
            except BadValueError as error:
                raise self._locate(error, partition, first_row) from None
            except ValueError as error:
                raise RefusedRowsError(f"{error} (in partition {partition})") from None
            first_row += len(columns[0])
        return accumulator.to_bytes()

    def merge(self, states: Iterable[bytes]) -> A:
        total = self._template.empty()
        for state in states:
            try:
                total.merge(from_bytes(state))  # type: ignore[arg-type]
            except ValueError as error:
                raise RefusedRowsError(f"the partitions do not agree: {error}") from None
        return total

    def places(self, *roles: str) -> list[int]:
        """The places of the columns that make up these arguments."""
        found: list[int] = []
        _map_places({r: self._places[r] for r in roles if r in self._places}, found.append, list)
        return found

    def _locate(self, error: BadValueError, partition: int, first_row: int) -> ValueError:
        row, *rest = error.position or (0,)
        located = BadValueError(error.argument, (first_row + row, *rest), error.value, error.reason)
        name = self._names.get(error.argument)
        source = f"{error.argument}={name}, " if name else ""
        return RefusedRowsError(f"{located} ({source}in partition {partition})")


def plan(
    template: A, arguments: Mapping[str, Any], *, has_names: bool = True
) -> tuple[Job[A], list[Any]]:
    """The job for the arguments of `accumulate`, and the columns that it reads, in order.

    An argument is a column (in the engine's own terms), or a list of columns to set side by side.
    `by` may map each `Grouped(key=...)` to a column; a list of names maps each name to itself.
    If the data `has_names`, any other column that the template reads is found by its own.
    """
    if not isinstance(template, Accumulator):
        raise ValueError(
            f"template must be an accumulator, such as ROCAccumulator(), got {shown(template)}"
        )
    given = {role: column for role, column in arguments.items() if column is not None}
    has_predictions = "y_true" in given and given.keys() & {"y_pred", "y_score"}
    if template.positional == TRUTH_AND_PREDICTIONS and not has_predictions:
        raise ValueError("accumulate needs y_true=, and y_pred= or y_score=")
    # A key that a given `by` lacks is a mistake, which a column of that name must not hide.
    left_to_by = key_names(template) if "by" in given else set()
    for name in other_columns(template) if has_names else ():
        if name not in left_to_by:
            given.setdefault(name, name)
    names = {role: shown(column) for role, column in given.items() if _is_named(column)}
    if "by" in given:
        given["by"] = _keyed(given["by"])
    columns: list[Any] = []

    def place(column: Any) -> int:
        columns.append(column)
        return len(columns) - 1

    places = _map_places(given, place, list)
    # An empty batch finds a missing or needless argument before any task starts.
    template.empty().update(**_map_places(places, lambda _: [], lambda _: []))
    return Job(template, places, names), columns


def no_such_column(name: Any, names: Iterable[Any]) -> ValueError:
    return ValueError(f"data has no column {shown(name)}; it has {shown(list(names))}")


def _map_places(
    tree: Any, column: Callable[[Any], Any], several: Callable[[list[Any]], Any]
) -> Any:
    if isinstance(tree, Mapping):
        return {name: _map_places(part, column, several) for name, part in tree.items()}
    if isinstance(tree, list | tuple):
        if not tree:
            raise ValueError("a list of columns is empty")
        return several([column(part) for part in tree])
    return column(tree)


def _weighs_nothing(arguments: Mapping[str, Any]) -> bool:
    """Such a batch is passed over, as its lists may all be null and so have no shape to check."""
    if "sample_weight" not in arguments:
        return False
    weights = as_numbers(to_array(arguments["sample_weight"], "sample_weight"))
    return not weights.any()


def _stack(columns: list[Any]) -> Any:
    return np.stack([to_array(column, "a column") for column in columns], axis=-1)


def _keyed(by: Any) -> Any:
    """A column that is given by name is also the key of that name."""
    names = [by] if isinstance(by, str) else by
    if not isinstance(names, list | tuple):
        return by
    if not all(isinstance(name, str) for name in names):
        raise ValueError("by must be a column, a list of names, or a dict of key to column")
    return {name: name for name in names}


def _is_named(column: Any) -> bool:
    if isinstance(column, Mapping):
        column = list(column.values())
    parts = column if isinstance(column, list | tuple) else [column]
    return all(isinstance(part, str | int) for part in parts)
