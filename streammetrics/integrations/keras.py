"""Keras 3, on any backend: `model.fit(callbacks=[MetricsCallback(template, (x, y))])`."""

from collections.abc import Callable, Iterable, Iterator, Mapping, Sized
from typing import Any, Generic, TypeVar

import keras  # type: ignore[import-untyped]
import numpy as np

from streammetrics.accumulators.base import Accumulator
from streammetrics.inputs.arrays import chunks, to_array
from streammetrics.inputs.settings import whole_number
from streammetrics.integrations import templates
from streammetrics.integrations.outputs import OutputReader
from streammetrics.results.base import Result
from streammetrics.results.labelling import Names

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
            `validation_data`. Models with several outputs need it, and so does a template that
            reads other columns, as `Grouped` and `Jackknife` do.
        scalars: Picks the numbers to log from a result. By default, `result.scalars()`.
        names: Names for the classes in the keys and in `result`, as in `compute(names=)`.
        batch_size: How many samples of `(x, y)` to predict at once.
        prefix: What the logged keys begin with.

    Attributes:
        result: The full result of the last epoch, or None before the first.

    Raises:
        ValueError: An argument is invalid.

    Examples:
        >>> import keras
        >>> import numpy as np
        >>> import streammetrics as sm
        >>> from streammetrics.integrations.keras import MetricsCallback
        >>> x, y = np.array([[-1.0], [2.0]]), np.array([0, 1])
        >>> model = keras.Sequential([keras.layers.Dense(1, "sigmoid", kernel_initializer="ones")])
        >>> model.compile(loss="binary_crossentropy")
        >>> metrics = MetricsCallback(sm.ROCAccumulator(), (x, y))
        >>> model.fit(x, y, callbacks=[metrics], verbose=0).history["val_auc"]
        [1.0]
    """

    def __init__(
        self,
        template: Accumulator[R],
        validation_data: Any,
        extract: Callable[[Any, Any], Any] | None = None,
        *,
        scalars: templates.Scalars[R] | None = None,
        names: Names | None = None,
        batch_size: int = 32,
        prefix: str = "val",
    ) -> None:
        super().__init__()
        self.result: R | None = None
        self._template = templates.checked_template(template)
        if extract is None:
            _require_usual_columns(template)
        self._batches = _as_batches(
            validation_data, whole_number("batch_size", batch_size, 1, 1 << 40)
        )
        self._extract = extract
        self._scalars = scalars
        self._names = templates.checked_names(names)
        self._prefix = prefix

    def on_epoch_end(self, epoch: int, logs: dict[str, Any] | None = None) -> None:
        """Internal: the hook that Keras calls."""
        result = self._score(self.model)
        if logs is not None:
            scalars = templates.to_log(result, self._scalars, f"{self._prefix}_")
            if taken := sorted(scalars.keys() & logs.keys()):
                raise ValueError(
                    f"{taken[0]!r} is already logged, by a compiled metric or another callback; "
                    'remove that one, or pass MetricsCallback(..., prefix="holdout")'
                )
            logs.update(scalars)
        self.result = result

    def evaluate(self, model: Any) -> R:
        """Score `model` on the validation data now, and return the result.

        This is of use after training, as when the best weights have been restored.
        """
        self.result = self._score(model)
        return self.result

    def _score(self, model: Any) -> R:
        accumulator, reader = self._template.empty(), _BatchReader(self._template, model)
        for batch in self._batches:
            if not isinstance(batch, tuple | list) or len(batch) < 2:
                raise ValueError(f"each batch of validation_data must be {_FORMS}")
            inputs = keras.tree.map_structure(_model_input, batch[0])
            outputs = model.predict_on_batch(inputs)
            if self._extract is None:
                templates.add_batch(accumulator, reader.columns(inputs, outputs, batch))
            else:
                templates.add_batch(accumulator, self._extract(outputs, batch))
        reader.outputs.confirm()
        return accumulator.compute(names=self._names)


class _BatchReader:
    """Reads one evaluation's batches as the model's own loss would: its axis, weights and mask."""

    def __init__(self, template: Accumulator[Any], model: Any) -> None:
        self.outputs = OutputReader(template)
        self._model = model
        self._multilabel = templates.is_multilabel(template)
        self._own_axis = templates.class_axis(template)
        follows_loss = self._own_axis == -1 and not self._multilabel
        self._class_axis = _loss_axis(model) if follows_loss else -1
        self._may_mask = True

    def columns(self, inputs: Any, outputs: Any, batch: Any) -> dict[str, Any]:
        _, truth, weights = keras.utils.unpack_x_y_sample_weight(batch)
        if isinstance(outputs, list | tuple | Mapping) or isinstance(truth, tuple | Mapping):
            raise ValueError(
                "the model has several outputs, or named ones; choose one with "
                "extract=lambda outputs, batch: (batch[1][0], outputs[0])"
            )
        truth = to_array(truth, "y_true")
        if truth.ndim == outputs.ndim:
            truth = np.moveaxis(truth, self._class_axis, -1)
        columns = self.outputs.columns(truth, np.moveaxis(outputs, self._class_axis, -1))
        rows = columns["y_true"].shape
        if self._multilabel:
            rows = np.moveaxis(truth, self._own_axis, -1).shape[:-1]
        if weights is not None:
            weights = _per_row(to_array(weights, "sample_weight"), rows)
        mask = self._mask(inputs) if truth.ndim > 1 and outputs.ndim > 2 else None
        for kept in (columns.get("sample_weight"), mask):
            if kept is not None:
                kept = _per_row(kept, rows)
                weights = kept if weights is None else np.where(kept, weights, 0)
        return {**columns, "sample_weight": weights}

    def _mask(self, inputs: Any) -> Any:
        """The time steps that are no padding, as `Embedding(mask_zero=True)` marks them."""
        if not self._may_mask:
            return None
        # Predicting loses the mask, so this takes a second pass. Most models need it only once.
        mask = _MaskOf()(self._model(inputs, training=False))
        self._may_mask = mask is not None
        return None if mask is None else keras.ops.convert_to_numpy(mask)


class _MaskOf(keras.layers.Layer):  # type: ignore[misc]
    """Keras shows a tensor's mask only to the layer that it is passed to."""

    def __init__(self) -> None:
        super().__init__(name="mask_of")
        self.supports_masking = True

    def call(self, inputs: Any, mask: Any = None) -> Any:
        return mask


def _require_usual_columns(template: Accumulator[Any]) -> None:
    """Without `extract`, a batch has only the truth, the outputs and the weights."""
    names = templates.other_columns(template)
    if "by" in template.keys_needed and not templates.key_names(template):
        names.append("by")
    if "unit" in template.keys_needed and "unit" not in names:
        names.append("unit")
    if names:
        entries = "".join(f', "{name}": batch[{place}]' for place, name in enumerate(names, 2))
        raise ValueError(
            f"the template needs each sample's {' and '.join(map(repr, names))}: add that to "
            "validation_data and pass extract=lambda outputs, batch: "
            f'{{"y_true": batch[1], "y_score": outputs{entries}}}'
        )


def _loss_axis(model: Any) -> int:
    """Where the compiled loss looks for the classes, as in `CategoricalCrossentropy(axis=1)`."""
    loss = keras.tree.flatten(getattr(model, "loss", None))[0]
    axis = loss.get_config().get("axis") if isinstance(loss, keras.losses.Loss) else None
    return axis if isinstance(axis, int) and axis else -1


def _per_row(weights: Any, rows: tuple[int, ...]) -> Any:
    """As in Keras, a sample's weight covers all its tokens or pixels."""
    while weights.ndim > 1 and weights.shape[-1] == 1:
        weights = weights[..., 0]
    if weights.shape != rows[: weights.ndim]:
        raise ValueError(
            f"the weights or the mask have shape {weights.shape}, "
            f"but the rows of y_true have shape {rows}"
        )
    return np.broadcast_to(weights.reshape(weights.shape + (1,) * (len(rows) - weights.ndim)), rows)


def _model_input(values: Any) -> Any:
    return values if values is None or keras.ops.is_tensor(values) else to_array(values, "x")


def _as_batches(data: Any, size: int) -> Iterable[Any]:
    if isinstance(data, Iterator):
        raise ValueError(
            "validation_data is an iterator, which would be used up after one epoch; "
            f"pass {_FORMS}, or a PyDataset, DataLoader or list of such batches"
        )
    if isinstance(data, keras.utils.PyDataset):
        return _IndexedBatches(data)
    batches = getattr(data, "batch_sampler", None)
    if getattr(batches, "drop_last", False) and not _fills_batches(batches):
        raise ValueError("validation_data loses its last samples; set drop_last=False")
    if getattr(getattr(data, "sampler", None), "replacement", False):
        raise ValueError("validation_data draws samples with replacement; remove its sampler")
    if isinstance(data, list) and data and all(isinstance(batch, tuple) for batch in data):
        return data
    if isinstance(data, tuple | list):
        return _ArrayBatches(data, size)
    if not isinstance(data, Iterable) or isinstance(data, Mapping) or hasattr(data, "shape"):
        raise ValueError(
            f"validation_data must be {_FORMS}, or batches of that form, "
            f"got a {type(data).__name__}"
        )
    return data


def _fills_batches(batches: Any) -> bool:
    return isinstance(batches.sampler, Sized) and len(batches.sampler) % batches.batch_size == 0


class _IndexedBatches:
    """A PyDataset's batches. Older ones have no `__iter__`, and Python would index past the end."""

    def __init__(self, dataset: Any) -> None:
        if dataset.num_batches is None:
            raise ValueError("validation_data is an endless PyDataset; give it a length")
        self._dataset = dataset

    def __iter__(self) -> Iterator[Any]:
        return (self._dataset[index] for index in range(self._dataset.num_batches))


class _ArrayBatches:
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
