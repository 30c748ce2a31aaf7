"""Two models' logs to a paired verdict, as whole processes, beside Polars with DeLong's test.

The peer gives the difference in AUC and its standard error, overall and for each region. It does
not check that the logs agree on the labels, while streammetrics does, and compares every metric.
"""

import json
import subprocess
import sys
import tempfile
from functools import partial
from pathlib import Path

import numpy as np
import polars as pl

from benchmarks import data
from benchmarks.harness import Case

# The fast form of DeLong's test: a row's placement is its rank among all less that in its class.
DELONG = """
import json, sys
import polars as pl

by, first, *second = sys.argv[1:]
frame = pl.scan_csv(first)
if second:
    other = pl.scan_csv(second[0]).select("id", new="score")
    frame = frame.rename({"score": "old"}).join(other, on="id")
frame = frame.select("label", "old", "new", *filter(None, [by])).collect().lazy()

def delong(keys):
    old, new = (
        (pl.col(x).rank().over(keys) if keys else pl.col(x).rank())
        - pl.col(x).rank().over([*keys, "label"])
        for x in ("old", "new")
    )
    ups, downs = (pl.col("gain").filter(pl.col("label") == label) for label in (1, 0))
    m, n = (x.len().cast(pl.Float64) for x in (ups, downs))
    variance = ups.var() / n**2 / m + downs.var() / m**2 / n
    figures = {"difference": ups.mean() / n, "error": variance.sqrt()}
    gains = frame.with_columns(gain=new - old)
    if not keys:
        return gains.select(**figures)
    return gains.group_by(keys).agg(**figures).sort(keys).drop(keys)

tables = pl.collect_all([delong([]), *([delong([by])] if by else [])])
print(json.dumps([row for table in tables for row in table.rows()]))
"""


def scaled(pairs):
    """So that one tolerance is 2.5e-5 for a difference, and about a quarter of a standard error."""
    return [(1e4 * difference, np.log(error)) for difference, error in pairs]


def ours(*arguments):
    command = [sys.executable, "-m", "streammetrics", "compare", *arguments, "--json"]
    differences = json.loads(subprocess.check_output(command))["differences"]
    aucs = [each for path, each in differences.items() if path.endswith("roc.auc")]
    return scaled((each["difference"], each["standard_error"]) for each in aucs)


def theirs(*arguments):
    return scaled(json.loads(subprocess.check_output([sys.executable, "-c", DELONG, *arguments])))


def cases(rows=5_000_000):
    rng = np.random.default_rng(1)
    truth, old = data.binary(rows, np.float64)
    new = 1 / (1 + (1 / old - 1) * np.exp(-0.02 * truth - 0.3 * rng.normal(size=rows)))
    frame = pl.DataFrame(
        {"id": np.arange(rows), "label": truth, "region": rng.integers(20, size=rows)}
    ).with_columns(old=old.round(8), new=new.round(8))
    with tempfile.TemporaryDirectory() as folder:
        both, a, b = (str(Path(folder, name)) for name in ("both.csv", "a.csv", "b.csv"))
        frame.write_csv(both)
        frame.drop("new").rename({"old": "score"}).write_csv(a)
        shuffled = frame.sample(fraction=1, shuffle=True, seed=0)
        shuffled.drop("old").rename({"new": "score"}).write_csv(b)
        twice = ["--score", "old", "--score", "new"]
        for title, logs, flags, by in [
            ("one log", [both], twice, ""),
            ("one log, 20 regions", [both], [*twice, "--by", "region"], "region"),
            ("two logs, by id", [a, b], ["--id", "id"], ""),
        ]:
            yield Case(
                f"Compare, {title}, {rows:,} rows",
                rows,
                partial(ours, *logs, *flags),
                {"Polars, DeLong's test": partial(theirs, by, *logs)},
                traced=False,
                tolerance=0.25,  # 256 buckets give a standard error to about 5%
            )
