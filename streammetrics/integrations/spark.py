"""Spark: count each partition on its executor, and merge the states in two shuffles."""

import re
from collections.abc import Iterator
from functools import partial
from typing import Any

import numpy as np
import pyarrow as pa
from pyspark import TaskContext
from pyspark.errors import AnalysisException, PythonException
from pyspark.ml.functions import vector_to_array
from pyspark.ml.linalg import VectorUDT
from pyspark.sql import Column, DataFrame, functions

from streammetrics.integrations.partitions import A, Job, RefusedRowsError, no_such_column, plan

_STATES_PER_MERGE = 64
_STATE_SCHEMA = "branch long, state binary"


def accumulate(
    template: A,
    data: DataFrame,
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
    """Count all the rows of a Spark data frame.

    Each column is given as its name or as an expression, as in
    `accumulate(ROCAccumulator(), frame, y_true="label", y_score="score")`.

    Args:
        template: Any accumulator. Only its settings are used.
        data: The data frame. For a stream, call this on each batch in `foreachBatch`.
        y_true: The truth.
        y_pred: The predictions.
        y_score: The scores. Class scores are an array or vector column, or a list of columns.
        sample_weight: The weights.
        by: The keys of a `Grouped`, or a mapping from the name of each key to its column.
        step: The steps of a `Window`.
        unit: The ids of a `Jackknife`.
        **others: Any other column that the template reads, such as a `Grouped(key=...)`. By
            default it is found in `data` by its name.

    Returns:
        A new accumulator with the settings of `template` and every row.

    Raises:
        ValueError: `data` is a stream, a column is missing, or some rows are refused.
    """
    arguments = {"y_true": y_true, "y_pred": y_pred, "y_score": y_score, "by": by, "step": step}
    arguments |= {"sample_weight": sample_weight, "unit": unit, **others}
    job, columns = plan(template, arguments)
    if not isinstance(data, DataFrame):
        raise ValueError(f"data must be a pyspark.sql.DataFrame, got {type(data)}")
    if data.isStreaming:
        raise ValueError("data is a stream; accumulate each batch in foreachBatch, and merge them")
    # The number of partitions is never asked for: Spark may run the query to find it, and Spark
    # Connect cannot tell. Spark itself sizes the first shuffle, by the bytes in it.
    merged = (
        _select(data, columns)
        .mapInArrow(partial(_count, job), _STATE_SCHEMA)
        .repartition("branch")
        .mapInArrow(partial(_merge, job), _STATE_SCHEMA)
        .repartition(1)
        .mapInArrow(partial(_merge, job), _STATE_SCHEMA)
    )
    try:
        rows = merged.collect()
    except PythonException as error:
        # An executor's exception arrives as text, at the end of a long traceback.
        refusal = re.search(rf"\.{RefusedRowsError.__name__}: (.*)", str(error))
        if refusal:
            raise RefusedRowsError(refusal[1]) from None
        raise
    return job.merge(row.state for row in rows)


def _select(data: DataFrame, columns: list[Any]) -> DataFrame:
    names = [f"column{place}" for place in range(len(columns))]
    selected = data.select([_expression(data, column) for column in columns]).toDF(*names)
    return selected.select(
        [
            # vector_to_array fails on a null, which may belong to a masked row.
            functions.when(column.isNotNull(), vector_to_array(column)).alias(field.name)
            if isinstance(field.dataType, VectorUDT)
            else column
            for field, column in zip(selected.schema, map(functions.col, names), strict=True)
        ]
    )


def _expression(data: DataFrame, column: Any) -> Column:
    if isinstance(column, Column):
        return column
    if not isinstance(column, str):
        raise ValueError(f"expected a column name or expression, got a {type(column).__name__}")
    if column in data.columns:  # a name may have dots, which Spark would take for a path
        return functions.col("`" + column.replace("`", "``") + "`")
    try:
        if len(data.select(column).columns) == 1:
            return functions.col(column)
    except AnalysisException:
        pass
    raise no_such_column(column, data.columns)


def _count(job: Job[A], batches: Iterator[Any]) -> Iterator[Any]:
    context = TaskContext.get()
    assert context is not None
    partition = context.partitionId()
    columns = (batch.columns if job.takes_ragged else _columns(batch) for batch in batches)
    yield _state_row(job.count(columns, partition), partition // _STATES_PER_MERGE)


def _merge(job: Job[A], batches: Iterator[Any]) -> Iterator[Any]:
    states = (state.as_py() for batch in batches for state in batch["state"])
    yield _state_row(job.merge(states).to_bytes(), 0)


def _state_row(state: bytes, branch: int) -> Any:
    return pa.record_batch({"branch": [branch], "state": [state]})


def _columns(batch: Any) -> list[Any]:
    """Where a column's lists are all null, they take their length from the other columns."""
    columns = [_unnested(column) for column in batch.columns]
    fullest = max(
        (column.shape for column in columns if isinstance(column, np.ndarray)), key=len, default=()
    )
    for place, column in enumerate(batch.columns):
        if len(fullest) > 1 and _depth(column.type) and column.null_count == len(column):
            columns[place] = np.full(fullest[: 1 + _depth(column.type)], None)
    return columns


def _depth(kind: Any) -> int:
    return 1 + _depth(kind.value_type) if isinstance(kind, pa.ListType | pa.LargeListType) else 0


def _unnested(column: Any) -> Any:
    """A column of equally long lists as a table, where a null list is a row of nulls."""
    if not _has_lists(column):
        return column
    shape = [len(column)]
    while _has_lists(column):
        widths = column.value_lengths().drop_null().unique().to_pylist()
        if len(widths) != 1:
            raise RefusedRowsError(f"an array column has rows of several lengths: {widths[:5]}")
        shape.append(widths[0])
        blank = pa.scalar([None] * widths[0], column.type)
        column = column.fill_null(blank).flatten()
    if column.null_count and pa.types.is_integer(column.type):  # NumPy would round them to floats
        return np.array(column.to_pylist(), dtype=object).reshape(shape)
    return column.to_numpy(zero_copy_only=False).reshape(shape)


def _has_lists(column: Any) -> bool:
    return isinstance(column, pa.ListArray | pa.LargeListArray) and column.null_count < len(column)
