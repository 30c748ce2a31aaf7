"""The `streammetrics` command: arguments in, report out."""

import argparse
import csv
import gc
import importlib
import math
import os
import re
import signal
import sys
import threading
from collections.abc import Iterator, Sequence
from contextlib import ExitStack, contextmanager
from typing import TYPE_CHECKING, Any

from streammetrics import __version__
from streammetrics.inputs.scores.checks import SCALES
from streammetrics.results.records import Reading
from streammetrics.results.text import printable

if TYPE_CHECKING:
    from streammetrics.replay import Report

PAST_LIMIT, FAILED, INTERRUPTED, PIPE_CLOSED = 1, 2, 130, 141
_CLEAR_SCREEN = "\x1b[H\x1b[2J"


def command() -> int:
    """`main`, for a process that ends with it."""
    status = main()
    gc.freeze()  # or Python would search all that is loaded for garbage, a tenth of a short run
    return status


def main(argv: Sequence[str] | None = None) -> int:
    arguments = vars(_parser().parse_args(_with_negatives(sys.argv[1:] if argv is None else argv)))
    del arguments["given"]
    try:
        return _run(arguments)
    except KeyboardInterrupt:
        return INTERRUPTED
    except BrokenPipeError:  # such as `| head`; Python would complain again as it exits
        os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stdout.fileno())
        return PIPE_CLOSED
    except OSError as error:
        _complain(f"{error.filename}: {error.strerror}" if error.filename else str(error))
    except (ValueError, OverflowError, ModuleNotFoundError) as error:
        _complain(str(error))
    return FAILED


def _complain(message: str) -> None:
    print(f"streammetrics: {printable(message)}", file=sys.stderr)


def _run(arguments: dict[str, Any]) -> int:
    from streammetrics import replay
    from streammetrics.replay.sources import paths

    command, files = arguments.pop("command"), arguments.pop("files")
    output = _Output(arguments)
    if output.html is not None:
        others = [arguments[name] for name in ("save", "checkpoint") if arguments.get(name)]
        patterns = [*files, *(arguments.get("truth") or ())]
        inputs = [x for each in patterns for x in paths.matching(each, states=command != "replay")]
        paths.check_outputs({"--html": output.html}, inputs, others)
        importlib.import_module("streammetrics.html")  # if it is missing, say so before the work
    if command == "replay":
        report = _replay(files, output, arguments)
    else:
        report = replay.merge(files, **arguments)
    if report.interrupted:
        _complain(f"interrupted after {report.rows:,} rows; run it again to go on from there")
        return INTERRUPTED
    output.show(report)
    failures = output.failures(report)
    for failure in failures:
        _complain(failure)
    return PAST_LIMIT if failures else 0


def _replay(logs: list[str], output: "_Output", arguments: dict[str, Any]) -> "Report":
    from streammetrics import replay

    follows = arguments.pop("follow")
    with ExitStack() as stack:
        if follows or arguments["checkpoint"] is not None:
            arguments["stop"] = stack.enter_context(_stop_on_signals())
        catching_up = stack.enter_context(ExitStack())
        arguments["progress"] = catching_up.enter_context(_progress_bar())
        arguments["exclude"] = [output.html] if output.html else []
        if not follows:
            return replay.replay(logs, **arguments)

        def refresh(report: "Report") -> None:
            catching_up.close()
            output.show(report, live=True)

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


class _Once(argparse.Action):
    """Stores a value, and refuses another where argparse would let the last one win."""

    def __call__(self, parser: Any, namespace: Any, value: Any, flag: str | None = None) -> None:
        given = vars(namespace).setdefault("given", {})
        if given.setdefault(self.dest, value) != value:
            parser.error(f"{flag} is given twice, as {given[self.dest]!r} and as {value!r}")
        setattr(namespace, self.dest, value)


class _Output:
    def __init__(self, arguments: dict[str, Any]) -> None:
        """Takes the output's flags out of the arguments."""
        from streammetrics.replay.reporting.gates import require_likely_side

        self.html: str | None = arguments.pop("html")
        self._as_json: bool = arguments.pop("json")
        self._floors, self._ceilings = arguments.pop("fail_under"), arguments.pop("fail_over")
        for limits, at_least in ((self._floors, True), (self._ceilings, False)):
            for path, limit in limits:
                require_likely_side(path, limit, at_least=at_least)
        self._shown: list[tuple[str, str]] | None = None

    def show(self, report: "Report", *, live: bool = False) -> None:
        notes = report.notes()  # they account for every row, so they change if anything does
        if notes == self._shown:
            return
        if self.html is not None:
            report.save_html(self.html)
        if self._as_json:
            sys.stdout.writelines(report.json_pieces())
        else:
            redraw = live or self._shown is not None
            before = (_CLEAR_SCREEN if sys.stdout.isatty() else "\n") if redraw else ""
            encoding = sys.stdout.encoding or "utf-8"
            text = str(report).encode(encoding, "backslashreplace").decode(encoding)
            sys.stdout.write(before + text)
        print(flush=True)
        self._shown = notes

    def failures(self, report: "Report") -> list[str]:
        gates = [
            ("least", report.is_at_least, self._floors),
            ("most", report.is_at_most, self._ceilings),
        ]
        return [
            f"{path} is {_shown(report.reading(path))}, and must be at {side} {limit}"
            for side, keeps, limits in gates
            for path, limit in limits
            if not keeps(path, limit)
        ]


def _shown(reading: Reading) -> str:
    is_bare = not (reading.is_range or math.isnan(reading.value))
    return str(reading.value) if is_bare else reading.shown(undefined="undefined")


@contextmanager
def _progress_bar() -> Iterator[Any]:
    if not sys.stderr.isatty():
        yield None
        return
    from rich import progress
    from rich.console import Console

    columns = progress.BarColumn(), progress.TextColumn("{task.description}")
    with progress.Progress(
        *columns, progress.TimeRemainingColumn(), console=Console(stderr=True), transient=True
    ) as bar:
        task = bar.add_task("0 rows", total=None)

        def update(share: float, rows: int) -> None:
            # The length of a pipe is unknown, so its share stays 0 and the bar only pulses.
            bar.update(
                task, total=1 if share else None, completed=share, description=f"{rows:,} rows"
            )

        yield update


def _with_negatives(argv: Sequence[str]) -> list[str]:
    """argparse would take the value in `--labels -1,1` or `--threshold -1e-3` for a flag."""
    joined: list[str] = []
    for argument in argv:
        takes_value = joined[-1:] in (["--labels"], ["--ignore"], ["--threshold"], ["--focus"])
        if takes_value and re.match(r"-[\d.]", argument):
            joined[-1] += f"={argument}"
        else:
            joined.append(argument)
    return joined


def _listed(text: str) -> list[str]:
    return next(csv.reader([text], skipinitialspace=True)) or [""]


def _limit(text: str) -> tuple[str, float]:
    match = re.fullmatch(r"\s*(.+?)\s*=\s*([-+]?(\d+\.?\d*|\.\d+)(e[-+]?\d+)?)\s*", text)
    if not match:
        raise argparse.ArgumentTypeError(f"expected something like roc.auc=0.8, got {text!r}")
    return match[1], float(match[2])


def _parser() -> argparse.ArgumentParser:
    parser = argparse.ArgumentParser(
        prog="streammetrics", description="Classification metrics from prediction logs."
    )
    parser.add_argument("--version", action="version", version=f"%(prog)s {__version__}")
    commands = parser.add_subparsers(dest="command", required=True)

    def command(name: str, purpose: str, files: str, nargs: Any, about: str) -> Any:
        subparser = commands.add_parser(name, help=purpose, description=purpose, allow_abbrev=False)
        subparser.register("action", None, _Once)
        subparser.add_argument("files", metavar=files, nargs=nargs, help=about)
        return subparser

    logs = (
        "CSV, TSV, JSON, Parquet, Arrow or a workbook, perhaps gzip or zstd; "
        "a folder or a pattern; or - for stdin"
    )
    saved = "a file from --save, --checkpoint or an accumulator's save()"
    replay = command("replay", "Count the rows of prediction logs.", "LOG", "+", logs)
    merge = command("merge", "Add up saved states.", "STATE", "+", saved)
    report = command("report", "Show a saved state.", "STATE", 1, saved)
    _add_replay_flags(replay)
    merge.add_argument("--save", metavar="FILE", help="write the merged state")
    for subparser in (replay, merge):
        subparser.add_argument(
            "--allow-repeats", action="store_true", help="count logs even if their content is equal"
        )
    for subparser in (replay, merge, report):
        flag = subparser.add_argument_group("output").add_argument
        flag("--json", action="store_true", help="print the report as JSON")
        flag("--html", metavar="FILE", help="also write a self-contained page with plots")
        for side, words in (("under", "lower: roc.auc=0.8"), ("over", "higher: skipped=0")):
            flag(
                f"--fail-{side}",
                metavar="PATH=VALUE",
                type=_limit,
                action="append",
                default=[],
                help=f"exit with 1 if a number of --json is {words}; may be repeated",
            )
    return parser


def _add_replay_flags(parser: argparse.ArgumentParser) -> None:
    usual = "A role that is not given goes to the column with a usual name; '' turns that off."
    flag = parser.add_argument_group("columns", usual).add_argument
    flag(
        "--true",
        metavar="COL",
        help="true labels (label, y_true, truth, target, actual, ...); "
        "for multilabel logs, a pattern like '*_true'",
    )
    flag("--pred", metavar="COL", help="predicted labels (y_pred, pred, prediction, ...)")
    flag(
        "--score",
        metavar="COL[,COL...]",
        help="the positive class's score (score, y_score, prob, probability); or one for each "
        "class, as a list, a pattern like 'prob_*' or an array",
    )
    flag("--weight", metavar="COL", help="the weight of each row")

    flag = parser.add_argument_group("rows").add_argument
    flag("--where", metavar="SQL", help="count only the rows that meet this DuckDB condition")
    flag("--id", metavar="COL[,COL...]", help="count each id once, and join --truth by it")
    flag("--keep", choices=("first", "last"), help="which row counts if an id's rows disagree")
    flag(
        "--truth",
        metavar="FILE",
        action="append",
        help="take the true labels from this file, folder or pattern; may be repeated",
    )

    flag = parser.add_argument_group("meaning").add_argument
    flag("--scale", choices=SCALES, default=SCALES[0], help="of the scores (default: probability)")
    flag("--threshold", metavar="T", type=float, help="default: 0.5, 0 for logits, none for raw")
    flag("--pos-label", metavar="L", help="the positive label, unless truth is 0/1 or -1/+1")
    flag("--labels", metavar="A,B", type=_listed, help="all the classes, in order")
    flag("--ignore", metavar="L", type=_listed, action="extend", help="true labels to leave out")
    flag("--max-bins", metavar="N", type=int, help="of each ROC curve (default: up to 65536)")
    flag("--focus", metavar="A,B", type=_listed, action="extend", help="scores that rows crowd at")
    flag("--top-k", metavar="K,K", type=_listed, action="extend", help="ranks, for class scores")
    flag(
        "--score-is-confidence",
        action="store_true",
        help="the score is the probability of the predicted label, whichever that is",
    )
    flag(
        "--no-answer-is-wrong",
        action="store_true",
        help="count a missing prediction as a mistake",
    )

    flag = parser.add_argument_group("reading").add_argument
    flag("--no-header", action="store_true", help="columns are numbers from 1")
    flag("--encoding", metavar="NAME", help="of text without a byte-order mark (default: utf-8)")
    flag("--sheet", metavar="NAME", help="of a workbook, if several sheets have rows")
    flag("--skip-bad-rows", action="store_true", help="leave bad rows out, and report how many")

    flag = parser.add_argument_group("slices").add_argument
    flag(
        "--by",
        metavar="COL[,COL...]",
        action="append",
        help="also report each value of a column, or each combination of several; may be repeated",
    )
    flag(
        "--bands",
        metavar="COL=A,B",
        action="append",
        help="also report the bands of a number, cut at these edges; may be repeated",
    )
    flag("--time", metavar="COL", help="ISO 8601 or epoch times, for --every")
    flag("--every", metavar="1h", help="also report each period (s, m, h, d, w, mo or y)")
    flag("--tz", metavar="ZONE", help="of the periods, such as Europe/Berlin (default: UTC)")
    flag("--last", metavar="24h", help="count only the latest periods")
    flag("--time-format", metavar="FORMAT", help="of ambiguous times, as in '%%d/%%m/%%Y %%H:%%M'")

    flag = parser.add_argument_group("state").add_argument
    flag("--save", metavar="FILE", help="write the state, for merge and report")
    flag("--checkpoint", metavar="FILE", help="keep state and read positions here, and resume")
    flag("--follow", action="store_true", help="go on counting new rows until Ctrl-C")
