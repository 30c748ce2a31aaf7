"""A header with wholly other names, which reads as a row where labels are text."""

import re
from collections import Counter
from itertools import permutations
from typing import Any

import numpy as np

from streammetrics.inputs.arrays import Array
from streammetrics.replay.options import Options
from streammetrics.replay.query.parsed import Parsed
from streammetrics.replay.reading.numbers import looks_like_number
from streammetrics.replay.reading.table import OTHER_HEADER, LogTable, Reject
from streammetrics.replay.reading.text.delimited import Delimited
from streammetrics.replay.reading.text.header import names_in
from streammetrics.replay.spelling import is_missing, label_named

_WORD = re.compile(r"[A-Z]?[a-z]+|[A-Z]+(?![a-z])")
_TRUTH_WORDS = {
    *("actual", "class", "correct", "expected", "gold", "gt", "label", "labels", "obs"),
    *("observed", "real", "ref", "reference", "target", "true", "truth", "y"),
}
_ANSWER_WORDS = {
    *("answer", "guess", "hat", "hyp", "hypothesis", "model", "output", "pred", "predicted"),
    *("prediction", "predictions", "preds", "response", "yhat"),
}
_MANY_ROWS = 100
_NO_ROWS = np.empty(0, np.intp)


class HeaderWatch:
    """Finds the lines whose truth and prediction are no labels, but the names of columns.

    Both are new, or have only come together, and no cell of the line is a number. Since rare
    classes look like that too, it takes one more sign:

    - the two are worded like columns, as `gold` and `guess` are;
    - the line has a word where the first rows all have numbers; or
    - the first rows use each label throughout, and these two occur once among many rows.
    """

    def __init__(self, table: LogTable, options: Options) -> None:
        truth, predictions = table.columns.of("true"), table.columns.of("pred")
        self._table = table
        self._is_needed = isinstance(table, Delimited) and not options.no_header
        self._is_needed &= len(truth) == len(predictions) == 1 and not table.columns.multilabel
        if not self._is_needed:
            return
        first = [table.sample(column) for column in (*truth, *predictions)]
        pairs = set(zip(*first, strict=False))
        uses = Counter(text for pair in pairs for text in pair)
        lone = {text for pair in pairs if uses[pair[0]] == uses[pair[1]] == 1 for text in pair}
        self._usual = {*first[0], *first[1]} - lone
        self._listed = {*(options.labels or ()), *options.ignored, options.pos_label}
        half = len(first[0]) // 2
        self._has_settled_classes = 2 * half >= _MANY_ROWS and (
            set(first[0][:half]) - lone == set(first[0][half:]) - lone
        )
        self._number_places: list[int] | None = None

    def found(self, chunk: Any, parsed: Parsed) -> list[Reject]:
        rows = self._rows_of_names(parsed) if self._is_needed else _NO_ROWS
        if not len(rows):
            return []
        assert isinstance(self._table, Delimited)
        columns, lines = parsed.labels.values(), chunk.splitlines()
        counts = [np.bincount(column.codes)[column.codes[rows]] for column in columns]
        are_odd = (
            (np.maximum(*counts) == 1) & self._has_settled_classes & (parsed.rows >= _MANY_ROWS)
        )
        row_lines = parsed.origin.row_lines()
        for row, is_odd in zip(rows.tolist(), are_odd, strict=True):
            names = [column.values[column.codes[row]] for column in columns]
            line = int(row_lines[parsed.scanned_row(row)])
            cells = names_in(lines[line - 1], self._table.separator)
            if names[0] == names[1] or any(map(looks_like_number, cells)):
                continue
            if is_odd or self._are_worded(names) or self._has_word_for_number(cells):
                return [Reject(line, OTHER_HEADER, lines[line - 1].decode(errors="replace"))]
        return []

    def _rows_of_names(self, parsed: Parsed) -> Array:
        """Those whose two labels are unusual words, and never stand beside any other label."""
        truth, predictions = parsed.labels["true"], parsed.labels["pred"]
        unusual = [np.array(list(map(self._is_name, x.values))) for x in (truth, predictions)]
        if not all(map(np.any, unusual)):
            return _NO_ROWS
        rows = np.flatnonzero(unusual[0][truth.codes] & unusual[1][predictions.codes])
        pairs = truth.codes[rows].astype(np.int64) << 32 | predictions.codes[rows]
        _, firsts, counts = np.unique(pairs, return_index=True, return_counts=True)
        rows = rows[firsts]
        for column, other in ((truth, predictions), (predictions, truth)):
            elsewhere = set(other.compacted().values)
            is_lone = np.bincount(column.codes)[column.codes[rows]] == counts
            is_lone &= np.array(
                [column.values[x] not in elsewhere for x in column.codes[rows]], bool
            )
            rows, counts = rows[is_lone], counts[is_lone]
        return np.sort(rows)

    def _is_name(self, text: str) -> bool:
        return text not in self._usual and _is_word(text) and label_named(text) not in self._listed

    def _are_worded(self, names: list[str]) -> bool:
        """Whether one is named like a truth column and the other like a prediction column.

        Labels may use those words too, as `class_schedule` and `answer_question` do. So one name
        must have no other word of its own, and the usual labels none of their words.
        """
        first, second = map(_words_in, names)
        return (
            any(x & _TRUTH_WORDS and y & _ANSWER_WORDS for x, y in permutations((first, second)))
            and any(x - y <= _TRUTH_WORDS | _ANSWER_WORDS for x, y in permutations((first, second)))
            and not any(_words_in(label) & (first | second) for label in self._usual)
        )

    def _has_word_for_number(self, cells: list[str]) -> bool:
        if self._number_places is None:
            own = (column for column in self._table.found if column.key and column.name)
            self._number_places = [
                int(column.key[0]) for column in own if _are_numbers(self._table.sample(column))
            ]
        return any(_is_word(cells[at]) for at in self._number_places if at < len(cells))


def _words_in(name: str) -> set[str]:
    return set(map(str.lower, _WORD.findall(name)))


def _is_word(text: str) -> bool:
    """A header may say `true`, though a label that is spelled so is 1."""
    return text.strip()[:1].isalpha() and not is_missing(text.strip())


def _are_numbers(cells: list[str]) -> bool:
    """Times count too. Any header that is among the first rows has put one word there."""
    words = {cell for cell in cells if not cell.strip().lstrip("+-.")[:1].isdigit()}
    return len(words) <= 1 and sum(cell not in words for cell in cells) >= max(2, len(cells) / 2)
