import gzip
import json
import os
import pty
import subprocess
import sys
from pathlib import Path

import pandas as pd
import pytest
from sklearn.metrics import roc_auc_score

from streammetrics.cli import main
from streammetrics.replay import replay
from tests.replay.helpers import COMMAND, HEADER, columns, command, lines, write

EXAMPLE = Path(__file__).parents[2] / "examples" / "predictions.csv"


@pytest.fixture
def run(capsys):
    def run(*arguments):
        return main(list(map(str, arguments))), *capsys.readouterr()

    return run


def test_the_example_needs_no_flags(run):
    frame = pd.read_csv(EXAMPLE)
    status, output, errors = run("replay", EXAMPLE)
    assert (status, errors) == (0, "")
    assert f"AUC                {roc_auc_score(frame.label, frame.score):.4f}  exact" in output
    summary = json.loads(run("replay", EXAMPLE, "--by", "size", "--json")[1])
    assert list(summary)[:6] == ["rows", "skipped", "confusion", "roc", "calibration", "groups"]
    assert {key: part["rows"] for key, part in summary["groups"].items()} == dict(
        frame["size"].value_counts()
    )


def test_save_merge_and_report_print_the_same(run):
    for seed in (1, 2):
        run("replay", write(f"{seed}.csv", HEADER + lines(20, seed)), "--save", f"{seed}.sm")
    whole = run("replay", "*.csv")
    assert run("merge", "1.sm", "2.sm", "--save", "all.sm") == whole == run("report", "all.sm")
    assert run("report", "1.csv")[2] == (
        "streammetrics: cannot load 1.csv: this is not a streammetrics state\n"
    )


@pytest.mark.parametrize(
    ("limits", "status", "message"),
    [
        (["roc.auc=1", "confusion.macro.f1=0.3", "rows=2"], 0, ""),
        (["roc.auc=0.5", "confusion.accuracy=0.6"], 1, "confusion.accuracy is 0.5"),
        (["confusion.classes.1.recall=0.1"], 1, "recall is 0.0"),
        (["groups.1.roc.auc=0"], 1, "is undefined"),
    ],
)
def test_fail_under(run, limits, status, message):
    log = write("log.csv", "label,score\n0,0.1\n1,0.4\n")
    outcome = run("replay", log, "--by", "label", *(f"--fail-under={limit}" for limit in limits))
    assert outcome[0] == status
    assert "positive when the score is at least 0.5" in outcome[1]
    assert message in outcome[2]


@pytest.mark.parametrize("path", ["roc.auc", "roc_auc", "groups.a.roc.auc"])
@pytest.mark.parametrize(
    ("limit", "status", "message"),
    [
        (0.375, 0, ""),
        (0.45, 2, "0.374999 to 0.625001; replay again with --max"),
        (0.8, 1, " to "),
    ],
)
def test_fail_under_with_crowded_scores(run, path, limit, status, message):
    log = write("log.csv", "label,score,g\n0,0.2999,a\n1,0.3001,a\n0,0.01,a\n1,0.01,a\n")
    outcome = run("replay", log, "--by=g", "--max-bins=2", f"--fail-under={path}={limit}")
    assert outcome[0] == status and message in outcome[2] and bool(outcome[2]) == bool(status)


@pytest.mark.parametrize(
    ("score", "path"), [("b", "roc.auc"), ("a,b", "roc_macro_auc"), ("a,b", "roc_auc_1")]
)
def test_fail_under_heeds_narrow_bounds_too(run, score, path):
    truth, _, scores = columns(5000)
    rows = "".join(f"{true},{1 - b},{b}\n" for true, b in zip(truth, scores, strict=True))
    log, labels = write("log.csv", f"label,a,b\n{rows}"), [0, 1]
    report = replay(log, score=score, labels=labels, max_bins=1024)
    flags = [f"--score={score}", "--labels=0,1", "--max-bins=1024"]
    outcome = run("replay", log, *flags, f"--fail-under={path}={report.value(path)}")
    assert not report.result.crowded and outcome[0] == 2 and "cannot tell" in outcome[2]


def test_negative_values_are_not_taken_for_flags(run):
    log = write("log.csv", "label,score\n-1,-2\n1,0\n-100,0\n")
    flags = ["--labels", "-1,1", "--ignore", "-100", "--scale", "raw", "--threshold", "-1e-3"]
    confusion = json.loads(run("replay", log, *flags, "--json")[1])["confusion"]
    assert (confusion["labels"], confusion["accuracy"]) == ([-1, 1], 1)


def test_text_stays_text(run):
    log = write("<i>.csv", "label,pred,g\n<b>,猫,\x1b[2J\n猫,猫,<script>\n")
    status, output, _ = run("replay", log, "--by", "g", "--html", "page.html")
    assert status == 0
    assert "\x1b" not in output
    page = Path("page.html").read_text("utf-8")
    assert "&lt;b&gt;" in page
    assert "猫" in page
    assert not any(tag in page for tag in ("<b>", "<i>", "<script>"))
    assert "\x1b" not in run("replay", log, "--by", "g", "--true", "g", "--labels", "x")[2]
    for other in ([], ["--save", "out"]):
        assert run("replay", log, *other, "--html", other[-1] if other else log)[0] == 2


def test_the_page_does_not_replace_a_file_of_labels(run):
    log, labels = write("log.csv", "id,pred\n1,1\n"), write("labels.txt", "id,label\n1,1\n")
    assert (
        "is also an input" in run("replay", log, "--id=id", "--truth", labels, "--html", labels)[2]
    )
    assert Path(labels).read_text() == "id,label\n1,1\n"


def test_a_folder_of_states_makes_a_page(run):
    os.mkdir("shards")
    run("replay", write("log.csv", HEADER + lines(20)), "--save", "shards/1.sm")
    assert run("merge", "shards", "--html", "page.html")[0] == 0
    assert "<svg" in Path("page.html").read_text("utf-8")


@pytest.mark.parametrize("pack", [bytes, gzip.compress, lambda _: parquet_bytes()])
def test_standard_input(pack):
    finished = command("replay", "-", "--json", input=pack(EXAMPLE.read_bytes()))
    assert json.loads(finished.stdout) == replay(EXAMPLE).to_dict()


def parquet_bytes():
    return pd.read_csv(EXAMPLE).to_parquet()


def test_an_error_is_one_line():
    failed = command("replay", "-", input=HEADER + "1,1,x\n", text=True)
    assert (failed.returncode, failed.stdout) == (2, "")
    assert failed.stderr.startswith("streammetrics: standard input, line 2, column 'score' is 'x'")
    assert failed.stderr.count("\n") == 1
    assert b"needs files" in command("replay", "-", "--checkpoint", "c", input=b"").stderr


def python(code, *arguments):
    return subprocess.run([sys.executable, "-c", code, *arguments], capture_output=True, text=True)


def test_without_the_extra_it_says_what_to_install():
    code = "import sys; sys.modules['duckdb'] = None; import streammetrics.__main__"
    failed = python(code, "replay", "log.csv")
    assert failed.returncode == 2
    assert "streammetrics[cli]" in failed.stderr
    assert "Traceback" not in failed.stderr


def test_a_plain_run_imports_nothing_heavy():
    code = "import sys; from streammetrics.cli import main; main(); print(*sys.modules)"
    modules = python(code, "replay", str(EXAMPLE), "--by", "size").stdout.split()
    assert "duckdb" in modules
    assert not {"pandas", "pyarrow", "matplotlib", "rich", "filelock"} & set(modules)


def test_a_terminal_gets_a_progress_bar():
    ours, theirs = pty.openpty()
    options = {"stdout": subprocess.PIPE, "stderr": theirs, "env": os.environ | {"TERM": "xterm"}}
    finished = subprocess.run([*COMMAND, "replay", EXAMPLE, "--json"], **options, timeout=120)
    assert json.loads(finished.stdout)["rows"] == 569
    assert b"569 rows" in os.read(ours, 1 << 16)
    os.close(ours)
    os.close(theirs)
