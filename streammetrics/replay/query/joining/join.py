"""Rows wait on disk, spread by id over buckets, until every log and truth file has been read.

A few buckets at a time are then matched in memory, and the matches are spread by the chunk that
they are of. So the chunks come back in their order, each still knowing its file and lines.
"""

from collections import Counter
from collections.abc import Iterator
from concurrent.futures import ThreadPoolExecutor
from functools import partial
from typing import Self

import numpy as np

from streammetrics.inputs.arrays import Array
from streammetrics.replay.options import Options
from streammetrics.replay.query.joining import records
from streammetrics.replay.query.joining.lines import require_same_likely_ids
from streammetrics.replay.query.joining.side import BUCKETS, NONE, JoinSide
from streammetrics.replay.query.joining.spill import Spill, SpilledRecords, take
from streammetrics.replay.query.joining.supply import Supply
from streammetrics.replay.query.parsed import THREADS, Parsed

BYTES_AT_ONCE = 4 << 20


class Join:
    """Counts each --id once, and gives rows their labels from --truth. Use it in a `with`."""

    def __init__(self, options: Options) -> None:
        self._options = options
        self._spill = Spill()
        self._log = JoinSide(self._spill, options, is_truth=False)
        self._truth = JoinSide(self._spill, options, is_truth=True)
        self.supply = Supply(options)

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self._spill.close()

    def add(self, parsed: Parsed) -> None:
        """Keep a chunk's rows. Its rejects and its accounts are the caller's."""
        (self._truth if parsed.origin.is_truth else self._log).add(parsed)

    def joined(self) -> Iterator[Parsed]:
        """The logs' chunks again, with only the rows that count. The first has the accounts."""
        log, truth = self._log, self._truth
        if not self._options.id:
            log.positions.require_in_step(truth.positions)
        fields = (
            [("truth chunk", np.int32), ("truth row", np.int32), *truth.cargo.fields]
            if truth.cargo
            else []
        )
        matches = SpilledRecords(self._spill, len(log.chunks), [("row", np.int32), *fields])
        size = sum(part.size for side in (log, truth) for part in (side.rows, side.filtered))
        step = max(BUCKETS * BYTES_AT_ONCE // max(size, 1), 1)
        spans = [range(at, min(at + step, BUCKETS)) for at in range(0, BUCKETS, step)]
        with ThreadPoolExecutor(THREADS) as pool:
            tally = sum(pool.map(partial(self._match, matches), spans), Counter[str]())
        log.require_agreement()
        truth.require_agreement()
        tally["duplicates"] = log.count - tally.pop("ids", 0)
        tally["duplicate_labels"] = truth.count - tally.pop("labels", 0)
        if (
            tally["unmatched_labels"]
            and tally["unlabelled"]
            and not matches.size
            and self._options.id
        ):
            raise ValueError(
                f"no id of the logs, such as {log.example}, is among those of --truth, such as "
                f"{truth.example}. Is --id {self._options.id} the right column?"
            )
        for number in range(len(log.chunks)):
            parsed = self._chunk(number, matches.read(range(number, number + 1)))
            parsed.taken_out, tally = +tally, Counter()
            yield parsed

    def _match(self, matches: SpilledRecords, span: range) -> Counter[str]:
        sides = (self._log, self._truth)
        rows, labels = (side.rows.read(span) for side in sides)
        filtered = [side.filtered.read(span) for side in sides]
        numbers, count = records.number_ids([rows, labels, *filtered])
        row_of = self._log.choose(rows, numbers[0], count)
        counts = has_row = row_of != NONE
        tally = Counter(ids=_count(has_row))
        if self._options.truth_files:
            label_of = self._truth.choose(labels, numbers[1], count)
            has_label = label_of != NONE
            counts, lone_rows, lone_labels = (
                has_row & has_label,
                has_row > has_label,
                has_label > has_row,
            )
            lone = _count(lone_rows)
            # An id whose other half --where took out is filtered, and not missing anything.
            lone_labels[numbers[2]] = lone_rows[numbers[3]] = False
            tally.update(
                labels=_count(has_label),
                unlabelled=_count(lone_rows),
                filtered=lone - _count(lone_rows),
                unmatched_labels=_count(lone_labels),
            )
        matched = np.flatnonzero(counts)
        rows = take(rows, row_of.take(matched))
        found = np.empty(len(rows), matches.dtype)
        found["row"] = rows["row"]
        if self._truth.cargo:
            labels = take(labels, label_of.take(matched))
            for field in (found.dtype.names or ())[1:]:
                found[field] = labels[field.removeprefix("truth ")]
        matches.add(found, rows["chunk"])
        return tally

    def _chunk(self, number: int, found: Array) -> Parsed:
        parsed: Parsed = self._log.chunks[number]
        match_of = np.full(parsed.rows, NONE)
        match_of[found["row"]] = np.arange(len(found))
        rows = np.flatnonzero(match_of != NONE)
        parsed, found = parsed.only(rows), take(found, match_of.take(rows))
        if cargo := self._truth.cargo:
            columns = cargo.unload(found)
            require_same_likely_ids(parsed, columns)
            parsed.columns |= columns
            chunks = self._truth.chunks
            parsed.truth_of = lambda row: (
                chunks[found["truth chunk"][row]],
                found["truth row"][row],
            )
        return parsed


def _count(marks: Array) -> int:
    return int(np.count_nonzero(marks))
