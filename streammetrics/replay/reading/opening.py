"""The table for a log, by what its first bytes or its Python type show it to be."""

import importlib
import re
from types import ModuleType
from typing import IO, Any

from streammetrics.replay.options import Options
from streammetrics.replay.reading.duck import path_of
from streammetrics.replay.reading.request import Request
from streammetrics.replay.reading.table import RowTable, TextTable
from streammetrics.replay.reading.text.delimited import Delimited
from streammetrics.replay.reading.text.json_lines import JsonLines, More, is_json
from streammetrics.replay.reading.whole.json_document import is_document, open_json_document
from streammetrics.replay.reading.whole.parquet import Parquet

_PARQUET = b"PAR1"
_ARROW_FILE = b"ARROW1\0\0"
_ARROW_STREAM = b"\xff\xff\xff\xff"
_WORKBOOKS = (b"PK\x03\x04", b"\xd0\xcf\x11\xe0")
_SAVE_AS = "save it as Parquet, CSV or JSON Lines"
_UNPACK = "unpack it first; gzip and zstd are read as they are"
_NOT_READ = {
    rb"ORC[\x00-\x1f]": f"an ORC file; {_SAVE_AS}",
    rb"Obj\x01": f"an Avro file; {_SAVE_AS}",
    rb"\x80[\x02-\x05]": f"a pickle; {_SAVE_AS}",
    rb"\x93NUMPY": f"a NumPy array; {_SAVE_AS}",
    rb"\x89HDF": f"an HDF5 file; {_SAVE_AS}",
    rb"FEA1": f"a Feather file of version 1; {_SAVE_AS}",
    rb"SQLite format 3\0|.{8}DUCK[\x00-\x7f]\0\0\0": f"a database; query it, and {_SAVE_AS}",
    rb"RD[XA][23]\n|X\n\0\0\0": f"R data; {_SAVE_AS}",
    rb"%PDF-": f"a PDF; {_SAVE_AS}",
    rb"BZh[1-9]1AY": f"compressed with bzip2; {_UNPACK}",
    rb"\xfd7zXZ": f"compressed with xz; {_UNPACK}",
    rb"\x04\x22\x4d\x18": f"compressed with LZ4; {_UNPACK}",
    rb"7z\xbc\xaf|.{257}ustar[\0 ]": f"an archive; {_UNPACK}",
}
_IN_A_WORKBOOK = rb"\[Content_Types\]\.xml|xl/|docProps/|_rels/|mimetype"


def needs_whole_file(start: bytes, options: Options) -> bool:
    """Whether a file that starts so is for `open_file`, and not for `open_text`."""
    for pattern, what in _NOT_READ.items():
        if re.match(pattern, start, re.DOTALL):
            raise ValueError(f"it is {what}")
    if start.startswith(_WORKBOOKS[0]) and not re.search(_IN_A_WORKBOOK, start):
        raise ValueError(f"it is a zip archive, and not CSV or a workbook; {_UNPACK}")
    binary = (_PARQUET, _ARROW_FILE, _ARROW_STREAM, *_WORKBOOKS)
    return start.startswith(binary) or is_document(start, options)


def open_text(head: bytes, request: Request, more: More | None = None) -> TextTable:
    """`head` is whole lines of UTF-8. `more` reads the log again from its start."""
    if b"\0" in head.lstrip().partition(b"\n")[0]:
        raise ValueError(
            "it is binary, and not CSV, JSON, Parquet, Arrow or a workbook. "
            "If it is UTF-16 text, pass --encoding utf-16-le"
        )
    return JsonLines(head, request, more) if is_json(head) else Delimited(head, request)


def open_file(file: IO[bytes], request: Request) -> RowTable:
    """The file must be able to seek, and stay open for as long as the table is read."""
    file.seek(0)
    start = file.read(len(_ARROW_FILE))
    file.seek(0)
    table: RowTable
    if start.startswith(_PARQUET):
        table = Parquet(path_of(file), request)
    elif start.startswith((_ARROW_FILE, _ARROW_STREAM)):
        streams = _optional("streams", "arrow")
        table = streams.open_arrow_file(file, request, has_footer=start == _ARROW_FILE)
    elif start.startswith(_WORKBOOKS):
        table = _optional("workbook", "excel").open_workbook(file, request)
    else:
        table = open_json_document(file, request)
    return table


def is_table_object(thing: Any) -> bool:
    # Asked of the type, as a relation or a frame would look for a column of that name.
    return any(hasattr(type(thing), name) for name in ("__arrow_c_stream__", "collect_batches"))


def open_object(thing: Any, request: Request) -> RowTable:
    """A pandas or Polars frame, a DuckDB relation, or any Arrow stream."""
    table: RowTable = _optional("streams", "arrow").open_object(thing, request)
    return table


def _optional(module: str, extra: str) -> ModuleType:
    try:
        return importlib.import_module(f"streammetrics.replay.reading.whole.{module}")
    except ModuleNotFoundError as error:
        raise ValueError(
            f'reading it needs {error.name}: pip install "streammetrics[{extra}]"'
        ) from error
