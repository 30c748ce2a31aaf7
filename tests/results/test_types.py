"""What a user's type checker sees."""

import subprocess
import sys
from pathlib import Path

import pytest

SNIPPET = """
from typing import assert_type

import streammetrics as sm

both = sm.Collection(roc=sm.ROCAccumulator(), at=sm.ConfusionAccumulator(threshold=0.5))
result = both.update([0, 1], [0.1, 0.9]).compute()
auc: float = result["roc"].auc
assert_type(result.member("at", sm.ConfusionResult)[1].recall, float)
result.member("roc", sm.ROCResult).acu  # type: ignore[attr-defined]

groups = sm.Window(sm.Grouped(both), 3).compute()
assert_type(groups["a"].member("roc", sm.ROCResult).auc, float)
assert_type(sm.Grouped(sm.ROCAccumulator()).compute().overall, sm.ROCResult)
"""


def test_members_and_groups_have_their_types(tmp_path):
    pytest.importorskip("mypy")
    options = ["--strict", "--follow-imports=silent", f"--cache-dir={tmp_path}"]
    # Frameworks that the package only mentions take minutes to read.
    config = tmp_path / "mypy.ini"
    config.write_text("[mypy]\n[mypy-torch.*,pandas.*,polars.*]\nfollow_imports = skip\n")
    command = [sys.executable, "-m", "mypy", f"--config-file={config}", *options, "-c", SNIPPET]
    done = subprocess.run(command, cwd=Path(__file__).parents[2], capture_output=True, text=True)
    assert done.returncode == 0, done.stdout + done.stderr
