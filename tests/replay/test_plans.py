"""Several and crossed slices, multilabel logs and top-k, against scikit-learn and the library."""

import json
import re
import shutil

import numpy as np
import pandas as pd
import pytest
from sklearn import metrics

import streammetrics as sm
from streammetrics.replay import BadRowError, merge, replay
from tests.replay.helpers import FIXTURES, columns, replayed, write


def saved(frame, name="log.csv"):
    frame.to_csv(name, index=False)
    return name


@pytest.fixture
def frame():
    truth, _, scores = columns(600)
    rng = np.random.default_rng(1)
    return pd.DataFrame(
        {
            "label": truth,
            "score": scores,
            "site": rng.choice(["east", "west"], 600),
            "age": rng.choice([20, 30, 40], 600),
            "ts": 1_704_067_200 + np.arange(600) * 4 * 3600,
        }
    )


def auc(rows):
    return pytest.approx(metrics.roc_auc_score(rows.label, rows.score))


def test_each_slicing_has_all_the_rows(frame, small_chunks):
    report = replay(saved(frame), by=["site", "age", "site,age"], save="state")
    summary = report.to_dict()
    assert (summary["rows"], summary["roc"]["auc"]) == (600, auc(frame))
    assert list(summary["groups"]) == ["site", "age", "site,age"]
    for (site, age), rows in frame.groupby(["site", "age"]):
        assert summary["groups"]["site,age"][site][str(age)]["roc"]["auc"] == auc(rows)
        assert report.value(f"groups.site,age.{site}.{age}.roc.auc") == auc(rows)
        assert report.result["site,age"][site, age].n == len(rows)
    for name in ("site", "age"):
        assert summary["groups"][name] == replay("log.csv", by=name).to_dict()["groups"]
    assert "".join(report.json_pieces()) == json.dumps(summary)
    assert merge("state").to_dict() == summary
    assert str(report).count("\nSlices by ") == 3
    with pytest.raises(ValueError, match=r"under groups\.site\.KEY or groups\.age\.KEY"):
        report.value("groups.east.roc.auc")


def test_the_page_has_all_rows_once_and_then_each_slicing(frame):
    frame = frame.assign(pred=(frame.score > 0.5).astype(int)).drop(columns="score")
    report = replay(saved(frame), by=["site", "site,age"])
    headings = re.findall(r"<h2>(.*?)</h2>", report.html())
    assert headings[:3] == ["Slices by site", "Slices by site, age", "Predictions"]
    assert headings.count("Predictions") == 1


def test_slicings_have_periods_and_share_a_window(frame):
    frame = frame.rename(columns={"age": "time"})  # the name that the periods' keys have
    report = replay(saved(frame), by=["site", "time"], time="ts", every="1mo", last="2mo")
    months = pd.to_datetime(frame.ts, unit="s").dt.strftime("%Y-%m")
    kept = frame[months >= "2024-03"]
    assert (report.rows, report.to_dict()["expired"]) == (len(kept), 600 - len(kept))
    rows = frame[(months == "2024-03") & (frame.time == 30)]
    assert report.value("groups.time.30.groups.2024-03.roc.auc") == auc(rows)


@pytest.mark.parametrize(
    ("first", "second", "message"),
    [
        ({"bands": "age=25"}, {"bands": "age=35"}, "--bands"),
        ({"every": "1d"}, {"every": "1d", "tz": "Asia/Tokyo"}, "--tz"),
        ({"every": "1mo"}, {"every": "3mo"}, "--every"),
    ],
)
def test_shards_that_are_sliced_differently_do_not_merge(frame, first, second, message):
    for name, rows, options in (("a", frame[:300], first), ("b", frame[300:], second)):
        time = "ts" if "every" in options else None
        replay(saved(rows, f"{name}.csv"), save=name, time=time, **options)
    with pytest.raises(ValueError, match=message):
        merge(["a", "b"])


def test_users_may_come_and_go_without_end():
    rows = "".join(
        f"{i % 2},1,u{i},{1_700_000_000 // 3600 * 3600 + 36 * i}\n" for i in range(120_000)
    )
    log = write("log.csv", f"label,pred,user,ts\n{rows}")
    recent = replay(log, by="user", time="ts", every="1h", last="2h")
    assert (recent.rows, len(recent.result), recent.value("expired")) == (200, 200, 119_800)
    assert len(replay(log, by="user").result) == 120_000


def class_scores(count, classes=6, seed=0):
    rng = np.random.default_rng(seed)
    scores = rng.dirichlet(np.ones(classes), count)
    frame = pd.DataFrame(scores).add_prefix("p_")
    return frame.assign(label=rng.integers(classes, size=count)), scores


@pytest.mark.parametrize(("top_k", "ranks"), [(None, (1, 2, 3, 5)), ([4], (4,))])
def test_class_scores_give_top_k(top_k, ranks):
    frame, scores = class_scores(300)
    report = replay(saved(frame), score="p_*", top_k=top_k)
    assert report["top_k"].k == ranks
    for k in ranks:
        expected = metrics.top_k_accuracy_score(frame.label, scores, k=k)
        assert report.value(f"top_k.top_{k}") == pytest.approx(expected)
    assert f"Top-{ranks[-1]} accuracy" in str(report)


def three_classes(rows):
    lines = (f"{'abc'[i % 3]},0.{i % 5},0.{i % 4},0.{9 - i % 5 - i % 4},g{i % 2}\n" for i in rows)
    return "label,a,b,c,site\n" + "".join(lines)


def test_class_scores_from_the_first_release_resume_and_merge_without_top_k():
    """The checkpoint is of `three_classes(range(40))`."""
    options = {"score": "a,b,c", "by": "site", "scale": "raw"}
    old = shutil.copy(FIXTURES / "release-0.1.0" / "classes.sm", ".")
    whole = replay(write("log.csv", three_classes(range(60))), **options).to_dict()
    replay(write("rest.csv", three_classes(range(40, 60))), save="new", **options)
    reports = [merge([old, "new"]), merge(["new", old])]
    for report in [*reports, replay("log.csv", checkpoint=old, **options)]:
        summary = report.to_dict()
        assert "top_k" in whole and "top_k" not in summary
        assert summary["groups"]["g1"]["roc"] == whole["groups"]["g1"]["roc"]
        assert summary["confusion"] == whole["confusion"]


@pytest.fixture
def tags():
    rng = np.random.default_rng(0)
    truth, scores = rng.integers(2, size=(200, 3)), rng.random((200, 3)).round(3)
    tables = {"true": truth, "score": scores, "pred": (scores > 0.7).astype(int)}
    named = {
        f"{tag}_{role}": table[:, place]
        for role, table in tables.items()
        for place, tag in list(enumerate(["cat", "dog", "owl"]))[:: -1 if role == "score" else 1]
    }
    return pd.DataFrame(named).assign(site=["a", "b"] * 100), truth, scores


@pytest.mark.parametrize(
    ("options", "threshold"),
    [({}, 0.5), ({"threshold": 0.3}, 0.3), ({"pred": "*_pred"}, 0.7001)],
)
def test_multilabel_logs(tags, options, threshold):
    frame, truth, scores = tags
    report = replay(saved(frame), true="*_true", score="*_score", by="site", **options)
    assert report.rows == 200 and report["roc"].labels == ("cat", "dog", "owl")
    assert report["roc"].macro.auc == pytest.approx(metrics.roc_auc_score(truth, scores))
    expected = metrics.f1_score(truth[::2], scores[::2] >= threshold, average="macro")
    assert report.value("groups.a.confusion.macro.f1") == pytest.approx(expected)
    assert "Hamming loss" in str(report)
    assert options or "owl" in report.html()  # once is enough, as a page is slow to draw


@pytest.mark.parametrize(
    ("column", "cell", "reason"),
    [
        ("dog_true", "2", "0 or 1; drop other marks with --ignore"),
        ("dog_true", "", "0 or 1"),
        ("owl_pred", "0.4", "0 or 1; for scores, use --score"),
        ("cat_score", "?", "expected a number"),
        ("cat_score", "-3", "--scale logit"),
    ],
)
def test_bad_multilabel_cells(tags, column, cell, reason):
    frame = tags[0].astype(str)
    frame.loc[[5, 9], column] = cell
    options = {"true": "*_true", "score": "*_score", "pred": "*_pred"}
    with pytest.raises(BadRowError, match=f"line 7, column '{column}'.*{reason}"):
        replay(saved(frame), **options)
    report = replay("log.csv", skip_bad_rows=True, **options)
    assert report.skipped == 2
    assert report.accumulator == replay(saved(frame.drop([5, 9])), **options).accumulator


def test_ignored_multilabel_entries_go_unchecked():
    text = "a_true,b_true,a_p,b_p\n1,-1,0.9,?\n-1,-1,?,?\n0,1,0.2,0.6\n"
    report = replayed(text, true="*_true", score="*_p", ignore=-1)
    expected = sm.MultilabelConfusionAccumulator(["a", "b"], ignore=-1)
    expected.update([[1, -1], [0, 1]], [[1, 0], [0, 1]])
    assert report["confusion"].to_dict() == expected.compute().to_dict()
    assert report.value("left_out") == 1
