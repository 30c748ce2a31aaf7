"""The laws with every limit made tiny, so that 25 rows meet what otherwise takes millions."""

from functools import reduce
from itertools import permutations
from operator import add

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

import streammetrics as sm
from streammetrics import testing
from streammetrics.counting.histogram.scored_rows import ScoredRows
from streammetrics.engine import folding, ledger
from streammetrics.parts import histograms, keyed
from tests.core.subjects import BITS, CLASSES, MARKS, PROBABILITIES, SCORES, STEPS, Subject, three

pytestmark = pytest.mark.filterwarnings("ignore::streammetrics.CrowdedScoresWarning")


@pytest.fixture(autouse=True, params=["waiting", "folding often"])
def _small_budgets(request, monkeypatch):
    limits = {"DEFAULT_BINS": 4, "_FEWEST_BINS": 2, "BINS_PER_REACH": 2, "FULL_BUDGETS": 2}
    for name, limit in limits.items():
        monkeypatch.setattr(histograms, name, limit)
    monkeypatch.setattr(keyed, "FULL_BUDGETS", 2)
    monkeypatch.setattr(ScoredRows, "HOST_BLOCK", 12)
    if request.param == "folding often":
        monkeypatch.setattr(ledger, "room_for", lambda state: 1500)  # every other batch
        monkeypatch.setattr(folding.Fold, "_rows_at_a_time", lambda *_: 9)


class Crowded(Subject):
    """Scores that are nearly all distinct, and enough of them to overfill the bins."""

    def rows(self, min_size=0, max_size=25):
        return super().rows(max(min_size, max_size * 2 // 3), max_size)


NOISE = st.integers(0, 2**32).map(lambda seed: np.random.default_rng(seed).normal())
SPREAD = st.one_of(
    NOISE.map(lambda z: float(100 / (1 + np.exp(-9 * z)))),
    NOISE.map(lambda z: 0.3 + 1e-6 * z),
    NOISE,
    st.sampled_from([SCORES, PROBABILITIES]).flatmap(lambda scores: scores),
)
BINARY = {"y_true": BITS, "y_score": SPREAD}
KEYS = st.sampled_from([0, 0, 0, 1, 1, 2, 3, 4])


def roc(focus=0.3):
    return sm.ROCAccumulator(focus=focus)


def multilabel(focus=0.3):
    return sm.MultilabelROCAccumulator(ignore=-1, focus=focus)


def pair(focus=0.3):
    return sm.Collection(shared=roc(focus), own=sm.ROCAccumulator(max_bins=3, focus=focus))


# Each is a function of the focus, and its columns.
KINDS = {
    "roc": (roc, BINARY),
    "multiclass": (
        lambda focus=0.3: sm.MulticlassROCAccumulator(scale="logit", focus=focus),
        {"y_true": CLASSES, "y_score": three(NOISE)},
    ),
    "grouped": (lambda *focus: sm.Grouped(pair(*focus)), {**BINARY, "by": KEYS}),
    "grouped_multilabel": (
        lambda *focus: sm.Grouped(multilabel(*focus)),
        {"y_true": MARKS, "y_score": three(SPREAD), "by": KEYS},
    ),
    "grouped_grouped": (
        lambda *focus: sm.Grouped(sm.Grouped(roc(*focus), "inner"), "outer"),
        {**BINARY, "outer": KEYS, "inner": KEYS},
    ),
    "grouped_window": (
        lambda *focus: sm.Grouped(sm.Window(roc(*focus), 6)),
        {**BINARY, "by": KEYS, "step": STEPS},
    ),
    "window_grouped": (
        lambda *focus: sm.Window(sm.Grouped(pair(*focus)), 6),
        {**BINARY, "by": KEYS, "step": STEPS},
    ),
    "grouped_window_grouped": (
        lambda *focus: sm.Grouped(sm.Window(sm.Grouped(roc(*focus), "inner"), 6), "outer"),
        {**BINARY, "outer": KEYS, "inner": KEYS, "step": STEPS},
    ),
}


@pytest.mark.parametrize("kind", KINDS)
@pytest.mark.parametrize(
    "law",
    [
        testing.any_batching_equals_one_pass,
        testing.reading_or_saving_changes_nothing,
        testing.any_history_equals_one_pass,
    ],
)
def test_law(kind, law):
    law(Crowded(*KINDS[kind]))


@pytest.mark.parametrize("kind", ["grouped", "grouped_multilabel", "grouped_window"])
@given(data=st.data())
def test_overall_has_the_bins_of_one_histogram(kind, data):
    subject = Crowded(*KINDS[kind])
    rows = data.draw(subject.rows())
    alone = Crowded(lambda: subject.make().settings["template"], subject.columns).fed(rows)
    overall = (subject.fed(rows[:5]) + subject.fed(rows[5:])).compute().overall
    assert overall.to_dict() == alone.compute().to_dict()


@pytest.mark.parametrize("kind", KINDS)
@given(data=st.data())
def test_a_merge_keeps_the_shared_focus_in_any_order(kind, data):
    make, columns = KINDS[kind]
    foci = [data.draw(st.sets(st.sampled_from([0.0, 0.3, 50.0]), min_size=1)) for _ in range(3)]
    shared = Crowded(lambda: make(set.intersection(*foci)), columns)
    parts = [data.draw(shared.rows(max_size=size)) for size in (18, 12, 1)]
    shards = [make(focus).update(shared.batch(x)) for focus, x in zip(foci, parts, strict=True)]
    merged = reduce(add, data.draw(st.sampled_from(list(permutations(shards)))))
    assert merged == shared.fed(*parts)
    assert merged.update(shared.batch(parts[0])) == shared.fed(*parts, parts[0])


def test_these_limits_are_reached():
    scores = np.random.default_rng(0).normal(size=25)
    groups = sm.Grouped(roc()).update(scores > 0, scores, by=np.arange(25) % 3).state()["groups"]
    shared, full = groups.inner["scores"].bins, groups.overall["scores"].bins
    assert shared.reach.tolist() == [1, 1, 1] and full.reach.tolist() == [2]
    assert not full.exact and len(full.low) > 4  # the ends keep bins of their own
