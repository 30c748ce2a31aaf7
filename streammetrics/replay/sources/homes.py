"""Which file each source is in at present, with only so many of them open."""

import os
from collections.abc import Iterator
from contextlib import ExitStack, closing
from copy import copy
from dataclasses import dataclass, replace
from typing import NamedTuple

from streammetrics.replay.reading.request import Request
from streammetrics.replay.sources.identity.fingerprints import Excerpt, Source
from streammetrics.replay.sources.identity.overlaps import Index
from streammetrics.replay.sources.logs import FileLog, TextLog, open_log, text_of
from streammetrics.replay.sources.paths import Stamp, identity_of, stamp_of

MOST_OPEN = 128  # well under the usual limits on open files


@dataclass(eq=False)
class Home:
    """The file that has all of a source's rows, and any that follow them."""

    source: Source
    path: str | None  # None once it has been moved out of sight
    key: object  # the file's identity
    is_first: bool  # whether the source was first counted at this path
    log: FileLog | None = None  # while it is open
    stamp: Stamp | None = None  # the file's, when it was last read to its end
    excerpt: Excerpt | None = None  # if it is text
    can_grow: bool = False
    is_new: bool = False  # whether its source is of this run, and so may yet turn out to be a copy
    same_start: Source | None = None  # a short log that it is allowed to resemble


class Predecessor(NamedTuple):
    """The source that was last at a path, and the home that it had, if that is known."""

    source: Source
    home: Home | None = None
    was_renamed: bool = False


class Homes:
    """A source has one home at most, and a file is the home of one source at most.

    Attributes:
        index: Of all the sources, with a home or without.
        at: The homes, by the identity of their files.
        of: The homes, by their sources.
        predecessors: By absolute path, for each path that has no home now.
        lost: The homes that have been released, until their reader clears the list.
    """

    def __init__(self, request: Request, sources: list[Source], *, growing: bool) -> None:
        self.index = Index(sources)
        self.at: dict[object, Home] = {}
        self.of: dict[Source, Home] = {}
        self.predecessors = {source.path: Predecessor(source) for source in sources}
        self.lost: list[Home] = []
        self._sources = sources
        self._request = request
        self._growing = growing
        self._open: dict[Home, None] = {}  # the one that was read longest ago comes first

    def __iter__(self) -> Iterator[Home]:
        return iter(list(self.at.values()))

    def settle(self, path: str, log: FileLog) -> Home:
        """Make an open file the home of its log's source."""
        source = log.source
        home = Home(source, path, identity_of(log.stream.status()), is_first=not source.rotated)
        self.at[home.key] = self.of[source] = home
        self.predecessors.pop(os.path.abspath(path), None)
        self.hold_open(home, log)
        return home

    def adopt(self, path: str, source: Source) -> Home | None:
        """Make a file the home of a source that was counted before, if it starts with all of it."""
        if not (log := self._opened_past(path, source)):
            return None
        former, where, old = source.path, os.path.abspath(path), self.of.get(source)
        before = self.predecessors.get(where)
        is_back = before and before.source is source and before.home and before.home.is_first
        rotated = not is_back and (source.rotated or (old is None and former != where))
        if old:
            self.release(old)
        source.rotated = rotated
        self.rename(source, path)
        home = self.settle(path, log)
        if self.predecessors.get(former) == Predecessor(source):  # it moved between two runs
            as_counted = replace(home, excerpt=copy(home.excerpt))
            self.predecessors[former] = Predecessor(source, as_counted)
        if log.is_at_end():
            home.stamp, source.held_back = stamp_of(log.stream.status()), False
        return home

    def rename(self, source: Source, path: str) -> None:
        if source.path != os.path.abspath(path):
            source.path = os.path.abspath(path)
            self._sources.remove(source)
            self._sources.append(source)  # of those with one path, the last is the one still there
        self.index.add(source)

    def release(self, home: Home) -> None:
        """The source has lost its home, and may turn up in another file."""
        self.close(home)
        del self.at[home.key], self.of[home.source]
        home.source.rotated = True
        self.lost.append(home)
        if home.path:
            self.predecessors[os.path.abspath(home.path)] = Predecessor(home.source, home)

    def starts_with(self, home: Home, source: Source) -> bool:
        """Whether the file at a home's path starts with the bytes of any source, by checksum."""
        if home.path is None:
            return False
        encoding = self._request.options.encoding if home.excerpt else None
        try:
            with closing(text_of(home.path, encoding)) as blocks:
                return source.is_start_of(blocks)
        except FileNotFoundError:
            return False

    def reopen(self, home: Home) -> bool:
        """Whether the home is open past its source's rows, or could be opened there."""
        if home.log is None and home.path and (log := self._opened_past(home.path, home.source)):
            self.hold_open(home, log)
        return home.log is not None

    def _opened_past(self, path: str, source: Source) -> FileLog | None:
        with ExitStack() as failing:
            log = open_log(path, self._request, growing=self._growing)
            if log is None or not failing.enter_context(closing(log)).skip(source):
                return None
            failing.pop_all()
            return log

    def hold_open(self, home: Home, log: FileLog) -> None:
        """Until MOST_OPEN others have been opened or held since."""
        home.log = log
        if isinstance(log, TextLog):
            home.excerpt, home.can_grow = log.excerpt, log.growing
        self._open.pop(home, None)
        self._open[home] = None
        if len(self._open) > MOST_OPEN:
            self.close(next(iter(self._open)))

    def close(self, home: Home) -> None:
        if home.log is not None:
            home.log.close()
            home.log, home.excerpt = None, home.excerpt and home.excerpt.shortened()
            del self._open[home]
