"""Reads an accumulator and its state from saved bytes, which are not to be trusted."""

from typing import Any

import numpy as np

from streammetrics import state_format
from streammetrics.engine.settings import built
from streammetrics.parts.state import State

_MALFORMED = (ValueError, TypeError, LookupError, AttributeError, ArithmeticError, RecursionError)


def decode(data: bytes) -> tuple[Any, State]:
    """An empty accumulator with the saved settings, and the saved state."""
    if not isinstance(data, bytes | bytearray | memoryview):
        raise ValueError(f"expected the bytes from to_bytes(), got a {type(data).__name__}")
    document = state_format.decode(data)
    return restored(state_format.version_of(data), document)


@np.errstate(invalid="ignore")  # a damaged score may be a signalling NaN, which is refused later
def restored(version: int, document: Any) -> tuple[Any, State]:
    """An empty accumulator and its saved state, from the decoded tree."""
    try:
        if version == 1:
            from streammetrics.engine.format_1 import upgraded  # seldom needed

            document = upgraded(document)
        blank = built(document["accumulator"])
        state = State.of(blank.start()).read(document["state"], np.ones(1, bool))
        if state.n:
            blank.admit(state, blank.memory())
    except _MALFORMED as error:
        known = isinstance(error, ValueError)
        problem = error if known else "a field is missing or has the wrong type"
        raise ValueError(f"the saved state is damaged: {problem}") from error
    return blank, state
