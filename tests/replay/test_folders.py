"""A folder as a source."""

import gzip
import os
from pathlib import Path

import pyarrow as pa
import pyarrow.parquet as pq
import pytest

from streammetrics.replay import merge, replay
from tests.replay.helpers import HEADER, columns, lines, state_of, write


def put(path, content):
    Path(path).parent.mkdir(parents=True, exist_ok=True)
    return write(path, content)


def test_only_the_data_files_of_a_folder_are_read():
    put("out/part-0", HEADER + lines(20, 1))
    put("out/deep/part-1.csv.gz", gzip.compress((HEADER + lines(30, 2)).encode()))
    put("out/deep/empty.csv", "")
    for name in ("_SUCCESS", ".part-0.crc", "_temporary/0/part-2", "README.md", "part-3.csv.tmp"):
        put(f"out/{name}", "not, a log\n")
    os.symlink("..", "out/deep/up")
    put("out/page.html", "<p>a report</p>")
    for _ in range(2):
        assert replay("out", save="out/saved", checkpoint="out/checkpoint").rows == 50
    assert replay("out").accumulator == state_of(HEADER + lines(20, 1) + lines(30, 2))
    os.remove("out/checkpoint")
    assert merge("out").rows == 50


def test_the_report_names_the_logs_that_a_folder_leaves_out():
    put("out/a.csv", HEADER + lines(20, 1))
    for number, name in enumerate(["_b.csv", "c.csv.part", "d.csv~", "_SUCCESS", ".a.csv.crc"], 2):
        put(f"out/{name}", HEADER + lines(10, number))
    report = replay("out")
    assert report.to_dict()["not_read"] == ["out/_b.csv", "out/c.csv.part", "out/d.csv~"]
    assert (report.rows, "out/_b.csv, out/c.csv.part" in str(report)) == (20, True)
    report = replay(["out", "out/_b.csv"])
    assert (report.rows, len(report.to_dict()["not_read"])) == (30, 2)


def test_a_file_that_might_be_a_log_is_not_passed_over():
    put("out/a.csv", HEADER + lines(5))
    put("out/b.dat", "x,y\n1,2\n")
    with pytest.raises(ValueError, match=r"b\.dat"):
        replay("out")
    with pytest.raises(ValueError, match="also an input"):
        replay("out", save="out/b.dat")


def test_folder_names_are_columns():
    truth, _, scores = columns(300)
    regions = ["east", "a/b=c d", None] * 100
    table = pa.table({"label": truth, "score": scores, "region": regions, "day": [1, 2] * 150})
    pq.write_to_dataset(table, "out", partition_cols=["region", "day"])
    pq.write_table(table, "whole.parquet")
    expected = replay("whole.parquet", by="region,day").accumulator
    for logs in ("out", "out/region=*", "out/**/*.parquet", "out/**"):
        assert replay(logs, by="region,day").accumulator == expected
    assert replay("out", where="day = 2 AND region = 'east'").rows == 50


def test_equal_files_in_different_partitions_both_count():
    for model in "ab":
        replay(put(f"out/model={model}/0.csv", HEADER + lines(500)), by="model", save=f"{model}.sm")
    assert replay("out", by="model").rows == merge("*.sm").rows == 1000


def test_the_truth_may_lie_among_the_logs():
    put("out/scores.csv", "id,score\n1,0.9\n2,0.1\n")
    put("out/labels.csv", "id,label\n2,0\n1,1\n")
    assert replay("out", truth="out/labels.csv", id="id")["roc"].auc == 1


def test_folders_that_cannot_be_read_say_why():
    put("empty/_SUCCESS", "")
    with pytest.raises(ValueError, match="empty: the folder has no data files"):
        replay("empty")
    put("delta/_delta_log/0.json", "{}")
    put("delta/part-0.csv", HEADER + lines(5))
    with pytest.raises(ValueError, match="Delta Lake table"):
        replay("delta")


@pytest.mark.parametrize("chunks", ["small_chunks", "tmp_path"])
def test_files_that_are_read_ahead_count_as_one_log(chunks, request):
    request.getfixturevalue(chunks)
    parts = [
        "".join(f"c{n * row % 7},c{row // 280 * n},r{n}-{row // 150}\n" for row in range(300))
        for n in range(1, 10)
    ]
    for number, rows in enumerate(parts):
        put(f"out/part-{number}.csv", "label,prediction,region\n" + rows)
    whole = put("whole.csv", "label,prediction,region\n" + "".join(parts))
    assert replay("out", by="region").accumulator == replay(whole, by="region").accumulator


@pytest.mark.skipif(not os.path.isdir("/proc/self/fd"), reason="it counts open files")
def test_the_first_faulty_file_is_named_and_none_stays_open():
    for number in range(8):
        put(f"out/part-{number}.csv", HEADER + lines(50, number) + "1,1,?\n" * (number == 2))
    put("out/part-3.csv", gzip.compress((HEADER + lines(50, 3)).encode())[:-20])
    before = len(os.listdir("/proc/self/fd"))
    with pytest.raises(ValueError, match=r"part-2\.csv, line 52"):
        replay("out")
    with pytest.raises(ValueError, match=r"part-3\.csv is damaged"):
        replay("out", skip_bad_rows=True)
    assert len(os.listdir("/proc/self/fd")) <= before


def test_a_file_that_is_read_ahead_is_refused_for_its_first_fault():
    put("out/part-0.csv", HEADER + lines(50))
    rows = HEADER + "1,1,?\n" + lines(30_000, 1)
    put("out/part-1.csv", gzip.compress(rows.encode())[:-20])
    with pytest.raises(ValueError, match=r"part-1\.csv, line 2,"):
        replay("out")


def test_other_columns_are_named_before_a_filter_that_they_break():
    put("out/part-0.csv", "label,prediction,region\n1,0,x\n")
    put("out/part-1.csv", "label,score\n1,0.5\n")
    with pytest.raises(ValueError, match=r"part-1\.csv has other columns"):
        replay("out", where="region = 'x'")
