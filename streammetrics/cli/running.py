"""The commands replay, merge and report."""

import signal
import threading
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from typing import TYPE_CHECKING, Any

from streammetrics.cli.ending import INTERRUPTED, complain
from streammetrics.cli.output import Output
from streammetrics.cli.progress import progress_bar

if TYPE_CHECKING:
    from streammetrics.replay import Report


def run(arguments: dict[str, Any]) -> int:
    from streammetrics import replay

    command, files = arguments.pop("command"), arguments.pop("files")
    output = Output(arguments)
    output.check_files(files, arguments, states=command != "replay")
    if command == "replay":
        report = _replay(files, output, arguments)
    else:
        threshold = arguments.pop("threshold")
        report = replay.merge(files, **arguments)
        report = report if threshold is None else report.at_threshold(threshold)
    if report.interrupted:
        complain(f"interrupted after {report.rows:,} rows; run it again to go on from there")
        return INTERRUPTED
    return output.finish(report)


def _replay(logs: list[str], output: Output, arguments: dict[str, Any]) -> "Report":
    from streammetrics import replay

    follows = arguments.pop("follow")
    with ExitStack() as stack:
        if follows or arguments["checkpoint"] is not None:
            arguments["stop"] = stack.enter_context(_stop_on_signals())
        catching_up = stack.enter_context(ExitStack())
        arguments["progress"] = catching_up.enter_context(progress_bar())
        arguments["exclude"] = list(output.files.values())
        arguments["preview"] = output.preview if output.gates.limits else None
        if not follows:
            return replay.replay(logs, **arguments)

        def refresh(report: "Report") -> None:
            catching_up.close()
            output.show(output.as_asked(report), live=True)

        return replay.follow(logs, refresh, **arguments)


@contextmanager
def _stop_on_signals() -> Iterator[threading.Event]:
    """Ctrl-C and SIGTERM let the run finish its chunk and save, where they would end it."""
    stop = threading.Event()
    on_main_thread = threading.current_thread() is threading.main_thread()
    kinds = (signal.SIGINT, signal.SIGTERM) if on_main_thread else ()
    handlers = {kind: signal.signal(kind, lambda *_: stop.set()) for kind in kinds}
    try:
        yield stop
    finally:
        for kind, handler in handlers.items():
            signal.signal(kind, handler)
