"""Buckets: a state for each bucket of units, from which a Jackknife leaves out one at a time."""

from dataclasses import dataclass, field, replace
from functools import partial
from typing import Any, Self

import numpy as np

from streammetrics.counting.threads import side_by_side
from streammetrics.inputs.arrays import Array
from streammetrics.inputs.arrays.ops import to_host
from streammetrics.inputs.labels.units import hashed
from streammetrics.inputs.rows import Rows
from streammetrics.parts.histograms import MAX_BINS, Histograms
from streammetrics.parts.keyed import Keyed, KeyedDraft
from streammetrics.parts.part import Layout
from streammetrics.parts.state import Pattern, State
from streammetrics.state_format import read_array, require

_BINS_IN_ALL = 1 << 17  # shared by the buckets of one histogram
_FEWEST_BINS, _MOST_BINS = 256, 2048
_CHECKSUM_MASK = 0xFFFF  # enough to tell other units apart, and too little to give an id away


@dataclass(kw_only=True)
class Buckets(Keyed):
    """Its keys are the buckets that hold rows, out of `count`.

    Their histograms are coarse, so a template that has any keeps an `overall` state as well.
    """

    count: int
    checksums: Array = field(default_factory=lambda: np.zeros(1, np.int64))  # of each slot's ids
    overall: State | None = None
    cache: dict[Any, Any] = field(default_factory=dict, init=False)  # for what results derive

    @property
    def nbytes(self) -> int:
        return super().nbytes + (0 if self.overall is None else self.overall.nbytes)

    @property
    def waiting_bytes(self) -> int:
        return max(2 * self.start.waiting_bytes, 8 << 20)  # a bucket should have many rows by then

    @property
    def numbers(self) -> Array:
        """Which bucket each slot of `inner` is."""
        return self.keys[0].expanded()

    @property
    def has_histograms(self) -> bool:
        return any(isinstance(part, Histograms) for part in self.start.parts.values())

    def whole(self) -> State:
        """The template's state, as it would be without the buckets."""
        return self.pooled() if self.overall is None else self.overall

    def coarse(self, times: int = 1) -> Pattern:
        """The template's pattern, with this many times the bins of one bucket."""
        parts = dict(self.start.parts)
        for name, part in parts.items():
            if isinstance(part, Histograms):
                share = _BINS_IN_ALL // self.count // (2 if part.several_scores else 1)
                most = min(max(share, _FEWEST_BINS) * times, _MOST_BINS, part.max_bins or MAX_BINS)
                parts[name] = replace(part, max_bins=most)
        return Pattern.counting(parts, self.start.count)

    def draft(self, layout: Layout) -> "BucketsDraft":
        return BucketsDraft(self, layout)

    def take(self, slots: Array) -> Self:
        overall = None if self.overall is None else self.overall.take(slots)
        return replace(super().take(slots), checksums=self.checksums.take(slots), overall=overall)

    def fields(self) -> dict[str, Any]:
        return super().fields() | {"checksums": self.checksums, "overall": self.overall}

    def read(self, fields: dict[str, Any], occupied: Array) -> Self:
        buckets = super().read(fields, occupied)
        numbers = buckets.keys[0].values
        valid = numbers.dtype == np.int64 and ((numbers >= 0) & (numbers < self.count)).all()
        require(valid, "a bucket is out of range")
        checksums = read_array(fields["checksums"], np.int64, len(occupied))
        valid = (checksums == checksums & _CHECKSUM_MASK * (buckets.rows > 0)).all()
        require(valid, "a checksum is invalid")
        overall = None
        if self.has_histograms and len(buckets.parents):
            overall = self.start.read(fields["overall"], occupied)
            require((overall.rows == buckets.rows).all(), "buckets do not match the rows")
        return replace(buckets, checksums=checksums, overall=overall)


class BucketsDraft(KeyedDraft):
    start: Buckets

    def __init__(self, start: Buckets, layout: Layout) -> None:
        super().__init__(start, layout)
        self._new_checksums: list[Array] = []

    def add(self, rows: Rows) -> None:
        """Rows whose one key is the number of their unit."""
        hashes, buckets = hashed(rows["keys"][0], self.start.count)
        self._new_checksums.append(_summed(hashes, rows.slots, self.layout.slots))
        super().add(
            Rows(rows.count, rows.columns | {"keys": {0: buckets}}, rows.weights, rows.slots)
        )

    def finish(self) -> Buckets:
        parents, keys, slots = self.numbered()
        tasks = [partial(self._inner, len(parents), slots)]
        if self.start.has_histograms and len(parents):
            wholes = [(part.overall, to) for part, to in self.parts if part.overall is not None]
            tasks.append(
                partial(self.folded, self.layout, wholes, [(x, x.slots) for x in self.rows])
            )
        on_host = len(tasks) > 1 and all(isinstance(own, np.ndarray) for own in slots)
        inner, overall, *_ = *side_by_side(tasks, sum(map(len, slots)) * on_host), None
        assert inner is not None
        checksums = self._checksums()
        keyed = replace(
            self.start, slots=self.layout.slots, parents=parents, keys=keys, inner=inner
        )
        return replace(keyed, checksums=checksums, overall=overall)

    def _inner(self, size: int, slots: list[Array]) -> State:
        draft = self.start.coarse().draft(Layout.apart(size))
        for (part, _), own in zip(self.parts, slots, strict=False):
            draft.absorb(part.inner, own)
        for rows, own in zip(self.rows, slots[len(self.parts) :], strict=True):
            draft.add(rows.member("template").in_slots(own if size > 1 else None))
        return draft.finish()

    def _checksums(self) -> Array:
        totals = np.zeros(self.layout.slots, np.int64)
        for part, targets in self.parts:
            np.add.at(totals, targets, part.checksums)
        for checksums in self._new_checksums:
            totals += checksums
        return totals & _CHECKSUM_MASK


def _summed(hashes: Any, slots: Any, size: int) -> Array:
    """For each slot, modulo 2**64."""
    if slots is None:
        return to_host(hashes.sum(0, keepdims=True))
    if not isinstance(hashes, np.ndarray):
        return to_host(hashes.new_zeros(size).index_add_(0, slots, hashes))
    totals = np.zeros(size, np.int64)
    np.add.at(totals, slots, hashes)
    return totals
