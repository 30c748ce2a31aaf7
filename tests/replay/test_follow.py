import gzip
import json
import os
import shutil
import signal
import subprocess
import threading
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager
from pathlib import Path

import pytest

import streammetrics as sm
from streammetrics.replay import follow, replay, run
from tests.replay.helpers import COMMAND, HEADER, append, lines, state_of, wait_until, write

A, B, C = lines(30, 1), lines(20, 2), lines(10, 3)


@contextmanager
def following(logs, **options):
    """Gives a function that waits for a number of rows, and returns the report."""
    reports, stop = [], threading.Event()
    with pytest.MonkeyPatch.context() as patch, ThreadPoolExecutor(1) as pool:
        patch.setattr(run._Pace, "run", lambda self, job: job() or True)
        patch.setattr(run, "POLL_SECONDS", 0.005)
        running = pool.submit(follow, logs, reports.append, stop=stop, **options)

        def rows(count):
            wait_until(lambda: running.done() or (reports and reports[-1].rows >= count))
            assert not running.done(), running.result()
            assert reports[-1].rows == count
            return reports[-1]

        try:
            yield rows
        finally:
            stop.set()
        assert running.result().accumulator == reports[-1].accumulator


def rename(rows):
    os.rename("app.log", "app.log.1")
    write("app.log", "")
    append("app.log.1", B.rstrip())  # the writer has yet to move on
    rows(49)
    write("app.log", HEADER + C)


def copy_and_truncate(rows):
    append("app.log", B)
    rows(50)
    shutil.copy("app.log", "app.log.1")
    write("app.log", HEADER + C)


def compress(rows):
    append("app.log", B)
    rows(50)
    write("app.log.1.gz", gzip.compress(Path("app.log").read_bytes()))
    os.remove("app.log")
    write("app.log", HEADER + C)


def replace_with_longer_copy(rows):
    os.replace(write("next", HEADER + A + B + C), "app.log")


@pytest.mark.parametrize("pattern", ["app.log", "app.log*"])
@pytest.mark.parametrize("rotate", [rename, copy_and_truncate, compress, replace_with_longer_copy])
def test_rotation_loses_and_repeats_no_row(rotate, pattern):
    write("app.log", HEADER + A)
    with following(
        pattern, checkpoint="app.log.checkpoint" if "*" not in pattern else "cp"
    ) as rows:
        rows(30)
        rotate(rows)
        assert rows(60).accumulator == state_of(HEADER + A + B + C)
        append("app.log", "1,1,0.5\n")
        rows(61)
    append("app.log", "0,0,0.5\n")
    checkpoint = "app.log.checkpoint" if "*" not in pattern else "cp"
    assert replay(pattern, checkpoint=checkpoint).rows == 62


def test_a_rotated_log_may_start_with_the_same_rows():
    write("app.log", HEADER + A)
    with following("app.log") as rows:
        rows(30)
        os.rename("app.log", "old")
        write("app.log", HEADER + A)
        rows(60)


def test_logs_may_be_empty_at_first_or_appear_later():
    write("a.jsonl", "")
    with following("*", save="saved") as rows:
        append("a.jsonl", '{"label": 1, "pred": 1}\n{"label": 0,')
        assert rows(1).to_dict()["held_back"] == 1
        append("a.jsonl", ' "pred": 1}\n')
        write("b.jsonl", '{"label": "x", "pred": "x"}\n')
        assert rows(3).to_dict()["held_back"] == 0
    assert sm.load("saved").compute().n == 3


@pytest.mark.parametrize("kind", [signal.SIGINT, signal.SIGTERM])
def test_a_signal_saves_and_exits_cleanly(kind):
    arguments = ["replay", write("app.log", HEADER + A), "--follow", "--json", "--save", "saved"]
    pipes = {"stdout": subprocess.PIPE, "stderr": subprocess.PIPE}
    with subprocess.Popen([*COMMAND, *arguments], **pipes) as process:
        try:
            assert json.loads(process.stdout.readline())["rows"] == 30
            append("app.log", B)
            assert json.loads(process.stdout.readline())["rows"] == 50
        finally:
            process.send_signal(kind)
        assert (process.communicate(timeout=60)[1], process.returncode) == (b"", 0)
    assert sm.load("saved") == state_of(HEADER + A + B)
