"""Hugging Face Trainer: `Trainer(compute_metrics=ComputeMetrics(template))`."""

from collections.abc import Callable, Mapping
from math import prod
from typing import Any, Generic, TypeVar

import numpy as np
import torch
from transformers.trainer_utils import EvalPrediction

from streammetrics.accumulators.base import Accumulator
from streammetrics.accumulators.mean import MeanAccumulator
from streammetrics.accumulators.regression import RegressionAccumulator
from streammetrics.accumulators.support.nesting import leaves
from streammetrics.inputs.arrays import to_array
from streammetrics.inputs.settings import one_label
from streammetrics.integrations import gathered, templates
from streammetrics.integrations.outputs import OutputReader
from streammetrics.results.base import Result
from streammetrics.results.labelling import Names

__all__ = ["ComputeMetrics"]

R = TypeVar("R", bound=Result)

_TRAINERS_KEYS = {"loss", "runtime", "samples_per_second", "steps_per_second"}


class ComputeMetrics(Generic[R]):
    """A `compute_metrics` function for `Trainer`, with or without `batch_eval_metrics`.

    Trainer has already gathered the ranks' rows, so nothing is merged here. The scores are the
    model's logits: use `scale="logit"`, and `threshold=0` for a probability of one half.

    Args:
        template: Any accumulator. Only its settings are used.
        extract: Turns an `EvalPrediction` into a batch for `update`. By default the truth is
            `label_ids`, the scores are the model's first output, and "loss" is the step's loss.
        scalars: Picks the numbers to log from a result. By default, `result.scalars()`.
        names: Names for the classes in the keys and in `result`, as in `compute(names=)`.
        ignore: The label that marks padding, or None if there is none. A regression has padding
            only if each sample has a sequence of targets.

    Attributes:
        result: The full result of the last finished evaluation, or None before the first.

    Raises:
        ValueError: An argument is invalid.

    Examples:
        Pass it as `Trainer(..., compute_metrics=metrics)`, which then calls it in this way.

        >>> import numpy as np
        >>> import streammetrics as sm
        >>> from streammetrics.integrations.transformers import ComputeMetrics
        >>> from transformers import EvalPrediction
        >>> metrics = ComputeMetrics(sm.ConfusionAccumulator())
        >>> logits, labels = np.array([[2.0, -1.0], [0.5, 0.1]]), np.array([0, 1])
        >>> metrics(EvalPrediction(logits, labels))["accuracy"]
        0.5
    """

    def __init__(
        self,
        template: Accumulator[R],
        extract: Callable[[EvalPrediction], Any] | None = None,
        *,
        scalars: templates.Scalars[R] | None = None,
        names: Names | None = None,
        ignore: int | None = -100,
    ) -> None:
        template = templates.checked_template(template)
        if ignore is not None:
            template = templates.also_ignoring(template, one_label("ignore", ignore))
        self.result: R | None = None
        self._template = template
        self._extract = extract
        self._scalars = scalars
        self._names = templates.checked_names(names)
        self._masked_label = None if templates.can_ignore(template) else ignore
        self._multilabel = templates.is_multilabel(template)
        self._reads_loss = "loss" in templates.other_columns(template)
        self._reads_outputs = not all(
            isinstance(leaf, MeanAccumulator) for leaf in leaves(template)
        )
        self._unfinished: _Evaluation[R] | None = None

    def __call__(self, prediction: EvalPrediction, compute_result: bool = True) -> dict[str, float]:
        """Count what Trainer has gathered, and return the numbers to log.

        Args:
            prediction: The outputs and labels of a whole evaluation, or of one batch of it.
            compute_result: Whether this is the last batch. Until then, the dict is empty.

        Raises:
            ValueError: The rows are refused, Trainer lost or repeated samples, or the model is a
                causal language model and there is no `extract`.
        """
        # Unless this call succeeds and more are due, the counts are not kept.
        evaluation, self._unfinished = self._unfinished, None
        if evaluation is None or evaluation.identity != gathered.current_evaluation():
            evaluation = _Evaluation(self._template)
            if self._extract is None and self._reads_outputs:
                gathered.refuse_unshifted_labels(gathered.calling_loop().model)
        for part in gathered.batches(prediction):
            templates.add_batch(evaluation.accumulator, self._batch(part, evaluation.reader))
            evaluation.samples += gathered.count_samples(part)
        if not compute_result:
            self._unfinished = evaluation
            return {}
        gathered.require_every_sample(evaluation.samples)
        evaluation.reader.confirm()
        return self._publish(evaluation.accumulator.compute(names=self._names))

    def __getstate__(self) -> dict[str, Any]:
        return vars(self) | {"_unfinished": None}  # its weak reference cannot be pickled

    def _batch(self, prediction: EvalPrediction, reader: OutputReader) -> Any:
        if self._extract is not None:
            return self._without_padding(self._extract(prediction))
        batch = self._without_padding(reader.columns(*_truth_and_outputs(prediction)))
        if not self._reads_loss:
            return batch
        return {**batch, "loss": _losses(prediction, batch.get("sample_weight"))}

    def _without_padding(self, batch: Any) -> Any:
        if self._masked_label is None:
            return batch
        columns = dict(templates.named_columns(self._template, batch))
        multilabel = self._multilabel
        for leaf in leaves(self._template):
            if isinstance(leaf, RegressionAccumulator):
                outputs, shape = leaf.settings["outputs"], np.shape(columns.get("y_true", ()))
                multilabel = outputs != 1
                if prod(shape[1 : -1 if multilabel else None]) == 1:
                    return batch  # one row for each sample, whose target may well be -100
        return mask_padding(columns, self._masked_label, multilabel=multilabel)

    def _publish(self, result: R) -> dict[str, float]:
        scalars = templates.to_log(result, self._scalars)
        if taken := sorted(_TRAINERS_KEYS & scalars.keys()):
            raise ValueError(
                f"Trainer logs its own {taken[0]!r}, which would replace this one; "
                "give it another name with scalars="
            )
        self.result = result
        return scalars


class _Evaluation(Generic[R]):
    def __init__(self, template: Accumulator[R]) -> None:
        self.identity = gathered.current_evaluation()
        self.accumulator = template.empty()
        self.reader = OutputReader(template)
        self.samples = 0


def _truth_and_outputs(prediction: EvalPrediction) -> tuple[Any, Any]:
    truth, outputs = prediction.label_ids, prediction.predictions
    if isinstance(truth, tuple):
        raise ValueError(
            f"the model has {len(truth)} label columns; choose one with ComputeMetrics("
            "template, extract=lambda p: (p.label_ids[0], p.predictions[0]))"
        )
    return truth, outputs[0] if isinstance(outputs, tuple) else outputs


def _losses(prediction: EvalPrediction, mask: Any) -> Any:
    """Trainer gives each sample its batch's loss. With a mask of tokens, each token gets it."""
    losses: Any = prediction.losses
    if losses is None:
        raise ValueError(
            "the template reads the loss, which Trainer passes on only with "
            'TrainingArguments(include_for_metrics=["loss"])'
        )
    if mask is None:
        return losses
    spread = torch.broadcast_to if isinstance(losses, torch.Tensor) else np.broadcast_to
    return spread(losses.reshape(-1, *[1] * (mask.ndim - 1)), mask.shape)


def mask_padding(columns: Mapping[str, Any], label: int, *, multilabel: bool) -> Mapping[str, Any]:
    """The batch with no weight on rows whose truth is `label`, for kinds that cannot ignore it."""
    truth, weights = columns.get("y_true"), columns.get("sample_weight")
    if truth is None:
        return columns
    is_tensor = isinstance(truth, torch.Tensor)
    try:
        kept = (truth if is_tensor else to_array(truth, "y_true")) != label
    except ValueError:  # sequences of many lengths, which nothing has padded
        return columns
    if multilabel:
        kept = kept.any(-1)
    if weights is not None:
        weights = torch.as_tensor(weights, device=kept.device) if is_tensor else np.asarray(weights)
        if weights.squeeze().shape != kept.squeeze().shape:
            return columns  # `update` refuses these weights, and says why
        kept = kept * weights.reshape(kept.shape)
    return {**columns, "sample_weight": kept}
