"""SQL text: names and values made safe."""

import re
from collections.abc import Iterable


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
