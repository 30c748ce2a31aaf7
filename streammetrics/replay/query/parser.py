"""Chunks of a log to NumPy columns, by one statement each, on any thread."""

from dataclasses import dataclass, field, replace
from functools import lru_cache
from typing import TYPE_CHECKING, Any

import duckdb
import numpy as np

from streammetrics.inputs.arrays import Array
from streammetrics.replay.options import Options
from streammetrics.replay.query.headers import HeaderWatch
from streammetrics.replay.query.ids import ID_PROBLEMS, Ids
from streammetrics.replay.query.joining.lines import likely_id_of
from streammetrics.replay.query.joining.supply import Supply
from streammetrics.replay.query.parsed import Cell, Columns, Origin, Parsed, Refused, take
from streammetrics.replay.query.selection import SelectedColumns
from streammetrics.replay.query.statement import NeedsCareError, Statement, only
from streammetrics.replay.reading.scans import Scan
from streammetrics.replay.reading.table import LogTable
from streammetrics.replay.spelling import is_missing, label_named

if TYPE_CHECKING:
    from streammetrics.replay.query.filtering.condition import Verdict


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


@dataclass
class _Fetched:
    """The rows of a scan: those that are `wanted`, with their `columns`, and why others are not."""

    wanted: Array
    kept: Array | None = None  # where the wanted rows are, unless they are all
    columns: Columns = field(default_factory=dict)
    filtered: Array = field(default_factory=lambda: np.empty(0, np.intp))
    refused: list[tuple[Array, str, list[Cell]]] = field(default_factory=list)
    ids: Ids | None = None

    def filter(self, verdict: "Verdict") -> None:
        for rows, predicate in verdict.undecided:
            cells = list(dict.fromkeys(("where", use.place) for use in predicate.uses))
            self._refuse(rows, predicate.reason, cells)
        self.filtered = np.flatnonzero(self.wanted > verdict.passes)
        self.wanted &= verdict.passes

    def identify(self, ids: Ids, cells: list[Cell]) -> None:
        self.ids = ids
        for code, reason in enumerate(ID_PROBLEMS, 1) if ids.problems.any() else ():
            self._refuse(np.flatnonzero(ids.problems == code), reason, cells)

    def _refuse(self, rows: Array, reason: str, cells: list[Cell]) -> None:
        self.refused.append((rows[self.wanted[rows]], reason, cells))
        self.wanted[rows] = False


class Parser:
    """The SQL stage of one log. With a join's `supply`, every log comes before any truth file."""

    def __init__(
        self,
        table: LogTable,
        database: duckdb.DuckDBPyConnection,
        options: Options,
        supply: Supply | None = None,
    ) -> None:
        self._table, self._options = table, options
        self._selection = SelectedColumns(table, database, options, supply)
        self._titles = self._selection.titles()
        self._headers = HeaderWatch(table, options)

    def parse(self, chunk: Any) -> Parsed:
        table, selection = self._table, self._selection
        floats = selection.condition.floats if selection.condition else ()
        read = table.read(chunk, self._fetch, selection.extra, floats)
        fetched = read.result

        @lru_cache(4)
        def texts(row: int) -> dict[Cell, str]:
            cells = table.cells(chunk, row, selection.extra)
            return {cell: cells[place] for cell, place in selection.places.items()}

        # Not the read itself, which holds the arrays.
        row_lines = replace(read, result=None).row_lines  # type: ignore[arg-type]
        origin = Origin(table.unit, read.rows, self._titles, row_lines, texts, selection.is_truth)
        parsed = Parsed(fetched.kept, fetched.columns, origin, read.lines, [*read.rejects])
        parsed.ids, parsed.filtered_rows = fetched.ids, fetched.filtered
        if len(fetched.filtered) and not selection.is_truth:
            parsed.taken_out["filtered"] = len(fetched.filtered)
        for rows, reason, cells in fetched.refused:
            places = zip(row_lines()[rows].tolist(), rows.tolist(), strict=True)
            parsed.rejects += [Refused(line, reason, row, cells) for line, row in places]
        parsed.rejects += self._headers.found(chunk, parsed)
        return parsed

    def _fetch(self, cursor: duckdb.DuckDBPyConnection, scan: Scan) -> tuple[_Fetched, int]:
        try:
            return self._run(cursor, Statement(scan, careful=False))
        except NeedsCareError:
            return self._run(cursor, Statement(scan, careful=True))

    def _run(self, cursor: duckdb.DuckDBPyConnection, statement: Statement) -> tuple[_Fetched, int]:
        """Rows are sifted before their cells are read, so a row that goes is never checked."""
        selection = self._selection
        judge = selection.condition.select(statement) if selection.condition else None
        finishes = {cell: select(statement) for cell, select in selection.readers.items()}
        read_ids = selection.ids.select(statement) if selection.ids else None
        likely_ids = {
            name: reader.select(statement) for name, reader in selection.likely_ids.items()
        }
        arrays, scanned = statement.run(cursor)
        fetched = _Fetched(np.ones(scanned, bool))
        if selection.is_truth:
            fetched.wanted = self._have_labels(finishes["true", 0](arrays))
        if judge:
            fetched.filter(judge(arrays))
        if read_ids:
            fetched.identify(read_ids(arrays), [cell for cell in self._titles if cell[0] == "id"])
        fetched.columns = {
            ("likely_id", name): likely_id_of(read(arrays)) for name, read in likely_ids.items()
        }
        if read_units := finishes.pop(("unit", 0), None):  # their text cannot be sifted
            fetched.columns |= read_units(arrays)
        if not fetched.wanted.all():
            fetched.kept = kept = np.flatnonzero(fetched.wanted)
            arrays, fetched.columns = only(arrays, kept), take(fetched.columns, kept)
        for finish in finishes.values():
            fetched.columns |= finish(arrays)
        return fetched, scanned

    def _have_labels(self, columns: Columns) -> Array:
        """A row of a truth file with no label in it is one whose label has not come yet."""
        truth, options = columns["label", "true"], self._options
        listed = {*(options.labels or ()), *options.ignored, options.pos_label}
        is_label = [not is_missing(x.strip()) or label_named(x) in listed for x in truth.values]
        have: Array = np.array(is_label).take(truth.codes)
        return have if have.ndim == 1 else np.asarray(have.any(axis=1))
