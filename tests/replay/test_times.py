from datetime import UTC, datetime, timedelta, timezone

import pyarrow as pa
import pyarrow.parquet as pq
import pytest

from streammetrics.replay import replay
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
