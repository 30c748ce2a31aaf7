"""The long table of records as CSV, in which no cell is a formula."""

import csv
import io
import math
import os
import re
from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import replace
from itertools import compress, islice, repeat
from operator import eq
from typing import Any

import numpy as np

from streammetrics.inputs.arrays import chunks
from streammetrics.replay.counting.slices import Slices
from streammetrics.replay.sources import paths
from streammetrics.results.records import LongTable

_OWN_COLUMNS = ("member", "metric", "label", "value", "low", "high")
_OF_COMPARISON = b"path,slice,metric,rows_a,rows_b,"
_ROWS_AT_A_TIME = 1 << 14
_LONGEST_HEADER = 1 << 16
# Where a comma is the decimal mark, a spreadsheet also starts a cell after a semicolon.
_FORMULA = re.compile(r"(^|[;\t\r\n])(?=[\s\"]*[-+=@\uff0d\uff0b\uff1d\uff20])")


def long_table(slices: Slices, key_names: Mapping[str, str]) -> LongTable:
    """The records of all rows, once, and then those of each slicing's groups."""
    first, *others = (x._long_table() for x in slices.slicings.values() or [slices.result])
    for place, table in enumerate(others):
        own = ~np.ma.getmaskarray(next(iter(table.keys.values())))
        keys = {name: column[own] for name, column in table.keys.items()}
        others[place] = LongTable(keys, table.names[own], table.numbers[own])
    table = LongTable.join([first, *others])
    keys = {}
    for name, column in table.keys.items():
        shown = key_names.get(name, name)
        while shown in (*keys, *_OWN_COLUMNS):
            shown += "_key"
        keys[shown] = column
    return replace(table, keys=keys)


def rows_of(table: LongTable) -> Iterator[Sequence[Any]]:
    """The headings, and then each record."""
    columns = table._columns()
    yield list(columns)
    for part in chunks(len(table)):
        yield from zip(*(column[part].tolist() for column in columns.values()), strict=True)


def as_csv(rows: Iterable[Sequence[Any]]) -> Iterator[bytes]:
    """UTF-8, in pieces."""
    remaining = iter(rows)
    while some := list(islice(remaining, _ROWS_AT_A_TIME)):
        columns = map(_cells, zip(*some, strict=True))
        text = io.StringIO()
        # With this line end, a cell that holds either of its characters is quoted.
        csv.writer(text, lineterminator="\r\n").writerows(zip(*columns, strict=True))
        yield text.getvalue().encode(errors="backslashreplace")


def _cells(column: Sequence[Any]) -> Iterator[str]:
    """Each distinct value is spelled once. NaN, which does not equal itself, is left empty."""
    spelled = {value: _cell(value) for value in set(compress(column, map(eq, column, column)))}
    return map(spelled.get, column, repeat(""))


def _cell(value: Any) -> str:
    """Numbers stay numbers, negative or not. Text that would be a formula gets an apostrophe."""
    if isinstance(value, float) and math.isfinite(value):
        return str(int(value) if value.is_integer() and abs(value) < 1e15 else value)
    if isinstance(value, int):
        return str(value)
    return "" if value is None else _FORMULA.sub(r"\1'", str(value))


def is_earlier_table(path: str) -> bool:
    """Whether a file was written by --csv, and so may be replaced although it is named as a log."""
    if not os.path.isfile(path):
        return False
    with open(path, "rb") as file:
        header = file.readline(_LONGEST_HEADER).rstrip()
    return header.endswith(",".join(_OWN_COLUMNS).encode()) or header.startswith(_OF_COMPARISON)


def check_outputs(files: Mapping[str, str], inputs: Sequence[str], others: Sequence[str]) -> None:
    """As `paths.check_outputs`, but --csv may replace an earlier table."""
    table = files.get("--csv")
    if table is None or not is_earlier_table(table):
        paths.check_outputs(files, inputs, others)
    elif paths.identity(table) in map(paths.identity, inputs):
        raise ValueError(f"--csv {table} is also an input; choose another name")
    else:
        rest = {flag: path for flag, path in files.items() if flag != "--csv"}
        paths.check_outputs(rest, inputs, [*others, table])
