"""A ready-made result for accumulators whose metrics are a few named numbers."""

from numbers import Real
from typing import TYPE_CHECKING

from streammetrics.results.base import Result
from streammetrics.results.metrics.names import logger_keys


class Metrics(Result):
    """A ready-made result of a few named numbers. Each is an attribute, and a key of `scalars()`.

    Args:
        n: The number of rows.
        **values: The metrics, by name.

    Raises:
        TypeError: A value is not a number.
        ValueError: A name is one that results use themselves, such as "interval".

    Examples:
        >>> import streammetrics as sm
        >>> errors = sm.Metrics(200, mae=0.31, bias=-0.02)
        >>> errors.mae, errors.scalars()
        (0.31, {'n': 200.0, 'mae': 0.31, 'bias': -0.02})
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
