"""Which side of a join each column comes from: the logs if they have it, or else the truth."""

from collections.abc import Sequence

from streammetrics.replay.options import Options
from streammetrics.replay.query.parsed import Cell
from streammetrics.replay.reading.columns import Column, listing
from streammetrics.replay.reading.table import LogTable


class Supply:
    """What the logs have: `columns`, the `roles` that those fill, and `parts` of --where."""

    def __init__(self, options: Options) -> None:
        self.columns: Sequence[Column] = ()
        self.roles: set[Cell] = set()
        self.parts: set[int] = set()
        self._flags = {("by", n): f"--by {name!r}" for n, name in enumerate(options.by_columns)}
        for role in ("weight", "time", "unit"):
            if name := getattr(options, role):
                self._flags[role, 0] = f"--{role} {name!r}"

    def admit(self, table: LogTable, roles: set[Cell], parts: set[int]) -> None:
        """ValueError unless each column comes from every log, or else from every truth file."""
        if table.columns.side == "truth":
            if lacking := self._flags.keys() - self.roles - roles:
                raise self.in_neither(self._flags[min(lacking)], table)
        elif not self.roles:
            self.columns, self.roles, self.parts = table.found, roles, parts
        elif roles != self.roles or parts != self.parts:
            flags = (self._flags.get(cell, f"--{cell[0]}") for cell in roles ^ self.roles)
            flag = min(flags, default="--where")
            raise ValueError(f"only some of the logs have the columns for {flag}")

    def in_neither(self, what: str, truth: LogTable) -> ValueError:
        own, logs = (listing(c.name for c in each) for each in (truth.found, self.columns))
        return ValueError(
            f"{what} is a column neither of this file, which has {own}, nor of the log, "
            f"which has {logs}"
        )
