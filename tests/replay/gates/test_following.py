import json
import signal
import subprocess
from datetime import UTC, datetime
from pathlib import Path

from tests.replay.helpers import COMMAND, append, replayed, write


def test_each_change_of_a_gate_is_reported_once_and_at_once():
    gate = "groups.east.roc.auc"
    flags = ["--follow", "--json", "--by=g", f"--fail-under={gate}=0.8", "--prometheus=m.prom"]
    steps = [
        ("", "undecided", True),
        ("0,.5,east\n", "undecided", False),  # no positives yet
        ("1,.4,east\n", "failed", True),
        ("1,.6,east\n", "failed", False),
        ("1,.6,east\n" * 9, "passed", True),
        ("0,.9,east\n" * 9, "failed", True),
    ]
    command = [*COMMAND, "replay", write("app.log", "label,score,g\n"), *flags]
    pipes = {"stdout": subprocess.PIPE, "stderr": subprocess.PIPE}
    started, before = datetime.now(UTC), None
    with subprocess.Popen(command, text=True, **pipes) as process:
        try:
            for rows, state, is_change in steps:
                append("app.log", rows)
                line = json.loads(process.stdout.readline())
                assert started <= datetime.fromisoformat(line["time"]) <= datetime.now(UTC)
                change = {"name": f"{gate}>=0.8", "from": before, "to": state}
                assert line["gate_changes"] == [change] * is_change
                assert line["gates"][0]["state"] == state
                before = state
                assert f'state="{state}"}} 1.0' in Path("m.prom").read_text()
                if is_change:
                    assert f"Z gate {state}: " in process.stderr.readline()
        finally:
            process.send_signal(signal.SIGTERM)
        assert (process.stdout.read(), process.stderr.read(), process.wait(60)) == ("", "", 1)


def test_a_number_that_is_still_undefined_fails_only_at_the_end():
    flags = ["--follow", "--json", "--fail-under=roc.auc=0.8"]
    command = [*COMMAND, "replay", write("app.log", "label,score\n0,.5\n"), *flags]
    with subprocess.Popen(command, stdout=subprocess.PIPE, stderr=subprocess.PIPE) as process:
        try:
            assert b"undecided: roc.auc is not defined yet" in process.stderr.readline()
        finally:
            process.send_signal(signal.SIGINT)
        out, error = process.communicate(timeout=60)
    states = [json.loads(line)["gates"][0]["state"] for line in out.splitlines()]
    assert (states, process.returncode) == (["undecided", "failed"], 1) and b"failed" in error


def test_a_mistake_is_refused_by_a_run_that_resumes_with_nothing_to_read(run):
    replayed("label,score\n0,.5\n", checkpoint="kept")
    flags = ["--follow", "--checkpoint=kept", "--fail-over=skiped=0"]
    status, out, error = run("replay", "content.txt", *flags)
    assert (status, out) == (2, "") and "it has skipped" in error
