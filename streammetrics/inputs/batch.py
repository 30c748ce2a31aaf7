"""The arguments of one `update` call, sorted into their roles."""

from collections.abc import Callable, Mapping
from copy import copy
from typing import Any, NamedTuple

from streammetrics.inputs.arrays import Array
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

    def scores(self) -> Any:
        if self.y_score is None:
            raise ValueError("the batch has no y_score; this accumulator needs scores, not y_pred")
        return self.y_score

    def predictions(self, *, prefer_scores: bool) -> tuple[str, Any]:
        """The name and value of the column that a confusion matrix reads."""
        if self.y_pred is None or (prefer_scores and self.y_score is not None):
            return "y_score", self.y_score
        return "y_pred", self.y_pred

    def with_key(self, key: Key) -> "Batch":
        batch = copy(self)
        batch.keys = (*self.keys, key)
        return batch


def column_names(table: Any) -> Any:
    """The names in a mapping or data frame, or None for anything else."""
    if isinstance(table, Mapping):
        return table.keys()
    names = getattr(table, "column_names", None)
    return getattr(table, "columns", None) if names is None else names


def missing_argument(name: str) -> ValueError:
    return ValueError(f"{name} is missing; {_USAGE}")
