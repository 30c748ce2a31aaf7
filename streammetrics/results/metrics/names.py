"""The two ways to spell a metric's name: a key of `scalars()`, and a path into `to_dict()`."""

import json
import math
import re
from collections.abc import Iterable, Iterator, Mapping, Sequence
from typing import Any

import numpy as np

from streammetrics.inputs.labels.columns import Label

# These hold numbers, but the numbers are classes or scores, or depend on which classes occur.
_NOT_METRICS = ("matrix", "cells", "label", "labels", "crowded")
_EXCLUDING = "\0excluding "
_EDGE = r"-?(?:inf|\d[^\s,()\[\]]*)"
_BAND = re.compile(rf"[(\[]({_EDGE}), ({_EDGE})[)\]]")
# MLflow stores a key as a path, so a slash may not begin or end it, or touch a dot or a slash.
_UNSAFE = re.compile(r"[^A-Za-z0-9_./-]|/(?:(?<![^.]/)|(?![^./]))")


def logger_key(name: str) -> str:
    """A key that every logger keeps whole: 猫 becomes u732b, and (50, 80] becomes 50_to_80."""
    return _UNSAFE.sub(_escape, _BAND.sub(r"\1_to_\2", name) if ", " in name else name)


def _escape(match: re.Match[str]) -> str:
    return "_" if match[0] == " " else f"u{ord(match[0]):04x}"


def logger_keys(items: Iterable[tuple[str, float]]) -> dict[str, float]:
    """The items in order under their logger keys, where a repeated key gets a number."""
    scalars: dict[str, float] = {}
    for name, value in items:
        key = stem = logger_key(name)
        repeats = 1
        while key in scalars:
            repeats += 1
            key = f"{stem}.{repeats}"
        scalars[key] = float(value)
    return scalars


def label_keys(metric: str, labels: Sequence[Label]) -> list[str]:
    """The key of this metric for each class, such as "f1_cat"."""
    return list(logger_keys((f"{metric}_{label}", 0) for label in labels))


def split_label_key(
    key: str, metrics: Iterable[str], labels: Sequence[Label]
) -> tuple[str, int] | None:
    """The metric and the index of the class that a key such as "f1_cat" names, if it does."""
    for metric in metrics:
        if key.startswith(f"{metric}_") and key in (keys := label_keys(metric, labels)):
            return metric, keys.index(key)
    return None


def excluding(metric: str, labels: Sequence[str]) -> str:
    """The name by which a column gives a metric whose averages leave out the labels so spelled."""
    return f"{metric}{_EXCLUDING}{json.dumps(list(labels))}" if labels else metric


def split_excluded(metric: str) -> tuple[str, list[str]]:
    name, found, labels = metric.partition(_EXCLUDING)
    return name, json.loads(labels) if found else []


def split_unaveraged(
    metric: str, labels: Sequence[Label], ignore: Sequence[Label]
) -> tuple[str, Sequence[Label]]:
    """The metric of a column's name, and the labels that its averages leave out."""
    name, excluded = split_excluded(metric)
    return name, [*ignore, *(x for x in labels if str(x) in excluded)] if excluded else ignore


def dotted_paths(tree: Any, toward: str | None = None) -> dict[str, float]:
    """The numbers in nested dicts and lists; with `toward`, only those on the way to that path.

    A list's entries go by their `label` if they have one, and else by their place.
    """
    return dict(_numbers(tree, "", None if toward is None else f"{toward}."))


def _numbers(tree: Any, path: str, toward: str | None) -> Iterator[tuple[str, float]]:
    if toward is not None and not toward.startswith(path):
        return
    if isinstance(tree, Mapping):
        for key, part in tree.items():
            if key not in _NOT_METRICS:
                yield from _numbers(part, f"{path}{key}.", toward)
    elif isinstance(tree, list | tuple | np.ndarray):
        for place, part in enumerate(tree):
            key = part.get("label", place) if isinstance(part, dict) else place
            yield from _numbers(part, f"{path}{key}.", toward)
    elif tree is None or isinstance(tree, int | float | np.number):
        yield path[:-1], math.nan if tree is None else float(tree)
