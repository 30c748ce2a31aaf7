"""What a replay or a saved state has to say, as text, JSON and HTML."""

import math
import os
import unicodedata
from collections import Counter
from collections.abc import Sequence
from typing import Any

from streammetrics.files import FilePath, write_atomically
from streammetrics.inputs.errors import shorten
from streammetrics.replay.reading.columns import ROLES, listing
from streammetrics.replay.sources.paths import shown
from streammetrics.replay.state import State
from streammetrics.results import text
from streammetrics.results.base import Result, UnknownKeyError
from streammetrics.results.containers import CollectionResult, GroupedResult, table
from streammetrics.results.metrics import lookup
from streammetrics.results.metrics.names import dotted_paths
from streammetrics.results.records import Reading
from streammetrics.results.roc.ranking import ROUNDING

_LOGS_NAMED = 3
_ORDER = ("confusion", "roc", "calibration")
_NOT_IN_TABLE = ("brier", "ece")  # to keep its lines short


class Report:
    """`result` is the accumulator's; `report["roc"]` is that metric's result over all rows."""

    def __init__(self, state: State, *, interrupted: bool = False) -> None:
        self.accumulator = state.accumulator
        # Not compute(), whose warning would repeat a note in Python's terms.
        self.result: Result = state.accumulator.result(state.accumulator.state(), 0.0)
        self.interrupted = interrupted
        record = state.record
        self.rows = self.result.n
        self.skipped = sum(record.skipped.values())
        self._skipped = dict(record.skipped)
        self._left_out = record.left_out
        self._expired = max(record.counted - self.rows, 0)
        self._columns = {role: record.columns[role] for role in ROLES if role in record.columns}
        self._meaning = record.meaning
        self._negative = record.negative
        self._logs = [shown(source.path) for source in record.sources]
        self._held_back = [shown(source.path) for source in record.sources if source.held_back]
        leaf = state.accumulator
        while "template" in leaf.settings and leaf.kind != "collection":
            leaf = leaf.settings["template"]
        self._kind = "roc" if leaf.kind == "multiclass_roc" else leaf.kind

    def _members(self, result: Any) -> dict[str, Any]:
        while isinstance(result, GroupedResult):
            result = result.overall
        if not isinstance(result, CollectionResult):
            return {self._kind: result}
        return {name: result[name] for name in sorted(result, key=_rank)}

    def __getitem__(self, name: str) -> Any:
        return self._members(self.result)[name]

    def _metrics(self, result: Any) -> dict[str, Any]:
        return {name: member.to_dict() for name, member in self._members(result).items()}

    def _groups(self, result: Any) -> dict[str, Any]:
        if not isinstance(result, GroupedResult):
            return {}
        groups = result.by_key_text(
            lambda part: {"rows": part.n} | self._metrics(part) | self._groups(part)
        )
        return {"groups": groups}

    def to_dict(self) -> dict[str, Any]:
        """What --json prints."""
        threshold = self._meaning.get("threshold")
        return {
            "rows": self.rows,
            "skipped": self.skipped,
            **self._metrics(self.result),
            **self._groups(self.result),
            "columns": self._columns,
            "threshold": None if threshold in (math.inf, -math.inf) else threshold,
            "left_out": self._left_out,
            "expired": self._expired,
            "held_back": len(self._held_back),
            "interrupted": self.interrupted,
        }

    def value(self, path: str) -> float:
        """The number at a dotted path of `to_dict()`, such as "roc.auc"; NaN if it is undefined.

        A key of the results' `scalars()`, such as "roc_auc", also names it.
        """
        return self.reading(path).value

    def reading(self, path: str) -> Reading:
        """`value(path)`, with `low` and `high` if crowded bins leave it in doubt."""
        found = self._find(self.result, path)
        if found is None:
            paths = dotted_paths({"rows": self.rows} | self._metrics(self.result))
            near = [name for name in paths if name.endswith("." + path.rpartition(".")[2])]
            known = ", ".join(sorted(near or paths, key=lambda name: name.count("."))[:16])
            groups = ", and the same under groups.KEY" * isinstance(self.result, GroupedResult)
            raise ValueError(f"the report has no {path!r}; it has {known}{groups}")
        return found

    def is_at_least(self, path: str, limit: float) -> bool:
        """Whether the exact value reaches a limit; ValueError if its bounds leave that open.

        Bounds too narrow to make a result crowded count here as well.
        """
        value, low, high = self.reading(path)
        lowest, highest = (self._find(self.result, f"{path}_bounds.{end}") for end in (0, 1))
        if lowest and highest:
            low, high = lowest.value, highest.value
        if low + 2 * ROUNDING < limit <= high and high - low > 4 * ROUNDING:
            flags = self._remedy_flags() or "a higher --max-bins"
            raise ValueError(
                f"cannot tell if {path} is at least {limit}: scores share bins, so it is only "
                f"known to be {text.span(low, high, 6)}; replay again with {flags}"
            )
        return value >= limit

    def _remedy_flags(self) -> str:
        focus, max_bins = self.result.remedy()
        flags = [f"--focus {','.join(map(repr, focus))}"] * bool(focus)
        return " ".join(flags + [f"--max-bins {max_bins}"] * bool(max_bins))

    def _find(self, result: Result, path: str) -> Reading | None:
        if path == "rows":
            return Reading(result.n)
        if isinstance(result, GroupedResult) and path.startswith("groups."):
            for key, rest in result.split_path(path.removeprefix("groups.")):
                if (found := self._find(result[key], rest)) is not None:
                    return found
        # With all the rows as a second sample, a class that a group lacks is undefined there.
        samples = [CollectionResult(part.n, self._members(part)) for part in (result, self.result)]
        try:
            return lookup.reader(path, samples).read(samples[0])
        except UnknownKeyError:
            return None

    def notes(self) -> list[tuple[str, str]]:
        """What was read, how, and what was not counted."""
        more = len(self._logs) - _LOGS_NAMED
        logs = ", ".join(self._logs[:_LOGS_NAMED]) + f" and {more:,} more" * (more > 0)
        notes = [("source", logs), ("rows", f"{self.rows:,}")]
        notes += [(role, shorten(name)) for role, name in self._columns.items()]
        meaning = self._meaning
        if meaning.get("scale", "probability") != "probability":
            notes.append(("scale", str(meaning["scale"])))
        if "pos_label" in meaning:
            renamed = self._negative == -1 and "threshold" in meaning
            notes.append(("positive", f"{meaning['pos_label']}" + " (-1 is shown as 0)" * renamed))
        if "threshold" in meaning:
            notes.append(
                ("threshold", f"positive when the score is at least {meaning['threshold']}")
            )
        elif "pos_label" in meaning and "pred" not in self._columns:
            notes.append(("threshold", "none; pass --threshold for a confusion matrix"))
        if self.result.crowded:
            advice = f"replay again with {self._remedy_flags()}"
            notes.append(("crowded", f"scores share bins, so some metrics are ranges; {advice}"))
        if alike := self._labels_alike():
            notes.append(("labels", f"{listing(alike)} look alike, and count as different"))
        notes += [("skipped", f"{_rows(count)} ({why})") for why, count in self._skipped.items()]
        if self._left_out:
            notes.append(("left out", f"{_rows(self._left_out)} (ignored, or of weight 0)"))
        if self._expired:
            notes.append(("expired", f"{_rows(self._expired)} (older than --last)"))
        notes += [("held back", f"the unfinished last line of {log}") for log in self._held_back]
        if self.interrupted:
            notes.append(("interrupted", "the logs were not read to their end"))
        return notes

    def _labels_alike(self) -> list[str]:
        labels = getattr(self._members(self.result).get("confusion"), "labels", ())
        looks = {
            label: unicodedata.normalize("NFKC", label).casefold().rstrip(".")
            for label in labels
            if isinstance(label, str)
        }
        counts = Counter(looks.values())
        return sorted((label for label in looks if counts[looks[label]] > 1), key=looks.__getitem__)

    def __str__(self) -> str:
        notes = [[text.printable(part) for part in note] for note in self.notes()]
        sections = [text.grid(notes, text_columns=2)]
        members = self._members(self.result).items()
        sections += [f"{_heading(name)}\n{member}" for name, member in members]
        if isinstance(self.result, GroupedResult) and len(self.result):
            sections.append(f"{_heading('groups')}\n{self._group_table(self.result)}")
        return "\n\n".join(sections)

    def _group_table(self, result: GroupedResult[Any]) -> str:
        def choose(grouped: GroupedResult[Any], most: int) -> Sequence[int]:
            by_time = "every" in self._meaning and grouped.names == ("time",)
            return (table.last if by_time else table.first)(grouped, most)

        groups = table.GroupTable.of(result, choose)
        headings = [
            (member, metric)
            for member, metric in sorted(groups.headings, key=lambda pair: _rank(*pair[0][:1]))
            if not (member == ("calibration",) and metric in _NOT_IN_TABLE)
        ]
        uses = Counter(metric for _, metric in headings)
        names = {
            (member, metric): metric if uses[metric] == 1 else "_".join((*member, metric))
            for member, metric in headings
        }
        title = " / ".join(self._columns[role] for role in ("by", "time") if role in self._columns)
        return groups.text(title, names)

    def html(self) -> str:
        """One self-contained page."""
        from streammetrics.html import page  # matplotlib takes long to import

        title = os.path.basename(self._logs[0]) if len(self._logs) == 1 else "Prediction logs"
        return page(
            self.result, title=title, notes=self.notes(), over_time="every" in self._meaning
        )

    def save_html(self, path: FilePath) -> None:
        write_atomically(path, self.html().encode(errors="backslashreplace"))


def _rank(member: str = "") -> int:
    return (*_ORDER, member).index(member)


def _rows(count: int) -> str:
    return f"{count:,} row" + "s" * (count != 1)


def _heading(name: str) -> str:
    return f"== {text.printable(name)} =="
