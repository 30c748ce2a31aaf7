"""The one statement that reads a chunk, put together by the readers of its columns."""

from collections.abc import Callable, Mapping
from typing import Any, TypeAlias, TypeVar

import duckdb
import numpy as np

from streammetrics.inputs.arrays import Array
from streammetrics.replay.reading.scans import Scan

T = TypeVar("T")
Arrays: TypeAlias = Mapping[str, Any]
# What a reader leaves to be done once the statement has run.
Finish: TypeAlias = Callable[[Arrays], T]


class NeedsCareError(Exception):
    """The quick way to read a column has met a cell that only the careful way can read."""


class Statement:
    """`cells` names the scan's values. In a `careful` statement no reader takes its quick way."""

    def __init__(self, scan: Scan, *, careful: bool) -> None:
        self.scan = scan
        self.careful = careful
        self.cells = [f"v{place}" for place in range(len(scan.values))]
        self._outputs: dict[str, str] = {}
        self._joined: list[str] = []
        named = (f"{value} AS {name}" for value, name in zip(scan.values, self.cells, strict=True))
        self._source = f"SELECT {', '.join(named)} FROM {scan.source}"
        self._defined = 0

    def define(self, expression: str) -> str:
        """A name for a value, so that it is worked out once however often it is used."""
        self._defined += 1
        name = f"d{self._defined}"
        self.define_all({name: expression})
        return name

    def define_all(self, expressions: Mapping[str, str]) -> None:
        if expressions:
            self._source = f"SELECT *, {_named(expressions)} FROM ({self._source})"

    def output(self, expression: str) -> str:
        """The name of the array that will hold a value. Later outputs may use it too."""
        name = f"o{len(self._outputs)}"
        self._outputs[name] = expression
        return name

    def output_joined(self, text: str) -> str:
        """The name of one string that will hold every row's text, with nothing between."""
        self._joined.append(self.output(text))
        return self._joined[-1]

    def run(self, cursor: duckdb.DuckDBPyConnection) -> tuple[Arrays, int]:
        """The outputs by name, and the number of rows."""
        rows = f"SELECT {_named(self._outputs)} FROM ({self._source})"
        if not self._joined:
            arrays: Arrays = cursor.execute(rows).fetchnumpy()
            return arrays, len(next(iter(arrays.values())))
        # One row, so that the chunk is read once. With one thread, aggregates keep the order.
        totals = {name: f"coalesce(list({name}), [])" for name in self._outputs}
        totals |= {name: f"coalesce(string_agg({name}, ''), '')" for name in self._joined}
        row = cursor.execute(f"SELECT count(*) AS n, {_named(totals)} FROM ({rows})").fetchnumpy()
        return {name: row[name][0] for name in totals}, int(row["n"][0])


def filled(column: Any, value: Any) -> Array:
    """An output with a value for its NULLs. `np.ma.filled` would import `np.ma` even for none."""
    plain: Array = column if type(column) is np.ndarray else column.filled(value)
    return plain


def only(arrays: Arrays, rows: Any) -> Arrays:
    return {name: x.take(rows) for name, x in arrays.items() if isinstance(x, np.ndarray)}


def _named(expressions: Mapping[str, str]) -> str:
    return ", ".join(f"{expression} AS {name}" for name, expression in expressions.items())


def as_text(value: str, type_: str) -> str:
    return f"decode({value})" if type_ == "BLOB" else f"{value}::VARCHAR"


def trimmed(text: str) -> str:
    """NULL if it is blank. Looking for spaces is several times quicker than trim()."""
    padded = f"prefix({text}, ' ') OR suffix({text}, ' ') OR {text} = ''"
    return f"CASE WHEN {padded} THEN nullif(trim({text}), '') ELSE {text} END"
