"""Writes the saved files of a version of the replay entry: `python -m tests.replay.saved_files`.

Run it in an empty folder with the release that writes that version, and keep what it makes under
fixtures/version-N for good. It needs nothing that release 0.1.0 lacks.
"""

import gzip
import os
from pathlib import Path

from streammetrics.replay import replay

OPTIONS = {"by": "site", "ignore": "9", "skip_bad_rows": True}
LOGS = ["app.log*", "table.parquet"]


def text(start, stop):
    rows = (
        f"{9 if i % 50 == 1 else i % 3 // 2},{i * 7919 % 10007 / 10007:.5f},s{i % 2}\n"
        for i in range(start, stop)
    )
    return ("label,score,site\n" + "".join(rows)).encode()


def rotate():
    Path("app.log.1.gz").write_bytes(gzip.compress(text(0, 400) + b"1,?,s0\n"))
    Path("app.log").write_bytes(text(400, 600)[:-4])


if __name__ == "__main__":
    import duckdb

    Path("rows").write_bytes(text(1000, 1100))
    duckdb.sql("FROM read_csv('rows')").write_parquet("table.parquet")
    Path("app.log").write_bytes(text(0, 300))
    replay(LOGS, checkpoint="checkpoint.sm", **OPTIONS)
    rotate()
    replay(LOGS, checkpoint="checkpoint.sm", **OPTIONS)
    replay("app.log.1.gz", save="saved.sm", **OPTIONS)
    for name in ("rows", "app.log", "app.log.1.gz", "checkpoint.sm.lock"):
        if os.path.exists(name):
            os.remove(name)
