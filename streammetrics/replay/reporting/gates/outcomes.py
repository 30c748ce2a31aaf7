"""What came of a gate, and its place in a report."""

import math
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any, Literal, NamedTuple, TypeAlias

from streammetrics.describing.model import Description, Table, Tone, count_text
from streammetrics.results.records import Reading

GateState: TypeAlias = Literal["passed", "failed", "undecided"]
STATES: tuple[GateState, ...] = ("passed", "failed", "undecided")


class CheckedNumber(NamedTuple):
    """A number that a gate looked at: its path with no star, and the rows behind it."""

    path: str
    reading: Reading
    rows: int

    def to_dict(self) -> dict[str, Any]:
        numbers = {x: y if math.isfinite(y) else None for x, y in self.reading._asdict().items()}
        return {"path": self.path, **numbers, "rows": self.rows}


@dataclass(frozen=True)
class Outcome:
    """What came of a gate. It is true only if the gate passed.

    Attributes:
        name: The gate, such as "roc.auc>=0.8".
        state: "passed", "failed", or "undecided" if it could not be checked.
        message: A sentence that says why.
        checked: How many numbers were held against the limit.
        failing: How many of those are past it.
        too_small: How many groups or classes were left out for having too few rows.
        undefined: How many were left out because their truth gives the metric no value.
        worst: Up to 20 of the failing numbers, worst first. If none fails, those in doubt, or
            else the one that is nearest to failing.

    Examples:
        >>> from pathlib import Path
        >>> from streammetrics.replay import replay
        >>> _ = Path("log.csv").write_text("label,pred\\n1,1\\n0,1\\n")
        >>> [outcome] = replay("log.csv").checked(fail_under={"confusion.accuracy": 0.8}).gates
        >>> bool(outcome), outcome.message
        (False, 'confusion.accuracy is 0.5, and must be at least 0.8')
    """

    name: str
    state: GateState
    message: str
    checked: int = 0
    failing: int = 0
    too_small: int = 0
    undefined: int = 0
    worst: tuple[CheckedNumber, ...] = ()

    def __bool__(self) -> bool:
        return self.state == "passed"

    @property
    def is_remarkable(self) -> bool:
        """Internal: whether it did not pass, or passed with something left out."""
        return bool(not self or self.undefined or self.too_small)

    def to_dict(self) -> dict[str, Any]:
        """Its entry in `gates` of --json."""
        return vars(self) | {"worst": [each.to_dict() for each in self.worst]}


def describe(description: Description, outcomes: Sequence[Outcome]) -> None:
    """Put the outcomes at the head of a report: a verdict, warnings and a table, failed first."""
    if not outcomes:
        return
    order = ("failed", "undecided", "passed")
    ordered = sorted(outcomes, key=lambda outcome: order.index(outcome.state))
    counts = {state: sum(each.state == state for each in outcomes) for state in order}
    verdict = f"Gates: {', '.join(f'{count} {state}' for state, count in counts.items() if count)}."
    description.verdict = f"{description.verdict} {verdict}".lstrip()
    description.warnings[:0] = [f"Gate {x.state}: {x.message}" for x in ordered if x.is_remarkable]
    rows = [[x.name, x.state, f"{x.failing:,} of {x.checked:,}", _worst(x)] for x in ordered]
    columns = ["Gate", "Outcome", "Failing", "Worst value"]
    tones: list[Tone] = ["good" if each else "bad" for each in ordered]
    description.tables.insert(0, Table("Gates", columns, rows, text_columns=2, tones=tones))
    if not all(outcomes):
        description.tone = "bad"


def _worst(outcome: Outcome) -> str:
    if not outcome.worst:
        return ""
    reading = outcome.worst[0].reading
    is_count = reading.value.is_integer() and not reading.is_range
    return count_text(reading.value) if is_count else reading.shown(undefined="undefined")
