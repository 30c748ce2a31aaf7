"""Whether two sources share rows, by their fingerprints alone."""

import os
from bisect import bisect_left
from collections.abc import Hashable, Iterable, Iterator

from streammetrics.replay.sources.identity import names
from streammetrics.replay.sources.identity.fingerprints import LONG_BYTES, MARK_OFFSETS, Source
from streammetrics.replay.sources.identity.samples import digests

_LONG_MARKS = bisect_left(MARK_OFFSETS, LONG_BYTES)
_MARKS_PAST_HALF = 2  # a source's third last mark lies past its middle


def could_share_rows(first: Source, second: Source) -> bool:
    """Rows in the folders `day=1` and `day=2` differ in that column, whatever the files hold."""
    return all(second.partition.get(name, x) == x for name, x in first.partition.items())


def overlap(first: Source, second: Source, *, strict: bool) -> bool:
    """Whether one has rows of the other: it is a copy, an edited copy, a part, or a sequel.

    Short logs may be equal by chance. `strict` takes those for one log too.
    """
    short, long = sorted((first, second), key=lambda source: source.size)
    is_one_file = short.path == long.path and os.path.isabs(short.path)  # not a pipe or a table
    named_alike = names.are_copies(short.path, long.path) or (strict and is_one_file)
    is_long, is_equal = short.row_bytes >= LONG_BYTES, short.size == long.size
    by_size = (is_long or is_equal) if strict else (is_long and is_equal)
    if is_conversion(first, second) or (short.may_start(long) and (named_alike or by_size)):
        return True
    if named_alike and _open_alike(first, second):
        return True
    return _with_values(first, second, by_bytes=_bytes_overlap(short, long))


def overlap_so_far(first: Source, second: Source) -> bool:
    """What shows even while one is half counted, when an equal start may yet be only a warm-up."""
    by_bytes = not _open_alike(first, second) and _share_a_run(first, second)
    return _with_values(first, second, by_bytes=by_bytes)


def _with_values(first: Source, second: Source, *, by_bytes: bool) -> bool:
    """Weigh what the bytes show together with what the rows were read as."""
    if first.values.layout is None or first.values.layout != second.values.layout:
        return first.values.overlap(second.values) or (
            by_bytes and not _are_numbered(first, second)
        )
    # Under one header the bytes tell more, as rows may differ in a column that is not used.
    return by_bytes and (not _are_numbered(first, second) or first.values.overlap(second.values))


def _are_numbered(first: Source, second: Source) -> bool:
    """Row numbers make lines look varied, and yet every such log has the same ones."""
    return first.is_numbered and second.is_numbered


def _bytes_overlap(short: Source, long: Source) -> bool:
    starts_it = short.may_start(long)
    if starts_it and short.opening is not None:
        return True
    if short.ending is not None and short.ending == long.ending:
        may_be_two_models = short.rows == long.rows and not _have_scores(short, long)
        if starts_it or not may_be_two_models:
            return True
    if _open_alike(short, long):
        most = short.marks[:-_MARKS_PAST_HALF]  # different logs may start with the same warm-up
        return most == long.marks[: len(most)] or short.is_nearly(long)
    return _share_a_run(short, long)


def _open_alike(first: Source, second: Source) -> bool:
    return first.opening is not None and first.opening == second.opening


def _share_a_run(first: Source, second: Source) -> bool:
    return first.shares_a_run(second, has_scores=_have_scores(first, second))


def _have_scores(first: Source, second: Source) -> bool:
    """One is enough, as the other may not have been parsed yet."""
    return first.values.has_varied_scores or second.values.has_varied_scores


def is_conversion(first: Source, second: Source) -> bool:
    """Two formats share no bytes, so this goes by their names and rows. A header is a line too."""
    fewer, more = sorted((first.lines, second.lines))
    return 1 < fewer >= more - 1 and names.are_conversions(first.path, second.path)


class Index:
    """Finds the few sources that are worth comparing with another, among thousands."""

    def __init__(self, sources: Iterable[Source] = ()) -> None:
        self._by_key: dict[Hashable, list[Source]] = {}
        self._keys: dict[Source, list[Hashable]] = {}
        for source in sources:
            self.add(source)

    def add(self, source: Source) -> None:
        """Add a source, or note that it has changed."""
        for key in self._keys.pop(source, ()):
            self._by_key[key].remove(source)
            if not self._by_key[key]:
                del self._by_key[key]
        if source.marks:
            self._keys[source] = list({_mark_keys(source)[-1], *_other_keys(source)})
            for key in self._keys[source]:
                self._by_key.setdefault(key, []).append(source)

    def related(self, source: Source) -> list[Source]:
        """The sources that might share rows with this one, longest first."""
        keys = [*_mark_keys(source), *_other_keys(source)] if source.marks else []
        found = {other: None for key in keys for other in self._by_key.get(key, ())}
        others = (x for x in found if x is not source and could_share_rows(source, x))
        return sorted(others, key=lambda other: -other.size)

    def overlapping(self, source: Source, *, strict: bool) -> Iterator[Source]:
        return (other for other in self.related(source) if overlap(source, other, strict=strict))


def _mark_keys(source: Source) -> list[Hashable]:
    return list(enumerate(source.marks[:_LONG_MARKS]))


def _other_keys(source: Source) -> list[Hashable]:
    values = source.values
    runs = [source.opening, source.ending, values.opening]
    runs += [values.total] if values.has_varied_scores else []
    runs += digests([*source.all_samples(), *values.all_samples()])
    return [names.without_format(source.path), *(run for run in runs if run is not None)]
