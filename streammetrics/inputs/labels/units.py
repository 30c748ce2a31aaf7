"""The ids of units, and the fixed hash that deals them into buckets.

Saved states are paired by these buckets, so the hash must never change. docs/state-format.md
defines it. Ids are never listed or kept: each becomes a 64-bit *number*, which is hashed in bulk.
"""

import sys
from collections.abc import Sequence
from typing import Any, NamedTuple

import numpy as np

from streammetrics.inputs.arrays import Array, chunks, is_missing
from streammetrics.inputs.arrays.hashing import scramble, signed, top_bits
from streammetrics.inputs.arrays.ops import lookup, ops, pass_length
from streammetrics.inputs.batch import Batch
from streammetrics.inputs.labels.columns import Coded, to_coded_or_array, to_label_column
from streammetrics.inputs.labels.key_text import as_key, without_loss
from streammetrics.inputs.selection import Selection, first_true, value_at

_GOLDEN = 0x9E3779B97F4A7C15
_MOST_DIGITS = 20
_CHARACTERS_AT_A_TIME = 1 << 17
_HASHES_AT_A_TIME = 1 << 14
_NOT_AN_ID = "an id is an integer, a string, bytes, a UUID or a date"


class Units(NamedTuple):
    """A column of ids as numbers. If some are no ids, `bad` marks those among the `given`."""

    numbers: Any
    given: Coded | None = None
    bad: Array | None = None  # for each of the values of `given`

    @classmethod
    def of(cls, batch: Batch) -> "Units":
        if batch.preview:  # which needs only their shape
            return cls(batch["unit"])
        column = to_coded_or_array(without_loss(batch["unit"]), "unit")
        if isinstance(column, np.ndarray) and column.dtype.kind in "UOT":
            texts: Any = column.ravel() if column.dtype.kind == "U" else column.ravel().tolist()
            if column.dtype.kind == "U" or set(map(type, texts)) <= {str}:
                return cls(_text_numbers(texts).reshape(column.shape))
        column = to_label_column(column, "unit")
        if not isinstance(column, Coded):
            return cls(column)
        ids = column.values
        ids = ids if set(map(type, ids)) <= {str} else list(map(_id_text, ids))
        if None not in ids:
            return cls(lookup(_text_numbers(ids), column.codes))
        numbers = lookup(_text_numbers([text or "" for text in ids]), column.codes)
        return cls(numbers, column, np.array([text is None for text in ids]))

    def of_rows(self, selection: Selection) -> Array:
        """The number of each kept row's unit."""
        if self.given is not None and self.bad is not None:
            kept: Any = selection.spread("unit", self.given)
            if (bad := lookup(self.bad, kept.codes)).any():
                missing = is_missing(value_at(kept, first_true(bad)))
                raise selection.refusal(
                    "unit", kept, bad, "it is missing" if missing else _NOT_AN_ID
                )
        numbers: Any = selection.spread("unit", self.numbers)
        return numbers  # type: ignore[no-any-return]


def _id_text(value: Any) -> str | None:
    if isinstance(value, bytes):
        return value.decode("latin-1")
    is_uuid = "uuid" in sys.modules and isinstance(value, sys.modules["uuid"].UUID)
    key = value if is_uuid else as_key(value)
    return None if key is None else str(key)


def _text_numbers(texts: Sequence[str] | Array) -> Array:
    """The integer that each text spells, or else a polynomial in its code points."""
    if isinstance(texts, np.ndarray):
        longest = texts.itemsize // 4
    else:
        longest = max(map(len, texts), default=0)
    numbers = np.empty(len(texts), np.uint64)
    for part in chunks(len(texts), max(_CHARACTERS_AT_A_TIME // max(longest, 1), 64)):
        padded = np.ascontiguousarray(texts[part], np.str_)  # with zeros, which add nothing
        points = padded.view(f"{padded.dtype.byteorder}u4").reshape(len(padded), -1)
        powers = np.full(points.shape[1], _GOLDEN, np.uint64).cumprod()
        numbers[part] = np.einsum("ij,j->i", points, powers)
        _read_integers(points, numbers[part])
    return numbers.view(np.int64)


def _read_integers(points: Array, numbers: Array) -> None:
    """Where a line of code points is a minus sign or none and then digits, put its value."""
    zero = np.uint32(ord("0"))
    negative = points[:, 0] == ord("-")
    valid = negative | (points[:, 0] - zero < 10)
    values, digits = np.zeros(len(points), np.uint64), np.zeros(len(points), np.int64)
    for place, column in enumerate(points.T[: _MOST_DIGITS + 2]):
        if not valid.any():
            return
        is_digit = column - zero < 10
        if place:
            valid &= is_digit | (column == 0)
        values = np.where(is_digit, values * np.uint64(10) + (column - zero), values)
        digits += is_digit
    valid &= (digits > 0) & (digits <= _MOST_DIGITS)
    if points.shape[1] > _MOST_DIGITS + 2:
        valid &= points[:, _MOST_DIGITS + 2] == 0
    np.copyto(numbers, np.where(negative, -values, values), where=valid)


def hashed(numbers: Array, buckets: int) -> tuple[Array, Array]:
    """The SplitMix64 hash of each number as int64, and its bucket, on the host or a device."""
    xp = ops(numbers)
    hashes, places = xp.astype(numbers, xp.int64), xp.empty(len(numbers), xp.int64)
    for part in chunks(len(hashes), _HASHES_AT_A_TIME if xp is np else pass_length(hashes)):
        own = hashes[part]
        own += signed(_GOLDEN)
        scramble(own)
        places[part] = top_bits(own, 32) * buckets >> 32
    return hashes, places
