"""Users' own accumulators: what the engine gives them, and the faults that the laws catch."""

import copy
import pickle
import subprocess
import sys
from math import inf

import numpy as np
import pytest
from hypothesis import Phase, settings
from hypothesis import strategies as st

import streammetrics as sm
from streammetrics import testing
from tests.training.own_kinds import AbsoluteError

COLUMNS = {"y_true": st.floats(-9, 9), "y_pred": st.floats(-9, 9)}


def test_a_sound_kind_passes():
    testing.check_laws(lambda: AbsoluteError(2), COLUMNS, bad_values={"y_pred": inf})


class ScalesByItsBatch(AbsoluteError):
    def check(self, batch):
        selection = batch.select("y_true")
        error = abs(selection.numbers("y_true") - selection.numbers("y_pred"))
        return selection.keep(error=error / error.max(initial=1))


class AveragesItsRows(AbsoluteError):
    def count(self, rows, state):
        state["error"].add(rows, rows["error"].mean())
        state["weight"].add(rows)


class CountsOnItself(AbsoluteError):
    seen = 0

    def check(self, batch):
        self.seen += len(batch["y_true"])
        return super().check(batch)

    def result(self, state, zero_division):
        return sm.Metrics(state.n, seen=self.seen)


class ForgetsItsSetting(AbsoluteError):
    kind = "forgets_its_setting"

    def __init__(self, tolerance=100.0):
        self.tolerance = tolerance
        sm.Accumulator.__init__(self)


class RefusesTooLate(AbsoluteError):
    def check(self, batch):
        selection = batch.select("y_true")
        return selection.keep(error=abs(selection.numbers("y_true") - selection.numbers("y_pred")))

    def count(self, rows, state):
        if np.isinf(rows["error"]).any():
            raise ValueError("errors must be finite")
        super().count(rows, state)


class ChecksMaskedRows(AbsoluteError):
    def check(self, batch):
        if np.isinf(batch["y_pred"]).any():
            raise ValueError("y_pred must be finite")
        return super().check(batch)


class HasAWrongColumn(AbsoluteError):
    def column(self, state, metric, zero_division):
        return state["error"].floats()


@pytest.fixture
def _no_shrinking():
    profile = settings.get_current_profile_name()
    settings.register_profile(
        "first fault", settings(), phases=[Phase.generate], report_multiple_bugs=False
    )
    settings.load_profile("first fault")
    yield
    settings.load_profile(profile)


@pytest.mark.usefixtures("_no_shrinking")
@pytest.mark.parametrize(
    ("make", "law", "complaint"),
    [
        (ScalesByItsBatch, testing.any_batching_equals_one_pass, "batching|shards"),
        (ScalesByItsBatch, testing.a_member_equals_itself_alone, "itself alone"),
        (AveragesItsRows, testing.any_history_equals_one_pass, "is wrong|one pass"),
        (AveragesItsRows, testing.a_group_equals_its_rows_alone, "overall|rows alone"),
        (ScalesByItsBatch, testing.a_window_equals_its_latest_rows, "latest rows"),
        (CountsOnItself, testing.reading_or_saving_changes_nothing, "after from_bytes"),
        (lambda: ForgetsItsSetting(0.5), testing.reading_or_saving_changes_nothing, "from_bytes"),
        (RefusesTooLate, testing.a_refused_batch_changes_nothing, "took inf as y_pred"),
        (ChecksMaskedRows, testing.a_row_without_weight_leaves_no_trace, "must be finite"),
        (HasAWrongColumn, testing.a_group_equals_its_rows_alone, "column"),
    ],
)
def test_a_faulty_kind_is_caught(make, law, complaint):
    with pytest.raises((AssertionError, ValueError), match=complaint):
        law(testing.Subject(make, COLUMNS, {"y_pred": inf}))
    with pytest.raises((AssertionError, ValueError)):
        testing.check_laws(make, COLUMNS, bad_values={"y_pred": inf})


def test_only_the_laws_need_hypothesis_and_they_do_not_need_pytest():
    code = """if True:
        import sys
        sys.modules["hypothesis"] = sys.modules["pytest"] = None
        import streammetrics
        try:
            import streammetrics.testing
        except ImportError as error:
            print(error)
        del sys.modules["hypothesis"]
        import streammetrics.testing
    """
    assert "[laws]" in subprocess.check_output([sys.executable, "-c", code], text=True)


@pytest.mark.parametrize("name", ["a", "z"])
def test_it_shares_a_collection_with_a_classifier_under_any_name(name):
    collection = sm.Collection(roc=sm.ROCAccumulator(), **{name: AbsoluteError()})
    collection.update({"y_true": [0, 1], "y_pred": [0, 0.5], "y_score": [0.2, 0.7]})
    result = collection.update([0, 1], [0, 0.5]).compute()
    assert (result[name].mae, result["roc"].auc) == (0.25, 1)


class Noted(sm.ROCAccumulator):
    def __init__(self, note):
        super().__init__(max_bins=9)
        self.notes = [note]


@pytest.mark.parametrize(
    "duplicate", [Noted.copy, copy.copy, copy.deepcopy, lambda x: pickle.loads(pickle.dumps(x))]
)
def test_a_copy_of_a_subclass_has_its_own_attributes(duplicate):
    original = Noted("first").update([0, 1], [0.2, 0.7])
    copied = duplicate(original)
    original.notes.append("second")
    assert (type(copied), copied.notes, copied) == (Noted, ["first"], original)
    assert copied.update([1], [0.5]).compute().n == original.compute().n + 1


class Doubled(AbsoluteError):
    def result(self, state, zero_division):
        return sm.Metrics(state.n, mae=2 * super().result(state, zero_division).mae)


def test_a_pickled_container_keeps_the_classes_of_its_members():
    grouped = sm.Grouped(Doubled()).update([1], [2], by="a")
    assert pickle.loads(pickle.dumps(grouped)).compute()["a"].mae == 2


@pytest.mark.parametrize("parent", [sm.Accumulator, sm.ROCAccumulator])
def test_a_kind_that_is_taken_is_refused(parent):
    with pytest.raises(TypeError, match=r"'roc' belongs to .*ROCAccumulator"):
        type("Mine", (parent,), {"kind": "roc"})
    assert type(sm.from_bytes(sm.ROCAccumulator().to_bytes())) is sm.ROCAccumulator
