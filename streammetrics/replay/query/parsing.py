"""Chunks of a log to NumPy columns, by DuckDB, on any thread."""

import csv
import io
import tempfile
from contextlib import suppress
from dataclasses import dataclass, field, replace
from itertools import islice
from typing import IO, Any

import duckdb
import numpy as np

from streammetrics.inputs.arrays import Array
from streammetrics.inputs.labels.columns import Coded, factorize
from streammetrics.replay.options import Options
from streammetrics.replay.query.times import Times
from streammetrics.replay.reading import sql
from streammetrics.replay.reading.columns import NUMBER_ROLES
from streammetrics.replay.reading.parquet import Parquet
from streammetrics.replay.reading.tables import Scan, Table, TextTable, scan_text

_LABEL_ROLES = ("true", "pred", "by")
# Each query spells these out, so more of them would cost more than they save.
_MOST_KNOWN = 4096
_ROWS_SAMPLED = 1000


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


def path_of(file: IO[bytes]) -> str:
    """A path to an open file, which DuckDB cannot take for a pattern or an address."""
    return f"/dev/fd/{file.fileno()}"


@dataclass
class Parsed:
    """A chunk's cells by role. Labels are still spelled as in the log, and NaN is no number."""

    rows: int
    labels: dict[str, Coded]
    numbers: dict[str, Array]  # each is (rows, columns)
    lines: int = 0
    malformed: dict[int, str] = field(default_factory=dict)  # what is wrong, by row


class Parser:
    """Labels leave DuckDB as codes once their spelling is known, and not as Python strings."""

    def __init__(self, table: Table, database: duckdb.DuckDBPyConnection, options: Options) -> None:
        self._table = table
        self._database = database
        places = table.columns.places
        # Threads replace these without a lock: any list will do, as each query reports its own.
        self._known: dict[str, list[str]] = {role: [] for role in _LABEL_ROLES if role in places}
        self._learning = set(self._known)
        numbers = [place for role in NUMBER_ROLES for place in places.get(role, ())]
        cells = (row[place] for row in islice(table.sample(), _ROWS_SAMPLED) for place in numbers)
        self._decimal_marks = sql.decimal_marks(cells)
        self._plain_numbers = "," not in self._decimal_marks
        if "time" in places:
            self._times = Times(
                (row[places["time"][0]] for row in table.sample()), options.time_format
            )

    def parse(self, chunk: Any) -> Parsed:
        if isinstance(self._table, Parquet):
            return replace(self._query(self._table.scan(chunk)), lines=len(chunk))
        assert isinstance(self._table, TextTable)
        data = self._table.tidy(chunk)
        lines = int(np.count_nonzero(np.frombuffer(data, np.uint8) == ord("\n")))
        parsed = self._quickly(self._table, data)
        if (
            parsed is None
            or (parsed.rows != lines and parsed.rows != self._table.count_rows(data))
            or _needs_care(parsed, self._table)
        ):
            parsed = self._carefully(self._table, data)
        return replace(parsed, lines=lines)

    def _quickly(self, table: TextTable, data: bytes) -> Parsed | None:
        """None if DuckDB refuses the chunk. Numbers are read as text once one has been unusual."""
        used = table.columns.used
        text = {column.key for role, column in used if role not in NUMBER_ROLES}
        for plain in (True, False) if self._plain_numbers else (False,):
            types = ["DOUBLE" if plain and c.key not in text else "VARCHAR" for _, c in used]
            with suppress(duckdb.Error), _file_of(data) as file:
                parsed = self._query(table.scan(path_of(file), len(data), types))
                self._plain_numbers &= plain
                return parsed
        return None

    def _carefully(self, table: TextTable, data: bytes) -> Parsed:
        """Let Python split the rows, and DuckDB read their cells as it does any others."""
        text = io.StringIO()
        writer = csv.writer(text, lineterminator="\n", quoting=csv.QUOTE_ALL)
        malformed = {}
        for row, record in enumerate(table.records(data)):
            writer.writerow(record.cells)
            if record.problem:
                malformed[row] = record.problem
        data, width = text.getvalue().encode(), len(table.columns.used)
        with _file_of(data) as file:
            scan = scan_text(
                path_of(file), len(data), ",", width, range(width), ["VARCHAR"] * width
            )
            parsed = self._query(scan)
        parsed.malformed = malformed
        return parsed

    def _query(self, scan: Scan) -> Parsed:
        """Roles that are `learning` have had new spellings lately, and are read a slower way."""
        known, learning = dict(self._known), self._learning
        while True:
            arrays = self._fetch(scan, known, learning)
            unknown = {
                role for role in known if f"{role} code" in arrays and _has_unknown(arrays, role)
            }
            for place in self._table.columns.places.get("time", ()):
                if "time" in learning or np.ma.is_masked(arrays[f"time {place}"]):
                    unknown.add("time")
            if unknown <= learning:
                break
            learning = learning | unknown
        self._learning = unknown
        labels = {role: self._labels(role, arrays, known[role]) for role in known}
        numbers = {
            role: _table([arrays[f"{role} {place}"] for place in places])
            for role, places in self._table.columns.places.items()
            if role not in known
        }
        return Parsed(len(labels["true"].codes), labels, numbers)

    def _fetch(self, scan: Scan, known: dict[str, list[str]], learning: set[str]) -> dict[str, Any]:
        outputs = {}
        for place, (role, _) in enumerate(self._table.columns.used):
            value, type_ = f"v{place}", scan.types[place]
            if role in NUMBER_ROLES:
                outputs[f"{role} {place}"] = sql.number(value, type_, self._decimal_marks)
            elif role == "time":
                read = self._times.every_way if role in learning else self._times.usual
                outputs[f"{role} {place}"] = read(value, type_)
            elif sql.is_number(type_) or (type_ == "BOOLEAN" and role != "by"):
                outputs[role] = value
            else:
                text = f"decode({value})" if type_ == "BLOB" else f"{value}::VARCHAR"
                outputs[f"{role} code"] = sql.code(text, known[role])
                if role in learning:
                    outputs[f"{role} text"] = f'CASE WHEN "{role} code" < 0 THEN {text} END'
        inner = ", ".join(f"{value} AS v{place}" for place, value in enumerate(scan.values))
        outer = ", ".join(f'{value} AS "{name}"' for name, value in outputs.items())
        with self._database.cursor() as cursor:
            query = f"SELECT {outer} FROM (SELECT {inner} FROM {scan.source})"
            return cursor.execute(query).fetchnumpy()

    def _labels(self, role: str, arrays: dict[str, Any], known: list[str]) -> Coded:
        if role in arrays:
            return _spelled_numbers(arrays[role])
        codes, spellings = np.asarray(arrays[f"{role} code"]), ["", *known]
        if not _has_unknown(arrays, role):
            return Coded(codes, spellings)
        rows = np.flatnonzero(codes < 0)
        new = factorize(np.asarray(arrays[f"{role} text"])[rows])
        codes = codes.astype(np.intp)
        codes[rows] = new.codes + len(spellings)
        plain = [text for text in new.values[:_MOST_KNOWN] if len(text) < 200 and "\0" not in text]
        self._known[role] = list(dict.fromkeys(self._known[role] + plain))[:_MOST_KNOWN]
        return Coded(codes, spellings + new.values)


def _file_of(data: bytes) -> IO[bytes]:
    """A file with no name, so that a kill leaves no part of a log behind."""
    file = tempfile.TemporaryFile()  # noqa: SIM115
    file.write(data)
    file.seek(0)
    return file


def _has_unknown(arrays: dict[str, Any], role: str) -> bool:
    return bool(arrays[f"{role} code"].min(initial=0) < 0)


def _needs_care(parsed: Parsed, table: TextTable) -> bool:
    """Whether a row might be a line of empty cells or a second header, or have kept its quotes."""
    spellings = (text for column in parsed.labels.values() for text in column.values[:_MOST_KNOWN])
    if any(text.startswith("  ") and text.lstrip().startswith('"') for text in spellings):
        return True  # DuckDB sees a quote after one space, but not after two
    truth = parsed.labels["true"]
    headers = [table.is_header(text) for text in truth.values]
    blanks = [not text.strip() for text in truth.values]
    if not any(headers) and not any(blanks[1:]) and truth.codes.all():
        return False
    if np.array(headers).take(truth.codes).any():
        return True
    rows = np.array(blanks).take(truth.codes)
    if "score" in parsed.numbers:
        return bool(np.isnan(parsed.numbers["score"][rows, 0]).any())
    predicted = parsed.labels["pred"]
    return not all(predicted.values[code].strip() for code in np.unique(predicted.codes[rows]))


def _table(columns: list[Any]) -> Array:
    filled = [np.ma.filled(column, np.nan) for column in columns]
    return filled[0][:, None] if len(filled) == 1 else np.column_stack(filled)


def _spelled_numbers(column: Any) -> Coded:
    """A typed column as codes, with the spellings that its values would have in text."""
    missing = np.ma.getmask(column)
    numbers = np.ma.filled(column, 0)
    numbers = numbers.view(np.int8) if numbers.dtype.kind == "b" else numbers
    low, high = numbers.min(initial=0).item(), numbers.max(initial=0).item()
    if numbers.dtype.kind in "iu" and high - low < _MOST_KNOWN:
        codes, values = numbers.astype(np.int16) + (1 - low), list(range(low, high + 1))
    else:
        found = factorize(numbers)
        codes, values = found.codes + 1, found.values
    if missing.any():
        codes[missing] = 0
    return Coded(codes, ["", *map(str, values)])
