"""TopKAccumulator: how often the true class is among the k highest scores."""

from collections.abc import Iterable, Mapping
from functools import reduce
from operator import add
from typing import Any

import numpy as np

from streammetrics.accumulators.base import Accumulator
from streammetrics.accumulators.support.call_forms import TakesScores
from streammetrics.engine.screen import Screen
from streammetrics.inputs import settings
from streammetrics.inputs.arrays import Array
from streammetrics.inputs.arrays.ops import lookup, ops
from streammetrics.inputs.batch import Batch
from streammetrics.inputs.labels.classes import Classes, most_columns
from streammetrics.inputs.labels.codebook import MAX_LABELS
from streammetrics.inputs.labels.columns import Label
from streammetrics.inputs.look_alikes import names_real_cause
from streammetrics.inputs.rows import Rows
from streammetrics.inputs.scores.class_scores import ClassScores
from streammetrics.parts import Marks, Part, State, Totals
from streammetrics.results import TopKResult
from streammetrics.results.top_k import top_k_column

_MOST_COMPARED = 8  # values of k; more are quicker to look up


class TopKAccumulator(TakesScores, Accumulator[TopKResult]):
    """How often the true class is among the k highest scores.

    Pass `update` a score for every class. Of classes with equal scores the earlier ranks higher,
    as in an argmax. `compute` gives a `TopKResult`.

    Args:
        k: One k or several.
        labels: The class of each score column. By default they are 0..K-1.
        ignore: One or more true labels whose rows are dropped.
        class_axis: Where the scores have their class axis.

    Raises:
        ValueError: A setting is invalid, such as a `k` below 1.

    Examples:
        >>> import streammetrics as sm
        >>> top = sm.TopKAccumulator(k=[1, 2]).update([0, 1], [[0.7, 0.2, 0.1], [0.5, 0.4, 0.1]])
        >>> result = top.compute()
        >>> result[1], result[2]
        (0.5, 1.0)
    """

    kind = "top_k"
    works_on_device = True

    def __init__(
        self,
        k: int | Iterable[int] = 5,
        labels: Iterable[Label] | None = None,
        *,
        ignore: Label | Iterable[Label] | None = None,
        class_axis: int = -1,
    ) -> None:
        k = k.tolist() if isinstance(k, np.ndarray) else k
        several = k if isinstance(k, Iterable) else [k]
        self._k = tuple(sorted({settings.whole_number("k", k, 1, MAX_LABELS) for k in several}))
        if not self._k:
            raise ValueError("k must have at least one value")
        self._labels = settings.declared_labels(labels)
        self._ignore = settings.ignored_labels(ignore, self._labels)
        self._class_axis = settings.axis(class_axis)
        super().__init__(
            k=self._k, labels=self._labels, ignore=self._ignore, class_axis=self._class_axis
        )

    def start(self) -> Mapping[str, Part]:
        # A total for the rows that each k is the first to get right, and one for the rest.
        return {"places": Totals(len(self._k) + 1), "columns": Marks()}

    @names_real_cause()
    def check(self, batch: Batch) -> Rows:
        given, selection = batch.scores(self._labels), batch.select("y_true", self._ignore)
        scores = ClassScores(batch, "y_score", given, selection, batch.memory, self._class_axis)
        return selection.keep(places=scores.places(scores.truth()), columns=scores.marks)

    def count(self, rows: Rows, state: Mapping[str, Any]) -> None:
        cells = self._first_right(rows["places"], most_columns(rows["columns"]))
        state["places"].add(rows, cells=cells)
        state["columns"].add(rows, *rows["columns"])

    def _first_right(self, places: Array, classes: int) -> Array:
        """For each row, the index of the first k that is above its place. Bytes count fastest."""
        if len(self._k) <= _MOST_COMPARED:
            passed = (places >= min(k, classes) for k in self._k)
            first: Array = reduce(add, (mask.view(ops(mask).uint8) for mask in passed))
            return first
        first_k = np.searchsorted(self._k, np.arange(classes), "right")
        return lookup(first_k.astype(np.min_scalar_type(len(self._k))), places)

    def result(self, state: State, zero_division: float) -> TopKResult:
        return TopKResult(
            state.n, self._k, state["places"].tally().with_fractional(state.fractional)
        )

    def column(self, state: State, metric: str, zero_division: float) -> Array | None:
        return top_k_column(metric, self._k, state["places"].floats().reshape(len(state.rows), -1))

    def memory(self) -> Classes:
        return Classes(self._labels)

    def admit(self, state: State, memory: Classes) -> None:
        memory.admit_state(state["columns"], state.rows)
        state["places"].require_weight_in(state.rows)

    def screen(self, memory: Classes) -> Screen:
        truth, columns = memory.screen_limits(self._ignore, self._class_axis)
        return Screen(truth, columns=columns)
