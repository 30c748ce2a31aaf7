"""Which files hold rows that have not been counted, and from where on."""

import os
from collections.abc import Generator, Iterable, Sequence
from contextlib import ExitStack, closing
from copy import copy
from dataclasses import dataclass, replace
from typing import NamedTuple

from streammetrics.replay.reading.columns import Columns
from streammetrics.replay.reading.table import Request
from streammetrics.replay.sources.identity import names
from streammetrics.replay.sources.identity.fingerprints import Excerpt, Source
from streammetrics.replay.sources.identity.overlaps import LONG_BYTES, Index, could_share_rows
from streammetrics.replay.sources.identity.rewrites import RewriteCheck
from streammetrics.replay.sources.logs import FileLog, Log, TextLog, open_log, survey, text_of
from streammetrics.replay.sources.paths import identity, identity_of, stamp_of

MOST_OPEN = 128  # well under the usual limits on open files
START_OVER = "To start over, delete the checkpoint"

Logs = Generator[Log, None, None]


@dataclass(eq=False)
class Home:
    """The file that has all of a source's rows, and any that follow them."""

    source: Source
    path: str | None  # None once it has been moved out of sight
    key: object  # the file's identity
    log: FileLog | None  # while it is open
    stamp: tuple[int, ...] = ()  # the file's, when it was last read to its end
    excerpt: Excerpt | None = None  # if it is text
    can_grow: bool = False
    is_first: bool = False  # whether the source was first counted at this path
    is_new: bool = False  # whether its source is of this run, and so may yet turn out to be a copy
    same_start: Source | None = None  # a short log that it is allowed to resemble


class Predecessor(NamedTuple):
    """The source that was last at a path. `home` is what it had there, if that was in this run."""

    source: Source
    home: Home | None = None
    was_renamed: bool = False


class Tracker:
    """Gives each file's uncounted rows as a log, which is counted before the next is asked for.

    A source has one home at most. Another file with its rows is a copy, and is passed over if that
    is beyond doubt. Any other overlap is a ValueError.

    Attributes:
        sources: All that have been counted, in part or whole.
        copies: For each file that was passed over, the path of the log that has its rows.
        waiting: The files that are only half written so far.
        empty: The name and the columns of the first log that had a header and no rows.
    """

    def __init__(self, request: Request, sources: list[Source], *, growing: bool) -> None:
        self.sources = sources
        self.copies: dict[str, str] = {}
        self.waiting: set[str] = set()
        self.empty: tuple[str, Columns] | None = None
        self._request = request
        self._growing = growing
        # With ids, repeats are dropped row by row.
        self._allow_repeats = request.options.allow_repeats or bool(request.options.id)
        self._known_copies: set[str] = set()
        self._index = Index(sources)
        self._homes: dict[object, Home] = {}  # by the file's identity
        self._home_of: dict[Source, Home] = {}
        self._open_homes: dict[Home, None] = {}  # the one that was read longest ago comes first
        self._predecessors = {source.path: Predecessor(source) for source in sources}

    def close(self) -> None:
        for home in list(self._open_homes):
            self._close(home)

    def resume(self, paths: Sequence[str], copies: Iterable[str]) -> None:
        """Find the sources of a checkpoint, which may have been renamed or compressed since."""
        self._known_copies = set(copies)
        for path in paths:
            if before := self._predecessors.get(os.path.abspath(path)):
                self._adopt(path, before.source)
        for path in paths if self._missing() else ():
            if identity(path) not in self._homes:
                self._place(path, only_known=True)
        for source in self._missing():
            if source.path not in map(os.path.abspath, paths):
                raise ValueError(
                    f"the checkpoint has counted {source.path}, which is not among the logs. "
                    + START_OVER
                )
            raise _changed(source)

    def _missing(self) -> list[Source]:
        return [x for x in self.sources if x not in self._home_of and not x.rotated]

    def unread(self, path: str) -> Logs:
        """The log at a path, unless it is empty, a copy, or known to have nothing new."""
        home = self._homes.get(identity(path)) or self._place(path)
        if home and not home.stamp:
            if not self._reopen(home):
                raise _changed(home.source)
            yield from self._read(home)

    def unread_table(self, log: Log) -> Logs:
        """A log that has no file, and so is only checked once it has been counted."""
        with closing(log):
            if log.has_no_rows:
                self._note_empty(log)
                return
            self.sources.append(log.source)
            yield log
        self._require_new(log.source)
        self._index.add(log.source)

    def _read(self, home: Home) -> Logs:
        assert home.log is not None
        home.stamp = stamp_of(home.log.stream.status())
        yield home.log
        if home.is_new:
            self._require_new(home.source, but_for=home.same_start)
        self._index.add(home.source)
        self._rest(home)

    def _rest(self, home: Home) -> None:
        """For now the home has nothing more to count."""
        self._close(home)

    # Homes

    def _settle(self, path: str, log: FileLog) -> Home:
        """Make a file the home of its log's source."""
        home = Home(log.source, path, identity_of(log.stream.status()), None)
        home.is_first = not log.source.rotated
        self._homes[home.key] = self._home_of[log.source] = home
        self._predecessors.pop(os.path.abspath(path), None)
        self._known_copies.discard(os.path.abspath(path))
        self._hold_open(home, log)
        return home

    def _hold_open(self, home: Home, log: FileLog) -> None:
        home.log = log
        if isinstance(log, TextLog):
            home.excerpt, home.can_grow = log.excerpt, log.growing
        self._open_homes.pop(home, None)
        self._open_homes[home] = None
        if len(self._open_homes) > MOST_OPEN:
            self._close(next(iter(self._open_homes)))

    def _close(self, home: Home) -> None:
        if home.log is not None:
            home.log.close()
            home.log, home.excerpt = None, home.excerpt and home.excerpt.shortened()
            del self._open_homes[home]

    def _reopen(self, home: Home) -> bool:
        """Whether the home is open past its source's rows, or could be opened there."""
        if home.log is None and home.path and (log := self._opened_past(home.path, home.source)):
            self._hold_open(home, log)
        return home.log is not None

    def _opened_past(self, path: str, source: Source) -> FileLog | None:
        with ExitStack() as failing:
            log = open_log(path, self._request, growing=self._growing)
            if log is None or not failing.enter_context(closing(log)).skip(source):
                return None
            failing.pop_all()
            return log

    def _adopt(self, path: str, source: Source) -> Home | None:
        """Make a file the home of a source, if it starts with all of that."""
        if not (log := self._opened_past(path, source)):
            return None
        where, old = os.path.abspath(path), self._home_of.get(source)
        before = self._predecessors.get(where)
        is_back = before and before.source is source and before.home and before.home.is_first
        rotated = not is_back and (source.rotated or (old is None and source.path != where))
        if old:
            self._release(old)
            self.copies[source.path] = where
        source.rotated, former = rotated, source.path
        self._rename(source, path)
        self._index.add(source)
        home = self._settle(path, log)
        if self._predecessors.get(former) == Predecessor(source):  # it moved between two runs
            as_counted = replace(home, excerpt=copy(home.excerpt))
            self._predecessors[former] = Predecessor(source, as_counted)
        if log.is_at_end():
            home.stamp, source.held_back = stamp_of(log.stream.status()), False
            self._rest(home)
        return home

    def _rename(self, source: Source, path: str) -> None:
        if source.path != os.path.abspath(path):
            source.path = os.path.abspath(path)
            self.sources.remove(source)
            self.sources.append(source)  # of those with one path, the last is the one still there

    def _release(self, home: Home) -> None:
        """The source has lost its home, and may turn up in another file."""
        self._close(home)
        del self._homes[home.key], self._home_of[home.source]
        if home.path:
            self._predecessors[os.path.abspath(home.path)] = Predecessor(home.source, home)

    # Files that have not been seen before

    def _place(self, path: str, *, only_known: bool = False, fresh: bool = False) -> Home | None:
        """The home that a file is, or None if it has no rows to count.

        Args:
            only_known: Whether to leave it alone unless it is the home of a source.
            fresh: Whether it has appeared while the logs were being followed.
        """
        log = open_log(path, self._request, growing=self._growing)
        if log is None:
            return None
        with ExitStack() as unused:
            unused.callback(log.close)
            self.copies.pop(log.source.path, None)
            self.waiting.discard(log.source.path)
            if log.has_no_rows:
                self._note_empty(log)
                return None
            seen = self._look_at(path, log)
            for other in self._candidates(seen, fresh=fresh) if log.stream.is_regular else ():
                is_known, home = self._place_as(path, seen, other, fresh=fresh)
                if is_known:
                    return home
            if only_known:
                return None
            same_start = self._check_successor(path, log, seen)
            self._require_new(seen, but_for=same_start)
            unused.pop_all()
        self.sources.append(log.source)
        home = self._settle(path, log)
        home.is_new, home.same_start = True, same_start
        return home

    def _note_empty(self, log: Log) -> None:
        self.empty = self.empty or (log.name, log.table.columns)
        if isinstance(log, TextLog) and log.growing and not log.is_at_end():
            self.waiting.add(log.source.path)

    def _look_at(self, path: str, log: FileLog) -> Source:
        """Its source, as far as that must be known before a row of it is counted."""
        if not self._growing and not self.sources:
            return log.source
        seen, is_all = log.preview()
        if is_all:
            return seen
        if not log.stream.is_regular or not (self._growing or self._index.related(seen)):
            return log.source  # which has no rows yet
        return survey(path, self._request.options.encoding, seen.start)

    def _candidates(self, seen: Source, *, fresh: bool) -> list[Source]:
        related = self._index.related(seen)
        if 0 < seen.row_bytes < LONG_BYTES and (fresh or self._is_taken_for_a_copy(seen.path)):
            # The index does not find every source that so short a file is the start of.
            longer = (x for x in self.sources if seen.size < x.size and seen.may_start(x))
            related += [x for x in longer if could_share_rows(seen, x)]
        return related

    def _is_taken_for_a_copy(self, path: str) -> bool:
        return path in self._known_copies or names.is_backup(path)

    def _place_as(
        self, path: str, seen: Source, other: Source, *, fresh: bool
    ) -> tuple[bool, Home | None]:
        """Whether a file is the log of another source; and its home, if it is not passed over."""
        short = seen if seen.size < other.size else other
        if not short.may_start(other if short is seen else seen):
            return False, None
        is_same = self._is_same_log(seen, other, short)
        if home := self._home_of.get(other):
            being_rotated = fresh and home.can_grow and names.is_rotated(seen.path, other.path)
            if self._allow_repeats and not being_rotated:
                return False, None
            if (is_same or being_rotated) and self._starts_with(home, seen):
                self.copies[seen.path] = other.path
                self._known_copies.add(seen.path)
                return True, None
            if fresh and (is_same or being_rotated) and not self._starts_with(home, other):
                self._release(home)  # it was truncated or moved just now
                return self._place_as(path, seen, other, fresh=fresh)
        if is_same and short is other:
            adopted = self._adopt(path, other)
            return adopted is not None, adopted
        if is_same and not home:
            self.waiting.add(seen.path)
            return True, None
        return False, None

    def _is_same_log(self, seen: Source, other: Source, short: Source) -> bool:
        """Of two that start alike, whether that is beyond doubt. Short logs may do so by chance."""
        is_homeless, is_varied = other not in self._home_of, short.opening is not None
        before = self._predecessors.get(seen.path)
        if before and before.source is other and (is_homeless or self._was_short(before, seen)):
            return not self._was_short(before, seen)
        if names.are_copies(seen.path, other.path) or names.is_backup(other.path):
            return True
        if seen.size <= other.size and self._is_taken_for_a_copy(seen.path):
            return True
        is_rotated = names.is_rotated(seen.path, other.path)
        if is_homeless:
            return is_varied or is_rotated or short.row_bytes >= LONG_BYTES or not other.rotated
        return is_varied and (
            self._growing or is_rotated or names.is_rotated(other.path, seen.path)
        )

    @staticmethod
    def _was_short(before: Predecessor, seen: Source) -> bool:
        """Whether a short log was renamed aside, so that the next is new though it starts alike."""
        old = before.source
        is_backup = names.are_copies(seen.path, old.path)
        return before.was_renamed and old.row_bytes < LONG_BYTES and not is_backup

    def _starts_with(self, home: Home, source: Source) -> bool:
        if home.path is None:
            return False
        encoding = self._request.options.encoding if home.excerpt else None
        try:
            with closing(text_of(home.path, encoding)) as blocks:
                return source.is_start_of(blocks)
        except FileNotFoundError:
            return False

    def _check_successor(self, path: str, log: FileLog, seen: Source) -> Source | None:
        """Refuse a rewrite of the log that was at the path. Return that log if it may be alike."""
        before = self._predecessors.get(seen.path)
        if before is None or before.home is None or not before.source.marks:
            return None
        old, excerpt = before.source, before.home.excerpt
        if self._was_short(before, seen) and (old.may_start(seen) or seen.may_start(old)):
            return old
        if self._allow_repeats:
            return None
        if excerpt and isinstance(log, TextLog):
            check = RewriteCheck(log.name, excerpt, is_as_long=seen.size >= 0.9 * old.size)
            check.whole(text_of(path, self._request.options.encoding), seen.start)
            log.inspect = RewriteCheck(log.name, excerpt)  # as it may be only half written yet
        elif old not in self._home_of:
            raise ValueError(f"{log.name} has been replaced, and its rows cannot be told apart")
        return None

    def _require_new(self, source: Source, but_for: Source | None = None) -> None:
        for other in () if self._allow_repeats else self._index.overlapping(source, strict=False):
            if other is not but_for:
                both = " and ".join(dict.fromkeys((other.name, source.name)))
                problem = "share rows" if other.path != source.path else "repeats its earlier rows"
                raise ValueError(
                    f"{both} {problem}, which would count twice. Leave one out; or if they only "
                    "read alike, pass --allow-repeats"
                )


def _changed(source: Source) -> ValueError:
    return ValueError(
        f"{source.path} has been edited, replaced or truncated since the checkpoint counted it. "
        f"If it was rotated, name the older file too. {START_OVER}"
    )
