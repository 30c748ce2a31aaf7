"""The keys of groups, kept as columns because there may be millions."""

from collections.abc import Iterable, Iterator
from typing import Any, TypeAlias

import numpy as np

from streammetrics.inputs.arrays import Array, chunks
from streammetrics.inputs.labels.columns import Label
from streammetrics.inputs.labels.key_text import as_key

Key: TypeAlias = Label | tuple[Label, ...]

# A dict of all the keys takes as long to build as about this many scans.
_SCANS_BEFORE_INDEX = 16


class GroupKeys:
    """Columns of int64 or of objects. If all are int64, the keys are in lexicographic order."""

    def __init__(self, columns: tuple[Array, ...]) -> None:
        self.columns = columns
        self._scans = 0
        self._index: dict[Key, int] | None = None

    def __len__(self) -> int:
        return len(self.columns[0])

    def __iter__(self) -> Iterator[Key]:
        for part in chunks(len(self)):
            yield from self.take(part)

    def take(self, indices: Any) -> list[Key]:
        columns = [column[indices].tolist() for column in self.columns]
        return columns[0] if len(columns) == 1 else list(zip(*columns, strict=True))

    def find(self, key: Any) -> int | None:
        """The index of a key, given as any values that are equal to its parts."""
        parts = [as_key(part) for part in key_parts(key)]
        wanted = tuple(part for part in parts if part is not None)
        if not len(parts) == len(wanted) == len(self.columns):
            return None
        if all(column.dtype != object for column in self.columns):
            return self._bisect(wanted)
        if self._scans < _SCANS_BEFORE_INDEX:
            self._scans += 1
            return self._scan(wanted)
        if self._index is None:
            self._index = dict(zip(self, range(len(self)), strict=True))
        return self._index.get(wanted if len(wanted) > 1 else wanted[0])

    def _bisect(self, parts: tuple[Label, ...]) -> int | None:
        start, stop = 0, len(self)
        for column, part in zip(self.columns, parts, strict=True):
            if not _is_int64(part):
                return None
            run = column[start:stop]
            stop = start + int(run.searchsorted(part, "right"))
            start += int(run.searchsorted(part, "left"))
        return start if start < stop else None

    def _scan(self, parts: tuple[Label, ...]) -> int | None:
        matches = np.ones(len(self), bool)
        for column, part in zip(self.columns, parts, strict=True):
            if column.dtype != object and not _is_int64(part):
                return None
            matches &= column == np.array(part, column.dtype)
        return int(matches.argmax()) if matches.any() else None


def _is_int64(part: Label) -> bool:
    return isinstance(part, int) and -(1 << 63) <= part < 1 << 63


def key_parts(key: Any) -> tuple[Any, ...]:
    return key if isinstance(key, tuple) else (key,)


def key_text(key: Any) -> str:
    return ", ".join(map(str, key_parts(key)))


def keys_title(names: Iterable[str]) -> str:
    """The names of the key columns as a heading. A key without a name is called "by"."""
    return ", ".join("group" if name == "by" else name for name in names)


def key_prefix(key: Any) -> str:
    """What a group's keys in `scalars()` begin with."""
    return "".join(f"{part}_" for part in key_parts(key))
