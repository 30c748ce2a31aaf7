"""Parsed cells to a batch for the accumulators, with every bad row found first."""

from collections import Counter, defaultdict
from collections.abc import Callable
from functools import lru_cache
from typing import Any, NamedTuple

import numpy as np

from streammetrics.inputs.arrays import Array
from streammetrics.inputs.labels.columns import Coded, Label, factorize
from streammetrics.inputs.scores.checks import sum_is_not_one
from streammetrics.replay.counting.old_plan import Plan
from streammetrics.replay.query import times
from streammetrics.replay.query.parsing import Parsed
from streammetrics.replay.reading.columns import listing
from streammetrics.replay.reading.spelling import group_named, label_named, why_not_a_label

MAX_GROUPS = 100_000
MAX_LABELS = 250_000
NOT_A_PROBABILITY = (
    "a probability is from 0 to 1; for other scores pass --scale logit or --scale raw"
)
_NOT_A_DISTRIBUTION = "class probabilities must sum to 1; for other scores pass --scale raw"
_NOT_BINARY = (
    "with one score, the truth is 0/1 or -1/+1; name the positive label with --pos-label, "
    "or leave the score out with --score ''"
)
_BOTH_NEGATIVES = "the truth has both 0 and -1; pass --pos-label 1, or drop one with --ignore"
NOT_A_NUMBER = "expected a number"
WRONG_SCALE = (NOT_A_PROBABILITY, _NOT_A_DISTRIBUTION)

_WEEK, _FIRST_MONDAY = 7 * 86400, 4 * 86400
_YEAR_1, _YEAR_10000 = -62135596800, 253402300800


class Fault(NamedTuple):
    """The first bad row of a chunk. `column` is its place among those of the role."""

    row: int
    reason: str
    role: str | None
    column: int | None


class Checked(NamedTuple):
    batch: dict[str, Any]
    rows: int
    kept: Array | None  # where its rows were in the chunk, unless it has them all
    left_out: int  # ignored, or of weight 0
    skipped: Counter[str]
    fault: Fault | None
    negative: int | None  # how the truth spells negative, 0 or -1, if that matters and is known
    has_positive: bool


class _Rows:
    """The rows of a chunk that are still to count. Each bad one goes for its first fault."""

    def __init__(self, count: int) -> None:
        self.good = np.ones(count, bool)
        self.skipped: Counter[str] = Counter()
        self.fault: Fault | None = None

    def leave_out(self, rows: Array) -> int:
        count = np.count_nonzero(rows & self.good)
        self.good &= ~rows
        return int(count)

    def refuse(self, bad: Array, reason: str, role: str | None = None) -> None:
        """`bad` marks rows, or for numbers, cells."""
        if not bad.any():
            return
        rows = (bad if bad.ndim == 1 else bad.any(axis=1)) & self.good
        row = int(rows.argmax())
        if rows[row]:
            self.skipped[f"{role}: {reason}" if role else reason] += self.leave_out(rows)
            if self.fault is None or row < self.fault.row:
                column = int(bad[row].argmax()) if bad.ndim == 2 else None
                self.fault = Fault(row, reason, role, column)


class Checker:
    def __init__(self, plan: Plan) -> None:
        self._plan = plan
        self._options = options = plan.options
        self._ignored = frozenset(options.ignored)
        self._listed = frozenset([*(options.labels or ()), *(plan.classes or ()), plan.pos_label])
        self._signed = plan.one_score and plan.pos_label is None
        self._truth = lru_cache(1 << 18)(self._read_truth)
        self._prediction = lru_cache(1 << 18)(self._read_prediction)
        self._group = lru_cache(1 << 18)(group_named)
        self._distinct: defaultdict[str, set[str]] = defaultdict(set)

    def _read_prediction(self, text: str) -> tuple[Label, str | None]:
        """A cell's label, and what is wrong with it."""
        label = label_named(text)
        if problem := why_not_a_label(label, self._listed):
            return label, problem
        if self._options.labels and label not in self._listed:
            return label, "the label is not in --labels"
        return label, None

    def _read_truth(self, text: str) -> tuple[Label, str | None]:
        label, problem = self._read_prediction(text)
        if not problem and self._plan.classes and label not in self._listed:
            problem = (
                f"the score columns are for the classes {listing(self._plan.classes)}; "
                "name them otherwise with --labels, or drop this label with --ignore"
            )
        if not problem and self._signed and label not in (-1, 0, 1):
            problem = _NOT_BINARY
        return label, problem

    def check(self, parsed: Parsed, negative: int | None) -> Checked:
        for role, column in parsed.labels.items():
            limit = MAX_GROUPS if role == "by" else MAX_LABELS
            self._limit(role, column.values[1:], limit, "is that a column of row ids or scores?")
        rows = _Rows(parsed.rows)
        for reason in set(parsed.malformed.values()):
            bad = np.zeros(parsed.rows, bool)
            bad[[row for row, problem in parsed.malformed.items() if problem == reason]] = True
            rows.refuse(bad, reason)
        truth, problems = _read(parsed.labels["true"], self._truth)
        left_out = rows.leave_out(_where(truth, self._ignored.__contains__)) if self._ignored else 0
        weights = parsed.numbers.get("weight")
        if weights is not None:
            left_out += rows.leave_out(weights[:, 0] == 0)
        _refuse_labels(rows, truth, problems, "true")
        batch: dict[str, Any] = {"y_true": truth}
        if "pred" in parsed.labels:
            batch["y_pred"], problems = _read(parsed.labels["pred"], self._prediction)
            _refuse_labels(rows, batch["y_pred"], problems, "pred")
        if "score" in parsed.numbers:
            batch["y_score"] = self._scores(rows, parsed.numbers["score"])
        if weights is not None:
            rows.refuse(np.isnan(weights), NOT_A_NUMBER, "weight")
            rows.refuse((weights < 0) | (weights == np.inf), "a weight is finite, from 0", "weight")
            batch["sample_weight"] = weights[:, 0]
        if "time" in parsed.numbers:
            batch["time"] = seconds = parsed.numbers["time"][:, 0]
            rows.refuse(~((seconds >= _YEAR_1) & (seconds < _YEAR_10000)), times.NOT_A_TIME, "time")
        if "by" in parsed.labels:
            by = parsed.labels["by"]
            batch["by"] = Coded(by.codes, list(map(self._group, by.values)), mixed=True)
        if self._signed:
            negative = _one_negative(rows, truth, negative)
        kept = None if rows.good.all() else np.flatnonzero(rows.good)
        if kept is not None:
            batch = {role: _take(column, kept) for role, column in batch.items()}
        count = parsed.rows if kept is None else len(kept)
        has_positive = self._has_positive(batch)
        if count:
            self._finish(batch)
        return Checked(
            batch, count, kept, left_out, rows.skipped, rows.fault, negative, has_positive
        )

    def _scores(self, rows: _Rows, scores: Array) -> Array:
        low, high = scores.min(initial=0), scores.max(initial=0)
        if np.isnan(high):
            rows.refuse(np.isnan(scores), NOT_A_NUMBER, "score")
        if self._options.scale == "probability":
            if not 0 <= low <= high <= 1:
                rows.refuse((scores < 0) | (scores > 1), NOT_A_PROBABILITY, "score")
            if self._plan.classes:
                off = sum_is_not_one(scores)
                rows.refuse(off, _NOT_A_DISTRIBUTION, "score")
        return scores if self._plan.classes else scores[:, 0]

    def _has_positive(self, batch: dict[str, Any]) -> bool:
        positive = self._options.pos_label
        columns = [batch[role] for role in ("y_true", "y_pred") if role in batch]
        return positive is not None and any(
            _where(column, lambda label: label == positive).any() for column in columns
        )

    def _finish(self, batch: dict[str, Any]) -> None:
        """Give the good rows the form that the accumulators take fastest."""
        plan = self._plan
        if (negative := plan.negative) is not None:
            positive = 1 if plan.pos_label is None else plan.pos_label
            truth = batch["y_true"]
            labels = [label if label == positive else negative for label in truth.values]
            batch["y_true"] = Coded(truth.codes, labels, mixed=True)
        if not isinstance(plan.pos_label, str):
            for role in batch.keys() & ("y_true", "y_pred"):
                batch[role] = _as_integers(batch[role])
        if period := self._options.period:
            origin = 0 if period % _WEEK else _FIRST_MONDAY
            steps = (np.floor(batch.pop("time")).astype(np.int64) - origin) // period
            periods = factorize(steps)
            starts = (np.array(periods.values) * period + origin).astype("datetime64[s]")
            names = np.datetime_as_string(starts, timezone="UTC").tolist()
            if not self._options.last:
                self._limit("every", names, MAX_GROUPS, "choose longer periods, or pass --last")
            keys = {"time": Coded(periods.codes, names), "by": batch.get("by")}
            batch.update(by=keys, step=steps)

    def _limit(self, flag: str, values: list[str], limit: int, hint: str) -> None:
        self._distinct[flag].update(values)
        if len(self._distinct[flag]) > limit:
            raise ValueError(f"--{flag} has more than {limit:,} distinct values; {hint}")


def _read(
    column: Coded, read: Callable[[str], tuple[Label, str | None]]
) -> tuple[Coded, tuple[str | None, ...]]:
    labels, problems = zip(*map(read, column.values), strict=True)
    return Coded(column.codes, list(labels), mixed=True), problems


def _where(column: Coded, test: Callable[[Any], bool]) -> Array:
    codes = [code for code, value in enumerate(column.values) if test(value)]
    if len(codes) == 1:
        return np.equal(column.codes, codes[0])
    return np.isin(column.codes, codes) if codes else np.zeros(len(column.codes), bool)


def _refuse_labels(rows: _Rows, column: Coded, problems: tuple[str | None, ...], role: str) -> None:
    for problem in dict.fromkeys(problems):
        if problem is not None:
            bad = _where(Coded(column.codes, list(problems)), lambda p: p == problem)  # noqa: B023
            rows.refuse(bad, problem, role)


def _one_negative(rows: _Rows, truth: Coded, negative: int | None) -> int | None:
    """The first row to say 0 or -1 settles it for the whole replay."""
    if negative is None:
        negatives = _where(truth, lambda label: label in (-1, 0)) & rows.good
        if not negatives.any():
            return None
        negative = int(truth.values[truth.codes[negatives.argmax()]])
    other = -1 - negative
    rows.refuse(_where(truth, lambda label: label == other), _BOTH_NEGATIVES, "true")
    return negative


def _take(column: Any, rows: Array) -> Any:
    return column.with_codes(column.codes[rows]) if isinstance(column, Coded) else column[rows]


def _as_integers(column: Coded) -> Any:
    """Small integer labels as a plain array. The first value is the empty cell's."""
    labels = column.values[1:]
    small = all(type(label) is int and -128 <= label < 1 << 15 for label in labels)
    if not small or not column.codes.all():
        return column
    return np.array([0, *labels], np.int16).take(column.codes)
