"""What a replay or a saved state has to say, as text, JSON and HTML."""

import math
import os
import unicodedata
from collections import Counter
from collections.abc import Mapping
from functools import cached_property
from typing import Any

from streammetrics.files import FilePath, write_atomically
from streammetrics.inputs.errors import shorten
from streammetrics.replay.columns import ROLES, listing
from streammetrics.replay.paths import shown
from streammetrics.replay.state import State
from streammetrics.results import text
from streammetrics.results.base import MOST_LISTED, Result
from streammetrics.results.containers import CollectionResult, GroupedResult

_LOGS_NAMED = 3
_ORDER = ("confusion", "roc", "calibration")


class Report:
    """`result` is the accumulator's; `report["roc"]` is that metric's result over all rows."""

    def __init__(self, state: State, *, interrupted: bool = False) -> None:
        self.accumulator = state.accumulator
        self.result: Result = state.accumulator.compute()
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
        names = sorted(result, key=lambda name: (*_ORDER, name).index(name))
        return {name: result[name] for name in names}

    def __getitem__(self, name: str) -> Any:
        return self._members(self.result)[name]

    def _metrics(self, result: Any) -> dict[str, Any]:
        return {name: member.to_dict() for name, member in self._members(result).items()}

    def _groups(self, result: Any) -> dict[str, Any]:
        if not isinstance(result, GroupedResult):
            return {}
        groups = {
            str(key): {"rows": part.n} | self._metrics(part) | self._groups(part)
            for key, part in result.items()
        }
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

    @cached_property
    def _numbers(self) -> dict[str, float]:
        numbers: dict[str, float] = {}
        _flatten({"rows": self.rows} | self._metrics(self.result), "", numbers)
        return numbers

    def value(self, path: str) -> float:
        """The number at a dotted path of `to_dict()`, such as "roc.auc"; NaN if it is undefined."""
        if path.startswith("groups.") and path not in self._numbers:
            _flatten(self._groups(self.result), "", self._numbers)
        if path not in self._numbers:
            ending = "." + path.rpartition(".")[2]
            near = [name for name in self._numbers if name.endswith(ending)]
            known = sorted(near or self._numbers, key=lambda name: name.count("."))
            raise ValueError(f"the report has no {path!r}; it has {', '.join(known[:16])}")
        return self._numbers[path]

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
        def headline(part: Any) -> dict[str, float]:
            members = self._members(part).values()
            pairs = (pair for member in members for pair in member.headline().items())
            return {name: value for name, value in pairs if name not in ("brier", "ece")}

        def line(name: Any, part: Any) -> list[str]:
            return [text.printable(name), f"{part.n:,}", *map(text.metric, headline(part).values())]

        by_time = "every" in self._meaning
        title = " / ".join(self._columns[role] for role in ("by", "time") if role in self._columns)
        lines = [[text.printable(title or "group"), "rows", *headline(result)]]
        keys = list(result)
        latest = by_time and "by" not in self._columns
        for key in keys[-MOST_LISTED:] if latest else keys[:MOST_LISTED]:
            lines.append(line(key, part := result[key]))
            if isinstance(part, GroupedResult):
                room = max(MOST_LISTED // len(keys), 3)
                lines += [line(f"  {inner}", part[inner]) for inner in list(part)[-room:]]
                if len(part) > room:
                    lines.insert(-room, _more(len(part) - room, len(lines[0]), "  "))
        if len(keys) > MOST_LISTED:
            lines.insert(1 if latest else len(lines), _more(len(keys) - MOST_LISTED, len(lines[0])))
        return text.grid(lines)

    def html(self) -> str:
        """One self-contained page."""
        from streammetrics.html import page  # matplotlib takes long to import

        title = os.path.basename(self._logs[0]) if len(self._logs) == 1 else "Prediction logs"
        return page(
            self.result, title=title, notes=self.notes(), over_time="every" in self._meaning
        )

    def save_html(self, path: FilePath) -> None:
        write_atomically(path, self.html().encode(errors="backslashreplace"))


def _flatten(value: Any, path: str, numbers: dict[str, float]) -> None:
    """A list's entries go by their `label` if they have one, and else by their place."""
    if isinstance(value, Mapping):
        for key, part in value.items():
            if key not in ("matrix", "cells", "label", "labels"):
                _flatten(part, f"{path}{key}.", numbers)
    elif isinstance(value, list):
        for place, part in enumerate(value):
            key = part.get("label", place) if isinstance(part, dict) else place
            _flatten(part, f"{path}{key}.", numbers)
    elif value is None or isinstance(value, int | float):
        numbers[path[:-1]] = math.nan if value is None else value


def _rows(count: int) -> str:
    return f"{count:,} row" + "s" * (count != 1)


def _heading(name: str) -> str:
    return f"== {text.printable(name)} =="


def _more(count: int, width: int, indent: str = "") -> list[str]:
    return [f"{indent}({count:,} more in --json)"] + [""] * (width - 1)
