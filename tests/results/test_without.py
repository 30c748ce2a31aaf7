"""`result.without(label)` is scikit-learn's `labels=` for all the other classes."""

import numpy as np
import pytest
from sklearn import metrics

import streammetrics as sm
from tests.results.test_class_names import KEYS, KINDS, NAMES, SCORES, TAGS, TRUTH, fed

WEIGHTS = np.random.default_rng(1).random(len(TRUTH))
PREDICTED = SCORES.argmax(1)


@pytest.mark.parametrize("average", ["macro", "weighted", "micro"])
@pytest.mark.parametrize("multilabel", [False, True])
def test_rates_equal_scikit_learn(average, multilabel):
    truth, predicted = (TAGS, SCORES > 0.25) if multilabel else (TRUTH, PREDICTED)
    kind = sm.MultilabelConfusionAccumulator if multilabel else sm.ConfusionAccumulator
    whole = kind().update(truth, predicted, WEIGHTS).compute()
    before = whole.scalars()  # which fills its caches
    rates = getattr(whole.without(1), average)
    options = {"labels": [0, 2], "average": average, "sample_weight": WEIGHTS}
    expected = metrics.precision_recall_fscore_support(truth, predicted, **options)[:3]
    assert (rates.precision, rates.recall, rates.f1) == pytest.approx(expected, rel=1e-12)
    assert rates.jaccard == pytest.approx(metrics.jaccard_score(truth, predicted, **options))
    assert whole.scalars() == before


def test_the_report_equals_scikit_learn_and_the_rows_stay():
    whole = fed(sm.ConfusionAccumulator()).compute(names=NAMES)
    result = whole.without("negative")
    expected = metrics.classification_report(
        TRUTH, PREDICTED, labels=[1, 2], target_names=NAMES[1:]
    )
    assert result.report() == expected
    assert (result.n, result.accuracy) == (whole.n, whole.accuracy)
    assert result["negative"].f1 == whole["negative"].f1
    assert (result.matrix == whole.matrix).all()


def test_ignore_hides_the_false_positives_that_it_keeps():
    truth, predicted = [0, 0, 0, 1], [1, 1, 1, 1]
    assert sm.ConfusionAccumulator(ignore=0).update(truth, predicted).compute().macro.precision == 1
    kept = sm.ConfusionAccumulator().update(truth, predicted).compute().without(0)
    assert kept.macro.precision == 0.25


@pytest.mark.parametrize("average", ["macro", "weighted", "micro"])
@pytest.mark.parametrize("kind", ["class_roc", "multilabel_roc"])
def test_rankings_equal_scikit_learn_on_the_other_columns(kind, average):
    make, truth, _ = KINDS[kind]
    part = getattr(make().update(truth, SCORES, WEIGHTS).compute().without(0), average)
    columns = (TAGS if truth is TAGS else np.eye(3)[TRUTH])[:, 1:], SCORES[:, 1:]
    options = {"average": average, "sample_weight": WEIGHTS}
    assert part.auc == pytest.approx(metrics.roc_auc_score(*columns, **options))
    assert part.average_precision == pytest.approx(
        metrics.average_precision_score(*columns, **options)
    )


@pytest.mark.parametrize("names", [None, NAMES, {0: "1", 1: "0"}])
@pytest.mark.parametrize("kind", KINDS)
def test_columns_of_groups_are_fast_and_equal_each_group(kind, names):
    make, truth, metric = KINDS[kind]
    whole = fed(sm.Grouped(sm.Collection(m=make())), truth).compute(names=names)
    first, second, _ = whole.overall["m"].labels
    key = f"m_macro_{metric}"
    for result, labels in (
        (whole.without(first), [first]),
        (whole.without(first).without(second), [first, second]),
    ):
        expected = [getattr(part["m"].without(labels).macro, metric) for part in whole.values()]
        assert result._fast_column(key) == pytest.approx(expected, rel=1e-12)
        assert [part.scalars()[key] for part in result.values()] == expected
        assert (result.column(key) != whole.column(key)).all()


def test_a_group_that_lacks_the_class_keeps_its_value():
    sites = sm.Grouped(sm.ConfusionAccumulator()).update(
        [0, 1, 1, 2], [1, 1, 1, 2], by=list("aabb")
    )
    result = sites.compute()
    assert result.without(0).column("macro_precision").tolist() == [0.5, 1]
    assert result.without(0)["b"].macro.precision == 1
    with pytest.raises(KeyError, match="no class 0"):
        result.column(lambda part: part.without(0).macro.precision)


@pytest.mark.parametrize("jackknife", [False, True])
def test_intervals_follow_the_average(jackknife):
    template = (
        sm.Jackknife(sm.ConfusionAccumulator(), 32) if jackknife else sm.ConfusionAccumulator()
    )
    whole = fed(template).compute(names=NAMES)
    whole.interval("macro_f1")
    alone = whole.without("negative", "neutral").interval("macro_f1")
    assert (alone.value, *alone) == pytest.approx(
        (whole["positive"].f1, *whole.interval("f1_positive"))
    )


@pytest.mark.parametrize("kind", KINDS)
def test_intervals_of_groups(kind):
    make, truth, metric = KINDS[kind]
    whole = fed(sm.Jackknife(sm.Grouped(make()), 8), truth).compute()
    result, average, own = whole.without([0, 1]), f"macro_{metric}", f"{metric}_2"
    for key in np.unique(KEYS["by"]):
        found, expected = result.intervals(average)[key], whole.intervals(own)[key]
        assert found.standard_error == pytest.approx(expected.standard_error)
    mean = result.interval(lambda groups: groups.mean(average))
    assert tuple(mean) == pytest.approx(tuple(whole.interval(lambda groups: groups.mean(own))))


def test_a_table_that_lists_the_class_says_that_averages_leave_it_out():
    whole = fed(sm.MulticlassROCAccumulator()).compute(names=NAMES)
    assert str(whole.without("neutral")).endswith("exact; averages leave out neutral")
    assert "leave out" not in str(whole)


def test_what_it_refuses_and_what_it_takes():
    result = sm.ConfusionAccumulator().update([1, 2], [1, 1])
    with pytest.raises(KeyError, match=r"no class '1'; this result has \[1, 2\]"):
        result.compute().without("1")
    with pytest.raises(TypeError, match="no classes"):
        sm.ROCAccumulator().compute().without(0)
    unseen = result.compute(names=NAMES).without("negative")
    assert unseen.macro.f1 == result.compute().macro.f1
    assert np.isnan(result.compute().without(1, 2).macro.f1)
    assert np.isnan(result.empty().compute().without("O").macro.f1)


def test_spans_take_names_and_leave_types_out():
    truth = [["B-PER", "B-LOC"], ["B-LOC", "B-PER"]]
    predicted = [["B-PER", "O"], ["B-LOC", "B-LOC"]]
    groups = sm.Grouped(sm.SpanAccumulator()).update(truth, predicted, by=[0, 1])
    result = groups.compute(names={"LOC": "place", "PER": "person"}).without("place")
    assert result._fast_column("micro_recall").tolist() == [1, 0]
    assert result._fast_column("recall_place").tolist() == [0, 1]
    assert result.overall.micro.f1 == result.overall["person"].f1 == 2 / 3


def test_the_outputs_of_a_regression_are_no_classes():
    members = sm.Collection(classes=sm.ConfusionAccumulator(), fit=sm.RegressionAccumulator())
    by_half = sm.Grouped(members).update(TRUTH, PREDICTED, by=np.arange(len(TRUTH)) % 2).compute()
    changed = by_half.without(0)
    assert changed.overall["fit"].mae == pytest.approx(np.abs(TRUTH - PREDICTED).mean())
    assert changed.column("fit_mae").tolist() == by_half.column("fit_mae").tolist()
    fit = sm.RegressionAccumulator().update(TAGS * 1.0, SCORES)
    assert fit.compute(names=NAMES).scalars() == fit.compute().scalars()
    with pytest.raises(TypeError, match="no classes"):
        fit.compute().without(0)


def test_a_list_of_tags_names_the_tokens_and_leaves_the_spans():
    tags = ["O", "B-PER", "I-PER"]
    members = sm.Collection(spans=sm.SpanAccumulator(tags), tokens=sm.ConfusionAccumulator())
    result = members.update([[1, 2, 0]], [[1, 2, 1]]).compute(names=tags).without("O")
    assert result["spans"]["PER"].precision == result["tokens"]["B-PER"].precision == 0.5
