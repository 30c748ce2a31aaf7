"""`MulticlassROCAccumulator(ovo=True)`, against scikit-learn's `multi_class="ovo"`."""

import math
from itertools import permutations

import numpy as np
import pytest
from sklearn.metrics import roc_auc_score

import streammetrics as sm

AVERAGES = ("macro", "weighted")


def rows(count, classes, digits=None):
    rng = np.random.default_rng(classes)
    truth = rng.choice(classes, count, p=rng.dirichlet(np.full(classes, 5.0)))
    logits = rng.normal(size=(count, classes)) + np.eye(classes)[truth]
    logits = logits if digits is None else logits.round(digits)
    return truth, np.exp(logits) / np.exp(logits).sum(1, keepdims=True), logits


def counted(*batch, **settings):
    return sm.MulticlassROCAccumulator(ovo=True, **settings).update(*batch).compute()


@pytest.mark.parametrize(("classes", "digits"), [(3, None), (3, 0), (20, None)])
def test_it_equals_scikit_learn(classes, digits):
    truth, scores, logits = rows(600, classes, digits)
    result = counted(truth, scores)
    for average in AVERAGES:
        expected = roc_auc_score(truth, scores, multi_class="ovo", average=average)
        part = getattr(result, f"ovo_{average}")
        assert part.auc == pytest.approx(expected, abs=1e-12)
        assert part.auc_bounds == (part.auc, part.auc)
        assert result.scalars()[f"ovo_{average}_auc"] == result.to_dict()[f"ovo_{average}"]["auc"]
    if digits is None:
        assert counted(truth, logits, scale="logit").ovo_macro.auc == result.ovo_macro.auc
    plain = sm.MulticlassROCAccumulator().update(truth, scores).compute().scalars()
    assert plain.items() < result.scalars().items()


def test_each_pair_and_the_averages_with_weights():
    truth, scores, _ = rows(300, 4)
    weights = np.random.default_rng(0).random(300)
    result, values, sizes = counted(truth, scores, weights), {}, {}
    for a, b in permutations(range(4), 2):
        own = (truth == a) | (truth == b)
        values[a, b] = roc_auc_score(truth[own] == a, scores[own, a], sample_weight=weights[own])
        sizes[a, b] = weights[own].sum()
        assert (result.pair(a, b).auc, result.pair(a, b).n) == pytest.approx(
            (values[a, b], own.sum())
        )
    assert result.ovo_weighted.auc == pytest.approx(
        np.average([*values.values()], weights=[*sizes.values()])
    )
    others = [value for pair, value in values.items() if 2 not in pair]
    assert result.without(2).ovo_macro.auc == pytest.approx(np.mean(others))


def test_pairs_with_an_absent_class_are_skipped():
    truth, scores, _ = rows(200, 4)
    result = counted(truth, scores, ignore=3)
    assert result.ovo_macro.auc == pytest.approx(counted(truth, scores).without(3).ovo_macro.auc)
    assert math.isnan(result.pair(0, 3).auc)
    assert math.isnan(counted(truth * 0, scores).ovo_macro.auc)
    for labels in (None, [0], range(3)):
        empty = sm.MulticlassROCAccumulator(labels, ovo=True).compute()
        assert math.isnan(empty.ovo_weighted.auc) and "ovo macro" in str(empty)


@pytest.mark.filterwarnings("ignore::streammetrics.CrowdedScoresWarning")
@pytest.mark.parametrize("max_bins", [1, 7, 300, 1024])
def test_bounds_hold_the_exact_value_in_bounded_memory(max_bins):
    truth, scores, _ = rows(12_000, 3)
    accumulator = sm.MulticlassROCAccumulator(ovo=True, max_bins=max_bins).update(truth, scores)
    result = accumulator.compute()
    assert not result.exact and bool(result.crowded) == (max_bins < 300)
    assert len(accumulator.to_bytes()) < 12 * 24 * 1.5 * max_bins + 4000
    for average in AVERAGES:
        low, high = getattr(result, f"ovo_{average}").auc_bounds
        assert low < roc_auc_score(truth, scores, multi_class="ovo", average=average) < high
        assert high - low < 4 / max_bins
        assert result.bounds().get(f"ovo_{average}_auc") == (
            (low, high) if result.crowded else None
        )


def test_a_pair_that_alone_is_crowded_is_reported_with_its_remedy():
    rng = np.random.default_rng(0)
    truth = np.repeat([0, 1, 2], [40, 40, 40_000])
    scores = rng.random((len(truth), 3))
    scores[:80, :2] = 0.3 + 1e-7 * rng.random((80, 2))
    scores[:10, :2] = rng.random((10, 2))
    with pytest.warns(sm.CrowdedScoresWarning):
        rough = counted(truth, scores, max_bins=32)
    assert rough.pair(0, 1).crowded and "ovo_macro_auc_low" in rough.scalars()
    assert rough.remedy().max_bins > 32


@pytest.mark.filterwarnings("ignore::streammetrics.CrowdedScoresWarning")
@pytest.mark.parametrize("max_bins", [None, 4])
def test_columns_of_groups_equal_each_group(max_bins):
    truth, scores, _ = rows(200, 3)
    groups = sm.Grouped(sm.MulticlassROCAccumulator(ovo=True, max_bins=max_bins))
    whole = groups.update(truth, scores, by=np.arange(200) ** 2 // 1500).compute()
    for result in (whole, whole.without(0)):
        for key in ("ovo_macro_auc", "ovo_weighted_auc", "ovo_macro_auc_low"):
            expected = [part.scalars().get(key, math.nan) for part in result.values()]
            assert result._fast_column(key) == pytest.approx(expected, nan_ok=True)


def test_default_budgets_do_not_depend_on_shards_or_on_groups():
    truth, scores, _ = rows(60_000, 32)
    blank = sm.MulticlassROCAccumulator(ovo=True)
    whole = blank.empty().update(truth, scores)
    assert sum(blank.empty().update(truth[i::2], scores[i::2]) for i in range(2)) == whole
    result = whole.compute()
    assert not result.exact and not result.crowded
    assert np.ptp(result.ovo_macro.auc_bounds) < 2e-3
    groups = sm.Grouped(blank).update(truth, scores, by=np.arange(len(truth)) % 2).compute()
    assert groups.overall.ovo_macro.auc == result.ovo_macro.auc


def test_its_interval_is_the_jackknife_of_exact_values():
    truth, scores, _ = rows(240, 3)
    blank, units = sm.Jackknife(sm.MulticlassROCAccumulator(ovo=True), 1024), np.arange(240) % 8
    found = blank.empty().update(truth, scores, unit=units).compute().interval("ovo_macro_auc")
    values = [
        roc_auc_score(truth[units != x], scores[units != x], multi_class="ovo") for x in range(8)
    ]
    assert found.standard_error == pytest.approx(np.std(values) * math.sqrt(7))
    perfect = blank.update(truth, np.eye(3)[truth], unit=np.arange(240)).compute()
    for average in AVERAGES:
        assert 0.85 < perfect.interval(f"ovo_{average}_auc").low < 0.99


def test_what_is_refused():
    with pytest.raises(ValueError, match="up to 256 classes, got 1,000"):
        sm.MulticlassROCAccumulator(range(1000), ovo=True)
    accumulator = sm.MulticlassROCAccumulator(ovo=True)
    with pytest.raises(ValueError, match="up to 256 classes, got 257"):
        accumulator.update([0], np.zeros((1, 257)))
    result = accumulator.update([0, 1], np.eye(256)[:2]).compute()
    assert result.ovo_macro.auc == 1
    with pytest.raises(KeyError, match="no label 'a'"):
        result.pair("a", 0)
    with pytest.raises(ValueError, match="two classes"):
        result.pair(1, 1)
    with pytest.raises(ValueError, match="True or False"):
        sm.MulticlassROCAccumulator(ovo="macro")
    plain = sm.MulticlassROCAccumulator().update([0, 1], np.eye(2))
    with pytest.raises(ValueError, match=r"ovo=True"):
        _ = plain.compute().ovo_macro
    with pytest.raises(ValueError, match="ovo differs"):
        plain.merge(accumulator)
    assert plain.state().parts.keys() == {"scores", "columns"}
