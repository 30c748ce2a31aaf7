"""A fixed number of exact totals, for the accumulators that need nothing more."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

from streammetrics.accumulators.counts import Counts
from streammetrics.counting.tally import Tally
from streammetrics.inputs.arrays import CHUNK, chunks
from streammetrics.inputs.codebook import MAX_LABELS
from streammetrics.inputs.rows import Rows
from streammetrics.state_format import read_count, require


@dataclass(slots=True)
class Sums:
    n: int
    classes: int  # the length of the class axis, or 0
    tally: Tally

    def fields(self) -> dict[str, Any]:
        return {"n": self.n, "classes": self.classes, "tally": self.tally}

    @classmethod
    def from_fields(cls, fields: dict[str, Any], size: Callable[[int], int]) -> "Sums":
        n, classes = read_count(fields["n"]), read_count(fields["classes"], MAX_LABELS)
        tally = Tally.from_fields(fields["tally"], size(classes) if n else 0)
        require(bool(n) == bool(tally.limbs) and (n or not classes), "totals do not match the rows")
        return cls(n, classes, tally)


class SumCounts(Counts[Sums]):
    """`size(classes)` totals, to which `count(rows, tally)` adds."""

    __slots__ = ("_add_rows", "_classes", "_n", "_size", "_tally")

    def __init__(self, size: Callable[[int], int], count: Callable[[Rows, Tally], None]) -> None:
        super().__init__()
        self._size = size
        self._add_rows = count
        self._n = self._classes = 0
        self._tally = Tally(0)

    def _open(self, classes: int) -> Tally:
        if not self._n:
            self._classes, self._tally = classes, Tally(self._size(classes))
        return self._tally

    def _count(self, rows: Rows) -> None:
        tally, count = self._open(rows.classes), len(rows.truth)
        for part in chunks(count, max(2 * CHUNK * count // rows.size, 16)):
            self._add_rows(rows[part], tally)
        self._n += count

    def _merge(self, state: Sums) -> None:
        self._tally = self._open(state.classes).carried() + state.tally
        self._n += state.n

    def _freeze(self) -> Sums:
        return Sums(self._n, self._classes, self._tally.copy())
