"""A join with no id goes line by line, so anything that could shift a row is refused."""

import numpy as np

from streammetrics.inputs.arrays import Array
from streammetrics.replay.query.ids import Ids
from streammetrics.replay.query.parsed import Parsed, Refused


class Positions:
    """Numbers the rows of one side. A malformed line keeps its place."""

    def __init__(self) -> None:
        self.count = 0

    def of(self, parsed: Parsed) -> Array:
        lines = parsed.origin.row_lines()
        malformed = [each.line for each in parsed.rejects if not isinstance(each, Refused)]
        start = self.count
        self.count += len(lines) + len(malformed)
        positions: Array = start + np.arange(len(lines)) + np.searchsorted(malformed, lines)
        return positions

    def require_in_step(self, truth: "Positions") -> None:
        if self.count != truth.count:
            raise ValueError(
                f"there are {self.count:,} rows of predictions and {truth.count:,} of --truth, so "
                "they cannot be joined line by line; name a column that both have with --id"
            )


def likely_id_of(ids: Ids) -> Array:
    """A word that stands for each id. It is never 0, which is for a truth file that has none."""
    return ids.high | np.uint64(1)


def require_same_likely_ids(parsed: Parsed, truth: dict[tuple[str, str], Array]) -> None:
    """Both sides have a column like `id`, and it shows that their rows are in different orders."""
    for (kind, name), theirs in truth.items():
        if kind == "likely_id" and (mine := parsed.columns.get((kind, name))) is not None:
            differ = (mine != theirs) & (theirs != 0)
            if differ.any():
                raise ValueError(
                    f"{parsed.describe(int(differ.argmax()))} has another {name!r} than that row "
                    f"of --truth, so they cannot be joined line by line; pass --id {name}"
                )
