"""Cells that hold several values, and the SQL that takes one of them out.

A cell is unpacked once, however many of its entries are read. It may be typed, or be text as JSON,
Python or NumPy writes it.
"""

import re
from abc import ABC, abstractmethod
from dataclasses import dataclass, replace

from streammetrics.replay.reading.numbers import plain_number
from streammetrics.replay.reading.sql import is_number, literal, pointer

_BRACKETED = r"(?s)^\s*(?:tensor\(|array\()?[\[({]\s*(.*?)\s*[\])}]\)?\s*$"


def is_list(type_: str) -> bool:
    return type_.endswith("]")


def is_nested(type_: str) -> bool:
    return is_list(type_) or type_.startswith(("STRUCT", "MAP"))


def as_list(cell: str, type_: str) -> str:
    """SQL for the cell as a list, or NULL."""
    if is_list(type_):
        return cell
    text = f"{cell}::VARCHAR"
    inside = f"regexp_extract({text}, {literal(_BRACKETED)}, 1)"
    parts = rf"list_transform(string_split_regex({inside}, '\s*,\s*|\s+'), lambda x: trim(x, ''''))"
    return (
        f"coalesce(CASE WHEN starts_with(ltrim({text}), '[') "
        f"THEN json_extract_string({as_json(cell, type_)}, '$[*]') END, "
        f"CASE WHEN regexp_matches({text}, {literal(_BRACKETED)}) THEN {parts} END)"
    )


def as_json(cell: str, type_: str) -> str:
    """SQL for the cell as JSON, or NULL."""
    if is_nested(type_):
        return f"to_json({cell})"
    text = f"{cell}::VARCHAR"
    from_python = f"""replace({text}, '''', '"')"""
    return (
        f"CASE WHEN json_valid({text}) THEN {text} "
        f"WHEN json_valid({from_python}) THEN {from_python} END"
    )


def _element_type(type_: str) -> str:
    return re.sub(r"\[\d*\]$", "", type_) if is_list(type_) else "VARCHAR"


def _as_numbers(elements: str, type_: str) -> str:
    return f"list_transform({elements}, lambda element: {plain_number('element', type_)})"


class Entry(ABC):
    """One value in a cell. It is NULL unless the cell `fits` what is `expected`."""

    def title(self) -> str:
        """What follows the column's name in a message."""
        return ""

    @abstractmethod
    def expected(self) -> str:
        """What the cell should be, in words."""

    def unpack(self, cell: str, type_: str) -> str:
        return as_list(cell, type_)

    def fits(self, unpacked: str) -> str:
        return f"{unpacked} IS NOT NULL"

    @abstractmethod
    def pick(self, unpacked: str) -> str:
        """SQL for the value."""

    def type(self, cell_type: str) -> str:
        return "VARCHAR"

    def as_number(self) -> "Entry":
        """The same, with all of a cell's values read as numbers at once if that is quicker."""
        return self


@dataclass(frozen=True)
class Element(Entry):
    """An element of an array, which must have `length` of them if that is given."""

    index: int
    length: int | None = None
    is_number: bool = False

    def title(self) -> str:
        return f"[{self.index}]"

    def expected(self) -> str:
        return "an array" + f" of {self.length} values" * (self.length is not None)

    def fits(self, unpacked: str) -> str:
        return super().fits(unpacked) if self.length is None else f"len({unpacked}) = {self.length}"

    def pick(self, unpacked: str) -> str:
        return f"{unpacked}[{self.index + 1}]"

    def type(self, cell_type: str) -> str:
        own = _element_type(cell_type)
        return "DOUBLE" if self.is_number and not is_number(own) else own

    def unpack(self, cell: str, type_: str) -> str:
        elements, own = as_list(cell, type_), _element_type(type_)
        return elements if self.type(type_) == own else _as_numbers(elements, own)

    def as_number(self) -> Entry:
        return replace(self, is_number=True)


@dataclass(frozen=True)
class Field(Entry):
    """The value at a path of keys and places."""

    path: tuple[str, ...]

    def expected(self) -> str:
        return "JSON"

    def title(self) -> str:
        return "".join(f".{step}" for step in self.path)

    def unpack(self, cell: str, type_: str) -> str:
        return as_json(cell, type_)

    def pick(self, unpacked: str) -> str:
        return f"json_extract_string({unpacked}, {literal(pointer(self.path))})"


@dataclass(frozen=True)
class ClassScore(Entry):
    """One class's score in a map of `count` classes, or in a list of objects that have `fields`."""

    name: str
    count: int
    fields: tuple[str, str] | None = None  # the keys of an object's class and of its score
    is_number: bool = False

    def title(self) -> str:
        return f".{self.name}"

    def expected(self) -> str:
        return f"a score for each of the {self.count} classes of the first rows"

    def unpack(self, cell: str, type_: str) -> str:
        json = as_json(cell, type_)
        names, scores = f"json_keys({json})", f"json_extract_string({json}, '$.*')"
        if self.fields:
            paths = (literal(f'$[*]."{field}"') for field in self.fields)
            names, scores = (f"json_extract_string({json}, {path})" for path in paths)
        scores = _as_numbers(scores, "VARCHAR") if self.is_number else scores
        return f"{{'names': {names}, 'scores': {scores}}}"

    def type(self, cell_type: str) -> str:
        return "DOUBLE" if self.is_number else "VARCHAR"

    def as_number(self) -> Entry:
        return replace(self, is_number=True)

    def fits(self, unpacked: str) -> str:
        return f"len({unpacked}.names) = {self.count} AND len({unpacked}.scores) = {self.count}"

    def pick(self, unpacked: str) -> str:
        return f"{unpacked}.scores[list_position({unpacked}.names, {literal(self.name)})]"


@dataclass(frozen=True)
class Membership(Entry):
    """1 if a list of labels has this one, else 0. It may have only `labels`."""

    name: str
    labels: tuple[str, ...]

    def expected(self) -> str:
        return "a list of known labels"

    def unpack(self, cell: str, type_: str) -> str:
        names = f"{as_list(cell, type_)}::VARCHAR[]"
        known = ", ".join(map(literal, self.labels))
        unknown = f"list_filter({names}, lambda x: (x IN ({known})) IS NOT TRUE)"
        return f"CASE WHEN len({unknown}) = 0 THEN {names} END"

    def pick(self, unpacked: str) -> str:
        return f"list_contains({unpacked}, {literal(self.name)})::TINYINT::VARCHAR"


@dataclass(frozen=True)
class OneHot(Entry):
    """The class at the place of the 1 among zeros."""

    classes: tuple[str, ...]

    def expected(self) -> str:
        return f"one 1 and {len(self.classes) - 1} zeros, as in the first rows"

    def unpack(self, cell: str, type_: str) -> str:
        return f"TRY_CAST({as_list(cell, type_)} AS DOUBLE[])"

    def fits(self, unpacked: str) -> str:
        return f"list_sort({unpacked}) = {[0] * (len(self.classes) - 1) + [1]}"

    def pick(self, unpacked: str) -> str:
        return f"[{', '.join(map(literal, self.classes))}][list_position({unpacked}, 1)]"
