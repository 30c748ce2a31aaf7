"""How a log spells its numbers, and the SQL that reads them."""

import re
from collections.abc import Callable, Iterable, Mapping, Sequence
from functools import cached_property
from typing import Any

from streammetrics.replay.reading.sql import is_number, literal

_SAMPLED = 1000  # cells of a column
_MINUS = "\N{MINUS SIGN}"
_GAPS = "' \N{NO-BREAK SPACE}\N{NARROW NO-BREAK SPACE}"
_OTHER_MARK = {".": ",", ",": "."}
_PLAIN = re.compile(r"\s*[+-]?(\d+\.?\d*|\.\d+)([eE][+-]?\d+)?\s*", re.ASCII)


def _grammar(mark: str) -> str:
    """The numbers that have this decimal mark, or none."""
    grouped = rf"[1-9]\d?\d?(?:[{_OTHER_MARK[mark]}{_GAPS}]\d\d\d)+(?:[{mark}]\d*)?"
    scaled = rf"(?:\d+(?:[{mark}]\d*)?|[{mark}]\d+)(?:[eE][+{_MINUS}-]?\d+|[{_GAPS}]?%)?"
    return rf"\s*[+{_MINUS}-]?(?:{grouped}|{scaled})\s*"


_GRAMMARS = {mark: re.compile(_grammar(mark), re.ASCII) for mark in _OTHER_MARK}


def looks_like_number(text: str) -> bool:
    return any(grammar.fullmatch(text) for grammar in _GRAMMARS.values())


class Spelling:
    """The decimal marks of a log, from the first cells of the columns that are read as numbers.

    A column that does not show its mark goes by those columns, and then by `others`.
    """

    def __init__(
        self, samples: Mapping[Any, Sequence[str]], others: Callable[[], Iterable[Sequence[str]]]
    ) -> None:
        self._others = others
        own = {column: decimal_marks(cells[:_SAMPLED]) for column, cells in samples.items()}
        self._shown = "".join(sorted(set("".join(own.values()))))
        self._marks = {column: marks or self._shared for column, marks in own.items()}
        self._unusual = {
            column
            for column, cells in samples.items()
            if not _are_plain(cells, self._marks[column])
        }

    @cached_property
    def _shared(self) -> str:
        if self._shown:
            return self._shown
        samples = (cells[:_SAMPLED] for cells in self._others())
        numeric = (each for each in samples if 2 * sum(map(looks_like_number, each)) > len(each))
        return decimal_marks(cell for cells in numeric for cell in cells)

    def is_plain(self, column: Any) -> bool:
        """Whether DuckDB's own cast is likely to read every cell, and reads none wrongly."""
        return column not in self._unusual

    def is_other_plain(self, cells: Sequence[str]) -> bool:
        """The same of a column that is for `read_other`, by its first cells."""
        return _are_plain(cells, self._shared)

    def marks(self, column: Any) -> str | None:
        """None for a column that was not among the samples."""
        return self._marks.get(column)

    def read_other(self, value: str, type_: str) -> str:
        return number(value, type_, self._shared if type_ == "VARCHAR" else "")


def _are_plain(cells: Sequence[str], marks: str) -> bool:
    return "," not in marks and all(map(_PLAIN.fullmatch, cells[:_SAMPLED]))


def decimal_marks(cells: Iterable[str]) -> str:
    """Which of "," and "." the cells show to be a decimal mark: `0,5` does, and `1,200` not."""
    marked = [cell for cell in cells if "," in cell or "." in cell]
    text = "".join(marked)
    has_single_points = "," not in text and text.count(".") == len(marked)  # as most logs have

    def is_shown(mark: str) -> bool:
        fits, other_fits = _GRAMMARS[mark].fullmatch, _GRAMMARS[_OTHER_MARK[mark]].fullmatch
        likely = (cell for cell in marked if mark in cell or cell.count(_OTHER_MARK[mark]) > 1)
        return any(fits(cell) and not other_fits(cell) for cell in likely)

    return "".join(filter(is_shown, "." if has_single_points else ",."))


def plain_number(value: str, type_: str) -> str:
    """SQL for a float as programs write it, or else NULL."""
    if type_ in ("FLOAT", "DOUBLE"):
        return value
    if is_number(type_) or type_ == "BOOLEAN" or type_.startswith("DECIMAL"):
        return f"TRY_CAST({value} AS DOUBLE)"
    text = f"{value}::VARCHAR"
    # The cast alone would read 0_5 as 5.
    cast = f"CASE WHEN NOT contains({text}, '_') THEN TRY_CAST({text} AS DOUBLE) END"
    return f"coalesce({cast}, CASE lower(trim({text})) WHEN 'true' THEN 1 WHEN 'false' THEN 0 END)"


def number(value: str, type_: str, marks: str) -> str:
    """SQL for a float in any spelling, or else NULL.

    `1,234` and `1.234` fit both decimal marks, so they are read only as `marks` settles it. With
    nothing to go by, a point is taken for the decimal mark.
    """
    plain = plain_number(value, type_)
    if type_ != "VARCHAR":
        return plain
    fits = {mark: f"regexp_full_match({value}, {literal(_grammar(mark))})" for mark in ",."}
    reads = {mark: f"WHEN {fits[mark]} THEN {_read(value, mark)}" for mark in ",."}
    has_mark = f"regexp_matches({value}, '[{marks or ','}]')"
    doubt = f"WHEN {has_mark} AND {fits[',']} AND {fits['.']} THEN NULL"
    if marks == ",":
        pointless = f"replace(replace({value}, '_', '!'), '.', '!')"
        usual = f"TRY_CAST(replace({pointless}, ',', '.') AS DOUBLE)"
        return f"coalesce({usual}, CASE {reads[',']} {reads['.']} ELSE {plain} END)"
    if marks == ",.":
        return f"CASE {doubt} {reads['.']} {reads[',']} ELSE {plain} END"
    return f"coalesce({plain}, CASE {'' if marks else doubt} {reads['.']} {reads[',']} END)"


def _read(value: str, mark: str) -> str:
    old = literal(mark + _MINUS + _OTHER_MARK[mark] + _GAPS)  # those past the second are dropped
    return f"TRY_CAST(replace(translate({value}, {old}, '.-'), '%', 'e-2') AS DOUBLE)"
