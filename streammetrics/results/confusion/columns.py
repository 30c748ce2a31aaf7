"""A confusion metric for every group at once, from the sparse cells of all their matrices."""

import re
from collections.abc import Sequence

import numpy as np

from streammetrics.counting.cells import outcome_tallies
from streammetrics.counting.tally import Tally
from streammetrics.inputs.arrays import Array
from streammetrics.inputs.labels.columns import Label
from streammetrics.results.base import ratio
from streammetrics.results.caching import cached_property
from streammetrics.results.classification import AVERAGED_SCALARS, MAIN_RATES
from streammetrics.results.confusion import formulas
from streammetrics.results.metrics.names import split_label_key, split_unaveraged
from streammetrics.results.rates import AVERAGES, RATES, Formula, Outcomes, Rates, evaluate

# The average and the rate, by key of scalars() and by dotted path.
_AVERAGED = {
    **{f"{kind}_{rate}": (kind, rate) for kind in AVERAGES for rate in AVERAGED_SCALARS},
    **{f"{kind}.{rate}": (kind, rate) for kind in AVERAGES for rate in RATES},
}
OF_ONE_CLASS: dict[str, Formula] = {
    **{name: rate.of for name, rate in RATES.items()},
    "support": lambda c: c.tp + c.fn,
    "tp": lambda c: c.tp,
    "fp": lambda c: c.fp,
    "fn": lambda c: c.fn,
    "tn": lambda c: c.tn,
}


def confusion_column(
    metric: str,
    labels: Sequence[Label],
    slots: Array,
    rows: Array,
    columns: Array,
    tally: Tally,
    groups: int,
    ignore: Sequence[Label],
    zero_division: float,
    *,
    declared: bool = False,
) -> Array | None:
    """The metric of each group, as its own result has it; None if there is no fast way.

    Cell i of `tally` is in group `slots[i]`, at `rows[i]` and `columns[i]` of `labels`. Each cell
    is listed once, and is not empty.

    Args:
        declared: Whether each group's result has all the labels. A class that does not occur in
            a group then has the rates that need only true negatives, such as an fpr of 0.
    """
    metric, ignore = split_unaveraged(metric, labels, ignore)
    slots = slots.astype(np.int64, copy=False)
    if metric == "accuracy":
        right = tally.regroup(2 * slots + (rows == columns), 2 * groups).floats()[1::2]
        accuracy: Array = ratio(right, tally.regroup(slots, groups).floats())
        return accuracy
    if metric in _AVERAGED or metric in ("balanced_accuracy", "mcc", "kappa"):
        classes = _Classes(len(labels), slots, rows, columns, tally, groups)
        if metric not in _AVERAGED:
            return classes.whole_matrix(metric)
        average, rate = _AVERAGED[metric]
        ignored = [index for index, label in enumerate(labels) if label in ignore] if ignore else []
        return classes.average(average, RATES[rate].of, ignored, zero_division)
    found = class_metric(metric, labels)
    if found is None:
        return None
    name, index = found
    outcome = 4 * slots + 2 * (rows == index) + (columns == index)
    tn, fp, fn, tp = tally.regroup(outcome, 4 * groups).floats().reshape(groups, 4).T
    values = evaluate(OF_ONE_CLASS[name], Outcomes(tp, fp, fn, tn))
    return np.where(declared | (tp > 0) | (fp > 0) | (fn > 0), values, np.nan)


def class_metric(metric: str, labels: Sequence[Label]) -> tuple[str, int] | None:
    path = re.fullmatch(r"classes\.(.*)\.(\w+)", metric, re.DOTALL)
    if path is None:
        return split_label_key(metric, MAIN_RATES, labels)
    names = [str(label) for label in labels]
    known = path[1] in names and path[2] in OF_ONE_CLASS
    return (path[2], names.index(path[1])) if known else None


class _Classes:
    """The outcomes of each class in each group in which it occurs."""

    def __init__(
        self, side: int, slots: Array, rows: Array, columns: Array, tally: Tally, groups: int
    ) -> None:
        mentions = np.concatenate([slots * side + rows, slots * side + columns])
        pairs, places = _numbered(mentions, groups * side)
        self._groups = groups
        self._slots, self._labels = np.divmod(pairs, max(side, 1))
        tallies = outcome_tallies(
            tally,
            places[: len(slots)],
            places[len(slots) :],
            len(pairs),
            lambda totals: self._total(totals).take(self._slots),
        )
        self._outcomes = Outcomes(*tallies.floats().reshape(4, -1))

    def _total(self, values: Array) -> Array:
        totals = np.zeros(self._groups, values.dtype)
        np.add.at(totals, self._slots, values)
        return totals

    @cached_property
    def _shares(self) -> Outcomes:
        """Outcomes as shares of their group's total, so that sums and products cannot overflow."""
        whole = self._total(self._outcomes.tp + self._outcomes.fn).take(self._slots)
        return Outcomes(*(ratio(totals, whole) for totals in self._outcomes))

    def _mean(self, values: Array, weights: Array) -> Array:
        """`rates.weighted_mean` for each group, over the values that are not NaN."""
        defined = ~np.isnan(values)
        weights = weights * defined
        weights = np.where(self._total(weights).take(self._slots) > 0, weights, defined)
        with np.errstate(over="ignore"):
            sums = self._total(np.where(weights > 0, values, 0) * weights)
        means: Array = ratio(sums, self._total(weights))
        return means

    def whole_matrix(self, metric: str) -> Array:
        if metric == "balanced_accuracy":
            recalls = evaluate(Rates.recall.of, self._outcomes)
            return self._mean(recalls, np.ones(len(recalls)))
        formula = formulas.mcc if metric == "mcc" else formulas.kappa
        has_rows = np.bincount(self._slots, minlength=self._groups) > 0
        return np.where(has_rows, formula(self._shares, self._total), np.nan)

    def average(self, kind: str, rate: Formula, ignored: list[int], zero_division: float) -> Array:
        averaged = ~np.isin(self._labels, ignored)
        if kind == "micro":
            summed = Outcomes(*(self._total(shares * averaged) for shares in self._shares))
            values = evaluate(rate, summed)
            values[np.isnan(values)] = zero_division
            return np.where(self._total(averaged.astype(np.int64)) > 0, values, np.nan)
        values = evaluate(rate, self._outcomes)
        values[np.isnan(values)] = zero_division
        values[~averaged] = np.nan
        weights = self._shares.tp + self._shares.fn if kind == "weighted" else np.ones(len(values))
        return self._mean(values, weights)


def _numbered(values: Array, limit: int) -> tuple[Array, Array]:
    """The distinct values, all below `limit`, and the place of each value among them."""
    if limit > 4 * len(values):
        return np.unique(values, return_inverse=True)
    occurs = np.zeros(limit, bool)  # few classes: marking them is faster than a sort
    occurs[values] = True
    return np.flatnonzero(occurs), (occurs.cumsum() - 1).take(values)
