"""Documents of state format 1, rewritten whole in today's format.

Format 1 kept a state for each group. Each function here takes a list of those and gives the
fields of one state with a slot for each. The usual reader then checks them.
"""

from collections.abc import Sequence
from typing import Any

import numpy as np

from streammetrics import state_format
from streammetrics.counting.histogram.bins import Bins
from streammetrics.counting.histogram.levels import gaps
from streammetrics.counting.keys import KeyColumn, unified
from streammetrics.counting.sparse import Sparse
from streammetrics.counting.tally import Tally, counts_to_fields
from streammetrics.inputs.labels.codebook import MAX_LABELS
from streammetrics.inputs.labels.columns import Coded, sort_labels
from streammetrics.inputs.labels.keys import sort_keys
from streammetrics.inputs.settings import saved_labels
from streammetrics.parts import Marks, Totals, row_fractions
from streammetrics.parts.histograms import DEFAULT_BINS
from streammetrics.state_format import read_array, read_count, require

States = Sequence[dict[str, Any]]


def upgraded(document: dict[str, Any]) -> Any:
    accumulator = document["accumulator"]
    state = _state(accumulator, [document["state"]])
    return state_format.decode(state_format.encode({"accumulator": accumulator, "state": state}))


def _state(accumulator: dict[str, Any], states: States) -> dict[str, Any]:
    kind, settings = accumulator["kind"], dict(accumulator["settings"])
    require(type(kind) is str, "a kind is invalid")
    if kind == "roc" and read_count(settings["max_bins"]) == DEFAULT_BINS:  # which is now shared
        accumulator["settings"] = list((settings | {"max_bins": None}).items())
    if kind == "collection":
        members = [
            [name, _state(member, [state["members"][index] for state in states])]
            for index, (name, member) in enumerate(settings.items())
        ]
        return {"parts": members}
    if kind in ("grouped", "window"):
        return {"parts": [["groups" if kind == "grouped" else "steps", _keyed(settings, states)]]}
    require(kind in _LEAVES, f"format 1 has no kind {kind!r}")
    rows = [read_count((state["bins"] if kind == "roc" else state)["n"]) for state in states]
    parts, fractional = _LEAVES[kind](settings, states)
    return {
        "rows": counts_to_fields(np.array(rows, object)),
        "fractional": np.flatnonzero(fractional),
        "parts": list(parts.items()),
    }


def _keyed(settings: dict[str, Any], states: States) -> dict[str, Any]:
    keys: list[Any] = []
    inner: list[Any] = []
    for state in states:
        own = dict(zip(saved_labels(state["keys"]), state["states"], strict=True))
        keys += (ordered := sort_keys(own))
        inner += map(own.get, ordered)
    values, (codes,) = unified([Coded(np.arange(len(keys)), keys)])
    return {
        "sizes": np.array([len(state["keys"]) for state in states], np.int64),
        "keys": [KeyColumn(values, codes)],
        "state": _state(settings["template"], inner),
        "overall": None,
    }


def _marks(values: Sequence[Any]) -> Marks:
    """From each slot's value, or None."""
    found = np.array(values, object)
    return Marks({value: found == value for value in set(values) - {None}})


def _tally(fields: dict[str, Any], size: int) -> Tally:
    require(type(fields["fractional"]) is bool, "a tally is invalid")
    return Tally.from_fields(fields, size).with_fractional(fields["fractional"])


def _confusion(settings: dict[str, Any], states: States) -> Any:
    declared = [] if settings["labels"] is None else list(settings["labels"])
    own = [declared or saved_labels(state["labels"]) for state in states]
    labels = declared or sort_labels({label for each in own for label in each})
    place, side = dict(zip(labels, range(len(labels)), strict=True)), len(labels)
    keys, tallies = [np.empty(0, np.int64)], []
    for slot, (state, each) in enumerate(zip(states, own, strict=True)):
        rows, columns = np.divmod(read_array(state["cells"]["keys"], np.int64), max(len(each), 1))
        if not declared:
            places = np.array([place[label] for label in each], np.int64)
            rows, columns = places[rows], places[columns]
        keys.append((slot * side + rows) * side + columns)
        tallies.append(_tally(state["cells"]["tally"], len(rows)))
    cells = Sparse(np.concatenate(keys), Tally.join(tallies))
    parts = {
        "pairs": {"labels": [] if declared else labels, "cells": cells},
        "columns": _marks([read_count(x["classes"], MAX_LABELS) or None for x in states]),
    }
    return parts, [tally.fractional for tally in tallies]


def _histograms(saved: Sequence[States]) -> tuple[dict[str, Any], list[bool]]:
    width = max(map(len, saved), default=0)
    parts = [[_bins(fields) for fields in own] or [Bins.empty(width)] for own in saved]
    every = [bins for own in parts for bins in own] or [Bins.empty(0)]
    joined = Bins.join(every, sum(len(bins.low) for bins in every))
    return {"width": width, "bins": joined}, [any(x.tally.fractional for x in own) for own in parts]


def _bins(fields: dict[str, Any]) -> Bins:
    """Format 1 kept no fine ends. A histogram's level is read off its widest bin."""
    low = read_array(fields["low"], np.float64)
    high = read_array(fields["high"], np.float64, len(low))
    level = gaps(low, high).max(initial=0, keepdims=True)
    rows, tally = np.array([read_count(fields["n"])], object), _tally(fields["tally"], 2 * len(low))
    return Bins(np.array([0, len(low)]), low, high, tally, rows, level, level * 0)


def _roc(settings: dict[str, Any], states: States) -> Any:
    saved = [state["bins"] for state in states]
    scores, fractional = _histograms([[bins] if read_count(bins["n"]) else [] for bins in saved])
    require(all(type(state["lowest"]) is int for state in states), "a label is invalid")
    negatives = _marks([-1 if state["lowest"] == -1 else None for state in states])
    return {"scores": scores, "negative": negatives}, fractional


def _class_roc(settings: dict[str, Any], states: States) -> Any:
    scores, fractional = _histograms([state["classes"] for state in states])
    columns = _marks([len(state["classes"]) or None for state in states])
    return {"scores": scores, "columns": columns}, fractional


def _sums(states: States, size: int) -> tuple[Tally, Marks, list[bool]]:
    """The tallies end to end, each of `size` cells."""
    tallies = [_tally(state["tally"], size) for state in states]
    columns = [read_count(x["classes"], MAX_LABELS) if read_count(x["n"]) else None for x in states]
    return Tally.join(tallies), _marks(columns), [tally.fractional for tally in tallies]


def _totals(size: int, **tallies: Tally) -> Totals:
    sums = {name: Sparse(*tally.sparse()) for name, tally in tallies.items()}
    return Totals(size, sums={name: part for name, part in sums.items() if len(part.keys)})


def _top_k(settings: dict[str, Any], states: States) -> Any:
    size = len(settings["k"]) + 1
    tally, columns, fractional = _sums(states, size)
    return {"places": _totals(size, positive=tally), "columns": columns}, fractional


def _multilabel_confusion(settings: dict[str, Any], states: States) -> Any:
    labels = max((read_count(state["classes"], MAX_LABELS) for state in states), default=0)
    size = 4 * labels + 2 if labels else 0
    tally, columns, fractional = _sums(states, size)
    parts = {
        "cells": _totals(size, positive=tally),
        "samples": _totals(row_fractions.size(labels) if labels else 0),
        "lacks": _marks(["samples" if read_count(state["n"]) else None for state in states]),
        "columns": columns,
    }
    return parts, fractional


def _calibration(settings: dict[str, Any], states: States) -> Any:
    bins = read_count(settings["bins"], 100_000)
    tally, columns, _ = _sums(states, 3 * bins + 4)
    cells = np.arange(tally.size).reshape(-1, 3 * bins + 4)
    outcomes, confidence, log_loss, brier, infinite, minus_ones = (
        tally.take(own.ravel())
        for own in np.split(cells, [2 * bins, *range(3 * bins, 3 * bins + 4)], axis=1)
    )
    parts = {
        "outcomes": _totals(2 * bins, positive=outcomes),
        "confidence": _totals(bins, positive=confidence),
        "log_loss": _totals(1, positive=log_loss, infinite=infinite),
        "brier": _totals(1, positive=brier),
        "classes": _totals(max(columns, default=0)),  # format 1 kept neither of these two
        "second_class": _totals(1),
        "columns": columns,
        "negative": _marks([-1 if marked else None for marked in minus_ones.occupied()]),
    }
    fractions = Tally(outcomes.size, {p: limb for p, limb in outcomes.limbs.items() if p < 0})
    return parts, fractions.occupied().reshape(-1, 2 * bins).any(1)


_LEAVES = {
    "confusion": _confusion,
    "roc": _roc,
    "multiclass_roc": _class_roc,
    "multilabel_roc": _class_roc,
    "top_k": _top_k,
    "multilabel_confusion": _multilabel_confusion,
    "calibration": _calibration,
}
