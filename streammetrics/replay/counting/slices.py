"""The way back from an accumulator's nested result to its metrics and its slicings."""

import json
from typing import Any

from streammetrics.accumulators.base import Accumulator
from streammetrics.replay.counting.accounts import Accounts
from streammetrics.replay.counting.one_class import with_undefined_averages
from streammetrics.results import CollectionResult, GroupedResult, Result

_ORDER = ("confusion", "top_k", "roc", "calibration")


class Slices:
    """For a replay's accumulator, or any other that was saved.

    Attributes:
        result: The accumulator's. With several slicings, it is a collection of them.
        slicings: The grouped result of each, in the order of the flags. A lone one is under "".
    """

    def __init__(self, accumulator: Accumulator[Any], accounts: Accounts) -> None:
        # Not compute(), whose warning would repeat a note in Python's terms.
        self.result: Result = accumulator.result(accumulator.state(), 0.0)
        self.slicings: dict[str, GroupedResult[Any]] = {}
        if "slicings" in accounts.meaning and isinstance(self.result, CollectionResult):
            names = json.loads(str(accounts.meaning["slicings"]))
            self.slicings = {name: with_undefined_averages(self.result[name]) for name in names}
            self.result = CollectionResult(self.result.n, dict(self.slicings))
        elif isinstance(self.result, GroupedResult):
            self.result = self.slicings[""] = with_undefined_averages(self.result)
        while "template" in accumulator.settings and accumulator.kind != "collection":
            accumulator = accumulator.settings["template"]
        self._lone_name = "roc" if accumulator.kind == "multiclass_roc" else accumulator.kind

    @property
    def first(self) -> Result:
        """The first slicing, or else the whole result. It holds all the rows, as each does."""
        return next(iter(self.slicings.values()), self.result)

    def overall(self) -> dict[str, Any]:
        """The metrics of all the rows, by name."""
        return self.members(self.first)

    def members(self, result: Any) -> dict[str, Any]:
        """The metrics of a slicing or a group, by name and in reading order."""
        while isinstance(result, GroupedResult):
            result = result.overall
        if not isinstance(result, CollectionResult):
            return {self._lone_name: result}
        return {name: result[name] for name in sorted(result, key=rank)}


def rank(member: str = "") -> int:
    """Where a member comes in reading order."""
    return (*_ORDER, member).index(member)
