"""The tags of sequences as small integer codes."""

import sys
from collections.abc import Callable, Sequence
from operator import itemgetter
from typing import Any, NamedTuple

import numpy as np

from streammetrics.inputs.arrays import Array, chunks, smallest
from streammetrics.inputs.labels.columns import (
    Coded,
    Label,
    as_label,
    factorize,
    to_label_column,
    why_not_a_label,
)
from streammetrics.inputs.selection import not_ignored

MAX_TAGS = 32_000
_PADDING, _BAD = -1, -2
_ITEMS_AT_A_TIME = 1 << 12
_UTF_16 = f"utf-16-{sys.byteorder[0]}e"


class Encoded(NamedTuple):
    """Flat `codes`, of which those from 0 to below `limit` are tags."""

    codes: Array
    limit: int
    ignored: Sequence[int]
    given: Any  # for an error to quote

    def not_ignored(self) -> Array | None:
        """A mask of the items that count, or None for all."""
        if not (self.ignored and len(self.codes)) or smallest(self.codes) > max(self.ignored):
            return None
        return not_ignored(self.codes, self.ignored)


class Vocabulary:
    """`tags` lists them by code, and only grows. A declared tag's code is its id."""

    def __init__(
        self,
        declared: Sequence[str] | None,
        ignore: Sequence[Label],
        why_not: Callable[[str], str | None],
    ) -> None:
        self._is_declared = declared is not None
        self._why_not = why_not
        # A model can predict an ignored tag, so that has a code like any other.
        self.tags = [x for x in ignore if isinstance(x, str)] if declared is None else [*declared]
        self._ids = range(len(declared or ()))
        self._codes: dict[Any, int] = dict.fromkeys(ignore, _PADDING)
        self._codes |= {tag: code for code, tag in enumerate(self.tags)}
        self._codes |= {code: code for code in self._ids}
        self._characters = {label: chr(code & 0xFFFF) for label, code in self._codes.items()}
        own = [i for i, tag in enumerate(self.tags) if tag in ignore]
        numbers = [label for label in ignore if isinstance(label, int)]
        self._ignored_codes = sorted({*own, *map(self._codes.__getitem__, ignore)})
        self._ignored_ids = [*numbers, *(code for code in own if code in self._ids)]

    def encode(self, items: Any, name: str) -> Encoded:
        """A flat list, array or `Coded`. Nothing is refused, as a bad item may yet be dropped."""
        if type(items) is list:
            is_short = len(items) <= _ITEMS_AT_A_TIME
            parts = (
                [items] if is_short else (items[x] for x in chunks(len(items), _ITEMS_AT_A_TIME))
            )
            codes = np.frombuffer(b"".join(map(self._list_codes, parts)), np.int16)
        elif isinstance(items := to_label_column(items, name), Coded):
            codes = self._codes_of(items)
        else:
            return Encoded(items, len(self._ids), self._ignored_ids, items)
        return Encoded(codes, len(self.tags), self._ignored_codes, items)

    def _list_codes(self, items: list[Any]) -> bytes:
        """Joining a character for each item is the quickest way from a list to an array."""
        try:
            return "".join(itemgetter(*items)(self._characters)).encode(_UTF_16)
        except (KeyError, TypeError):  # a new tag, something that is none, or an empty list
            return self._codes_of(factorize(np.fromiter(items, object, len(items)))).tobytes()

    def _codes_of(self, column: Coded) -> Array:
        column = column.compacted() if len(column.values) > len(column.codes) else column
        known = self._codes
        codes = [
            known[x] if type(x) is str and x in known else self._code(x) for x in column.values
        ]
        return np.array(codes, np.int16).take(column.codes)

    def _code(self, value: Any) -> int:
        label = as_label(value)
        if label not in self._codes and isinstance(label, str) and not self.why_not(label):
            self._codes[label], self._characters[label] = len(self.tags), chr(len(self.tags))
            self.tags.append(label)
        return self._codes.get(label, _BAD)

    def why_not(self, value: Any) -> str | None:
        """The reason to refuse a value that is not yet a tag, if there is one."""
        label = as_label(value)
        if label is None:
            return why_not_a_label(value, "; class scores need one more axis than y_true")
        if self._codes.get(label) == _PADDING:
            return "it marks padding, but y_true has a tag here; the truth comes first in update()"
        if isinstance(label, str) and not self._is_declared:
            is_full = len(self.tags) >= MAX_TAGS
            return self._why_not(label) or (f"the limit is {MAX_TAGS:,} tags" if is_full else None)
        if isinstance(label, str):
            return "it is not in labels"
        if self._is_declared:
            return f"labels has the ids 0 to {len(self._ids) - 1}; name padding with ignore="
        return "ids need their tags, as in labels=model.config.id2label"
