"""Ids as 128-bit keys, which are the same for one id in any format."""

import secrets
from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from streammetrics.inputs.arrays import Array, chunks
from streammetrics.replay.query.statement import Arrays, Finish, NeedsCareError, Statement, trimmed
from streammetrics.replay.reading import sql

ID_PROBLEMS = (
    "the id is missing",
    "the id has been through a floating-point number, and may have lost digits",
)

_WHOLE = r"^(-?(?:0|[1-9]\d*))\.0*$"
_ROUNDED = r"-?\d(\.\d+)?[eE]\+\d+"
_EXACT_BELOW = {"FLOAT": 1 << 24, "DOUBLE": 1 << 53}
_LONGEST = 255  # bytes; a longer id is replaced by its start and its SHA-256
# Nobody knows these, so nobody can make two ids with one key. By chance, that happens to fewer
# than one in 10**20 joins of a billion rows.
_SEEDS = np.array([[secrets.randbits(64)], [secrets.randbits(64)]], np.uint64)
_FIRST_BYTES = np.array([(1 << 8 * count) - 1 for count in range(9)], np.uint64)


class Texts(NamedTuple):
    """The ids of a chunk, one after another."""

    data: bytes
    lengths: Array

    def of(self, row: int) -> str:
        start = int(self.lengths[:row].sum())
        return self.data[start : start + int(self.lengths[row])].decode()


class Ids(NamedTuple):
    high: Array
    low: Array
    problems: Array  # 0, or the place from 1 of one of ID_PROBLEMS
    texts: Texts | None = None


class IdReader:
    """`7`, `"7"` and `7.0` are one id. `007` is another, as it is a code and not a number.

    The ids leave DuckDB as one long string, which is many times quicker than a string for each.
    """

    def __init__(self, places: Sequence[int]) -> None:
        self._places = places
        self._are_plain = len(places) == 1  # whether no id so far has needed tidying

    def select(self, statement: Statement) -> Finish[Ids]:
        cells = [(statement.cells[place], statement.scan.types[place]) for place in self._places]
        is_quick = self._are_plain and not statement.careful and cells[0][1] not in _EXACT_BELOW
        if is_quick:
            text, rounded = statement.define(f"{cells[0][0]}::VARCHAR"), None
        else:
            text, rounded = _select_tidy(statement, cells)
        lengths = statement.output(f"least(coalesce(strlen({text}), 0), {_LONGEST})::UTINYINT")
        joined = statement.output_joined(text)

        def finish(arrays: Arrays) -> Ids:
            texts = Texts(arrays[joined].encode(), np.asarray(arrays[lengths]))
            if is_quick and not _are_plain(texts):
                self._are_plain = False
                raise NeedsCareError
            problems = (texts.lengths == 0).astype(np.int8)
            if rounded:
                problems[np.ma.filled(arrays[rounded], False)] = 2
            high, low = _keys(texts)
            return Ids(high, low, problems, texts)

        return finish


def of_positions(positions: Array) -> Ids:
    """Rows that go by their place, and not by an id."""
    high = positions.astype(np.uint64)
    scramble(high)
    return Ids(high, np.zeros(len(high), np.uint64), np.zeros(len(high), np.int8))


def scramble(words: Array) -> None:
    """Make every bit of each word depend on all of them, one to one, as SplitMix64 does."""
    for shift, multiplier in ((30, 0xBF58476D1CE4E5B9), (27, 0x94D049BB133111EB)):
        words ^= words >> np.uint64(shift)
        words *= np.uint64(multiplier)
    words ^= words >> np.uint64(31)


def _are_plain(texts: Texts) -> bool:
    has_marks = any(mark in texts.data for mark in (b" ", b".", b"+"))
    return not has_marks and texts.lengths.max(initial=0) < _LONGEST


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
            scramble(mixed)
            hashes = mixed if done < shortest else np.where(length > done, mixed, hashes)
        keys[:, part] = hashes
    return keys


def _select_tidy(statement: Statement, cells: Sequence[tuple[str, str]]) -> tuple[str, str]:
    """The name of the id's text, and of the output that marks ids which a float has rounded."""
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
    return text, statement.output(" OR ".join(rounded))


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
