import math
from types import SimpleNamespace

import pytest

from streammetrics.replay import Report, replay
from streammetrics.replay.state import Record, State
from streammetrics.results import CollectionResult, Metrics
from tests.replay.helpers import write
from tests.results.helpers import grouped


def report_of(result):
    """As if of a saved accumulator of a kind that the library does not know."""
    accumulator = SimpleNamespace(kind="mine", settings={}, compute=lambda: result)
    return Report(State(accumulator, Record()))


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
    report = report_of(Metrics(2, mae=0.5))
    assert "mae   0.5000" in str(report) and "0.5000" in report.html()
    assert report.value("mine.mae") == report.to_dict()["mine"]["mae"] == 0.5


def test_crossed_groups_and_members_that_share_a_metric():
    part = CollectionResult(2, {"a": Metrics(2, mean=0.25), "b": Metrics(2, mean=0.5)})
    report = report_of(grouped({("f", 30): part}, part, ("sex", "age")))
    assert "sex, age  rows  a_mean  b_mean\nf, 30        2  0.2500  0.5000" in str(report)
    assert report.to_dict()["groups"]["f"]["30"]["rows"] == 2
    assert report.value("groups.f.30.b.mean") == 0.5


def test_many_periods_show_the_latest():
    rows = "".join(f"1,1,{1_700_000_000 + 86_400 * day}\n" for day in range(103))
    report = replay(write("log.csv", f"label,pred,ts\n{rows}"), time="ts", every="1d")
    lines = str(report).partition("== groups ==\n")[2].split("\n")
    assert lines[1] == "(3 more)" and lines[-2].startswith(list(report.result)[-1])
