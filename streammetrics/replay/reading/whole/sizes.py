"""How many rows of a typed table are read at a time."""

from streammetrics.replay.reading.columns import Columns

SAMPLE_ROWS = 2048
CHUNK_CELLS = 1 << 21


def chunk_rows(columns: Columns) -> int:
    return max(CHUNK_CELLS // len(columns.used), 1)
