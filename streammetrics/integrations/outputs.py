"""A model's raw outputs and their truth as a batch, by shapes alone, so that no device waits."""

from collections.abc import Mapping
from math import prod
from typing import Any

import numpy as np

from streammetrics.accumulators.base import Accumulator
from streammetrics.inputs.arrays import is_tensor
from streammetrics.integrations import templates

_SUM_TOLERANCE = 0.05  # for smoothed labels held in 16 bits
_TOO_MANY_FOR_CHANCE = 16  # rows of a mask that each have exactly one positive


class OutputReader:
    """Reads the batches of one evaluation, as arrays or as tensors on any device.

    Truth in the shape of the scores is either one-hot or has a label in each entry, as a mask does.
    The template and the first shape choose between the two, and `confirm` checks that choice.
    """

    def __init__(self, template: Accumulator[Any]) -> None:
        self._axis = templates.class_axis(template)
        self._binary = templates.is_binary(template)
        self._margin = templates.ranks_by_margin(template)
        multilabel = templates.is_multilabel(template)
        self._one_label_a_row = templates.needs_predictions(template) and not multilabel
        self._as_one_hot: bool | None = None
        self._rows = 0
        self._one_hot_rows: Any = 0  # both counts stay on the device
        self._blank_rows: Any = 0

    def columns(self, truth: Any, outputs: Any) -> Mapping[str, Any]:
        """The batch for `update`. Rows of one-hot truth that are all padding are masked."""
        columns = {"y_true": truth, "y_pred": outputs, "y_score": outputs}
        if self._may_be_one_hot(truth, outputs):
            if self._as_one_hot is None:
                self._choose_reading(outputs.shape)
            shares = (truth > 0) * truth * 1.0  # -100 and -1 mark no class either
            labelled = self._count_rows(shares)
            if self._as_one_hot:
                columns |= {"y_true": shares.argmax(self._axis), "sample_weight": labelled}
        return with_margin(columns, self._axis) if self._margin else columns

    def confirm(self) -> None:
        """Refuse truth whose values belie how it was read. It waits for the device."""
        one_hot = int(self._one_hot_rows)
        others = self._rows - one_hot - int(self._blank_rows)
        if self._as_one_hot and others:
            raise ValueError(
                f"the truth has the shape of the scores, but {others:,} of its {self._rows:,} rows "
                f"are not one-hot along axis {self._axis}. If the classes are on another axis, set "
                "class_axis=; for several labels a row, use a multilabel accumulator; to count "
                "each entry as a row, return the truth and the scores from extract="
            )
        if not self._as_one_hot and one_hot == self._rows >= _TOO_MANY_FOR_CHANCE:
            raise ValueError(
                "the truth is one-hot over more than two classes, but the template is for one "
                "score per row; use MulticlassROCAccumulator, and set no threshold= or pos_label="
            )

    def _may_be_one_hot(self, truth: Any, outputs: Any) -> bool:
        shape = np.shape(outputs)
        same = self._one_label_a_row and np.shape(truth) == shape
        return same and _classes(shape, self._axis) > 1 and _are_scores(outputs)

    def _choose_reading(self, shape: tuple[int, ...]) -> None:
        if self._binary and shape[self._axis] != 2 and shape[1] == 2:
            self._axis = 1  # channels come first, and a binary ROC has no class_axis to say so
        self._as_one_hot = not self._binary or shape[self._axis] == 2

    def _count_rows(self, shares: Any) -> Any:
        """Count what `confirm` needs, and return a mask of the rows that are not blank."""
        total = shares.sum(self._axis)
        one_hot = (abs(total - 1) < _SUM_TOLERANCE) & (shares > 0.5).any(self._axis)
        self._rows += prod(total.shape)
        self._one_hot_rows = self._one_hot_rows + one_hot.sum()
        self._blank_rows = self._blank_rows + (total == 0).sum()
        return total != 0


def with_margin(columns: Mapping[str, Any], axis: int) -> Mapping[str, Any]:
    """The batch with one score for each row, if it had two. Those still predict the label."""
    scores = columns["y_score"] if "y_score" in columns else columns["y_pred"]
    if getattr(scores, "ndim", 0) < 2 or not (is_tensor(scores) or isinstance(scores, np.ndarray)):
        return columns
    shape, rows = tuple(scores.shape), _without_ones(np.shape(columns["y_true"]))
    for candidate in (axis, 1):  # a binary ROC has no class_axis to say that channels come first
        if _classes(shape, candidate) == 2:
            place = candidate % len(shape)
            if _without_ones(shape[:place] + shape[place + 1 :]) == rows:
                return {"y_pred": scores, **columns, "y_score": _margin(scores, place)}
    return columns


def _without_ones(shape: tuple[int, ...]) -> list[int]:
    return [length for length in shape if length != 1]


def _classes(shape: tuple[int, ...], axis: int) -> int:
    """The length of the class axis, or 0 if the shape has no room for one."""
    return shape[axis] if len(shape) > 1 and -len(shape) <= axis < len(shape) else 0


def _are_scores(outputs: Any) -> bool:
    """Integer outputs are predicted labels."""
    return bool(
        outputs.is_floating_point() if is_tensor(outputs) else outputs.dtype.kind not in "iub"
    )


def _margin(outputs: Any, axis: int) -> Any:
    """The second class's score less the first's.

    It ranks rows as the softmax does, whether the two are logits or probabilities, so nothing is
    guessed from their values.
    """
    if is_tensor(outputs):
        outputs = outputs.detach()
        wide = outputs.float() if outputs.device.type == "mps" else outputs.double()
        return wide.select(axis, 1) - wide.select(axis, 0)
    first, second = np.moveaxis(outputs, axis, 0)
    with np.errstate(invalid="ignore"):  # inf - inf is refused later, as a NaN score
        return np.subtract(second, first, dtype=np.float64)
