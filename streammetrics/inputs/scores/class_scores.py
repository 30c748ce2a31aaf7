"""A batch that has a score for every class: as a checked table, or reduced to a few columns."""

from collections.abc import Callable, Hashable, Iterator, Sequence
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
from streammetrics.inputs.rows import joined
from streammetrics.inputs.scores import ranking
from streammetrics.inputs.scores.checks import checked_scores, classes_last, row_refusal
from streammetrics.inputs.selection import Selection, first_true, not_ignored

# From a piece of a table on a device and its true columns: each row's `faults`, then any columns.
Reduction: TypeAlias = Callable[[Any, Any], tuple[Any, ...]]
# The kept row that would be refused first, if that is needed to word the error; then those columns.
Results: TypeAlias = tuple[Any, ...]


@dataclass(slots=True)
class Reduced:
    """Stands in for class scores that were too large to wait on their device."""

    shape: tuple[int, ...]
    results: dict[Hashable, Results]

    @property
    def ndim(self) -> int:
        return len(self.shape)

    @property
    def nbytes(self) -> int:
        return sum(x.nbytes for result in self.results.values() for x in result if x is not None)

    @staticmethod
    def join(parts: Sequence["Reduced"]) -> "Reduced":
        """An error is worded only for a single batch, so any suspect row will do."""
        first, results = parts[0], {}
        for key, (suspect, *_) in first.results.items():
            columns = zip(*(part.results[key][1:] for part in parts), strict=True)
            results[key] = suspect, *map(joined, columns)
        return Reduced((sum(part.shape[0] for part in parts), *first.shape[1:]), results)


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
    """One batch's scores for `count` classes, whose `marks` later batches must repeat."""

    def __init__(
        self, batch: Batch, name: str, given: Any, selection: Selection, classes: Classes, axis: int
    ) -> None:
        self._batch, self._name, self._selection, self._classes = batch, name, selection, classes
        self._given = as_class_scores(given, name)
        self._axis = axis
        self._scores, self.count, has_rows_first = classes_last(self._given, name, selection, axis)
        plain = type(batch.columns[name]) is np.ndarray
        self.marks = (self.count, *(() if plain else column_marks(classes.declared, batch[name])))
        if batch.preview:
            batch.preview.has_rows_first &= has_rows_first
        if selection.count or (batch.preview and self.count):
            classes.admit(self.marks)

    def truth(self) -> Array:
        """The column of each kept row's true class."""
        if not self._selection.count:
            return np.empty(0)
        kept = self._selection.take(self._batch.labels("y_true"))
        return self._classes.encode(kept, self.count, self._selection)

    def table(self, *, probability: bool) -> Array:
        """The kept rows' checked scores, as (rows, classes)."""
        if self._batch.preview:
            self._batch.preview.needs_scores = True
        if not self._selection.count:
            return np.empty(0)
        scores = self._scores if self._batch.device else to_array(self._scores, self._name)
        table = self._selection.take_table(scores)
        return checked_scores(table, self._name, self._selection, probability=probability)

    def winners(self) -> Array:
        """The column with the highest score in each kept row."""
        if self._batch.device:
            return self._kept_results("winners", self._all_winners)[0]
        if not self._selection.count:
            return np.empty(0)
        return self._without_nan(self._selection.take(ranking.winners(self._scores)))

    def places(self, truth: Array) -> Array:
        """How many classes come before the true one."""
        if self._batch.device:
            return self.reduced("places", ranking.places_on_device)[0]
        if not self._selection.count:
            return np.empty(0)
        return self._without_nan(ranking.places(self._selection.take_table(self._scores), truth))

    def _without_nan(self, found: Array) -> Array:
        if smallest(found) >= 0:
            return found
        selection, (row,) = self._selection, first_true(found < 0)
        index = np.unravel_index(
            row if selection.kept is None else selection.kept[row], self._scores.shape[:-1]
        )
        scores = to_array(self._scores[tuple(map(int, index))], self._name)
        raise row_refusal(self._name, selection.position(row), scores)

    def reduced(self, name: Hashable, reduction: Reduction) -> tuple[Array, ...]:
        """A reduction's columns for the kept rows of a batch on a device."""
        return self._kept_results(name, partial(self._reduce_all, reduction))

    def _kept_results(self, name: Hashable, reduce: Callable[[], Results]) -> tuple[Array, ...]:
        selection, preview = self._selection, self._batch.preview
        # The kept rows and the true columns depend on settings, so these tell members apart.
        key = name, self._axis, self._classes.declared, selection.ignore
        if preview and preview.reduces:
            preview.reductions.setdefault(id(self._given), {})[key] = reduce
        if not selection.count:
            return (np.empty(0),) * 4
        suspect, *results = self._given.results[key] if type(self._given) is Reduced else reduce()
        found, *columns = map(selection.take, results)
        if not found.any():
            return tuple(columns)
        row = int(found.view(ops(found).int8).argmax())
        if suspect is None:  # the winner is the first NaN
            suspect = np.where(np.arange(self.count) == int(columns[0][row]), np.nan, 0)
        raise row_refusal(self._name, selection.position(row), to_host(suspect))

    def _all_winners(self) -> Results:
        if not self._scores.is_floating_point():
            return self._reduce_all(lambda table, _: ranking.winners_on_device(table))
        return None, *(column.reshape(-1) for column in ranking.winners_on_device(self._scores))

    def _reduce_all(self, reduction: Reduction) -> Results:
        """The reduction of every row, dropped or not. It never waits for the device."""
        scores, labels = self._scores, self._batch.labels("y_true")
        truth, start, pieces = self._classes.guess(labels, self.count).reshape(-1), 0, []
        for table in _tables(scores):
            pieces.append(reduction(table, truth[start : start + len(table)]))
            start += len(table)
        results = [joined(each) if each[1:] else each[0] for each in zip(*pieces, strict=True)]
        faults = results[0].view(ops(scores).int8)
        if self._selection.ignore:
            faults = faults * not_ignored(labels, self._selection.ignore)
        if "sample_weight" in self._batch:
            faults = faults * (self._batch["sample_weight"].ravel() != 0)
        worst, index = faults.argmax().reshape(1), list[Any]()
        for length in reversed(scores.shape[1:-1]):
            index.insert(0, worst % length)
            worst = worst // length
        return scores[worst, *index][0] if scores.ndim > 1 else scores.clone(), *results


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
