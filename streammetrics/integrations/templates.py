"""What the training adapters need to know about a template, however deeply it is nested."""

from collections.abc import Callable, Mapping
from typing import Any, TypeVar

import numpy as np

from streammetrics.accumulators.base import Accumulator
from streammetrics.inputs.arrays import to_array
from streammetrics.inputs.labels import Label
from streammetrics.results.base import Result, logger_keys

A = TypeVar("A", bound=Accumulator[Any])
R = TypeVar("R", bound=Result)

Scalars = Callable[[R], Mapping[str, float]]


def checked_template(template: A) -> A:
    """A private, empty copy."""
    if not isinstance(template, Accumulator):
        raise ValueError(
            f"template must be an accumulator, such as ConfusionAccumulator(), got {template!r}"
        )
    return template.empty()


def leaves(template: Accumulator[Any]) -> list[Accumulator[Any]]:
    """The accumulators inside all the containers, or the template itself if it is none."""
    members = [value for value in template.settings.values() if isinstance(value, Accumulator)]
    return [leaf for member in members for leaf in leaves(member)] or [template]


def is_multilabel(template: Accumulator[Any]) -> bool:
    return any(leaf.kind.startswith("multilabel") for leaf in leaves(template))


def also_ignoring(template: A, label: Label) -> A:
    """An empty template whose every leaf ignores `label` too.

    A mask would not do: it drops whole rows, and multilabel truth is ignored entry by entry.
    """
    settings = template.settings
    members = {name: value for name, value in settings.items() if isinstance(value, Accumulator)}
    settings |= {name: also_ignoring(member, label) for name, member in members.items()}
    if not members:
        settings["ignore"] += (label,)
    return type(template)(**settings)


def add_batch(accumulator: Accumulator[Any], batch: Any, step: int = 0) -> None:
    """Update. A `Window` takes the batch's own "step" entry if it has one, and else `step`."""
    if "step" in accumulator.keys_needed and not (isinstance(batch, Mapping) and "step" in batch):
        accumulator.update(batch, step=step)
    else:
        accumulator.update(batch)


def to_log(result: R, scalars: Scalars[R] | None, prefix: str = "") -> dict[str, float]:
    """The user's choice of numbers, or else all the result's, under keys that loggers keep."""
    chosen = result.scalars() if scalars is None else scalars(result)
    if not isinstance(chosen, Mapping):
        raise ValueError(
            f"scalars returned a {type(chosen).__name__}; it must return a dict of numbers, "
            'as in scalars=lambda result: {"auc": result.auc}'
        )
    return logger_keys((f"{prefix}{key}", value) for key, value in chosen.items())


def ranks_by_margin(template: Accumulator[Any]) -> bool:
    """Whether it has a binary ROC, and nothing that would misread a margin as its score."""
    parts = leaves(template)
    return any(leaf.kind == "roc" for leaf in parts) and all(map(_accepts_margin, parts))


def _accepts_margin(leaf: Accumulator[Any]) -> bool:
    settings = leaf.settings
    if leaf.kind == "confusion":
        return settings["threshold"] is None  # then it reads y_pred
    one_logit = leaf.kind == "calibration" and settings["scale"] == "logit"
    return (leaf.kind == "roc" or one_logit) and settings["pos_label"] in (None, 1)


def model_batch(truth: Any, outputs: Any, *, margin: bool) -> dict[str, Any]:
    """A model's outputs as a batch. With `margin`, two class scores also become one.

    The second less the first ranks rows as the softmax does, whether the two are logits or
    probabilities, so nothing is guessed from their values.
    """
    scores, shape = outputs, np.shape(outputs)
    if margin and shape[-1:] == (2,) and shape != np.shape(truth):
        columns = to_array(outputs, "y_score")
        with np.errstate(invalid="ignore"):  # inf - inf is refused later, as a NaN score
            scores = np.subtract(columns[..., 1], columns[..., 0], dtype=np.float64)
    return {"y_true": truth, "y_pred": outputs, "y_score": scores}
