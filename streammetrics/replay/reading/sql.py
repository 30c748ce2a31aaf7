"""SQL text: names and values made safe, and the expressions that read a cell."""

import re
from collections.abc import Iterable, Sequence

# Up to here, comparing with each spelling is quicker than looking it up.
_MOST_COMPARED = 8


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
