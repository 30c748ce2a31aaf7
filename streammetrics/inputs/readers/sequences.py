"""SequenceReader: a batch in which each row is a whole sequence of tags."""

from collections.abc import Callable, Iterable, Mapping
from math import prod
from typing import Any, NamedTuple

import numpy as np

from streammetrics.inputs import settings
from streammetrics.inputs.arrays import Array, all_below, in_place, to_array
from streammetrics.inputs.arrays.ops import to_host
from streammetrics.inputs.batch import Batch
from streammetrics.inputs.errors import BadValueError, ShapeError
from streammetrics.inputs.labels.classes import Classes
from streammetrics.inputs.labels.columns import Label, as_label, other_spelling, to_coded_or_array
from streammetrics.inputs.readers.lists import MISSING, ONE_SEQUENCE, unnested
from streammetrics.inputs.readers.vocabulary import MAX_TAGS, Encoded, Vocabulary
from streammetrics.inputs.rows import Ragged, mapped
from streammetrics.inputs.scores.class_scores import ClassScores, stays_on_device
from streammetrics.inputs.selection import Selection, same_shape, value_at


class _Column(NamedTuple):
    """The items of all the sequences end to end; or, if they are padded, as they were passed."""

    name: str
    items: Any
    lengths: Array
    is_padded: bool = False

    @property
    def has_scores(self) -> bool:
        if self.is_padded:
            return prod(self.items.shape[2:]) != 1
        return type(self.items) is not list and len(self.items.shape) > 1

    def flat(self) -> Any:
        return (
            mapped(lambda x: to_host(x).reshape(-1), self.items) if self.is_padded else self.items
        )

    def position(self, item: int) -> tuple[int, int]:
        ends = self.lengths.cumsum()
        row = int(ends.searchsorted(item, "right"))
        return row, int(item - ends[row] + self.lengths[row])

    def only(self, rows: Array) -> "_Column":
        """With no items in the sequences outside a mask."""
        kept = np.flatnonzero(rows.repeat(self.lengths.clip(0)))
        items = self.flat()
        items = (
            [items[i] for i in kept] if type(items) is list else mapped(lambda x: x[kept], items)
        )
        return _Column(self.name, items, self.lengths * rows)


class SequenceReader:
    """Reads `y_true` and `y_pred` or `y_score` for an accumulator whose rows are sequences.

    Make one in `memory()`, and call `read` in `check`. It takes ragged lists and padded arrays
    of tags, ids or class scores. With `works_on_device`, scores are reduced on their device, and
    what it gives is on the host all the same.

    Args:
        labels: The tag of each id and score column: a list, or a mapping such as `id2label`.
        ignore: One or more true tags or ids whose tokens are dropped.
        class_axis: Where padded scores have their class axis.
        why_not: Gives the reason to refuse a tag, or None to take it.

    Attributes:
        settings: `labels`, `ignore` and `class_axis`, in the form in which they can be saved.
        tags: The tag of each code. The list only grows.

    Raises:
        ValueError: An argument is invalid.

    Examples:
        >>> import streammetrics as sm
        >>> reader = sm.SequenceReader()
        >>> batch = sm.Batch({"y_true": [["a", "b"]], "y_pred": [["a", "a"]]})
        >>> selection, truth, _ = reader.read(batch)
        >>> selection.count, [reader.tags[code] for code in truth.values]
        (1, ['a', 'b'])
    """

    def __init__(
        self,
        labels: Iterable[str] | Mapping[Any, str] | None = None,
        ignore: Label | Iterable[Label] | None = -100,
        class_axis: int = -1,
        why_not: Callable[[str], str | None] = lambda tag: None,
    ) -> None:
        declared, ignored = _declared_tags(labels), settings.ignored_labels(ignore)
        for index, tag in enumerate(declared or ()):
            if tag not in ignored and index not in ignored and (reason := why_not(tag)):
                raise ValueError(f"labels has {settings.shown(tag)}: {reason}")
        self._axis = settings.axis(class_axis)
        self._vocabulary = Vocabulary(declared, ignored, why_not)
        self._classes = None if declared is None else Classes(range(len(declared)))
        self.settings: dict[str, Any] = {
            "labels": declared,
            "ignore": ignored,
            "class_axis": self._axis,
        }
        self.tags = self._vocabulary.tags

    def read(self, batch: Batch) -> tuple[Selection, Ragged, Ragged]:
        """Return the sequences that count, and the codes of their true and predicted tags.

        A sequence counts unless its weight is 0 or none of its tokens is left. Weights are one
        for each sequence; or one for each padded token, of which those with 0 are dropped.

        Args:
            batch: What `check` was given.

        Raises:
            ValueError: The batch must be refused.
        """
        host = batch.on_host(with_scores=False) if batch.device else batch
        name = "y_pred" if "y_pred" in batch else "y_score"
        truth, predicted = _column(host["y_true"], "y_true"), _column(batch[name], name)
        if truth.has_scores:
            raise ShapeError(
                "y_true must have one tag or id for each token, but it has more axes; the truth "
                "comes first in update(), and one-hot truth needs an argmax"
            )
        if not (predicted.is_padded and predicted.has_scores):
            truth, predicted = _paired(host, truth, predicted)
        if batch.preview:  # which has shapes and no values
            if predicted.has_scores:
                self._winners(batch, truth, predicted, None)
            nothing = Ragged(np.empty(0, np.int16), np.empty(0, np.intp))
            return _select(host, truth, None)[0], nothing, nothing
        true = self._vocabulary.encode(truth.flat(), "y_true")
        mask = true.not_ignored()
        selection, kept, lengths = _select(host, truth, mask)
        true_codes = self._checked(true, truth, kept)
        if predicted.has_scores:
            codes = self._winners(batch, truth, predicted, kept)
        else:
            codes = self._checked(self._vocabulary.encode(predicted.flat(), name), predicted, kept)
        return selection, Ragged(true_codes, lengths), Ragged(codes, lengths)

    def _checked(self, encoded: Encoded, column: _Column, kept: Array | None) -> Array:
        codes = encoded.codes if kept is None else encoded.codes.take(kept)
        if not len(codes) or all_below(codes, encoded.limit):
            return codes.astype(np.int16, copy=False)
        first = int(((codes < 0) | (codes >= encoded.limit)).argmax())
        item, given = first if kept is None else int(kept[first]), encoded.given
        value = given[item] if type(given) is list else value_at(given, item)
        reason = str(self._vocabulary.why_not(value))
        raise BadValueError(column.name, column.position(item), value, reason)

    def _winners(self, batch: Batch, truth: _Column, scores: _Column, kept: Array | None) -> Array:
        """The id with the highest score at each kept token."""
        if self._classes is None:
            raise ValueError(
                f"{scores.name} has class scores, which need the tag of each column, "
                "as in labels=model.config.id2label"
            )
        shape = _padded_shape(truth) if scores.is_padded else (int(truth.lengths.sum()),)
        if shape is None:
            raise ShapeError(
                f"{scores.name} is padded, but the sequences of y_true differ in length; "
                "pad them too, with the value of ignore="
            )
        tokens = Selection({}, shape, None, batch.device, values_later=batch.preview is not None)
        if kept is not None:
            tokens.kept = batch.device.asarray(kept) if batch.device else kept
            tokens.count = len(kept)
        columns = {"y_true": batch["y_true"], scores.name: scores.items}
        own, axis = Batch(columns, batch.device, batch.preview), self._axis
        try:
            table = ClassScores(
                own, scores.name, scores.items, tokens, self._classes, axis if shape[1:] else -1
            )
            return to_host(table.winners()).astype(np.int16, copy=False)
        except BadValueError as error:
            if scores.is_padded:
                raise
            position = *scores.position(error.position[0]), *error.position[1:]
            raise BadValueError(error.argument, position, error.value, error.reason) from None


def _declared_tags(labels: Any) -> tuple[str, ...] | None:
    if labels is None:
        return None
    if isinstance(labels, Mapping):  # read from JSON, its ids are text
        by_id = {
            other_spelling(k) if isinstance(k, str) else as_label(k): v for k, v in labels.items()
        }
        if by_id.keys() != set(range(len(labels))):
            raise ValueError(
                f"labels must map each id from 0 up to its tag, got {settings.shown(labels)}"
            )
        labels = [by_id[index] for index in range(len(labels))]
    tags: Any = settings.declared_labels(labels)
    if len(tags) > MAX_TAGS or not all(isinstance(tag, str) for tag in tags):
        raise ValueError(f"labels must list up to {MAX_TAGS:,} tags as text, in order of id")
    return tuple(tags)


def _column(given: Any, name: str) -> _Column:
    if (found := unnested(given, name)) is None:
        stays = stays_on_device(given) and len(given.shape) > 2
        return _padded(given if stays else to_coded_or_array(given, name), name)
    items, lengths = found
    if type(items) is list and items and _has_axes(items[0]):
        items = to_array(items, name)
    return _Column(name, items, lengths)


def _has_axes(item: Any) -> bool:
    """Whether it holds a token's class scores, or is a tensor that holds its id."""
    return hasattr(item, "__len__") and not isinstance(item, str | bytes)


def _padded(array: Any, name: str) -> _Column:
    shape = tuple(array.shape)
    if len(shape) < 2 and shape != (0,):
        raise ShapeError(f"{name} has shape {shape}, but {ONE_SEQUENCE}")
    return _Column(name, array, np.full(shape[0], prod(shape[1:2]), np.intp), True)


def _padded_shape(column: _Column) -> tuple[int, ...] | None:
    """The sequences and the tokens of each, if all have one length."""
    if column.is_padded:
        return tuple(column.items.shape[:2])
    lengths = set(column.lengths.tolist()) or {0}
    return (len(column.lengths), *lengths) if len(lengths) == 1 and MISSING not in lengths else None


def _paired(batch: Batch, truth: _Column, predicted: _Column) -> tuple[_Column, _Column]:
    """The two, with sequences of equal lengths. Only those of weight 0 may have had others."""
    first, second = truth.lengths, predicted.lengths
    if truth.is_padded and predicted.is_padded:
        if same_shape(tuple(truth.items.shape), shape := tuple(predicted.items.shape)):
            return truth, predicted
        wanted = tuple(truth.items.shape)
        raise ShapeError(f"{predicted.name} has shape {shape}, but y_true has shape {wanted}")
    if len(first) != len(second):
        raise ShapeError(
            f"{predicted.name} has {len(second):,} sequences, but y_true has {len(first):,}"
        )
    if first.tobytes() == second.tobytes() and (not len(first) or first[first.argmin()] >= 0):
        return truth, predicted
    selection, fits = batch.select_shape(first.shape), (first == second) & (first != MISSING)
    if selection.take(fits).all():
        return truth.only(fits), predicted.only(fits)
    (row,) = selection.position(int(selection.take(fits).argmin()))
    for column in (truth, predicted):
        if column.lengths[row] == MISSING:
            raise BadValueError(column.name, (row,), None, "it is missing")
    raise ShapeError(
        f"{predicted.name}[{row}] has {second[row]:,} tokens, but y_true[{row}] has {first[row]:,}"
    )


def _select(batch: Batch, truth: _Column, mask: Array | None) -> tuple[Selection, Any, Array]:
    """The sequences that count, the places of their tokens (None for all), and their lengths."""
    lengths, tokens = truth.lengths, None
    weights = batch.columns.get("sample_weight")
    if weights is not None and prod(in_place(weights, "sample_weight").shape[1:]) > 1:
        tokens = batch.select_shape(_padded_shape(truth) or lengths.shape, mask)
        kept = tokens.kept
    else:
        kept = None if mask is None or np.count_nonzero(mask) == len(mask) else mask.nonzero()[0]
    if kept is not None:
        lengths = kept.searchsorted(truth.lengths.cumsum())
        lengths[1:] -= lengths[:-1].copy()
    if tokens is not None:
        batch = batch.with_weights(_sequence_weights(tokens, lengths))
    has_tokens = None if np.count_nonzero(lengths) == len(lengths) else lengths > 0
    selection = batch.select_shape(lengths.shape, has_tokens)
    if selection.kept is None:
        return selection, kept, lengths
    places = Ragged(np.arange(lengths.sum()) if kept is None else kept, lengths)[selection.kept]
    return selection, places.values, places.lengths


def _sequence_weights(tokens: Selection, lengths: Array) -> Array | None:
    """The one weight that the kept tokens of each sequence have."""
    if tokens.weights is None:
        return None
    weights, has_tokens = np.zeros(len(lengths)), lengths > 0
    weights[has_tokens] = tokens.weights.take(Ragged(tokens.weights, lengths).starts[has_tokens])
    reason = "a sequence has one weight, so those of its tokens must be equal, or 0 to drop them"
    tokens.require("sample_weight", tokens.weights == weights.repeat(lengths), reason)
    return weights
