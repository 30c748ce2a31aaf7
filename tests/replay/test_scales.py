"""Scores on any scale, from a log: percent, and clusters that need --focus."""

import json

import numpy as np
import pytest
from sklearn import metrics
from sklearn.datasets import load_digits
from sklearn.linear_model import LogisticRegression

import streammetrics as sm
from streammetrics.replay import replay
from tests.core.shapes import cluster
from tests.replay.helpers import append, command, lines, write


def log_of(truth, scores, name="log.csv"):
    rows = zip(truth.astype(int).tolist(), scores.tolist(), strict=True)
    return write(name, "label,score\n" + "".join(f"{true},{score!r}\n" for true, score in rows))


def roc_of(*arguments):
    done = command(*arguments, "--json")
    assert done.returncode == 0, done.stderr
    return json.loads(done.stdout)["roc"]


def test_a_real_classifier_in_percent_agrees_with_scikit_learn():
    images, digits = load_digits(return_X_y=True)
    model = LogisticRegression(C=10, max_iter=2000).fit(images[:900], digits[:900] == 3)
    # Noisy copies of the held-out images give more distinct scores than there are bins.
    rng, copies = np.random.default_rng(0), np.tile(np.arange(900, len(digits)), 250)
    noisy = images[copies] + rng.normal(0, 2, (len(copies), 64))
    truth, percent = digits[copies] == 3, 100 * model.predict_proba(noisy)[:, 1]

    shards = np.array_split(np.arange(len(truth)), 5)
    saved = [sm.ROCAccumulator().update(truth[rows], percent[rows]).to_bytes() for rows in shards]
    result = sum(map(sm.from_bytes, saved)).compute()
    logs = [log_of(truth[rows], percent[rows], f"{i}.csv") for i, rows in enumerate(shards)]
    assert roc_of("replay", *logs, "--scale", "raw").items() >= result.to_dict().items()

    fpr, tpr, _ = metrics.roc_curve(truth, percent, drop_intermediate=False)
    assert not result.exact and not result.crowded
    assert abs(result.auc - metrics.roc_auc_score(truth, percent)) <= 1e-6
    assert abs(result.average_precision - metrics.average_precision_score(truth, percent)) <= 5e-5
    assert abs(result.at(max_fpr=0.01).recall - tpr[fpr <= 0.01].max()) <= 1e-3


def test_the_scores_that_the_command_names_cure_a_cluster():
    truth, scores = cluster(100_000, spread=1e-5)
    arguments = ["replay", log_of(truth, scores - 1), "--scale", "raw", "--max-bins", 8192]
    before = roc_of(*arguments, "--checkpoint", "kept")  # so that it is read only once
    after = roc_of(*arguments, "--focus", ",".join(map(str, [*before["crowded"], 5])))
    assert before["crowded"] == pytest.approx([-0.7], abs=1e-3) and after["crowded"] == []
    assert after["auc"] == pytest.approx(metrics.roc_auc_score(truth, scores), abs=1e-4)


def test_focus_reaches_class_scores():
    write("log.csv", "label,a,b\na,0.7,0.3\nb,0.4,0.6\n")
    options = {"score": "a,b", "scale": "raw"}
    roc = sm.MulticlassROCAccumulator(["a", "b"], scale="raw", focus=[0.3])
    expected = sm.Collection(confusion=sm.ConfusionAccumulator(["a", "b"]), roc=roc)
    expected.update(["a", "b"], [[0.7, 0.3], [0.4, 0.6]])
    assert replay("log.csv", focus=0.3, **options).accumulator == expected
    assert replay("log.csv", **options).accumulator != expected


def test_a_checkpoint_keeps_its_focus():
    log = write("log.csv", "label,pred,score\n" + lines(50))
    replay(log, checkpoint="kept", focus=[0.5, 0.3])
    append(log, lines(50, seed=1))
    resumed = replay(log, checkpoint="kept", focus=["0.30", "0.5"])
    assert resumed.accumulator == replay(log, focus=(0.3, 0.5)).accumulator
    with pytest.raises(ValueError, match=r"--focus was \[0.3, 0.5\] and is not set"):
        replay(log, checkpoint="kept")


@pytest.mark.parametrize("focus", ["high", [""], [0.3, "nan"], float("inf"), [None]])
def test_focus_takes_only_scores(focus):
    with pytest.raises(ValueError, match="--focus takes finite scores"):
        replay(write("log.csv", "label,score\n1,0.5\n"), focus=focus)


def test_focus_needs_scores():
    with pytest.raises(ValueError, match="--focus needs --score"):
        replay(write("log.csv", "label,pred\n1,1\n"), focus=0.3)
