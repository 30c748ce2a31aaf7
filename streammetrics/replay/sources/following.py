"""Logs that grow, move and vanish while they are being counted."""

import os
import time
from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager, suppress

from streammetrics.replay.reading.request import Request
from streammetrics.replay.sources.homes import Home, Predecessor
from streammetrics.replay.sources.identity import names
from streammetrics.replay.sources.identity.fingerprints import Source
from streammetrics.replay.sources.logs import TextLog
from streammetrics.replay.sources.paths import (
    Stamp,
    identity,
    identity_of,
    neighbours,
    stamp_of,
    status_of,
)
from streammetrics.replay.sources.streams import CutShortError
from streammetrics.replay.sources.tracking import Logs, Opener, Tracker, cannot_tell_rotation

SETTLING_SECONDS = 1.0  # how long a rotated log's last line is given to get its line end
PATIENCE_SECONDS = 60.0  # how long a half-written file may stand still before it counts as damaged
_ALWAYS_VERIFIED_BYTES = 1 << 20
_VERIFIED_PER_SECOND = 64 << 20  # bytes of longer logs, so that checksums take little of the time


class ReplacedError(ValueError):
    """A file in a log's place is refused. The sources now say that the log is missing."""


class Follower(Tracker):
    """A tracker that keeps the latest logs open, so that it can finish them wherever they go."""

    def __init__(self, request: Request, sources: list[Source]) -> None:
        super().__init__(request, sources, growing=True)
        self._passed: dict[str, Stamp] = {}  # the stamps of files that had nothing new
        self._unverified: dict[Home, None] = {}  # those that have changed since their checksum
        self._next_verification = 0.0
        self._vacated: dict[Home, str] = {}  # the paths that open logs were moved from
        self._copied: dict[Home, float] = {}  # since when logs have awaited their truncation

    def unread(self, path: str, opener: Opener | None = None) -> Logs:
        with self._patient(path):
            yield from super().unread(path, opener)

    def changed(self, paths: Sequence[str]) -> Logs:
        """The logs that have more rows than at the last call, of those known and those named."""
        listed = {identity(path): path for path in paths}
        for home in self._homes:
            yield from self._catch_up(home, listed)
        self._verify()
        self._look_for_lost()
        for home in (found for found in self._homes if not found.stamp):
            yield from self._catch_up(home, listed)
        for key, path in listed.items():
            if key not in self._homes.at:
                with self._patient(path):
                    self._consider(path)
            if (new := self._homes.at.get(key)) and not new.stamp and self._homes.reopen(new):
                yield from self._read(new)
        present = set(map(os.path.abspath, paths))
        for path in (self.copies.keys() | self.waiting | self._passed.keys()) - present:
            self.copies.pop(path, None)
            self.waiting.discard(path)
            self._passed.pop(path, None)

    def _consider(self, path: str) -> None:
        where, stamp = os.path.abspath(path), stamp_of(os.stat(path))
        if self._passed.get(where) == stamp:
            return
        before = self._homes.predecessors.get(where)
        try:
            if not self._place(path, fresh=True):
                self._passed[where] = stamp
        except CutShortError:
            raise
        except ValueError as error:
            if before is None or before.source in self._homes.of:
                raise
            before.source.rotated = False
            raise ReplacedError(*error.args) from error

    @contextmanager
    def _patient(self, path: str) -> Iterator[None]:
        """Leave a file for the next time if it has just gone, or is still being written."""
        with suppress(FileNotFoundError):
            try:
                yield
            except CutShortError:
                status = os.stat(path)
                still = time.time() - max(status.st_mtime, status.st_ctime)
                if still > PATIENCE_SECONDS or identity_of(status) in self._homes.at:
                    raise
                self.waiting.add(os.path.abspath(path))

    def _rest(self, home: Home) -> None:
        if isinstance(home.log, TextLog) and home.log.growing:
            self._homes.hold_open(home, home.log)
        else:
            self._homes.close(home)

    def _look_for_lost(self) -> None:
        """A log that was just rotated may have gone on in a file that no pattern names."""
        while self._homes.lost:
            home = self._homes.lost.pop()
            self._unverified.pop(home, None)
            self._vacated.pop(home, None)
            was_waiting = self._copied.pop(home, None) is not None
            self._passed.clear()  # one of those may be all that is left of it
            if not (home.path and home.can_grow and home.stamp):
                continue
            copies = list(self._rotated_copies(home, home.stamp.changed)) if was_waiting else []
            if len(copies) > 1:  # it was truncated unseen
                raise cannot_tell_rotation(home.source, copies[0])
            for path, status in neighbours(home.path):
                is_recent = status.st_mtime_ns >= home.stamp.written
                is_free = identity_of(status) not in self._homes.at
                is_older = names.is_rotated(path, home.path) or names.is_renumbered(path, home.path)
                if is_recent and is_free and is_older:
                    with suppress(OSError, ValueError):  # it need not be a log at all
                        self._place(path, only_known=True, fresh=True)

    def _verify(self) -> None:
        """An edit in the middle of an open log shows only in the checksum of all of it."""
        for home in list(self._unverified):
            if home.source.size > _ALWAYS_VERIFIED_BYTES:
                if time.monotonic() < self._next_verification:
                    continue
                self._next_verification = time.monotonic() + home.source.size / _VERIFIED_PER_SECOND
            del self._unverified[home]
            is_there = self._homes.at.get(identity(home.path or "")) is home
            if is_there and not self._homes.starts_with(home, home.source):
                self._homes.release(home)

    def _catch_up(self, home: Home, listed: Mapping[object, str]) -> Logs:
        if home.path is None or identity(home.path) != home.key:
            self._trace(home, listed)
        log = home.log
        status = log.stream.status() if log else status_of(home.path)
        if status is None or identity_of(status) != home.key:
            self._homes.release(home)
            return
        if self._has_been_left(home, status) and isinstance(log, TextLog):
            log.growing, home.stamp = False, None
        if stamp_of(status) != home.stamp:
            # A compressed file that has changed is looked at anew, as it may be half written.
            if not ((home.can_grow or not home.stamp) and self._goes_on(home)):
                self._homes.release(home)
                return
            if self._awaits_truncation(home):
                return
            self._unverified[home] = None
            yield from self._read(home)
        if not status.st_nlink:
            self._homes.release(home)

    def _awaits_truncation(self, home: Home) -> bool:
        """A log of like rows that was just copied may be the old one still, or already the next."""
        older = home.stamp and next(self._rotated_copies(home, home.stamp.changed), None)
        if not older:
            self.waiting.discard(home.source.path)
            return False
        self.waiting.add(home.source.path)
        if time.monotonic() - self._copied.setdefault(home, time.monotonic()) > PATIENCE_SECONDS:
            raise cannot_tell_rotation(home.source, older)
        return True

    def _goes_on(self, home: Home) -> bool:
        """Whether the file is open, and still has what was read from it."""
        with suppress(FileNotFoundError):
            return home.log.stream.is_intact() if home.log else self._homes.reopen(home)
        return False

    def _trace(self, home: Home, listed: Mapping[object, str]) -> None:
        """Note where a file has gone, if it has been renamed."""
        old = home.path
        if home.log and not home.log.stream.status().st_nlink:
            return
        near = {identity_of(status): path for path, status in neighbours(old)} if old else {}
        new = listed.get(home.key) or near.get(home.key)
        if home.log is None:  # once a closed file is deleted, another may get its identity
            status = status_of(new)
            if not (status and home.stamp and stamp_of(status).has_content_of(home.stamp)):
                return
            home.stamp = stamp_of(status)
        home.path, home.source.rotated = new, True
        if old:
            self._homes.predecessors[os.path.abspath(old)] = Predecessor(home.source, home, True)
            self._vacated.setdefault(home, old)
        if new:
            self._homes.rename(home.source, new)
            self._homes.predecessors.pop(home.source.path, None)

    def _has_been_left(self, home: Home, status: os.stat_result) -> bool:
        """Whether the writer has moved on from a renamed log, whose last line is then finished."""
        if not home.source.held_back or home not in self._vacated or not status.st_nlink:
            return False
        successor = status_of(self._vacated[home])
        is_quiet = time.time() - status.st_mtime > SETTLING_SECONDS
        return successor is not None and successor.st_size > 0 and is_quiet
