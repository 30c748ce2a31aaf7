"""Sides that do not hold the same rows: the result is right and accounted for, or refused."""

import pytest

import streammetrics as sm
from streammetrics.replay import compare, replay
from tests.replay.comparing.helpers import BOTH, csv, frame, side, two_logs

ROWS = frame(600)
A, B = side(ROWS, "old"), side(ROWS, "new")
FLIPPED = B.assign(label=B.label.mask(B.id == 41, 1 - B.label))


def saved(name, rows, **options):
    replay(rows, save=name, **options)
    return name


def said(report):
    return " ".join(str(report).split())


def test_only_shared_ids_are_compared_and_the_rest_are_accounted_for(small_chunks):
    a = csv("a.csv", A[30:].assign(id=lambda x: "r" + x.id.astype(str)))
    b = B.assign(id="r" + B.id.astype(str), score=B.score.mask(B.id >= 560))
    report = compare(a, csv("b.csv", b[::-1]), id="id", by="region", skip_bad_rows=True)
    shared = ROWS[30:560].assign(id=lambda x: "r" + x.id.astype(str))
    wanted = compare(shared, id="id", by="region", **BOTH)
    assert (report.a.accumulator, report.b.accumulator) == (
        wanted.a.accumulator,
        wanted.b.accumulator,
    )
    found = report.to_dict()
    assert (found["paired"], found["rows"], found["only_in_a"], found["only_in_b"]) == (
        True,
        530,
        40,
        30,
    )
    assert (found["b"]["skipped"], found["a"]["expired"]) == (40, 0)
    assert "only the 530 that they share are compared" in said(report)


@pytest.mark.parametrize(("end", "shared"), [(300, "no id"), (310, "only 10 of their ids")])
def test_samples_that_hardly_overlap_are_unpaired(end, shared):
    report = compare(A[:end], B[300:], id="id")
    assert (report.paired, report.a.rows, report.b.rows) == (False, end, 300)
    assert f"A and B share {shared}" in said(report)


def test_another_truth_weight_or_unit_for_an_id_is_refused():
    a, b = csv("a.csv", A), csv("b.csv", FLIPPED[1:])
    with pytest.raises(
        ValueError, match=r"label of 1 of the 599 ids.*a.csv, line 43.*b.csv, line 42"
    ):
        compare(a, b, id="id")
    with pytest.raises(ValueError, match="disagree on the weight of 300 of"):
        compare(A.assign(w=1), B.assign(w=1 + B.id % 2), id="id", weight="w")
    with pytest.raises(ValueError, match="disagree on the unit of 600 of"):
        compare(A, B.assign(user=B.user + 1), id="id", unit="user")
    with pytest.raises(ValueError, match="same ids, but disagree on the true label"):
        compare(saved("a.sm", A, id="id"), saved("b.sm", FLIPPED, id="id"))


def test_units_with_other_rows_or_labels_are_unpaired():
    for other, cause in ((B[1:], "do not hold the same rows"), (FLIPPED, "have other true labels")):
        report = compare(A, other, unit="user")
        assert not report.paired and not report["roc.auc"].paired
        assert f"A and B {cause} for " in said(report)


def test_shards_of_a_side_are_merged_and_still_pair():
    for part, rows in enumerate((B[:250], B[250:])):
        saved(f"b-{part}.sm", rows, id="id")
    report = compare(saved("a.sm", A, id="id"), "b-*.sm")
    assert report["roc.auc"] == compare(A, B, id="id")["roc.auc"]


def test_states_with_no_units_say_what_to_do_when_saving():
    report = compare(saved("a.sm", A), saved("b.sm", B))
    assert report["roc.auc"].low == sm.compare("a.sm", "b.sm", "roc.auc").low
    assert "Save both with --id COL or --unit COL" in said(report)
    assert report["calibration.log_loss"].verdict == "unknown"
    assert "Pass --id id to pair the log" in said(compare(saved("c.sm", A, id="id"), B))
    with pytest.raises(ValueError, match="saved states, so --by has no rows to work on"):
        compare("a.sm", "b.sm", by="region")


def test_weighted_states_with_no_units_get_no_verdict():
    sides = (saved(f"{name}.sm", x.assign(w=2), weight="w") for name, x in (("a", A), ("b", B)))
    report = compare(*sides)
    assert (
        report.verdict == "unknown"
        and "needs a state that was saved with --id or --unit" in said(report)
    )
    assert report.checked("roc.auc").gates[0].state == "undecided"


def test_the_library_s_own_states():
    for name, rows in (("a.sm", A), ("b.sm", B)):
        errors = sm.Jackknife(sm.Grouped(sm.RegressionAccumulator()))
        errors.update(rows.label, rows.score, by=rows.region, unit=rows.user).save(name)
    report = compare("a.sm", "b.sm")
    wanted = sm.compare("a.sm", "b.sm", report.primary.removeprefix("regression."))
    assert report.paired and report[report.primary].low == wanted.low
    assert "Of 3 slices" in said(report)


@pytest.mark.parametrize(
    ("options", "cause"),
    [
        ({"pos_label": 0}, "their positive labels differ: A has 1, and B has 0"),
        ({"weight": "id"}, "only one has --weight"),
        ({"ignore": 7}, "they ignore different labels"),
    ],
)
def test_states_that_mean_other_things_are_refused(options, cause):
    with pytest.raises(ValueError, match=cause):
        compare(saved("a.sm", A), saved("b.sm", B, **options))


def test_other_classes():
    a = A.assign(pred=(A.score > 0.5).astype(int)).drop(columns="score")
    with pytest.raises(
        ValueError, match="different true classes: A has 0, 1, and B has 'no', 'yes'"
    ):
        compare(a, a.assign(**{x: a[x].map({0: "no", 1: "yes"}) for x in ("label", "pred")}))
    assert "only B has 2" in said(compare(a, a.assign(label=a.label.mask(a.id < 9, 2))))
    assert "Only B has roc and calibration" in said(compare(a, B, id="id"))
    with pytest.raises(ValueError, match="no metric in common"):
        compare(a, B, scale="raw")


def test_other_slices():
    moved = B.assign(region=B.region.mask(B.id < 24, B.region.replace("west", "south")))
    report = compare(A, moved, id="id", by="region")
    pairs = {x: report[f"groups.{x}.roc.auc"] for x in ("east", "west", "south")}
    assert report.paired and [each.paired for each in pairs.values()] == [True, False, False]
    assert pairs["south"].verdict == "unknown"
    assert "other rows in 2 slices" in said(report)
    assert report.checked("groups.*.roc.auc").gates[0].state == "undecided"
    days, weeks = (
        saved(f"{every}.sm", rows, time="ts", every=every, by="region")
        for rows, every in ((A, "1d"), (B, "1w"))
    )
    report = compare(days, weeks)
    assert "Only A has these periods by ts" in said(report)
    assert "groups.east.roc.auc" in report.differences
    assert not any(path.startswith("periods.") for path in report.differences)


def test_a_side_with_no_rows_is_refused():
    a, b = two_logs(ROWS)
    with pytest.raises(ValueError, match="A has no rows that count"):
        compare(a, b, where="id < 0")
