import json
import os
from datetime import datetime

import pandas as pd
import pytest

from streammetrics.replay import BadRowError, replay
from tests.replay.helpers import replayed, write

LOG = """\
label,pred,amount,limit,zip,user,ts,ok,my site
a,a,9,10,007,9007199254740993,2024-01-31T23:30:00-05:00,true,it's
b,b,10.4,10,7,9007199254740992,2024-01-31 12:00,false, east
c,c,100,20,A7,20,1706702400,1,west
d,d,,1,8,31,2024-02-02,,
"""


def kept(where, log=LOG, **options):
    source = write("log.txt", log) if isinstance(log, str) else log
    report = replay(source, where=where, **options)
    assert report.rows + report.to_dict()["filtered"] + report.skipped == 4
    return "".join(report["confusion"].labels)


@pytest.mark.parametrize(
    ("where", "rows"),
    [
        ("amount > 10", "bc"),
        ("amount > '10'", "bc"),
        ("amount = 10 OR amount = 9", "a"),
        ("amount IN (9.0, 10)", "a"),
        ("amount IN [9, 10]", "a"),
        ("amount = ''", "d"),
        ("ts = '2024-01-31T12:00Z'", "bc"),
        ("amount NOT BETWEEN 9 AND 11", "c"),
        ('amount > "limit"', "bc"),
        ("abs(amount - 10) * 2 < 1", "b"),
        ("coalesce(amount, 0) < 10", "ad"),
        ("amount IS NULL", "d"),
        ("NOT amount > 10", "a"),
        ("zip = '007'", "a"),
        ("zip LIKE '%7' AND length(zip) < 3", "bc"),
        ("zip = 'A7' OR zip < 8", "abc"),
        ("TRY_CAST(zip AS INT) = 7", "ab"),
        ('"user" = 9007199254740993', "a"),
        ('"user" % 2 = 1', "ad"),
        ("ts >= '2024-02-01'", "ad"),
        ("ts < DATE '2024-02-01' AND hour(ts) = 12", "bc"),
        ("ts + INTERVAL 1 DAY < current_date", "abcd"),
        ("ok", "ac"),
        ("NOT ok OR ok IS NULL", "bd"),
        ("ok = true", "ac"),
        ("\"My Site\" IN ('east', 'it''s') -- a comment", "ab"),
        ("CASE WHEN ok THEN amount > 50 ELSE true END", "bcd"),
    ],
)
def test_conditions_on_text(where, rows):
    assert kept(where) == rows


def test_typed_columns():
    frame = pd.DataFrame({"label": list("abcd"), "pred": list("abcd")})
    frame["x"], frame["n"] = [0.5, float("nan"), 2, 3], [0, 1, 1706702400, 0]
    frame["t"] = [datetime(2024, 1, 31, hour) for hour in (1, 2, 3, 4)]
    frame.to_parquet("log.parquet")
    for log in (frame, ["log.parquet"]):
        assert kept("x > 1", log) == "cd"
        assert kept("n > '2024-01-01' OR t > '2024-01-31T04:30+01:00'", log) == "cd"
        assert kept("NOT n", log) == "ad"


def test_nested_fields_and_entries():
    rows = [
        {"label": x, "pred": x, "meta": {"n": n, "tags": [x, "all"]}}
        for x, n in zip("abcd", [9, 10.5, "100", None], strict=True)
    ]
    log = "".join(json.dumps(row) + "\n" for row in rows)
    pd.DataFrame([row | {"meta": row["meta"] | {"n": 1}} for row in rows]).to_parquet("log.parquet")
    assert kept("meta.n > 10", log) == "bc"
    for source in (log, ["log.parquet"]):
        assert kept("meta.tags[1] = 'b'", source) == "b"
        assert kept("list_contains(meta.tags, 'c')", source) == "c"


@pytest.mark.parametrize(
    "where", ["zip > 7", "NOT zip < 8", "coalesce(zip, 0) = 8", "zip::INT = 8"]
)
def test_a_cell_that_does_not_fit_is_a_bad_row(where):
    with pytest.raises(BadRowError, match=r"log.txt, line 4, column 'zip' is 'A7': --where"):
        kept(where)
    assert kept(where, skip_bad_rows=True) == "d"


def test_nan_is_not_above_every_number():
    with pytest.raises(BadRowError, match="line 2, column 'amount' is 'nan'"):
        kept("amount > 10", LOG.replace(",9,", ",nan,"))


def test_a_row_that_is_filtered_out_is_not_checked(small_chunks):
    rows = "".join(f"p,1,0.9,2024-01-01,{n},g\nping,x{n},?,never,-,g{n}\n" for n in range(100))
    options = {"time": "t", "every": "1d", "by": "g", "weight": "n"}
    report = replayed("kind,label,score,t,n,g\n" + rows, where="n > 0 AND kind = 'p'", **options)
    assert (report.rows, report.to_dict()["filtered"], list(report.result)) == (99, 101, ["g"])
    with pytest.raises(BadRowError, match="line 202, column 'score' is '7'"):
        replayed(f"kind,label,score,t,n,g\n{rows}p,1,7,,,\n", where="kind = 'p'")


def test_partition_columns():
    for month, label in [("9", "a"), ("10", "b"), ("11", "c"), ("__HIVE_DEFAULT_PARTITION__", "d")]:
        os.makedirs(folder := f"logs/it's=x'y/month={month}")
        write(f"{folder}/part.csv", f"label,pred\n{label},{label}\n")
    assert kept("month >= 10 AND \"it's\" = 'x''y'", ["logs"]) == "bc"
    assert list(replay("logs", by="month").result) == [9, 10, 11, "(missing)"]


@pytest.mark.parametrize(
    ("where", "message"),
    [
        ("amount >", "is not a condition: syntax error"),
        ("amont > 1", "'amont' is not a column. The columns are 'label'"),
        ('zip = "A7"', "single quotes"),
        ("amount + 1", "is not true or false"),
        ("nope(amount)", "nope does not exist"),
        ("sum(amount) > 1", "own row alone"),
        ("random() < 0.5", "same in every run"),
        ("ts > DATE 'soon'", "--where .*soon"),
        ("true; SELECT 1", "goes on after the condition"),
        ("true LIMIT 1", "goes on after the condition"),
        ("true UNION SELECT 1", "goes on after the condition"),
        ("zip IN (SELECT 'A7')", "only the columns of one row"),
    ],
)
def test_a_bad_condition(where, message):
    with pytest.raises(ValueError, match=message) as error:
        kept(where)
    assert not isinstance(error.value, BadRowError)


@pytest.mark.parametrize(
    "cell", ["", " ", " 11 ", "nan", "inf", "true", "1_1", "1,100", "50%", "?"]
)
@pytest.mark.parametrize("form", ["csv", "jsonl"])
def test_an_odd_cell_is_read_alike_wherever_it_comes(cell, form, small_chunks):
    """A column whose first cells are plain numbers is scanned as floats."""
    plain = [{"label": 1, "pred": 1, "amount": n / 4} for n in range(300)]
    odd = [{"label": 0, "pred": 0, "amount": cell}]
    reports = []
    for rows in (odd + plain, plain + odd):
        text = pd.DataFrame(rows).to_csv(index=False)
        if form == "jsonl":
            text = "".join(json.dumps(row) + "\n" for row in rows)
        report = replayed(text, where="amount > 10", skip_bad_rows=True)
        reports.append((report.rows, report.skipped, report.to_dict()["filtered"]))
    passes, is_bad = cell in (" 11 ", "inf", "1,100"), cell in ("nan", "1_1", "?")
    assert reports == [(259 + passes, is_bad, 42 - passes - is_bad)] * 2
