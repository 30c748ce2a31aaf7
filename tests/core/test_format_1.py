"""States of release 0.1.0 open whole, merge with new ones and go on counting."""

import base64
import json
import math
import pickle

import pytest

import streammetrics as sm
from streammetrics import state_format
from tests.core.format_1_cases import FOLDER, cases, facts
from tests.core.saved_states import FOLDER as SAVED
from tests.core.saved_states import accumulators

pytestmark = pytest.mark.filterwarnings("ignore::streammetrics.CrowdedScoresWarning")


def assert_reads(accumulator, expected):
    found = facts(accumulator.compute())
    for name, values in expected.items():
        assert found[name] == pytest.approx(values, rel=1e-10, nan_ok=True), name


def as_in_format_1(expected):
    """It kept neither the true classes of class scores nor the samples average."""
    kept = {name: values for name, values in expected.items() if "samples_" not in name}
    return {name: [math.nan] if "normalized_entropy" in name else x for name, x in kept.items()}


@pytest.mark.parametrize("name", cases())
def test_it_reads_and_goes_on_as_in_its_own_release(name):
    template, _, second = cases()[name]
    data = (FOLDER / f"{name}.state").read_bytes()
    saved, continued = json.loads((FOLDER / f"{name}.json").read_text())
    assert state_format.version_of(data) == 1
    old, new = sm.from_bytes(data), template.empty().update(second)
    assert_reads(old, saved)
    assert sm.from_bytes(old.to_bytes()) == old
    assert template.load_state_dict({"streammetrics": base64.b64encode(data).decode()}) == old
    assert old + new == new + old == old.update(second)
    assert_reads(old, continued)


# The first kept no fine ends, and the second no `overall` of its own.
@pytest.mark.parametrize("name", sorted(cases().keys() - {"coarse", "default_groups"}))
def test_it_equals_the_same_rows_counted_today(name):
    template, first, _ = cases()[name]
    old, new = sm.load(FOLDER / f"{name}.state"), template.update(first)
    if name in ("multiclass", "multilabel"):
        assert_reads(old, as_in_format_1(facts(new.compute())))
    elif name in ("minus_one", "infinite_loss", "empty_member"):
        assert_reads(old, facts(new.compute()))  # the last bit of a logarithm varies by processor
    else:
        assert old == new


@pytest.mark.parametrize("accumulator", accumulators(), ids=lambda accumulator: accumulator.kind)
def test_each_kind_merges_with_a_new_one(accumulator):
    if accumulator.kind not in ("mean", "regression", "spans", "jackknife"):  # which came later
        old = sm.load(SAVED / "v1" / f"{accumulator.kind}.state")
        expected = as_in_format_1(facts((accumulator + accumulator).compute()))
        assert_reads(old + accumulator, expected)


def test_a_pickle_opens():
    old = pickle.loads((FOLDER / "empty_member.pickle").read_bytes())
    assert old == sm.load(FOLDER / "empty_member.state")


def test_the_sign_of_the_negative_label_is_remembered():
    with pytest.raises(ValueError, match="-1"):
        sm.load(FOLDER / "minus_one.state").update([0], [0.5], by=0)
