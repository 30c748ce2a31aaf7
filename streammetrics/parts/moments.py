"""Moments: exact, weighted sums of numbers and of their squares."""

from dataclasses import dataclass, field
from itertools import product
from typing import Any

import numpy as np

from streammetrics.counting.products import BLOCK_ROWS, BlockSums, pieces
from streammetrics.counting.sparse import Sparse
from streammetrics.counting.tally import LIMB_BITS, Tally
from streammetrics.inputs.arrays import Array, chunks
from streammetrics.inputs.rows import Rows
from streammetrics.parts.part import Draft, Layout, Part
from streammetrics.parts.state import FIRST_SLOT
from streammetrics.parts.totals import Totals
from streammetrics.state_format import require

# Each column has these three totals in turn. After all the columns comes the weight.
_POSITIVE, _NEGATIVE, _SQUARES = _SUMS = range(3)
_FEWEST_FOR_BLOCKS = 64  # rows
_VALUES_AT_A_TIME = 1 << 16


@dataclass(slots=True)
class Moments(Part):
    """The weighted means and variances of one or more columns of finite numbers.

    No product or sum is rounded, so a variance is right however far its mean is from 0. In
    `count`, `add(rows, values)` takes a number for each row, or a table with a line for each. All
    rows must have one width. Each reading is (slots, columns), with NaN for a slot without rows.

    Args:
        totals: The exact sums, which the engine sets.

    Examples:
        >>> import numpy as np
        >>> from streammetrics import Rows
        >>> from streammetrics.parts import Layout, Moments
        >>> draft = Moments().draft(Layout.apart(1))
        >>> draft.add(Rows(2, {}, None), np.array([1e9 - 1, 1e9 + 1]))
        >>> draft.finish().variances().tolist()
        [[1.0]]
    """

    totals: Totals = field(default_factory=lambda: Totals(0))

    @property
    def width(self) -> int:
        """The number of columns, or 0 before there are any rows."""
        return self.totals.size // len(_SUMS)

    @property
    def nbytes(self) -> int:
        return self.totals.nbytes

    @property
    def waiting_bytes(self) -> int:
        return 1 << 22

    def means(self) -> Array:
        """Return the means of the values."""
        return self._per_weight(self._tally(_POSITIVE).less(self._tally(_NEGATIVE)))

    def mean_absolute_values(self) -> Array:
        """Return the means of the absolute values."""
        return self._per_weight((self._tally(_POSITIVE) + self._tally(_NEGATIVE)).floats())

    def mean_squares(self) -> Array:
        """Return the means of the squares."""
        return self._per_weight(self._tally(_SQUARES).floats())

    def variances(self) -> Array:
        """Return the mean squared distances from the means, rounded once."""
        unit = min(self._sums.tally.limbs, default=0)
        weight, positive, negative, squares = (
            _integers(self._tally(which), unit) for which in (None, *_SUMS)
        )
        weight = weight.repeat(self.width)
        # Where a product has underflowed, the difference can be below 0.
        spread = np.maximum(weight * squares - (positive - negative) ** 2, 0)
        variances = (spread / np.maximum(weight * weight, 1)).astype(np.float64)
        return self._marked(variances.reshape(self.totals.slots, self.width))

    @property
    def _sums(self) -> Sparse:
        return self.totals.sums.get("positive") or Sparse.empty()

    def _tally(self, which: int | None) -> Tally:
        """One of the sums of each column in each slot; or for None, the weight of each slot."""
        if not self.width:
            return Tally(self.totals.slots if which is None else 0)
        slots, cells = np.divmod(self._sums.keys, self.totals.size)
        is_weight = cells == self.totals.size - 1
        if which is None:
            return self._sums.tally.take(np.flatnonzero(is_weight)).regroup(
                slots[is_weight], self.totals.slots
            )
        own = np.flatnonzero((cells % len(_SUMS) == which) & ~is_weight)
        places = slots.take(own) * self.width + cells.take(own) // len(_SUMS)
        return self._sums.tally.take(own).regroup(places, self.totals.slots * self.width)

    def _per_weight(self, sums: Array) -> Array:
        with np.errstate(all="ignore"):
            weights = self._tally(None).floats()[:, None]
            return self._marked(sums.reshape(self.totals.slots, self.width) / weights)

    def _marked(self, table: Array) -> Array:
        """With NaN for slots that have no rows, or a value or product that was not finite."""
        table[~self._tally(None).occupied()] = np.nan
        if "infinite" in self.totals.sums:
            table[self.totals.sums["infinite"].keys // self.totals.size] = np.nan
        return table

    def draft(self, layout: Layout) -> "MomentsDraft":
        return MomentsDraft(layout)

    def take(self, slots: Array) -> "Moments":
        return Moments(self.totals.take(slots))

    def fields(self) -> dict[str, Any]:
        return self.totals.fields()

    def read(self, fields: dict[str, Any], occupied: Array) -> "Moments":
        part = Moments(Totals(0).read(fields, occupied))
        fits = part.totals.size in (0, len(_SUMS) * part.width + 1) and part.totals.size != 1
        require(fits and "negative" not in part.totals.sums, "moments are invalid")
        require((part._tally(None).occupied() == occupied).all(), "moments do not match the rows")
        return part


class MomentsDraft(Draft):
    def __init__(self, layout: Layout) -> None:
        self._totals = Totals(0).draft(layout)
        self._slots = layout.slots
        # The terms from whole blocks of a lone slot's rows, by their first cell and their width.
        self._terms: dict[tuple[int, int], list[Array]] = {}

    def add(self, rows: Rows, values: Array) -> None:
        """Add a number for each row, or a line of them, with the row's weight."""
        table = values.reshape(rows.count, -1)
        width = table.shape[1]
        self._totals.size = len(_SUMS) * width + 1
        self._totals.add(rows, cells=self._totals.size - 1)
        weights = None if rows.weights is None else rows.weights.astype(np.float64, copy=False)
        if self._slots > 1 or rows.count < _FEWEST_FOR_BLOCKS:
            for part in chunks(rows.count, _VALUES_AT_A_TIME // width):
                slots = None if rows.slots is None else rows.slots[part]
                self._add_each(table[part], 0, None if weights is None else weights[part], slots)
            return
        length = min(rows.count, BLOCK_ROWS)
        across = min(BLOCK_ROWS // length, width)
        sums = BlockSums(length * across)
        for part, columns in product(chunks(rows.count, length), chunks(width, across)):
            block, own = table[part, columns], None if weights is None else weights[part]
            if (found := sums.of(block.T, own)) is None:
                self._add_each(block, columns.start, own, None)
                continue
            for cell, terms in enumerate(found, len(_SUMS) * columns.start):
                self._terms.setdefault((cell, block.shape[1]), []).append(terms)

    def _add_each(
        self, table: Array, first: int, weights: Array | None, slots: Array | None
    ) -> None:
        """Row by row, for columns from `first` on."""
        count, width = table.shape
        each = Rows(count, {}, weights, slots)
        each, values = each.repeated(width) if width > 1 else each, table.ravel()
        sizes = np.abs(values, dtype=np.float64)
        products = [sizes] if each.weights is None else pieces(sizes, each.weights)
        cells: Any = len(_SUMS) * first
        if width > 1:
            cells += np.tile(len(_SUMS) * np.arange(width), count)
        each.weights = None
        for piece in products:
            self._totals.add(each, piece, cells + (values < 0))
            for square in pieces(piece, sizes):
                self._totals.add(each, square, cells + _SQUARES)

    def absorb(self, part: Moments, targets: Array) -> None:
        self._totals.absorb(part.totals, targets)

    def finish(self) -> Moments:
        if self._terms:
            self._totals.absorb(self._summed_blocks(), FIRST_SLOT)
        return Moments(self._totals.finish())

    def _summed_blocks(self) -> Totals:
        """Their terms have either sign, though no total is negative."""
        size, cells, terms = self._totals.size, [], []
        for (first, width), tables in self._terms.items():
            terms.append(np.concatenate(tables).ravel())
            cells.append(first + len(_SUMS) * (np.arange(len(terms[-1])) % width))
        amounts, both = np.concatenate(terms), Tally(2 * size)
        both.add(2 * np.concatenate(cells) + (amounts < 0), abs(amounts))
        net = both.apply(lambda limb: limb[::2] - limb[1::2], size)
        return Totals(size, 1, {"positive": Sparse(*net.sparse())})


def _integers(tally: Tally, unit: int) -> Array:
    """The totals as Python integers, in units of the limb at that place."""
    totals = np.zeros(tally.size, object)
    for place, limb in tally.limbs.items():
        totals += limb.astype(object) << LIMB_BITS * (place - unit)
    return totals
