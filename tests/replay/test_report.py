import math

import pytest

import streammetrics as sm
from streammetrics.replay import Report, replay
from streammetrics.replay.counting.accounts import Accounts
from streammetrics.replay.state import ReplayState
from tests.replay.helpers import write
from tests.results.helpers import Given


def test_a_value_is_named_as_everywhere_else():
    report = replay(write("log.csv", "label,pred,g\n0,0,a.b\n1,1,c\n1,0,c\n"), by="g")
    assert report.value("confusion_recall_1") == report.value("confusion.classes.1.recall") == 0.5
    assert (report.value("groups.a.b.rows"), report.value("groups.c.confusion.accuracy")) == (
        1,
        0.5,
    )
    assert math.isnan(report.value("groups.a.b.confusion.classes.1.recall"))
    for mistake in ("groups.d.rows", "groups.c.confusion.classes.2.recall", "confusion.macro"):
        with pytest.raises(ValueError, match="the report has no"):
            report.value(mistake)


def test_a_result_of_any_kind_is_reported():
    report = Report(ReplayState(Given(["mae"]).update([0.5, 0.5]), Accounts()))
    assert "MAE  0.5000" in str(report) and "0.5000" in report.html()
    assert report.value("test_given.mae") == report.to_dict()["test_given"]["mae"] == 0.5


def test_crossed_groups_and_members_that_share_a_metric():
    members = sm.Collection(a=sm.MeanAccumulator("a"), b=sm.MeanAccumulator("b"))
    batch = {"a": [0.25] * 2, "b": [0.5] * 2, "sex": ["f"] * 2, "age": [30] * 2}
    report = Report(ReplayState(sm.Grouped(members, ["sex", "age"]).update(batch), Accounts()))
    assert "sex, age  Rows  a: Mean  a: Sum  b: Mean  b: Sum\nf, 30        2   0.2500" in str(
        report
    )
    assert report.to_dict()["groups"]["f"]["30"]["rows"] == 2
    assert report.value("groups.f.30.b.mean") == 0.5


def test_many_periods_show_the_latest():
    rows = "".join(f"1,1,{1_700_000_000 + 86_400 * day}\n" for day in range(103))
    report = replay(write("log.csv", f"label,pred,ts\n{rows}"), time="ts", every="1d")
    lines = str(report).partition("The 100 latest of 103 periods\n")[2].split("\n")
    assert [line.split()[0] for line in lines[1:101]] == [day[:10] for day in report.result][3:]
