"""Rotating logs whose rows are too few or too alike for their content to tell them apart."""

import gzip
import os
import random
import shutil
from pathlib import Path

import pytest

from streammetrics.replay import replay
from streammetrics.replay.sources import following
from tests.replay.helpers import HEADER, append, lines, write
from tests.replay.scripts import followed
from tests.replay.test_overlaps import edited, label_lines
from tests.replay.test_rule import ROUNDS

ROW = "1,1,1\n"
BODIES = {"one": ROW, "few": ROW * 5, "constant": ROW * 2000, "cycle": lines(50) * 9}
each_body = pytest.mark.parametrize("body", BODIES.values(), ids=BODIES)


def copied(older="app.log.1"):
    shutil.copy("app.log", older)


def compressed(older="app.log.1"):
    write(older + ".gz", gzip.compress(Path("app.log").read_bytes()))


def renamed(older="app.log.1"):
    os.rename("app.log", older)


@each_body
@pytest.mark.parametrize("pattern", ["app.log", "app.log*"])
@pytest.mark.parametrize("rotate", [copied, compressed, renamed])
def test_the_older_file_shows_that_the_log_is_new(body, pattern, rotate):
    write("app.log", HEADER + body)

    def steps(reports):
        rotate()
        yield
        write("app.log", HEADER)
        for _ in range(3):
            yield
            append("app.log", body)
        yield

    assert followed(pattern, steps).rows == 4 * body.count("\n")


def test_a_cycle_is_known_for_one_though_it_came_slowly():
    write("app.log", HEADER + lines(50))

    def steps(reports):
        append("app.log", lines(50) * 3)
        yield
        copied()
        write("app.log", HEADER + lines(50))
        yield
        append("app.log", lines(50) * 4)
        yield

    assert followed("app.log*", steps).rows == 450


@each_body
def test_with_no_older_file_the_run_stops(body):
    write("app.log", HEADER + body)

    def steps(reports):
        write("app.log", "")
        yield
        append("app.log", HEADER + body * 2)
        yield

    with pytest.raises(ValueError, match="too few or too alike"):
        followed("app.log", steps)
    write("app.log", HEADER + body)
    assert followed("app.log", steps, allow_repeats=True).rows == 3 * body.count("\n")


@pytest.mark.parametrize(
    ("old", "new"),
    [
        (lines(2), edited(lines(2), 0)),
        (lines(3), edited(lines(3), 0)),
        (label_lines(6, 0), edited(label_lines(6, 0), 0)),
        (lines(4), lines(4).splitlines(keepends=True)[-1] + lines(3, 1)),
        (lines(900), "".join(lines(900).splitlines(keepends=True)[-2:])),
    ],
    ids=["two", "three", "labels", "trimmed", "trimmed to two"],
)
def test_a_few_rows_that_come_again_are_not_taken_for_a_new_log(old, new):
    write("app.log", HEADER + old)

    def steps(reports):
        os.replace(write("next", HEADER + new), "app.log")
        yield

    with pytest.raises(ValueError, match="edited or trimmed"):
        followed("app.log", steps)


def test_a_truncated_log_with_other_rows_is_new():
    write("app.log", HEADER + lines(3))

    def steps(reports):
        write("app.log", HEADER + lines(2, 1))
        yield

    assert followed("app.log", steps).rows == 5


@pytest.mark.parametrize("pattern", ["app.log", "app.log*"])
def test_a_copied_log_waits_for_its_truncation(pattern, monkeypatch):
    write("app.log", HEADER + ROW * 30)

    def steps(reports):
        append("app.log", ROW * 10)
        copied()
        yield
        assert (reports[-1].rows, reports[-1].to_dict()["held_back"]) == (30, 1)
        write("app.log", HEADER + ROW * 5)
        yield
        assert (reports[-1].rows, reports[-1].to_dict()["held_back"]) == (45, 0)
        copied("app.log.2")
        write("app.log", HEADER + ROW * 8)  # it has outgrown the last before anyone looks
        monkeypatch.setattr(following, "PATIENCE_SECONDS", -1)
        yield

    with pytest.raises(ValueError, match=r"rotated to app\.log\.2"):
        followed(pattern, steps)


@pytest.mark.parametrize("rotate", [copied, renamed])
def test_a_rotation_between_two_runs_loses_no_row(rotate):
    replay(write("app.log", HEADER + ROW * 30), checkpoint="checkpoint")
    os.utime("checkpoint", (0, 0))
    append("app.log", ROW * 10)
    rotate()
    write("app.log", HEADER + ROW * 50)
    with pytest.raises(ValueError, match=r"rotated to app\.log\.1"):
        replay("app.log", checkpoint="checkpoint")
    assert replay("app.log*", checkpoint="checkpoint").rows == 90


@pytest.mark.parametrize("seed", range(ROUNDS))
def test_like_rows_count_once_through_any_rotations(seed):
    rng = random.Random(seed)
    unit = rng.choice([ROW, ROW + "0,0,0\n", lines(5)])
    sizes = []

    def grow():
        sizes.append(rng.choice([1, 3, 40, 900]))
        append("app.log", unit * sizes[-1])

    def steps(reports):
        for number in range(6):
            if rng.random() < 0.5:
                rng.choice([copied, compressed, renamed])(f"app.log.{number}")
                yield from range(rng.randrange(2))
                write("app.log", HEADER)
                yield
            grow()
            yield

    write("app.log", HEADER)
    grow()
    pattern = rng.choice(["app.log", "app.log*"])
    assert followed(pattern, steps, checkpoint="kept").rows == sum(sizes) * unit.count("\n")
    grow()
    assert replay(pattern, checkpoint="kept").rows == sum(sizes) * unit.count("\n")
