"""A short replay is mostly imports, so it must load only what it uses."""

import subprocess
import sys

from tests.replay.helpers import lines, write

UNUSED = (
    *("dateutil", "streammetrics.comparing", "streammetrics.html"),
    *(f"streammetrics.accumulators.{name}" for name in ("regression", "spans")),
    *(f"streammetrics.replay.query.{name}" for name in ("clock", "filtering", "joining.join")),
)


def modules_after(code, *arguments):
    command = [sys.executable, "-c", f"import sys; {code}; print(*sys.modules)", *arguments]
    return subprocess.check_output(command, text=True).splitlines()[-1].split()


def test_a_plain_replay_loads_no_other_stage():
    log = write("log.csv", "label,pred,score\n" + lines(100))
    modules = modules_after("from streammetrics.cli import command; command()", "replay", log)
    assert "duckdb" in modules
    assert [name for name in modules if name.startswith(UNUSED)] == []


def test_the_command_sets_up_its_process_before_numpy_loads():
    assert "numpy" not in modules_after("import streammetrics.cli")
