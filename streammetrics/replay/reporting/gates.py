"""A report's numbers by their dotted paths, and whether they keep a limit."""

from typing import NamedTuple

from streammetrics.replay.counting.slices import Slices
from streammetrics.replay.reporting import tree
from streammetrics.replay.reporting.notes import remedy_flags
from streammetrics.results import CollectionResult, GroupedResult, Result, text
from streammetrics.results.base import UnknownKeyError
from streammetrics.results.metrics import lookup
from streammetrics.results.metrics.facts import known_direction
from streammetrics.results.metrics.names import dotted_paths
from streammetrics.results.records import Reading
from streammetrics.results.roc.ranking import ROUNDING


class Found(NamedTuple):
    reading: Reading
    higher_is_better: bool | None = None


def require_likely_side(path: str, limit: float, *, at_least: bool) -> None:
    """Refuse a limit on the wrong side before any row is read, if the path's end shows that."""
    _require_side(path, limit, at_least, known_direction(path.rpartition(".")[2]))


def _require_side(path: str, limit: float, at_least: bool, higher_is_better: bool | None) -> None:
    if higher_is_better not in (None, at_least):
        wrong, right = ("under", "over") if at_least else ("over", "under")
        raise ValueError(
            f"{'higher' if higher_is_better else 'lower'} is better for {path}, so "
            f"--fail-{wrong} would pass a bad model; pass --fail-{right} {path}={limit}"
        )


class Numbers:
    """`counts` are the report's own numbers, such as "skipped"."""

    def __init__(self, slices: Slices, counts: dict[str, int]) -> None:
        self._slices = slices
        self._counts = counts

    def named(self, path: str) -> Found:
        """ValueError, with the paths that there are, if the report has no such number."""
        if (found := self._find(path)) is not None:
            return found
        slices = self._slices
        paths = dotted_paths({"rows": 0} | tree.metrics(slices, slices.first))
        near = [name for name in paths if name.endswith("." + path.rpartition(".")[2])]
        known = ", ".join(sorted(near or paths, key=lambda name: name.count("."))[:16])
        places = [f"groups.{name}." * bool(name) or "groups." for name in slices.slicings]
        groups = " or ".join(f"{place}KEY" for place in places)
        groups = groups and f", and the same under {groups}"
        raise ValueError(f"the report has no {path!r}; it has {known}{groups}")

    def keeps(self, path: str, limit: float, *, at_least: bool) -> bool:
        """Whether the exact value is at least, or else at most, the limit. NaN is neither."""
        (value, low, high), higher_is_better = self.named(path)
        _require_side(path, limit, at_least, higher_is_better)
        # Bounds too narrow to make a result crowded count here as well.
        lowest, highest = (self._find(f"{path}_bounds.{end}") for end in (0, 1))
        if lowest and highest:
            low, high = lowest.reading.value, highest.reading.value
        margin = 2 * ROUNDING
        is_open = low + margin < limit <= high if at_least else low <= limit < high - margin
        if is_open and high - low > 2 * margin:
            side = "least" if at_least else "most"
            flags = remedy_flags(self._slices.result) or "a higher --max-bins"
            raise ValueError(
                f"cannot tell if {path} is at {side} {limit}: scores share bins, so it is only "
                f"known to be {text.span(low, high, 6)}; replay again with {flags}"
            )
        return value >= limit if at_least else value <= limit

    def _find(self, path: str) -> Found | None:
        if path in self._counts:
            return Found(Reading(self._counts[path]))
        for name, grouped in self._slices.slicings.items():
            prefix = f"groups.{name}." if name else "groups."
            if path.startswith(prefix) and (found := self._in_group(grouped, path[len(prefix) :])):
                return found
        return self._metric(self._slices.first, path)

    def _in_group(self, grouped: GroupedResult[Result], path: str) -> Found | None:
        for key, rest in grouped.split_path(path):
            part, found = grouped[key], None
            if isinstance(part, GroupedResult) and rest.startswith("groups."):
                found = self._in_group(part, rest.removeprefix("groups."))
            if found := found or self._metric(part, rest):
                return found
        return None

    def _metric(self, result: Result, path: str) -> Found | None:
        if path == "rows":
            return Found(Reading(result.n))
        # With all the rows as a second sample, a class that a group lacks is undefined there.
        parts = (result, self._slices.first)
        samples = [CollectionResult(part.n, self._slices.members(part)) for part in parts]
        try:
            reader = lookup.reader(path, samples)
        except UnknownKeyError:
            return None
        return Found(reader.read(samples[0]), known_direction(reader.quantity))
