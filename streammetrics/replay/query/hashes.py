"""What each row was read as, in one word, so that the same rows are known in any format."""

import zlib
from functools import lru_cache

import numpy as np

from streammetrics.inputs.arrays import Array
from streammetrics.inputs.labels.columns import Coded
from streammetrics.replay.query.parsed import Parsed
from streammetrics.replay.sources.identity.landmarks import DISTINCT_LINES, MIXER
from streammetrics.replay.sources.identity.samples import RowHashes
from streammetrics.replay.spelling import label_named

_MOST_COLUMNS = 4  # of class scores or labels; more would tell no more
_ROWS_LOOKED_AT = 256


def row_hashes(parsed: Parsed) -> RowHashes:
    """Saved states keep samples of these, so they must never change."""
    hashes = np.zeros(parsed.rows, np.uint64)
    for (kind, _), column in sorted(parsed.columns.items()):
        if kind in ("label", "number", "key", "time"):
            for words in _words(column, is_label=kind == "label"):
                hashes += words
                hashes *= MIXER
    hashes ^= hashes >> np.uint64(32)  # or else the sum of the hashes would not tell rows apart
    hashes *= MIXER
    scores = parsed.numbers.get("score", np.empty((0, 1)))[:_ROWS_LOOKED_AT, 0]
    return RowHashes(hashes, len(np.unique(scores)) >= DISTINCT_LINES)


def _words(column: Coded | Array, *, is_label: bool) -> Array:
    cells = column.codes if isinstance(column, Coded) else column
    cells = (cells[:, None] if cells.ndim == 1 else cells)[:, :_MOST_COLUMNS].T
    if isinstance(column, Coded):
        word = _word_of_label if is_label else _word_of_key
        return np.array(list(map(word, column.values)), np.uint64).take(cells)
    with np.errstate(over="ignore"):  # one format may have kept only 32 bits
        return cells.astype(np.float32).view(np.uint32)


@lru_cache(1 << 18)
def _word_of_label(text: str) -> int:
    return _word_of_key(label_named(text))


def _word_of_key(value: object) -> int:
    return zlib.crc32(str(value).encode(errors="surrogatepass"))
