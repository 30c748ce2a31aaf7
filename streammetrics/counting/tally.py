"""Exact sums of non-negative floats.

Float addition depends on order and integer addition does not. So each weight is cut at fixed
powers of two into 32-bit digits, digits are added as integers, and the sum is rounded once, when
it is read. A plain count is the case of one digit.
"""

import math
from collections.abc import Callable, Iterator, Sequence
from typing import Any

import numpy as np

from streammetrics.counting.sums import exact_sum
from streammetrics.inputs.arrays import Array, all_below, chunks, largest
from streammetrics.inputs.arrays.ops import ops, pass_length, to_host
from streammetrics.state_format import read_array, require

LIMB_BITS = 32
# An int64 takes 2**31 digits before it overflows.
_CARRY_AFTER = 1 << 30
_NARROW_FROM = 1 << 17  # cells; with fewer, the bytes saved are not worth the conversions
_LOWEST_PLACE, _HIGHEST_PLACE = -34, 64


class Tally:
    """`size` exact totals: total i is the sum of `limbs[place][i] * 2**(32 * place)`.

    Only `add`, `add_sum`, `absorb` and `drained` change a tally. The others expect it `carried`.
    Limbs are int64, except that a large, carried tally may hold them in a narrower type.
    """

    __slots__ = ("_added", "fractional", "limbs", "size")

    def __init__(
        self, size: int, limbs: dict[int, Array] | None = None, fractional: bool = False
    ) -> None:
        self.size = size
        self.limbs = {} if limbs is None else limbs
        self.fractional = fractional  # whether any weight was, even if the totals are whole
        self._added = 0

    def add(self, cells: Array, weights: Array | None = None) -> None:
        """Add each weight (finite, not negative) to its cell; without weights, add 1."""
        self._make_room(len(cells))
        if weights is None:
            _scatter(self._limb(0), cells, None)
            return
        for part in chunks(len(cells), pass_length(cells)):
            for place, rows, digits in _digits(weights[part]):
                _scatter(
                    self._limb(place),
                    cells[part][rows],
                    ops(digits).astype(digits, ops(digits).int64),
                )
                self.fractional |= place < 0

    def add_sum(self, cell: int, weights: Array) -> None:
        """Add all the weights to one cell."""
        self._make_room(len(weights))
        for part in chunks(len(weights), pass_length(weights)):
            if (total := exact_sum(own := weights[part])) is not None:
                self._add_exact(cell, *total)
                self.fractional = self.fractional or bool((np.floor(own) != own).any())
                continue
            for place, _, digits in _digits(own):
                exact = isinstance(digits, np.ndarray)  # a chunk on the host sums to under 2**53
                self._limb(place)[cell] += int((digits if exact else digits.long()).sum())
                self.fractional |= place < 0

    def _add_exact(self, cell: int, total: int, exponent: int) -> None:
        """Add `total * 2**exponent`."""
        place, shift = divmod(exponent, LIMB_BITS)
        total <<= shift
        while total:
            total, digit = divmod(total, 1 << LIMB_BITS)
            if digit:
                self._limb(place)[cell] += digit
                self.fractional |= place < 0
            place += 1

    def absorb(self, cells: Array | slice, other: "Tally") -> None:
        """Add total i of a carried tally to cell `cells[i]`."""
        self._make_room(other.size)
        for place, digits in other.limbs.items():
            if isinstance(cells, slice):
                self._limb(place)[cells] += digits
            else:
                for part in chunks(len(cells)):
                    np.add.at(self._limb(place), cells[part], _wide(digits[part]))

    def _make_room(self, rows: int) -> None:
        if self._added > _CARRY_AFTER:
            self.limbs, self._added = _carry(dict(self.limbs)), 0
        self._added += rows

    def _limb(self, place: int) -> Array:
        if place not in self.limbs:
            self.limbs[place] = np.zeros(self.size, np.int64)
        return self.limbs[place]

    @property
    def nbytes(self) -> int:
        return sum(limb.nbytes for limb in self.limbs.values())

    def with_fractional(self, fractional: bool) -> "Tally":
        """The same totals, marked with whether any weight behind them was fractional."""
        return Tally(self.size, self.limbs, fractional)

    def carried(self) -> "Tally":
        """The one form of these totals: every digit below 2**32, and no limb of zeros."""
        return Tally(self.size, _carry(dict(self.limbs)), self.fractional)

    def narrowed(self) -> "Tally":
        """The same totals in as few bytes as their digits need, if they are many."""
        if self.size < _NARROW_FROM:
            return self
        limbs = {place: x.astype(digit_type(x), copy=False) for place, x in self.limbs.items()}
        return Tally(self.size, limbs, self.fractional)

    def apply(self, linear: Callable[[Array], Array], size: int) -> "Tally":
        """The totals after an operation that only moves, adds or subtracts cells."""
        limbs = {place: linear(_wide(limb)) for place, limb in self.limbs.items()}
        return Tally(size, _carry(limbs), self.fractional)

    def copy(self) -> "Tally":
        return self.apply(np.copy, self.size)

    def take(self, cells: Array) -> "Tally":
        limbs = {place: _wide(limb.take(cells)) for place, limb in self.limbs.items()}
        return Tally(len(cells), _carry(limbs), self.fractional)

    def between(self, start: int, stop: int) -> "Tally":
        """A run of cells, sharing memory."""
        limbs = {place: limb[start:stop] for place, limb in self.limbs.items()}
        in_use = {place: limb for place, limb in limbs.items() if limb.any()}
        return Tally(int(stop - start), in_use, self.fractional)

    def regroup(self, targets: Array, size: int) -> "Tally":
        """New totals, where cell i is added to cell `targets[i]`."""

        def scatter(limb: Array) -> Array:
            totals = np.zeros(size, np.int64)
            np.add.at(totals, targets, limb)
            return totals

        return self.apply(scatter, size)

    def total(self) -> "Tally":
        return self.apply(lambda limb: limb.sum(keepdims=True), 1)

    def __add__(self, other: "Tally") -> "Tally":
        zeros = np.zeros(self.size, np.int64)
        limbs = {
            place: _wide(self.limbs.get(place, zeros)) + other.limbs.get(place, zeros)
            for place in self.limbs.keys() | other.limbs.keys()
        }
        return Tally(self.size, _carry(limbs), self.fractional or other.fractional)

    def plus_counts(self, counts: Array) -> "Tally":
        """The totals with a whole number added to each."""
        limbs = self.limbs | {0: counts + self.limbs.get(0, 0)}
        return Tally(self.size, _carry(limbs), self.fractional)

    def sum_of(self, linear: Callable[[Array], Array]) -> float:
        """The exact sum of some totals, which an operation picks as in `apply`."""
        if len(self.limbs) == 1 and 0 in self.limbs and not self.fractional:
            return int(np.add.reduce(linear(_wide(self.limbs[0]))))
        total: float = self.apply(lambda x: linear(x).sum(keepdims=True), 1).values().item()
        return total

    def less(self, other: "Tally") -> Array:
        """Each exact difference from the other's total, as the nearest float64."""
        zeros = np.zeros(self.size, np.int64)
        limbs = {
            place: _wide(self.limbs.get(place, zeros)) - other.limbs.get(place, zeros)
            for place in sorted(self.limbs.keys() | other.limbs.keys())
        }
        signs = zeros
        for limb in limbs.values():  # the highest digit that differs decides
            signs = np.where(limb, np.sign(limb), signs)
        sizes = Tally(self.size, {place: limb * signs for place, limb in limbs.items()})
        differences: Array = sizes.carried().floats() * signs
        return differences

    @staticmethod
    def join(parts: Sequence["Tally"]) -> "Tally":
        """The tallies end to end."""
        limbs = {
            place: np.concatenate(
                [p.limbs[place] if place in p.limbs else np.zeros(p.size, np.int64) for p in parts]
            )
            for place in {place for part in parts for place in part.limbs}
        }
        return Tally(sum(p.size for p in parts), limbs, any(p.fractional for p in parts))

    def occupied(self) -> Array:
        """A mask of the cells above zero."""
        masks = [limb != 0 for limb in self.limbs.values()] or [np.zeros(self.size, bool)]
        mask: Array = masks[0] if len(masks) == 1 else np.logical_or.reduce(masks)
        return mask

    def sparse(self) -> tuple[Array, "Tally"]:
        """The cells above zero, and their totals."""
        cells = self.occupied().nonzero()[0]
        return cells, self.take(cells)

    def drained(self) -> tuple[Array, "Tally"]:
        """`sparse`, narrowed. It empties this tally limb by limb, and so needs little more room."""
        cells, limbs = self.occupied().nonzero()[0], {}
        while self.limbs:
            place = min(self.limbs)
            limb = self.limbs.pop(place)
            if not all_below(limb, 1 << LIMB_BITS):
                self._limb(place + 1)[:] += limb >> LIMB_BITS
                limb &= (1 << LIMB_BITS) - 1
            if limb.any():
                limb = limb.astype(digit_type(limb)) if len(cells) >= _NARROW_FROM else limb
                limbs[place] = limb.take(cells)
        return cells, Tally(len(cells), limbs, self.fractional)

    def floats(self) -> Array:
        """Each total as the nearest float64, which is what math.fsum gives."""
        if self.limbs.keys() == {0}:
            return self.limbs[0].astype(np.float64)
        with np.errstate(all="ignore"):
            totals = _round(self.limbs, self.size)
        if not np.isfinite(totals).all():
            raise ValueError("a total is too large for float64 (1.8e308); scale the weights down")
        return totals

    def values(self) -> Array:
        """The totals as int64 if every weight was whole and they fit; else as float64."""
        if self.fractional or not self.limbs.keys() <= {0, 1}:
            return self.floats()
        low = self.limbs[0] if 0 in self.limbs else np.zeros(self.size, np.int64)
        if 1 not in self.limbs:
            return low.astype(np.int64)
        high = _wide(self.limbs[1])
        return high << LIMB_BITS | low if all_below(high, 1 << 31) else self.floats()

    def require_finite(self) -> None:
        """Raise unless float64 holds the sum of all cells."""
        if self.limbs and max(self.limbs) >= 30:
            self.total().floats()

    def fields(self) -> dict[str, Any]:
        places = sorted(self.limbs)
        limbs = [[place, self.limbs[place].astype(np.uint32, copy=False)] for place in places]
        return {"limbs": limbs}

    @classmethod
    def from_fields(cls, fields: dict[str, Any], size: int) -> "Tally":
        limbs: dict[int, Array] = {}
        for place, digits in fields["limbs"]:
            lowest = max(limbs) + 1 if limbs else _LOWEST_PLACE
            require(type(place) is int and lowest <= place <= _HIGHEST_PLACE, "a limb is misplaced")
            limbs[place] = read_array(digits, np.uint32, size)
            require(limbs[place].any(), "a limb is empty")
        if _LOWEST_PLACE in limbs:  # its low 14 bits are below the smallest float
            require(not (limbs[_LOWEST_PLACE] & 0x3FFF).any(), "a total is too small")
        return cls(size, limbs).narrowed()


def counts_to_fields(counts: Array) -> dict[str, Any]:
    """Counts of rows, which are int64 or Python integers, saved as a tally is."""
    places = range((int(counts.max(initial=0)).bit_length() + LIMB_BITS - 1) // LIMB_BITS)
    limbs = {place: (counts >> LIMB_BITS * place) & (1 << LIMB_BITS) - 1 for place in places}
    return Tally(len(counts), {place: limb for place, limb in limbs.items() if limb.any()}).fields()


def counts_from_fields(fields: dict[str, Any], size: int) -> Array:
    tally = Tally.from_fields(fields, size)
    require(tally.limbs.keys() <= set(range(32)), "a count is invalid")
    total = tally.total().limbs
    fits = total.keys() <= {0, 1} and (1 not in total or total[1][0] < 1 << 30)
    counts = np.zeros(size, np.int64 if fits else object)
    for place, limb in tally.limbs.items():
        counts += limb.astype(counts.dtype) << LIMB_BITS * place
    return counts


def digit_type(limb: Array) -> np.dtype[Any]:
    """The narrowest type that holds a carried limb."""
    return np.min_scalar_type(limb.max(initial=0))


def _wide(limb: Array) -> Array:
    return limb.astype(np.int64, copy=False)


def _scatter(limb: Array, cells: Array, digits: Array | None) -> None:
    """Add each digit, or 1, to its cell. From a device only the totals are moved."""
    if isinstance(cells, np.ndarray):
        np.add.at(limb, cells, 1 if digits is None else digits)
    elif digits is None:
        limb += to_host(cells.bincount(minlength=len(limb)))
    else:
        limb += to_host(digits.new_zeros(len(limb)).index_add_(0, cells.long(), digits))


def _digits(weights: Array) -> Iterator[tuple[int, Array | slice, Any]]:
    """Peel the weights from the top: each place in use, with some rows and their digits."""
    xp = ops(weights)
    rest = xp.astype(weights, xp.float64)
    rows: Array | slice = slice(None)
    unit = 0  # the place that `rest` is counted in; it never rises, as that could drop low bits
    while (top := largest(rest)) > 0:
        above = (math.frexp(top)[1] - 1) // LIMB_BITS
        if above < 0:
            rest, unit, above = _scale(rest, -above), unit + above, 0
        digits = xp.floor(_scale(rest, -above) if above else rest)
        yield unit + above, rows, digits
        rest -= _scale(digits, above) if above else digits
        unfinished = rest != 0
        if 0 < xp.count_nonzero(unfinished) < len(rest) // 4:
            left = xp.flatnonzero(unfinished)
            rows, rest = left if isinstance(rows, slice) else rows.take(left), rest.take(left)


def _scale(values: Array, places: int) -> Array:
    """values * 2**(32 * places). In two steps, where float64 does not hold the factor."""
    if abs(places) < 32:
        return values * 2.0 ** (LIMB_BITS * places)
    first = places // 2
    return _scale(_scale(values, first), places - first)


def _carry(limbs: dict[int, Array]) -> dict[int, Array]:
    """Carry or borrow between limbs. It reuses the dict, but changes none of its arrays."""
    carried = {}
    while limbs:
        place = min(limbs)
        limb = _wide(limbs.pop(place))
        if limb.size and not all_below(limb, 1 << LIMB_BITS):
            limbs[place + 1] = (limb >> LIMB_BITS) + limbs.get(place + 1, 0)
            limb = limb & ((1 << LIMB_BITS) - 1)
        if limb.size and (limb.item(0) or np.count_nonzero(limb)):
            carried[place] = limb
    return carried


def _round(limbs: dict[int, Array], size: int) -> Array:
    """Add limbs from the top until a sum is inexact; lower ones can then only break a tie."""
    totals, lost = np.zeros(size), np.zeros(size)
    more_below = np.zeros(size, bool)
    for place in sorted(limbs, reverse=True):
        part = _scale(limbs[place], place)
        inexact = lost != 0
        more_below |= inexact & (part != 0)
        part *= ~inexact
        before, totals = totals, totals + part
        lost += part - (totals - before)
    next_up = totals + 2 * lost
    return np.where(more_below & (lost > 0) & (next_up - totals == 2 * lost), next_up, totals)
