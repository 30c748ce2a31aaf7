"""Two logs with --id: whether they hold the same rows, and if not, which rows they share.

Sums of hashes show at no cost that they do, which is usual. Otherwise the ids are matched, and the
shared rows are counted again from a temporary file, so that no log is read twice.
"""

from collections import Counter
from collections.abc import Iterator
from dataclasses import replace
from typing import Any, NamedTuple

import numpy as np

from streammetrics.inputs.arrays import Array
from streammetrics.replay.counting.counter import CheckedChunk, RowCounter
from streammetrics.replay.counting.sieve import taken
from streammetrics.replay.query.joining.spill import Shelf, Spill
from streammetrics.replay.query.parsed import Parsed

_ASPECTS = {"truth": ("true", "true label"), "weight": ("weight", "weight"), "of": ("unit", "unit")}


class KeepingCounter(RowCounter):
    """Keeps the rows that it counts, and sums hashes of their ids and of what goes with those."""

    def __init__(self, spill: Spill, *arguments: Any) -> None:
        super().__init__(*arguments)
        self.sums = Counter[str]()
        self._chunks = Shelf(spill)

    def count(self, parsed: Parsed, checked: CheckedChunk) -> None:
        super().count(parsed, checked)
        kept = checked.sifted.kept
        rows = parsed.only(kept)
        if rows.rows:
            batch, labels = (x if kept is None else taken(x, kept) for x in checked[:2])
            self._chunks.add(rows)
            for name, own in self._row_hashes(rows, batch, labels).items():
                self.sums[name] = (self.sums[name] + int(own.sum())) % (1 << 64)

    def _row_hashes(self, rows: Parsed, batch: Any, labels: Any) -> dict[str, Array]:
        hashes = self._hashes(rows.columns["id", "row"], batch, labels)
        return hashes | {"of": hashes["unit"] * (2 * rows.columns["id", "unit"] + 1)}

    def column(self, name: str) -> Array:
        """One kind of hash for all the rows. It is seldom needed, so it is worked out again."""
        parts = (self._row_hashes(x, *self.check(x)[:2])[name] for x, _ in self._spans())
        return np.concatenate([np.empty(0, np.int64), *parts])

    def _spans(self) -> Iterator[tuple[Parsed, int]]:
        start = 0
        for number in range(len(self._chunks)):
            yield (parsed := self._chunks[number]), start
            start += parsed.rows

    def describe(self, row: int, role: str) -> str:
        parsed, start = next((x, start) for x, start in self._spans() if row < start + x.rows)
        return parsed.describe(row - start, None if role == "unit" else role)

    def keep_only(self, rows: Array) -> None:
        """Count again, with only these of the rows that it has counted."""
        assert self.accumulator is not None
        wanted = np.zeros(self.accounts.counted, bool)
        wanted[rows] = True
        self.accumulator = self.accumulator.empty()
        self.accounts = replace(self.accounts, counted=0, checksums={})
        for parsed, start in self._spans():
            some = parsed.only(np.flatnonzero(wanted[start : start + parsed.rows]))
            if some.rows:
                super().count(some, self.check(some))


class Overlap(NamedTuple):
    """How many ids both sides have counted, and how many only A and only B."""

    shared: int
    only_a: int
    only_b: int

    @property
    def is_most(self) -> bool:
        """Whether the shared rows can stand for the smaller side."""
        return self.shared > 0 and self.shared >= min(self.only_a, self.only_b)


def keep_shared_rows(a: KeepingCounter, b: KeepingCounter) -> Overlap:
    """Leave both with only the ids that they share, if that is most of one side's.

    Raises:
        ValueError: An id has another true label, weight or unit in B than in A.
    """
    if a.sums == b.sums:
        return Overlap(a.accounts.counted, 0, 0)
    ids = a.column("unit"), b.column("unit")
    _, in_a, in_b = np.intersect1d(*ids, assume_unique=True, return_indices=True)
    for name, (role, noun) in _ASPECTS.items():
        if name in a.sums and name in b.sums:
            differ = np.flatnonzero(a.column(name)[in_a] != b.column(name)[in_b])
            if len(differ):
                first = differ[in_a[differ].argmin()]
                raise ValueError(
                    f"A and B disagree on the {noun} of {len(differ):,} of the {len(in_a):,} ids "
                    f"that they share. The first is at {a.describe(in_a[first], role)}, and at "
                    f"{b.describe(in_b[first], role)}. "
                    + "Give both the same labels with --truth, or leave" * (role == "true")
                    + "Leave" * (role != "true")
                    + " --id out if these are different samples"
                )
    overlap = Overlap(len(in_a), len(ids[0]) - len(in_a), len(ids[1]) - len(in_b))
    for counter, rows, others in ((a, in_a, overlap.only_a), (b, in_b, overlap.only_b)):
        if others and overlap.is_most:
            counter.keep_only(rows)
    return overlap
