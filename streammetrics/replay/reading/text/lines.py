"""The lines of a chunk of text, and which of them are handed on as rows."""

import codecs
from collections.abc import Iterable
from functools import cached_property

import numpy as np

from streammetrics.inputs.arrays import Array, distinct
from streammetrics.replay.reading.table import Read, Reject, T

HEAD_BYTES = 128 << 10  # enough to show the layout
CHUNK_BYTES = 4 << 20
MAX_LINE_BYTES = 16 << 20
BYTE_ORDER_MARK = codecs.BOM_UTF8
NOT_UTF_8 = "the text is not UTF-8; name its encoding, as in --encoding cp1252"
LINE_END = ord("\n")
_MOST_SHOWN = 1000
_CASE_BIT = 0x20


def complete_lines(data: bytes) -> int:
    """How many bytes of the data are whole lines."""
    end = data.rfind(b"\n") + 1
    # A carriage return at the very end may yet be followed by its line feed.
    return max(end, data.rfind(b"\r", end, len(data) - 1) + 1)


def with_plain_line_ends(data: bytes) -> bytes:
    if b"\r" not in data:
        return data
    return data.replace(b"\r\n", b"\n").replace(b"\r", b"\n")


def count_lines(data: bytes) -> int:
    return with_plain_line_ends(data).count(b"\n")


def byte_set(members: bytes) -> Array:
    """For each value of a byte, whether it is a member."""
    is_member = np.zeros(256, bool)
    is_member[list(members)] = True
    return is_member


class Lines:
    """Lines are numbered from 0 here. Each is a row of its own until it is told otherwise.

    Searches go through NumPy, which leaves the other threads free, and only the few lines that
    they find are looked at in Python.
    """

    def __init__(self, data: bytes) -> None:
        data = with_plain_line_ends(data)
        if BYTE_ORDER_MARK[:1] in data:  # logs that were joined with `cat` have one for each part
            data = data.removeprefix(BYTE_ORDER_MARK).replace(b"\n" + BYTE_ORDER_MARK, b"\n")
        is_open = bool(data) and not data.endswith(b"\n")
        self.data = data + b"\n" if is_open else data
        self.bytes = np.frombuffer(self.data, np.uint8)
        self._is_end = self.bytes == LINE_END
        self.count = int(np.count_nonzero(self._is_end))
        self.ended = self.count - is_open
        self.rejects: list[Reject] = []
        self._changes: dict[int, bytes] = {}
        self._no_rows: set[int] = set()
        self._continuing: set[int] = set()

    @cached_property
    def ends(self) -> Array:
        return np.flatnonzero(self._is_end)

    def start(self, line: int) -> int:
        return int(self.ends[line - 1]) + 1 if line else 0

    def __getitem__(self, line: int) -> bytes:
        return self.data[self.start(line) : self.ends[line]]

    def at(self, offsets: Array) -> list[int]:
        """The lines in which those bytes lie."""
        return distinct(self.ends.searchsorted(offsets)).tolist() if len(offsets) else []

    def starts_where(self, is_wanted: Array) -> Array:
        """The offsets of the lines whose first byte is wanted."""
        later = np.flatnonzero(self._is_end[:-1] & is_wanted[1:]) + 1
        return np.concatenate([np.flatnonzero(is_wanted[:1]), later])

    def containing(self, words: Iterable[bytes], first_bytes: Array | None = None) -> list[int]:
        """The lines that have any of the words, whatever the case of their ASCII letters.

        With a `byte_set`, they must also begin with two bytes from it.
        """
        lines: set[int] = set()
        for word in words:
            letters = (word[place : place + 1] for place in range(len(word)))
            if not all(x.lower() in self.data or x.upper() in self.data for x in letters):
                continue
            folded, wanted = self._folded, [byte | _CASE_BIT for byte in word]
            fits = folded[: max(len(folded) - len(word), 0)] == wanted[0]
            offsets = np.flatnonzero(fits & (folded[len(word) - 1 : -1] == wanted[-1]))
            for place, byte in enumerate(wanted[1:-1], 1):
                offsets = offsets[folded[offsets + place] == byte]
            if first_bytes is not None and len(offsets):
                starts = np.append(0, self.ends + 1)[self.ends.searchsorted(offsets)]
                offsets = offsets[
                    first_bytes[self.bytes[starts]] & first_bytes[self.bytes[starts + 1]]
                ]
            lines.update(self.at(offsets))
        return sorted(lines)

    @cached_property
    def _folded(self) -> Array:
        return self.bytes | _CASE_BIT

    def is_row(self, line: int) -> bool:
        return line not in self._no_rows

    def continue_rows(self, lines: Array) -> None:
        """Each of these lines belongs, as it is, to the row of the one before."""
        self._continuing = set(lines.tolist())
        self._no_rows |= self._continuing

    def is_continued(self, line: int) -> bool:
        return line + 1 in self._continuing

    def rewrite(self, line: int, row: bytes, last: int) -> None:
        """The lines up to `last` are one row, with this text."""
        for inner in range(line + 1, last + 1):
            self.drop(inner)
        self._changes[line] = row + b"\n"

    def drop(self, line: int) -> None:
        self._changes[line] = b""
        self._no_rows.add(line)
        while self.is_continued(line):
            line += 1
            self._changes[line] = b""

    def reject(self, line: int, reason: str) -> None:
        self.drop(line)
        text = self[line][:_MOST_SHOWN].decode(errors="replace")
        self.rejects.append(Reject(line + 1, reason, text))

    @property
    def rows(self) -> int:
        return self.count - len(self._no_rows)

    def row_starts(self) -> Array:
        """The line on which each row starts."""
        return np.delete(np.arange(self.count), list(self._no_rows))

    def text(self) -> bytes:
        """The rows, and nothing else."""
        if not self._changes:
            return self.data
        changed = sorted(self._changes)
        ends = self.ends[changed] + 1
        starts = np.concatenate([[-1], self.ends])[changed] + 1
        parts: list[bytes] = []
        done = 0
        for line, start, end in zip(changed, starts.tolist(), ends.tolist(), strict=True):
            parts += (self.data[done:start], self._changes[line])
            done = end
        return b"".join([*parts, self.data[done:]])

    def read(self, result: T) -> Read[T]:
        starts = self.row_starts() + 1 if self._no_rows else None
        return Read(result, self.rows, self.ended, sorted(self.rejects), starts)
