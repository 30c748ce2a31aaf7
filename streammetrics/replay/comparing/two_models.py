"""Two models whose answers are in the same rows, counted in one pass."""

from dataclasses import replace
from typing import Any

import numpy as np

from streammetrics.accumulators.base import Accumulator
from streammetrics.accumulators.collection import Collection
from streammetrics.replay.counting.accounts import Accounts
from streammetrics.replay.counting.counter import RowCounter
from streammetrics.replay.options import Options
from streammetrics.replay.query.parsed import Fault, Parsed
from streammetrics.replay.reading.columns import OF_B, Columns
from streammetrics.replay.state import ReplayState

_GONE = "already refused, or left out"


class _SecondCounter(RowCounter):
    suffix = OF_B


class TwoModels:
    """Stands in for a `RowCounter`. A row that is bad for either model counts for neither."""

    def __init__(self, options: Options, *_: Any) -> None:
        self._a = RowCounter(options.of_model("a"), Accounts())
        self._b = _SecondCounter(options.of_model("b"), Accounts())

    @property
    def accumulator(self) -> Accumulator[Any] | None:
        """Both together, so that a run reads again if the scores of either are crowded."""
        a, b = self._a.accumulator, self._b.accumulator
        return None if a is None or b is None else Collection(a=a, b=b)

    @property
    def accounts(self) -> Accounts:
        """What became of the rows, which is the same for both."""
        return replace(self._a.accounts, columns={}, meaning={})

    def admit(self, name: str, columns: Columns, truth: Columns | None = None) -> None:
        for counter, own in zip((self._a, self._b), columns.models, strict=True):
            counter.admit(name, own, truth)

    def account(self, parsed: Parsed) -> None:
        self._a.account(parsed)
        self._b.account(parsed)

    def add(self, parsed: Parsed) -> None:
        if not parsed.rows:
            self.account(parsed)
            return
        a, faults = self._a.check(parsed), []
        if a.sifted.kept is not None:
            gone = np.ones(parsed.rows, bool)
            gone[a.sifted.kept] = False
            faults.append(Fault(gone, _GONE, "true", None))
        b = self._b.check(parsed, faults)
        refusals = [*a.sifted.refusals, *(x for x in b.sifted.refusals if x.reason != _GONE)]
        both = b.sifted._replace(refusals=refusals)
        self._a.count(parsed, a._replace(sifted=both))
        self._b.count(parsed, b._replace(sifted=both))

    def require_sense(self, **conditions: bool) -> None:
        self._a.require_sense(**conditions)
        self._b.require_sense(**conditions)

    def states(self, both: ReplayState) -> list[ReplayState]:
        """Each model's own, with the sources of the run."""
        return [
            replace(both, accumulator=counter.accumulator, accounts=counter.accounts)
            for counter in (self._a, self._b)
            if counter.accumulator is not None
        ]
