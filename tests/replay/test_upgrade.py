"""Checkpoints that release 0.1.0 wrote, of `log(200)` as /logs/log.csv, still resume."""

import shutil

import pytest

from streammetrics.replay import replay
from tests.replay.helpers import FIXTURES, write

OPTIONS = {
    "plain": {},
    "groups": {"by": "site"},
    "window": {"time": "ts", "every": "1h", "last": "2h"},
    "max-bins": {"by": "site", "max_bins": 65536},
}


def log(rows):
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
