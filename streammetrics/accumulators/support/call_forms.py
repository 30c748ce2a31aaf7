"""The ways to call `update`, spelled out for `help()` and for type checkers.

The engine has one `update`, which takes any columns. Each class here gives it the signature and
the docstring that fit one family of accumulators.
"""

import inspect
from collections.abc import Callable
from types import FunctionType
from typing import Any, Self, TypeVar, cast, overload

from streammetrics.engine.operations import Operations

F = TypeVar("F", bound=Callable[..., Any])


def _runs_engine_update(declared: F) -> F:
    """The engine's `update` with the signature and docs of `declared`. A wrapper is slower."""
    engine = Operations.update
    update: Any = FunctionType(
        engine.__code__, engine.__globals__, None, engine.__defaults__, engine.__closure__
    )
    update.__kwdefaults__ = engine.__kwdefaults__
    for name in ("__doc__", "__module__", "__qualname__", "__annotations__"):
        setattr(update, name, getattr(declared, name))
    update.__signature__ = inspect.signature(declared)
    return cast(F, update)


class TakesScores:
    """An accumulator of true labels and scores."""

    @overload
    def update(self, y_true: Any, y_score: Any, sample_weight: Any = None) -> Self: ...

    @overload
    def update(self, batch: Any, /, *, sample_weight: Any = None) -> Self: ...

    @_runs_engine_update
    def update(self, y_true: Any = None, y_score: Any = None, sample_weight: Any = None) -> Self:
        """Add a batch of true labels and scores, in any of these forms::

            update(y_true, y_score)
            update(y_true, y_score, sample_weight=weights)
            update((y_true, y_score))
            update({"y_true": y_true, "y_score": y_score})
            update(frame)

        Args:
            y_true: The true labels: a list, array, series or tensor of any shape. As the only
                argument it is the whole batch: a tuple, a mapping or a data frame.
            y_score: The scores, in the shape that this accumulator's class describes.
            sample_weight: A weight for each row. Rows of weight 0 are dropped.

        Returns:
            This accumulator.

        Raises:
            ValueError: The batch is refused, and nothing has changed. If one value is to blame,
                this is a `BadValueError`. On a GPU, a later update or read raises that one.
        """
        raise NotImplementedError


class TakesPredictions:
    """An accumulator of the truth and predictions, which may be given as scores."""

    @overload
    def update(self, y_true: Any, y_pred: Any, sample_weight: Any = None) -> Self: ...

    @overload
    def update(
        self, y_true: Any, *, y_score: Any, y_pred: Any = None, sample_weight: Any = None
    ) -> Self: ...

    @overload
    def update(self, batch: Any, /, *, sample_weight: Any = None) -> Self: ...

    @_runs_engine_update
    def update(
        self,
        y_true: Any = None,
        y_pred: Any = None,
        sample_weight: Any = None,
        *,
        y_score: Any = None,
    ) -> Self:
        """Add a batch of true and predicted values, in any of these forms::

            update(y_true, y_pred)
            update(y_true, y_pred, sample_weight=weights)
            update(y_true, y_score=scores)
            update((y_true, y_pred))
            update({"y_true": y_true, "y_pred": y_pred})
            update(frame)

        Args:
            y_true: The truth: a list, array, series or tensor. As the only argument it is the
                whole batch: a tuple, a mapping or a data frame.
            y_pred: The predictions or scores, as this accumulator's class describes them.
            sample_weight: A weight for each row. Rows of weight 0 are dropped.
            y_score: Scores, which are read if `y_pred` is missing or a `threshold` is set.

        Returns:
            This accumulator.

        Raises:
            ValueError: The batch is refused, and nothing has changed. If one value is to blame,
                this is a `BadValueError`. On a GPU, a later update or read raises that one.
        """
        raise NotImplementedError


class TakesValues:
    """An accumulator of one column of numbers."""

    @_runs_engine_update
    def update(self, values: Any = None, /, sample_weight: Any = None, **columns: Any) -> Self:
        """Add a batch of numbers, in any of these forms::

            update(values)
            update(values, sample_weight=weights)
            update(loss=values)  # if column="loss"
            update({"loss": values})
            update(frame)

        Args:
            values: One number, or a list, array, series or tensor of them. It may also be a
                mapping or data frame that has the column.
            sample_weight: A weight for each value. Values of weight 0 are dropped.
            **columns: The values under their column's name. Beside `y_true`, a single value
                counts once for each sample.

        Returns:
            This accumulator.

        Raises:
            ValueError: The batch is refused, and nothing has changed. If one value is to blame,
                this is a `BadValueError`. On a GPU, a later update or read raises that one.
        """
        raise NotImplementedError


class TakesKeys:
    """A container, which takes the columns of its members and the keys that sort their rows."""

    @_runs_engine_update
    def update(
        self,
        y_true: Any = None,
        y_pred_or_score: Any = None,
        sample_weight: Any = None,
        *,
        by: Any = None,
        step: Any = None,
        unit: Any = None,
        **columns: Any,
    ) -> Self:
        """Add a batch to all the accumulators inside, in any of these forms::

            update(y_true, y_pred_or_score)
            update(y_true, y_pred_or_score, sample_weight=weights, by=keys)
            update(y_true, y_pred=labels, y_score=scores, loss=loss)
            update((y_true, y_pred_or_score), step=step)
            update({"y_true": y_true, "y_score": y_score, "unit": ids})
            update(frame)

        The positional columns are those of the accumulators inside, so around a
        `MeanAccumulator` the call is `update(values, by=keys)`. Each of `by`, `step` and `unit`
        has one value for each row, for each sample or for the whole batch.

        Args:
            y_true: The truth. As the only argument it is the whole batch: a tuple of the
                positional columns, or a mapping or data frame of any of them by name.
            y_pred_or_score: The predictions or scores. It stands for `y_pred` and `y_score`.
            sample_weight: A weight for each row. Rows of weight 0 are dropped.
            by: The keys of a `Grouped`, or a mapping or data frame of named keys.
            step: The integer steps of a `Window`.
            unit: The ids of a `Jackknife`, such as those of users.
            **columns: `y_pred`, `y_score`, and any column that an accumulator inside names.

        Returns:
            This accumulator.

        Raises:
            ValueError: The batch is refused, and nothing has changed. If one value is to blame,
                this is a `BadValueError`. On a GPU, a later update or read raises that one.
        """
        raise NotImplementedError
