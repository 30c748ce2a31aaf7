"""The parts of --where that one log has the columns for, and their verdict on each row."""

from typing import NamedTuple

import duckdb
import numpy as np

from streammetrics.inputs.arrays import Array
from streammetrics.replay.options import Options
from streammetrics.replay.query.clock.instants import Instants
from streammetrics.replay.query.filtering.predicates import NUMBER, Predicate, Use
from streammetrics.replay.query.filtering.syntax import Node, Syntax, column_name, operands, walk
from streammetrics.replay.query.joining.supply import Supply
from streammetrics.replay.query.statement import Arrays, Finish, Statement, filled
from streammetrics.replay.reading.choosing.names import MissingColumnError, named
from streammetrics.replay.reading.columns import Column
from streammetrics.replay.reading.table import LogTable

_FALSE, _TRUE = 0, 2  # NULL is between them, so that AND is the least and OR the greatest
_SAMPLED = 500
_QUOTES = "Text goes in single quotes, and a name with spaces in double quotes"


class Verdict(NamedTuple):
    """`undecided` has the rows that a cell left open, with the predicate that it did not fit."""

    passes: Array
    undecided: list[tuple[Array, Predicate]]


class _Logic(NamedTuple):
    type: str
    operands: list["_Logic | Predicate"]


class Condition:
    """A cell that does not fit its predicate is a fault only if the row's fate depends on it.

    Args:
        logs: For a truth file, what the logs have. It takes only the other parts.
    """

    def __init__(
        self,
        table: LogTable,
        database: duckdb.DuckDBPyConnection,
        options: Options,
        logs: Supply | None,
    ) -> None:
        assert options.where is not None
        self.columns: list[Column] = []  # to be scanned after those that the table uses
        self.parts: set[int] = set()
        self._table, self._database, self._options = table, database, options
        self._syntax = Syntax(database)
        self._predicates: list[Predicate] = []
        self._logic = _Logic("CONJUNCTION_AND", [])
        for number, part in enumerate(self._syntax.parts(options.where)):
            if not (logs and number in logs.parts) and self._has_columns(part, logs):
                self.parts.add(number)
                self._logic.operands.append(self._bound(part))
        self._uses = [use for predicate in self._predicates for use in predicate.uses]
        # The scan reads a plain number several times quicker than SQL reads it from its text.
        others = {use.column for use in self._uses if use.type != NUMBER}
        self.floats = {c for c in self.columns if c not in others and table.has_plain_numbers(c)}

    def _has_columns(self, part: Node, logs: Supply | None) -> bool:
        """Only a log with a truth file may lack them."""
        lacking = []
        for name in filter(None, map(column_name, walk(part))):
            try:
                self._table.column(name, "--where")
            except MissingColumnError as error:
                if self._table.columns.side == "both":
                    raise ValueError(f"{error}. {_QUOTES}") from None
                lacking.append(name)
        if not lacking or logs is None:
            return not lacking
        for name in lacking:
            try:
                named(logs.columns, name, "--where")
            except MissingColumnError:
                neither = logs.in_neither(f"--where {name!r}", self._table)
                raise ValueError(f"{neither}. {_QUOTES}") from None
        raise ValueError(
            f"--where {self._syntax.text(part)} mixes the columns of this file and of the log. "
            "Each side is filtered before the join, so only AND can join their conditions"
        )

    def _bound(self, node: Node) -> "_Logic | Predicate":
        if node["type"] in ("CONJUNCTION_AND", "CONJUNCTION_OR", "OPERATOR_NOT"):
            return _Logic(node["type"], list(map(self._bound, operands(node))))
        names = filter(None, map(column_name, walk(node)))
        prefix = f"where_{len(self._predicates)}"
        uses = [self._use(f"{prefix}_{number}", name) for number, name in enumerate(names)]
        self._predicates.append(Predicate(node, uses, self._database, self._syntax))
        return self._predicates[-1]

    def _use(self, alias: str, name: str) -> Use:
        table, column = self._table, self._table.column(name, "--where")
        if column not in self.columns:
            self.columns.append(column)
        is_time = ("time", column) in table.columns.used
        return Use(
            alias,
            column,
            place=len(table.columns.used) + self.columns.index(column),
            sample=table.sample(column)[:_SAMPLED],
            instants=Instants(self._options.time_format if is_time else None),
            own_type=column.entry.type(column.type) if column.entry else column.type,
        )

    def select(self, statement: Statement) -> Finish[Verdict]:
        statement.define_all({use.name: use.value(statement) for use in self._uses})
        names = {each: statement.output(each.outcome(statement)) for each in self._predicates}

        def finish(arrays: Arrays) -> Verdict:
            outcomes = {predicate: arrays[name] for predicate, name in names.items()}
            least, most = _bounds(self._logic, outcomes)
            is_open, undecided = (least != _TRUE) & (most == _TRUE), []
            for predicate, outcome in outcomes.items() if is_open.any() else ():
                rows = np.flatnonzero(is_open & np.ma.getmaskarray(outcome))
                is_open[rows] = False
                undecided.append((rows, predicate))
            return Verdict(least == _TRUE, undecided)

        return finish


def _bounds(logic: _Logic | Predicate, outcomes: dict[Predicate, Array]) -> tuple[Array, Array]:
    """The least and the most that each row's outcome could be, whatever its unread cells hold."""
    if isinstance(logic, Predicate):
        return filled(outcomes[logic], _FALSE), filled(outcomes[logic], _TRUE)
    least, most = zip(*(_bounds(operand, outcomes) for operand in logic.operands), strict=True)
    if logic.type == "OPERATOR_NOT":
        return _TRUE - most[0], _TRUE - least[0]
    combine = np.min if logic.type == "CONJUNCTION_AND" else np.max
    return combine(least, axis=0), combine(most, axis=0)
