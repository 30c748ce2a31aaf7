"""--save, merge, and files that must stay whole."""

import gzip
import os
import random
import resource
import shutil

import pytest

import streammetrics as sm
from streammetrics import state_format
from streammetrics.replay import merge, replay
from tests.replay.helpers import FIXTURES, HEADER, append, columns, command, lines, write


def saved(name, body, **options):
    replay(write(f"{name}.csv", HEADER + body), save=f"{name}.sm", **options)
    return f"{name}.sm"


@pytest.mark.parametrize("options", [{}, {"by": "pred"}, {"weight": "score", "max_bins": 16}])
def test_merged_shards_equal_one_replay(options):
    options = options | {"skip_bad_rows": True}
    bodies = [lines(200, 1), lines(50, 2) + "1,1,?\n", "", "1,1,0.5\n"]
    shards = [saved(str(number), body, **options) for number, body in enumerate(bodies)]
    whole = replay("?.csv", **options)
    merge(shards[2:], save="pair.sm")
    merged = merge([shards[1], "pair.sm", shards[0]], save="all.sm")
    assert merged.to_dict() == whole.to_dict() == merge("all.sm").to_dict()
    assert merged.skipped == 1
    assert sm.load("all.sm") == whole.accumulator


def test_one_source_is_not_counted_twice():
    first, second = saved("a", lines(600, 1)), saved("b", lines(5, 2))
    merge([first, second], save="both.sm")
    replay(write("copy.gz", gzip.compress((HEADER + lines(5, 2)).encode())), save="copy.sm")
    replay(append("b.csv", lines(3, 3)), save="grown.sm")
    longer = saved("renamed", lines(600, 1) + lines(300, 4))
    for other in (first, "both.sm", "copy.sm", "grown.sm", longer):
        with pytest.raises(ValueError, match="count twice"):
            merge(["both.sm", other], save="never.sm")
    assert not os.path.exists("never.sm")
    assert merge([second, "copy.sm"], allow_repeats=True).rows == 10


def test_sources_that_only_start_alike_are_merged():
    start = lines(600)
    shards = [saved("a", start + lines(600, 1)), saved("b", start + lines(600, 2))]
    shards += [saved("c", "1,1,1\n"), saved("d", "1,1,1\n0,0,0\n")]
    assert merge(shards).rows == 2403


def test_files_from_the_library_merge_too():
    truth, predicted, scores = columns(40, 2)
    own = sm.load(saved("a", lines(30, 1))).empty()
    own.update(y_true=truth, y_pred=predicted, y_score=scores).save("own.sm")
    merged = merge(["a.sm", "own.sm"], save="both.sm")
    assert merged.accumulator == sm.load(saved("all", lines(30, 1) + lines(40, 2)))
    with pytest.raises(ValueError, match="count twice"):
        merge(["both.sm", shutil.copy("own.sm", "copy.sm")])


@pytest.mark.parametrize("wrap", [lambda roc: roc, sm.Grouped, lambda roc: sm.Window(roc, 2)])
def test_any_saved_accumulator_has_a_report(wrap):
    for step, scores in enumerate(([0.25, 0.65], [0.85, 0.45])):
        batch = {"y_true": [0, 1], "y_score": scores, "by": "g", "step": step}
        wrap(sm.ROCAccumulator()).update(batch).save(f"{step}.sm")
    report = merge("*.sm")
    assert (report.to_dict()["rows"], report.value("roc.auc")) == (4, 0.5)
    assert "0.5000" in str(report)


@pytest.mark.parametrize(
    ("first", "second", "message"),
    [
        ({"threshold": 0.4}, {"threshold": 0.6}, "threshold differs"),
        ({}, {"weight": "score"}, "--weight differs"),
        ({"by": "label"}, {"by": "pred"}, "--by differs"),
        ({"time": "pred", "every": "1h"}, {"time": "pred", "every": "1d"}, "--every"),
    ],
)
def test_shards_must_mean_the_same(first, second, message):
    with pytest.raises(ValueError, match=message):
        merge([saved("a", lines(9, 1), **first), saved("b", lines(9, 2), **second)])


@pytest.mark.parametrize("flag", ["save", "checkpoint"])
def test_an_output_never_replaces_a_log(flag):
    write("log", HEADER + lines(5))
    write("other.csv", HEADER)
    os.symlink("log", "link")
    for path, message in [
        ("./log", "also an input"),
        ("link", "also an input"),
        ("other.csv", "overwrite a log"),
        ("no/such", "does not exist"),
    ]:
        with pytest.raises(ValueError, match=message):
            replay("log", **{flag: path})
    assert replay("log").rows == 5


def test_a_state_replaces_only_a_state_and_nothing_else_does():
    log, old = write("log.csv", HEADER + lines(5)), HEADER + lines(3, 1)
    for name in ("old.json", "old.txt", "old"):
        with pytest.raises(ValueError, match="would overwrite"):
            replay(log, save=write(name, old))
        assert replay(name).rows == 3
    for name in (write("empty", ""), "state.json", "state.json"):
        replay(log, save=name)
        assert merge(name).rows == 5
    with pytest.raises(ValueError, match="would overwrite a saved state"):
        replay(log).save_html("empty")


@pytest.mark.parametrize("flag", ["--save", "--checkpoint"])
def test_a_failed_write_leaves_the_previous_file_whole(flag):
    assert command("replay", write("log.csv", HEADER + lines(10)), flag, "state").returncode == 0
    before, files = sm.load("state"), sorted(os.listdir())
    append("log.csv", lines(1000, 1))

    def fill_the_disk():  # the log's chunks fit, and its state does not
        resource.setrlimit(resource.RLIMIT_FSIZE, (14_000, 14_000))

    failed = command("replay", "log.csv", flag, "state", preexec_fn=fill_the_disk, text=True)
    assert (failed.returncode, failed.stderr) == (2, "streammetrics: state: File too large\n")
    assert (sm.load("state"), sorted(os.listdir())) == (before, files)


def test_files_of_the_first_release_still_open():
    log = write("log.csv", (FIXTURES / "log.txt").read_bytes())
    options = {"by": "region", "skip_bad_rows": True}
    assert merge(FIXTURES / "saved-1.sm").to_dict() == replay(log, **options).to_dict()
    with pytest.raises(ValueError, match="count twice"):
        replay(log, save="again.sm", **options)
        merge([FIXTURES / "saved-1.sm", "again.sm"])
    append(log, "west,1,1,0.75\n")
    resumed = replay(log, checkpoint=shutil.copy(FIXTURES / "checkpoint-1.sm", "."), **options)
    assert resumed.to_dict() == replay(log, **options).to_dict()


JUNK = [None, True, -1, 0, 1, 3, 2**32, 2**70, 0.5, float("nan"), "", "-", "\0", "\ud800", [], {}]
JUNK += [[1], [1, 2, 3], ["a"], {"a": 1}, {"every": "x"}, {"pred": "p"}]


def places(tree):
    keys = tree.keys() if isinstance(tree, dict) else range(min(len(tree), 3))
    for key in keys:
        yield tree, key
        if isinstance(tree[key], dict | list):
            yield from places(tree[key])


@pytest.mark.parametrize("use", ["merge", "resume"])
def test_damaged_files_load_or_raise_value_error(use):
    log = write("log.csv", HEADER + lines(30) + "1,1,?\n")
    replay(log, checkpoint="good", skip_bad_rows=True)
    other, good = saved("other", lines(5, 1)), open("good", "rb").read()  # noqa: SIM115
    append(log, lines(2, 2))
    rng, outcomes = random.Random(0), set()
    for _ in range(400 if use == "merge" else 150):
        document = state_format.decode(good)
        entry = document["replay"] if rng.random() < 0.85 else document
        tree, key = rng.choice(list(places(entry)))
        if rng.random() < 0.15:
            del tree[key]
        else:
            tree[key] = rng.choice(JUNK)
        write("damaged", state_format.encode(document))  # with a valid checksum
        try:
            if use == "merge":
                report = merge(["damaged", other], save="merged")
            else:
                report = replay(log, checkpoint="damaged", skip_bad_rows=True)
            outcomes.add(bool(str(report) and report.to_dict()))
        except ValueError:
            outcomes.add(False)
    assert outcomes == {True, False}
