import numpy as np

from streammetrics.results import GroupedResult, Result


class Blurred(Result):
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


def key_columns(keys):
    columns = zip(*(key if isinstance(key, tuple) else (key,) for key in keys), strict=True)
    return tuple(
        np.array(column, np.int64 if all(type(k) is int for k in column) else object)
        for column in columns
    )


def grouped(parts, overall, names=("by",), fast=False):
    """A GroupedResult of ready results. If `fast`, every key of their scalars() is a column."""
    results = list(parts.values())

    def fast_column(metric):
        if metric == "crowded":
            return np.array([len(part.crowded) for part in results], float)
        if metric == "n":
            return np.array([part.n for part in results], float)
        if fast and metric.removesuffix("_low").removesuffix("_high") in overall.scalars():
            return np.array([part.scalars().get(metric, np.nan) for part in results])
        return None

    columns = key_columns(parts)
    return GroupedResult(
        overall.n, names, columns, results.__getitem__, lambda: overall, fast_column
    )
