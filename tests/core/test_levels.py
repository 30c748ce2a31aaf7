import numpy as np
from hypothesis import given, settings
from hypothesis import strategies as st

from streammetrics.counting.levels import bin_starts, gaps, widened
from tests.core.subjects import SCORES

SORTED = st.lists(SCORES, min_size=3, max_size=60).map(lambda scores: widened(np.sort(scores)))


@settings(max_examples=200)
@given(SORTED)
def test_levels_nest(scores):
    steps = gaps(scores[:-1], scores[1:])
    assert ((steps == 0) == (scores[:-1] == scores[1:])).all()
    assert (gaps(scores[:-2], scores[2:]) == np.maximum(steps[:-1], steps[1:])).all()


@settings(max_examples=400)
@given(SORTED, st.integers(1, 12), st.data())
def test_bins_are_cut_at_the_widest_gaps_that_fit(scores, max_bins, data):
    steps = gaps(scores[:-1], scores[1:])
    floor = data.draw(st.sampled_from([0, *steps.tolist()]))
    level = min(
        level for level in [floor, *steps] if level >= floor and (steps > level).sum() < max_bins
    )
    starts, found = bin_starts(scores, floor, max_bins)
    assert (starts.tolist(), found) == ([0, *(np.flatnonzero(steps > level) + 1)], level)
