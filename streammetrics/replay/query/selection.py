"""What is read from one log: a reader for each role, the condition, and the ids."""

import math
import re
from collections.abc import Callable

import duckdb
import numpy as np

from streammetrics.replay.options import Options
from streammetrics.replay.query.ids import IdReader
from streammetrics.replay.query.joining.supply import Supply
from streammetrics.replay.query.keys import BandReader, GroupReader
from streammetrics.replay.query.labels import LabelReader, side_by_side
from streammetrics.replay.query.parsed import Cell, Columns
from streammetrics.replay.query.statement import Arrays, Finish, Statement, filled
from streammetrics.replay.query.units import UnitReader
from streammetrics.replay.reading.columns import NUMBER_ROLES, Column
from streammetrics.replay.reading.table import LogTable

# Asks a statement for some columns, and says how to make them from its arrays.
Select = Callable[[Statement], Finish[Columns]]

_LIKE_AN_ID = re.compile(r"(?i:(.*[ ._-])?(id|uuid)|file_?(name)?|image|path)|.*[a-z](Id|ID)")


class SelectedColumns:
    """The columns that a statement reads from a log, and how it reads each.

    A truth file is read only for what the logs do not `supply`.

    Attributes:
        readers: By role; each group column has its own.
        places: Where in the scan each cell is, for messages.
        extra: The columns to scan after those that the table uses.
        likely_ids: In a join line by line, a column that looks like an id, to check it by.
    """

    def __init__(
        self,
        table: LogTable,
        database: duckdb.DuckDBPyConnection,
        options: Options,
        supply: Supply | None,
    ) -> None:
        self._table, self._options = table, options
        self.is_truth = table.columns.side == "truth"
        logs = supply if self.is_truth else None
        self.readers: dict[Cell, Select] = {}
        self.places: dict[Cell, int] = {}
        for cell, places in self._roles().items():
            role, first = cell
            if not logs or cell not in logs.roles:
                self.places |= {(role, first + n): place for n, place in enumerate(places)}
                if role != "id":
                    self.readers[cell] = self._reader(cell, places)
        self.ids = IdReader(table.columns.places["id"]) if options.id else None
        condition = None
        if options.where:
            from streammetrics.replay.query.filtering.condition import Condition  # slow to import

            condition = Condition(table, database, options, logs)
        self.condition = condition if condition and condition.parts else None
        self.extra: list[Column] = [*condition.columns] if condition else []
        used = len(table.columns.used)
        self.places |= {("where", place): place for place in range(used, used + len(self.extra))}
        self.likely_ids = self._likely_ids() if supply and not options.id else {}
        if supply:
            supply.admit(table, set(self.readers), condition.parts if condition else set())

    def titles(self) -> dict[Cell, str]:
        columns = [*(column for _, column in self._table.columns.used), *self.extra]
        return {cell: columns[place].title for cell, place in self.places.items()}

    def _roles(self) -> dict[Cell, list[int]]:
        """The places of each role. Group columns are numbered as in the options."""
        columns = self._table.columns
        roles = {(role, 0): places for role, places in columns.places.items() if role != "by"}
        for name, place in zip(columns.by_names, columns.places.get("by", ()), strict=True):
            roles["by", self._options.by_columns.index(name)] = [place]
        return roles

    def _reader(self, cell: Cell, places: list[int]) -> Select:
        (role, number), options = cell, self._options
        if role in NUMBER_ROLES:
            return _numbers(role, places)
        if role == "unit":
            ids = self._table.columns.places.get("id", []) if options.for_comparing else []
            are_ids = options.unit_columns == options.id_columns
            return UnitReader(ids if ids and are_ids else places, ids).select
        if role == "time":
            from streammetrics.replay.query.clock.reader import TimeReader  # slow to import

            sample = self._table.sample(self._table.columns.used[places[0]][1])
            return TimeReader(places[0], sample, options).select
        if role != "by":
            return _labels(role, [LabelReader(place, self._sample(place)) for place in places])
        name = options.by_columns[number]
        if edges := options.band_edges.get(name):
            return BandReader(name, places[0], edges, number).select
        return GroupReader(name, places[0], self._sample(places[0])).select

    def _sample(self, place: int) -> list[str]:
        return self._table.sample_so_far(self._table.columns.used[place][1])

    def _likely_ids(self) -> dict[str, IdReader]:
        used = [column for _, column in self._table.columns.used]
        for column in self._table.found:
            if column.key and column not in used and _LIKE_AN_ID.fullmatch(column.name):
                self.extra.append(column)
                return {column.name.casefold(): IdReader([len(used) + len(self.extra) - 1])}
        return {}


def _labels(role: str, readers: list[LabelReader]) -> Select:
    def select(statement: Statement) -> Finish[Columns]:
        finishes = [reader.select(statement) for reader in readers]

        def finish(arrays: Arrays) -> Columns:
            columns = [each(arrays) for each in finishes]
            return {("label", role): columns[0] if len(columns) == 1 else side_by_side(columns)}

        return finish

    return select


def _numbers(role: str, places: list[int]) -> Select:
    def select(statement: Statement) -> Finish[Columns]:
        names = [statement.output(statement.cells[place]) for place in places]

        def finish(arrays: Arrays) -> Columns:
            columns = [filled(arrays[name], math.nan) for name in names]
            table = columns[0][:, None] if len(columns) == 1 else np.column_stack(columns)
            return {("number", role): table}

        return finish

    return select
