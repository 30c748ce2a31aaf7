"""From a format's cells to the SQL for the values that are wanted of them."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass

from streammetrics.replay.reading import numbers
from streammetrics.replay.reading.columns import Column
from streammetrics.replay.reading.sql import literal

Cell = tuple[str, str]  # the SQL for a cell, and its type

# DuckDB takes milliseconds to plan the reading of one number, so more than this are read as a list.
_MOST_READ_SINGLY = 8


@dataclass(frozen=True)
class Scan:
    """`SELECT values FROM source` gives a chunk's rows in order. `types` are the values' types."""

    source: str
    values: Sequence[str]
    types: Sequence[str]
    # SQL that reads any value of a type as a float, or as NULL if it is no number.
    number: Callable[[str, str], str] = numbers.plain_number


def scan_of(
    source: str,
    wanted: Sequence[tuple[Column, bool]],
    cell_at: Mapping[tuple[int | str, ...], Cell],
    spelling: numbers.Spelling,
    *,
    explain: bool,
) -> Scan:
    """`wanted` says of each column whether it is read as a number.

    To `explain`, an entry of a cell that does not fit is a few words in place of NULL.
    """
    inner: dict[str, str] = {}

    def once(expression: str) -> str:
        return inner.setdefault(expression, f"cell{len(inner)}")

    values, types = [], []
    spelled: dict[str, list[int]] = {}  # the places of numbers that are text, by decimal mark
    for place, (column, is_number) in enumerate(wanted):
        if not column.key:
            value = "NULL::VARCHAR" if column.constant is None else literal(column.constant)
            type_ = "VARCHAR"
        elif column.entry is None:
            cell, type_ = cell_at[column.key]
            value = once(cell)
        else:
            entry = column.entry.as_number() if is_number else column.entry
            cell, cell_type = cell_at[column.key]
            unpacked, type_ = once(entry.unpack(cell, cell_type)), entry.type(cell_type)
            picked = entry.pick(unpacked)
            if explain:
                words = literal(f"(not {entry.expected()})")
                picked = f"({picked})::VARCHAR WHEN {once(cell)} IS NOT NULL THEN {words}"
            value = f"(CASE WHEN {entry.fits(unpacked)} THEN {picked} END)"
        if is_number:
            if type_ == "VARCHAR" and (marks := spelling.marks(column)) is not None:
                spelled.setdefault(marks, []).append(place)
            else:
                value = numbers.plain_number(value, type_)
            type_ = "FLOAT" if type_ == "FLOAT" else "DOUBLE"
        values.append(value)
        types.append(type_)
    for marks, places in spelled.items():
        if len(places) > _MOST_READ_SINGLY:
            cells = ", ".join(cell_at[wanted[place][0].key][0] for place in places)
            read = numbers.number("text", "VARCHAR", marks)
            together = once(f"list_transform([{cells}], lambda text: {read})")
            for index, place in enumerate(places, 1):
                values[place] = f"{together}[{index}]"
        else:
            for place in places:
                values[place] = numbers.number(values[place], "VARCHAR", marks)
    selected = ", ".join(f"{expression} AS {name}" for expression, name in inner.items())
    return Scan(f"(SELECT {selected} FROM {source})", values, types, spelling.read_other)
