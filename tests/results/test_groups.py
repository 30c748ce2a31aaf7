import math
import tracemalloc
from datetime import date

import numpy as np
import pandas as pd
import pytest

import streammetrics as sm
from streammetrics.results.metrics import lookup
from tests.results.helpers import Given, count_results

NAN = math.nan


def numbered(keys, names=("by",)):
    columns = zip(*keys, strict=True) if len(names) > 1 else [keys]
    batch = {"place": range(len(keys)), **dict(zip(names, map(list, columns), strict=True))}
    return sm.Grouped(Given(["place"]), names).update(batch).compute()


@pytest.mark.parametrize(
    ("keys", "absent"),
    [
        ([-3, 0, 2**62], [1, "0", 2**70, 0.5, None, [0], (0, 0)]),
        ([2, 2**70, "a", "a\0", "b"], ["2", "c", None, ("a", "b")]),
        ([(1, 1), (1, 5), (2, 0), (2, 5)], [1, (1, 0), (3, 5), (1, "5"), (1, None), (1, 1, 1)]),
        ([("f", 20), ("f", 30), ("m", 30)], ["f", ("m", 20), (30, "f"), ("f", "20")]),
    ],
)
def test_keys_find_their_groups(keys, absent):
    result = numbered(keys, ("a", "b") if isinstance(keys[0], tuple) else ("a",))
    assert list(result) == keys and len(result) == len(keys)
    for _ in range(10):  # before and after the keys are indexed
        assert [result[key].place for key in keys] == list(range(len(keys)))
        assert not any(key in result for key in absent)
    with pytest.raises(KeyError, match="no group"):
        result[absent[0]]


def test_dates_periods_and_bands_find_their_text():
    result = numbered([("2024-01-31", "(50, 80]"), ("2024Q1", "(50, 80]")], ("day", "age"))
    band = pd.Interval(50.0, 80.0)
    for day in (date(2024, 1, 31), pd.Timestamp("2024-01-31"), np.datetime64("2024-01-31", "ns")):
        assert result[day, band].place == 0
    assert result[pd.Period("2024Q1"), band].place == 1


def test_crossed_keys_in_scalars_paths_and_print():
    result = numbered([("f", 30), ("f.x", 2)], ("sex", "age"))
    assert result.scalars()["f_30_place"] == 0
    assert result.to_dict()["groups"]["f.x"]["2"]["place"] == 1
    assert lookup.read(result, "groups.f.x.2.place").value == 1
    assert str(result).split("\n")[:2] == ["sex, age  rows   place", "f, 30        1  0.0000"]


@pytest.mark.parametrize("fast", [False, True])
def test_summaries_leave_out_undefined_and_small_groups(fast):
    values = {"a": (10, 0.9), "b": (30, 0.7), "c": (2, 0.2), "d": (50, math.inf)}
    names = ("auc", "brier", "mine")
    accumulator = sm.Grouped(Given(names, fast))
    for key, (rows, value) in values.items():
        accumulator.update(dict.fromkeys(names, [value] * rows), by=key)
    result = accumulator.compute()
    np.testing.assert_equal(result.column("auc"), [0.9, 0.7, 0.2, NAN])
    assert result.mean("auc") == pytest.approx(0.6)
    assert result.mean("auc", weight="n") == pytest.approx(30.4 / 42)
    assert (result.gap("auc"), result.gap("auc", min_rows=10)) == pytest.approx((0.7, 0.2))
    assert [result.worst("auc"), result.worst("auc", 10), result.worst("brier")] == list("cba")
    assert result.worst(lambda part: part.mine, higher_is_better=False) == "a"
    assert math.isnan(result.gap("auc", min_rows=40))
    with pytest.raises(ValueError, match="no group of 40 or more rows"):
        result.worst("auc", min_rows=40)
    for metric in ("mine", lambda part: part.auc):
        with pytest.raises(ValueError, match="pass higher_is_better"):
            result.worst(metric)
    with pytest.raises(ValueError, match="not negative"):
        result.mean("auc", weight=lambda part: -1)
    with pytest.raises(KeyError, match=r"no metric 'acu'.*'auc'"):
        result.mean("acu")


def test_no_groups_have_no_summary():
    result = sm.Grouped(sm.ConfusionAccumulator()).compute()
    assert result.column("f1_1").shape == (0,)
    assert math.isnan(result.mean("accuracy")) and math.isnan(result.gap("accuracy"))
    assert result.to_frame().by.isna().all() and "overall" in str(result)


@pytest.mark.parametrize("metric", ["at_f1_1", "at.classes.1.f1", lambda part: part["at"][1].f1])
def test_a_class_that_a_group_lacks_is_undefined(metric):
    accumulator = sm.Grouped(sm.Collection(at=sm.ConfusionAccumulator()))
    result = accumulator.update([0, 1], [0, 1], by=["a", "b"]).compute()
    np.testing.assert_equal(result.column(metric), [NAN, 1])
    for mistake in ("at_f1_2", lambda part: part["at"][2].f1):
        with pytest.raises(KeyError):
            result.column(mistake)


def test_classes_whose_keys_collide_stay_apart():
    labels = ["a b", "a_b"]
    result = sm.Grouped(sm.ConfusionAccumulator()).update(labels, labels, by=[1, 2]).compute()
    np.testing.assert_equal(result.column("f1_a_b.2"), [NAN, 1])


def test_nested_groups_print_all_their_levels():
    inner = sm.Collection(all=sm.TopKAccumulator(1), age=sm.Grouped(sm.TopKAccumulator(1), "age"))
    accumulator = sm.Grouped(sm.Grouped(inner, "day"), "site")
    keys = {"site": ["a", "a"], "day": [1, 1], "age": [20, 30]}
    lines = str(accumulator.update([0, 1], [[1, 0]] * 2, by=keys).compute()).split("\n")
    assert lines[:5] == [
        "site / day / age  rows  age_top_1  all_top_1",
        "a                    2     0.5000     0.5000",
        "  1                  2     0.5000     0.5000",
        "    age: 20          1     1.0000",
        "    age: 30          1     0.0000",
    ]
    assert lines[5].startswith("overall") and lines[6:] == lines[2:5]


@pytest.mark.parametrize("dtype", [np.int64, object])
def test_two_million_groups_make_no_python_objects(dtype, monkeypatch):
    size, made = 2_000_000, count_results(monkeypatch, Given)
    keys, values = np.arange(size), np.linspace(1, 0, size)
    if dtype is object:  # one key past int64 makes them all objects
        keys = np.append(keys[:-1].astype(np.uint64), np.uint64(2**63))
    result = sm.Grouped(Given(["auc"], fast=True)).update(values, by=keys).compute()
    last, overall = int(keys[-1]), result.overall
    tracemalloc.start()
    assert result[last].auc == 0 and -1 not in result and len(result) == size
    assert "(1,999,900 more)" in str(result) and result.scalars() == overall.scalars()
    with pytest.raises(KeyError, match=str(last)):
        result[-1]
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert peak < 4 * size
    assert (result.worst("auc"), result.gap("auc")) == (last, 1)
    assert result.mean("auc") == pytest.approx(0.5) and made.count(1) == 101
