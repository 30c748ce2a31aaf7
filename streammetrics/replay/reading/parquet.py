"""Parquet."""

from collections.abc import Iterator, Sequence
from dataclasses import replace
from typing import Any

import duckdb

from streammetrics.replay.options import Options
from streammetrics.replay.reading import sql
from streammetrics.replay.reading.columns import Column, choose
from streammetrics.replay.reading.tables import Record, Scan, Table

MAGIC = b"PAR1"
_CHUNK_CELLS = 1 << 21
_SAMPLE_ROWS = 2048


class Parquet(Table):
    """A chunk is a range of row numbers."""

    unit = "row"

    def __init__(self, path: str, database: duckdb.DuckDBPyConnection, options: Options) -> None:
        self._database = database
        self._source = f"read_parquet({sql.literal(path)}, file_row_number = true)"
        file = database.sql(f"FROM read_parquet({sql.literal(path)})")
        found = list(self._fields((), zip(file.columns, file.types, strict=True)))
        self.columns = choose(found, options)
        groups = database.execute(
            f"SELECT DISTINCT row_group_id, row_group_num_rows "
            f"FROM parquet_metadata({sql.literal(path)}) ORDER BY 1"
        )
        self._group_sizes = [rows for _, rows in groups.fetchall()]
        self.rows = sum(self._group_sizes)

    def _fields(self, path: tuple[str, ...], types: Any) -> Iterator[Column]:
        for name, type_ in types:
            key = (*path, name)
            column = Column(".".join(part.strip() for part in key), key, str(type_))
            if type_.id == "struct":
                yield from self._fields(key, type_.children)
            elif type_.id in ("list", "array"):
                length = f"len({sql.nested(column)})"
                query = f"SELECT {length} FROM {self._source} WHERE {length} > 0 LIMIT 1"
                first = self._database.execute(query).fetchone() or (0,)
                yield replace(column, type=str(type_.children[0][1]), length=first[0])
            else:
                yield column

    def chunks(self, start: int) -> Iterator[range]:
        """The rows from `start` on, cut where row groups end unless one is very long."""
        wanted = max(_CHUNK_CELLS // len(self.columns.used), 1)
        if not start and self.rows:  # a short first chunk shows the labels cheaply
            yield range(start := min(_SAMPLE_ROWS, wanted, self.rows))
        end = 0
        for size in self._group_sizes:
            end += size
            while end - start > 2 * wanted:
                yield range(start, start := start + wanted)
            if end > start and (end - start >= wanted // 2 or end == self.rows):
                yield range(start, start := end)

    def scan(self, rows: range) -> Scan:
        within = f"file_row_number >= {rows.start} AND file_row_number < {rows.stop}"
        columns = [column for _, column in self.columns.used]
        values = [sql.nested(column) for column in columns]
        return Scan(f"{self._source} WHERE {within}", values, [column.type for column in columns])

    def sample(self) -> Sequence[Sequence[str]]:
        return self._cells(range(_SAMPLE_ROWS))

    def record(self, rows: range, row: int) -> Record:
        return Record(row + 1, self._cells(rows[row : row + 1])[0])

    def _cells(self, rows: range) -> list[Any]:
        scan = self.scan(rows)
        cells = ", ".join(f"coalesce(({value})::VARCHAR, '')" for value in scan.values)
        return self._database.execute(f"SELECT {cells} FROM {scan.source}").fetchall()
