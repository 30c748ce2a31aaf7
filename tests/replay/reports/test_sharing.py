import csv
import os
import shlex
from pathlib import Path

import pandas as pd
import pytest
from markdown_it import MarkdownIt

from streammetrics.cli import main
from streammetrics.replay import replay
from tests.replay.helpers import write
from tests.replay.reports.logs import fraud, printed, saved

NAMES = [
    *("**bold**", "_a_", "a|b", "`code`", "[link](http://x.test)", "![i](u)", "<img src=x>"),
    *("@someone", "#12", "www.x.test", ":smile:", "~~gone~~", "$x$", "&amp;", "a\\|b", "@a|b`c"),
    *("=1+1", "+cmd", "-x", "a;=b", "two\nlines", "# heading"),
]


def test_markdown_shows_every_name_as_text():
    frame = pd.DataFrame({"label": NAMES, "pred": NAMES, "kind": NAMES})
    parser, cells = MarkdownIt().enable(["table", "strikethrough"]), set()
    for part in (frame[:11], frame[11:]):
        report = replay(saved(part), by="kind").with_options(title="<b>@all</b>")
        for token in parser.parse(report.markdown()):
            pieces = [
                child for child in token.children or () if not child.type.startswith("strong")
            ]
            assert {child.type for child in pieces} <= {"text", "code_inline"}
            assert token.type != "html_block"
            loose = "".join(child.content for child in pieces if child.type == "text")
            assert not any(each in loose for each in ("@", "#12", "://", "www.", ":smile:"))
            cells.add("".join(child.content for child in pieces))
    assert cells >= {name.replace("\n", "\\n") for name in [*NAMES, "<b>@all</b>"]}


def test_csv_has_the_records_and_no_formula(capsys):
    frame = pd.DataFrame({"label": [-1, 1] * len(NAMES), "pred": [1, -1] * len(NAMES)})
    frame = frame.assign(value=sorted(NAMES * 2))
    printed(capsys, "replay", saved(frame), "--by", "value", "--csv", "table.csv")
    with open("table.csv", newline="") as file:
        rows = list(csv.DictReader(file))
    assert list(rows[0]) == ["value_key", "member", "metric", "label", "value", "low", "high"]
    assert len(rows) == len(replay("log.csv", by="value").result.records())
    assert {"'=1+1", "'+cmd", "'-x", "'@someone", "a;'=b", "two\nlines"} < {
        x["value_key"] for x in rows
    }
    assert {row["label"] for row in rows} == {"", "-1", "1"}
    assert {row["value"] for row in rows if row["metric"] == "kappa"} == {"-1"}


def test_several_slicings_have_the_overall_records_once():
    report = replay(saved(fraud(300).assign(half=lambda x: x.user % 2)), by=["region", "half"])
    report.save_csv("table.csv")
    table = pd.read_csv("table.csv").query("metric == 'auc'")
    overall, odd = table.region.isna() & table.half.isna(), table.half == 1
    assert table.value[overall].item() == pytest.approx(report["roc"].auc)
    assert table.value[odd].item() == pytest.approx(report.value("groups.half.1.roc.auc"))


def test_csv_replaces_only_an_earlier_table(capsys):
    os.mkdir("logs")
    log, other = saved(fraud(100), "logs/log.csv"), saved(fraud(100, seed=1), "other.csv")
    before = Path(log).read_bytes(), Path(other).read_bytes()
    for logs in (log, "logs", "logs/*.csv"):
        assert "is also an input" in printed(capsys, "replay", logs, "--csv", log, status=2)
    assert "overwrite a log" in printed(capsys, "replay", log, "--csv", other, status=2)
    with pytest.raises(ValueError, match="is also an input"):
        replay(log).save_csv(log)
    assert before == (Path(log).read_bytes(), Path(other).read_bytes())
    first, second = (printed(capsys, "replay", "logs", "--csv", "logs/table.csv") for _ in range(2))
    assert first == second
    for _ in range(2):
        assert printed(capsys, "compare", log, other, "--csv", "differences.csv")


def test_nothing_shared_names_a_folder(capsys, tmp_path, monkeypatch):
    os.makedirs("private/elsewhere")
    frame = fraud(600).reset_index(names="id").drop(columns=["region", "user", "ts"])
    log = tmp_path / saved(frame.drop(columns="label"), "private/log.csv")
    labels = tmp_path / saved(frame[["id", "label"]], "private/labels.csv")
    monkeypatch.chdir("private/elsewhere")
    outputs = "--markdown", "--html", "page.html", "--csv", "table.csv", "--title", "Model 7"
    shown = printed(capsys, "replay", log, "--truth", labels, "--id", "id", *outputs)
    assert shown.startswith("## Model 7\n") and "labels.csv" in shown and "log.csv" in shown
    assert "private" not in shown + Path("page.html").read_text() + Path("table.csv").read_text()


def test_two_formats_cannot_share_standard_output(capsys):
    log = write("log.csv", "label,pred\n1,1\n")
    assert "choose one" in printed(capsys, "replay", log, "--json", "--markdown", status=2)


def test_the_examples_of_each_command_run(capsys):
    def examples(*command):
        with pytest.raises(SystemExit):
            main([*command, "--help"])
        lines = capsys.readouterr().out.partition("examples:\n")[2].split("\n")
        return [shlex.split(line)[1:] for line in lines if line.startswith("  streammetrics ")]

    frame = fraud(400, 0.3).reset_index(names="id").assign(score_b=lambda x: x.score**0.9)
    for name, rows in {
        "log": frame,
        "old": frame,
        "new": frame.assign(score=frame.score_b),
    }.items():
        saved(rows, f"{name}.csv")
    for seed, day in enumerate(("monday", "tuesday"), 1):
        replay(saved(fraud(200, 0.3, seed), f"{day}.csv"), save=f"{day}.sm")
    commands = [example[0] for example in examples()]
    assert {"replay", "merge", "report"} <= set(commands)
    for command in commands:
        for example in examples(command):
            assert printed(capsys, *example)
