"""The errors of a refused batch."""

from typing import Any

SWAPPED_ADVICE = "y_true comes first and holds labels, and the scores come second"


class BadValueError(ValueError):
    """One value made a batch unusable.

    Attributes:
        argument: The column that holds it, such as "y_score".
        position: Its index in the array as it was passed.
        value: The value.
        reason: Why it is refused.
        batch: None, unless the batch was on a device and was refused after its `update` had
            returned. Then it is the number of that update, counted from 0.
        rows: None, or the flat index of each row that fails the same check, so that a caller can
            drop them all at once. Other rows may still fail a later check.

    Examples:
        >>> import streammetrics as sm
        >>> try:
        ...     sm.ROCAccumulator().update([0, 1, 1], [0.1, float("nan"), 0.6])
        ... except sm.BadValueError as error:
        ...     print(error.argument, error.position)
        y_score (1,)
    """

    batch: int | None = None
    rows: Any = None

    def __init__(self, argument: str, position: tuple[int, ...], value: Any, reason: str) -> None:
        super().__init__(argument, position, value, reason)
        self.argument = argument
        self.position = position
        self.value = value
        self.reason = reason

    def __str__(self) -> str:
        index = f"[{', '.join(map(str, self.position))}]" if self.position else ""
        message = f"{self.argument}{index} is {shorten(repr(self.value))}: {self.reason}"
        return message if self.batch is None else left_out(self.batch, message)


def left_out(batch: int, message: str) -> str:
    return f"batch {batch} (counting from 0) was left out: {message}"


class ShapeError(ValueError):
    """The shapes of a batch's columns do not fit together."""


def shorten(text: str, limit: int = 200) -> str:
    return text if len(text) <= limit else f"{text[: limit - 30]} ... {text[-25:]}"
