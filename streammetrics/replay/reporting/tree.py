"""The metrics as --json nests them. Groups are made one at a time, as there may be millions."""

import json
from collections.abc import Iterator
from itertools import groupby
from typing import Any, TypeAlias

from streammetrics.replay.counting.slices import Slices
from streammetrics.results import GroupedResult
from streammetrics.results.containers.keys import key_parts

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


def groups(slices: Slices) -> Entries:
    """The entry "groups" if there are any. Several slicings each have an object in it."""
    each = ((name, _keyed(slices, grouped)) for name, grouped in slices.slicings.items())
    if slices.slicings:
        yield "groups", each if len(slices.slicings) > 1 else next(each)[1]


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
