"""Ids fall into the same buckets whatever holds them, and are not kept."""

import datetime
import uuid

import numpy as np
import pandas as pd
import polars as pl
import pyarrow as pa
import pytest
from hypothesis import given
from hypothesis import strategies as st

import streammetrics as sm
from tests.uncertainty.helpers import bucket_of, hash_of

NUMBERS = [7, 0, -1, 12345678901, -(2**63), 2**63 - 1, 7]
WORDS = ["user-7", "猫", "", "7", "-", "1e3", "x" * 70, "-12", "3 ", "1" * 21]
DIGITS = st.from_regex(r"-?[0-9]{0,23}[ x-]?", fullmatch=True)


def counted(units, rows=None):
    return sm.Jackknife(sm.MeanAccumulator()).update(np.arange(rows or len(units)), unit=units)


def test_the_hash_is_splitmix64():
    assert hash_of(0) == 0xE220A8397B1DCDAF  # the generator's first output from the seed 0


@given(st.lists(st.integers() | DIGITS | st.text(st.characters(min_codepoint=1)), min_size=1))
def test_buckets_and_checksums_follow_the_manual(units):
    buckets = counted(units).state()["buckets"]
    assert buckets.numbers.repeat(buckets.inner.rows).tolist() == sorted(map(bucket_of, units))
    assert buckets.checksums.tolist() == [sum(map(hash_of, units)) % 65_536]


@pytest.mark.parametrize("ids", [NUMBERS, list(map(str, NUMBERS)), WORDS])
@pytest.mark.parametrize(
    "hold",
    [
        np.array,
        lambda ids: np.array(ids, object),
        lambda ids: np.array(ids).astype(np.dtypes.StringDType()),
        lambda ids: np.repeat(ids, 2)[::2],
        pd.Series,
        pd.Categorical,
        pd.array,
        pl.Series,
        pa.array,
        lambda ids: pa.chunked_array([ids[:2], ids[2:]]).dictionary_encode(),
    ],
)
def test_every_container_gives_the_same_state(hold, ids):
    assert counted(hold(ids)) == counted(list(map(str, ids)))


@pytest.mark.parametrize(
    ("units", "same"),
    [
        (np.array([7, 200], np.uint8), [7.0, "200"]),
        (np.array([2**64 - 5, 1], np.uint64), [str(2**64 - 5), True]),
        (np.array(["ab", "7"], ">U2"), [b"ab", b"7"]),
        ([uuid.UUID(int=5), datetime.date(2026, 3, 1)], [str(uuid.UUID(int=5)), "2026-03-01"]),
        ("ann", ["ann", "ann"]),
        (7, [7, 7]),
    ],
)
def test_other_spellings_of_an_id(units, same):
    assert counted(units, 2) == counted(same)


@pytest.mark.parametrize("ids", [np.arange(64_000) << 20, [f"u{x:07}" for x in range(64_000)]])
def test_ids_in_a_pattern_spread_evenly_and_take_no_room(ids):
    accumulator = counted(ids)
    rows = accumulator.state()["buckets"].inner.rows
    assert len(rows) == 256 and 0.7 < rows.var() / rows.mean() < 1.3
    assert len(accumulator.to_bytes()) < 20_000


def test_a_unit_covers_all_the_tokens_of_its_sample():
    truth, template = np.array([[0, 1, 1], [1, 0, -100]]), sm.ConfusionAccumulator(ignore=-100)
    by_sample = sm.Jackknife(template).update(truth, truth % 2, unit=["a", "b"])
    flat = truth.ravel()
    assert by_sample == by_sample.empty().update(flat, flat % 2, unit=list("aaabbb"))


@pytest.mark.parametrize(
    ("bad", "reason"), [(None, "missing"), (np.nan, "missing"), (0.5, "an id is"), ({}, "an id is")]
)
def test_a_bad_id_is_refused_unless_its_row_is_dropped(bad, reason):
    accumulator = sm.Jackknife(sm.MeanAccumulator())
    with pytest.raises(sm.BadValueError, match=rf"unit\[1\].*{reason}"):
        accumulator.update([0, 1], unit=["a", bad])
    assert accumulator.update([0, 1], [1, 0], unit=["a", bad]) == counted(["a"])


@pytest.mark.parametrize(
    ("call", "message"),
    [
        (lambda: sm.Jackknife(sm.MeanAccumulator()).update([1]), "needs the unit of each row"),
        (lambda: sm.MeanAccumulator().update([1], unit=[1]), "wrapped in Jackknife"),
        (lambda: counted([1, 2, 3], 2), "unit has shape"),
        (lambda: sm.Jackknife(sm.MeanAccumulator), "must be an accumulator"),
        (lambda: sm.Jackknife(sm.MeanAccumulator(), 1), "buckets"),
        (lambda: sm.Jackknife(sm.Grouped(counted([1]))), "holds a Jackknife already"),
        (lambda: counted([1]) + sm.Jackknife(sm.MeanAccumulator(), 8), "buckets differs"),
    ],
)
def test_refusals(call, message):
    with pytest.raises(ValueError, match=message):
        call()
