"""Crowded bins are found, `focus` cures them, and until then every number has its range."""

import math
import warnings

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from sklearn import metrics

import streammetrics as sm
from tests.core.shapes import SHAPES, cluster, sample
from tests.core.test_against_sklearn import SCORE_TABLES

pytestmark = pytest.mark.filterwarnings("ignore::streammetrics.CrowdedScoresWarning")

# With three bins, the four scores near 0.3 share one, and leave 4 of the 9 pairs unordered.
TRUTH = [0, 0, 0, 1, 1, 1]
SCORES = [0.01, 0.2999, 0.29995, 0.3001, 0.3002, 0.9]


def rough():
    return sm.ROCAccumulator(max_bins=3).update(TRUTH, SCORES).compute()


def rough_classes(labels=("cat", "dog")):
    """The first class is `rough`, and the second is exact."""
    truth, scores = np.c_[TRUTH, [0, 1, 0, 1, 0, 1]], np.c_[SCORES, [0, 1, 0, 1, 1, 0]]
    return sm.MultilabelROCAccumulator(labels, max_bins=3).update(truth, scores).compute()


@pytest.mark.parametrize(("seed", "centre"), list(enumerate([0.3, 0.3, 0.6180339887])))
def test_the_crowded_scores_cure_a_cluster(seed, centre):
    truth, scores = cluster(1_000_000, seed, centre)
    before = sm.ROCAccumulator().update(truth, scores).compute()
    auc, ap = metrics.roc_auc_score(truth, scores), metrics.average_precision_score(truth, scores)
    assert before.crowded == pytest.approx([centre] * len(before.crowded), abs=1e-4)
    assert before.scalars()["auc_low"] <= auc <= before.scalars()["auc_high"]
    after = sm.ROCAccumulator(focus=before.crowded).update(truth, scores).compute()
    assert not after.crowded and not after.bounds()
    assert abs(after.auc - auc) <= 1e-6 and abs(after.average_precision - ap) <= 5e-5


def test_the_crowded_scores_cure_each_class():
    truth, scores = np.stack([cluster(1_000_000, 0, 0.3), cluster(1_000_000, 1, 0.7)], axis=-1)
    before = sm.MultilabelROCAccumulator().update(truth, scores).compute()
    assert before.crowded == before[0].crowded + before[1].crowded
    after = sm.MultilabelROCAccumulator(focus=before.crowded).update(truth, scores).compute()
    assert before.crowded and not after.crowded
    assert abs(after.macro.auc - metrics.roc_auc_score(truth, scores)) <= 1e-6


@pytest.mark.parametrize(("others", "crowded"), [(998, (0.3,)), (1000, ())])
def test_a_bin_is_crowded_past_a_thousandth_of_the_pairs(others, crowded):
    accumulator = sm.ROCAccumulator(max_bins=2)
    # So many negatives outscore the positive that its precision is in no doubt.
    result = accumulator.update([0, 0, 1], [90, 0.2999, 0.3001], [others, 1, 1]).compute()
    assert not result.exact and result.crowded == crowded
    assert ("auc_low" in result.scalars()) == bool(result.bounds()) == bool(crowded)


def test_a_tie_in_a_bin_of_its_own_is_not_crowded():
    result = sm.ROCAccumulator(max_bins=2).update([0, 1, 0, 0], [0.9, 0.9, 0.01, 0.011]).compute()
    assert not result.exact and not result.crowded


@pytest.mark.parametrize("scores", [[-math.inf, math.inf], [5, math.inf], [-math.inf, -1.7e308]])
def test_the_score_to_focus_on_is_finite_and_in_the_bin(scores):
    [score] = sm.ROCAccumulator(max_bins=1).update([0, 1], scores).compute().crowded
    assert math.isfinite(score) and scores[0] <= score <= scores[1]


def test_no_number_of_a_crowded_result_travels_bare():
    result = rough()
    assert result.crowded == (0.3,) and result.auc_bounds == pytest.approx((5 / 9, 1))
    assert list(result.headline()) == list(result.bounds()) == ["auc", "average_precision"]
    for key, bounds in result.bounds().items():
        assert (result.scalars()[f"{key}_low"], result.scalars()[f"{key}_high"]) == bounds
    assert "auc=0.7778 (0.5555 to 1.0000)" in repr(result)
    assert "between 0.555555 and 1.000000" in str(result) and "max_bins=64" in str(result)
    fields = result.to_dict()
    assert fields["crowded"] == [0.3]
    for name in ("auc", "average_precision", "ks", "eer"):
        assert fields[f"{name}_bounds"][0] < fields[f"{name}_bounds"][1]


def test_no_average_over_a_crowded_class_travels_bare():
    result = rough_classes()
    scalars, bounds = result.scalars(), result.bounds()
    assert result.crowded == result["cat"].crowded == (0.3,) and not result["dog"].crowded
    assert scalars.keys() == {"n", *(key + end for key in bounds for end in ("", "_low", "_high"))}
    assert list(result.headline()) == ["macro_auc", "macro_average_precision"]
    assert bounds["auc_cat"] == rough().auc_bounds and bounds["auc_dog"] == (2 / 3, 2 / 3)
    assert bounds["macro_auc"] == result.macro.auc_bounds == pytest.approx((11 / 18, 5 / 6))
    for shown in (str(result), repr(result), repr(result.macro), repr(result.weighted)):
        assert "0.7222 (0.6111 to 0.8334)" in shown
    assert result.to_dict()["crowded"] == [0.3] and "max_bins=64" in str(result)


def test_a_bound_never_takes_the_key_of_a_label():
    result = rough_classes(["cat", "cat_low"])
    assert result.scalars()["auc_cat_low"] == result["cat_low"].auc
    assert result.scalars()["auc_cat_low.2"] == result["cat"].auc_bounds[0]


def tied_positives():
    """All the positives, and fewer than a thousandth of the negatives, are in one sliver."""
    rng = np.random.default_rng(0)
    truth = np.arange(500_000) < 300
    scores = 0.3 * rng.random(500_000)
    scores[:300], scores[300:500] = 0.7 + 1e-9, 0.7 + 2e-9 * rng.random(200)
    scores[500:800] = 0.9 + rng.random(300) / 10
    return truth, scores


def test_wide_bounds_on_average_precision_alone_are_crowded():
    truth, scores = tied_positives()
    result = sm.ROCAccumulator().update(truth, scores).compute()
    exact, scalars = metrics.average_precision_score(truth, scores), result.scalars()
    assert np.ptp(result.auc_bounds) < 1e-3 and len(result.crowded) == 1
    assert scalars["average_precision_low"] <= exact <= scalars["average_precision_high"]
    again = sm.ROCAccumulator(focus=result.remedy().focus).update(truth, scores).compute()
    assert not again.crowded and again.average_precision == pytest.approx(exact, abs=1e-3)


@given(st.integers(0, 2**32), st.sampled_from([64, 256, 1024]), st.booleans())
def test_a_bare_average_precision_has_narrow_bounds(seed, max_bins, weighted):
    rng = np.random.default_rng(seed)
    truth = rng.random(5000) < 10 ** rng.uniform(-3, 0)
    scores, weights = rng.normal(size=5000) + 3 * truth, np.full(5000, 0.5 if weighted else 1)
    result = sm.ROCAccumulator(max_bins=max_bins).update(truth, scores, weights).compute()
    assert result.crowded or not np.ptp(result.average_precision_bounds) > 0.1 + 1e-9


@pytest.mark.parametrize("shape", SHAPES)
def test_ordinary_scores_are_not_crowded(shape):
    """Among a thousand groups, which leaves each the fewest bins."""
    sizes = [100_000, 20_000, *[10_000] * 5, *[1 if "rare" in shape else 2000] * 50, *[1] * 943]
    keys = np.arange(1000).repeat(sizes)
    result = sm.Grouped(sm.ROCAccumulator()).update(*sample(shape, len(keys)), by=keys).compute()
    assert not result.crowded and not result[0].exact


@pytest.mark.parametrize("wrap", [lambda x: x, lambda x: sm.Grouped(sm.Collection(roc=x))])
def test_compute_warns_once_with_the_whole_focus(wrap):
    accumulator = wrap(sm.ROCAccumulator(focus=[0.9]))
    keys = {"by": "a"} if accumulator.keys_needed else {}
    accumulator.update(*cluster(1_000_000), **keys)
    with warnings.catch_warnings(record=True, action="always") as caught:
        accumulator.compute()
        accumulator.update([1], [0.5], **keys).compute()
    [warning] = caught
    assert warning.category is sm.CrowdedScoresWarning and warning.filename == __file__
    assert str(warning.message).endswith("0.3, 0.9]") and "with focus=[" in str(warning.message)


def test_a_rare_outcome_under_a_shared_budget_needs_more_bins():
    rng = np.random.default_rng(0)
    keys = np.append(np.zeros(20_000, int), np.arange(1000))
    batch = {"y_true": np.arange(len(keys)) == 0, "y_score": rng.random(len(keys))}
    batch["y_score"][0] = 0.6
    with pytest.warns(sm.CrowdedScoresWarning, match=r"count again with max_bins=\d+$"):
        result = sm.Grouped(sm.ROCAccumulator()).update(batch, by=keys).compute()
    again = sm.Grouped(sm.ROCAccumulator(max_bins=result.remedy().max_bins))
    assert not again.update(batch, by=keys).compute().crowded


def test_with_very_few_bins_a_focus_does_not_help():
    result = sm.ROCAccumulator(max_bins=3, focus=[0.3]).update(TRUTH, SCORES).compute()
    assert result.auc_bounds == rough().auc_bounds and result.remedy() == ((), 64)


def test_the_interval_covers_the_bounds():
    result = sm.ROCAccumulator(max_bins=256).update(*cluster(50_000)).compute()
    (low, high), (lowest, highest) = result.auc_bounds, result.auc_interval()
    assert result.crowded and low - 0.01 < lowest < low and high < highest < high + 0.01


@pytest.mark.parametrize("max_bins", [1, 2, 3, 5, 10])
@given(SCORE_TABLES, st.floats(0.01, 1))
def test_the_bounds_of_the_curve_hold_the_exact_values(max_bins, table, max_fpr):
    exact = sm.ROCAccumulator().update(*table).compute()
    result = sm.ROCAccumulator(max_bins=max_bins).update(*table).compute()
    for (low, high), value, true_value in [
        (result.ks_bounds, result.ks, exact.ks),
        (result.eer_bounds, result.eer, exact.eer),
        (result.partial_auc_bounds(max_fpr), *(r.partial_auc(max_fpr) for r in (result, exact))),
    ]:
        assert low <= value <= high and low <= true_value <= high
        assert low == high or not result.exact


def test_the_bounds_of_the_curve_are_reached():
    result = rough()
    assert result.ks_bounds == pytest.approx((1 / 3, 1))
    assert result.eer_bounds == pytest.approx((0, 2 / 3))
    worst = sm.ROCAccumulator().update([0, 1, 1, 0, 0, 1], SCORES).compute()
    assert result.partial_auc_bounds(0.8) == pytest.approx((worst.partial_auc(0.8), 1))


def test_undefined_values_have_undefined_bounds():
    result = sm.ROCAccumulator(max_bins=1).update([1, 1], [0.1, 0.2]).compute()
    assert np.isnan([result.ks_bounds, result.eer_bounds, result.partial_auc_bounds(0.5)]).all()
    assert not result.crowded


@pytest.mark.parametrize(
    "choose",
    [
        lambda r: r.at(max_fpr=0.1),
        lambda r: r.at(min_recall=0.9),
        lambda r: r.at(min_precision=0.9),
        lambda r: r.best_threshold("f1"),
        lambda r: r.best_threshold("youden"),
        lambda r: r.best_threshold(fp_cost=1, fn_cost=2),
    ],
)
def test_a_point_says_where_a_better_one_may_hide(choose):
    point, exact = choose(rough()), choose(sm.ROCAccumulator().update(TRUTH, SCORES).compute())
    assert point.f1 < exact.f1 and not exact.crowded
    assert point.crowded == (0.3,) and "better threshold may lie near [0.3]" in repr(point)


def test_a_point_that_no_crowded_bin_could_beat_has_no_doubt():
    assert not rough().at(max_fpr=0.9).crowded


def test_limits_that_only_a_crowded_bin_might_meet():
    with pytest.raises(ValueError, match=r"no threshold meets .* may hide one.*max_bins=64"):
        rough().at(max_fpr=0.1, min_recall=0.9)
