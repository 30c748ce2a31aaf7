"""Samples of a log's rows, picked by their content, so that any log with those rows picks them too.

Each row has a rank, which is a hash of the 32 rows from there on, and only rows of low rank are
sampled. A sample is one integer. From its high bits down, it holds 31 bits of the rank, the CRC-32
of a run of rows that starts there, and the number of that row. The first two are the run's digest.
"""

import zlib
from bisect import bisect_left
from collections.abc import Callable, Iterator
from dataclasses import dataclass, field, replace
from itertools import starmap
from typing import NamedTuple

import numpy as np

from streammetrics.inputs.arrays import Array
from streammetrics.replay.sources.identity.landmarks import DISTINCT_LINES, MIXER, is_varied

FEW_SAMPLES = 64
MOST_SAMPLES = 1024
_ROW_BITS = 40
SAMPLE_LIMIT = 1 << 63 + _ROW_BITS
_FIRST_FEW_BELOW = SAMPLE_LIMIT // 16  # so at most one row in 16 is sampled
_FURTHER_BELOW = SAMPLE_LIMIT // 1024
_RANKED_ROWS = 32
_SAMPLE_ROWS = 128

# The checksum of so many rows from a place on, or None if they vary too little to mean anything.
Checksum = Callable[[int, int], int | None]


@dataclass(eq=False, kw_only=True)
class RowSamples:
    """Of consecutive rows, such as a chunk or all that has been counted of a log.

    Where one log ends as another starts, the lowest rank of the shared rows is lower than all that
    follow it in the first, and than all that precede it in the second. So `tails` and `heads`,
    which are few, show such an overlap however long the logs are.

    Attributes:
        rows: How many rows they were picked from.
        samples: Those of the lowest ranks, in rising order.
        heads: Those that rank lower than all before them.
        tails: Those that rank lower than all after them.
    """

    rows: int = 0
    samples: list[int] = field(default_factory=list)
    heads: list[int] = field(default_factory=list)
    tails: list[int] = field(default_factory=list)

    def add_samples(self, later: "RowSamples", most: int = MOST_SAMPLES) -> None:
        """Take in those of the next rows. Lists are replaced, as other threads may be reading."""
        samples, heads, tails = (
            [sample + self.rows for sample in each]
            for each in (later.samples, later.heads, later.tails)
        )
        self.rows += later.rows
        if samples:
            ordered = sorted(self.samples + samples)
            self.samples = ordered[: _worth_keeping(ordered, most)]
        self.heads = self.heads + [x for x in heads if not self.heads or x < self.heads[-1]]
        if tails:
            self.tails = [x for x in self.tails if x < tails[0]] + tails

    def all_samples(self) -> list[int]:
        return [*self.samples, *self.heads, *self.tails]

    def shares_a_run(self, other: "RowSamples", *, has_scores: bool) -> bool:
        """Whether a run that both have shows that they share rows.

        Two good models give the same labels to long runs of one test set. So without scores, a run
        that has the same row numbers in both shows nothing, unless nearly all the runs are shared.
        """
        pairs = (self.samples, other.samples), (self.tails, other.heads), (self.heads, other.tails)
        if has_scores:
            return any(digests(mine) & digests(theirs) for mine, theirs in pairs)
        return any(starmap(_share_a_moved_run, pairs)) or self.is_nearly(other)

    def is_nearly(self, other: "RowSamples") -> bool:
        """Whether one is the other, or a part of it, but for a few edits."""
        return self._is_mostly_in(other) or other._is_mostly_in(self)

    def _is_mostly_in(self, other: "RowSamples") -> bool:
        shared = digests(self.samples) & digests(other.samples)
        comparable = digests([x for x in self.samples if other.samples and x <= other.samples[-1]])
        # An edit spoils every run that it is in, which is a large share of those of a short log.
        least_share = 0.5 if self.rows == other.rows else 0.9
        return len(shared) > max(least_share * len(comparable), 8)


class RowHashes(NamedTuple):
    """A hash of what each row of a chunk was read as, which is the same in any format."""

    hashes: Array
    has_varied_scores: bool


@dataclass(eq=False, kw_only=True)
class Values(RowSamples):
    """Samples of what rows were read as, for logs whose bytes cannot be compared.

    Attributes:
        layout: The same for text logs with the same header, whose bytes can be; else None.
        opening: The checksum of the first rows, if they vary. Short logs have no other sample.
        total: The sum of the rows' hashes, which is the same in any order.
        has_varied_scores: Whether other rows would hardly have that sum.
    """

    layout: int | None = None
    opening: int | None = None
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
        opening = None if known.rows else checksum(0, _SAMPLE_ROWS)
        return cls(
            **vars(found), opening=opening, total=total, has_varied_scores=rows.has_varied_scores
        )

    @property
    def landmarks(self) -> list[int]:
        """All that is known of the order of its rows. It is empty if they hardly vary."""
        return self.all_samples() + ([] if self.opening is None else [self.opening])

    @property
    def most(self) -> int:
        """A text log's bytes are sampled too, and tell more."""
        return MOST_SAMPLES if self.layout is None else FEW_SAMPLES

    def add(self, later: "Values") -> None:
        if not self.rows:
            self.opening = later.opening
        self.add_samples(later, self.most)
        self.total = (self.total + later.total) % (1 << 63)
        self.has_varied_scores |= later.has_varied_scores

    def overlap(self, other: "Values") -> bool:
        has_scores = self.has_varied_scores or other.has_varied_scores
        if self.total == other.total and (
            self.has_varied_scores or other.landmarks == self.landmarks != []
        ):
            return True
        if self.heads and self.heads[:1] == other.heads[:1]:  # perhaps only the same warm-up
            return self.is_nearly(other)
        return self.shares_a_run(other, has_scores=has_scores)


def of_text(data: bytes, known: RowSamples) -> RowSamples:
    """Of the lines after the first, which may be cut. None is made that `known` would push out."""
    values = np.frombuffer(data, np.uint8)
    ends = np.flatnonzero(values == ord("\n"))
    if len(ends) <= _RANKED_ROWS:
        return RowSamples(rows=len(ends))

    def checksum(place: int, length: int) -> int | None:
        run = data[ends[place] + 1 : ends[place + length]]
        is_plainly_varied = len(set(run.split(b"\n", DISTINCT_LINES))) > DISTINCT_LINES
        return zlib.crc32(run) if is_plainly_varied or is_varied(run.split(b"\n")) else None

    sums = np.add.reduceat(values, ends, dtype=np.uint8)[:-1]
    return replace(_sampled(sums, checksum, known, MOST_SAMPLES), rows=len(ends))


def _sampled(row_bytes: Array, checksum: Checksum, known: RowSamples, most: int) -> RowSamples:
    """Given a byte that stands for each row."""
    if len(row_bytes) < _RANKED_ROWS:
        return RowSamples(rows=len(row_bytes))
    ranks = np.ndarray(len(row_bytes) - 7, "<u8", row_bytes, strides=(1,)) * MIXER  # of 8 rows each
    for rows in (8, 16):
        ranks = (ranks[:-rows] ^ (ranks[:-rows] >> np.uint64(29))) * MIXER + ranks[rows:]

    def samples_at(places: list[int], length: int) -> list[int]:
        sums = ((place, checksum(place, length)) for place in places)
        return [
            (int(ranks[place]) >> 33 << 32 | crc) << _ROW_BITS | place
            for place, crc in sums
            if crc is not None
        ]

    # A run that comes twice is part of a cycle, which an unrelated log may go round too.
    starts = ranks[: max(len(row_bytes) + 1 - _SAMPLE_ROWS, 0)]
    places = np.flatnonzero(starts < np.uint64(_limit(known.samples, most) >> _ROW_BITS << 1))
    low, firsts, counts = np.unique(ranks[places], return_index=True, return_counts=True)
    wanted = _worth_keeping(low[counts == 1][:most].tolist(), most, _on_sample_scale)
    picked = places[firsts[counts == 1][:wanted]].tolist()
    found = RowSamples(rows=len(row_bytes), samples=samples_at(picked, _SAMPLE_ROWS))
    lowest_at = int(ranks.argmin())
    if np.count_nonzero(ranks == ranks[lowest_at]) == 1:
        if not known.heads or _on_sample_scale(int(ranks[lowest_at])) < known.heads[-1]:
            found.heads = samples_at(list(_heads(ranks, lowest_at))[::-1], _RANKED_ROWS)
        found.tails = samples_at(list(_tails(ranks, lowest_at)), _RANKED_ROWS)
    return found


def _on_sample_scale(rank: int) -> int:
    return rank >> 1 << _ROW_BITS


def digests(samples: list[int]) -> set[int]:
    """What the sampled runs hold, wherever they are."""
    return {sample >> _ROW_BITS for sample in samples}


def _share_a_moved_run(first: list[int], second: list[int]) -> bool:
    return bool(digests(first) & digests(second) - digests(list(set(first) & set(second))))


def _heads(ranks: Array, place: int) -> Iterator[int]:
    yield place
    while place and (place := int(ranks[:place].argmin())) >= 0:
        yield place


def _tails(ranks: Array, place: int) -> Iterator[int]:
    yield place
    while place + 1 < len(ranks):
        place = len(ranks) - 1 - int(ranks[:place:-1].argmin())  # of equals, the last
        yield place


def _worth_keeping(ordered: list[int], most: int, as_sample: Callable[[int], int] = int) -> int:
    return min(max(FEW_SAMPLES, bisect_left(ordered, _FURTHER_BELOW, key=as_sample)), most)


def _limit(known: list[int], most: int) -> int:
    """Only samples under this would be kept."""
    if len(known) < FEW_SAMPLES:
        return _FIRST_FEW_BELOW
    return known[-1] if len(known) >= most else max(known[-1], _FURTHER_BELOW)
