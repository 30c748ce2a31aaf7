"""Logs and flags that could give a plausible number that is wrong."""

import argparse
import json
import math

import pytest

import streammetrics as sm
from streammetrics.cli import main
from streammetrics.cli.parser import build_parser
from streammetrics.replay import BadRowError, merge, replay
from tests.replay.helpers import append, replayed, state_of, write

CONFIDENCE = "label,prediction,probability\n1,1,.9\n0,0,.95\n0,0,.8\n1,1,.7\n"


def test_the_winners_confidence_is_refused_or_read_as_such():
    with pytest.raises(ValueError, match=r"winner's confidence.*--score-is-confidence"):
        replayed(CONFIDENCE)
    report = replayed(CONFIDENCE + "1,0,.75\n", score_is_confidence=True)
    expected = sm.CalibrationAccumulator().update([1, 0, 0, 1, 1], [0.9, 0.05, 0.2, 0.7, 0.25])
    assert report["roc"].auc == 1
    assert report["calibration"].log_loss == pytest.approx(expected.compute().log_loss)


def test_the_winners_confidence_shows_across_runs():
    log = write("log.csv", "label,pred,score\n1,1,.9\n0,0,.8\n")
    assert "high scores" in replay(log, checkpoint="kept").to_dict()["notes"]
    with pytest.raises(ValueError, match="winner's confidence"):
        replay(append("log.csv", "0,0,.95\n"), checkpoint="kept")


def test_the_winners_confidence_among_three_classes_gives_no_curve():
    text = "label,pred,score\na,a,.4\nb,b,.9\nc,c,.6\n"
    for flag in (False, True):
        with pytest.raises(ValueError, match="--score ''"):
            replayed(text, pos_label="a", score_is_confidence=flag)


@pytest.mark.parametrize(
    "rows", ["1,1,.9\n0,0,.6\n", "1,0,.9\n0,1,.6\n0,0,.1\n", "1,1,.6\n0,1,1\n"]
)
def test_high_probabilities_are_not_taken_for_confidence(rows):
    assert replayed(f"label,pred,score\n{rows}").rows == rows.count("\n")


@pytest.mark.parametrize(
    "label", ["Fraud", "FRAUD", "fraud.", "'fraud'", "fraud\u200b", "None", "\\N", "undefined"]
)
def test_a_doubtful_label_does_not_pass_as_a_negative(label):
    text = f"label,score\nfraud,.9\nok,.1\n{label},.8\n"
    with pytest.raises(BadRowError, match=r"line 4.*looks like.*--labels.*--ignore"):
        replayed(text, pos_label="fraud")
    assert replayed(text, pos_label="fraud", ignore=label).rows == 2
    assert replayed(text, pos_label="fraud", labels=["fraud", "ok", label]).rows == 3


@pytest.mark.parametrize(("positive", "negative"), [(">50K", "<=50K"), ("A+", "A-"), ("+", "-")])
def test_signs_tell_labels_apart(positive, negative):
    assert replayed(f"label,score\n{positive},.9\n{negative},.1\n", pos_label=positive).rows == 2


def test_the_report_lists_the_negatives_of_all_shards():
    options = {"pos_label": "fraud", "skip_bad_rows": True}
    replay(write("a.csv", "label,score\nfraud,.9\nok,.1\nlost,?\n"), save="a", **options)
    replay(write("b.csv", "label,score\nfraud,.8\nrefund,.1\n"), save="b", **options)
    report = merge(["a", "b"])
    assert report.to_dict()["negatives"] == ["ok", "refund"]
    assert ("negative", "'ok', 'refund'") in report.notes()


@pytest.mark.parametrize("by", ["country", "label,country", ["label", "country"]])
def test_groups_that_look_alike_are_pointed_out(by):
    report = replayed("label,pred,country\n1,1,Germany\n0,0,GERMANY\n0,0,Peru\n", by=by)
    note = report.to_dict()["notes"]["groups"]
    assert note == "'GERMANY', 'Germany' look alike, and count as different"
    assert note in str(report)


@pytest.mark.parametrize("labels", [None, ["yes", "no"]])
def test_no_answer_can_count_as_a_mistake(labels):
    text = "label,pred\nyes,yes\nno,no\nyes,\nno,NA\n"
    with pytest.raises(BadRowError, match=r"line 4.*--no-answer-is-wrong") as refusal:
        replayed(text, labels=labels)
    assert "--skip-bad-rows" not in str(refusal.value)
    report = replayed(text, no_answer_is_wrong=True, labels=labels)
    assert (report["confusion"].accuracy, report["confusion"].macro.recall) == (0.5, 0.5)
    assert report["confusion"].macro.precision == 1
    assert "2 rows (no prediction, counted as wrong)" in str(report)


def test_every_flag_that_takes_one_value_refuses_two(capsys):
    replay_parser = build_parser()._subparsers._group_actions[0].choices["replay"]
    flags = [x for x in replay_parser._actions if x.option_strings and x.nargs is None]
    repeatable = {x.dest for x in flags if isinstance(x, argparse._AppendAction)}
    assert {"by", "bands", "truth", "ignore", "focus", "top_k", "fail_under"} <= repeatable
    assert {"pos_label", "score", "where", "html", "save"} < {flag.dest for flag in flags}
    for flag in flags:
        if flag.dest not in {*repeatable, "score", "pred"}:  # two of those are two models
            name, values = flag.option_strings[0], flag.choices or ["1", "2"]
            with pytest.raises(SystemExit):
                main(["replay", "log.csv", name, values[0], name, values[1]])
            assert f"{name} is given twice" in capsys.readouterr().err


@pytest.mark.parametrize(
    ("gate", "status", "message"),
    [
        ("--fail-under=calibration.log_loss=0.01", 2, "--fail-over calibration.log_loss=0.01"),
        ("--fail-under=calibration_brier=0.01", 2, "--fail-over"),
        ("--fail-under=groups.a.confusion.classes.1.fpr=0.01", 2, "--fail-over"),
        ("--fail-over=roc.auc=0.9", 2, "--fail-under roc.auc=0.9"),
        ("--fail-over=calibration.log_loss=0.01", 1, "must be at most 0.01"),
        ("--fail-over=calibration.log_loss=9", 0, ""),
        ("--fail-over=groups.b.roc.eer=1", 1, "is undefined"),
        ("--fail-over=skipped=0", 1, "skipped is 1"),
        ("--fail-over=skipped=1", 0, ""),
    ],
)
def test_a_gate_knows_which_way_is_better(gate, status, message, capsys):
    log = write("log.csv", "label,score,g\n0,.6,a\n1,.4,a\n0,.1,b\n1,?,b\n")
    assert main(["replay", log, "--by=g", "--skip-bad-rows", gate]) == status
    assert message in capsys.readouterr().err


@pytest.mark.parametrize("options", [{}, {"time": "ts", "every": "1d"}])
def test_a_group_with_no_positives_is_not_the_best(options):
    rows = "1,.9,de\n1,.4,de\n0,.2,de\n0,.1,pe\n0,.2,pe\n".replace("\n", ",2024-01-01\n")
    report = replayed(f"label,score,country,ts\n{rows}", by="country", **options)
    peru = report.to_dict()["groups"]["pe"]["confusion"]
    assert (peru["accuracy"], peru["macro"]["f1"], peru["balanced_accuracy"]) == (1, None, None)
    for period in report.to_dict()["groups"]["pe"].get("groups", {}).values():
        assert period["confusion"] == peru
    assert not report.is_at_least("groups.pe.confusion.macro.f1", 0)
    germany, peru = report.result.column("confusion_macro_f1")
    assert germany == pytest.approx(2 / 3)
    assert math.isnan(peru)
    interval = report.result.interval("groups.pe.confusion.accuracy")
    assert interval == sm.ConfusionAccumulator([0, 1]).update([0, 0], [0, 0]).compute().interval(
        "accuracy"
    )


def test_a_saved_collection_shows_every_member(capsys):
    names = ["low", "threshold", "rows", "groups"]
    members = {name: sm.ConfusionAccumulator(threshold=0.2 * i) for i, name in enumerate(names)}
    grouped = sm.Grouped(sm.Collection(**members))
    grouped.update([0, 0, 1, 1], [0.1, 0.3, 0.5, 0.9], by=["a"] * 4).save("state")
    assert main(["report", "state", "--json"]) == 0
    summary = json.loads(capsys.readouterr().out)
    for part in (summary, summary["groups"]["a"]):
        accuracies = [part[name]["accuracy"] for name in ("low", "threshold", "rows_", "groups_")]
        assert (part["rows"], accuracies) == (4, [0.5, 0.75, 1, 0.75])
    report = merge("state")
    assert all(f"{name}: Accuracy" in str(report) for name in names)
    assert report.value("groups.a.threshold.accuracy") == 0.75


def test_a_header_alone_is_an_error_but_for_a_shard():
    with pytest.raises(ValueError, match=r"content\.txt has a header and no rows"):
        state_of("label,score\n")
    assert "the logs have no rows" in str(replayed("label,score\n", save="shard"))


@pytest.mark.parametrize(
    ("gate", "advice"),
    [
        (["--fail-under", "calibration.log_loss=0.3"], "pass --fail-over"),
        (["--fail-over", "groups.east.roc.auc=0.8"], "pass --fail-under"),
    ],
)
def test_a_gate_on_the_wrong_side_is_refused_before_any_log_is_opened(gate, advice, capsys):
    assert main(["replay", "not there.csv", *gate]) == 2
    assert advice in capsys.readouterr().err
