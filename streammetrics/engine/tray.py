"""Where small batches that have passed a screen wait, unchecked and end to end."""

from collections.abc import Sequence
from math import prod
from typing import Any

import numpy as np

from streammetrics.engine.screen import ColumnTest, Screen, tests_for


class Tray:
    """Room for screened batches of one form. Its owner knows how many of its rows are filled."""

    __slots__ = ("_arrays", "_columns", "_known_form", "_length", "_tests", "nbytes", "screen")

    def __init__(
        self,
        screen: Screen,
        columns: tuple[ColumnTest, ...],
        types: Sequence[np.dtype],
        rows: int,
        wanted: int,
        room: float,
    ) -> None:
        """It has the `wanted` rows if they fit in `room` bytes, and never fewer than `rows`."""
        forms = [(column.row, dtype) for column, dtype in zip(columns, types, strict=True)]
        row_bytes = sum(prod(row) * dtype.itemsize for row, dtype in forms)
        self._length = min(wanted, int(room) // row_bytes + rows)
        self.screen, self._columns, self.nbytes = screen, columns, self._length * row_bytes
        self._arrays = tuple([np.empty((self._length, *row), dtype) for row, dtype in forms])
        self._tests = tuple([x.passes for x in columns])
        self._known_form: Any = None  # the types and shapes of the last batch that suited it

    def put(self, batch: tuple[Any, ...], start: int) -> int:
        """Copy a batch in, and give the rows that are then filled; or 0 unless it passes and fits.

        Every small update comes through here, so it has no loop.
        """
        truth, values, tests, arrays = batch[0], batch[1], self._tests, self._arrays
        if type(truth) is not np.ndarray or type(values) is not np.ndarray:
            return 0
        form = truth.dtype, truth.shape, values.dtype, values.shape, len(batch)
        if form != self._known_form or len(batch) > 2:
            if tests_for(self.screen, batch) is not self._columns:
                return 0
            self._known_form = form
        stop = start + len(truth)
        if stop > self._length or not tests[0](truth) or not tests[1](values):
            return 0
        if len(batch) > 2:
            if not tests[2](batch[2]):
                return 0
            arrays[2][start:stop] = batch[2]
        arrays[0][start:stop] = truth
        arrays[1][start:stop] = values
        return stop

    def columns(self, start: int, stop: int) -> dict[str, Any]:
        """Some of the filled rows, as the columns of a batch."""
        arrays = self._arrays
        values = arrays[1][start:stop]
        columns = {"y_true": arrays[0][start:stop], "y_pred": values, "y_score": values}
        if len(arrays) > 2:
            columns["sample_weight"] = arrays[2][start:stop]
        return columns
