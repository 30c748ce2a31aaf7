"""The operating point of --at, and another --threshold for a saved state.

Both read the histograms of scores. A threshold is chosen once, over all the rows, and then
applied to each group, as it would be in service.
"""

import math
from contextlib import suppress
from typing import Any, NamedTuple

from streammetrics.accumulators.base import Accumulator
from streammetrics.accumulators.class_roc import MultilabelROCAccumulator
from streammetrics.accumulators.confusion import ConfusionAccumulator
from streammetrics.accumulators.roc import ROCAccumulator
from streammetrics.accumulators.support.nesting import leaves
from streammetrics.describing.measures import plain
from streammetrics.describing.names import name_of
from streammetrics.inputs import settings
from streammetrics.inputs.labels.columns import Label
from streammetrics.replay.counting.slices import Slices
from streammetrics.replay.reporting.reshaping import Members, with_members
from streammetrics.results import ClassROCResult, ROCResult
from streammetrics.results.records import UndefinedError
from streammetrics.results.roc.applied import AppliedPoint, AppliedPoints, confusion_at
from streammetrics.results.roc.operating.points import OperatingPoint

MEMBER = "at"
_LIMITS = {
    "threshold": "scores of {!r} or more",
    "top": "the top {share} of the rows",
    "max_fpr": "a false positive rate of at most {share}",
    "min_recall": "a recall of at least {share}",
    "min_precision": "a precision of at least {share}",
}
_COSTS = ("fp_cost", "fn_cost")
_EXAMPLES = (
    "max_fpr=0.01, min_recall=0.9, min_precision=0.5, top=0.01, threshold=0.3, best=f1 or "
    "fp_cost=1,fn_cost=20"
)


class Rule:
    """How to choose a threshold, from text such as "max_fpr=0.01"; ValueError if it is no rule."""

    def __init__(self, text: str) -> None:
        pairs = [part.replace(" ", "").partition("=")[::2] for part in text.split(",")]
        self.text = ",".join(map("=".join, pairs))
        self._terms: dict[str, Any] = {name.replace("-", "_"): value for name, value in pairs}
        names = set(self._terms)
        is_known = names <= set(_LIMITS) or names in ({"best"}, set(_COSTS))
        try:
            if not is_known or len(names) < len(pairs):
                raise ValueError(f"expected one of {_EXAMPLES}")
            self._terms |= {x: float(value) for x, value in self._terms.items() if x != "best"}
            with suppress(UndefinedError):  # the library's own checks, before any log is read
                self.choose(ROCAccumulator().update([0, 1], [0.0, 1.0]).compute())
        except ValueError as error:
            raise ValueError(f"--at {text}: {error}") from None

    @property
    def is_given(self) -> bool:
        """Whether it is a threshold, and so needs no choosing."""
        return "threshold" in self._terms

    def __str__(self) -> str:
        if "best" in self._terms:
            return f"the best {name_of(self._terms['best'])}"
        if _COSTS[0] in self._terms:
            costs = (self._terms[name] for name in _COSTS)
            return "the least cost, at {:g} for a false alarm and {:g} for a miss".format(*costs)
        terms = self._terms.items()
        return " and ".join(_LIMITS[name].format(x, share=f"{100 * x:.10g}%") for name, x in terms)

    def choose(self, roc: ROCResult) -> OperatingPoint:
        if "best" in self._terms:
            return roc.best_threshold(self._terms["best"])
        return (
            roc.best_threshold(**self._terms) if _COSTS[0] in self._terms else roc.at(**self._terms)
        )

    def threshold(self, roc: ROCResult) -> tuple[float, str]:
        """The threshold, or NaN; and any doubt about it."""
        if self.is_given:
            return self._terms["threshold"], ""
        try:
            point = self.choose(roc)
        except UndefinedError as error:
            return math.nan, str(error).partition(". A crowded")[0]
        return point.threshold, "crowded scores may hide a better threshold" * bool(point.crowded)


class Chosen(NamedTuple):
    """Slices with the member "at", and what a reader should know of its thresholds."""

    slices: Slices
    note: str
    doubt: str


def with_point(slices: Slices, rule: Rule) -> Chosen:
    name, roc = _scores(slices, "--at")
    if MEMBER in slices.overall() and not isinstance(slices.overall()[MEMBER], AppliedPoints):
        raise ValueError(
            f"--at cannot add its member {MEMBER!r}, as the state has one of that name"
        )
    if isinstance(roc, ROCResult):
        threshold, doubt = rule.threshold(roc)

        def add(members: Members) -> Members:
            return members | {MEMBER: AppliedPoint.of(members[name], threshold)}

        note = f"scores of {threshold!r} or more" + f", for {rule}" * (not rule.is_given)
        note = f"none, for {rule}" if math.isnan(threshold) else note
        return Chosen(with_members(slices, add, [MEMBER]), note, doubt)
    chosen = {label: rule.threshold(roc[label]) for label in roc}
    doubts = [f"for {label!r}, {doubt}" for label, (_, doubt) in chosen.items() if doubt]
    more = f" (and {len(doubts) - 1:,} more)" * (len(doubts) > 1)
    thresholds = {label: threshold for label, (threshold, _) in chosen.items()}
    applied = _with_points(slices, name, thresholds)
    return Chosen(applied, f"a threshold for each class, for {rule}", "".join(doubts[:1]) + more)


def _with_points(
    slices: Slices, name: str, thresholds: dict[Label, float], dropped: str | None = None
) -> Slices:
    def add(members: Members) -> Members:
        roc = plain(members[name])
        points = {x: AppliedPoint.of(roc[x], thresholds[x]) for x in thresholds if x in roc}
        kept = {key: member for key, member in members.items() if key != dropped}
        return kept | {MEMBER: AppliedPoints(roc.n, points=points)}

    return with_members(slices, add, [MEMBER, dropped or MEMBER])


def with_threshold(slices: Slices, accumulator: Accumulator[Any], threshold: float) -> Slices:
    """With the confusion of that threshold. Several labels have the member "at" in its place."""
    threshold = settings.threshold(threshold)
    name, roc = _scores(slices, "--threshold")
    inside = leaves(accumulator)
    if isinstance(roc, ClassROCResult):
        if not any(type(each) is MultilabelROCAccumulator for each in inside):
            raise ValueError(
                "--threshold needs one score for each row, and this state has one for each class, "
                "of which the highest wins; --at threshold=T applies a threshold to each class"
            )
        return _with_points(slices, name, dict.fromkeys(roc, threshold), dropped="confusion")
    labels, has_both = _binary_labels(inside), not math.isnan(roc.auc)

    def replace(members: Members) -> Members:
        own = confusion_at(plain(members[name]), threshold, labels, of_both_classes=has_both)
        if members[name]._has_intervals():
            own._set(in_units=AppliedPoint.of(members[name], threshold))
        return members | {"confusion": own}

    return with_members(slices, replace, ["confusion"])


def _scores(slices: Slices, flag: str) -> tuple[str, Any]:
    members = {name: plain(member) for name, member in slices.overall().items()}
    found = [x for x in members if isinstance(members[x], ROCResult | ClassROCResult)]
    if not found:
        raise ValueError(f"{flag} needs scores, and these rows were counted without; see --score")
    if len(found) > 1:
        raise ValueError(f"{flag} needs one set of scores, and this state has {', '.join(found)}")
    return found[0], members[found[0]]


def _binary_labels(inside: list[Accumulator[Any]]) -> tuple[Label, Label]:
    """The negative and the positive, as a replay with a threshold names them."""
    for each in inside:
        if type(each) is ConfusionAccumulator and each.settings["threshold"] is not None:
            negative, positive = each.settings["labels"]
            return negative, positive
    positive = next(each.settings["pos_label"] for each in inside if type(each) is ROCAccumulator)
    return (0, 1) if positive is None else (f"not {positive}", positive)
