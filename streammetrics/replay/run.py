"""A replay from start to end: its logs, its checkpoint, and following."""

import os
import signal
import threading
import time
from collections.abc import Callable, Iterable, Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack, closing, contextmanager, suppress

from streammetrics.files import FilePath
from streammetrics.replay.counting.counter import PARSERS, Counter
from streammetrics.replay.options import Options
from streammetrics.replay.query.parsing import connect
from streammetrics.replay.report import Report
from streammetrics.replay.sources import paths as files
from streammetrics.replay.sources import resuming
from streammetrics.replay.sources.fingerprints import Source
from streammetrics.replay.sources.logs import Log

CHECKPOINT_SECONDS = 0.5
REFRESH_SECONDS = 1.0
POLL_SECONDS = 0.1
SETTLING_SECONDS = 1.0

Progress = Callable[[float, int], None]


class _Pace:
    """Lets a job run every so often, and take at most a tenth of the time."""

    def __init__(self, seconds: float) -> None:
        self._seconds = seconds
        self._next = 0.0

    def run(self, job: Callable[[], None]) -> bool:
        start = time.monotonic()
        if start < self._next:
            return False
        job()
        self._next = start + max(self._seconds, 10 * (time.monotonic() - start))
        return True


class Run:
    def __init__(
        self,
        logs: FilePath | Iterable[FilePath],
        options: Options,
        checkpoint: FilePath | None,
        save: FilePath | None,
        progress: Progress | None,
        stop: threading.Event | None,
    ) -> None:
        self._patterns = files.as_list(logs)
        self._options = options
        self._checkpoint = None if checkpoint is None else os.fspath(checkpoint)
        self._save = None if save is None else os.fspath(save)
        self._progress = progress
        self._stop = stop or threading.Event()
        self._interrupted = False
        self._paths = files.expand(self._patterns)
        files.require_distinct(self._paths)
        files.check_outputs({"--checkpoint": checkpoint, "--save": save}, self._paths)
        self._checkpoints = _Pace(CHECKPOINT_SECONDS)
        self._changes = self._changes_kept = 0
        self._following = False
        self._open: dict[tuple[int, int], Log] = {}  # the logs being followed

    def once(self) -> Report:
        """Count the logs as they are."""
        with self._started(growing=self._checkpoint is not None):
            self._count_new(self._paths)
            return self._finish()

    def follow(self, refresh: Callable[[Report], None] | None, outputs: Sequence[str]) -> Report:
        """Count the logs as they grow, until told to stop. `outputs` are never taken for logs."""
        self._following = True
        own = [path for path in (*outputs, self._save, self._checkpoint) if path]
        own += [os.path.realpath(path) + ".lock" for path in own]
        refreshes, shown = _Pace(REFRESH_SECONDS), None

        def show() -> None:
            report = self._report(finished=False)
            if refresh:
                refresh(report)

        with self._started(growing=True):
            self._count_new(self._paths)
            while not self._stopped:
                self._checkpoints.run(self._write_checkpoint)
                if self._counter.state and shown != self._changes and refreshes.run(show):
                    shown = self._changes
                time.sleep(POLL_SECONDS)
                self._poll(own)
            return self._finish()

    @contextmanager
    def _started(self, *, growing: bool) -> Iterator[None]:
        self._growing = growing
        for path in self._paths if growing else ():
            if path == files.STANDARD_INPUT or not os.path.isfile(path):
                raise ValueError("--checkpoint and --follow need files, as a pipe can't be reread")
        with ExitStack() as stack:
            state = None
            if self._checkpoint is not None:
                taken_up = resuming.checkpoint_state(self._checkpoint, self._options)
                state = stack.enter_context(taken_up)
            if growing:
                stack.enter_context(self._catching_signals())
            self._database = stack.enter_context(connect())
            stack.callback(self._close_logs)
            pool = stack.enter_context(ThreadPoolExecutor(PARSERS))
            self._counter = Counter(self._options, state, pool)
            self._unclaimed: list[Source] = []  # counted, and not now open
            if state:
                state.record.sources = [source for source in state.record.sources if source.marks]
                self._unclaimed += state.record.sources
            yield

    def _close_logs(self) -> None:
        for log in self._open.values():
            log.close()

    @contextmanager
    def _catching_signals(self) -> Iterator[None]:
        """An exception in the middle of counting would spoil the state, so only raise a flag."""

        def note(*_: object) -> None:
            self._interrupted = True

        on_main_thread = threading.current_thread() is threading.main_thread()
        kinds = (signal.SIGINT, signal.SIGTERM) if on_main_thread else ()
        handlers = {kind: signal.signal(kind, note) for kind in kinds}
        try:
            yield
        finally:
            for kind, handler in handlers.items():
                signal.signal(kind, handler)

    @property
    def _stopped(self) -> bool:
        return self._interrupted or self._stop.is_set()

    def _open_log(self, path: str) -> Log:
        return Log(path, self._options, self._database, growing=self._growing)

    def _count_new(self, paths: Sequence[str]) -> None:
        """Open each log, and count it from where the state has it."""
        earlier = resuming.pair_up(paths, self._unclaimed, self._open_log)
        sizes = [os.path.getsize(path) if os.path.isfile(path) else 0 for path in paths]
        total, done = max(sum(sizes), 1), 0
        for path, size in zip(paths, sizes, strict=True):
            if self._stopped:
                return
            source = earlier.get(path)
            if self._following or not (
                source and source.finished and resuming.is_unchanged(source, path)
            ):
                with ExitStack() as stack:
                    log = stack.enter_context(self._open_log(path))
                    self._resume(log, source)
                    self._count(log, done / total, size / total)
                    if self._following:
                        self._open[log.identity] = log
                        stack.pop_all()
            done += size

    def _resume(self, log: Log, counted: Source | None) -> None:
        if counted is not None:
            if not log.skip(counted):
                raise resuming.lost(counted)
            self._counter.admit(log)
            vars(counted).update(vars(log.source), rotated=counted.rotated)
            log.source = counted
            self._unclaimed = [source for source in self._unclaimed if source is not counted]
            self._changes += 1

    def _count(self, log: Log, share_before: float = 0, share: float = 0) -> None:
        is_new = log.table is None
        if not log.read_layout():
            return
        if is_new:
            self._counter.admit(log).record.sources.append(log.source)
        held_back = log.source.held_back
        with closing(self._counter.count(log)) as steps:
            for _ in steps:
                self._changes += 1
                self._checkpoints.run(self._write_checkpoint)
                if self._progress and self._counter.state:
                    rows = self._counter.state.record.counted
                    self._progress(share_before + share * log.share_read, rows)
                if self._stopped:
                    return
        self._changes += is_new or held_back != log.source.held_back

    def _poll(self, own: Sequence[str]) -> None:
        for log in list(self._open.values()):
            if not self._stopped:
                self._catch_up(log)
        known = {*self._open, *map(files.identity, own)}
        found = {files.identity(p): p for each in self._patterns for p in files.matching(each)}
        # While the writer has not moved on to a new file, the old one is still followed.
        waiting = {log.path for log in self._open.values()}
        new = [path for key, path in found.items() if key not in known and path not in waiting]
        with suppress(FileNotFoundError):  # renamed again just now; the next poll finds it
            if new := [path for path in new if not self._is_unsettled(path)]:
                self._count_new(new)

    def _catch_up(self, log: Log) -> None:
        truncated, replaced, deleted = log.was_truncated(), log.was_replaced(), log.was_deleted()
        if log.is_parquet and replaced and deleted:
            raise ValueError(f"{log.name} has been replaced, and its rows cannot be told apart")
        if log.growing and not truncated:
            log.growing = deleted or not replaced  # a log that was moved aside is finished
            self._count(log)
        if (truncated or replaced or deleted) and not self._stopped:
            source = log.source
            source.rotated = True
            # Unless the rows live on elsewhere, the next file at this path may be a longer copy.
            if not (deleted or (truncated and source.is_telling)):
                source.stamp = []
            self._unclaimed.append(source)
            self._open.pop(log.identity).close()

    def _is_unsettled(self, path: str) -> bool:
        """Whether a new file may be half written, or the copy of a log about to be truncated."""
        if not 0 <= time.time() - os.stat(path).st_ctime < SETTLING_SECONDS:
            return False
        with self._open_log(path) as log:
            if not log.growing or not log.read_layout():
                return True
            live = [other.source for other in self._open.values()]
            longer = [source for source in self._unclaimed if source.stamp]
            return any(source.marks and log.resembles(source) for source in live + longer)

    def _write_checkpoint(self) -> None:
        state = self._counter.state
        if self._checkpoint is not None and state and self._changes_kept != self._changes:
            state.write(self._checkpoint, self._options.flags())
            self._changes_kept = self._changes

    def _report(self, *, finished: bool, interrupted: bool = False) -> Report:
        state = self._counter.state
        assert state is not None
        report = Report(state, interrupted=interrupted)
        self._counter.require_sense(report, finished=finished)
        if self._save is not None and not interrupted:
            state.write(self._save)
        return report

    def _finish(self) -> Report:
        if self._counter.state is None:
            problem = "has no rows yet" if self._growing else "is empty"
            name = files.shown(self._paths[0]) if len(self._paths) == 1 else "every log"
            raise ValueError(f"{name} {problem}")
        self._changes += 1
        self._write_checkpoint()
        interrupted = self._stopped and not self._following
        return self._report(finished=not self._stopped, interrupted=interrupted)
