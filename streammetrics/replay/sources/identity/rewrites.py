"""Whether the file that has taken a log's place is a new log, or the old one edited or trimmed."""

import math
import operator
import re
from collections import Counter
from collections.abc import Iterable, Sequence

from streammetrics.replay.sources.identity import landmarks
from streammetrics.replay.sources.identity.fingerprints import Excerpt

_LINES_COMPARED = 512
_FEW_LINES = 24
_BITS_OF_A_SCORE = 8
_ENOUGH_BITS = 16  # so that chance gives a false alarm at under one rotation in 65,000


class RewriteCheck:
    """Call it with the new file's rows, block by block. It raises if the old log had them too.

    `is_suspect` says that the file came as a rewrite does: long from the start, with the old log
    gone. Lines that hardly vary then count as evidence too. `is_gone` says that no other file has
    the old log, so that nothing shows a rotation. What may be chance is then refused as well.
    """

    def __init__(
        self, name: str, old: Excerpt, *, is_suspect: bool = False, is_gone: bool = False
    ) -> None:
        self._name = name
        self._is_suspect, self._is_gone = is_suspect, is_gone
        self._is_plain = is_gone and not landmarks.last_run(old.tail)
        self._old_first = old.head.splitlines()[:_LINES_COMPARED]
        self._old_last = old.tail.splitlines()[-_LINES_COMPARED:]
        self._old_ending = b"\n".join(landmarks.last_run(old.tail))
        self._head = b""
        self._before = b""  # the end of the last block, as the old ending may span two

    def whole(self, blocks: Iterable[bytes], start: int) -> None:
        """Check a file from its first byte, given where its rows start."""
        for block in blocks:
            self(block[start:])
            start = max(start - len(block), 0)

    def __call__(self, rows: bytes) -> None:
        text = self._before + rows.replace(b"\r", b"")
        self._before = text[len(text) - len(self._old_ending) :]
        is_rewrite = bool(self._old_ending) and self._old_ending in text
        may_be_rewrite = False
        if room := landmarks.EXCERPT_BYTES - len(self._head):
            self._head += rows[:room]
            first = self._head.splitlines()[:_LINES_COMPARED]
            is_rewrite |= _is_edit(self._old_first, first) or _is_trim(self._old_last, first)
            if self._is_suspect:
                is_rewrite |= _are_nearly_equal(self._old_first, first)
                is_rewrite |= _is_within(self._old_last, first[: _LINES_COMPARED // 2])
            may_be_rewrite = self._is_gone and self._may_repeat(first)
        if is_rewrite:
            raise ValueError(
                f"{self._name} has been edited or trimmed since it was counted, so its old rows "
                "cannot be told from its new ones; replay it from the start"
            )
        if may_be_rewrite:
            raise undecided(self._name)

    def _may_repeat(self, first: list[bytes]) -> bool:
        if self._is_plain or len(self._old_last) < _FEW_LINES:
            return any(map(bytes.strip, set(first) & {*self._old_first, *self._old_last}))
        return bool(_trimmed_to(self._old_last, first))


def undecided(name: str) -> ValueError:
    return ValueError(
        f"{name} has been truncated or replaced, and its rows are too few or too alike to show "
        "whether it is a new log or the old one edited or trimmed. Replay it from the start, and "
        "rotate it by renaming or copying it to a name that ends in .1"
    )


def _are_nearly_equal(old: Sequence[bytes], new: Sequence[bytes]) -> bool:
    """Even if they hardly vary, so that `_is_edit` would put it down to chance."""
    compared = min(len(old), len(new))
    return compared >= _FEW_LINES and sum(map(operator.ne, old, new)) <= 1 + compared // 100


def _is_within(old: Sequence[bytes], new: Sequence[bytes]) -> bool:
    return len(new) >= _FEW_LINES and b"\n".join(new) in b"\n".join(old)


def _is_edit(old: Sequence[bytes], new: Sequence[bytes]) -> bool:
    """Whether more lines are the same in the same places than chance allows."""
    pairs = list(zip(old, new, strict=False))
    same = [line for line, other in pairs if line == other]
    ways = math.comb(len(pairs), len(same))
    return _is_beyond_chance(same, old, ways)


def _is_trim(old: list[bytes], new: list[bytes]) -> bool:
    same = _trimmed_to(old, new)
    return bool(same) and _is_beyond_chance(same, old, len(old))


def _trimmed_to(old: list[bytes], new: list[bytes]) -> list[bytes]:
    """The last of the old lines, if the new ones start with them."""
    for start in range(len(old)):
        if old[start : start + 1] == new[:1] and new[0].strip():
            same = new[: len(old) - start]
            if old[start : start + len(same)] == same:
                return same
    return []


def _is_beyond_chance(same: Sequence[bytes], old: Sequence[bytes], ways: int) -> bool:
    """Whether a new log would hardly have these lines of the old, in any of so many ways."""
    counts = Counter(same)
    # Lines that are drawn at random are these lines with a chance of 2**-bits at most.
    bits = sum(count * math.log2(len(same) / count) for count in counts.values())
    if len(old) < _FEW_LINES:  # too few to show how much lines vary, so go by their looks
        scored = sum(bool(re.search(rb"\d\.\d", line)) for line in counts)
        bits = max(bits, _BITS_OF_A_SCORE * scored)
    is_random = 2 * len(counts) > len(same) or landmarks.is_varied(same)  # not sorted or cyclic
    return is_random and bits - math.log2(ways) >= _ENOUGH_BITS
