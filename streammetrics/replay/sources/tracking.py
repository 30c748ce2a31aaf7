"""Which files hold rows that have not been counted, and from where on."""

import os
from collections.abc import Callable, Generator, Iterable, Iterator, Sequence
from contextlib import ExitStack, closing
from functools import partial

from streammetrics.replay.reading.columns import Columns
from streammetrics.replay.reading.request import Request
from streammetrics.replay.sources.homes import Home, Homes, Predecessor
from streammetrics.replay.sources.identity import names
from streammetrics.replay.sources.identity.fingerprints import LONG_BYTES, Source
from streammetrics.replay.sources.identity.overlaps import (
    could_share_rows,
    is_conversion,
    overlap,
    overlap_so_far,
)
from streammetrics.replay.sources.identity.rewrites import RewriteCheck, undecided
from streammetrics.replay.sources.logs import (
    FileLog,
    Log,
    TextLog,
    is_in,
    open_log,
    survey,
    text_of,
)
from streammetrics.replay.sources.paths import (
    identity,
    identity_of,
    neighbours,
    shown,
    stamp_of,
    status_of,
)
from streammetrics.replay.sources.renumbering import renumbered

START_OVER = "To start over, delete the checkpoint"

Logs = Generator[Log, None, None]
Opener = Callable[[], FileLog | None]  # gives the log at a path, which was opened ahead of its turn


class Tracker:
    """Gives each file's uncounted rows as a log, which is counted before the next is asked for.

    A file with no rows but those of another is passed over, if it is beyond doubt a copy. Any
    other overlap is a ValueError.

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
        self._homes = Homes(request, sources, growing=growing)

    def close(self) -> None:
        for home in self._homes:
            self._homes.close(home)

    def resume(self, paths: Sequence[str], copies: Iterable[str], since: int = 0) -> None:
        """Find the sources of a checkpoint, which may have been renamed or compressed since.

        Args:
            since: When its logs were last known not to have been rotated, in nanoseconds.
        """
        self._known_copies = set(copies)
        latest = [before.source for before in self._homes.predecessors.values()]
        for source, moved_to in renumbered(latest, paths, self._request.options.encoding):
            if moved_to:
                self._adopt(moved_to, source)
            elif source.rotated:  # the file that now has its name is another log
                self._homes.predecessors.pop(source.path, None)
        for path in paths:
            before = self._homes.predecessors.get(os.path.abspath(path))
            if before and before.source not in self._homes.of:
                self._adopt(path, before.source)
        for path in paths if self._missing() else ():
            if identity(path) not in self._homes.at:
                self._place(path, only_known=True)
        for source in self._missing():
            if source.path not in map(os.path.abspath, paths):
                raise ValueError(
                    f"the checkpoint has counted {source.path}, which is not among the logs. "
                    + START_OVER
                )
            raise _changed(source)
        counted_whole = set(map(os.path.abspath, paths)) - self._known_copies
        for home in self._homes:
            # An older file that counts whole makes up for rows that the new one is taken to share.
            for older in self._rotated_copies(home, since):
                if os.path.abspath(older) not in counted_whole:
                    raise cannot_tell_rotation(home.source, older)

    def _rotated_copies(self, home: Home, since: int) -> Iterator[str]:
        """The only sign that a log of like rows was rotated, once the next has outgrown it."""
        if home.source.is_distinctive or not (home.path and home.can_grow):
            return
        encoding = self._request.options.encoding
        for path, status in neighbours(home.path, partial(names.is_rotated, live=home.path)):
            is_free = identity_of(status) not in self._homes.at and not names.is_backup(path)
            if is_free and status.st_ctime_ns > since and is_in(home.source, path, encoding):
                yield path

    def _adopt(self, path: str, source: Source) -> Home | None:
        former = source.path if source in self._homes.of else None
        if home := self._homes.adopt(path, source):
            self._known_copies.discard(source.path)
            if former:
                self.copies[former] = source.path
            if home.stamp:
                self._rest(home)
        return home

    def _missing(self) -> list[Source]:
        return [x for x in self.sources if x not in self._homes.of and not x.rotated]

    def unread(self, path: str, opener: Opener | None = None) -> Logs:
        """The log at a path, unless it is empty, a copy, or known to have nothing new."""
        home = self._homes.at.get(identity(path)) or self._place(path, opener)
        if home and not home.stamp:
            if not self._homes.reopen(home):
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
        self._homes.index.add(log.source)

    def _read(self, home: Home) -> Logs:
        assert home.log is not None
        home.stamp = stamp_of(home.log.stream.status())
        yield home.log
        if home.is_new:
            self._require_new(home.source, but_for=home.same_start)
        self._homes.index.add(home.source)
        self._rest(home)

    def _rest(self, home: Home) -> None:
        """For now the home has nothing more to count."""
        self._homes.close(home)

    def _place(
        self,
        path: str,
        opener: Opener | None = None,
        *,
        only_known: bool = False,
        fresh: bool = False,
    ) -> Home | None:
        """The home that a file is, or None if it has no rows to count.

        Args:
            only_known: Whether to leave it alone unless it is the home of a source.
            fresh: Whether it has appeared while the logs were being followed.
        """
        log = opener() if opener else open_log(path, self._request, growing=self._growing)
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
        self._known_copies.discard(seen.path)
        home = self._homes.settle(path, log)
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
        may_be_known = bool(self.sources) if self._growing else self._homes.index.related(seen)
        if not log.stream.is_regular or not may_be_known:
            return log.source  # which has no rows yet
        return survey(path, self._request.options.encoding, seen.start)

    def _candidates(self, seen: Source, *, fresh: bool) -> list[Source]:
        related = self._homes.index.related(seen)
        if 0 < seen.row_bytes < LONG_BYTES and (fresh or self._is_taken_for_a_copy(seen.path)):
            # The index does not find every source that so short a file is the start of.
            longer = (x for x in self.sources if seen.size < x.size and seen.may_start(x))
            related += [x for x in longer if could_share_rows(seen, x)]
        return sorted(related, key=self._is_retired)  # a new copy is most likely of the live log

    def _is_retired(self, source: Source) -> bool:
        before = self._homes.predecessors.get(source.path)
        return source.rotated and not (before and before.source is source)

    def _is_taken_for_a_copy(self, path: str) -> bool:
        return path in self._known_copies or names.is_backup(path)

    def _place_as(
        self, path: str, seen: Source, other: Source, *, fresh: bool
    ) -> tuple[bool, Home | None]:
        """Whether a file is the log of another source; and its home, if it is not passed over."""
        short = seen if seen.size < other.size else other
        if not short.may_start(other if short is seen else seen):
            return False, None
        is_same = self._is_same_log(seen, other, short, fresh=fresh)
        if home := self._homes.of.get(other):
            being_rotated = fresh and home.can_grow and names.is_rotated(seen.path, other.path)
            if self._allow_repeats and not being_rotated:
                return False, None
            if (is_same or being_rotated) and self._homes.starts_with(home, seen):
                self.copies[seen.path] = other.path
                self._known_copies.add(seen.path)
                return True, None
            if fresh and (is_same or being_rotated) and not self._homes.starts_with(home, other):
                self._homes.release(home)  # it was truncated or moved just now
                return self._place_as(path, seen, other, fresh=fresh)
        if is_same and short is other:
            adopted = self._adopt(path, other)
            return adopted is not None, adopted
        if is_same and not home:
            self.waiting.add(seen.path)
            return True, None
        return False, None

    def _is_same_log(self, seen: Source, other: Source, short: Source, *, fresh: bool) -> bool:
        """Of two that start alike, whether that is beyond doubt. Short logs may do so by chance."""
        is_homeless, is_varied = other not in self._homes.of, short.opening is not None
        before = self._homes.predecessors.get(seen.path)
        if before and before.source is other:
            if self._was_set_aside(before, seen):
                return False
            if not other.is_distinctive and _was_overwritten(before.home, seen):
                if self._allow_repeats:
                    return False
                raise undecided(seen.name)
            if is_homeless:
                return True
        elif before and self._are_parts(other, seen):
            return False
        if names.are_copies(seen.path, other.path) or names.is_backup(other.path):
            return True
        if seen.size <= other.size and self._is_taken_for_a_copy(seen.path):
            return True
        is_rotated = names.is_rotated(seen.path, other.path)
        if is_homeless:
            is_long = short.row_bytes >= LONG_BYTES or short.ending is not None
            was_moved = not fresh and names.is_moved(seen.path, other.path)
            is_rotated |= names.is_renumbered(seen.path, other.path)
            return is_varied or is_long or is_rotated or was_moved or not other.rotated
        is_rotated |= names.is_rotated(other.path, seen.path)
        has_only_row_numbers = other.is_numbered and not other.values.landmarks
        return is_varied and (is_rotated or (self._growing and not has_only_row_numbers))

    def _was_set_aside(self, before: Predecessor, seen: Source) -> bool:
        """Whether a short or monotonous log was rotated, so the next is new if it starts alike."""
        old = before.source
        if not (old.may_recur and self._was_rotated(before, seen)):
            return False
        if before.was_renamed:
            return True
        # It was copied, and may not have been truncated yet.
        copy, live = status_of(old.path), status_of(seen.path)
        is_later = copy and live and live.st_mtime_ns > copy.st_ctime_ns
        is_plain = old.ending is None or not old.is_distinctive
        return is_plain and (seen.size < old.size or bool(is_later))

    def _are_parts(self, one: Source, other: Source) -> bool:
        """Whether they are two rotations of a log, one of which the other may repeat by chance."""
        return any(
            older.rotated
            and older.may_recur
            and not (names.is_backup(older.path) or names.is_backup(newer.path))
            and (newer.rotated or names.is_rotated(older.path, newer.path))
            and older in self._homes.of
            for older, newer in ((one, other), (other, one))
        )

    def _was_rotated(self, before: Predecessor, seen: Source) -> bool:
        """Whether the log lives on under another name, and not as a backup of its next version."""
        old = before.source
        is_backup = names.is_backup(old.path) or names.are_copies(old.path, seen.path)
        return (before.was_renamed or old in self._homes.of) and not is_backup

    def _check_successor(self, path: str, log: FileLog, seen: Source) -> Source | None:
        """Refuse a rewrite of the log that was at the path. Return that log if it may be alike."""
        before = self._homes.predecessors.get(seen.path)
        if before is None or before.home is None or not before.source.marks:
            return None
        old, excerpt = before.source, before.home.excerpt
        if self._was_set_aside(before, seen) and (old.may_start(seen) or seen.may_start(old)):
            return old
        if self._allow_repeats:
            return None
        if excerpt and isinstance(log, TextLog):
            is_gone = not self._was_rotated(before, seen)
            is_suspect = is_gone and seen.row_bytes >= old.row_bytes / 4
            if is_gone or not (old.is_monotonous or old.is_numbered):
                check = RewriteCheck(log.name, excerpt, is_suspect=is_suspect, is_gone=is_gone)
                check.whole(text_of(path, self._request.options.encoding), seen.start)
                # Again as it is read, since it may be only half written yet.
                log.inspect = RewriteCheck(log.name, excerpt, is_gone=is_gone)
        elif old not in self._homes.of:
            raise ValueError(f"{log.name} has been replaced, and its rows cannot be told apart")
        return None

    def require_new_so_far(self, source: Source) -> None:
        """Call it after each chunk, so that rows of another log never reach a checkpoint."""
        if self._growing and not self._allow_repeats and len(self.sources) > 1:
            for other in self._homes.index.related(source):
                if overlap_so_far(source, other) and not self._are_parts(source, other):
                    raise _shared(other, source)

    def _require_new(self, source: Source, but_for: Source | None = None) -> None:
        if self._allow_repeats:
            return
        for other in self._homes.index.related(source):
            # Rows are known only once they are counted, which is too late if they are kept.
            if (self._growing or is_conversion(source, other)) and names.are_conversions(
                source.path, other.path
            ):
                raise ValueError(
                    f"{other.name} and {source.name} seem to be one log in two formats, whose rows "
                    "would count twice. Leave one out; or if they differ, pass --allow-repeats"
                )
            is_allowed = other is but_for or self._are_parts(source, other)
            if not is_allowed and overlap(source, other, strict=False):
                raise _shared(other, source)


def _shared(first: Source, second: Source) -> ValueError:
    both = " and ".join(dict.fromkeys((first.name, second.name)))
    problem = "share rows" if first.path != second.path else "repeats its earlier rows"
    return ValueError(
        f"{both} {problem}, which would count twice. Leave one out; or if they only read alike, "
        "pass --allow-repeats"
    )


def _was_overwritten(home: Home | None, seen: Source) -> bool:
    """Of a text log. A compressed one loses its home even by growing."""
    if home is None or home.excerpt is None:
        return False
    return home.can_grow or home.key != identity(seen.path)


def cannot_tell_rotation(source: Source, older: str) -> ValueError:
    return ValueError(
        f"{source.name} seems to have been rotated to {shown(older)}, and its rows are too few or "
        "too alike to show which of them are new. Replay both from the start"
    )


def _changed(source: Source) -> ValueError:
    return ValueError(
        f"{source.path} has been edited, replaced or truncated since the checkpoint counted it. "
        f"If it was rotated, name the older file too. {START_OVER}"
    )
