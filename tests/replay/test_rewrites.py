"""Under --follow, files that are written again, copied slowly, or come by the thousand."""

import gzip
import io
import os
import resource
import shutil
from itertools import cycle, product
from pathlib import Path

import pandas as pd
import pytest

from streammetrics.replay import replay
from streammetrics.replay.sources import following, homes
from tests.replay.helpers import HEADER, append, lines, state_of, write
from tests.replay.scripts import followed
from tests.replay.test_overlaps import edited, label_lines

MORE = lines(7, 9)
BODIES = {
    "tiny": lines(6),
    "small": lines(40),
    "long": lines(12_000),
    "labels": label_lines(2000, 0),
    "sparse": label_lines(12_000, 0, errors=0.005),
}


def in_place(text):
    write("app.log", text)


def by_renaming(text):
    os.replace(write("next", text), "app.log")


def with_backup(text):
    os.replace("app.log", "app.log.bak")
    write("app.log", text)


def trimmed(body):
    return body[body.index("\n", len(body) // 2 - 2) + 1 :]


CHANGES = {
    "first label fixed": lambda body: edited(body, 0),
    "a label fixed": lambda body: edited(body, 0.4),
    "last label fixed": lambda body: edited(body, 1) + MORE,
    "trimmed": trimmed,
    "trimmed and grown": lambda body: trimmed(body) + MORE,
}


WAYS = [in_place, by_renaming, with_backup]


@pytest.mark.parametrize(
    ("body", "change", "put"),
    [(*pair, put) for pair, put in zip(product(BODIES, CHANGES), cycle(WAYS), strict=False)],
)
def test_an_edited_or_trimmed_log_is_refused(body, change, put):
    write("app.log", HEADER + BODIES[body])

    def steps(reports):
        put(HEADER + CHANGES[change](BODIES[body]))
        yield

    with pytest.raises(ValueError, match=r"app\.log has been edited or trimmed"):
        followed("app.log", steps)


CYCLES = [lines(100) * 12, "1,1,1\n0,1,1\n0,0,0\n" * 400]


@pytest.mark.parametrize("body", CYCLES, ids=["scores", "labels"])
@pytest.mark.parametrize("start", [0, 7])
def test_a_monotonous_log_is_told_from_its_rewrite_by_how_it_came(body, start):
    rows = body.splitlines(keepends=True)
    write("app.log", HEADER + body)

    def rotate(reports):
        os.rename("app.log", "older")
        write("app.log", HEADER + "".join(rows[start:]))
        yield

    def trim(reports):
        by_renaming(HEADER + "".join(rows[start + 601 :]))
        yield

    assert followed("app.log", rotate).rows == 2400 - start
    with pytest.raises(ValueError, match="edited or trimmed"):
        followed("app.log", trim)


def test_a_checkpoint_goes_on_refusing_the_rewritten_log():
    write("app.log", HEADER + lines(40))

    def steps(reports):
        in_place("")
        yield
        in_place(HEADER + trimmed(lines(40)) + MORE)
        yield

    with pytest.raises(ValueError, match="edited or trimmed"):
        followed("app.log", steps, checkpoint="checkpoint")
    with pytest.raises(ValueError, match="replaced or truncated"):
        replay("app.log", checkpoint="checkpoint")


@pytest.mark.parametrize("put", WAYS)
@pytest.mark.parametrize("body", BODIES.values(), ids=BODIES)
def test_a_log_that_is_slowly_written_again_with_more_rows_goes_on(body, put):
    text = HEADER + body + MORE
    write("app.log", HEADER + body)

    def steps(reports):
        put("")
        for start, end in [(0, 5), (5, 21), (21, len(body) // 2 + 21), (len(body) // 2 + 21, None)]:
            yield
            assert reports[-1].rows == body.count("\n")
            append("app.log", text[start:end])
        yield

    assert followed("app.log*", steps).accumulator == state_of(text)


@pytest.mark.parametrize("name", ["app.log.1", "app.log.1.gz", "app-old/elsewhere"])
@pytest.mark.parametrize("body", ["small", "long", "labels"])
def test_a_copy_that_stalls_counts_once(body, name):
    text = (HEADER + BODIES[body]).encode()
    copy = gzip.compress(text, 1) if name.endswith("gz") else text
    write("app.log", text)
    os.mkdir("app-old")

    def steps(reports):
        write(name, copy[: len(copy) // 2])
        yield from range(3)
        assert name in str(reports[-1])
        append(name, copy[len(copy) // 2 :])
        yield
        write("app.log", HEADER + MORE)
        yield

    assert followed("app*", steps).accumulator == state_of(text + MORE.encode())


@pytest.mark.parametrize("most_open", [1, 8])
@pytest.mark.parametrize("rotate", [shutil.copy, os.rename])
def test_rows_written_just_before_a_rotation_are_found(rotate, most_open, monkeypatch):
    monkeypatch.setattr(homes, "MOST_OPEN", most_open)
    write("app.log", HEADER + lines(3, 1))
    write("other.log", HEADER + lines(3, 2))

    def steps(reports):
        rotate(append("app.log", lines(3, 3)), "app.log.1")
        write("app.log", HEADER + lines(3, 4))
        yield
        append("app.log.1", lines(3, 5))  # by a writer that is slow to move on
        yield

    expected = state_of(HEADER + "".join(lines(3, seed) for seed in range(1, 6)))
    assert followed("*.log", steps).accumulator == expected


def test_a_header_alone_gives_a_report_and_binds_nothing():
    write("app.log", "label,score\n")

    def steps(reports):
        assert reports[-1].rows == 0
        append("app.log", '2,"[0.1, 0.2, 0.7]"\n')
        yield

    assert followed("app.log", steps, checkpoint="checkpoint")["confusion"].labels == (0, 1, 2)


def parquet(body):
    return pd.read_csv(io.StringIO(HEADER + body)).to_parquet()


def test_new_files_of_a_folder_count_once_they_are_whole(monkeypatch):
    os.mkdir("out")

    def steps(reports):
        os.mkdir("out/day=1")
        write("out/day=1/a.csv", HEADER + lines(5, 1))
        write("out/day=1/b.parquet", parquet(lines(9, 2))[:-50])
        write("out/_SUCCESS", "done\n")
        yield
        assert (reports[-1].rows, reports[-1].to_dict()["held_back"]) == (5, 1)
        append("out/day=1/b.parquet", parquet(lines(9, 2))[-50:])
        yield
        assert (reports[-1].value("groups.1.rows"), reports[-1].to_dict()["held_back"]) == (14, 0)
        monkeypatch.setattr(following, "PATIENCE_SECONDS", -1)
        write("out/day=1/c.gz", gzip.compress((HEADER + MORE).encode())[:-9])
        yield

    with pytest.raises(ValueError, match=r"c\.gz is damaged or cut short"):
        followed("out", steps, by="day", save="out/saved", checkpoint="out/checkpoint")


@pytest.mark.parametrize("put", [in_place, by_renaming])
def test_a_parquet_file_that_is_written_again_is_refused(put):
    write("app.log", parquet(lines(9)))

    def steps(reports):
        put(parquet(lines(9)))
        yield
        put(parquet(lines(9) + MORE))
        yield

    with pytest.raises(ValueError, match="has been replaced"):
        followed("app.log", steps)


@pytest.mark.parametrize("compress", [gzip.compress, bytes])
def test_more_files_than_descriptors_are_followed(compress, monkeypatch):
    monkeypatch.setattr(homes, "MOST_OPEN", 8)
    for number in range(70):
        write(f"log.{number}", compress(f"{HEADER}1,1,0.5\n".encode()))

    def steps(reports):
        append("log.0", compress(b"0,0,0.1\n"))
        write("log.new", compress(f"{HEADER}1,1,0.5\n".encode()))
        yield

    limits = resource.getrlimit(resource.RLIMIT_NOFILE)
    in_use = len(list(Path("/dev/fd").iterdir()))
    resource.setrlimit(resource.RLIMIT_NOFILE, (in_use + 40, limits[1]))
    try:
        assert followed("log.*", steps).rows == 72
    finally:
        resource.setrlimit(resource.RLIMIT_NOFILE, limits)


@pytest.mark.parametrize("options", [{"id": "score"}, {"truth": "truth.csv"}])
def test_ids_and_late_labels_are_refused_where_rows_keep_coming(options):
    write("truth.csv", "label\n1\n")
    write("app.log", "pred,score\n1,0.5\n")
    (flag,) = options
    with pytest.raises(ValueError, match=f"--{flag} cannot be used with --follow"):
        followed("app.log", lambda reports: iter(()), **options)
    with pytest.raises(ValueError, match=f"--{flag} cannot be used with --checkpoint"):
        replay("app.log", checkpoint="checkpoint", **options)
