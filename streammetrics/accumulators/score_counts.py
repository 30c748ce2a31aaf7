"""One score histogram per column, for the three ROC accumulators."""

from collections.abc import Callable, Iterator
from dataclasses import dataclass
from typing import Any, TypeAlias

from streammetrics.accumulators.counts import Counts
from streammetrics.counting.bins import Bins
from streammetrics.counting.histogram import Histogram
from streammetrics.inputs import settings
from streammetrics.inputs.arrays import Array, chunks
from streammetrics.inputs.rows import Rows
from streammetrics.state_format import read_count, require

DEFAULT_BINS = 1 << 16
MAX_BINS = 1 << 28
_FULL_BUDGET_CLASSES = 16
_FEWEST_BINS = 1 << 10

# Splits rows into each class's scores, positive mask and weights, as arrays that nothing changes.
Splitter: TypeAlias = Callable[[Rows], Iterator[tuple[Array, Array, Array | None]]]


def checked_max_bins(value: Any) -> int:
    return settings.whole_number("max_bins", value, 1, MAX_BINS)


def checked_focus(values: Any) -> tuple[float, ...]:
    return tuple(
        sorted({float(x) + 0.0 for x in (values if hasattr(values, "__iter__") else [values])})
    )


def bins_per_class(max_bins: int | None, classes: int) -> int:
    """`max_bins` if it is set; else the default, which more than 16 classes share."""
    shared = DEFAULT_BINS * _FULL_BUDGET_CLASSES // max(classes, _FULL_BUDGET_CLASSES)
    return max_bins or max(shared, _FEWEST_BINS)


@dataclass(slots=True)
class ClassBins:
    n: int
    classes: list[Bins]

    def fields(self) -> dict[str, Any]:
        return {"n": self.n, "classes": self.classes}

    @classmethod
    def from_fields(cls, fields: dict[str, Any], focus: tuple[float, ...]) -> "ClassBins":
        n, saved = read_count(fields["n"]), fields["classes"]
        classes = [Bins.from_fields(bins, 1, focus) for bins in saved]
        counts = [bins.n for bins in classes]
        require(max(counts, default=0) <= n <= sum(counts), "classes do not match the rows")
        require(n or not classes, "it has classes but no rows")
        return cls(n, classes)


class ClassHistograms(Counts[ClassBins]):
    __slots__ = ("_focus", "_histograms", "_max_bins", "_n", "_split")

    # Every class costs a few calls per count, so wait for longer columns than usual.
    direct_size = 1 << 19
    stage_size = 1 << 20

    def __init__(self, max_bins: int | None, focus: tuple[float, ...], split: Splitter) -> None:
        super().__init__()
        self._focus = focus
        self._max_bins = max_bins
        self._split = split
        self._histograms: list[Histogram] = []
        self._n = 0

    def _open(self, classes: int) -> list[Histogram]:
        if not self._histograms:
            max_bins = bins_per_class(self._max_bins, classes)
            self._histograms = [Histogram(max_bins, self._focus) for _ in range(classes)]
        return self._histograms

    def _count(self, rows: Rows) -> None:
        histograms = self._open(rows.classes)
        for part in chunks(len(rows.truth), max(self.stage_size // rows.classes, 64)):
            for histogram, column in zip(histograms, self._split(rows[part]), strict=True):
                histogram.add(*column, copy=False)
        self._n += len(rows.truth)

    def _merge(self, state: ClassBins) -> None:
        for histogram, bins in zip(self._open(len(state.classes)), state.classes, strict=True):
            histogram.absorb(bins)
        self._n += state.n

    def _freeze(self) -> ClassBins:
        return ClassBins(self._n, [histogram.bins() for histogram in self._histograms])
