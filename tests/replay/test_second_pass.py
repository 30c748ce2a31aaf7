"""Crowded scores make a plain replay read its logs again, with a focus."""

import json

import numpy as np
import pandas as pd
import pyarrow as pa
import pytest
from sklearn.metrics import roc_auc_score

from streammetrics.replay import merge, replay
from tests.replay.helpers import append, command

BINS = {"max_bins": 1024}


def crowded(seed, at=0.3, count=20_000):
    rng = np.random.default_rng(seed)
    truth = (rng.random(count) < 0.3).astype(int)
    scores = at + 1e-7 * (rng.normal(size=count) + truth)
    scores[::5] = rng.random(count // 5)
    return pd.DataFrame({"label": truth, "score": scores})


def written(name, frame):
    frame.to_csv(name, index=False)
    return name


@pytest.mark.parametrize("form", ["file", "frame", "join"])
def test_crowded_scores_come_out_right_unasked(form):
    frame, options = crowded(0), dict(BINS)
    log = frame if form == "frame" else written("log.csv", frame)
    if form == "join":
        log, options["truth"] = written("log.csv", frame[["score"]]), frame[["label"]]
    report = replay(log, save="saved", **options)
    assert not report.result.crowded
    assert report["roc"].auc == pytest.approx(roc_auc_score(frame.label, frame.score), abs=2e-3)
    assert report.rows == len(frame)
    assert "--focus" in str(report)
    assert merge("saved").to_dict() == report.to_dict()


def test_logs_that_cannot_be_read_again_give_a_range():
    frame = crowded(0)
    log, exact = written("log.csv", frame), roc_auc_score(frame.label, frame.score)
    stream = pa.Table.from_pandas(frame).to_reader()
    for report in (replay(stream, **BINS), replay(log, checkpoint="checkpoint", **BINS)):
        low, high = report["roc"].auc_bounds
        assert report.result.crowded and low < exact < high
        assert "replay again with --focus" in str(report)
    with open(log, "rb") as file:
        piped = command("replay", "-", "--max-bins", 1024, "--json", input=file.read())
    assert json.loads(piped.stdout)["roc"]["crowded"]


@pytest.mark.parametrize("more", ["1,0.5\n", "1,?\n"])
def test_a_log_that_has_changed_keeps_its_first_result(more):
    log, calls = written("log.csv", crowded(0)), []

    def grow(share, rows):
        if rows == 20_000 and not calls:
            calls.append(append(log, more))

    report = replay(log, progress=grow, **BINS)
    assert (report.rows, bool(report.result.crowded)) == (20_000, True)


def test_shards_merge_whatever_their_focus():
    plain = crowded(3).assign(score=np.linspace(0, 1, 20_000))
    for name, frame in zip("abc", (crowded(1), crowded(2, at=0.7), plain), strict=True):
        replay(written(f"{name}.csv", frame), save=f"{name}.sm", **BINS)
    total = merge("*.sm")
    assert total.accumulator == replay("*.csv", checkpoint="checkpoint", **BINS).accumulator
    assert "replay again with --focus" in str(total)
    focus = replay("*.csv", **BINS).accumulator.settings["roc"].settings["focus"]
    for name in "abc":
        replay(f"{name}.csv", save=f"{name}.sm", focus=focus, **BINS)
    assert merge("*.sm").accumulator == replay("*.csv", **BINS).accumulator
