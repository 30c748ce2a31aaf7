"""From the options and the columns, what to count and what each cell may hold."""

from typing import Any

from streammetrics.accumulators.base import Accumulator
from streammetrics.accumulators.calibration import CalibrationAccumulator
from streammetrics.accumulators.class_roc import MulticlassROCAccumulator
from streammetrics.accumulators.collection import Collection
from streammetrics.accumulators.confusion import ConfusionAccumulator
from streammetrics.accumulators.grouped import Grouped
from streammetrics.accumulators.roc import ROCAccumulator
from streammetrics.accumulators.window import Window
from streammetrics.inputs.labels.columns import Label
from streammetrics.replay.options import Options, duration
from streammetrics.replay.reading.columns import Columns

_DEFAULT_THRESHOLDS = {"probability": 0.5, "logit": 0.0, "raw": None}


class Plan:
    def __init__(self, options: Options, columns: Columns) -> None:
        self.options = options
        self.columns = columns
        self.classes = columns.classes
        self.one_score = "score" in columns.places and not self.classes
        self.has_pred = "pred" in columns.places
        self.pos_label = options.pos_label
        self.threshold = options.threshold
        if self.threshold is not None and not self.one_score:
            raise ValueError("--threshold needs --score with one column")
        if options.focus and "score" not in columns.places and not self.classes:
            raise ValueError("--focus needs --score")
        if self.pos_label is not None and self.classes:
            raise ValueError("--pos-label needs --score with one column; these are classes")
        if self.one_score and self.pos_label is None and options.labels:
            if len(options.labels) != 2:
                raise ValueError("with one score, pass --pos-label or --labels NEGATIVE,POSITIVE")
            self.pos_label = 1 if set(options.labels) in ({0, 1}, {-1, 1}) else options.labels[1]
        if self.one_score and not self.has_pred and self.threshold is None:
            self.threshold = _DEFAULT_THRESHOLDS[options.scale]

    @property
    def negative(self) -> Label | None:
        """With a threshold, the one label that stands for every negative row."""
        if self.threshold is None:
            return None
        if self.pos_label is None:
            return 0
        others = [label for label in self.options.labels or () if label != self.pos_label]
        return others[0] if len(others) == 1 else f"not {self.pos_label}"

    def accumulator(self) -> Accumulator[Any]:
        options = self.options
        accumulator: Accumulator[Any] = Collection(**self._members())
        if options.period:
            accumulator = Grouped(accumulator, key="time")
        if options.by:
            accumulator = Grouped(accumulator, key="by" if options.period else None)
        if options.periods_kept:
            accumulator = Window(accumulator, options.periods_kept)
        return accumulator

    def _members(self) -> dict[str, Accumulator[Any]]:
        options, ignore = self.options, self.options.ignored
        bins: dict[str, Any] = {"focus": options.focus}
        if options.max_bins is not None:
            bins["max_bins"] = options.max_bins
        members: dict[str, Accumulator[Any]] = {}
        if self.has_pred or self.classes:
            labels = options.labels if self.has_pred else self.classes
            members["confusion"] = ConfusionAccumulator(labels, ignore=ignore)
        elif self.negative is not None:
            pair = [self.negative, 1 if self.pos_label is None else self.pos_label]
            members["confusion"] = ConfusionAccumulator(
                pair, ignore=ignore, threshold=self.threshold
            )
        if self.classes:
            members["roc"] = MulticlassROCAccumulator(
                self.classes, scale=options.scale, ignore=ignore, **bins
            )
        elif self.one_score:
            members["roc"] = ROCAccumulator(self.pos_label, ignore=ignore, **bins)
        if "roc" in members and options.scale != "raw":
            members["calibration"] = CalibrationAccumulator(
                scale=options.scale, labels=self.classes, pos_label=self.pos_label, ignore=ignore
            )
        return members

    def meaning(self) -> dict[str, str | int | float]:
        """What the report says of how rows were read, beyond the columns."""
        options = self.options
        positive = 1 if self.pos_label is None else self.pos_label
        facts = {
            "scale": options.scale if self.one_score or self.classes else None,
            "pos_label": positive if self.one_score else None,
            "threshold": self.threshold,
            "every": options.period,
            "last": options.last and duration(options.last, "--last").seconds,
        }
        return {name: value for name, value in facts.items() if value is not None}
