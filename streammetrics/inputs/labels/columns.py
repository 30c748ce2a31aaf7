"""What a label is, and columns of labels in a form that is quick to count."""

import sys
from collections.abc import Iterable
from dataclasses import dataclass
from decimal import Decimal
from functools import lru_cache
from numbers import Real
from typing import Any, TypeAlias

import numpy as np

from streammetrics.inputs.arrays import CHUNK, Array, chunks, in_place, is_missing, library_of
from streammetrics.inputs.arrays.ops import lookup, ops, to_host

Label: TypeAlias = int | str
NOT_A_LABEL = "it must be an integer or a string"


def as_label(value: Any) -> Label | None:
    """The one spelling of a label (1, 1.0 and True are all 1), or None if it is not a label."""
    if type(value) is int or type(value) is str:
        return value
    if isinstance(value, str):
        return str.__str__(value)  # the text itself, whatever a subclass prints
    if isinstance(value, Real | Decimal | np.bool_) and not isinstance(value, np.timedelta64):
        number: Any = value
        try:
            return int(number) if int(number) == number else None
        except (ValueError, OverflowError):
            return None
    return None


def why_not_a_label(value: Any, hint: str = "") -> str:
    """`hint` is added for a fraction, which is most likely a score in the wrong place."""
    if is_missing(value):
        return "it is missing"
    return NOT_A_LABEL + (hint if isinstance(value, float) else "")


def other_spelling(label: Label) -> Label | None:
    """The label of the other type that prints the same: 3 for "3", and "3" for 3."""
    if isinstance(label, int):
        return str(label)
    if label.removeprefix("-").isdecimal() and len(label) < 100 and str(int(label)) == label:
        return int(label)
    return None


@lru_cache(maxsize=2)
def index_labels(count: int) -> tuple[int, ...]:
    """The labels 0, 1, ... of unnamed classes. Shared, as a vocabulary's take a while to make."""
    return tuple(range(count))


def sort_labels(labels: Iterable[Label]) -> list[Label]:
    """Numbers first, then strings."""
    labels = list(labels)
    if len(set(map(type, labels))) == 1:
        return sorted(labels)
    numbers = sorted(label for label in labels if isinstance(label, int))
    return [*numbers, *sorted(label for label in labels if isinstance(label, str))]


@dataclass(slots=True)
class Coded:
    """A column held as indices into a list of values, which may repeat or go unused.

    `mixed` declares that numbers and strings share this column by design, so that a batch which
    happens to hold only one kind is not taken for a mix-up of types.
    """

    codes: Array
    values: list[Any]
    mixed: bool = False

    @property
    def shape(self) -> tuple[int, ...]:
        return tuple(self.codes.shape)

    def with_codes(self, codes: Array) -> "Coded":
        return Coded(codes, self.values, self.mixed)

    def expanded(self) -> Array:
        """The values themselves, as objects on the host."""
        return np.fromiter(self.values, object, len(self.values)).take(to_host(self.codes))

    def compacted(self) -> "Coded":
        """The same column with only the values that occur."""
        occurs = np.zeros(len(self.values), dtype=bool)
        codes: Any = self.codes
        if not isinstance(codes, np.ndarray):
            codes = np.flatnonzero(to_host(codes.long().bincount()))
        for part in chunks(len(codes), max(len(occurs), CHUNK)):
            occurs[codes[part]] = True
            if occurs.all():
                return self
        values = [self.values[code] for code in np.flatnonzero(occurs).tolist()]
        return Coded(lookup(occurs.cumsum() - 1, self.codes), values, self.mixed)


# An array here holds integers or booleans, which stand for themselves.
LabelColumn: TypeAlias = Array | Coded


def to_coded_or_array(values: Any, name: str) -> Coded | Array:
    """A data frame's text, categories or nullable values as codes; anything else as an array."""
    if isinstance(values, Coded):
        return values
    if type(values) is np.ndarray and values.dtype.kind in "fiub":
        return values
    encode = _ENCODERS.get(library_of(values))
    coded = encode(values) if encode else None
    return in_place(values, name) if coded is None else coded


def to_label_column(values: Any, name: str) -> LabelColumn:
    """`values` as a label column. Its values are not yet checked."""
    if type(values) is np.ndarray and values.dtype.kind in "iub":
        return values
    array = to_coded_or_array(values, name)
    if isinstance(array, Coded):
        return array
    if not isinstance(array, np.ndarray):
        return _tensor_labels(array, name)
    if array.dtype.kind in "iub":
        return array
    if array.dtype.kind == "f":
        with np.errstate(invalid="ignore"):
            integers = array.astype(np.int64)
        if (integers == array).all() and not (integers == np.iinfo(np.int64).max).any():
            return integers
    coded = factorize(array.ravel())
    return coded.with_codes(coded.codes.reshape(array.shape))


def _tensor_labels(tensor: Any, name: str) -> Any:
    if not tensor.is_floating_point():
        return tensor
    if ((tensor == tensor.floor()) & (tensor.abs() < 2.0**62)).all():
        return tensor.long()
    column = to_label_column(to_host(tensor), name)  # a fraction or NaN, maybe in a dropped row
    move = ops(tensor).asarray
    return column.with_codes(move(column.codes)) if isinstance(column, Coded) else move(column)


def factorize(array: Array) -> Coded:
    """A flat array as indices into its distinct values."""
    if not isinstance(array, np.ndarray):
        values, codes = array.unique(return_inverse=True)
        return Coded(codes, values.tolist())
    if array.dtype.kind == "M":
        coded = factorize(array.astype(np.int64))
        return Coded(coded.codes, list(np.array(coded.values, np.int64).astype(array.dtype)))
    if array.dtype.kind not in "Uiuf" or array.dtype.itemsize % 4 or len(array) < 512:
        # tolist() would turn durations into plain integers.
        return _factorize_objects(list(array) if array.dtype.kind == "m" else array.tolist())
    codes, leaders = zip(*(_group_by_hash(array[part]) for part in chunks(len(array))), strict=True)
    # Few values are left by now, unless nearly all are distinct.
    values, merged = np.unique(np.concatenate(leaders), return_inverse=True)
    tables = np.split(merged, np.cumsum([len(part) for part in leaders[:-1]], dtype=np.intp))
    codes = tuple(table.take(part) for table, part in zip(tables, codes, strict=True))
    return Coded(np.concatenate(codes), values.tolist())


def _factorize_objects(items: list[Any]) -> Coded:
    if items and getattr(items[0], "tzinfo", None):  # times in a repeated hour compare as equal
        return Coded(np.arange(len(items)), items)
    try:
        index: dict[Any, int] = dict.fromkeys(items, 0)
    except TypeError:  # something unhashable, which is refused later unless its row is dropped
        return Coded(np.arange(len(items)), items)
    index = dict(zip(index, range(len(index)), strict=True))
    return Coded(np.fromiter(map(index.__getitem__, items), np.intp, len(items)), list(index))


def _group_by_hash(array: Array) -> tuple[Array, Array]:
    """Codes, and the values that they stand for, in which a value may still repeat.

    Each row takes the code of the last row with its hash, or keeps its own if the two differ.
    """
    array = np.ascontiguousarray(array)
    words = array.view(np.uint32).reshape(len(array), -1)
    multipliers = np.full(words.shape[1], 0x9E3779B1, np.uint32).cumprod(dtype=np.uint32)
    slots = (np.einsum("ij,j->i", words, multipliers) >> 14).astype(np.intp)
    rows = np.arange(len(array))
    table = np.empty(1 << 18, np.intp)
    table[slots] = rows
    leaders = table.take(slots)
    collided = np.flatnonzero(words != words.take(leaders, axis=0)) // words.shape[1]
    leaders[collided] = collided
    distinct = np.flatnonzero(leaders == rows)
    rows[distinct] = np.arange(len(distinct))
    return rows.take(leaders), array.take(distinct)


# Data frame libraries encode their own text faster than Python can, and keep large integers exact
# beside nulls. Each function returns None for a column that NumPy takes as it is.


def _with_missing(codes: Array, values: list[Any]) -> Coded:
    """Give code -1 a value of its own."""
    if len(codes) and codes.min() < 0:
        return Coded(codes.astype(np.intp) + 1, [None, *values])
    return Coded(codes, values)


def _from_pandas(column: Any) -> Coded | None:
    if getattr(column, "ndim", 0) != 1 or isinstance(column.dtype, np.dtype):
        return None
    array = getattr(column, "array", column)
    if column.dtype.name == "category" and len(array.categories) <= len(array):
        return _with_missing(array.codes, array.categories.tolist())
    if hasattr(column.dtype, "pyarrow_dtype"):
        return _from_arrow(array.__arrow_array__())
    if column.dtype.kind in "iub" and not array.isna().any():
        return None
    codes, values = array.factorize()
    return _with_missing(codes, values.tolist())


def _from_polars(column: Any) -> Coded | None:
    polars = sys.modules["polars"]
    if not isinstance(column, polars.Series) or column.dtype.is_nested():
        return None
    if column.dtype in (polars.String, polars.Categorical, polars.Enum):
        if column.dtype != polars.Enum:
            column = column.cast(polars.Enum(column.drop_nulls().unique().cast(polars.String)))
        codes = column.to_physical().cast(polars.Int64).fill_null(-1)
        return _with_missing(codes.to_numpy(), column.dtype.categories.to_list())
    if column.dtype.is_temporal():  # NumPy would drop its time zone
        codes = column.rank("dense").cast(polars.Int64).fill_null(0) - 1
        return _with_missing(codes.to_numpy(), column.drop_nulls().unique().sort().to_list())
    return (
        _factorize_objects(column.to_list())
        if column.has_nulls() or "128" in str(column.dtype)
        else None
    )


def _from_arrow(column: Any) -> Coded | None:
    types = sys.modules["pyarrow"].types
    if not hasattr(column, "dictionary_encode"):
        return None
    if not types.is_dictionary(column.type):
        if types.is_nested(column.type) or types.is_null(column.type):
            return None
        plain = types.is_primitive(column.type) and not types.is_temporal(column.type)
        if plain and not column.null_count:
            return None
    encoded = column.dictionary_encode()
    if hasattr(encoded, "combine_chunks"):
        encoded = encoded.combine_chunks()
    indices = encoded.indices.cast("int64").fill_null(-1) if encoded.null_count else encoded.indices
    codes = indices.to_numpy().astype(np.int64, copy=False)
    return _with_missing(codes, encoded.dictionary.to_pylist())


_ENCODERS = {"pandas": _from_pandas, "polars": _from_polars, "pyarrow": _from_arrow}
