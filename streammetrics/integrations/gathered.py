"""The rows that Hugging Face Trainer gathers: the forms they take, and whether any went missing."""

import inspect
import weakref
from collections.abc import Iterator
from typing import Any, NamedTuple

import numpy as np
import torch
from accelerate.data_loader import IterableDatasetShard  # type: ignore[import-untyped]
from accelerate.state import GradientState  # type: ignore[import-untyped]
from transformers import Trainer
from transformers.models.auto.modeling_auto import MODEL_FOR_CAUSAL_LM_MAPPING_NAMES
from transformers.trainer_utils import EvalPrediction, has_length

from streammetrics.integrations.torch import world_size


class Loop(NamedTuple):
    """What Trainer is evaluating. Both are None if something else calls `compute_metrics`."""

    model: Any = None
    loader: Any = None


def calling_loop() -> Loop:
    """Trainer passes on neither, so they are read from the arguments of `evaluation_loop`."""
    frame = inspect.currentframe()
    while frame := frame and frame.f_back:
        if frame.f_code.co_name == "evaluation_loop":
            trainer = frame.f_locals.get("self")
            if isinstance(trainer, Trainer):
                return Loop(trainer.model, frame.f_locals.get("dataloader"))
    return Loop()


def refuse_unshifted_labels(model: Any) -> None:
    """A causal model shifts its labels itself, so its logits do not line up with them."""
    if hasattr(model, "get_base_model"):  # a PEFT adapter
        model = model.get_base_model()
    names = {cls.__name__ for cls in type(model).__mro__}
    if names.intersection(MODEL_FOR_CAUSAL_LM_MAPPING_NAMES.values()):
        raise ValueError(
            "a causal language model predicts each label from the position before it; pass "
            "extract=lambda p: (p.label_ids[:, 1:], p.predictions[:, :-1]) to ComputeMetrics"
        )


def current_evaluation() -> tuple[object, int]:
    """A value that changes when an evaluation is cut short and another begins.

    Trainer does not say when one begins. But Accelerate lists each pass over a loader until that
    pass ends, so the next has either another loader or one more entry for the same.
    """
    passes = GradientState().dataloader_references
    loader = passes[-1]
    return (None, 0) if loader is None else (weakref.ref(loader), passes.count(loader))


def is_one_batch(prediction: EvalPrediction) -> bool:
    """Trainer passes tensors under `batch_eval_metrics`, and NumPy arrays once its loop is over."""
    return isinstance(_first_labels(prediction.label_ids), torch.Tensor)


def count_samples(prediction: EvalPrediction) -> int:
    labels: Any = prediction.label_ids
    if labels is None:  # the truth is in the inputs, or the template needs none
        labels = prediction.predictions
    return len(labels if isinstance(labels, list) else _first_labels(labels))


def _first_labels(labels: Any) -> Any:
    return _first_labels(labels[0]) if isinstance(labels, tuple | list) and labels else labels


def require_every_sample(count: int) -> None:
    """Compare the samples counted with the loader's. Call it during the last batch, or after it."""
    loader = calling_loop().loader
    if not getattr(loader, "end_of_dataloader", False):
        return
    drops = getattr(loader.batch_sampler, "drop_last", False)
    pads = world_size() > 1 and loader.remainder != 0
    dataset = loader.dataset
    if isinstance(dataset, IterableDatasetShard):
        dataset, pads = dataset.dataset, True
    total = len(dataset) if has_length(dataset) else None
    if drops and count != total:
        raise ValueError(
            f"dataloader_drop_last=True applies to evaluation too, and kept {count:,} samples of "
            f"{total or 'an unknown number'}; set it to False"
        )
    if pads and total is None and loader.remainder < 0:
        raise ValueError(
            "Trainer repeats samples to fill each device's last batch, and cannot remove them from "
            "this iterable data set; leave dispatch_batches at its default"
        )
    if pads and total not in (None, count):
        raise ValueError(
            f"Trainer gathered {count:,} samples from a data set of {total:,}; on several devices "
            "keep one sample in each row of the labels, and leave eval_use_gather_object and "
            "dispatch_batches at their defaults"
        )


def batches(prediction: EvalPrediction) -> Iterator[EvalPrediction]:
    """With `eval_do_concat_batches=False`, each field is a list with one entry per batch."""
    labels: Any = prediction.label_ids
    fields = prediction.predictions, labels, prediction.inputs, prediction.losses
    if not (isinstance(labels, list) and labels):
        yield prediction
    elif is_one_batch(prediction) or not _is_batch(labels[0]):
        yield _stacked(fields)
    else:
        _require_true_batches(labels)
        for index in range(len(labels)):
            yield _stacked([None if field is None else field[index] for field in fields])


def _is_batch(item: Any) -> bool:
    return isinstance(item, tuple | list) or getattr(item, "ndim", 0) > 0


def _require_true_batches(labels: list[Any]) -> None:
    """Trainer joins gathered objects place by place, and cuts them to the shortest batch.

    What is left is a list of equally long arrays, just as a list of full batches is.
    """
    arrays = all(isinstance(entry, np.ndarray) for entry in labels)
    if world_size() > 1 and arrays and len(set(map(len, labels))) == 1:
        raise ValueError(
            "the labels came as a list of equally long arrays, as eval_use_gather_object "
            "leaves them after losing rows; set batch_eval_metrics=True, or leave "
            "eval_use_gather_object and eval_do_concat_batches at their defaults"
        )


def _stacked(fields: Any) -> EvalPrediction:
    """With `eval_use_gather_object`, each field of a batch is a list with one entry per sample."""
    outputs, labels = fields[:2]
    if isinstance(labels, list) and isinstance(outputs, list) and len(outputs) != len(labels):
        raise ValueError(
            f"got {len(labels)} labels and {len(outputs)} predictions; eval_use_gather_object "
            "mixes up a model's several outputs, so set it to False"
        )
    return EvalPrediction(*map(_stack, fields))


def _stack(field: Any) -> Any:
    is_samples = isinstance(field, list) and all(hasattr(item, "shape") for item in field)
    if not is_samples or len({item.shape for item in field}) != 1:
        return field
    return torch.stack(field) if isinstance(field[0], torch.Tensor) else np.stack(field)
