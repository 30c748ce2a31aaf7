"""One test in a condition, such as `amount > 10`, with each column read as the test needs it.

A cell of a text file has no type. Guessing one for its column would make `zip = '007'` fail and
would differ from file to file, so each use of a column gets its type from what it is used with.
"""

import copy
import re
from collections.abc import Callable, Sequence
from contextlib import suppress
from dataclasses import dataclass

import duckdb

from streammetrics.replay.query.clock.instants import Instants
from streammetrics.replay.query.filtering.syntax import (
    Node,
    Syntax,
    column_name,
    constant,
    operands,
    walk,
)
from streammetrics.replay.query.statement import Statement, trimmed
from streammetrics.replay.reading import sql
from streammetrics.replay.reading.columns import Column
from streammetrics.replay.reading.numbers import looks_like_number

TEXT, NUMBER, WHOLE, TIME, BOOLEAN = "VARCHAR", "DOUBLE", "HUGEINT", "TIMESTAMPTZ", "BOOLEAN"
TEXTS, NUMBERS = "VARCHAR[]", "DOUBLE[]"
_EXPECTED = {
    TEXTS: "a list",
    NUMBERS: "a list of numbers",
    NUMBER: "a number",
    WHOLE: "a whole number",
    TIME: "a time in ISO 8601 or an epoch number",
    BOOLEAN: "true or false",
}
_ORDERINGS = ("LESSTHAN", "GREATERTHAN", "BETWEEN")
_OF_ONE_TYPE = ("greatest", "least", "nullif", "ifnull")
_OF_WHOLE_NUMBERS = ("%", "//", "mod")
_IS_WHOLE = r"[+-]?\d{1,38}(\.0*)?"
_IS_LONG = re.compile(r"\s*[+-]?\d{16,38}\s*")  # a float would lose its last digits
_IS_LIST = re.compile(r"\[.*\]", re.DOTALL)
_IS_NUMBERS = re.compile(r"\[([-+\d.,\s]|\d[eE]|null)*\]")
_IS_DATE = re.compile(r"\s*\d{4}-\d\d-\d\d([T ].*)?")


@dataclass
class Use:
    """One mention of a column, under a `name` of our own. `place` is the column's in the scan."""

    name: str
    column: Column
    place: int
    sample: Sequence[str]
    instants: Instants
    own_type: str
    type: str | None = None  # None if the column is read as it is

    @property
    def is_text(self) -> bool:
        return self.own_type == TEXT

    def cell(self, statement: Statement) -> str:
        """NULL if it is empty."""
        value = statement.cells[self.place]
        if self.own_type in ("FLOAT", "DOUBLE"):  # to DuckDB, NaN is above every number
            return f"nullif({value}, 'nan')"
        return trimmed(value) if self.is_text and not self._came_as_float(statement) else value

    def _came_as_float(self, statement: Statement) -> bool:
        return statement.scan.types[self.place] == NUMBER

    def value(self, statement: Statement) -> str:
        cell = self.cell(statement)
        if self.type == NUMBER:
            type_ = NUMBER if self._came_as_float(statement) else TEXT
            return f"nullif({statement.scan.number(statement.cells[self.place], type_)}, 'nan')"
        if self.type == WHOLE:
            return f"CASE WHEN regexp_full_match({cell}, '{_IS_WHOLE}') THEN {cell}::HUGEINT END"
        if self.type == TIME and not self.own_type.startswith("TIMESTAMP"):
            return f"try(to_timestamp({self.instants.any_way(cell, self.own_type)}))"
        if self.type == TEXT:  # it is compared with ''
            return f"coalesce({cell}, '')"
        return f"TRY_CAST({cell} AS {self.type})" if self.type else cell


class Predicate:
    """Its `outcome` is 0 if false, 1 if NULL and 2 if true; or NULL if a cell does not fit it."""

    def __init__(
        self, node: Node, uses: Sequence[Use], database: duckdb.DuckDBPyConnection, syntax: Syntax
    ) -> None:
        self.uses = uses
        self._database, self._syntax = database, syntax
        self._written = syntax.text(node)
        node = copy.deepcopy(node)
        for mention, use in zip(filter(column_name, walk(node)), uses, strict=True):
            mention["column_names"] = [use.name]
        self._uses = {use.name: use for use in uses}
        try:
            for each in walk(node):
                self._settle(each)
            for use in self._uses_among([node]):
                use.type = BOOLEAN
            type_ = self._type_of(node)
        except duckdb.Error as error:
            raise ValueError(f"--where {self._written}: {self._in_their_words(error)}") from None
        if type_ != BOOLEAN:
            raise ValueError(f"--where {self._written} is not true or false; compare it to a value")
        self._sql = syntax.text(node)

    @property
    def reason(self) -> str:
        """Why a row for which the test has no outcome is bad."""
        expected = dict.fromkeys(_EXPECTED[use.type] for use in self.uses if use.type in _EXPECTED)
        needs = f"needs {' and '.join(expected)}" if expected else "fails on this row"
        return f"--where {self._written} {needs}; TRY_CAST takes a cell that does not fit as empty"

    def outcome(self, statement: Statement) -> str:
        outcome = f"try(coalesce(2 * ({self._sql})::TINYINT, 1))::TINYINT"
        misfits = [
            f"WHEN {use.name} IS NULL AND {use.cell(statement)} IS NOT NULL THEN NULL"
            for use in self.uses
            if use.type
        ]
        return f"CASE {' '.join(misfits)} ELSE {outcome} END" if misfits else outcome

    def _uses_among(self, nodes: Sequence[Node]) -> list[Use]:
        return [self._uses[name] for name in map(column_name, nodes) if name]

    def _type_of(self, node: Node) -> str:
        """It is run once, on empty cells, so that a malformed literal is refused here too."""
        row = [f"unnest([NULL::{use.type or use.own_type}]) AS {use.name}" for use in self.uses]
        source, value = f"(SELECT {', '.join(row) or 1})", self._syntax.text(node)
        # TRY refuses what may differ from run to run, such as random().
        query = f"SELECT typeof(try({value})), ({value})::VARCHAR FROM {source}"
        with self._database.cursor() as cursor:
            return str(cursor.execute(query).fetchall()[0][0])

    def _settle(self, node: Node) -> None:
        """Give a type to each column that is an operand of the node."""
        uses = self._uses_among(operands(node))
        function = node.get("function_name")
        if not uses or node["class"] == "CAST":
            return
        if _is_of_one_type(node):
            type_ = self._common_type(node, uses)
            for use in uses:
                if use.is_text or (type_ == TIME and use.own_type != "DATE"):
                    use.type = type_
        elif texts := [use for use in uses if use.is_text]:
            self._try_types(node, texts, function)

    def _common_type(self, node: Node, uses: Sequence[Use]) -> str | None:
        others = [each for each in _compared(node) if not column_name(each)]
        strings = [text for each in others if (text := constant(each, "STRING")) is not None]
        types = [*map(self._type_of, others), *(use.own_type for use in uses)]
        cells = [cell for use in uses for cell in use.sample]
        digits = [constant(each, "INTEGER") or "" for each in others]
        number = WHOLE if any(map(_IS_LONG.fullmatch, [*digits, *strings, *cells])) else NUMBER
        if any(type_.startswith(("TIMESTAMP", "DATE")) for type_ in types):
            return TIME
        if BOOLEAN in types:
            return BOOLEAN
        # A quoted value is text, except that `ts > '2024-01-31'` and `n > '9'` mean no alphabet.
        is_ordering = any(word in node["type"] for word in _ORDERINGS)
        are_dates = strings and all(map(_IS_DATE.fullmatch, strings))
        if are_dates and (is_ordering or ":" in strings[0]):
            return TIME
        if any(sql.is_number(type_) or type_.startswith(("DECIMAL", WHOLE)) for type_ in types):
            return number
        if "" in strings:
            return TEXT
        if strings:
            return number if is_ordering and all(map(looks_like_number, strings)) else None
        if len(uses) > 1 and not others:
            return number if _most(cells, looks_like_number) else _time_if_dates(cells)
        return None

    def _try_types(self, node: Node, uses: Sequence[Use], function: str | None) -> None:
        """The first type with which DuckDB knows the function."""
        cells = [cell.strip() for use in uses for cell in use.sample]
        types = [None, _time_if_dates(cells), NUMBER, WHOLE, TIME, BOOLEAN]
        if _most(cells, _IS_LIST.fullmatch):  # or else `tags[1]` would be its first character
            types.insert(0, NUMBERS if all(map(_IS_NUMBERS.fullmatch, cells)) else TEXTS)
        are_whole = cells and all(re.fullmatch(_IS_WHOLE, cell) for cell in cells)
        if are_whole and (function in _OF_WHOLE_NUMBERS or any(map(_IS_LONG.fullmatch, cells))):
            types.insert(1, WHOLE)
        for type_ in [*dict.fromkeys(types), None]:
            for use in uses:
                use.type = type_
            with suppress(duckdb.BinderException):
                self._type_of(node)
                return

    def _in_their_words(self, error: duckdb.Error) -> str:
        message = str(error).partition("\n")[0].partition(" Error: ")[2]
        if re.search(r"\bTRY\b", message):
            return "a condition must depend on its own row alone, and be the same in every run"
        return re.sub(
            r"\w+", lambda x: self._uses[x[0]].column.name if x[0] in self._uses else x[0], message
        )


def _is_of_one_type(node: Node) -> bool:
    is_comparison = "COMPARE" in node["type"] or _compared(node) != operands(node)
    return is_comparison or "COALESCE" in node["type"] or node.get("function_name") in _OF_ONE_TYPE


def _compared(node: Node) -> list[Node]:
    """The operands, where those of `x IN [1, 2]` are x, 1 and 2."""
    first, *rest = operands(node)
    is_in_list = (node.get("function_name"), first.get("function_name")) == (
        "contains",
        "list_value",
    )
    return [*(operands(first) if is_in_list else [first]), *rest]


def _most(cells: Sequence[str], test: Callable[[str], object]) -> bool:
    return 2 * sum(1 for cell in cells if test(cell)) > len(cells)


def _time_if_dates(cells: Sequence[str]) -> str | None:
    return TIME if _most(cells, _IS_DATE.fullmatch) else None
