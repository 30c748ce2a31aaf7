"""JSON Lines: one object on each line."""

import json
import re
from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import suppress
from typing import Any

import duckdb

from streammetrics.replay.reading import sql
from streammetrics.replay.reading.choosing.names import MissingColumnError, by_pattern
from streammetrics.replay.reading.choosing.roles import Roles, name_roles
from streammetrics.replay.reading.columns import Column, ColumnError
from streammetrics.replay.reading.entries import Element
from streammetrics.replay.reading.request import Request
from streammetrics.replay.reading.scans import Cell
from streammetrics.replay.reading.table import (
    Cursor,
    FetchCells,
    Read,
    T,
    TextTable,
    require_every_row,
)
from streammetrics.replay.reading.text.lines import (
    BYTE_ORDER_MARK,
    MAX_LINE_BYTES,
    NOT_UTF_8,
    Lines,
    complete_lines,
)

Path = tuple[int | str, ...]
More = Callable[[], Iterable[bytes]]

_NOT_AN_OBJECT = "the line is not one JSON object"
_KEY_TWICE = "the object has a field twice"
_LATE_CLASS = "it has a class that the first rows lack, and every row needs every class"
_MAX_DEPTH = 16
_MOST_FIELDS = 100_000


def is_json(head: bytes) -> bool:
    """Whether it starts as JSON does, or would after a few stray lines."""
    start = rb'\s*(\[\s*)?\{\s*["}]|([^\n]*\n){1,5}\{ ?"[^\t\n]*\}\r?\n\{'
    return bool(re.match(start, head.removeprefix(BYTE_ORDER_MARK)))


def columns_of(paths: Iterable[Path], under: str = "") -> list[Column]:
    """A nested field has a dotted name. Records that lie `under` a key may be named with it."""
    paths = list(paths)
    parents = _parents(paths)
    return [_column(path, under) for path in paths if path not in parents]


def structs_of(paths: Iterable[Path], under: str = "") -> list[Column]:
    return [_column(path, under) for path in _parents(paths)]


def _parents(paths: Iterable[Path]) -> dict[Path, None]:
    return dict.fromkeys(path[:end] for path in paths for end in range(1, len(path)))


def _column(path: Path, under: str) -> Column:
    name = ".".join(str(key).strip() for key in path)
    return Column(name, path, alias=f"{under}.{name}" if under else None)


def field_paths(record: dict[str, Any], above: Path = ()) -> Iterator[Path]:
    for key, value in record.items():
        if isinstance(value, dict) and len(above) < _MAX_DEPTH:
            yield from field_paths(value, (*above, key))
        else:
            yield (*above, key)


class JsonLines(TextTable):
    """The columns are the fields of the first records. `more` is searched for any other."""

    def __init__(
        self, head: bytes, request: Request, more: More | None = None, under: str = ""
    ) -> None:
        super().__init__(request)
        self.start = len(BYTE_ORDER_MARK) * head.startswith(BYTE_ORDER_MARK)
        self._head = head
        self._more = more
        self._under = under
        self._paths: dict[Path, None] = {}
        self._class_parents: dict[Path, list[str]] = {}
        self.found = []
        self._note_fields(head)
        if not self._paths:
            raise ColumnError("it has no JSON object with any field")
        roles = self._searching(self._name_roles)
        self._arrange(roles)
        for pattern in roles.patterns:
            for parent in {column.key[:-1] for column in by_pattern(self.found, pattern)}:
                self._class_parents.setdefault(parent, []).append(pattern.strip().lower())

    def _name_roles(self) -> Roles:
        return name_roles(self.found, self._request, structs_of(self._paths, self._under))

    def column(self, name: str, flag: str) -> Column:
        return self._searching(lambda: TextTable.column(self, name, flag))

    def _searching(self, look_up: Callable[[], T]) -> T:
        """Read on through the log for as long as a field is missing."""
        blocks = _whole_lines(self._more()) if self._more else iter(())
        while True:
            try:
                return look_up()
            except MissingColumnError as error:
                block = next(filter(self._note_fields, blocks), None)
                if block is None and self._more is None and len(self._head) >> 16:
                    raise ColumnError(f"{error}; a pipe shows only its first fields") from None
                if block is None:
                    raise
                self._head += b"\n" + block
                self._samples.clear()

    def _note_fields(self, data: bytes) -> bool:
        """Whether the records have any new field."""
        known, text = len(self._paths), _objects(data).text()
        with self._as_file(text) as path, self._request.database.cursor() as cursor:
            objects = f"SELECT row_number() OVER () AS n, json FROM {_each_line(path, len(text))}"
            structures = cursor.execute(
                f"SELECT json_structure(json) FROM ({objects}) WHERE json IS NOT NULL "
                f"AND len(json) - len(replace(replace(json, '[', ''), '{{', '')) < {1 << 14} "
                "GROUP BY 1 ORDER BY min(n)"
            ).fetchall()
        for (structure,) in structures:
            with suppress(RecursionError):
                if structure.startswith("{") and len(self._paths) < _MOST_FIELDS:
                    self._paths |= dict.fromkeys(field_paths(json.loads(structure)))
        self.found = self._with_constants(columns_of(self._paths, self._under))
        return len(self._paths) > known

    def _first_chunk(self) -> bytes:
        return self._head

    def complete(self, data: bytes) -> int:
        return complete_lines(data)

    def _read(
        self, chunk: bytes, columns: Sequence[Column], plain: Sequence[bool], fetch: FetchCells[T]
    ) -> Read[T]:
        """Reading by a schema is quicker, but fails on the whole chunk if any line misfits."""
        lines = _objects(chunk)
        with self._request.database.cursor() as cursor:
            with suppress(duckdb.Error), self._as_file(text := lines.text()) as path:
                if not self._any_late_class(cursor, path, len(text)):
                    result, count = fetch(cursor, *_by_schema(path, len(text), columns, plain))
                    if count == lines.rows:
                        return lines.read(result)
            self._reject_faults(cursor, lines, columns)
            with self._as_file(text := lines.text()) as path:
                result, count = fetch(cursor, *_by_pointer(path, len(text), columns))
        require_every_row(lines.rows, count)
        return lines.read(result)

    def _reject_faults(self, cursor: Cursor, lines: Lines, columns: Sequence[Column]) -> None:
        keys_under: dict[Path, set[str]] = {}
        for key in (column.key for column in columns):
            for depth, step in enumerate(key):
                keys_under.setdefault(key[:depth], set()).add(str(step))
        twice = []
        for parent, keys in keys_under.items():
            used = f"list_filter({_keys(parent)}, lambda key: key IN ({_listed(keys)}))"
            twice.append(f"len({used}) > list_unique({used})")
        late = " OR ".join(self._is_late(p, _keys(p)) for p in self._class_parents) or "false"
        fault = f"CASE WHEN json IS NULL THEN 1 WHEN {' OR '.join(twice)} THEN 2 WHEN {late} THEN 3"
        with self._as_file(text := lines.text()) as path:
            query = f"SELECT {fault} ELSE 0 END AS fault FROM {_each_line(path, len(text))}"
            faults = cursor.execute(query).fetchnumpy()["fault"]
        require_every_row(lines.rows, len(faults))
        for line, fault in zip(lines.row_starts()[faults > 0], faults[faults > 0], strict=True):
            malformed = _NOT_AN_OBJECT if _is_utf_8(lines[line]) else NOT_UTF_8
            lines.reject(int(line), (malformed, _KEY_TWICE, _LATE_CLASS)[int(fault) - 1])

    def _any_late_class(self, cursor: Cursor, path: str, size: int) -> bool:
        objects = f"read_json_objects({_settings(path, size)})"
        for parent in self._class_parents:
            keys = f"(SELECT DISTINCT {_keys(parent)} AS keys FROM {objects})"
            if cursor.execute(f"FROM {keys} WHERE {self._is_late(parent, 'keys')}").fetchall():
                return True
        return False

    def _is_late(self, parent: Path, keys: str) -> str:
        """SQL for whether an object has a key that fits a pattern, and that is new."""
        known = {str(p[len(parent)]) for p in self._paths if p[: len(parent)] == parent != p}
        prefix = "".join(f"{key}." for key in parent)
        fits = []
        for start in {prefix, f"{self._under}.{prefix}" if self._under else prefix}:
            name = f"lower({sql.literal(start)} || key)"
            for pattern in self._class_parents[parent]:
                before, _, after = map(sql.literal, pattern.partition("*"))
                fits.append(f"starts_with({name}, {before}) AND ends_with({name}, {after})")
        is_new = f"lambda key: key NOT IN ({_listed(known)}) AND ({' OR '.join(fits)})"
        return f"len(list_filter({keys}, {is_new})) > 0"


def _whole_lines(blocks: Iterable[bytes]) -> Iterator[bytes]:
    rest = b""
    for block in blocks:
        rest += block
        end = complete_lines(rest)
        yield rest[:end]
        rest = rest[end:]
        if len(rest) > MAX_LINE_BYTES:
            return
    yield rest


def _objects(data: bytes) -> Lines:
    """Without blank lines, and without those that do not even start as an object does."""
    lines = Lines(data)
    for line in lines.at(lines.starts_where(lines.bytes != ord("{"))):
        text = lines[line].strip()
        if not text:
            lines.drop(line)
        elif not text.startswith(b"{"):
            lines.reject(line, _NOT_AN_OBJECT)
    return lines


def _is_utf_8(line: bytes) -> bool:
    return line.decode(errors="ignore").encode() == line


def _listed(texts: Iterable[str]) -> str:
    return ", ".join(map(sql.literal, sorted(texts)))


def _keys(parent: Path) -> str:
    return f"json_keys(json, {sql.literal(sql.pointer(parent))})" if parent else "json_keys(json)"


def _settings(path: str, size: int) -> str:
    return f"{sql.literal(path)}, format = 'newline_delimited', maximum_object_size = {size + 1024}"


def _each_line(path: str, size: int) -> str:
    """A row for each line, which is NULL if it is malformed."""
    objects = f"read_json_objects({_settings(path, size)}, ignore_errors = true)"
    # Some versions of DuckDB let text after the object pass.
    return f"(SELECT CASE WHEN json_valid(json::VARCHAR) THEN json END AS json FROM {objects})"


def _by_pointer(path: str, size: int, columns: Sequence[Column]) -> tuple[str, list[Cell]]:
    pointers = ", ".join(sql.literal(sql.pointer(column.key)) for column in columns)
    source = f"(SELECT json_extract_string(json, [{pointers}]) AS v FROM {_each_line(path, size)})"
    return source, [(f"v[{place + 1}]", "VARCHAR") for place in range(len(columns))]


def _by_schema(
    path: str, size: int, columns: Sequence[Column], plain: Sequence[bool]
) -> tuple[str, list[Cell]]:
    keys = {column.key for column in columns}
    if any(key[:end] in keys for key in keys for end in range(len(key))):
        raise duckdb.BinderException("a schema cannot have both an object and one of its fields")
    tree: dict[Any, Any] = {}
    cells = []
    for column, is_plain in zip(columns, plain, strict=True):
        type_ = "VARCHAR"
        if is_plain and (column.entry is None or isinstance(column.entry, Element)):
            type_ = "DOUBLE[]" if column.entry else "DOUBLE"
        branch = tree
        for key in column.key[:-1]:
            branch = branch.setdefault(key, {})
        branch[column.key[-1]] = type_
        cells.append((sql.field(map(str, column.key)), type_))
    schema = sql.struct((key, _type(part)) for key, part in tree.items())
    return f"read_json({_settings(path, size)}, records = true, columns = {schema})", cells


def _type(part: Any) -> str:
    if isinstance(part, str):
        return part
    return f"STRUCT({', '.join(f'{sql.identifier(k)} {_type(v)}' for k, v in part.items())})"
