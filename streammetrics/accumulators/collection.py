"""Collection: several accumulators fed by one batch."""

from collections.abc import Mapping
from typing import Any

import numpy as np

from streammetrics.accumulators.base import Accumulator
from streammetrics.accumulators.support.nesting import Container, column_of, pattern_of
from streammetrics.engine.folding import checked
from streammetrics.engine.screen import Screen, strictest
from streammetrics.inputs.arrays import Array
from streammetrics.inputs.batch import Batch
from streammetrics.inputs.rows import Rows
from streammetrics.parts import Part, State
from streammetrics.results import CollectionResult
from streammetrics.results.metrics.names import logger_key
from streammetrics.results.uncertainty.jackknife.replicates import split_replicate


class Collection(Container[CollectionResult]):
    """Named accumulators that take each batch together, or refuse it together.

    `compute` gives a `CollectionResult`, which maps each name to that member's result.

    Args:
        **members: The accumulators, by name. The collection starts from a copy of each, with its
            rows, and never changes the ones passed in.

    Raises:
        ValueError: There are no members, or one is not an accumulator.

    Examples:
        >>> import streammetrics as sm
        >>> metrics = sm.Collection(roc=sm.ROCAccumulator(), loss=sm.MeanAccumulator("loss"))
        >>> result = metrics.update([0, 1, 1], [0.2, 0.7, 0.6], loss=0.5).compute()
        >>> result["roc"].auc, result["loss"].mean
        (1.0, 0.5)
    """

    kind = "collection"
    works_on_device = True

    def __init__(self, /, **members: Accumulator[Any]) -> None:
        if not members:
            raise ValueError("a Collection needs members, as in Collection(roc=ROCAccumulator())")
        # Sorted, so that the order of the arguments is not a setting.
        self._members: dict[str, Accumulator[Any]] = self.adopt(dict(sorted(members.items())))
        super().__init__(**self._members)
        states = {name: members[name].state() for name in self._members}
        if any(state.n for state in states.values()):
            self.replace_state(State.nesting(states))

    def start(self) -> Mapping[str, Part]:
        return {name: pattern_of(member) for name, member in self._members.items()}

    def check(self, batch: Batch) -> list[Rows]:
        # One table for each selection of rows. Members that drop the same rows share one.
        memories, tables = batch.memory, dict[int, Rows]()
        for name, member in self._members.items():
            for rows in checked(member, batch, memories[name]):
                if id(rows.selection) not in tables:
                    tables[id(rows.selection)] = rows.selection.keep()
                tables[id(rows.selection)].columns[name] = rows.columns
        return list(tables.values())

    def count(self, rows: Rows, state: Mapping[str, Any]) -> None:
        for name in rows.columns:
            state[name].add(rows.member(name))

    def result(self, state: State, zero_division: float) -> CollectionResult:
        members = self._members.items()
        return CollectionResult(state.n, {x: m.result(state[x], zero_division) for x, m in members})

    def column(self, state: State, metric: str, zero_division: float) -> Array | None:
        if split_replicate(metric)[0] == "n":
            rows = [column_of(m, state[x], zero_division, metric) for x, m in self._members.items()]
            known = [column for column in rows if column is not None]
            return np.max(known, 0) if len(known) == len(rows) else None
        found = []
        for name, member in self._members.items():
            prefixes = ("",) if metric == "crowded" else (f"{logger_key(name)}_", f"{name}.")
            for prefix in filter(metric.startswith, prefixes):
                found.append(column_of(member, state[name], zero_division, metric[len(prefix) :]))
        columns = [column for column in found if column is not None]
        if metric == "crowded":
            return np.sum(columns, 0) if columns else None
        return columns[0] if len(columns) == 1 else None

    def memory(self) -> dict[str, Any]:
        return {name: member.memory() for name, member in self._members.items()}

    def admit(self, state: State, memory: dict[str, Any]) -> None:
        for name, member in self._members.items():
            if state[name].n:
                member.admit(state[name], memory[name])

    def screen(self, memory: dict[str, Any]) -> Screen | None:
        return strictest([member.screen(memory[name]) for name, member in self._members.items()])
