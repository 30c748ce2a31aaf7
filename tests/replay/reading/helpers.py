"""Reads a log with the reader alone, into plain lists."""

import io
import tempfile
from typing import NamedTuple

import duckdb
import pyarrow as pa
import pyarrow.parquet as pq

from streammetrics.replay.options import Options
from streammetrics.replay.reading import opening
from streammetrics.replay.reading.request import Request
from streammetrics.replay.reading.text.lines import count_lines

DATABASE = duckdb.connect(config={"threads": 1, "enable_external_file_cache": False})


class Result(NamedTuple):
    rows: list  # the used cells
    lines: list  # of each row
    rejects: list  # (line, reason)
    columns: object


def fetch(cursor, scan):
    rows = cursor.execute(f"SELECT {', '.join(scan.values)} FROM {scan.source}").fetchall()
    return rows, len(rows)


def read(content, *, step=1 << 30, head=1 << 17, side="both", constants=None, **options):
    """Text arrives `step` bytes at a time."""
    request = Request(Options(**options), DATABASE, side, constants or {})
    if opening.is_table_object(content):
        table = opening.open_object(content, request)
        return _gather(table, table.chunks(0), 0)
    data = content if isinstance(content, bytes) else content.encode()
    if opening.needs_whole_file(data[:head], request.options):
        with tempfile.TemporaryFile() as file:
            file.write(data)
            table = opening.open_file(file, request)
            try:
                return _gather(table, table.chunks(0), 0)
            finally:
                table.close()
    first = data if len(data) <= head else data[: data.rfind(b"\n", 0, head) + 1]
    table = opening.open_text(first, request, lambda: [data])
    chunks = _chunks(table, data[table.start :], step)
    return _gather(table, chunks, count_lines(data[: table.start]))


def _chunks(table, data, step):
    pending = b""
    for start in range(0, len(data), step):
        pending += data[start : start + step]
        if end := table.complete(pending):
            yield pending[:end]
            pending = pending[end:]
    if pending:
        yield pending


def _gather(table, chunks, before):
    result = Result([], [], [], table.columns)
    for chunk in chunks:
        part = table.read(chunk, fetch)
        result.rows.extend(part.result)
        result.lines.extend((part.row_lines() + before).tolist())
        result.rejects.extend((before + line, reason) for line, reason, _ in part.rejects)
        before += part.lines
    return result


def as_parquet(table, **options):
    sink = io.BytesIO()
    pq.write_table(pa.table(table), sink, **options)
    return sink.getvalue()
