"""JSON Lines: one object on each line."""

import json
import re
from collections.abc import Iterator, Sequence
from contextlib import suppress
from typing import Any

from streammetrics.replay.options import Options
from streammetrics.replay.reading import sql
from streammetrics.replay.reading.columns import Column, ColumnError, choose
from streammetrics.replay.reading.tables import BYTE_ORDER_MARK, Record, Scan, TextTable

_NOT_AN_OBJECT = "the line is not one JSON object"
_ONE_PER_LINE = "JSON Lines has one object on each line; `jq -c '.[]'` makes that of an array"
_MAX_DEPTH = 16


def is_json(head: bytes) -> bool:
    """Whether it starts as JSON does, or would after a few stray lines."""
    start = rb'\s*(\[\s*)?\{\s*["}]|([^\n]*\n){1,5}\{ ?"[^\t\n]*\}\r?\n\{'
    return bool(re.match(start, head.removeprefix(BYTE_ORDER_MARK)))


class JsonLines(TextTable):
    """The columns are the fields of the first records; a nested one has a dotted name."""

    def __init__(self, head: bytes, options: Options) -> None:
        self._head = head
        self.start = len(BYTE_ORDER_MARK) * head.startswith(BYTE_ORDER_MARK)
        lengths: dict[tuple[str, ...], int | None] = {}
        for line in head[self.start :].splitlines():
            _note_fields(_object(line.decode(errors="surrogateescape")) or {}, (), lengths)
        if not lengths:
            raise ColumnError(_ONE_PER_LINE)
        parents = {path[:end] for path in lengths for end in range(len(path))}
        found = [
            Column(".".join(key.strip() for key in path), path, length=length)
            for path, length in lengths.items()
            if path not in parents
        ]
        self.columns = choose(found, options)

    def scan(self, path: str, size: int, types: Sequence[str]) -> Scan:
        used = self.columns.used
        tree: dict[Any, Any] = {}
        for (_, column), type_ in zip(used, types, strict=True):
            branch = tree
            for key in column.key[:-1]:
                branch = branch.setdefault(key, {})
            branch[column.key[-1]] = type_ + "[]" * (column.element is not None)
        source = (
            f"read_json({sql.literal(path)}, format = 'newline_delimited', records = true, "
            f"columns = {sql.struct((key, _type(part)) for key, part in tree.items())}, "
            f"maximum_object_size = {size + 1024})"
        )
        return Scan(source, [sql.nested(column) for _, column in used], types)

    def records(self, data: bytes) -> Iterator[Record]:
        for number, line in enumerate(data.decode(errors="surrogateescape").split("\n"), 1):
            if not line.strip():
                continue
            record = _object(line.removeprefix("\ufeff"))
            if record is None:
                yield self._malformed(number, _NOT_AN_OBJECT, line)
                continue
            yield self._checked(number, [_cell(record, column) for _, column in self.columns.used])


def _object(line: str) -> dict[str, Any] | None:
    with suppress(ValueError, RecursionError):
        value = json.loads(line)
        return value if isinstance(value, dict) else None
    return None


def _note_fields(
    record: dict[str, Any], path: tuple[str, ...], lengths: dict[tuple[str, ...], int | None]
) -> None:
    """Add each field's path, with the length of the first array that it holds."""
    for key, value in record.items():
        field = (*path, key)
        if isinstance(value, dict) and len(path) < _MAX_DEPTH:
            _note_fields(value, field, lengths)
        elif not lengths.setdefault(field, None) and isinstance(value, list):
            lengths[field] = len(value)


def _type(part: Any) -> str:
    if isinstance(part, str):
        return part
    return f"STRUCT({', '.join(f'{sql.identifier(k)} {_type(v)}' for k, v in part.items())})"


def _cell(record: Any, column: Column) -> str:
    value = record
    for key in column.key:
        value = value.get(key) if isinstance(value, dict) else None
    if column.element is not None and value is not None:
        if not isinstance(value, list) or len(value) != column.length:
            return f"(not an array of {column.length} values)"
        value = value[column.element]
    if value is None or isinstance(value, str):
        return value or ""
    return json.dumps(value, separators=(",", ":"), ensure_ascii=False)
