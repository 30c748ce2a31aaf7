import io
import subprocess
import sys
from datetime import date
from xml.etree import ElementTree

import numpy as np
import pytest
from sklearn import metrics

import streammetrics as sm
from tests.core.test_crowded import rough, rough_classes
from tests.results.helpers import Given, blurred_groups

matplotlib = pytest.importorskip("matplotlib")

from matplotlib import dates, pyplot  # noqa: E402
from matplotlib.figure import Figure  # noqa: E402

from streammetrics import plots  # noqa: E402
from streammetrics.plots.thinning import outline  # noqa: E402

pytestmark = [
    pytest.mark.filterwarnings("ignore:Glyph .* missing", "ignore:Matplotlib currently does not"),
    pytest.mark.filterwarnings("error:constrained_layout"),
]

CURVES = [plots.roc, plots.pr, plots.det]
ODD_LABELS = ["<b>", "$x$", "猫", "_hidden", r"a\$b $\bad{"]


@pytest.fixture
def ax():
    return Figure((7, 6), layout="constrained").add_subplot()


def texts(ax):
    """What a reader sees once the figure is drawn."""
    drawing = io.BytesIO()
    with matplotlib.rc_context({"svg.fonttype": "none"}):
        ax.figure.savefig(drawing, format="svg")
    return [node.text for node in ElementTree.fromstring(drawing.getvalue()).findall(".//{*}text")]


def binary_rows(n=200):
    rng = np.random.default_rng(0)
    truth = rng.random(n) < 0.3
    return truth, 1 / (1 + np.exp(-rng.normal(2.0 * truth - 1)))


def class_rows(classes, n=600):
    rng = np.random.default_rng(0)
    truth = np.arange(n) % classes
    scores = rng.random((n, classes))
    scores[np.arange(n), truth] += 0.5
    return truth, scores / scores.sum(1, keepdims=True)


def computed(acc, *rows, **keys):
    return acc.update(*rows, **keys).compute()


def test_import_without_matplotlib_says_what_to_install():
    code = "import sys; sys.modules['matplotlib'] = None; import streammetrics.plots"
    done = subprocess.run([sys.executable, "-c", code], capture_output=True, text=True)
    assert 'pip install ".[plot]"' in done.stderr.splitlines()[-1]


@pytest.mark.parametrize("classes", [2, 10, 100])
def test_own_figure_holds_every_name(classes):
    labels = [f"{index} is a very long name for a class" for index in range(classes)]
    truth, scores = class_rows(classes)
    result = computed(sm.ConfusionAccumulator(labels=labels), np.array(labels)[truth], scores)
    matplotlib.use("agg")
    ax = plots.confusion(result)
    pyplot.close(ax.figure)
    ax.figure.draw_without_rendering()
    drawn, paper = ax.figure.get_tightbbox(), ax.figure.bbox_inches.padded(0.02)
    assert paper.contains(*drawn.min) and paper.contains(*drawn.max)
    assert len(ax.get_xticklabels()) == len(ax.get_yticklabels()) == classes


@pytest.mark.parametrize("normalize", [None, "true", "pred", "all"])
def test_heat_map_is_the_matrix(ax, normalize):
    truth, scores = class_rows(4, n=101)
    result = computed(sm.ConfusionAccumulator(), truth, scores)
    assert plots.confusion(result, ax, normalize=normalize) is ax
    expected = metrics.confusion_matrix(truth, scores.argmax(1), normalize=normalize)
    np.testing.assert_allclose(ax.images[0].get_array(), expected)
    assert (ax.get_ylabel(), ax.get_xlabel()) == ("Actual", "Predicted")


def test_cells_are_written_in_place_and_not_rounded_to_never(ax):
    result = computed(sm.ConfusionAccumulator(), [0, 0, 1], [0, 1, 1], [999, 1, 5])
    plots.confusion(result, ax, normalize="true")
    written = {text.get_position(): text.get_text() for text in ax.texts}
    assert written == {(0, 0): ">99%", (1, 0): "<1%", (0, 1): "0%", (1, 1): "100%"}


def test_heat_map_of_100000_classes_shows_the_largest_mistakes(ax):
    truth = np.append(np.arange(100_000), [70_000] * 3)
    predicted = np.append(np.arange(100_000), [99_999] * 3)
    plots.confusion(computed(sm.ConfusionAccumulator(), truth, predicted), ax, normalize="true")
    assert ax.get_title() == "The 20 most confused of 100,000 classes"
    assert [name.get_text() for name in ax.get_yticklabels()][-2:] == ["70000", "99999"]
    assert ax.images[0].get_array()[-2, -2:].tolist() == [0.25, 0.75]


def test_curves_are_scikit_learns():
    rows = binary_rows()
    result = computed(sm.ROCAccumulator(), *rows)
    expected = {
        plots.roc: metrics.roc_curve(*rows, drop_intermediate=False)[:2],
        plots.pr: metrics.precision_recall_curve(*rows)[1::-1],
        plots.det: metrics.det_curve(*rows)[:2],
    }
    for plot, points in expected.items():
        np.testing.assert_allclose(plot(result, Figure().add_subplot()).lines[0].get_data(), points)


def test_reliability_is_the_curve(ax):
    result = computed(sm.CalibrationAccumulator(), *binary_rows())
    plots.reliability(result, ax)
    np.testing.assert_allclose(ax.lines[-1].get_data(), result.reliability_curve()[::-1])
    assert f"ECE {result.ece:.3f}" in texts(ax)


def test_models_share_axes(ax):
    truth, scores = binary_rows()
    plots.roc(computed(sm.ROCAccumulator(), truth, scores), ax, label="_old")
    plots.roc(computed(sm.ROCAccumulator(), truth, truth * 1.0), ax, label="new")
    plots.roc(sm.ROCAccumulator().compute(), ax, label="next")
    ax.legend(loc="center")
    assert texts(ax)[-3:] == [
        f"AUC {metrics.roc_auc_score(truth, scores):.3f}: _old",
        "AUC 1.000: new",
        "AUC undefined (no rows): next",
    ]


def test_coarse_bins_show_a_range_that_holds_the_auc(ax):
    rows = binary_rows(2000)
    plots.roc(computed(sm.ROCAccumulator(max_bins=16), *rows), ax)
    _, low, _, high = texts(ax)[-1].split()
    assert float(low) <= metrics.roc_auc_score(*rows) <= float(high)


@pytest.mark.parametrize("plot", CURVES)
def test_long_curves_stay_light(ax, plot):
    result = computed(sm.ROCAccumulator(), *binary_rows(65_536))
    assert 300 < len(plot(result, ax).lines[0].get_xdata()) < 2000


def test_thinned_roc_keeps_its_area_and_its_low_end(ax):
    result = computed(sm.ROCAccumulator(), *binary_rows(65_536))
    fpr, tpr = plots.roc(result, ax).lines[0].get_data()
    assert np.trapezoid(tpr, fpr) == pytest.approx(result.auc, abs=1e-4)
    assert np.interp(1e-4, fpr, tpr) == pytest.approx(result.at(max_fpr=1e-4).recall, abs=1e-3)


def test_outline_keeps_the_ends_and_extremes_of_each_column():
    columns, y = np.repeat([0, 1], [6, 2]), np.array([3, 4, 9, 5, 0, 2, 7, 7])
    assert outline(columns, y).tolist() == [0, 2, 4, 5, 6, 7]


@pytest.mark.parametrize("plot", CURVES)
def test_many_classes_name_the_worst(ax, plot):
    truth, scores = class_rows(150)
    scores[truth == 77, 77] = 0
    plot(computed(sm.MulticlassROCAccumulator(scale="raw"), truth, scores), ax)
    entries = [entry.get_text() for entry in ax.get_legend().get_texts()]
    assert len(entries) == 7 and entries[0].endswith(": class 77")
    assert entries[5] == "100 of the other 145"


def test_multilabel_counts_its_undefined_labels(ax):
    acc = sm.MultilabelROCAccumulator(["a", "b"])
    plots.roc(computed(acc, [[1, 0], [0, 0]], [[0.9, 0.1], [0.2, 0.3]]), ax)
    assert {"AUC 1.000: a", "undefined for 1 of 2"} <= set(texts(ax))


@pytest.mark.parametrize("parse_math", [True, False])
@pytest.mark.parametrize("plot", [plots.confusion, plots.by_group, *CURVES])
def test_labels_stay_text(ax, plot, parse_math):
    truth, scores = class_rows(len(ODD_LABELS))
    truth = np.array(ODD_LABELS)[truth]
    acc = sm.MulticlassROCAccumulator if plot in CURVES else sm.ConfusionAccumulator
    slices = computed(sm.Grouped(acc(labels=ODD_LABELS)), truth, scores, by=truth)
    with matplotlib.rc_context({"text.parse_math": parse_math}):
        seen = texts(plot(slices if plot is plots.by_group else slices.overall, ax))
    assert set(ODD_LABELS) <= {text.split(": ")[-1] for text in seen}


def test_long_labels_are_cut_but_stay_apart(ax):
    labels = ["x" * 40 + middle + "x" * 40 for middle in "ab"] + ["new\nline", "猫" * 40]
    plots.confusion(computed(sm.ConfusionAccumulator(labels=labels), labels, labels), ax)
    cut = "x" * 14 + "…" + "x" * 13
    names = [name.get_text() for name in ax.get_yticklabels()]
    assert names == [f"{cut} #1", f"{cut} #2", r"new\nline", "猫" * 7 + "…" + "猫" * 6]


@pytest.mark.parametrize(
    ("plot", "acc"),
    [
        (plots.confusion, sm.ConfusionAccumulator()),
        (plots.reliability, sm.CalibrationAccumulator()),
        (plots.by_group, sm.Grouped(sm.ROCAccumulator())),
        (plots.over_time, sm.Grouped(sm.ROCAccumulator())),
        *((plot, sm.ROCAccumulator()) for plot in CURVES),
        *((plot, sm.MulticlassROCAccumulator()) for plot in CURVES),
    ],
)
def test_empty_results_say_so(ax, plot, acc):
    assert any(text.lower().endswith("no rows") for text in texts(plot(acc.compute(), ax)))


@pytest.mark.parametrize(
    ("plot", "truth", "message"),
    [
        *((plot, [0, 0], "Undefined: no positive rows") for plot in CURVES),
        (plots.roc, [1, 1], "Undefined: no negative rows"),
        (plots.det, [1, 1], "Undefined: no negative rows"),
        (plots.pr, [1, 1], "AP 1.000"),
        (plots.det, [0, 1], "makes no errors"),
    ],
)
def test_a_missing_curve_is_explained(ax, plot, truth, message):
    assert message in texts(plot(computed(sm.ROCAccumulator(), truth, [0.1, 0.9]), ax))


@pytest.mark.parametrize(
    ("plot", "given", "message"),
    [
        (plots.roc, sm.ConfusionAccumulator().compute(), "ROCAccumulator, got ConfusionResult"),
        (plots.confusion, sm.ConfusionAccumulator(), r"call compute\(\)"),
        (plots.pr, sm.Collection(roc=sm.ROCAccumulator()).compute(), r"from \['roc'\]"),
        (plots.by_group, sm.Collection(roc=sm.ROCAccumulator()).compute(), "of a Grouped"),
        (plots.reliability, sm.Grouped(sm.CalibrationAccumulator()).compute(), "result.overall"),
        (plots.over_time, {1: 0.5}, "results as values, got float"),
    ],
)
def test_wrong_results_are_refused_before_a_figure_opens(plot, given, message):
    figures = pyplot.get_fignums()
    with pytest.raises(TypeError, match=message):
        plot(given)
    assert pyplot.get_fignums() == figures


def accuracy_by(keys, correct):
    ones = np.ones(len(keys), int)
    return computed(sm.Grouped(sm.ConfusionAccumulator()), ones, correct, by=keys)


@pytest.mark.parametrize(
    ("metric", "values"),
    [(None, [0.5, 1]), ("precision_0", [0, np.nan]), (lambda group: group.correct, [1, 1])],
)
def test_by_group_draws_the_chosen_metric(ax, metric, values):
    plots.by_group(accuracy_by(["a", "a", "b"], [1, 0, 1]), ax, metric=metric)
    np.testing.assert_array_equal(ax.lines[0].get_xdata(), values)
    assert ("undefined  (n=1)" in texts(ax)) == (metric == "precision_0")


def test_unknown_metric_lists_the_known():
    with pytest.raises(ValueError, match=r"no metric 'auc'.*'accuracy'"):
        plots.by_group(accuracy_by(["a"], [1]), metric="auc")


def test_by_group_keeps_the_largest(ax):
    keys = [*range(500), 499]
    seen = texts(plots.by_group(accuracy_by(keys, [1] * len(keys)), ax))
    assert {"499", "1.000  (n=2)", "The 40 largest of 500 groups"} <= set(seen)


def test_times_are_placed_in_utc(ax):
    keys = ["2026-03", "2026-03-01T03:00:00+05:00", "2026-03-01T02:00:00Z"]
    x, y = plots.over_time(accuracy_by(keys, [1, 0, 1]), ax).lines[0].get_data()
    assert [f"{time:%d %H}" for time in dates.num2date(x)] == ["28 22", "01 00", "01 02"]
    assert y.tolist() == [0, 1, 1]


@pytest.mark.parametrize("keys", [(10, 2), (date(2026, 1, 10), date(2026, 1, 2))])
def test_over_time_takes_a_dict_and_counts_its_gaps(ax, keys):
    results = [computed(sm.ROCAccumulator(), truth, [0.1, 0.9]) for truth in ([0, 1], [0, 0])]
    plots.over_time(dict(zip(keys, results, strict=True)), ax, label="_run")
    np.testing.assert_array_equal(ax.lines[0].get_ydata(), [np.nan, 1])
    assert ax.get_xlabel().splitlines()[0].endswith("undefined at 1 of 2")
    assert np.ptp(ax.get_xlim()) >= 8
    assert texts(ax)[-1].strip() == "_run"


@pytest.mark.parametrize("edge", ["0001-01-01T00:00:00Z", "9999-12-31T23:59:59Z"])
@pytest.mark.parametrize("others", [[], ["2026-03-01"]])
def test_times_at_the_ends_of_the_calendar_are_drawn(ax, edge, others):
    keys = [edge, *others]
    assert "Time (UTC)" in texts(plots.over_time(accuracy_by(keys, [1] * len(keys)), ax))
    assert len(ax.lines[0].get_xdata()) == len(keys)


def test_a_long_series_keeps_its_spike(ax):
    steps = np.arange(3000)
    x, y = plots.over_time(accuracy_by(steps, steps != 1234), ax).lines[0].get_data()
    assert len(x) < 1000 and x[y == 0].tolist() == [1234]


def test_over_time_refuses_other_keys():
    with pytest.raises(ValueError, match="ISO 8601 times, got 'north'"):
        plots.over_time(accuracy_by(["north"], [1]))


@pytest.mark.parametrize("key", ["2024", "2024Q1", "2024-01", "2024-01-01/2024-01-07"])
def test_a_period_is_drawn_at_its_start(ax, key):
    [x] = plots.over_time(accuracy_by([key], [1]), ax).lines[0].get_xdata()
    assert dates.num2date(x).date() == date(2024, 1, 1)


def test_a_metric_may_be_a_dotted_path(ax):
    plots.by_group(accuracy_by(["a", "a", "b"], [1, 0, 1]), ax, metric="classes.1.fnr")
    np.testing.assert_array_equal(ax.lines[0].get_xdata(), [0.5, 0])


def test_by_group_draws_crossed_keys_and_results_of_any_kind(ax):
    acc = sm.Grouped(Given(["mae"]), ["sex", "age"])
    acc.update([0.2, 0.5, 0.5], sex=["f", "m", "m"], age=[30] * 3)
    seen = texts(plots.by_group(acc.compute(), ax))
    assert {"mae by group", "f, 30", "0.500  (n=2)", "Dotted: 0.400 over all rows"} <= set(seen)


@pytest.mark.parametrize(("plot", "axis"), [(plots.by_group, 0), (plots.over_time, 1)])
@pytest.mark.parametrize("as_dict", [False, True])
def test_a_crowded_group_is_a_bar_and_not_a_dot(ax, plot, axis, as_dict):
    with pytest.warns(sm.CrowdedScoresWarning):
        result = blurred_groups(keys=(1, 2)).compute()
    plot(dict(result) if as_dict else result, ax)
    [dots], [bar] = ax.lines, ax.collections[0].get_segments()
    np.testing.assert_array_equal(dots.get_data()[axis], [np.nan, 0.625])
    assert bar[:, axis].tolist() == [0.25, 0.75] and len(ax.patches) == (not as_dict)
    assert ("0.250 to 0.750  (n=10)" in texts(ax)) == (plot is plots.by_group)


@pytest.mark.filterwarnings("ignore::streammetrics.CrowdedScoresWarning")
@pytest.mark.parametrize(
    ("plot", "entry", "corners"),
    [
        ("roc", "AUC 0.555 to 1.000", [0, 1 / 3, 2 / 3, 1]),
        ("pr", "AP 0.6", [1 / 3, 1 / 3, 1, 1]),
        ("det", "EER 0.000 to 0.667", [0, 0, 2 / 3, 2 / 3]),
    ],
)
def test_plots_show_the_range_and_the_unknown_region(plot, entry, corners):
    for result in (rough(), rough_classes()):
        ax = getattr(plots, plot)(result, Figure().subplots())
        legend = ax.get_legend().get_texts()[0].get_text()
        assert legend.startswith(entry) and " to " in legend
        region = ax.patches[0].get_xy()
        assert [*region.min(0), *region.max(0)] == pytest.approx(corners)
