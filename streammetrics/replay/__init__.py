"""Prediction logs to a report: what the `streammetrics` command does, for Python.

from streammetrics.replay import replay

report = replay("predictions.csv", by="region")
report["roc"].auc
"""

import threading
from collections.abc import Callable, Iterable
from typing import TYPE_CHECKING, Any

from streammetrics.files import FilePath

try:
    from streammetrics.replay import state
    from streammetrics.replay.counting.counter import BadRowError
    from streammetrics.replay.options import Options
    from streammetrics.replay.report import Report
    from streammetrics.replay.reporting.gates import Outcome
    from streammetrics.replay.run import Progress, Run
    from streammetrics.replay.sources import paths
except ModuleNotFoundError as error:
    raise ModuleNotFoundError(
        f"replaying logs needs {error.name} and the rest of the cli extra: "
        'pip install "streammetrics[cli]", or pip install ".[cli]" in a clone of streammetrics',
        name=error.name,
    ) from error

if TYPE_CHECKING:
    from streammetrics.replay.comparing.report import ComparisonReport

__all__ = [
    "BadRowError",
    "ComparisonReport",
    "Options",
    "Outcome",
    "Report",
    "compare",
    "follow",
    "merge",
    "replay",
]


def __getattr__(name: str) -> Any:
    if name != "ComparisonReport":
        raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
    from streammetrics.replay.comparing.report import ComparisonReport  # most runs need none

    return ComparisonReport


def replay(
    logs: Any,
    *,
    save: FilePath | None = None,
    checkpoint: FilePath | None = None,
    progress: Progress | None = None,
    stop: threading.Event | None = None,
    exclude: Iterable[FilePath] = (),
    preview: Callable[[Report], None] | None = None,
    **options: Any,
) -> Report:
    """Count the rows of logs, and report their metrics.

    If scores crowd into shared bins, the logs are read again with a focus on those scores, unless
    one of them can be read only once or there is a checkpoint.

    Args:
        logs: One or a list of: a path, a pattern, a folder, "-" for standard input, a pandas or
            Polars frame, a DuckDB relation, or any Arrow stream.
        save: Where to write the state, for `merge` and `compare`. With `id`, it keeps buckets of
            the ids so that it can be paired, unless `unit` is "".
        checkpoint: Where to keep the state and the read positions, and to resume from.
        progress: Called after each chunk with the share read, from 0 to 1, and the rows counted.
        stop: Once set, the replay ends with a report that is marked `interrupted`.
        exclude: Files that are not logs, though a pattern or a folder has them.
        preview: Called once, with the report of the first rows. An error in it ends the replay.
        **options: The fields of `Options`, which are the command's flags.

    Raises:
        BadRowError: A row cannot be counted, and `skip_bad_rows` is not set.
        ValueError: Any other bad input, such as logs that share rows.
    """
    given = _of_one_model(options)
    if save is not None and given.id and options.get("unit") is None:
        given.for_comparing = True
    return Run(logs, given, checkpoint, save, progress, stop, exclude, preview).once()


def follow(
    logs: FilePath | Iterable[FilePath],
    refresh: Callable[[Report], None] | None = None,
    *,
    save: FilePath | None = None,
    checkpoint: FilePath | None = None,
    progress: Progress | None = None,
    stop: threading.Event | None = None,
    exclude: Iterable[FilePath] = (),
    preview: Callable[[Report], None] | None = None,
    **options: Any,
) -> Report:
    """Like `replay`, but go on counting new rows and new files until `stop` is set.

    Ctrl-C also ends it with a report, unless it comes while the logs are being read. It is then
    raised as usual, and the last checkpoint stands.

    Args:
        logs: One or a list of: a path, a pattern or a folder.
        refresh: Called with the report so far, at most once a second and only if it has changed.
        save: Where to write the state at each refresh.
        checkpoint: As for `replay`.
        progress: As for `replay`.
        stop: Once set, the run ends with its last report.
        exclude: As for `replay`.
        preview: Called once, with the report of the first chunk that is counted.
        **options: As for `replay`.

    Raises:
        ValueError: As for `replay`; or a log was rewritten, so that rows would count twice.
    """
    given = _of_one_model(options)
    run = Run(logs, given, checkpoint, save, progress, stop, exclude, preview, following=True)
    return run.follow(refresh)


def compare(
    a: Any,
    b: Any = None,
    *,
    progress: Progress | None = None,
    exclude: Iterable[FilePath] = (),
    **options: Any,
) -> "ComparisonReport":
    """Whether model B is better than model A, over all rows and by slice.

    The rows are paired by `unit` or `id`, and by row within one log. With `id`, two logs are
    compared on the ids that both have.

    Args:
        a: A's logs, as for `replay`, or its saved states. With no `b`, the logs of both models.
        b: B's logs or saved states.
        progress: As for `replay`. It starts again for the second log.
        exclude: Files that are not logs, though a pattern or a folder has them.
        **options: The fields of `Options`, for both sides. `score_b` and `pred_b` name B's
            columns, and `score` and `pred` are then A's.

    Raises:
        BadRowError: A row cannot be counted, and `skip_bad_rows` is not set.
        ValueError: Any other bad input, or the sides cannot be compared: they have other positive
            labels or classes, or disagree on the truth of an id.
    """
    from streammetrics.replay.comparing.report import ComparisonReport
    from streammetrics.replay.comparing.sides import SideReader

    reader = SideReader(Options(**options), progress, paths.as_list(exclude))
    return ComparisonReport(reader.sides(a, b))


def _of_one_model(options: dict[str, Any]) -> Options:
    given = Options(**options)
    if given.has_two_models:
        raise ValueError("score_b and pred_b name a second model; pass them to compare()")
    return given


def merge(
    states: FilePath | Iterable[FilePath],
    *,
    save: FilePath | None = None,
    allow_repeats: bool = False,
) -> Report:
    """The report of one or more saved states, as if their logs were replayed together.

    Args:
        states: Paths, patterns or folders of files from `save`, `checkpoint` or an accumulator.
        save: Where to write the merged state.
        allow_repeats: Whether to count sources that read alike, and shards that share ids, which
            are otherwise refused.

    Raises:
        ValueError: A file is damaged, their options differ, or two have counted the same rows.
    """
    found = paths.expand(paths.as_list(states), states=True)
    paths.check_outputs({"--save": save}, ())
    total = state.merged(found, allow_repeats=allow_repeats)
    if save is not None:
        total.write(save)
    return Report(total)
