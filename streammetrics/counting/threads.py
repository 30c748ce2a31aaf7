"""Independent tasks side by side. NumPy lets go of the interpreter's lock while it works."""

import os
from _thread import allocate_lock, start_new_thread
from collections import deque
from collections.abc import Callable, Iterable, Iterator
from contextlib import suppress
from contextvars import copy_context
from typing import Generic, TypeVar

T = TypeVar("T")

WORTH_THREADS = 1 << 19  # values, in all the tasks together
_MOST_THREADS = 4


def threads_for(size: int) -> int:
    if size < WORTH_THREADS:
        return 1
    cores = len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count()
    return min(cores or 1, _MOST_THREADS)


def side_by_side(tasks: Iterable[Callable[[], T]], size: int) -> Iterator[T]:
    """The tasks' results in order, with only a few under way. The tasks must change nothing shared.

    A thread pool's locks can be left held by Ctrl-C. These threads can simply be abandoned.
    """
    if (threads := threads_for(size)) == 1:
        yield from (task() for task in tasks)
        return
    running: deque[_Job[T]] = deque()
    for task in tasks:
        running.append(_Job(task))
        with suppress(RuntimeError):  # as while Python exits, when a state may still be saved
            start_new_thread(copy_context().run, (running[-1].run,))
        if len(running) > threads:
            yield running.popleft().result()
    while running:
        yield running.popleft().result()


class _Job(Generic[T]):
    """A task for whichever thread comes first. Out of memory, a new one may die before it does."""

    __slots__ = ("_done", "_error", "_unclaimed", "_value")
    _value: T

    def __init__(self, task: Callable[[], T]) -> None:
        self._unclaimed = [task]
        self._error: Exception | None = None
        self._done = allocate_lock()
        self._done.acquire()

    def run(self) -> None:
        try:
            task = self._unclaimed.pop()
        except IndexError:
            return
        try:
            self._value = task()
        except Exception as error:
            self._error = error
        finally:
            self._done.release()

    def result(self) -> T:
        self.run()
        self._done.acquire()
        if self._error is not None:
            raise self._error
        return self._value
