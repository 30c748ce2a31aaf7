"""Runs of lines so varied that two logs which both have one must share those rows.

A log of labels alone may repeat a dozen lines by chance, and a log of scores will not. So a run is
as long as it needs to be, and only its digest is kept.
"""

import hashlib
import re
import zlib
from collections.abc import Hashable, Sequence

import numpy as np

EXCERPT_BYTES = 64 << 10  # how far from an end of a log its run may reach
DISTINCT_LINES = 12

_RUN_LENGTHS = (12, 24, 48, 96, 128, 192, 384, 768, 1536, 3072, 6144)
_PATTERN_BYTES = 32
_SCORED_LINES = 3
_PRECISE_SCORE = re.compile(rb"0\.\d{3}")
_NUMBERED_LINES = 4
_DIGITS = re.compile(rb"(\d+)")
_ROW_NUMBERS = [tuple(b"%d" % (first + n) for n in range(DISTINCT_LINES)) for first in (0, 1)]
MIXER = np.uint64(0x9E3779B97F4A7C15)


def is_varied(lines: Sequence[Hashable]) -> bool:
    """Whether many of the lines differ, or else a few lines come in no simple order."""
    codes = {line: code for code, line in enumerate(dict.fromkeys(lines))}
    if len(codes) >= DISTINCT_LINES:
        return True
    pattern = bytes(map(codes.__getitem__, lines))
    return len(pattern) >= _PATTERN_BYTES <= len(zlib.compress(pattern, wbits=-10))


def first_run(head: bytes) -> list[bytes]:
    """The fewest first lines that are varied; or none.

    Three lines with precise scores are enough here, as two logs are never taken for one just
    because they open alike.
    """
    lines = head.splitlines()[: -1 if len(head) >= EXCERPT_BYTES else None]
    scored: set[bytes] = set()
    for length, line in enumerate(lines[:DISTINCT_LINES], 1):
        scored.update([line] if _PRECISE_SCORE.search(line) else [])
        if len(scored) == _SCORED_LINES:
            return _unless_repeated(lines[:length], lines)
    return _shortest_run(lines)


def is_numbered(head: bytes) -> bool:
    """Whether the first lines count up from 0 or 1, and some are the same but for that number."""
    lines = [_DIGITS.split(line) for line in head.split(b"\n", DISTINCT_LINES)[:-1]]
    for place, cells in enumerate(zip(*lines, strict=False)):
        if len(cells) >= _NUMBERED_LINES and any(cells == x[: len(cells)] for x in _ROW_NUMBERS):
            return len({(*line[:place], *line[place + 1 :]) for line in lines}) < len(lines)
    return False


def last_run(tail: bytes) -> list[bytes]:
    """The fewest last lines that are varied; or none."""
    lines = tail.splitlines()[len(tail) >= EXCERPT_BYTES :]
    return _shortest_run(lines[::-1])[::-1]


def _shortest_run(lines: list[bytes]) -> list[bytes]:
    for length in _RUN_LENGTHS:
        if length <= len(lines) and is_varied(run := lines[:length]):
            return _unless_repeated(run, lines)
    return []


def _unless_repeated(run: list[bytes], lines: list[bytes]) -> list[bytes]:
    """A log that goes round in a cycle shares its runs with any other such log."""
    return [] if b"\n".join(run) in b"\n".join(lines[1:]) else run


def digest(lines: Sequence[bytes]) -> int | None:
    if not lines:
        return None
    return int.from_bytes(hashlib.blake2b(b"\n".join(lines), digest_size=8).digest()) >> 1
