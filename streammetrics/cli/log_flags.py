"""The flags that say how logs are read and counted."""

import argparse
from typing import Any

from streammetrics.cli.arguments import listed
from streammetrics.inputs.scores.checks import SCALES


class _OnceForEachModel(argparse.Action):
    """A second value is model B's."""

    def __call__(self, parser: Any, namespace: Any, value: Any, flag: str | None = None) -> None:
        free = [x for x in (self.dest, f"{self.dest}_b") if getattr(namespace, x, None) is None]
        if not free:
            parser.error(f"{flag} is given three times, and a comparison has two models")
        setattr(namespace, free[0], value)


def add_log_flags(parser: argparse.ArgumentParser) -> None:
    usual = "A role that is not given goes to the column with a usual name; '' turns that off."
    flag = parser.add_argument_group("columns", usual).add_argument
    flag(
        "--true",
        metavar="COL",
        help="true labels (label, y_true, truth, target, actual, ...); "
        "for multilabel logs, a pattern like '*_true'",
    )
    flag(
        "--pred",
        metavar="COL",
        action=_OnceForEachModel,
        help="predicted labels (y_pred, pred, prediction, ...); twice for two models",
    )
    flag(
        "--score",
        metavar="COL[,COL...]",
        action=_OnceForEachModel,
        help="the positive class's score (score, y_score, prob, probability); or one for each "
        "class, as a list, a pattern like 'prob_*' or an array; twice for two models",
    )
    flag("--weight", metavar="COL", help="the weight of each row")
    flag(
        "--unit",
        metavar="COL[,COL...]",
        help="for intervals, take the rows of one user, patient or the like together",
    )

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
    flag("--labels", metavar="A,B", type=listed, help="all the classes, in order")
    flag("--ignore", metavar="L", type=listed, action="extend", help="true labels to leave out")
    flag("--max-bins", metavar="N", type=int, help="of each ROC curve (default: up to 65536)")
    flag("--focus", metavar="A,B", type=listed, action="extend", help="scores that rows crowd at")
    flag("--top-k", metavar="K,K", type=listed, action="extend", help="ranks, for class scores")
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


def add_state_flags(parser: argparse.ArgumentParser) -> None:
    flag = parser.add_argument_group("state").add_argument
    flag("--save", metavar="FILE", help="write the state, for merge and report")
    flag("--checkpoint", metavar="FILE", help="keep state and read positions here, and resume")
    flag("--follow", action="store_true", help="go on counting new rows until Ctrl-C")
