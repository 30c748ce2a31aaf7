"""Logs and truth files whose columns, or whose very files, must be matched up."""

import os

import pandas as pd
import pytest

from streammetrics.replay import replay
from tests.replay.helpers import write

TAGS = "id,b_true,a_true\n1,1,0\n2,0,1\n3,1,1\n4,0,0\n"
SCORES = "id,a,b\n1,.1,.9\n2,.8,.2\n3,.7,.6\n4,.3,.4\n"


@pytest.mark.parametrize(
    ("true", "score"),
    [("*_true", "a,b"), ("*_true", "b,a"), ("*_true", "*"), ("a_true,b_true", "a,b")],
)
def test_multilabel_columns_are_matched_across_files(true, score):
    log, truth = write("log.csv", SCORES), write("tags.csv", TAGS)
    report = replay(log, truth=truth, id="id", true=true, score=score)
    assert (report.rows, report.value("roc.macro.auc")) == (4, 1)


def test_a_multilabel_submission_is_named_as_its_solution():
    log, truth = write("log.csv", SCORES), write("tags.csv", TAGS.replace("_true", ""))
    assert replay(log, truth=truth, id="id", true="b,a").value("roc.macro.auc") == 1


@pytest.mark.parametrize(
    ("header", "options", "message"),
    [
        ("id,b_true,c_true", {"true": "*_true", "score": "*"}, "labels of the logs, 'a', 'b'"),
        ("id,x,y", {"true": "x,y", "score": "*"}, "in one order"),
        ("id,x,y", {"true": "x,y", "score": "a"}, "2 labels for each row, and the logs' --score"),
    ],
)
def test_labels_that_cannot_be_matched_are_refused(header, options, message):
    truth = write("tags.csv", TAGS.replace("id,b_true,a_true", header))
    with pytest.raises(ValueError, match=message):
        replay(write("log.csv", SCORES), truth=truth, id="id", **options)


def test_predictions_are_never_their_own_truth():
    os.mkdir("run")
    log = write("run/answers.csv", "id,pred\n1,1\n2,0\n3,0\n")
    labels = write("run/labels.csv", "id,label\n1,1\n")
    frame = pd.DataFrame({"id": [1, 2], "label": [1, 0]})
    for logs, truth in ((log, "run"), (labels, f"./{labels}"), (frame, frame)):
        with pytest.raises(ValueError, match="compared with itself"):
            replay(logs, truth=truth, id="id")


def test_rows_are_unlabelled_before_the_first_label_comes():
    log = write("log.csv", "id,score\n1,.9\n2,.2\n2,.2\n")
    report = replay(log, truth=write("labels.csv", "id,label\n"), id="id")
    assert [report.value(name) for name in ("rows", "unlabelled", "duplicates")] == [0, 2, 1]
    assert "Unlabelled  2 rows" in str(report)


@pytest.mark.parametrize("logs", ["events", "events/*.csv"])
def test_a_folder_of_mixed_events_is_both_sides(logs):
    os.mkdir("events")
    write("events/1.csv", "kind,id,score,label\nasked,1,.9,\nasked,2,.3,\ntold,1,,1\n")
    write("events/2.csv", "kind,id,score,label\ntold,2,,0\nasked,3,.3,\n")
    report = replay(logs, truth="events", id="id", where="kind = 'asked'")
    counts = [report.value(name) for name in ("rows", "filtered", "unlabelled", "roc.auc")]
    assert counts == [2, 2, 1, 1]


def test_an_open_file_is_not_taken_for_a_list_of_paths():
    with open(write("labels.csv", TAGS)) as file, pytest.raises(ValueError, match="log is a path"):
        replay(file)


@pytest.mark.parametrize(
    "names",
    [
        ["part-1.csv", "part-2.csv", "part-10.csv"],
        ["day=2/a.csv", "day=9/a.csv", "day=10/a.csv"],
        ["app.log.10", "app.log.2", "app.log.1", "app.log"],
        ["app.log.2024-01-31", "app.log.2024-02-01", "app.log"],
        ["app.log-20240131", "app.log-20240201", "app.log"],
    ],
)
def test_the_last_file_is_the_latest(names):
    for age, name in enumerate(names):
        os.makedirs(os.path.dirname(f"logs/{name}"), exist_ok=True)
        write(f"logs/{name}", f"id,label,pred,age\n1,1,1,{age}\n")
    for keep, age in (("first", 0), ("last", len(names) - 1)):
        assert list(replay("logs", id="id", keep=keep, by="age").result) == [age]


def test_the_scores_of_the_logs_name_the_labels_of_lists():
    tags = pd.DataFrame({"id": [1, 2, 3, 4], "label": [["b"], ["a"], ["a", "b"], []]})
    report = replay(write("log.csv", SCORES), truth=tags, id="id", score="b,a")
    assert (report.rows, report.value("roc.macro.auc")) == (4, 1)
