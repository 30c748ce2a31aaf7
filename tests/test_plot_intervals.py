"""Intervals in plots of groups and time, the plot of differences, and reliability by quantile."""

import numpy as np
import pytest
from scipy import stats
from scipy.special import logit

import streammetrics as sm
from tests.results.test_rare_positives import rare, roc_of
from tests.test_plots import ODD_LABELS, Figure, binary_rows, plots, texts

pytestmark = pytest.mark.filterwarnings("ignore:Glyph .* missing", "error:constrained_layout")
# Each plot, with the axis that its metric is on.
BOTH = pytest.mark.parametrize(("plot", "axis"), [(plots.by_group, 0), (plots.over_time, 1)])


def drawn(plot, result, **options):
    return plot(result, Figure((7, 6), layout="constrained").add_subplot(), **options)


def marks(ax, name):
    return [found for found in ax.collections if found.get_gid() == name]


def intervals(ax, axis):
    """The ends of each, by its place on the other axis."""
    lines = [line for found in marks(ax, "intervals") for line in found.get_segments()]
    return {line[0, 1 - axis]: tuple(line[:, axis]) for line in lines}


def places(ax, name, axis):
    return [dot[1 - axis] for found in marks(ax, name) for dot in found.get_offsets().tolist()]


def accuracies(rows, right, **columns):
    """Group i has `rows[i]` rows, of which `right[i]` are right."""
    correct = np.concatenate([np.arange(n) < k for n, k in zip(rows, right, strict=True)])
    batch = np.ones(len(correct), int), correct * 1
    keys = np.repeat(np.arange(len(rows)), rows)
    return sm.Grouped(sm.ConfusionAccumulator()).update(*batch, by=keys, **columns).compute()


@BOTH
@pytest.mark.parametrize("as_dict", [False, True])
def test_each_point_has_its_own_interval(plot, axis, as_dict):
    result = accuracies([400, 100, 10], [300, 80, 10])
    ax = drawn(plot, dict(result) if as_dict else result, level=0.9)
    assert intervals(ax, axis) == result.intervals("accuracy", 0.9)
    wilson = stats.binomtest(300, 400).proportion_ci(0.9, "wilson")
    assert intervals(ax, axis)[0] == pytest.approx(wilson, abs=0.004)
    assert "Lines: 90% intervals" in texts(ax)
    assert not drawn(plot, result, level=None).collections
    assert not drawn(plot, result, metric="n").collections


@BOTH
def test_an_incident_is_ringed_and_a_deeper_dip_of_few_rows_is_not(plot, axis):
    result = accuracies([20_000] * 8 + [4], [18_000] * 7 + [16_000, 3])
    ax = drawn(plot, result)
    # The incident drags the overall value outside every other large group's interval.
    assert intervals(ax, axis)[0][0] > result.overall.accuracy
    assert places(ax, "stands out", axis) == [7] and "Ringed" in ax.get_xlabel()
    assert not marks(drawn(plot, dict(result)), "stands out")


def test_one_miss_among_many_intervals_is_not_ringed():
    ax = drawn(plots.over_time, accuracies([1000] * 40, [900] * 39 + [877]))
    assert intervals(ax, 1)[39][1] < 0.899 and not marks(ax, "stands out")


def test_small_groups_are_not_ringed_for_the_calibration_error_that_chance_gives_them():
    rng, keys = np.random.default_rng(0), np.repeat(np.arange(7), [5000] * 5 + [100] * 2)
    chances, acc = rng.random(len(keys)), sm.Jackknife(sm.Grouped(sm.CalibrationAccumulator()))
    acc.update(rng.random(len(keys)) < chances, chances, by=keys, unit=np.arange(len(keys)))
    ax = drawn(plots.by_group, acc.compute(), metric="ece")
    assert ax.lines[0].get_xdata()[5:].min() > 4 * ax.lines[0].get_xdata()[:5].max()
    assert not marks(ax, "stands out") and "Chance raises" in ax.get_xlabel()


def test_a_long_series_has_intervals_for_its_furthest_points():
    rows, right = np.full(500, 1000), np.full(500, 900)
    right[100], (rows[200:204], right[200:204]) = 800, (4, 3)
    result = accuracies(rows, right)
    ax = drawn(plots.over_time, result, max_intervals=3)
    assert intervals(ax, 1).keys() == {100, 200, 201} and places(ax, "stands out", 1) == [100]
    assert "Lines: 95% intervals of the 3 furthest points" in texts(ax)
    assert len(intervals(drawn(plots.over_time, result), 1)) == 100


def test_a_function_has_intervals_and_a_group_without_its_class_has_none():
    result = accuracies([50, 50], [40, 50])
    ax = drawn(plots.by_group, result, metric=lambda group: group[0].fpr)
    assert intervals(ax, 0) == {0: result[0].interval(lambda group: group[0].fpr)}


@BOTH
def test_weights_need_a_meaning(plot, axis):
    weighted = accuracies([40, 40], [30, 20], sample_weight=np.full(80, 3))
    ax = drawn(plot, weighted)
    assert not ax.collections and "No intervals: count with Jackknife to get them" in texts(ax)
    repeated = accuracies([120, 120], [90, 60]).intervals("accuracy")
    assert intervals(drawn(plot, weighted, weights="counts"), axis) == repeated


@BOTH
@pytest.mark.parametrize("is_outside", [False, True])
def test_a_jackknife_gives_the_intervals_and_one_unit_is_hollow(plot, axis, is_outside):
    inner = sm.CalibrationAccumulator()
    acc = sm.Jackknife(sm.Grouped(inner)) if is_outside else sm.Grouped(sm.Jackknife(inner))
    keys = np.repeat([0, 1, 2], [100, 95, 5])
    result = acc.update(*binary_rows(), by=keys, unit=np.arange(200) // 5).compute()
    ax = drawn(plot, result)
    assert intervals(ax, axis) == result.intervals("log_loss", keys=[0, 1])
    assert places(ax, "unsure", axis) == [2] and "Hollow: the rows give no interval" in texts(ax)


@pytest.mark.parametrize(
    ("plot", "acc"),
    [
        (plots.confusion, sm.ConfusionAccumulator(threshold=0.5)),
        (plots.reliability, sm.CalibrationAccumulator()),
        *((plot, sm.ROCAccumulator()) for plot in (plots.roc, plots.pr, plots.reliability)),
    ],
)
def test_a_jackknife_is_drawn_as_its_template(plot, acc):
    wrapped = sm.Jackknife(acc).update(*binary_rows(), unit=np.arange(200)).compute()
    found, plain = drawn(plot, wrapped), drawn(plot, wrapped.overall)
    assert [x.get_xydata().tolist() for x in found.lines] == [
        x.get_xydata().tolist() for x in plain.lines
    ]
    assert set(texts(found)) - set(texts(plain)) <= {"Observed frequency"}
    assert not marks(found, "intervals")  # its rows need not be independent


@pytest.mark.parametrize("options", [{"level": 95}, {"weights": "sampling"}, {"max_intervals": 0}])
def test_bad_options(options):
    with pytest.raises(ValueError, match=next(iter(options))):
        drawn(plots.by_group, accuracies([2], [1]), **options)


def test_differences_of_groups():
    rows = [2000, 2000, 2000, 2000, 3]
    a, b = accuracies(rows, [1600] * 4 + [2]), accuracies(rows, [1800, 1400, 1610, 1600, 3])
    comparisons = sm.compare_groups(a, b, "accuracy")
    ax, each = drawn(plots.differences, comparisons), [comparisons.overall, *comparisons.values()]
    dots, lines = ax.collections
    assert dots.get_offsets()[:, 0].tolist() == [x.difference for x in each]
    assert [tuple(line[:, 0]) for line in lines.get_segments()] == [(x.low, x.high) for x in each]
    notes = {"All rows", "+0.1000  better", "-0.1000  worse", "+0.0050  unclear"}
    assert notes | {"Difference in accuracy", "B - A; higher is better"} <= set(texts(ax))
    assert len({tuple(color) for color in dots.get_edgecolor()}) == 3
    # The group of three rows does not set the scale.
    assert each[-1].low < ax.get_xlim()[0] < each[2].low
    assert [line.get_marker() for line in ax.lines[1:3]] == ["<", ">"]


def test_differences_of_one_comparison_or_a_dict():
    a, b = (accuracies([500], [right]).overall for right in (400, 450))
    ax = drawn(plots.differences, sm.compare(a, b, "classes.1.fnr"))
    assert {"-0.1000  better", "B - A; lower is better"} <= set(texts(ax)) and ax.get_xlim()[1] > 0
    odd = dict.fromkeys(ODD_LABELS, sm.compare(a, b, "accuracy"))
    odd["no rows"] = sm.compare(a, sm.ConfusionAccumulator().compute(), "accuracy")
    assert {*ODD_LABELS, "undefined"} <= set(texts(drawn(plots.differences, odd)))
    assert "undefined" in texts(drawn(plots.differences, odd["no rows"]))
    assert "No comparisons" in texts(drawn(plots.differences, {}))
    with pytest.raises(TypeError, match="compare_groups returns"):
        plots.differences(a)


def test_of_many_differences_the_worse_ones_are_kept():
    a, worse, better = (accuracies([500], [right]).overall for right in (400, 360, 490))
    many = dict.fromkeys(range(60), sm.compare(a, better, "accuracy"))
    seen = texts(drawn(plots.differences, many | {"last": sm.compare(a, worse, "accuracy")}))
    assert {"last", "The 40 clearest of 61"} <= set(seen)


def test_a_perfect_and_a_shuffled_model_look_different_with_rare_positives():
    truth, chances = rare()
    perfect, shuffled = roc_of(truth, chances), roc_of(truth, chances[::-1])
    ax = drawn(plots.reliability, perfect, label="perfect")
    plots.reliability(shuffled, ax, label="shuffled")
    assert f"ECE by quantile {shuffled.quantiles().ece:#.2g}: shuffled" in texts(ax)
    on_axes = ax.transData + ax.transAxes.inverted()
    first, second = (on_axes.transform(line.get_xydata()) for line in ax.lines[1::2])
    assert np.ptp(first, axis=0).min() > 0.4
    assert 4 * abs(np.diff(first)).max() < abs(np.diff(second)).max()  # from the diagonal
    assert np.ptp(second[:, 1]) < 0.1 and 0 < first.min() < first.max() < 1


def test_reliability_by_quantile_draws_the_table():
    truth, scores = binary_rows()
    table = roc_of(truth, scores).quantiles(4)
    ax = drawn(plots.reliability, roc_of(truth, logit(scores)), bands=4, scale="logit")
    expected = np.c_[table.mean_score, table.positive_rate][::-1]
    np.testing.assert_allclose(ax.lines[1].get_xydata(), expected)
    wilson = stats.binomtest(table.positives[0], 50).proportion_ci(method="wilson")
    assert next(iter(intervals(ax, 1).values())) == pytest.approx(wilson)
    assert ax.get_xscale() == "linear"
    assert not marks(drawn(plots.reliability, roc_of(truth, scores, scores)), "intervals")


def test_a_band_without_positives_stays_in_sight():
    truth, chances = rare(500)
    ax = drawn(plots.reliability, roc_of(truth, chances))
    assert ax.get_yscale() == "symlog" and ax.get_ylim()[0] < ax.lines[1].get_ydata().min() == 0


def test_what_reliability_refuses():
    assert "Undefined: no rows" in texts(drawn(plots.reliability, sm.ROCAccumulator().compute()))
    with pytest.raises(ValueError, match='scale="logit"'):
        plots.reliability(roc_of([0, 1], [-1, 1]))
    with pytest.raises(ValueError, match="for a ROC result"):
        plots.reliability(sm.CalibrationAccumulator().compute(), bands=5)
    with pytest.raises(TypeError, match=r"result\[label\]"):
        plots.reliability(sm.MulticlassROCAccumulator().compute())
