"""Short logs that are rotated as logrotate does it, so that every older file gets a new name."""

import gzip
import os
import random
import shutil
from pathlib import Path

import pytest

from streammetrics.replay import replay
from tests.replay.helpers import append, write
from tests.replay.scripts import followed

KINDS = {
    "labels": ("label,pred\n", "{label},{label}\n"),
    "row numbers": ("n,label,pred\n", "{n},{label},{label}\n"),
    "scores": ("label,score\n", "{label},{score:.2f}\n"),
}


def rotate(move, older):
    for age in (3, 2, 1):
        for path in Path().glob(f"app.log.{age}*"):
            path.rename(f"app.log.{age + 1}" + ".gz" * (path.suffix == ".gz"))
    if older == "compressed" and os.path.exists("app.log.2"):
        write("app.log.2.gz", gzip.compress(Path("app.log.2").read_bytes()))
        os.remove("app.log.2")
    if older == "deleted":
        Path("app.log.3").unlink(missing_ok=True)
    move("app.log", "app.log.1")


@pytest.mark.parametrize("kind", KINDS)
@pytest.mark.parametrize("older", ["kept", "compressed", "deleted"])
@pytest.mark.parametrize("move", [os.rename, shutil.copy])
@pytest.mark.parametrize("follow", [False, True])
def test_each_row_counts_once(kind, older, move, follow):
    rng, (header, row) = random.Random(kind + older), KINDS[kind]
    sizes = [15, 1, 40, 2, 5]

    def fill(size):
        for n in range(size):
            append("app.log", row.format(n=n, label=int(rng.random() < 0.1), score=rng.random()))

    def steps(reports):
        for size in sizes[1:]:
            rotate(move, older)
            write("app.log", header)
            yield
            fill(size)
            yield

    write("app.log", header)
    fill(sizes[0])
    if follow:
        report = followed("app.log*", steps)
    else:
        replay("app.log*", checkpoint="kept")
        *_, report = (replay("app.log*", checkpoint="kept") for _ in steps(None))
    assert report.rows == sum(sizes)
