"""Dask: count each partition where it lies, and merge the states in a tree."""

from collections.abc import Hashable, Mapping
from functools import partial
from math import isnan
from typing import Any

import dask.array as da
import numpy as np
from dask.base import is_dask_collection

from streammetrics.inputs.arrays import Array
from streammetrics.integrations.partitions import A, Job, RefusedRowsError, no_such_column, plan

STATES_PER_MERGE = 16
_NO_STATES = np.empty(0, dtype=object)


def accumulate(
    template: A,
    data: Any = None,
    *,
    y_true: Any = None,
    y_pred: Any = None,
    y_score: Any = None,
    sample_weight: Any = None,
    by: Any = None,
    step: Any = None,
    unit: Any = None,
    **others: Any,
) -> A:
    """Count all the rows of a Dask data frame or of Dask arrays.

    With `data`, each other argument names a column of it. Without, each is a Dask array with rows
    on the first axis. A list of columns makes a table, such as class scores.

    Args:
        template: Any accumulator. Only its settings are used.
        data: A Dask data frame, or a dict of Dask arrays.
        y_true: The truth.
        y_pred: The predictions.
        y_score: The scores.
        sample_weight: The weights.
        by: The keys of a `Grouped`, or a mapping from the name of each key to its column.
        step: The steps of a `Window`.
        unit: The ids of a `Jackknife`.
        **others: Any other column that the template reads, such as a `Grouped(key=...)`. By
            default it is found in `data` by its name.

    Returns:
        A new accumulator with the settings of `template` and every row.

    Raises:
        ValueError: A column is missing, or some rows are refused.

    Examples:
        >>> import dask.array as da
        >>> import streammetrics as sm
        >>> from streammetrics.integrations.dask import accumulate
        >>> truth = da.from_array([0, 1, 0, 1], chunks=2)
        >>> scores = da.from_array([0.1, 0.35, 0.4, 0.8], chunks=2)
        >>> accumulate(sm.ROCAccumulator(), y_true=truth, y_score=scores).compute().auc
        0.75
    """
    arguments = {"y_true": y_true, "y_pred": y_pred, "y_score": y_score, "by": by, "step": step}
    arguments |= {"sample_weight": sample_weight, "unit": unit, **others}
    job, columns = plan(template, arguments, has_names=data is not None)
    if data is None:
        states = _count_arrays(job, columns)
    elif isinstance(data, Mapping):
        _require_columns(columns, list(data))
        states = _count_arrays(job, [data[name] for name in columns])
    elif is_dask_collection(data) and hasattr(data, "columns") and data.ndim == 2:
        _require_columns(columns, list(data.columns))
        states = _count_frame(job, data, columns)
    else:
        raise ValueError(
            f"data must be a Dask data frame or a dict of Dask arrays, got a {_type_name(data)}"
        )
    merged = da.reduction(  # type: ignore[no-untyped-call]
        states,
        chunk=lambda states, **_: states,
        aggregate=partial(_merge, job),
        keepdims=True,
        dtype=object,
        split_every=STATES_PER_MERGE,
        meta=_NO_STATES,
        name="streammetrics-merge",
    )
    return job.merge(merged.compute())


def _require_columns(wanted: list[Any], names: list[Any]) -> None:
    for name in wanted:
        if not isinstance(name, Hashable) or is_dask_collection(name):
            raise ValueError(f"with data, give columns by name, not as a {_type_name(name)}")
        if name not in names:
            raise no_such_column(name, names)
        if names.count(name) > 1:
            raise ValueError(f"data has more than one column {name!r}")


def _count_frame(job: Job[A], frame: Any, names: list[Any]) -> Any:
    for place in job.places("y_score"):
        if frame[names[place]].dtype.name == "string":
            raise ValueError(
                f"y_score={names[place]!r} holds text; if it held lists, stop Dask from converting "
                'them with dask.config.set({"dataframe.convert-string": False})'
            )
    # Selecting first lets Dask read only these columns.
    selected = frame[list(dict.fromkeys(names))]
    return selected.map_partitions(_count_partition, job, names, meta=_NO_STATES)


def _count_partition(frame: Any, job: Job[A], names: list[Any], partition_info: Any) -> Array:
    columns = [frame[name] for name in names]
    for place in job.places("y_true", "y_pred", *job.keys):
        _refuse_rounded_integers(columns[place])
    return _boxed(job.count([columns], partition_info["number"]))


def _refuse_rounded_integers(column: Any) -> None:
    """pandas reads integers as floats in any partition that has a null, which joins large ids."""
    if column.dtype.kind == "f" and column.abs().between(2.0**53, 2.0**64).any():
        raise RefusedRowsError(
            f"column {column.name!r} holds integers of 2**53 or more as floats, so they may have "
            'been rounded; read it as integers, with dtype_backend="pyarrow" or dtype="Int64"'
        )


def _count_arrays(job: Job[A], columns: list[Any]) -> Any:
    arrays = _aligned([_as_dask_array(column) for column in columns])
    numbers = da.arange(arrays[0].numblocks[0], chunks=1)
    arguments: list[Any] = [numbers, ("row",)]
    for place, array in enumerate(arrays):
        arguments += [array, ("row", *(f"{place}.{axis}" for axis in range(1, array.ndim)))]
    return da.blockwise(  # type: ignore[no-untyped-call]
        partial(_count_blocks, job),
        ("row",),
        *arguments,
        align_arrays=False,
        adjust_chunks={"row": 1},
        meta=_NO_STATES,
        token="streammetrics-count",
    )


def _as_dask_array(column: Any) -> Any:
    if not isinstance(column, da.Array | np.ndarray) or not column.ndim:
        raise ValueError(
            f"expected an array of rows, got a {_type_name(column)}; for a data frame, "
            'call accumulate(template, frame, y_true="name", ...)'
        )
    if isinstance(column, np.ndarray):
        return da.from_array(column, chunks=-1)  # type: ignore[no-untyped-call]
    return column


def _aligned(arrays: list[Any]) -> list[Any]:
    """The arrays cut at the same rows, and whole along every other axis."""
    whole = [dict.fromkeys(range(1, array.ndim), -1) for array in arrays]
    lengths = [array.shape[0] for array in arrays]
    if any(map(isnan, lengths)):
        # Blocks pair off safely: if they are cut at different rows, update() sees unequal shapes.
        if len({array.numblocks[0] for array in arrays}) > 1:
            raise ValueError(
                "the arrays have different chunks of unknown size; call compute_chunk_sizes()"
            )
        return [array.rechunk(axes) for array, axes in zip(arrays, whole, strict=True)]
    if len(set(lengths)) > 1:
        raise ValueError(f"the arrays must have as many rows on the first axis, got {lengths}")
    # Following the array with the most chunks keeps every task small.
    finest = max(arrays, key=lambda array: array.npartitions)
    rows = finest.chunks[0]
    if finest.npartitions > len(rows):
        rows = max(1, lengths[0] // finest.npartitions)
    return [array.rechunk({0: rows, **axes}) for array, axes in zip(arrays, whole, strict=True)]


def _count_blocks(job: Job[A], number: Array, *blocks: Any) -> Array:
    return _boxed(job.count([[_unwrapped(block) for block in blocks]], int(number[0])))


def _unwrapped(block: Any) -> Any:
    """Dask passes a list for each axis that the output lacks; here each has one item."""
    return _unwrapped(block[0]) if isinstance(block, list) else block


def _merge(job: Job[A], states: Array, **_: Any) -> Array:
    return _boxed(job.merge(states).to_bytes())


def _boxed(state: bytes) -> Array:
    return np.array([state], dtype=object)


def _type_name(value: Any) -> str:
    library = type(value).__module__.partition(".")[0]
    return f"{library}.{type(value).__name__}".removeprefix("builtins.")
