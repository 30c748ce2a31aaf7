import re

import numpy as np
import pandas as pd
import pytest

import streammetrics as sm
from streammetrics.replay import merge, replay
from streammetrics.results.metrics.names import dotted_paths
from tests.replay.gates.helpers import COUNTRIES, sliced_log
from tests.replay.helpers import write

DAILY = {"time": "ts", "every": "1d"}
KEY = r"(a\.b|c|7)"
DAY = r"2024-03-0.T00:00:00Z"
METRICS = {
    "binary": ["roc.auc", "roc.ks", "confusion.macro.f1", "confusion.mcc", "calibration.brier"],
    "classes": ["roc.macro.auc", "roc.classes.*.average_precision", "roc.classes.d.g.support"],
    "tags": ["roc.weighted.auc", "roc.classes.*.auc", "confusion.macro.f1"],
}


def found(report, pattern):
    return {
        each.path(place): numbers
        for each in report._numbers.matching(pattern)
        for place, numbers in enumerate(zip(*each.column, strict=True))
    }


@pytest.mark.parametrize(
    ("kind", "options", "pattern", "groups"),
    [
        *((kind, {"by": "site"}, "groups.*", f"groups.{KEY}") for kind in METRICS),
        ("binary", {"by": "site", "unit": "age"}, "groups.*", f"groups.{KEY}"),
        ("binary", {"by": "site,age"}, "groups.*", f"groups.{KEY}..0"),
        ("binary", {"by": "site,age"}, "groups.*.30", f"groups.{KEY}.30"),
        ("binary", {"by": "site,age"}, "groups.a.b.*", "groups.a.b..0"),
        ("binary", {"by": ["age", "site,age"]}, "groups.*", f"groups.(age|site,age.{KEY})..0"),
        ("binary", {"by": ["age", "site,age"]}, "groups.*.*", f"groups.(age|site,age.{KEY})..0"),
        ("binary", {"by": ["age", "site"]}, "groups.site.*", f"groups.site.{KEY}"),
        ("binary", DAILY, "groups.*", f"groups.{DAY}"),
        ("classes", {"by": "site", **DAILY}, "groups.*.groups.*", f"groups.{KEY}.groups.{DAY}"),
        (
            "binary",
            {"by": ["age", "site"], "last": "1d", "unit": "age", **DAILY},
            "groups.site.*.groups.2024-03-02T00:00:00Z",
            f"groups.site.{KEY}.groups.{DAY}",
        ),
    ],
)
@pytest.mark.parametrize("at", [False, True])
def test_a_star_finds_what_the_json_has(kind, options, pattern, groups, at):
    report = replay("log.csv", **sliced_log(kind), **options, max_bins=16)
    if at:
        report = report.with_options(at="threshold=0.5")
    numbers = dotted_paths(report.to_dict())
    points = ["at.precision", "at.mcc", "at.fp"] if kind == "binary" else ["at.classes.*.recall"]
    for metric in [*(points if at else METRICS[kind]), "rows", "confusion.classes.*.precision"]:
        shape = re.compile(f"{groups}.{metric.replace('*', '.+')}")
        expected = {path: value for path, value in numbers.items() if shape.fullmatch(path)}
        matches = found(report, f"{pattern}.{metric}")
        assert expected and expected.keys() <= matches.keys()
        for path, reading in matches.items():
            ends = [numbers.get(path + end, np.nan) for end in ("", "_bounds.0", "_bounds.1")]
            assert list(reading) == pytest.approx(ends, nan_ok=True, abs=1e-14), path


def test_a_star_reads_a_saved_accumulator_that_is_no_collection():
    nested = sm.Grouped(sm.Grouped(sm.ROCAccumulator(), "day"), "site")
    batch = {"site": list("aaaabb"), "day": [1, 1, 2, 2, 1, 1]}
    nested.update([0, 1, 0, 1, 0, 1], [1, 2, 4, 3, 5, 5], by=batch).save("state")
    values = {x: y[0] for x, y in found(merge("state"), "groups.*.groups.*.roc_auc").items()}
    paths = [f"groups.{site}.groups.{day}.roc_auc" for site, day in ("a1", "a2", "b1")]
    assert values == dict(zip(paths, [1, 0, 0.5], strict=True))


@pytest.mark.parametrize("kind", METRICS)
def test_many_groups_are_read_by_columns(kind, monkeypatch):
    options = sliced_log(kind, 3000)
    pd.read_csv("log.csv").assign(user=np.arange(3000) // 6).to_csv("log.csv", index=False)
    report, made = replay("log.csv", by="user", **DAILY, **options), []
    report, result = report.with_options(at="max_fpr=0.1"), sm.Collection.result
    monkeypatch.setattr(sm.Collection, "result", lambda *given: made.append(1) or result(*given))
    names = {"confusion.classes.*.precision", *METRICS[kind]} - {"roc.ks", "calibration.brier"}
    names |= {"at.recall", "at.precision"} if kind == "binary" else set()
    limits = {f"groups.*.{inner}{name}": 2 for name in names for inner in ("", "groups.*.")}
    assert all(each.failing > 100 for each in report.checked(fail_under=limits).gates)
    assert len(made) < 10 * len(limits)


@pytest.mark.parametrize(
    ("path", "nearest"),
    [
        ("auc", "roc.auc"),
        ("roc.acu", "roc.auc"),
        ("groups.*.roc.acu", "groups.*.roc.auc"),
        ("confusion.classes.*.recal", "confusion.classes.*.recall"),
        ("confusion.macro", "confusion.macro.precision"),
    ],
)
def test_a_mistyped_metric_is_refused_before_any_log_is_opened(run, path, nearest):
    status, out, error = run("replay", "not there.csv", f"--fail-under={path}=0.5")
    assert (status, out) == (2, "") and f"has no {path!r}; it has {nearest}" in error


@pytest.mark.parametrize(
    ("flags", "path", "advice"),
    [
        ([], "roc.macro.auc", "it has roc.auc"),
        ([], "skiped", "it has skipped"),
        ([], "groups.*.roc.auc", "pass --by"),
        (["--by=country"], "groups.*.auc", "it has groups.*.roc.auc"),
        (["--by=country"], "groups.*.groups.*.roc.auc", "roc.auc under groups.KEY,"),
        (["--by=country", "--by=label"], "groups.de.roc.auc", "under groups.country.KEY"),
    ],
)
@pytest.mark.parametrize("follow", [[], ["--follow"]])
def test_a_path_that_the_columns_rule_out_is_refused_after_the_first_rows(
    run, small_chunks, follow, flags, path, advice
):
    log = write("log.csv", COUNTRIES + "0,.5,de\n" * 2000 + "0,bad,de\n")
    status, out, error = run("replay", log, *flags, *follow, f"--fail-under={path}=0.5")
    assert (status, out) == (2, "") and advice in error


def test_a_group_or_class_that_never_comes_is_an_error_with_the_nearest(run):
    log = write("log.csv", COUNTRIES)
    for path, right in (("groups.DE.rows", "groups.de.rows"), ("confusion_f1_2", "confusion.")):
        status, out, error = run("replay", log, "--by=country", f"--fail-under={path}=0")
        assert status == 2 and out and f"it has {right}" in error


@pytest.mark.parametrize("kind", METRICS)
def test_no_path_of_the_json_is_refused_early(kind):
    from streammetrics.replay.reporting.gates import require_plausible

    report = replay("log.csv", **sliced_log(kind), by="site", unit="age")
    summary = report.to_dict()
    members = {x: summary[x] for x in ("confusion", "roc", "top_k", "calibration") if x in summary}
    paths = [x for x in dotted_paths(members) if not re.search("curve|bin_support", x)]
    for path in paths[::3]:
        for whole in (path, f"groups.*.{path}"):
            require_plausible(whole)
            report._numbers.require_possible(whole)
    assert len(paths) > 100
