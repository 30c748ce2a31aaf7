"""The tags of sequences as small integer codes."""

from collections.abc import Callable, Sequence
from typing import Any, NamedTuple

import numpy as np

from streammetrics.inputs.arrays import Array
from streammetrics.inputs.labels.columns import (
    Coded,
    Label,
    as_label,
    factorize,
    to_label_column,
    why_not_a_label,
)

MAX_TAGS = 32_000
_PADDING, _BAD = -1, -2


class Encoded(NamedTuple):
    """Flat `codes`, of which those from 0 to below `limit` are tags."""

    codes: Array
    limit: int
    ignored: Sequence[int]
    given: Any  # for an error to quote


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
        own = [i for i, tag in enumerate(self.tags) if tag in ignore]
        numbers = [label for label in ignore if isinstance(label, int)]
        self._ignored_codes = sorted({*own, *map(self._codes.__getitem__, ignore)})
        self._ignored_ids = [*numbers, *(code for code in own if code in self._ids)]

    def encode(self, items: Any, name: str) -> Encoded:
        """A flat list, array or `Coded`. Nothing is refused, as a bad item may yet be dropped."""
        if type(items) is list:
            try:
                codes = np.fromiter(map(self._codes.__getitem__, items), np.int16, len(items))
                return Encoded(codes, len(self.tags), self._ignored_codes, items)
            except (KeyError, TypeError):  # a new tag, or something that is none
                items = factorize(np.fromiter(items, object, len(items)))
        column = to_label_column(items, name)
        if not isinstance(column, Coded):
            return Encoded(column, len(self._ids), self._ignored_ids, column)
        if len(column.values) > len(column.codes):
            column = column.compacted()
        codes = np.array(list(map(self._code, column.values)), np.int16).take(column.codes)
        return Encoded(codes, len(self.tags), self._ignored_codes, column)

    def _code(self, value: Any) -> int:
        label = as_label(value)
        if label not in self._codes and isinstance(label, str) and not self.why_not(label):
            self.tags.append(label)
            self._codes[label] = len(self.tags) - 1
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
