"""A condition as DuckDB's own syntax tree, so that nothing but one expression is ever run."""

import json
from collections.abc import Iterator
from typing import Any, TypeAlias

import duckdb

from streammetrics.replay.reading.sql import literal

Node: TypeAlias = dict[str, Any]

_START = "SELECT 1 WHERE "
_NOT_OF_A_ROW = ("SUBQUERY", "WINDOW", "STAR", "PARAMETER", "POSITIONAL_REFERENCE", "LAMBDA")


class Syntax:
    def __init__(self, database: duckdb.DuckDBPyConnection) -> None:
        self._database = database
        self._frame = self._call("json_serialize_sql", f"{_START}true")

    def _call(self, function: str, argument: str) -> str:
        with self._database.cursor() as cursor:
            # A parameter would make DuckDB import pandas, which takes longer than most replays.
            return str(cursor.execute(f"SELECT {function}({literal(argument)})").fetchall()[0][0])

    def parts(self, condition: str) -> list[Node]:
        """What AND joins at the top of a condition."""
        tree = json.loads(self._call("json_serialize_sql", _START + condition))
        problem = tree.get("error_message")
        if not problem:
            root = tree["statements"][0]["node"].get("where_clause")
            whole = self._call("json_deserialize_sql", json.dumps(tree))
            if not root or len(tree["statements"]) > 1 or whole != _START + self.text(root):
                problem = "it goes on after the condition"
            elif any(node["class"] in _NOT_OF_A_ROW for node in walk(root)):
                problem = "it may use only the columns of one row, each by its name"
            else:
                return _joined_by_and(root)
        raise ValueError(
            f"--where {condition!r} is not a condition: {problem}. "
            """It is SQL, as in --where "model = 'v2' AND amount > 10\""""
        )

    def text(self, node: Node) -> str:
        tree = json.loads(self._frame)
        tree["statements"][0]["node"]["where_clause"] = node
        return self._call("json_deserialize_sql", json.dumps(tree)).removeprefix(_START)


def _joined_by_and(node: Node) -> list[Node]:
    if node["type"] != "CONJUNCTION_AND":
        return [node]
    return [part for child in operands(node) for part in _joined_by_and(child)]


def operands(holder: Any) -> list[Node]:
    """The expressions just below a node."""
    found = []
    for value in holder.values() if isinstance(holder, dict) else holder:
        if isinstance(value, dict) and "class" in value:
            found += [value] * (value["class"] != "TYPE")
        elif isinstance(value, dict | list):
            found += operands(value)
    return found


def walk(node: Node) -> Iterator[Node]:
    """Every expression in a tree, each after its operands."""
    for operand in operands(node):
        yield from walk(operand)
    yield node


def column_name(node: Node) -> str | None:
    """The column that a node is, if any. A nested field has a dotted name."""
    if node["class"] == "COLUMN_REF":
        name = ".".join(node["column_names"])
        return None if name.lower() in ("current_date", "current_timestamp") else name
    return None


def constant(node: Node, kind: str) -> str | None:
    """The text of a literal of a kind, such as STRING or INTEGER."""
    literal = node.get("literal", {})
    return literal["text"] if literal.get("kind") == kind else None
