"""A bad row stops the run and is located, or is left out of every metric and counted."""

import pyarrow as pa
import pyarrow.parquet as pq
import pytest

from streammetrics.replay import BadRowError, replay
from streammetrics.replay.sources import logs
from tests.replay.helpers import HEADER, lines, replayed, rows, state_of

BEFORE, AFTER = lines(200, 1), lines(100, 2)


@pytest.mark.parametrize("end", ["\n", "\r\n", "\r"])
@pytest.mark.parametrize(
    ("row", "message"),
    [
        ("Total,,15.5", " is 'Total,,15.5': it is a row of totals"),
        (",1,0.5", ", column 'label' is '': the label is missing"),
        ("1,0.25,0.5", ", column 'pred' is '0.25'"),
        ("1,1,?", r", column 'score' is '\?'"),
        ("1,1,nan", ", column 'score' is 'nan'"),
        ("1,1,-0.1", ", column 'score' is '-0.1'.*--scale"),
        ("1,1", " is '1,1': the row should have 3 cells, and has 2"),
        ("1,1,0,5", " is '1,1,0,5': the row should have 3 cells, and has 4"),
        ('1,"1,0.5', " is '1,\"1,0.5': a quote is not closed"),
    ],
)
def test_bad_text_rows(row, message, end, small_chunks):
    text = f"Title\n{HEADER}\n{BEFORE},,\n{row}\n{AFTER}".replace("\n", end)
    with pytest.raises(BadRowError, match=f"content.txt, line 205{message}"):
        replayed(text)
    report = replayed(text, skip_bad_rows=True)
    assert (report.rows, report.skipped) == (300, 1)
    assert "1 row (" in str(report)
    assert report.accumulator == state_of(HEADER + BEFORE + AFTER)


def test_the_first_rows_are_not_taken_for_a_title():
    with pytest.raises(BadRowError, match="line 4"):
        replayed("label,score\n0,0.1\n1,0.9\n" + "0,0.2,x\n" * 3)


def test_lines_inside_quotes_are_numbered(small_chunks):
    text = "text,label,pred\n" + '"a\nb\nc",1,1\n' * 200 + "x,1,\nx,,1\n"
    with pytest.raises(BadRowError, match="line 602, column 'pred'"):
        replayed(text)


@pytest.mark.parametrize(
    ("line", "message"),
    [
        ('{"p": [0.5, 0.5]}', ", column 'label' is ''"),
        ('{"label": 1, "p": [0.5, null]}', r", column 'p\[1\]' is ''"),
        ('{"label": 1, "p": [0.5, 0.5, 0]}', ", column .*not an array of 2"),
        ('{"label": 1, "p": "x"}', ", column .*not an array of 2"),
        ('{"label": 1, "p": [0.5,', " is .*not one JSON object"),
        ("null", " is 'null'"),
        ("[" * 5000, " is .*not one JSON object"),
    ],
    ids=range(7),
)
def test_bad_json_rows(line, message, small_chunks):
    good = "".join(f'{{"label": {t}, "p": [{1 - s}, {s}]}}\n' for t, _, s in rows(50))
    text = f"{good}\n{line}\n{good}"
    with pytest.raises(BadRowError, match=f"line 52{message}"):
        replayed(text, score="p")
    report = replayed(text, score="p", skip_bad_rows=True)
    assert report.skipped == 1
    assert report.accumulator == state_of(good + good, score="p")


@pytest.mark.parametrize("column", ["label", "score", "w"])
def test_bad_parquet_rows(column):
    table = {"label": [1, 0] * 2000, "score": [0.75, 0.25] * 2000, "w": [1, 2] * 2000}
    table[column][3000] = None
    pq.write_table(pa.table(table), "log.parquet", row_group_size=900)
    with pytest.raises(BadRowError, match=f"log.parquet, row 3001, column '{column}' is ''"):
        replay("log.parquet", weight="w")
    report = replay("log.parquet", weight="w", skip_bad_rows=True)
    assert (report.rows, report.skipped) == (3999, 1)


@pytest.mark.parametrize("weight", ["-1", "inf", "heavy"])
def test_bad_weights(weight):
    with pytest.raises(BadRowError, match=f"line 3, column 'w' is '{weight}'"):
        replayed(f"label,pred,w\n1,1,1\n1,1,{weight}\n", weight="w")


def test_long_lines_are_read_up_to_a_limit():
    header = "label,pred,text\n1,1,a\n"
    assert replayed(header + "0,0," + "x" * (5 << 20) + "\n1,0,b\n").rows == 3
    too_long = "x" * (logs.MAX_LINE_BYTES + 2 * logs.CHUNK_BYTES)
    with pytest.raises(ValueError, match="line 3 is over 16 MiB"):
        replayed(header + "0,0," + too_long + "\n")
    with pytest.raises(ValueError, match="line 1 is over 16 MiB"):
        replayed(too_long)
