"""Accumulators whose metrics are given with the rows, so that a test can choose them."""

import numpy as np

import streammetrics as sm
from streammetrics.parts import Totals


class Given(sm.Accumulator):
    """Each metric is the mean of the batch's column of that name, where inf stands for NaN.

    If `fast`, it has columns.
    """

    kind = "test_given"

    def __init__(self, names, fast=False):
        self.positional, self.columns_needed = tuple(names[:1]), frozenset(names)
        self._names, self._fast = names, fast
        super().__init__(names=names, fast=fast)

    def start(self):
        return {name: Totals() for name in self._names}

    def check(self, batch):
        selection = batch.select(self._names[0], spreads=True)
        return selection.keep(**{name: selection.numbers(name) for name in self._names})

    def count(self, rows, state):
        for name in self._names:
            state[name].add(rows, rows[name])

    def means(self, state):
        means = {name: state[name].floats() / state.rows for name in self._names}
        return {name: np.where(np.isinf(x), np.nan, x) for name, x in means.items()}

    def result(self, state, zero_division):
        return sm.Metrics(state.n, **{name: x.item() for name, x in self.means(state).items()})

    def column(self, state, metric, zero_division):
        return self.means(state).get(metric) if self._fast else None


class Blurred(sm.Result):
    """An AUC that is crowded at 0.3 if it is given bounds."""

    def __init__(self, n, auc, *ends):
        super().__init__(n, auc=auc, ends=ends)

    @property
    def crowded(self):
        return (0.3,) if self.ends else ()

    def bounds(self):
        return {"auc": self.ends} if self.ends else {}

    def scalars(self):
        ends = dict(zip(("auc_low", "auc_high"), self.ends, strict=False))
        return {"n": float(self.n), "auc": self.auc, **ends}


class GivenBounds(Given):
    kind = "test_given_bounds"

    def __init__(self, names=("auc", "auc_low", "auc_high"), fast=False):
        super().__init__(names, fast)

    def result(self, state, zero_division):
        auc, low, high = (x.item() for x in self.means(state).values())
        return Blurred(state.n, auc, *(low, high) * (low < high))

    def column(self, state, metric, zero_division):
        _, low, high = self.means(state).values()
        if metric == "crowded":
            return (low < high).astype(float)
        values = super().column(state, metric, zero_division)
        return values if values is None or metric == "auc" else np.where(low < high, values, np.nan)


def blurred_groups(fast=False, keys=("a", "b")):
    """One group has an AUC of 0.25 to 0.75, the other of 0.625, and all 0.53125 to 0.65625."""
    accumulator = sm.Grouped(GivenBounds(fast=fast))
    for key, rows, values in [(keys[0], 10, (0.5, 0.25, 0.75)), (keys[1], 30, (0.625,) * 3)]:
        columns = zip(("auc", "auc_low", "auc_high"), values, strict=True)
        accumulator.update({name: [value] * rows for name, value in columns}, by=key)
    return accumulator


def count_results(monkeypatch, kind):
    """A list that gets the rows of each result that accumulators of this class make."""
    made, result = [], kind.result

    def counted(self, state, zero_division):
        made.append(state.n)
        return result(self, state, zero_division)

    monkeypatch.setattr(kind, "result", counted)
    return made
