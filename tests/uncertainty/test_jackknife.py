"""The jackknife against its definition: count again without each bucket."""

import json
import math
import pickle
from dataclasses import dataclass, field

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from pytest import approx
from scipy import stats
from sklearn import metrics

import streammetrics as sm
from streammetrics.parts import Draft, Part
from streammetrics.results.uncertainty import student
from streammetrics.results.uncertainty.jackknife import replicates
from tests.core.subjects import SUBJECTS
from tests.core.test_laws_at_scale import assert_any_batching_agrees
from tests.training.own_kinds import AbsoluteError
from tests.uncertainty.helpers import apart, error_by_definition, jackknife, two_models

pytestmark = pytest.mark.filterwarnings("ignore::streammetrics.CrowdedScoresWarning")

RANDOM = np.random.default_rng(0)
ROWS = 400
TRUTH, SCORES, _ = two_models(ROWS)
CLASSES, TABLE = RANDOM.integers(3, size=ROWS), RANDOM.dirichlet(np.ones(3), ROWS)
MARKS = (TABLE + RANDOM.random((ROWS, 3)) > 0.9).astype(int)
UNITS, WEIGHTS = RANDOM.integers(60, size=ROWS), RANDOM.lognormal(size=ROWS)
BINARY = {"y_true": TRUTH, "y_score": SCORES}
MULTICLASS, MULTILABEL = {"y_true": CLASSES, "y_score": TABLE}, {"y_true": MARKS, "y_score": TABLE}
SLICED = BINARY | {"by": CLASSES, "step": np.arange(ROWS) // 50}
PAIR = sm.Collection(roc=sm.ROCAccumulator(), at=sm.ConfusionAccumulator(threshold=0.5))


@dataclass
class Highest(Part):
    """A part of a user's own, which cannot be subtracted."""

    values: np.ndarray = field(default_factory=lambda: np.full(1, -np.inf))

    def draft(self, layout):
        return HighestDraft(layout.slots)

    def take(self, slots):
        return Highest(self.values[slots])

    def fields(self):
        return {"values": self.values}

    def read(self, fields, occupied):
        return Highest(fields["values"])


class HighestDraft(Draft):
    def __init__(self, slots):
        self.values = np.full(slots, -np.inf)

    def absorb(self, part, targets):
        np.maximum.at(self.values, targets, part.values)

    def finish(self):
        return Highest(self.values)


class Maximum(sm.MeanAccumulator):
    kind = "maximum"

    def start(self):
        return {"highest": Highest()}

    def count(self, rows, state):
        slots = np.zeros(rows.count, int) if rows.slots is None else rows.slots
        state["highest"].absorb(Highest(rows["values"]), slots)

    def result(self, state, zero_division):
        return sm.Metrics(state.n, highest=state["highest"].values.item())

    def column(self, state, metric, zero_division):
        return None


CASES = {
    "roc": (sm.ROCAccumulator(), BINARY, ["auc", "average_precision", lambda r: r.auc**2]),
    "confusion": (
        sm.ConfusionAccumulator(),
        MULTICLASS,
        ["mcc", "macro_f1", "recall_2", "classes.1.npv", lambda r: r.weighted_kappa()],
    ),
    "top_k": (sm.TopKAccumulator([1, 2]), MULTICLASS, ["top_2"]),
    "classes": (sm.MulticlassROCAccumulator(), MULTICLASS, ["macro_auc", "auc_1", "micro.auc"]),
    "labels": (sm.MultilabelROCAccumulator(), MULTILABEL, ["weighted_average_precision"]),
    "tags": (
        sm.MultilabelConfusionAccumulator(threshold=0.4),
        MULTILABEL,
        ["hamming_loss", "micro_f1", "f1_0"],
    ),
    "calibration": (sm.CalibrationAccumulator(), MULTICLASS, ["log_loss", "brier", "ece"]),
    "mean": (sm.MeanAccumulator(), {"values": SCORES - 0.5}, ["mean", "sum"]),
    "own kind": (AbsoluteError(0.3), {"y_true": TRUTH, "y_pred": SCORES}, ["mae", "within"]),
    "own part": (Maximum(), {"values": SCORES}, ["highest"]),
    "collection": (PAIR, BINARY, ["roc_auc", "at.mcc", lambda r: r["roc"].auc - r["at"].accuracy]),
    "groups": (
        sm.Grouped(PAIR),
        BINARY | {"by": CLASSES},
        [
            *("roc.auc", "groups.1.at.accuracy", "2_roc_auc"),
            lambda r: r.gap("at.recall_1"),
            lambda r: r.mean("roc.auc", weight="n"),
            lambda r: r[0]["roc"].auc / r.overall["roc"].auc,
        ],
    ),
    "a group for each unit": (
        sm.Grouped(sm.MeanAccumulator()),
        {"values": SCORES, "by": UNITS},
        [lambda r: r.mean("sum"), lambda r: r.mean(lambda group: group.mean)],
    ),
    "window": (sm.Window(sm.Grouped(sm.ROCAccumulator()), 3), SLICED, ["auc", "groups.0.auc"]),
}


def value_of(result, metric):
    return sm.results.metrics.lookup.read(result, metric).value


@pytest.mark.parametrize("weights", [{}, {"sample_weight": WEIGHTS}], ids=["plain", "weighted"])
@pytest.mark.parametrize("case", CASES)
def test_the_standard_error_is_that_of_counting_again(case, weights, monkeypatch):
    if weights:  # then the replicates come a few at a time
        monkeypatch.setattr(replicates, "_BYTES_AT_A_TIME", 2000)
    template, columns, wanted = CASES[case]
    columns = columns | weights
    saved = sm.Jackknife(template, 8).update(columns, unit=UNITS).to_bytes()
    result, plain = sm.from_bytes(saved).compute(), template.empty().update(columns).compute()
    assert result.overall.to_dict() == plain.to_dict()

    def counted(kept):
        return template.empty().update({name: x[kept] for name, x in columns.items()}).compute()

    for metric in wanted:
        expected = error_by_definition(lambda kept, m=metric: value_of(counted(kept), m), UNITS, 8)
        interval = result.interval(metric)
        assert interval.value == value_of(plain, metric) and interval.degrees_of_freedom == 7
        assert interval.standard_error == approx(expected, rel=1e-9), metric
        assert interval.low < interval.value < interval.high


@pytest.mark.parametrize("name", [name for name in SUBJECTS if "jackknife" not in name])
@settings(max_examples=max(settings().max_examples // 6, 5))
@given(data=st.data())
def test_any_template_and_any_weights(name, data):
    subject = SUBJECTS[name].inside(lambda x: sm.Jackknife(x, 4), unit=st.integers(0, 9))
    rows = data.draw(subject.rows(min_size=6))
    accumulator = subject.fed(rows[::2]) + sm.from_bytes(subject.fed(rows[1::2]).to_bytes())
    assert accumulator == subject.fed(rows)
    result, plain = accumulator.compute(), SUBJECTS[name].fed(rows).compute()
    assert result.overall.to_dict() == plain.to_dict()
    for metric in plain.headline():
        interval = result.interval(metric)
        assert interval.reason or interval.low <= interval.value <= interval.high
        assert interval.low != interval.high


def test_nesting_either_way_gives_the_same_intervals():
    outside = sm.Jackknife(sm.Window(sm.Grouped(PAIR), 5), 16).update(SLICED, unit=UNITS).compute()
    inside = sm.Window(sm.Grouped(sm.Jackknife(PAIR, 16)), 5).update(SLICED, unit=UNITS).compute()
    assert outside.to_dict() == inside.to_dict()
    assert outside.intervals("roc.auc") == inside.intervals("roc.auc")
    assert outside[1]["roc"].interval("auc") == inside.interval("groups.1.roc.auc")
    assert outside.interval(lambda r: r.gap("roc.auc")) == inside.interval(
        lambda r: r.gap("roc.auc")
    )
    assert list(outside) == [0, 1, 2] and outside.worst("roc.auc") == inside.worst("roc.auc")


@pytest.mark.parametrize("weights", [False, True])
def test_a_large_roc_is_small_and_near_its_exact_jackknife(weights):
    truth, scores, _ = two_models(400_000)
    units, random = np.arange(len(truth)), np.random.default_rng(1)
    amounts = random.lognormal(size=len(truth)) if weights else np.ones(len(truth))
    accumulator = sm.Jackknife(sm.ROCAccumulator()).update(truth, scores, amounts, unit=units)
    assert len(accumulator.to_bytes()) < 10_000_000
    order, result = scores.argsort(), accumulator.compute()
    truth, amounts = truth[order], amounts[order]
    positives, negatives = amounts * truth / (amounts @ truth), amounts * (1 - truth)
    negatives /= negatives.sum()
    wins = positives * (negatives.cumsum() - result.auc)
    wins += negatives * (1 - positives.cumsum() - result.auc)
    assert result.interval("auc").standard_error == approx(np.linalg.norm(wins), rel=0.15)


@pytest.mark.parametrize("scale", [1, 100])
def test_coarse_buckets_hardly_change_the_standard_error(scale):
    truth, scores, _ = two_models(24_000)
    scores, units = scale / (1 + (1 / scores - 1) ** 6), np.arange(len(truth))  # they saturate
    result = jackknife(sm.ROCAccumulator(), truth, scores, buckets=4)
    assert result._replicates.buckets.inner["scores"].bins.levels.all()
    for name, of in (
        ("auc", metrics.roc_auc_score),
        ("average_precision", metrics.average_precision_score),
    ):
        expected = error_by_definition(lambda kept, of=of: of(truth[kept], scores[kept]), units, 4)
        assert result.interval(name).standard_error == approx(expected, rel=0.02)


def test_long_streams_give_the_same_bytes():
    truth, scores, _ = two_models(150_000)
    random = np.random.default_rng(0)
    columns = {"y_true": truth, "y_score": scores, "unit": random.integers(9999, size=len(truth))}
    assert_any_batching_agrees(sm.Jackknife(sm.ROCAccumulator(), 16), columns, random)
    columns["by"] = random.integers(20, size=len(truth)) * (scores > 0.8)
    assert_any_batching_agrees(sm.Jackknife(sm.Grouped(sm.ROCAccumulator()), 4), columns, random)


def test_recall_at_a_false_positive_rate_has_the_error_of_theory():
    truth, scores, _ = two_models(200_000)
    cut, rows = stats.norm.isf(0.05), np.bincount(truth)
    recall, slope = stats.norm.sf(cut - 1.2), stats.norm.pdf(cut - 1.2) / stats.norm.pdf(cut)
    expected = math.sqrt(recall * (1 - recall) / rows[1] + slope**2 * 0.05 * 0.95 / rows[0])
    result = jackknife(sm.ROCAccumulator(), truth, scores)
    for each in (result, sm.ROCAccumulator().update(truth, scores).compute()):
        interval = each.interval(lambda r: r.at(max_fpr=0.05).recall)
        assert interval.standard_error == approx(expected, rel=0.2)


def test_the_interval_of_r2_leans_away_from_one():
    truth = np.random.default_rng(0).normal(size=(2, 30))
    result = jackknife(sm.RegressionAccumulator(), truth[0], truth[0] + 0.3 * truth[1])
    interval = result.interval("r2")
    factor = math.exp(
        stats.t.isf(0.025, interval.degrees_of_freedom) * interval.standard_error / (1 - result.r2)
    )
    assert interval == approx((1 - (1 - result.r2) * factor, 1 - (1 - result.r2) / factor))


def test_a_mean_loss_varies_as_its_batches_do():
    losses, firsts = np.random.default_rng(0).exponential(size=(9, 64)), apart(9)
    members = sm.Jackknife(sm.Collection(roc=sm.ROCAccumulator(), loss=sm.MeanAccumulator("loss")))
    for own, first in zip(losses, firsts, strict=True):
        members.update(TRUTH[:64], SCORES[:64], loss=own.mean(), unit=first + 9999 * np.arange(64))
    expected = stats.ttest_1samp(losses.mean(1), 0).confidence_interval()
    assert members.compute().interval("loss.mean") == approx(expected)
    assert members.compute().interval("roc.auc").degrees_of_freedom > 200


def test_a_mean_of_units_in_their_own_buckets_has_students_interval():
    values = RANDOM.normal(size=9)
    interval = jackknife(sm.MeanAccumulator(), values, unit=apart(9)).interval("mean", 0.9)
    assert interval == approx(stats.ttest_1samp(values, 0).confidence_interval(0.9))
    assert interval.degrees_of_freedom == 8 and interval.level == 0.9


@pytest.mark.parametrize("degrees", [1, 2, 3.7, 30, 255, 16_000, 900_000, math.inf])
def test_students_distribution(degrees):
    for t in (0, 1e-9, 0.3, 1.7, 4, 25):
        assert student.p_value(-t, degrees) == approx(2 * stats.t.sf(t, degrees), rel=1e-7)
    for level in (0.01, 0.95, 0.99999):
        assert student.critical(level, degrees) == approx(stats.t.isf((1 - level) / 2, degrees))


def test_each_group_has_the_degrees_of_freedom_of_its_own_units():
    units, sites = apart(30), ["a"] * 25 + ["b"] * 4 + ["c"]
    result = jackknife(sm.Grouped(sm.MeanAccumulator()), SCORES[:30], by=sites, unit=units)
    intervals = result.intervals("mean")
    assert [x.degrees_of_freedom for x in intervals.values()] == [24, 3, 0]
    assert "too few units" in intervals["c"].reason and np.isnan(intervals["c"]).all()
    assert list(result.intervals("mean", keys=["b"])) == ["b"]


def test_nothing_read_through_a_jackknife_ignores_its_units():
    result = jackknife(PAIR, TRUTH, SCORES, unit=UNITS)
    classes = jackknife(sm.MulticlassROCAccumulator(), CLASSES, TABLE, unit=UNITS)
    sites = jackknife(sm.Grouped(sm.ROCAccumulator()), TRUTH, SCORES, by=UNITS % 2, unit=UNITS)
    assert result["roc"].auc_interval(0.9) == result.interval("roc.auc", 0.9)
    assert result["at"].accuracy_interval() == result.interval("at.accuracy")
    alone = jackknife(sm.ROCAccumulator(), CLASSES == 2, TABLE[:, 2], unit=UNITS)
    assert classes[2].auc_interval() == classes.interval("classes.2.auc") == alone.interval("auc")
    for ask in (
        lambda: result["at"][1].interval("recall"),
        lambda: result["roc"].at(max_fpr=0.1).interval("recall"),
        lambda: classes.micro.interval("auc"),
        lambda: classes.micro.at(top=0.5).interval("recall"),
        lambda: classes.overall.without(0)[1].auc_interval(),
        lambda: result.overall.interval("roc.auc"),
        lambda: result["at"].overall.accuracy_interval(),
        lambda: result["at"].overall[1].interval("recall"),
        lambda: sites.overall.interval("auc"),
        lambda: sites.overall.intervals("auc"),
        lambda: sm.compare(sites.overall, sites.overall, "auc"),
    ):
        with pytest.raises(sm.NoIntervalError, match="would ignore the units"):
            ask()


@pytest.mark.parametrize("truth", [CLASSES, np.eye(3)[CLASSES]], ids=["classes", "labels"])
def test_the_scores_of_one_row_are_not_taken_for_independent_rows(truth):
    kind = sm.MulticlassROCAccumulator if truth.ndim == 1 else sm.MultilabelROCAccumulator
    result = kind().update(truth, TABLE).compute()
    for ask in (
        lambda: result.micro.interval("auc"),
        lambda: result.micro.auc_interval(),
        lambda: result.micro.best_threshold().interval("recall"),
    ):
        with pytest.raises(sm.NoIntervalError, match="once for every class"):
            ask()
    alone = sm.ROCAccumulator().update(CLASSES == 1, TABLE[:, 1]).compute()
    assert result[1].auc_interval() == alone.auc_interval()


def test_records_dicts_and_printouts_carry_the_intervals():
    result = jackknife(sm.Grouped(PAIR), TRUTH, SCORES, by=CLASSES, buckets=16)
    auc, recall = result[1].interval("roc.auc"), result[2].interval("at.recall_1")
    ends = {(x["by"], x["metric"], x["label"]): (x["low"], x["high"]) for x in result.records()}
    assert ends[1, "auc", None] == auc and ends[2, "recall", 1] == recall
    assert np.isnan(ends[None, "n", None]).all()
    saved = json.loads(json.dumps(result.to_dict(), allow_nan=False))["groups"]["1"]["roc"]
    assert saved["intervals"]["auc"] == auc.to_dict() and saved["auc"] == auc.value
    assert auc.span() in str(result) and str(auc) in str(result[1])
    assert result.scalars() == result.overall.scalars()
    assert result.column("roc.intervals.auc.low")[1] == auc.low
    for copy in (
        pickle.loads(pickle.dumps(result))[1].interval("roc.auc"),
        pickle.loads(pickle.dumps(auc)),
    ):
        assert copy.to_dict() == auc.to_dict()


def test_records_of_many_groups_have_intervals_only_overall():
    result = jackknife(sm.Grouped(sm.MeanAccumulator()), SCORES, by=np.arange(ROWS) // 3)
    assert {x["by"] for x in result.records() if x["low"] < x["high"]} == {None}
