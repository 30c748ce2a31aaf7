"""Logs and states that share rows count them once, or are refused."""

import gzip
import io
import os
import shutil

import numpy as np
import pandas as pd
import polars as pl
import pyarrow as pa
import pytest

from streammetrics.replay import merge, replay
from tests.replay.helpers import HEADER, append, command, lines, state_of, write


def label_lines(count, seed, errors=0.2):
    """Rows that hardly vary, of which any few may be in another log by chance."""
    rng = np.random.default_rng(seed)
    truth = rng.random(count) < min(2.5 * errors, 0.5)
    predicted = truth ^ (rng.random(count) < errors)
    return "".join(f"{t:d},{p:d},{p:d}\n" for t, p in zip(truth, predicted, strict=True))


def saved(name, body):
    replay(write(f"{name}.csv", HEADER + body), save=f"{name}.sm")
    return f"{name}.sm"


@pytest.mark.parametrize("copy", ["a.csv.gz", "a.csv~", "a copy.csv"])
@pytest.mark.parametrize("count", [2, 12_000])
@pytest.mark.parametrize("checkpoint", [None, "checkpoint"])
def test_a_log_and_its_copy_count_once(copy, count, checkpoint):
    text = (HEADER + lines(count)).encode()
    write("a.csv", text)
    write(copy, gzip.compress(text, 1) if copy.endswith("gz") else text)
    for _ in range(2):
        report = replay("a*", checkpoint=checkpoint)
        assert report.accumulator == replay("a.csv").accumulator
        assert copy in str(report)
    assert replay("a*", allow_repeats=True).rows == 2 * count


@pytest.mark.parametrize("order", [["a.csv", "a.csv.bak"], ["a.csv.bak", "a.csv"]])
@pytest.mark.parametrize("count", [3, 20_000])
def test_an_older_backup_adds_nothing(order, count):
    shutil.copy(write("a.csv", HEADER + lines(count)), "a.csv.bak")
    append("a.csv", lines(count, 1))
    assert replay(order).accumulator == replay("a.csv").accumulator


def edited(text, share):
    place = text.index("\n", int(share * (len(text) - 20))) + 1
    return text[:place] + "10"[int(text[place])] + text[place + 1 :]


A, B, C = (lines(3000, seed) for seed in (1, 2, 3))
LABELS = [label_lines(3000, seed) for seed in (1, 2, 3)]
OVERLAPS = {
    "equal": (A, A),
    "start": (A + B, A),
    "end": (A + B, B),
    "short end": (A + lines(15, 4), lines(15, 4)),
    "middle": (A + B + C, B),
    "sequel": (A + B, B + C),
    "line ends": (A, A.replace("\n", "\r\n")),
    "edited first": (A, edited(A, 0)),
    "edited": (A, edited(A, 0.3)),
    "edited last": (A, edited(A, 1)),
    "edited and grown": (A, edited(A, 0.3) + B),
    "labels, end": (LABELS[0] + LABELS[1], LABELS[1]),
    "labels, middle": ("".join(LABELS), LABELS[1]),
}


@pytest.mark.parametrize("name", OVERLAPS)
def test_logs_and_states_that_overlap_are_refused(name):
    states = [saved("one", OVERLAPS[name][0]), saved("two", OVERLAPS[name][1])]
    for step in (1, -1):
        with pytest.raises(ValueError, match=r"count twice.*--allow-repeats"):
            merge(states[::step])
        with pytest.raises(ValueError, match=r"share rows.*--allow-repeats"):
            replay(["one.csv", "two.csv"][::step])
    both = replay("*.csv", allow_repeats=True)
    assert merge(states, allow_repeats=True).accumulator == both.accumulator


def test_an_overlap_never_reaches_the_checkpoint():
    replay(write("1.csv", HEADER + A + B), checkpoint="checkpoint")
    write("2.csv", HEADER + lines(20_000, 9) + B)
    with pytest.raises(ValueError, match="share rows"):
        replay("*.csv", checkpoint="checkpoint")
    assert merge("checkpoint").accumulator == state_of(HEADER + A + B)


def test_a_pipe_that_repeats_a_file_is_refused():
    done = command("replay", write("a.csv", HEADER + A), "-", input=(HEADER + A).encode())
    assert done.returncode == 2
    assert b"a.csv and standard input share rows" in done.stderr


@pytest.mark.parametrize("errors", [0.5, 0.05, 0.002])
def test_logs_of_labels_that_are_alike_by_chance_all_count(errors):
    counts = [1, 2, 3, 5, 20, 60, 200, 900] * 3
    for seed, count in enumerate(counts):
        write(f"log.{seed}", HEADER + label_lines(count, seed, errors))
    assert replay("log.*").rows == replay("log.*", checkpoint="checkpoint").rows == sum(counts)


def test_logs_that_go_round_one_cycle_all_count():
    cycle = lines(50)
    assert replay([write("a", HEADER + cycle * 10), write("b", HEADER + cycle * 13)]).rows == 1150


def test_a_copy_of_a_parquet_file_is_not_counted_again():
    pd.read_csv(io.StringIO(HEADER + lines(100))).to_parquet("a.parquet")
    shutil.copy("a.parquet", "a.parquet.bak")
    assert replay("a.*").rows == 100
    os.rename("a.parquet.bak", "b.parquet")
    with pytest.raises(ValueError, match="share rows"):
        replay("*.parquet")


def test_tables_are_known_by_their_rows():
    a, b = (pd.read_csv(io.StringIO(HEADER + text)) for text in (A, B))
    replay(a, save="a.sm")
    replay(pa.Table.from_pandas(b), save="b.sm")
    assert merge(["a.sm", "b.sm"]).accumulator == replay([a, b]).accumulator
    for repeat in (pl.from_pandas(b), [a, b], pd.concat([a, b]), b[:500], b[1000:2000]):
        replay(repeat, save="repeat.sm")
        with pytest.raises(ValueError, match="count twice"):
            merge(["b.sm", "repeat.sm"])
    for repeat in ([a, a.copy()], [a[:1]] * 2):
        with pytest.raises(ValueError, match="count twice"):
            replay(repeat)
    with pytest.raises(ValueError, match="--checkpoint needs files"):
        replay(a, checkpoint="checkpoint")


@pytest.mark.parametrize("checkpoint", [None, "checkpoint"])
def test_exports_that_overlap_by_a_few_rows_are_refused(checkpoint):
    shared = lines(40, 7)
    write("1.csv", HEADER + lines(30_000, 8) + shared)
    write("2.csv", HEADER + shared + lines(30_000, 9))
    for logs in (["1.csv", "2.csv"], ["2.csv", "1.csv"]):
        with pytest.raises(ValueError, match="share rows"):
            replay(logs, checkpoint=checkpoint and checkpoint + logs[0][0])


def test_a_small_share_in_the_middle_of_long_logs_is_refused():
    write("1.csv", HEADER + lines(300_000, 8) + A + lines(300_000, 9))
    write("2.csv", HEADER + B + A + C)
    with pytest.raises(ValueError, match="share rows"):
        replay("?.csv")


def test_a_log_that_gains_the_rows_of_another_is_refused():
    logs = [write("1.csv", HEADER + A), write("2.csv", HEADER + B)]
    replay(logs, checkpoint="checkpoint")
    append("1.csv", B)
    with pytest.raises(ValueError, match="share rows"):
        replay(logs, checkpoint="checkpoint")
    assert merge("checkpoint").rows == 6000
