"""Where scores crowd, the bounds go wherever the number goes."""

import warnings

import numpy as np
import pytest

import streammetrics as sm
from tests.results.helpers import Given, blurred_groups, count_results

pytestmark = pytest.mark.filterwarnings("ignore::streammetrics.CrowdedScoresWarning")


def test_containers_carry_bounds():
    mine = Given(["mae"]).update([1.0] * 40)
    result = sm.Collection(site=blurred_groups(), mine=mine).compute()
    assert result.crowded == (0.3,)
    assert result.bounds() == {"site_auc": (0.53125, 0.65625), "site_a_auc": (0.25, 0.75)}
    assert result.scalars()["site_a_auc_low"] == 0.25
    assert repr(result) == "CollectionResult(n=40, mine_mae=1.0000, site_auc=0.5312 to 0.6563)"
    ranges = result.to_frame().dropna(subset="low")
    assert ranges[["metric", "low", "high"]].values.tolist() == [
        ["auc", 0.53125, 0.65625],
        ["auc", 0.25, 0.75],
    ]


def test_a_table_shows_the_range_in_place_of_the_number():
    shown = str(blurred_groups().compute())
    assert "0.2500 to 0.7500" in shown and "0.6250" in shown and "0.5000" not in shown
    assert shown.endswith("count again with focus=[0.3]")


@pytest.mark.parametrize("fast", [False, True])
def test_summaries_say_how_far_off_they_can_be(fast):
    result = blurred_groups(fast).compute()
    with pytest.warns(UserWarning, match=r"mean .* 0.4375 to 0.6875.*focus") as caught:
        assert result.mean("auc") == pytest.approx(0.5625)
    assert caught[0].filename == __file__
    with pytest.warns(UserWarning, match=r"gap .* 0.0000 to 0.5"):
        result.gap("auc")
    with pytest.warns(UserWarning, match="another group may be the worst"):
        assert result.worst("auc") == "a"
    with warnings.catch_warnings(action="error"):
        assert (result.mean("n"), result.gap("auc", 20), result.worst("auc", 20)) == (20, 0, "b")


def test_crowded_reads_only_a_few_groups(monkeypatch):
    rng, made = np.random.default_rng(0), count_results(monkeypatch, sm.ROCAccumulator)
    batch = {"y_true": rng.integers(2, size=8000), "y_score": rng.random(8000)}
    for max_bins, read in [(None, [8000]), (2, [8000, 8, 8, 8, 8])]:
        made.clear()
        accumulator = sm.Grouped(sm.ROCAccumulator(max_bins=max_bins))
        result = accumulator.update(batch, by=np.arange(8000) // 8).compute()
        assert bool(result.crowded) == any(result.remedy()) == bool(max_bins) and made == read
