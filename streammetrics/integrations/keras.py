"""Keras 3, on any backend: `model.fit(callbacks=[MetricsCallback(template, (x, y))])`."""

from collections.abc import Callable, Iterable, Iterator, Mapping
from typing import Any, Generic, TypeVar

import keras  # type: ignore[import-untyped]
import numpy as np

from streammetrics.accumulators.base import Accumulator
from streammetrics.inputs.arrays import chunks, to_array
from streammetrics.inputs.settings import whole_number
from streammetrics.integrations import templates
from streammetrics.results.base import Result

R = TypeVar("R", bound=Result)

_FORMS = "(x, y) or (x, y, sample_weight)"


class MetricsCallback(keras.callbacks.Callback, Generic[R]):  # type: ignore[misc]
    """Scores its own validation data after each epoch, and writes `val_...` into the logs.

    List it before `EarlyStopping`, `ModelCheckpoint` and `CSVLogger`, which read those logs.

    Args:
        template: Any accumulator. Only its settings are used.
        validation_data: `(x, y)` or `(x, y, sample_weight)`, or batches of that form that can be
            read again each epoch: a `PyDataset`, a `DataLoader`, a `tf.data.Dataset` or a list.
        extract: Turns `(outputs, batch)` into a batch for `update`, where `batch` is a part of
            `validation_data`. Models with several outputs need it, and so does `Grouped`.
        scalars: Picks the numbers to log from a result. By default, `result.scalars()`.
        batch_size: How many samples of `(x, y)` to predict at once.
        prefix: What the logged keys begin with.

    Attributes:
        result: The full result of the last epoch, or None before the first.
    """

    def __init__(
        self,
        template: Accumulator[R],
        validation_data: Any,
        extract: Callable[[Any, Any], Any] | None = None,
        *,
        scalars: templates.Scalars[R] | None = None,
        batch_size: int = 32,
        prefix: str = "val",
    ) -> None:
        super().__init__()
        self.result: R | None = None
        self._template = templates.checked_template(template)
        if "by" in template.keys_needed and extract is None:
            raise ValueError(
                "Grouped needs the group of each sample: add it to validation_data and pass "
                "extract=lambda outputs, batch: "
                '{"y_true": batch[1], "y_score": outputs, "by": batch[2]}'
            )
        self._batches = _as_batches(
            validation_data, whole_number("batch_size", batch_size, 1, 1 << 40)
        )
        self._extract = extract
        self._scalars = scalars
        self._prefix = prefix
        self._margin = templates.ranks_by_margin(template)
        self._multilabel = templates.is_multilabel(template)

    def on_epoch_end(self, epoch: int, logs: dict[str, Any] | None = None) -> None:
        result = self.evaluate(self.model)
        if logs is not None:
            logs.update(templates.to_log(result, self._scalars, f"{self._prefix}_"))

    def evaluate(self, model: Any) -> R:
        """Score `model` on the validation data now, as after restoring the best weights."""
        accumulator = self._template.empty()
        one_hot = _has_one_hot_truth(model) and not self._multilabel
        for batch in self._batches:
            if not isinstance(batch, tuple | list) or len(batch) < 2:
                raise ValueError(f"each batch of validation_data must be {_FORMS}")
            outputs = model.predict_on_batch(keras.tree.map_structure(_model_input, batch[0]))
            if self._extract is None:
                templates.add_batch(accumulator, self._batch(outputs, batch, one_hot))
            else:
                templates.add_batch(accumulator, self._extract(outputs, batch))
        self.result = accumulator.compute()
        return self.result

    def _batch(self, outputs: Any, batch: Any, one_hot: bool) -> dict[str, Any]:
        _, truth, weights = keras.utils.unpack_x_y_sample_weight(batch)
        if isinstance(outputs, list | tuple | Mapping) or isinstance(truth, tuple | Mapping):
            raise ValueError(
                "the model has several outputs, or named ones; choose one with "
                "extract=lambda outputs, batch: (batch[1][0], outputs[0])"
            )
        truth = to_array(truth, "y_true")
        one_hot = one_hot and truth.shape == outputs.shape
        rows = truth.shape[:-1] if one_hot or self._multilabel else truth.shape
        if weights is not None:
            weights = _per_row(to_array(weights, "sample_weight"), rows)
        if one_hot:
            labelled = truth.any(-1)  # a row of zeros is padding, and no vote for class 0
            weights = labelled if weights is None else np.where(labelled, weights, 0)
            truth = truth.argmax(-1)
        columns = templates.model_batch(truth, outputs, margin=self._margin)
        return columns | {"sample_weight": weights}


def _has_one_hot_truth(model: Any) -> bool:
    """The compiled loss tells, where shapes cannot: multilabel truth has the same shape."""
    loss = getattr(model, "loss", None)
    name = loss if isinstance(loss, str) else getattr(loss, "__name__", type(loss).__name__)
    return name.lower().startswith("categorical")


def _per_row(weights: Any, rows: tuple[int, ...]) -> Any:
    """As in Keras, a sample's weight covers all its tokens or pixels."""
    if weights.size != rows[0] or len(weights) != rows[0]:
        return weights
    return np.broadcast_to(weights.reshape((-1,) + (1,) * (len(rows) - 1)), rows)


def _model_input(values: Any) -> Any:
    return values if values is None or keras.ops.is_tensor(values) else to_array(values, "x")


def _as_batches(data: Any, size: int) -> Iterable[Any]:
    if isinstance(data, Iterator):
        raise ValueError(
            "validation_data is an iterator, which would be used up after one epoch; "
            f"pass {_FORMS}, or a PyDataset, DataLoader or list of such batches"
        )
    if isinstance(data, keras.utils.PyDataset) and data.num_batches is None:
        raise ValueError("validation_data is an endless PyDataset; give it a length")
    if isinstance(data, list) and data and all(isinstance(batch, tuple) for batch in data):
        return data
    if isinstance(data, tuple | list):
        return _Slices(data, size)
    if not isinstance(data, Iterable) or isinstance(data, Mapping) or hasattr(data, "shape"):
        raise ValueError(
            f"validation_data must be {_FORMS}, or batches of that form, "
            f"got a {type(data).__name__}"
        )
    return data


class _Slices:
    """Whole arrays, read as batches."""

    def __init__(self, data: Any, size: int) -> None:
        if len(data) < 2:
            raise ValueError(f"validation_data must be {_FORMS}, got {len(data)} items")
        self._columns = tuple(map(_column, data))
        lengths = [len(part) for part in keras.tree.flatten(self._columns) if part is not None]
        if len(set(lengths)) != 1:
            raise ValueError(f"the arrays of validation_data differ in length: {lengths}")
        self._parts = chunks(lengths[0], size)

    def __iter__(self) -> Iterator[Any]:
        return map(self._slice, self._parts)

    def _slice(self, part: slice) -> Any:
        return keras.tree.map_structure(
            lambda column: None if column is None else column[part], self._columns
        )


def _column(values: Any) -> Any:
    """A plain list holds samples, where a list of arrays holds a model's inputs or outputs."""
    if not isinstance(values, list):
        return values
    holds_arrays = values and hasattr(values[0], "shape") and len(values[0].shape) > 0
    return values if holds_arrays else to_array(values, "validation_data")
