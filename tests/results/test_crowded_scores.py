"""A million scores of 0.3 +- 1e-6 amid uniform ones, through every output."""

import re

import numpy as np
import pytest
from sklearn.metrics import roc_auc_score

import streammetrics as sm
from streammetrics.results.metrics import lookup

pytestmark = pytest.mark.filterwarnings("ignore::streammetrics.CrowdedScoresWarning")


@pytest.fixture(scope="module")
def case():
    """The accumulator, its result, and the exact AUC of its crowded group."""
    rng, size = np.random.default_rng(0), 1_000_000
    truth = rng.random(size) < 0.5
    scores = 0.3 + 1e-6 * np.tanh(rng.normal(2.0 * truth - 1))
    scores = np.where(rng.random(size) < 0.1, rng.random(size), scores)
    accumulator = sm.Grouped(sm.Collection(roc=sm.ROCAccumulator()))
    accumulator.update(truth, scores, by="big").update([0, 1], [0.1, 0.9], by="small")
    return accumulator, accumulator.compute(), roc_auc_score(truth, scores)


def assert_shows_a_range(line, exact):
    low, high = map(float, re.search(r"(\d\.\d+) to (\d\.\d+)", line).groups())
    assert low <= exact <= high and high - low > 0.01


def test_results(case):
    _, result, exact = case
    assert result.crowded == pytest.approx([0.3] * len(result.crowded), abs=1e-3) and result.crowded
    low, high = result.bounds()["big_roc_auc"]
    assert low <= exact <= high and "small_roc_auc" not in result.bounds()
    assert result.scalars()["big_roc_auc_low"] == low
    for name in ("roc_auc", "roc.auc"):
        assert lookup.read(result["big"], name)[1:] == (low, high)
    assert lookup.read(result, "groups.big.roc.eer").is_range
    rows = {(row["by"], row["metric"]): row for row in result.records()}
    assert (rows["big", "auc"]["low"], rows["big", "auc"]["high"]) == (low, high)
    assert np.isnan(rows["small", "auc"]["low"]) and ("big", "auc_low") not in rows
    for shown in (str(result), repr(result)):
        assert_shows_a_range(shown, exact)
    with pytest.warns(UserWarning, match="exact mean") as caught:
        result.mean("roc_auc")
    assert_shows_a_range(str(caught[0].message), (exact + 1) / 2)


def test_report_and_page(case, tmp_path):
    replay = pytest.importorskip("streammetrics.replay")
    accumulator, result, exact = case
    accumulator.save(tmp_path / "state.sm")
    report = replay.merge(tmp_path / "state.sm")
    assert "--focus 0.3" in dict(report.notes())["crowded"]
    assert_shows_a_range(str(report).partition("\nbig ")[2], exact)
    page = report.html()
    assert_shows_a_range(page.partition("<dt>AUC</dt>")[2].partition("</dd>")[0], exact)
    assert f">{result['big']['roc'].auc:.4f}<" not in page and "--focus 0.3" in page


def test_each_class_has_its_own_range():
    rng = np.random.default_rng(0)
    truth = rng.random((5000, 2)) < 0.5
    scores = np.column_stack([rng.random(5000), truth[:, 1]])
    result = sm.MultilabelROCAccumulator(max_bins=8).update(truth, scores).compute()
    rows = {(row["metric"], row["label"]): row for row in result.records()}
    assert {metric for metric, label in rows if label is not None} == {"auc", "average_precision"}
    assert not any(metric.endswith(("_low", "_high")) for metric, _ in rows)
    assert (
        rows["auc", 0]["low"] <= roc_auc_score(truth[:, 0], scores[:, 0]) <= rows["auc", 0]["high"]
    )
    assert rows["macro_auc", None]["low"] < rows["macro_auc", None]["high"]
    assert (rows["auc", 1]["low"], rows["auc", 1]["high"]) == result.bounds()["auc_1"]
