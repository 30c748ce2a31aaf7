"""Labels to small integer codes, and the rules on which labels may meet."""

from collections.abc import Iterable, Sequence
from typing import Any

import numpy as np

from streammetrics.inputs.arrays import (
    CHUNK,
    Array,
    all_below,
    as_codes,
    distinct,
    largest,
    smallest,
)
from streammetrics.inputs.arrays.ops import lookup
from streammetrics.inputs.errors import shorten
from streammetrics.inputs.labels.columns import (
    Coded,
    Label,
    LabelColumn,
    as_label,
    factorize,
    index_labels,
    other_spelling,
    why_not_a_label,
)
from streammetrics.inputs.labels.integer_cache import IntegerCache
from streammetrics.inputs.selection import Selection, first_true, value_at

MAX_LABELS = 1_000_000
# Integers below this are found through an array, the rest through a dict.
_LOOKUP_LIMIT = 1 << 20
# Discovered integers below this get their own value as code, so columns need no translation.
_OWN_CODE_LIMIT = 1 << 10


class Codebook:
    """Codes are private to one accumulator, and never change. State goes by the labels."""

    def __init__(self, declared: Sequence[Label] | None = None) -> None:
        self.labels: list[Any] = []  # by code; None where a code is not in use
        self._declared = declared
        self._count = 0
        self._lookup = np.empty(0, np.intp)
        self._others: dict[Label, int] = {}
        self._cache = IntegerCache()
        self._last_admitted: Sequence[Label] = ()
        self._small_run = 0, 0
        self.own_codes = 0  # each integer below this is known and is its own code
        for label in declared or ():
            self._assign(label, len(self.labels))
        self._extend_own_codes()

    def encode(self, column: LabelColumn, name: str, selection: Selection, hint: str = "") -> Array:
        """The codes of a flat column. `hint` is added to the error for a fractional value."""
        if isinstance(column, Coded):
            return self._encode_values(column.compacted(), name, selection, hint)
        if (codes := self._as_own_codes(column, selection)) is not None:
            return codes
        if not isinstance(column, np.ndarray):
            return self._encode_on_device(column, name, selection)
        if all_below(column, _LOOKUP_LIMIT):
            return self._encode_small(column.astype(np.intp, copy=False), name, selection)
        if (codes := self._cache.get(column)) is None:
            codes = self._encode_values(factorize(column), name, selection, hint)
            self._cache.put(column, codes)
        return codes

    def _encode_on_device(self, column: Any, name: str, selection: Selection) -> Array:
        if not all_below(column, _LOOKUP_LIMIT):
            return self._encode_values(factorize(column), name, selection, "")
        codes = column.long()
        every_label = Coded(codes, list(range(largest(codes) + 1)))
        return self._encode_values(every_label.compacted(), name, selection, "")

    def _encode_values(self, coded: Coded, name: str, selection: Selection, hint: str) -> Array:
        self._require_room(len(coded.values), name)
        codes = self.codes_of(coded.values)
        if smallest(codes) < 0:
            unknown = np.flatnonzero(codes < 0)
            codes[unknown] = self._learn([coded.values[i] for i in unknown.tolist()])
            if smallest(codes) < 0:
                raise self._refusal(coded, lookup(codes < 0, coded.codes), name, selection, hint)
        return lookup(codes, coded.codes)

    def _as_own_codes(self, column: Array, selection: Selection) -> Array | None:
        if len(column) > CHUNK and not self._count and all_below(column[:CHUNK], _OWN_CODE_LIMIT):
            # The first rows usually show every label, which spares a search of them all.
            self._learn(distinct(column[:CHUNK]).tolist())
        return as_codes(column, self.own_codes) if self.own_codes else None

    def _encode_small(self, column: Array, name: str, selection: Selection) -> Array:
        self._reserve(largest(column))
        codes = self._lookup.take(column)
        if smallest(codes) < 0:
            unknown = distinct(column[codes < 0])
            self._require_room(self._count + len(unknown), name)
            self._learn_small(unknown)
            codes = self._lookup.take(column)
            if smallest(codes) < 0:
                raise self._refusal(column, codes < 0, name, selection, "")
        return codes

    def _require_room(self, count: int, name: str) -> None:
        """Refuse a column of ids at once, rather than after learning a million of them."""
        if count > MAX_LABELS and self._declared is None:
            raise ValueError(f"{name} has {self._too_many()}")

    def _too_many(self) -> str:
        return f"more than {MAX_LABELS:,} distinct labels; is it a column of row ids or scores?"

    def codes_of(self, values: Sequence[Any]) -> Array:
        """The code of each value, or -1."""
        return np.fromiter(map(self._code_of, values), np.intp, len(values))

    def _code_of(self, value: Any) -> int:
        label = value if type(value) is str else as_label(value)
        if type(label) is int and 0 <= label < len(self._lookup):
            return self._lookup.item(label)
        return -1 if label is None else self._others.get(label, -1)

    def admit(self, labels: Sequence[Label]) -> None:
        """Learn labels that come from elsewhere than a column."""
        if labels != self._last_admitted:  # shards and steps tend to have the same labels
            codes = np.array(self._learn(labels), np.intp)
            if len(codes) and smallest(codes) < 0:
                label = labels[int(codes.argmin())]
                raise ValueError(f"cannot add {label!r}: {self._objection(label)}")
            self._last_admitted = labels

    def admit_range(self, classes: int) -> None:
        """Learn the labels from 0 up to `classes`."""
        if classes <= self.own_codes:
            return
        if self._declared is not None or len(self.labels) > self.own_codes:
            self.admit(range(classes))
            return
        # Nothing else is known, so each can be its own code.
        self._reserve(classes - 1)
        self._lookup[:classes] = np.arange(classes)
        self.labels += index_labels(classes)[self.own_codes :]
        self._count = self.own_codes = classes

    def _learn(self, values: Iterable[Any]) -> list[int]:
        """The code of each value, new if need be; -1 for those that cannot have one."""
        codes = []
        for value in values:
            code = self._code_of(value)
            label = as_label(value) if code < 0 else None
            if label is not None and self._objection(label) is None:
                code = self._free_code(label)
                self._assign(label, code)
            codes.append(code)
        self._extend_own_codes()
        return codes

    def _learn_small(self, unknown: Array) -> None:
        """`_learn` for sorted new integers; in bulk if none can clash."""
        if self._declared is not None or self._others:
            self._learn(unknown.tolist())
            return
        small, large = np.split(unknown, [unknown.searchsorted(_OWN_CODE_LIMIT)])
        for label in small.tolist():
            self._assign(label, self._free_code(label))
        self._lookup[large] = np.arange(len(large)) + len(self.labels)
        self.labels += large.tolist()
        self._count += len(large)
        self._extend_own_codes()

    def _objection(self, label: Label) -> str | None:
        if self._declared is not None:
            return f"it is not in labels={shorten(repr(list(self._declared)))}"
        if self._count >= MAX_LABELS:
            return f"that makes {self._too_many()}"
        if self._code_of(other_spelling(label)) >= 0:
            return f"{other_spelling(label)!r} is also one of the labels; use one type for both"
        return None

    def _refusal(
        self, column: LabelColumn, bad: Array, name: str, selection: Selection, hint: str
    ) -> ValueError:
        value = value_at(column, first_true(bad))
        label = as_label(value)
        if label is not None:
            return selection.refusal(name, column, bad, self._objection(label) or "")
        return selection.refusal(name, column, bad, why_not_a_label(value, hint))

    def _free_code(self, label: Label) -> int:
        if not (isinstance(label, int) and 0 <= label < _OWN_CODE_LIMIT):
            return len(self.labels)
        taken = label < len(self.labels) and self.labels[label] is not None
        return len(self.labels) if taken else label

    def _assign(self, label: Label, code: int) -> None:
        self.labels.extend([None] * (code + 1 - len(self.labels)))
        self.labels[code] = label
        self._count += 1
        if isinstance(label, int) and 0 <= label < _LOOKUP_LIMIT:
            self._reserve(label)
            self._lookup[label] = code
        else:
            self._others[label] = code

    def _reserve(self, label: int) -> None:
        if label >= len(self._lookup):
            extra = (1 << int(label).bit_length()) - len(self._lookup)
            self._lookup = np.append(self._lookup, np.full(extra, -1))

    def _extend_own_codes(self) -> None:
        while self.own_codes < len(self.labels) and self.labels[self.own_codes] == self.own_codes:
            self.own_codes += 1
        known = self._lookup[:_OWN_CODE_LIMIT] >= 0
        first = int(len(known) > 0 and not known[0])  # labels may count from 1
        self._small_run = first, first + int(np.append(known[first:], False).argmin())

    def known_run(self) -> tuple[int, int]:
        """The first and the end of a run of integers, from 0 or 1, that are all known."""
        return (0, self.own_codes) if self.own_codes >= self._small_run[1] else self._small_run
