"""Runs of lines so varied that two logs which both have one must share those rows.

A log of labels alone may repeat a dozen lines by chance, and a log of scores will not. So a run is
as long as it needs to be, and only its digest is kept.
"""

import hashlib
import re
import zlib
from collections.abc import Iterable, Sequence

import numpy as np

EXCERPT_BYTES = 64 << 10  # how far from an end of a log its run may reach
MOST_SAMPLES = 64

_RUN_LENGTHS = (12, 24, 48, 96, 128, 192, 384, 768, 1536, 3072, 6144)
_DISTINCT_LINES = 12
_PATTERN_BYTES = 32
_SCORED_LINES = 3
_PRECISE_SCORE = re.compile(rb"0\.\d{3}")
_SAMPLE_LINES = 128
_LINES_PER_SAMPLE = 16  # at least, on average
MIXER = np.uint64(0x9E3779B97F4A7C15)


def is_varied(lines: Sequence[bytes]) -> bool:
    """Whether many of the lines differ, or else a few lines come in no simple order."""
    codes = {line: code for code, line in enumerate(dict.fromkeys(lines))}
    if len(codes) >= _DISTINCT_LINES:
        return True
    pattern = bytes(map(codes.__getitem__, lines))
    return len(pattern) >= _PATTERN_BYTES <= len(zlib.compress(pattern, wbits=-10))


def first_run(head: bytes) -> list[bytes]:
    """The fewest first lines that are varied; or none.

    An opening alone never marks two logs as one, so a few lines with precise scores will do.
    """
    lines = head.splitlines()[: -1 if len(head) >= EXCERPT_BYTES else None]
    scored: set[bytes] = set()
    for length, line in enumerate(lines[:_DISTINCT_LINES], 1):
        scored.update([line] if _PRECISE_SCORE.search(line) else [])
        if len(scored) == _SCORED_LINES:
            return _unless_repeated(lines[:length], lines)
    return _shortest_run(lines)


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


def samples(data: bytes, known: Sequence[int] = ()) -> list[int]:
    """Digests of runs that their content picks, so that any log with the same rows picks them too.

    Each line has a rank, which is a hash of the lines from it on and the high half of its sample.
    A log keeps the samples of the lowest ranks, so none is made that `known` would push out.
    """
    values = np.frombuffer(data, np.uint8)
    ends = np.flatnonzero(values == ord("\n"))
    if len(ends) <= _SAMPLE_LINES:
        return []
    sums = np.add.reduceat(values, ends, dtype=np.uint8)
    ranks = np.ndarray(len(sums) - 7, "<u8", sums, strides=(1,)) * MIXER  # of 8 lines each
    for lines in (8, 16):
        ranks = (ranks[:-lines] ^ (ranks[:-lines] >> np.uint64(29))) * MIXER + ranks[lines:]
    ranks = ranks[: len(ends) - _SAMPLE_LINES]
    limit = known[-1] << 1 if len(known) == MOST_SAMPLES else (1 << 64) // _LINES_PER_SAMPLE
    places = np.flatnonzero(ranks < np.uint64(limit))
    _, firsts, counts = np.unique(ranks[places], return_index=True, return_counts=True)
    found = []
    for place in places[firsts[counts == 1][:MOST_SAMPLES]].tolist():
        run = data[ends[place] + 1 : ends[place + _SAMPLE_LINES]]
        if is_varied(run.split(b"\n")):
            found.append(int(ranks[place]) >> 33 << 32 | zlib.crc32(run))
    return found


def lowest_samples(*groups: Iterable[int]) -> list[int]:
    return sorted(set().union(*groups))[:MOST_SAMPLES]
