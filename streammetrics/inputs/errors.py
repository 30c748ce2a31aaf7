"""The errors of a refused batch, and the way to take back what it had begun."""

from collections.abc import Callable
from typing import Any, TypeAlias

# Steps that take back what checking a batch or a merge learned, run in reverse if it is refused.
Undo: TypeAlias = list[Callable[[], None]]


def take_back(undo: Undo) -> None:
    while undo:
        undo.pop()()


class BadValueError(ValueError):
    """One value made a batch unusable. `position` indexes the array as it was passed."""

    def __init__(self, argument: str, position: tuple[int, ...], value: Any, reason: str) -> None:
        super().__init__(argument, position, value, reason)
        self.argument = argument
        self.position = position
        self.value = value
        self.reason = reason

    def __str__(self) -> str:
        index = f"[{', '.join(map(str, self.position))}]" if self.position else ""
        return f"{self.argument}{index} is {shorten(repr(self.value))}: {self.reason}"


class ShapeError(ValueError):
    """The shapes of a batch's columns do not fit together."""


def shorten(text: str, limit: int = 200) -> str:
    return text if len(text) <= limit else f"{text[: limit - 30]} ... {text[-25:]}"
