"""Parsed chunks into one accumulator, with every row accounted for."""

import re
from collections import Counter
from collections.abc import Iterator, Sequence
from typing import Any, NamedTuple

import numpy as np

from streammetrics.accumulators.base import Accumulator
from streammetrics.inputs.arrays import Array
from streammetrics.inputs.errors import shorten
from streammetrics.inputs.labels.columns import Coded
from streammetrics.replay.counting import sense
from streammetrics.replay.counting.accounts import Accounts
from streammetrics.replay.counting.checksums import checksums, row_hashes
from streammetrics.replay.counting.labels import LabelInterpreter, quickest, rows_with
from streammetrics.replay.counting.plan import NO_ANSWER, CountingPlan
from streammetrics.replay.counting.sieve import Refusal, Sieve, Sifted, taken
from streammetrics.replay.counting.slices import Slices
from streammetrics.replay.counting.wording import NOT_A_NUMBER
from streammetrics.replay.options import Options
from streammetrics.replay.query.parsed import Fault, Parsed
from streammetrics.replay.reading.columns import Columns
from streammetrics.replay.reading.table import OTHER_HEADER

_DOUBTFUL_NUMBER = re.compile(r" is '[-+ ]?\d+[.,]\d{3} ?'$")
_LABEL_COLUMNS = {"true": "y_true", "pred": "y_pred"}


class BadRowError(ValueError):
    """A row that cannot be counted. The message has its file, line, column and value.

    Examples:
        >>> from pathlib import Path
        >>> from streammetrics.replay import BadRowError, replay
        >>> _ = Path("log.csv").write_text("label,score\\n1,0.9\\n0,?\\n")
        >>> try:
        ...     replay("log.csv")
        ... except BadRowError as error:
        ...     print(str(error).partition(";")[0])
        log.csv, line 3, column 'score' is '?': expected a number
    """


class CheckedChunk(NamedTuple):
    """All the rows of a chunk, as the library takes them and as labels, and which of them count."""

    batch: dict[str, Any]
    labels: dict[str, Coded]
    sifted: Sifted


class RowCounter:
    """Adds to `accounts`, and to `accumulator`, which exists once a log has been admitted.

    Between any two calls, both hold exactly the chunks that were added.
    """

    suffix = ""  # of the roles that hold its model's answers

    def __init__(
        self, options: Options, accounts: Accounts, accumulator: Accumulator[Any] | None = None
    ) -> None:
        self.accounts = accounts
        self.accumulator = accumulator
        self._options = options
        self._logs: dict[str, None] = {}

    def admit(self, name: str, columns: Columns, truth: Columns | None = None) -> None:
        """Take up a log; ValueError unless its columns give the metrics counted so far."""
        plan, accounts = CountingPlan(self._options, columns, truth), self.accounts
        if self.accumulator is None:
            self.accumulator = plan.accumulator()
            accounts.columns, accounts.meaning = plan.columns(), plan.meaning()
        elif plan.columns().keys() != accounts.columns.keys() or not self._fits(plan):
            raise ValueError(
                f"{name} has other columns or classes than the rows counted before it: "
                f"{_roles(plan.columns())}, against {_roles(accounts.columns)}"
            )
        if not self._logs:
            self._plan, self._labels = plan, LabelInterpreter(plan)
            self._sieve = Sieve(plan, accounts.negative)
        self._logs[name] = None

    def _fits(self, plan: CountingPlan) -> bool:
        """Building an accumulator for each of many small logs would take longer than their rows."""
        assert self.accumulator is not None
        return (bool(self._logs) and plan.is_like(self._plan)) or plan.fits(self.accumulator)

    def account(self, parsed: Parsed) -> None:
        """Account for what a chunk has lost so far. Its rows come later, out of a join."""
        self.accounts.add(self._losses(parsed, ()))

    def add(self, parsed: Parsed) -> None:
        """Count a chunk, or raise BadRowError and count none of it."""
        if parsed.rows:
            self.count(parsed, self.check(parsed))
        else:  # a join with no labels at all gives no column for them
            self.account(parsed)

    def check(self, parsed: Parsed, faults: Sequence[Fault] = ()) -> CheckedChunk:
        """Which rows can be counted. `faults` come before any that the chunk has."""
        plan = self._plan
        labels = {
            column: self._labels.read(role, parsed.labels[self._own(role)])
            for role, column in _LABEL_COLUMNS.items()
            if self._own(role) in parsed.labels
        }
        batch: dict[str, Any] = {name: quickest(column, plan) for name, column in labels.items()}
        batch |= self._numbers(parsed)
        faults = [*faults, *parsed.faults, *self._doubtful_negatives(labels["y_true"])]
        kept, left_out, refusals = self._sieve.sift(batch, parsed.rows, faults)
        refusals = [each._replace(role=each.role and self._own(each.role)) for each in refusals]
        return CheckedChunk(batch, labels, Sifted(kept, left_out, refusals))

    def _own(self, role: str) -> str:
        return role + self.suffix if role in ("pred", "score") else role

    def count(self, parsed: Parsed, checked: CheckedChunk) -> None:
        """The rest of `add`."""
        assert self.accumulator is not None
        plan, (batch, labels, (kept, left_out, refusals)) = self._plan, checked
        accounts = self._losses(parsed, refusals)
        accounts.counted, accounts.left_out = parsed.rows if kept is None else len(kept), left_out
        if accounts.counted:
            batch = batch | self._keys(parsed)
            if kept is not None:
                batch, labels = taken(batch, kept), taken(labels, kept)
            if "unit" in batch:
                accounts.checksums = checksums(self._hashes(batch["unit"], batch, labels))
            elif self._options.has_units:
                batch["unit"] = self.accounts.counted + np.arange(accounts.counted)
            if not plan.classes:
                self._note_labels(accounts, labels)
            if plan.one_score:
                self._read_one_score(batch, labels, accounts)
            self.accumulator.update(batch)
        self.accounts.add(accounts)

    def _hashes(
        self, ids: Array, batch: dict[str, Any], labels: dict[str, Coded]
    ) -> dict[str, Array]:
        return row_hashes(ids, labels["y_true"], self._plan.classes, batch.get("sample_weight"))

    def _numbers(self, parsed: Parsed) -> dict[str, Array]:
        numbers = {}
        if (scores := parsed.numbers.get(self._own("score"))) is not None:
            numbers["y_score"] = scores[:, 0] if self._plan.one_score else scores
        if (weights := parsed.numbers.get("weight")) is not None:
            numbers["sample_weight"] = weights[:, 0]
        return numbers

    def _keys(self, parsed: Parsed) -> dict[str, Any]:
        by = {self._plan.key_name(name): parsed.keys[name] for name in self._options.by_columns}
        if parsed.periods is not None:
            by["time"] = parsed.periods
        keys: dict[str, Any] = {"by": by} if by else {}
        if (units := parsed.columns.get(("id", "unit"))) is not None:
            keys["unit"] = units
        return keys | ({"step": parsed.steps} if self._options.last else {})

    def _doubtful_negatives(self, truth: Coded) -> Iterator[Fault]:
        if self._plan.one_score and self._plan.pos_label is not None:
            doubts = Coded(truth.codes, list(map(self._labels.doubt, truth.values)))
            for doubt in filter(None, dict.fromkeys(doubts.values)):
                yield Fault(rows_with(doubts, {doubt}.__contains__), doubt, "true", None)

    def _losses(self, parsed: Parsed, refusals: Sequence[Refusal]) -> Accounts:
        for reject in parsed.rejects:
            if reject.reason == OTHER_HEADER:
                raise ValueError(f"{parsed.describe_reject(reject)}: {OTHER_HEADER}")
        if (refusals or parsed.rejects) and not self._options.skip_bad_rows:
            raise _first_bad_row(parsed, refusals)
        skipped = Counter(reject.reason for reject in parsed.rejects)
        for _, rows, reason, role, _ in refusals:
            skipped[f"{role}: {reason}" if role else reason] += rows
        return Accounts(skipped=skipped, taken_out=parsed.taken_out)

    def _note_labels(self, accounts: Accounts, labels: dict[str, Coded]) -> None:
        plan, truth = self._plan, labels["y_true"]
        if plan.pos_label is not None:
            if not self.accounts.has_positive:
                found = (rows_with(each, {plan.pos_label}.__contains__) for each in labels.values())
                accounts.has_positive = any(map(np.any, found))
            if plan.one_score:
                others = set(truth.compacted().values) - {plan.pos_label}
                accounts.negatives = list(map(str, others))
        elif plan.one_score and self.accounts.negative is None:
            accounts.negative = min({0, -1}.intersection(truth.compacted().values), default=None)

    def _read_one_score(
        self, batch: dict[str, Any], labels: dict[str, Coded], accounts: Accounts
    ) -> None:
        """Make the score the positive class's, and the truth suit a threshold's two classes."""
        plan, scores = self._plan, batch["y_score"]
        if (negative := plan.negative) is not None:
            truth = labels["y_true"]
            pair = [label if label == plan.positive else negative for label in truth.values]
            if pair[1:] != truth.values[1:] or isinstance(batch["y_true"], Coded):
                batch["y_true"] = quickest(Coded(truth.codes, pair, mixed=True), plan)
        elif plan.has_pred and self._options.scale == "probability":
            said_no = rows_with(labels["y_pred"], lambda label: label != plan.positive)
            if self._options.score_is_confidence:
                batch["y_score"] = np.where(said_no, 1 - scores, scores)
            else:
                accounts.extremes = {
                    "lowest": float(scores.min()),
                    "lowest positive": float(np.maximum(scores, said_no).min()),
                    "highest negative": float(np.minimum(scores, said_no).max()),
                }

    def require_sense(self, *, finished: bool, may_be_empty: bool = False) -> None:
        """Refuse a result that can only be a mistake. Some need the logs to be `finished`."""
        assert self.accumulator is not None
        accounts, options, confusion = self.accounts, self._options, None
        if finished:
            source = next(iter(self._logs)) if len(self._logs) == 1 else "every log"
            sense.require_rows(accounts, source, may_be_empty=may_be_empty)
        if not accounts.counted:
            return
        if "pred" in accounts.columns and "multilabel" not in accounts.meaning:
            confusion = Slices(self.accumulator, accounts).overall()["confusion"]
            sense.require_shared_labels(accounts, confusion)
            classes = len(set(confusion.labels) - {NO_ANSWER})
            sense.require_score_of_positive(accounts, options, classes)
        if finished:
            sense.require_positives(accounts, options, confusion)


def _roles(columns: dict[str, str]) -> str:
    return " ".join(f"--{role} {shorten(repr(name))}" for role, name in columns.items())


def _first_bad_row(parsed: Parsed, refusals: Sequence[Refusal]) -> BadRowError:
    refusal = min(refusals, key=lambda each: each.first_row, default=None)
    reject = min(parsed.rejects, key=lambda each: each.line, default=None)
    if refusal and (reject is None or parsed.line_of(refusal.first_row) < reject.line):
        place = parsed.describe(refusal.first_row, refusal.role, refusal.column)
        reason = refusal.reason
    else:
        assert reject is not None
        place, reason = parsed.describe_reject(reject), reject.reason
    if reason.startswith((NOT_A_NUMBER, "weights")) and _DOUBTFUL_NUMBER.search(place):
        reason += ", and the log does not show if this mark is for thousands or decimals"
    advice = "" if "--" in reason else "; --skip-bad-rows leaves such rows out"
    return BadRowError(f"{place}: {reason}{advice}")
