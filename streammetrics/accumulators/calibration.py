"""CalibrationAccumulator: whether probabilities mean what they say."""

from collections.abc import Iterable, Mapping
from functools import partial
from typing import Any

import numpy as np

from streammetrics.accumulators.base import Accumulator
from streammetrics.accumulators.support.call_forms import TakesScores
from streammetrics.counting import losses
from streammetrics.counting.sparse import Sparse
from streammetrics.engine.screen import Screen
from streammetrics.inputs import settings
from streammetrics.inputs.arrays import CHUNK, Array, chunks, smallest
from streammetrics.inputs.arrays.ops import ops, pass_length
from streammetrics.inputs.batch import Batch
from streammetrics.inputs.labels.binary import BinaryTruth
from streammetrics.inputs.labels.classes import Classes, most_columns
from streammetrics.inputs.labels.columns import Label
from streammetrics.inputs.look_alikes import names_real_cause, refuse_one_hot
from streammetrics.inputs.rows import Rows
from streammetrics.inputs.scores.checks import (
    row_refusal,
    row_scores,
    sum_is_not_one,
    surely_sums_to_one,
)
from streammetrics.inputs.scores.class_scores import ClassScores, as_class_scores
from streammetrics.inputs.scores.logits import sigmoid
from streammetrics.inputs.selection import Selection, same_shape
from streammetrics.parts import Marks, Part, State, Totals
from streammetrics.results import CalibrationResult
from streammetrics.results.calibration import calibration_column
from streammetrics.results.calibration.base_rates import BaseRates
from streammetrics.state_format import require

MAX_CALIBRATION_BINS = 100_000


class CalibrationAccumulator(TakesScores, Accumulator[CalibrationResult]):
    """Log loss, normalised entropy, Brier score, calibration error and the reliability curve.

    Pass `update` one score for each row, which is that of the positive class, or a score for every
    class. `compute` gives a `CalibrationResult`.

    Args:
        bins: How many equal-width bins the reliability curve has.
        scale: What the scores are: "probability", which is checked, or "logit".
        labels: For class scores, the class of each column. By default they are 0..K-1.
        pos_label: For one score per row, the positive label. By default truth is 0/1 or -1/+1.
        ignore: One or more true labels whose rows are dropped.
        class_axis: Where class scores have their class axis.

    Raises:
        ValueError: A setting is invalid, or both `labels` and `pos_label` are set.

    Examples:
        >>> import streammetrics as sm
        >>> calibration = sm.CalibrationAccumulator(bins=2)
        >>> result = calibration.update([0, 0, 1, 1], [0.25, 0.25, 0.75, 0.75]).compute()
        >>> result.brier, result.ece
        (0.0625, 0.25)
    """

    kind = "calibration"
    works_on_device = True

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
        self.memory()  # which refuses a pos_label that is also ignored
        super().__init__(
            bins=self._bins,
            scale=self._scale,
            labels=self._labels,
            pos_label=self._pos_label,
            ignore=self._ignore,
            class_axis=self._class_axis,
        )

    def start(self) -> Mapping[str, Part]:
        return {
            "outcomes": Totals(2 * self._bins),  # each bin's misses and hits
            "confidence": Totals(self._bins),
            "log_loss": Totals(),
            "brier": Totals(),
            "classes": Totals(size=0),  # for class scores, the rows of each true class
            "second_class": Totals(),  # for two class scores, the summed probability of the second
            "columns": Marks(),
            "negative": Marks(),
        }

    @names_real_cause()
    def check(self, batch: Batch) -> Rows | None:
        classes, binary = batch.memory
        truth, selection = batch.labels("y_true"), batch.select("y_true", self._ignore)
        given = as_class_scores(batch.scores(self._labels), "y_score")
        shape, probability = tuple(given.shape), self._scale == "probability"
        one_score = same_shape(shape, selection.shape) or len(shape) <= min(len(selection.shape), 1)
        if not one_score and self._pos_label is None:
            table = ClassScores(batch, "y_score", given, selection, classes, self._class_axis)
            return self._check_class_scores(table, selection, on_device=bool(batch.device))
        hint = "; pos_label= takes one score per row"
        scores = row_scores(given, "y_score", selection, hint, probability=probability)
        if not selection.count:
            return None
        refuse_one_hot(batch, given, self._class_axis)
        classes.admit([0])
        return selection.keep(
            truth=binary.encode(selection.take(truth), selection), scores=scores, columns=(0,)
        )

    def _check_class_scores(
        self, scores: ClassScores, selection: Selection, *, on_device: bool
    ) -> Rows:
        logits = self._scale == "logit"
        if on_device:
            found = scores.reduced(self._scale, partial(_reduced_on_device, logits=logits))
            truth = scores.truth()
            return selection.keep(truth=truth, losses=dict(enumerate(found)), columns=scores.marks)
        table = scores.table(probability=not logits)
        in_doubt = selection.count and not logits and not surely_sums_to_one(table)
        if in_doubt and (bad := sum_is_not_one(table)).any():
            error = row_refusal(
                "y_score", selection.position(int(bad.argmax())), table[bad.argmax()]
            )
            raise selection.with_bad_rows(error, bad)
        truth = scores.truth()
        if table.size < CHUNK:  # a small table is cheaper to copy, and to reduce with others
            return selection.keep(truth=truth, scores=table, columns=scores.marks)
        found = _class_losses(truth, table, logits)
        return selection.keep(truth=truth, losses=dict(enumerate(found)), columns=scores.marks)

    def count(self, rows: Rows, state: Mapping[str, Any]) -> None:
        state["columns"].add(rows, *rows["columns"])
        classes = most_columns(rows["columns"])
        if not classes and smallest(rows["truth"]) < 0:
            state["negative"].add(rows, -1, where=rows["truth"] < 0)
        if classes:
            state["classes"].size = classes
            state["classes"].add(rows, cells=rows["truth"])
        for part in rows.chunks(pass_length(rows["truth"])):
            hit, confidence, log_loss, brier, *second = self._losses(part, classes)
            index = losses.bin_of(confidence, self._bins)
            state["outcomes"].add(part, cells=2 * index + hit)
            state["confidence"].add(part, confidence, cells=index)
            state["log_loss"].add(part, log_loss)
            state["brier"].add(part, brier)
            if second:
                state["second_class"].add(part, *second)

    def _losses(self, rows: Rows, classes: int) -> tuple[Array, ...]:
        if "losses" in rows:
            return tuple(rows["losses"].values())
        if classes:
            return _class_losses(rows["truth"], rows["scores"], self._scale == "logit")
        return losses.binary_losses(rows["truth"] > 0, rows["scores"], self._scale == "logit")

    def result(self, state: State, zero_division: float) -> CalibrationResult:
        totals = totals_of(state)
        own = losses.Losses._make(np.asarray(column)[0] for column in totals)
        base = BaseRates._make(column[0] for column in _base_rates(state, totals))
        return CalibrationResult(state.n, most_columns(state["columns"]), own, base)

    def column(self, state: State, metric: str, zero_division: float) -> Array | None:
        readers = partial(totals_of, state), partial(_base_rates, state)
        return calibration_column(metric, most_columns(state["columns"]), *readers)

    def memory(self) -> tuple[Classes, BinaryTruth]:
        return Classes(self._labels), BinaryTruth(self._pos_label, self._ignore)

    def admit(self, state: State, memory: tuple[Classes, BinaryTruth]) -> None:
        memory[0].admit_state(state["columns"], state.rows)
        state["outcomes"].require_weight_in(state.rows)
        classes = most_columns(state["columns"])
        require(state["classes"].size == classes, "its classes do not match its totals")
        if 0 in state["columns"]:
            has_negatives = not (state["outcomes"].sums["positive"].keys % 2).all()
            memory[1].admit_state(state["negative"], has_negatives)

    def screen(self, memory: tuple[Classes, BinaryTruth]) -> Screen | None:
        probabilities = self._scale == "probability"
        if memory[1].takes_zero_and_one:
            return Screen(truth=2, scores=True, probabilities=probabilities)
        truth, columns = memory[0].screen_limits(self._ignore, self._class_axis)
        return Screen(truth, columns=columns, probabilities=probabilities, sum_to_one=probabilities)


@np.errstate(all="ignore")
def _class_losses(truth: Array, table: Array, logits: bool) -> tuple[Array, ...]:
    parts = chunks(len(table), max(4 * CHUNK // table.shape[1], 16))  # which stay in cache
    pieces = [losses.class_losses(truth[part], table[part], logits) for part in parts]
    found = pieces[0] if len(pieces) == 1 else map(np.concatenate, zip(*pieces, strict=True))
    return *found, *_second_of_two(table, logits)


def _second_of_two(table: Array, logits: bool) -> tuple[Array, ...]:
    """The second class's probability if there are just two, and else nothing."""
    if table.shape[1] != 2:
        return ()
    first, second = ops(table).astype(table, ops(table).float64).T
    # Equal logits are even odds, also if they are infinite.
    return (sigmoid(ops(table).where(first == second, 0, second - first)) if logits else second,)


def _reduced_on_device(table: Any, truth: Any, *, logits: bool) -> tuple[Any, ...]:
    found = losses.class_losses_on_device(table, truth, logits=logits)
    return *found, *_second_of_two(table, logits)


def _base_rates(state: State, totals: losses.Losses) -> BaseRates:
    if not (classes := most_columns(state["columns"])):
        return BaseRates.of_one_score(totals)
    truth = state["classes"].sums.get("positive", Sparse.empty())
    weight, second = np.asarray(totals.weight), state["second_class"].floats()
    return BaseRates.of_classes(truth, classes, weight, second)


def totals_of(state: State) -> losses.Losses:
    """With a first axis for the slots."""
    slots, outcomes = len(state.rows), state["outcomes"].tally()
    weight = outcomes.apply(lambda limb: limb.reshape(slots, -1).sum(1), slots).floats()
    misses, hits = outcomes.floats().reshape(slots, -1, 2).transpose(2, 0, 1)
    log_loss, brier, confidence = (state[x].floats() for x in ("log_loss", "brier", "confidence"))
    return losses.Losses(weight, log_loss, brier, misses, hits, confidence.reshape(slots, -1))
