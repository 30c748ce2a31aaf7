"""A batch: named columns that are not yet checked."""

from collections.abc import Callable, Hashable, Sequence, Sized
from dataclasses import dataclass, field
from math import inf
from typing import Any, TypeVar

import numpy as np

from streammetrics.inputs.arrays import is_frame_or_series, is_tensor, to_array
from streammetrics.inputs.arrays.alignment import (
    frame_columns,
    is_list_of_series,
    require_column_order,
)
from streammetrics.inputs.arrays.ops import to_host
from streammetrics.inputs.labels.columns import (
    Label,
    LabelColumn,
    to_coded_or_array,
    to_label_column,
)
from streammetrics.inputs.rows import mapped
from streammetrics.inputs.selection import Selection, not_ignored, refuse_mistyped

T = TypeVar("T")


@dataclass(slots=True)
class Preview:
    """A look at a batch on a device that reads no value, and what it found."""

    reduces: bool  # whether its class scores are too large to wait as they are
    has_rows_first: bool = True  # whether batches like it can be joined along their first axis
    has_lone_row: bool = False  # whether some accumulator takes the whole batch as one row
    needs_scores: bool = False  # whether some accumulator cannot do with less than every score
    reductions: dict[int, dict[Hashable, Callable[[], Any]]] = field(default_factory=dict)


class Batch:
    """What `Accumulator.check` is given. `batch[name]` is a column as it was passed.

    Args:
        columns: The columns, by name.
        device: The operations of the device that they are on, which the engine sets.
        preview: Set by the engine while it checks only the shapes of a batch on a device.

    Attributes:
        memory: What the accumulator's `memory()` made.

    Examples:
        >>> import streammetrics as sm
        >>> batch = sm.Batch({"y_true": [1, 2, 3], "sample_weight": [1, 0, 1]})
        >>> batch.select("y_true").numbers("y_true").tolist()
        [1.0, 3.0]
    """

    __slots__ = (
        "_cache",
        "_without_rows",
        "columns",
        "device",
        "earlier_one_hot_odds",
        "is_not_one_hot",
        "memory",
        "one_hot_odds",
        "preview",
    )

    def __init__(
        self, columns: dict[str, Any], device: Any = None, preview: Preview | None = None
    ) -> None:
        self.columns = columns
        self.device = device  # the operations of the device that the columns are on, if any
        self.preview = preview
        self.memory: Any = None
        # For the earlier batches and for this one: the log of the chance that independent entries
        # would look as one-hot as the truth does, or inf if it is not one-hot.
        self.earlier_one_hot_odds, self.one_hot_odds = 0.0, inf
        self.is_not_one_hot = False  # whether some row so far has had several positives
        self._without_rows: list[Selection] = []
        self._cache: dict[Hashable, Any] = {}  # so that a container's members share their work

    def __getitem__(self, name: str) -> Any:
        if name not in self.columns:
            raise ValueError(f"the batch has no {name}; it has {', '.join(self.columns)}")
        return self.columns[name]

    def __contains__(self, name: str) -> bool:
        return name in self.columns

    def select(
        self, name: str = "y_true", ignore: Sequence[Label] = (), *, spreads: bool = False
    ) -> Selection:
        """Return the rows that count: one for each entry of a column, less those of weight 0.

        Args:
            name: The column.
            ignore: Labels in that column whose rows are dropped too.
            spreads: Whether a single value stands for each weight, or else each sample of y_true.

        Raises:
            ValueError: The column is missing, or the weights are invalid.
        """
        if spreads and not to_coded_or_array(self[name], name).shape:
            return self._spread(name)
        key = name, *ignore
        selection: Selection | None = self._cache.get(key)
        if selection is None:
            if ignore:
                truth = self.labels(name)
                mask = None if self.preview else not_ignored(truth, ignore)
                selection = self.select_shape(truth.shape, mask)
                selection.ignore = tuple(ignore)
                refuse_mistyped(name, truth, selection, ignore)
            else:
                column = self._cache.get(name)
                column = to_coded_or_array(self[name], name) if column is None else column
                selection = self.select_shape(column.shape)
            self._cache[key] = selection
        return selection

    def _spread(self, name: str) -> Selection:
        shape: tuple[int, ...] = ()
        if "sample_weight" in self:
            shape = to_array(self["sample_weight"], "sample_weight").shape
        elif "y_true" in self:
            truth = self["y_true"]  # whose samples may be sequences of many lengths
            is_array = hasattr(truth, "shape") or not isinstance(truth, Sized) or np.isscalar(truth)
            shape = tuple(np.shape(truth)[:1]) if is_array else (len(truth),)
        columns = self.columns | {name: np.broadcast_to(to_array(self[name], name), shape)}
        if self.preview and not shape:
            self.preview.has_lone_row = True
        return Selection(columns, shape, None, values_later=self.preview is not None)

    def select_shape(self, shape: Sequence[int], mask: Any = None) -> Selection:
        """Internal: rows of a shape, less those of weight 0 and those outside a flat mask."""
        later = self.preview is not None
        selection = Selection(self.columns, tuple(shape), mask, self.device, values_later=later)
        if not selection.count:
            self._without_rows.append(selection)
            if self.preview and not shape:
                self.preview.has_lone_row = True
        return selection

    def with_weights(self, weights: Any) -> "Batch":
        """Internal: the same batch with another `sample_weight`, or with none."""
        columns = {name: x for name, x in self.columns.items() if name != "sample_weight"}
        columns |= {} if weights is None else {"sample_weight": weights}
        batch = Batch(columns, self.device, self.preview)
        batch._without_rows = self._without_rows
        return batch

    def require_keys_fit(self, keys: Sequence[tuple[str, Any]]) -> None:
        """Internal: check the shapes of key columns, which matter even if no row is kept."""
        for rows in self._without_rows:
            for name, column in keys:
                rows.spread_shape(name, tuple(column.shape))

    def labels(self, name: str) -> LabelColumn:
        """Internal: a whole column as labels, not yet checked."""
        column: LabelColumn | None = self._cache.get(name)
        if column is None:
            given = self[name]
            unread = self.preview is not None and is_tensor(given)
            column = self._cache[name] = given if unread else to_label_column(given, name)
        return column

    def shared(self, read: Callable[["Batch"], T]) -> T:
        """Internal: `read(batch)`, worked out once for all the members of a container."""
        if read not in self._cache:
            self._cache[read] = read(self)
        found: T = self._cache[read]
        return found

    def on_host(self, *, with_scores: bool) -> "Batch":
        """Internal: the batch for an accumulator that works on NumPy alone."""
        key = Batch, with_scores
        if key not in self._cache:
            if self.preview and with_scores:
                self.preview.needs_scores = True
            unread = () if with_scores else ("y_pred", "y_score")
            columns = {name: x for name, x in self.columns.items() if name not in unread}
            columns = mapped(_stand_in if self.preview else to_host, columns)
            self._cache[key] = Batch(columns, None, self.preview)
            self._cache[key]._without_rows = self._without_rows
        batch: Batch = self._cache[key]
        return batch

    def scores(self, labels: Any = None) -> Any:
        """Internal: `y_score`, whose columns must be in the order of `labels` if named."""
        if "y_score" not in self.columns:
            raise ValueError("the batch has no y_score; this accumulator needs scores, not y_pred")
        return self._in_order("y_score", labels)

    def predictions(self, labels: Any, *, prefer_scores: bool) -> tuple[str, Any]:
        """Internal: the name and value of the column that a confusion matrix reads."""
        if "y_pred" not in self.columns or (prefer_scores and "y_score" in self.columns):
            return "y_score", self.scores(labels)
        return "y_pred", self._in_order("y_pred", labels)

    def _in_order(self, name: str, labels: Any) -> Any:
        given = table = self.columns[name]
        if type(table) is np.ndarray or not (is_frame_or_series(table) or is_list_of_series(table)):
            return given
        if np.isscalar(self["y_true"]) and is_list_of_series([table]):  # one row's class scores
            table = [table]
        truth_columns = frame_columns(self["y_true"])
        if truth_columns is not None and len(truth_columns) > 1:
            require_column_order(table, name, truth_columns)
            labels = labels or truth_columns
        require_column_order(table, name, labels)
        return given


def _stand_in(column: Any) -> Any:
    """Zeros in the shape of a column, for a preview, which must not wait for the device."""
    return np.broadcast_to(np.zeros((), np.int8), tuple(column.shape))
