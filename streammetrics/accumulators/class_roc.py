"""One ROC curve per class: MulticlassROCAccumulator and MultilabelROCAccumulator."""

from collections.abc import Iterable, Mapping
from typing import Any

from streammetrics.accumulators.base import Accumulator
from streammetrics.accumulators.support.binning import checked_focus, checked_max_bins, shared_focus
from streammetrics.accumulators.support.call_forms import TakesScores
from streammetrics.counting.histogram.bins import Bins
from streammetrics.engine.screen import Screen
from streammetrics.inputs import settings
from streammetrics.inputs.arrays import Array
from streammetrics.inputs.arrays.ops import ops
from streammetrics.inputs.batch import Batch
from streammetrics.inputs.labels.classes import Classes, class_labels
from streammetrics.inputs.labels.columns import Label
from streammetrics.inputs.look_alikes import names_real_cause
from streammetrics.inputs.rows import Rows
from streammetrics.inputs.scores.checks import SCALES
from streammetrics.inputs.scores.class_scores import ClassScores
from streammetrics.inputs.scores.logits import log_odds_by_class
from streammetrics.inputs.scores.multilabel import LabelTable
from streammetrics.parts import Histograms, Marks, Part, State
from streammetrics.parts.class_histograms import ClassHistograms
from streammetrics.results import ClassROCResult
from streammetrics.results.roc import class_roc_column
from streammetrics.state_format import require

# Past this many classes, the histograms of all their pairs could take gigabytes.
MOST_PAIRED_CLASSES = 256


class _ClassROC(TakesScores, Accumulator[ClassROCResult]):
    """What the accumulators with a ROC curve for each class or label share."""

    negotiable = {"focus": shared_focus}  # noqa: RUF012
    _unaveraged: tuple[Label, ...] = ()

    def __init__(self, labels: Any, max_bins: int | None, focus: Any, **others: Any) -> None:
        self._labels = labels
        self._max_bins = checked_max_bins(max_bins)
        self._focus = checked_focus(focus)
        super().__init__(labels=labels, max_bins=self._max_bins, focus=self._focus, **others)

    def start(self) -> Mapping[str, Part]:
        return {
            "scores": Histograms(self._max_bins, self._focus, several_scores=True),
            "columns": Marks(),
        }

    def result(self, state: State, zero_division: float) -> ClassROCResult:
        labels = class_labels(self._labels, state["columns"])
        bins = state["scores"].to_bins(state.fractional) if state.n else Bins.empty(0)
        return ClassROCResult(state.n, labels, bins, self._unaveraged, _by_class(state))

    def column(self, state: State, metric: str, zero_division: float) -> Array | None:
        labels = class_labels(self._labels, state["columns"])
        bins = state["scores"].to_bins(state.fractional)
        return class_roc_column(
            bins, len(state.rows), labels, self._unaveraged, metric, _by_class(state)
        )

    def memory(self) -> Classes:
        return Classes(self._labels)

    def admit(self, state: State, memory: Classes) -> None:
        memory.admit_state(state["columns"], state.rows)
        require(state["scores"].width in state["columns"], "its classes do not match its bins")


class MulticlassROCAccumulator(_ClassROC):
    """AUC, average precision and curves for each class against the rest.

    Pass `update` a score for every class, so that the scores have one more axis than the truth.
    `compute` gives a `ClassROCResult`.

    Args:
        labels: The class of each score column. By default they are 0..K-1.
        scale: "probability" (checked to be in 0..1), "logit" (ranked by softmax) or "raw".
        max_bins: The most bins per class. By default 65,536, shared out past 16 classes.
        ignore: One or more true labels whose rows are dropped.
        class_axis: Where the scores have their class axis.
        focus: Scores near which bins stay fine, as they do at both ends; see `result.crowded`.
        ovo: Also rank each class against each other one, for `result.ovo_macro`, `ovo_weighted`
            and `pair`. That keeps a histogram for each pair, and takes up to 256 classes.

    Raises:
        ValueError: A setting is invalid.

    Examples:
        >>> import streammetrics as sm
        >>> scores = [[0.6, 0.3, 0.1], [0.5, 0.4, 0.1], [0.2, 0.2, 0.6]]
        >>> roc = sm.MulticlassROCAccumulator(["cat", "dog", "owl"])
        >>> result = roc.update(["cat", "dog", "owl"], scores).compute()
        >>> result.macro.auc, result["dog"].auc
        (1.0, 1.0)
    """

    kind = "multiclass_roc"
    works_on_device = True

    def __init__(
        self,
        labels: Iterable[Label] | None = None,
        *,
        scale: str = "probability",
        max_bins: int | None = None,
        ignore: Label | Iterable[Label] | None = None,
        class_axis: int = -1,
        focus: float | Iterable[float] = (),
        ovo: bool = False,
    ) -> None:
        declared = settings.declared_labels(labels)
        if ovo not in (True, False):
            raise ValueError(f"ovo must be True or False, got {settings.shown(ovo)}")
        self._ovo = bool(ovo)
        self._require_few_classes(len(declared or ()))
        self._scale = settings.choice("scale", scale, SCALES)
        self._ignore = self._unaveraged = settings.ignored_labels(ignore, declared)
        self._class_axis = settings.axis(class_axis)
        super().__init__(
            declared,
            max_bins,
            focus,
            scale=self._scale,
            ignore=self._ignore,
            class_axis=self._class_axis,
            ovo=self._ovo,
        )

    def _require_few_classes(self, count: int) -> None:
        if self._ovo and count > MOST_PAIRED_CLASSES:
            raise ValueError(
                f"ovo=True takes up to {MOST_PAIRED_CLASSES} classes, got {count:,}, "
                f"which make {count * (count - 1) // 2:,} pairs; the macro AUC needs no ovo="
            )

    def start(self) -> Mapping[str, Part]:
        parts = dict(super().start())
        if self._ovo:
            parts["by_class"] = ClassHistograms(self._max_bins, self._focus, several_scores=True)
        return parts

    @names_real_cause()
    def check(self, batch: Batch) -> Rows:
        given, selection = batch.scores(self._labels), batch.select("y_true", self._ignore)
        scores = ClassScores(batch, "y_score", given, selection, batch.memory, self._class_axis)
        self._require_few_classes(scores.count)
        table = scores.table(probability=self._scale == "probability")
        return selection.keep(truth=scores.truth(), scores=table, columns=scores.marks)

    def count(self, rows: Rows, state: Mapping[str, Any]) -> None:
        table, xp = rows["scores"], ops(rows["scores"])
        positive = xp.zeros(table.shape[::-1], xp.bool).T
        positive[xp.arange(rows.count), xp.astype(rows["truth"], xp.intp)] = True
        scores = log_odds_by_class(table).T if self._scale == "logit" else table
        state["scores"].add(rows, scores, positive)
        if self._ovo:
            state["by_class"].add(rows, scores, positive)
        state["columns"].add(rows, *rows["columns"])

    def admit(self, state: State, memory: Classes) -> None:
        super().admit(state, memory)
        if self._ovo:
            classes = state["scores"].width
            self._require_few_classes(classes)
            require(state["by_class"].width == classes**2, "its classes do not match its pairs")

    def screen(self, memory: Classes) -> Screen:
        truth, columns = memory.screen_limits(self._ignore, self._class_axis)
        return Screen(truth, columns=columns, probabilities=self._scale == "probability")


class MultilabelROCAccumulator(_ClassROC):
    """AUC, average precision and curves for each label, where a row may have several.

    Pass `update` truth of 0 and 1 and any real scores, both shaped (rows, labels). `compute` gives
    a `ClassROCResult`.

    Args:
        labels: The name of each column. By default they are 0..L-1.
        max_bins: The most bins per label. By default 65,536, shared out past 16 labels.
        ignore: One or more marks in the truth, such as -1, for entries to leave out.
        class_axis: Where truth and scores have their label axis, such as 1 for (N, labels, H, W).
        focus: Scores near which bins stay fine, as they do at both ends; see `result.crowded`.

    Raises:
        ValueError: A setting is invalid.

    Examples:
        >>> import streammetrics as sm
        >>> truth, scores = [[1, 0], [1, 1], [0, 1]], [[0.9, 0.5], [0.8, 0.7], [0.1, 0.4]]
        >>> result = sm.MultilabelROCAccumulator(["news", "sport"]).update(truth, scores).compute()
        >>> result["sport"].auc, result.macro.auc
        (0.5, 0.75)
    """

    kind = "multilabel_roc"
    works_on_device = True

    def __init__(
        self,
        labels: Iterable[Label] | None = None,
        *,
        max_bins: int | None = None,
        ignore: Label | Iterable[Label] | None = None,
        class_axis: int = -1,
        focus: float | Iterable[float] = (),
    ) -> None:
        declared = settings.declared_labels(labels)
        self._ignore = settings.ignored_labels(ignore)
        self._class_axis = settings.axis(class_axis)
        super().__init__(
            declared, max_bins, focus, ignore=self._ignore, class_axis=self._class_axis
        )

    @names_real_cause(multilabel=True)
    def check(self, batch: Batch) -> Rows | None:
        table = LabelTable(batch, batch.memory, self._ignore, self._class_axis)
        return table.with_values(table.scores(batch.scores(table.names), "y_score"))

    def count(self, rows: Rows, state: Mapping[str, Any]) -> None:
        state["scores"].add(rows, rows["values"], rows["truth"])
        state["columns"].add(rows, *rows["columns"])


def _by_class(state: State) -> Bins | None:
    part = state.parts.get("by_class")
    return part.to_bins(state.fractional) if isinstance(part, ClassHistograms) else None
