"""Many variants of one result, from which a metric is read as a column where that is possible."""

from collections.abc import Callable, Iterable, Sequence
from typing import NamedTuple

import numpy as np

from streammetrics.inputs.arrays import Array
from streammetrics.inputs.labels.columns import Label
from streammetrics.results.base import Reader, Result
from streammetrics.results.metrics.names import split_label_key


def named_label(name: str, metric: str, labels: Sequence[Label]) -> int | None:
    """The index of the class whose metric a key or a path names, if it does."""
    if found := split_label_key(name, [metric], labels):
        return found[1]
    paths = [f"classes.{label}.{metric}" for label in labels] if name.startswith("classes.") else []
    return paths.index(name) if name in paths else None


class Samples(NamedTuple):
    """Variants of one result, such as its resamples or its jackknife replicates."""

    size: int
    column: Callable[[str], Array | None]  # a metric of them all, or None if there is no fast way
    result_at: Callable[[int], Result]


class Question(NamedTuple):
    """A metric of a result that is no container. A function has no `name`."""

    reader: Reader
    name: str | None

    def of(self, result: Result) -> float:
        try:
            return self.reader.read(result).value
        except ZeroDivisionError:  # a function of counts, in a variant that lacks some
            return np.nan

    def of_all(self, blocks: Iterable[Samples]) -> Array:
        columns = []
        for samples in blocks:
            column = None if self.name is None else samples.column(self.name)
            if column is None:
                column = np.array([self.of(samples.result_at(i)) for i in range(samples.size)])
            columns.append(np.asarray(column, np.float64))
        return np.concatenate(columns)
