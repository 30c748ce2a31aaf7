"""Ids as 128-bit keys, which are the same for one id in any format."""

import secrets
from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from streammetrics.inputs.arrays import Array
from streammetrics.replay.query.statement import Arrays, Finish, Statement, trimmed
from streammetrics.replay.reading import sql

PROBLEMS = (
    "the id is missing",
    "the id has been through a floating-point number, and may have lost digits",
)
# Between the texts of a chunk's ids.
_SEPARATOR, SEPARATOR_SQL = "\0\n", "chr(0) || chr(10)"

# An odd multiplier spreads whole numbers evenly, and its inverse gives them back.
_SPREAD = 0x9E3779B97F4A7C15
_UNSPREAD = pow(_SPREAD, -1, 1 << 64)
# With a prefix that nobody knows, nobody can make two ids with one MD5 digest.
_SALT = secrets.token_urlsafe(6)
_WHOLE = r"(-?(?:0|[1-9]\d*))\.0*"
_ROUNDED = r"-?\d(\.\d+)?[eE]\+\d+"
_EXACT_BELOW = {"FLOAT": 1 << 24, "DOUBLE": 1 << 53}
_INT64_TYPES = ("TINYINT", "SMALLINT", "INTEGER", "BIGINT", "UTINYINT", "USMALLINT", "UINTEGER")


class Ids(NamedTuple):
    """A whole number of 64 bits is its own key, with a `low` of 0. Other ids have a digest."""

    high: Array
    low: Array
    problems: Array  # 0, or the place from 1 of one of PROBLEMS
    texts: str = ""  # only if some id has a digest


def of_numbers(numbers: Array) -> Ids:
    high = numbers.view(np.uint64) * np.uint64(_SPREAD)
    return Ids(high, np.zeros(len(high), np.uint64), np.zeros(len(high), np.int8))


def spelled(high: int, low: int, texts: str, row: int) -> str:
    """An id as text, for a message."""
    if low:
        return texts.split(_SEPARATOR)[row]
    return str(np.uint64(high * _UNSPREAD % (1 << 64)).astype(np.int64))


def select(statement: Statement, places: Sequence[int]) -> tuple[Finish[Ids], str]:
    """The ids in some columns, and the name of their text.

    `7`, `"7"` and `7.0` are one id. `007` is another, as it is a code and not a number.
    """
    cells = [(statement.cells[place], statement.scan.types[place]) for place in places]
    if len(cells) == 1 and cells[0][1] in _INT64_TYPES:
        typed = statement.output(f"{cells[0][0]}::BIGINT")
        return lambda arrays: _of_column(arrays[typed]), "''"
    texts = [statement.define(_tidy(value, type_)) for value, type_ in cells]
    rounded = [_is_rounded(text, *cell) for text, cell in zip(texts, cells, strict=True)]
    text, number = texts[0], "NULL::BIGINT"
    if len(texts) == 1:
        # A cast that fails is slow, so it is tried only on text that starts as a number does.
        cast = (
            f"CASE WHEN {text} < ':' AND strlen({text}) <= 20 THEN TRY_CAST({text} AS BIGINT) END"
        )
        cast = statement.define(cast)
        number = statement.define(f"CASE WHEN {cast}::VARCHAR = {text} THEN {cast} END")
    else:
        text = statement.define(
            " || ',' || ".join(f"replace({x}, ',', '\\,')" for x in _escaped(texts))
        )
    digest = statement.define(
        f"CASE WHEN {number} IS NULL THEN md5_number('{_SALT}' || {text}) END"
    )
    halves = statement.output(f"({digest} >> 64)::UBIGINT")
    lows = statement.output(f"({digest} & {(1 << 64) - 1}::UHUGEINT)::UBIGINT")
    numbers = statement.output(number)
    unusable = f"WHEN {text} IS NULL THEN 1 WHEN {' OR '.join(rounded)} THEN 2"
    problems = statement.output(f"CASE {unusable} ELSE 0 END::TINYINT")

    def finish(arrays: Arrays) -> Ids:
        ids = of_numbers(np.ma.filled(arrays[numbers], 0))
        if (digests := ~np.ma.getmaskarray(arrays[halves])).any():
            np.copyto(ids.high, np.ma.getdata(arrays[halves]), where=digests)
            np.bitwise_or(np.ma.getdata(arrays[lows]), np.uint64(1), out=ids.low, where=digests)
        return ids._replace(problems=np.asarray(arrays[problems]))

    return finish, text


def _of_column(numbers: Array) -> Ids:
    ids = of_numbers(np.ma.filled(numbers, 0))
    return ids._replace(problems=np.ma.getmaskarray(numbers).view(np.int8))


def _escaped(texts: Sequence[str]) -> list[str]:
    return [f"replace({text}, '\\', '\\\\')" for text in texts]


def _tidy(value: str, type_: str) -> str:
    """An id's text, trimmed, and without the `.0` that a whole number gets as a float."""
    if type_ in _EXACT_BELOW:
        value = f"nullif({value}, 'nan')"
    text = f"{value}::VARCHAR"
    whole = f"regexp_replace(trim({text}), {sql.literal(f'^{_WHOLE}$')}, '\\1')"
    return f"CASE WHEN contains({text}, '.') THEN {whole} ELSE {trimmed(text)} END"


def _is_rounded(text: str, value: str, type_: str) -> str:
    if type_ in _EXACT_BELOW:
        return f"abs({value}) >= {_EXACT_BELOW[type_]}"
    matches = f"regexp_full_match({text}, {sql.literal(_ROUNDED)})"
    return f"CASE WHEN contains({text}, '+') THEN {matches} END"
