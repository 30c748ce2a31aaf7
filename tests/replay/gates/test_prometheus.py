import json
import math
import os
import re
import shutil
import socket
import stat
import subprocess
import sys
import tempfile
import time
from contextlib import suppress
from pathlib import Path
from urllib.request import ProxyHandler, build_opener

import pandas as pd
import pytest

import streammetrics as sm
from streammetrics.replay import merge, replay
from tests.replay.gates.helpers import COUNTRIES, documented, sliced_log
from tests.replay.helpers import replayed, wait_until, write

parser = pytest.importorskip("prometheus_client.parser")
ODD = ['say "hi"', "back\\slash", "two\nlines", "猫", "a,b", "{x}=1 # y"]


def samples(text):
    """By name and labels, without the prefix and the label `report`."""
    found = {}
    for family in parser.text_string_to_metric_families(text):
        for name, labels, value, *_ in family.samples:
            if name.startswith("streammetrics_"):
                own = (labels[x] for x in sorted(labels) if x != "report")
                found[name.removeprefix("streammetrics_"), *own] = value
    return found


def exported(report, **options):
    report.save_prometheus("fraud.prom", **options)
    return samples(Path("fraud.prom").read_text())


def program(name):
    return shutil.which(name) or pytest.skip(f"needs {name}")


def promtool(*arguments, **options):
    done = subprocess.run([program("promtool"), *arguments], capture_output=True, **options)
    assert done.returncode == 0, done.stdout + done.stderr


def odd_report():
    rows = [(true, guess, key, "b") for true in ODD[:2] for guess in ODD[:2] for key in ODD]
    rows += [(ODD[0], ODD[0], "a", "b,b")]  # its keys would join as those of another group do
    frame = pd.DataFrame(rows, columns=["label", "pred", "1 odd-name", "__name__"])
    report = replay(frame, by=["1 odd-name", "1 odd-name,__name__"])
    return report.checked(fail_under={f"groups.1 odd-name.{ODD[0]}.rows": 1})


@pytest.mark.parametrize("command", ["replay", "merge", "report"])
def test_the_file_has_the_numbers_of_the_report(run, command):
    log, started = write("log.csv", COUNTRIES + "1,?,de\n"), time.time()
    reading = [log, "--by=country", "--skip-bad-rows"]
    run("replay", *reading, "--save=state")
    flags = ["--prometheus=fraud.prom", "--fail-under=groups.*.roc.auc=0.8", "--json"]
    status, out, _ = run(command, *(reading if command == "replay" else ["state"]), *flags)
    found, summary = samples(Path("fraud.prom").read_text()), json.loads(out)
    assert (status, found["rows",], found["rows_not_counted", "skipped"]) == (1, 13, 1)
    assert found["roc_auc",] == summary["roc"]["auc"]
    assert found["class_confusion_recall", "1"] == 0.6
    assert found["group_roc_auc", "country", "fr"] == 0.75
    assert found["group_class_confusion_recall", "country", "1", "fr"] == 0.5
    assert math.isnan(found["group_roc_auc", "country", "pe"])
    states = {key[2]: value for key, value in found.items() if key[0] == "gate_state"}
    assert states == {"passed": 0, "failed": 1, "undecided": 0}
    assert found["gate_failing_values", "groups.*.roc.auc>=0.8"] == 2
    assert started <= found["last_refresh_timestamp_seconds",] <= time.time()


def test_labels_stay_text():
    found = exported(odd_report())
    assert {found["group_rows", "1 odd-name", key] for key in ODD} == {4}
    crossed = "group_rows", "1 odd-name,__name__"
    assert (found[*crossed, '"a,b",b'], found[*crossed, 'a,"b,b"']) == (4, 1)
    assert found["class_confusion_support", ODD[1]] == 12


def test_groups_and_classes_are_bounded_and_it_says_so():
    rows = "".join(f"c{i},c{i},g{i}\n" * (1 + (i >= 50)) for i in range(150))
    report = replayed(f"label,pred,g\n{rows}", by="g")
    found = exported(report)
    for name, kept in (("group_rows", "g"), ("class_confusion_recall", "c")):
        assert {key[-1] for key in found if key[0] == name} == {
            f"{kept}{i}" for i in range(50, 150)
        }
    assert (found["groups", "g"], found["groups_omitted", "g"]) == (150, 50)
    assert found["classes_omitted",] == 50
    assert exported(report, min_rows=3)["groups_omitted", "g"] == 150


@pytest.mark.parametrize("by", [None, "g"])
def test_periods_make_no_new_series(by):
    def after(hours):  # the last two are the hour that Berlin's clocks repeat
        rows = (f"1,1,a,{1_729_990_800 - 3600 * hour}\n" * (hour + 1) for hour in range(hours))
        log = f"label,pred,g,ts\n{''.join(rows)}"
        return exported(replayed(log, by=by, time="ts", every="1h", tz="Europe/Berlin"))

    found = after(30)
    assert found.keys() == after(2).keys()
    assert (found["period_rows", "latest"], found["period_rows", "previous"]) == (1, 2)
    assert found["period_start_timestamp_seconds", "latest"] == 1_729_990_800
    assert found.get(("group_period_rows", "g", "a", "previous")) == (by and 2)


def test_a_month_starts_in_its_own_zone():
    report = replayed("label,pred,ts\n1,1,2024-03-09\n", time="ts", every="1mo", tz="Asia/Tokyo")
    assert exported(report)["period_start_timestamp_seconds", "latest"] == 1_709_251_200 - 9 * 3600


def test_crowded_numbers_carry_their_bounds():
    log = "label,score,g\n0,.2999,a\n1,.3001,a\n0,.01,a\n1,.01,a\n"
    assert ("roc_auc_low",) not in exported(replayed(log))
    found = exported(replayed(log, by="g", max_bins=2))
    for name, *labels in (["roc_auc"], ["group_roc_auc", "g", "a"]):
        ends = [found[f"{name}_{end}", *labels] for end in ("low", "high")]
        assert ends == pytest.approx([0.375, 0.625]) and found["crowded",] == 1


def test_a_new_file_is_readable_by_all_and_an_old_one_keeps_its_mode():
    report, mask = replayed(COUNTRIES), os.umask(0o077)
    try:
        exported(report)
    finally:
        os.umask(mask)
    assert stat.S_IMODE(os.stat("fraud.prom").st_mode) == 0o644
    os.chmod("fraud.prom", 0o640)
    with open("fraud.prom") as opened:
        before = Path("fraud.prom").read_text()
        exported(report)
        assert opened.read() == before != Path("fraud.prom").read_text()
    assert stat.S_IMODE(os.stat("fraud.prom").st_mode) == 0o640


def test_the_file_is_never_a_log(run):
    os.mkdir("logs")
    log = write("logs/log", COUNTRIES)
    assert run("replay", log, f"--prometheus={log}")[0] == 2
    with pytest.raises(ValueError, match="is also an input"):
        replay(log).save_prometheus(log)
    assert Path(log).read_text() == COUNTRIES
    os.rename(log, "logs/log.csv")
    assert [run("replay", "logs", "--prometheus=logs/m.prom")[0] for _ in range(2)] == [0, 0]


def test_the_client_is_imported_only_on_use():
    code = "from streammetrics.cli import main; import sys; sys.modules['prometheus_client'] = None"
    code += "; print(main(['replay', 'log.csv']), main(['replay', 'gone', '--prometheus=m.prom']))"
    write("log.csv", COUNTRIES)
    done = subprocess.run([sys.executable, "-c", code], capture_output=True, text=True)
    assert done.stdout.endswith("0 2\n") and "pip install prometheus-client" in done.stderr


def test_promtool_finds_nothing_to_say():
    members = {name: sm.MeanAccumulator("x") for name in ("猫", "An x", "an_x", "group", "9")}
    sm.Grouped(sm.Collection(**members), "k").update({"x": [1.0], "k": [1]}).save("state")
    reports = [odd_report(), merge("state")]
    for kind in ("binary", "classes", "tags"):
        options = sliced_log(kind) | {"by": "site", "time": "ts", "every": "1d", "max_bins": 4}
        report = replay("log.csv", **options, unit="age" if kind == "binary" else None)
        reports.append(report.with_options(at="max_fpr=0.3"))
    for report in reports:
        assert exported(report)["rows",] == report.rows
        promtool("check", "metrics", input=Path("fraud.prom").read_bytes())
    assert sum(key[0].startswith("an_x_mean") for key in exported(reports[1])) == 2


def test_a_node_exporter_serves_two_monitors():
    command = [program("prometheus-node-exporter"), "--collector.disable-defaults"]
    with socket.create_server(("127.0.0.1", 0)) as free:
        address = f"127.0.0.1:{free.getsockname()[1]}"
    with tempfile.TemporaryDirectory() as folder:
        os.chmod(folder, 0o755)
        mask = os.umask(0o077)
        try:
            for name in ("first", "second"):
                odd_report().save_prometheus(f"{folder}/{name}.prom")
        finally:
            os.umask(mask)
        command += ["--collector.textfile", f"--collector.textfile.directory={folder}"]
        command += [f"--web.listen-address={address}", "--log.level=error"]
        user, pages = "nobody" if os.geteuid() == 0 else None, []

        def scraped():
            assert exporter.poll() is None
            with suppress(OSError), build_opener(ProxyHandler({})).open(url, timeout=60) as page:
                pages.append(page.read().decode())
            return pages

        url = f"http://{address}/metrics"
        with subprocess.Popen(command, user=user, cwd="/") as exporter:
            try:
                wait_until(scraped)
            finally:
                exporter.terminate()
        assert "\nnode_textfile_scrape_error 0\n" in pages[0]
        for name in ("first", "second"):
            served = "\n".join(x for x in pages[0].split("\n") if f'report="{name}"' in x)
            written = samples(Path(f"{folder}/{name}.prom").read_text())
            assert samples(served) == pytest.approx(written, nan_ok=True) and len(written) > 100


def test_the_documented_alerts_fire():
    write("rules.yml", documented("groups:"))
    limits = {"roc.auc": 0.99, "groups.xx.rows": 1, "rows": 1}
    replayed(COUNTRIES, by="country").checked(fail_under=limits).save_prometheus("fraud.prom")
    lines = re.findall(
        r"^(\w+_(?:gate_state|seconds){.*}) (.*)", Path("fraud.prom").read_text(), re.M
    )
    # The test's clock starts at 0, so that is when the file was last written.
    series = [{"series": x, "values": f"{0 if 'seconds' in x else y}+0x200"} for x, y in lines]

    def case(time, name, *labels, **annotations):
        alerts = [
            {"exp_labels": {"report": "fraud"} | x, "exp_annotations": annotations} for x in labels
        ]
        return {"eval_time": time, "alertname": name, "exp_alerts": alerts}

    failed = {"gate": "roc.auc>=0.99", "state": "failed"}
    cases = [
        case("5m", "ModelGateFailed"),
        case("11m", "ModelGateFailed", failed, summary="fraud fails roc.auc>=0.99"),
        case("3h", "ModelGateUndecided", {"gate": "groups.xx.rows>=1", "state": "undecided"}),
        case("14m", "ModelMonitorStale"),
        case("16m", "ModelMonitorStale", {}),
        case("3h", "ModelMonitorMissing"),
        case("4h", "ModelMonitorMissing", {}),
    ]
    tests = [{"interval": "1m", "input_series": series, "alert_rule_test": cases}]
    promtool(
        "test",
        "rules",
        write("test.yml", json.dumps({"rule_files": ["rules.yml"], "tests": tests})),
    )
