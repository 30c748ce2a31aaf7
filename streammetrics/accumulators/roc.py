"""ROCAccumulator: AUC, average precision and curves for one score per row."""

from collections.abc import Iterable
from dataclasses import dataclass
from typing import Any

from streammetrics.accumulators.base import Accumulator
from streammetrics.accumulators.counts import Counts
from streammetrics.accumulators.score_counts import DEFAULT_BINS, checked_focus, checked_max_bins
from streammetrics.counting.bins import Bins
from streammetrics.counting.histogram import Histogram
from streammetrics.inputs import settings
from streammetrics.inputs.arrays import Array, smallest
from streammetrics.inputs.batch import Batch
from streammetrics.inputs.binary import BinaryTruth
from streammetrics.inputs.errors import Undo
from streammetrics.inputs.labels import Label, to_label_column
from streammetrics.inputs.rows import Rows, select
from streammetrics.inputs.scores import are_scores, row_scores
from streammetrics.results.roc import ROCResult
from streammetrics.state_format import require

_ONE_SCORE = "; pass the positive class's score alone, or use MulticlassROCAccumulator"


@dataclass(slots=True)
class ROCState:
    bins: Bins
    lowest: int  # how negative rows were spelled, 0 or -1; 1 if there are none

    @property
    def n(self) -> int:
        return self.bins.n

    def fields(self) -> dict[str, Any]:
        return {"bins": self.bins, "lowest": self.lowest}


class ROCAccumulator(Accumulator[ROCResult]):
    """Ranking metrics for any real scores, in bounded memory.

    They are exact while the distinct scores fit in `max_bins`. After that, nearby scores share a
    bin, and the result has bounds that hold the exact AUC and average precision.

    Args:
        pos_label: The positive label; all others are negative. By default truth is 0/1 or -1/+1.
        max_bins: The most bins to keep.
        ignore: One or more true labels whose rows are dropped.
    """

    kind = "roc"
    _takes_plain = True

    def __init__(
        self,
        pos_label: Label | None = None,
        *,
        max_bins: int = DEFAULT_BINS,
        ignore: Label | Iterable[Label] | None = None,
        focus: float | Iterable[float] = (),
    ) -> None:
        self._pos_label = None if pos_label is None else settings.one_label("pos_label", pos_label)
        self._max_bins = checked_max_bins(max_bins)
        self._ignore = settings.ignored_labels(ignore)
        self._focus = checked_focus(focus)
        super().__init__(
            pos_label=self._pos_label,
            max_bins=self._max_bins,
            ignore=self._ignore,
            focus=self._focus,
        )

    def _reset_checks(self) -> None:
        self._truth = BinaryTruth(self._pos_label, self._ignore)

    def _new_counts(self) -> "_ROCCounts":
        return _ROCCounts(self._max_bins, self._focus)

    def _plain_pair(self, truth: Array, values: Array) -> tuple[Array, Array] | None:
        signs = self._truth.as_plain(truth)
        return (signs, values) if signs is not None and are_scores(values) else None

    def _prepare(self, batch: Batch) -> Rows | None:
        truth = to_label_column(batch.y_true, "y_true")
        rows = select(batch, truth, self._ignore)
        scores = row_scores(batch.scores(), "y_score", rows, _ONE_SCORE)
        if not rows.count:
            return None
        return Rows(self._truth.encode(rows.take(truth), rows), scores, rows.weights, rows.keys)

    def _admit(self, state: ROCState, undo: Undo) -> None:
        self._truth.admit(state.lowest, undo)

    def _read_state(self, fields: dict[str, Any]) -> ROCState:
        bins = Bins.from_fields(fields["bins"], 1, self._focus)
        lowest = self._truth.read_lowest(fields["lowest"])
        require((lowest != 1) == bins.tally.occupied()[::2].any(), "negatives do not match")
        return ROCState(bins, lowest)

    def _result(self, state: ROCState, zero_division: float) -> ROCResult:
        return ROCResult(state.bins)


class _ROCCounts(Counts[ROCState]):
    __slots__ = ("_histogram", "_lowest")

    def __init__(self, max_bins: int, focus: tuple[float, ...]) -> None:
        super().__init__()
        self._histogram = Histogram(max_bins, focus)
        self._lowest = 1

    def _count(self, rows: Rows) -> None:
        if self._lowest == 1:
            self._lowest = int(smallest(rows.truth))
        self._histogram.add(rows.values, rows.truth > 0, rows.weights, copy=True)

    def _merge(self, state: ROCState) -> None:
        self._histogram.absorb(state.bins)
        self._lowest = min(self._lowest, state.lowest)

    def _freeze(self) -> ROCState:
        return ROCState(self._histogram.bins(), self._lowest)
