"""What each output costs, as whole processes beside a replay that prints only the text report."""

import tempfile
from functools import partial
from pathlib import Path

import numpy as np

from benchmarks.harness import Case
from benchmarks.replay import command, predictions, run


def cases(rows=1_000_000):
    frame = predictions(rows)
    with tempfile.TemporaryDirectory() as name:
        log, output = Path(name, "log.csv"), Path(name, "output")
        outputs = {
            "--json": [],
            "--markdown": [],
            "--csv": [output],
            "--html": [output],
            "--prometheus": [output],
            "--at": ["max_fpr=0.01"],
            "--fail-under": ["groups.*.confusion.accuracy=0.01"],
            "--unit": ["user"],
        }
        for groups in (20, 20_000):
            keys = np.random.default_rng(2).integers([groups, rows // 10], size=(rows, 2))
            frame.with_columns(group=keys[:, 0], user=keys[:, 1]).write_csv(log)
            plain = command(log, "--by", "group")
            others = {x: partial(run, [*plain, x, *values]) for x, values in outputs.items()}
            title = f"The report of {groups:,} groups in {rows:,} rows"
            yield Case(
                title, rows, partial(run, plain), {}, others=others, traced=False, tolerance=None
            )
