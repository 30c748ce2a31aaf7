"""Parquet."""

from collections.abc import Iterator, Sequence
from typing import Any, NamedTuple

from streammetrics.replay.reading import sql
from streammetrics.replay.reading.choosing.roles import name_roles
from streammetrics.replay.reading.columns import Column
from streammetrics.replay.reading.request import Request
from streammetrics.replay.reading.table import FetchCells, Read, RowTable, T, require_every_row
from streammetrics.replay.reading.whole import sizes


class _Node(NamedTuple):
    """A field as the file names it. DuckDB renames those that differ only in case."""

    name: str
    children: list["_Node"]


class Parquet(RowTable):
    """A chunk is a range of row numbers."""

    rows: int

    def __init__(self, path: str, request: Request) -> None:
        super().__init__(request)
        file = sql.literal(path)
        with request.database.cursor() as cursor:
            types = cursor.sql(f"FROM read_parquet({file})").types
            schema = cursor.execute(f"SELECT name, num_children FROM parquet_schema({file})")
            root = _tree(iter(schema.fetchall()))
            groups = cursor.execute(
                f"SELECT DISTINCT row_group_id, row_group_num_rows "
                f"FROM parquet_metadata({file}) ORDER BY 1"
            )
            self._group_sizes = [rows for _, rows in groups.fetchall()]
        self.rows = sum(self._group_sizes)
        # Under these names, no column of the file can hide DuckDB's own file_row_number.
        keys = [f"c{place}" for place in range(len(types))]
        self._source = f"read_parquet({file}) AS file({', '.join(keys)})"
        fields = list(_fields((), (), root, list(zip(keys, types, strict=True))))
        self.found = self._with_constants([column for column, is_leaf in fields if is_leaf])
        self._arrange(name_roles(self.found, request, [c for c, is_leaf in fields if not is_leaf]))

    def chunks(self, start: int) -> Iterator[range]:
        """They are cut where row groups end, unless one is very long."""
        wanted = sizes.chunk_rows(self.columns)
        if not start and self.rows > wanted:  # the other chunks wait for the first, so it is short
            yield range(start := min(sizes.SAMPLE_ROWS, wanted))
        end = 0
        for size in self._group_sizes:
            end += size
            while end - start > 2 * wanted:
                yield range(start, start := start + wanted)
            if end > start and (end - start >= wanted // 2 or end == self.rows):
                yield range(start, start := end)

    def known_first_chunk(self) -> range | None:
        return next(self.chunks(0), None)

    def _first_chunk(self) -> range:
        return range(min(sizes.SAMPLE_ROWS, self.rows))

    def _read(
        self, chunk: range, columns: Sequence[Column], plain: Sequence[bool], fetch: FetchCells[T]
    ) -> Read[T]:
        within = f"file_row_number >= {chunk.start} AND file_row_number < {chunk.stop}"
        cells = [(sql.field(map(str, column.key)), column.type) for column in columns]
        with self._request.database.cursor() as cursor:
            result, count = fetch(cursor, f"{self._source} WHERE {within}", cells)
        require_every_row(len(chunk), count)
        return Read(result, count, count)


def _tree(schema: Iterator[tuple[str, int | None]]) -> _Node:
    name, children = next(schema)
    return _Node(name, [_tree(schema) for _ in range(children or 0)])


def _fields(
    names: tuple[str, ...], keys: tuple[str, ...], parent: _Node, types: Sequence[tuple[str, Any]]
) -> Iterator[tuple[Column, bool]]:
    """Each field, and whether it has none of its own."""
    for node, (key, type_) in zip(parent.children, types, strict=True):
        path = (*names, node.name.strip())
        yield Column(".".join(path), (*keys, key), str(type_)), type_.id != "struct"
        if type_.id == "struct":
            yield from _fields(path, (*keys, key), node, type_.children)
