"""The keys of groups: checked, sorted, and kept from clashing."""

from bisect import bisect_left
from collections.abc import Iterable, Sequence
from typing import Any

import numpy as np

from streammetrics.inputs.arrays import Array, all_below, distinct, is_missing
from streammetrics.inputs.arrays.ops import lookup, to_host
from streammetrics.inputs.batch import Batch
from streammetrics.inputs.labels.columns import (
    Coded,
    Label,
    LabelColumn,
    factorize,
    other_spelling,
    sort_labels,
    to_label_column,
)
from streammetrics.inputs.labels.key_text import as_key, without_loss
from streammetrics.inputs.selection import Selection, first_true, value_at

MAX_GROUPS = 50_000_000
_NOT_A_KEY = "a key is an integer, a string, a date, a period or a band, as from pd.cut"


def key_column(batch: Batch, name: str, given: Any) -> Any:
    """Keys or steps that are not yet checked. A preview needs only their shape."""
    if batch.preview:
        return given
    column = to_label_column(without_loss(given), name)
    if not (isinstance(column, np.ndarray) and column.dtype.kind == "u" and column.itemsize == 8):
        return column
    if column.max(initial=0) < 1 << 63:
        return column.astype(np.int64)
    coded = factorize(column.ravel())  # as int64, these would wrap
    return coded.with_codes(coded.codes.reshape(column.shape))


def checked_keys(name: str, column: LabelColumn, selection: Selection) -> LabelColumn:
    """The key of each kept row: integers that int64 holds, or codes for a list of keys."""
    keys = selection.spread(name, column)
    if not isinstance(keys, Coded):
        wide = isinstance(keys, np.ndarray) and keys.itemsize == 8 and len(keys) >= 1024
        return keys.astype(np.int32) if wide and all_below(keys, 1 << 31) else keys
    keys = keys.compacted()
    if set(map(type, keys.values)) <= {int, str}:
        return Coded(keys.codes, list(keys.values))
    values = list(map(as_key, keys.values))
    if None in values:
        bad = lookup(np.array([value is None for value in values]), keys.codes)
        missing = is_missing(value_at(keys, first_true(bad)))
        raise selection.refusal(name, keys, bad, "it is missing" if missing else _NOT_A_KEY)
    return Coded(keys.codes, values)


def key_array(keys: Sequence[Any]) -> Array:
    """int64 if that holds them all; else objects."""
    numbers = set(map(type, keys)) <= {int}
    fits = numbers and min(keys, default=0) >= -(1 << 63) and max(keys, default=0) < 1 << 63
    return np.array(keys, np.int64 if fits else object)


def sort_keys(keys: Iterable[Label]) -> list[Label]:
    """Numbers, then bands such as "(50, 80]" by their edges, then other text."""
    ordered: list[Any] = sort_labels(keys)
    text = bisect_left(ordered, True, key=lambda key: isinstance(key, str))
    spans = [[bisect_left(ordered, first, text) for first in pair] for pair in ("()", "[\\")]
    edges = {key: _edges(key) for start, stop in spans for key in ordered[start:stop]}
    bands = sorted((found, key) for key, found in edges.items() if found)
    if not bands:
        return ordered
    others = [key for key in ordered[text:] if not edges.get(key)]
    return [*ordered[:text], *(key for _, key in bands), *others]


def _edges(text: str) -> tuple[float, float] | None:
    try:
        left, right = map(float, text[1:-1].split(", "))
    except ValueError:
        return None
    return (left, right) if left <= right else None


class KeyMemory:
    """Refuses too many keys, and `3` beside `"3"`, mostly without listing the keys.

    It knows the keys of one state, and only the number and kinds of those since. If that leaves
    a doubt it refuses, and the engine asks again with a memory of the state as it then stands.
    """

    def __init__(self, name: str) -> None:
        self._name = name
        self._listed = np.empty(0, np.int64)
        self._unlisted = 0
        self._has_numbers = self._has_digits = False

    def admit(self, columns: Sequence[LabelColumn]) -> None:
        most = sum(self._note(x.values if isinstance(x, Coded) else x) for x in columns)
        may_clash = self._has_numbers and self._has_digits
        if not may_clash and len(self._listed) + self._unlisted + most <= MAX_GROUPS:
            self._unlisted += most
            return
        if self._unlisted:
            raise ValueError(f"{self._name} may have keys that clash with earlier ones")
        new = [key_array(x.values) if isinstance(x, Coded) else to_host(x) for x in columns]
        keys = np.concatenate([self._listed, *new])
        found = set(keys.tolist()) if keys.dtype == object else None
        self._listed = distinct(keys) if found is None else np.fromiter(found, object)
        if len(self._listed) > MAX_GROUPS:
            raise ValueError(
                f"{self._name} has more than {MAX_GROUPS:,} distinct groups; "
                "is it a column of row ids or scores?"
            )
        for key in sorted(key for key in found or () if isinstance(key, str)):
            if found and (other := other_spelling(key)) in found:
                raise ValueError(
                    f"{self._name} has both {other!r} and {key!r}; use one type for both"
                )

    def admit_sorted(self, keys: Array) -> None:
        """The distinct keys of a state."""
        if not len(self._listed) and not self._unlisted:
            self._note(keys.tolist() if keys.dtype == object else keys)
            self._listed, keys = keys, keys[:0]
        self.admit([Coded(keys, keys.tolist()) if keys.dtype == object else keys])

    def _note(self, keys: Any) -> int:
        if not isinstance(keys, list):
            self._has_numbers |= len(keys) > 0
            return len(keys)
        text = [key for key in keys if type(key) is str]
        self._has_numbers |= len(text) < len(keys)
        self._has_digits = self._has_digits or any(key.lstrip("-").isdecimal() for key in text)
        return len(keys)
