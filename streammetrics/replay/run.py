"""A replay from start to end: its passes, its checkpoint, and following."""

import io
import os
import threading
import time
from collections.abc import Callable, Generator, Iterable, Iterator, Sequence
from contextlib import ExitStack, closing, contextmanager, suppress
from dataclasses import replace
from typing import Any

from streammetrics.accumulators.support.binning import MAX_FOCUS, checked_focus
from streammetrics.files import FilePath
from streammetrics.inputs.settings import shown
from streammetrics.replay import checkpoints
from streammetrics.replay.counting.counter import RowCounter
from streammetrics.replay.options import Options
from streammetrics.replay.passes import Pass
from streammetrics.replay.reading.opening import is_table_object
from streammetrics.replay.report import Report
from streammetrics.replay.sources import folders, paths
from streammetrics.replay.sources.following import ReplacedError
from streammetrics.replay.sources.identity import names
from streammetrics.replay.state import ReplayState

CHECKPOINT_SECONDS = 0.5
REFRESH_SECONDS = 1.0
POLL_SECONDS = 0.1
MOST_PASSES = 8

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
    """Refuses what cannot work before it reads a row. Call `once` or `follow`, a single time."""

    def __init__(
        self,
        logs: Any,
        options: Options,
        checkpoint: FilePath | None,
        save: FilePath | None,
        progress: Progress | None,
        stop: threading.Event | None,
        exclude: FilePath | Iterable[FilePath],
        preview: Callable[[Report], None] | None = None,
        *,
        following: bool = False,
        counting: Callable[..., RowCounter] = RowCounter,
    ) -> None:
        self._counting = counting
        self._options = options
        self._checkpoint = None if checkpoint is None else os.fspath(checkpoint)
        self._save = None if save is None else os.fspath(save)
        self._progress = progress
        self._preview = preview
        self._stop = stop or threading.Event()
        self._following = following
        self._growing = following or checkpoint is not None
        self._given = as_logs(logs)
        self._excluded = [*paths.as_list(exclude), *self._own_files()]
        self._truth = self._expanded(as_logs(options.truth_files)) if options.truth_files else []
        self._logs = self._expanded(self._given, [x for x in self._truth if isinstance(x, str)])
        inputs = [path for path in (*self._logs, *self._truth) if isinstance(path, str)]
        paths.check_outputs({"--checkpoint": checkpoint, "--save": save}, inputs)
        self._set_aside = self._files_set_aside(inputs)
        if self._truth and inputs.count(paths.STANDARD_INPUT) > 1:
            raise ValueError("standard input cannot be both a log and --truth")
        if self._growing:
            self._require_resumable()
        self._checkpoints = _Pace(CHECKPOINT_SECONDS)
        self._chunks = 0
        self._checkpointed: object = None

    def _own_files(self) -> list[str]:
        """The outputs, but not a log that is named as one by mistake, which is refused later."""
        outputs = [path for path in (self._save, self._checkpoint) if path]
        own = [x for x in outputs if not paths.has_bytes(x) or folders.is_saved_state(x)]
        return own + ([checkpoints.lock_of(self._checkpoint)] if self._checkpoint else [])

    def _files_set_aside(self, inputs: Sequence[str]) -> list[str]:
        given = (
            x for x in as_logs([*self._given, *self._options.truth_files]) if isinstance(x, str)
        )
        found = dict.fromkeys(path for each in given for path in paths.set_aside(each))
        known = set(map(paths.identity, [*inputs, *self._excluded])) if found else set()
        return [path for path in found if paths.identity(path) not in known]

    def _expanded(self, given: Sequence[Any], truth: Sequence[str] = ()) -> list[Any]:
        """A folder or a pattern of mixed events is all `truth` files; any other gives none."""
        if not given:
            raise ValueError("name at least one file")
        logs = []
        for each in given:
            if not isinstance(each, str):
                logs.append(each)
            elif self._following and os.path.isdir(each):  # which may be empty as yet
                logs += paths.matching(each, self._excluded)
            else:
                others = paths.matching(each, [*self._excluded, *truth]) if truth else []
                found = others or paths.expand([each], self._excluded)
                order_counts = self._options.id or self._options.truth_files
                logs += names.oldest_first(found) if order_counts else found
        paths.require_distinct([log for log in logs if isinstance(log, str)])
        tables = [id(log) for log in logs if not isinstance(log, str)]
        if len(set(tables)) < len(tables):
            raise ValueError("one table is given twice; it would count twice")
        return logs

    def _require_resumable(self) -> None:
        flag = "--follow" if self._following else "--checkpoint"
        if self._options.truth_files or self._options.id:
            other = "--truth" if self._options.truth_files else "--id"
            raise ValueError(
                f"{other} cannot be used with {flag}: a later row could change what was counted, "
                f"and a state keeps no ids. Replay the whole logs without {flag} each time"
            )
        for log in self._logs:
            if not isinstance(log, str):
                raise ValueError(f"{flag} needs files, as a table has no place to go on from")
            if log == paths.STANDARD_INPUT or not os.path.isfile(log):
                raise ValueError(f"{flag} needs files, as a pipe can't be reread")

    def once(self) -> Report:
        """Count the logs as they are."""
        with self._started(self._options) as first:
            self._drive(first, first.count(self._logs, self._truth))
            interrupted = self._stop.is_set()
            state = self._finished(first)
        report = Report(state, interrupted=interrupted)
        if first.rereadable and not self._growing and not interrupted:
            state, report = self._focused(state, report)
        if self._save is not None and not interrupted:
            state.write(self._save)
        return report

    def _focused(self, state: ReplayState, report: Report) -> tuple[ReplayState, Report]:
        """Read the logs again for as long as a focus would part crowded scores."""
        asked = used = checked_focus(self._options.focus)
        for _ in range(MOST_PASSES - 1):
            focus = report.result.remedy().focus if report.result.crowded else ()
            if not focus or focus == used or len(focus) > MAX_FOCUS:
                break
            again, options = None, replace(self._options, focus=focus)
            # The first pass found no fault, so one now means that the logs have changed.
            with suppress(ValueError, OSError), self._started(options) as later:
                self._drive(later, later.count(self._logs, self._truth))
                again = later.state()
            if again is None or _rows_of(again) != _rows_of(state):
                break
            again.set_aside = state.set_aside
            again.focus = [score for score in focus if score not in asked]
            state, report, used = again, Report(again), focus
        return state, report

    def follow(self, refresh: Callable[[Report], None] | None) -> Report:
        """Count the logs as they grow, until told to stop."""
        refreshes, last_shown = _Pace(REFRESH_SECONDS), None
        with self._started(self._options) as only:

            def show() -> None:
                has_rows = only.state() is not None
                state = self._sensible(only, finished=False) if has_rows else only.state_of_header()
                if state is not None:
                    report = self._saved(state)
                    if refresh:
                        refresh(report)

            self._drive(only, only.count(self._logs))
            pause = POLL_SECONDS
            while not self._stop.is_set():
                self._checkpoints.run(lambda: self._write_checkpoint(only))
                version = self._version(only)
                has_columns = only.state() or only.tracker.empty
                if has_columns and last_shown != version and refreshes.run(show):
                    last_shown = version
                if not self._wait(pause):
                    break
                start, chunks = time.monotonic(), self._chunks
                found = [p for each in self._given for p in paths.matching(each, self._excluded)]
                try:
                    self._drive(only, only.count_changes(found))
                except ReplacedError:
                    self._write_checkpoint(only)  # so that the next run refuses the file too
                    raise
                # Looking through many files in vain must not keep a core busy.
                idle = (time.monotonic() - start) * (chunks == self._chunks)
                pause = min(max(POLL_SECONDS, 5 * idle), 50 * POLL_SECONDS)
            return self._saved(self._finished(only))

    def _wait(self, seconds: float) -> bool:
        """Whether to go on. Ctrl-C here is a clean stop, as nothing is half counted."""
        try:
            return not self._stop.wait(seconds)
        except KeyboardInterrupt:
            self._stop.set()
            return False

    @contextmanager
    def _started(self, options: Options) -> Iterator[Pass]:
        with ExitStack() as stack:
            resumed = None
            if self._checkpoint is not None:
                taken_up = checkpoints.checkpoint_state(self._checkpoint, options, self._logs)
                resumed = stack.enter_context(taken_up)
            sampled = self._growing or self._save is not None or len(self._logs) > 1
            started = Pass(
                options,
                resumed,
                growing=self._growing,
                following=self._following,
                sampled=sampled,
                counting=self._counting,
            )
            yield stack.enter_context(closing(started))

    def _drive(self, current: Pass, steps: Generator[float, None, None]) -> None:
        with closing(steps):
            for share in steps:
                self._chunks += 1
                if self._preview and (state := current.state()):
                    preview, self._preview = self._preview, None
                    preview(Report(state))
                self._checkpoints.run(lambda: self._write_checkpoint(current))
                if self._progress:
                    self._progress(min(share, 1), current.counter.accounts.counted)
                if self._stop.is_set() and current.state():
                    return

    def _version(self, current: Pass) -> object:
        """It differs once there is something new to report or to keep."""
        tracker = current.tracker
        sources = [(source.path, source.held_back, source.rotated) for source in tracker.sources]
        return self._chunks, sources, dict(tracker.copies), set(tracker.waiting)

    def _write_checkpoint(self, current: Pass) -> None:
        state = current.state() if self._checkpoint is not None else None
        if self._checkpoint is not None and state and self._checkpointed != self._version(current):
            current.backlog.clear(state.accumulator)
            state.write(self._checkpoint, self._options.flags())
            self._checkpointed = self._version(current)

    def _finished(self, current: Pass) -> ReplayState:
        current.admit_empty()
        if current.state() is None:
            problem = "has no rows yet" if self._growing else "is empty"
            first, *others = self._logs or self._given
            raise ValueError(f"{'every log' if others else paths.shown(first)} {problem}")
        self._write_checkpoint(current)
        return self._sensible(current, finished=not self._stop.is_set())

    def _sensible(self, current: Pass, *, finished: bool) -> ReplayState:
        may_be_empty = self._growing or self._save is not None
        current.counter.require_sense(finished=finished, may_be_empty=may_be_empty)
        state = current.state()
        assert state is not None
        return replace(state, set_aside=list(filter(os.path.exists, self._set_aside)))

    def _saved(self, state: ReplayState) -> Report:
        if self._save is not None:
            state.write(self._save)
        return Report(state)


def as_logs(given: Any) -> list[Any]:
    """Paths as text, and tables as they are."""
    is_one = isinstance(given, str | os.PathLike | dict | io.IOBase) or is_table_object(given)
    logs = given if isinstance(given, Iterable) and not is_one else [given]
    return [_as_log(log) for log in logs]


def _as_log(given: Any) -> Any:
    if isinstance(given, str | os.PathLike):
        return os.fspath(given)
    if not is_table_object(given):
        raise ValueError(
            "a log is a path, a pandas or Polars frame, a DuckDB relation or an Arrow stream, "
            f"got {shown(given)}"
        )
    return given


def _rows_of(state: ReplayState) -> object:
    """Equal for two passes over the same rows."""
    return state.accounts, [(x.path, x.size, x.checksum, x.lines) for x in state.sources]
