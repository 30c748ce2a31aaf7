"""The flags that say how a report is shown, and showing it."""

import argparse
import importlib
import sys
from typing import Any

from streammetrics.cli.arguments import listed
from streammetrics.cli.gates import Gates

_CLEAR_SCREEN = "\x1b[H\x1b[2J"


def add_output_flags(parser: argparse.ArgumentParser) -> None:
    flag = parser.add_argument_group("output").add_argument
    flag("--json", action="store_true", help="print the report as JSON")
    flag("--markdown", action="store_true", help="print it as Markdown, for a pull request")
    flag("--html", metavar="FILE", help="also write a self-contained page with plots")
    flag("--csv", metavar="FILE", help="also write a table with a row for each number")
    flag("--title", metavar="TEXT", help="the report's heading (default: the log's name)")
    flag(
        "--metrics",
        metavar="A,B",
        type=listed,
        action="extend",
        help="the columns of the tables of groups, such as auc,recall; the first ranks them",
    )
    flag(
        "--at",
        metavar="RULE",
        help="choose a threshold over all rows, and apply it to each group: max_fpr=0.01, "
        "min_recall=0.9, min_precision=0.5, top=0.01, threshold=0.3, best=f1 or "
        "fp_cost=1,fn_cost=20",
    )


class Output:
    """Takes its flags, and those of the gates, out of the arguments.

    Attributes:
        files: The files that are written, by flag.
    """

    def __init__(self, arguments: dict[str, Any]) -> None:
        from streammetrics.replay.reporting.points import Rule

        self.gates = Gates(arguments)
        own = {f"--{name}": arguments.pop(name) for name in ("html", "csv")}
        self.files: dict[str, str] = {x: own[x] for x in own if own[x] is not None}
        self.files |= self.gates.files
        self._as_json: bool = arguments.pop("json")
        self._as_markdown: bool = arguments.pop("markdown")
        if self._as_json and self._as_markdown:
            raise ValueError("--json and --markdown both print the report; choose one")
        self._options = {name: arguments.pop(name) for name in ("title", "metrics", "at")}
        if self._options["at"] is not None:
            Rule(self._options["at"])  # refused before the work
        self._shown: list[tuple[str, str]] | None = None

    def check_files(self, given: list[str], arguments: dict[str, Any], *, states: bool) -> None:
        """Refuse, before the work, a file that cannot be written or is one of those `given`."""
        from streammetrics.replay.reporting import spreadsheet
        from streammetrics.replay.sources import paths

        if self.files:
            others = [arguments[name] for name in ("save", "checkpoint") if arguments.get(name)]
            patterns = [*given, *(arguments.get("truth") or ())]
            earlier = [x for x in [self.files.get("--csv", "")] if spreadsheet.is_earlier_table(x)]
            inputs = [x for each in patterns for x in paths.matching(each, earlier, states=states)]
            spreadsheet.check_outputs(self.files, inputs, others)
        if "--html" in self.files:
            importlib.import_module("streammetrics.html")

    def as_asked(self, report: Any) -> Any:
        """The report with the options of these flags, as `show` takes it."""
        return report.with_options(**self._options, min_rows=self.gates.min_rows)

    def preview(self, report: Any) -> None:
        """Refuse a gate that a replay's first rows rule out."""
        self.gates.require_possible(report.with_options(at=self._options["at"]))

    def show(self, report: Any, *, live: bool = False) -> None:
        report = self.gates.checked(report, live=live)
        notes = report.notes()  # they account for every row, so they change if anything does
        if notes == self._shown and not self.gates.changes(report):
            return
        self.gates.write_files(report)
        if "--html" in self.files:
            report.save_html(self.files["--html"])
        if "--csv" in self.files:
            report.save_csv(self.files["--csv"])
        if self._as_json:
            sys.stdout.writelines(report.json_pieces(self.gates.json_entries(report)))
        else:
            redraw = live or self._shown is not None
            before = (_CLEAR_SCREEN if sys.stdout.isatty() else "\n") if redraw else ""
            encoding = sys.stdout.encoding or "utf-8"
            text = report.markdown() if self._as_markdown else str(report)
            text = text.encode(encoding, "backslashreplace").decode(encoding)
            sys.stdout.write(before + text)
        print(flush=True)
        self._shown = notes
        self.gates.announce(report)

    def finish(self, report: Any) -> int:
        """Show the last report and check its gates. The result is the exit status."""
        self.show(self.as_asked(report))
        return self.gates.status()
