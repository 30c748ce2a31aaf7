"""Log replay as a whole process, start-up included, with each process's peak resident memory.

Every side reports a confusion matrix, accuracy, AUC and log loss. The peers stop there, while
streammetrics also gives average precision, the Brier score and the rest of its report.
"""

import compileall
import gzip
import shutil
import subprocess
import sys
import tempfile
from pathlib import Path

import numpy as np
import polars as pl

import streammetrics
from benchmarks import data
from benchmarks.harness import Case

PANDAS = """
import sys
import pandas as pd
from sklearn import metrics
path, by, positive = sys.argv[1:]
if ".csv" in path:
    frame = pd.read_csv(path)
else:
    frame = pd.read_json(path, lines=True) if ".jsonl" in path else pd.read_parquet(path)
frame["hit"] = frame.label == (positive or 1)
def report(part):
    matrix = metrics.confusion_matrix(part.label, part.prediction)
    auc, loss = metrics.roc_auc_score(part.hit, part.score), metrics.log_loss(part.hit, part.score)
    print(matrix, matrix.trace() / matrix.sum(), auc, loss)
report(frame)
if by:
    for _, part in frame.groupby(pd.to_datetime(frame.time).dt.floor("h") if by == "time" else by):
        report(part)
"""

POLARS = """
import sys
import polars as pl
import polars_ds as pds
path, by, positive = sys.argv[1:]
if ".csv" in path:
    frame = pl.read_csv(path, try_parse_dates=by == "time")
else:
    frame = pl.read_ndjson(path) if ".jsonl" in path else pl.read_parquet(path)
frame = frame.with_columns(hit=(pl.col("label") == (positive or 1)).cast(pl.UInt32))
metrics = dict(
    accuracy=(pl.col("label") == pl.col("prediction")).mean(),
    auc=pds.query_roc_auc("hit", "score"),
    loss=pds.query_log_loss("score", "hit"),
)
print(frame.group_by("label", "prediction").len(), frame.select(**metrics))
if by:
    key = pl.col("time").dt.truncate("1h") if by == "time" else by
    print(frame.group_by(key, "label", "prediction").len(), frame.group_by(key).agg(**metrics))
"""

# A child's peak starts at its parent's size, so a small process in between does the measuring.
PEAK = """
import resource, subprocess, sys
subprocess.run(sys.argv[1:], check=True, stdout=subprocess.DEVNULL)
peak = resource.getrusage(resource.RUSAGE_CHILDREN).ru_maxrss
print(peak * (1 if sys.platform == "darwin" else 1024) / 1e6)
"""


def predictions(rows):
    truth, scores = data.binary(rows, np.float64)
    predicted = (scores >= 0.5).astype(np.int64)
    return pl.DataFrame({"label": truth, "prediction": predicted, "score": scores.round(8)})


def command(*arguments):
    return [sys.executable, "-m", "streammetrics", "replay", *map(str, arguments)]


def run(arguments):
    subprocess.run(arguments, check=True, stdout=subprocess.DEVNULL)


def peak_megabytes(arguments):
    return float(subprocess.check_output([sys.executable, "-c", PEAK, *arguments]))


def compared(title, rows, path, flags=(), *, by="", positive="", targets=(1, 1), before=None):
    """A case against each peer. `before` runs ahead of each replay."""

    def ours():
        if before:
            before()
        run(command(path, *flags))

    peak = peak_megabytes(command(path, *flags))
    peers = {"pandas + scikit-learn": PANDAS, "Polars + polars-ds": POLARS}
    for (name, script), target in zip(peers.items(), targets, strict=True):
        peer = [sys.executable, "-c", script, str(path), by, positive]
        full_title = f"Replay, {title}, {rows:,} rows (peak RSS {peak:.0f} MB), against {name}"
        yield Case(full_title, rows, ours, {name: lambda p=peer: run(p)}, target, traced=False)


def ten_times(rows, path):
    """The same log ten times over: time should grow tenfold, and memory not at all."""
    long = path.with_name("long.csv")
    header, body = path.read_bytes().split(b"\n", 1)
    with long.open("wb") as file:
        file.writelines([header + b"\n", *[body] * 10])
    del body
    peaks = [peak_megabytes(command(log)) for log in (long, path)]
    title = f"Replay, CSV, {10 * rows:,} rows (peak RSS {peaks[0]:.0f} MB; a tenth: {peaks[1]:.0f})"
    yield Case(title, 10 * rows, lambda: run(command(long)), {}, traced=False)
    long.unlink()


def cases(rows=10_000_000):
    # As pip has done for the peers; a checkout may have no bytecode.
    compileall.compile_dir(Path(streammetrics.__file__).parent, quiet=1)
    frame = predictions(rows)
    with tempfile.TemporaryDirectory() as name:
        folder = Path(name)

        def csv(name, table):
            table.write_csv(folder / name, datetime_format="%Y-%m-%dT%H:%M:%SZ")
            return folder / name

        yield from compared("start-up", 100, csv("short.csv", frame.head(100)))
        plain = csv("plain.csv", frame)
        yield from compared("CSV", rows, plain, targets=(4, 2))
        frame.write_parquet(folder / "plain.parquet")
        yield from compared("Parquet", rows, folder / "plain.parquet", targets=(4, 2))
        records = rows * 2 // 5
        frame.head(records).write_ndjson(folder / "plain.jsonl")
        yield from compared("JSON Lines", records, folder / "plain.jsonl", targets=(4, 2))
        yield from ten_times(rows, plain)

        with plain.open("rb") as source, gzip.open(folder / "plain.csv.gz", "wb", 1) as packed:
            shutil.copyfileobj(source, packed)
        yield from compared("gzip CSV", rows, folder / "plain.csv.gz")
        checkpoint = folder / "checkpoint"
        flags = ["--checkpoint", checkpoint]
        yield from compared("CSV with --checkpoint", rows, plain, flags, before=checkpoint.unlink)

        words = pl.col("label", "prediction").replace_strict({0: "ham", 1: "spam"})
        path = csv("other.csv", frame.with_columns(words))
        flags = ["--pos-label", "spam"]
        yield from compared("CSV with string labels", rows, path, flags, positive="spam")
        regions = pl.Series(np.random.default_rng(2).integers(100, size=rows))
        path = csv("other.csv", frame.with_columns(region="region " + regions.cast(pl.String)))
        yield from compared(
            "CSV with --by, 100 groups", rows, path, ["--by", "region"], by="region"
        )
        seconds = pl.Series(1_700_000_000 + np.arange(rows) * (100 * 3600) // rows)
        path = csv("other.csv", frame.with_columns(time=pl.from_epoch(seconds)))
        flags = ["--time", "time", "--every", "1h"]
        yield from compared("CSV with --every, 100 hours", rows, path, flags, by="time")
