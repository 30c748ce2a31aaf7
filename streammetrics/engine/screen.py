"""A quick test that a small batch cannot be refused, so that `check` can see it later, in bulk."""

from collections.abc import Iterable, Iterator, Sequence
from itertools import groupby
from operator import itemgetter
from typing import Any, NamedTuple, TypeAlias

import numpy as np

from streammetrics.inputs.arrays import CHUNK, as_codes
from streammetrics.inputs.scores import are_scores

# Two dtypes, and two columns as bytes: the cheapest way to copy.
Pair: TypeAlias = tuple[Any, Any, bytes, bytes]


class Screen(NamedTuple):
    """Flat truth in 0..`truth`-1 is fine beside labels in 0..`labels`-1, or else any scores."""

    truth: int
    labels: int | None = None

    def passed(self, truth: Any, values: Any) -> Pair | None:
        if not (truth.ndim == values.ndim == 1 and 0 < len(truth) == len(values) <= CHUNK):
            return None
        truth_limit, label_limit = self
        truth = as_codes(truth, truth_limit)
        if label_limit is not None:
            values = as_codes(values, label_limit)
        elif not are_scores(values):
            return None
        if truth is None or values is None:
            return None
        return truth.dtype, values.dtype, truth.tobytes(), values.tobytes()


def strictest(screens: Sequence[Screen | None]) -> Screen | None:
    """The screen that passes only what all of these do."""
    known = [screen for screen in screens if screen is not None]
    labels = [screen.labels for screen in known if screen.labels is not None]
    if len(known) < len(screens) or len(labels) not in (0, len(known)):
        return None
    return Screen(min(screen.truth for screen in known), min(labels, default=None))


def joined_pairs(pairs: Iterable[Pair]) -> Iterator[dict[str, Any]]:
    """The columns of a few long batches."""
    for (truth_type, value_type), alike in groupby(pairs, itemgetter(0, 1)):
        _, _, truths, values = zip(*alike, strict=True)
        column = np.frombuffer(b"".join(values), value_type)
        truth = np.frombuffer(b"".join(truths), truth_type)
        yield {"y_true": truth, "y_pred": column, "y_score": column}
