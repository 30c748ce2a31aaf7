"""The classes behind the columns of a score table."""

from collections.abc import Iterable, Sequence
from typing import Any

import numpy as np

from streammetrics.inputs.arrays import Array, as_codes
from streammetrics.inputs.arrays.ops import lookup, ops
from streammetrics.inputs.errors import shorten
from streammetrics.inputs.labels.binary import SWAPPED
from streammetrics.inputs.labels.codebook import MAX_LABELS, Codebook
from streammetrics.inputs.labels.columns import Coded, Label, LabelColumn, as_label, why_not_a_label
from streammetrics.inputs.selection import Selection, first_ignored, first_true, value_at

_UNMATCHABLE = (1 << 63) - 1  # stands for a label that no tensor holds


class Classes:
    """`labels` if they are declared; else 0..K-1, where the first rows fix K.

    A *mark* is a number of columns (0 for one score per row), or a data frame's names for them.
    """

    def __init__(self, declared: Sequence[Label] | None, *, fixed_count: bool = True) -> None:
        self.declared = declared
        self.codebook = Codebook(declared)
        self._fixed_count = fixed_count
        self._count = None if declared is None else len(declared)
        self.last_count = self._count or 0
        self._names: tuple[str, ...] | None = None

    def admit(self, marks: Iterable[Any]) -> None:
        """Accept rows whose columns are like those of earlier rows, or refuse them."""
        for mark in marks:
            if isinstance(mark, int):
                self._admit_count(mark)
            elif self._names not in (None, mark):
                raise ValueError(
                    f"got the columns {shorten(repr(list(mark)))}, but earlier rows had "
                    f"{shorten(repr(list(self._names or ())))}; give them in one order"
                )
            else:
                self._names = mark

    def admit_state(self, marks: Any, rows: Array) -> None:
        """The same for the `Marks` of a state in which all rows mark their number of columns."""
        self.admit(marks)
        if not np.array_equal(marks.marked.get(self._count), rows > 0):
            raise ValueError("its classes do not match its rows")

    def _admit_count(self, count: int) -> None:
        if count == self._count:
            return
        if self._count is not None:
            source = "earlier rows had" if self.declared is None else "labels calls for"
            raise ValueError(f"got {_columns(count)}, but {source} {_columns(self._count)}")
        if not 0 <= count <= MAX_LABELS:
            raise ValueError(f"got {_columns(count)}; the limit is {MAX_LABELS:,}")
        self.last_count = count
        if self._fixed_count:
            self._count = count

    def screen_limits(self, ignore: Sequence[Label], class_axis: int) -> tuple[int, int]:
        """For a `Screen`: the truth and the number of columns that are sure to be taken."""
        columns = self.last_count if class_axis in (1, -1) and self.last_count > 1 else 0
        known = columns if self.declared is None else self.codebook.own_codes
        return min(known, first_ignored(ignore)), columns

    def encode(self, truth: LabelColumn, count: int, selection: Selection) -> Array:
        """The column index of each true label, for a table with `count` columns."""
        if self.declared is None:
            return _column_indices(truth, count, selection)
        indices = self.codebook.encode(truth, "y_true", selection, SWAPPED)
        return indices.view(ops(indices).uint8) if indices.dtype == ops(indices).bool else indices

    def guess(self, truth: Any, count: int) -> Array:
        """The same on a device, without reading a value. A bad label gets any index."""
        if isinstance(truth, Coded):
            known = self.codebook.codes_of(truth.values)
            own = _as_indices(truth.values, count) if self.declared is None else known
            return lookup(own.clip(0), truth.codes)
        xp = ops(truth)
        truth = xp.astype(truth, xp.int64, copy=False)
        if self.declared is None or self.codebook.own_codes == count:
            indices: Array = truth.clip(0, count - 1)
            return indices
        labels = np.array(
            [
                x if isinstance(x, int) and abs(x) < _UNMATCHABLE else _UNMATCHABLE
                for x in self.declared
            ]
        )
        order = labels.argsort()
        return lookup(order, xp.searchsorted(xp.asarray(labels[order]), truth).clip(max=count - 1))


def class_labels(declared: Sequence[Label] | None, marks: Iterable[Any]) -> tuple[Label, ...]:
    return tuple(range(most_columns(marks)) if declared is None else declared)


def most_columns(marks: Iterable[Any]) -> int:
    return max((mark for mark in marks if isinstance(mark, int)), default=0)


def _columns(count: int) -> str:
    return f"{count:,} class columns" if count else "one score per row"


def _as_indices(values: Sequence[Any], count: int) -> Array:
    labels = map(as_label, values)
    return np.array([x if isinstance(x, int) and 0 <= x < count else -1 for x in labels], np.intp)


def _column_indices(truth: LabelColumn, count: int, selection: Selection) -> Array:
    """Truth that names score columns by their index."""
    if isinstance(truth, Coded):
        indices = lookup(_as_indices(truth.values, count), truth.codes)
    elif isinstance(truth, np.ndarray) and truth.dtype.char not in "LQ?" and truth.dtype.isnative:
        indices = truth
    else:
        indices = ops(truth).astype(truth, ops(truth).intp, copy=False)
    if (codes := as_codes(indices, count)) is not None:
        return codes
    bad = (indices < 0) | (indices >= count)
    value = value_at(truth, first_true(bad))
    reason = (
        f"the scores have classes 0 to {count - 1}; "
        "name other classes with labels=, or drop such rows with ignore="
    )
    reason = why_not_a_label(value) if as_label(value) is None else reason
    raise selection.refusal("y_true", truth, bad, reason)
