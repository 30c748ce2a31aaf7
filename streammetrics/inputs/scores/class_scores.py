"""A batch that has a score for every class: as a checked table, or reduced to a few columns."""

from collections.abc import Callable, Hashable, Iterator
from dataclasses import dataclass
from functools import partial
from math import prod
from typing import Any, TypeAlias

import numpy as np

from streammetrics.inputs.arrays import Array, chunks, is_jax_array, is_tensor, smallest, to_array
from streammetrics.inputs.arrays.alignment import column_marks
from streammetrics.inputs.arrays.ops import DEVICE_CHUNK, ops, to_host
from streammetrics.inputs.batch import Batch
from streammetrics.inputs.labels.classes import Classes
from streammetrics.inputs.scores import ranking
from streammetrics.inputs.scores.checks import checked_scores, classes_last, row_refusal
from streammetrics.inputs.selection import Selection, first_true

# From a piece of a table on a device and its true columns: each row's `faults`, then any columns.
Reduction: TypeAlias = Callable[[Any, Any], tuple[Any, ...]]


@dataclass(slots=True)
class Reduced:
    """Stands in for class scores that were too large to wait on their device.

    It has the columns of each reduction, and the one row that would be refused first.
    """

    shape: tuple[int, ...]
    results: dict[Hashable, tuple[Any, ...]]

    @property
    def ndim(self) -> int:
        return len(self.shape)

    @property
    def nbytes(self) -> int:
        return sum(column.nbytes for result in self.results.values() for column in result)


def as_class_scores(values: Any, name: str) -> Any:
    """An array, left on its accelerator if it is on one."""
    return values if stays_on_device(values) else to_array(values, name)


def stays_on_device(values: Any) -> bool:
    if type(values) is np.ndarray:
        return False
    return type(values) is Reduced or is_tensor(values) or on_jax_device(values)


def on_jax_device(values: Any) -> bool:
    return is_jax_array(values) and any(device.platform != "cpu" for device in values.devices())


class ClassScores:
    """`count` classes. `truth` is each kept row's true column, and `marks` describe the columns."""

    def __init__(
        self, batch: Batch, name: str, given: Any, rows: Selection, classes: Classes, axis: int
    ) -> None:
        self._batch, self._name, self._rows, self._classes = batch, name, rows, classes
        self._given = as_class_scores(given, name)
        self._axis = axis
        self._scores, self.count, has_rows_first = classes_last(self._given, name, rows, axis)
        plain = type(batch.columns[name]) is np.ndarray
        self.marks = (self.count, *(() if plain else column_marks(classes.declared, batch[name])))
        if batch.preview:
            batch.preview.has_rows_first &= has_rows_first
        if rows.count or (batch.preview and self.count):
            classes.admit(self.marks)

    def truth(self) -> Array:
        if not self._rows.count:
            return np.empty(0)
        kept = self._rows.take(self._batch.labels("y_true"))
        return self._classes.encode(kept, self.count, self._rows)

    def table(self, *, probability: bool) -> Array:
        """The kept rows' checked scores, as (rows, classes)."""
        if self._batch.preview:
            self._batch.preview.needs_scores = True
        if not self._rows.count:
            return np.empty(0)
        scores = self._scores if self._batch.device else to_array(self._scores, self._name)
        table = self._rows.take_table(scores)
        return checked_scores(table, self._name, self._rows, probability=probability)

    def winners(self) -> Array:
        """The column with the highest score in each kept row."""
        if self._batch.device:
            return self.reduced("winners", ranking.winners_on_device, whole=True)[0]
        if not self._rows.count:
            return np.empty(0)
        return self._without_nan(self._rows.take(ranking.winners(self._scores)))

    def places(self, truth: Array, limit: int) -> Array:
        """How many classes come before the true one. Past `limit` it may give any such number."""
        if self._batch.device:
            return self.reduced("places", ranking.places_on_device)[0]
        if not self._rows.count:
            return np.empty(0)
        return self._without_nan(ranking.places(self._rows.take_table(self._scores), truth, limit))

    def _without_nan(self, found: Array) -> Array:
        if smallest(found) >= 0:
            return found
        rows, (row,) = self._rows, first_true(found < 0)
        index = np.unravel_index(
            row if rows.kept is None else rows.kept[row], self._scores.shape[:-1]
        )
        scores = to_array(self._scores[tuple(map(int, index))], self._name)
        raise row_refusal(self._name, rows.position(row), scores)

    def reduced(
        self, key: Hashable, reduction: Reduction, *, whole: bool = False
    ) -> tuple[Array, ...]:
        """A reduction's columns for the kept rows of a batch on a device.

        With `whole`, it is given all the scores at once, in any shape, and not the truth.
        """
        rows, preview = self._rows, self._batch.preview
        # The kept rows and the true columns depend on settings, so these tell members apart.
        key = key, self._axis, self._classes.declared, rows.ignore
        if preview and preview.reduces:
            later = partial(self._reduce_all, reduction, whole)
            preview.reductions.setdefault(id(self._given), {})[key] = later
        if not rows.count:
            return (np.empty(0),) * 4
        if type(self._given) is Reduced:
            suspect, *results = self._given.results[key]
        else:
            suspect, *results = self._reduce_all(reduction, whole)
        found, *columns = map(rows.take, results)
        if found.any():
            raise row_refusal(self._name, rows.position(int(found.argmax())), to_host(suspect))
        return tuple(columns)

    def _reduce_all(self, reduction: Reduction, whole: bool) -> tuple[Any, ...]:
        """The worst kept row, and the columns for all rows. It reads no value."""
        scores, xp = self._scores, ops(self._scores)
        if whole:
            results = [column.reshape(-1) for column in reduction(scores, None)]
        else:
            labels = self._batch.labels("y_true")
            truth, start, pieces = self._classes.guess(labels, self.count).reshape(-1), 0, []
            for table in _tables(scores):
                pieces.append(reduction(table, truth[start : start + len(table)]))
                start += len(table)
            results = [xp.concatenate(columns) for columns in zip(*pieces, strict=True)]
        mask = self._rows.mask
        worst = (results[0] if mask is None else results[0] * mask).argmax().reshape(1)
        index: list[Any] = []
        for length in reversed(scores.shape[:-1]):
            index.insert(0, worst % length)
            worst = worst // length
        return scores[tuple(index)].reshape(-1).clone(), *results


def _tables(scores: Any) -> Iterator[Any]:
    """Scores whose class axis is last, as (rows, classes), with no large copy."""
    per_sample = prod(scores.shape[1:])
    if scores.ndim == 1 or scores.is_contiguous():  # a view, which each reduction cuts for itself
        yield scores.reshape(-1, scores.shape[-1])
    elif per_sample > DEVICE_CHUNK and scores.ndim > 2:
        for sample in scores:
            yield from _tables(sample)
    else:
        for part in chunks(len(scores), DEVICE_CHUNK // per_sample):
            yield scores[part].reshape(-1, scores.shape[-1])
