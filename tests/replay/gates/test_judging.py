import json
import math
import os
import shlex
import subprocess
from pathlib import Path

import pytest

from tests.replay.gates.helpers import COUNTRIES, documented
from tests.replay.helpers import COMMAND, HEADER, lines, replayed, write


def outcome(path, limit, content=COUNTRIES, min_rows=0, side="fail_under", **options):
    report = replayed(content, **{"by": "country"} | options)
    [only] = report.checked(**{side: {path: limit}}, min_rows=min_rows).gates
    return only


def test_a_failure_names_the_groups_worst_first():
    failed = outcome("groups.*.roc.auc", 0.8)
    assert not failed and (failed.checked, failed.failing, failed.undefined) == (3, 2, 1)
    assert [(x.path, x.reading.value, x.rows) for x in failed.worst] == [
        ("groups.br.roc.auc", 0.25, 4),
        ("groups.fr.roc.auc", 0.75, 4),
    ]
    assert "fails in 2 of 3 groups: br = 0.25 (4 rows), fr = 0.75 (4 rows)" in failed.message
    highest = outcome("groups.*.calibration.brier", 0.1, side="fail_over")
    assert [x.path.split(".")[1] for x in highest.worst] == ["br", "fr"]


def test_a_failure_of_many_groups_is_brief():
    rows = "".join(f"1,.1,{key}\n0,.2,{key}\n" for key in range(500))
    failed = outcome("groups.*.roc.auc", 0.5, f"label,score,country\n{rows}")
    assert failed.failing == 500 and len(failed.worst) == 20
    assert failed.message.endswith("and 495 more") and len(failed.message) < 250


@pytest.mark.parametrize(
    "metric", ["roc.auc", "confusion.classes.1.recall", "confusion_precision_1", "confusion.mcc"]
)
def test_a_group_with_no_positives_is_left_out_aloud(run, metric):
    log = write("log.csv", COUNTRIES)
    status, _, error = run("replay", log, "--by=country", f"--fail-under=groups.*.{metric}=0")
    assert status == 0 and "gate passed" in error and error.endswith(": pe\n")
    assert outcome(f"groups.pe.{metric}", 0).state == "failed"


@pytest.mark.parametrize("metric", ["confusion.classes.1.precision", "confusion_precision_1"])
def test_a_model_that_never_says_yes_does_not_pass_for_want_of_a_precision(metric):
    failed = outcome(f"groups.*.{metric}", 0.1, threshold=0.8)
    assert (failed.state, failed.failing, failed.undefined) == ("failed", 1, 1)
    assert "br = undefined" in failed.message


def test_nothing_to_check_is_an_error(run):
    log = write("log.csv", COUNTRIES)
    gate = "--fail-under=groups.*.roc.auc=0"
    status, _, error = run("replay", log, "--by=country", gate, "--min-rows=5")
    assert status == 2 and "under 5 rows (the largest has 4)" in error
    status, _, error = run("replay", log, "--by=label", gate)
    assert status == 2 and "nothing to check" in error


def test_min_rows_holds_for_what_a_star_stands_for():
    passed = outcome("groups.*.rows", 3, min_rows=3)
    assert passed and (passed.checked, passed.too_small) == (3, 1)
    assert outcome("groups.de.rows", 3, min_rows=3).state == "failed"
    classes = outcome("confusion.classes.*.recall", 0.7, min_rows=6)
    assert classes and (classes.checked, classes.too_small) == (1, 1)
    assert outcome("confusion.classes.*.recall", 0.7, min_rows=5).worst[0].rows == 5


def test_a_light_class_is_not_taken_for_a_small_one():
    log = "label,pred,w\n" + "1,0,.01\n0,0,1\n" * 5
    failed = outcome("confusion.classes.*.recall", 0.5, log, 3, by=None, weight="w")
    assert (failed.state, failed.too_small) == ("failed", 0)


def test_no_answer_is_not_one_of_the_classes():
    log = "label,pred\na,a\nb,b\nb,\n"
    passed = outcome("confusion.classes.*.precision", 1, log, by=None, no_answer_is_wrong=True)
    assert passed and passed.checked == 2


@pytest.mark.parametrize(
    ("limit", "state"), [(0.375, "passed"), (0.45, "undecided"), (0.7, "failed")]
)
def test_bounds_decide_for_each_group(limit, state):
    log = "label,score,country\n0,.2999,a\n1,.3001,a\n0,.01,a\n1,.01,a\n0,0,b\n1,1,b\n"
    judged = outcome("groups.*.roc.auc", limit, log, max_bins=2)
    assert judged.state == state and judged.worst[0].reading.is_range
    assert ("--max-bins" in judged.message) == (state == "undecided")


def test_a_sure_failure_outweighs_a_doubt():
    log = "label,score,country\n0,.2999,a\n1,.3001,a\n0,.01,a\n1,.01,a\n1,0,b\n0,1,b\n"
    failed = outcome("groups.*.roc.auc", 0.45, log, max_bins=2)
    assert (failed.state, failed.failing) == ("failed", 1) and "share bins in 1" in failed.message


def test_a_value_is_never_rounded_onto_its_limit():
    log = "label,pred\n1,1\n1,1\n1,0\n"
    assert "is 0.666667," in outcome("confusion.accuracy", 0.66667, log, by=None).message


def test_outcomes_are_in_the_json(run):
    flags = ["--fail-under=groups.*.roc.auc=0.5", "--fail-over=skipped=0", "--json"]
    status, out, _ = run("replay", write("log.csv", COUNTRIES), "--by=country", *flags)
    first, second = json.loads(out)["gates"]
    assert (status, first["name"], first["state"]) == (1, "groups.*.roc.auc>=0.5", "failed")
    worst = {"path": "groups.br.roc.auc", "value": 0.25, "low": None, "high": None, "rows": 4}
    assert first["worst"] == [worst] and (second["name"], second["state"]) == (
        "skipped<=0",
        "passed",
    )


@pytest.mark.parametrize(
    ("given", "message"),
    [
        ({"fail_under": {"roc.auc": math.nan}}, "finite number"),
        ({"fail_under": {"roc.auc": "0.8"}}, "finite number"),
        ({"fail_under": ["roc.auc=0.8"]}, "map paths to limits"),
        ({"fail_under": {"roc.auc": 0.8}, "min_rows": -1}, "min_rows"),
        ({"fail_over": {"confusion.classes.*.recall": 0.8}}, "higher is better"),
        ({"fail_over": {"roc.intervals.auc.low": 0.8}}, "higher is better"),
        ({"fail_under": {"rok.auc": 0.8}}, "it has roc.auc"),
    ],
)
def test_bad_gates_are_refused(given, message):
    with pytest.raises(ValueError, match=message):
        replayed(COUNTRIES).checked(**given)


def test_outcomes_are_in_every_format_and_stay_text():
    report = replayed(COUNTRIES.replace("br", "<b>\x1b"), by="country")
    report = report.checked(fail_under={"groups.*.roc.auc": 0.5, "rows": 1})
    for shown in (str(report), report.markdown(), report.html()):
        assert "Gates: 1 failed, 1 passed." in shown and "0.2500" in shown
        assert "fails in 1 of 3" in " ".join(shown.split()) and "\x1b" not in shown
    assert "<b>\\x1b" not in report.html() + report.markdown()


def test_the_documented_build_step_fails_the_build():
    header, rows = COUNTRIES.split("\n", 1)
    write("predictions.csv", f"{header}\n{rows * 50}")
    script = (
        documented("- name:").partition("run: |")[2].replace("streammetrics", shlex.join(COMMAND))
    )
    environment = os.environ | {"GITHUB_STEP_SUMMARY": "summary.md"}
    done = subprocess.run(["bash", "-ec", script], env=environment, capture_output=True, text=True)
    assert done.returncode == 1 and "br = 0.25 (200 rows)" in done.stderr
    assert "Gates: 2 failed." in Path("summary.md").read_text()


def test_gates_reach_the_operating_point():
    report = replayed(COUNTRIES, by="country").with_options(at="threshold=0.8")
    limits = {"groups.*.at.recall": 0.5, "groups.*.at.precision": 0.5, "at.recall": 0.4}
    checked = report.checked(fail_under=limits)
    counts = [(x.checked, x.failing, x.undefined) for x in checked.gates]
    assert counts == [(3, 1, 1), (3, 1, 1), (1, 0, 0)]
    assert checked.with_options(at="threshold=0.5").gates[0]


def test_a_class_with_no_operating_point_fails():
    log = "label,p_a,p_b,p_c\na,.8,.1,.1\nb,.1,.3,.6\nc,.1,.5,.4\n"
    report = replayed(log, score="p_*").with_options(at="min_precision=0.9")
    [failed] = report.checked(fail_under={"at.classes.*.recall": 0.5}).gates
    assert (failed.checked, failed.failing, failed.undefined) == (3, 2, 0)


@pytest.mark.parametrize("metric", ["at.recall", "confusion.classes.*.recall"])
def test_a_threshold_inside_a_bin_leaves_a_gate_undecided(metric):
    log = "label,score,g,ts\n" + "0,.2,a,0\n1,.2999,a,0\n1,.3001,a,0\n0,.01,a,0\n".replace(
        ",0\n", ",2024-01-01\n"
    )
    report = replayed(
        log + log.partition("\n")[2].replace("a", "b"), by="g", time="ts", every="1d", max_bins=2
    )
    report = (
        report.with_options(at="threshold=0.3") if "at." in metric else report.at_threshold(0.3)
    )
    limits = {f"{start}{metric}": 0.4 for start in ("", "groups.*.", "groups.*.groups.*.")}
    assert {x.state for x in report.checked(fail_under=limits).gates} == {"undecided"}


def test_a_figure_of_the_summary_is_no_way_around_its_bounds():
    report = replayed(HEADER + lines(5000), max_bins=1024)
    [doubt] = report.checked(fail_under={"summary.figures.roc.auc.value": report["roc"].auc}).gates
    assert not report.result.crowded and doubt.state == "undecided"


def test_an_interval_that_the_rows_do_not_give_is_undecided():
    log = "label,score,w\n1,.9,.5\n0,.1,.5\n"
    doubt = outcome("summary.figures.roc.auc.interval.0", 0.5, log, by=None, weight="w")
    assert doubt.state == "undecided" and doubt.message.endswith("roc.auc.interval undefined")


def test_every_group_can_be_held_to_having_positives():
    assert [x.path for x in outcome("groups.*.roc.support", 1).worst] == ["groups.pe.roc.support"]


def test_gates_reach_the_ends_of_intervals():
    report = replayed(
        "label,score,user\n" + "".join(f"{i % 2},{i % 7 / 9 + i % 2 / 4},{i}\n" for i in range(60)),
        unit="user",
    )
    low = report["roc"].interval("auc").low
    for path in ("summary.figures.roc.auc.interval.0", "roc.intervals.auc.low"):
        assert report.is_at_least(path, low) and not report.is_at_least(path, low + 1e-6)
