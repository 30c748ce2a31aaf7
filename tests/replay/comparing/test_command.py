"""The command compare, replay with two models, and --fail-if-worse."""

import csv as csv_module
import os

import pytest

from streammetrics.replay import compare
from tests.replay.comparing.helpers import (
    BOTH,
    TWICE,
    csv,
    frame,
    printed_json,
    run,
    side,
    spoiled,
    two_logs,
)

ROWS = frame()


def test_replay_and_compare_print_the_same_json_as_python(capsys):
    csv("log.csv", ROWS)
    found = printed_json(capsys, f"replay {TWICE} --time ts --every 1d")
    assert found == printed_json(capsys, f"compare log.csv {TWICE} --time ts --every 1d")
    assert found == compare("log.csv", time="ts", every="1d", **BOTH).to_dict()
    assert (found["paired"], found["paired_by"], found["verdict"]) == (True, "row", "better")
    for path in ("roc.auc", "calibration.log_loss", "groups.2023-11-15T00:00:00Z.roc.auc"):
        each = found["differences"][path]
        assert each["low"] < each["difference"] == each["b"] - each["a"] < each["high"]
        assert 0 <= each["p_value"] <= 1
    assert found["summary"]["verdict"].startswith("B is better than A: AUC is")


def test_every_output_keeps_labels_as_text_and_has_no_absolute_path(capsys):
    rows = ROWS.assign(region=ROWS.region.replace("east", "=<b>*x*"))
    for name, model in (("one", "old"), ("two", "new")):
        os.mkdir(name)
        csv(f"{name}/part.csv", side(rows, model))
    folders = " ".join(map(os.path.abspath, ("one", "two")))
    flags = "--id id --by region --html page.html --csv table.csv --title Trial --markdown"
    status, markdown, _ = run(capsys, f"compare {folders} {flags} --metrics recall,auc")
    with open("page.html") as page, open("table.csv", newline="") as table:
        html, records = page.read(), list(csv_module.DictReader(table))
    assert status == 0 and "Trial" in markdown and "recall is" in markdown
    assert not any(x in text for x in ("<b>*x*", os.getcwd()) for text in (markdown, html))
    assert "Curves" in html and "B (two)" in html
    wanted = compare("one", "two", id="id")["roc.auc"].difference
    assert [float(x["difference"]) for x in records if x["path"] == "roc.auc"] == [wanted]
    assert not any(cell.startswith("=") for record in records for cell in record.values())


@pytest.mark.parametrize(
    ("arguments", "cause"),
    [
        (f"replay {TWICE} --save x.sm", "--save cannot be used with two models"),
        (f"replay {TWICE} --follow", "--follow cannot be used"),
        ("compare a.csv b.csv --checkpoint x.sm", "--checkpoint cannot be used"),
        ("compare a.csv b.csv --prometheus x.prom", "--prometheus cannot be used"),
        ("compare a.csv b.csv log.csv", "a pattern in quotes"),
        ("compare a.csv", "name two logs or saved states"),
        ("compare - -", "standard input can be read only once"),
        ("compare a.csv b.csv --html b.csv", "b.csv"),
        ("compare a.csv b.csv --metrics auk", "there is no metric 'auk'"),
        ("replay a.csv --fail-if-worse roc.auc", "--fail-if-worse needs two models"),
        ("compare a.csv b.csv --fail-if-worse roc.auk", "it has roc.auc"),
        ("compare a.csv b.csv --fail-if-worse rows", "--fail-if-worse takes a metric"),
        ("compare a.csv b.csv --fail-if-worse roc.support", "whether higher or lower is better"),
        ("compare a.csv b.csv --fail-if-worse groups.*.roc.auc", "pass --by"),
    ],
)
def test_refusals(arguments, cause, capsys):
    csv("log.csv", ROWS[:100])
    two_logs(ROWS[:100])
    status, output, errors = run(capsys, arguments)
    assert (status, output) == (2, "") and cause in errors
    assert sorted(os.listdir()) == ["a.csv", "b.csv", "log.csv"]


def test_the_gate_goes_by_the_metric_s_own_direction(capsys):
    two_logs(ROWS)
    gates = "--id id --fail-if-worse roc.auc --fail-if-worse calibration.log_loss"
    assert run(capsys, f"compare a.csv b.csv {gates}")[::2] == (0, "")
    status, _, errors = run(capsys, f"compare b.csv a.csv {gates}")
    assert status == 1 and errors.count("B is worse in") == 2


def test_limits_are_for_b(capsys):
    auc = compare(csv("log.csv", ROWS), **BOTH)["roc.auc"]
    assert run(capsys, f"replay {TWICE} --fail-under roc.auc={auc.b - 0.001}")[0] == 0
    status, _, errors = run(capsys, f"replay {TWICE} --fail-under roc.auc={auc.b + 0.001}")
    assert status == 1 and "for B, roc.auc is" in errors


def test_a_star_takes_every_slice_or_class_that_is_large_enough():
    rows = ROWS.assign(region=ROWS.region.mask(ROWS.id < 200, "south"))
    rows.loc[1196:, ["region", "label"]] = "tiny", 0
    report = compare(spoiled(rows, rows.id < 200), by="region", time="ts", every="1w", **BOTH)

    def outcome(path, **options):
        return report.with_options(**options).checked(path).gates[0]

    failed = outcome("groups.*.roc.auc")
    assert (failed.state, failed.checked, failed.failing, failed.undefined) == ("failed", 4, 1, 1)
    assert failed.worst[0].path == "groups.south.roc.auc"
    assert "too little to measure: tiny" in failed.message
    assert outcome("groups.*.groups.*.roc.auc").state == "failed"
    assert outcome("periods.*.roc.auc").worst[0].path in report.differences
    assert outcome("groups.*.at.recall", at="max_fpr=0.2").state == "failed"
    assert outcome("confusion.classes.*.recall").checked == 2
    large = outcome("groups.*.roc.auc", min_rows=201)
    assert (large.state, large.too_small) == ("passed", 2)
    assert outcome("groups.*.roc.auc", min_rows=9999).state == "undecided"
    assert outcome("groups.tiny.roc.auc").state == "undecided"
    assert outcome("groups.nowhere.roc.auc").state == "undecided"


def test_a_gate_that_b_leaves_undefined_or_crowded_is_an_error(capsys):
    csv("log.csv", ROWS.assign(new=ROWS.new / 10))
    gate = "--by region --fail-if-worse groups.*.confusion.classes.1.precision"
    status, _, errors = run(capsys, f"replay {TWICE} {gate}")
    assert status == 2 and "cannot tell if B is worse" in errors
    rows = frame(4000)
    crowded = rows.assign(new=rows.new.mask(rows.id % 20 > 0, 0.3 + 1e-9 * (1 - rows.new)))
    for log, name in zip(two_logs(rows), "ab", strict=True):
        csv(log, side(crowded, "old" if name == "a" else "new"))
        run(capsys, f"replay {log} --unit id --max-bins 64 --checkpoint {name}.sm")
    status, output, errors = run(capsys, "compare a.sm b.sm --fail-if-worse roc.auc")
    assert status == 2 and "scores share bins" in errors and "Warning: Scores share bins" in output
