"""Log replay as a whole process, start-up included, with each process's peak resident memory.

Every side reports a confusion matrix, AUC and log loss, of all rows and of each group, and all of
those must agree. The peers stop there, while streammetrics also gives the rest of its report. In a
join the peers only drop repeats, while streammetrics also checks that they agree.
"""

import compileall
import contextlib
import gzip
import io
import json
import shutil
import subprocess
import sys
import tempfile
from functools import partial
from pathlib import Path
from typing import NamedTuple

import numpy as np
import polars as pl

import streammetrics
from benchmarks import data
from benchmarks.harness import Case
from streammetrics.replay import replay


class Peer(NamedTuple):
    """Python source: what to import, each way to load `frame` from `path`, and the report."""

    imports: str
    loads: dict[str, str]
    report: str

    def script(self, load):
        arguments = "import json, sys\npath, truth, by, positive = sys.argv[1:]"
        return "\n".join([arguments, self.imports, self.loads[load], self.report])


PANDAS = Peer(
    "import pandas as pd\nfrom sklearn import metrics",
    {
        "csv": 'frame = pd.read_csv(path, engine="pyarrow")',
        "jsonl": 'frame = pd.read_json(path, lines=True, engine="pyarrow")',
        "parquet": "frame = pd.read_parquet(path)",
        "parts": """
from pathlib import Path
frame = pd.concat(map(pd.read_csv, Path(path).iterdir()))
""",
        "where": """
frame = pd.read_csv(path, engine="pyarrow")
frame = frame.loc[(frame.model == "v2") & (frame.amount > 10), ["label", "prediction", "score"]]
""",
        "join": """
log, labels = (pd.read_csv(x, engine="pyarrow").drop_duplicates("id") for x in (path, truth))
frame = log.merge(labels, on="id")
""",
    },
    """
frame = frame.assign(hit=frame.label == (positive or 1), said=frame.prediction == (positive or 1))
def report(part):
    matrix = metrics.confusion_matrix(part.hit, part.said).ravel().tolist()
    auc, loss = metrics.roc_auc_score(part.hit, part.score), metrics.log_loss(part.hit, part.score)
    return [*matrix, auc, loss]
groups = frame.groupby(frame.time.dt.floor("h") if by == "time" else by) if by else ()
print(json.dumps([report(frame), *(report(part) for _, part in groups)]))
""",
)

POLARS_LOADS = {
    "csv": 'frame = pl.scan_csv(path, try_parse_dates=by == "time")',
    "jsonl": "frame = pl.scan_ndjson(path)",
    "parquet": "frame = pl.scan_parquet(path)",
    "parts": 'frame = pl.scan_csv(f"{path}/*.csv")',
    "where": 'frame = pl.scan_csv(path).filter(pl.col("model") == "v2", pl.col("amount") > 10)',
    "join": """
log, labels = (pl.scan_csv(x).unique("id") for x in (path, truth))
frame = log.join(labels, on="id")
""",
}
POLARS_REPORT = """
hit, said, score = pl.col("hit"), pl.col("said"), pl.col("score")
key = [pl.col("time").dt.truncate("1h") if by == "time" else by] if by else []
marks = dict(hit=pl.col("label") == (positive or 1), said=pl.col("prediction") == (positive or 1))
frame = frame.lazy().select(*key, "score", **marks).collect().lazy()
{}
cells = ~hit & ~said, ~hit & said, hit & ~said, hit & said
metrics = {{str(n): x for n, x in enumerate([*(cell.sum() for cell in cells), auc, loss])}}
queries = [frame.select(**metrics), *([frame.group_by(by).agg(**metrics).drop(by)] if by else [])]
print(json.dumps([row for table in pl.collect_all(queries) for row in table.rows()]))
"""
POLARS_DS = Peer(
    "import polars as pl\nimport polars_ds as pds",
    POLARS_LOADS,
    POLARS_REPORT.format("""
auc = pds.query_roc_auc(hit.cast(pl.UInt32), score)
loss = pds.query_log_loss(hit.cast(pl.UInt32), score)
"""),
)
# Sorting each class's scores takes a quarter of polars-ds' work, and half that of `rank()`.
POLARS = Peer(
    "import polars as pl",
    POLARS_LOADS,
    POLARS_REPORT.format("""
positives, negatives = score.filter(hit).sort(), score.filter(~hit).sort()
below = [negatives.search_sorted(positives, x).cast(pl.Float64).sum() for x in ("left", "right")]
auc = (below[0] + below[1]) / 2 / hit.sum() / (~hit).sum()
loss = -pl.when(hit).then(score).otherwise(1 - score).log().mean()
"""),
)
PEERS = {
    "Polars + polars-ds": POLARS_DS,
    "Polars expressions": POLARS,
    "pandas + scikit-learn": PANDAS,
}

# A child's peak starts at its parent's size, so a small process in between does the measuring.
PEAK = """
import resource, subprocess, sys
subprocess.run(sys.argv[1:], check=True)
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


def measured(arguments):
    """What a command prints, and its peak memory in MB."""
    printed = subprocess.check_output([sys.executable, "-c", PEAK, *arguments], text=True)
    output, _, peak = printed.rstrip().rpartition("\n")
    return output, float(peak)


def require_agreement(title, summary, printed):
    """Our --json against a peer's matrix, AUC and log loss, of all rows and of each group."""

    def figures(part):
        matrix = np.ravel(part["confusion"]["matrix"]).tolist()
        return *matrix, part["roc"]["auc_bounds"], part["calibration"]["log_loss"]

    # The sides spell their keys differently, so groups are paired by their counts.
    ours = sorted(map(figures, [summary, *summary.get("groups", {}).values()]))
    for mine, theirs in zip(ours, sorted(json.loads(printed)), strict=True):
        (*matrix, (low, high), loss), (*their_matrix, auc, their_loss) = mine, theirs
        agrees = matrix == their_matrix and low - 1e-9 <= auc <= high + 1e-9
        assert agrees and abs(loss - their_loss) < 1e-6, f"{title}: {mine} against {theirs}"


def compared(
    title, rows, path, flags=(), *, load="csv", target=1, pandas=False, before=None, **given
):
    """The peers are `given` a truth, by or positive. `before` runs ahead of each replay.

    The target is against polars-ds, the fastest peer that has these metrics built in.
    """

    def ours():
        if before:
            before()
        run(command(path, *flags))

    summary, peak = measured(command(path, *flags, "--json"))
    arguments = [str(path), *(str(given.get(name, "")) for name in ("truth", "by", "positive"))]
    jobs, peaks = {}, [peak]
    for name, peer in PEERS.items():
        if pandas or peer is not PANDAS:  # which takes ten times as long
            theirs = [sys.executable, "-c", peer.script(load), *arguments]
            printed, their_peak = measured(theirs)
            require_agreement(f"{title}, {name}", json.loads(summary), printed)
            jobs[name] = partial(run, theirs)
            peaks.append(their_peak)
    title = f"Replay, {title}, {rows:,} rows (peak MB {', '.join(f'{x:.0f}' for x in peaks)})"
    peers = {"Polars + polars-ds": jobs.pop("Polars + polars-ds")}
    yield Case(title, rows, ours, peers, target, jobs, traced=False, tolerance=None)


def ten_times(rows, path):
    """The same log ten times over: time should grow tenfold, and memory not at all."""
    long = path.with_name("long.csv")
    header, body = path.read_bytes().split(b"\n", 1)
    with long.open("wb") as file:
        file.writelines([header + b"\n", *[body] * 10])
    del body
    peaks = [measured(command(log))[1] for log in (long, path)]
    title = f"Replay, CSV, {10 * rows:,} rows (peak RSS {peaks[0]:.0f} MB; a tenth: {peaks[1]:.0f})"
    yield Case(title, 10 * rows, lambda: run(command(long)), {}, traced=False, tolerance=None)
    long.unlink()


def in_parts(folder, frame, kind):
    """As many files as Spark writes by default."""
    (path := folder / "parts").mkdir()
    for number, part in enumerate(frame.iter_slices(len(frame) // 200)):
        getattr(part, f"write_{kind}")(path / f"part-{number}.{kind}")
    load = "parts" if kind == "csv" else kind
    yield from compared(f"a folder of 200 {kind} files", len(frame), path, load=load)
    shutil.rmtree(path)


def write_late_labels(folder, frame, ids):
    """A log in which 2% of the rows come twice, and the labels of 90%, in another order."""
    frame = frame.with_columns(id=ids)
    log = frame.select("id", "prediction", "score")
    pl.concat([log, log.sample(fraction=0.02, seed=1)]).write_csv(folder / "log.csv")
    labels = frame.select("id", "label").sample(fraction=0.9, shuffle=True, seed=2)
    labels.write_csv(folder / "labels.csv")
    return folder / "log.csv", folder / "labels.csv"


def joins(folder, frame):
    numbers = pl.Series(np.random.default_rng(3).permutation(len(frame)) + 10**9)
    for kind, ids in {"number": numbers, "text": "req-" + numbers.hash().cast(pl.String)}.items():
        log, truth = write_late_labels(folder, frame, ids)
        title, flags = f"CSV with --truth and {kind} ids", ["--truth", truth, "--id", "id"]
        yield from compared(
            title, len(frame), log, flags, load="join", target=1.3, pandas=True, truth=truth
        )


def in_memory(frame):
    """From Python, on a frame that is already loaded: each peer's own kind."""
    for (name, peer), own in zip(PEERS.items(), (frame, frame, frame.to_pandas()), strict=True):

        def theirs(peer=peer, own=own):
            with contextlib.redirect_stdout(io.StringIO()) as printed:
                given = {"json": json, "frame": own, "by": "", "positive": ""}
                exec(f"{peer.imports}\n{peer.report}", given)
            return printed.getvalue()

        title = f"Replay, a frame from Python, {len(frame):,} rows, against {name}"
        require_agreement(title, replay(own).to_dict(), theirs())
        yield Case(
            title,
            len(frame),
            lambda own=own: str(replay(own)),
            {name: theirs},
            traced=False,
            tolerance=None,
        )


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
        yield from compared("CSV", rows, plain, target=3, pandas=True)
        frame.write_parquet(folder / "plain.parquet")
        path = folder / "plain.parquet"
        yield from compared("Parquet", rows, path, load="parquet", target=3, pandas=True)
        records = rows * 2 // 5
        frame.head(records).write_ndjson(folder / "plain.jsonl")
        path = folder / "plain.jsonl"
        yield from compared("JSON Lines", records, path, load="jsonl", target=2, pandas=True)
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
        notes = np.array(["good", 'on the whole, "fine"', "a total loss", "line one\nline two"])
        path = csv(
            "other.csv",
            frame.with_columns(note=pl.Series(notes).sample(rows, with_replacement=True, seed=0)),
        )
        yield from compared("CSV with free text", rows, path)
        regions = pl.Series(np.random.default_rng(2).integers(100, size=rows))
        path = csv("other.csv", frame.with_columns(region="region " + regions.cast(pl.String)))
        yield from compared(
            "CSV with --by, 100 groups", rows, path, ["--by", "region"], by="region"
        )
        seconds = pl.Series(1_700_000_000 + np.arange(rows) * (100 * 3600) // rows)
        path = csv("other.csv", frame.with_columns(time=pl.from_epoch(seconds)))
        flags = ["--time", "time", "--every", "1h"]
        yield from compared("CSV with --every, 100 hours", rows, path, flags, by="time")

        rng = np.random.default_rng(4)
        models = "v" + pl.Series(rng.integers(1, 3, size=rows)).cast(pl.String)
        amounts = rng.exponential(50, size=rows).round(2)
        path = csv("other.csv", frame.with_columns(model=models, amount=amounts))
        flags = ["--where", "model = 'v2' AND amount > 10"]
        yield from compared("CSV with --where", rows, path, flags, load="where")
        path = folder / "days"
        days = frame.to_pandas().assign(day=np.arange(rows) * 30 // rows)
        days.to_parquet(path, partition_cols=["day"], index=False)
        del days
        title = "a folder of 30 Parquet partitions with --by"
        yield from compared(title, rows, path, ["--by", "day"], load="parquet", by="day")
        yield from in_parts(folder, frame, "csv")
        yield from in_parts(folder, frame, "parquet")
        yield from in_parts(folder, frame.head(rows // 100), "csv")
        yield from joins(folder, frame.head(rows // 2))
        yield from in_memory(frame)
