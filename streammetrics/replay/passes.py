"""One pass over the logs, through every stage: to the counter, or first to the join."""

import collections
import os
from collections.abc import Callable, Generator, Sequence
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack, closing, suppress
from dataclasses import replace
from itertools import accumulate, pairwise
from typing import Any

from streammetrics.replay.counting.accounts import Accounts
from streammetrics.replay.counting.backlog import Backlog
from streammetrics.replay.counting.counter import RowCounter
from streammetrics.replay.counting.saved.truths import Truth
from streammetrics.replay.feeding import Feeder
from streammetrics.replay.lookahead import Lookahead
from streammetrics.replay.options import Options
from streammetrics.replay.query.parsed import THREADS, Parsed
from streammetrics.replay.query.parser import Parser, connect
from streammetrics.replay.reading.columns import Column, Columns
from streammetrics.replay.reading.request import Request
from streammetrics.replay.sources.following import Follower
from streammetrics.replay.sources.identity.ids import IdSample
from streammetrics.replay.sources.identity.landmarks import digest
from streammetrics.replay.sources.logs import FileLog, Log, blamed
from streammetrics.replay.sources.paths import identity
from streammetrics.replay.sources.tables import TableLog
from streammetrics.replay.sources.tracking import Logs, Tracker
from streammetrics.replay.state import ReplayState

Span = tuple[float, float]  # the shares of all the input at which a log starts and ends


class Pass:
    """Each of its generators pauses whenever `state()` is whole, so it may be left there.

    Args:
        resumed: The state to go on from, if any.
        growing: Whether the logs may be written to later, and counted on from here.
        following: Whether that will be in this pass, by `count_changes`.
        sampled: Whether its sources will be compared with any others.
        counting: Makes its counter.
    """

    def __init__(
        self,
        options: Options,
        resumed: ReplayState | None = None,
        *,
        growing: bool = False,
        following: bool = False,
        sampled: bool,
        counting: Callable[..., RowCounter] = RowCounter,
    ) -> None:
        self.rereadable = True
        self._options = options
        self._growing = growing
        self._sampled = sampled
        self.backlog = Backlog()
        self._ids = IdSample()
        self._truth = Truth()
        self._truths: dict[str, Truth] = {}
        resumed = resumed if resumed and resumed.sources else None  # a header alone binds nothing
        accounts = resumed.accounts if resumed else Accounts()
        self.counter = counting(options, accounts, resumed.accumulator if resumed else None)
        sources = [source for source in resumed.sources if source.marks] if resumed else []
        self._copies = resumed.copies if resumed else {}
        # A log that was waiting may have been copied before the checkpoint was written.
        is_settled = resumed and not any(source.path in resumed.waiting for source in sources)
        self._since = resumed.written if resumed and is_settled else 0
        self._unadmitted: list[tuple[str, Columns]] = []  # until a truth file shows the other roles
        self._reading: object = None  # the identity of the file or table that is being read
        self._answers: dict[object, list[Column]] = {}  # each log's predictions and scores
        with ExitStack() as stack:
            database = stack.enter_context(connect())
            self._request = Request(options, database, "log" if options.truth_files else "both")
            stack.callback(self._request.scratch.close)
            self._join = None
            if options.id or options.truth_files:
                from streammetrics.replay.query.joining.join import Join  # only if it is needed

                self._join = stack.enter_context(Join(options))
            self.tracker = (
                Follower(self._request, sources)
                if following
                else Tracker(self._request, sources, growing=growing)
            )
            stack.callback(self.tracker.close)
            self._pool = pool = stack.enter_context(ThreadPoolExecutor(THREADS))
            self._feeder = Feeder(pool, self._admit, self._parser_for, self._take, sampled=sampled)
            self._resources = stack.pop_all()

    def close(self) -> None:
        self._resources.close()

    def state(self) -> ReplayState | None:
        """None until a log has shown its columns."""
        counter, tracker = self.counter, self.tracker
        if counter.accumulator is None:
            return None
        waiting = sorted(tracker.waiting)
        state = ReplayState(counter.accumulator, counter.accounts, tracker.sources, tracker.copies)
        return replace(state, waiting=waiting, ids=self._ids, truths=self._truths)

    def state_of_header(self) -> ReplayState | None:
        """What to show while a header is all there is. The first rows may still change it."""
        counter = RowCounter(self._options, Accounts(), None)
        if self.tracker.empty is None:
            return None
        with suppress(ValueError):
            counter.admit(*self.tracker.empty)
        if counter.accumulator is None:
            return None
        return ReplayState(
            counter.accumulator, counter.accounts, waiting=sorted(self.tracker.waiting)
        )

    def admit_empty(self) -> None:
        """If no log has rows, go by a header alone, though that cannot show what cells hold."""
        if self.counter.accumulator is None and self.tracker.empty:
            name, columns = self.tracker.empty
            if columns.side != "both":
                raise ValueError(f"{name} has a header and no rows")
            self.counter.admit(name, columns)

    def count(self, logs: Sequence[Any], truth: Sequence[Any] = ()) -> Generator[float, None, None]:
        """Count paths and tables as they are now, giving the share read after each chunk."""
        sizes = [_size(log) for log in (*logs, *truth)]
        edges = list(accumulate(sizes if any(sizes) else [1] * len(sizes), initial=0))
        spans = [(start / edges[-1], end / edges[-1]) for start, end in pairwise(edges)]
        paths = [log for log in logs if isinstance(log, str)]
        self.tracker.resume(paths, self._copies, self._since)
        yield from self._read(logs, spans, self.tracker, self._request)
        if truth:
            yield from self._read_truth(truth, spans[len(logs) :])
        if self._join and self.counter.accumulator is not None:
            for parsed in self._join.joined():
                self._truth.duplicates += parsed.taken_out["duplicate_labels"]
                self._count(parsed)
                yield 1

    def _read(
        self, logs: Sequence[Any], spans: Sequence[Span], tracker: Tracker, request: Request
    ) -> Generator[float, None, None]:
        with closing(Lookahead(self._pool, request, self._prepare)) as ahead:
            for place, (given, (start, end)) in enumerate(zip(logs, spans, strict=False)):
                if not self._growing:
                    ahead.start(logs[place + 1 : place + 2 + THREADS])
                if isinstance(given, str):
                    self._reading = identity(given)
                    unread = tracker.unread(given, ahead.opener(given))
                else:
                    self._reading = id(given)
                    unread = tracker.unread_table(TableLog(given, request))
                for part in self._fed(unread):
                    yield start + (end - start) * part

    def _prepare(self, log: FileLog) -> None:
        if self._join is None:  # whose parsers depend on the logs before them
            self._feeder.prepare(log)

    def _read_truth(
        self, truth: Sequence[Any], spans: Sequence[Span]
    ) -> Generator[float, None, None]:
        answers = self._unadmitted[0][1] if self._unadmitted else None
        request = replace(self._request, side="truth", answers=answers, separators={})
        skipped = collections.Counter(self.counter.accounts.skipped)
        with closing(Tracker(request, [], growing=False)) as tracker:
            yield from self._read(truth, spans, tracker, request)
        self._truth.skipped = dict(collections.Counter(self.counter.accounts.skipped) - skipped)
        if self._options.id:
            contents = sorted((source.size, source.checksum) for source in tracker.sources)
            self._truths[f"{digest([repr((contents, self._options.where)).encode()]):x}"] = (
                self._truth
            )
        if not tracker.sources:
            if tracker.empty is None:
                raise ValueError("--truth is empty; it needs a header, even if no label has come")
            self._admit_logs(tracker.empty[1])

    def count_changes(self, paths: Sequence[str]) -> Generator[float, None, None]:
        """Count what has been written since the last call, or since `count`."""
        assert isinstance(self.tracker, Follower)
        return self._fed(self.tracker.changed(paths))

    def _fed(self, logs: Logs) -> Generator[float, None, None]:
        with closing(logs):
            for log in logs:
                self.rereadable &= log.rereadable
                with closing(self._feeder.feed(log)) as steps:
                    for _ in steps:
                        self.tracker.require_new_so_far(log.source)
                        yield log.share_read

    def _admit(self, log: Log) -> None:
        columns = log.table.columns
        if columns.side == "both":
            self.counter.admit(log.name, columns)
        elif columns.side == "log":
            self._unadmitted.append((log.name, columns))
            self._answers[self._reading] = columns.of("pred", "score", "pred_b", "score_b")
        else:
            for column in columns.of("true"):
                if column in self._answers.get(self._reading, ()):
                    raise ValueError(
                        f"{log.name} is both a log and --truth, so its {column.name!r} would be "
                        "compared with itself; give --truth only the files of labels"
                    )
            self._admit_logs(columns)

    def _parser_for(self, log: Log) -> Parser:
        with blamed(log.name):
            supply = self._join.supply if self._join else None
            return Parser(log.table, self._request.database, self._options, supply)

    def _admit_logs(self, truth: Columns) -> None:
        while self._unadmitted:
            self.counter.admit(*self._unadmitted.pop(0), truth)

    def _count(self, parsed: Parsed) -> None:
        self.counter.add(parsed)
        is_sliced = self._options.by_columns or self._options.time
        # Two models' accumulator is put together on demand, which counts all that waits.
        is_due = is_sliced and self.backlog.is_due_after(parsed.rows)
        if is_due and (accumulator := self.counter.accumulator) is not None:
            self.backlog.clear(accumulator)

    def _take(self, parsed: Parsed) -> None:
        if self._join is None:
            self._count(parsed)
        else:
            self.counter.account(parsed)
            self._join.add(parsed)
            self._truth.rows += parsed.rows * parsed.origin.is_truth
            if self._sampled and parsed.ids and not parsed.origin.is_truth:
                hashes, rows = parsed.ids.high, parsed.scanned_rows
                self._ids = self._ids.with_hashes(hashes if rows is None else hashes.take(rows))


def _size(log: Any) -> int:
    return os.path.getsize(log) if isinstance(log, str) and os.path.isfile(log) else 0
