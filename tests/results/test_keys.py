"""The keys of groups, as users pass them."""

from datetime import UTC, date, datetime
from zoneinfo import ZoneInfo

import numpy as np
import pandas as pd
import polars as pl
import pyarrow as pa
import pytest

import streammetrics as sm
from streammetrics.inputs.labels import keys as key_checks

TABLES = [dict, pd.DataFrame, pl.DataFrame, pa.table]
COLUMNS = [list, lambda values: np.array(values, object), pd.Series, pl.Series, pa.array]
PEOPLE = {"values": [1.0, 2.0, 4.0, 8.0], "sex": ["m", "f", "f", "f"], "age": [30, 30, 9, 30]}


def summed(keys):
    """Row i has the value 2**i, so a group's sum says which rows it has."""
    return sm.Grouped(sm.MeanAccumulator()).update(2.0 ** np.arange(len(keys)), by=keys)


def sums(accumulator):
    return [(key, part.sum) for key, part in accumulator.compute().items()]


def assert_one_state(columns, expected):
    first = summed(columns[0])
    assert sums(first) == expected == sums(sm.from_bytes(first.to_bytes()))
    for column in columns[1:]:
        assert summed(column).to_bytes() == first.to_bytes(), column
    return first.compute()


@pytest.mark.parametrize("table", TABLES)
@pytest.mark.parametrize(
    ("key", "expected"),
    [
        ("sex", [("f", 14), ("m", 1)]),
        (["sex", "age"], [(("f", 9), 4), (("f", 30), 10), (("m", 30), 1)]),
    ],
)
def test_keys_are_found_in_the_batch(table, key, expected):
    blank = sm.Grouped(sm.MeanAccumulator(), key)
    keys = {name: PEOPLE[name] for name in np.atleast_1d(key).tolist()}
    found = blank.empty().update(table(PEOPLE))
    assert sums(found) == expected
    assert found == blank.empty().update(PEOPLE["values"], **keys)
    assert found == blank.empty().update(PEOPLE["values"], by=table(keys))
    with pytest.raises(ValueError, match="needs a column 'sex'"):
        blank.update(table({"values": [1.0], "age": [1]}))


def test_dates():
    days = [date(2024, 10, 1), date(2024, 2, 29), date(2024, 10, 1)]
    columns = [make(days) for make in COLUMNS]
    columns += [np.array(days, f"datetime64[{unit}]") for unit in ("D", "s", "ns")]
    columns += [pd.to_datetime(days), pl.Series(days).cast(pl.Datetime("ms"))]
    columns += [pa.array(days, pa.date64()), pd.Series(days, dtype="date32[pyarrow]")]
    result = assert_one_state(columns, [("2024-02-29", 2), ("2024-10-01", 5)])
    for day in (days[0], "2024-10-01", pd.Timestamp(days[0]), np.datetime64(days[0], "ns")):
        assert result[day].sum == 5


def test_times_to_the_nanosecond():
    times = np.array([1_700_000_000 * 10**9 + 1, 1_700_000_000 * 10**9], "datetime64[ns]")
    expected = [("2023-11-14T22:13:20", 2), ("2023-11-14T22:13:20.000000001", 1)]
    assert_one_state([times, pd.Series(times), pl.Series(times), pa.array(times)], expected)
    zoned = [pl.Series(times).dt.replace_time_zone("UTC").dt.convert_time_zone("Asia/Tokyo")]
    zoned += [pd.to_datetime(times, utc=True), pa.array(times, pa.timestamp("ns", "UTC"))]
    assert_one_state(zoned, sorted((f"{key}Z", total) for key, total in expected))


def test_zoned_times():
    """Both are 02:30 in Paris, on the night that its clocks go back."""
    times = [datetime(2024, 10, 27, hour, 30, tzinfo=UTC) for hour in (1, 0, 1)]
    local = [time.astimezone(ZoneInfo("Europe/Paris")) for time in times]
    columns = [make(values) for values in (times, local) for make in COLUMNS]
    columns += [pd.DatetimeIndex(times).tz_convert("Asia/Tokyo")]
    result = assert_one_state(columns, [("2024-10-27T00:30:00Z", 2), ("2024-10-27T01:30:00Z", 5)])
    assert (result[local[0]].sum, result[local[1]].sum) == (5, 2)
    assert times[0].replace(tzinfo=None) not in result


def test_periods():
    periods = pd.PeriodIndex(["2024-10", "2024-02", "2024-10"], freq="M")
    columns = [periods, pd.Series(periods), list(periods), periods.astype("category")]
    columns += [pa.array(pd.Series(periods)), pl.Series(periods.astype(str).tolist())]
    result = assert_one_state(columns, [("2024-02", 2), ("2024-10", 5)])
    assert result[periods[0]].sum == 5


def test_bands_are_in_numeric_order():
    ages, edges = [120, 7, 30, 7, -4], [-np.inf, 5, 18, 100, np.inf]
    bands = pd.cut(ages, edges)
    columns = [bands, pd.Series(bands), list(bands), pd.IntervalIndex(bands)]
    columns += [pa.array(pd.Series(bands)), pa.table(pd.DataFrame({"age": bands}))["age"]]
    columns += [pl.Series(ages).cut(edges[1:-1])]
    expected = [("(-inf, 5]", 16), ("(5, 18]", 10), ("(18, 100]", 4), ("(100, inf]", 1)]
    result = assert_one_state(columns, expected)
    assert result[pd.Interval(5, 18)].sum == result[bands[1]].sum == result["(5, 18]"].sum == 10
    assert result.scalars()["5_to_18_sum"] == 10
    later = summed(bands[:1]).merge(summed(bands[1:2])).update([1.0], by=bands[2:3])
    assert list(later.compute()) == ["(5, 18]", "(18, 100]", "(100, inf]"]


@pytest.mark.parametrize(
    "column",
    [
        *(make([key, None]) for make in COLUMNS for key in ("a", 1, date(2024, 1, 1))),
        np.array([1, np.nan]),
        np.array(["2024-01-01", "NaT"], "datetime64[D]"),
        np.ma.masked_array([1, 2], [False, True]),
        pd.array([1, None], "Int64"),
        pd.to_datetime(["2024-01-01", None], utc=True),
        pd.PeriodIndex(["2024-01", None], freq="M"),
        pd.cut([1, 99], [0, 10]),
        pa.array(pd.Series(pd.cut([1, 99], [0, 10]))),
        pl.Series([1, None]).cast(pl.Datetime("ns", "UTC")),
    ],
)
def test_a_missing_key_is_refused(column):
    accumulator = summed(column[:1])
    with pytest.raises(ValueError, match=r"by\[1\].*missing"):
        accumulator.update([1.0, 2.0], by=column)
    assert accumulator == summed(column[:1])


@pytest.mark.parametrize(("first", "second"), [(3, "3"), ("3", 3)])
def test_a_number_beside_its_text_is_refused(first, second):
    clash = "has both 3 and '3'"
    with pytest.raises(ValueError, match=clash):
        summed([first, second])
    for accumulator in (summed([first]), sm.from_bytes(summed([first]).to_bytes())):
        with pytest.raises(ValueError, match=clash):
            accumulator.update([1.0], by=[second])
        with pytest.raises(ValueError, match=clash):
            accumulator.merge(summed([second]))
        assert accumulator == summed([first])
    merged = summed(["x"]).merge(summed([first]))
    with pytest.raises(ValueError, match=clash):
        merged.update([1.0], by=[second])
    assert list(summed([4]).update([1.0], by=["3"]).compute()) == [4, "3"]


def test_huge_integers():
    ids = [2**64 - 1, 5, 2**64 - 2, 2**63]
    columns = [ids, np.array(ids, np.uint64), pd.Series(ids, dtype="UInt64")]
    columns += [pl.Series(ids, dtype=pl.UInt64), pa.array(ids, pa.uint64())]
    result = assert_one_state(columns, [(5, 2), (2**63, 8), (2**64 - 2, 4), (2**64 - 1, 1)])
    assert result[np.uint64(2**64 - 1)].sum == 1 and -1 not in result
    assert summed(np.array([5], np.uint64)) == summed([5])
    mixed = summed(np.array([-1])).merge(summed(columns[1][:1])).update([4.0], by=[2**100])
    assert sums(sm.from_bytes(mixed.to_bytes())) == [(-1, 1), (2**64 - 1, 1), (2**100, 4)]


@pytest.mark.parametrize("spell", [int, "k{}".format])
def test_the_limit_is_on_distinct_groups(monkeypatch, spell):
    monkeypatch.setattr(key_checks, "MAX_GROUPS", 10)
    accumulator, keys = sm.Grouped(sm.MeanAccumulator()), list(map(spell, range(11)))
    for _ in range(5):
        accumulator.update(np.ones(10), by=keys[:10])
    before = accumulator.to_bytes()
    with pytest.raises(ValueError, match="more than 10 distinct groups"):
        accumulator.update([1.0], by=keys[10:])
    with pytest.raises(ValueError, match="more than 10 distinct groups"):
        accumulator.merge(summed(keys[10:]))
    assert accumulator.to_bytes() == before
