import gzip
import os
import signal
import subprocess
import sys
import threading
from pathlib import Path

import pyarrow as pa
import pyarrow.parquet as pq
import pytest

import streammetrics as sm
from streammetrics.replay import replay
from tests.replay.helpers import (
    HEADER,
    append,
    columns,
    command,
    lines,
    state_of,
    wait_until,
    write,
)

# The command with short chunks and a checkpoint after each, so that a kill may land anywhere.
EAGER = """
import sys
from streammetrics import cli
from streammetrics.replay.sources import logs
from streammetrics.replay.reading.whole import sizes
from streammetrics.replay import run
logs.HEAD_BYTES = logs.CHUNK_BYTES = sizes.CHUNK_CELLS = 2000
run._Pace.run = lambda self, job: job()
sys.exit(cli.main())
"""
LONG = HEADER + lines(100_000)


def resumed(*paths, **options):
    return replay(paths or "log.csv", checkpoint="checkpoint", **options)


def counted():
    return sm.load("checkpoint").compute().n if os.path.exists("checkpoint") else 0


def start(*arguments):
    arguments = ["replay", *arguments, "--checkpoint", "checkpoint"]
    pipes = {"stdout": subprocess.PIPE, "stderr": subprocess.PIPE, "text": True}
    return subprocess.Popen([sys.executable, "-c", EAGER, *arguments], **pipes)


def test_killed_again_and_again_it_gives_the_uninterrupted_result():
    write("1.csv", HEADER + lines(8000, 1) + "1,1,?\n" + lines(4000, 2))
    write("2.gz", gzip.compress((HEADER + lines(12_000, 3)).encode()))
    table = dict(zip(("label", "pred", "score"), columns(30_000, 4), strict=True))
    pq.write_table(pa.table(table), "3.parquet", row_group_size=1000)
    arguments = ["1.csv", "2.gz", "3.parquet", "--skip-bad-rows", "--weight", "score", "--json"]
    arguments += ["--max-bins", "256"]
    for rows, kind in [(1, "KILL"), (9000, "INT"), (13_000, "KILL"), (25_000, "KILL")]:
        with start(*arguments) as process:
            wait_until(lambda rows=rows: counted() >= rows or process.poll() is not None)
            process.send_signal(getattr(signal, f"SIG{kind}"))
            output, errors = process.communicate()
        assert process.returncode == (130 if kind == "INT" else -signal.SIGKILL), errors
        assert not output
        assert "Traceback" not in errors
    assert counted() < 54_000
    finished = command("replay", *arguments, "--checkpoint", "checkpoint")
    assert finished.stdout == command("replay", *arguments, "--save", "whole").stdout
    assert sm.load("checkpoint") == sm.load("whole")


def test_a_second_replay_on_one_checkpoint_is_turned_away():
    with start(write("log.csv", HEADER + lines(50)), "--follow") as first:
        try:
            wait_until(counted)
            with pytest.raises(ValueError, match="another replay is using"):
                resumed()
        finally:
            first.kill()
    assert resumed().accumulator == replay("log.csv").accumulator


@pytest.mark.parametrize("end", ["\n", "\r\n"])
def test_a_log_cut_at_any_byte_resumes(end):
    whole = f'\ufefftext,{HEADER}a,1,1,0.75\n"b\n1,1,1,1\n",0,1,0.125\né,0,0,0.5\n'
    whole = whole.replace("\n", end).encode()
    for size in range(whole.index(b"\n") + 1, len(whole) + 1):
        write("log.csv", whole[:size]) if not os.path.exists("log.csv") else append(
            "log.csv", whole[size - 1 : size]
        )
        report = resumed()
    assert (report.rows, report.accumulator) == (3, state_of(whole))


def test_an_unfinished_line_is_held_back():
    write("log.csv", HEADER + "1,1,0.9\n0,0,0.1")
    for _ in range(2):
        report = resumed()
        assert (report.rows, report.to_dict()["held_back"]) == (1, 1)
        assert "unfinished last line of log.csv" in str(report)
    append("log.csv", "25\n")
    assert resumed().to_dict() == replay("log.csv").to_dict()


def test_a_grown_log_goes_on_with_its_line_numbers():
    write("log.csv", LONG)
    resumed()
    append("log.csv", lines(10, 1) + "1,1,?\n")
    with pytest.raises(ValueError, match="line 100012"):
        resumed()
    chunks = []
    report = resumed(skip_bad_rows=True, progress=lambda share, rows: chunks.append(rows))
    assert (chunks, report.accumulator) == ([100_010], state_of(LONG + lines(10, 1)))


@pytest.mark.parametrize("separator", [",", "\t"])
def test_an_open_quote_does_not_hold_back_the_rows_after_it(separator):
    body = "".join(f"{chr(34) * (i == 100)}text,{i % 2},{i % 3 % 2}\n" for i in range(3000))
    write("log.csv", ("text,label,pred\n" + body).replace(",", separator))
    report, plain = resumed(skip_bad_rows=True), replay("log.csv", skip_bad_rows=True)
    assert report.to_dict() == plain.to_dict()
    assert report.rows + report.skipped == 3000


def flipped(text, place):
    place = text.index("\n", place) + 1
    return text[:place] + "10"[int(text[place])] + text[place + 1 :]


@pytest.mark.parametrize(
    "change",
    [
        lambda text: "",
        lambda text: text[: len(text) // 2],
        lambda text: text.replace("label,pred", "pred,label"),
        lambda text: flipped(text, len(text) // 2),
        lambda text: flipped(text, len(text) // 2) + lines(5),
        lambda text: flipped(text, 0) + lines(5),
        lambda text: flipped(text, len(text) - 40) + lines(5),
    ],
)
@pytest.mark.parametrize("text", [HEADER + lines(50), LONG], ids=["short", "long"])
def test_a_replaced_or_truncated_log_is_noticed(change, text):
    write("log.csv", text)
    resumed()
    before = Path("checkpoint").read_bytes()
    write("log.csv", change(text))
    with pytest.raises(ValueError, match="replaced or truncated"):
        resumed()
    assert Path("checkpoint").read_bytes() == before


def test_a_compressed_log_may_grow_but_not_in_mid_line():
    write("log.gz", gzip.compress((HEADER + "1,1,0.5\n").encode()))
    resumed("log.gz")
    assert resumed(append("log.gz", gzip.compress(b"0,0,0.1"))).rows == 2
    with pytest.raises(ValueError, match="replaced"):
        resumed(append("log.gz", gzip.compress(b"25\n")))


def test_changed_options_and_logs_are_noticed():
    write("log.csv", HEADER + lines(20) + "1,1,?\n")
    resumed(skip_bad_rows=True, save="saved")
    with pytest.raises(ValueError, match="--skip-bad-rows was True and is not set"):
        resumed()
    with pytest.raises(ValueError, match="--weight was not set and is 'score'"):
        resumed(skip_bad_rows=True, weight="score")
    with pytest.raises(ValueError, match="not among the logs"):
        resumed(write("other.csv", HEADER + lines(20, 1)), skip_bad_rows=True)
    with pytest.raises(ValueError, match="not a checkpoint"):
        replay("log.csv", checkpoint="saved")
    assert resumed("*.csv", skip_bad_rows=True).rows == 40


def test_a_log_is_recognised_after_rotation():
    write("app.log", HEADER + lines(20, 1))
    resumed("app.log*")
    write("app.log.1.gz", gzip.compress((HEADER + lines(20, 1) + lines(5, 2)).encode()))
    write("app.log", HEADER + lines(9, 3))
    whole = state_of(HEADER + lines(20, 1) + lines(5, 2) + lines(9, 3))
    assert resumed("app.log*").accumulator == resumed("app.log*").accumulator == whole
    os.remove("app.log.1.gz")
    assert resumed("app.log*").accumulator == whole


def test_a_stopped_replay_says_so_and_saves_no_partial_state(small_chunks):
    write("log.csv", HEADER + lines(500))
    stop = threading.Event()
    report = resumed(save="saved", stop=stop, progress=lambda share, rows: stop.set())
    assert report.interrupted
    assert 0 < report.rows == counted() < 500
    assert not os.path.exists("saved")
    assert resumed().accumulator == replay("log.csv").accumulator
