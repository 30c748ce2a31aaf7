"""Hugging Face Trainer: `Trainer(compute_metrics=ComputeMetrics(template))`."""

import weakref
from collections.abc import Callable, Iterator
from typing import Any, Generic, TypeVar

from accelerate.state import GradientState  # type: ignore[import-untyped]
from transformers.trainer_utils import EvalPrediction

from streammetrics.accumulators.base import Accumulator
from streammetrics.inputs.settings import one_label
from streammetrics.integrations import templates
from streammetrics.results.base import Result

R = TypeVar("R", bound=Result)


class ComputeMetrics(Generic[R]):
    """A `compute_metrics` function, with or without `batch_eval_metrics`.

    Trainer has already gathered the ranks' rows, so nothing is merged here. The scores are the
    model's logits: use `scale="logit"`, and `threshold=0` for a probability of one half.

    Args:
        template: Any accumulator. Only its settings are used.
        extract: Turns an `EvalPrediction` into a batch for `update`. By default the truth is
            `label_ids` and the scores are the model's first output.
        scalars: Picks the numbers to log from a result. By default, `result.scalars()`.
        ignore: The label that marks padding, or None if there is none.

    Attributes:
        result: The full result of the last finished evaluation, or None before the first.
    """

    def __init__(
        self,
        template: Accumulator[R],
        extract: Callable[[EvalPrediction], Any] | None = None,
        *,
        scalars: templates.Scalars[R] | None = None,
        ignore: int | None = -100,
    ) -> None:
        template = templates.checked_template(template)
        if ignore is not None:
            template = templates.also_ignoring(template, one_label("ignore", ignore))
        self.result: R | None = None
        self._accumulator = template
        self._extract = extract
        self._scalars = scalars
        self._margin = templates.ranks_by_margin(template)
        self._evaluation: object = None

    def __call__(self, prediction: EvalPrediction, compute_result: bool = True) -> dict[str, float]:
        evaluation = _current_evaluation()
        if evaluation != self._evaluation:
            self._accumulator.reset()
        # Until this call has succeeded and more are due, the counts belong to no evaluation.
        self._evaluation = None
        for part in _batches(prediction):
            batch = self._batch(part) if self._extract is None else self._extract(part)
            templates.add_batch(self._accumulator, batch)
        if not compute_result:
            self._evaluation = evaluation
            return {}
        self.result = self._accumulator.compute()
        return templates.to_log(self.result, self._scalars)

    def __getstate__(self) -> dict[str, Any]:
        return vars(self) | {"_evaluation": None}  # a weak reference cannot be pickled

    def _batch(self, prediction: EvalPrediction) -> dict[str, Any]:
        truth, outputs = prediction.label_ids, prediction.predictions
        if isinstance(truth, tuple):
            raise ValueError(
                f"the model has {len(truth)} label columns; choose one with ComputeMetrics("
                "template, extract=lambda p: (p.label_ids[0], p.predictions[0]))"
            )
        outputs = outputs[0] if isinstance(outputs, tuple) else outputs
        return templates.model_batch(truth, outputs, margin=self._margin)


def _current_evaluation() -> tuple[object, int]:
    """A value that changes when an evaluation is cut short and another begins.

    Trainer does not say when one begins. But Accelerate lists each pass over a loader until that
    pass ends, so the next has either another loader or one more entry for the same.
    """
    passes = GradientState().dataloader_references
    loader = passes[-1]
    return (None, 0) if loader is None else (weakref.ref(loader), passes.count(loader))


def _batches(prediction: EvalPrediction) -> Iterator[EvalPrediction]:
    """With `eval_do_concat_batches=False`, each field is a list with one entry per batch."""
    labels: Any = prediction.label_ids
    if not (isinstance(labels, list) and labels and _is_batch(labels[0])):
        yield prediction
        return
    fields = prediction.predictions, labels, prediction.inputs, prediction.losses
    for index in range(len(labels)):
        parts: list[Any] = [None if field is None else field[index] for field in fields]
        yield EvalPrediction(*parts)


def _is_batch(item: Any) -> bool:
    return isinstance(item, tuple) or getattr(item, "ndim", 0) > 0
