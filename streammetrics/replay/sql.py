"""SQL text: names and values made safe, and the expressions that read a cell."""

import re
from collections.abc import Iterable, Sequence

from streammetrics.replay.columns import Column

# Up to here, comparing with each spelling is quicker than looking it up.
_MOST_COMPARED = 8


def literal(text: str) -> str:
    return "'" + text.replace("'", "''") + "'"


def identifier(name: str) -> str:
    return '"' + name.replace('"', '""') + '"'


def struct(types: Iterable[tuple[str, str]]) -> str:
    return "{" + ", ".join(f"{identifier(name)}: {literal(type_)}" for name, type_ in types) + "}"


def nested(column: Column) -> str:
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
        known = f"TRY_CAST({text} AS ENUM({', '.join(map(literal, spellings))}))"
        return f"coalesce(enum_code({known})::SMALLINT + 1, {other})::SMALLINT"
    cases = (f"WHEN {text} = {literal(s)} THEN {i}::TINYINT " for i, s in enumerate(spellings, 1))
    return f"CASE {''.join(cases)}WHEN {text} IS NULL THEN 0::TINYINT ELSE -1::TINYINT END"


def number(value: str, type_: str, decimal_comma: bool) -> str:
    """A float, or NULL. `1,234` is read only if the log has shown what its comma means."""
    if type_ in ("FLOAT", "DOUBLE"):
        return value
    if type_ != "VARCHAR":
        return f"TRY_CAST({value} AS DOUBLE)"
    tidy = f"lower(trim({value}))"
    spellings = {",": ".", " %": "%", "%": "e-2", "\N{MINUS SIGN}": "-", "true": "1", "false": "0"}
    for old, new in spellings.items():
        tidy = f"replace({tidy}, {literal(old)}, {literal(new)})"
    other_mark = "." if decimal_comma else ","
    thousands = literal(rf"\s*[+-]?[1-9]\d?\d?[{other_mark}]\d\d\d\s*")
    unusual = (
        f"CASE WHEN NOT regexp_full_match({value}, {thousands}) THEN TRY_CAST({tidy} AS DOUBLE) END"
    )
    if not decimal_comma:
        return f"coalesce(TRY_CAST({value} AS DOUBLE), {unusual})"
    with_point = f"TRY_CAST(replace({value}, ',', '.') AS DOUBLE)"
    return f"coalesce(CASE WHEN NOT contains({value}, '.') THEN {with_point} END, {unusual})"


def has_decimal_commas(cells: Iterable[str]) -> bool:
    """Whether some cell has a comma that cannot be a thousands separator."""
    decimal = re.compile(r"\s*[+-]?(?![1-9]\d?\d?,\d\d\d\s*$)\d*,\d+([eE][+-]?\d+| ?%)?\s*")
    return any("," in cell and decimal.fullmatch(cell) for cell in cells)
