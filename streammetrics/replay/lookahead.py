"""The next files of a folder, opened and partly parsed while an earlier one is counted."""

import os
from collections.abc import Callable, Iterable
from concurrent.futures import Future, ThreadPoolExecutor
from contextlib import ExitStack, closing, suppress
from typing import Any

from streammetrics.replay.reading.request import Request
from streammetrics.replay.sources.logs import FileLog, open_log
from streammetrics.replay.sources.paths import STANDARD_INPUT

# A longer log keeps the threads busy by itself, and a workbook takes many times its size to open.
_MOST_BYTES = 16 << 20


class Lookahead:
    """For files that no longer grow. Whatever goes wrong with one is raised when its turn comes.

    Args:
        prepare: Does on another thread what can be done for a log before its turn.
    """

    def __init__(
        self, pool: ThreadPoolExecutor, request: Request, prepare: Callable[[FileLog], None]
    ) -> None:
        self._pool, self._request, self._prepare = pool, request, prepare
        self._started: dict[str, Future[FileLog | None]] = {}

    def start(self, logs: Iterable[Any]) -> None:
        """Begin on those that are short files."""
        for path in logs:
            if isinstance(path, str) and path not in self._started and _is_short_file(path):
                self._started[path] = self._pool.submit(self._prepared, path)

    def opener(self, path: str) -> Callable[[], FileLog | None] | None:
        """If the path was started on, what gives its log, which the caller must then close."""
        return (lambda: self._started.pop(path).result()) if path in self._started else None

    def close(self) -> None:
        while self._started:
            _, opening = self._started.popitem()
            if not opening.cancel() and not opening.exception() and (log := opening.result()):
                log.close()

    def _prepared(self, path: str) -> FileLog | None:
        log = open_log(path, self._request, growing=False)
        if not log or log.has_no_rows:
            return log
        with suppress(ValueError), ExitStack() as failing:
            self._prepare(failing.enter_context(closing(log)))
            failing.pop_all()
            return log
        # Left to its turn, as another fault may come before this one.
        return open_log(path, self._request, growing=False)


def _is_short_file(path: str) -> bool:
    return path != STANDARD_INPUT and os.path.isfile(path) and os.path.getsize(path) <= _MOST_BYTES
