"""From the options and the columns, the accumulator that counts the rows."""

import json
from typing import Any

from streammetrics import state_format
from streammetrics.accumulators.base import Accumulator
from streammetrics.accumulators.calibration import CalibrationAccumulator
from streammetrics.accumulators.class_roc import MulticlassROCAccumulator, MultilabelROCAccumulator
from streammetrics.accumulators.collection import Collection
from streammetrics.accumulators.confusion import ConfusionAccumulator
from streammetrics.accumulators.grouped import Grouped
from streammetrics.accumulators.multilabel_confusion import MultilabelConfusionAccumulator
from streammetrics.accumulators.roc import ROCAccumulator
from streammetrics.accumulators.support.nesting import wrapped_in
from streammetrics.accumulators.top_k import TopKAccumulator
from streammetrics.accumulators.window import Window
from streammetrics.inputs.labels.columns import Label
from streammetrics.replay.options import Options
from streammetrics.replay.reading.columns import Columns
from streammetrics.storage import from_bytes

NO_ANSWER = "(no answer)"
# In a state's meaning: each id or row is a unit, only so that the state can be compared.
IMPLIED_UNITS = "implied_units"
_DEFAULT_THRESHOLDS = {"probability": 0.5, "logit": 0.0, "raw": None}
_DEFAULT_RANKS = (1, 2, 3, 5)
_TOP_K = "top_k"


class CountingPlan:
    """What to count. Options that do not suit the columns are a ValueError.

    Attributes:
        classes: The class of each score column, or the names of a multilabel log's labels.
        pos_label: The positive label, unless the truth is 0/1 or -1/+1.
        threshold: The score from which a row is predicted positive, if no column says so.
        ignored: The true labels that are left out. No average takes these in as classes.
    """

    def __init__(self, options: Options, columns: Columns, truth: Columns | None = None) -> None:
        self.options = options
        self._names = (truth.names() if truth else {}) | columns.names()
        self.classes = columns.classes
        self.multilabel = (truth or columns).multilabel
        self.has_pred, self.has_score = "pred" in columns.places, "score" in columns.places
        self.one_score = self.has_score and not self.classes
        self.class_scores = bool(self.classes) and not self.multilabel
        self.pos_label, self.threshold = options.pos_label, options.threshold
        self.ignored = (*options.ignored, *[NO_ANSWER] * options.no_answer_is_wrong)
        self._require_fit()
        if self.one_score and self.pos_label is None and options.labels:
            if len(options.labels) != 2:
                raise ValueError("with one score, pass --pos-label or --labels NEGATIVE,POSITIVE")
            self.pos_label = 1 if set(options.labels) in ({0, 1}, {-1, 1}) else options.labels[1]
        if not (self.class_scores or self.has_pred) and self.threshold is None:
            self.threshold = _DEFAULT_THRESHOLDS[options.scale]

    def _require_fit(self) -> None:
        options = self.options
        needs = [
            (
                options.threshold is not None and (self.class_scores or not self.has_score),
                "--threshold needs --score with one column",
            ),
            (options.focus and not self.has_score, "--focus needs --score"),
            (
                options.pos_label is not None and self.classes,
                "--pos-label needs --score with one column; these are classes",
            ),
            (options.top_k and not self.class_scores, "--top-k needs a --score for each class"),
            (
                options.score_is_confidence and not (self.one_score and self.has_pred),
                "--score-is-confidence needs --pred, and --score with one column",
            ),
            (
                options.no_answer_is_wrong and (self.multilabel or not self.has_pred),
                "--no-answer-is-wrong needs --pred with one column",
            ),
        ]
        for is_unmet, need in needs:
            if is_unmet:
                raise ValueError(need)

    @property
    def positive(self) -> Label:
        return 1 if self.pos_label is None else self.pos_label

    @property
    def negative(self) -> Label | None:
        """With one score and a threshold, the one label that stands for every negative row."""
        if self.threshold is None or self.multilabel:
            return None
        if self.pos_label is None:
            return 0
        others = [label for label in self.options.labels or () if label != self.pos_label]
        return others[0] if len(others) == 1 else f"not {self.pos_label}"

    @property
    def labels(self) -> list[Label] | None:
        """What a column of predictions may hold, if that is declared."""
        labels = self.options.labels
        return [*labels, *[NO_ANSWER] * self.options.no_answer_is_wrong] if labels else None

    def accumulator(self) -> Accumulator[Any]:
        """An empty one: the metrics, in periods, in the groups of each slicing, in a window."""
        options = self.options
        members = self.metrics()
        if options.has_units:
            from streammetrics.accumulators.jackknife import Jackknife  # slow to import

            members = {name: Jackknife(member) for name, member in members.items()}
        accumulator: Accumulator[Any] = Collection(**members)
        if options.time:
            accumulator = Grouped(accumulator, key="time")
        slicings = {
            name: Grouped(accumulator, key=self._key(columns))
            for name, columns in self._slicings().items()
        }
        if slicings:
            accumulator = Collection(**slicings) if len(slicings) > 1 else slicings.popitem()[1]
        return Window(accumulator, options.periods_kept) if options.periods_kept else accumulator

    def _slicings(self) -> dict[str, tuple[str, ...]]:
        return {",".join(columns): columns for columns in self.options.slicings}

    def _key(self, columns: tuple[str, ...]) -> list[str] | None:
        is_lone = len(self.options.by_columns) == 1 and not self.options.time
        return None if is_lone else [self.key_name(column) for column in columns]

    def key_name(self, column: str) -> str:
        """What a batch calls the keys of a --by column.

        A lone column goes unnamed, so that shards merge however they spell it.
        """
        if len(self.options.by_columns) == 1:
            return "by"
        return f"{column} column" if column in ("by", "time") else column

    def metrics(self) -> dict[str, Accumulator[Any]]:
        """The members that every group and period has."""
        options, classes, ignore = self.options, self.classes, self.ignored
        binning: dict[str, Any] = {"focus": options.focus, "max_bins": options.max_bins}
        members: dict[str, Accumulator[Any]] = {}
        if self.multilabel:
            if self.has_pred or self.threshold is not None:
                members["confusion"] = MultilabelConfusionAccumulator(
                    classes, threshold=self.threshold, ignore=ignore
                )
            if self.has_score:
                members["roc"] = MultilabelROCAccumulator(classes, ignore=ignore, **binning)
            return members
        if self.has_pred or classes:
            labels = self.labels if self.has_pred else classes
            members["confusion"] = ConfusionAccumulator(labels, ignore=ignore)
        elif self.negative is not None:
            members["confusion"] = ConfusionAccumulator(
                [self.negative, self.positive], ignore=ignore, threshold=self.threshold
            )
        if classes:
            members["roc"] = MulticlassROCAccumulator(
                classes, scale=options.scale, ignore=ignore, **binning
            )
            if options.top_k or len(classes) > 2:
                ranks: Any = options.top_k or [k for k in _DEFAULT_RANKS if k < len(classes)]
                members[_TOP_K] = TopKAccumulator(ranks, classes, ignore=ignore)
        elif self.one_score:
            members["roc"] = ROCAccumulator(self.pos_label, ignore=ignore, **binning)
        if self.has_score and options.scale != "raw":
            members["calibration"] = CalibrationAccumulator(
                scale=options.scale, labels=classes, pos_label=self.pos_label, ignore=ignore
            )
        return members

    def is_like(self, other: "CountingPlan") -> bool:
        """Whether another plan of the same options counts the same things."""
        mine, theirs = ((x.classes, x.multilabel, x.has_pred, x.has_score) for x in (self, other))
        return mine == theirs

    def fits(self, accumulator: Accumulator[Any]) -> bool:
        """Whether an accumulator counts what this plan does, perhaps less the default top-k."""
        planned, given = self.accumulator(), accumulator.empty()
        return planned == given or (not self.options.top_k and _without_top_k(planned) == given)

    def columns(self) -> dict[str, str]:
        """The names of the columns, by role."""
        names, slicings = dict(self._names), self.options.slicings
        if not self.options.unit:
            names.pop("unit", None)
        if len(self.options.by_columns) > 1:
            names["by"] = "; ".join(", ".join(columns) for columns in slicings)
        return names

    def meaning(self) -> dict[str, str | int | float]:
        """What the report says of how rows were read, beyond the columns."""
        options, slicings = self.options, list(self._slicings())
        edges = {
            name: ", ".join(f"{x:.15g}" for x in xs) for name, xs in options.band_edges.items()
        }
        truth = [each if isinstance(each, str) else "a table" for each in options.truth_files]
        facts = {
            "scale": options.scale if self.has_score else None,
            "pos_label": self.positive if self.one_score else self.pos_label,
            "threshold": self.threshold,
            "multilabel": 1 if self.multilabel else None,
            "confidence": 1 if options.score_is_confidence else None,
            "truth": ", ".join(truth) or None,
            "where": options.where,
            "slicings": json.dumps(slicings) if len(slicings) > 1 else None,
            "bands": "; ".join(f"{name} at {edges[name]}" for name in sorted(edges)) or None,
            "every": options.period,
            "months": options.months,
            "tz": options.tz,
            IMPLIED_UNITS: 1 if options.has_units and not options.unit else None,
            "last": options.period
            and options.periods_kept
            and options.period * options.periods_kept,
        }
        return {name: value for name, value in facts.items() if value is not None}


def merged(total: Accumulator[Any], part: Accumulator[Any]) -> Accumulator[Any]:
    """`total` with `part` added. Top-k is dropped if only one has it, as 0.1.0 counted none."""
    if has_units(total) != has_units(part):
        raise ValueError(
            "only one has the buckets of --unit, or of --id with --save; "
            "replay all the shards with the same flags"
        )
    if _has_top_k(total) != _has_top_k(part):
        total, part = _without_top_k(total), _without_top_k(part)
    return total.merge(part)


def has_units(accumulator: Accumulator[Any]) -> bool:
    return "unit" in accumulator.keys_needed


def _has_top_k(accumulator: Accumulator[Any]) -> bool:
    has_own = {"confusion", "roc", _TOP_K} <= accumulator.settings.keys()
    return has_own or any(map(_has_top_k, wrapped_in(accumulator)))


def _without_top_k(accumulator: Accumulator[Any]) -> Accumulator[Any]:
    if not _has_top_k(accumulator):
        return accumulator
    document = state_format.decode(accumulator.to_bytes())
    _drop_top_k(document)
    return from_bytes(state_format.encode(document))


def _drop_top_k(node: dict[str, Any]) -> None:
    """A saved document lists a collection's members as pairs, in its settings and its parts."""
    for name, value in node.items():
        if name in ("settings", "parts"):
            value[:] = [pair for pair in value if pair[0] != _TOP_K]
        for inner in (pair[1] for pair in value) if name in ("settings", "parts") else (value,):
            if isinstance(inner, dict):
                _drop_top_k(inner)
