import numpy as np
import pytest

import streammetrics as sm
from streammetrics.replay import merge, replay
from streammetrics.results.metrics.names import dotted_paths
from tests.replay.reports.logs import as_json, classes, fraud, printed, saved, tags


@pytest.mark.parametrize(
    ("rule", "choose"),
    [
        ("max_fpr=0.01", lambda roc: roc.at(max_fpr=0.01)),
        ("min_recall=0.5, max_fpr=0.5", lambda roc: roc.at(min_recall=0.5, max_fpr=0.5)),
        ("min_precision=0.5", lambda roc: roc.at(min_precision=0.5)),
        ("top=0.05", lambda roc: roc.at(top=0.05)),
        ("threshold=0.2", lambda roc: roc.at(threshold=0.2)),
        ("best=mcc", lambda roc: roc.best_threshold("mcc")),
        ("fp_cost=1,fn_cost=9", lambda roc: roc.best_threshold(fp_cost=1, fn_cost=9)),
    ],
)
def test_one_threshold_is_chosen_and_applied_to_each_group(capsys, rule, choose):
    frame = fraud(1500)
    report = as_json(capsys, "replay", saved(frame), "--by", "region", "--at", rule)
    threshold = choose(sm.ROCAccumulator().update(frame.label, frame.score).compute()).threshold
    assert report["at"]["threshold"] == threshold
    assert report["summary"]["figures"]["at.recall"]["value"] == report["at"]["recall"]
    for region, rows in frame.groupby("region"):
        flagged, point = rows.score >= threshold, report["groups"][region]["at"]
        assert (point["tp"], point["fp"]) == (
            rows.label[flagged].sum(),
            (1 - rows.label[flagged]).sum(),
        )


@pytest.mark.parametrize(
    "rule", ["fpr=0.1", "max_fpr", "max_fpr=2", "top=.1,max_fpr=.1", "best=x", "fp_cost=1"]
)
def test_a_bad_rule_is_refused_before_any_log_is_read(capsys, rule):
    assert f"--at {rule}: " in printed(capsys, "replay", "missing.csv", "--at", rule, status=2)


def test_a_rule_that_no_threshold_meets_is_undefined_and_fails_a_gate(capsys):
    arguments = "replay", saved(fraud(1500)), "--at", "min_precision=0.99,min_recall=0.99"
    report = as_json(capsys, *arguments)
    assert report["at"]["threshold"] is report["at"]["mcc"] is report["at"]["tp"] is None
    assert "no threshold meets" in report["summary"]["warnings"][0]
    assert "undefined" in printed(capsys, *arguments, "--fail-under", "at.recall=0", status=1)


def test_each_class_has_its_own_threshold():
    report = replay(saved(classes(4, 400)), score="p_*").with_options(at="min_recall=0.9")
    points = report.to_dict()["at"]["classes"]
    assert {x["label"]: x["threshold"] for x in points} == report["roc"].thresholds_at(
        min_recall=0.9
    )
    assert report.value("at.macro.fpr") == pytest.approx(np.mean([x["fpr"] for x in points]))


@pytest.mark.parametrize(
    "options", [{}, {"weight": "weight"}, {"pos_label": "bad", "true": "word"}]
)
def test_another_threshold_equals_a_replay_with_it(capsys, options):
    frame = fraud(1500).assign(
        weight=lambda x: x.user / 7, word=lambda x: x.label.map({0: "ok", 1: "bad"})
    )
    frame.loc[:3, ["label", "word"]] = 0, "ok"  # a group with one true class
    options |= {"by": "region", "time": "ts", "every": "1d"}
    replay(saved(frame), save="state", **options)
    again = replay("log.csv", threshold=0.07, **options)
    for command in ("report", "merge"):
        found = as_json(capsys, command, "state", "--threshold", 0.07)
        paths = {x: y for x, y in dotted_paths(found).items() if not x.endswith("confusion.exact")}
        assert paths == pytest.approx(dotted_paths(again.to_dict()), nan_ok=True, rel=1e-12)
    assert str(merge("state").at_threshold(0.07)) == str(again)


def test_a_threshold_inside_a_bin_gives_ranges_that_hold_the_truth(capsys):
    replay(saved(fraud(3000, 0.3)), by="region", max_bins=64, save="state")
    report = merge("state").at_threshold(0.07)
    exact = replay("log.csv", by="region", threshold=0.07)
    found, ranges = dotted_paths(report.to_dict()), 0
    for path, value in dotted_paths(exact.to_dict()).items():
        if "confusion." in path and not path.startswith("summary") and np.isfinite(value):
            low, high = (found.get(f"{path}_bounds.{end}", found[path]) for end in (0, 1))
            assert not (value < low - 1e-12 or value > high + 1e-12), path
            ranges += low < high
    reading = report.reading("confusion.classes.1.recall")
    assert ranges > 100 and reading.is_range
    assert reading.shown() in str(report) and "share a bin" in str(report)
    assert report.reading("groups.east.confusion.accuracy").is_range
    limit = f"confusion.classes.1.recall={(reading.low + reading.high) / 2}"
    arguments = "report", "state", "--threshold", 0.07, "--fail-under", limit
    assert "cannot tell" in printed(capsys, *arguments, status=2)


def test_another_threshold_keeps_the_intervals_of_units():
    replay(saved(fraud(1000, 0.3)), unit="user", save="state")
    reports = merge("state").at_threshold(0.07), replay("log.csv", unit="user", threshold=0.07)
    found, again = (x.to_dict()["summary"]["figures"] for x in reports)
    recall = "confusion.classes.1.recall"
    assert found[recall]["interval"] == pytest.approx(again[recall]["interval"], abs=0.01)


def test_another_threshold_for_several_labels():
    options = {"true": "*_true", "score": "*_score"}
    replay(saved(tags()), save="state", **options)
    found, again = merge("state").at_threshold(0.3), replay("log.csv", threshold=0.3, **options)
    assert "confusion" not in found.to_dict()
    for path in ("classes.art.recall", "classes.law.precision", "macro.f1"):
        assert found.value(f"at.{path}") == pytest.approx(again.value(f"confusion.{path}"))


def test_a_threshold_needs_one_score(capsys):
    replay(saved(classes(3, 50)), score="p_*", save="classes")
    sm.ConfusionAccumulator().update([0, 1], [0, 1]).save("labels")
    assert "one for each class" in printed(capsys, "report", "classes", "--threshold", 1, status=2)
    for flag, value in (("--threshold", 0.3), ("--at", "top=0.1")):
        assert f"{flag} needs scores" in printed(capsys, "report", "labels", flag, value, status=2)
