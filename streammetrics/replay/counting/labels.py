"""From the spellings in a log's label columns to the values that the library checks."""

import re
import unicodedata
from collections.abc import Callable, Iterable
from functools import lru_cache
from typing import Any

import numpy as np

from streammetrics.inputs.arrays import Array
from streammetrics.inputs.labels.columns import Coded, Label, LabelColumn
from streammetrics.replay.counting.plan import NO_ANSWER, CountingPlan
from streammetrics.replay.spelling import is_fraction, is_missing, label_named

MAX_LABELS = 250_000
_FRACTION = 0.5  # stands for any, as a message quotes the cell itself
# Each may name a class, so these are doubted only where they would pass unseen as negatives.
_MAYBE_MISSING = frozenset(["none", "\\n", "nil", "nat", "undefined", "(null)", "missing", ""])


class LabelInterpreter:
    """Gives each cell its label; or None if it is missing, or a float if it is a fraction."""

    def __init__(self, plan: CountingPlan) -> None:
        self._plan = plan
        listed = [*(plan.options.labels or ()), *(plan.classes or ()), plan.pos_label]
        self._listed = frozenset(() if plan.multilabel else listed)
        self._listed_truth = self._listed | set(plan.ignored)
        cached = lru_cache(1 << 18)
        self._readers = {"true": cached(self._truth), "pred": cached(self._prediction)}
        self._spellings: dict[str, set[str]] = {"true": set(), "pred": set()}
        self.doubt = cached(self._doubt)

    def read(self, role: str, spelled: Coded) -> Coded:
        """The column of "true" or "pred"; ValueError if it has too many labels to be one."""
        self._spellings[role].update(spelled.values[1:])
        if len(self._spellings[role]) > MAX_LABELS:
            raise ValueError(
                f"--{role} has more than {MAX_LABELS:,} distinct values; "
                "is that a column of row ids or scores?"
            )
        return Coded(spelled.codes, list(map(self._readers[role], spelled.values)), mixed=True)

    def _truth(self, text: str) -> Label | float | None:
        return _value(text, self._listed_truth)

    def _prediction(self, text: str) -> Label | float | None:
        value = _value(text, self._listed)
        return NO_ANSWER if value is None and self._plan.options.no_answer_is_wrong else value

    def _doubt(self, label: Any) -> str | None:
        """Why a true label should not count as negative just for not being the positive one."""
        if not isinstance(label, str) or label in self._listed_truth:
            return None
        if look(label) == look(self._plan.positive):
            problem = f"it looks like the positive label {self._plan.positive!r}"
        elif look(label) in _MAYBE_MISSING:
            problem = "it looks like a missing label"
        else:
            return None
        return f"{problem}; if it is a negative, list it in --labels, or drop it with --ignore"


def _value(text: str, listed: frozenset[Any]) -> Label | float | None:
    label = label_named(text)
    if isinstance(label, int) or label in listed:
        return label
    if is_missing(label):
        return None
    return _FRACTION if is_fraction(label) else label


def look(label: Label) -> str:
    """What labels share if they differ only in case, quotes, spacing or a final point."""
    text = str(label).casefold()
    if text.isascii() and text.isalnum():
        return text
    text = unicodedata.normalize("NFKC", text)
    text = "".join(char for char in text if unicodedata.category(char) != "Cf").strip("'\"` ")
    text = re.sub(r"(?<=\d)\.0+$", "", text.rstrip("."))
    return re.sub(r"(?<=[^\W_])[\s_-]+(?=[^\W_])", " ", text)


def look_alikes(labels: Iterable[Label]) -> list[Label]:
    """Those that look like another one, with each set together."""
    by_look: dict[str, list[Label]] = {}
    for label in labels:
        by_look.setdefault(look(label), []).append(label)
    return [label for alike in by_look.values() if len(alike) > 1 for label in alike]


def rows_with(column: Coded, test: Callable[[Any], Any]) -> Array:
    """A mask of the rows whose value passes a test."""
    passes = np.fromiter(map(test, column.values), bool, len(column.values))
    count = np.count_nonzero(passes)
    if count == 1:
        return np.equal(column.codes, int(passes.argmax()))
    return passes.take(column.codes) if count else np.zeros(column.shape, bool)


def quickest(column: Coded, plan: CountingPlan) -> LabelColumn:
    """Small integer labels as a plain array. The first value is the empty cell's."""
    labels = column.values[1:]
    small = all(type(label) is int and -128 <= label < 1 << 14 for label in labels)
    if not small or isinstance(plan.pos_label, str) or not column.codes.all():
        return column
    if len(labels) == 2:  # a comparison is far quicker than a lookup
        first, second = labels
        mapped: Array = (column.codes == 2) * np.int16(second - first)
        np.add(mapped, first, out=mapped)
        return mapped
    return np.array([0, *labels], np.int16).take(column.codes)
