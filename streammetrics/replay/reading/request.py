"""What a replay wants of a log."""

from collections.abc import Mapping
from dataclasses import dataclass, field

import duckdb

from streammetrics.replay.options import Options
from streammetrics.replay.reading.columns import Columns
from streammetrics.replay.reading.duck import Scratch


@dataclass(frozen=True)
class Request:
    """`side` is "both", or with --truth, "log" or "truth". `constants` come from folder names.

    A truth file has the `answers`, the columns of the logs, to put its labels in their order.
    `separators` has the separator of each header line so far, which many files may share.
    """

    options: Options
    database: duckdb.DuckDBPyConnection
    side: str = "both"
    constants: Mapping[str, str | None] = field(default_factory=dict)
    answers: Columns | None = None
    separators: dict[bytes, str] = field(default_factory=dict)
    scratch: Scratch = field(default_factory=Scratch)
