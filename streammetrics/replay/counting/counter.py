"""Chunks of logs into one state, parsed side by side and counted in order."""

import os
import re
from collections import deque
from collections.abc import Generator
from concurrent.futures import Future, ThreadPoolExecutor
from typing import Any

from streammetrics.inputs.errors import BadValueError, shorten
from streammetrics.replay.counting.checks import NOT_A_NUMBER, WRONG_SCALE, Checker, Fault
from streammetrics.replay.counting.old_plan import Plan
from streammetrics.replay.options import Options
from streammetrics.replay.query.parsing import Parsed
from streammetrics.replay.reading.columns import listing
from streammetrics.replay.report import Report
from streammetrics.replay.sources.logs import Log
from streammetrics.replay.state import Record, State

# One thread counts, and it cannot keep up with more parsers than this.
PARSERS = min(os.cpu_count() or 1, 4)
_ROLES = {"y_true": "true", "y_pred": "pred", "y_score": "score", "sample_weight": "weight"}


class BadRowError(ValueError):
    """A row that cannot be counted. The message has its file, line, column and value."""


class Counter:
    """Between any two steps of `count`, the state holds exactly the rows of its sources."""

    def __init__(self, options: Options, state: State | None, pool: ThreadPoolExecutor) -> None:
        self.state = state
        self._options = options
        self._pool = pool
        self._plan: Plan | None = None

    def admit(self, log: Log) -> State:
        """Check that a log's columns give the metrics counted so far."""
        assert log.table is not None
        plan = Plan(self._options, log.table.columns)
        accumulator, columns = plan.accumulator(), plan.columns.names()
        if self.state is None:
            self.state = State(accumulator, Record(columns=columns, meaning=plan.meaning()))
        elif not self._is_like(plan, self.state):
            raise ValueError(
                f"{log.name} has other columns or classes than the rows counted before it: "
                f"{_roles(columns)}, against {_roles(self.state.record.columns)}"
            )
        if self._plan is None:
            self._plan, self._checker = plan, Checker(plan)
        return self.state

    @staticmethod
    def _is_like(plan: Plan, state: State) -> bool:
        same_roles = plan.columns.places.keys() == state.record.columns.keys()
        return same_roles and plan.accumulator() == state.accumulator.empty()

    def count(self, log: Log) -> Generator[None, None, None]:
        """Count what the log holds now, pausing after each chunk."""
        waiting: deque[tuple[Any, Future[Parsed]]] = deque()
        ahead = 0  # the first chunk shows the labels, which makes the others quicker to parse
        log.source.finished = False
        try:
            for chunk in log.chunks():
                if chunk is not None:
                    waiting.append((chunk, self._pool.submit(log.parser.parse, chunk)))
                while len(waiting) > (0 if chunk is None else ahead):
                    self._add(log, *waiting.popleft())
                    yield
                ahead = PARSERS + 1
            while waiting:
                self._add(log, *waiting.popleft())
                yield
        finally:
            for _, parsing in waiting:
                if not parsing.cancel():
                    parsing.exception()  # wait, as it may be reading the log's file
        log.source.finished, log.source.held_back = True, log.held_back

    def _add(self, log: Log, chunk: Any, parsing: Future[Parsed]) -> None:
        assert self.state is not None
        record = self.state.record
        with log.blamed():
            parsed = parsing.result()
            checked = self._checker.check(parsed, record.negative)
        if checked.fault and not self._options.skip_bad_rows:
            advice = (
                "" if "--" in checked.fault.reason else "; --skip-bad-rows leaves such rows out"
            )
            raise BadRowError(_describe(log, chunk, checked.fault) + advice)
        try:
            if checked.rows:
                self.state.accumulator.update(checked.batch)
        except BadValueError as error:
            row = error.position[0] if checked.kept is None else checked.kept[error.position[0]]
            fault = Fault(int(row), error.reason, _ROLES.get(error.argument), None)
            raise BadRowError(_describe(log, chunk, fault)) from error
        record.counted += checked.rows
        record.left_out += checked.left_out
        record.add_skipped(checked.skipped)
        record.negative = checked.negative
        record.has_positive |= checked.has_positive
        log.advance(chunk, parsed.lines)

    def require_sense(self, report: Report, *, finished: bool) -> None:
        """Refuse a result that more likely shows a mistake in the options than the model."""
        assert self.state is not None
        record, options = self.state.record, self._options
        if finished and record.skipped:
            count, reason = max((count, reason) for reason, count in record.skipped.items())
            if not record.counted or (reason.endswith(WRONG_SCALE) and count > record.counted):
                share = "most rows are" if record.counted else "every row is"
                raise ValueError(f"{share} bad ({reason})")
        if not report.rows:
            return
        if "pred" in record.columns:
            _require_shared_labels(report["confusion"], record.columns)
        # A label in --labels is no typing slip, as any other label would have been refused.
        unseen = options.pos_label is not None and not record.has_positive and not options.labels
        if finished and unseen:
            found = ""
            if "pred" in record.columns:
                found = f"; the labels are {listing(report['confusion'].labels)}"
            raise ValueError(
                f"--pos-label {options.pos_label!r} never occurs in {record.columns['true']!r}"
                f"{found}. If it is spelled right, list it in --labels"
            )


def _require_shared_labels(confusion: Any, columns: dict[str, str]) -> None:
    sides = [sorted(set(places.tolist())) for places in confusion.cells()[:2]]
    if min(map(len, sides)) > 1 and set(sides[0]).isdisjoint(sides[1]):
        truth, predicted = (listing(confusion.labels[i] for i in side[:8]) for side in sides)
        raise ValueError(
            f"the truth and the predictions share no label: {columns['true']!r} has {truth}, "
            f"and {columns['pred']!r} has {predicted}. Are these the right columns?"
        )


def _roles(columns: dict[str, str]) -> str:
    return " ".join(f"--{role} {shorten(repr(name))}" for role, name in columns.items())


def _describe(log: Log, chunk: Any, fault: Fault) -> str:
    assert log.table is not None
    where, record = log.record(chunk, fault.row)
    if fault.role is None:
        return f"{where} is {shorten(repr(record.text))}: {fault.reason}"
    columns = log.table.columns
    places = columns.places[fault.role]
    places = places if fault.column is None else [places[fault.column]]
    titles = shorten(", ".join(repr(columns.used[place][1].title) for place in places))
    values = shorten(", ".join(repr(record.cells[place]) for place in places))
    doubtful = fault.reason == NOT_A_NUMBER and re.fullmatch(r"'[-+ ]?\d+[.,]\d{3} ?'", values)
    hint = ", and the log does not show if this mark is for thousands or decimals" * bool(doubtful)
    return f"{where}, column {titles} is {values}: {fault.reason}{hint}"
