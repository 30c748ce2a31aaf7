"""SQL text: names and values made safe, and the expressions that read a cell."""

import re
from collections.abc import Iterable, Sequence
from typing import Any

# Up to here, comparing with each spelling is quicker than looking it up.
_MOST_COMPARED = 8
_NUMBER_SPELLINGS = {" %": "%", "%": "e-2", "\N{MINUS SIGN}": "-", "true": "1", "false": "0"}


def literal(text: str) -> str:
    return "'" + text.replace("'", "''") + "'"


def identifier(name: str) -> str:
    return '"' + name.replace('"', '""') + '"'


def struct(types: Iterable[tuple[str, str]]) -> str:
    return "{" + ", ".join(f"{identifier(name)}: {literal(type_)}" for name, type_ in types) + "}"


def pointer(path: Iterable[int | str]) -> str:
    """A JSON Pointer, in which no key is taken for a wildcard."""
    return "".join("/" + str(key).replace("~", "~0").replace("/", "~1") for key in path)


def field(path: Iterable[str]) -> str:
    """A column, or a field of its structs."""
    first, *rest = path
    return identifier(first) + "".join(f"[{literal(name)}]" for name in rest)


def nested(column: Any) -> str:
    """A column of a record, by its path. An array of another length than the rest is NULL."""
    first, *rest = map(str, column.key)
    value = identifier(first) + "".join(f"[{literal(name)}]" for name in rest)
    if column.element is None:
        return value
    return f"CASE WHEN len({value}) = {column.length} THEN {value}[{column.element + 1}] END"


def is_number(type_: str) -> bool:
    return bool(re.fullmatch(r"U?(TINYINT|SMALLINT|INTEGER|BIGINT)|FLOAT|DOUBLE", type_))


def code(text: str, spellings: Sequence[str]) -> str:
    """0 for NULL, the place from 1 of a known spelling, or else -1."""
    other = f"CASE WHEN {text} IS NULL THEN 0 ELSE -1 END"
    if len(spellings) > _MOST_COMPARED:
        # Not TRY_CAST: for each cell that fails, it builds a message that lists every spelling.
        known = ", ".join(map(literal, spellings))
        place = f"enum_code({text}::ENUM({known}))::SMALLINT + 1"
        return f"CASE WHEN {text} IN ({known}) THEN {place} ELSE {other} END::SMALLINT"
    cases = (f"WHEN {text} = {literal(s)} THEN {i}::TINYINT " for i, s in enumerate(spellings, 1))
    return f"CASE {''.join(cases)}WHEN {text} IS NULL THEN 0::TINYINT ELSE -1::TINYINT END"


def number(value: str, type_: str, marks: str) -> str:
    """A float, or NULL. `1,234` is read only if `marks`, the log's decimal marks, settle it."""
    if type_ in ("FLOAT", "DOUBLE"):
        return value
    if type_ != "VARCHAR":
        return f"TRY_CAST({value} AS DOUBLE)"
    decimal, thousands = (",", ".") if "," in marks else (".", ",")
    tidy = f"lower(trim({value}))"
    for old, new in _NUMBER_SPELLINGS.items():
        tidy = f"replace({tidy}, {literal(old)}, {literal(new)})"
    gap = f"[{thousands}' \N{NO-BREAK SPACE}\N{NARROW NO-BREAK SPACE}]"
    grouped = literal(rf"[+-]?[1-9]\d?\d?({gap}\d\d\d)+([{decimal}]\d*)?")
    ambiguous = literal(rf"[+-]?[1-9]\d?\d?[{thousands}]\d\d\d")
    digits = (
        f"CASE WHEN {marks != decimal} AND regexp_full_match({tidy}, {ambiguous}) THEN NULL "
        f"WHEN regexp_full_match({tidy}, {grouped}) "
        f"THEN regexp_replace({tidy}, {literal(gap)}, '', 'g') ELSE {tidy} END"
    )
    usual = f"TRY_CAST({value} AS DOUBLE)"
    if decimal == ",":
        usual = f"TRY_CAST(replace(replace({value}, '.', '!'), ',', '.') AS DOUBLE)"
    return f"coalesce({usual}, TRY_CAST(replace({digits}, ',', '.') AS DOUBLE))"


def decimal_marks(cells: Iterable[str]) -> str:
    """Which of "." and "," some cell has in a place where it cannot separate thousands."""
    decimal = re.compile(r"[+-]?(?![1-9]\d?\d?[.,]\d\d\d$)\d*([.,])\d+(?:[eE][+-]?\d+| ?%)?")
    matches = (decimal.fullmatch(cell.strip()) for cell in cells)
    return "".join(sorted({match[1] for match in matches if match}))
