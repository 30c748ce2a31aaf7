import re

import numpy as np
import pytest
from sklearn.metrics import f1_score, precision_score, recall_score, roc_auc_score

import streammetrics as sm
from streammetrics.replay import merge, replay
from tests.replay.helpers import write
from tests.replay.reports.logs import as_json, classes, fraud, printed, saved, tags


def first_screen(report):
    lines = re.split(r"\n\n.*\n-+\n", str(report))[0].split("\n")
    assert len(lines) <= 45 and max(map(len, lines)) <= 100
    return "\n".join(lines)


def test_rare_positives_lead_with_ranking_and_recall():
    frame = fraud()
    report = replay(saved(frame), by="region", time="ts", every="1d")
    screen, summary = first_screen(report), report.to_dict()["summary"]
    recall = recall_score(frame.label, frame.score >= 0.5)
    assert f"finds {recall:.1%} of the positives" in screen
    assert "2024-03-01 to 2024-03-03 (3 days)" in screen
    assert f"{frame.label.mean():.2%} ({frame.label.sum()})" in screen
    assert summary["positives"] == {"support": frame.label.sum(), "share": frame.label.mean()}
    ends = {"first": "2024-03-01T00:00:00Z", "last": "2024-03-03T00:00:00Z"}
    assert summary["time_span"] == ends | {"periods": 3}
    for metric in ("auc", "average_precision"):
        interval = report["roc"].interval(metric)
        assert summary["figures"][f"roc.{metric}"]["interval"] == list(interval)
        assert interval.span() in screen
    assert summary["figures"]["confusion.classes.1.recall"]["value"] == recall
    assert summary["deciles"] == report["roc"].quantiles().records()
    best = summary["best_thresholds"][0]["figures"]["threshold"]["value"]
    assert best == report["roc"].best_threshold("f1").threshold
    baseline = summary["figures"]["confusion.accuracy"]["baseline"]
    assert baseline["value"] == pytest.approx(1 - frame.label.mean())


def test_the_worst_slices_are_large_enough_to_judge(capsys):
    frame = fraud()
    found = as_json(capsys, "replay", saved(frame), "--by", "region", "--threshold", 0.1)
    worst = found["summary"]["worst_slices"]
    south = frame[frame.region == "south"]
    assert [row["name"] for row in worst][:1] == ["south"] and len(worst) == 3
    assert {path: figure["value"] for path, figure in worst[0]["figures"].items()} == pytest.approx(
        {
            "rows": len(south),
            "roc.support": south.label.sum(),
            "roc.auc": roc_auc_score(south.label, south.score),
            "confusion.classes.1.precision": precision_score(south.label, south.score >= 0.1),
            "confusion.classes.1.recall": recall_score(south.label, south.score >= 0.1),
        }
    )
    remarks = [row["figures"]["roc.auc"].get("remark") for row in worst]
    assert remarks == ["stands out", None, None]
    report = replay("log.csv", by="region")
    assert "clearly worse for south." in " ".join(first_screen(report).split())
    assert "Not ranked: 1 of 4" in first_screen(report)
    assert report.with_options(min_rows=4).to_dict()["summary"]["worst_slices"][0]["name"] == "tiny"


@pytest.mark.parametrize(("right", "is_beaten"), [(0, False), (30, True)])
def test_it_says_when_accuracy_is_no_better_than_the_majority(right, is_beaten):
    rows = "no,no\n" * 60 + "yes,yes\n" * right + "yes,no\n" * (40 - right)
    report = replay(write("log.csv", f"label,pred\n{rows}"))
    warning = "Accuracy is no better than always answering 'no'."
    assert (warning in first_screen(report)) != is_beaten
    baseline = report.to_dict()["summary"]["figures"]["confusion.accuracy"]["baseline"]
    assert baseline == {"name": "always 'no'", "value": 0.6, "is_beaten": is_beaten}


@pytest.mark.parametrize("count", [10, 100])
def test_the_worst_classes_come_first(count):
    frame = classes(count)
    report = replay(saved(frame), score="p_*")
    predicted = frame.filter(like="p_").idxmax(axis=1).str[2:]
    scores = f1_score(frame.label, predicted, average=None)
    worst = report.to_dict()["summary"]["worst_classes"]
    found = [row["figures"][f"confusion.classes.{row['name']}.f1"]["value"] for row in worst]
    assert found == pytest.approx(sorted(scores)[:5]) and worst[0]["name"] == "c0"
    assert re.search(r"Accuracy +0\.\d+ +0\.\d+ to 0\.\d+ +always 'c\d+'", first_screen(report))


def test_multilabel_logs_name_their_worst_label():
    report = replay(saved(tags()), true="*_true", score="*_score")
    assert re.search(r"Worst labels.*\n.*\nart ", first_screen(report))


def test_weighted_rows_have_intervals_only_with_units():
    log = saved(fraud(1000).assign(weight=lambda frame: 1 + frame.user % 3))
    report = replay(log, weight="weight")
    assert "Weighted rows have no intervals without --unit" in first_screen(report)
    assert not any(each["interval"] for each in report.to_dict()["summary"]["figures"].values())
    report = replay(log, weight="weight", unit="user").with_options(at="top=0.1")
    figures = report.to_dict()["summary"]["figures"]
    assert figures["roc.auc"]["interval"] == list(report["roc"].interval("auc"))
    assert all(each["interval"] for each in figures.values())


def test_a_crowded_number_is_never_bare():
    rng = np.random.default_rng(0)
    truth = rng.integers(2, size=4000)
    scores = np.append(rng.random(2000), 0.3 + 1e-9 * (truth[2000:] + rng.normal(size=2000)))
    sm.Grouped(sm.ROCAccumulator(max_bins=256)).update(truth, scores, by=[0, 1] * 2000).save(
        "state"
    )
    report = merge("state")
    bare = [f"{x.auc:.4f}" for x in (report["roc"], *report.result.values())]
    for shown in (str(report), report.markdown()):
        figures = shown.partition("Thresholds")[0]
        assert "share bins" in figures and not any(value in figures for value in bare)
    figure = report.to_dict()["summary"]["figures"]["roc.auc"]
    assert figure["bounds"] == list(report["roc"].auc_bounds)


@pytest.mark.parametrize(
    ("accumulator", "batch", "lines"),
    [
        (
            sm.SpanAccumulator(),
            ([["B-A", "B-B"]], [["B-A", "O"]]),
            ["Micro recall +0.5000", "B +1"],
        ),
        (sm.RegressionAccumulator(), ([1, 2, 4], [1, 2, 1]), ["MAE +1.0000"]),
        (sm.TopKAccumulator(2), ([0, 1], [[3, 2, 1], [3, 1, 2]]), ["Top-2 accuracy +0.5000"]),
        (sm.CalibrationAccumulator(), ([0, 1], [0.5, 0.5]), ["Log loss is no better than"]),
        (sm.ROCAccumulator(), ([0, 0], [0.1, 0.2]), ["No row is positive", "AUC +undefined"]),
    ],
)
def test_saved_accumulators_of_any_kind(accumulator, batch, lines):
    accumulator.save("empty")
    assert re.search("Rows +0", first_screen(merge("empty")))
    accumulator.update(*batch).save("state")
    assert all(re.search(line, first_screen(merge("state"))) for line in lines)


def test_a_saved_jackknife_ranks_its_groups_by_their_errors():
    errors = sm.Jackknife(sm.Grouped(sm.RegressionAccumulator()))
    truth = np.arange(200.0)
    errors.update(truth, truth + truth % 2 * 5 + truth % 3, by=["a", "b"] * 100, unit=range(200))
    errors.save("state")
    summary = merge("state").to_dict()["summary"]
    assert summary["figures"]["regression.mae"]["interval"] == list(
        errors.compute().interval("mae")
    )
    assert [row["name"] for row in summary["worst_slices"]] == ["b", "a"]


def test_metrics_choose_the_columns_and_the_ranking(capsys):
    arguments = "replay", saved(fraud()), "--by", "region", "--metrics"
    assert re.search(r"region +Rows +Log loss +FPR\n", printed(capsys, *arguments, "log_loss,fpr"))
    report = as_json(capsys, *arguments, "calibration.log_loss")
    losses = {key: x["calibration"]["log_loss"] for key, x in report["groups"].items()}
    ranked = sorted(losses.keys() - {"tiny"}, key=losses.get, reverse=True)
    assert [row["name"] for row in report["summary"]["worst_slices"]] == ranked
    assert "there is no metric 'acu'" in printed(capsys, *arguments, "acu", status=2)
    assert (
        "confusion.mcc"
        in as_json(capsys, "replay", "log.csv", "--metrics", "mcc")["summary"]["figures"]
    )


@pytest.mark.parametrize("hours", [4, 120])
def test_a_repeated_hour_is_in_order_east_of_utc(hours):
    rows = "".join(f"1,1,{1_729_983_600 + 3600 * hour}\n" for hour in range(hours))
    report = replay(
        write("log.csv", f"label,pred,ts\n{rows}"), time="ts", every="1h", tz="Europe/Berlin"
    )
    first, second = "2024-10-27T02:00:00+02:00", "2024-10-27T02:00:00+01:00"
    assert list(report.to_dict()["groups"])[1:3] == list(report.result)[1:3] == [first, second]
    report.save_csv("table.csv")
    with open("table.csv") as table:
        texts = [table.read(), *[str(report), report.markdown()] * (hours == 4)]
    assert all(text.index(first) < text.index(second) for text in texts)


def test_a_positive_label_makes_predicted_labels_a_binary_task():
    log = write("log.csv", "label,pred\nfraud,fraud\nfraud,ok\nok,ok\nok,ok\nok,ok\n")
    screen = first_screen(replay(log, pos_label="fraud"))
    assert "40.0% (2), labelled 'fraud'" in screen and "finds 50.0% of the positives" in screen
