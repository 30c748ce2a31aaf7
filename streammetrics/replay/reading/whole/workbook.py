"""A sheet of a workbook: xlsx, xlsb, xls or ods."""

import re
from collections.abc import Iterator
from contextlib import suppress
from functools import partial
from itertools import islice
from typing import IO, Any

import python_calamine as calamine

from streammetrics.replay.reading.choosing.names import matches
from streammetrics.replay.reading.columns import Column, ColumnError, listing
from streammetrics.replay.reading.request import Request
from streammetrics.replay.reading.table import RowTable
from streammetrics.replay.reading.text.delimited import Delimited
from streammetrics.replay.reading.text.header import HEADER_LINES
from streammetrics.replay.reading.whole.converted import Converted

_BREAK = re.compile(r"\r\n|[\r\n\t]")


def open_workbook(file: IO[bytes], request: Request) -> RowTable:
    """As text, the sheet has its title rows, header and numbers read like any other."""
    try:
        with calamine.CalamineWorkbook.from_filelike(file) as workbook:
            sheet = _sheet(workbook, request)
    except calamine.CalamineError as error:
        raise ValueError(f"it is not a workbook that can be read ({error})") from error
    return Converted(_lines(sheet), lambda head, _: Delimited(head, request, "\t"), request, "row")


def _sheet(workbook: Any, request: Request) -> Any:
    name = request.options.sheet
    names = workbook.sheet_names
    load = partial(workbook.get_sheet_by_name, load_merged_cells=False)
    if name is not None:
        named = matches([Column(each, (each,)) for each in names], str(name))
        if len(named) != 1:
            raise ColumnError(f"--sheet {name!r} is not one of its sheets, {listing(names)}")
        return load(named[0].name)
    filled = [sheet for sheet in map(load, names) if sheet.start is not None]
    if len(filled) > 1 and (widths := {s.width for s in filled if _has_columns(s, request)}):
        # Notes are passed over. A sheet that is as wide as the rows may hold more of them.
        filled = [sheet for sheet in filled if sheet.width >= min(widths)]
    if len(filled) > 1:
        found = listing(sheet.name for sheet in filled)
        raise ColumnError(f"several sheets have rows ({found}); choose one with --sheet")
    if not filled:
        raise ValueError("no sheet has any rows")
    return filled[0]


def _has_columns(sheet: Any, request: Request) -> bool:
    with suppress(ColumnError):
        return bool(Delimited(b"\n".join(islice(_lines(sheet), HEADER_LINES)), request, "\t"))
    return False


def _lines(sheet: Any) -> Iterator[bytes]:
    for row in sheet.iter_rows() if sheet.start is not None else ():
        yield "\t".join(map(_cell, row)).encode()


def _cell(value: Any) -> str:
    if isinstance(value, float):
        return str(int(value)) if value.is_integer() else repr(value)
    text = _BREAK.sub(" ", str(value))
    return '"' + text.replace('"', '""') + '"' if '"' in text else text
