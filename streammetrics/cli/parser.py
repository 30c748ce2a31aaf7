"""The commands, and which flags each takes."""

import argparse
from collections.abc import Callable
from functools import partial
from typing import Any

from streammetrics import __version__
from streammetrics.cli import comparing, running
from streammetrics.cli.arguments import Once
from streammetrics.cli.examples import examples_of
from streammetrics.cli.gates import add_gate_flags
from streammetrics.cli.log_flags import add_log_flags, add_state_flags
from streammetrics.cli.output import add_output_flags

_LOGS = (
    "CSV, TSV, JSON, Parquet, Arrow or a workbook, perhaps gzip or zstd; "
    "a folder or a pattern; or - for stdin"
)
_STATES = "a file from --save, --checkpoint or an accumulator's save()"
_SIDES = "each a log as for replay, or a saved state; or one log with --score or --pred twice"


def build_parser() -> argparse.ArgumentParser:
    parser = argparse.ArgumentParser(
        prog="streammetrics",
        description="Classification metrics from prediction logs.",
        epilog=examples_of(None),
        formatter_class=argparse.RawDescriptionHelpFormatter,
    )
    parser.add_argument("--version", action="version", version=f"%(prog)s {__version__}")
    commands = parser.add_subparsers(dest="command", required=True)
    add = partial(_add_command, commands)

    replay = add("replay", "Count the rows of prediction logs.", comparing.run_replay)
    replay.add_argument("files", metavar="LOG", nargs="+", help=_LOGS)
    add_log_flags(replay)
    add_state_flags(replay)
    compare = add("compare", "Say whether model B is better than model A.", comparing.run)
    compare.add_argument("files", metavar="A [B]", nargs="+", help=_SIDES)
    add_log_flags(compare)
    comparing.add_refused_flags(compare)
    merge = add("merge", "Add up saved states.", running.run)
    merge.add_argument("files", metavar="STATE", nargs="+", help=_STATES)
    merge.add_argument("--save", metavar="FILE", help="write the merged state")
    report = add("report", "Show a saved state.", running.run)
    report.add_argument("files", metavar="STATE", nargs=1, help=_STATES)
    for command in (replay, compare, merge):
        command.add_argument(
            "--allow-repeats",
            action="store_true",
            help="count logs and shards whole, even if they seem to share rows or ids",
        )
    for command in (merge, report):
        command.add_argument(
            "--threshold",
            metavar="T",
            type=float,
            help="show the confusion of another threshold, from the saved scores",
        )
    for name, command in commands.choices.items():
        add_output_flags(command)
        add_gate_flags(command, name)
    for command in (replay, compare):
        comparing.add_gate_flag(command)
    return parser


def _add_command(
    commands: Any, name: str, purpose: str, run: Callable[[dict[str, Any]], int]
) -> argparse.ArgumentParser:
    """`run` takes the arguments by name, and returns the exit status."""
    parser: argparse.ArgumentParser = commands.add_parser(
        name,
        help=purpose,
        description=purpose,
        epilog=examples_of(name),
        formatter_class=argparse.RawDescriptionHelpFormatter,
        allow_abbrev=False,
    )
    parser.register("action", None, Once)
    parser.set_defaults(run=run)
    return parser
