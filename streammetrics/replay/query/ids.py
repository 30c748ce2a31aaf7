"""Ids as 128-bit keys, which are the same for one id in any format."""

import secrets
from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from streammetrics.inputs.arrays import Array, chunks
from streammetrics.inputs.arrays.hashing import scramble
from streammetrics.replay.query.statement import Arrays, Finish, NeedsCareError, Statement, trimmed
from streammetrics.replay.reading import sql

ID_PROBLEMS = (
    "the id is missing",
    "the id has been through a floating-point number, and may have lost digits",
)

_WHOLE = r"^(-?(?:0|[1-9]\d*))\.0*$"
_ROUNDED = r"-?\d(\.\d+)?[eE]\+\d+"
_EXACT_BELOW = {"FLOAT": 1 << 24, "DOUBLE": 1 << 53}
_LONGEST_NUMBER = 20
_LONGEST = 255  # bytes; a longer id is replaced by its start and its SHA-256
# Saved states keep samples of `high`, so its hash must never change. Nobody knows the second seed,
# so nobody can make two ids with one key. By chance, that happens to fewer than one in 10**20
# joins of a billion rows.
_SEEDS = np.array([[0x9E3779B97F4A7C15], [secrets.randbits(64)]], np.uint64)
_FIRST_BYTES = np.array([(1 << 8 * count) - 1 for count in range(9)], np.uint64)


class Texts(NamedTuple):
    """The ids of a chunk, one after another."""

    data: bytes
    lengths: Array


class Ids(NamedTuple):
    """A whole number of 64 bits is its own key, with a `low` of 0. Other ids have a hash."""

    high: Array
    low: Array
    problems: Array  # 0, or the place from 1 of one of ID_PROBLEMS
    written: Texts | Array


class IdReader:
    """`7`, `"7"` and `7.0` are one id. `007` is another, as it is a code and not a number.

    There are quick ways for a log whose ids are all numbers, or all text that needs no tidying.
    Text leaves DuckDB as one long string, which is many times quicker than a string for each id.
    """

    def __init__(self, places: Sequence[int]) -> None:
        self._places = places
        self._may_be_numbers = self._may_be_plain = len(places) == 1

    def select(self, statement: Statement) -> Finish[Ids]:
        cells = [(statement.cells[place], statement.scan.types[place]) for place in self._places]
        value, type_ = cells[0]
        if not statement.careful and type_ not in _EXACT_BELOW:
            if self._may_be_numbers:
                return self._select_numbers(statement, value, type_)
            if self._may_be_plain:
                return self._select_plain(statement, value)
        return _select_any(statement, cells)

    def _select_numbers(self, statement: Statement, value: str, type_: str) -> Finish[Ids]:
        is_typed = type_ in ("INTEGER", "BIGINT")
        numbers = statement.output(value if is_typed else _number(statement, f"{value}::VARCHAR"))

        def finish(arrays: Arrays) -> Ids:
            if np.ma.is_masked(arrays[numbers]):
                self._may_be_numbers = False
                raise NeedsCareError
            return of_numbers(np.asarray(arrays[numbers]))

        return finish

    def _select_plain(self, statement: Statement, value: str) -> Finish[Ids]:
        read = _select_texts(statement, statement.define(f"{value}::VARCHAR"))

        def finish(arrays: Arrays) -> Ids:
            if not _are_plain(texts := read(arrays)):
                self._may_be_plain = False
                raise NeedsCareError
            return _of_texts(texts)

        return finish


def of_numbers(numbers: Array) -> Ids:
    high = numbers.astype(np.int64).view(np.uint64)
    scramble(high.view(np.int64))
    return Ids(high, np.zeros(len(high), np.uint64), np.zeros(len(high), np.int8), numbers)


def spelled(written: Texts | Array, row: int) -> str:
    if not isinstance(written, Texts):
        return str(written[row])
    start = int(written.lengths[:row].sum())
    return written.data[start : start + int(written.lengths[row])].decode()


def _of_texts(texts: Texts) -> Ids:
    high, low = _keys(texts)
    return Ids(high, low | np.uint64(1), (texts.lengths == 0).view(np.int8), texts)


def _are_plain(texts: Texts) -> bool:
    """Whether no id needs tidying or shortening, and none may be a whole number."""
    data, lengths = texts
    if any(mark in data for mark in (b" ", b".", b"+")) or lengths.max(initial=0) == _LONGEST:
        return False
    short = (lengths > 0) & (lengths <= _LONGEST_NUMBER)
    if not short.any():
        return True
    starts = lengths.cumsum(dtype=np.intp) - lengths
    return bool(np.frombuffer(data, np.uint8).take(starts[short]).min() > ord("9"))


def _keys(texts: Texts) -> Array:
    """Two hashes of each id, eight bytes at a time."""
    lengths = texts.lengths.astype(np.intp)
    starts = lengths.cumsum() - lengths
    padded = texts.data + bytes(_LONGEST + 8)
    word_at = np.ndarray(len(padded) - 7, "<u8", padded, strides=(1,))
    keys = np.empty((2, len(lengths)), np.uint64)
    for part in chunks(len(lengths), 1 << 14):
        start, length = starts[part], lengths[part]
        hashes = _SEEDS * (2 * length + 1).view(np.uint64)
        shortest = length.min()
        for done in range(0, length.max(), 8):
            words = word_at[start + done]
            if done + 8 > shortest:
                words &= _FIRST_BYTES.take(length - done, mode="clip")
            mixed = hashes ^ words
            scramble(mixed.view(np.int64))
            hashes = mixed if done < shortest else np.where(length > done, mixed, hashes)
        keys[:, part] = hashes
    return keys


def _number(statement: Statement, text: str, is_likely: str = "true") -> str:
    """The whole number that is spelled exactly so, or NULL."""
    cast = statement.define(f"CASE WHEN {is_likely} THEN TRY_CAST({text} AS BIGINT) END")
    return f"CASE WHEN {cast}::VARCHAR = {text} THEN {cast} END"


def _select_texts(statement: Statement, text: str) -> Finish[Texts]:
    lengths = statement.output(f"least(coalesce(strlen({text}), 0), {_LONGEST})::UTINYINT")
    joined = statement.output_joined(text)
    return lambda arrays: Texts(arrays[joined].encode(), np.asarray(arrays[lengths]))


def _select_any(statement: Statement, cells: Sequence[tuple[str, str]]) -> Finish[Ids]:
    texts = [statement.define(_tidy(value, type_)) for value, type_ in cells]
    rounded = (_is_rounded(text, *cell) for text, cell in zip(texts, cells, strict=True))
    text = texts[0]
    if len(texts) > 1:  # as a row of CSV, so that no two ids run together
        quoted = (f"""'"' || replace({each}, '"', '""') || '"'""" for each in texts)
        text = statement.define(" || ',' || ".join(quoted))
    shortened = f"left({text}, 40) || '...' || sha256({text})"
    text = statement.define(
        f"CASE WHEN strlen({text}) < {_LONGEST} THEN {text} ELSE {shortened} END"
    )
    read = _select_texts(statement, text)
    # A cast that fails is slow, so it is tried only on text that starts as a number does.
    is_likely = f"{text} < ':' AND strlen({text}) <= {_LONGEST_NUMBER}"
    numbers = statement.output(_number(statement, text, is_likely))
    are_rounded = statement.output(" OR ".join(rounded))

    def finish(arrays: Arrays) -> Ids:
        ids, are_numbers = _of_texts(read(arrays)), ~np.ma.getmaskarray(arrays[numbers])
        ids.high[are_numbers] = of_numbers(np.asarray(arrays[numbers])[are_numbers]).high
        ids.low[are_numbers] = 0
        ids.problems[np.ma.filled(arrays[are_rounded], False)] = 2
        return ids

    return finish


def _tidy(value: str, type_: str) -> str:
    """An id's text, trimmed, and without the `.0` that a whole number gets as a float."""
    text = f"nullif({value}, 'nan')::VARCHAR" if type_ in _EXACT_BELOW else f"{value}::VARCHAR"
    whole = f"regexp_replace(trim({text}), {sql.literal(_WHOLE)}, '\\1')"
    return f"CASE WHEN contains({text}, '.') THEN {whole} ELSE {trimmed(text)} END"


def _is_rounded(text: str, value: str, type_: str) -> str:
    if type_ in _EXACT_BELOW:
        return f"({text} IS NOT NULL AND abs({value}) >= {_EXACT_BELOW[type_]})"
    matches = f"regexp_full_match({text}, {sql.literal(_ROUNDED)})"
    return f"CASE WHEN contains({text}, '+') THEN {matches} END"
