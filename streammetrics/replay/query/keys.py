"""The key of each row's group: its cell, or the band that its number is in."""

import math
from collections.abc import Sequence
from decimal import Decimal
from functools import lru_cache
from itertools import pairwise

import numpy as np

from streammetrics.inputs.labels.columns import Coded, Label
from streammetrics.replay.query.labels import LabelReader
from streammetrics.replay.query.parsed import Columns, faulty
from streammetrics.replay.query.statement import Arrays, Finish, NeedsCareError, Statement, as_text
from streammetrics.replay.spelling import NO_GROUP, group_named, is_missing

NO_BAND = "expected a number, as the column has bands"
FRACTIONAL_TYPES = ("FLOAT", "DOUBLE", "DECIMAL")


class GroupReader:
    def __init__(self, name: str, place: int, sample: Sequence[str]) -> None:
        self._name, self._place = name, place
        self._cells = LabelReader(place, sample, spell_booleans=True)

    def select(self, statement: Statement) -> Finish[Columns]:
        cells = self._cells.select(statement)
        is_fractional = statement.scan.types[self._place].startswith(FRACTIONAL_TYPES)
        key = key_of_number if is_fractional else _key_of_text

        def finish(arrays: Arrays) -> Columns:
            column = cells(arrays)
            keys = list(map(key, column.values))
            return {("key", self._name): Coded(column.codes, keys, mixed=True)}

        return finish


class BandReader:
    """A band holds its lower edge. Bands are named as `pd.cut` names them, and so sort by edge."""

    def __init__(self, name: str, place: int, edges: Sequence[float], column: int) -> None:
        self._name, self._place, self._edges, self._column = name, place, edges, column
        ends = ["-inf", *(repr(edge).removesuffix(".0") for edge in edges), "inf"]
        self._keys = [NO_GROUP, *(f"[{low}, {high})" for low, high in pairwise(ends))]
        self._has_words = True  # whether cells such as NA have come lately

    def select(self, statement: Statement) -> Finish[Columns]:
        value, type_ = statement.cells[self._place], statement.scan.types[self._place]
        number = statement.define(statement.scan.number(value, type_))
        # The edges take the cells' precision, so that a 32-bit 0.7 is not under the edge 0.7.
        edges = np.array(self._edges, np.float32 if type_ == "FLOAT" else np.float64)
        numbers = statement.output(number)
        others = statement.output(f"{number} IS NULL AND {value} IS NOT NULL")
        texts = None
        if statement.careful or self._has_words:
            texts = statement.output(f"CASE WHEN {others} THEN {as_text(value, type_)} END")

        def finish(arrays: Arrays) -> Columns:
            cells = np.ma.filled(arrays[numbers], math.nan)
            codes = (edges.searchsorted(cells, side="right") + 1).astype(np.int32)
            codes[np.isnan(cells)] = 0
            bad = np.array(arrays[others])
            self._has_words = has_words = bool(bad.any())
            if has_words:
                if texts is None:
                    raise NeedsCareError
                bad[bad] = [not is_missing(text.strip()) for text in np.asarray(arrays[texts])[bad]]
            return {
                ("key", self._name): Coded(codes, self._keys, mixed=True),
                ("fault", f"by {self._name}"): faulty(bad, [NO_BAND], "by", self._column),
            }

        return finish


_key_of_text = lru_cache(1 << 18)(group_named)


@lru_cache(1 << 18)
def key_of_number(text: str) -> Label:
    """A typed number has no spelling of its own to keep: 1, 1.0 and 1.00 are one group."""
    number = Decimal(text or "nan")
    if not number.is_finite():
        return NO_GROUP if number.is_nan() else text
    if number == int(number):
        return int(number)
    return text if "e" in text else text.rstrip("0")
