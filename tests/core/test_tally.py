import math
from fractions import Fraction

import numpy as np
import pytest
from hypothesis import example, given, settings
from hypothesis import strategies as st

import streammetrics as sm
from streammetrics.counting import tally
from streammetrics.counting.tally import Tally

POWERS = st.integers(-1074, 1000).map(lambda power: 2.0**power)


@settings(max_examples=300)
@given(st.lists(st.floats(0, 1e300) | st.floats(0, 1) | POWERS, min_size=1))
@example([1.0, 2**-53])  # a tie, which rounds to even
@example([1.0, 2**-53, 5e-324])  # the same tie, broken far below
@example([1.0 + 2**-52, 2**-53])
def test_totals_are_rounded_once(weights):
    totals = Tally(2)
    totals.add(np.zeros(len(weights), int), np.array(weights))
    totals.add_sum(1, np.array(weights))
    assert totals.carried().floats().tolist() == [math.fsum(weights)] * 2


def test_digits_are_carried_before_they_overflow(monkeypatch):
    monkeypatch.setattr(tally, "_CARRY_AFTER", 10)
    totals = Tally(1)
    for _ in range(100):
        totals.add(np.zeros(4, int), np.full(4, 2.0**32 - 1))
        assert totals.limbs[0][0] < 16 * 2**32
    assert totals.carried().values().tolist() == [400 * (2**32 - 1)]


@pytest.mark.parametrize("doublings", [24, 32, 53, 62])
def test_counters_do_not_stall(doublings):
    confusion = sm.ConfusionAccumulator().update([1], [1])
    roc = sm.ROCAccumulator().update([1], [0.5])
    for _ in range(doublings):
        confusion.merge(confusion)
        roc.merge(roc)
    result = confusion.update([1] * 3, [1] * 3).compute()
    assert result.n == result.correct == result.matrix[0, 0] == 2**doublings + 3
    assert roc.update([1] * 3, [0.5] * 3).compute().support == 2**doublings + 3


def test_counts_past_int64_do_not_wrap():
    accumulator = sm.ConfusionAccumulator().update([0, 1, 1], [0, 1, 0])
    for _ in range(100):
        accumulator.merge(accumulator)
    result = sm.from_bytes(accumulator.to_bytes()).compute()
    assert (result.n, result.correct, result.accuracy) == (3 * 2**100, 2.0**101, 2 / 3)


@pytest.mark.parametrize(
    "make", [sm.ConfusionAccumulator, sm.ROCAccumulator, sm.CalibrationAccumulator]
)
def test_a_total_past_float64_raises_and_loses_nothing(make):
    accumulator = make().update([0, 1], [0, 1], [1e308, 1e308])
    with pytest.raises(ValueError, match="too large"):
        accumulator.compute()
    assert sm.from_bytes(accumulator.to_bytes()) == accumulator


def test_a_small_count_survives_beside_a_huge_one():
    result = sm.ConfusionAccumulator().update([0, 0, 1], [0, 1, 1], [1e30, 1e-30, 0.1]).compute()
    assert (result[0].tp, result[0].fn, result[0].fp, result[0].tn) == (1e30, 1e-30, 0, 0.1)
    assert result[0].fnr == pytest.approx(float(Fraction(1e-30) / Fraction(1e30)), abs=0, rel=1e-15)


@pytest.mark.filterwarnings("ignore::streammetrics.CrowdedScoresWarning")
@pytest.mark.parametrize("scale", [5e-324, 1e-200, 1e200, 2.0**1020])
def test_metrics_do_not_depend_on_the_scale_of_weights(scale):
    members = {"at": sm.ConfusionAccumulator(threshold=0.5), "roc": sm.ROCAccumulator(max_bins=3)}
    columns = [0, 1, 1, 0, 1, 0], [0.1, 0.9, 0.4, 0.6, 0.7, 0.2]
    plain = sm.Collection(**members).update(columns).compute()
    scaled = sm.Collection(**members).update(*columns, [scale] * 6).compute()
    assert scaled.scalars() == pytest.approx(plain.scalars())
    bounds = plain["roc"].average_precision_bounds
    assert scaled["roc"].average_precision_bounds == pytest.approx(bounds)


@pytest.mark.parametrize("heavy", [1, 300, 70_000, 2.0**40, 0.1])
def test_large_states_are_narrow_and_the_same_bytes(heavy, monkeypatch):
    rng = np.random.default_rng(0)
    truth, scores, groups = rng.integers(2, size=150_000), rng.random(150_000), np.arange(150_000)
    weights = np.where(groups > 149_000, heavy, 1.0)  # so that later blocks need wider digits

    def counted():
        members = sm.Collection(roc=sm.ROCAccumulator(), calibration=sm.CalibrationAccumulator())
        total = sm.Grouped(members)
        for part in (slice(1000, None), slice(1000)):
            total.update(truth[part], scores[part], weights[part], by=groups[part] // 3).state()
        return sm.from_bytes(total.to_bytes()), total

    loaded, narrow = counted()
    monkeypatch.setattr("streammetrics.counting.tally._NARROW_FROM", 1 << 60)
    wide = counted()[0]
    assert loaded.to_bytes() == narrow.to_bytes() == wide.to_bytes()
    assert (loaded.state().nbytes < wide.state().nbytes) == (heavy != 70_000)  # it needs 32 bits
    assert loaded.compute()[49_999].to_dict() == wide.compute()[49_999].to_dict()


@pytest.mark.parametrize("exponents", [(0, 1), (-60, 5), (-1074, -1000), (-1074, 990), (990, 1010)])
@pytest.mark.parametrize("dtype", [np.float32, np.float64])
def test_a_long_sum_equals_its_values_added_one_by_one(exponents, dtype):
    rng = np.random.default_rng(0)
    with np.errstate(all="ignore"):
        values = np.ldexp(rng.random(40_000), rng.integers(*exponents, 40_000)).astype(dtype)
    values[np.isinf(values)] = np.finfo(np.float32).max
    for own in (values, np.floor(values), np.full_like(values, values.max())):
        at_once, each = Tally(1), Tally(1)
        at_once.add_sum(0, own)
        each.add(np.zeros(len(own), np.intp), own)
        assert repr(at_once.carried().fields()) == repr(each.carried().fields())
        assert at_once.fractional == each.fractional
