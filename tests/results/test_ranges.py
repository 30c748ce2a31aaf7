"""Where scores crowd, the bounds go wherever the number goes."""

import warnings

import numpy as np
import pytest

from streammetrics.results import CollectionResult, GroupedResult, Metrics
from tests.results.helpers import Blurred, grouped


def blurred_groups(fast=False):
    parts = {"a": Blurred(10, 0.5, 0.2, 0.8), "b": Blurred(30, 0.6)}
    return grouped(parts, Blurred(40, 0.55, 0.45, 0.65), fast=fast)


def test_containers_carry_bounds():
    result = CollectionResult(40, {"site": blurred_groups(), "mine": Metrics(40, mae=1)})
    assert result.crowded == (0.3,)
    assert result.bounds() == {"site_auc": (0.45, 0.65), "site_a_auc": (0.2, 0.8)}
    assert result.scalars()["site_a_auc_low"] == 0.2
    assert repr(result) == "CollectionResult(n=40, site_auc=0.4500 to 0.6500, mine_mae=1.0000)"
    ranges = result.to_frame().dropna(subset="low")
    assert ranges[["metric", "low", "high"]].values.tolist() == [
        ["auc", 0.45, 0.65],
        ["auc", 0.2, 0.8],
    ]


def test_a_table_shows_the_range_in_place_of_the_number():
    shown = str(blurred_groups())
    assert "0.2000 to 0.8000" in shown and "0.6000" in shown and "0.5000" not in shown
    assert shown.endswith("[0.3] added to focus")


@pytest.mark.parametrize("fast", [False, True])
def test_summaries_say_how_far_off_they_can_be(fast):
    result = blurred_groups(fast)
    with pytest.warns(UserWarning, match=r"mean .* 0.(4000|3999) to 0.700.*focus") as caught:
        assert result.mean("auc") == pytest.approx(0.55)
    assert caught[0].filename == __file__
    with pytest.warns(UserWarning, match=r"gap .* 0.0000 to 0.6"):
        result.gap("auc")
    with pytest.warns(UserWarning, match="another group may be the worst"):
        assert result.worst("auc") == "a"
    with warnings.catch_warnings(action="error"):
        assert (result.mean("n"), result.gap("auc", 20), result.worst("auc", 20)) == (20, 0, "b")


def test_crowded_reads_only_a_few_groups():
    made, keys = [], (np.arange(1000),)

    def result_at(index):
        made.append(index)
        return Blurred(1, 0.5, 0.2, 0.8)

    assert GroupedResult(1000, ("by",), keys, None, None, {}.get).crowded == ()
    columns = {"crowded": np.arange(1000.0)}
    result = GroupedResult(1000, ("by",), keys, result_at, lambda: Metrics(1000), columns.get)
    assert result.crowded == (0.3,) and made == [999, 998, 997, 996]
