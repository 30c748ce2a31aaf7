"""True labels as positive or negative."""

from collections.abc import Iterable, Sequence
from typing import Any

import numpy as np

from streammetrics.inputs.arrays import Array, as_codes, largest, smallest
from streammetrics.inputs.arrays.ops import equals, lookup, ops
from streammetrics.inputs.errors import SWAPPED_ADVICE
from streammetrics.inputs.labels.columns import (
    Coded,
    Label,
    LabelColumn,
    as_label,
    other_spelling,
    why_not_a_label,
)
from streammetrics.inputs.selection import Selection, first_ignored, first_true, value_at

SWAPPED = f"; {SWAPPED_ADVICE}"
_NEEDS_POS_LABEL = "without pos_label=, truth must be 0/1, False/True or -1/+1"
_BOTH_NEGATIVES = "truth has both 0 and -1; set pos_label=1 to count both, or drop one with ignore="
_BAD = 2  # the code of a refused label, above those of the signs -1, 0 and 1


class BinaryTruth:
    """Gives 1 for a positive row, and 0 or -1 for a negative one."""

    def __init__(self, pos_label: Label | None, ignore: Sequence[Label]) -> None:
        if pos_label is not None and pos_label in ignore:
            raise ValueError(f"pos_label={pos_label!r} is also in ignore")
        self._pos_label = pos_label
        self._zero_one = pos_label is None and first_ignored(ignore) > 1
        self._negative: int | None = None

    def admit(self, negative: int) -> None:
        """Accept rows that spell negative this way, unless earlier ones had the other."""
        if self._negative not in (None, negative):
            raise ValueError(_BOTH_NEGATIVES)
        self._negative = negative

    def admit_state(self, marks: Iterable[Any], has_negatives: bool) -> None:
        """Note how a state spells negative. It marks -1, and no mark means 0."""
        if not set(marks) <= ({-1} if has_negatives and self._pos_label is None else set()):
            raise ValueError("the negative label is invalid")
        if has_negatives:
            self.admit(min(marks, default=0))

    @property
    def takes_zero_and_one(self) -> bool:
        """Whether 1 is known to be the positive label, and 0 the negative one."""
        return self._negative == 0 and self._zero_one

    def encode(self, truth: LabelColumn, selection: Selection) -> Array:
        if isinstance(truth, Coded):
            signs = self._encode_values(truth.compacted(), selection)
        elif self._pos_label is None:
            signs = truth
        elif isinstance(self._pos_label, str):
            raise self._wrong_type(truth, selection)
        else:
            signs = equals(truth, self._pos_label)
        if self._pos_label is None:
            if self.takes_zero_and_one and (plain := as_codes(signs, 2)) is not None:
                signs = plain
            else:
                self._check_signs(signs, truth, selection)
        xp = ops(signs)
        codes: Array = signs.view(xp.int8) if signs.itemsize == 1 else xp.astype(signs, xp.int8)
        return codes

    def _check_signs(self, signs: Array, truth: LabelColumn, selection: Selection) -> None:
        lowest = int(smallest(signs))
        if lowest < -1 or largest(signs) > 1:
            bad = ~(equals(signs, -1) | equals(signs, 0) | equals(signs, 1))
            raise selection.refusal("y_true", truth, bad, _NEEDS_POS_LABEL)
        if lowest == 1:
            return
        negative = self._negative
        negative = int(signs[first_true(~equals(signs, 1))]) if negative is None else negative
        if lowest != negative or (negative == -1 and not signs.all()):
            bad = ~(equals(signs, 1) | equals(signs, negative))
            raise selection.refusal("y_true", truth, bad, _BOTH_NEGATIVES)
        self.admit(lowest)

    def _encode_values(self, truth: Coded, selection: Selection) -> Array:
        labels = [as_label(value) for value in truth.values]
        codes = np.array([self._code(label) for label in labels], np.int8)
        signs = lookup(codes, truth.codes)
        if largest(codes) == _BAD:
            bad = signs == _BAD
            reason = self._objection(value_at(truth, first_true(bad)))
            raise selection.refusal("y_true", truth, bad, reason or "")
        same_type = any(type(label) is type(self._pos_label) for label in labels)
        if self._pos_label is not None and not same_type and not truth.mixed:
            raise self._wrong_type(truth, selection)
        return signs

    def _code(self, label: Label | None) -> int:
        if label is None or self._objection(label):
            return _BAD
        return int(label) if self._pos_label is None else int(label == self._pos_label)

    def _objection(self, value: Any) -> str | None:
        label = as_label(value)
        if label is None:
            return why_not_a_label(value, SWAPPED)
        if self._pos_label is None:
            return None if label in (-1, 0, 1) else _NEEDS_POS_LABEL
        if other_spelling(label) == self._pos_label:
            return self._type_objection()
        return None

    def _type_objection(self) -> str:
        return f"pos_label is {self._pos_label!r}; use numbers or strings for both"

    def _wrong_type(self, truth: LabelColumn, selection: Selection) -> ValueError:
        return selection.refusal("y_true", truth, np.ones(1, bool), self._type_objection())
