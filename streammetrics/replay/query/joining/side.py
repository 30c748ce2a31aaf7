"""One side of a join, the logs or the truth files: its chunks, and its rows by id."""

from dataclasses import replace
from functools import partial
from typing import NamedTuple

import numpy as np

from streammetrics.inputs.arrays import Array
from streammetrics.inputs.errors import shorten
from streammetrics.replay.options import Options
from streammetrics.replay.query import ids
from streammetrics.replay.query.joining import records
from streammetrics.replay.query.joining.lines import Positions
from streammetrics.replay.query.joining.spill import Shelf, Spill, SpilledRecords, take
from streammetrics.replay.query.parsed import Parsed
from streammetrics.replay.query.parsed import take as take_columns

BUCKETS = 1024
NONE = -1
_BUCKET_SHIFT = np.uint64(64 - 10)


class Disagreement(NamedTuple):
    """Two rows of one id, each as its chunk and row. The least of these is the first to occur."""

    later: tuple[int, int]
    earlier: tuple[int, int]


class JoinSide:
    def __init__(self, spill: Spill, options: Options, *, is_truth: bool) -> None:
        self._spill, self._options, self._is_truth = spill, options, is_truth
        self.chunks = Shelf(spill)
        self.rows = SpilledRecords(spill, BUCKETS, records.ROW)
        self.filtered = SpilledRecords(spill, BUCKETS, records.KEY)
        self.positions = Positions()
        self.cargo: records.Cargo | None = None
        self.count = 0
        self.example: str | None = None  # of an id
        self.disagreements: list[Disagreement] = []
        self._id_texts = Shelf(spill)

    def add(self, parsed: Parsed) -> None:
        found = parsed.ids or ids.of_numbers(self.positions.of(parsed))
        if self._is_truth and self.cargo is None:
            self.cargo = records.Cargo(parsed.columns)
            self.rows = SpilledRecords(self._spill, BUCKETS, records.ROW + self.cargo.fields)
        rows = _keyed(found, parsed.scanned_rows, self.rows.dtype)
        rows["chunk"], rows["row"] = len(self.chunks), np.arange(len(rows), dtype=np.int32)
        must_agree = self._options.id and not self._options.keep
        rows["digest"] = records.digests(parsed.columns, len(rows)) if must_agree else 0
        if self.cargo:
            self.cargo.load(rows, parsed.columns)
        self.chunks.add(self._detached(parsed))
        self._id_texts.add(found.written if parsed.ids else None)
        if len(rows) and parsed.ids and self.example is None:
            self.example = self._id(len(self.chunks) - 1, 0)
        self.count += len(rows)
        self._store(self.rows, rows)
        if self._options.truth_files:
            usable = parsed.filtered_rows[found.problems[parsed.filtered_rows] == 0]
            self._store(self.filtered, _keyed(found, usable, self.filtered.dtype))

    def _store(self, buckets: SpilledRecords, rows: Array) -> None:
        places = (rows["high"] >> _BUCKET_SHIFT).view(np.int64)
        # An id that is on a great many rows would fill its bucket past what memory holds.
        if np.bincount(places, minlength=1).max() > max(len(rows) // 128, 64):
            (numbers,), count = records.number_ids([rows])
            is_keyed_only = buckets is self.filtered
            chosen = (
                _ends(numbers, count, None) if is_keyed_only else self.choose(rows, numbers, count)
            )
            rows, places = take(rows, chosen), places.take(chosen)
        buckets.add(rows, places)

    def _detached(self, parsed: Parsed) -> Parsed:
        """Without its log, which will be closed. Only the text of a first bad row is kept."""
        lines = parsed.origin.row_lines()
        are_plain = not len(lines) or lines[-1] == len(lines)
        row_lines = partial(np.arange, 1, len(lines) + 1) if are_plain else partial(np.array, lines)
        texts = {}
        if not self._options.skip_bad_rows:
            unread = [np.isnan(numbers).any(axis=1) for numbers in parsed.numbers.values()]
            for bad in filter(np.any, [*unread, *(fault.bad for fault in parsed.faults)]):
                row = parsed.scanned_row(int(bad.argmax()))
                texts[row] = parsed.origin.texts(row)
        origin = replace(parsed.origin, row_lines=row_lines, texts=texts.get)
        return Parsed(parsed.scanned_rows, parsed.columns, origin)

    def choose(self, rows: Array, numbers: Array, count: int) -> Array:
        """For each id, which of the rows counts, or NONE. An id's rows are in the files' order."""
        chosen = _ends(numbers, count, self._options.keep)
        if not self._options.keep and np.count_nonzero(chosen != NONE) < len(rows):
            firsts = chosen.take(numbers)
            repeats = np.flatnonzero(firsts != np.arange(len(rows)))
            later, earlier = take(rows, repeats), take(rows, firsts[repeats])
            if len(differ := np.flatnonzero(later["digest"] != earlier["digest"])):
                at = differ[np.lexsort((later["row"][differ], later["chunk"][differ]))[0]]
                second, first = (each[["chunk", "row"]][at].item() for each in (later, earlier))
                self.disagreements.append(Disagreement(second, first))
        return chosen

    def require_agreement(self) -> None:
        if not self.disagreements:
            return
        later, earlier = min(self.disagreements)
        pair = [(self.chunks[chunk], row) for chunk, row in (earlier, later)]
        key = _first_difference(pair)
        first, second = (self._describe(parsed, row, key) for parsed, row in pair)
        raise ValueError(
            f"the id {self._id(*later)} is on rows that disagree: {first}, but {second}. "
            "Say which counts with --keep first or --keep last"
        )

    def _describe(self, parsed: Parsed, row: int, key: tuple[str, str]) -> str:
        kind, name = key
        if kind in ("label", "number", "id"):
            return parsed.describe(row, name)
        if kind == "fault":
            return parsed.describe(row)
        # The cell's text is gone, but its group or period is known.
        if kind == "key":
            place, keys = (
                parsed.describe(row, "by", self._options.by_columns.index(name)),
                parsed.keys[name],
            )
        else:
            place, keys = parsed.describe(row, "time"), parsed.columns["time", "period"]
        return f"{place} (in {shorten(repr(keys.values[keys.codes[row]]))})"

    def _id(self, chunk: int, row: int) -> str:
        scanned_row = self.chunks[chunk].scanned_row(row)
        return shorten(repr(ids.spelled(self._id_texts[chunk], scanned_row)))


def _keyed(found: ids.Ids, rows: Array | None, dtype: np.dtype) -> Array:
    high, low = (half if rows is None else half.take(rows) for half in (found.high, found.low))
    keyed = np.empty(len(high), dtype)
    keyed["high"], keyed["low"] = high, low
    return keyed


def _ends(numbers: Array, count: int, keep: str | None) -> Array:
    """Where each number is first, or else last."""
    ends = np.full(count, NONE)
    if keep == "last":
        np.maximum.at(ends, numbers, np.arange(len(numbers)))
    else:  # without its sign, NONE is above every place
        np.minimum.at(ends.view(np.uint64), numbers, np.arange(len(numbers), dtype=np.uint64))
    return ends


def _first_difference(pair: list[tuple[Parsed, int]]) -> tuple[str, str]:
    """The column in which two rows differ."""
    one, other = (take_columns(parsed.columns, np.array([row])) for parsed, row in pair)
    return next(
        key
        for key in one
        if records.digests({key: one[key]}, 1) != records.digests({key: other[key]}, 1)
    )
