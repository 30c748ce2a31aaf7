"""Samples of a log's rows, picked by their content, so that any log with those rows picks them too.

Each place in a log has a rank, which is a hash of the 32 rows from there on. A sample is the high
half of a rank with the checksum of a run of rows, and only low ranks are kept.
"""

import zlib
from bisect import bisect_left
from collections.abc import Callable, Iterator
from dataclasses import dataclass, field
from typing import NamedTuple

import numpy as np

from streammetrics.inputs.arrays import Array
from streammetrics.replay.sources.identity.landmarks import DISTINCT_LINES, MIXER, is_varied

FEW_SAMPLES = 64
MOST_SAMPLES = 1024
_FIRST_FEW_BELOW = (1 << 63) // 16  # so at most one place in 16 is sampled
_FURTHER_BELOW = (1 << 63) // 1024
_RANKED_ROWS = 32
_SAMPLE_ROWS = 128

# The checksum of so many rows from a place on, or None if they vary too little to mean anything.
Checksum = Callable[[int, int], int | None]


@dataclass(eq=False, kw_only=True)
class Samples:
    """Of some rows in a row, such as a chunk or all that has been counted of a log.

    Where one log ends as another starts, the lowest rank of the shared rows is lower than all that
    follow it in the first, and than all that precede it in the second. So `tails` and `heads`,
    which are few, show such an overlap however long the logs are.

    Attributes:
        samples: Those of the lowest ranks, in rising order.
        heads: Those that rank lower than all before them.
        tails: Those that rank lower than all after them.
    """

    samples: list[int] = field(default_factory=list)
    heads: list[int] = field(default_factory=list)
    tails: list[int] = field(default_factory=list)

    def add_samples(self, later: "Samples", most: int = MOST_SAMPLES) -> None:
        """Take in those of the next rows. Lists are replaced, as other threads may be reading."""
        if later.samples:
            ordered = sorted({*self.samples, *later.samples})
            self.samples = ordered[: _worth_keeping(ordered, most)]
        if later.heads:
            self.heads = self.heads + [
                x for x in later.heads if not self.heads or x < self.heads[-1]
            ]
        if later.tails:
            self.tails = [x for x in self.tails if x < later.tails[0]] + later.tails

    def all_samples(self) -> list[int]:
        return [*self.samples, *self.heads, *self.tails]

    def shares_a_run(self, other: "Samples") -> bool:
        pairs = (self.samples, other.samples), (self.tails, other.heads), (self.heads, other.tails)
        return any(not set(mine).isdisjoint(theirs) for mine, theirs in pairs)

    def is_mostly_in(self, other: "Samples") -> bool:
        shared = set(self.samples).intersection(other.samples)
        comparable = [x for x in self.samples if other.samples and x <= other.samples[-1]]
        return len(shared) > max(0.9 * len(comparable), 8)


class RowHashes(NamedTuple):
    """A hash of what each row of a chunk was read as, which is the same in any format."""

    hashes: Array
    has_varied_scores: bool


@dataclass(eq=False, kw_only=True)
class Values(Samples):
    """Samples of what rows were read as, for logs whose bytes cannot be compared.

    Attributes:
        layout: The same for text logs with the same header, whose bytes can be; else None.
        total: The sum of the rows' hashes, which is the same in any order.
        has_varied_scores: Whether other rows would hardly have that sum.
    """

    layout: int | None = None
    total: int = 0
    has_varied_scores: bool = False

    @classmethod
    def of(cls, rows: RowHashes, known: "Values") -> "Values":
        hashes = rows.hashes

        def checksum(place: int, length: int) -> int | None:
            run = hashes[place : place + length]
            is_plainly_varied = len(set(run[:DISTINCT_LINES].tolist())) == DISTINCT_LINES
            return zlib.crc32(run.data) if is_plainly_varied or is_varied(run.tolist()) else None

        found = _sampled((hashes >> np.uint64(56)).astype(np.uint8), checksum, known, known.most)
        total = int(hashes.sum()) % (1 << 63)
        return cls(**vars(found), total=total, has_varied_scores=rows.has_varied_scores)

    @property
    def most(self) -> int:
        """A text log's bytes are sampled too, and tell more."""
        return MOST_SAMPLES if self.layout is None else FEW_SAMPLES

    def add(self, later: "Values") -> None:
        self.add_samples(later, self.most)
        self.total = (self.total + later.total) % (1 << 63)
        self.has_varied_scores |= later.has_varied_scores

    def overlap(self, other: "Values") -> bool:
        if self.layout is not None and self.layout == other.layout:
            return False  # their unused columns may differ, which their bytes will show
        if self.has_varied_scores and self.total == other.total:
            return True
        if self.heads and self.heads[:1] == other.heads[:1]:  # perhaps only the same warm-up
            return self.is_mostly_in(other) or other.is_mostly_in(self)
        return self.shares_a_run(other)


def of_text(data: bytes, known: Samples) -> Samples:
    """Of the lines after the first, which may be cut. None is made that `known` would push out."""
    values = np.frombuffer(data, np.uint8)
    ends = np.flatnonzero(values == ord("\n"))
    if len(ends) <= _RANKED_ROWS:
        return Samples()

    def checksum(place: int, length: int) -> int | None:
        run = data[ends[place] + 1 : ends[place + length]]
        is_plainly_varied = len(set(run.split(b"\n", DISTINCT_LINES))) > DISTINCT_LINES
        return zlib.crc32(run) if is_plainly_varied or is_varied(run.split(b"\n")) else None

    sums = np.add.reduceat(values, ends, dtype=np.uint8)[:-1]
    return _sampled(sums, checksum, known, MOST_SAMPLES)


def _sampled(row_bytes: Array, checksum: Checksum, known: Samples, most: int) -> Samples:
    """Given a byte that stands for each row."""
    if len(row_bytes) < _RANKED_ROWS:
        return Samples()
    ranks = np.ndarray(len(row_bytes) - 7, "<u8", row_bytes, strides=(1,)) * MIXER  # of 8 rows each
    for rows in (8, 16):
        ranks = (ranks[:-rows] ^ (ranks[:-rows] >> np.uint64(29))) * MIXER + ranks[rows:]

    def samples_at(places: list[int], length: int) -> list[int]:
        sums = ((place, checksum(place, length)) for place in places)
        return [int(ranks[place]) >> 33 << 32 | crc for place, crc in sums if crc is not None]

    # A run that comes twice is part of a cycle, which an unrelated log may go round too.
    starts = ranks[: max(len(row_bytes) + 1 - _SAMPLE_ROWS, 0)]
    places = np.flatnonzero(starts < np.uint64(_limit(known.samples, most) << 1))
    low, firsts, counts = np.unique(ranks[places], return_index=True, return_counts=True)
    wanted = _worth_keeping((low[counts == 1] >> np.uint64(1)).tolist(), most)
    found = Samples(samples=samples_at(places[firsts[counts == 1][:wanted]].tolist(), _SAMPLE_ROWS))
    lowest = int(ranks.argmin())
    if np.count_nonzero(ranks == ranks[lowest]) == 1:
        if not known.heads or ranks[lowest] >> np.uint64(1) < known.heads[-1]:
            found.heads = samples_at(list(_heads(ranks, lowest))[::-1], _RANKED_ROWS)
        found.tails = samples_at(list(_tails(ranks, lowest)), _RANKED_ROWS)
    return found


def _heads(ranks: Array, place: int) -> Iterator[int]:
    yield place
    while place and (place := int(ranks[:place].argmin())) >= 0:
        yield place


def _tails(ranks: Array, place: int) -> Iterator[int]:
    yield place
    while place + 1 < len(ranks):
        place = len(ranks) - 1 - int(ranks[:place:-1].argmin())  # of equals, the last
        yield place


def _worth_keeping(ordered: list[int], most: int) -> int:
    return min(max(FEW_SAMPLES, bisect_left(ordered, _FURTHER_BELOW)), most)


def _limit(known: list[int], most: int) -> int:
    """Only samples under this would be kept."""
    if len(known) < FEW_SAMPLES:
        return _FIRST_FEW_BELOW
    return known[-1] if len(known) >= most else max(known[-1], _FURTHER_BELOW)
