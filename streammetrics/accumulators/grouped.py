"""Grouped: the same metrics for each slice of the rows."""

from collections.abc import Callable
from functools import partial
from typing import Any, TypeVar

import numpy as np

from streammetrics.accumulators.base import Accumulator
from streammetrics.accumulators.counts import Counts
from streammetrics.accumulators.keyed import Keyed, KeyedCounts, KeyedState, merged_result
from streammetrics.inputs.arrays import Array
from streammetrics.inputs.batch import Batch, Key, column_names
from streammetrics.inputs.codebook import Codebook
from streammetrics.inputs.errors import Undo
from streammetrics.inputs.labels import LabelColumn, to_label_column
from streammetrics.inputs.rows import Selection
from streammetrics.results.base import Result
from streammetrics.results.containers import GroupedResult

R = TypeVar("R", bound=Result)


class Grouped(Keyed[GroupedResult[R]]):
    """A copy of `template` for each key in `update(batch, by=keys)`.

    Keys are integers or strings: one per row, one per sample, or one for the whole batch.

    Args:
        template: Any accumulator. Only its settings are used.
        key: To slice in several ways at once, name each `Grouped` and pass a mapping or data
            frame of those names as `by`.
    """

    kind = "grouped"

    def __init__(self, template: Accumulator[R], key: str | None = None) -> None:
        if key is not None and not isinstance(key, str):
            raise ValueError(f"key must be the name of a column of by=, got {key!r}")
        self._key = key
        super().__init__(template, "by", key=key)

    def _reset_checks(self) -> None:
        super()._reset_checks()
        self._groups = Codebook(noun="groups")

    def _new_counts(self) -> "_GroupCounts":
        return _GroupCounts(self._template._new_counts, self._groups)

    def _prepare(self, batch: Batch) -> Any:
        if batch.by is None:
            raise ValueError("Grouped needs the group of each row: update(batch, by=keys)")
        keys, names = batch.by, column_names(batch.by)
        if self._key is not None:
            if names is None or self._key not in names:
                raise ValueError(f"by must be a mapping or data frame with a column {self._key!r}")
            keys = keys[self._key]
        elif names is not None:
            if len(names) != 1:
                raise ValueError(
                    f"by has the columns {list(names)}; choose one with Grouped(..., key=name)"
                )
            keys = keys[next(iter(names))]
        key = Key("by", to_label_column(keys, "by"), self._encode)
        return self._template._prepare(batch.with_key(key))

    def _encode(self, keys: LabelColumn, rows: Selection) -> Array:
        return self._groups.encode(keys, "by", rows)

    def _admit(self, state: KeyedState, undo: Undo) -> None:
        self._groups.admit(state.keys, undo)
        super()._admit(state, undo)

    def _result(self, state: KeyedState, zero_division: float) -> GroupedResult[R]:
        template = self._template.empty()
        result_at = partial(_result_at, template, state.states, zero_division)
        return GroupedResult(
            state.n,
            (self._key or "by",),
            (np.array(state.keys, object),),
            result_at,
            partial(merged_result, template, state.states, zero_division),
            partial(_fast_column, state.states, result_at),
        )


def _result_at(template: Accumulator[R], states: list[Any], zero_division: float, index: int) -> R:
    return template._result(states[index], zero_division)


def _fast_column(states: list[Any], result_at: Callable[[int], Any], metric: str) -> Array | None:
    if metric == "crowded":
        return np.array([len(result_at(index).crowded) for index in range(len(states))], float)
    return np.array([state.n for state in states], float) if metric == "n" else None


class _GroupCounts(KeyedCounts):
    __slots__ = ("_groups",)

    def __init__(self, new_child: Callable[[], Counts[Any]], groups: Codebook) -> None:
        super().__init__(new_child)
        self._groups = groups

    def _count(self, rows: Any) -> None:
        for code, part in rows.split():
            self._child(self._groups.labels[code]).add(part)
