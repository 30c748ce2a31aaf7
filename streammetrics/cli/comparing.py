"""The command compare, which replay also runs when it is given two models."""

import argparse
from typing import Any

from streammetrics.cli import running
from streammetrics.cli.output import Output
from streammetrics.cli.progress import progress_bar

_ONE_AT_A_TIME = "replay each model with --id or --unit and {}, and then compare the two files"
_REFUSED = {
    "save": "a state holds one model; " + _ONE_AT_A_TIME.format("--save"),
    "checkpoint": "a checkpoint holds one model; " + _ONE_AT_A_TIME.format("--checkpoint"),
    "follow": "a verdict that is looked at again and again would sooner or later be wrong",
    "prometheus": "it holds the metrics of one model; replay each with a file of its own",
}


def add_gate_flag(parser: argparse.ArgumentParser) -> None:
    about = "With two models, --fail-under and --fail-over check B."
    parser.add_argument_group("comparison", about).add_argument(
        "--fail-if-worse",
        metavar="PATH",
        action="append",
        default=[],
        help="exit with 1 if B is significantly worse, as in roc.auc or 'groups.*.roc.auc'; "
        "may be repeated",
    )


def add_refused_flags(parser: argparse.ArgumentParser) -> None:
    """Those of replay that a comparison cannot take, so that it can say why."""
    for flag in ("--save", "--checkpoint"):
        parser.add_argument(flag, help=argparse.SUPPRESS)
    parser.add_argument("--follow", action="store_true", help=argparse.SUPPRESS)


def run_replay(arguments: dict[str, Any]) -> int:
    if "score_b" in arguments or "pred_b" in arguments:
        return run(arguments)
    if arguments.pop("fail_if_worse"):
        raise ValueError(
            "--fail-if-worse needs two models: give --score twice, or use the command compare"
        )
    return running.run(arguments)


def run(arguments: dict[str, Any]) -> int:
    from streammetrics import replay

    command, files = arguments.pop("command"), arguments.pop("files")
    for name, why in _REFUSED.items():
        if arguments[name] not in (None, False):
            raise ValueError(f"--{name} cannot be used with two models: {why}")
    if command == "compare" and len(files) > 2:
        raise ValueError(
            f"compare takes A and B, and got {len(files):,} files; "
            "give each side as a folder, or as a pattern in quotes"
        )
    if command == "compare":
        del arguments["follow"]  # by which the gates know that only a replay's metrics can come
    paths, output = arguments.pop("fail_if_worse"), Output(arguments)
    for are_states in (False, True):
        output.check_files(files, arguments, states=are_states)
    options = {name: value for name, value in arguments.items() if name not in _REFUSED}
    sides = files if command == "compare" else [files]
    with progress_bar() as progress:
        exclude = list(output.files.values())
        report = replay.compare(*sides, progress=progress, exclude=exclude, **options)
    return output.finish(output.as_asked(report).checked(paths))
