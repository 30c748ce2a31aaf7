from datetime import UTC, date, datetime, timedelta, timezone

import numpy as np
import pandas as pd
import pytest

from streammetrics.inputs.labels.key_text import as_key

SPELLINGS = {
    "2024-01-01": [
        date(2024, 1, 1),
        datetime(2024, 1, 1),
        pd.Timestamp("2024-01-01"),
        pd.Period("2024-01-01"),
        *(np.datetime64("2024-01-01", unit) for unit in ("Y", "M", "D", "h", "s", "ns")),
    ],
    "2024-01-31T10:00:00": [
        datetime(2024, 1, 31, 10),
        pd.Timestamp("2024-01-31 10:00"),
        *(np.datetime64("2024-01-31T10", unit) for unit in ("h", "m", "ms", "ns")),
    ],
    "2024-01-31T00:00:00.25": [
        datetime(2024, 1, 31, microsecond=250_000),
        np.datetime64("2024-01-31T00:00:00.250"),
    ],
    "2024-01-31T00:00:00.000000001": [pd.Timestamp("2024-01-31 00:00:00.000000001")],
    "2024-01-31T00:00:00Z": [
        datetime(2024, 1, 31, tzinfo=UTC),
        datetime(2024, 1, 30, 19, tzinfo=timezone(timedelta(hours=-5))),
        pd.Timestamp("2024-01-31 01:00", tz="Europe/Paris"),
    ],
    "0001-01-01": [date.min, datetime.min],
    "2024Q1": [pd.Period("2024-02", "Q")],
    "(50, 80]": [pd.Interval(50, 80), pd.Interval(50.0, 80.0), pd.cut([60], [50, 80])[0]],
    "[-inf, 0.5)": [pd.Interval(-np.inf, 0.5, "left")],
    "(2024-01-01, 2024-02-01]": [pd.Interval(pd.Timestamp("2024-01"), pd.Timestamp("2024-02"))],
    1: [1, 1.0, True, np.int8(1)],
    "a": [np.str_("a")],
    None: [None, np.nan, pd.NA, pd.NaT, np.datetime64("NaT", "s"), 0.5, timedelta(1), [1], b"a"],
}


@pytest.mark.parametrize("key", SPELLINGS)
def test_equal_values_have_one_spelling(key):
    for value in SPELLINGS[key]:
        assert as_key(value) == key and type(as_key(value)) is type(key), value
