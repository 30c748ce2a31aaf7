"""The arguments of one `update` call, sorted into their roles."""

from collections.abc import Callable, Mapping
from copy import copy
from typing import Any, NamedTuple

import numpy as np

from streammetrics.inputs.alignment import (
    frame_columns,
    is_list_of_series,
    require_column_order,
    require_row_order,
)
from streammetrics.inputs.arrays import Array, from_tensor, is_frame_or_series, is_tensor
from streammetrics.inputs.errors import Undo, shorten
from streammetrics.inputs.labels import LabelColumn

_USAGE = (
    "pass update(y_true, y_pred_or_score), a tuple (y_true, y_pred_or_score[, sample_weight]), "
    "or a mapping or data frame with y_true and y_pred or y_score"
)


class Key(NamedTuple):
    """A column that a container sorts rows by. `encode(column, rows)` checks the rows kept."""

    name: str
    column: LabelColumn
    encode: Callable[[LabelColumn, Any], Array]


class Batch:
    """Unchecked columns. `keys` has one entry for each container that the batch passed through."""

    __slots__ = ("by", "keys", "sample_weight", "step", "undo", "y_pred", "y_score", "y_true")

    def __init__(
        self, y_true: Any, y_pred: Any, y_score: Any, sample_weight: Any, by: Any, step: Any
    ) -> None:
        self.y_true = y_true
        self.y_pred = y_pred
        self.y_score = y_score
        self.sample_weight = sample_weight
        self.by = by
        self.step = step
        self.keys: tuple[Key, ...] = ()
        self.undo: Undo = []

    def unpack(self, packed: Any) -> None:
        """Fill the roles from a tuple, list, mapping or data frame."""
        if isinstance(packed, tuple | list) and not hasattr(packed, "y_true"):
            if len(packed) not in (2, 3):
                raise ValueError(f"the batch has {len(packed)} items; {_USAGE}")
            if isinstance(packed, list) and isinstance(packed[0], str | int | float):
                raise ValueError(f"the batch is a lone list of values; {_USAGE}")
            self.y_true, self.y_pred = packed[:2]
            self.y_score = self.y_pred
            if len(packed) == 3:
                self._fill("sample_weight", packed[2])
            return
        if hasattr(packed, "_asdict"):
            packed = packed._asdict()
        names = column_names(packed)
        if names is None:
            raise ValueError(f"the batch is a lone {type(packed).__name__}; {_USAGE}")
        if "y_true" not in names or ("y_pred" not in names and "y_score" not in names):
            raise ValueError(f"the batch has {shorten(repr(list(names)))}; {_USAGE}")
        for role in ("y_true", "y_pred", "y_score", "sample_weight"):
            if role in names:
                self._fill(role, packed[role])
        # "by" and "step" are ordinary words, so a column of that name yields to the argument.
        for role in ("by", "step"):
            if role in names and getattr(self, role) is None:
                setattr(self, role, packed[role])

    def _fill(self, role: str, column: Any) -> None:
        if column is None:
            return
        if getattr(self, role) is not None:
            raise ValueError(f"{role} is given twice: in the batch and as an argument")
        setattr(self, role, column)

    def scores(self, labels: Any = None) -> Any:
        if self.y_score is None:
            raise ValueError("the batch has no y_score; this accumulator needs scores, not y_pred")
        if _may_name_columns(self.y_score):
            self._require_column_order(self.y_score, "y_score", labels)
        return self.y_score

    def predictions(self, labels: Any, *, prefer_scores: bool) -> tuple[str, Any]:
        """The name and value of the column that a confusion matrix reads."""
        if self.y_pred is None or (prefer_scores and self.y_score is not None):
            return "y_score", self.scores(labels)
        if _may_name_columns(self.y_pred):
            self._require_column_order(self.y_pred, "y_pred", labels)
        return "y_pred", self.y_pred

    def _require_column_order(self, table: Any, name: str, labels: Any) -> None:
        if np.isscalar(self.y_true) and is_list_of_series([table]):  # one row's class scores
            table = [table]
        truth_columns = frame_columns(self.y_true)
        if truth_columns is not None and len(truth_columns) > 1:
            require_column_order(table, name, truth_columns)
            labels = labels or truth_columns
        require_column_order(table, name, labels)

    def require_aligned(self) -> None:
        """Refuse pandas columns whose rows, or weights whose columns, are in another order."""
        weights = self.sample_weight
        # Predictions alone have nothing to disagree with.
        for column in (self.y_true, weights, self.by, self.step):
            if column is not None and (is_frame_or_series(column) or _is_mapping(column)):
                break
        else:
            return
        predictions = (
            {"the predictions": self.y_pred}
            if self.y_pred is self.y_score
            else {"y_pred": self.y_pred, "y_score": self.y_score}
        )
        others = {"sample_weight": weights, "by": self.by, "step": self.step}
        require_row_order({"y_true": self.y_true, **predictions, **others})
        if names := frame_columns(self.y_true):
            require_column_order(weights, "sample_weight", names)

    def convert_tensors(self) -> None:
        """Once, for all who read this batch. Class scores on a device stay there, to be reduced."""
        for role in ("y_true", "y_pred", "y_score", "sample_weight"):
            column = getattr(self, role)
            if column is not None and is_tensor(column) and (column.is_cpu or column.ndim == 1):
                setattr(self, role, from_tensor(column))

    def with_key(self, key: Key) -> "Batch":
        batch = copy(self)
        batch.keys = (*self.keys, key)
        return batch


def _may_name_columns(table: Any) -> bool:
    return type(table) is not np.ndarray and (is_frame_or_series(table) or is_list_of_series(table))


def _is_mapping(column: Any) -> bool:
    return hasattr(column, "keys")  # far cheaper than isinstance with an abstract class


def column_names(table: Any) -> Any:
    """The names in a mapping or data frame, or None for anything else."""
    if isinstance(table, Mapping):
        return table.keys()
    # Asked of the type, since a pandas Series answers for any name in its index.
    for attribute in ("column_names", "columns"):
        if hasattr(type(table), attribute):
            return getattr(table, attribute)
    return None


def missing_argument(name: str) -> ValueError:
    return ValueError(f"{name} is missing; {_USAGE}")
