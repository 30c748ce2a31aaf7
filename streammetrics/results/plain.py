"""A ready-made result for accumulators whose metrics are a few named numbers."""

from numbers import Real
from typing import TYPE_CHECKING

from streammetrics.results.base import Result
from streammetrics.results.metrics.names import logger_keys


class Metrics(Result):
    """Named numbers about `n` rows. Each is an attribute, and a key of `scalars()`.

    >>> Metrics(3, mean=0.5, sum=1.5).mean
    0.5
    """

    _values: dict[str, float]

    def __init__(self, n: int, **values: float) -> None:
        for name, value in values.items():
            if name.startswith("_") or hasattr(type(self), name):
                raise ValueError(f"{name!r} cannot name a metric: results use it themselves")
            if not isinstance(value, Real):
                raise TypeError(f"the metric {name!r} must be a number, got {value!r}")
        numbers = {name: float(value) for name, value in values.items()}
        super().__init__(n, _values=numbers, **numbers)

    def scalars(self) -> dict[str, float]:
        return logger_keys([("n", self.n), *self._values.items()])

    def _fields(self) -> dict[str, float]:
        return {"n": self.n, **self._values}

    if TYPE_CHECKING:

        def __getattr__(self, name: str) -> float: ...
