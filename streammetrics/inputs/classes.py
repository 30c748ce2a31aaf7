"""The classes behind the columns of a score table."""

from collections.abc import Sequence
from functools import partial

import numpy as np

from streammetrics.inputs.arrays import Array, as_codes
from streammetrics.inputs.codebook import MAX_LABELS, Codebook
from streammetrics.inputs.errors import Undo
from streammetrics.inputs.labels import Coded, Label, LabelColumn, as_label, why_not_a_label
from streammetrics.inputs.rows import Selection, value_at


class Classes:
    """`labels` if they are declared; else 0..K-1, where the first rows fix K."""

    def __init__(self, declared: Sequence[Label] | None) -> None:
        self.declared = declared
        self._codebook = None if declared is None else Codebook(declared)
        self._count = None if declared is None else len(declared)

    def admit(self, count: int, undo: Undo) -> None:
        """Accept rows with `count` score columns (0: one score per row), or refuse them."""
        if count == self._count:
            return
        if self._count is not None:
            source = "earlier rows had" if self.declared is None else "labels calls for"
            require_columns(count, self._count, source)
        if count > MAX_LABELS:
            raise ValueError(f"got {_columns(count)}; the limit is {MAX_LABELS:,}")
        undo.append(partial(setattr, self, "_count", None))
        self._count = count

    def labels(self, count: int) -> tuple[Label, ...]:
        return tuple(range(count) if self.declared is None else self.declared)

    def encode(self, truth: LabelColumn, count: int, rows: Selection) -> Array:
        """The column index of each true label, for a table with `count` columns."""
        self.admit(count, rows.undo)
        if self._codebook is None:
            return column_indices(truth, count, rows)
        indices = self._codebook.encode(truth, "y_true", rows)
        return indices.view(np.uint8) if indices.dtype.kind == "b" else indices


def require_columns(count: int, expected: int, source: str) -> None:
    if count != expected:
        raise ValueError(f"got {_columns(count)}, but {source} {_columns(expected)}")


def _columns(count: int) -> str:
    return f"{count:,} class columns" if count else "one score per row"


def column_indices(truth: LabelColumn, count: int, rows: Selection) -> Array:
    """Truth that names score columns by their index."""
    if isinstance(truth, Coded):
        labels = map(as_label, truth.values)
        known = [label if isinstance(label, int) and 0 <= label < count else -1 for label in labels]
        indices = np.array(known).take(truth.codes)
    else:
        indices = (
            truth.astype(np.intp)
            if truth.dtype.char in "LQ?" or not truth.dtype.isnative
            else truth
        )
    if (codes := as_codes(indices, count)) is not None:
        return codes
    bad = (indices < 0) | (indices >= count)
    value = value_at(truth, (int(bad.argmax()),))
    reason = (
        f"the scores have classes 0 to {count - 1}; "
        "name other classes with labels=, or drop such rows with ignore="
    )
    reason = why_not_a_label(value) if as_label(value) is None else reason
    raise rows.refusal("y_true", truth, bad, reason)
