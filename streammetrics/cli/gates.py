"""The flags with which a build or a monitor checks a report."""

import argparse
import importlib
import re
from datetime import UTC, datetime
from typing import TYPE_CHECKING, Any

from streammetrics.cli.ending import FAILED, PAST_LIMIT, complain

if TYPE_CHECKING:
    from streammetrics.replay import Outcome, Report


def add_gate_flags(parser: argparse.ArgumentParser, command: str) -> None:
    about = "A PATH names a number of --json. A * in it is every group or class."
    flag = parser.add_argument_group("gates", about).add_argument
    for side, example in (("under", "'groups.*.roc.auc=0.8'"), ("over", "skipped=0")):
        flag(
            f"--fail-{side}",
            metavar="PATH=VALUE",
            type=_limit,
            action="append",
            default=[],
            help=f"exit with 1 if a number is {side} its limit, as in {example}; may be repeated",
        )
    flag("--min-rows", metavar="N", type=_rows, help="do not judge groups or classes of fewer rows")
    flag("--prometheus", metavar="FILE", help="also write the metrics for a textfile collector")


def _limit(text: str) -> tuple[str, float]:
    match = re.fullmatch(r"\s*(.*?[^<>\s])\s*=\s*([-+]?(\d+\.?\d*|\.\d+)(e[-+]?\d+)?)\s*", text)
    if not match:
        raise argparse.ArgumentTypeError(f"expected something like roc.auc=0.8, got {text!r}")
    return match[1], float(match[2])


def _rows(text: str) -> int:
    if not re.fullmatch(r"[0-9]{1,18}", text):
        raise argparse.ArgumentTypeError(f"expected a number of rows, got {text!r}")
    return int(text)


class Gates:
    """Takes its flags out of the arguments.

    Attributes:
        files: The files that it writes, by flag.
        limits: Those of --fail-under and --fail-over.
        min_rows: The least size of a group that is judged, if that is given.
    """

    def __init__(self, arguments: dict[str, Any]) -> None:
        from streammetrics.replay.reporting.gates import Gate, require_plausible

        path = arguments.pop("prometheus")
        self.files: dict[str, str] = {} if path is None else {"--prometheus": path}
        self.min_rows: int | None = arguments.pop("min_rows")
        sides = ((arguments.pop("fail_under"), True), (arguments.pop("fail_over"), False))
        least = self.min_rows or 0
        gates = (Gate(x, limit, side, least) for pairs, side in sides for x, limit in pairs)
        self.limits = list(dict.fromkeys(gates))
        if "follow" in arguments:  # only logs: a saved state may have any metric, and opens at once
            for gate in self.limits:
                require_plausible(gate.path)
        if self.files:  # if it is missing, say so before the work
            importlib.import_module("streammetrics.replay.reporting.prometheus")
        self._follows = bool(arguments.get("follow"))
        self._previewed = False
        self._states: dict[str, str] = {}  # of each gate, when it was last reported

    def require_possible(self, report: "Report") -> None:
        """ValueError for a path that the report could not have after any more rows."""
        for gate in self.limits:
            report._numbers.require_possible(gate.path)
        self._previewed = True

    def checked(self, report: Any, *, live: bool) -> Any:
        """The report with its gates' outcomes. It is `live` while logs are being followed."""
        if live and report.rows and not self._previewed:  # it resumed, with nothing new to read
            self.require_possible(report)
        return report._with_gates(self.limits, live=live) if self.limits else report

    def changes(self, report: Any) -> list["Outcome"]:
        """The outcomes whose state is not the one that was last reported."""
        return [each for each in report.gates if each.state != self._states.get(each.name)]

    def json_entries(self, report: Any) -> dict[str, Any]:
        """What --json prints before the report's own entries."""
        if not self._follows:
            return {}
        time = datetime.now(UTC).isoformat(timespec="milliseconds").replace("+00:00", "Z")
        changes = [
            {"name": each.name, "from": self._states.get(each.name), "to": each.state}
            for each in self.changes(report)
        ]
        return {"time": time} | ({"gate_changes": changes} if self.limits else {})

    def write_files(self, report: "Report") -> None:
        if self.files:
            report.save_prometheus(self.files["--prometheus"], min_rows=self.min_rows or 0)

    def announce(self, report: Any) -> None:
        """Say once of each change, but not that a gate has passed in full from the start."""
        for outcome in self.changes(report):
            if outcome.is_remarkable or outcome.name in self._states:
                time = f"{datetime.now(UTC):%Y-%m-%dT%H:%M:%SZ} " * self._follows
                complain(f"{time}gate {outcome.state}: {outcome.message}")
            self._states[outcome.name] = outcome.state

    def status(self) -> int:
        """The exit status, by the states that were last reported."""
        states = self._states.values()
        return FAILED if "undecided" in states else PAST_LIMIT if "failed" in states else 0
