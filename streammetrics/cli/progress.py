"""The progress bar."""

import sys
from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any


@contextmanager
def progress_bar() -> Iterator[Any]:
    if not sys.stderr.isatty():
        yield None
        return
    from rich import progress
    from rich.console import Console

    columns = progress.BarColumn(), progress.TextColumn("{task.description}")
    with progress.Progress(
        *columns, progress.TimeRemainingColumn(), console=Console(stderr=True), transient=True
    ) as bar:
        task = bar.add_task("0 rows", total=None)

        def update(share: float, rows: int) -> None:
            # The length of a pipe is unknown, so its share stays 0 and the bar only pulses.
            bar.update(
                task, total=1 if share else None, completed=share, description=f"{rows:,} rows"
            )

        yield update
