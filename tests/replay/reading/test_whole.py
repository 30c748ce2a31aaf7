"""JSON documents, workbooks, Arrow files, and tables in memory."""

import io
import json
import subprocess
import sys

import duckdb
import numpy as np
import openpyxl
import pandas as pd
import polars as pl
import pyarrow as pa
import pytest

from streammetrics.replay.options import Options
from streammetrics.replay.reading import opening
from streammetrics.replay.reading.request import Request
from streammetrics.replay.reading.whole import sizes
from tests.replay.reading.helpers import DATABASE, fetch, read

ROWS = [("cat" if row % 3 else "dog", row / 64) for row in range(50)]
RECORDS = [{"label": label, "score": score} for label, score in ROWS]
TABLE = pa.Table.from_pylist(RECORDS)
ELSEWHERE = duckdb.connect()


def workbook(**sheets):
    book = openpyxl.Workbook()
    for name, rows in sheets.items():
        sheet = book.create_sheet(name)
        for row in rows:
            sheet.append(row)
    book.save(file := io.BytesIO())
    return file.getvalue()


def arrow_file(new):
    with new(file := io.BytesIO(), TABLE.schema) as writer:
        writer.write_table(TABLE, max_chunksize=7)
    return file.getvalue()


LOGS = {
    "array": lambda: json.dumps(RECORDS),
    "indented array": lambda: json.dumps(RECORDS, indent=2).replace("\n", "\r\n"),
    "array with a mark": lambda: "\ufeff" + json.dumps(RECORDS),
    "array in utf-16": lambda: json.dumps(RECORDS).encode("utf-16"),
    "under a key": lambda: json.dumps({"model": "v2", "tags": [{"a": 1}], "outputs": RECORDS}),
    "under two keys": lambda: json.dumps({"run": {"outputs": RECORDS}}, indent=1),
    "indented records": lambda: "\n".join(json.dumps(record, indent=2) for record in RECORDS),
    "columns": lambda: json.dumps(TABLE.to_pydict()),
    "pandas json": lambda: TABLE.to_pandas().to_json(),
    "workbook": lambda: workbook(rows=[["Run 7"], [], ["Label", "Score"], *ROWS]),
    "arrow file": lambda: arrow_file(pa.ipc.new_file),
    "arrow stream file": lambda: arrow_file(pa.ipc.new_stream),
    "arrow table": lambda: TABLE,
    "arrow reader": lambda: TABLE.to_reader(3),
    "pandas": lambda: TABLE.to_pandas().assign(mixed=[1, "a"] * 25),
    "pandas index": lambda: TABLE.to_pandas().astype({"label": "category"}).set_index("label"),
    "polars": lambda: pl.DataFrame(RECORDS).cast({"label": pl.Categorical}),
    "lazy polars": lambda: pl.LazyFrame(RECORDS),
    "relation": lambda: ELSEWHERE.from_arrow(TABLE),
}


@pytest.mark.parametrize("log", LOGS.values(), ids=LOGS)
def test_every_kind_of_table_gives_its_rows(log, monkeypatch):
    monkeypatch.setattr(sizes, "CHUNK_CELLS", 40)
    monkeypatch.setattr(sizes, "SAMPLE_ROWS", 5)
    result = read(log())
    assert (result.rows, result.rejects) == (ROWS, [])


@pytest.mark.parametrize("name", ["workbook", "array", "arrow file"])
def test_a_file_resumes_at_any_row(name, tmp_path):
    content = LOGS[name]()
    (tmp_path / "log").write_bytes(content if isinstance(content, bytes) else content.encode())
    with open(tmp_path / "log", "rb") as file:
        table = opening.open_file(file, Request(Options(), DATABASE))
        start = sum(map(len, table.chunks(0))) - 11
        chunks = list(table.chunks(start))
        assert [row for c in chunks for row in table.read(c, fetch).result] == ROWS[-11:]
        assert table.cells(chunks[0], 0) == ["dog", str(39 / 64)]
        table.close()


def test_the_key_of_an_array_may_be_part_of_the_names():
    document = json.dumps({"train": RECORDS[:5], "test": RECORDS[5:]})
    assert read(document, true="test.label").rows == ROWS[5:]
    with pytest.raises(ValueError, match="'train', 'test' could each be the rows"):
        read(document)


def test_a_first_record_is_not_taken_for_a_document():
    line = b'{"label": "a", "score": [{"label": "a", "score": 1}]}\n'
    assert not opening.needs_whole_file(line, Options())


def test_an_entry_that_is_no_object_is_rejected():
    result = read(json.dumps([RECORDS[0], 7, None, RECORDS[1]]))
    assert (result.lines, [line for line, _ in result.rejects]) == ([1, 4], [2, 3])


def test_a_workbook_with_several_sheets_needs_one_named():
    rows = [[], [], [None, "label", "pred"], [None, 1, 'a\n"b"'], [], [None, True, 2.5]]
    assert read(workbook(Notes=[["x"]], Test=rows)).lines == [4, 6]
    book = workbook(More=[[0, 1]], Test=rows)
    with pytest.raises(ValueError, match=r"\('More', 'Test'\); choose one with --sheet"):
        read(book)
    result = read(book, sheet="test")
    assert (result.rows, result.lines) == ([("1", 'a "b"'), ("True", "2.5")], [4, 6])
    with pytest.raises(ValueError, match="--sheet 'x' is not one of its sheets"):
        read(book, sheet="x")


def test_a_stream_is_read_as_it_is_needed(monkeypatch):
    monkeypatch.setattr(sizes, "CHUNK_CELLS", 10_000)
    made = []

    def batches():
        while True:
            made.append(None)
            yield from TABLE.to_batches()

    endless = pa.RecordBatchReader.from_batches(TABLE.schema, batches())
    table = opening.open_object(endless, Request(Options(), DATABASE))
    assert len(next(table.chunks(0))) == len(made) * len(ROWS) <= 5000
    assert not table.rereadable


def test_gaps_and_odd_types_in_a_frame():
    scores = np.array([0.5, np.nan, 0.25], np.float16)
    frame = pd.DataFrame({"label": [1, "a", None], "score": scores})
    assert read(frame).rows == [("1", 0.5), ("a", None), (None, 0.25)]
    frame["band"] = pd.cut([1, 1, 3], [0, 2, 4])
    frame["month"] = pd.period_range("2024-01", periods=3, freq="M")
    assert read(frame, by="band,month").rows[2] == (None, 0.25, "(2, 4]", "2024-03")
    odd = [pl.Series("label", [7], pl.Int128), pl.Series("unused", [object()], pl.Object)]
    assert read(pl.DataFrame([*odd, pl.Series("pred", ["7"])])).rows == [("7", "7")]


@pytest.mark.parametrize("end", [-1, -31, -20])
@pytest.mark.parametrize("document", [RECORDS[:3], {"outputs": RECORDS[:3]}])
def test_a_document_that_was_cut_short_is_refused(document, end):
    with pytest.raises(ValueError, match=r"cut short|not valid JSON"):
        read(json.dumps(document)[:end])


def test_text_needs_no_optional_library(tmp_path):
    code = "import sys, streammetrics.replay.reading.opening; print(*sys.modules)"
    loaded = subprocess.run([sys.executable, "-c", code], capture_output=True, check=True).stdout
    assert not {b"pyarrow", b"python_calamine", b"pandas", b"polars"} & set(loaded.split())
