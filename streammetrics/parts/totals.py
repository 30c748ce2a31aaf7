"""Totals: exact, weighted sums."""

from dataclasses import dataclass, field
from math import inf
from typing import Any

import numpy as np

from streammetrics.counting.sparse import KeyCounter, Sparse
from streammetrics.counting.tally import Tally
from streammetrics.inputs.arrays import Array, distinct, largest, smallest
from streammetrics.inputs.arrays.ops import ops, scaled
from streammetrics.inputs.rows import Rows
from streammetrics.parts.part import Draft, Layout, Part
from streammetrics.state_format import read_count, require

# Each total is kept as sums that only grow. The last two count rows, and a NaN is in both.
_SUMS = ("positive", "negative", "infinite", "minus_infinite")
_MOST_CELLS = 1 << 24


@dataclass(slots=True)
class Totals(Part):
    """Weighted sums, each added without rounding and rounded once, when it is read.

    In `count`, `add(rows)` adds each row's weight, and `add(rows, values)` its weight times its
    value. With `cells=`, each row goes to the sum with that index. In `result`, read one sum with
    `float(part)`, or all with `floats()`.

    Args:
        size: How many sums each slot has. With 0, `count` sets the draft's `size`.
        slots: The number of slots, which the engine sets.
        sums: The exact contents, which the engine sets.

    Examples:
        >>> import numpy as np
        >>> from streammetrics import Rows
        >>> from streammetrics.parts import Layout, Totals
        >>> draft = Totals(2).draft(Layout.apart(1))
        >>> draft.add(Rows(3, {}, None), np.array([0.5, 1.0, 2.0]), cells=np.array([0, 1, 1]))
        >>> draft.finish().floats().tolist()
        [0.5, 3.0]
    """

    size: int = 1  # or 0, if the rows decide it
    slots: int = 1
    sums: dict[str, Sparse] = field(default_factory=dict)

    @property
    def nbytes(self) -> int:
        return sum(part.nbytes for part in self.sums.values())

    def tally(self, name: str = "positive") -> Tally:
        """Internal: the exact totals of one sign, slot after slot."""
        size = self.slots * self.size
        return self.sums[name].dense(size) if name in self.sums else Tally(size)

    def floats(self) -> Array:
        """Return the sums, slot after slot. As in float addition, an infinity or NaN stays one."""
        tally = self.tally()
        totals = tally.less(self.tally("negative")) if "negative" in self.sums else tally.floats()
        with np.errstate(invalid="ignore"):
            for name, value in zip(_SUMS[2:], (inf, -inf), strict=True):
                if name in self.sums:
                    totals[self.sums[name].keys] += value
        return totals

    def __float__(self) -> float:
        return float(self.floats().item())

    def require_weight_in(self, rows: Array) -> None:
        """Internal: a check on a state that was read, if every row adds its weight here."""
        slots = distinct(self.sums["positive"].keys // self.size)
        require(len(slots) == np.count_nonzero(rows), "totals do not match the rows")

    def draft(self, layout: Layout) -> "TotalsDraft":
        return TotalsDraft(self.size, layout.slots)

    def take(self, slots: Array) -> "Totals":
        taken = {name: part.take(slots, self.size) for name, part in self.sums.items()}
        return Totals(self.size, len(slots), {k: v for k, v in taken.items() if len(v.keys)})

    def fields(self) -> dict[str, Any]:
        return {"size": self.size, "sums": self.sums}

    def read(self, fields: dict[str, Any], occupied: Array) -> "Totals":
        size = read_count(fields["size"], max(self.size, _MOST_CELLS))
        require(size == self.size or (not self.size and occupied.any()), "totals have another size")
        sums = {}
        for name, saved in fields["sums"].items():
            part = sums[name] = Sparse.from_fields(saved, size * len(occupied))
            require(name in _SUMS and len(part.keys), "a total is invalid")
            require(occupied[part.keys // size].all(), "totals do not match the rows")
        return Totals(size, len(occupied), sums)


class TotalsDraft(Draft):
    def __init__(self, size: int, slots: int) -> None:
        self.size = size  # `count` sets it, if the part began with 0
        self._slots = slots
        self._counters: dict[str, KeyCounter] = {}

    def add(self, rows: Rows, values: Any = None, cells: Any = 0) -> None:
        """Add each row's value (by default 1) times its weight, to one cell or to its own."""
        amounts = rows.weights
        keys = cells if rows.slots is None else scaled(rows.slots, self.size) + cells
        if values is None:
            self._add("positive", keys, amounts, rows.count)
            return
        values = np.full(rows.count, values) if np.isscalar(values) else values
        xp = ops(values)
        values = xp.astype(values, xp.float64, copy=False)
        amounts = values if amounts is None else values * amounts
        low, high = smallest(amounts), largest(amounts)
        if low >= 0 and high < inf:
            self._add("positive", keys, amounts, rows.count)
            return
        if low > -inf and high < inf:  # adding zeros is quicker than picking out each sign
            gains = amounts.clip(0)
            self._add("positive", keys, gains, rows.count)
            self._add("negative", keys, gains - amounts, rows.count)
            return
        finite = xp.isfinite(amounts)
        masks = [finite & (amounts > 0), finite & (amounts < 0)]
        masks += ~finite & ~(amounts < 0), ~finite & ~(amounts > 0)
        for name, mask in zip(_SUMS, masks, strict=True):
            if len(chosen := xp.flatnonzero(mask)):
                sizes = abs(amounts[chosen]) if name in _SUMS[:2] else None
                self._add(name, keys if isinstance(keys, int) else keys[chosen], sizes, len(chosen))

    def _add(self, name: str, keys: Any, amounts: Array | None, rows: int) -> None:
        if not isinstance(keys, int):
            self._counter(name).add(keys, amounts)
        else:
            self._counter(name).add_sum(keys, np.array([rows]) if amounts is None else amounts)

    def _counter(self, name: str) -> KeyCounter:
        if name not in self._counters:
            self._counters[name] = KeyCounter(self._slots * self.size)
        return self._counters[name]

    def absorb(self, part: Totals, targets: Array) -> None:
        self.size = part.size
        shifts = (targets - np.arange(len(targets))) * part.size
        for name, sums in part.sums.items():
            keys = sums.keys + shifts.take(sums.keys // part.size) if shifts.any() else sums.keys
            self._counter(name).absorb(keys, sums.tally)

    def finish(self) -> Totals:
        sums = {name: counter.total() for name, counter in self._counters.items()}
        return Totals(self.size, self._slots, {k: v for k, v in sums.items() if len(v.keys)})
