"""What a replay wants of a log."""

from collections.abc import Mapping
from dataclasses import dataclass, field

import duckdb

from streammetrics.replay.options import Options


@dataclass(frozen=True)
class Request:
    """`side` is "both", or with --truth, "log" or "truth". `constants` come from folder names."""

    options: Options
    database: duckdb.DuckDBPyConnection
    side: str = "both"
    constants: Mapping[str, str | None] = field(default_factory=dict)
