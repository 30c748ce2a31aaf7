"""The confusion matrix as it stands after each batch."""

from dataclasses import dataclass
from itertools import repeat
from typing import NamedTuple

import numpy as np

from streammetrics.counting.cells import Cells
from streammetrics.engine.running import Running
from streammetrics.inputs.arrays import Array, smallest
from streammetrics.inputs.labels.codebook import Codebook
from streammetrics.inputs.labels.columns import Label
from streammetrics.inputs.rows import Rows
from streammetrics.results.confusion import ConfusionResult


class _Codes(NamedTuple):
    """For each of a codebook's first `length` codes, its index in the matrix, or -1 if none."""

    codebook: Codebook
    length: int
    places: Array | None  # None if each code is its own place


@dataclass(slots=True)
class RunningMatrix(Running):
    """Takes more rows if they have no weights and no new label. Others need a fold."""

    n: int
    labels: tuple[Label, ...]
    cells: Cells
    ignore: tuple[Label, ...]
    codes: _Codes | None = None

    def plus(self, rows: Rows) -> "RunningMatrix | None":
        if rows.weights is not None:
            return None
        codes, truth, predicted = self._codes(rows["codebook"]), rows["truth"], rows["predicted"]
        if codes.places is not None:
            truth, predicted = codes.places.take(truth), codes.places.take(predicted)
            # Class scores can bring labels that no row has.
            if "columns" in rows or smallest(truth) < 0 or smallest(predicted) < 0:
                return None
        cells = self.cells.plus(truth, predicted)
        return RunningMatrix(self.n + rows.count, self.labels, cells, self.ignore, codes)

    def _codes(self, codebook: Codebook) -> _Codes:
        known, coded = self.codes, codebook.labels
        if known is not None and known.codebook is codebook and known.length == len(coded):
            return known
        if tuple(coded) == self.labels:
            return _Codes(codebook, len(coded), None)
        place = dict(zip(self.labels, range(len(self.labels)), strict=True))
        return _Codes(
            codebook,
            len(coded),
            np.fromiter(map(place.get, coded, repeat(-1)), np.intp, len(coded)),
        )

    def result(self, zero_division: float) -> ConfusionResult:
        return ConfusionResult(self.n, self.labels, self.cells, self.ignore, zero_division)
