"""Prediction logs to a report: what the `streammetrics` command does, for Python.

from streammetrics.replay import replay

report = replay("predictions.csv", by="region")
report["roc"].auc
"""

import threading
from collections.abc import Callable, Iterable
from typing import Any

from streammetrics.files import FilePath

try:
    from streammetrics.replay import state
    from streammetrics.replay.counting.counter import BadRowError
    from streammetrics.replay.options import Options
    from streammetrics.replay.report import Report
    from streammetrics.replay.run import Progress, Run
    from streammetrics.replay.sources import paths
except ModuleNotFoundError as error:
    raise ModuleNotFoundError(
        f"replaying logs needs {error.name} and the rest of the cli extra: "
        'pip install "streammetrics[cli]", or pip install ".[cli]" in a clone of streammetrics',
        name=error.name,
    ) from error

__all__ = ["BadRowError", "Options", "Report", "follow", "merge", "replay"]


def replay(
    logs: FilePath | Iterable[FilePath],
    *,
    save: FilePath | None = None,
    checkpoint: FilePath | None = None,
    progress: Progress | None = None,
    stop: threading.Event | None = None,
    **options: Any,
) -> Report:
    """Count logs, given as paths, patterns or "-" for standard input. Bad input is a ValueError.

    Args:
        save: Where to write the state, for `merge`.
        checkpoint: Where to keep the state and the read positions, and to resume from.
        progress: Called after each chunk with the share read, from 0 to 1, and the rows counted.
        stop: Once set, the replay ends with a report that is marked `interrupted`.
        **options: The fields of `Options`, which are the command's flags.
    """
    return Run(logs, Options(**options), checkpoint, save, progress, stop).once()


def follow(
    logs: FilePath | Iterable[FilePath],
    refresh: Callable[[Report], None] | None = None,
    *,
    save: FilePath | None = None,
    checkpoint: FilePath | None = None,
    progress: Progress | None = None,
    stop: threading.Event | None = None,
    exclude: Iterable[FilePath] = (),
    **options: Any,
) -> Report:
    """Like `replay`, but go on counting new rows until Ctrl-C, SIGTERM or `stop`.

    Args:
        refresh: Called with the report so far, at most once a second and only if it has changed.
        exclude: Files that are not logs, though a pattern may come to match them.
    """
    run = Run(logs, Options(**options), checkpoint, save, progress, stop)
    return run.follow(refresh, paths.as_list(exclude))


def merge(
    states: FilePath | Iterable[FilePath],
    *,
    save: FilePath | None = None,
    allow_repeats: bool = False,
) -> Report:
    """The report of one or more saved states. A source that two of them count is refused."""
    found = paths.expand(paths.as_list(states))
    paths.check_outputs({"--save": save}, ())
    total = state.merged(found, allow_repeats=allow_repeats)
    if save is not None:
        total.write(save)
    return Report(total)
