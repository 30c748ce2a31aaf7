"""What a comparison of two models has to say."""

import sys
from collections.abc import Iterable, Iterator, Sequence
from copy import copy
from dataclasses import replace
from typing import Any, Self

from streammetrics.describing.model import Description, View
from streammetrics.replay.comparing import likeness, story
from streammetrics.replay.comparing.findings import Findings
from streammetrics.replay.comparing.gate import outcome_of
from streammetrics.replay.comparing.places import PERIODS, Places
from streammetrics.replay.comparing.questions import Questions
from streammetrics.replay.comparing.sides import Sides
from streammetrics.replay.counting.slices import Slices
from streammetrics.replay.report import Report
from streammetrics.replay.reporting import gates, notes, tree
from streammetrics.replay.reporting.outputs import Shown
from streammetrics.results import GroupedResult
from streammetrics.results.caching import cached_property
from streammetrics.results.uncertainty.comparison import Comparison
from streammetrics.results.uncertainty.estimate import finite_or_none

_CSV_NUMBERS = ("rows_a", "rows_b", "a", "b", "difference", "low", "high", "p_value", "level")


class ComparisonReport(Shown):
    """How model B differs from model A, over all rows and by slice. Print it for the verdict.

    In `with_options`, the first of `metrics` is the primary one, each model chooses its own
    threshold by `at`, and `min_rows` leaves out the slices that are smaller on both sides.

    Attributes:
        a: The `Report` of A, over the rows that were compared.
        b: That of B.
        paired: Whether each row, id or unit was compared with itself.
        gates: What came of each gate, after `checked`.

    Examples:
        >>> from pathlib import Path
        >>> from streammetrics.replay import compare
        >>> _ = Path("log.csv").write_text("label,old,new\\n" + "1,0,1\\n0,0,0\\n1,1,1\\n" * 30)
        >>> report = compare("log.csv", pred="old", pred_b="new")
        >>> report.primary, report.verdict, report["confusion.accuracy"].b
        ('confusion.balanced_accuracy', 'better', 1.0)
    """

    def __init__(self, sides: Sides) -> None:
        """Internal: `compare` makes these."""
        self._sides, states = sides, [sides.a.state, sides.b.state]
        self.a, self.b = map(Report, states)
        self._slices = [Slices(x.accumulator, x.accounts, for_comparing=True) for x in states]
        members, self._warnings = likeness.common_members(sides, *self._slices)
        for name, report in (("A", self.a), ("B", self.b)):
            if not report.rows:
                raise ValueError(f"{name} has no rows that count, so there is nothing to compare")
        self._pairing = likeness.pairing_of(sides, *self._slices)
        self._places = Places(self._slices, [state.accounts for state in states], members)
        self._warnings += self._places.warnings
        self.paired = self._pairing.by is not None
        self.gates: tuple[gates.Outcome, ...] = ()
        self._findings = self._found()

    def _found(self) -> Findings:
        meanings = [report.state.accounts.meaning for report in (self.a, self.b)]
        positive = meanings[0].get("pos_label", meanings[1].get("pos_label"))
        questions = Questions(self._places.wholes, positive, self.view.at)
        min_rows = self.view.min_rows or 0
        return Findings(self._places, questions, self._pairing, self.view.metrics, min_rows)

    @property
    def primary(self) -> str:
        """The path of the metric that the verdict is about, such as "roc.auc"."""
        return self._findings.primary.path

    @property
    def verdict(self) -> str:
        """Over all rows, B is "better" or "worse"; or that is "unclear", or "unknown"."""
        return self._findings.overall[0].verdict

    @property
    def differences(self) -> dict[str, Comparison]:
        """By dotted path, such as "roc.auc" or "groups.east.roc.auc"."""
        return {each.path: each.comparison for each in self._findings.everything()}

    def __getitem__(self, path: str) -> Comparison:
        """One of `differences`."""
        overall = {each.path: each.comparison for each in self._findings.overall}
        return overall[path] if path in overall else self.differences[path]

    def _with_view(self, view: View) -> Self:
        changed = super()._with_view(view)
        if replace(view, title=self.view.title) != self.view:
            changed._findings = changed._found()
        return changed

    def checked(self, fail_if_worse: str | Iterable[str]) -> Self:
        """A copy whose `gates` say whether B is significantly worse at each path.

        Args:
            fail_if_worse: Paths such as "roc.auc" or `"groups.*.roc.auc"`. A star leaves out the
                groups that have under the `min_rows` of `with_options`.

        Raises:
            ValueError: A side can have no such metric, or it is not known which way is better.
        """
        paths = [fail_if_worse] if isinstance(fail_if_worse, str) else fail_if_worse
        changed = copy(self)
        changed.gates = tuple(map(self._outcome, dict.fromkeys(paths)))
        return changed

    def _outcome(self, path: str) -> gates.Outcome:
        slices = map(_periods, self._slices) if path.startswith(PERIODS) else self._slices
        numbers = list(map(_numbers, (self.a, self.b), slices))
        return outcome_of(path, numbers, self._findings, self._findings.min_rows)

    def _with_gates(self, limits: Sequence[gates.Gate], *, live: bool = False) -> Self:
        """Limits on a number are for B, the candidate."""
        outcomes = self.b.with_options(at=self.view.at)._with_gates(limits, live=live).gates
        changed = copy(self)
        changed.gates += tuple(replace(x, message=f"for B, {x.message}") for x in outcomes)
        return changed

    def description(self, view: View) -> Description:
        """Internal: what it says, apart from the format."""
        own, findings = self._own_descriptions, self._findings
        found = story.describe_comparison(self._sides, own, findings, view, self._warnings)
        gates.describe(found, self.gates)
        return found

    @cached_property
    def _own_descriptions(self) -> list[Description]:
        """For their facts and warnings, so no slice is large enough to be ranked."""
        view = View(min_rows=sys.maxsize, most_rows=0, names_flags=True)
        return [report.description(view) for report in (self.a, self.b)]

    def notes(self) -> list[tuple[str, str]]:
        """What each side read, how, and what it did not count, as pairs of a name and a text."""
        return story.merged(self.a.notes(), self.b.notes())

    def _entries(self) -> tree.Entries:
        yield "verdict", self.verdict
        yield "primary", self.primary
        yield "paired", self.paired
        yield "paired_by", self._pairing.by
        yield "why_unpaired", self._pairing.why_not
        yield "rows", self.a.rows if self.a.rows == self.b.rows else None
        yield "skipped", self.a.skipped + (0 if self._sides.in_one_log else self.b.skipped)
        yield "differences", ((each.path, each.to_dict()) for each in self._findings.everything())
        overlap = self._sides.overlap if self.paired else None
        yield "only_in_a", overlap.only_a if overlap else 0
        yield "only_in_b", overlap.only_b if overlap else 0
        yield "a", self._side_entries(0)
        yield "b", self._side_entries(1)
        yield "slices_left_out", sum(x.total - len(x.places) for x in self._findings.slicings)
        yield "summary", self._summary()
        yield "gates", [outcome.to_dict() for outcome in self.gates]

    def _side_entries(self, side: int) -> dict[str, Any]:
        report, points = (self.a, self.b)[side], self._findings.questions.thresholds
        accounts = report.state.accounts
        return {
            "name": self._sides[:2][side].name,
            "rows": report.rows,
            "columns": notes.columns_of(accounts),
            "threshold": finite_or_none(accounts.meaning.get("threshold")),
            "skipped": report.skipped,
            "skipped_by_reason": dict(accounts.skipped),
            **report._not_counted(),
            "notes": dict(report._doubts),
            **({"at_threshold": finite_or_none(points[side])} if points else {}),
        }

    def csv_rows(self) -> Iterator[Sequence[Any]]:
        """Internal: the headings of `save_csv`, and then a row for each difference."""
        yield "path", "slice", "metric", *_CSV_NUMBERS, "paired", "verdict"
        for each in self._findings.everything():
            fields = each.to_dict()
            numbers = (fields[name] for name in (*_CSV_NUMBERS, "paired", "verdict"))
            yield each.path, each.place.title, each.question.path, *numbers

    def _inputs(self) -> list[str]:
        return [*self.a._inputs(), *self.b._inputs(), *self._sides.a.files, *self._sides.b.files]


def _periods(slices: Slices) -> Slices:
    """With the periods of all the rows in place of the groups."""
    periods = slices.first
    while isinstance(periods, GroupedResult) and periods.names != ("time",):
        periods = periods.overall
    changed = copy(slices)
    changed.result = periods
    changed.slicings = {"": periods} if isinstance(periods, GroupedResult) else {}
    return changed


def _numbers(report: Report, slices: Slices) -> gates.Numbers:
    """Unlike the report's own, these have the units that pair the sides."""
    counted = report.accumulator, report.accumulator.state()
    weighted = "weight" in report.state.accounts.columns
    return gates.Numbers(slices, lambda _: {}, counted, weighted=weighted)
