from datetime import UTC, datetime, timedelta, timezone

import pandas as pd
import pyarrow as pa
import pyarrow.parquet as pq
import pytest

from streammetrics.replay import BadRowError, replay
from tests.replay.helpers import replayed

TIMES = [datetime(2024, 3, day, hour, 30, tzinfo=UTC) for day, hour in [(5, 0), (5, 23), (14, 12)]]
HOURS = ["2024-03-05T00:00:00Z", "2024-03-05T23:00:00Z", "2024-03-14T12:00:00Z"]
INDIA = timezone(timedelta(hours=5, minutes=30))


def log_of(cells):
    return "t\tlabel\tpred\n" + "".join(f"{cell}\t1\t1\n" for cell in cells)


def periods(cells, every="1h", **options):
    return list(replayed(log_of(cells), time="t", every=every, **options).to_dict()["groups"])


@pytest.mark.parametrize(
    "spelling",
    [
        "%Y-%m-%dT%H:%M:%SZ",
        "%Y-%m-%d %H:%M:%S.%f",
        " %Y-%m-%d %H:%M:%S,123",
        "%Y-%m-%d %I:%M %p",
        "%Y-%m-%dT%H",
        "%Y%m%dT%H%M%SZ",
        "%Y%m%d%H%M%S",
        "%Y/%m/%d %H:%M",
        "%d/%m/%Y %H:%M:%S",
        "%m/%d/%Y %I:%M:%S %p",
        "%m/%d/%y %H:%M",
        "%d.%m.%y %H:%M",
        "%d %b %Y %H:%M",
        "%B %d, %Y %I:%M%p",
        "%a, %d %b %Y %H:%M:%S GMT",
    ],
)
def test_spellings_in_utc(spelling):
    assert periods([time.strftime(spelling) for time in TIMES]) == HOURS


@pytest.mark.parametrize(
    "spelling",
    ["%Y-%m-%dT%H:%M:%S+05:30", "%Y-%m-%d %H:%M:%S %z", "%d/%b/%Y:%H:%M:%S %z", "%Y%m%dT%H%M%S%z"],
)
def test_offsets(spelling):
    assert periods([time.astimezone(INDIA).strftime(spelling) for time in TIMES]) == HOURS


@pytest.mark.parametrize("unit", [1, 1.0, 10**3, 10**6, 10**9])
def test_epoch_numbers(unit):
    assert periods([int(time.timestamp()) * unit for time in TIMES]) == HOURS


def test_spellings_may_be_mixed():
    assert periods([TIMES[0].isoformat(), TIMES[1].timestamp(), "2024-03-14 12:00"]) == HOURS


@pytest.mark.parametrize("type_", [pa.timestamp("ns"), pa.timestamp("ms", "Asia/Tokyo")])
def test_parquet_timestamps(type_):
    table = {"t": pa.array(TIMES).cast(type_), "label": [1] * 3, "pred": [1] * 3}
    pq.write_table(pa.table(table), "log.parquet")
    assert list(replay("log.parquet", time="t", every="1h").result) == HOURS


@pytest.mark.parametrize("cell", ["01/02/2024", "01-02-24", "24/01/31", "soon", "", "inf", "1e30"])
def test_a_doubtful_time_is_a_bad_row(cell):
    with pytest.raises(ValueError, match=r"line 2, column 't'.*--time-format"):
        periods([cell])


def test_a_format_settles_the_doubt():
    assert periods(["01/02/2024"], "1d", time_format="%d/%m/%Y") == ["2024-02-01T00:00:00Z"]
    with pytest.raises(ValueError, match="spreadsheet"):
        periods(["45356.5"])
    assert periods(["45356.5"], time_format="excel") == ["2024-03-05T12:00:00Z"]
    assert periods(["45356.5"], time_format="epoch") == ["1970-01-01T12:00:00Z"]


def test_days_and_weeks():
    assert periods(["20240305", "1969-12-31"], "1d") == ["1969-12-31T00:00:00Z", HOURS[0]]
    assert periods(["2024-03-10T23:59:59"], "1w") == ["2024-03-04T00:00:00Z"]  # from Monday


def test_last_keeps_the_latest_periods_in_any_order():
    text = "t,g,label,pred\n7200,a,1,1\n0,a,0,1\n3600,b,1,0\n3599,b,0,0\n7300,b,0,0\n"
    report = replayed(text, time="t", every="1h", last="2h", by="g")
    summary = report.to_dict()
    assert (summary["rows"], summary["expired"]) == (3, 2)
    assert summary["confusion"]["matrix"] == [[1, 0], [1, 1]]
    assert list(summary["groups"]["b"]["groups"]) == [
        "1970-01-01T01:00:00Z",
        "1970-01-01T02:00:00Z",
    ]
    assert "  1970-01-01T01:00:00Z" in str(report)


@pytest.mark.parametrize(
    ("cell", "minute"),
    [
        ("2026030110", "2026-03-01T10:00"),
        ("202401311030", "2024-01-31T10:30"),
        ("2024-W05-3T10:15:00Z", "2024-01-31T10:15"),
        ("2024W053T1015Z", "2024-01-31T10:15"),
        ("2024-031T10:15:00Z", "2024-01-31T10:15"),
        ("20240131T1015Z", "2024-01-31T10:15"),
        ("2024-01-31T10Z", "2024-01-31T10:00"),
        ("2024-01-31T10+05:30", "2024-01-31T04:30"),
        ("2024-01-31t10:15:59.9z", "2024-01-31T10:15"),
        ("2016-12-31T23:59:60Z", "2016-12-31T23:59"),
        ("2024-01-31 10:15:00 UTC", "2024-01-31T10:15"),
        ("2024-01-31 10:15:00.5 -0500 EST", "2024-01-31T15:15"),
        ("2024-01-31 10:15 GMT+3", "2024-01-31T07:15"),
        ("Wed Jan 31 2024 10:15:00 GMT+0100 (Central European Time)", "2024-01-31T09:15"),
        ("2024-01-31 10:15 Asia/Tokyo", "2024-01-31T01:15"),
        ("2024-01-31T10:15+01:00[Europe/Paris]", "2024-01-31T09:15"),
        ("12:15 AM 31/01/2024", "2024-01-31T00:15"),
    ],
)
def test_other_spellings(cell, minute):
    assert periods([cell], "1m") == [f"{minute}:00Z"]


@pytest.mark.parametrize(
    "cell",
    ["20241345", "202413311030", "31 Jan 10:00", "10:30", "1 2 3 4:05", "2024-01-31T10:00+25:00"],
)
def test_what_is_no_whole_time_is_refused(cell):
    with pytest.raises(BadRowError, match="line 3, column 't'"):
        periods(["2024-01-31", cell])


@pytest.mark.parametrize("cell", ["2024", "202401", "240131", "2024031"])
def test_small_numbers_that_look_like_dates_are_refused(cell):
    with pytest.raises(ValueError, match="or epoch seconds; pass --time-format"):
        periods([cell])


def test_a_late_cell_cannot_change_the_order_of_day_and_month(small_chunks):
    with pytest.raises(BadRowError, match="line 202"):
        periods(["31/01/2024"] * 200 + ["01/31/2024"])
    late = ["2024-01-31T00:00:00Z"] * 200 + ["1 Feb 2024"]
    assert periods(late, "1mo") == ["2024-01", "2024-02"]


@pytest.mark.parametrize(
    ("cell", "zone", "hour"),
    [
        ("2024-07-01 10:00:00 BST", "Europe/London", "2024-07-01T10:00:00+01:00"),
        ("2024-01-31T10:00:00 JST", "Asia/Tokyo", "2024-01-31T10:00:00+09:00"),
        ("Sun Nov  3 01:30:00 EST 2024", "America/New_York", "2024-11-03T01:00:00-05:00"),
    ],
)
def test_an_abbreviation_needs_its_zone(cell, zone, hour):
    assert periods([cell], tz=zone) == [hour]
    for other in (None, "Europe/Paris"):
        with pytest.raises(BadRowError, match=r"line 2, .*abbreviation.*--tz"):
            periods([cell], tz=other)


def test_a_format_does_not_guess_at_an_abbreviation():
    with pytest.raises(BadRowError, match="line 3"):
        periods(["2024-07-01 10 UTC", "2024-07-01 10 BST"], time_format="%Y-%m-%d %H %Z")


def test_a_time_in_the_future_is_a_bad_row():
    now = datetime.now(UTC)
    for future in ("2100-01-01T00:00:00Z", (now + timedelta(hours=3)).isoformat()):
        text = log_of([now.isoformat(), future])
        with pytest.raises(BadRowError, match=r"line 3, column 't' .* in the future"):
            replayed(text, time="t", every="1h", last="2h")
        report = replayed(text, time="t", every="1h", last="2h", skip_bad_rows=True)
        assert (report.rows, report.skipped, report.to_dict()["expired"]) == (1, 1, 0)
    assert len(periods([(now + timedelta(hours=9)).strftime("%Y-%m-%d %H:%M")])) == 1  # Tokyo's now


@pytest.mark.parametrize("zone", ["America/New_York", "Asia/Kolkata", "America/Sao_Paulo"])
def test_local_days_and_months_across_clock_changes(zone):
    times = pd.date_range("2018-02-10", "2018-11-10", freq="47min", tz="UTC")
    frame, local = pd.DataFrame({"t": times, "label": 1, "pred": 1}), times.tz_convert(zone)
    for every, spelling in (("1d", "%Y-%m-%d"), ("1mo", "%Y-%m")):
        result = replay(frame, time="t", every=every, tz=zone).result
        expected = local.strftime(spelling).value_counts().to_dict()
        assert {key[:10]: result[key].n for key in result} == expected


def test_the_repeated_hour_is_two_hours_of_one_day():
    cells, zone = ["2024-11-03T05:30:00Z", "2024-11-03T06:30:00Z"], "America/New_York"
    assert periods(cells, tz=zone) == ["2024-11-03T01:00:00-04:00", "2024-11-03T01:00:00-05:00"]
    assert periods(cells, "1d", tz=zone) == ["2024-11-03T00:00:00-04:00"]
    assert periods(cells[:1], tz="Asia/Kolkata") == ["2024-11-03T11:00:00+05:30"]


@pytest.mark.parametrize(
    ("cell", "format_"),
    [("2024-03-01", None), ("20240301", None), ("1 March 2024", None), ("1/3/24", "%d/%m/%y")],
)
def test_a_date_is_that_day_in_every_zone(cell, format_):
    found = periods([cell], "1d", tz="America/New_York", time_format=format_)
    assert found == ["2024-03-01T00:00:00-05:00"]


def test_the_last_months():
    cells = ["2024-02-29T23:59:59Z", "2023-12-01", "2023-11-30", "2024-01-15"]
    assert periods(cells, "1mo", last="3mo") == ["2023-12", "2024-01", "2024-02"]
    assert periods(cells, "3mo") == ["2023-10", "2024-01"]
