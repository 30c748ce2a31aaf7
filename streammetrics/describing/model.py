"""The description of a report. All its text is plain, and each format escapes it."""

import math
from collections.abc import Sequence
from dataclasses import dataclass, field
from typing import Any, Literal, NamedTuple, TypeAlias

from streammetrics.results import text
from streammetrics.results.records import Reading
from streammetrics.results.uncertainty.estimate import digits_for

Style: TypeAlias = Literal["metric", "count", "share", "change", "score"]
Tone: TypeAlias = Literal["", "good", "mixed", "bad"]
Fact: TypeAlias = tuple[str, str]

MOST_PAGE_ROWS = 1_000


@dataclass(frozen=True, kw_only=True)
class View:
    """What a reader has asked to see.

    Attributes:
        title: In place of the usual one.
        metrics: The columns of the tables of groups; by default those that suit the task.
        at: The rule for an operating point, such as "max_fpr=0.01".
        min_rows: The least size of a group that may be called the worst.
        most_rows: Of a table in the details. With 0, they have no tables of groups or classes.
        in_full: Whether to add what only a page has room for. With no `most_rows`, that is just
            the groups to which a page gives intervals, for JSON.
        names_flags: Whether advice names the command's flags, and not Python's arguments.
    """

    title: str | None = None
    metrics: Sequence[str] = ()
    at: str | None = None
    min_rows: int | None = None
    most_rows: int = 100
    in_full: bool = False
    names_flags: bool = False


class Baseline(NamedTuple):
    """What a model that has learnt nothing would score, such as "always 0"."""

    name: str
    value: float
    is_beaten: bool


class Figure(NamedTuple):
    """A number, with all that qualifies it.

    Attributes:
        name: For a person, such as "Average precision".
        reading: The value, and its range if scores are crowded.
        path: For a program, such as "roc.average_precision".
        interval: The ends of its 95% interval.
        remark: A few words, such as "at a threshold of 0.5".
        style: A "share" is a percentage, and a "change" has a sign, and a "score" has every digit.
    """

    name: str
    reading: Reading
    path: str = ""
    interval: tuple[float, float] | None = None
    baseline: Baseline | None = None
    remark: str = ""
    style: Style = "metric"

    def value_text(self) -> str:
        """The value, or its range: a doubtful value never appears bare."""
        value = self.reading.value
        if self.style == "score":
            return repr(value)
        if self.style == "count" and self.reading.is_range:
            return " to ".join(map(count_text, self.reading[1:]))
        if self.reading.is_range or not math.isfinite(value) or self.style == "metric":
            return Reading(*self.reading).shown(self._digits(), "undefined")
        if self.style == "change":
            return "+" * (value > 0) + text.metric(value, self._digits())
        return count_text(value) if self.style == "count" else share_text(value)

    def interval_text(self) -> str:
        """Such as "0.7012 to 0.7544", or nothing."""
        return "" if self.interval is None else text.span(*self.interval, self._digits())

    def remark_text(self) -> str:
        """The baseline and the remark, or nothing."""
        parts = [self.remark]
        if self.baseline is not None:
            name, value, is_beaten = self.baseline
            score = text.metric(value, self._digits())
            parts.insert(0, f"{name}: {score}" if is_beaten else f"no better than {name}: {score}")
        return "; ".join(filter(None, parts))

    def __str__(self) -> str:
        """For a table's cell: the value, and any interval in brackets."""
        return self.value_text() + (f" ({self.interval_text()})" if self.interval else "")

    def _digits(self) -> int:
        """Four decimals, or one past 1,000; and more if a narrow interval needs them."""
        needed = digits_for(self.interval[1] - self.interval[0]) if self.interval else 4
        is_wide = self.interval is None or self.interval[1] - self.interval[0] >= 1
        return 1 if abs(self.reading.value) >= 1000 and is_wide else needed


Cell: TypeAlias = str | Figure


class Table(NamedTuple):
    """The first `text_columns` of a row are its names, and the rest are numbers.

    Attributes:
        totals: Rows that sum up the others, such as averages.
        note: A sentence to go under it.
        key: Its name in the JSON summary, such as "worst_classes"; empty to leave it out.
        row_keys: The rows' names there, if they are not those that are shown.
        tones: For each row, if its last name is an outcome such as "failed".
    """

    title: str
    columns: Sequence[str]
    rows: Sequence[Sequence[Cell]]
    totals: Sequence[Sequence[Cell]] = ()
    text_columns: int = 1
    note: str = ""
    key: str = ""
    row_keys: Sequence[str] = ()
    tones: Sequence[Tone] = ()

    def text_rows(self) -> list[list[str]]:
        """The headings, rows and totals as text. The cells' remarks make one more column."""
        rows = [self.columns, *self.rows, *self.totals]
        remarks = [", ".join(filter(None, map(_remark, row))) for row in rows]
        lines = zip(rows, remarks, strict=True)
        return [[*map(str, row), *[remark] * any(remarks)] for row, remark in lines]


def _remark(cell: Cell) -> str:
    return cell.remark if isinstance(cell, Figure) else ""


class Slicing(NamedTuple):
    """What a section of groups shows, for a format that draws them.

    Attributes:
        grouped: The GroupedResult, whose groups are JackknifeResults if rows have units.
        metrics: For each metric, its name for a person and the `Metric` that reads it.
        listed: The indices of the groups in the section's table: worst first, or in order of time.
        over_time: Whether the keys are times.
    """

    grouped: Any
    metrics: Sequence[tuple[str, Any]]
    listed: Sequence[int]
    over_time: bool = False


@dataclass
class Section:
    """A part of the details.

    Attributes:
        subject: What a format may draw here: a result that is no container (perhaps in its
            JackknifeResult), a `Slicing`, or what a comparison overlays.
        folded: Whether it is one group's own details, which only a page has room for.
    """

    heading: str
    figures: list[Figure] = field(default_factory=list)
    tables: list[Table] = field(default_factory=list)
    parts: list["Section"] = field(default_factory=list)
    subject: Any = None
    folded: bool = False


@dataclass
class Description:
    """A report, in reading order. All before `sections` is its first screen.

    Attributes:
        verdict: The answer in a sentence, if there is one.
        tone: What kind of news the verdict is, for a format that has colours.
        facts: The few that say what was measured: rows, time span, positives, and rows left out.
        warnings: Sentences to heed before trusting the numbers.
        figures: The headline.
        remarks: Small print for the headline, such as why it has no intervals.
        tables: Short ones, such as the worst classes and slices.
        sections: The details. Slices and periods come first.
        background: How the rows were read: sources, columns and settings.
    """

    title: str
    verdict: str = ""
    facts: list[Fact] = field(default_factory=list)
    warnings: list[str] = field(default_factory=list)
    figures: list[Figure] = field(default_factory=list)
    remarks: list[str] = field(default_factory=list)
    tables: list[Table] = field(default_factory=list)
    sections: list[Section] = field(default_factory=list)
    background: list[Fact] = field(default_factory=list)
    tone: Tone = ""


def count_figure(name: str, value: float, path: str = "") -> Figure:
    return Figure(name, Reading(value), path, style="count")


def title_of(noun: str, listed: int, total: int, order: str) -> str:
    """For a table that may list only some, such as "The 10 worst of 250 classes"."""
    return noun.capitalize() if listed == total else f"The {listed:,} {order} of {total:,} {noun}"


def count_text(value: float) -> str:
    """A count with its thousands marked, or a total of weights to six digits."""
    return f"{int(value):,}" if value == int(value) and value < 1e18 else text.count(value)


def share_text(share: float) -> str:
    """A percentage to three digits, which is never rounded to none or all."""
    rest = min(share, 1 - share)
    decimals = max(1, 1 + (share < 0.5) - math.floor(math.log10(100 * rest))) if rest > 0 else 0
    return f"{100 * share:.{min(decimals, 12)}f}%"
