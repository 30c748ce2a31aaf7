"""JSON that is not a record to a line: an array, an object with one, or indented records."""

import json
import os
import re
from collections.abc import Iterator
from contextlib import suppress
from typing import IO, Any

from streammetrics.replay.options import Options
from streammetrics.replay.reading import sql
from streammetrics.replay.reading.choosing.names import loosely, usual_role
from streammetrics.replay.reading.choosing.roles import name_roles
from streammetrics.replay.reading.columns import ColumnError, listing
from streammetrics.replay.reading.duck import path_of
from streammetrics.replay.reading.request import Request
from streammetrics.replay.reading.table import RowTable
from streammetrics.replay.reading.text.json_lines import (
    JsonLines,
    columns_of,
    field_paths,
    structs_of,
)
from streammetrics.replay.reading.text.lines import MAX_LINE_BYTES
from streammetrics.replay.reading.whole.converted import Converted

MAX_OBJECT_BYTES = 256 << 20  # unlike an array, an object has to be in memory as a whole
_END_BYTES = 4096
_RECORDS_AT_A_TIME = 8192
_RECORDS_SAMPLED = 1000


def is_document(start: bytes, options: Options) -> bool:
    """Whether the text is JSON, but not JSON Lines."""
    text = start.decode(_encoding(start, options), errors="ignore").encode().strip()
    if re.match(rb'\[\s*(\{\s*["}]|\]\Z)', text):
        return True
    if not re.match(rb'\{\s*"', text):
        return False
    first, _, rest = text.partition(b"\n")
    if rest:
        is_open = not first.rstrip().endswith(b"}")  # or else it is a line that was cut short
        return is_open and not re.match(rb'(.*\n){0,3}\{ ?".*\}\r?(\n\{|\n?\Z)', rest)
    # One line is a first record if it has a single truth, ahead of any array of objects.
    own, *arrays = re.split(rb"\[\s*\{", first, maxsplit=1)
    wanted = loosely(str(options.true or "").rpartition(".")[2])
    for key, opening in re.findall(rb'"([^"]{1,200})"\s*:\s*(\[|\{\s*"0"|)', own):
        name = key.decode(errors="replace")
        if loosely(name) == wanted if wanted else usual_role(name) == "true":
            return bool(opening)
    return bool(arrays)


def open_json_document(file: IO[bytes], request: Request) -> RowTable:
    start = file.read(MAX_LINE_BYTES)
    under = ""
    encoding = _encoding(start, request.options)
    if encoding != "utf-8" or _is_one_object(start):
        under, lines = _loaded(file, encoding, request)
    else:
        lines = _streamed(file, request, is_array=start.lstrip().startswith(b"["))
    return Converted(
        lines, lambda head, more: JsonLines(head, request, more, under), request, "record"
    )


def _encoding(start: bytes, options: Options) -> str:
    own = json.detect_encoding(start)
    return own if own != "utf-8" else options.encoding or own


def _is_one_object(start: bytes) -> bool:
    text = start.decode(errors="replace").strip()
    with suppress(ValueError, RecursionError):
        return text.startswith("{") and json.JSONDecoder().raw_decode(text)[1] == len(text)
    return text.startswith("{")


def _streamed(file: IO[bytes], request: Request, *, is_array: bool) -> Iterator[bytes]:
    size = file.seek(0, os.SEEK_END)
    file.seek(max(size - _END_BYTES, 0))
    if is_array and not file.read().rstrip().endswith(b"]"):  # which DuckDB lets pass
        raise ValueError("its JSON array is not closed; has it been cut short?")
    file.seek(0)
    with request.database.cursor() as cursor:
        # In valid JSON, a line end can only be white space.
        cursor.execute(
            "SELECT encode(replace(replace(json, chr(10), ' '), chr(13), ' ')) "
            f"FROM read_json_objects({sql.literal(path_of(file))}, "
            f"format = '{'array' if is_array else 'unstructured'}')"
        )
        while records := cursor.fetchmany(_RECORDS_AT_A_TIME):
            yield from (record or b"null" for (record,) in records)


def _loaded(file: IO[bytes], encoding: str, request: Request) -> tuple[str, Iterator[bytes]]:
    """The key that the records are under, and their lines."""
    if file.seek(0, os.SEEK_END) > MAX_OBJECT_BYTES:
        raise ValueError(
            f"it is one JSON value of over {MAX_OBJECT_BYTES >> 20} MiB; "
            "make JSON Lines of it, as with jq -c '.records[]'"
        )
    file.seek(0)
    try:
        document = json.loads(file.read().decode(encoding))
    except (ValueError, RecursionError) as error:
        raise ValueError(f"it is not valid JSON: {error}") from None
    under, records = ("", document) if isinstance(document, list) else _records(document, request)
    return under, (json.dumps(record).encode() for record in records)


def _records(document: dict[str, Any], request: Request) -> tuple[str, list[Any]]:
    """The one table in the object that has the columns needed, or else the object as a record."""
    fitting, problem = {}, None
    for under, records in _tables(document, ()):
        objects = (record for record in records[:_RECORDS_SAMPLED] if isinstance(record, dict))
        paths = dict.fromkeys(path for record in objects for path in field_paths(record))
        try:
            name_roles(columns_of(paths, under), request, structs_of(paths, under))
            fitting[under] = records
        except ColumnError:
            problem = max(problem or ("", []), (under, records), key=lambda pair: len(pair[1]))
    if len(fitting) > 1:
        raise ColumnError(
            f"{listing(fitting)} could each be the rows; "
            f"put one before the names of the columns, as in --true {max(fitting)}.label"
        )
    with suppress(ColumnError):
        if not fitting and name_roles(columns_of(field_paths(document)), request):
            return "", [document]
    return next(iter(fitting.items()), problem or ("", [document]))


def _tables(parent: dict[str, Any], path: tuple[str, ...]) -> Iterator[tuple[str, list[Any]]]:
    """Each array of objects, and each object whose arrays are columns."""
    columns = {}
    for key, value in parent.items():
        if isinstance(value, list) and value and isinstance(value[0], dict):
            yield ".".join((*path, key)), value
        elif isinstance(value, list):
            columns[key] = dict(enumerate(value))
        elif isinstance(value, dict) and value and all(map(str.isdecimal, value)):
            columns[key] = value  # by the index of a pandas frame
        elif isinstance(value, dict):
            yield from _tables(value, (*path, key))
    if columns:
        rows = dict.fromkeys(row for column in columns.values() for row in column)
        records = [{key: cells[r] for key, cells in columns.items() if r in cells} for r in rows]
        yield ".".join(path), records
