"""The unit of each row, as the number that the library's Jackknife gives its id."""

from collections.abc import Sequence

import numpy as np

from streammetrics.inputs.arrays import Array, chunks
from streammetrics.inputs.batch import Batch
from streammetrics.inputs.labels.units import Units
from streammetrics.replay.query.ids import ID_PROBLEMS, IdReader, Texts
from streammetrics.replay.query.parsed import Columns, faulty
from streammetrics.replay.query.statement import Arrays, Finish, Statement

_PROBLEMS = [problem.replace("the id", "the unit") for problem in ID_PROBLEMS]
_IDS_AT_A_TIME = 1 << 13


class UnitReader:
    """Units are spelled as ids are. With `id_places`, each row's own id comes too, to match by."""

    def __init__(self, places: Sequence[int], id_places: Sequence[int] = ()) -> None:
        self._units = IdReader(places)
        self._gives_ids = bool(id_places)
        self._ids = IdReader(id_places) if id_places and id_places != places else None

    def select(self, statement: Statement) -> Finish[Columns]:
        read_units = self._units.select(statement)
        read_ids = self._ids.select(statement) if self._ids else None

        def finish(arrays: Arrays) -> Columns:
            units = read_units(arrays)
            columns: Columns = {
                ("id", "unit"): _numbers(units.written),
                ("fault", "unit"): faulty(units.problems, _PROBLEMS, "unit"),
            }
            if self._gives_ids:
                columns["id", "row"] = (read_ids(arrays) if read_ids else units).high.view(np.int64)
            return columns

        return finish


def _numbers(written: Texts | Array) -> Array:
    if not isinstance(written, Texts):
        return written.astype(np.int64, copy=False)
    points, lengths = _code_points(written)
    edges = np.r_[0, lengths.cumsum()]
    numbers = np.empty(len(lengths), np.int64)
    for part in chunks(len(lengths), _IDS_AT_A_TIME):
        own, start = lengths[part], edges[part.start]
        longest = max(int(own.max()), 1)
        padded = np.zeros((len(own), longest), np.uint32)
        padded[np.arange(longest) < own[:, None]] = points[start : start + own.sum()]
        numbers[part] = Units.of(Batch({"unit": padded.view(f"U{longest}")[:, 0]})).numbers
    return numbers


def _code_points(texts: Texts) -> tuple[Array, Array]:
    """Those of all the ids, and how many each id has."""
    data, lengths = np.frombuffer(texts.data, np.uint8), texts.lengths.astype(np.intp)
    if texts.data.isascii():
        return data, lengths
    points_before = np.r_[0, (data & 0xC0 != 0x80).cumsum()]  # other bytes continue a character
    points = np.frombuffer(texts.data.decode().encode("utf-32-le"), "<u4")
    return points, np.diff(points_before[lengths.cumsum()], prepend=0)
