"""Grouped: the same metrics for each slice of the rows."""

from collections.abc import Mapping, Sequence
from functools import partial
from typing import Any, TypeVar

import numpy as np

from streammetrics.accumulators.base import Accumulator
from streammetrics.accumulators.support.nesting import Container, column_of, pattern_of, with_keys
from streammetrics.engine.folding import checked
from streammetrics.inputs.arrays import Array
from streammetrics.inputs.batch import Batch
from streammetrics.inputs.labels.keys import KeyMemory, checked_keys, key_column
from streammetrics.inputs.rows import Rows
from streammetrics.parts import Part, State
from streammetrics.parts.keyed import Groups
from streammetrics.results import GroupedResult, Result

R = TypeVar("R", bound=Result)


class Grouped(Container[GroupedResult[R]]):
    """The metrics of `template` for each group of rows.

    Pass the keys with `update(..., by=keys)`, or name their column with `key`. Keys are integers,
    strings, dates, periods or `pd.cut` bands. `compute` gives a `GroupedResult`.

    Args:
        template: Any accumulator. Only its settings are used.
        key: The name of the keys: a column of `by`, if that is a mapping or data frame, or else of
            the batch itself. A list of names crosses them.

    Raises:
        ValueError: `template` is not an accumulator, or `key` is not a name or a list of names.

    Examples:
        >>> import streammetrics as sm
        >>> by_site = sm.Grouped(sm.ConfusionAccumulator())
        >>> result = by_site.update([0, 1, 1, 0], [0, 1, 0, 0], by=["a", "a", "b", "b"]).compute()
        >>> result["b"].accuracy, result.overall.accuracy, result.worst("accuracy")
        (0.5, 0.75, 'b')
    """

    kind = "grouped"
    works_on_device = True

    def __init__(self, template: Accumulator[R], key: str | Sequence[str] | None = None) -> None:
        names = tuple(key) if isinstance(key, list | tuple) else (key,)
        valid = all(isinstance(name, str) for name in names) and 0 < len(set(names)) == len(names)
        if key is not None and not valid:
            raise ValueError(f"key must be the name of a column, or a list of them, got {key!r}")
        self._names: tuple[Any, ...] = names
        self._template: Accumulator[R] = self.adopt({"template": template}, "by")["template"]
        self.columns_needed = frozenset([*self.columns_needed, *filter(None, names)])
        super().__init__(template=self._template, key=names if len(names) > 1 else names[0])

    def start(self) -> Mapping[str, Part]:
        return {"groups": Groups.of(pattern_of(self._template), len(self._names))}

    def check(self, batch: Batch) -> list[Rows]:
        key_memories, memory = batch.memory
        given = [_keys_in(batch, name) for name in self._names]
        given = [(name, key_column(batch, name, column)) for name, column in given]
        tables = checked(self._template, batch, memory)
        keys = [[checked_keys(*each, rows.selection) for each in given] for rows in tables]
        for index, key_memory in enumerate(key_memories):
            key_memory.admit([own[index] for own in keys])
        batch.require_keys_fit(given)
        return list(map(with_keys, tables, keys))

    def count(self, rows: Rows, state: Mapping[str, Any]) -> None:
        state["groups"].add(rows)

    def result(self, state: State, zero_division: float) -> GroupedResult[R]:
        groups, template = state["groups"], self._template
        return GroupedResult(
            state.n,
            tuple(name or "by" for name in self._names),
            tuple(column.expanded() for column in groups.keys),
            partial(_group_result, template, groups, zero_division),
            partial(_overall_result, template, groups, zero_division),
            partial(column_of, template, groups.inner, zero_division),
        )

    def column(self, state: State, metric: str, zero_division: float) -> Array | None:
        groups = state["groups"]
        if metric != "crowded":
            return column_of(self._template, groups.whole(), zero_division, metric)
        inside = column_of(self._template, groups.inner, zero_division, metric)
        if inside is None:
            return None
        overall = column_of(self._template, groups.whole(), zero_division, metric)
        assert overall is not None
        crowded: Array = np.bincount(groups.parents, inside, groups.slots) + overall
        return crowded

    def memory(self) -> tuple[list[KeyMemory], Any]:
        return [KeyMemory(name or "by") for name in self._names], self._template.memory()

    def admit(self, state: State, memory: tuple[list[KeyMemory], Any]) -> None:
        for key_memory, column in zip(memory[0], state["groups"].keys, strict=True):
            key_memory.admit_sorted(column.values)
        self._template.admit(state["groups"].inner, memory[1])
        if state["groups"].overall is not None:
            self._template.admit(state["groups"].overall, self._template.memory())


def _keys_in(batch: Batch, name: str | None) -> tuple[str, Any]:
    """A key's column, after the name that an error should give it."""
    by = batch.columns.get("by")
    if name is not None:
        if type(by) is dict and name in by:
            return "by", by[name]
        if name in batch and name != "by":
            return name, batch[name]
        raise ValueError(
            f"Grouped needs a column {name!r}: in the batch, or in a mapping or data frame as by="
        )
    if by is None:
        raise ValueError("Grouped needs the group of each row: update(batch, by=keys)")
    if type(by) is dict and len(by) != 1:
        raise ValueError(f"by has the columns {list(by)}; choose with Grouped(..., key=name)")
    return "by", next(iter(by.values())) if type(by) is dict else by


def _group_result(template: Accumulator[R], groups: Groups, zero_division: float, index: int) -> R:
    return template.result(groups.inner.take(np.array([index])), zero_division)


def _overall_result(template: Accumulator[R], groups: Groups, zero_division: float) -> R:
    return template.result(groups.whole(), zero_division)
