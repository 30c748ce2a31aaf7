"""Chunks of a log to NumPy columns, by one statement each, on any thread."""

import math
import re
from collections.abc import Callable
from dataclasses import replace
from functools import lru_cache
from typing import Any, NamedTuple

import duckdb
import numpy as np

from streammetrics.inputs.arrays import Array
from streammetrics.replay.options import Options
from streammetrics.replay.query import ids
from streammetrics.replay.query.clock.reader import TimeReader
from streammetrics.replay.query.filtering.condition import Condition
from streammetrics.replay.query.joining.join import Join
from streammetrics.replay.query.keys import BandReader, GroupReader
from streammetrics.replay.query.labels import LabelReader, side_by_side
from streammetrics.replay.query.parsed import Cell, Columns, Origin, Parsed, Refused, take
from streammetrics.replay.query.statement import Arrays, Finish, NeedsCareError, Statement, only
from streammetrics.replay.reading.columns import NUMBER_ROLES, Column
from streammetrics.replay.reading.spelling import is_missing, label_named
from streammetrics.replay.reading.table import Scan, Table

# Asks a statement for some columns, and says how to make them from its arrays.
_Select = Callable[[Statement], Finish[Columns]]
_LIKE_AN_ID = re.compile(r"(?i:(.*[ ._-])?(id|uuid)|file_?(name)?|image|path)|.*[a-z](Id|ID)")


def connect() -> duckdb.DuckDBPyConnection:
    """Each query runs on the thread that asks; chunks are what run side by side."""
    database = duckdb.connect(
        config={
            "autoinstall_known_extensions": False,
            "autoload_known_extensions": False,
            # Paths are those of open files, and name another file once those are closed.
            "enable_external_file_cache": False,
            "temp_directory": "",
            "threads": 1,
        }
    )
    return database.execute("SET GLOBAL TimeZone = 'UTC'")


class _Fetched(NamedTuple):
    columns: Columns
    kept: Array | None  # the scanned rows that `columns` has, unless it has all
    filtered: Array
    refused: list[tuple[Array, str, list[Cell]]]  # rows, why, and the cells to show
    ids: ids.Ids | None


class Parser:
    """The SQL stage of one log. With a `join`, every log comes before any truth file."""

    def __init__(
        self,
        table: Table,
        database: duckdb.DuckDBPyConnection,
        options: Options,
        join: Join | None = None,
    ) -> None:
        self._table, self._options = table, options
        self._is_truth = table.columns.side == "truth"
        # What the logs supply, the truth files need not.
        settled = join.supplied if join and self._is_truth else frozenset()
        selects = {key: each for key, each in self._selects().items() if key not in settled}
        self._places = {
            cell: place for cell, place in self._cells().items() if _supply(cell) not in settled
        }
        self._extra: list[Column] = []
        self._condition = None
        parts: set[int] = set()
        if options.where:
            done = {number for role, number in settled if role == "where"}
            condition = Condition(table, database, options, done)
            if parts := condition.parts:
                self._condition = condition
                for column in condition.columns:
                    place = self._add_extra(column)
                    self._places["where", place] = place
        if join:
            join.admit({*selects, *(("where", part) for part in parts)}, is_truth=self._is_truth)
        self._readers = list(selects.values())
        self._ids = ids.IdReader(table.columns.places["id"]) if options.id else None
        self._witness = self._find_witness() if join and not options.id else {}
        columns = [*(column for _, column in table.columns.used), *self._extra]
        self._titles = {cell: columns[place].title for cell, place in self._places.items()}

    def _add_extra(self, column: Column) -> int:
        self._extra.append(column)
        return len(self._table.columns.used) + len(self._extra) - 1

    def _cells(self) -> dict[Cell, int]:
        """Each used cell's place in the scan. Groups are numbered as in the options."""
        columns, cells = self._table.columns, {}
        for role, places in columns.places.items():
            by_number = map(self._options.by_columns.index, columns.by_names)
            for number, place in zip(
                by_number if role == "by" else range(len(places)), places, strict=True
            ):
                cells[role, number] = place
        return cells

    def _selects(self) -> dict[Cell, _Select]:
        table, options = self._table, self._options
        selects: dict[Cell, _Select] = {}
        for role, places in table.columns.places.items():
            if role in NUMBER_ROLES:
                selects[role, 0] = _numbers(role, places)
            elif role in ("true", "pred"):
                selects[role, 0] = _labels(role, places)
            elif role == "time":
                sample = table.sample(table.columns.used[places[0]][1])
                selects[role, 0] = TimeReader(places[0], sample, options).select
        for name, place in zip(
            table.columns.by_names, table.columns.places.get("by", ()), strict=True
        ):
            number, edges = options.by_columns.index(name), options.band_edges.get(name)
            reader = BandReader(name, place, edges, number) if edges else GroupReader(name, place)
            selects["by", number] = reader.select
        return selects

    def _find_witness(self) -> dict[str, ids.IdReader]:
        """A column that looks like an id, by which a join line by line can be checked."""
        used = {column for _, column in self._table.columns.used}
        for column in self._table.found:
            if column.key and column not in used and _LIKE_AN_ID.fullmatch(column.name):
                return {column.name.casefold(): ids.IdReader([self._add_extra(column)])}
        return {}

    def parse(self, chunk: Any) -> Parsed:
        table = self._table
        read = table.read(chunk, self._fetch, self._extra)
        fetched = read.result

        @lru_cache(4)
        def texts(row: int) -> dict[Cell, str]:
            cells = table.cells(chunk, row, self._extra)
            return {cell: cells[place] for cell, place in self._places.items()}

        # Not the read itself, which holds the arrays.
        row_lines = replace(read, result=None).row_lines  # type: ignore[arg-type]
        origin = Origin(table.unit, read.rows, self._titles, row_lines, texts, self._is_truth)
        parsed = Parsed(fetched.kept, fetched.columns, origin, read.lines, [*read.rejects])
        parsed.ids, parsed.filtered_rows = fetched.ids, fetched.filtered
        if len(fetched.filtered) and not self._is_truth:
            parsed.taken_out["filtered"] = len(fetched.filtered)
        for rows, reason, cells in fetched.refused:
            places = zip(row_lines()[rows].tolist(), rows.tolist(), strict=True)
            parsed.rejects += [Refused(line, reason, row, cells) for line, row in places]
        return parsed

    def _fetch(self, cursor: duckdb.DuckDBPyConnection, scan: Scan) -> tuple[_Fetched, int]:
        try:
            return self._run(cursor, Statement(scan, careful=False))
        except NeedsCareError:
            return self._run(cursor, Statement(scan, careful=True))

    def _run(self, cursor: duckdb.DuckDBPyConnection, statement: Statement) -> tuple[_Fetched, int]:
        judge = self._condition.select(statement) if self._condition else None
        finishes = [select(statement) for select in self._readers]
        read_ids = self._ids.select(statement) if self._ids else None
        witnesses = {name: reader.select(statement) for name, reader in self._witness.items()}
        arrays, scanned = statement.run(cursor)
        found = read_ids(arrays) if read_ids else None
        columns: Columns = {("witness", x): read(arrays).high for x, read in witnesses.items()}
        wanted, filtered = np.ones(scanned, bool), np.empty(0, np.intp)
        refused: list[tuple[Array, str, list[Cell]]] = []
        if self._is_truth:  # the reader of the true labels comes first
            wanted = self._have_labels(finishes[0](arrays))
        if judge:
            verdict = judge(arrays)
            fails = wanted & ~verdict.passes
            for rows, predicate in verdict.undecided:
                cells = list(dict.fromkeys(("where", use.place) for use in predicate.uses))
                refused.append((rows[wanted[rows]], predicate.reason, cells))
                fails[rows] = False
            wanted, filtered = wanted & verdict.passes, np.flatnonzero(fails)
        if found and found.problems.any():
            cells = [cell for cell in self._places if cell[0] == "id"]
            for code, reason in enumerate(ids.PROBLEMS, 1):
                refused.append((np.flatnonzero(wanted & (found.problems == code)), reason, cells))
            wanted &= found.problems == 0
        kept = None if wanted.all() else np.flatnonzero(wanted)
        if kept is not None:
            arrays, columns = only(arrays, kept), take(columns, kept)
        columns |= {key: column for finish in finishes for key, column in finish(arrays).items()}
        return _Fetched(columns, kept, filtered, refused, found), scanned

    def _have_labels(self, columns: Columns) -> Array:
        """A row of a truth file with no label in it is one whose label has not come yet."""
        truth, options = columns["label", "true"], self._options
        listed = {*(options.labels or ()), *options.ignored, options.pos_label}
        is_label = [not is_missing(x.strip()) or label_named(x) in listed for x in truth.values]
        have: Array = np.array(is_label).take(truth.codes)
        return have if have.ndim == 1 else np.asarray(have.any(axis=1))


def _supply(cell: Cell) -> Cell:
    return cell if cell[0] == "by" else (cell[0], 0)


def _labels(role: str, places: list[int]) -> _Select:
    readers = [LabelReader(place) for place in places]

    def select(statement: Statement) -> Finish[Columns]:
        finishes = [reader.select(statement) for reader in readers]

        def finish(arrays: Arrays) -> Columns:
            columns = [each(arrays) for each in finishes]
            return {("label", role): columns[0] if len(columns) == 1 else side_by_side(columns)}

        return finish

    return select


def _numbers(role: str, places: list[int]) -> _Select:
    def select(statement: Statement) -> Finish[Columns]:
        names = [statement.output(statement.cells[place]) for place in places]

        def finish(arrays: Arrays) -> Columns:
            filled = [np.ma.filled(arrays[name], math.nan) for name in names]
            table = filled[0][:, None] if len(filled) == 1 else np.column_stack(filled)
            return {("number", role): table}

        return finish

    return select
