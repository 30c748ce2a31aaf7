"""The arguments of one `update` call as named columns."""

from collections.abc import Collection, Mapping
from typing import Any

import numpy as np

from streammetrics.inputs.arrays import is_frame_or_series, is_tensor
from streammetrics.inputs.arrays.alignment import (
    frame_columns,
    require_column_order,
    require_row_order,
)
from streammetrics.inputs.errors import shorten

# The usual positional columns. The second stands for both `y_pred` and `y_score`.
TRUTH_AND_PREDICTIONS = ("y_true", "y_pred_or_score")
_ROLES = ("y_true", "y_pred", "y_score")
_CONTAINERS = {"by": "Grouped", "step": "Window", "unit": "Jackknife"}
_USAGE = (
    "pass update(y_true, y_pred_or_score), a tuple (y_true, y_pred_or_score[, sample_weight]), "
    "or a mapping or data frame with y_true and y_pred or y_score"
)


class Signature:
    """The columns that an accumulator takes. `Accumulator` describes each attribute."""

    positional: tuple[str, ...]
    columns_needed: Collection[str]
    keys_needed: frozenset[str]


def reads_predictions(signature: Signature) -> bool:
    names = {*signature.positional, *signature.columns_needed}
    return not names.isdisjoint(("y_pred", "y_score", "y_pred_or_score"))


def columns_of(
    signature: Signature, positional: tuple[Any, ...], named: dict[str, Any]
) -> dict[str, Any]:
    """The columns of `update(*positional, **named)`, as they were passed."""
    if len(positional) == 2 and signature.positional is TRUTH_AND_PREDICTIONS:
        truth, values = positional
        are_arrays = type(truth) is type(values) is np.ndarray or (
            is_tensor(truth) and is_tensor(values)
        )
        if are_arrays and not named:  # the commonest call has nothing to sort out
            return {"y_true": truth, "y_pred": values, "y_score": values}
    if "batch" in named and "batch" not in signature.columns_needed:
        positional = named.pop("batch"), *positional
    if "y_pred_or_score" in named:
        named["y_pred"] = named["y_score"] = named.pop("y_pred_or_score")
    columns = {name: column for name, column in named.items() if column is not None}
    is_pair = signature.positional == TRUTH_AND_PREDICTIONS
    known = (
        *(_ROLES if is_pair else signature.positional),
        "sample_weight",
        *signature.columns_needed,
    )
    for name in columns:
        if name not in known and name not in signature.keys_needed:
            raise _unknown(name, known)
    lone = len(positional) == 1 and not (is_pair and ("y_pred" in columns or "y_score" in columns))
    if lone:
        positional = _unpacked(positional[0], signature, known, columns)
    if len(positional) > len(signature.positional) + 1:
        raise ValueError(f"the batch has {len(positional)} items; {_usage(signature)}")
    for name, column in zip((*signature.positional, "sample_weight"), positional, strict=False):
        for each in _ROLES[1:] if name == "y_pred_or_score" else (name,):
            _fill(columns, each, column)
    if missing := _missing(signature, columns):
        raise ValueError(f"{missing} is missing; {_usage(signature)}")
    if "by" in columns and (names := column_names(columns["by"])) is not None:
        columns["by"] = {name: columns["by"][name] for name in names}
    for column in columns.values():
        if type(column) is dict or is_frame_or_series(column):
            _require_aligned(columns)
            break
    return columns


def _unpacked(
    batch: Any, signature: Signature, known: tuple[str, ...], columns: dict[str, Any]
) -> tuple[Any, ...]:
    """The positional columns of a lone argument. Those that it names go into `columns`."""
    if hasattr(batch, "_asdict") and not set(batch._fields).isdisjoint(known):
        batch = batch._asdict()
    names = column_names(batch)
    # Where one column is enough, a tuple of arrays is still a batch, and not the rows of a table.
    has_columns = type(batch) is tuple and any(getattr(x, "ndim", 0) for x in batch[:1])
    if names is None and len(signature.positional) == 1 and not has_columns:
        return (batch,)
    if isinstance(batch, tuple | list):
        if len(batch) < len(signature.positional) or len(batch) > len(signature.positional) + 1:
            raise ValueError(f"the batch has {len(batch)} items; {_usage(signature)}")
        if isinstance(batch, list) and isinstance(batch[0], str | int | float):
            raise ValueError(f"the batch is a lone list of values; {_usage(signature)}")
        return tuple(batch)
    if names is None:
        raise ValueError(f"the batch is a lone {type(batch).__name__}; {_usage(signature)}")
    if _missing(signature, {*names, *columns}):
        raise ValueError(f"the batch has {shorten(repr(list(names)))}; {_usage(signature)}")
    for name in dict.fromkeys(known):
        if name in names and name not in signature.keys_needed:
            _fill(columns, name, batch[name])
    # "by", "step" and "unit" are ordinary words, so a column of that name yields to the argument.
    for name in signature.keys_needed:
        if name in names and name not in columns:
            _fill(columns, name, batch[name])
    return ()


def _fill(columns: dict[str, Any], name: str, column: Any) -> None:
    if column is None:
        return
    if name in columns:
        raise ValueError(f"{name} is given twice")
    columns[name] = column


def _missing(signature: Signature, names: Any) -> str | None:
    for name in signature.positional:
        if name == "y_pred_or_score":
            if "y_pred" not in names and "y_score" not in names:
                return "y_pred or y_score"
        elif name not in names:
            return name
    return None


def _usage(signature: Signature) -> str:
    if signature.positional == TRUTH_AND_PREDICTIONS:
        return _USAGE
    names = ", ".join(signature.positional)
    return f"pass update({names}), or a mapping or data frame with {names}"


def _unknown(name: str, known: tuple[str, ...]) -> Exception:
    if name in _CONTAINERS:
        return ValueError(f"{name}= needs an accumulator wrapped in {_CONTAINERS[name]}(...)")
    return TypeError(
        f"update() got the keyword {name!r}; it reads {', '.join(dict.fromkeys(known))}"
    )


def _require_aligned(columns: dict[str, Any]) -> None:
    """Refuse pandas columns whose rows, or weights whose columns, are in another order."""
    shown = columns
    if "y_pred" in columns and columns["y_pred"] is columns.get("y_score"):
        shown = {"the predictions" if k in _ROLES[1:] else k: v for k, v in columns.items()}
    require_row_order({"y_true": None} | shown)
    if names := frame_columns(columns.get("y_true")):
        require_column_order(columns.get("sample_weight"), "sample_weight", names)


def column_names(table: Any) -> Any:
    """The names in a mapping or data frame, or None for anything else."""
    if hasattr(table, "keys") and isinstance(table, Mapping):  # the first test is far cheaper
        return table.keys()
    # Asked of the type, since a pandas Series answers for any name in its index.
    for attribute in ("column_names", "columns"):
        if hasattr(type(table), attribute):
            return getattr(table, attribute)
    return None
