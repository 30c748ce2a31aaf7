"""The flags with which a build or a monitor checks a report."""

import argparse
import math
import re
from typing import TYPE_CHECKING, Any

from streammetrics.results.records import Reading

if TYPE_CHECKING:
    from streammetrics.replay import Report


def add_gate_flags(parser: argparse.ArgumentParser, command: str) -> None:
    flag = parser.add_argument_group("gates").add_argument
    for side, words in (("under", "lower: roc.auc=0.8"), ("over", "higher: skipped=0")):
        flag(
            f"--fail-{side}",
            metavar="PATH=VALUE",
            type=_limit,
            action="append",
            default=[],
            help=f"exit with 1 if a number of --json is {words}; may be repeated",
        )


def _limit(text: str) -> tuple[str, float]:
    match = re.fullmatch(r"\s*(.+?)\s*=\s*([-+]?(\d+\.?\d*|\.\d+)(e[-+]?\d+)?)\s*", text)
    if not match:
        raise argparse.ArgumentTypeError(f"expected something like roc.auc=0.8, got {text!r}")
    return match[1], float(match[2])


class Gates:
    """Takes its flags out of the arguments.

    Attributes:
        files: The files that it writes, by flag.
        min_rows: The least size of a group that is judged, if that is given.
    """

    def __init__(self, arguments: dict[str, Any]) -> None:
        from streammetrics.replay.reporting.gates import require_likely_side

        self.files: dict[str, str] = {}
        self.min_rows: int | None = None
        self._floors, self._ceilings = arguments.pop("fail_under"), arguments.pop("fail_over")
        for limits, at_least in ((self._floors, True), (self._ceilings, False)):
            for path, limit in limits:
                require_likely_side(path, limit, at_least=at_least)

    def json_entries(self, report: "Report") -> dict[str, Any]:
        """What --json prints before the report's own entries."""
        return {}

    def refresh(self, report: "Report", *, live: bool) -> None:
        """Called after each report is printed. It is `live` while logs are being followed."""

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
