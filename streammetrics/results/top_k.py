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
    """`result[k]` is the share of rows whose true class is among the k highest scores."""

    k: tuple[int, ...]
    accuracy: tuple[float, ...]  # for each k
    _tally: Tally

    def __init__(self, n: int, k: tuple[int, ...], tally: Tally) -> None:
        totals = tally.apply(np.cumsum, tally.size).floats()
        accuracy = (totals[:-1] / totals[-1]).tolist() if n else [math.nan] * len(k)
        self._set(n=n, k=k, accuracy=tuple(accuracy), _tally=tally)

    def __getitem__(self, k: int) -> float:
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
