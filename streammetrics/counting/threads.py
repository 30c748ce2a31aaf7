"""Independent tasks side by side. NumPy lets go of the interpreter's lock while it works."""

import os
from _thread import start_new_thread
from collections import deque
from collections.abc import Callable, Iterable, Iterator
from contextvars import copy_context
from queue import SimpleQueue
from typing import Any, TypeVar

T = TypeVar("T")

WORTH_THREADS = 1 << 19  # values, in all the tasks together
_MOST_THREADS = 4


def side_by_side(tasks: Iterable[Callable[[], T]], size: int) -> Iterator[T]:
    """The tasks' results in order, with only a few under way. The tasks must change nothing.

    A thread pool's locks can be left held by Ctrl-C. These threads can simply be abandoned.
    """
    cores = len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count()
    threads = min(cores or 1, _MOST_THREADS) if size >= WORTH_THREADS else 1
    if threads == 1:
        yield from (task() for task in tasks)
        return
    running: deque[SimpleQueue[Any]] = deque()
    for task in tasks:
        running.append(SimpleQueue())
        try:
            start_new_thread(copy_context().run, (_run, task, running[-1]))
        except RuntimeError:  # as while Python exits, when a state may still be saved
            _run(task, running[-1])
        if len(running) > threads:
            yield _result(running.popleft())
    while running:
        yield _result(running.popleft())


def _run(task: Callable[[], Any], answer: SimpleQueue[Any]) -> None:
    try:
        answer.put((task(), None))
    except Exception as error:
        answer.put((None, error))


def _result(answer: SimpleQueue[Any]) -> Any:
    result, error = answer.get()
    if error is not None:
        raise error
    return result
