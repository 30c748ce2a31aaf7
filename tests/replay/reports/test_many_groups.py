import json

import numpy as np
import pytest

from streammetrics.accumulators import grouped
from streammetrics.describing.slices import SlicedRows
from streammetrics.replay import replay
from streammetrics.replay.reporting import tree
from streammetrics.replay.reporting.blocks import levels
from tests.replay.reports.logs import classes, fraud, saved, tags

FRAUD = fraud(1300, 0.3).assign(
    weight=lambda x: np.where(x.user % 3, 1 / (1 + x.index), 2),
    tied=lambda x: x.score.round(1),
    guess=lambda x: np.where(x.score > 0.3, "yes", np.where(x.index % 9, "no", "maybe")),
    word=lambda x: np.where(x.label, "yes", "no"),
    large=lambda x: x.user.where(x.index % 2 == 0, -1),
)
TIMED = {"by": ["user", "region,user"], "time": "ts", "every": "1d", "last": "2d"}


def assert_same(found, expected):
    """Key for key and in the same order, up to the last bit of a sum."""
    if isinstance(expected, dict):
        assert list(found) == list(expected)
        found, expected = list(found.values()), list(expected.values())
    if isinstance(expected, list):
        for pair in zip(found, expected, strict=True):
            assert_same(*pair)
    else:
        assert found == expected or abs(found - expected) <= 1e-14 * max(abs(expected), 1)


@pytest.mark.parametrize(
    ("frame", "options"),
    [
        (FRAUD, {}),
        (FRAUD, {"weight": "weight", "score": "tied"}),
        (FRAUD, {"true": "word", "pred": "guess", "score": "", "ignore": ["maybe"]}),
        (FRAUD, {"by": "large", "max_bins": 32}),
        (FRAUD[:250], TIMED),
        (classes(9, 300), {"score": "p_*"}),
        (tags(300), {"true": "*_true", "score": "*_score"}),
    ],
)
def test_groups_read_in_blocks_equal_their_own_results(frame, options, monkeypatch):
    monkeypatch.setattr(levels, "_BLOCK_SLOTS", 50)
    report = replay(saved(frame), **{"by": "user"} | options)
    expected = tree.as_dict(tree.groups(report.slices))["groups"]
    monkeypatch.setattr(tree, "MOST_LISTED", 0)  # so that the few periods are read in blocks too
    monkeypatch.setattr(tree, "_keyed", None)
    assert_same(json.loads("".join(report.json_pieces()))["groups"], expected)


def test_a_report_makes_results_only_for_the_groups_that_it_lists(monkeypatch):
    made, make = [], grouped._group_result
    monkeypatch.setattr(grouped, "_group_result", lambda *given: made.append(1) or make(*given))
    report = replay(saved(fraud(20_000, 0.3)), by="user").with_options(min_rows=2)
    assert len(report.to_dict()["groups"]) == 2000
    assert len(made) <= 5 + 12  # the worst slices, and those that have intervals on the page
    made.clear()
    assert "The 100 worst of 2,000 slices" in str(report) and len(made) <= 105


@pytest.mark.parametrize(
    ("options", "metrics"),
    [
        ({}, ()),
        ({"weight": "weight"}, ()),
        ({"max_bins": 16}, ()),
        ({"unit": "large"}, ()),
        ({"score": "tied"}, ("macro_f1", "mcc", "fpr", "specificity", "positives", "kappa")),
        ({"true": "word", "pred": "guess", "score": ""}, ()),
        ({"true": "word", "pred": "guess", "score": "", "pos_label": "yes"}, ()),
    ],
)
@pytest.mark.parametrize("by", ["user", "region"])
def test_a_table_read_by_columns_is_that_of_the_groups_results(monkeypatch, options, metrics, by):
    frame = FRAUD.drop(columns=[] if "weight" in options else "weight")
    report = replay(frame[:600], by=by, **options).with_options(metrics=metrics)
    quick = str(report)
    monkeypatch.setattr(SlicedRows, "_rows_from_columns", lambda *given: None)
    assert str(report.with_options()) == quick


@pytest.mark.parametrize("every", ["1d", "30m"])
@pytest.mark.parametrize("by", ["region", ["region", "large"]])
def test_groups_with_periods_also_have_the_periods_of_all_rows(by, every):
    timed = {"time": "ts", "every": every, "last": "3d"}
    found = replay(FRAUD[:400], by=by, **timed).to_dict()["periods"]
    assert_same(found, replay(FRAUD[:400], **timed).to_dict()["groups"])
