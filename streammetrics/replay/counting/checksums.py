"""Hashes of rows that do not depend on the model, to show whether two sides hold the same rows."""

import zlib
from collections.abc import Iterable, Sequence
from typing import Any

import numpy as np

from streammetrics.inputs.arrays import Array
from streammetrics.inputs.arrays.hashing import scramble
from streammetrics.inputs.labels.columns import Coded, Label
from streammetrics.replay.counting.accounts import CHECKSUM_MASK


def row_hashes(
    units: Array, truth: Coded, classes: Sequence[Label] | None, weights: Array | None
) -> dict[str, Array]:
    """For each row, a hash of its "unit", and of that with its "truth" and with its "weight"."""
    own = _mixed(units, 1)
    labels = _words(0 if label == -1 else label for label in truth.values).take(truth.codes)
    if labels.ndim > 1:  # by name, as the labels of a multilabel log may come in any order
        labels = labels @ _words(classes or ())
    hashes = {"unit": own, "truth": _mixed(own, labels)}
    if weights is not None:
        with np.errstate(over="ignore"):  # one side may hold them in 32 bits
            hashes["weight"] = _mixed(own, weights.astype(np.float32).view(np.int32))
    return hashes


def checksums(hashes: dict[str, Array]) -> dict[str, int]:
    return {name: int(own.sum()) & CHECKSUM_MASK for name, own in hashes.items()}


def _words(labels: Iterable[Any]) -> Array:
    return np.array([zlib.crc32(ascii(label).encode()) for label in labels], np.int64)


def _mixed(numbers: Array, others: Array | int) -> Array:
    mixed: Array = numbers + others
    scramble(mixed)
    return mixed
