"""What the counts of any kind can do: stand in a table, and take a few more rows."""

from abc import ABC, abstractmethod
from collections.abc import Sequence

import numpy as np

from streammetrics.counting.tally import Tally
from streammetrics.inputs.arrays import Array, chunks
from streammetrics.inputs.labels.columns import Label
from streammetrics.parts import State
from streammetrics.results.uncertainty.samples import Question, Samples, named_label

_CELLS_AT_A_TIME = 1 << 20
_MOST_PROBED_CLASSES = 32


class Counts(ABC):
    """A result's counts as one flat line of cells, from which variants of it are made.

    To *probe* a cell is to add a few rows to it, and see how far the metric moves.
    """

    part: str  # its name in a state
    totals: Array  # of each cell, as floats
    classes: Array  # the true class of each cell's rows

    @abstractmethod
    def samples(self, table: Array) -> Samples:
        """A result for each line of a table of totals."""

    @abstractmethod
    def probed(self, question: Question) -> Array:
        """The cells in which a few more rows could move a metric the most."""

    @abstractmethod
    def class_totals(self, state: State) -> Array:
        """The weight of each true class, with a line for each slot of a state of this kind."""

    def reach(self, question: Question, weights: Array | float) -> tuple[float, float]:
        """How far the metric could fall, and rise, with that much more weight in one or two cells.

        A sample may simply have missed a few such rows, which resampling it cannot show.
        """
        cells = np.append(0, self.probed(question))
        amounts = weights[self.classes[cells]] if isinstance(weights, np.ndarray) else weights
        amounts = np.where(np.arange(len(cells)) > 0, amounts, 0)  # the first is for reference

        def block(part: slice) -> Samples:
            table = np.tile(self.totals, (len(cells[part]), 1))
            table[np.arange(len(table)), cells[part]] += amounts[part]
            return self.samples(table)

        values = question.of_all(map(block, chunks(len(cells), self.lines_at_a_time)))
        if not np.isfinite(values[0]):
            return 0.0, 0.0
        # When two classes both have few rows, half of the weight in each moves a metric further.
        rising = values.argsort()[: np.count_nonzero(~np.isnan(values))]
        halves = np.tile(self.totals, (2, 1))
        for line, furthest in zip(halves, (rising[:2], rising[-2:]), strict=True):
            np.add.at(line, cells[furthest], amounts[furthest] / 2)
        values = np.append(values, question.of_all([self.samples(halves)]))
        return float(values[0] - np.nanmin(values)), float(np.nanmax(values) - values[0])

    def value(self, question: Question) -> float:
        return float(question.of_all([self.samples(self.totals[None])])[0])

    def error(self, question: Question, value: float) -> float:
        """How far the metric of these counts is from its `value`, as bins were joined."""
        error = abs(self.value(question) - value)
        return error if np.isfinite(error) else 0.0

    @property
    def lines_at_a_time(self) -> int:
        return max(_CELLS_AT_A_TIME // len(self.totals), 1)


def tally_of(totals: Array) -> Tally:
    tally = Tally(len(totals))
    tally.add(np.arange(len(totals)), totals)
    return tally.carried()


def classes_to_probe(question: Question, labels: Sequence[Label], sizes: Array) -> Array:
    """The class that a metric names; or else the rarest that occur, which move an average most."""
    if (named := named_label(question.name or "", question.reader.quantity, labels)) is not None:
        return np.array([named])
    rising = sizes.argsort(kind="stable")
    return rising[sizes.take(rising) > 0][:_MOST_PROBED_CLASSES]
