"""The result of a TopKAccumulator."""

import math
from collections.abc import Sequence
from typing import Any

import numpy as np

from streammetrics.counting.tally import Tally
from streammetrics.inputs.arrays import Array
from streammetrics.results.base import Result, UnknownKeyError, ratio
from streammetrics.results.intervals import Weighting


class TopKResult(Result):
    """The result of a `TopKAccumulator`.

    `result[k]` is the share of rows whose true class is among the k highest scores. Its key in
    `scalars()` is "top_5" for a k of 5.

    Attributes:
        k: The values of k, rising.
        accuracy: The share for each of them.

    Examples:
        >>> import streammetrics as sm
        >>> scores = [[0.7, 0.2, 0.1], [0.5, 0.4, 0.1]]
        >>> result = sm.TopKAccumulator(k=[1, 2]).update([0, 1], scores).compute()
        >>> result[1], result.scalars()["top_2"]
        (0.5, 1.0)
    """

    k: tuple[int, ...]
    accuracy: tuple[float, ...]  # for each k
    _tally: Tally

    def __init__(self, n: int, k: tuple[int, ...], tally: Tally) -> None:
        """Internal: results come from `compute`."""
        totals = tally.apply(np.cumsum, tally.size).floats()
        accuracy = (totals[:-1] / totals[-1]).tolist() if n else [math.nan] * len(k)
        self._set(n=n, k=k, accuracy=tuple(accuracy), _tally=tally)

    def __getitem__(self, k: int) -> float:
        """Return the top-k accuracy, or raise KeyError for a k that was not counted."""
        if k not in self.k:
            raise UnknownKeyError(k, "k", self.k)
        return self.accuracy[self.k.index(k)]

    def __iter__(self) -> Any:
        return iter(self.k)

    def scalars(self) -> dict[str, float]:
        return {"n": float(self.n), **{f"top_{k}": self[k] for k in self.k}}

    def _weighting(self) -> Weighting:
        return self._dependence or Weighting.of(self._tally, self.n)

    def _fields(self) -> dict[str, Any]:
        return {"n": self.n, "k": self.k, "accuracy": self.accuracy}


def top_k_column(metric: str, k: Sequence[int], totals: Array) -> Array | None:
    """The metric of each group, from a row of its tally's totals; None if there is no fast way."""
    for place, top in enumerate(k):
        if metric in (f"top_{top}", f"accuracy.{place}"):
            right = totals[:, : place + 1].sum(1)
            accuracy: Array = ratio(right, right + totals[:, place + 1 :].sum(1))
            return accuracy
    return None
