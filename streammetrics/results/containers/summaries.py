"""One metric for every group, and what sums it up. Each summary comes with its own bounds."""

import math
from typing import NamedTuple

import numpy as np

from streammetrics.inputs.arrays import Array
from streammetrics.results.rates import weighted_mean
from streammetrics.results.records import UNDEFINED, Reading


class BoundedColumn(NamedTuple):
    """A Reading for each group, as arrays: `low` and `high` are NaN unless it is crowded."""

    value: Array
    low: Array
    high: Array

    @classmethod
    def of(cls, readings: list[Reading]) -> "BoundedColumn":
        return cls(*np.array(readings, np.float64).reshape(-1, 3).T.copy())

    def take(self, indices: Array) -> "BoundedColumn":
        return BoundedColumn(*(numbers[indices] for numbers in self))

    def readings(self) -> list[Reading]:
        return list(map(Reading, *(numbers.tolist() for numbers in self)))

    def has_ranges(self) -> bool:
        return bool((self.low < self.high).any())

    def ends(self) -> tuple[Array, Array]:
        """The bounds, with the value itself for a group that has none."""
        bare = np.isnan(self.low)
        return np.where(bare, self.value, self.low), np.where(bare, self.value, self.high)


def mean(column: BoundedColumn, weights: Array) -> Reading:
    if (weights < 0).any() or np.isinf(weights).any():
        raise ValueError("the weights of groups must be finite and not negative")
    counted = ~np.isnan(column.value) & (weights > 0)
    column, weights = column.take(counted), weights[counted]
    ends = column.ends() if column.has_ranges() else ()
    return Reading(*(weighted_mean(values, weights) for values in (column.value, *ends)))


def gap(column: BoundedColumn) -> Reading:
    """The highest value less the lowest. All must be defined."""
    if not len(column.value):
        return UNDEFINED
    value = float(column.value.max()) - float(column.value.min())
    if len(column.value) == 1 or not column.has_ranges():
        return Reading(value)
    low, high = column.ends()
    least, most = max(float(low.max() - high.min()), 0), float(high.max() - low.min())
    return Reading(value, least, most) if least < most else Reading(value)


def worst(column: BoundedColumn, higher_is_better: bool) -> tuple[int, bool]:
    """The index of the worst value, and whether the bounds leave no doubt. All must be defined."""
    if not higher_is_better:
        column = BoundedColumn(-column.value, -column.high, -column.low)
    index = int(column.value.argmin())
    if not column.has_ranges():
        return index, True
    low, high = column.ends()
    return index, bool(high[index] <= np.delete(low, index).min(initial=math.inf))
