"""Fingerprints of what has been counted, so that nothing is counted twice."""

from bisect import bisect_right
from collections.abc import Iterable
from dataclasses import dataclass, field

from isal.isal_zlib import crc32

from streammetrics.replay.sources.identity import landmarks
from streammetrics.replay.sources.identity.samples import SAMPLE_LIMIT, RowSamples, Values
from streammetrics.replay.sources.paths import shown


def _offsets() -> list[int]:
    offsets = [1]
    while offsets[-1] < 1 << 62:
        offsets.append(offsets[-1] + offsets[-1] // 4 + 1)
    return offsets


MARK_OFFSETS = _offsets()
LONG_BYTES = 4096  # more than two logs have in common by chance, unless their rows hardly vary
_SHORT_BYTES = 4096
_MANY_LINES = 24


@dataclass(eq=False)
class Source(RowSamples):
    """The part of a log that has been counted: its first `size` bytes, once decompressed.

    Attributes:
        path: Where it is or last was; for a Python table, its type in angle brackets.
        start: Where its rows begin.
        marks: The running checksum at each of MARK_OFFSETS past `start`. A log that has grown has
            the marks that it had before, and more.
        lines: The lines counted; or the rows, if the log is not text.
        opening: The digest of its first varied run of lines, if it has one.
        ending: The same for its last.
        is_numbered: Whether its first lines would repeat each other but for their row numbers.
        values: Samples of what its rows were read as. The inherited samples are of its bytes.
        partition: The columns that its folders name.
        held_back: Whether it ends in an unfinished line.
        rotated: Whether it has left the path where it was first counted, and so may be deleted.
    """

    path: str
    start: int = 0
    size: int = 0
    checksum: int = 0
    marks: list[int] = field(default_factory=list)
    lines: int = 0
    opening: int | None = None
    ending: int | None = None
    is_numbered: bool = False
    values: Values = field(default_factory=Values)
    partition: dict[str, str | None] = field(default_factory=dict)
    held_back: bool = False
    rotated: bool = False

    @property
    def name(self) -> str:
        return shown(self.path)

    @property
    def row_bytes(self) -> int:
        return self.size - self.start

    @property
    def is_monotonous(self) -> bool:
        """Whether many lines vary so little, or in such a cycle, that another log may have them."""
        return self.opening is None and self.ending is None and self.lines > _MANY_LINES

    @property
    def is_distinctive(self) -> bool:
        """Whether a file that starts with all its lines must be this log, and not a new one."""
        is_short = self.opening is not None and self.lines <= _MANY_LINES
        is_varied = not self.is_numbered or bool(self.values.landmarks)
        return is_varied and (self.ending is not None or is_short)

    @property
    def may_recur(self) -> bool:
        """Whether a later log may start with all its lines by chance."""
        return not self.is_distinctive or self.row_bytes < LONG_BYTES

    def extend(self, data: bytes) -> None:
        rest = memoryview(data)
        while (gap := MARK_OFFSETS[len(self.marks)] - self.row_bytes) <= len(rest):
            self._add(rest[:gap])
            self.marks.append(self.checksum)
            rest = rest[gap:]
        self._add(rest)

    def _add(self, data: memoryview) -> None:
        self.checksum = crc32(data, self.checksum)
        self.size += len(data)

    def may_start(self, other: "Source") -> bool:
        """Whether this is all of the other, or by its marks the start of it."""
        if self.size >= other.size:
            return (self.size, self.checksum) == (other.size, other.checksum)
        return self.marks == other.marks[: len(self.marks)]

    def is_start_of(self, blocks: Iterable[bytes]) -> bool:
        """Whether some bytes begin with exactly those that were counted."""
        left, checksum = self.size, 0
        for block in blocks:
            checksum = crc32(memoryview(block)[:left], checksum)
            if (left := left - len(block)) <= 0:
                return bool(checksum == self.checksum)
        return False

    def is_consistent(self) -> bool:
        """Whether a source that was read from a file could have been counted."""
        numbers = [self.start, self.lines, self.opening or 0, self.ending or 0, self.values.total]
        numbers += [self.rows, self.values.rows]
        samples = [*self.all_samples(), *self.values.all_samples()]
        return (
            all(0 <= number < 1 << 63 for number in numbers)
            and all(0 <= sample < SAMPLE_LIMIT for sample in samples)
            and all(0 <= checksum < 1 << 32 for checksum in (self.checksum, *self.marks))
            and self.start <= self.size < 1 << 61
            and len(self.marks) == bisect_right(MARK_OFFSETS, self.row_bytes)
        )


@dataclass
class Excerpt:
    """The first and the last bytes of the rows of a text log. They are never saved."""

    head: bytes = b""
    tail: bytes = b""

    def extend(self, data: bytes) -> None:
        most = landmarks.EXCERPT_BYTES
        self.head += data[: most - len(self.head)]
        self.tail = (self.tail + data[-most:])[-most:]

    def add_rows(self, source: Source, rows: bytes, samples: RowSamples) -> None:
        """Add rows both to this excerpt and to its log's source."""
        source.extend(rows)
        source.add_samples(samples)
        self.extend(rows)
        self.mark(source)

    def shortened(self) -> "Excerpt":
        """Enough to recognise a rewrite by, in less memory, for a log that is not being read."""
        ending = sum(len(line) + 2 for line in landmarks.last_run(self.tail))
        return Excerpt(self.head[:_SHORT_BYTES], self.tail[-max(_SHORT_BYTES, ending) :])

    def mark(self, source: Source) -> None:
        """Bring what the source knows of its first and last lines up to date."""
        source.opening = source.opening or landmarks.digest(landmarks.first_run(self.head))
        source.is_numbered = landmarks.is_numbered(self.head)
        source.ending = landmarks.digest(landmarks.last_run(self.tail))
