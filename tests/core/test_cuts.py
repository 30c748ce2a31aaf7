"""Where scores are cut into bins, against the definition written out naively."""

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from streammetrics import state_format
from streammetrics.counting.histogram import cuts
from streammetrics.counting.histogram.bins import Bins
from streammetrics.counting.histogram.cuts import Limits
from streammetrics.counting.histogram.levels import (
    LEVELS_PER_HEIGHT,
    cuts_from,
    gaps,
    rare_cuts_from,
    widened,
)
from tests.core.subjects import SCORES

SHAPES = {
    "percent": lambda z: 100 / (1 + np.exp(-9 * z)),
    "normal": lambda z: z,
    "tanh": lambda z: np.tanh(4 * z),
    "cluster": lambda z: 0.3 + z * np.resize([1e-6, 1e-6, 0, 1], len(z)),
    "ties": lambda z: z.round(1),
    "heavy tail": lambda z: np.exp(18 * z),
}


@settings(max_examples=200)
@given(st.lists(SCORES, min_size=3, max_size=60))
def test_levels_nest(scores):
    scores = widened(np.sort(scores))
    steps = gaps(scores[:-1], scores[1:])
    assert ((steps == 0) == (scores[:-1] == scores[1:])).all()
    assert (gaps(scores[:-2], scores[2:]) == np.maximum(steps[:-1], steps[1:])).all()


@pytest.mark.parametrize("shape", SHAPES)
def test_skipping_stretches_finds_the_same_cuts(shape):
    rng = np.random.default_rng(0)
    for height in range(1, 65):
        scores = np.sort(SHAPES[shape](rng.normal(size=rng.integers(1, 400))))
        found = rare_cuts_from(scores, height, int(rng.integers(2, 20)))
        np.testing.assert_array_equal(found, cuts_from(scores, height))


def lowest_scores(scores, max_bins, reach, focus):
    """The lowest score of each bin."""
    scores = np.unique(scores.astype(float))
    if len(scores) < 2:
        return scores
    lower, upper = scores[:-1], scores[1:]
    steps = gaps(lower, upper)
    heights = steps // LEVELS_PER_HEIGHT
    kept = steps > (np.sort(steps)[-max_bins] if len(steps) >= max_bins else 0)
    ends = [0, len(steps)]  # each is the number of cuts below it
    for score in focus:
        is_nearer_upper = gaps(np.full(len(upper), score), upper) // LEVELS_PER_HEIGHT < heights
        ends.append(np.count_nonzero((upper < score) | ((lower < score) & is_nearer_upper)))
    for cut, height in enumerate(heights):
        for end in ends:
            between = heights[end:cut] if cut >= end else heights[cut + 1 : end]
            kept[cut] |= np.count_nonzero(between > height) < reach
    return scores[np.append(True, kept)]


@pytest.mark.parametrize("table_cells", [0, 300, 10**6])
@pytest.mark.parametrize("shape", SHAPES)
def test_cuts_follow_their_definition_in_any_batching(shape, table_cells, monkeypatch):
    monkeypatch.setattr(cuts, "_TABLE_CELLS", table_cells)
    rng = np.random.default_rng(table_cells)
    for trial in range(settings().max_examples):
        histograms, rows = rng.integers(1, 5), rng.integers(1, 200)
        scores = SHAPES[shape](rng.normal(size=rows)) + 0.0
        scores = scores if trial % 5 else scores.astype(np.float32)
        owners, positive = rng.integers(histograms, size=rows), rng.random(rows) < 0.4
        focus = rng.choice([0.3, 0, float(scores[0]), 50, 1.5], rng.integers(3))
        focus = tuple(np.unique(focus).tolist())
        max_bins, reach = rng.integers(1, 12, histograms), rng.integers(4, size=histograms)
        limits = Limits(max_bins, np.zeros(histograms, np.int32), reach, focus)

        whole, each = Bins.of_rows(owners, scores, positive, None, limits), np.arange(histograms)
        for own in each:
            wanted = lowest_scores(scores[owners == own], max_bins[own], reach[own], focus)
            assert np.array_equal(whole.between(own, own + 1).low, wanted)

        total = Bins.empty(histograms, focus)
        for part in np.array_split(rng.permutation(rows), rng.integers(1, min(rows, 6) + 1)):
            floor = limits._replace(levels=total.levels * rng.integers(2))
            bins = Bins.of_rows(owners[part], scores[part], positive[part], None, floor)
            floor = limits._replace(levels=np.maximum(total.levels, bins.levels))
            total = Bins.sum([(total, each), (bins, each)], floor)
        data = state_format.encode(whole)
        assert state_format.encode(total) == data
        Bins.from_fields(state_format.decode(data), histograms, focus)
        if histograms == 1:
            assert state_format.encode(Bins.of_table(scores[None], positive[None], limits)) == data
