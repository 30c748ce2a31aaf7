"""The one statement that reads a chunk, put together by the readers of its columns."""

from collections.abc import Callable, Mapping
from typing import Any, TypeAlias, TypeVar

from streammetrics.replay.reading.table import Scan

T = TypeVar("T")
Arrays: TypeAlias = Mapping[str, Any]
# What a reader leaves to be done once the statement has run.
Finish: TypeAlias = Callable[[Arrays], T]


class NeedsCareError(Exception):
    """The quick way to read a column has met a cell that only the careful way can read."""


class Statement:
    """`cells` names the scan's values. In a `careful` statement no reader takes its quick way."""

    def __init__(self, scan: Scan, *, careful: bool) -> None:
        self.scan = scan
        self.careful = careful
        self.cells = [f"v{place}" for place in range(len(scan.values))]
        self.outputs: dict[str, str] = {}
        named = (f"{value} AS {name}" for value, name in zip(scan.values, self.cells, strict=True))
        self._source = f"SELECT {', '.join(named)} FROM {scan.source}"
        self._defined = 0

    def define(self, expression: str) -> str:
        """A name for a value, so that it is worked out once however often it is used."""
        self._defined += 1
        name = f"d{self._defined}"
        self.define_all({name: expression})
        return name

    def define_all(self, expressions: Mapping[str, str]) -> None:
        if expressions:
            self._source = f"SELECT *, {_named(expressions)} FROM ({self._source})"

    def output(self, expression: str) -> str:
        """The name of the array that will hold a value. Later outputs may use it too."""
        name = f"o{len(self.outputs)}"
        self.outputs[name] = expression
        return name

    def __str__(self) -> str:
        return f"SELECT {_named(self.outputs)} FROM ({self._source})"


def _named(expressions: Mapping[str, str]) -> str:
    return ", ".join(f"{expression} AS {name}" for name, expression in expressions.items())


def as_text(value: str, type_: str) -> str:
    return f"decode({value})" if type_ == "BLOB" else f"{value}::VARCHAR"


def trimmed(text: str) -> str:
    """NULL if it is blank. Looking for spaces is several times quicker than trim()."""
    padded = f"prefix({text}, ' ') OR suffix({text}, ' ') OR {text} = ''"
    return f"CASE WHEN {padded} THEN nullif(trim({text}), '') ELSE {text} END"
