"""Constructor arguments, checked and given one spelling, so that equal settings compare equal."""

from collections import Counter
from collections.abc import Iterable, Mapping, Sequence
from itertools import islice
from numbers import Integral, Real
from typing import Any

from streammetrics.inputs.errors import shorten
from streammetrics.inputs.labels.codebook import MAX_LABELS
from streammetrics.inputs.labels.columns import Label, as_label, other_spelling, sort_labels


def shown(value: Any) -> str:
    return shorten(repr(value))


def one_label(name: str, value: Any) -> Label:
    label = as_label(value)
    if label is None:
        raise ValueError(f"{name} takes integers or strings, got {shown(value)}")
    return label


def _as_python(values: Any) -> Any:
    """An array of any library as a list. Anything else stays as it is."""
    values = values.tolist() if hasattr(values, "tolist") else values
    return values.to_pylist() if hasattr(values, "to_pylist") else values


def _labels(name: str, values: Any) -> list[Label]:
    values = _as_python(values)
    if isinstance(values, str | bytes) or not isinstance(values, Iterable):
        values = [values]
    return [one_label(name, value) for value in values]


def declared_labels(values: Any) -> tuple[Label, ...] | None:
    if values is None:
        return None
    unordered = isinstance(values, Mapping | set | frozenset)  # a dict's order may not be its ids'
    if unordered or isinstance(values, str | Integral):
        raise ValueError(
            f"labels must list the classes in order, as in labels=range(10), got {shown(values)}"
        )
    if isinstance(values, range) and values[MAX_LABELS:]:
        values = values[: MAX_LABELS + 1]
    labels = _labels("labels", values)
    if not 0 < len(labels) <= MAX_LABELS:
        raise ValueError(f"labels must list between 1 and {MAX_LABELS:,} classes")
    distinct = set(labels)
    if len(distinct) < len(labels):
        raise ValueError(f"labels lists {Counter(labels).most_common(1)[0][0]!r} more than once")
    for label in labels:
        if isinstance(label, str) and other_spelling(label) in distinct:
            raise ValueError(f"labels has both {other_spelling(label)!r} and {label!r}")
    return tuple(labels)


def ignored_labels(values: Any, declared: Sequence[Label] | None = None) -> tuple[Label, ...]:
    ignore = () if values is None else tuple(sort_labels(set(_labels("ignore", values))))
    for label in ignore:
        if declared and other_spelling(label) in declared:
            raise ValueError(
                f"ignore has {label!r} but labels has {other_spelling(label)!r}; use one type"
            )
    return ignore


def saved_labels(values: Any) -> tuple[Label, ...]:
    """Labels read from saved state, where they are distinct and sorted."""
    valid = type(values) is list and set(map(type, values)) <= {int, str}
    if not valid or values != sort_labels(set(values)):
        raise ValueError("labels are invalid or out of order")
    return tuple(values)


def whole_number(name: str, value: Any, low: int, high: int) -> int:
    if isinstance(value, bool) or not isinstance(value, Integral) or not low <= int(value) <= high:
        raise ValueError(f"{name} must be an integer from {low:,} to {high:,}, got {value!r}")
    return int(value)


def axis(value: Any) -> int:
    return whole_number("class_axis", value, -32, 31)


def threshold(value: Any, name: str = "threshold") -> float:
    value = value.item() if getattr(value, "shape", None) == () else value
    if not isinstance(value, Real) or value != value:
        raise ValueError(f"{name} must be a number, got {shown(value)}")
    return float(value) + 0.0  # -0.0 is 0.0


def optional_threshold(value: Any) -> float | None:
    return None if value is None else threshold(value)


def label_thresholds(
    values: Any, labels: Sequence[Label] | None
) -> float | tuple[float, ...] | None:
    """One threshold for all labels, or one for each in the order of the columns."""
    if hasattr(values, "items"):  # a pandas Series goes by its index too
        values = _in_order_of(labels, [(one_label("threshold", k), v) for k, v in values.items()])
    values = _as_python(values)
    if isinstance(values, str | bytes | set | frozenset) or not isinstance(values, Iterable):
        return optional_threshold(values)
    each = tuple(threshold(value, "each threshold") for value in islice(values, MAX_LABELS + 1))
    if labels is not None and len(each) != len(labels):
        raise ValueError(f"threshold has {len(each):,} values, but labels has {len(labels):,}")
    if not 0 < len(each) <= MAX_LABELS:
        raise ValueError(f"threshold must list between 1 and {MAX_LABELS:,} values")
    return each[0] if labels is not None and len(set(each)) == 1 else each


def _in_order_of(labels: Sequence[Label] | None, pairs: list[tuple[Label, Any]]) -> list[Any]:
    by_label = dict(pairs)
    wanted = dict.fromkeys(range(len(pairs)) if labels is None else labels)
    if len(by_label) < len(pairs):
        raise ValueError("threshold names a label more than once")
    if unknown := [label for label in by_label if label not in wanted]:
        if labels is None:
            raise ValueError(
                f"threshold names the labels {shown(list(by_label))}; "
                "pass labels= too, in the order of the columns"
            )
        raise ValueError(f"threshold names {shown(unknown)}, but labels is {shown(list(labels))}")
    if missing := [label for label in wanted if label not in by_label]:
        raise ValueError(f"threshold has no value for the labels {shown(missing)}")
    return [by_label[label] for label in wanted]


def choice(name: str, value: Any, options: tuple[str, ...]) -> str:
    if not isinstance(value, str) or value not in options:
        raise ValueError(f"{name} must be one of {', '.join(map(repr, options))}, got {value!r}")
    return str(value)
