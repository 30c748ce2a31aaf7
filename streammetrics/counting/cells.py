"""A square table of totals whose memory follows the cells that occur."""

from dataclasses import dataclass

import numpy as np

from streammetrics.counting.tally import Tally
from streammetrics.inputs.arrays import Array


@dataclass(slots=True)
class Cells:
    """The occupied cells, never changed. `keys` is row * side + column, ascending."""

    side: int
    keys: Array
    tally: Tally

    def coordinates(self) -> tuple[Array, Array]:
        rows = self.keys // max(self.side, 1)
        return rows, self.keys - rows * self.side

    def spread(self, places: Array, side: int) -> "Cells":
        """The same cells in a larger table, where index i is at `places[i]`, which rise."""
        rows, columns = self.coordinates()
        places = places.astype(np.int64)
        return Cells(side, places.take(rows) * side + places.take(columns), self.tally)
