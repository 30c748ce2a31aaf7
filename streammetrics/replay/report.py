"""What a replay or a saved state has to say, as text, JSON and HTML."""

import math
import os
from collections import Counter
from collections.abc import Iterator, Sequence
from copy import copy, deepcopy
from itertools import chain
from typing import Any

from streammetrics.files import FilePath, write_atomically
from streammetrics.replay.counting.accounts import TAKEN_OUT
from streammetrics.replay.counting.slices import Slices, rank
from streammetrics.replay.reporting import notes, tree
from streammetrics.replay.reporting.gates import Numbers
from streammetrics.replay.state import State
from streammetrics.results import text
from streammetrics.results.base import Result
from streammetrics.results.caching import cached_property
from streammetrics.results.containers import GroupedResult, table
from streammetrics.results.records import Reading


class Report:
    """The metrics of a replay, with an account of every row. Later counting does not change it.

    Attributes:
        accumulator: What the rows were counted into.
        result: The accumulator's result: `result["east"]` is a group's. With several `by`,
            `result["region"]["east"]` is.
        rows: The rows that count.
        skipped: The bad rows that were dropped.
        interrupted: Whether the run was stopped before the end of its logs.

    Example:
        report = replay("predictions.csv", by="region")
        report["roc"].auc, report.value("groups.east.confusion.accuracy")
    """

    def __init__(self, state: State, *, interrupted: bool = False) -> None:
        self.accumulator = state.accumulator
        self.interrupted = interrupted
        # A run that follows its logs goes on changing the state.
        self._state = copy(state)
        self._state.accounts = self._accounts = deepcopy(state.accounts)
        self._state.sources = list(map(copy, state.sources))
        self._state.copies, self._state.waiting = dict(state.copies), list(state.waiting)
        self._slices = Slices(state.accumulator, state.accounts)
        self.result: Result = self._slices.result
        self.rows = self.result.n
        self.skipped = sum(state.accounts.skipped.values())
        self._numbers = Numbers(self._slices, {"skipped": self.skipped} | self._not_counted())

    def __getitem__(self, name: str) -> Any:
        """A metric's result over all rows: "confusion", "top_k", "roc" or "calibration"."""
        return self._slices.overall()[name]

    def to_dict(self) -> dict[str, Any]:
        """What --json prints."""
        return tree.as_dict(self._entries())

    def json_pieces(self, first: dict[str, Any] | None = None) -> Iterator[str]:
        """The JSON text of `to_dict()` in pieces, after any `first` entries."""
        return tree.as_json(chain((first or {}).items(), self._entries()))

    def _entries(self) -> tree.Entries:
        metrics = tree.metrics(self._slices, self._slices.first)
        threshold = self._accounts.meaning.get("threshold")
        facts = {
            "columns": notes.columns_of(self._accounts),
            "threshold": None if threshold in (math.inf, -math.inf) else threshold,
            "negatives": list(self._accounts.negatives),
            "skipped_by_reason": dict(self._accounts.skipped),
            **self._not_counted(),
            "copies": dict(self._state.copies),
            "notes": dict(self._doubts),
            "interrupted": self.interrupted,
        }
        yield from ({"rows": self.rows, "skipped": self.skipped} | metrics).items()
        yield from tree.groups(self._slices)
        # Only a saved accumulator can have a member of such a name, and it has no such facts.
        yield from ((name, fact) for name, fact in facts.items() if name not in metrics)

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

        A key of the results' `scalars()`, such as "roc_auc", also names it. Any other path is a
        ValueError.
        """
        return self.reading(path).value

    def reading(self, path: str) -> Reading:
        """`value(path)`, with `low` and `high` if crowded bins leave it in doubt."""
        return self._numbers.named(path).reading

    def is_at_least(self, path: str, limit: float) -> bool:
        """Whether the exact value reaches a limit: the check of --fail-under. NaN does not.

        Raises:
            ValueError: Lower is better for the metric, or its bounds leave the answer open.
        """
        return self._numbers.keeps(path, limit, at_least=True)

    def is_at_most(self, path: str, limit: float) -> bool:
        """Whether the exact value stays within a limit: the check of --fail-over. NaN does not.

        Raises:
            ValueError: Higher is better for the metric, or its bounds leave the answer open.
        """
        return self._numbers.keeps(path, limit, at_least=False)

    def notes(self) -> list[tuple[str, str]]:
        """What was read, how, and what was not counted, as pairs of a name and a text."""
        stopped = [("interrupted", "the logs were not read to their end")] * self.interrupted
        return notes.all_notes(self._state, self._slices, self._doubts) + stopped

    @cached_property
    def _doubts(self) -> dict[str, str]:
        return notes.doubts_about(self._state, self._slices)

    def __str__(self) -> str:
        lines = [[text.printable(part) for part in note] for note in self.notes()]
        sections = [text.grid(lines, text_columns=2)]
        members = self._slices.overall().items()
        sections += [f"{_heading(name)}\n{member}" for name, member in members]
        for name, grouped in self._slices.slicings.items():
            if len(grouped):
                sections.append(f"{_heading('groups')}\n{self._group_table(grouped, name)}")
        return "\n\n".join(sections)

    def _group_table(self, result: GroupedResult[Any], slicing: str) -> str:
        columns = self._accounts.columns

        def choose(grouped: GroupedResult[Any], most: int) -> Sequence[int]:
            by_time = "time" in columns and grouped.names == ("time",)
            return (table.last if by_time else table.first)(grouped, most)

        groups = table.GroupTable.of(result, choose)
        headings = sorted(groups.headings, key=lambda pair: rank(*pair[0][:1]))
        if columns:  # a replay's lines are kept short
            headings = [pair for pair in headings if not _is_minor(*pair)]
        uses = Counter(metric for _, metric in headings)
        names = {
            (member, metric): metric if uses[metric] == 1 else "_".join((*member, metric))
            for member, metric in headings
        }
        keys = [slicing.replace(",", ", ") or columns.get("by"), columns.get("time")]
        return groups.text(" / ".join(filter(None, keys)), names)

    def html(self) -> str:
        """One self-contained page. It needs matplotlib and Jinja."""
        from streammetrics.html import page  # matplotlib takes long to import

        logs = [source.name for source in self._state.sources]
        return page(
            self._slices.first,
            title=os.path.basename(logs[0]) if len(logs) == 1 else "Prediction logs",
            notes=self.notes(),
            over_time="time" in self._accounts.columns,
            other_groups=list(self._slices.slicings.values())[1:],
        )

    def save_html(self, path: FilePath) -> None:
        """Write `html()` to a file, replacing it atomically."""
        write_atomically(path, self.html().encode(errors="backslashreplace"))


def _is_minor(member: tuple[str, ...], metric: str) -> bool:
    return member == ("top_k",) or (member == ("calibration",) and metric in ("brier", "ece"))


def _heading(name: str) -> str:
    return f"== {text.printable(name)} =="
