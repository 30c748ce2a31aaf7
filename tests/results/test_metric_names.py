import math
import pickle
from dataclasses import dataclass

import numpy as np
import pytest

import streammetrics as sm
from streammetrics.results import ConfusionResult, Metrics, Result, ROCResult
from streammetrics.results.metrics import lookup
from streammetrics.results.metrics.facts import known_direction
from streammetrics.results.metrics.names import dotted_paths
from streammetrics.results.rates import RATES
from tests.core.saved_states import accumulators


@pytest.mark.parametrize("accumulator", accumulators(), ids=lambda accumulator: accumulator.kind)
def test_every_key_and_path_names_its_number(accumulator):
    result = accumulator.compute()
    for key, value in result.scalars().items():
        np.testing.assert_equal(lookup.read(result, key).value, value, key)
    for path, value in dotted_paths(result.to_dict()).items():
        found = lookup.read(result, path).value
        assert found == value or (math.isnan(value) and not math.isfinite(found)), path


@pytest.mark.parametrize("accumulator", accumulators(), ids=lambda accumulator: accumulator.kind)
def test_every_recorded_metric_has_a_direction(accumulator):
    metrics = {row["metric"] for row in accumulator.compute().records()} | set(RATES)
    own = {"mean": {"mean", "sum"}, "regression": {"bias"}}.get(accumulator.kind, set())
    neutral = {"n", "prevalence", "selection_rate"} | own
    assert {name for name in metrics if known_direction(name) is None} == neutral


@pytest.mark.parametrize(
    ("name", "higher"),
    [("loss_recall_fpr", True), ("loss.classes.f1.fpr", False), ("loss.macro.fnr", False)],
)
def test_the_direction_is_the_metrics_whatever_members_and_classes_are_called(name, higher):
    result = sm.Collection(loss=sm.ConfusionAccumulator()).update(["fpr"], ["f1"]).compute()
    assert lookup.is_higher_better(name, [result]) is higher


def test_a_class_has_a_key_even_if_scalars_does_not_list_it():
    result = sm.ConfusionAccumulator().update(range(300), range(300)).compute()
    assert "f1_250" not in result.scalars() and lookup.read(result, "f1_250").value == 1


def test_a_member_comes_with_its_type():
    result = sm.Collection(roc=sm.ROCAccumulator()).compute()
    assert result.member("roc", ROCResult) is result["roc"]
    with pytest.raises(TypeError, match="'roc' is a ROCResult, not a ConfusionResult"):
        result.member("roc", ConfusionResult)


def test_ready_made_metrics():
    result = pickle.loads(pickle.dumps(Metrics(3, mean=np.float32(0.5), mse=3e-7, r2=np.nan)))
    assert (result.n, result.mean, list(result.scalars())) == (3, 0.5, ["n", "mean", "mse", "r2"])
    assert result.to_dict() == {"n": 3, "mean": 0.5, "mse": 3e-7, "r2": None}
    assert repr(result) == "Metrics(n=3, mean=0.5000, mse=3.00e-07, r2=nan)"
    assert [row["metric"] for row in result.records()] == list(result.scalars())
    with pytest.raises(AttributeError, match="frozen"):
        result.mean = 1
    with pytest.raises(ValueError, match="'scalars' cannot name a metric"):
        Metrics(1, scalars=1)
    with pytest.raises(TypeError, match="'mean' must be a number"):
        Metrics(1, mean="1")


def test_a_subclass_needs_only_scalars():
    @dataclass(frozen=True)
    class Error(Result):
        n: int
        mae: float

        def scalars(self):
            return {"mae": self.mae}

    assert Error(2, 0.5).to_dict() == {"n": 2, "mae": 0.5}
    assert str(Error(2, 0.5)).split() == ["rows", "2", "mae", "0.5000"]
    assert [row["value"] for row in Error(2, 0.5).records()] == [2, 0.5]


def test_a_subclass_that_assigns_is_told_what_to_do():
    class Assigning(Metrics):
        def __init__(self):
            self.n = 1

    with pytest.raises(AttributeError, match=r"super\(\).__init__"):
        Assigning()


def test_paths_tell_the_levels_of_nested_groups_apart():
    accumulator = sm.Grouped(sm.Grouped(sm.TopKAccumulator(1), "inner"), "outer")
    keys = {"outer": [1, 1, 1, 2], "inner": [1, 2, 3, 2]}
    result = accumulator.update([0, 1, 1, 0], [[1, 0]] * 4, by=keys).compute()
    for path, value in dotted_paths(result.to_dict()).items():
        assert lookup.read(result, path).value == value, path
    with pytest.raises(KeyError, match="no metric"):
        lookup.read(result, "groups.3.n")
