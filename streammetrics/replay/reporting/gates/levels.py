"""The groups that the start of a path names, such as `groups.east.groups.*`."""

from collections.abc import Iterator
from functools import lru_cache
from typing import Any, NamedTuple

import numpy as np

from streammetrics.accumulators.base import Accumulator
from streammetrics.accumulators.collection import Collection
from streammetrics.accumulators.grouped import Grouped
from streammetrics.accumulators.support.nesting import Container
from streammetrics.accumulators.window import Window
from streammetrics.inputs.arrays import Array
from streammetrics.inputs.labels.columns import other_spelling
from streammetrics.parts import State
from streammetrics.replay.counting.one_class import with_undefined_averages
from streammetrics.replay.counting.slices import innermost_template, without_groups
from streammetrics.results import GroupedResult
from streammetrics.results.containers.keys import key_parts

ANY = "*"
GROUPS = "groups."

Keys = tuple[str, ...]


class PathLevel(NamedTuple):
    """The groups of one slicing at one depth. Those inside others have the outer keys too.

    Attributes:
        slicing: Its name in a path; empty if it is the only one.
        widths: How many keys each depth adds.
    """

    slicing: str
    grouped: GroupedResult[Any]
    widths: tuple[int, ...]

    def readings(self, path: str) -> Iterator[tuple[Keys, str]]:
        """Each way to read a path as keys of this level and a rest. Keys may hold dots."""
        named = bool(self.slicing)  # the name is read like one more key
        for keys, rest in _readings(path, (self.widths[0] + named, *self.widths[1:])):
            if not named or keys[0] in (self.slicing, ANY):
                yield keys[named:], rest

    def indices(self, keys: Keys, *, wild: bool) -> Array:
        """Of the groups with these keys. A star is any key, if `wild`."""
        matches = np.ones(len(self.grouped), bool)
        for column, key in zip(self.grouped.group_keys.columns, keys, strict=True):
            if not (wild and key == ANY):
                spellings = [x for x in (key, other_spelling(key)) if x is not None]
                matches &= np.any([column == x for x in spellings], 0)
        return np.flatnonzero(matches)

    def keys(self, index: int) -> Keys:
        return tuple(map(str, key_parts(self.grouped.group_keys.take([index])[0])))

    def prefix(self, keys: Keys) -> str:
        """The start of the paths of a group."""
        parts = iter(keys)
        depths = [".".join(next(parts) for _ in range(width)) for width in self.widths]
        return f"{GROUPS}{self.slicing}{'.' * bool(self.slicing)}{'.groups.'.join(depths)}."

    def name(self, index: int) -> str:
        """For a person."""
        keys = [key or '""' for key in self.keys(index)]
        return f"{self.slicing} {'/'.join(keys)}".lstrip()


def _readings(path: str, widths: tuple[int, ...]) -> Iterator[tuple[Keys, str]]:
    if not widths:
        yield (), path
    elif path.startswith(GROUPS):
        for keys, rest in _leading_keys(path.removeprefix(GROUPS), widths[0]):
            yield from (((*keys, *more), end) for more, end in _readings(rest, widths[1:]))


def _leading_keys(path: str, count: int) -> Iterator[tuple[Keys, str]]:
    if not count:
        yield (), path
        return
    if count > 1 and path.startswith(f"{ANY}."):  # a last star stands for all the keys left
        yield (ANY,) * count, path[2:]
    for dot in (place for place, char in enumerate(path) if char == "."):
        for keys, rest in _leading_keys(path[dot + 1 :], count - 1):
            yield (path[:dot], *keys), rest


def inner_levels(
    outer: PathLevel, accumulator: Accumulator[Any], state: State
) -> Iterator[PathLevel]:
    """The groups inside a slicing's groups, all side by side so that a column reads them all."""
    accumulator, state = _unwrapped(accumulator, state)
    if outer.slicing:
        member = accumulator.settings[outer.slicing]
        accumulator, state = _unwrapped(member, state[outer.slicing])
    while True:
        accumulator, state = _unwrapped(accumulator.settings["template"], state["groups"].inner)
        if not isinstance(accumulator, Grouped):
            return
        is_collection = isinstance(innermost_template(accumulator), Collection)
        inner, parents = accumulator.result(state, 0.0), state["groups"].parents
        outer = _crossed(outer, inner, parents, is_collection)
        yield outer


def _unwrapped(accumulator: Any, state: State) -> tuple[Accumulator[Any], State]:
    """Past the containers that add nothing to a path."""
    if isinstance(accumulator, Window):
        return _unwrapped(accumulator.settings["template"], state["steps"].pooled())
    # Only a Jackknife around other containers has this. Its class is slow to import.
    inside = getattr(accumulator, "_inside", None)
    if inside is not None and isinstance(accumulator, Container):
        return _unwrapped(inside, state)
    return accumulator, state


def _crossed(
    outer: PathLevel, inner: GroupedResult[Any], parents: Array, is_collection: bool
) -> PathLevel:
    """`inner` is as it was counted. `outer` may have gained members, or had some replaced."""
    around = outer.grouped
    outer_at = lru_cache(1)(around.result_at)
    lone = None if is_collection else next(iter(without_groups(around)))

    def column(metric: str) -> Array | None:
        if around._fast_column(metric) is None:
            return None
        return inner._fast_column(metric if not lone or metric == "n" else metric[len(lone) + 1 :])

    grouped = GroupedResult(
        around.n,
        around.names + inner.names,
        (*(keys.take(parents) for keys in around.group_keys.columns), *inner.group_keys.columns),
        lambda index: outer_at(int(parents[index]))[inner.group_keys.take([index])[0]],
        lambda: around.overall.overall,
        column,
    )
    widths = (*outer.widths, len(inner.names))
    return PathLevel(outer.slicing, with_undefined_averages(grouped), widths)
