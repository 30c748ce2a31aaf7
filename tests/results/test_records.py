import math
import subprocess
import sys

import numpy as np
import pandas as pd
import pytest

import streammetrics as sm
from tests.core.saved_states import accumulators
from tests.results.helpers import Given, count_results

COLUMNS = ["member", "metric", "label", "value", "low", "high"]


def cells(rows):
    return [[None if pd.isna(cell) else cell for cell in row.values()] for row in rows]


@pytest.mark.parametrize("accumulator", accumulators(), ids=lambda accumulator: accumulator.kind)
def test_records_are_the_scalars_and_the_frame_is_the_records(accumulator):
    result = accumulator.compute()
    rows, frame = result.records(), result.to_frame()
    assert list(frame)[-6:] == COLUMNS and all(list(row) == list(frame) for row in rows)
    assert cells(frame.to_dict("records")) == cells(rows)
    # A Jackknife's low and high are intervals, which scalars() leaves out.
    columns = ["value"] if accumulator.kind == "jackknife" else ["value", "low", "high"]
    numbers = [x for x in frame[columns].to_numpy().ravel() if not math.isnan(x)]
    assert sorted(numbers) == sorted(x for x in result.scalars().values() if not math.isnan(x))


def test_each_row_says_where_its_number_is():
    site = sm.Grouped(sm.Collection(at=sm.ConfusionAccumulator()), key="site")
    accumulator = sm.Collection(site=site, label=sm.Grouped(sm.ROCAccumulator(), key="label"))
    result = accumulator.update([0, 1], [0, 1], by={"site": ["a", "b"], "label": [7, 7]}).compute()
    rows = result.records()
    assert list(rows[0]) == ["label_key", "site", *COLUMNS]
    assert [row[:6] for row in cells(rows) if row[3] in ("auc", "f1")] == [
        [None, None, "label", "auc", None, 1],
        [7, None, "label", "auc", None, 1],
        [None, None, "site.at", "f1", 0, 1],
        [None, None, "site.at", "f1", 1, 1],
        [None, "a", "site.at", "f1", 0, 1],
        [None, "b", "site.at", "f1", 1, 1],
    ]


def test_nested_groups_have_a_column_for_each_level():
    accumulator = sm.Grouped(sm.Grouped(Given(["x"]), "user"), "site")
    frame = accumulator.update([0.5], site=["a"], user=[2**62 + 1]).compute().to_frame()
    assert cells(frame[frame.metric == "x"][["site", "user"]].to_dict("records")) == [
        [None, None],
        [None, 2**62 + 1],
        ["a", None],
        ["a", 2**62 + 1],
    ]


def test_records_list_every_class():
    frame = sm.ConfusionAccumulator().update(range(300), range(300)).compute().to_frame()
    assert frame[frame.metric == "f1"].label.tolist() == list(range(300))


@pytest.mark.filterwarnings("ignore::streammetrics.CrowdedScoresWarning")
def test_fast_columns_give_the_same_records(monkeypatch):
    rng = np.random.default_rng(0)
    members = {"at": sm.ConfusionAccumulator(), "roc": sm.ROCAccumulator(1, max_bins=2)}
    batch = dict(zip(("y_true", "y_pred"), rng.integers(3, size=(2, 120)), strict=True))
    batch |= {"y_score": rng.random(120), "a": ["k"] * 120, "b": np.arange(120) % 40}
    result = sm.Grouped(sm.Collection(**members), ["a", "b"]).update(batch).compute()
    parts = [((None, None), result.overall), *result.items()]
    expected = [[*key, *row] for key, part in parts for row in cells(part.records())]
    made = count_results(monkeypatch, sm.ROCAccumulator)
    assert cells(result.records()) == [pytest.approx(row) for row in expected]
    assert result.crowded and not made


def test_a_frame_of_100000_groups_reads_none_of_them(monkeypatch):
    size, made = 100_000, count_results(monkeypatch, sm.ROCAccumulator)
    accumulator = sm.Grouped(sm.ROCAccumulator(), "user")
    for truth in (0, 1):
        accumulator.update(np.full(size, truth), np.ones(size), user=np.arange(size))
    frame = accumulator.compute().to_frame()
    assert len(frame) == 3 * (size + 1) and frame.user.dtype == "Int64" and made == [2 * size]
    assert frame[(frame.user == 50_000) & (frame.metric == "auc")].value.item() == 0.5


def test_only_a_frame_needs_pandas():
    code = (
        "import sys; sys.modules['pandas'] = None; import streammetrics as sm;"
        "result = sm.ROCAccumulator().compute(); result.records(); result.to_frame()"
    )
    done = subprocess.run([sys.executable, "-c", code], capture_output=True, text=True)
    assert "to_frame() needs pandas" in done.stderr.splitlines()[-1]
