"""A bounded sample of the ids that a state has counted, which shows if shards share some."""

from dataclasses import dataclass, field

import numpy as np

from streammetrics.inputs.arrays import Array

SAVED_IDS = 1 << 16
MERGED_IDS = 1 << 22  # of all the shards so far, so that many small ones are compared in full


@dataclass(frozen=True, eq=False)
class IdSample:
    """The lowest hashes, in rising order. So every shard that has an id tends to keep the same.

    Attributes:
        is_whole: Whether it has the hash of every id.
    """

    hashes: Array = field(default_factory=lambda: np.empty(0, np.int64))
    is_whole: bool = True

    def with_hashes(self, hashes: Array, most: int = SAVED_IDS) -> "IdSample":
        """With more hashes, in any order and with any repeats."""
        new, is_whole = hashes.view(np.int64), self.is_whole
        if len(self.hashes) >= most:
            new = new[new <= self.hashes[-1]]
            is_whole &= len(new) == len(hashes)
        # A stable sort is quick at merging two sorted runs.
        both = np.sort(np.concatenate([self.hashes, np.sort(new)]), kind="stable")
        distinct = np.concatenate([both[:1], both[1:][both[1:] != both[:-1]]])
        return IdSample(distinct[:most], is_whole and len(distinct) <= most)

    def joined(self, other: "IdSample", most: int) -> "IdSample":
        union = self.with_hashes(other.hashes, most)
        return IdSample(union.hashes, union.is_whole and other.is_whole)

    def shared_with(self, other: "IdSample") -> int:
        """How many ids both are known to have."""
        if not len(self.hashes):
            return 0
        nearest = self.hashes.take(self.hashes.searchsorted(other.hashes), mode="clip")
        return int(np.count_nonzero(nearest == other.hashes))

    def is_consistent(self) -> bool:
        return self.hashes.dtype == np.int64 and bool((self.hashes[1:] > self.hashes[:-1]).all())
