"""Many histograms ranked at once give, bit for bit, what each gives alone."""

import math

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

import streammetrics as sm
from streammetrics.counting.histogram.bins import Bins
from streammetrics.results.roc import ClassROCResult, ROCResult, class_roc_column, roc_column
from streammetrics.results.roc.areas import ranking

pytestmark = pytest.mark.filterwarnings("ignore::streammetrics.CrowdedScoresWarning")
ENDS = ("", "_low", "_high")
BLOCK_SIZES = st.sampled_from([1, 7, 1000])


def histogram(truth, scores, weights=None, max_bins=100):
    return sm.ROCAccumulator(max_bins=max_bins).update(truth, scores, weights).compute()._bins


@st.composite
def histograms(draw):
    rng = np.random.default_rng(draw(st.integers(0, 2**32)))
    rows = draw(st.sampled_from([0, 1, 3, 10, 40]))
    weights = [None, rng.integers(1, 9, rows), rng.integers(1, 2**29, rows)]
    weights += [scale * (rng.random(rows) + 1) for scale in (1, 1e300, 1e-300, 5e-324)]
    weights += [10 ** rng.uniform(-300, 300, rows)]
    chosen = weights[draw(st.integers(0, len(weights) - 1))]
    truth, scores = rng.random(rows) < 0.4, rng.normal(size=rows).round(1)
    return histogram(truth, scores, chosen, draw(st.sampled_from([2, 8, 100])))


def joined(parts):
    return Bins.join(parts, sum(len(part.low) for part in parts))


@given(st.lists(histograms(), min_size=1, max_size=6), BLOCK_SIZES)
def test_a_histogram_does_not_depend_on_its_neighbours(parts, block_size):
    bins, alone = joined(parts), [ROCResult(part) for part in parts]
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(ranking, "_BLOCK_BINS", block_size)
        for key in (metric + end for metric in ranking.METRICS for end in ENDS):
            expected = [result.scalars().get(key, math.nan) for result in alone]
            np.testing.assert_array_equal(roc_column(bins, key), expected)
        assert roc_column(bins, "support").tolist() == [result.support for result in alone]
        assert roc_column(bins, "crowded").tolist() == [len(result.crowded) for result in alone]


@given(st.lists(st.tuples(*[histograms()] * 3), min_size=1, max_size=3), st.booleans())
def test_a_slot_of_classes_does_not_depend_on_its_neighbours(slots, ignore):
    labels, ignore = ("a b", "a_b", 7), (7,) if ignore else ()
    bins = joined([part for slot in slots for part in slot])
    alone = [ClassROCResult(1, labels, joined(slot), ignore) for slot in slots]

    def column(key):
        return class_roc_column(bins, len(slots), labels, ignore, key)

    plain = ClassROCResult(0, labels, Bins.empty(0), ignore).scalars().keys() - {"n"}
    for key in (metric + end for metric in plain for end in ENDS):
        expected = [result.scalars().get(key, math.nan) for result in alone]
        np.testing.assert_array_equal(column(key), expected)
    assert column("crowded").tolist() == [sum(len(r[k].crowded) for k in labels) for r in alone]
    assert column("support") == pytest.approx([sum(r[k].support for k in labels) for r in alone])


@pytest.mark.parametrize("scale", [5e-324, 2.0**-1000, 2.0**1000])
@pytest.mark.parametrize("max_bins", [4, 100])
def test_the_scale_of_the_weights_does_not_matter(scale, max_bins):
    rng = np.random.default_rng(0)
    truth, scores, weights = rng.random(30) < 0.5, rng.random(30), rng.integers(1, 1000, 30)
    plain, scaled = (histogram(truth, scores, w, max_bins) for w in (weights, weights * scale))
    assert ROCResult(scaled).auc_bounds == ROCResult(plain).auc_bounds
    assert ROCResult(scaled).scalars() == pytest.approx(ROCResult(plain).scalars(), rel=1e-12)


def test_counts_that_overflow_across_histograms():
    part = histogram([0, 1, 0], [0.1, 0.2, 0.3], [2**25, 2**25, 2**24])
    heavy = histogram([0] * 1000, np.arange(1000), [2**32 - 1] * 1000, max_bins=1000)
    assert roc_column(joined([heavy, part]), "auc")[1] == 2 / 3


def test_only_each_histogram_must_fit_in_a_float():
    part = histogram([0, 1], [0.1, 0.2], [8e307, 8e307])
    assert roc_column(joined([part, part]), "auc").tolist() == [1, 1]
    with pytest.raises(ValueError, match="too large"):
        roc_column(joined([part, part]).pooled(), "auc")


def test_no_histograms_and_no_classes():
    for key in ("auc", "average_precision_low", "support", "crowded"):
        assert roc_column(Bins.empty(0), key).shape == (0,)
    for key in ("macro_auc", "weighted_auc_high", "auc_1", "support", "crowded"):
        assert class_roc_column(Bins.empty(0), 0, (0, 1), (), key).shape == (0,)
    assert np.isnan(class_roc_column(Bins.empty(0), 2, (), (), "macro_auc")).tolist() == [True] * 2


@pytest.mark.parametrize("metric", ["ks", "n", "low", "support_low", "auc_2", "micro_auc"])
def test_other_metrics_have_no_column(metric):
    assert roc_column(Bins.empty(2), metric) is None
    assert class_roc_column(Bins.empty(2), 1, (0, 1), (), metric) is None
