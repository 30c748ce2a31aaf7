"""What a replay or a saved state has to say."""

import math
from collections.abc import Mapping, Sequence
from copy import copy, deepcopy
from typing import Any, Self

from streammetrics.describing.model import Description, View
from streammetrics.describing.task import Task
from streammetrics.files import FilePath
from streammetrics.replay.counting.accounts import TAKEN_OUT
from streammetrics.replay.counting.slices import Slices
from streammetrics.replay.reporting import notes, points, reshaping, spreadsheet, story, tree
from streammetrics.replay.reporting.gates import Gate, Numbers, describe, gates_of
from streammetrics.replay.reporting.outputs import Shown
from streammetrics.replay.sources import paths
from streammetrics.replay.state import ReplayState
from streammetrics.results.base import Result
from streammetrics.results.caching import cached_property
from streammetrics.results.records import LongTable, Reading
from streammetrics.results.uncertainty.estimate import finite_or_none


class Report(Shown):
    """The metrics of a replay, with an account of every row. Later counting does not change it.

    Attributes:
        accumulator: What the rows were counted into.
        rows: The rows that count.
        skipped: The bad rows that were dropped.
        interrupted: Whether the run was stopped before the end of its logs.

    Examples:
        >>> from pathlib import Path
        >>> from streammetrics.replay import replay
        >>> _ = Path("log.csv").write_text("label,score,to\\n1,.9,A\\n0,.2,A\\n1,.4,B\\n0,.6,B\\n")
        >>> report = replay("log.csv", by="to")
        >>> report["roc"].auc, report.value("groups.A.confusion.accuracy")
        (0.75, 1.0)
        >>> report.with_options(at="max_fpr=0").value("at.recall")
        0.5
    """

    def __init__(self, state: ReplayState, *, interrupted: bool = False) -> None:
        """Internal: `replay`, `follow` and `merge` make reports."""
        self.accumulator = state.accumulator
        self.interrupted = interrupted
        # A run that follows its logs goes on changing the state.
        self._state = copy(state)
        self._state.accounts = self._accounts = deepcopy(state.accounts)
        self._state.sources = list(map(copy, state.sources))
        self._state.copies, self._state.waiting = dict(state.copies), list(state.waiting)
        self._slices = Slices(state.accumulator, state.accounts)
        if "tz" in state.accounts.meaning:
            self._slices = reshaping.in_time_order(self._slices)
        self._counted: tree.Accumulated = state.accumulator, state.accumulator.state()
        self._has_new_threshold = False
        self._without_point = self._slices
        self._point: points.Chosen | None = None
        self._limits: Sequence[Gate] = ()
        self.rows = self.result.n
        self.skipped = sum(state.accounts.skipped.values())

    @property
    def result(self) -> Result:
        """The accumulator's: `result["east"]` is a group's, or `result["region"]["east"]`."""
        return self._slices.result

    @property
    def state(self) -> ReplayState:
        """Internal: what was counted, and from where."""
        return self._state

    @property
    def slices(self) -> Slices:
        """Internal: the result's members and slicings."""
        return self._slices

    @property
    def _numbers(self) -> Numbers:
        weighted = "weight" in self._accounts.columns
        return Numbers(self._slices, self._extras, self._counted, weighted=weighted)

    def _extras(self, path: str) -> Mapping[str, Any]:
        """The numbers of the JSON that are in no member. The summary only if it may be wanted."""
        summary = {"summary": self._summary()} if path.startswith("summary") else {}
        return self._counts() | {"skipped_by_reason": self._accounts.skipped} | summary

    def _counts(self) -> dict[str, int]:
        return {"skipped": self.skipped} | self._not_counted()

    def __getitem__(self, name: str) -> Any:
        """A metric's result over all rows: "confusion", "top_k", "roc", "calibration" or "at"."""
        return self._slices.overall()[name]

    def _with_view(self, view: View) -> Self:
        changed = super()._with_view(view)
        vars(changed).pop("_doubts", None)
        if changed.view.at is not None:
            changed._point = points.with_point(self._without_point, points.Rule(changed.view.at))
            changed._slices = changed._point.slices
        if changed.view.metrics:  # refused now, and not when it is first shown
            positive: Any = self._accounts.meaning.get("pos_label")
            Task(reshaping.collected(changed._slices).first, positive).columns(changed.view.metrics)
        return changed._with_gates(self._limits) if self._limits else changed

    def at_threshold(self, threshold: float) -> Self:
        """A copy whose confusion is that of another threshold, read from the scores' histograms.

        Where the threshold falls inside a bin, the metrics are ranges. A multilabel report gets
        each label's rates as its member "at", and has no confusion.

        Args:
            threshold: The score from which a row is predicted positive.

        Raises:
            ValueError: There are no scores, or there is one for each of several classes.
        """
        changed = copy(self)
        slices = points.with_threshold(self._without_point, self.accumulator, threshold)
        changed._slices = changed._without_point = slices
        changed._state, changed._has_new_threshold = copy(self._state), True
        changed._state.accounts = changed._accounts = deepcopy(self._accounts)
        changed._accounts.meaning["threshold"] = float(threshold)
        changed._accounts.columns.pop("pred", None)
        return changed.with_options()

    def description(self, view: View) -> Description:
        """Internal: what it says, apart from the format."""
        doubts = self._doubts | dict(self._interruption())
        point = self._point.note if self._point else ""
        slices = reshaping.collected(self._slices)
        description = story.describe_replay(self._state, slices, view, doubts, point)
        describe(description, self.gates)
        return description

    def _entries(self) -> tree.Entries:
        metrics = tree.metrics(self._slices, self._slices.first)
        threshold = self._accounts.meaning.get("threshold")
        facts = {
            "columns": notes.columns_of(self._accounts),
            "threshold": None if threshold in (math.inf, -math.inf) else threshold,
            "negatives": list(self._accounts.negatives),
            "skipped_by_reason": dict(self._accounts.skipped),
            **self._not_counted(),
            "copies": {paths.shown(x): paths.shown(log) for x, log in self._state.copies.items()},
            "not_read": list(map(paths.shown, self._state.set_aside)),
            "notes": dict(self._doubts),
            "interrupted": self.interrupted,
            "summary": self._summary(),
            **({"gates": [each.to_dict() for each in self.gates]} if self.gates else {}),
        }
        yield from ({"rows": self.rows, "skipped": self.skipped} | metrics).items()
        is_reshaped = self._point or self._has_new_threshold
        yield from tree.groups(self._slices, None if is_reshaped else self._counted)
        # Only a saved accumulator can have a member of such a name, and it has no such facts.
        yield from ((name, fact) for name, fact in facts.items() if name not in metrics)

    def _summary(self) -> dict[str, Any]:
        positive: Any = self._accounts.meaning.get("pos_label")
        task, positives = Task(self._slices.first, positive), None
        if (measure := task.positives) and self.rows:
            support = measure.reading(task[measure.member]).value
            positives = {"support": support, "share": support / task.weight(measure.member)}
        roc = None if task.roc is None else task[task.roc]
        bands = roc.quantiles().records() if roc and roc.n else []
        deciles = [{name: finite_or_none(x) for name, x in band.items()} for band in bands]
        return super()._summary() | {
            **({"deciles": deciles} if deciles else {}),
            "positives": positives,
            "time_span": story.time_span(self._slices, self._accounts),
            "operating_point": self.view.at and points.Rule(self.view.at).text,
        }

    def _long_table(self) -> LongTable:
        slices = reshaping.collected(self._slices)
        return spreadsheet.long_table(slices, story.key_names(self._accounts))

    def _inputs(self) -> list[str]:
        return [source.path for source in self._state.sources]

    def _not_counted(self) -> dict[str, int]:
        accounts, state = self._accounts, self._state
        return {
            "left_out": accounts.left_out,
            **{reason: accounts.taken_out.get(reason, 0) for reason in TAKEN_OUT},
            "expired": notes.expired(accounts, self.rows),
            "held_back": sum(source.held_back for source in state.sources) + len(state.waiting),
        }

    def value(self, path: str) -> float:
        """The number at a dotted path of `to_dict()`, such as "roc.auc"; NaN if it is undefined.

        Args:
            path: A key of the results' `scalars()`, such as "roc_auc", also names it.

        Raises:
            ValueError: The report has no such number.
        """
        return self.reading(path).value

    def reading(self, path: str) -> Reading:
        """`value(path)`, with `low` and `high` if crowded bins leave it in doubt."""
        return self._numbers.reading(path)

    def checked(
        self,
        *,
        fail_under: Mapping[str, float] | None = None,
        fail_over: Mapping[str, float] | None = None,
        min_rows: int = 0,
    ) -> Self:
        """A copy with an `Outcome` in `gates` for each limit, which all its formats then show.

        Args:
            fail_under: The least value for each path. A `*` in a path is every group or class.
            fail_over: The greatest value for each path.
            min_rows: The least size of a group or class that a `*` stands for.

        Raises:
            ValueError: A path is mistyped, or its limit is on the side that is better.
        """
        return self._with_gates(gates_of(fail_under or {}, fail_over or {}, min_rows))

    def _with_gates(self, limits: Sequence[Gate], *, live: bool = False) -> Self:
        changed, numbers = copy(self), self._numbers
        changed._limits = limits
        changed.gates = tuple(gate.outcome(numbers, live=live) for gate in limits)
        return changed

    def is_at_least(self, path: str, limit: float) -> bool:
        """Whether the exact value reaches a limit: the check of --fail-under. NaN does not.

        Args:
            path: As for `value`. For a path with a `*`, use `checked`.
            limit: The least value that passes.

        Raises:
            ValueError: Lower is better for the metric, or its bounds leave the answer open.
        """
        return Gate(path, limit, at_least=True).is_kept(self._numbers)

    def is_at_most(self, path: str, limit: float) -> bool:
        """Whether the exact value stays within a limit: the check of --fail-over. NaN does not.

        Args:
            path: As for `value`. For a path with a `*`, use `checked`.
            limit: The greatest value that passes.

        Raises:
            ValueError: Higher is better for the metric, or its bounds leave the answer open.
        """
        return Gate(path, limit, at_least=False).is_kept(self._numbers)

    def save_prometheus(self, path: FilePath, *, min_rows: int = 0) -> None:
        """Write the metrics and any `gates` for the textfile collector of a node exporter.

        Args:
            path: It is replaced atomically. A new file can be read by all users.
            min_rows: The least size of a group that gets series of its own.

        Raises:
            ValueError: The path is one of the logs.
        """
        from streammetrics.replay.reporting import prometheus  # only this needs its client

        paths.check_outputs({"--prometheus": path}, self._inputs())
        slices = reshaping.collected(self._slices)
        prometheus.save(path, slices, self._accounts, self._counts(), self.gates, min_rows)

    def notes(self) -> list[tuple[str, str]]:
        """What was read, how, and what was not counted, as pairs of a name and a text."""
        return notes.all_notes(self._state, self._slices, self._doubts) + self._interruption()

    def _interruption(self) -> list[tuple[str, str]]:
        return [("interrupted", "the logs were not read to their end")] * self.interrupted

    @cached_property
    def _doubts(self) -> dict[str, str]:
        doubts = notes.doubts_about(self._state, self._slices)
        if self._point and self._point.doubt:
            return doubts | {"at": f"the operating point is in doubt: {self._point.doubt}"}
        return doubts
