"""How the command ends: its exit statuses, and its lines on standard error."""

import sys

from streammetrics.results.text import printable

PAST_LIMIT, FAILED, INTERRUPTED, PIPE_CLOSED = 1, 2, 130, 141


def complain(message: str) -> None:
    print(f"streammetrics: {printable(message)}", file=sys.stderr)
