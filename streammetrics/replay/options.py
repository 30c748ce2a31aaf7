"""The options that say what a log's rows mean."""

import codecs
import csv
import math
import os
import re
import zoneinfo
from collections.abc import Iterable, Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass, fields, replace
from itertools import pairwise
from typing import Any, NamedTuple

from streammetrics.inputs import settings
from streammetrics.inputs.labels.columns import Label
from streammetrics.inputs.scores.checks import SCALES
from streammetrics.replay.spelling import label_named

KEEP = ("first", "last")
_SECONDS = {"s": 1, "m": 60, "min": 60, "h": 3600, "d": 86400, "w": 7 * 86400}
_MONTHS = {"mo": 1, "y": 12}


class Duration(NamedTuple):
    """A number of seconds or of calendar months; the other is 0."""

    seconds: int
    months: int


@dataclass
class Options:
    """Each field is the command's flag of the same name; docs/replay.md describes them.

    A flag that may be repeated takes a list: `by=["a", "b"]` is `--by a --by b`, and `by="a,b"`
    crosses the two. `bands` also takes a mapping, such as `{"amount": [10, 100]}`.
    Options that are malformed, or that contradict each other, are a ValueError.

    Attributes:
        true: The column of true labels, or a pattern for several.
        pred: The column of predicted labels.
        score: The column of the positive class's score, or those of all the classes.
        weight: The column of the rows' weights.
        scale: Of the scores: "probability", "logit" or "raw".
        threshold: The score from which a row is predicted positive.
        pos_label: The positive label.
        labels: All the classes, in order.
        ignore: The true labels of rows to leave out.
        max_bins: Of each ROC curve.
        focus: Scores at which rows crowd.
        no_header: Whether columns go by their numbers, from 1.
        encoding: Of text without a byte-order mark.
        skip_bad_rows: Whether bad rows are left out, and do not stop the run.
        by: The columns to slice by.
        time: The column of times.
        time_format: For times that are ambiguous, as in "%d/%m/%Y".
        every: The length of a period, such as "1h".
        last: The span of the latest periods, which alone count.
        tz: The zone of the periods.
        bands: Columns of numbers to slice by, with their edges.
        truth: The files or tables that have the true labels.
        id: The columns that identify a row.
        keep: "first" or "last": which row counts if those of an id disagree.
        where: A DuckDB condition that rows must meet.
        sheet: Of a workbook.
        top_k: The ranks for top-k accuracy.
        score_is_confidence: Whether the score is that of the predicted label.
        no_answer_is_wrong: Whether a missing prediction counts as a mistake.
        allow_repeats: Whether logs count even if their content is equal.
        unit: The columns that name a row's unit, such as its user, for intervals.
        score_b: A second --score, which is model B's. Only `compare` takes it.
        pred_b: A second --pred, likewise.
        for_comparing: Internal: whether each id, or else each row, is a unit if `unit` is None.

    Examples:
        >>> from streammetrics.replay import Options
        >>> Options(by=["region,device", "plan"]).slicings
        (('region', 'device'), ('plan',))
    """

    true: str | None = None
    pred: str | None = None
    score: str | Sequence[str] | None = None
    weight: str | None = None
    scale: str = "probability"
    threshold: float | None = None
    pos_label: Label | None = None
    labels: Sequence[Label] | None = None
    ignore: Label | Sequence[Label] | None = None
    max_bins: int | None = None
    focus: float | Sequence[float] | None = None
    no_header: bool = False
    encoding: str | None = None
    skip_bad_rows: bool = False
    by: str | Sequence[str] | None = None
    time: str | None = None
    time_format: str | None = None
    every: str | None = None
    last: str | None = None
    tz: str | None = None
    bands: str | Sequence[str] | Mapping[str, Sequence[float]] | None = None
    truth: Any = None  # a path, a pattern, a folder or a table, or a list of them
    id: str | None = None
    keep: str | None = None
    where: str | None = None
    sheet: str | None = None
    top_k: int | Sequence[int] | None = None
    score_is_confidence: bool = False
    no_answer_is_wrong: bool = False
    allow_repeats: bool = False
    unit: str | None = None
    score_b: str | Sequence[str] | None = None
    pred_b: str | None = None
    for_comparing: bool = False

    def __post_init__(self) -> None:
        settings.choice("--scale", self.scale, SCALES)
        self.threshold = settings.optional_threshold(self.threshold)
        if self.pos_label is not None:
            self.pos_label = label_named(str(self.pos_label))
        if self.labels is not None:
            self.labels = settings.declared_labels(_labels(self.labels))
        self.ignore = settings.ignored_labels(_labels(self.ignore))
        self.focus = _scores(self.focus)
        self.top_k = _ranks(self.top_k)
        # One --by stays a plain name, as checkpoints hold it.
        by = tuple(dict.fromkeys(str(name) for name in _listed(self.by) if name != ""))
        self.by = by[0] if len(by) == 1 else by or None
        self.bands = _bands(self.bands) or None
        if not isinstance(self.truth, list | tuple):  # a data frame is iterable too
            self.truth = () if self.truth is None else (self.truth,)
        self.truth = tuple(os.fspath(x) if isinstance(x, os.PathLike) else x for x in self.truth)
        self.id = ",".join(map(str, _listed(self.id))) or None
        self.unit = ",".join(map(str, _listed(self.unit))) or None
        if self.keep is not None:
            settings.choice("--keep", self.keep, KEEP)
        if self.tz is not None:
            _require_zone(self.tz)
        if self.encoding is not None:
            try:
                self.encoding = codecs.lookup(self.encoding).name
                "".encode(self.encoding)  # some codecs are not for text
            except LookupError:
                raise ValueError(f"--encoding {self.encoding!r} is unknown") from None
        _ = self.slicings, self.id_columns, self.unit_columns  # which refuse malformed names
        self._check_together()
        self._check_times()

    def _check_together(self) -> None:
        if self.threshold is not None:
            if self.pred:
                raise ValueError("--pred and --threshold both say what was predicted; pass one")
            if self.scale == "probability" and not 0 <= self.threshold <= 1:
                raise ValueError("--threshold is outside 0..1; pass --scale logit or --scale raw")
        if self.labels and self.pos_label is not None and self.pos_label not in self.labels:
            raise ValueError(f"--pos-label {self.pos_label!r} is not in --labels")
        if self.keep and not self.id:
            raise ValueError("--keep chooses among rows with the same id, so it needs --id")
        if self.where is not None and not self.where.strip():
            raise ValueError("""--where is empty; it takes a condition, as in "model = 'v2'" """)
        if self.score_is_confidence and (self.scale, self.threshold) != ("probability", None):
            raise ValueError("--score-is-confidence takes a probability, and no --threshold")

    def _check_times(self) -> None:
        if bool(self.time) != bool(self.every):
            raise ValueError("--time and --every go together, as in --time timestamp --every 1h")
        if (self.last or self.time_format or self.tz) and not self.time:
            raise ValueError("--last, --time-format and --tz need --time and --every")
        if self.every:
            every = duration(self.every, "--every")
            last = duration(self.last, "--last") if self.last else every
            if bool(every.months) != bool(last.months) or sum(last) % sum(every):
                raise ValueError(f"--last {self.last} is not a multiple of --every {self.every}")

    @property
    def period(self) -> int | None:
        """`every` in seconds, unless it is in months."""
        return duration(self.every, "--every").seconds or None if self.every else None

    @property
    def months(self) -> int | None:
        """`every` in calendar months, if it is in months or years."""
        return duration(self.every, "--every").months or None if self.every else None

    @property
    def periods_kept(self) -> int | None:
        """`last` as a number of periods."""
        if not (self.last and self.every):
            return None
        return sum(duration(self.last, "--last")) // sum(duration(self.every, "--every"))

    @property
    def ignored(self) -> tuple[Label, ...]:
        """The true labels of rows to leave out."""
        return settings.ignored_labels(self.ignore)

    @property
    def truth_files(self) -> tuple[Any, ...]:
        """The paths, patterns, folders or tables of `truth`."""
        return tuple(self.truth)

    @property
    def id_columns(self) -> tuple[str, ...]:
        """The columns that together make a row's id."""
        return _names(self.id, "--id") if self.id else ()

    @property
    def unit_columns(self) -> tuple[str, ...]:
        """The columns that name a row's unit. With none, each row may be a unit of its own."""
        if self.unit:
            return _names(self.unit, "--unit")
        return self.id_columns if self.for_comparing else ()

    @property
    def has_units(self) -> bool:
        """Whether rows are counted in a Jackknife."""
        return bool(self.unit) or self.for_comparing

    @property
    def has_two_models(self) -> bool:
        """Whether each row has the answers of a second model."""
        return self.score_b is not None or self.pred_b is not None

    def of_model(self, model: str) -> "Options":
        """Internal: the options that read only model "a", or only model "b"."""
        options = replace(self, score_b=None, pred_b=None)
        if model == "b" and self.score_b is not None:
            options = replace(options, score=self.score_b)
        if model == "b" and self.pred_b is not None:
            options = replace(options, pred=self.pred_b)
        return options

    @property
    def band_edges(self) -> dict[str, tuple[float, ...]]:
        """For each column of `bands`, spelled as in `by` if it is there, its rising edges."""
        spelled = {name.casefold(): name for names in self._by for name in names}
        return {spelled.get(name.casefold(), name): x for name, x in _bands(self.bands).items()}

    @property
    def slicings(self) -> tuple[tuple[str, ...], ...]:
        """The columns that each `by` crosses; then, alone, each other column of `bands`."""
        named = {name for names in self._by for name in names}
        return (*self._by, *((name,) for name in self.band_edges if name not in named))

    @property
    def by_columns(self) -> tuple[str, ...]:
        """Each column of `slicings`, once."""
        return tuple(dict.fromkeys(name for names in self.slicings for name in names))

    @property
    def _by(self) -> tuple[tuple[str, ...], ...]:
        return tuple(dict.fromkeys(_names(each, "--by") for each in _listed(self.by)))

    def flags(self) -> dict[str, str]:
        """The flags that differ from their defaults, to compare with a checkpoint's."""
        values = ((field, getattr(self, field.name)) for field in fields(self))
        return {
            f"--{field.name.replace('_', '-')}": _shown(value)
            for field, value in values
            if value != field.default and value != () and field.name != "allow_repeats"
        }


def duration(text: str, flag: str) -> Duration:
    match = re.fullmatch(r"([1-9]\d{0,6}) ?([a-z]+)", str(text).strip())
    if not match or match[2] not in _SECONDS | _MONTHS:
        raise ValueError(f"{flag} takes a duration like 30s, 15m, 1h, 7d, 1w or 1mo, got {text!r}")
    count, unit = int(match[1]), match[2]
    return Duration(count * _SECONDS.get(unit, 0), count * _MONTHS.get(unit, 0))


def _listed(given: Any) -> list[Any]:
    if isinstance(given, str) or not isinstance(given, Iterable):
        return [] if given is None else [given]
    return list(given)


def _names(text: str, flag: str) -> tuple[str, ...]:
    """Column names with commas between. A name that has a comma is in double quotes."""
    cells = next(csv.reader([" ".join(text.splitlines())], skipinitialspace=True))
    names = tuple(cell.strip() for cell in cells) or ("",)
    if "" in names or len(set(names)) < len(names):
        raise ValueError(f"{flag} takes different columns with commas between, got {text!r}")
    return names


def _labels(given: Any) -> list[Label]:
    return [label_named(str(label)) for label in _listed(given)]


def _finite(given: Any) -> tuple[float, ...] | None:
    with suppress(TypeError, ValueError):
        numbers = tuple(float(number) + 0.0 for number in _listed(given))  # -0.0 is 0.0
        if all(map(math.isfinite, numbers)):
            return numbers
    return None


def _scores(given: Any) -> tuple[float, ...]:
    """In one order and spelling, so that a checkpoint's compare equal."""
    scores = _finite(given)
    if scores is None:
        raise ValueError(f"--focus takes finite scores, as in --focus 0.3,0.5, got {given!r}")
    return tuple(sorted(set(scores)))


def _ranks(given: Any) -> tuple[int, ...]:
    ranks = [str(k).strip() for k in _listed(given)]
    if not all(re.fullmatch(r"[1-9]\d{0,8}", k, re.ASCII) for k in ranks):
        raise ValueError(f"--top-k takes whole numbers from 1, as in --top-k 1,5, got {given!r}")
    return tuple(sorted(set(map(int, ranks))))


def _bands(given: Any) -> dict[str, tuple[float, ...]]:
    if isinstance(given, Mapping):
        pairs = list(given.items())
    else:
        pairs = [(name, edges.split(",")) for name, _, edges in map(_at_equals, _listed(given))]
    bands: dict[str, tuple[float, ...]] = {}
    for name, listed in pairs:
        name, edges = str(name).strip(), _finite(listed)
        if not name or not edges or any(low >= high for low, high in pairwise(edges)):
            raise ValueError(
                f"--bands takes a column and rising numbers, as in amount=10,100, got {given!r}"
            )
        if name.casefold() in map(str.casefold, bands):
            raise ValueError(f"--bands names {name!r} twice")
        bands[name] = edges
    return bands


def _at_equals(text: Any) -> tuple[str, str, str]:
    return str(text).rpartition("=")


def _require_zone(name: str) -> None:
    try:
        zoneinfo.ZoneInfo(name)
    except (KeyError, ValueError, OSError):
        raise ValueError(f"--tz takes a zone like Europe/Berlin or UTC, got {name!r}") from None


def _shown(value: Any) -> str:
    return repr(list(value) if isinstance(value, tuple) else value)
