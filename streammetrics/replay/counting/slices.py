"""The way back from an accumulator's nested result to its metrics and its slicings."""

import json
from copy import copy
from typing import Any

from streammetrics.accumulators.base import Accumulator
from streammetrics.accumulators.class_roc import MulticlassROCAccumulator
from streammetrics.accumulators.collection import Collection
from streammetrics.replay.counting.accounts import Accounts
from streammetrics.replay.counting.one_class import with_undefined_averages
from streammetrics.replay.counting.plan import IMPLIED_UNITS, has_units
from streammetrics.results import CollectionResult, GroupedResult, Result

_ORDER = ("confusion", "top_k", "roc", "calibration")


class Slices:
    """For a replay's accumulator, or any other that was saved.

    Attributes:
        result: The accumulator's. With several slicings, it is a collection of them.
        slicings: The grouped result of each, in the order of the flags. A lone one is under "".
        has_units: Whether each innermost member is a JackknifeResult. Units that were only
            implied, by --id or a comparison, are hidden unless it is `for_comparing`.
    """

    def __init__(
        self, accumulator: Accumulator[Any], accounts: Accounts, *, for_comparing: bool = False
    ) -> None:
        # Not compute(), whose warning would repeat a note in Python's terms.
        self.result: Result = accumulator.result(accumulator.state(), 0.0)
        self.has_units = has_units(accumulator)
        if self.has_units:
            from streammetrics.results.uncertainty.views import view

            self.has_units = for_comparing or IMPLIED_UNITS not in accounts.meaning
            inside = getattr(self.result, "inside", self.result)
            self.result = inside if self.has_units else view(inside, _without_units)
        self.slicings: dict[str, GroupedResult[Any]] = {}
        if "slicings" in accounts.meaning and isinstance(self.result, CollectionResult):
            names = json.loads(str(accounts.meaning["slicings"]))
            self.slicings = {name: with_undefined_averages(self.result[name]) for name in names}
            self.result = CollectionResult(self.result.n, dict(self.slicings))
        elif isinstance(self.result, GroupedResult):
            self.result = self.slicings[""] = with_undefined_averages(self.result)
        lone = innermost_template(accumulator)
        self._lone_name = "roc" if type(lone) is MulticlassROCAccumulator else lone.kind

    @property
    def first(self) -> Result:
        """The first slicing, or else the whole result. It holds all the rows, as each does."""
        return next(iter(self.slicings.values()), self.result)

    def overall(self) -> dict[str, Any]:
        """The metrics of all the rows, by name."""
        return self.members(self.first)

    def members(self, result: Any) -> dict[str, Any]:
        """The metrics of a slicing or a group, by name and in reading order."""
        result = without_groups(result)
        if not isinstance(result, CollectionResult):
            return {self._lone_name: result}
        return {name: result[name] for name in sorted(result, key=rank)}


def innermost_template(accumulator: Accumulator[Any]) -> Accumulator[Any]:
    """What is counted for each group, step or unit: a collection, or a lone accumulator."""
    # A collection's settings are its members, of which one may be called "template".
    while "template" in accumulator.settings and not isinstance(accumulator, Collection):
        accumulator = accumulator.settings["template"]
    return accumulator


def without_groups(result: Any) -> Any:
    """The result of all the rows of a group or a slicing."""
    while isinstance(result, GroupedResult):
        result = result.overall
    return result


def _without_units(part: Any, _: object) -> Result:
    """Its rows are their own units, so it may give intervals by itself."""
    plain: Result = copy(part.overall)
    plain._set(_dependence=None)
    return plain


def rank(member: str = "") -> int:
    """Where a member comes in reading order."""
    return (*_ORDER, member).index(member)
