"""ROCAccumulator: AUC, average precision and curves for one score per row."""

from collections.abc import Iterable, Mapping
from typing import Any

from streammetrics.accumulators.base import Accumulator
from streammetrics.accumulators.support.binning import (
    checked_focus,
    checked_max_bins,
    default_bins,
    shared_focus,
)
from streammetrics.accumulators.support.call_forms import TakesScores
from streammetrics.counting.histogram.bins import Bins
from streammetrics.engine.screen import Screen
from streammetrics.inputs import settings
from streammetrics.inputs.arrays import Array, smallest
from streammetrics.inputs.batch import Batch
from streammetrics.inputs.labels.binary import BinaryTruth
from streammetrics.inputs.labels.columns import Label
from streammetrics.inputs.look_alikes import names_real_cause, refuse_one_hot
from streammetrics.inputs.rows import Rows
from streammetrics.inputs.scores.checks import row_scores
from streammetrics.parts import Histograms, Marks, Part, State
from streammetrics.results import ROCResult
from streammetrics.results.roc import roc_column
from streammetrics.state_format import require

_ONE_SCORE = "; pass the positive class's score alone, or use MulticlassROCAccumulator"
_ANY_SCORES = Screen(truth=2, scores=True)


class ROCAccumulator(TakesScores, Accumulator[ROCResult]):
    """AUC, average precision, curves and thresholds for two classes, in bounded memory.

    Pass `update` one score for each row: any real number that is higher for the positive class.
    `compute` gives a `ROCResult`. It is exact while the distinct scores fit in `max_bins`. After
    that, nearby scores share a bin, and it has bounds that hold the exact values.

    Args:
        pos_label: The positive label; all others are negative. By default truth is 0/1 or -1/+1.
        max_bins: How many bins to keep, besides a few at each end. By default 65,536, which more
            than 16 groups share.
        ignore: One or more true labels whose rows are dropped.
        focus: Scores near which bins stay fine, as they do at both ends; see `result.crowded`.

    Raises:
        ValueError: A setting is invalid, such as a `pos_label` that is also ignored.

    Examples:
        >>> import streammetrics as sm
        >>> roc = sm.ROCAccumulator()
        >>> roc = roc.update([0, 1], [0.1, 0.35]).update([0, 1], [0.4, 0.8])
        >>> roc.compute().auc
        0.75
    """

    kind = "roc"
    works_on_device = True
    negotiable = {"focus": shared_focus, "max_bins": default_bins}  # noqa: RUF012

    def __init__(
        self,
        pos_label: Label | None = None,
        *,
        max_bins: int | None = None,
        ignore: Label | Iterable[Label] | None = None,
        focus: float | Iterable[float] = (),
    ) -> None:
        self._pos_label = None if pos_label is None else settings.one_label("pos_label", pos_label)
        self._max_bins = checked_max_bins(max_bins)
        self._ignore = settings.ignored_labels(ignore)
        self._focus = checked_focus(focus)
        self.memory()  # which refuses a pos_label that is also ignored
        super().__init__(
            pos_label=self._pos_label,
            max_bins=self._max_bins,
            ignore=self._ignore,
            focus=self._focus,
        )

    def start(self) -> Mapping[str, Part]:
        return {"scores": Histograms(self._max_bins, self._focus), "negative": Marks()}

    @names_real_cause()
    def check(self, batch: Batch) -> Rows | None:
        truth, selection = batch.labels("y_true"), batch.select("y_true", self._ignore)
        scores = row_scores(batch.scores(), "y_score", selection, _ONE_SCORE)
        if not selection.count:
            return None
        refuse_one_hot(batch, batch["y_score"])
        return selection.keep(
            truth=batch.memory.encode(selection.take(truth), selection), scores=scores
        )

    def count(self, rows: Rows, state: Mapping[str, Any]) -> None:
        truth = rows["truth"]
        if smallest(truth) < 0:
            state["negative"].add(rows, -1, where=truth < 0)
            truth = truth.clip(0)
        state["scores"].add(rows, rows["scores"], truth)

    def result(self, state: State, zero_division: float) -> ROCResult:
        return ROCResult(state["scores"].to_bins(state.fractional) if state.n else Bins.empty())

    def column(self, state: State, metric: str, zero_division: float) -> Array | None:
        return roc_column(state["scores"].to_bins(state.fractional), metric)

    def memory(self) -> BinaryTruth:
        return BinaryTruth(self._pos_label, self._ignore)

    def admit(self, state: State, memory: BinaryTruth) -> None:
        require(state["scores"].width == 1, "it has more than one score for each row")
        has_negatives = any(limb[::2].any() for limb in state["scores"].bins.tally.limbs.values())
        memory.admit_state(state["negative"], has_negatives)

    def screen(self, memory: BinaryTruth) -> Screen | None:
        return _ANY_SCORES if memory.takes_zero_and_one else None
