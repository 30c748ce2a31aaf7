"""The metrics as --json nests them. Groups are made a few at a time, as there may be millions."""

import json
from collections.abc import Iterator
from itertools import chain, groupby
from typing import Any, TypeAlias

from streammetrics.accumulators.base import Accumulator
from streammetrics.parts import State
from streammetrics.replay.counting.slices import Slices
from streammetrics.replay.reporting.blocks.levels import StateLevel
from streammetrics.replay.reporting.reshaping import period_order
from streammetrics.results import ConfusionResult, GroupedResult
from streammetrics.results.base import MOST_LISTED
from streammetrics.results.containers.keys import key_parts
from streammetrics.results.uncertainty.views import without_jackknife

# An accumulator, and its state when the report was made.
Accumulated: TypeAlias = tuple[Accumulator[Any], State]
# An object whose entries are not made yet. A value is ready for JSON, or another such object.
Entries: TypeAlias = Iterator[tuple[str, Any]]


def metrics(slices: Slices, result: Any) -> dict[str, Any]:
    """Each member's `to_dict()`. One that is named like the tree's own keys gets an underscore."""
    members = slices.members(result)
    found = {}
    for name, member in members.items():
        key = name
        while key in ("rows", "groups") or (key != name and key in members):
            key += "_"
        found[key] = member.to_dict()
    return found


def groups(slices: Slices, counted: Accumulated | None = None) -> Entries:
    """The entry "groups" if there are any, and the "periods" of all rows if groups have periods.

    Several slicings each have an object in "groups".
    If the slices are just what was `counted`, many groups are read in blocks from that.
    """
    each = ((name, _slicing(slices, name, counted)) for name in slices.slicings)
    if slices.slicings:
        yield "groups", each if len(slices.slicings) > 1 else next(each)[1]
        name, first = next(iter(slices.slicings.items()))
        if isinstance(first.overall, GroupedResult) and first.overall.names == ("time",):
            yield "periods", _slicing(slices, name, counted, pooled=True)


def _slicing(
    slices: Slices, name: str, counted: Accumulated | None, *, pooled: bool = False
) -> Entries:
    """If it is `pooled`, its inner groups over all the rows."""
    grouped = slices.slicings[name].overall if pooled else slices.slicings[name]
    inside = len(grouped.overall) if isinstance(grouped.overall, GroupedResult) else 1
    if len(grouped) * inside <= MOST_LISTED:
        return _keyed(slices, grouped)
    if slices.has_units:  # the intervals of so many groups would take too long
        return _keyed(slices, without_jackknife(grouped))
    confusion = slices.overall().get("confusion")
    is_binary = isinstance(confusion, ConfusionResult) and len({*confusion.cells()[0]}) == 2
    level = counted and StateLevel.of(*counted, name, is_binary=is_binary, pooled=pooled)
    return _in_blocks(level, 0) if level else _keyed(slices, grouped)


def _in_blocks(level: StateLevel, parent: int) -> Entries:
    slots: Iterator[tuple[Any, int]] = level.slots_in(parent)
    if level.is_time:
        pairs = list(slots)
        slots = map(pairs.__getitem__, period_order([key for key, _ in pairs]))

    def group(slot: int) -> Any:
        entries = level.entries_at(slot)
        if level.inner is None:
            return entries
        return chain(entries.items(), [("groups", _in_blocks(level.inner, slot))])

    return _nested(((key_parts(key), group(slot)) for key, slot in slots), level.key_count)


def _keyed(slices: Slices, grouped: GroupedResult[Any]) -> Entries:
    parts = ((key_parts(key), _group(slices, part)) for key, part in grouped.items())
    return _nested(parts, len(grouped.names))


def _nested(
    parts: Iterator[tuple[tuple[Any, ...], Entries]], levels: int, depth: int = 0
) -> Entries:
    """Crossed keys nest, a level for each. They come sorted."""
    if depth == levels - 1:
        return ((str(key[depth]), part) for key, part in parts)
    runs = groupby(parts, lambda pair: pair[0][depth])
    return ((str(key), _nested(run, levels, depth + 1)) for key, run in runs)


def _group(slices: Slices, part: Any) -> Entries:
    yield "rows", part.n
    yield from metrics(slices, part).items()
    if isinstance(part, GroupedResult):
        yield "groups", _keyed(slices, part)


def as_dict(entries: Entries) -> dict[str, Any]:
    return {key: as_dict(x) if isinstance(x, Iterator) else x for key, x in entries}


def as_json(entries: Entries) -> Iterator[str]:
    """The text of `json.dumps(as_dict(entries))`, in pieces."""
    yield "{"
    for place, (key, value) in enumerate(entries):
        yield f"{', ' if place else ''}{json.dumps(key)}: "
        if isinstance(value, Iterator):
            yield from as_json(value)
        else:
            yield json.dumps(value, allow_nan=False)
    yield "}"
