"""What kind of problem a result is about, and which of its metrics matter for that."""

from collections.abc import Sequence
from typing import Any

from streammetrics.describing.measures import Measure, members_of, plain
from streammetrics.describing.names import name_of
from streammetrics.inputs.labels.columns import Label
from streammetrics.results import (
    CalibrationResult,
    ClassROCResult,
    ConfusionResult,
    MultilabelConfusionResult,
    ROCResult,
    TopKResult,
)
from streammetrics.results.classification import MAIN_RATES
from streammetrics.results.metrics.names import logger_key
from streammetrics.results.rates import RATES
from streammetrics.results.records import Member, UndefinedError
from streammetrics.results.roc.applied import AppliedPoint, AppliedPoints
from streammetrics.results.spans import SpanResult

_POINTS = AppliedPoint, AppliedPoints
_MATRICES = ConfusionResult, MultilabelConfusionResult
_BINARY_ORDER = ROCResult, _POINTS, _MATRICES, object
_USUAL_ORDER = _MATRICES, TopKResult, (ROCResult, ClassROCResult), _POINTS, object
_MOST_COLUMNS = 6


class Task:
    """The members of a result over all its rows, in reading order.

    Attributes:
        members: By their paths. With units, each is a JackknifeResult.
        confusion, roc: The path of the first member of that kind, or None. `roc` has one curve.
        positive: The positive class of the confusion, if it has one.
    """

    def __init__(self, result: Any, positive: Label | None = None) -> None:
        self.members = members_of(result)
        self.confusion, self.roc = self.first(ConfusionResult), self.first(ROCResult)
        self.positive = self._positive(positive)
        self.is_binary = self.roc is not None or self.positive is not None
        order: Any = _BINARY_ORDER if self.is_binary else _USUAL_ORDER

        def rank(member: Member) -> int:
            return [isinstance(self[member], kinds) for kinds in order].index(True)

        self.members = {member: self.members[member] for member in sorted(self.members, key=rank)}

    def __getitem__(self, member: Member) -> Any:
        return plain(self.members[member])

    def first(self, kinds: Any) -> Member | None:
        return next((x for x in self.members if isinstance(self[x], kinds)), None)

    def _positive(self, given: Label | None) -> Label | None:
        if self.confusion is None:
            return None
        confusion = self[self.confusion]
        if given is not None:
            return given if given in confusion else None
        if set(confusion.labels) in ({0, 1}, {-1, 1}):
            return 1
        if self.roc is None or len(confusion.labels) != 2:
            return None
        alike = [x for x in confusion if confusion[x].support == self[self.roc].support]
        return alike[0] if len(alike) == 1 else None

    @property
    def positives(self) -> Measure | None:
        """The positive rows, or their weight."""
        if self.roc is not None:
            return Measure("Positives", self.roc, "support")
        if self.confusion is not None and self.positive is not None:
            return Measure("Positives", self.confusion, "support", self.positive)
        return None

    def weight(self, member: Member) -> float:
        """Of all the rows of a member that has one curve or one matrix."""
        result = self[member]
        tally = result._bins.tally if isinstance(result, ROCResult) else result._cells.tally
        total: float = tally.total().values().item()
        return total

    def is_weighted(self, member: Member) -> bool:
        return bool(self.weight(member) != self[member].n)

    def measure(self, member: Member, key: str, label: Label | None = None) -> Measure:
        """Members of one kind are told apart by their names."""
        name = name_of(key)
        if isinstance(self[member], _POINTS):
            name = f"{name} at point"
        kinds = [type(self[other]) for other in self.members]
        if kinds.count(type(self[member])) > 1:
            name = f"{'.'.join(member)}: {name}"
        return Measure(name, member, key, label)

    def headline(self, member: Member) -> list[Measure]:
        """The member's figures on the first screen."""
        result = self[member]
        keys: Sequence[str] = list(result.headline())
        if isinstance(result, ConfusionResult):
            if self.positive is not None and self.positive in result:
                rates = [self.measure(member, rate, self.positive) for rate in MAIN_RATES]
                return [*rates, self.measure(member, "accuracy")]
            keys = ["accuracy", *(f"macro_{rate}" for rate in MAIN_RATES)]
        elif isinstance(result, MultilabelConfusionResult):
            keys = [*(f"micro_{rate}" for rate in MAIN_RATES), "macro_f1", "subset_accuracy"]
        elif isinstance(result, TopKResult) and self.confusion is not None:
            keys = [key for key in keys if key != "top_1"][-2:]
        elif isinstance(result, CalibrationResult) and len(self.members) > 1:
            keys = ["log_loss", "ece"]
        return [self.measure(member, key) for key in keys]

    def columns(self, names: Sequence[str] = ()) -> list[Measure]:
        """Of a table of groups: the metrics with these names, or else the usual ones."""
        if names:
            return list(map(self.named, names))
        columns = [measure for member in self.members for measure in self._usual_columns(member)]
        return [*filter(None, [self.positives]), *columns[:_MOST_COLUMNS]]

    def _usual_columns(self, member: Member) -> list[Measure]:
        result, measures = self[member], self.headline(member)
        has_point = self.first(_POINTS) is not None
        if isinstance(result, TopKResult | CalibrationResult) and len(self.members) > 1:
            return [] if self.first((*_MATRICES, ROCResult, ClassROCResult)) else measures[:1]
        if isinstance(result, _MATRICES):
            wanted = ("precision", "recall", "accuracy") if self.roc is not None else ()
            if isinstance(result, MultilabelConfusionResult):
                return [] if has_point else [measures[2], *measures[:2]]
            return [] if has_point else [x for x in measures if not wanted or x.key in wanted]
        if isinstance(result, ClassROCResult) and len(self.members) > 1:
            return measures[:1]
        return measures[:3] if isinstance(result, SpanResult) else measures

    def lead(self, columns: Sequence[Measure], *, are_chosen: bool) -> Measure | None:
        """The column by which groups are ranked."""
        judged = [measure for measure in columns if measure.higher_is_better is not None]
        if self.is_binary and not are_chosen:  # precision or recall alone is easily won
            judged.sort(key=lambda measure: measure.key not in ("auc", "f1"))
        return next(iter(judged), None)

    def named(self, name: str) -> Measure:
        """A path or a key, with or without its member. A bare rate is the positive class's."""
        if name == "positives" and self.positives:
            return self.positives
        for member in self.members:
            for prefix in (".".join((*member, "")), logger_key("_".join((*member, "")))):
                if name.startswith(prefix) and (found := self._in(member, name[len(prefix) :])):
                    return found
        for member in self.members:
            if found := self._in(member, name):
                return found
        known = [x.key for member in self.members for x in self.headline(member)]
        known = ["positives"] * bool(self.positives) + list(dict.fromkeys(known))
        raise ValueError(
            f"there is no metric {name!r}; give a path of the JSON report, or a name such as "
            + ", ".join(known)
        )

    def _in(self, member: Member, key: str) -> Measure | None:
        result = self[member]
        if isinstance(result, ConfusionResult) and key in RATES and self.positive is not None:
            return self.measure(member, key, self.positive)
        for own in (key, f"macro_{key}", f"macro.{key}"):
            try:
                if result._reader(own) is not None:
                    return self.measure(member, own)
            except UndefinedError as error:
                raise ValueError(str(error)) from None
        return None
