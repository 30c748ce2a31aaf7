"""The flags that say how a report is shown, and showing it."""

import argparse
import importlib
import sys
from typing import Any

from streammetrics.cli.ending import PAST_LIMIT, complain
from streammetrics.cli.gates import Gates

_CLEAR_SCREEN = "\x1b[H\x1b[2J"


def add_output_flags(parser: argparse.ArgumentParser) -> None:
    flag = parser.add_argument_group("output").add_argument
    flag("--json", action="store_true", help="print the report as JSON")
    flag("--html", metavar="FILE", help="also write a self-contained page with plots")


class Output:
    """Takes its flags, and those of the gates, out of the arguments.

    Attributes:
        files: The files that are written, by flag.
    """

    def __init__(self, arguments: dict[str, Any]) -> None:
        self.gates = Gates(arguments)
        own = {"--html": arguments.pop("html")}
        self.files: dict[str, str] = {x: own[x] for x in own if own[x] is not None}
        self.files |= self.gates.files
        self._as_json: bool = arguments.pop("json")
        self._shown: list[tuple[str, str]] | None = None

    def check_files(self, given: list[str], arguments: dict[str, Any], *, states: bool) -> None:
        """Refuse, before the work, a file that cannot be written or is one of those `given`."""
        from streammetrics.replay.sources import paths

        if self.files:
            others = [arguments[name] for name in ("save", "checkpoint") if arguments.get(name)]
            patterns = [*given, *(arguments.get("truth") or ())]
            inputs = [x for each in patterns for x in paths.matching(each, states=states)]
            paths.check_outputs(self.files, inputs, others)
        if "--html" in self.files:
            importlib.import_module("streammetrics.html")

    def show(self, report: Any, *, live: bool = False) -> None:
        notes = report.notes()  # they account for every row, so they change if anything does
        if notes == self._shown:
            return
        if "--html" in self.files:
            report.save_html(self.files["--html"])
        if self._as_json:
            sys.stdout.writelines(report.json_pieces(self.gates.json_entries(report)))
        else:
            redraw = live or self._shown is not None
            before = (_CLEAR_SCREEN if sys.stdout.isatty() else "\n") if redraw else ""
            encoding = sys.stdout.encoding or "utf-8"
            text = str(report).encode(encoding, "backslashreplace").decode(encoding)
            sys.stdout.write(before + text)
        print(flush=True)
        self._shown = notes
        self.gates.refresh(report, live=live)

    def finish(self, report: Any) -> int:
        """Show the last report and check its gates. The result is the exit status."""
        self.show(report)
        failures = self.gates.failures(report)
        for failure in failures:
            complain(failure)
        return PAST_LIMIT if failures else 0
