"""A join with no id goes line by line, so anything that could shift a row is refused."""

import numpy as np

from streammetrics.inputs.arrays import Array
from streammetrics.replay.query.parsed import Parsed, Refused


class Positions:
    """Numbers the rows of one side. A malformed line keeps its place."""

    def __init__(self) -> None:
        self.count = 0
        # In a file of one column, a blank line may be a missing value: where each one was.
        self._gaps: dict[int, str] = {}
        self._has_one_column = True

    def of(self, parsed: Parsed) -> Array:
        lines = parsed.origin.row_lines()
        malformed = [each.line for each in parsed.rejects if not isinstance(each, Refused)]
        start = self.count
        self.count += len(lines) + len(malformed)
        self._has_one_column &= parsed.origin.has_one_column
        if self._has_one_column and self.count - start != parsed.lines:
            filled = np.union1d(lines, malformed).astype(np.int64)
            blank = np.setdiff1d(np.arange(1, parsed.lines + 1), filled)
            for line, before in zip(
                blank.tolist(), filled.searchsorted(blank).tolist(), strict=True
            ):
                self._gaps.setdefault(start + before, parsed.where(line))
        positions: Array = start + np.arange(len(lines)) + np.searchsorted(malformed, lines)
        return positions

    def require_in_step(self, truth: "Positions") -> None:
        if self.count != truth.count:
            raise ValueError(
                f"there are {self.count:,} rows of predictions and {truth.count:,} of --truth, so "
                "they cannot be joined line by line; name a column that both have with --id"
            )
        unlike = (self._gaps.keys() ^ truth._gaps.keys()) - {self.count}
        if unlike and self._gaps and truth._gaps and self._has_one_column and truth._has_one_column:
            raise ValueError(
                f"{(self._gaps | truth._gaps)[min(unlike)]} is blank and that of the other file is "
                "not, so they cannot be joined line by line; write NA for a value that is missing"
            )


def require_same_witness(parsed: Parsed, truth: dict[tuple[str, str], Array]) -> None:
    """Both sides have a column like `id`, and it shows that their rows are in different orders."""
    for (kind, name), theirs in truth.items():
        if kind == "witness" and (mine := parsed.columns.get((kind, name))) is not None:
            differ = (mine != theirs) & (theirs != 0)
            if differ.any():
                raise ValueError(
                    f"{parsed.describe(int(differ.argmax()))} has another {name!r} than that row "
                    f"of --truth, so they cannot be joined line by line; pass --id {name}"
                )
