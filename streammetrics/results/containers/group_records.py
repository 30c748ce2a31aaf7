"""The records of every group: from whole columns where that is possible, else one by one."""

from collections import defaultdict
from collections.abc import Callable, Collection
from typing import TypeAlias

import numpy as np

from streammetrics.inputs.arrays import Array
from streammetrics.results.base import Result
from streammetrics.results.containers.summaries import BoundedColumn
from streammetrics.results.metrics.names import logger_key
from streammetrics.results.records import LongTable, Record

FastColumn: TypeAlias = Callable[[str], BoundedColumn | None]


def of_all(
    overall: Result, groups: Collection[Result], fast_column: FastColumn
) -> tuple[list[LongTable], Array]:
    """The groups' records in order, without their keys, and how many each group has."""
    if not overall._groupings() and not overall._has_intervals():
        records = overall._records()
        columns = _fast_columns(records, fast_column) if len(records) < len(groups) else None
        if columns:
            return _from_columns(records, columns)
    tables = [part._long_table() for part in groups]
    return tables, np.array([len(table) for table in tables], np.intp)


def _fast_columns(records: list[Record], fast_column: FastColumn) -> list[BoundedColumn] | None:
    keys = [logger_key(record.name) for record in records]
    if len(set(keys)) < len(keys):  # they would not tell the records apart
        return None
    columns = []
    for key in keys:
        if (column := fast_column(key)) is None:
            return None
        columns.append(column)
    return columns


def _from_columns(
    records: list[Record], columns: list[BoundedColumn]
) -> tuple[list[LongTable], Array]:
    numbers: Array = np.array(columns).transpose(2, 0, 1)  # by group, then by record
    places_of_class = defaultdict(list)
    for place, record in enumerate(records):
        if record.label is not None:
            places_of_class[record.member, record.label].append(place)
    kept = np.ones(numbers.shape[:2], bool)
    for places in places_of_class.values():  # as in one result, a class needs a defined metric
        kept[:, places] = ~np.isnan(numbers[:, places, 0]).all(1, keepdims=True)
    names = LongTable.of(records).names[kept.nonzero()[1]]
    return [LongTable({}, names, numbers[kept])], kept.sum(1)
