"""CalibrationAccumulator: whether probabilities mean what they say."""

from collections.abc import Iterable
from typing import Any

from streammetrics.accumulators.base import Accumulator
from streammetrics.accumulators.sums import SumCounts, Sums
from streammetrics.counting import losses
from streammetrics.counting.tally import Tally
from streammetrics.inputs import settings
from streammetrics.inputs.arrays import Array, to_array
from streammetrics.inputs.batch import Batch
from streammetrics.inputs.binary import BinaryTruth
from streammetrics.inputs.classes import Classes
from streammetrics.inputs.errors import BadValueError, Undo
from streammetrics.inputs.labels import Label, to_label_column
from streammetrics.inputs.look_alikes import names_real_cause, refuse_one_hot
from streammetrics.inputs.rows import Rows, Selection, same_shape, select
from streammetrics.inputs.scores import class_table, row_scores, sum_is_not_one
from streammetrics.results.calibration import CalibrationResult

MAX_CALIBRATION_BINS = 100_000


class CalibrationAccumulator(Accumulator[CalibrationResult]):
    """Log loss, Brier score, expected calibration error and the reliability curve.

    Scores are one per row, for the positive class, or one for every class.

    Args:
        bins: How many equal-width bins the reliability curve has.
        scale: "probability" (checked) or "logit".
        labels: For class scores, the class of each column. By default they are 0..K-1.
        pos_label: For one score per row, the positive label. By default truth is 0/1 or -1/+1.
        ignore: One or more true labels whose rows are dropped.
        class_axis: Where class scores have their class axis.
    """

    kind = "calibration"

    def __init__(
        self,
        bins: int = 15,
        *,
        scale: str = "probability",
        labels: Iterable[Label] | None = None,
        pos_label: Label | None = None,
        ignore: Label | Iterable[Label] | None = None,
        class_axis: int = -1,
    ) -> None:
        if labels is not None and pos_label is not None:
            raise ValueError("set labels for class scores or pos_label for one score, not both")
        self._bins = settings.whole_number("bins", bins, 1, MAX_CALIBRATION_BINS)
        self._scale = settings.choice("scale", scale, ("probability", "logit"))
        self._labels = settings.declared_labels(labels)
        self._pos_label = None if pos_label is None else settings.one_label("pos_label", pos_label)
        self._ignore = settings.ignored_labels(ignore, self._labels)
        self._class_axis = settings.axis(class_axis)
        super().__init__(
            bins=self._bins,
            scale=self._scale,
            labels=self._labels,
            pos_label=self._pos_label,
            ignore=self._ignore,
            class_axis=self._class_axis,
        )

    def _reset_checks(self) -> None:
        self._classes = Classes(self._labels)
        self._truth = BinaryTruth(self._pos_label, self._ignore)

    def _new_counts(self) -> SumCounts:
        return SumCounts(self._size, self._count)

    def _size(self, classes: int) -> int:
        return losses.size(self._bins)

    @names_real_cause()
    def _prepare(self, batch: Batch) -> Rows | None:
        truth = to_label_column(batch.y_true, "y_true")
        rows = select(batch, truth, self._ignore)
        given = to_array(batch.scores(self._labels), "y_score")
        probability = self._scale == "probability"
        one_score = same_shape(given.shape, rows.shape) or given.ndim <= min(len(rows.shape), 1)
        if one_score or self._pos_label is not None:
            hint = "; pos_label= takes one score per row"
            scores = row_scores(given, "y_score", rows, hint, probability=probability)
            if not rows.count:
                return None
            refuse_one_hot(truth, given, self._class_axis)
            self._classes.admit(0, rows.undo)
            return Rows(self._truth.encode(rows.take(truth), rows), scores, rows.weights, rows.keys)
        table = class_table(given, rows, self._class_axis, probability)
        if not rows.count:
            return None
        if probability:
            _require_sums_of_one(table, rows)
        indices = self._classes.encode(rows.take(truth), table.shape[1], rows)
        return Rows(indices, table, rows.weights, rows.keys, table.shape[1])

    def _count(self, rows: Rows, tally: Tally) -> None:
        losses.add(rows, tally, self._bins, logits=self._scale == "logit")

    def _admit(self, state: Sums, undo: Undo) -> None:
        self._classes.admit(state.classes, undo)
        if not state.classes:
            self._truth.admit(losses.lowest_label(state.tally, self._bins), undo)

    def _read_state(self, fields: dict[str, Any]) -> Sums:
        return Sums.from_fields(fields, self._size)

    def _result(self, state: Sums, zero_division: float) -> CalibrationResult:
        tally = state.tally if state.n else Tally(self._size(0))
        return CalibrationResult(state.n, state.classes, losses.read(tally, self._bins))


def _require_sums_of_one(table: Array, rows: Selection) -> None:
    bad = sum_is_not_one(table)
    if bad.any():
        row = int(bad.argmax())
        reason = f"class probabilities must sum to 1, not {table[row].sum():.3g}"
        raise BadValueError("y_score", rows.position(row), table[row].tolist(), reason)
