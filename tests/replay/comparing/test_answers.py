"""The numbers of a comparison, against known tests and the library's own."""

import numpy as np
import pandas as pd
import pytest
from pytest import approx
from scipy import stats

import streammetrics as sm
from streammetrics.engine.folding import Fold
from streammetrics.replay import BadRowError, compare, replay
from tests.replay.comparing.helpers import BOTH, csv, frame, side, spoiled, two_logs
from tests.uncertainty.helpers import apart, jackknife
from tests.uncertainty.test_compare import delong, mcnemar


def test_against_paired_delong_and_mcnemar():
    """With a bucket for each id they are nearly the same tests."""
    rows = frame(250, gain=0.1).assign(id=apart(250))
    truth, old, new = (rows[name].to_numpy() for name in ("label", "old", "new"))
    report = compare(*two_logs(rows), id="id")
    difference, error = delong(truth, old, new)
    assert report.paired and report["roc.auc"].difference == approx(difference)
    assert report["roc.auc"].standard_error == approx(error, rel=0.01)
    assert report["roc.auc"].p_value == approx(2 * stats.norm.sf(abs(difference) / error), abs=0.01)
    said = rows.assign(old=old >= 0.5, new=new >= 0.5)
    accuracy = compare(said, pred="old", pred_b="new", id="id")["confusion.accuracy"]
    z = mcnemar(truth, old >= 0.5, new >= 0.5)
    assert accuracy.difference / accuracy.standard_error == approx(z, rel=0.01)


def test_one_log_is_paired_by_row_as_the_library_would_whatever_the_chunks(monkeypatch):
    rows = frame().assign(w=lambda x: 0.5 + x.id % 3)
    options = {"weight": "w", "by": "region", **BOTH}
    report = compare(csv("log.csv", rows), **options).with_options(metrics="auc")
    template = sm.Grouped(sm.ROCAccumulator())
    columns = {"sample_weight": rows.w, "by": rows.region}
    sides = [jackknife(template, rows.label, rows[x], **columns) for x in ("old", "new")]
    wanted = sm.compare_groups(*sides, "auc")
    paths = {"roc.auc": wanted.overall} | {f"groups.{x}.roc.auc": wanted[x] for x in wanted}
    for path, each in paths.items():
        assert report[path].to_dict() == approx(each.to_dict() | {"metric": "roc.auc"})
    assert (report.verdict, report.primary, report.paired) == ("better", "roc.auc", True)
    monkeypatch.setattr("streammetrics.replay.sources.logs.HEAD_BYTES", 1024)
    monkeypatch.setattr("streammetrics.replay.sources.logs.CHUNK_BYTES", 4001)
    again = compare("log.csv", **options)
    assert (again.a.accumulator, again.b.accumulator) == (
        report.a.accumulator,
        report.b.accumulator,
    )


def test_logs_states_and_one_of_each_agree():
    rows = frame()
    a, _ = two_logs(rows)
    side(rows, "new").rename(columns={"label": "y_true", "score": "prob"})[::-1].to_parquet("b.pq")
    for pairing in ({"unit": "user"}, {"id": "id"}):
        replay(a, save="a.sm", **pairing)
        replay("b.pq", save="b.sm", **pairing)
        reports = [
            compare(rows, **BOTH, **pairing),
            compare(a, "b.pq", **pairing),
            compare("a.sm", "b.pq", **pairing),
            compare("a.sm", "b.sm"),
        ]
        wanted = sm.compare("a.sm", "b.sm", "roc.auc")
        assert wanted.paired and all(report["roc.auc"] == wanted for report in reports)


def test_two_logs_with_no_ids_are_unpaired_and_say_how_to_pair():
    rows = frame()
    report = compare(*two_logs(rows))
    sides = [jackknife(sm.ROCAccumulator(), rows.label, rows[x]) for x in ("old", "new")]
    assert report["roc.auc"].low == sm.compare(*sides, "auc", paired=False).low
    assert not report.paired and not report["calibration.log_loss"].reason
    assert "unpaired. Pass --id COL or --unit COL" in str(report)


def test_a_row_that_is_bad_for_one_model_counts_for_neither(small_chunks):
    rows = frame(300)
    bad = rows.assign(old=rows.old.mask(rows.id % 10 == 7), new=rows.new.mask(rows.id % 4 == 3))
    with pytest.raises(BadRowError, match="line 5, column 'new' is ''"):
        compare(csv("log.csv", bad), **BOTH)
    report = compare("log.csv", skip_bad_rows=True, **BOTH)
    assert report["roc.auc"] == compare(bad.dropna(), **BOTH)["roc.auc"]
    assert (report.a.rows, report.b.rows, report.to_dict()["skipped"]) == (210, 210, 90)
    assert "30 rows (A's score" in str(report) and "60 rows (B's score" in str(report)


def test_two_models_take_their_labels_from_other_files_and_a_pipe_is_read_once():
    import pyarrow as pa

    rows = frame()
    stream = pa.Table.from_pandas(rows.drop(columns="label")).to_reader()
    report = compare(stream, truth=csv("truth.csv", rows[["id", "label"]][100:]), id="id", **BOTH)
    assert report["roc.auc"] == compare(rows[100:], id="id", **BOTH)["roc.auc"]
    assert report.to_dict()["b"]["unlabelled"] == 100


def test_two_models_in_several_files_are_joined_line_by_line():
    rows = frame(200)
    csv("1.csv", rows[["old", "new"]][:120])
    rows[["new", "old"]][120:].to_parquet("2.parquet")
    report = compare(["1.csv", "2.parquet"], truth=csv("truth.csv", rows[["label"]]), **BOTH)
    assert report["roc.auc"] == compare(rows, **BOTH)["roc.auc"]


def test_a_usual_column_is_neither_model_s():
    rows = frame().assign(prediction=0)
    accuracy = compare(rows, **BOTH)["confusion.accuracy"]
    assert accuracy.b == ((rows.new >= 0.5) == rows.label).mean()
    with pytest.raises(ValueError, match="--pred is given once"):
        compare(rows, pred="prediction", **BOTH)


def test_class_scores_are_matched_by_name():
    rng = np.random.default_rng(0)
    truth = rng.integers(3, size=400)
    rows = {"label": np.array(list("xyz"))[truth]}
    for model, skill in (("a", 0.5), ("b", 2)):
        scores = np.exp(skill * np.eye(3)[truth] + rng.normal(size=(400, 3)))
        scores /= scores.sum(1, keepdims=True)
        rows |= {f"{model}.{name}": scores[:, place] for place, name in enumerate("xyz")}
    log = csv("log.csv", pd.DataFrame(rows).rename(columns={f"a.{x}": x for x in "xyz"}))
    report = compare(log, score="z,x,y", score_b="b.*")
    assert (report.primary, report.verdict) == ("confusion.accuracy", "better")
    assert report["roc.macro.auc"].b == approx(replay(log, score="b.*").value("roc.macro.auc"))
    with pytest.raises(ValueError, match="A has the classes 'x', 'y', and B has"):
        compare(log, score="x,y", score_b="b.*")


def test_multilabel_logs():
    first, second = frame(300), frame(300, seed=1)
    rows = pd.concat(
        [
            x[["label", "old", "new"]].add_prefix(f"{tag}_")
            for tag, x in (("p", first), ("q", second))
        ],
        axis=1,
    )
    report = compare(rows, true="*_label", score="*_old", score_b="*_new")
    each = [compare(x, **BOTH)["roc.auc"].difference for x in (first, second)]
    assert report[report.primary].difference == approx(np.mean(each))


def test_crowded_scores_of_b_alone_are_read_again():
    rows = frame(6000)
    rows["new"] = np.where(rows.id % 2, rows.new, 0.3 + 1e-9 * rows.new)
    report = compare(rows, max_bins=1024, **BOTH)
    exact = sm.ROCAccumulator().update(rows.label, rows.new).compute().auc
    assert "read again" in report.to_dict()["b"]["notes"]
    assert report["roc.auc"].b == approx(exact, abs=1e-3)


def test_an_operating_point_is_chosen_for_each_model_and_applied_to_its_slices():
    rows = frame(gain=0.8)
    report = compare(rows, by="region", **BOTH).with_options(at="max_fpr=0.1", metrics="at.recall")
    for value, model in (("a", "old"), ("b", "new")):
        alone = replay(rows, score=model, by="region").with_options(at="max_fpr=0.1")
        for path in ("at.recall", "groups.east.at.recall"):
            assert getattr(report[path], value) == approx(alone.value(path))
    assert (report.primary, report.verdict) == ("at.recall", "better")


def test_the_verdict_names_a_slice_that_goes_the_other_way():
    rows = frame(3000, gain=0.6)
    rows.loc[:149, "region"] = "south"
    text = " ".join(str(compare(spoiled(rows, rows.id < 150), by="region", **BOTH)).split())
    assert "Overall, B is better than A: AUC is" in text
    assert "Of 4 slices, B is clearly worse in 1 (region south) and better in 3" in text


def test_equal_models_are_seldom_called_different_in_many_small_slices():
    """Each slice has about four positives. With no allowances, every run would raise an alarm."""
    alarms = 0
    for seed in range(12):
        rng = np.random.default_rng(seed)
        truth = rng.random(2000) < 0.1
        old, new = 1 / (1 + np.exp(-truth.astype(int) - rng.normal(size=(2, 2000))))
        rows = pd.DataFrame({"label": truth, "old": old, "new": new, "shop": np.arange(2000) % 50})
        report = compare(rows, by="shop", scale="raw", **BOTH)
        verdicts = [x.verdict for path, x in report.differences.items() if path.endswith("roc.auc")]
        assert len(verdicts) == 51
        alarms += bool({"better", "worse"} & set(verdicts))
    assert alarms <= 2


@pytest.mark.parametrize("slices", [{}, {"by": "region"}])
def test_two_models_are_not_folded_after_each_chunk(slices, small_chunks, monkeypatch):
    folds, fold = [], Fold.run
    monkeypatch.setattr(Fold, "run", lambda *given: folds.append(fold(*given)))
    assert compare(csv("log.csv", frame()), **BOTH, **slices).paired
    assert len(folds) < 20  # of about 80 chunks
