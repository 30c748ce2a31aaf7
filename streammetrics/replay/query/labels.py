"""Label and group cells as codes into their spellings."""

from collections import Counter
from collections.abc import Sequence
from typing import Any

import numpy as np

from streammetrics.inputs.labels.columns import Coded, factorize
from streammetrics.replay.query.statement import (
    Arrays,
    Finish,
    NeedsCareError,
    Statement,
    as_text,
    filled,
)
from streammetrics.replay.reading import sql

# Each statement spells these out, so more of them would cost more than they save.
_MOST_KNOWN = 4096
_LONGEST_KNOWN = 200
# Up to here, comparing with each spelling is quicker than looking it up.
_MOST_COMPARED = 8


class LabelReader:
    """Labels leave DuckDB as codes once their spelling is known, and not as Python strings.

    Code 0 is the empty cell. Threads share a reader without a lock: any list of known spellings
    will do, as each statement keeps the one that it was made with.
    """

    def __init__(self, place: int, sample: Sequence[str], *, spell_booleans: bool = False) -> None:
        self._place = place
        self._spell_booleans = spell_booleans
        counts = Counter(sample)
        self._known = _worth_knowing(list(counts))
        # Whether new spellings are likely, as some have come lately or only once.
        self._learning = not counts or 1 in counts.values()

    def select(self, statement: Statement) -> Finish[Coded]:
        value, type_ = statement.cells[self._place], statement.scan.types[self._place]
        if sql.is_number(type_) or (type_ == "BOOLEAN" and not self._spell_booleans):
            numbers = statement.output(value)
            return lambda arrays: _spelled_numbers(arrays[numbers])
        known, text = self._known, as_text(value, type_)
        coded, unknown = statement.output(_code(text, known)), None
        if self._learning or statement.careful:
            unknown = statement.output(f"CASE WHEN {coded} < 0 THEN {text} END")

        def finish(arrays: Arrays) -> Coded:
            column = Coded(np.asarray(arrays[coded]), ["", *known])
            self._learning = has_unknown = bool(column.codes.min(initial=0) < 0)
            if not has_unknown:
                return column
            if unknown is None:
                raise NeedsCareError
            return self._learn(column, arrays[unknown])

        return finish

    def _learn(self, column: Coded, texts: Any) -> Coded:
        rows = np.flatnonzero(column.codes < 0)
        new = factorize(np.asarray(texts)[rows])
        codes = column.codes.astype(np.int32)
        codes[rows] = new.codes + len(column.values)
        self._known = list(dict.fromkeys(self._known + _worth_knowing(new.values)))[:_MOST_KNOWN]
        return Coded(codes, column.values + new.values)


def _worth_knowing(spellings: list[str]) -> list[str]:
    return [x for x in spellings[:_MOST_KNOWN] if len(x) < _LONGEST_KNOWN and "\0" not in x]


def side_by_side(columns: Sequence[Coded]) -> Coded:
    """Several columns as one of shape (rows, columns), over all their spellings."""
    values = list(dict.fromkeys(value for column in columns for value in column.values))
    code_of = {value: code for code, value in enumerate(values)}
    type_ = np.min_scalar_type(-len(values))
    recoded = [np.array([code_of[x] for x in c.values], type_).take(c.codes) for c in columns]
    return Coded(np.column_stack(recoded), values)


def _code(text: str, spellings: Sequence[str]) -> str:
    """0 for NULL, the place from 1 of a known spelling, or else -1."""
    literals = list(map(sql.literal, spellings))
    if len(literals) > _MOST_COMPARED:
        # Not TRY_CAST: for each cell that fails, it builds a message that lists every spelling.
        known = ", ".join(literals)
        place = f"enum_code({text}::ENUM({known}))::SMALLINT + 1"
        cases, type_ = f"WHEN {text} IN ({known}) THEN {place}", "SMALLINT"
    else:
        each = (f"WHEN {text} = {x} THEN {code}::TINYINT" for code, x in enumerate(literals, 1))
        cases, type_ = " ".join(each), "TINYINT"
    return f"CASE {cases} WHEN {text} IS NULL THEN 0::{type_} ELSE -1::{type_} END"


def _spelled_numbers(column: Any) -> Coded:
    """A typed column as codes, with the spellings that its values would have in text."""
    numbers = filled(column, 0)
    numbers = numbers.view(np.int8) if numbers.dtype.kind == "b" else numbers
    low, high = numbers.min(initial=0).item(), numbers.max(initial=0).item()
    if numbers.dtype.kind in "iu" and high - low < _MOST_KNOWN:
        codes, values = numbers.astype(np.int16) + (1 - low), list(range(low, high + 1))
    else:
        found = factorize(numbers)
        # In their own type, so that a 32-bit 0.1 is spelled 0.1.
        codes, values = found.codes + 1, list(np.array(found.values, numbers.dtype))
    if hasattr(column, "mask"):
        codes[column.mask] = 0
    return Coded(codes, ["", *map(str, values)])
