"""Fingerprints of what has been counted, so that nothing is counted twice."""

from collections.abc import Iterable
from dataclasses import dataclass, field

from isal.isal_zlib import crc32

_TELLING_BYTES = 4096


def _offsets() -> list[int]:
    offsets = [1]
    while offsets[-1] < 1 << 62:
        offsets.append(offsets[-1] + offsets[-1] // 4 + 1)
    return offsets


MARK_OFFSETS = _offsets()


@dataclass
class Source:
    """The part of a log that has been counted: its first `size` bytes, once decompressed.

    `marks` holds the running checksum at each of MARK_OFFSETS past `start`, where the rows begin.
    A log that has grown has the marks that it had before, and more.
    """

    path: str
    start: int = 0
    size: int = 0
    checksum: int = 0
    marks: list[int] = field(default_factory=list)
    lines: int = 0  # for Parquet, rows
    tail: int = 0  # the checksum of the last bytes counted
    stamp: list[int] = field(default_factory=list)  # the file's inode, size and change time
    finished: bool = False  # whether that file was read to its end
    held_back: bool = False  # whether it ends in an unfinished line
    rotated: bool = False  # whether it has left the path where it was first counted

    def extend(self, data: bytes) -> None:
        rest = memoryview(data)
        while (gap := self.start + MARK_OFFSETS[len(self.marks)] - self.size) <= len(rest):
            self._add(rest[:gap])
            self.marks.append(self.checksum)
            rest = rest[gap:]
        self._add(rest)

    def _add(self, data: memoryview) -> None:
        self.checksum = crc32(data, self.checksum)
        self.size += len(data)

    @property
    def is_telling(self) -> bool:
        """Whether it is so long that a log which starts alike must be the same log."""
        return self.size - self.start >= _TELLING_BYTES

    def is_consistent(self) -> bool:
        marks = sum(self.start + offset <= self.size for offset in MARK_OFFSETS)
        in_range = self.start <= self.size < 1 << 61 and self.checksum < 1 << 32
        return in_range and len(self.marks) == marks and len(self.stamp) in (0, 3)


def repeated(parts: Iterable[list[Source]]) -> tuple[tuple[int, Source], tuple[int, Source]] | None:
    """Two sources, each with the number of its part, of which one is the other or its start."""
    sources = [(part, s) for part, group in enumerate(parts) for s in group if s.marks]
    by_last_mark: dict[tuple[int, int], list[tuple[int, Source]]] = {}
    for part, source in sources:
        by_last_mark.setdefault((len(source.marks), source.marks[-1]), []).append((part, source))
    for part, source in sources:
        for mark in enumerate(source.marks, 1):
            for other_part, other in by_last_mark.get(mark, ()):
                if other_part != part and _is_start_of(other, source):
                    return (other_part, other), (part, source)
    return None


def _is_start_of(short: Source, long: Source) -> bool:
    if short.size >= long.size:
        return short.size == long.size and short.checksum == long.checksum
    telling = short.is_telling or short.path == long.path
    return telling and short.marks == long.marks[: len(short.marks)]
