"""Files that earlier releases wrote still resume and merge."""

import shutil
from pathlib import Path

import pandas as pd
import pytest

from streammetrics import state_format
from streammetrics.replay import merge, replay
from tests.replay import saved_files
from tests.replay.helpers import FIXTURES, write

OPTIONS = {
    "plain": {},
    "groups": {"by": "site"},
    "window": {"time": "ts", "every": "1h", "last": "2h"},
    "max-bins": {"by": "site", "max_bins": 65536},
}


def log(rows):
    """The checkpoints of release 0.1.0 have counted `log(200)`."""
    lines = (
        f"{i % 3 == 0:d},{i * 7919 % 10007 / 10007:.5f},g{i % 17},{1_700_000_000 + 60 * i}\n"
        for i in range(rows)
    )
    return write("log.csv", "label,score,site,ts\n" + "".join(lines))


@pytest.mark.parametrize("name", OPTIONS)
def test_a_checkpoint_of_the_first_release_resumes(name):
    checkpoint = shutil.copy(FIXTURES / "release-0.1.0" / f"{name}.sm", ".")
    for rows in (200, 230, 300):
        resumed = replay(log(rows), checkpoint=checkpoint, **OPTIONS[name])
        fresh = replay("log.csv", **OPTIONS[name])
        assert resumed.to_dict() == fresh.to_dict()
        assert rows == 200 or resumed.accumulator == fresh.accumulator


@pytest.mark.parametrize("version", [1, 2])
def test_the_files_of_every_version_resume_and_merge(version):
    for path in (FIXTURES / f"version-{version}").iterdir():
        shutil.copy(path, ".")
    assert state_format.decode(Path("saved.sm").read_bytes())["replay"]["version"] == version
    logs, options = saved_files.LOGS, saved_files.OPTIONS
    saved_files.rotate()
    assert merge("checkpoint.sm").to_dict()["held_back"] == 1
    write("app.log", saved_files.text(400, 700))
    resumed, fresh = replay(logs, checkpoint="checkpoint.sm", **options), replay(logs, **options)
    assert (resumed.rows, resumed.to_dict()) == (784, fresh.to_dict())
    replay(["app.log", "table.parquet"], save="rest.sm", **options)
    assert merge(["saved.sm", "rest.sm"]).to_dict() == fresh.to_dict()
    with pytest.raises(ValueError, match="count twice"):
        merge(["saved.sm", "checkpoint.sm"])


@pytest.mark.parametrize(
    ("name", "options"),
    [
        ("size", {"by": "size"}),
        ("version", {"by": "version"}),
        ("window", {"by": "size", "time": "ts", "every": "1h", "last": "9h"}),
    ],
)
def test_a_typed_number_stays_one_group_and_text_stays_text(name, options):
    """The first release named the groups of the floats in `size` 1.0, 10.0 and so on."""
    for path in ("old.parquet", f"{name}.sm"):
        shutil.copy(FIXTURES / "release-0.1.0" / "typed" / path, ".")
    pd.read_parquet("old.parquet").assign(score=0.5).to_parquet("new.parquet")
    resumed = replay("*.parquet", checkpoint=f"{name}.sm", **options)
    assert resumed.to_dict() == replay("*.parquet", **options).to_dict()
    assert (resumed.rows, len(resumed.result)) == (80, 2 if name == "version" else 5)
